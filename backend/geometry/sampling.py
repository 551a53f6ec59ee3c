"""Sampling points from surfaces, and downsampling point clouds."""

import numpy as np

from backend.geometry.mesh import Mesh, compute_area_vectors, compute_lengths, normalize_vectors


def sample_oriented_points(mesh: Mesh, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `count` stratified points on `mesh` and their normals, deterministically."""
    areas = compute_area_vectors(mesh)
    totals = np.cumsum(compute_lengths(areas))
    faces = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
    return np.einsum("nk,nki->ni", weights, mesh.vertices[mesh.faces[faces]]), normalize_vectors(areas[faces])


def sample_surface_points(mesh: Mesh, count: int, rng: np.random.Generator) -> np.ndarray:
    import trimesh  # a slow import, which generation does not need

    surface = trimesh.Trimesh(*mesh, process=False)
    return trimesh.sample.sample_surface(surface, count, seed=int(rng.integers(2**31)))[0]


def is_valid_point(points: np.ndarray) -> np.ndarray:
    """Return which of `points` (n, 3) are valid.

    Scanners mark a missed return with NaN, infinity or FLT_MAX.
    """
    return (np.abs(points) < 1e30).all(axis=1)


def downsample_voxels(points: np.ndarray, width: float, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted centroid and total weight of the `points` in each voxel of side `width`."""
    voxels = ((points - points.min(axis=0)) / width).astype(np.int64)
    voxel_indices = np.unique(
        np.ravel_multi_index(tuple(voxels.T), voxels.max(axis=0) + 1), return_inverse=True
    )[1]
    totals = np.bincount(voxel_indices, weights)
    return np.stack(
        [np.bincount(voxel_indices, weights * axis) / totals for axis in points.T], axis=1
    ), totals
