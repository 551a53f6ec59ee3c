"""Contact planes from oriented points, and pairs of cloth vertices that touch."""

from typing import NamedTuple

import numpy as np
from numba import float32, njit

from backend.simulation.solver import NO_CONTACT

SEARCH_RADIUS = 0.035  # metres
_MAX_CELLS_PER_AXIS = 128
_OWN_RADIUS = 0.1  # of the surface that a vertex covers, around its anchor in the rest pose
_MAX_FOREIGN_DEPTH = 0.012  # another limb that has passed further through the cloth no longer pushes it
_POINT_RADIUS = 0.018  # of the disc that an oriented point stands for
_MAX_PARTNER_COUNT = 10


class PointCollider(NamedTuple):
    """A surface of k points that moves linearly during one frame. Arrays are float32."""

    start: np.ndarray  # (k, 6) positions and outward normals
    end: np.ndarray
    rest: np.ndarray  # (k, 3) positions in the rest pose
    clearances: np.ndarray  # (k,)
    max_depth: float  # a vertex that is deeper is not pushed out


@njit(cache=True, fastmath=True)
def _sort_into_cells(points: np.ndarray, queries: np.ndarray, cell: float) -> tuple:
    """Return each query's cell, offsets to its neighbours, cell starts, and the sorted indices and points."""
    low, shape = np.empty(3), np.empty(3, np.int64)
    for axis in range(3):
        low[axis] = queries[:, axis].min() - 1.01 * cell
        shape[axis] = min(int((queries[:, axis].max() - low[axis]) / cell) + 2, _MAX_CELLS_PER_AXIS)
    query_cells, cells = np.zeros(len(queries), np.int64), np.zeros(len(points), np.int64)
    starts = np.zeros(shape.prod() + 2, np.int32)
    for i in range(len(queries)):
        for axis in range(3):
            index = min(max(int((queries[i, axis] - low[axis]) / cell), 1), shape[axis] - 2)
            query_cells[i] = query_cells[i] * shape[axis] + index
    for i in range(len(points)):
        for axis in range(3):
            coordinate = (points[i, axis] - low[axis]) / cell
            if not 0 <= coordinate < shape[axis]:
                cells[i] = -1
                break
            cells[i] = cells[i] * shape[axis] + int(coordinate)
        if cells[i] >= 0:
            starts[cells[i] + 2] += 1
    for index in range(2, len(starts)):
        starts[index] += starts[index - 1]
    order, ordered = np.empty(starts[-1], np.uint32), np.empty((starts[-1], 3), np.float32)
    for i in range(len(points)):
        if cells[i] >= 0:
            slot = starts[cells[i] + 1]
            order[slot], ordered[slot, 0], ordered[slot, 1], ordered[slot, 2] = (
                i,
                points[i, 0],
                points[i, 1],
                points[i, 2],
            )
            starts[cells[i] + 1] += 1
    rows = np.array([(i * shape[1] + j) * shape[2] - 1 for i in (0, -1, 1) for j in (0, -1, 1)])
    return query_cells, rows, starts.astype(np.uint32), order, ordered


