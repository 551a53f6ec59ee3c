"""Distances between shapes, and the metrics of generative models that are based on them."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from backend.geometry.mesh import Mesh
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.sampling import sample_surface_points

Metrics = dict[str, float]


class SetScores(NamedTuple):
    mmd: float  # mean distance from a reference shape to the nearest generated one
    coverage: float  # fraction of the reference shapes that are nearest to some generated one
    nearest_neighbour_accuracy: float  # 1-NNA; 0.5 if the sets are indistinguishable


def compute_chamfer_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean squared distance to the nearest point of the other cloud, summed over both
    directions.
    """
    first, second = (np.ascontiguousarray(cloud.T, np.float32) for cloud in (first, second))
    return _compute_mean_nearest_distance(first, second) + _compute_mean_nearest_distance(second, first)


def compute_earth_movers_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean distance under the optimal matching of two equally large clouds."""
    distances = cdist(first, second)
    return float(distances[linear_sum_assignment(distances)].mean())


def compute_voxel_iou(first: np.ndarray, second: np.ndarray, cell: float) -> float:
    """Return the IoU of the voxels that two dense clouds occupy, since an open surface has no volume."""
    first_voxels, second_voxels = (
        set(map(tuple, np.floor(cloud / cell).astype(int).tolist())) for cloud in (first, second)
    )
    return len(first_voxels & second_voxels) / len(first_voxels | second_voxels)


def compute_mutual_iou(clouds: Sequence[np.ndarray], cell: float) -> float:
    """Return Diffusion-SDF's TMD among the `clouds` of one caption. Lower is more diverse."""
    return float(
        np.mean([compute_voxel_iou(first, second, cell) for first, second in combinations(clouds, 2)])
    )


def compare_sets(generated: Sequence[np.ndarray], reference: Sequence[np.ndarray]) -> SetScores:
    clouds, count = [*generated, *reference], len(generated)
    distances = np.full((len(clouds),) * 2, np.inf)
    for first, second in combinations(range(len(clouds)), 2):
        distances[first, second] = distances[second, first] = compute_chamfer_distance(
            clouds[first], clouds[second]
        )
    cross_distances, is_generated = distances[:count, count:], np.arange(len(clouds)) < count
    return SetScores(
        mmd=float(cross_distances.min(axis=0).mean()),
        coverage=len(set(cross_distances.argmin(axis=1))) / len(reference),
        nearest_neighbour_accuracy=float((is_generated[distances.argmin(axis=1)] == is_generated).mean()),
    )


def compute_surface_distance(first: Mesh, second: Mesh, point_count: int = 4000) -> float:
    """Return the mean distance from `point_count` samples on each surface to the other's triangles."""
    rng = np.random.default_rng(0)
    return float(
        np.mean(
            [
                ClosestPointQuery(*target)(sample_surface_points(source, point_count, rng))[0]
                for source, target in ((first, second), (second, first))
            ]
        )
    )


@numba.njit(cache=True, fastmath=True)
def _compute_mean_nearest_distance(sources: np.ndarray, targets: np.ndarray) -> float:
    """Take (3, n) clouds.

    At a few thousand points, vectorized brute force is ten times faster than a tree.
    """
    xs, ys, zs = sources[0], sources[1], sources[2]
    nearest = np.full(len(xs), 1e30, np.float32)
    for target in range(targets.shape[1]):
        x, y, z = targets[0, target], targets[1, target], targets[2, target]
        for source in range(len(xs)):
            dx, dy, dz = xs[source] - x, ys[source] - y, zs[source] - z
            nearest[source] = min(nearest[source], dx * dx + dy * dy + dz * dz)
    return float(nearest.mean())
