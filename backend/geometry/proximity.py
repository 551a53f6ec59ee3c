"""Closest-point queries, barycentric weights and self-intersection tests."""

import igl
import numpy as np
from numba import njit
from scipy import sparse

from backend.geometry.mesh import Mesh
from backend.geometry.vector_kernels import (
    Vector,
    compute_triangle_normal,
    dot,
    get_row,
    lerp,
    scale,
    set_row,
    subtract,
)

_MAX_COLUMNS = 256  # per axis


def compute_barycentric_weights(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return (n, 3) weights of `points` in the triangles `corners` (n, 3, 3); equal if a triangle is
    degenerate.
    """
    return _compute_area_ratios(
        np.require(points, np.float64, ("C", "W")), np.require(corners, np.float64, ("C", "W")).reshape(-1, 3)
    )


@njit(cache=True, boundscheck=True)
def _compute_area_ratios(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    weights = np.empty_like(points)
    for i in range(len(points)):
        for k in range(3):
            normal = compute_triangle_normal(
                get_row(points, i),
                get_row(corners, 3 * i + (k + 1) % 3),
                get_row(corners, 3 * i + (k + 2) % 3),
            )
            weights[i, k] = np.sqrt(dot(normal, normal)) + 1e-20
        set_row(weights, i, scale(get_row(weights, i), 1 / (weights[i, 0] + weights[i, 1] + weights[i, 2])))
    return weights


class ClosestPointQuery:
    """Closest-point queries against fixed `elements`: (m, 3) triangles or (m, 2) segments."""

    def __init__(self, vertices: np.ndarray, elements: np.ndarray) -> None:
        self._vertices = np.array(vertices, np.float64, order="C")
        self._elements = np.array(elements, np.int64, order="C")
        self._tree = igl.AABB()
        self._tree.init(self._vertices, self._elements)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the distance, closest element index and closest point for each of `points` (n, 3)."""
        squared, elements, closest = self._tree.squared_distance(
            self._vertices, self._elements, np.ascontiguousarray(points, np.float64)
        )
        return np.sqrt(squared), elements, closest.reshape(-1, 3)


def build_closest_point_matrix(mesh: Mesh, points: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the matrix that interpolates vertex values at the projections of `points`, and their faces."""
    _, faces, closest = ClosestPointQuery(*mesh)(points)
    corners = mesh.faces[faces]
    weights = compute_barycentric_weights(closest, mesh.vertices[corners])
    row_starts = np.arange(0, corners.size + 1, 3)
    return sparse.csr_array(
        (weights.ravel(), corners.ravel(), row_starts), (len(points), len(mesh.vertices))
    ), faces


def find_self_intersections(mesh: Mesh) -> np.ndarray:
    """Return the sorted indices of faces that intersect another face. Coplanar overlap is ignored."""
    if len(mesh.faces) == 0:
        return np.empty(0, np.int64)
    vertices = np.ascontiguousarray(mesh.vertices, np.float64)
    faces = np.ascontiguousarray(mesh.faces, np.int64)
    a, b, c = vertices[faces.T]
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)

    # Sweep along x within the columns of a grid over y and z.
    order = np.argsort(low[:, 0])
    low, high, faces = low[order], high[order], faces[order]
    width = max(4 * (high - low).mean(), np.ptp(vertices, axis=0).max() / _MAX_COLUMNS, 1e-12)
    origin = low[:, 1:].min(axis=0)
    first, last = (((corner[:, 1:] - origin) / width).astype(np.int64) for corner in (low, high))
    spans = last - first + 1
    counts = spans[:, 0] * spans[:, 1]
    members = np.repeat(np.arange(len(faces)), counts)
    rank = np.arange(len(members)) - np.repeat(np.cumsum(counts) - counts, counts)
    columns = first[members] + np.stack(np.divmod(rank, spans[members, 1]), axis=1)
    keys = columns[:, 0] * (_MAX_COLUMNS + 1) + columns[:, 1]
    by_column = np.argsort(keys * len(faces) + members)
    return np.sort(order[_sweep_columns(vertices, faces, low, high, members[by_column], keys[by_column])])


@njit(cache=True, nogil=True)
def _sweep_columns(
    vertices: np.ndarray,
    faces: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    members: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    is_intersecting = np.zeros(len(faces), np.bool_)
    for i in range(len(members)):
        f = members[i]
        for j in range(i + 1, len(members)):
            g = members[j]
            if columns[j] != columns[i] or low[g, 0] > high[f, 0]:
                break
            apart_in_y = (low[g, 1] > high[f, 1]) | (low[f, 1] > high[g, 1])
            if apart_in_y | (low[g, 2] > high[f, 2]) | (low[f, 2] > high[g, 2]):
                continue
            if _intersects_face(vertices, faces, f, g) or _intersects_face(vertices, faces, g, f):
                is_intersecting[f] = is_intersecting[g] = True
    return is_intersecting


@njit(cache=True, inline="always")
def _intersects_face(vertices: np.ndarray, faces: np.ndarray, face: int, target: int) -> bool:
    """Return whether an edge of `face` that shares no vertex with `target` intersects it."""
    a, b, c = faces[target, 0], faces[target, 1], faces[target, 2]
    intersects = False
    for k in range(3):
        p, q = faces[face, k], faces[face, (k + 1) % 3]
        if (p != a) & (p != b) & (p != c) & (q != a) & (q != b) & (q != c):
            intersects |= _intersects_triangle(
                get_row(vertices, p),
                get_row(vertices, q),
                get_row(vertices, a),
                get_row(vertices, b),
                get_row(vertices, c),
            )
    return intersects


@njit(cache=True)
def _intersects_triangle(p: Vector, q: Vector, a: Vector, b: Vector, c: Vector) -> bool:
    normal = compute_triangle_normal(a, b, c)
    p_height, q_height = dot(subtract(p, a), normal), dot(subtract(q, a), normal)
    if (p_height > 0) == (q_height > 0):
        return False
    # Testing the intersection point is robust when the heights are rounding errors, as on flat cloth.
    hit = lerp(p, q, p_height / (p_height - q_height))
    tolerance = -1e-9 * dot(normal, normal)
    return (
        dot(compute_triangle_normal(hit, a, b), normal) >= tolerance
        and dot(compute_triangle_normal(hit, b, c), normal) >= tolerance
        and dot(compute_triangle_normal(hit, c, a), normal) >= tolerance
    )
