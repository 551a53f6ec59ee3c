"""Removal of a mesh's self-intersections by local smoothing."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from backend.geometry.mesh import Mesh
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import build_vertex_adjacency, find_boundary_edges


def smooth_intersections(
    mesh: Mesh, constrain_points: Callable[[np.ndarray], np.ndarray] = np.asarray, max_iterations: int = 24
) -> Mesh:
    """Return `mesh` smoothed around its self-intersections, which retracts folds, until none is left.

    `constrain_points` maps the smoothed (n, 3) points to allowed ones.
    """
    intersecting = find_self_intersections(mesh)
    if len(intersecting) == 0:
        return mesh
    adjacency = build_vertex_adjacency(mesh)
    averaging = build_averaging_matrix(mesh, adjacency)
    mesh = Mesh(mesh.vertices.copy(), mesh.faces)
    for iteration in range(max_iterations):
        region = np.bincount(mesh.faces[intersecting].ravel(), minlength=len(mesh.vertices)) > 0
        for _ in range(iteration // 6):
            region = adjacency @ region > 0
        moved = np.flatnonzero(region)
        for _ in range(1 + iteration // 3):
            mesh.vertices[moved] = (mesh.vertices[moved] + averaging[moved] @ mesh.vertices) / 2
        mesh.vertices[moved] = constrain_points(mesh.vertices[moved])
        # Only moved faces can still intersect, and only with faces near them.
        nearby = _find_nearby_faces(mesh, mesh.vertices[adjacency @ region > 0])
        if len(intersecting := nearby[find_self_intersections(Mesh(mesh.vertices, mesh.faces[nearby]))]) == 0:
            break
    return mesh


def untangle_region(
    vertices: np.ndarray, faces: np.ndarray, is_selected: np.ndarray, max_iterations: int
) -> None:
    """Smooth the intersections among the `faces` that have a vertex in `is_selected` (n,), in place."""
    a, b, c = is_selected[faces.T]
    indices, corners = np.unique(faces[a | b | c], return_inverse=True)
    region = Mesh(vertices[indices].astype(np.float64), corners.reshape(-1, 3))
    vertices[indices] = smooth_intersections(region, max_iterations=max_iterations).vertices


def _find_nearby_faces(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    """Return the indices of the faces that are not entirely on one side of the bounding box of `points`."""
    beyond = np.hstack([mesh.vertices < points.min(axis=0), mesh.vertices > points.max(axis=0)])
    a, b, c = np.packbits(beyond, axis=1)[mesh.faces.T, 0]
    return np.flatnonzero(a & b & c == 0)


def build_averaging_matrix(mesh: Mesh, adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return the neighbour-averaging operator. Boundary vertices average along the boundary, to avoid
    shrinkage.
    """
    starts, ends = find_boundary_edges(mesh).T
    boundary_adjacency = sparse.csr_array((np.ones(len(starts)), (starts, ends)), adjacency.shape)
    is_inner = boundary_adjacency.sum(axis=1) == 0
    weights = adjacency * is_inner[:, None] + boundary_adjacency + boundary_adjacency.T
    return sparse.csr_array(weights / np.maximum(weights.sum(axis=1), 1)[:, None])
