import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.errors import UnsoundError
from backend.garment.clearance import resolve_self_intersections
from backend.garment.finish import finish_garment
from backend.garment.soundness import faults
from backend.geometry.mesh import Mesh, compute_face_areas, compute_lengths
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import compute_genus, find_boundary_loops
from backend.meshing.extract import extract_surface
from tests.support.shapes import (
    OPENINGS,
    QUICK_SETTINGS,
    RADIUS,
    Formula,
    create_raw_garment,
    field_of,
    get_mannequin_field,
    joined,
    pole,
    seeds,
    square_mesh,
    tube,
    tube_mesh,
    with_noise,
)

BODY = field_of(pole)


def holed_tube(radius: float) -> Formula:
    def formula(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, m = tube(x, y, z)
        return s, np.maximum(m, radius - np.sqrt(x**2 + y**2 + (z - RADIUS) ** 2))

    return formula


@pytest.mark.parametrize("edge_length", [0.005, 0.012, 0.03])
@pytest.mark.parametrize("design", OPENINGS)
def test_garments_on_the_mannequin_come_out_sound(design: str, edge_length: float) -> None:
    mesh = finish_garment(create_raw_garment(design), OPENINGS[design], get_mannequin_field(), edge_length)
    assert faults(mesh, OPENINGS[design], get_mannequin_field(), edge_length) == []


def test_penetrations_are_resolved() -> None:
    mesh = finish_garment(create_raw_garment("shirt", ease=-0.004), 4, get_mannequin_field())
    heights = get_mannequin_field()(mesh.vertices)[:, 0]
    assert 0.003 < heights.min() <= heights.max() < 0.008


@QUICK_SETTINGS
@given(seeds, st.floats(0.008, 0.04))
def test_noise_small_components_and_spurious_holes_are_repaired(seed: int, hole_radius: float) -> None:
    raw = extract_surface(field_of(with_noise(holed_tube(hole_radius), 0.001, 0.06, seed)), 60)
    scrap = square_mesh(3)
    mesh = finish_garment(joined(raw, Mesh(scrap.vertices / 4, scrap.faces)), 2, BODY)
    assert faults(mesh, 2, BODY, 0.012) == []
    assert np.abs(compute_lengths(mesh.vertices[:, [0, 2]]) - RADIUS).max() < 0.012


@QUICK_SETTINGS
@given(st.floats(0.006, 0.015), st.integers(60, 80))
def test_small_handle_is_removed(thickness: float, resolution: int) -> None:
    def mug(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, m = tube(x, y, z)
        handle = np.hypot(np.hypot(y, z - RADIUS) - 0.03, x) - thickness
        return np.minimum(s, handle), m

    raw = extract_surface(field_of(mug), resolution)
    mesh = finish_garment(raw, 2, BODY)
    assert compute_genus(mesh) == 0
    assert compute_face_areas(mesh).sum() == pytest.approx(compute_face_areas(raw).sum(), rel=0.03)


def test_intersecting_layers_are_separated() -> None:
    flat, bump = square_mesh(18), square_mesh(17)
    bump.vertices[:, 2] = -0.01 + 0.013 * np.exp(-((compute_lengths(bump.vertices) / 0.025) ** 2))
    mesh = joined(flat, bump)
    mesh.vertices[:, 2] += 0.2
    assert len(find_self_intersections(mesh))
    untangled = resolve_self_intersections(mesh, BODY)
    assert len(find_self_intersections(untangled)) == 0
    assert compute_lengths(untangled.vertices - mesh.vertices).max() < 0.008


def test_inverted_garment_is_reoriented_deterministically() -> None:
    vertices, faces = tube_mesh()
    first, second = (finish_garment(Mesh(vertices, faces[:, ::-1]), 2, BODY) for _ in range(2))
    assert faults(first, 2, BODY, 0.012) == []
    assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize(
    ("hole_radius", "openings", "fault"),
    [(0.09, 2, "3 openings instead of 2"), (0.01, 3, "2 openings instead of 3")],
)
def test_wrong_design_is_rejected(hole_radius: float, openings: int, fault: str) -> None:
    raw = extract_surface(field_of(holed_tube(hole_radius)), 60)
    assert len(find_boundary_loops(raw)) == 3
    with pytest.raises(UnsoundError, match=fault):
        finish_garment(raw, openings, BODY)


def test_disconnected_garment_is_rejected() -> None:
    whole = tube_mesh()
    with pytest.raises(UnsoundError, match="2 pieces"):
        finish_garment(joined(whole, Mesh(whole.vertices + (0, 0.5, 0), whole.faces)), 2, BODY)
