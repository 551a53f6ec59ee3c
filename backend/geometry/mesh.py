"""The triangle mesh type, and the lengths, areas and angles of its faces."""

from typing import NamedTuple

import numpy as np

from backend.errors import SurfdError


class Mesh(NamedTuple):
    vertices: np.ndarray  # (n, 3) float64
    faces: np.ndarray  # (m, 3) int64, counter-clockwise seen from outside


def validate_mesh(name: str, mesh: Mesh, max_face_count: int) -> None:
    """Raise `SurfdError` unless `mesh` is a finite surface of at most `max_face_count` faces."""
    vertices, faces = mesh
    if len(faces) > max_face_count:
        raise SurfdError(
            f"{name} has {len(faces):,} triangles; the limit is {max_face_count:,}. Use a decimated copy."
        )
    if not np.isfinite(vertices).all():
        raise SurfdError(f"{name} has vertices that are not finite.")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise SurfdError(f"{name} has faces with vertex indices outside [0, {len(vertices) - 1}].")
    if not len(faces) or not compute_face_areas(mesh).any():
        raise SurfdError(f"{name} has no surface.")


def compute_median_edge_length(mesh: Mesh) -> float:
    """Return the median edge length, estimated from every seventh face."""
    return float(np.median(compute_lengths(compute_edge_vectors(Mesh(mesh.vertices, mesh.faces[::7])))))


def smoothstep(values: np.ndarray) -> np.ndarray:
    """Return the cubic Hermite step of `values`, clamped to [0, 1]."""
    values = np.clip(values, 0, 1)
    return values**2 * (3 - 2 * values)


def compute_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return `vectors` (..., 3) scaled to unit length. Zero vectors stay zero."""
    return vectors / np.maximum(compute_lengths(vectors), 1e-300)[..., None]


def transform_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `points` (n, 3) under the affine `matrix` (4, 4)."""
    return np.asarray(points, np.float64) @ matrix[:3, :3].T + matrix[:3, 3]


def compute_edge_vectors(mesh: Mesh) -> np.ndarray:
    """Return (m, 3, 3) edge vectors; edge k runs from corner k to corner k + 1."""
    corners = mesh.vertices.take(mesh.faces, axis=0)
    return np.roll(corners, -1, axis=1) - corners


def compute_area_vectors(mesh: Mesh) -> np.ndarray:
    """Return (m, 3) face normals whose lengths are the face areas."""
    a, b, c = mesh.vertices.take(mesh.faces.T, axis=0)
    return np.cross(b - a, c - a) / 2


def compute_face_areas(mesh: Mesh) -> np.ndarray:
    return compute_lengths(compute_area_vectors(mesh))


def compute_corner_angles(mesh: Mesh) -> np.ndarray:
    """Return (m, 3) interior angles in radians."""
    directions = normalize_vectors(compute_edge_vectors(mesh))
    cosines = -np.einsum("fki,fki->fk", directions, np.roll(directions, 1, axis=1))
    return np.arccos(np.clip(cosines, -1, 1))


def compute_loop_length(points: np.ndarray) -> float:
    """Return the length of the closed polyline through `points` (n, 3)."""
    return float(compute_lengths(np.roll(points, -1, axis=0) - points).sum())


def triangulate_grid(shape: tuple[int, ...]) -> np.ndarray:
    """Return the faces of a (..., rows, columns) grid of vertices, in pairs (a, b, c) and (a, c, d)."""
    indices = np.arange(np.prod(shape)).reshape(shape)
    a, b, c, d = indices[..., :-1, :-1], indices[..., :-1, 1:], indices[..., 1:, 1:], indices[..., 1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
