"""The correspondence between a character, in its present pose, and the mannequin."""

from collections.abc import Mapping
from typing import NamedTuple

import bpy
import numpy as np

from .meshes import read_posed_vertices, to_blender
from .queries import get_uid

_SOFTENING = 0.015  # metres on the mannequin within which skin points have equal influence
_FALLOFF_EXPONENT = 6
_CHUNK_SIZE = 512


class Measurement(NamedTuple):
    vertex_count: int  # of the character's skin
    arrays: Mapping[str, np.ndarray]  # the result of its `measure` job


measurements: dict[int | None, Measurement] = {}  # by the character's uid


class PointPairs(NamedTuple):
    posed: np.ndarray  # (k, 3) on the character's skin, in world space
    mannequin: np.ndarray  # (k, 3) in mannequin space
    is_trunk: np.ndarray


def find_point_pairs(character: bpy.types.Object, parts: list[bpy.types.Object]) -> PointPairs | None:
    """Return the pairs for the skin meshes `parts`, or None if these were not measured as they are now."""
    if not parts or (entry := measurements.get(get_uid(character))) is None:
        return None
    vertices, (vertex_count, arrays) = read_posed_vertices(parts), entry
    if len(vertices) != vertex_count:
        return None
    posed = np.einsum("kc,kci->ki", arrays["skin_weights"], vertices[arrays["skin_corners"]])
    return PointPairs(posed, to_blender(arrays["mannequin_points"]), arrays["is_trunk"])


def compute_heading(pairs: PointPairs) -> float:
    """Return the angle about Z by which the character's trunk is turned from the mannequin's."""
    posed, mannequin = (each[pairs.is_trunk, :2] for each in (pairs.posed, pairs.mannequin))
    products = (posed - posed.mean(axis=0)).T @ (mannequin - mannequin.mean(axis=0))
    # Only the front's direction counts, so that a mirrored character has the same heading.
    front = products[:, 1] / np.linalg.norm(products[:, 1])
    across = products[:, 0] / np.linalg.norm(products[:, 0]) * np.sign(np.linalg.det(products))
    direction = across + 0.3 * np.array([front[1], -front[0]])
    return float(np.arctan2(direction[1], direction[0]))


def warp_points(points: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return (..., 2) `points` under the rigid moving least squares from `sources` to `targets`."""
    if np.linalg.det((sources - sources.mean(axis=0)).T @ (targets - targets.mean(axis=0))) < 0:
        targets = targets * (-1, 1)  # a mirrored character
    source, target, flat = (each.reshape(-1, 2) @ np.array([1, 1j]) for each in (sources, targets, points))
    warped = []
    for chunk in np.split(flat, range(_CHUNK_SIZE, len(flat), _CHUNK_SIZE)):
        weights = (np.abs(chunk[:, None] - source) ** 2 + _SOFTENING**2) ** (-_FALLOFF_EXPONENT / 2)
        weights /= weights.sum(axis=1, keepdims=True)
        source_means, target_means = weights @ source, weights @ target
        products = weights @ (source.conj() * target) - source_means.conj() * target_means
        warped.append(target_means + (chunk - source_means) * products / (np.abs(products) + 1e-12))
    return np.concatenate(warped).view(float).reshape(points.shape)
