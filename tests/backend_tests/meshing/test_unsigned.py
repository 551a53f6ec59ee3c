from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.cli.remesh import remesh
from backend.errors import SurfdError, UnsoundError
from backend.garment.soundness import find_topology_faults
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.orientation import is_facing_inward, solve_consistent_signs
from backend.geometry.proximity import find_self_intersections
from backend.geometry.repair import close_cracks, remove_vertices
from backend.geometry.topology import (
    find_boundary_loops,
    is_manifold,
    is_wound_consistently,
    label_components,
)
from backend.io.meshes import MESH_SUFFIXES, read_shape, write_mesh
from backend.meshing import tiles
from backend.meshing.exact import MeshDistance
from backend.meshing.unsigned import extract_unsigned, resample_mesh
from tests.support.shapes import (
    HEIGHT,
    QUICK_SETTINGS,
    RADIUS,
    grid_mesh,
    joined,
    rotations,
    seeds,
    square_mesh,
    tube_mesh,
)

TUBE = tube_mesh(80, 2)


@dataclass
class Spoilt:
    """An exact field whose (n, 4) values are altered. It counts what it is asked."""

    exact: MeshDistance
    spoil: Callable[[np.ndarray], np.ndarray] = np.asarray
    queries: int = 0

    @property
    def bounds(self) -> np.ndarray:
        return self.exact.bounds

    def __call__(self, points: np.ndarray) -> np.ndarray:
        self.queries += len(points)
        values = self.exact(points)
        values[:, 1:] /= np.maximum(values[:, :1], 1e-30)
        return self.spoil(values)


def error_in_cells(result: Mesh, truth: Mesh, resolution: int) -> float:
    """The mean distance from one's vertices to the other, whichever way is worse."""
    means = [MeshDistance(a)(b.vertices)[:, 0].mean() for a, b in ((result, truth), (truth, result))]
    return max(means) * resolution / np.ptp(truth.vertices, axis=0).max()


@QUICK_SETTINGS
@given(rotations, st.integers(24, 48), seeds)
def test_triangle_soup_becomes_one_sheet(rotation: np.ndarray, resolution: int, seed: int) -> None:
    faces = np.random.default_rng(seed).permuted(TUBE.faces, axis=1)
    soup = Mesh(TUBE.vertices[faces.ravel()] @ rotation, np.arange(faces.size).reshape(-1, 3))
    mesh = resample_mesh(soup, resolution)
    assert find_topology_faults(mesh, 2) == [] and len(find_self_intersections(mesh)) == 0
    assert np.array_equal(mesh.vertices, mesh.vertices.astype(np.float32))  # so a file has none either
    assert not is_facing_inward(mesh)
    assert error_in_cells(mesh, Mesh(tube_mesh().vertices @ rotation, tube_mesh().faces), resolution) < 0.1


@pytest.mark.parametrize("cells_up", [0, 0.63, 1.13])
def test_plane_through_the_nodes_gives_one_layer(cells_up: float) -> None:
    field = MeshDistance(square_mesh(2))
    field.bounds = field.bounds + [[0, 0, -cells_up * 0.2 / 32], [0, 0, 0.05]]
    mesh = extract_unsigned(field, 32)
    assert find_topology_faults(mesh, 1) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(0.04, rel=0.05)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda values: values + [0.006, 0, 0, 0],
        lambda values: np.column_stack([np.hypot(values[:, 0], 0.004), values[:, 1:]]),
        lambda values: values + np.random.default_rng(0).normal(size=values.shape) * [0, 0.3, 0.3, 0.3],
    ],
    ids=["never zero", "rounded valley", "noisy gradients"],
)
def test_imperfect_fields(spoil: Callable[[np.ndarray], np.ndarray]) -> None:
    mesh = extract_unsigned(Spoilt(MeshDistance(TUBE), spoil), 48)
    assert find_topology_faults(mesh, 2) == []
    assert error_in_cells(mesh, tube_mesh(), 48) < 0.15


def test_every_one_of_many_pieces_is_found() -> None:
    square = square_mesh(2)
    whole = square
    for corner in np.indices((3, 3, 3)).reshape(3, -1).T[1:]:
        whole = joined(whole, Mesh(square.vertices + 0.9 * corner, square.faces))
    mesh = resample_mesh(whole, 64)
    assert label_components(mesh).max() + 1 == len(find_boundary_loops(mesh)) == 27


@QUICK_SETTINGS
@given(rotations)
def test_moebius_strip_has_one_boundary(rotation: np.ndarray) -> None:
    turn, across = np.meshgrid(np.linspace(0, 2 * np.pi, 120), np.linspace(-0.3, 0.3, 9), indexing="ij")
    radius = 1 + across * np.cos(turn / 2)
    points = np.stack([radius * np.cos(turn), radius * np.sin(turn), across * np.sin(turn / 2)], axis=-1)
    strip = grid_mesh(points @ rotation)
    mesh = resample_mesh(strip, 48)
    assert is_manifold(mesh) and not is_wound_consistently(mesh)
    assert len(find_boundary_loops(mesh)) == 1
    assert error_in_cells(mesh, strip, 48) < 0.1


