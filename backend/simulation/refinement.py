"""The garment's own mesh in each frame, from its simulated proxy."""

from collections.abc import Sequence

import igl
import numpy as np
from numba import float32, njit
from scipy.spatial import KDTree

from backend.geometry.clustering import ClusteredMesh
from backend.geometry.mesh import Mesh, compute_lengths
from backend.geometry.untangling import untangle_region
from backend.simulation.collisions import PointCollider, find_contact_planes, project_onto_planes
from backend.simulation.proxy import Proxy
from backend.simulation.simd import compute_dot, load_vector, pad_rows, unpad_rows
from backend.simulation.solver import move_pair

_TOLERANCE = 0.003  # metres of a clearance that the fine mesh may use
_MAX_DEPTH, _MAX_STRAIN, _ITERATIONS = 0.008, 0.09, 16
_MAX_SAFE_CORRECTION = 0.003  # a vertex that is corrected by more may have crossed a face
_UNTANGLING_ITERATIONS = 3


class FineMesh:
    def __init__(self, mesh: Mesh, proxy: Proxy | ClusteredMesh, anchors: Sequence[np.ndarray]) -> None:
        """`anchors` has the (n, 3) points that the proxy's vertices cover, for each collider."""
        self._faces, self._proxy = mesh.faces, proxy
        self._edges = np.vstack([igl.edges(mesh.faces), proxy.links]).astype(np.uint32)
        self._lengths = compute_lengths(np.subtract(*mesh.vertices[self._edges.T])).astype(np.float32)
        self._nearest = KDTree(proxy.mesh.vertices).query(mesh.vertices)[1]
        self._anchors = [points[self._nearest] for points in anchors]

    def compute_positions(
        self, proxy_positions: np.ndarray, is_crushed: np.ndarray, colliders: Sequence[PointCollider]
    ) -> np.ndarray:
        """Return the vertices, outside `colliders` as they are at the end of the frame."""
        interpolated = self._proxy.upsample_positions(proxy_positions)
        x = interpolated.copy()
        planes = np.zeros((2 * len(colliders), len(x), 7), np.float32)
        for index, (collider, anchors) in enumerate(zip(colliders, self._anchors, strict=True)):
            shallow = collider._replace(max_depth=min(collider.max_depth, _MAX_DEPTH))
            find_contact_planes(x, anchors, shallow, 1.0, 0.0, planes[2 * index :][:2])
        # Interpolation shortens the edges in a fold.
        for _ in range(_ITERATIONS):
            _limit_strain(x, self._edges, self._lengths, _MAX_STRAIN)
            project_onto_planes(x, planes, _TOLERANCE)
        if isinstance(self._proxy, Proxy):  # the parts of a clustered mesh may intersect by design
            is_corrected = compute_lengths(x - interpolated) > _MAX_SAFE_CORRECTION
            untangle_region(x, self._faces, is_crushed[self._nearest] | is_corrected, _UNTANGLING_ITERATIONS)
        return x


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _limit_strain(positions: np.ndarray, edges: np.ndarray, lengths: np.ndarray, max_strain: float) -> None:
    x, low, high = pad_rows(positions), float32(1 - max_strain), float32(1 + max_strain)
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        offset = load_vector(x, j) - load_vector(x, i)
        length = np.sqrt(compute_dot(offset, offset) + float32(1e-14))
        limited = min(max(length, low * lengths[edge]), high * lengths[edge])
        if limited != length:
            move_pair(x, i, j, float32(0.5) * (float32(1) - limited / length))
    unpad_rows(x, positions)
