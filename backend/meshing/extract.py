"""Meshing of a two-factor field: seed the surface, track it from cell to cell, and clip its boundary."""

from collections.abc import Callable
from functools import partial

import numpy as np

from backend.errors import UnsoundError
from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.repair import find_zero_crossing
from backend.meshing.cube_tables import FACES
from backend.meshing.field import Field, sample_field, unsigned_distance
from backend.meshing.marching_cubes import (
    compute_vertex_positions,
    find_ambiguous_faces,
    find_surface_cells,
    triangulate_cells,
)
from backend.meshing.sparse_grid import SparseGrid
from backend.meshing.tiles import TileMesh, is_in_box, march_in_tiles

_PROBE_COUNT = 20  # along the longest side, at any resolution
_SEED_STEPS = 3
_MAX_SLOPE = 2.5  # of s; a steeper sign change is a discontinuity in empty space
_BOUNDARY_BAND_CELLS = 0.5  # distance past the boundary within which the surface is still tracked


def extract_surface(
    field: Field,
    resolution: int,
    seeds: np.ndarray | None = None,
    report: Callable[[float], None] = lambda fraction: None,
) -> Mesh:
    """Return the manifold mesh of s = 0, m <= 0, facing positive s.

    `resolution` is the number of cells along the longest side of `field.bounds`. `seeds` are optional (n, 3)
    points spread over the surface. `report` receives the completed fraction.
    """
    if resolution < 1:
        raise ValueError(f"resolution must be at least 1, got {resolution}")
    if np.ptp(field.bounds, axis=0).max() > 0:
        grid = SparseGrid(field, resolution)
        seeds = _find_seed_points(field, grid.spacing) if seeds is None else seeds
        mesh = march_in_tiles(grid, seeds, _march_tile, report)
        if len(mesh.faces):
            return mesh
    raise UnsoundError("The field holds no surface.")


def _find_seed_points(field: Field, spacing: float) -> np.ndarray:
    """Return points spread over the surface. One per component suffices, but more need fewer field calls."""
    low, high = np.asarray(field.bounds, np.float64)
    probe_spacing = (high - low).max() / _PROBE_COUNT
    counts = np.maximum(np.ceil((high - low) / probe_spacing), 1).astype(int)
    points = (low + high) / 2 + probe_spacing * (np.indices(counts).reshape(3, -1).T - (counts - 1) / 2)
    points = points[unsigned_distance(sample_field(field, points)) < probe_spacing]
    stencil = min(spacing, probe_spacing) / 4 * np.eye(4, 3, k=-1)
    for _ in range(_SEED_STEPS):
        factors = sample_field(field, points[:, None] + stencil)
        gradients = normalize_vectors((factors[:, 1:] - factors[:, :1]).transpose(0, 2, 1))
        s, m = factors[:, 0].T
        points = (
            points - s[:, None] * gradients[:, 0] - np.maximum(m + spacing / 2, 0)[:, None] * gradients[:, 1]
        )
    return points


def _crosses_surface(start: np.ndarray, end: np.ndarray, spacing: float) -> np.ndarray:
    """Return whether grid edges with the (..., 2) factors `start` and `end` may cross the surface."""
    return (
        ((start[..., 0] > 0) != (end[..., 0] > 0))
        & (np.abs(start[..., 0] - end[..., 0]) < _MAX_SLOPE * spacing)
        & (np.minimum(start[..., 1], end[..., 1]) < _BOUNDARY_BAND_CELLS * spacing)
    )


def _march_tile(grid: SparseGrid, seeds: np.ndarray, box: np.ndarray) -> TileMesh:
    cells = find_surface_cells(grid, seeds, partial(_crosses_surface, spacing=grid.spacing))
    cells = cells[is_in_box(grid.get_coordinates(cells), box)]
    outside = grid.query_values(grid.corner_offsets[:, None] + cells)[..., 0] > 0
    # Query the field, because interpolation would close the narrow gap between two layers of cloth.
    faces, cell_indices, centre_values = find_ambiguous_faces(grid, cells, outside)
    joined = np.zeros((len(FACES), len(cells)), bool)
    joined[faces, cell_indices] = centre_values[:, 0] > 0
    return compute_vertex_positions(
        triangulate_cells(grid, cells, outside, joined), partial(_compute_edge_crossings, grid)
    )


def _compute_edge_crossings(grid: SparseGrid, nodes: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the (n, 4) position and factor m at the sign change of s on each grid edge."""
    start, end = grid.query_values(np.stack([nodes, nodes + grid.strides[axes]]))
    parameters = find_zero_crossing(start[:, 0], end[:, 0])
    points = grid.get_positions(nodes)
    points[np.arange(len(nodes)), axes] += parameters * grid.spacing

    # Interpolating m would narrow straps, where m has a crease, and fray hems that hang near other cloth.
    is_crossed = _crosses_surface(start, end, grid.spacing)
    m = np.maximum(start[:, 1], end[:, 1])
    is_near_boundary = is_crossed & (m > -grid.spacing)
    m[is_near_boundary] = sample_field(grid.field, points[is_near_boundary])[:, 1]
    m[~is_crossed] = np.maximum(
        (start[:, 1] + parameters * (end[:, 1] - start[:, 1]))[~is_crossed],
        _BOUNDARY_BAND_CELLS * grid.spacing,
    )
    return np.column_stack([points, m])