@QUICK_SETTINGS
@given(rotations)
def test_t_junction_keeps_all_three_sheets(rotation: np.ndarray) -> None:
    square = square_mesh(20)
    tee = joined(square, Mesh(square.vertices[:, ::-1] + [0, 0, 0.1], square.faces))
    tee = Mesh(tee.vertices @ rotation, tee.faces)
    mesh = resample_mesh(tee, 40)
    assert is_manifold(mesh)
    assert compute_face_areas(mesh).sum() == pytest.approx(0.08, rel=0.06)
    assert error_in_cells(mesh, tee, 40) < 0.15


def test_query_count_grows_with_area_and_openings_are_kept() -> None:
    fields = [Spoilt(MeshDistance(TUBE)) for _ in range(3)]
    for field, resolution in zip(fields, (32, 64, 128), strict=True):
        assert find_topology_faults(extract_unsigned(field, resolution), 2) == []
    assert fields[2].queries < 4.2 * fields[1].queries


@QUICK_SETTINGS
@given(rotations)
def test_coarse_pass_reduces_the_query_count(rotation: np.ndarray) -> None:
    tube = Mesh(TUBE.vertices @ rotation, TUBE.faces)
    cheap, costly = Spoilt(MeshDistance(tube)), Spoilt(MeshDistance(tube))
    direct, interpolated = extract_unsigned(cheap, 80), extract_unsigned(costly, 80, coarse=40)
    assert find_topology_faults(interpolated, 2) == []
    assert error_in_cells(interpolated, direct, 80) < 0.02
    assert costly.queries < 0.5 * cheap.queries


@pytest.mark.parametrize("coarse", [21, 32])
def test_interpolation_keeps_close_layers_apart(coarse: int) -> None:
    lower = square_mesh(2)
    layers = joined(lower, Mesh(lower.vertices + [0, 0, 2.5 * 0.2 / 64], lower.faces))
    mesh = extract_unsigned(MeshDistance(layers), 64, coarse=coarse)
    assert (label_components(mesh).max() + 1, len(find_boundary_loops(mesh))) == (2, 2)


def test_tiles_leave_no_seams(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(tiles, "MAX_SEEDS_PER_TILE", 150)
    shares: list[float] = []
    mesh = extract_unsigned(MeshDistance(TUBE), 48, report=shares.append)
    assert len(shares) > 4
    assert find_topology_faults(mesh, 2) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(2 * np.pi * RADIUS * HEIGHT, rel=0.01)


@QUICK_SETTINGS
@given(seeds)
def test_any_self_intersecting_mesh_gives_a_manifold(seed: int) -> None:
    tangle = Mesh(np.random.default_rng(seed).random((36, 3)), np.arange(36).reshape(-1, 3))
    assert is_manifold(resample_mesh(tangle, 20))


@QUICK_SETTINGS
@given(seeds)
def test_signs_outvote_a_few_wrong_votes(seed: int) -> None:
    random = np.random.default_rng(seed)
    truth = random.choice([-1, 1], 200)
    first, second = random.integers(200, size=(2, 3000))
    votes = truth[first] * truth[second] * np.where(random.random(3000) < 0.1, -0.5, 1)
    assert abs(solve_consistent_signs(200, first, second, votes) @ truth) == 200


def test_cracks_close_only_on_the_surface() -> None:
    square = square_mesh(21)
    x, y, _ = square.vertices.T
    cracked = remove_vertices(square, np.flatnonzero((np.abs(x) < 0.06) & (np.abs(y) < 1e-6)))
    closed = close_cracks(cracked, 0.04, lambda points: points[:, 2] == 0)
    assert find_topology_faults(closed, 1) == []
    assert len(find_boundary_loops(close_cracks(cracked, 0.04, lambda points: points[:, 0] < 0))) == 2


def test_empty_field_is_rejected() -> None:
    with pytest.raises(UnsoundError, match="no surface"):
        extract_unsigned(Spoilt(MeshDistance(TUBE), lambda values: values + [0.5, 0, 0, 0]), 32)


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_command_keeps_survey_coordinates(tmp_path: Path, suffix: str) -> None:
    place = np.array([512_345.678, 5_403_210.987, 300.0])
    write_mesh(Mesh(TUBE.vertices + place, TUBE.faces), tmp_path / "in.obj")
    remesh(tmp_path / "in.obj", tmp_path / f"out{suffix}", 32)
    result = read_shape(tmp_path / f"out{suffix}")
    assert isinstance(result, Mesh)
    assert error_in_cells(Mesh(result.vertices - place, result.faces), tube_mesh(), 32) < 0.1


@pytest.mark.parametrize(
    ("text", "resolution", "complaint"),
    [
        ("v 0 0 0\nv 1 0 0\nv 0 1 0\n", 64, "surfd reconstruct"),
        ("v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", 64, "no faces with any area"),
        ("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", 5000, r"in \[16, 2048\]"),
        ("v 0 0 0\nv 1 0 0\nv 0 1 0\n" + "f 1 2 3\n" * 16, 2048, "use 1000 or less"),
    ],
)
def test_command_rejects(tmp_path: Path, text: str, resolution: int, complaint: str) -> None:
    (tmp_path / "in.obj").write_text(text)
    with pytest.raises(SurfdError, match=complaint):
        remesh(tmp_path / "in.obj", tmp_path / "out.obj", resolution)
    assert not (tmp_path / "out.obj").exists()
