"""Removal of the small handles that appear where two layers of cloth are closer than a grid cell."""

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from backend.geometry.mesh import Mesh, compute_lengths
from backend.geometry.repair import cap_loops, remove_vertices
from backend.geometry.topology import (
    build_vertex_adjacency,
    find_boundary_loops,
    find_twin_half_edges,
    get_half_edges,
)


def cut_smallest_handle(mesh: Mesh, max_perimeter: float) -> Mesh | None:
    """Cut one handle of the connected manifold `mesh`, which leaves a hole on each side of the cut.

    Returns None if no handle has a perimeter below `max_perimeter`.
    """
    closed = cap_loops(mesh, find_boundary_loops(mesh))
    edges = get_half_edges(closed)
    original_edges = np.flatnonzero((edges < len(mesh.vertices)).all(axis=1))
    original_edges = original_edges[np.argsort(edges[original_edges, 0], kind="stable")]
    labels = _compute_homology_labels(closed)[original_edges]
    starts, ends = edges[original_edges].T.copy()
    loop = _find_shortest_loop(
        np.unique(starts[labels != 0]),
        np.searchsorted(starts, np.arange(len(mesh.vertices) + 1)),
        ends,
        compute_lengths(mesh.vertices[ends] - mesh.vertices[starts]),
        labels,
        float(max_perimeter),
    )
    return remove_vertices(mesh, np.array(loop)) if loop else None


def _compute_homology_labels(closed: Mesh) -> np.ndarray:
    """Return (3m,) bit masks of half-edges, whose XOR along a loop is zero unless it encircles a handle.

    This is Eppstein's tree-cotree decomposition, with one bit per edge that is in neither spanning tree.
    """
    starts, ends = get_half_edges(closed).T
    twins = find_twin_half_edges(closed)
    faces, adjacent_faces = np.arange(len(twins)) // 3, twins // 3
    _, parents = breadth_first_order(build_vertex_adjacency(closed), 0)
    is_outside_tree = (parents[starts] != ends) & (parents[ends] != starts)
    dual = sparse.csr_array(
        (np.ones(is_outside_tree.sum()), (faces[is_outside_tree], adjacent_faces[is_outside_tree])),
        (len(closed.faces),) * 2,
    )
    order, parent_faces = breadth_first_order(dual, 0)
    is_parent_edge = is_outside_tree & (parent_faces[faces] == adjacent_faces)
    generators = np.flatnonzero(is_outside_tree & ~is_parent_edge & ~is_parent_edge[twins] & (starts < ends))

    labels = np.zeros(len(twins), np.int64)
    labels[generators] = labels[twins[generators]] = 1 << np.arange(len(generators)) % 63
    # From the leaves up, label each face's edge to its parent so that the face's labels cancel.
    totals, parent_of = np.bitwise_xor.reduce(labels.reshape(-1, 3), axis=1).tolist(), parent_faces.tolist()
    for face in order[:0:-1].tolist():
        totals[parent_of[face]] ^= totals[face]
    labels[is_parent_edge] = labels[twins[is_parent_edge]] = np.array(totals)[faces[is_parent_edge]]
    return labels


@njit(cache=True)
def _find_shortest_loop(
    sources: np.ndarray,
    first_edges: np.ndarray,
    ends: np.ndarray,
    edge_lengths: np.ndarray,
    labels: np.ndarray,
    max_perimeter: float,
) -> list[int]:
    """Return the vertices of the shortest non-trivial loop that breadth-first search finds from `sources`."""
    reached_from = np.full(len(first_edges), -1)
    parents, sums, queue = reached_from.copy(), reached_from.copy(), reached_from.copy()
    distances = np.full(len(first_edges), 0.0)
    loop = [0 for _ in range(0)]
    for source in sources:
        reached_from[source], parents[source], sums[source], distances[source] = source, -1, 0, 0.0
        queue[0], head, tail = source, 0, 1
        while head < tail:
            vertex = queue[head]
            head += 1
            for edge in range(first_edges[vertex], first_edges[vertex + 1]):
                end, distance = ends[edge], distances[vertex] + edge_lengths[edge]
                label = sums[vertex] ^ labels[edge]
                if reached_from[end] != source:
                    if distance < max_perimeter / 2:
                        reached_from[end], parents[end], sums[end], distances[end] = (
                            source,
                            vertex,
                            label,
                            distance,
                        )
                        queue[tail] = end
                        tail += 1
                elif label != sums[end] and distance + distances[end] < max_perimeter:
                    max_perimeter = distance + distances[end]
                    loop.clear()
                    for step in (vertex, end):
                        while step >= 0:
                            loop.append(step)
                            step = parents[step]
    return loop
