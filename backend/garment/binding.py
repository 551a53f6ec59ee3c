"""Attachment of detail vertices to triangles of cloth vertices, so that they follow any deformation."""

import numpy as np

from backend.garment.asset import GarmentAsset
from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.topology import build_vertex_adjacency

_MAX_DETAIL_HEIGHT = 0.012  # metres; a collar stands higher, and emerges from the neckline above


def bind_points(mesh: Mesh, anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (k, 3) offsets of `points` from the triangles `anchors` (k, 3).

    They may lie outside those.
    """
    origins, frames = _compute_frames(mesh, anchors)
    return np.linalg.solve(frames, (points - origins)[..., None])[..., 0]


def evaluate_binding(mesh: Mesh, anchors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    origins, frames = _compute_frames(mesh, anchors)
    return origins + np.einsum("kij,kj->ki", frames, offsets)


def _compute_frames(mesh: Mesh, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's first corner, and a matrix whose columns are two edges and the unit normal."""
    a, b, c = mesh.vertices[anchors.T]
    frames = np.stack([b - a, c - a, normalize_vectors(np.cross(b - a, c - a))], axis=-1)
    return a, frames


def compute_detail_heights(garment: GarmentAsset) -> np.ndarray:
    """Return (n,) how far the details around each vertex rise above the cloth, for the layer over them."""
    heights = np.zeros(len(garment.mesh.vertices))
    if details := garment.details:
        np.maximum.at(heights, details.anchors, details.offsets[:, 2:])
        adjacency = build_vertex_adjacency(garment.mesh)
        heights = np.minimum(heights, _MAX_DETAIL_HEIGHT * garment.scale)
        heights = np.maximum(heights, adjacency.multiply(heights[None]).max(axis=1).toarray().ravel())
    return heights
