"""The mannequin's signed distance on a grid."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from scipy import ndimage

from backend.body.mannequin import body_field, load_mannequin
from backend.simulation.solver import NO_CONTACT

CELL = 0.006
_COARSENING = 4


class SdfGrid(NamedTuple):
    distances: np.ndarray
    origin: np.ndarray
    cell: float


@cache
def build_mannequin_grid(build: str) -> SdfGrid:
    vertices = load_mannequin(build).mesh.vertices
    origin = vertices.min(axis=0) - 0.04
    coarse_cell = CELL * _COARSENING
    shape = np.ceil((vertices.max(axis=0) + 0.04 - origin) / coarse_cell).astype(int) + 1

    def query_distances(points: np.ndarray) -> np.ndarray:
        return body_field(build)(points.astype(np.float32))[:, 0]

    coarse = query_distances(origin + coarse_cell * np.indices(shape).reshape(3, -1).T).reshape(shape)
    distances = ndimage.zoom(coarse, ((shape - 1) * _COARSENING + 1) / shape, order=1)
    near = np.abs(distances - 0.005) < 0.018
    distances[near] = query_distances(origin + CELL * np.argwhere(near))
    return SdfGrid(distances.astype(np.float32), origin, CELL)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def find_grid_planes(x: np.ndarray, body: SdfGrid, clearance: float, planes: np.ndarray) -> None:
    """Store in `planes` (n, 7) the normal and offset of the plane that each vertex must stay outside of."""
    grid, origin, cell = body
    for v in range(len(x)):
        u, w, t = (x[v, 0] - origin[0]) / cell, (x[v, 1] - origin[1]) / cell, (x[v, 2] - origin[2]) / cell
        planes[v, 0], planes[v, 1], planes[v, 2], planes[v, 3] = 0, 0, 0, NO_CONTACT
        if not (0 <= u < grid.shape[0] - 1 and 0 <= w < grid.shape[1] - 1 and 0 <= t < grid.shape[2] - 1):
            continue
        i, j, k = np.uint32(u), np.uint32(w), np.uint32(t)
        if grid[i, j, k] > clearance + 3 * cell:
            continue
        distance = nx = ny = nz = 0.0
        for a in range(2):
            for b in range(2):
                wa, wb = abs(1 - a - (u - i)), abs(1 - b - (w - j))
                slope = grid[i + a, j + b, k + 1] - grid[i + a, j + b, k]
                value = grid[i + a, j + b, k] + (t - k) * slope
                distance += value * wa * wb
                nx += value * (2 * a - 1) * wb
                ny += value * (2 * b - 1) * wa
                nz += slope * wa * wb
        norm = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-12
        planes[v, 0], planes[v, 1], planes[v, 2] = nx / norm, ny / norm, nz / norm
        planes[v, 3] = (nx * x[v, 0] + ny * x[v, 1] + nz * x[v, 2]) / norm + clearance - distance
