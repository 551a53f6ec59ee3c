"""Measurement of a body as segments: one for the trunk, and one for each limb bone."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from backend.body.character import Joints, compute_joint_midpoint
from backend.body.colliders import BodyCollider
from backend.body.joints import get_mannequin_joints
from backend.body.landmarks import FEMALE, MALE
from backend.body.mannequin import load_mannequin
from backend.body.segments import SECTOR_COUNT, BodySegment, fit_convex_sections, sample_cross_sections
from backend.geometry.mesh import compute_lengths, normalize_vectors

SIDES = {"l": 1, "r": -1}
_TRUNK_AXES = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])
# Slices from each landmark to the next: ankle, knee, crotch, hip, shoulder, top of the shoulder, neck, crown.
_TRUNK_SLICES = (12, 10, 4, 18, 2, 3, 8)
_HIP, _SHOULDER, _NECK = np.cumsum(_TRUNK_SLICES)[[2, 3, 5]]
_CHEST = _SHOULDER - 5
_BONES = {
    "upper arm": ("shoulder", "elbow"),
    "forearm": ("elbow", "wrist"),
    "thigh": ("hip", "knee"),
    "calf": ("knee", "ankle"),
}
_LIMB_SLICES = 10
_MIN_MALE_RATIO = 0.795  # between the two mannequins' `upper_body_ratio`
_MIN_LEG_GAP = 0.004  # minimum distance from the plane between the legs to each leg, for trousers to fit


@dataclass(frozen=True)
class BodyMeasurements:
    segments: dict[str, BodySegment]  # keyed by "trunk", or by bone and side, such as "forearm_l"
    joints: Joints
    crotch: float

    @property
    def build(self) -> str:
        """The build of the mannequin with the more similar chest and waist, relative to the hips."""
        return MALE if self.upper_body_ratio > _MIN_MALE_RATIO else FEMALE

    @property
    def upper_body_ratio(self) -> float:
        """The mean of the waist's and the chest's widths, divided by the hips'."""
        widths = self.segments["trunk"].radii[:, SECTOR_COUNT // 4 :: SECTOR_COUNT // 2].sum(axis=1)
        return float((widths[_HIP:_CHEST].min() + widths[_CHEST]) / 2 / widths[_HIP - 4 : _HIP + 1].max())


@cache
def measure_mannequin(build: str = FEMALE) -> BodyMeasurements:
    mannequin = load_mannequin(build)
    return measure_body(BodyCollider(mannequin.mesh), get_mannequin_joints(build))


def measure_body(skin: BodyCollider, joints: Joints) -> BodyMeasurements:
    """Measure a body whose `skin` and `joints` are in the canonical frame."""
    joints, segments = dict(joints), {}
    is_off_arms = np.ones(len(skin.points), bool)
    for side in SIDES:
        is_off_arms &= ~_select_arm_points(skin, joints, side)
    crotch = _measure_crotch_height(skin, joints)
    landmark_heights = _measure_landmark_heights(skin, joints, crotch)
    segments["trunk"] = trunk = _measure_trunk(skin, is_off_arms, joints, landmark_heights)

    for side, sign in SIDES.items():
        _move_shoulder_outward(joints, side, trunk)
        # The root of a limb merges with the trunk, so its first slices copy the girth of later ones.
        segments[f"upper arm_{side}"] = _measure_limb(skin, slice(None), joints, "upper arm", side, 4)
        segments[f"forearm_{side}"] = _measure_limb(skin, slice(None), joints, "forearm", side, 0)
        is_leg = is_off_arms & (
            (skin.points[:, 0] - compute_leg_midline(joints, skin.points[:, 1])) * sign > 0
        )
        hip, knee = joints[f"hip_{side}"], joints[f"knee_{side}"]
        from_crotch = joints | {f"hip_{side}": knee + (hip - knee) * (crotch - knee[1]) / (hip[1] - knee[1])}
        segments[f"thigh_{side}"] = _measure_limb(skin, is_leg, from_crotch, "thigh", side, 1)
        segments[f"calf_{side}"] = _measure_limb(skin, is_leg, joints, "calf", side, 0)
    return BodyMeasurements(segments, joints, crotch)


def compute_leg_midline(joints: Joints, heights: np.ndarray) -> np.ndarray:
    return _interpolate_polyline(
        np.array([compute_joint_midpoint(joints, name) for name in ("ankle", "knee", "hip")]), heights
    )[:, 0]


def _interpolate_polyline(corners: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Return the points at `heights` on the ascending polyline `corners` (n, 3)."""
    return np.column_stack([np.interp(heights, corners[:, 1], axis) for axis in corners.T])


def _measure_limb(
    skin: BodyCollider,
    selection: np.ndarray | slice,
    joints: Joints,
    bone: str,
    side: str,
    skipped_slice_count: int,
) -> BodySegment:
    """Measure one limb bone, except its first `skipped_slice_count` slices and its last, at the hand or
    foot.
    """
    start, end = (joints[f"{name}_{side}"] for name in _BONES[bone])
    first, last = (get_mannequin_joints()[f"{name}_{side}"] for name in _BONES[bone])
    direction = normalize_vectors(last - first)
    lateral = normalize_vectors(np.cross(direction, (0, 0, 1)))
    axes = Rotation.align_vectors(end - start, direction)[0].apply(
        [lateral, np.cross(direction, lateral), direction]
    )
    levels = np.linspace(0, compute_lengths(end - start), _LIMB_SLICES + 1)
    ray_origins = (skin.project_inside(start + np.outer(levels, axes[2])) - start) @ axes[:2].T
    points, normals = (skin.points[selection] - start) @ axes.T, skin.normals[selection] @ axes.T
    for _ in range(2):  # the second pass casts rays from the centres that the first has found
        sections = sample_cross_sections(points, normals, levels, ray_origins)
        sections[:skipped_slice_count] = sections[-1] = np.nan
        distances = compute_lengths(sections - ray_origins[:, None])
        if (is_hit := np.isfinite(distances)).any():
            # Rays that leave through a gap in the limb's skin hit another part of the body.
            sections[distances > 2 * np.median(distances[is_hit])] = np.nan
        segment = fit_convex_sections(bone, start, axes, levels, sections)
        ray_origins = segment.centres
    return segment


def _select_arm_points(skin: BodyCollider, joints: Joints, side: str) -> np.ndarray:
    is_arm = np.zeros(len(skin.points), bool)
    for bone, skipped_slice_count in (("upper arm", 4), ("forearm", 0)):
        segment = _measure_limb(skin, slice(None), joints, bone, side, skipped_slice_count)
        to_local, length = segment.to_local(skin.points), segment.levels[-1]
        outward = np.einsum("ni,ni->n", to_local[:, :2], skin.normals @ segment.axes[:2].T) > 0
        within = (to_local[:, 2] > 0) & (to_local[:, 2] < 1.1 * length)
        is_arm |= within & outward & (compute_lengths(to_local[:, :2]) < 1.4 * segment.radii.max())
    return is_arm | (compute_lengths(to_local - (0, 0, length + 0.1)) < 0.12)  # the hand


def _measure_crotch_height(skin: BodyCollider, joints: Joints) -> float:
    """Return the greatest height at which cloth fits between the legs."""
    knees, hips = compute_joint_midpoint(joints, "knee"), compute_joint_midpoint(joints, "hip")
    lowest, highest = knees[1] + 0.3 * (hips[1] - knees[1]), hips[1] + 0.03
    x, y, z = skin.points.T
    is_obstructing = (np.abs(x - compute_leg_midline(joints, y)) < _MIN_LEG_GAP) & (np.abs(z - hips[2]) < 0.1)
    return float(y[is_obstructing & (y > lowest)].min(initial=highest))


def _measure_landmark_heights(skin: BodyCollider, joints: Joints, crotch: float) -> np.ndarray:
    ankle, knee, hip, shoulder = (
        compute_joint_midpoint(joints, name)[1] for name in ("ankle", "knee", "hip", "shoulder")
    )
    # Rigs disagree on where hips are; some have them below the pelvis.
    hip = max(hip, crotch + 0.15 * (shoulder - crotch))
    rises = np.arange(0.01, 0.1, 0.004)
    tops = []
    for side in SIDES:
        inside = skin.contains(joints[f"shoulder_{side}"] * (0.85, 1, 1) + np.outer(rises, (0, 1, 0)))
        arm = np.median(_measure_limb(skin, slice(None), joints, "upper arm", side, 4).radii)
        tops.append(shoulder + max(arm, 0 if inside.all() else rises[inside.argmin()]))
    top, crown = np.mean(tops), skin.points[:, 1].max()

    levels = top + np.linspace(0.01, max(0.4 * (crown - top), 0.02), 12)
    ray_origins = np.tile(compute_joint_midpoint(joints, "shoulder")[[2, 0]], (len(levels), 1))
    sections = sample_cross_sections(
        skin.points @ _TRUNK_AXES.T, skin.normals @ _TRUNK_AXES.T, levels, ray_origins
    )
    girths = np.nan_to_num(compute_lengths(sections - ray_origins[:, None]), nan=0.2).mean(axis=1)
    neck = levels[girths < 1.2 * girths.min()].max()
    return np.array([ankle, knee, crotch, hip, shoulder, top, neck, max(crown, neck + 0.02)])


def _measure_trunk(
    skin: BodyCollider, selection: np.ndarray, joints: Joints, landmark_heights: np.ndarray
) -> BodySegment:
    """Measure the trunk from the ankles to the crown.

    Below the hips it encloses both legs, as a skirt does.
    """
    levels = np.interp(np.arange(sum(_TRUNK_SLICES) + 1), np.cumsum((0, *_TRUNK_SLICES)), landmark_heights)
    points, normals = skin.points[selection] @ _TRUNK_AXES.T, skin.normals[selection] @ _TRUNK_AXES.T
    sections = []
    for side in SIDES:
        leg = [joints[f"{name}_{side}"] for name in ("ankle", "knee", "hip")]
        ray_origins = _interpolate_polyline(np.array(leg), levels)
        ray_origins[_HIP:] = _interpolate_polyline(
            np.array([compute_joint_midpoint(joints, "hip"), compute_joint_midpoint(joints, "shoulder")]),
            levels[_HIP:],
        )
        sections.append(
            sample_cross_sections(points, normals, levels, skin.project_inside(ray_origins)[:, [2, 0]])
        )
    merged_sections = np.concatenate(sections, axis=1)
    # At chest height, anything wider than both the ribs and the shoulders is an arm or hair.
    ribs = np.nan_to_num(np.abs(merged_sections[_CHEST - 2 : _CHEST, :, 1])).max()
    chest = merged_sections[_CHEST : _NECK + 1]
    chest[np.abs(chest[..., 1]) > max(ribs, abs(joints["shoulder_l"][0]))] = np.nan
    # The feet, and the nearly horizontal shoulders and crown, give no usable girth.
    merged_sections[:2] = merged_sections[_SHOULDER:_NECK] = merged_sections[-1] = np.nan
    body = fit_convex_sections(
        "trunk", np.zeros(3), _TRUNK_AXES, levels[: _NECK + 1], merged_sections[: _NECK + 1], _HIP + 3
    )
    # Fitted together with the trunk, a large head would widen the neck.
    head = fit_convex_sections("head", np.zeros(3), _TRUNK_AXES, levels[_NECK:], merged_sections[_NECK:])
    centres, radii = np.vstack([body.centres, head.centres[1:]]), np.vstack([body.radii, head.radii[1:]])
    return BodySegment(np.zeros(3), _TRUNK_AXES, levels, centres, radii)


def _move_shoulder_outward(joints: dict[str, np.ndarray], side: str, trunk: BodySegment) -> None:
    """Move the shoulder in `joints` out to the side of the trunk, where a sleeve starts."""
    shoulder, elbow = joints[f"shoulder_{side}"], joints[f"elbow_{side}"]
    half_width = trunk.radii[_CHEST, SECTOR_COUNT // 4 :: SECTOR_COUNT // 2].mean()
    fraction = (0.95 * half_width - abs(shoulder[0])) / max(abs(elbow[0] - shoulder[0]), 1e-6)
    joints[f"shoulder_{side}"] = shoulder + np.clip(fraction, 0, 0.5) * (elbow - shoulder) * (1, 0, 0)
