"""Queries on a garment's surface, in space and in pattern coordinates."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.garment.asset import GarmentAsset
from backend.garment.binding import bind_points
from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.proximity import ClosestPointQuery, compute_barycentric_weights
from backend.geometry.topology import compute_vertex_normals
from backend.patterns.pattern import compute_arc_lengths, interpolate_polyline
from backend.patterns.slots import PARTS, split_slots


class Samples(NamedTuple):
    """Points on the cloth. Every array has the shape of the query, followed by its own axis."""

    faces: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    uvs: np.ndarray

    def lift_points(self, heights: np.ndarray | float) -> np.ndarray:
        return self.points + np.asarray(heights)[..., None] * self.normals


class Surface:
    """A garment on the mannequin, with its UVs."""

    def __init__(self, garment: GarmentAsset) -> None:
        assert garment.layout
        self.mesh, self.pattern = garment.canonical_mesh, garment.pattern
        self.uv_size = garment.layout.size / garment.scale
        self.fitted_mesh, self._scale = garment.mesh, garment.scale
        self._uvs = garment.layout.uvs
        self._normals = compute_vertex_normals(self.mesh)
        self._query = ClosestPointQuery(*self.mesh)

    def compute_offsets(self, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the offsets of `points` (k, 3) from `faces` (k,), in the fitted garment's units."""
        return bind_points(self.mesh, self.mesh.faces[faces], points) * (1, 1, self._scale)

    def project_points(self, points: np.ndarray) -> Samples:
        _, faces, closest = self._query(np.ascontiguousarray(points.reshape(-1, 3)))
        weights = compute_barycentric_weights(closest, self.mesh.vertices[self.mesh.faces[faces]])
        return self.interpolate_faces(faces.reshape(points.shape[:-1]), weights.reshape(points.shape))

    def interpolate_faces(self, faces: np.ndarray, weights: np.ndarray) -> Samples:
        corners = self.mesh.faces[faces]
        points, normals, uvs = (
            np.einsum("...k,...ki->...i", weights, values)
            for values in (self.mesh.vertices[corners], self._normals[corners], self._uvs[faces])
        )
        return Samples(faces, points, normalize_vectors(normals), uvs)

    def offset_path(self, path: np.ndarray, distances: np.ndarray) -> Samples:
        """Return (rows, n) samples at `distances` (rows, n or 1) to the left of `path` (n, 3), seen from
        outside.
        """
        mode = "wrap" if np.allclose(path[0], path[-1]) else "nearest"
        tangents = gaussian_filter1d(np.gradient(path, axis=0), 1.5, axis=0, mode=mode)
        lefts = normalize_vectors(np.cross(self.project_points(path).normals, tangents))
        if mode == "wrap":
            lefts[-1] = lefts[0]
        return self.project_points(path + distances[..., None] * lefts)

    def find_panel(self, part: str, is_front: bool, is_left: bool | None = None) -> "PanelMap | None":
        """Return the front or back of `part`, on one side or on both, or None if the garment lacks it."""
        if self.pattern is None:
            return None
        parts, lefts, fronts = split_slots(self.pattern.slots)
        is_selected = (
            (parts == PARTS.index(part)) & (fronts == is_front) & (is_left is None or lefts == is_left)
        )
        return (
            PanelMap(self, np.flatnonzero(is_selected), self.pattern.coordinates)
            if is_selected.sum() > 20
            else None
        )


class PanelMap:
    """Maps the pattern coordinates of one panel to the surface."""

    def __init__(self, surface: Surface, faces: np.ndarray, coordinates: np.ndarray) -> None:
        self._surface, self._faces = surface, faces
        self._corners = np.pad(coordinates[faces], ((0, 0), (0, 0), (0, 1)))
        self.points = coordinates[faces].reshape(-1, 2)
        self.bottom, self.top = self.points[:, 1].min(), self.points[:, 1].max()
        self._query = ClosestPointQuery(
            *Mesh(self._corners.reshape(-1, 3), np.arange(3 * len(faces)).reshape(-1, 3))
        )

    def locate_points(self, points: np.ndarray) -> Samples:
        """Return the samples at `points` (..., 2). Points outside the panel move to its edge."""
        _, faces, closest = self._query(np.pad(points.reshape(-1, 2), ((0, 0), (0, 1))))
        weights = compute_barycentric_weights(closest, self._corners[faces])
        return self._surface.interpolate_faces(
            self._faces[faces].reshape(points.shape[:-1]), weights.reshape(*points.shape[:-1], 3)
        )

    def contains_points(self, points: np.ndarray) -> bool:
        queries = np.pad(points, ((0, 0), (0, 1)))
        return bool(np.abs(self._query(queries)[2] - queries).max() < 0.002)

    def measure_span(self, height: float) -> tuple[float, float]:
        """Return the panel's inner and outer edge at `height`, where inner is nearer the centre line."""
        distances = np.abs(self.points[:, 1] - height)
        across = self.points[distances < distances.min() + 0.008, 0]
        return (across.min(), across.max()) if self.points[:, 0].mean() > 0 else (across.max(), across.min())


def resample_path(path: np.ndarray, spacing: float) -> np.ndarray:
    length = compute_arc_lengths(path)[-1]
    return interpolate_polyline(path, np.linspace(0, length, max(round(length / spacing), 2) + 1))
