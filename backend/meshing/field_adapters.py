"""Wrappers that make an unsigned field cheaper to query, or correct its bias."""

import numpy as np

from backend.geometry.mesh import compute_lengths, normalize_vectors
from backend.meshing.cube_tables import CORNERS
from backend.meshing.field import UnsignedField, sample_field
from backend.meshing.sparse_grid import SparseGrid

_MAX_PLANE_RESIDUAL = 0.05  # in coarse cells, between the corners' tangent planes at a point
_MIN_NORMAL_AGREEMENT = 0.98  # length of the mean of the corners' normals

_PROBE_COUNT = 20  # along the longest side, so that a network's truncated distance can already exclude boxes
_BOX_RADIUS = 0.9  # in box widths: slightly over half the diagonal
_BIAS_SAMPLE_COUNT = 400
_DESCENT_STEPS = 12
_MAX_BIAS = 0.02  # as a fraction of the longest side
_SEED_BOX_CELLS = 4
_GRADIENT_OFFSET = np.array(
    [0.0071, 0.0043, 0.0029]
)  # cells, in a direction outside every grid-aligned plane


class InterpolatedField:
    """Interpolates `field`, which must have unit gradients, from a coarse grid where its surface is smooth.

    Near boundaries, creases and close layers, `field` is queried directly.
    """

    def __init__(self, field: UnsignedField, resolution: int) -> None:
        self.bounds = field.bounds
        self._field = field
        self._grid = SparseGrid(field, resolution, 4)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        grid = self._grid
        cells = grid.find_nearest_cells(points)
        corners = grid.query_values(cells[:, None] + grid.corner_offsets)
        offsets = (points - grid.get_positions(cells))[:, None] - grid.spacing * CORNERS
        weights = (1 - np.abs(offsets) / grid.spacing).clip(0).prod(axis=2)

        # Within one cell the distance can be signed, which removes its crease at the surface.
        farthest = corners[np.arange(len(points)), corners[..., 0].argmax(axis=1)]
        signed = corners * np.sign(np.einsum("nki,ni->nk", corners[..., 1:], farthest[:, 1:]))[..., None]
        planes = signed[..., 0] + np.einsum("nki,nki->nk", signed[..., 1:], offsets)
        values = np.einsum("nk,nki->ni", weights, signed)
        on_planes = np.einsum("nk,nk->n", weights, planes)
        plane_residual = np.sqrt(np.einsum("nk,nk->n", weights, (planes - on_planes[:, None]) ** 2))
        normal_agreement = compute_lengths(values[:, 1:])

        values[:, 0] = (
            values[:, 0] + on_planes
        ) / 2  # on a curved surface, their errors are equal and opposite
        values[:, 1:] /= normal_agreement[:, None] + 1e-30
        values[values[:, 0] < 0] *= -1
        is_uncertain = (plane_residual > _MAX_PLANE_RESIDUAL * grid.spacing) | (
            normal_agreement < _MIN_NORMAL_AGREEMENT
        )
        values[is_uncertain] = sample_field(self._field, points[is_uncertain], 4)
        return values


class BiasCorrectedField:
    """Normalizes the gradients of `field`, and subtracts its minimum value if that is above zero."""

    def __init__(self, field: UnsignedField, resolution: int, seeds: np.ndarray | None) -> None:
        self.bounds = np.asarray(field.bounds, np.float64)
        self._field = field
        self._extent = np.ptp(self.bounds, axis=0).max()
        self._spacing = self._extent / resolution
        self._bias = 0.0
        self.tolerance = 0.0  # residual distance on the surface, where the bias is uneven
        starts = self._find_surface_boxes(np.inf) if seeds is None else seeds
        minima = self._find_minima(starts[:: len(starts) // _BIAS_SAMPLE_COUNT + 1])
        if len(minima := minima[minima < _MAX_BIAS * self._extent]):
            bias, high = np.quantile(minima, [0.5, 0.9])
            self._bias, self.tolerance = bias, min(2 * (high - bias), bias + self._spacing / 4)
        self.seeds = (
            self._project_to_surface(self._find_surface_boxes(_SEED_BOX_CELLS * self._spacing))
            if seeds is None
            else seeds
        )

    def __call__(self, points: np.ndarray) -> np.ndarray:
        values = sample_field(self._field, points, 4)
        is_on_surface = (values[:, 0] < 1e-3 * self._spacing) | (compute_lengths(values[:, 1:]) == 0)
        values[is_on_surface, 1:] = sample_field(
            self._field, points[is_on_surface] + _GRADIENT_OFFSET * self._spacing, 4
        )[:, 1:]
        return np.column_stack([(values[:, 0] - self._bias).clip(0), normalize_vectors(values[:, 1:])])

    def _find_surface_boxes(self, max_width: float) -> np.ndarray:
        """Return the centres of the boxes that may touch the surface, subdivided down to `max_width`."""
        width = self._extent / _PROBE_COUNT
        # Two at least, or flat layers that lie close would be approached from one side only.
        counts = np.maximum(np.ceil(np.ptp(self.bounds, axis=0) / width), 2).astype(int)
        centres = self.bounds.mean(axis=0) + width * (np.indices(counts).reshape(3, -1).T - (counts - 1) / 2)
        while True:
            values = self(centres)
            near = values[:, 0] < _BOX_RADIUS * width + self.tolerance
            if width <= max_width:
                return centres[near]
            width /= 2
            centres = (centres[near, None] + width * (CORNERS - 0.5)).reshape(-1, 3)

    def _project_to_surface(self, points: np.ndarray) -> np.ndarray:
        for _ in range(2):
            values = self(points)
            points = points - values[:, :1] * values[:, 1:]
        return points

    def _find_minima(self, points: np.ndarray) -> np.ndarray:
        """Return the minimum value on a gradient descent from each of `points`.

        A step halves on overshoot.
        """
        values = self(points)
        minima, steps = values[:, 0], values[:, 0].clip(max=self._extent)
        for _ in range(_DESCENT_STEPS):
            points = points - steps[:, None] * values[:, 1:]
            previous_values, values = values, self(points)
            overshot = np.einsum("ni,ni->n", previous_values[:, 1:], values[:, 1:]) < 0
            steps = np.minimum(np.where(overshot, steps / 2, steps), values[:, 0])
            minima = np.minimum(minima, values[:, 0])
        return minima
