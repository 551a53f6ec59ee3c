"""Line drawings as images: black on white, top row first."""

import numpy as np
from mathutils.bvhtree import BVHTree

SIZE = 512
OVERLAP_PIXELS = 8  # a step in depth of this many pixel widths is one part passing in front of another


def draw_segments(segments: np.ndarray) -> np.ndarray:
    """`segments` is (n, 2, 2), in pixels from the bottom left."""
    starts, ends = segments.transpose(1, 2, 0).astype(np.float32, order="C")  # NumPy is slow on short rows
    counts = np.abs(ends - starts).max(axis=0).clip(max=4 * SIZE).astype(np.int16) + 2
    points = ((ends - starts) / (counts - 1)).repeat(counts, axis=1)
    points *= np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    points += starts.repeat(counts, axis=1) + 1
    columns, rows = points.clip(0, SIZE + 1, out=points).astype(np.int16)
    ink = np.zeros((SIZE + 2, SIZE + 2), bool)  # what is outside the picture lands on its rim
    ink[rows, columns] = True
    return to_image(ink[1:-1, 1:-1])


def draw_outline(triangles: np.ndarray) -> np.ndarray:
    """Draw silhouettes and occlusion edges of (n, 3, 3) triangles by ray casting, which needs no window."""
    corners = triangles.reshape(-1, 3)
    tree = BVHTree.FromPolygons(corners.tolist(), np.arange(len(corners)).reshape(-1, 3).tolist())
    low, high = corners.min(axis=0), corners.max(axis=0)
    left, bottom = low[:2].clip(1, SIZE - 1).astype(int).tolist()
    right, top = (high[:2] + 1).clip(1, SIZE - 1).astype(int).tolist()
    eye = float(high[2]) + 1
    depth = np.full((SIZE, SIZE), eye - low[2] + 2 * OVERLAP_PIXELS)
    for row in range(bottom, top):
        for column in range(left, right):
            distance = tree.ray_cast((column + 0.5, row + 0.5, eye), (0, 0, -1))[3]
            if distance is not None:
                depth[row, column] = distance
    steps = [np.abs(np.diff(depth, axis=axis, append=depth.max())) for axis in (0, 1)]
    return to_image(np.maximum(*steps) > OVERLAP_PIXELS)


def to_image(ink: np.ndarray) -> np.ndarray:
    ink[1:] |= ink[:-1].copy()
    ink[:, 1:] |= ink[:, :-1].copy()
    return (~ink[::-1]).astype(np.uint8) * np.uint8(255)
