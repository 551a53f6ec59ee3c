"""Local mesh surgery: clipping along a level set, removing parts, and closing holes and cracks."""

import heapq
import math
from collections.abc import Callable

import numpy as np

from backend.geometry.mesh import Mesh
from backend.geometry.topology import (
    compute_component_areas,
    compute_edge_keys,
    extract_submesh,
    find_boundary_loops,
    find_nonmanifold_vertices,
    get_half_edges,
)

_END_MARGIN = 0.01


def find_zero_crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the parameter along each edge where its value is zero, kept off the ends to avoid duplicates."""
    return np.clip(start / (start - end), _END_MARGIN, 1 - _END_MARGIN)


def clip_mesh(mesh: Mesh, values: np.ndarray) -> Mesh:
    """Return the part of `mesh` where the piecewise linear vertex `values` (n,) are negative."""
    kept = (values < 0)[mesh.faces]
    count = kept.sum(axis=1)
    is_cut = (count == 1) | (count == 2)
    keeps_tip = count[is_cut] == 1

    # The tip is the corner that is alone on its side of the level set.
    tip_corner = np.argmax(kept[is_cut] == keeps_tip[:, None], axis=1)
    tip, left, right = np.take_along_axis(mesh.faces[is_cut], (tip_corner[:, None] + np.arange(3)) % 3, 1).T
    edges = np.stack([np.tile(tip, 2), np.concatenate([left, right])], axis=1)
    _, first, indices = np.unique(compute_edge_keys(edges), return_index=True, return_inverse=True)
    start, end = edges[first].T
    parameters = find_zero_crossing(values[start], values[end])[:, None]
    cuts = (1 - parameters) * mesh.vertices[start] + parameters * mesh.vertices[end]
    left_cut, right_cut = len(mesh.vertices) + indices.reshape(2, -1)

    faces = np.concatenate(
        [
            mesh.faces[count == 3],
            np.stack([tip, left_cut, right_cut], axis=1)[keeps_tip],
            np.stack([left_cut, left, right], axis=1)[~keeps_tip],
            np.stack([left_cut, right, right_cut], axis=1)[~keeps_tip],
        ]
    )
    return extract_submesh(Mesh(np.concatenate([mesh.vertices, cuts]), faces), np.arange(len(faces)))


def cap_loops(mesh: Mesh, loops: list[np.ndarray]) -> Mesh:
    """Close each boundary loop with a fan around a new vertex at its centroid. New elements are appended."""
    centres = [mesh.vertices[loop].mean(axis=0, keepdims=True) for loop in loops]
    fans = [
        np.stack([np.roll(loop, -1), loop, np.full(len(loop), centre_index)], axis=1)
        for centre_index, loop in enumerate(loops, len(mesh.vertices))
    ]
    return Mesh(np.concatenate([mesh.vertices, *centres]), np.concatenate([mesh.faces, *fans]))


def remove_vertices(mesh: Mesh, vertices: np.ndarray) -> Mesh:
    """Remove the faces incident to `vertices`, and as many more as are needed to keep `mesh` manifold."""
    while len(vertices):
        mesh = extract_submesh(mesh, np.flatnonzero(~np.isin(mesh.faces, vertices).any(axis=1)))
        vertices = find_nonmanifold_vertices(mesh)
    return mesh


def remove_small_components(mesh: Mesh, min_area_fraction: float) -> Mesh:
    """Return `mesh` without components smaller than `min_area_fraction` of the largest one's area."""
    areas = compute_component_areas(mesh)
    return extract_submesh(mesh, areas >= min_area_fraction * areas.max())


def close_cracks(mesh: Mesh, max_width: float, is_on_surface: Callable[[np.ndarray], np.ndarray]) -> Mesh:
    """Close each hole that edges shorter than `max_width` can bridge without leaving the surface.

    `is_on_surface` maps (n, 3) points to (n,) booleans. New faces are wound like the loop that they close.
    """
    loops = find_boundary_loops(mesh)
    if not loops:
        return mesh
    edges = get_half_edges(mesh)
    existing_edges = set(compute_edge_keys(edges[np.isin(edges, np.concatenate(loops)).all(axis=1)]).tolist())
    patches = [
        loop[ears]
        for loop in loops
        if len(ears := _clip_ears(loop, mesh.vertices[loop], max_width, existing_edges))
    ]
    if not patches:
        return mesh
    faces = np.concatenate(patches)
    patch_indices = np.repeat(np.arange(len(patches)), [len(patch) for patch in patches])
    off_surface_counts = np.bincount(patch_indices, ~is_on_surface(mesh.vertices[faces].mean(axis=1)))
    return Mesh(mesh.vertices, np.concatenate([mesh.faces, faces[off_surface_counts[patch_indices] == 0]]))


def _clip_ears(
    loop: np.ndarray, points: np.ndarray, max_width: float, existing_edges: set[int]
) -> np.ndarray:
    """Return (n - 2, 3) indices into `loop` by ear clipping, shortest diagonal first; empty on failure."""
    count, vertex_indices, positions = len(loop), loop.tolist(), points.tolist()
    before, after = [count - 1, *range(count - 1)], [*range(1, count), 0]

    def measure_diagonal(tip: int) -> tuple[float, int, int, int]:
        return math.dist(positions[before[tip]], positions[after[tip]]), after[tip], tip, before[tip]

    queue = sorted(map(measure_diagonal, range(count)))
    ears: list[tuple[int, int, int]] = []
    while queue and queue[0][0] < max_width:
        _, right, tip, left = heapq.heappop(queue)
        if (before[tip], after[tip]) != (left, right):
            continue
        if len(ears) == count - 3:
            return np.array([*ears, (right, tip, left)])
        key = min(vertex_indices[left], vertex_indices[right]) << 32 | max(
            vertex_indices[left], vertex_indices[right]
        )
        if key not in existing_edges:
            existing_edges.add(key)
            ears.append((right, tip, left))
            after[left], before[right], before[tip] = right, left, -1
            heapq.heappush(queue, measure_diagonal(left))
            heapq.heappush(queue, measure_diagonal(right))
    return np.empty((0, 3), np.int64)
