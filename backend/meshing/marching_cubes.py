"""Sparse marching cubes: the steps that two-factor and unsigned fields share."""

from collections.abc import Callable

import numpy as np

from backend.meshing.cube_tables import EDGES, FACE_EDGES, FACES, FIRST_CENTRE_VERTEX, triangulate_cell
from backend.meshing.field import sample_field
from backend.meshing.sparse_grid import SortedKeys, SparseGrid

EDGE_STARTS, EDGE_ENDS = np.array(EDGES).T
EDGE_AXES = np.arange(len(EDGES)) // 4

# A vertex's key is `_SLOTS * node + slot`: one slot per axis for the node's edges, two for centre vertices.
_SLOTS = 5
_VERTEX_CORNERS = np.append(EDGE_STARTS, [0, 0])
_VERTEX_SLOTS = np.append(np.arange(FIRST_CENTRE_VERTEX) // 4, [3, 4])

# Maps two arrays with one row per grid edge to a third.
EdgeFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


def find_surface_cells(grid: SparseGrid, seeds: np.ndarray, crosses_surface: EdgeFunction) -> np.ndarray:
    """Return the cells that the surface connects to `seeds`. `crosses_surface` takes the values at edge ends.

    All four cells around a crossed edge are included, which makes the mesh manifold.
    """
    visited = SortedKeys()
    surface_cells = [np.empty(0, np.int64)]
    front, _ = visited.add_keys(seeds)
    while len(front):
        values = grid.query_values(grid.corner_offsets[:, None] + front)
        is_crossed = crosses_surface(values[EDGE_STARTS], values[EDGE_ENDS])
        surface_cells.append(front[is_crossed.any(axis=0)])
        faces, cells = np.nonzero(is_crossed[FACE_EDGES].any(axis=1))
        front, _ = visited.add_keys(grid.find_adjacent_cells(front[cells], faces))
    return np.sort(np.concatenate(surface_cells))


def find_ambiguous_faces(
    grid: SparseGrid, cells: np.ndarray, outside: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For faces with alternating corner signs, return their indices, cell indices and centre values."""
    a, b, c, d = outside[np.transpose(FACES)]
    faces, cell_indices = np.nonzero((a == c) & (b == d) & (a != b))
    corners = np.sort(cells[cell_indices, None] + grid.corner_offsets[FACES][faces], axis=1)
    shared, indices = np.unique(corners, axis=0, return_inverse=True)
    centre_values = sample_field(grid.field, grid.get_positions(shared).mean(axis=1), grid.channel_count)
    return faces, cell_indices, centre_values[indices.ravel()]


def triangulate_cells(
    grid: SparseGrid, cells: np.ndarray, outside: np.ndarray, joined: np.ndarray
) -> np.ndarray:
    """Return (m, 3) vertex keys, given which corners (8, c) and face centres (6, c) are outside."""
    masks = np.concatenate([outside, joined])
    cases, case_of_cell = np.unique((1 << np.arange(len(masks))) @ masks, return_inverse=True)
    patterns = [triangulate_cell(case & 0xFF, case >> 8) for case in cases.tolist()]
    sizes = np.array([len(pattern) for pattern in patterns], np.int64)
    local = np.array([triangle for pattern in patterns for triangle in pattern], np.int64).reshape(-1, 3)
    offsets = _SLOTS * grid.corner_offsets[_VERTEX_CORNERS[local]] + _VERTEX_SLOTS[local]

    counts = sizes[case_of_cell]
    rows = np.arange(counts.sum()) + np.repeat(np.cumsum(sizes)[case_of_cell] - np.cumsum(counts), counts)
    return _SLOTS * np.repeat(cells, counts)[:, None] + offsets.take(rows, axis=0)


def compute_vertex_positions(
    triangles: np.ndarray, compute_crossings: EdgeFunction
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vertices' (n,) keys, their (n, 4) positions with the factor m, and the (m, 3) faces.

    `compute_crossings` positions the vertices on grid edges, given each edge's first node and axis.
    """
    keys, faces = np.unique(triangles, return_inverse=True)
    faces = faces.reshape(-1, 3)
    nodes, slots = np.divmod(keys, _SLOTS)
    on_edge = slots < 3
    positions = np.zeros((len(keys), 4))
    positions[on_edge] = compute_crossings(nodes[on_edge], slots[on_edge])

    centre_vertices, contour_vertices, _ = faces[~on_edge[faces[:, 0]]].T
    np.add.at(
        positions,
        centre_vertices,
        positions[contour_vertices] / np.bincount(centre_vertices)[centre_vertices, None],
    )
    return keys, positions, faces
