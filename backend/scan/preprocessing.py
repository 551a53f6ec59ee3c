"""Cleaning and normalization of a point cloud, and nearest-neighbour statistics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from backend.errors import SurfdError
from backend.geometry.sampling import downsample_voxels, is_valid_point
from backend.limits import check_point_count
from backend.scan.options import MIN_POINT_COUNT
from backend.threads import map_in_threads

MAX_FITTED_POINTS = 1_250_000  # also of grid cells; a larger cloud is downsampled, which bounds the memory

_NEIGHBOUR_COUNT = 16
_OUTLIER_SPACING_RATIO = 2.5  # relative to the spacing of a point's neighbours
_SPARSE_SPACING_RATIO = 4.0  # relative to the cloud's median spacing
_MAX_THICKNESS_RATIO = 0.3  # thickness over width, above which a neighbourhood is not a surface
_MIN_WIDTH_RATIO = 1e-4  # width over length
_EXTRA_CELL_COUNT = 25_000  # in addition to one per point, so that small clouds get smooth meshes
_VOXEL_SIZE = 0.25  # in cells
_MAX_RESOLUTION = 50_000

_CHUNK_SIZE = 100_000  # neighbours per chunk, which keeps the arrays in the cache


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # (n, 3), centred, with a longest side of 1
    spacing: float  # median distance between neighbours
    cell: float  # cell size of the meshing grid
    origin: np.ndarray
    scale: float
    outlier_count: int

    def to_local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) / self.scale

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return self.origin + self.scale * points


def prepare_cloud(raw: np.ndarray) -> Cloud:
    if raw.ndim != 2 or raw.shape[1] != 3:
        raise SurfdError(f"Points must be an array of shape (n, 3), not {raw.shape}.")
    check_point_count(len(raw))
    points = np.unique(raw[is_valid_point(raw)], axis=0)
    _check_min_point_count(points)
    spacings, is_outlier = _detect_outliers(points)
    points, spacings = points[~is_outlier], spacings[~is_outlier]
    _check_min_point_count(points)

    low, high = points.min(axis=0), points.max(axis=0)
    origin, scale = (low + high) / 2, float((high - low).max())
    points, spacings = (points - origin) / scale, spacings / scale
    deviations = compute_principal_axes(points[None], np.ones((1, len(points))))[0][0]
    area = np.square(spacings.clip(max=np.quantile(spacings, 0.99))).sum()
    cell = float(np.sqrt(area / min(len(points) + _EXTRA_CELL_COUNT, 16 * len(points), MAX_FITTED_POINTS)))
    if cell < 1 / _MAX_RESOLUTION:
        raise SurfdError(
            "The cloud's parts are tiny relative to the gaps between them; reconstruct each alone."
        )
    if deviations[1] < _MIN_WIDTH_RATIO * deviations[2]:
        raise SurfdError("The points lie on a line, so there is no surface through them.")
    # Near a scanner there are far more points than the mesh can resolve.
    width = _VOXEL_SIZE * cell
    points, counts = downsample_voxels(points, width, np.ones(len(points)))
    while len(points) > MAX_FITTED_POINTS:
        width *= 1.3
        points, counts = downsample_voxels(points, width, counts)
    return Cloud(points, float(np.median(spacings)), cell, origin, scale, int(is_outlier.sum()))


def _check_min_point_count(points: np.ndarray) -> None:
    if len(points) < MIN_POINT_COUNT:
        raise SurfdError(
            f"A surface needs {MIN_POINT_COUNT} distinct, usable points; there are {len(points)}."
        )


def _detect_outliers(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's spacing, and whether it is an outlier. Sparse but planar regions are kept."""
    tree = KDTree(points)
    spacings = map_in_chunks(
        lambda chunk: compute_spacings(find_nearest_neighbours(tree, chunk, _NEIGHBOUR_COUNT)[0]),
        points,
        _NEIGHBOUR_COUNT,
    )
    median = np.median(spacings)

    def classify_outliers(indices: np.ndarray) -> np.ndarray:
        neighbours = find_nearest_neighbours(tree, points[indices], _NEIGHBOUR_COUNT)[1]
        deviations, _ = compute_principal_axes(points[neighbours], np.ones(neighbours.shape))
        is_volumetric = (spacings[indices] > _SPARSE_SPACING_RATIO * median) & (
            deviations[:, 0] > _MAX_THICKNESS_RATIO * deviations[:, 2]
        )
        return is_volumetric | (
            spacings[indices] > _OUTLIER_SPACING_RATIO * np.median(spacings[neighbours], axis=1)
        )

    is_outlier = spacings > 1.5 * median
    is_outlier[is_outlier] = map_in_chunks(classify_outliers, np.flatnonzero(is_outlier), _NEIGHBOUR_COUNT)
    return spacings, is_outlier


def map_in_chunks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, cost: int) -> np.ndarray:
    """Apply `function` to `rows` in chunks. `cost` is the number of neighbours that each row needs."""
    return np.concatenate(map_in_threads(function, np.array_split(rows, len(rows) * cost // _CHUNK_SIZE + 1)))


def find_nearest_neighbours(tree: KDTree, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, k) distances and indices, nearest first; k is below `count` if `tree` has fewer points."""
    return tree.query(points, np.arange(1, min(count, tree.n) + 1))


def compute_spacings(distances: np.ndarray) -> np.ndarray:
    """Return the (n,) square root of the area per point, from (n, k) neighbour `distances`."""
    return distances[:, -1] * np.sqrt(np.pi / max(distances.shape[1] - 1, 1))


def compute_principal_axes(offsets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending (n, 3) standard deviations of weighted `offsets` (n, k, 3), and their axes as
    columns.
    """
    fractions = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    centred = offsets - fractions @ offsets
    variances, axes = np.linalg.eigh((centred.mT * fractions) @ centred)
    return np.sqrt(variances.clip(0)), axes
