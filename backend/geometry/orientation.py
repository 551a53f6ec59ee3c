"""Consistent orientation of faces, and the sign-assignment solver that it is based on."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from backend.geometry.mesh import Mesh, compute_area_vectors
from backend.geometry.topology import find_twin_half_edges, label_components

_REFINEMENT_ITERATIONS = 4


def is_facing_inward(mesh: Mesh) -> bool:
    """Return whether the signed volume of `mesh` about its centroid is negative."""
    from_centre = mesh.vertices[mesh.faces[:, 0]] - mesh.vertices.mean(axis=0)
    return bool(np.einsum("fi,fi->", from_centre, compute_area_vectors(mesh)) < 0)


def solve_consistent_signs(
    count: int, first: np.ndarray, second: np.ndarray, votes: np.ndarray
) -> np.ndarray:
    """Return (count,) signs that satisfy as many pairwise `votes` as possible.

    A positive vote favours equal signs for nodes `first` and `second`, a negative one opposite signs. Each
    node merges along its strongest vote, and the groups are solved recursively. Unlike propagation from one
    seed, a single wrong vote therefore cannot flip a region.
    """
    is_distinct = first != second
    one_way = sparse.csr_array(
        (votes[is_distinct], (first[is_distinct], second[is_distinct])), (count, count)
    )
    graph = (one_way + one_way.T).tocsr()
    graph.eliminate_zeros()
    if graph.nnz == 0:
        return np.ones(count)
    graph.sort_indices()
    rows = np.repeat(np.arange(count), np.diff(graph.indptr))
    strongest = np.flatnonzero(np.abs(graph.data) == _compute_row_maxima(graph, np.abs(graph.data))[rows])
    strongest = strongest[np.diff(rows[strongest], prepend=-1) > 0]
    groups, signs = _merge_nodes(count, rows[strongest], graph.indices[strongest], graph.data[strongest] < 0)

    upper = rows < graph.indices
    first, second = rows[upper], graph.indices[upper]
    votes = graph.data[upper] * signs[first] * signs[second]
    signs *= solve_consistent_signs(groups.max() + 1, groups[first], groups[second], votes)[groups]
    for _ in range(_REFINEMENT_ITERATIONS):
        # Of two neighbours, only the one with the larger gain flips; otherwise they would oscillate.
        flip_gain = -signs * (graph @ signs)
        signs[flip_gain > _compute_row_maxima(graph, flip_gain[graph.indices].clip(0))] *= -1
    return signs


def _compute_row_maxima(graph: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    maxima = np.zeros(graph.shape[0])
    is_nonempty = np.diff(graph.indptr) > 0
    maxima[is_nonempty] = np.maximum.reduceat(values, graph.indptr[:-1][is_nonempty])
    return maxima


def _merge_nodes(
    count: int, nodes: np.ndarray, neighbours: np.ndarray, is_opposite: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return each node's group and its sign in the group, from the double cover of the vote graph."""
    links = (
        np.append(nodes, nodes + count),
        np.append(neighbours + count * is_opposite, neighbours + count * ~is_opposite),
    )
    cover = sparse.csr_array((np.ones(2 * len(nodes)), links), (2 * count, 2 * count))
    positive_labels, negative_labels = connected_components(cover, directed=False)[1].reshape(2, count)
    return np.unique(np.minimum(positive_labels, negative_labels), return_inverse=True)[1], np.where(
        positive_labels < negative_labels, 1.0, -1.0
    )


def orient_outward(mesh: Mesh) -> Mesh:
    """Return the manifold `mesh` wound consistently and outward. A non-orientable component keeps a seam."""
    first, second, is_inconsistent = _find_interior_edges(mesh)
    links = first[~is_inconsistent] // 3, second[~is_inconsistent] // 3
    graph = sparse.csr_array((np.ones(len(links[0]), bool), links), (len(mesh.faces),) * 2)
    count, regions = connected_components(graph, directed=False)
    sides = regions[first[is_inconsistent] // 3], regions[second[is_inconsistent] // 3]
    signs = solve_consistent_signs(count, *sides, -np.ones(is_inconsistent.sum()))[regions]

    labels = label_components(mesh)
    centres = np.stack([np.bincount(labels, axis) / np.bincount(labels) for axis in mesh.vertices.T], axis=1)
    components = labels[mesh.faces[:, 0]]
    signed_volumes = np.einsum(
        "fi,fi->f", mesh.vertices[mesh.faces[:, 0]] - centres[components], compute_area_vectors(mesh)
    )
    inward = np.bincount(components, signs * signed_volumes) < 0
    return Mesh(
        mesh.vertices,
        np.where(((signs < 0) != inward[components])[:, None], mesh.faces[:, ::-1], mesh.faces),
    )


def find_winding_seam_vertices(mesh: Mesh) -> np.ndarray:
    """Return the indices of the vertices on edges whose two faces have opposite winding."""
    first, _, is_inconsistent = _find_interior_edges(mesh)
    return np.unique(mesh.faces.ravel()[first[is_inconsistent]])


def _find_interior_edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both half-edges of each interior edge, and whether they have the same direction."""
    twins, starts = find_twin_half_edges(mesh), mesh.faces.ravel()
    first = np.flatnonzero(twins > np.arange(len(twins)))
    return first, twins[first], starts[first] == starts[twins[first]]
