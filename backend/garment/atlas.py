"""Images over a garment's UV square."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from backend.body.landmarks import BUST_HEIGHT, KNEE_HEIGHT
from backend.garment.asset import GarmentAsset
from backend.geometry.rasterization import rasterize_triangles
from backend.patterns.slots import PARTS

_BLOCK_ATLAS_SIZE = 1024  # pixels


def rasterize_corners(
    uvs: np.ndarray, heights: np.ndarray, values: np.ndarray, depth: np.ndarray, image: np.ndarray
) -> None:
    """Interpolate the corner `values` (m, 3, k) into `image`, wherever their `heights` exceed `depth`."""
    points = np.column_stack([(uvs.reshape(-1, 2) * (1, -1) + (0, 1)) * len(depth), heights.ravel()])
    faces = np.arange(len(points)).reshape(-1, 3)
    rasterize_triangles(points, faces, values.reshape(len(points), -1).astype(np.float64), depth, image)


def rasterize_atlas(uvs: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Return a (`size`, `size`, k) image of the corner `values` (m, 3, k) at `uvs` (m, 3, 2), top row first.

    Pixels outside the faces repeat the nearest pixel inside, so filtering never reaches a background.
    """
    depth, image = (
        np.full((size, size), -np.inf, np.float32),
        np.zeros((size, size, values.shape[-1]), np.float32),
    )
    rasterize_corners(uvs, np.zeros(uvs.shape[:2]), values, depth, image)
    rows, columns = distance_transform_edt(depth < 0, return_distances=False, return_indices=True)
    return image[rows, columns]


def divide_into_blocks(garment: GarmentAsset, seed: int) -> np.ndarray:
    """Return an image of palette indices that follow the panels, and one horizontal line on each."""
    assert garment.layout
    heights = garment.canonical_mesh.vertices[garment.mesh.faces, 1]
    parts = np.full(len(heights), PARTS.index("bodice"))
    if garment.pattern:
        parts, heights = garment.pattern.slots // 4, garment.pattern.coordinates[..., 1]
    is_top = np.isin(parts, [PARTS.index(name) for name in ("bodice", "sleeve", "collar", "hood")])
    shift = np.random.default_rng(seed).uniform(-0.04, 0.04)
    if is_top.any() and heights.max() > BUST_HEIGHT:
        margins = BUST_HEIGHT + shift - heights
        fixed = np.where(parts == PARTS.index("sleeve"), 2, np.where(is_top, 0, 2))
    else:
        margins = max(heights.min() + 0.4 * np.ptp(heights), KNEE_HEIGHT) + shift - heights
        fixed = np.zeros(len(parts))
    values = np.stack(np.broadcast_arrays(margins, fixed[:, None]), axis=-1)
    margin, index = np.moveaxis(rasterize_atlas(garment.layout.uvs, values, _BLOCK_ATLAS_SIZE), -1, 0)
    return np.where(index > 1, 2, margin > 0)
