import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.errors import UnsoundError
from backend.garment.soundness import faults, find_surface_faults, find_topology_faults
from backend.geometry.mesh import (
    Mesh,
    compute_area_vectors,
    compute_edge_vectors,
    compute_face_areas,
    compute_lengths,
    normalize_vectors,
)
from backend.geometry.topology import (
    compute_genus,
    find_boundary_loops,
    find_twin_half_edges,
    label_components,
)
from backend.meshing.extract import extract_surface
from backend.meshing.field import unsigned_distance
from backend.meshing.remesh import remesh
from tests.support.shapes import (
    HEIGHT,
    QUICK_SETTINGS,
    RADIUS,
    ball,
    disc,
    field_of,
    pole,
    rotations,
    seeds,
    square_mesh,
    tube,
    tube_mesh,
    with_noise,
)


@QUICK_SETTINGS
@given(rotations, st.floats(0.005, 0.03))
def test_tube_becomes_sound_and_stays_in_place(rotation: np.ndarray, edge_length: float) -> None:
    field = field_of(tube, rotation)
    mesh = remesh(extract_surface(field, 60), edge_length)
    assert faults(mesh, 2, field_of(pole, rotation), edge_length) == []
    assert unsigned_distance(field(mesh.vertices)).max() < 5e-4
    for loop in find_boundary_loops(mesh):
        gaps = compute_lengths(mesh.vertices[loop] - mesh.vertices[np.roll(loop, 1)])
        assert np.abs(gaps / np.roll(gaps, 1) - 1).max() < 0.2


def test_no_terraces_remain() -> None:
    mesh = remesh(extract_surface(field_of(ball), 60), 0.012)
    normals = normalize_vectors(compute_area_vectors(mesh))
    creases = (np.repeat(normals, 3, axis=0) * normals[find_twin_half_edges(mesh) // 3]).sum(axis=1)
    assert np.degrees(np.arccos(creases.min())) < 7


def test_folds_keep_their_depth() -> None:
    def fluted(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, m = tube(x, y, z)
        return s - 0.015 * np.sin(10 * np.arctan2(x, z)), m

    raw = extract_surface(field_of(fluted), 80)
    mesh = remesh(raw, 0.012)
    assert compute_face_areas(mesh).sum() == pytest.approx(compute_face_areas(raw).sum(), rel=0.02)
    for loop in find_boundary_loops(mesh):
        assert np.ptp(compute_lengths(mesh.vertices[loop][:, [0, 2]])) > 0.028


@QUICK_SETTINGS
@given(seeds)
def test_jagged_hem_is_smoothed(seed: int) -> None:
    vertices, faces = tube_mesh(around=120, along=20)
    on_hem = np.abs(vertices[:, 1]) == HEIGHT / 2
    vertices[on_hem, 1] += np.random.default_rng(seed).uniform(-0.003, 0.003, on_hem.sum())
    mesh = remesh(Mesh(vertices, faces), 0.012)
    for loop in find_boundary_loops(mesh):
        assert np.abs(np.diff(mesh.vertices[loop, 1], n=2)).max() < 0.002


@QUICK_SETTINGS
@given(rotations)
def test_v_neck_keeps_its_point(rotation: np.ndarray) -> None:
    def notched(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, m = disc(x, y, z)
        return s, np.maximum(m, (y - np.abs(x)) / np.sqrt(2))

    mesh = remesh(extract_surface(field_of(notched, rotation), 120), 0.012)
    (loop,) = find_boundary_loops(mesh)
    tips = np.array([[0, 0, 0], [1, 1, 0], [-1, 1, 0]]) * RADIUS / np.sqrt(2)
    assert compute_lengths((mesh.vertices[loop] @ rotation)[:, None] - tips).min(axis=0).max() < 0.004


def test_two_large_triangles_are_refined_with_their_corners() -> None:
    mesh = remesh(square_mesh(2), 0.01)
    assert find_topology_faults(mesh, 1) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(0.04, rel=1e-3)
    assert np.median(compute_lengths(compute_edge_vectors(mesh))) == pytest.approx(0.01, rel=0.15)


@QUICK_SETTINGS
@given(seeds, st.floats(0.015, 0.5))
def test_topology_of_any_manifold_is_kept(seed: int, edge_length: float) -> None:
    raw = extract_surface(field_of(with_noise(tube, 0.015, 0.08, seed)), 24)
    mesh = remesh(raw, edge_length)
    assert find_surface_faults(mesh) == []
    assert np.isfinite(mesh.vertices).all()
    assert len(find_boundary_loops(mesh)) == len(find_boundary_loops(raw))
    assert label_components(mesh).max() == label_components(raw).max()
    assert compute_genus(mesh) == compute_genus(raw)


def test_input_is_not_mutated() -> None:
    mesh = tube_mesh()
    remesh(mesh, 0.02)
    assert all(map(np.array_equal, mesh, tube_mesh()))


def test_invalid_input_is_rejected() -> None:
    vertices, faces = square_mesh(3)
    with pytest.raises(UnsoundError, match="manifold"):
        remesh(Mesh(vertices, np.concatenate([faces, faces[:1]])), 0.01)
    with pytest.raises(UnsoundError, match="empty"):
        remesh(Mesh(vertices, faces[:0]), 0.01)
    with pytest.raises(ValueError, match="positive"):
        remesh(Mesh(vertices, faces), 0)
