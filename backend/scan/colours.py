"""The colours of a cloud's points, and their transfer to a surface."""

import numpy as np
from scipy.spatial import KDTree

from backend.geometry.sampling import is_valid_point
from backend.scan.preprocessing import find_nearest_neighbours, map_in_chunks

_NEIGHBOUR_COUNT = 4


def transfer_colours(points: np.ndarray, colours: np.ndarray, vertices: np.ndarray) -> np.ndarray | None:
    """Return the (k, 3) colours at `vertices`, from `colours` (n, 3) of the nearest `points` (n, 3).

    The result is None if no valid point has a colour.
    """
    is_usable = is_valid_point(points) & np.isfinite(colours).all(axis=1)
    if not is_usable.any():
        return None
    tree, colours = KDTree(points[is_usable], balanced_tree=False), colours[is_usable]

    def blend_neighbours(chunk: np.ndarray) -> np.ndarray:
        distances, indices = find_nearest_neighbours(tree, chunk, _NEIGHBOUR_COUNT)
        weights = ((distances[:, :1] + 1e-30) / (distances + 1e-30)) ** 2
        return (weights[:, None] @ colours[indices])[:, 0] / weights.sum(axis=1, keepdims=True)

    return map_in_chunks(blend_neighbours, vertices, _NEIGHBOUR_COUNT)
