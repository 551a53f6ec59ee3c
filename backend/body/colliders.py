"""Signed-distance queries against a character's skin and the garments that it already wears."""

from collections.abc import Sequence

import igl
import numpy as np
from scipy.spatial import KDTree

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.proximity import ClosestPointQuery, compute_barycentric_weights
from backend.geometry.sampling import sample_oriented_points
from backend.geometry.topology import compute_vertex_normals, find_boundary_edges
from backend.meshing.exact import NO_BOUNDARY

_SAMPLE_COUNT = 40_000
_MIN_FREE_SPACE = 0.003  # skin with less free space above it than this counts as interior
_INTERIOR_DEPTH = 0.015
_MAX_RAY_LENGTH = 0.25
_LAYER_MARGIN = 0.015  # distance past its hem at which a layer still supports cloth


class BodyCollider:
    """A triangle soup that may be open, overlapping or inverted.

    Its interior is given by the winding number.
    """

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.closest_point_query = ClosestPointQuery(*mesh)
        self._winding = igl.FastWindingNumberBVH()
        self._winding.init(*mesh)
        points, normals = sample_oriented_points(mesh, _SAMPLE_COUNT)
        is_blocked = self.contains(points + _MIN_FREE_SPACE * normals)
        normals[is_blocked] *= -1
        is_blocked[is_blocked] = self.contains(points[is_blocked] + _MIN_FREE_SPACE * normals[is_blocked])
        if is_blocked.all():
            raise SurfdError("The character has no outer surface to dress.")
        # Only the outer surface, without the parts that lie inside other parts.
        self.points, self.normals = points[~is_blocked], normals[~is_blocked]
        self._surface_tree = KDTree(self.points, balanced_tree=False)

    def contains(self, points: np.ndarray) -> np.ndarray:
        if not len(points):
            return np.zeros(0, bool)
        return np.abs(self._winding.winding_number(np.ascontiguousarray(points, np.float64))) > 0.5

    def query_signed_distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) signed distances of `points` (n, 3), and their (n, 3) unit gradients."""
        signed_distances, _, closest = self.closest_point_query(points)
        gradients = points - closest
        inside = np.flatnonzero(self.contains(points))
        exits = self._surface_tree.query(points[inside])[1]
        to_exit, normals = self.points[exits] - points[inside], self.normals[exits]
        gradients[inside] = normalize_vectors(to_exit + 0.01 * normals)
        signed_distances[inside] = -np.maximum(
            signed_distances[inside], np.einsum("ni,ni->n", to_exit, gradients[inside])
        )
        return signed_distances, normalize_vectors(gradients)

    def project_inside(self, points: np.ndarray) -> np.ndarray:
        """Return `points` moved under the skin where they are not, since a bone may miss a curved limb."""
        for _ in range(3):
            signed_distances, normals = self.query_signed_distance(points)
            points = points - 0.7 * np.maximum(signed_distances + _INTERIOR_DEPTH, 0)[:, None] * normals
        return points


class LayerCollider:
    """A garment that is already worn. Distances are negative only directly under its cloth."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = Mesh(mesh.vertices, np.ascontiguousarray(mesh.faces, np.int64))
        self._closest_point_query = ClosestPointQuery(*mesh)
        self._tree = igl.AABB()
        self._tree.init(*self.mesh)
        self._normals = compute_vertex_normals(mesh)
        self._is_boundary = np.bincount(find_boundary_edges(mesh).ravel(), minlength=len(mesh.vertices)) > 0

    def query_signed_distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, faces, closest = self._closest_point_query(points)
        corners = self.mesh.faces[faces]
        weights = compute_barycentric_weights(closest, self.mesh.vertices[corners])
        normals = normalize_vectors(np.einsum("nk,nki->ni", weights, self._normals[corners]))
        offsets = np.einsum("ni,ni->n", points - closest, normals)
        is_at_boundary = (weights * self._is_boundary[corners]).sum(axis=1) > 0.999
        is_past_boundary = is_at_boundary & (distances**2 - offsets**2 > _LAYER_MARGIN**2)
        signed_distances = np.where(is_at_boundary, offsets, np.copysign(distances, offsets))
        return np.where(is_past_boundary, distances, signed_distances), normals

    def measure_exit_distances(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return distance from each of `points` along `directions` to its exit through the cloth, or 0."""
        faces, distances, _ = self._tree.intersect_ray_first(*self.mesh, points, directions, _MAX_RAY_LENGTH)
        is_exit = np.einsum("ni,ni->n", self._normals[self.mesh.faces[faces, 0]], directions) > 0
        return np.where((faces >= 0) & is_exit & (distances < _MAX_RAY_LENGTH), distances, 0)


class ColliderSet:
    """The skin and the layers over it. As a `Field`, its first factor is the minimum signed distance."""

    def __init__(self, skin: BodyCollider, layers: Sequence[Mesh] = ()) -> None:
        self.skin, self.layers = skin, [LayerCollider(mesh) for mesh in layers]
        self.bounds = np.stack([skin.points.min(axis=0), skin.points.max(axis=0)])

    def query_signed_distance(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not len(points):
            return np.zeros(0), np.zeros((0, 3))
        queries = [
            self.skin.query_signed_distance(points),
            *(layer.query_signed_distance(points) for layer in self.layers),
        ]
        signed_distances, normals = map(np.array, zip(*queries, strict=True))
        lowest = signed_distances.argmin(axis=0), np.arange(len(points))
        return signed_distances[lowest], normals[lowest]

    def contains(self, points: np.ndarray) -> np.ndarray:
        return self.query_signed_distance(points)[0] < 0 if self.layers else self.skin.contains(points)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        signed_distances = self.query_signed_distance(points.astype(np.float64))[0]
        return np.stack([signed_distances, np.full(len(points), NO_BOUNDARY)], axis=1).astype(np.float32)
