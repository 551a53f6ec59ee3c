"""Geodesic distances and Laplacian smoothing on a mesh's edge graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import SuperLU, splu

from backend.geometry.mesh import Mesh, compute_lengths, compute_median_edge_length
from backend.geometry.topology import build_vertex_adjacency


def compute_geodesic_distances(mesh: Mesh, sources: np.ndarray, limit: float) -> np.ndarray:
    """Return (n,) path lengths along edges from the nearest of `sources`; infinite beyond `limit`."""
    graph = build_vertex_adjacency(mesh)
    starts = np.repeat(mesh.vertices, np.diff(graph.indptr), axis=0)
    graph.data = compute_lengths(starts - mesh.vertices.take(graph.indices, axis=0))
    return dijkstra(graph, indices=sources, min_only=True, limit=limit)


class LaplacianSmoother:
    """Smooths (n, k) vertex values. `radii` is the smoothing radius, per vertex or for all, in metres."""

    def __init__(self, mesh: Mesh, radii: np.ndarray | float) -> None:
        adjacency = build_vertex_adjacency(mesh)
        self._data_weights = np.broadcast_to(
            1.5 * (compute_median_edge_length(mesh) / radii) ** 2, len(mesh.vertices)
        )
        self._factorization = factorize_matrix(
            sparse.diags_array(adjacency.sum(axis=1) + self._data_weights) - adjacency
        )

    def __call__(self, values: np.ndarray, detail: np.ndarray | float = 0.0) -> np.ndarray:
        """Return smoothed `values`. `detail` is the target graph Laplacian of the result at each vertex."""
        return self._factorization.solve(self._data_weights[:, None] * values + detail)


def factorize_matrix(matrix: sparse.sparray) -> SuperLU:
    """Return the LU factorization of the symmetric positive definite `matrix` (n, n)."""
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
