"""Seams from the panel field: mesh edges are moved onto the curves where two panels' logits tie."""

from collections.abc import Callable
from typing import NamedTuple

import igl
import numpy as np
from scipy import sparse

from backend.geometry.mesh import Mesh
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import (
    build_vertex_adjacency,
    compute_vertex_normals,
    find_boundary_edges,
    get_half_edges,
)
from backend.patterns.slots import PARTS, split_slots

# Maps (n, 3) points on the mannequin to (n, slots) logits and (n, slots, 2) pattern coordinates.
PanelPredictor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_RELAXATION_ITERATIONS = 5
_MAX_FOLD_GAP = (
    0.08  # metres; the halves of a sleeve are further apart than this in the pattern at the underarm
)
_CENTRE_FOLD_PARTS = [PARTS.index(name) for name in ("bodice", "skirt", "waistband", "collar")]
_SIDE_FOLD_PARTS = [PARTS.index(name) for name in ("sleeve", "hood")]


class SeamAlignment(NamedTuple):
    interpolation: sparse.csr_array  # (n, n); moves seam vertices along an edge onto the seam
    is_on_seam: np.ndarray  # (n,)


def compute_seam_alignment(mesh: Mesh, logits: np.ndarray) -> SeamAlignment:
    """Choose one end of every edge that crosses a seam, so that no face straddles one or collapses onto
    one.
    """
    labels, edges = logits.argmax(axis=1), igl.edges(mesh.faces)
    edges = edges[labels[edges[:, 0]] != labels[edges[:, 1]]]
    margins = logits[edges, labels[edges]] - logits[edges, labels[edges[:, ::-1]]]
    fractions = margins / (margins.sum(axis=1, keepdims=True) + 1e-12)  # from each end to the tie
    boundary_edges = find_boundary_edges(mesh)
    boundary_pairs, boundary_vertices = (
        {*map(frozenset, boundary_edges.tolist())},
        {*boundary_edges.ravel().tolist()},
    )
    is_boundary = np.array([frozenset(edge) in boundary_pairs for edge in edges.tolist()], bool)
    vertex_faces, offsets = igl.vertex_triangle_adjacency(mesh.faces, len(labels))

    is_on_seam, targets, weights = np.zeros(len(labels), bool), np.arange(len(labels)), np.zeros(len(labels))
    for index in np.lexsort((fractions.min(axis=1), ~is_boundary)):
        if is_on_seam[edges[index]].any():
            continue
        for end in fractions[index].argsort():
            vertex = edges[index, end]
            if vertex in boundary_vertices and not is_boundary[index]:
                continue
            faces = mesh.faces[vertex_faces[offsets[vertex] : offsets[vertex + 1]]]
            if is_on_seam[faces].sum(axis=1).max() < 2:
                is_on_seam[vertex], targets[vertex] = True, edges[index, 1 - end]
                weights[vertex] = min(fractions[index, end], 0.7)
                break
    moves = sparse.csr_array((weights, (np.arange(len(labels)), targets)), (len(labels),) * 2)
    return SeamAlignment(sparse.diags_array(1 - weights).tocsr() + moves, is_on_seam)


def align_to_seams(mesh: Mesh, alignment: SeamAlignment) -> Mesh:
    """Return `mesh` with edges along the seams, and the triangles beside them relaxed within the surface."""
    is_on_seam, adjacency = alignment.is_on_seam, build_vertex_adjacency(mesh)
    seam_links = adjacency.multiply(is_on_seam[None]).tocsr()
    seam_degrees = seam_links.sum(axis=1)
    is_interior = np.bincount(find_boundary_edges(mesh).ravel(), minlength=len(is_on_seam)) == 0
    sliding = np.flatnonzero(is_on_seam & is_interior & (seam_degrees == 2))
    free = np.flatnonzero(~is_on_seam & is_interior & (seam_degrees > 0))
    links, moved = sparse.vstack([seam_links[sliding], adjacency[free]]), np.concatenate([sliding, free])
    averaging = sparse.diags_array(1 / links.sum(axis=1)) @ links
    normals = (alignment.interpolation @ compute_vertex_normals(mesh))[moved]
    vertices = alignment.interpolation @ mesh.vertices
    for _ in range(_RELAXATION_ITERATIONS):
        steps = 0.5 * (averaging @ vertices - vertices[moved])
        vertices[moved] += steps - normals * (steps * normals).sum(axis=1, keepdims=True)
    # Within a tight fold, a move along the surface can cross the other layer.
    for _ in range(_RELAXATION_ITERATIONS):
        reverted = mesh.faces[find_self_intersections(Mesh(vertices, mesh.faces))]
        if (vertices[reverted] == mesh.vertices[reverted]).all():
            break
        vertices[reverted] = mesh.vertices[reverted]
    return Mesh(vertices, mesh.faces)


def find_seam_half_edges(twins: np.ndarray, slots: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return (3m,) whether each half-edge lies on a seam.

    Quarters that are cut in one piece meet at a fold.
    """
    own, other = np.repeat(slots, 3), slots[twins // 3]
    (part, is_left, is_front), (other_part, is_other_left, is_other_front) = (
        split_slots(own),
        split_slots(other),
    )
    across = (coordinates + np.roll(coordinates, -1, axis=1))[..., 0].ravel() / 2
    is_centre_fold = np.isin(part, _CENTRE_FOLD_PARTS) & (is_front == is_other_front)
    is_side_fold = np.isin(part, _SIDE_FOLD_PARTS) & (is_left == is_other_left)
    is_side_fold &= (
        np.abs(across - across[twins]) < np.where(part == PARTS.index("sleeve"), 2, 1) * _MAX_FOLD_GAP
    )
    return (twins >= 0) & (own != other) & ~((part == other_part) & (is_centre_fold | is_side_fold))


def trace_chains(mesh: Mesh, half_edges: np.ndarray) -> list[np.ndarray]:
    """Return the vertex paths that the selected `half_edges` form. A closed path repeats its first vertex."""
    successors = dict(get_half_edges(mesh)[half_edges].tolist())
    chains = []
    for start in [*sorted(successors.keys() - successors.values()), *successors]:
        chain = [start]
        while chain[-1] in successors:
            chain.append(successors.pop(chain[-1]))
        if len(chain) > 2:
            chains.append(np.array(chain))
    return chains
