"""As-rigid-as-possible flattening of a cut mesh. Points of the plane are complex numbers."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from backend.geometry.laplacian import factorize_matrix
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_lengths
from backend.geometry.topology import label_graph_components

_ITERATIONS = 8


class Parameterization(NamedTuple):
    corners: np.ndarray  # (m, 3) complex, in the mesh's units
    islands: np.ndarray  # (m,) island index of each face
    stretch: np.ndarray  # (m,) largest relative change of length; infinite for a flipped face
    overlapping: np.ndarray  # (islands,) whether the island's boundary intersects itself


def flatten_mesh(mesh: Mesh, twins: np.ndarray) -> Parameterization:
    """Flatten `mesh` by ARAP (Liu et al. 2008).

    `twins` (3m,) is -1 for half-edges on a boundary or a seam.
    """
    face_count = len(mesh.faces)
    interior_edges = np.flatnonzero(twins >= 0)
    neighbours = interior_edges // 3, twins[interior_edges] // 3
    adjacency = sparse.csr_array((np.ones(len(interior_edges)), neighbours), (face_count, face_count))
    islands = label_graph_components(face_count, *neighbours)
    next_edges = interior_edges + 1 - 3 * (interior_edges % 3 == 2)
    uv_indices = label_graph_components(3 * face_count, next_edges, twins[interior_edges])
    faces, uv_count = uv_indices.reshape(-1, 3), uv_indices.max() + 1

    edges = _compute_local_edges(mesh)
    areas = (edges[:, 0].conj() * edges[:, 1]).imag / 2
    # The Wirtinger derivatives of the map: by z, a face's rotation and scale; by its conjugate, its shear.
    gradients = 1j * np.roll(edges, -1, axis=1) / (4 * areas[:, None])
    shear = sparse.csr_array(
        (gradients.ravel(), uv_indices, np.arange(0, 3 * face_count + 1, 3)), (face_count, uv_count)
    )
    similarity = shear.conj()
    divergence = (shear.T * areas).tocsr()
    stiffness = 2 * (divergence @ similarity).real
    factors = factorize_matrix(stiffness + 1e-9 * sparse.eye_array(uv_count))

    rotations = previous = _compute_initial_rotations(edges, twins, adjacency, islands)
    for _ in range(_ITERATIONS):
        right_hand_side = divergence @ rotations
        uvs = factors.solve(np.column_stack([right_hand_side.real, right_hand_side.imag])) @ (1, 1j)
        similarities = similarity @ uvs
        unit = similarities / (np.abs(similarities) + 1e-12)
        extrapolated = unit + 0.6 * (unit - previous)
        rotations, previous = extrapolated / (np.abs(extrapolated) + 1e-12), unit

    scale, skew = np.abs(similarities), np.abs(shear @ uvs)
    stretch = np.where(scale > skew, np.abs(scale - 1) + skew, np.inf)
    overlapping = _find_overlapping_islands(uvs, faces, np.flatnonzero(twins < 0), islands)
    return Parameterization(uvs[faces], islands, stretch, overlapping)


def _compute_local_edges(mesh: Mesh) -> np.ndarray:
    """Return (m, 3) complex edge vectors in each face's local frame.

    Degenerate faces get a minimum height.
    """
    edges = compute_edge_vectors(mesh)
    min_length = 1e-3 * compute_lengths(edges).mean()
    base = np.maximum(compute_lengths(edges[:, 0]), min_length)
    along = np.einsum("fi,fi->f", edges[:, 0], edges[:, 1]) / base
    second = along + 1j * np.sqrt(np.maximum(compute_lengths(edges[:, 1]) ** 2 - along**2, min_length**2))
    return np.column_stack([base, second, -base - second])


def _compute_initial_rotations(
    edges: np.ndarray, twins: np.ndarray, adjacency: sparse.csr_array, islands: np.ndarray
) -> np.ndarray:
    """Return each face's rotation from unfolding its island along a spanning tree; exact if developable."""
    count = len(edges)
    parents = np.arange(count)
    for root in np.unique(islands, return_index=True)[1]:
        order, predecessors = breadth_first_order(adjacency, root)
        parents[order[1:]] = predecessors[order[1:]]
    face_twins = twins.reshape(-1, 3)
    edge_index = (face_twins // 3 == parents[:, None]).argmax(axis=1)
    rotations = -edges.ravel()[face_twins[np.arange(count), edge_index]] / edges[np.arange(count), edge_index]
    rotations = np.where(parents == np.arange(count), 1, rotations / np.abs(rotations))
    while (parents != parents[parents]).any():
        rotations, parents = rotations * rotations[parents], parents[parents]
    return rotations


def _find_overlapping_islands(
    uvs: np.ndarray, faces: np.ndarray, boundary: np.ndarray, islands: np.ndarray
) -> np.ndarray:
    starts, ends = uvs[faces.ravel()[boundary]], uvs[np.roll(faces, -1, axis=1).ravel()[boundary]]
    edge_islands, midpoints = islands[boundary // 3], (starts + ends) / 2
    radius = np.abs(ends - starts).max(initial=0)
    tree = KDTree(np.column_stack([midpoints.real, midpoints.imag, 2 * radius * edge_islands]))
    first, second = tree.query_pairs(radius, output_type="ndarray").T

    def is_straddling(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        conjugate = (ends[a] - starts[a]).conj()
        return (conjugate * (starts[b] - starts[a])).imag * (
            conjugate * (ends[b] - starts[a])
        ).imag < -1e-12 * radius**4

    crossed = first[is_straddling(first, second) & is_straddling(second, first)]
    return np.bincount(edge_islands[crossed], minlength=islands.max() + 1) > 0
