"""Limb joints of a rig whose bone names are unknown, from its heads and its skin weights."""

from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from backend.body.character import Joints, Rig
from backend.geometry.mesh import compute_lengths, normalize_vectors

# Lengths are fractions of the character's height.
_MIN_BONE_MASS, _MIN_THIGH_MASS = 1e-4, 0.004  # fractions of the skin
_CENTRE_WIDTH = 0.015
_MAX_ANKLE_HEIGHT = 0.13
_MIN_ALIGNMENT = 0.93  # cosine between a limb and its middle joint's direction


def find_structural_joints(vertices: np.ndarray, rig: Rig) -> Joints | None:
    """Return the twelve joints of an upright, axis-aligned humanoid, or None if `rig` does not form one.

    Which side is the left is arbitrary.
    """
    masses = rig.weights.sum(axis=0) / len(vertices)
    bones = np.flatnonzero(masses > _MIN_BONE_MASS)
    if len(bones) < 12:
        return None
    centroids = (rig.weights.T @ vertices)[bones] / (masses[bones, None] * len(vertices))
    heads, masses = rig.heads[bones], masses[bones]
    for lateral, vertical, depth in permutations(range(3)):
        for sign in (1, -1):
            axes = np.eye(3)[[lateral, vertical, depth]] * [[1], [sign], [1]]
            low, high = (vertices @ axes.T).min(axis=0), (vertices @ axes.T).max(axis=0)
            origin = np.array([np.ptp(heads[:, lateral]) / 2 + heads[:, lateral].min(), low[1], 0])
            local, local_centroids = (
                (points @ axes.T - origin) / (high[1] - low[1]) for points in (heads, centroids)
            )
            if limbs := _find_limbs(local, local_centroids, masses):
                mirrored = KDTree(local).query(local * (-1, 1, 1))[1]
                sides = {"l": np.arange(len(local)), "r": mirrored}
                return {
                    f"{name}_{side}": heads[indices[bone]]
                    for name, bone in limbs.items()
                    for side, indices in sides.items()
                }
    return None


def _find_limbs(heads: np.ndarray, centroids: np.ndarray, masses: np.ndarray) -> dict[str, int] | None:
    """Return the bone at each joint of the side x > 0, for a character that stands on y = 0."""
    x, y, _ = heads.T
    is_paired = (x > _CENTRE_WIDTH) & (KDTree(heads).query(heads * (-1, 1, 1))[0] < _CENTRE_WIDTH)
    directions = normalize_vectors(centroids - heads)
    is_foot = is_paired & (y < _MAX_ANKLE_HEIGHT) & (centroids[:, 1] < _MAX_ANKLE_HEIGHT / 2)
    if not (is_foot.any() and ((np.abs(x) < _CENTRE_WIDTH) & (y > 0.4)).any()):
        return None
    ankle = int(np.where(is_foot, y, -1).argmax())
    is_leg = (
        is_paired
        & (np.abs(x - x[ankle]) < 0.08)
        & (directions[:, 1] < -0.6)
        & (masses > _MIN_THIGH_MASS)
        & (y < 0.65)
    )
    hip = int(np.where(is_leg, y, -1).argmax())
    tip = heads[np.where(is_paired & (y > 0.7 * y[hip]), x, -1).argmax()]
    # A clavicle starts near the centre line and, unlike the upper arm, is short.
    is_arm = (
        is_paired
        & (y > y[hip] + 0.08)
        & ((normalize_vectors(tip - heads) * directions).sum(axis=1) > 0.85)
        & (x > 0.6 * x[hip])
    )
    reaches = compute_lengths(tip - heads)
    is_arm &= compute_lengths(centroids - heads) > 0.1 * reaches
    if not (is_leg.any() and is_arm.any()):
        return None
    shoulder = int(np.where(is_arm, reaches, -1).argmax())
    has_fingers = (is_paired & (reaches < 0.15 * reaches[shoulder])).sum() > 1

    def find_nearest(start: np.ndarray, end: np.ndarray, fraction: float) -> int:
        return int(
            np.where(is_paired, compute_lengths(heads - start - fraction * (end - start)), np.inf).argmin()
        )

    wrist = find_nearest(heads[shoulder], tip, 0.74 if has_fingers else 1)
    elbow, knee = (
        find_nearest(heads[start], heads[end], 0.5) for start, end in ((shoulder, wrist), (hip, ankle))
    )
    for start, middle, end in ((shoulder, elbow, wrist), (hip, knee, ankle)):
        if (
            middle in (start, end)
            or normalize_vectors(heads[[middle, end]] - heads[start]).prod(axis=0).sum() < _MIN_ALIGNMENT
        ):
            return None
    return {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hip": hip, "knee": knee, "ankle": ankle}
