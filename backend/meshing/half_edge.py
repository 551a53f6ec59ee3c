"""The passes of isotropic remeshing (Botsch and Kobbelt), on a half-edge mesh that is edited in place.

Each boundary loop is closed by a fan around a virtual vertex. Every half-edge therefore has a twin, and the
tests that keep a closed mesh manifold also preserve the boundary loops.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from backend.geometry.vector_kernels import (
    Vector,
    add,
    compute_cosine,
    compute_squared_distance,
    compute_triangle_normal,
    dot,
    get_row,
    lerp,
    scale,
    set_row,
    subtract,
)

# Vertex kinds. A collapse keeps the position of the vertex of the higher kind.
UNUSED, INTERIOR, BOUNDARY, CORNER, VIRTUAL = range(5)
REMOVED = -1

_MIN_NORMAL_COSINE = 0.3  # between a new face's normal and the surface normal
_FLIP_COSINE = 0.85  # a flip is always allowed if its faces' normals stay within this of the surface's


class EditableMesh(NamedTuple):
    starts: np.ndarray  # (3m,) the vertex that each half-edge leaves, or REMOVED
    twins: np.ndarray  # (3m,)
    points: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3) of any length
    kinds: np.ndarray  # (n,)
    outgoing: np.ndarray  # (n,) any half-edge that leaves the vertex
    valence_deviation: np.ndarray  # (n,) valence minus the ideal valence
    closest_faces: np.ndarray  # (n, 2) closest face of the original surface, and closest boundary segment


@njit(cache=True)
def _get_next(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@njit(cache=True)
def _get_previous(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


@njit(cache=True)
def _link_twins(twins: np.ndarray, edge: int, twin: int) -> None:
    twins[edge], twins[twin] = twin, edge


@njit(cache=True)
def _get_quad_vertices(starts: np.ndarray, edge: int, twin: int) -> tuple[int, int, int, int]:
    """Return the start and end vertex of `edge`, and the opposite vertices to its left and right."""
    return starts[edge], starts[twin], starts[_get_previous(edge)], starts[_get_previous(twin)]


@njit(cache=True)
def split_edges(mesh: EditableMesh, max_length: float, free_vertex: int, free_edge: int) -> int:
    """Halve edges longer than `max_length`, using slots from `free_vertex` and `free_edge`.

    Return the count.
    """
    starts, twins, points, normals, kinds, outgoing, valence_deviation, closest_faces = mesh
    new_vertex = free_vertex
    for edge in range(free_edge):
        twin = twins[edge]
        a, b, c, d = _get_quad_vertices(starts, edge, twin)
        if a == REMOVED or max(kinds[a], kinds[b], kinds[c]) == VIRTUAL or new_vertex == len(points):
            continue
        pa, pb, pc = get_row(points, a), get_row(points, b), get_row(points, c)
        # Splitting any edge but a face's longest creates slivers.
        if compute_squared_distance(pa, pb) < max(
            max_length**2, compute_squared_distance(pb, pc), compute_squared_distance(pc, pa)
        ):
            continue
        is_boundary = kinds[d] == VIRTUAL
        set_row(points, new_vertex, lerp(pa, pb, 0.5))
        set_row(normals, new_vertex, lerp(get_row(normals, a), get_row(normals, b), 0.5))
        kinds[new_vertex], valence_deviation[new_vertex] = (BOUNDARY, -1) if is_boundary else (INTERIOR, -2)
        closest_faces[new_vertex, 0], closest_faces[new_vertex, 1] = closest_faces[a, 0], closest_faces[a, 1]
        valence_deviation[c] += 1
        valence_deviation[d] += 1
        for old, added, end, apex in ((edge, free_edge, b, c), (twin, free_edge + 3, a, d)):
            starts[_get_next(old)] = starts[added] = new_vertex
            starts[added + 1], starts[added + 2] = end, apex
            _link_twins(twins, added + 1, twins[_get_next(old)])
            _link_twins(twins, added + 2, _get_next(old))
            outgoing[end] = added + 1
        _link_twins(twins, edge, free_edge + 3)
        _link_twins(twins, twin, free_edge)
        outgoing[new_vertex] = free_edge
        new_vertex += 1
        free_edge += 6
    return new_vertex - free_vertex


@njit(cache=True)
def collapse_edges(mesh: EditableMesh, min_length: float, max_length: float) -> int:
    """Collapse edges shorter than `min_length` unless that exceeds `max_length`. Return the count."""
    starts, twins, points, normals, kinds, outgoing, valence_deviation, _ = mesh
    visited_by = np.full(len(points), -1)
    collapse_count = 0
    for edge in range(len(starts)):
        a, b = starts[edge], starts[_get_next(edge)]
        if a == REMOVED or compute_squared_distance(get_row(points, a), get_row(points, b)) >= min_length**2:
            continue
        twin = twins[edge]
        _, _, c, d = _get_quad_vertices(starts, edge, twin)
        is_boundary = max(kinds[c], kinds[d]) == VIRTUAL
        if kinds[a] > min(kinds[b], BOUNDARY if is_boundary else INTERIOR) or kinds[b] == VIRTUAL:
            continue
        fraction = 0.5 if kinds[a] == kinds[b] else 1.0
        point = lerp(get_row(points, a), get_row(points, b), fraction)
        normal = add(get_row(normals, a), get_row(normals, b))

        # Link condition: the ends share only the neighbours c and d. No face may stretch or flip.
        is_allowed, common_count, spoke_count = True, 0, 0
        for first in (edge, twin):
            centre = get_row(points, starts[first])
            spoke = twins[_get_previous(first)]
            while is_allowed and spoke != first:
                left, right = starts[_get_next(spoke)], starts[_get_previous(spoke)]
                common_count += visited_by[left] == edge
                visited_by[left] = edge
                spoke_count += 1
                p, q = get_row(points, left), get_row(points, right)
                if kinds[left] != VIRTUAL:
                    is_allowed = compute_squared_distance(point, p) <= max(
                        max_length**2, compute_squared_distance(centre, p)
                    )
                    if is_allowed and kinds[right] != VIRTUAL and right != a and right != b:
                        surface_normal = add(normal, add(get_row(normals, left), get_row(normals, right)))
                        after = compute_cosine(compute_triangle_normal(point, p, q), surface_normal)
                        is_allowed = after > _MIN_NORMAL_COSINE or after >= compute_cosine(
                            compute_triangle_normal(centre, p, q), surface_normal
                        )
                spoke = twins[_get_previous(spoke)]
        if not is_allowed or common_count != 2 or spoke_count == 4:
            continue

        spoke = twins[_get_previous(edge)]
        while spoke != edge:
            starts[spoke] = b
            valence_deviation[b] += 1
            spoke = twins[_get_previous(spoke)]
        for removed_edge, apex in ((edge, c), (twin, d)):
            outgoing[apex], outgoing[b] = twins[_get_next(removed_edge)], twins[_get_previous(removed_edge)]
            _link_twins(twins, outgoing[apex], outgoing[b])
            starts[removed_edge] = starts[_get_next(removed_edge)] = starts[_get_previous(removed_edge)] = (
                REMOVED
            )
            valence_deviation[apex] -= 1
        valence_deviation[b] -= 3
        kinds[a] = UNUSED
        set_row(points, b, point)
        set_row(normals, b, scale(normal, 0.5))
        collapse_count += 1
    return collapse_count


@njit(cache=True)
def flip_edges(mesh: EditableMesh, for_angles: bool) -> None:
    """Flip edges to maximize the minimum angle if `for_angles`, and otherwise to equalize valences."""
    starts, twins, points, normals, kinds, outgoing, valence_deviation, _ = mesh
    for edge in range(len(starts)):
        twin = twins[edge]
        if starts[edge] == REMOVED or twin < edge:
            continue
        a, b, c, d = _get_quad_vertices(starts, edge, twin)
        if max(kinds[a], kinds[b], kinds[c], kinds[d]) == VIRTUAL:
            continue
        improves_valence = (
            valence_deviation[a] + valence_deviation[b] - valence_deviation[c] - valence_deviation[d] > 2
        )
        pa, pb, pc, pd = get_row(points, a), get_row(points, b), get_row(points, c), get_row(points, d)
        if not (_violates_delaunay(pa, pb, pc, pd) if for_angles else improves_valence):
            continue
        surface_normal = add(
            add(get_row(normals, a), get_row(normals, b)), add(get_row(normals, c), get_row(normals, d))
        )
        if not _is_flip_valid(pa, pb, pc, pd, surface_normal):
            continue
        spoke = twins[_get_next(edge)]
        while spoke != _get_previous(edge) and starts[_get_next(spoke)] != d:
            spoke = twins[_get_previous(spoke)]
        if starts[_get_next(spoke)] == d:
            continue

        sides = (_get_previous(edge), _get_next(twin), _get_previous(twin), _get_next(edge))
        outer = (twins[sides[0]], twins[sides[1]], twins[sides[2]], twins[sides[3]])
        starts[edge], starts[twin] = d, c
        for k, vertex in enumerate((c, a, d, b)):
            side = sides[k - 1]
            starts[side], outgoing[vertex] = vertex, side
            _link_twins(twins, side, outer[k])
            valence_deviation[vertex] += 1 - 2 * (k % 2)


@njit(cache=True)
def _violates_delaunay(a: Vector, b: Vector, c: Vector, d: Vector) -> bool:
    """Return whether the angles opposite the edge ab sum to more than pi (the Delaunay test)."""
    return (
        compute_cosine(subtract(a, c), subtract(b, c)) + compute_cosine(subtract(a, d), subtract(b, d))
        < -1e-9
    )


@njit(cache=True)
def _is_flip_valid(a: Vector, b: Vector, c: Vector, d: Vector, surface_normal: Vector) -> bool:
    """Return whether replacing ab with cd neither inverts a face nor cuts across a fold."""
    old_left, old_right = compute_triangle_normal(a, b, c), compute_triangle_normal(b, a, d)
    new_left, new_right = compute_triangle_normal(d, c, a), compute_triangle_normal(c, d, b)
    before = min(compute_cosine(old_left, surface_normal), compute_cosine(old_right, surface_normal))
    return min(compute_cosine(new_left, surface_normal), compute_cosine(new_right, surface_normal)) > min(
        before, _FLIP_COSINE
    )


@njit(cache=True, error_model="numpy")
def relax_vertices(mesh: EditableMesh) -> None:
    """Update the normals, and move each vertex tangentially to the centroid of its neighbours."""
    starts, twins, points, normals, kinds, outgoing, _, _ = mesh
    for vertex in range(len(points)):
        if kinds[vertex] in (UNUSED, VIRTUAL):
            continue
        point = get_row(points, vertex)
        normal = weighted_offset = boundary_offset = (0.0, 0.0, 0.0)
        weight = 0.0
        spoke = outgoing[vertex]
        while True:
            left, right = starts[_get_next(spoke)], starts[_get_previous(spoke)]
            p, q = get_row(points, left), get_row(points, right)
            if kinds[left] == VIRTUAL:
                boundary_offset = add(boundary_offset, subtract(q, point))
            elif kinds[right] == VIRTUAL:
                boundary_offset = add(boundary_offset, subtract(p, point))
            else:
                face = compute_triangle_normal(point, p, q)
                area = np.sqrt(dot(face, face))
                normal = add(normal, face)
                weighted_offset = add(weighted_offset, scale(subtract(lerp(p, q, 0.5), point), area))
                weight += area
            spoke = twins[_get_previous(spoke)]
            if spoke == outgoing[vertex]:
                break
        normal = scale(normal, 1 / np.sqrt(dot(normal, normal) + 1e-300))
        set_row(normals, vertex, normal)
        if kinds[vertex] != CORNER:
            shift = (
                scale(boundary_offset, 0.5)
                if kinds[vertex] == BOUNDARY
                else scale(weighted_offset, 1 / (weight + 1e-300))
            )
            shift = subtract(shift, scale(normal, dot(shift, normal)))
            set_row(points, vertex, add(point, shift))
