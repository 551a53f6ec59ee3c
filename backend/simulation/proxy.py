"""The coarse mesh that is simulated, and its mapping to the garment's own."""

import numpy as np
from numba import njit
from scipy import sparse

from backend.garment.soundness import find_surface_faults
from backend.geometry.clustering import ClusteredMesh
from backend.geometry.mesh import (
    Mesh,
    compute_edge_vectors,
    compute_lengths,
    compute_median_edge_length,
    normalize_vectors,
)
from backend.geometry.proximity import build_closest_point_matrix
from backend.geometry.topology import build_vertex_adjacency, label_components
from backend.geometry.untangling import build_averaging_matrix
from backend.geometry.vector_kernels import add, compute_triangle_normal, dot, get_row, scale, set_row
from backend.meshing.remesh import remesh

_MAX_EDGE_RATIO = 5  # between the long and the short edges of a mesh that can be remeshed


def create_proxy(fine: Mesh, edge_length: float) -> "Proxy | ClusteredMesh":
    """Return the proxy of one regular sheet, or the clusters of any other mesh."""
    shortest, longest = np.quantile(compute_lengths(compute_edge_vectors(fine)), (0.02, 0.98))
    is_irregular = longest > _MAX_EDGE_RATIO * shortest or longest > _MAX_EDGE_RATIO / 2 * edge_length
    if is_irregular or label_components(fine).any() or find_surface_faults(fine):
        return ClusteredMesh(fine, edge_length)
    return Proxy(fine, edge_length)


class Proxy:
    links = np.zeros((0, 2), int)  # as in `ClusteredMesh`

    def __init__(self, fine: Mesh, edge_length: float) -> None:
        is_remeshed = compute_median_edge_length(fine) < 0.8 * edge_length
        coarse = remesh(fine, edge_length) if is_remeshed else fine
        # Ordering the vertices by height keeps neighbours close in memory.
        order = np.argsort(coarse.vertices[:, 1], kind="stable")
        self.mesh = Mesh(coarse.vertices[order], np.argsort(order)[coarse.faces])
        self.restriction, self.fine_faces = build_closest_point_matrix(fine, self.mesh.vertices)
        interpolation = build_closest_point_matrix(self.mesh, fine.vertices)[0]
        smoothing = (
            build_averaging_matrix(fine, build_vertex_adjacency(fine)) + sparse.eye_array(len(fine.vertices))
        ) / 2
        self._prolongation = (smoothing @ smoothing @ interpolation).astype(np.float32).tocsr()
        self._faces = fine.faces
        self._successors = np.arange(len(fine.vertices))
        self._successors[fine.faces] = np.roll(fine.faces, -1, axis=1)
        base = self._prolongation @ self.mesh.vertices.astype(np.float32)
        self._residuals = np.einsum("nki,ni->nk", self._compute_frames(base), fine.vertices - base).astype(
            np.float32
        )

    def upsample_positions(self, positions: np.ndarray) -> np.ndarray:
        """Return the fine mesh's vertices for the proxy's `positions`. At rest, they are exactly its own."""
        base = self._prolongation @ positions
        return base + np.einsum("nki,nk->ni", self._compute_frames(base), self._residuals)

    def _compute_frames(self, base: np.ndarray) -> np.ndarray:
        return _build_frames(base, compute_normals(base, self._faces), self._successors)


def flatten_faces(mesh: Mesh, grain: np.ndarray) -> np.ndarray:
    """Return (m, 3, 2) each triangle in its own plane, with y along its `grain` (m, 3)."""
    edges = compute_edge_vectors(mesh)
    normals = normalize_vectors(np.cross(edges[:, 0], edges[:, 1]))
    across = normalize_vectors(np.cross(grain + (1e-4, 2e-4, 3e-4), normals))
    return mesh.vertices[mesh.faces] @ np.stack([across, np.cross(normals, across)], axis=-1)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_normals(x: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return area-weighted unit vertex normals of the same type as `x`."""
    normals = np.zeros_like(x)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        normal = compute_triangle_normal(get_row(x, a), get_row(x, b), get_row(x, c))
        for corner in (a, b, c):
            set_row(normals, corner, add(get_row(normals, corner), normal))
    for i in range(len(x)):
        normal = get_row(normals, i)
        set_row(normals, i, scale(normal, 1 / np.sqrt(dot(normal, normal) + 1e-30)))
    return normals


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _build_frames(x: np.ndarray, normals: np.ndarray, successors: np.ndarray) -> np.ndarray:
    frames = np.empty((len(x), 3, 3), np.float32)
    for i in range(len(x)):
        normal = get_row(normals, i)
        tangent = compute_triangle_normal(
            get_row(x, i), add(get_row(x, i), normal), get_row(x, successors[i])
        )
        tangent = scale(tangent, 1 / np.sqrt(dot(tangent, tangent) + 1e-30))
        bitangent = compute_triangle_normal((0.0, 0.0, 0.0), normal, tangent)
        for axis in range(3):
            frames[i, 0, axis], frames[i, 1, axis], frames[i, 2, axis] = (
                normal[axis],
                tangent[axis],
                bitangent[axis],
            )
    return frames
