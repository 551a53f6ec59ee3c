"""Constrained Delaunay triangulation in the plane, and the pairing of its triangles into quads."""

import igl
import numpy as np
import shapely

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh
from backend.geometry.topology import find_twin_half_edges

_MAX_SMOOTHING_ITERATIONS = 200
_MAX_QUAD_ANGLE = np.radians(170)


def triangulate_points(outline: np.ndarray, inner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the points, those of `outline` first, and their constrained Delaunay triangulation.

    An outline that crosses itself, as that of a gathered cuff may, is first smoothed until it does not.
    """
    for _ in range(_MAX_SMOOTHING_ITERATIONS):
        if (shape := shapely.Polygon(outline)).is_valid:
            break
        outline = (np.roll(outline, 1, axis=0) + 2 * outline + np.roll(outline, -1, axis=0)) / 4
    inner = inner[shapely.contains_xy(shape.buffer(-1e-4), inner)]
    # Collinear and cocircular points would give degenerate triangles.
    points = np.vstack([outline, inner])
    points = points + np.random.default_rng(0).uniform(-1e-6, 1e-6, points.shape)
    polygon = shapely.Polygon(points[: len(outline)])
    if not polygon.is_valid:
        raise SurfdError("A panel of the garment overlaps itself in its UV map. Re-mesh the garment.")
    corners = shapely.get_coordinates(
        shapely.orient_polygons(shapely.constrained_delaunay_triangles(polygon))
    )
    index_of = {tuple(point): index for index, point in enumerate(points[: len(outline)].tolist())}
    faces = np.array([index_of[tuple(point)] for point in corners.tolist()]).reshape(-1, 4)[:, :3]
    vertices, pending = np.pad(points, ((0, 0), (0, 1))), np.arange(len(outline), len(points))
    pending = np.random.default_rng(0).permutation(pending)
    while len(pending):
        hosts, first = np.unique(igl.point_mesh_squared_distance(vertices[pending], vertices, faces)[1], True)
        (a, b, c), new = faces[hosts].T, pending[first]
        split = np.column_stack([a, b, new, b, c, new, c, a, new]).reshape(-1, 3)
        faces, pending = np.vstack([np.delete(faces, hosts, axis=0), split]), np.delete(pending, first)
        faces = _flip_to_delaunay(points, faces)
    return points, _flip_to_delaunay(points, faces)


def _list_quads(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each inner edge's two faces, the quad whose corners 0 and 2 it joins, and its angles."""
    twins = find_twin_half_edges(Mesh(points, faces))
    edges = np.flatnonzero(twins > np.arange(len(twins)))
    opposite = np.arange(len(twins)) + np.tile((2, -1, -1), len(faces))
    quads = faces.ravel()[np.column_stack([edges, opposite[twins[edges]], twins[edges], opposite[edges]])]
    sides = np.diff((points @ (1, 1j))[quads[:, [0, 1, 2, 3, 0]]])
    return (
        np.column_stack([edges, twins[edges]]) // 3,
        quads,
        np.pi - np.angle(sides / np.roll(sides, 1, axis=1)),
    )


def _flip_to_delaunay(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    for _ in range(len(faces)):
        pairs, quads, angles = _list_quads(points, faces)
        candidates = np.flatnonzero(
            (angles[:, 1] + angles[:, 3] > np.pi + 1e-6) & (angles.max(axis=1) < np.pi)
        )
        if not len(candidates):
            break
        # Each face takes part in one flip at a time.
        owners = np.full(len(faces), -1)
        np.maximum.at(owners, pairs[candidates], candidates[:, None])
        flipped = candidates[(owners[pairs[candidates]] == candidates[:, None]).all(axis=1)]
        faces[pairs[flipped]] = quads[flipped][:, [[0, 1, 3], [1, 2, 3]]]
    return faces


def pair_triangles(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (q, 4) quads, chosen greedily by their right angles, and the (t, 3) triangles that remain."""
    adjacent_faces, quads, angles = _list_quads(points, faces)
    pairs = adjacent_faces.tolist()
    order = [
        index
        for index in np.argsort(np.abs(angles - np.pi / 2).sum(axis=1))
        if angles[index].max() < _MAX_QUAD_ANGLE
    ]
    quad_of, options = np.full(len(faces), -1), [list[tuple[int, int]]() for _ in faces]
    for index in order:
        first, second = pairs[index]
        options[first].append((index, second))
        options[second].append((index, first))
        if quad_of[first] < 0 and quad_of[second] < 0:
            quad_of[[first, second]] = index

    def augment_matching(face: int, visited: set[int]) -> bool:
        """Pair `face`, by shifting a short run of quads towards another single triangle."""
        for index, other in options[face]:
            if other not in visited:
                displaced = sum(pairs[quad_of[other]]) - other if quad_of[other] >= 0 else None
                if displaced is None or (
                    len(visited) < 8 and augment_matching(displaced, visited | {other, displaced})
                ):
                    quad_of[[face, other]] = index
                    return True
        return False

    for face in range(len(faces)):
        if quad_of[face] < 0:
            augment_matching(face, {face})
    return quads[np.unique(quad_of[quad_of >= 0])], faces[quad_of < 0]
