import numpy as np
import pytest

from backend.garment.finish import finish_garment
from backend.garment.pins import pin_weights
from backend.geometry.topology import find_boundary_loops
from tests.support.shapes import OPENINGS, create_raw_garment, get_mannequin_field


@pytest.mark.parametrize("edge_length", [0.012, 0.03])
@pytest.mark.parametrize("design", OPENINGS)
def test_pins_hold_the_top_and_never_hem_or_cuffs(design: str, edge_length: float) -> None:
    mesh = finish_garment(create_raw_garment(design), OPENINGS[design], get_mannequin_field(), edge_length)
    weights = pin_weights(mesh)
    x, y, _ = mesh.vertices.T
    *hems, top = sorted(find_boundary_loops(mesh), key=lambda loop: y[loop].mean())

    assert weights.dtype == np.float32
    assert (weights.min(), weights.max()) == (0, 1)
    assert ((weights > 0.05) & (weights < 0.95)).any()
    assert not weights[np.concatenate(hems)].any()
    assert y[weights > 0].min() > y.max() - 0.13
    if design == "shirt":
        assert x[weights == 1].min() < -0.1 and x[weights == 1].max() > 0.1
    else:
        assert (weights[top] == 1).all()