@njit(inline="always")
def _measure_squared_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> np.float32:
    dx, dy, dz = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return dx * dx + dy * dy + dz * dz


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def find_contact_planes(
    x: np.ndarray, anchors: np.ndarray, collider: PointCollider, time: float, step: float, planes: np.ndarray
) -> None:
    """Store in `planes` (2, n, 7) the nearest foreign surface of each vertex, and the nearest of its own.

    A vertex's own surface is the one around `anchors` (n, 3) in the rest pose. It takes precedence, so cloth
    that two limbs pinch stays with the limb that wears it. `time` and `step` are fractions of the frame.
    """
    start, end, rest, clearances, max_depth = collider
    points = np.empty_like(start)
    for point in range(len(points)):
        for axis in range(6):
            points[point, axis] = start[point, axis] + float32(time) * (end[point, axis] - start[point, axis])
    cells, rows, starts, order, ordered = _sort_into_cells(points, x, SEARCH_RADIUS)
    for i in range(len(x)):
        own_distance = foreign_distance = float32(SEARCH_RADIUS**2)
        own = foreign = np.int64(-1)
        for row in rows:
            for slot in range(starts[cells[i] + row], starts[cells[i] + row + 3]):
                squared = _measure_squared_distance(x, i, ordered, slot)
                if squared < own_distance:
                    if _measure_squared_distance(anchors, i, rest, order[slot]) < float32(_OWN_RADIUS**2):
                        own, own_distance = np.int64(order[slot]), squared
                    elif squared < foreign_distance:
                        foreign, foreign_distance = np.int64(order[slot]), squared
        for k in range(2):
            j, squared = (own, own_distance) if k else (foreign, foreign_distance)
            planes[k, i, 3] = NO_CONTACT
            if j < 0 or squared > own_distance:
                continue
            norm = np.sqrt(points[j, 3] ** 2 + points[j, 4] ** 2 + points[j, 5] ** 2) + float32(1e-9)
            height = offset = float32(0)
            for axis in range(3):
                planes[k, i, axis] = points[j, 3 + axis] / norm
                planes[k, i, 4 + axis] = step * (end[j, axis] - start[j, axis])
                height += planes[k, i, axis] * (x[i, axis] - points[j, axis])
                offset += planes[k, i, axis] * points[j, axis]
            depth_limit = max_depth if k or own < 0 else min(max_depth, _MAX_FOREIGN_DEPTH)
            if height > -depth_limit and squared - height * height < _POINT_RADIUS**2 + height * height:
                planes[k, i, 3] = offset + clearances[j]


@njit(cache=True, nogil=True, fastmath=True)
def find_touching_pairs(x: np.ndarray, rest: np.ndarray, thickness: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs that may come within `thickness`, and the distance that each must keep."""
    radius = 1.3 * thickness
    cells, rows, starts, order, ordered = _sort_into_cells(x, x, radius)
    partners = np.full((len(x), _MAX_PARTNER_COUNT), -1, np.int32)
    for i in range(len(x)):
        count = 0
        for row in rows:
            for slot in range(starts[cells[i] + row], starts[cells[i] + row + 3]):
                squared, j = _measure_squared_distance(x, i, ordered, slot), order[slot]
                is_near = squared < radius * radius and j > i and count < _MAX_PARTNER_COUNT
                if is_near and squared < 0.5 * _measure_squared_distance(rest, i, rest, j):
                    partners[i, count] = j
                    count += 1
    first, slots = np.nonzero(partners >= 0)
    pairs, separations = np.empty((len(first), 2), np.uint32), np.empty(len(first), np.float32)
    for pair in range(len(first)):
        pairs[pair, 0], pairs[pair, 1] = first[pair], partners[first[pair], slots[pair]]
        rest_distance = np.sqrt(_measure_squared_distance(rest, pairs[pair, 0], rest, pairs[pair, 1]))
        separations[pair] = min(thickness, 0.6 * rest_distance)
    return pairs, separations


@njit(cache=True, fastmath=True)
def find_close_pairs(
    x: np.ndarray, radius: float, row_starts: np.ndarray, excluded: np.ndarray
) -> np.ndarray:
    """Return the (p, 2) pairs within `radius`, except those in the CSR pattern `row_starts`, `excluded`."""
    cells, rows, starts, order, ordered = _sort_into_cells(x, x, radius)
    excluded_by, pairs = np.full(len(x), -1), []
    for i in range(len(x)):
        for entry in range(row_starts[i], row_starts[i + 1]):
            excluded_by[excluded[entry]] = i
        for row in rows:
            for slot in range(starts[cells[i] + row], starts[cells[i] + row + 3]):
                j = int(np.int64(order[slot]))
                is_near = _measure_squared_distance(x, i, ordered, slot) < float32(radius * radius)
                if is_near & (j > i) & (excluded_by[j] != i):
                    pairs.append(i)
                    pairs.append(j)
    return np.array(pairs, np.uint32).reshape(-1, 2)


@njit(cache=True, nogil=True, fastmath=True)
def project_onto_planes(x: np.ndarray, planes: np.ndarray, tolerance: float) -> None:
    """Move each vertex that is more than `tolerance` behind one of its `planes` up to that depth."""
    for k in range(len(planes)):
        for i in range(len(x)):
            depth = planes[k, i, 3] - tolerance
            for axis in range(3):
                depth -= planes[k, i, axis] * x[i, axis]
            if depth > 0:
                for axis in range(3):
                    x[i, axis] += depth * planes[k, i, axis]
