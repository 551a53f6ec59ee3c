"""Closest points on a surface, found by walking from a nearby face.

Walking is faster than a search tree, and cannot jump to another layer of a fold.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from backend.geometry.vector_kernels import (
    Vector,
    add,
    compute_squared_distance,
    compute_triangle_normal,
    dot,
    get_row,
    lerp,
    scale,
    set_row,
    subtract,
)


class ProjectionTarget(NamedTuple):
    """Triangles to project onto. A triangle with two equal corners is a segment of a curve."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    fan_starts: np.ndarray  # (n + 1,) each vertex's range in `fan_faces`
    fan_faces: np.ndarray  # (3m,)


def build_projection_target(vertices: np.ndarray, faces: np.ndarray) -> ProjectionTarget:
    counts = np.bincount(faces.ravel(), minlength=len(vertices))
    fans = np.argsort(faces.ravel(), kind="stable") // 3
    return ProjectionTarget(vertices, faces, np.append(0, np.cumsum(counts)), fans)


@njit(cache=True, error_model="numpy")
def project_points(
    target: ProjectionTarget, points: np.ndarray, closest_faces: np.ndarray, selected: np.ndarray
) -> None:
    """Move the `selected` points onto `target` in place, and update their `closest_faces`."""
    vertices, faces, fan_starts, fan_faces = target
    for index in selected:
        point = get_row(points, index)
        best, corner = _find_closest_point(point, vertices, faces, closest_faces[index])
        searched = -1
        while corner >= 0 and corner != searched:
            searched = corner
            for slot in range(fan_starts[searched], fan_starts[searched + 1]):
                closest, next_corner = _find_closest_point(point, vertices, faces, fan_faces[slot])
                if compute_squared_distance(point, closest) < compute_squared_distance(point, best):
                    best, corner, closest_faces[index] = closest, next_corner, fan_faces[slot]
                    if corner < 0:
                        break
        set_row(points, index, best)


@njit(cache=True, error_model="numpy")
def _find_closest_point(
    point: Vector, vertices: np.ndarray, faces: np.ndarray, face: int
) -> tuple[Vector, int]:
    """Return the closest point and, if it lies on an edge, that edge's nearer vertex; otherwise -1."""
    a, b, c = (
        get_row(vertices, faces[face, 0]),
        get_row(vertices, faces[face, 1]),
        get_row(vertices, faces[face, 2]),
    )
    normal = compute_triangle_normal(a, b, c)
    if (
        dot(compute_triangle_normal(point, a, b), normal) > 0
        and dot(compute_triangle_normal(point, b, c), normal) > 0
        and dot(compute_triangle_normal(point, c, a), normal) > 0
    ):
        return add(point, scale(normal, dot(subtract(a, point), normal) / dot(normal, normal))), -1
    best, best_distance, corner = a, np.inf, 0
    corners = (a, b, c)
    for side in range(3):
        start, end = corners[side], corners[(side + 1) % 3]
        direction = subtract(end, start)
        t = min(max(dot(subtract(point, start), direction) / (dot(direction, direction) + 1e-300), 0.0), 1.0)
        closest = lerp(start, end, t)
        distance = compute_squared_distance(point, closest)
        if distance < best_distance:
            best, best_distance, corner = closest, distance, (side + (t > 0.5)) % 3
    return best, faces[face, corner]
