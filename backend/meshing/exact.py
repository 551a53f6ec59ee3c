"""The exact distance fields of a mesh."""

import numpy as np

from backend.geometry.mesh import Mesh, compute_area_vectors, compute_lengths, normalize_vectors
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import compute_vertex_normals, find_twin_half_edges, get_half_edges

NO_BOUNDARY = -1000.0  # the factor m of a closed mesh
_EDGE_TOLERANCE = 1e-7  # barycentric weight below which a point lies on the opposite edge


class MeshDistance:
    """The `UnsignedField` of a triangle soup."""

    def __init__(self, mesh: Mesh) -> None:
        self.bounds = np.stack([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])
        self._surface_query = ClosestPointQuery(*mesh)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        distance, _, closest = self._surface_query(points)
        return np.column_stack([distance, points - closest])


class MeshField:
    """The `Field` of a consistently wound mesh. If the mesh is closed, s is its signed distance."""

    def __init__(self, mesh: Mesh) -> None:
        mesh = Mesh(np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces, np.int64))
        self.bounds = np.stack([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])
        twins = find_twin_half_edges(mesh)
        boundary = get_half_edges(mesh)[twins < 0]
        self._boundary_query = ClosestPointQuery(mesh.vertices, boundary) if len(boundary) else None
        self._boundary_tolerance = 1e-9 * compute_lengths(self.bounds[1] - self.bounds[0])

        areas = compute_area_vectors(mesh)
        has_area = compute_lengths(areas) > 0
        self._surface_query = ClosestPointQuery(mesh.vertices, mesh.faces[has_area])
        self._normals = _compute_pseudonormals(mesh, normalize_vectors(areas), twins)[has_area]
        corners = mesh.vertices[mesh.faces[has_area]]
        self._corners = corners
        inward = np.cross(areas[has_area, None], np.roll(corners, -1, axis=1) - corners)
        self._weight_gradients = inward / (2 * compute_lengths(areas[has_area]) ** 2)[:, None, None]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        distance, faces, closest = self._surface_query(points)
        offset = np.einsum("ni,ni->n", points - closest, self._get_pseudonormals(closest, faces))
        s = np.copysign(distance, offset)
        m = np.full(len(points), NO_BOUNDARY)
        if self._boundary_query is not None:
            m = -self._boundary_query(closest)[0]
            is_past_boundary = m > -self._boundary_tolerance
            s[is_past_boundary] = offset[is_past_boundary]
            m[is_past_boundary] = np.sqrt(
                np.maximum(distance[is_past_boundary] ** 2 - offset[is_past_boundary] ** 2, 0)
            )
        return np.stack([s, m], axis=1).astype(np.float32)

    def _get_pseudonormals(self, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        offsets = points[:, None] - self._corners[faces]
        is_on_edge = np.einsum("nki,nki->nk", offsets, self._weight_gradients[faces]) < _EDGE_TOLERANCE
        return self._normals[faces, is_on_edge @ np.array([1, 2, 4])]


def _compute_pseudonormals(mesh: Mesh, face_normals: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Return (m, 8, 3) pseudonormals (Bærentzen and Aanæs), indexed by the bit mask of a point's edges."""
    adjacent_normals = np.where(twins[:, None] < 0, 0, face_normals[twins // 3]).reshape(-1, 3, 3)
    normals = np.repeat(face_normals[:, None], 8, axis=1)
    normals[:, [0b001, 0b010, 0b100]] = normalize_vectors(face_normals[:, None] + adjacent_normals)
    normals[:, [0b101, 0b011, 0b110]] = compute_vertex_normals(mesh)[mesh.faces]
    return normals
