"""Division of space into tiles that each hold a bounded amount of work."""

from collections.abc import Callable, Iterator

import numpy as np

from backend.geometry.mesh import Mesh
from backend.geometry.repair import clip_mesh
from backend.meshing.sparse_grid import SparseGrid

MAX_SEEDS_PER_TILE = 40_000
_OVERLAP = 6  # cells

# The keys, positions and faces that `compute_vertex_positions` returns.
TileMesh = tuple[np.ndarray, np.ndarray, np.ndarray]


def march_in_tiles(
    grid: SparseGrid,
    seeds: np.ndarray,
    march_tile: Callable[[SparseGrid, np.ndarray, np.ndarray], TileMesh],
    report: Callable[[float], None],
) -> Mesh:
    """Return the surface through `seeds` (n, 3), clipped at its boundary.

    `march_tile` takes the grid of one tile with its overlap, the seed cells in it, and the box to mesh.
    """
    seed_cells = np.unique(grid.find_cells(seeds))
    coordinates = grid.get_coordinates(seed_cells)
    boxes = list(split_into_tiles(coordinates, MAX_SEEDS_PER_TILE, grid.window))
    tiles = []
    for index, box in enumerate(boxes):
        report(index / len(boxes))
        tile_grid = grid.crop_window(box + [[-_OVERLAP], [_OVERLAP]])
        tiles.append(march_tile(tile_grid, seed_cells[is_in_box(coordinates, tile_grid.window)], box))
    _, positions, faces = tiles[0] if len(tiles) == 1 else _weld_tiles(tiles)
    return clip_mesh(Mesh(positions[:, :3], faces), positions[:, 3])


def _weld_tiles(tiles: list[TileMesh]) -> TileMesh:
    keys, positions, faces = zip(*tiles, strict=True)
    distinct, first, indices = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    offsets = np.cumsum([0, *map(len, keys)])
    joined = np.concatenate(
        [indices[tile_faces + offset] for tile_faces, offset in zip(faces, offsets, strict=False)]
    )
    return distinct, np.concatenate(positions)[first], joined


def split_into_tiles(points: np.ndarray, max_count: int, box: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (2, 3) boxes that partition `box`, each with at most about `max_count` of `points` (n, 3)."""
    if len(points) > max_count:
        axis = np.argmax(np.ptp(points, axis=0))
        cut = np.partition(points[:, axis], len(points) // 2)[len(points) // 2]
        below = points[:, axis] < cut
        if below.any():
            lower, upper = box.copy(), box.copy()
            lower[1, axis] = upper[0, axis] = cut
            yield from split_into_tiles(points[below], max_count, lower)
            yield from split_into_tiles(points[~below], max_count, upper)
            return
    yield box


def is_in_box(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return which `points` lie in the half-open `box`, so that each point is in exactly one tile."""
    return ((points >= box[0]) & (points < box[1])).all(axis=1)
