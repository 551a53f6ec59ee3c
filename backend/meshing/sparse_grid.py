"""A grid over a field that stores only the nodes that have been queried."""

import numpy as np

from backend.meshing.cube_tables import CORNERS
from backend.meshing.field import Field, UnsignedField, sample_field

# In cells. Not an integer, so that a flat surface on the field's bounds does not pass through nodes.
_MARGIN = 1.37


class SortedKeys:
    """A growing set of integers with vectorized lookup."""

    def __init__(self) -> None:
        self.keys = np.empty(0, np.int64)

    def add_keys(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add `keys`. Return those that were new, sorted, and their insertion indices for `np.insert`."""
        keys = np.sort(keys, axis=None)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        indices = np.searchsorted(self.keys, keys)
        is_new = indices == np.searchsorted(self.keys, keys, side="right")
        self.keys = np.insert(self.keys, indices[is_new], keys[is_new])
        return keys[is_new], indices[is_new]


class SparseGrid:
    """A node is identified by its flat index, and a cell by its lowest node."""

    def __init__(self, field: Field | UnsignedField, resolution: int, channel_count: int = 2) -> None:
        low, high = np.asarray(field.bounds, np.float64)
        self.field = field
        self._resolution = resolution
        self.spacing = float((high - low).max() / resolution)
        self._origin = low - _MARGIN * self.spacing
        self._shape = np.ceil((high - low) / self.spacing + 2 * _MARGIN).astype(np.int64) + 1
        self.strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self.corner_offsets = CORNERS @ self.strides
        self._known = SortedKeys()
        self.channel_count = channel_count
        self._items = np.empty(
            0, f"V{8 * channel_count}"
        )  # one item per node, which NumPy inserts far faster than rows
        self.window = np.stack([0 * self._shape, self._shape - 1])  # the range of cells that may be visited

    def crop_window(self, box: np.ndarray) -> "SparseGrid":
        """Return an empty copy of this grid whose window is clipped to `box` (2, 3)."""
        subgrid = SparseGrid(self.field, self._resolution, self.channel_count)
        subgrid.window = box.clip(*self.window)
        return subgrid

    def get_positions(self, nodes: np.ndarray) -> np.ndarray:
        return self._origin + self.spacing * self.get_coordinates(nodes)

    def find_cells(self, points: np.ndarray) -> np.ndarray:
        """Return the cells of those `points` that lie within the window."""
        return self._to_cells(np.floor((points - self._origin) / self.spacing))

    def find_nearest_cells(self, points: np.ndarray) -> np.ndarray:
        return self._to_cells(np.floor((points - self._origin) / self.spacing).clip(0, self._shape - 2))

    def find_adjacent_cells(self, cells: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Return the cell behind `faces[i]` of each of `cells`, omitting those outside the window."""
        coordinates = self.get_coordinates(cells)
        coordinates[np.arange(len(cells)), faces // 2] += 2 * (faces % 2) - 1
        return self._to_cells(coordinates)

    def query_values(self, nodes: np.ndarray) -> np.ndarray:
        """Return the (..., channel_count) values at `nodes`. New nodes are evaluated in one call to the
        field.
        """
        new_nodes, indices = self._known.add_keys(nodes)
        items = (
            sample_field(self.field, self.get_positions(new_nodes), self.channel_count)
            .view(self._items.dtype)
            .ravel()
        )
        self._items = np.insert(self._items, indices, items)
        return self._items[np.searchsorted(self._known.keys, nodes), None].view(np.float64)

    def get_coordinates(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[..., None] // self.strides % self._shape

    def _to_cells(self, coordinates: np.ndarray) -> np.ndarray:
        is_in_window = ((coordinates >= self.window[0]) & (coordinates < self.window[1])).all(axis=1)
        return coordinates[is_in_window].astype(np.int64) @ self.strides
