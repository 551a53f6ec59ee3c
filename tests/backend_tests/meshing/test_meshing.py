import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.errors import UnsoundError
from backend.garment.soundness import find_surface_faults, find_topology_faults
from backend.geometry.mesh import compute_area_vectors, compute_face_areas
from backend.geometry.orientation import is_facing_inward
from backend.geometry.topology import find_boundary_loops, label_components
from backend.meshing.exact import MeshField
from backend.meshing.extract import extract_surface
from backend.meshing.field import unsigned_distance
from tests.support.shapes import (
    HEIGHT,
    QUICK_SETTINGS,
    RADIUS,
    Formula,
    ball,
    disc,
    field_of,
    rotations,
    seeds,
    square_mesh,
    tube,
    tube_mesh,
    with_noise,
)


@pytest.mark.parametrize(
    ("formula", "openings", "area"),
    [(tube, 2, 2 * np.pi * RADIUS * HEIGHT), (disc, 1, np.pi * RADIUS**2), (ball, 0, 4 * np.pi * RADIUS**2)],
)
@QUICK_SETTINGS
@given(rotation=rotations, resolution=st.integers(30, 70))
def test_known_shapes(
    formula: Formula, openings: int, area: float, rotation: np.ndarray, resolution: int
) -> None:
    field = field_of(formula, rotation)
    mesh = extract_surface(field, resolution)
    assert find_topology_faults(mesh, openings) == []
    assert unsigned_distance(field(mesh.vertices)).max() < 0.001
    assert compute_face_areas(mesh).sum() == pytest.approx(area, rel=0.01)
    assert formula is disc or not is_facing_inward(mesh)


def test_flat_sheet_on_its_own_bounds_gives_one_layer() -> None:
    mesh = extract_surface(MeshField(square_mesh(2)), 32)
    assert find_topology_faults(mesh, 1) == []
    assert compute_area_vectors(mesh).sum(axis=0) == pytest.approx([0, 0, 0.04], abs=4e-4)


def test_exact_field_of_a_mesh_gives_the_mesh_back() -> None:
    field = MeshField(tube_mesh())
    mesh = extract_surface(field, 40)
    assert find_topology_faults(mesh, 2) == []
    assert unsigned_distance(field(mesh.vertices)).max() < 5e-4


@QUICK_SETTINGS
@given(seeds, st.floats(0.02, 0.1))
def test_any_field_gives_a_manifold(seed: int, wavelength: float) -> None:
    static = with_noise(lambda x, y, z: (0 * x, 0 * x - 0.005), 0.015, wavelength, seed)
    assert find_surface_faults(extract_surface(field_of(static), 20)) == []


def test_query_count_grows_with_area_and_openings_are_kept() -> None:
    fields = [field_of(with_noise(tube, 0.001, 0.1, seed=0)) for _ in range(3)]
    for field, resolution in zip(fields, (64, 128, 256), strict=True):
        mesh = extract_surface(field, resolution)
        assert find_topology_faults(mesh, 2) == []
        assert field.calls < 40
    assert fields[2].queries < 4.2 * fields[1].queries
    assert fields[2].queries < 2.5 * len(mesh.vertices)


@QUICK_SETTINGS
@given(rotations)
def test_narrow_strap_survives_a_clipped_and_scaled_field(rotation: np.ndarray) -> None:
    def strap(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.clip(1.3 * tube(x, y, z)[0], -0.1, 0.1), np.minimum(np.abs(y) - 0.01, 0.05)

    mesh = extract_surface(field_of(strap, rotation), 60)
    assert find_topology_faults(mesh, 2) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(2 * np.pi * RADIUS * 0.02, rel=0.02)


def test_jump_in_sign_is_not_cloth() -> None:
    def two_layers(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return disc(x, y, z - np.copysign(0.02, z))

    mesh = extract_surface(field_of(two_layers), 60)
    assert label_components(mesh).max() == 1
    assert len(find_boundary_loops(mesh)) == 2
    assert np.abs(mesh.vertices[:, 2]) == pytest.approx(0.02, abs=2e-4)


@pytest.mark.parametrize(
    "formula", [lambda x, y, z: (0 * x + 0.1, x), lambda x, y, z: (x, 0.05), lambda x, y, z: (x * np.nan, x)]
)
def test_empty_field_is_rejected(formula: Formula) -> None:
    with pytest.raises(UnsoundError, match="no surface"):
        extract_surface(field_of(formula), 32)
