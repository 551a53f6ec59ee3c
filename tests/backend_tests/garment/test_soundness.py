from collections.abc import Callable

import igl
import numpy as np
import pytest
from hypothesis import given

from backend.garment.soundness import faults, structural_faults
from backend.geometry.mesh import Mesh
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import extract_submesh, find_boundary_loops, get_half_edges
from tests.support.shapes import (
    HEIGHT,
    QUICK_SETTINGS,
    field_of,
    grid_mesh,
    joined,
    pole,
    rotations,
    seeds,
    square_mesh,
    tube_mesh,
)

BODY = field_of(pole)
MIDDLE = 17  # a vertex halfway up the front of the tube


def moved(mesh: Mesh, which: np.ndarray | int, shift: tuple[float, float, float]) -> Mesh:
    mesh.vertices[which] += shift
    return mesh


def one_face_reversed(mesh: Mesh) -> Mesh:
    mesh.faces[30] = mesh.faces[30, ::-1]
    return mesh


def pinched(mesh: Mesh) -> Mesh:
    mesh.faces[mesh.faces == MIDDLE + 5] = MIDDLE
    return extract_submesh(mesh, np.arange(len(mesh.faces)))


def punctured_torus(_: Mesh) -> Mesh:
    u, v = np.meshgrid(*[np.arange(20) * np.pi / 10] * 2, indexing="ij")
    reach = 0.2 + 0.05 * np.cos(v)
    torus = grid_mesh(np.stack([reach * np.sin(u), 0.05 * np.sin(v), reach * np.cos(u)], -1), (True, True))
    return Mesh(torus.vertices, np.delete(torus.faces, [0, 410], axis=0))


DAMAGE: dict[str, Callable[[Mesh], Mesh]] = {
    "no faces": lambda mesh: Mesh(mesh.vertices, mesh.faces[:0]),
    "not finite": lambda mesh: moved(mesh, 0, (np.nan, 0, 0)),
    "2 pieces": lambda mesh: joined(mesh, Mesh(2 * mesh.vertices, mesh.faces)),
    "not manifold": pinched,
    "wound inconsistently": one_face_reversed,
    "faces inward": lambda mesh: Mesh(mesh.vertices, mesh.faces[:, ::-1]),
    "3 openings instead of 2": lambda mesh: Mesh(mesh.vertices, np.delete(mesh.faces, 30, axis=0)),
    "1 handle": punctured_torus,
    "self-intersecting": lambda mesh: moved(mesh, MIDDLE, (0.003, 0.002, -0.4)),
    "1 vertex inside the body": lambda mesh: moved(mesh, MIDDLE, (0, 0, -0.1)),
    "1 jagged hem": lambda mesh: moved(
        mesh, np.flatnonzero(mesh.vertices[:, 1] == HEIGHT / 2)[::2], (0, 0.006, 0)
    ),
    "thin triangles": lambda _: tube_mesh(along=150),
    "instead of 12.0 mm": lambda _: tube_mesh(40, 18),
}


def test_sound_tube_has_no_faults() -> None:
    assert faults(tube_mesh(), 2, BODY, 0.012) == []


@pytest.mark.parametrize("fault", DAMAGE)
def test_faults_name_each_defect(fault: str) -> None:
    assert fault in ", ".join(faults(DAMAGE[fault](tube_mesh()), 2, BODY, 0.012))


def test_structure_does_not_depend_on_the_triangles() -> None:
    assert structural_faults(tube_mesh(12, 150), 2, BODY) == []


def test_boundary_loops_follow_the_winding() -> None:
    mesh = tube_mesh(12, 4)
    edges = set(map(tuple, get_half_edges(mesh).tolist()))
    loops = find_boundary_loops(mesh)
    assert [len(loop) for loop in loops] == [12, 12]
    assert all(edge in edges for loop in loops for edge in zip(loop, np.roll(loop, -1), strict=True))


@QUICK_SETTINGS
@given(seeds)
def test_self_intersections_match_brute_force(seed: int) -> None:
    random = np.random.default_rng(seed)
    corners = random.uniform(0, 1, (60, 1, 1, 3)) + random.normal(0, 0.1, (60, 3, 1, 3))
    expected = [
        number
        for number, face in enumerate(corners)
        if any(igl.tri_tri_overlap_test_3d(*face, *other) for other in np.delete(corners, number, axis=0))
    ]
    assert (
        find_self_intersections(Mesh(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3))).tolist()
        == expected
    )


@QUICK_SETTINGS
@given(rotations)
def test_flat_cloth_has_no_self_intersections(rotation: np.ndarray) -> None:
    vertices, faces = square_mesh(20)
    assert len(find_self_intersections(Mesh(vertices @ rotation, faces))) == 0
