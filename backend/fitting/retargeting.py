"""Retargeting of a garment to another body by skeleton and girth, with clearance for lowered arms."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from backend.body.character import Joints, Rig
from backend.body.measurements import SIDES, BodyMeasurements
from backend.body.segments import SECTOR_COUNT, map_between_segments
from backend.garment.asset import SkinWeights
from backend.garment.regions import Regions
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_lengths, normalize_vectors, smoothstep
from backend.geometry.topology import build_vertex_adjacency, compute_vertex_normals

_LOWERED_ARM_ANGLE = np.radians(25)  # of a lowered arm, from the vertical
_CLEARANCE_PER_RADIAN, _CLEARANCE_PER_RISE = (
    0.01,
    0.45,
)  # per radian of rotation, and per metre that the skin rises
_MAX_CLEARANCE, _MAX_LIFT, _MAX_ARMHOLE_DROP = 0.035, 0.016, 0.1
_LIFT_RISE_RANGE = (0.015, 0.035)
_MIN_ARM_GAP = 0.015  # between arm and trunk, for two layers of cloth
_SMOOTHING_RADIUS = 0.03
_ARM_PIN_FACTOR = 0.45
# On the mannequin.
_SHOULDER_REGION, _SHOULDER_TOP_REGION = (0.18, 1.36, 0.22), (0.15, 1.42, 0.14)  # x, y and radius
_ARMPIT_LEVELS = (1.18, 1.34)
_MIN_SLEEVE_LENGTH = 0.04

_TIGHT_RADIUS, _SEAM_RADIUS, _LOOSE_RADIUS = 0.015, 0.1, 0.25  # smoothing radii in metres
_LOOSE_GAP = 0.025  # the gap above which cloth no longer follows the skin
_JOINT_BLEND_LENGTH = 0.06  # half the length over which adjacent bones are blended


class ArmClearance(NamedTuple):
    bones: np.ndarray  # (bones,) whether each bone of the rig moves with the arm
    clearance: float  # extra distance from the skin around the shoulder
    lift: float  # further distance on top of the shoulder
    separation_point: np.ndarray  # (3,) midpoint of the lowest contact between the lowered arm and the trunk
    down: np.ndarray  # (3,) direction from the armpit that bisects arm and trunk


def measure_arm(
    skin: Mesh, rig: Rig, joints: Joints, measurements: BodyMeasurements, side: str
) -> ArmClearance:
    """Measure what lowering one arm does. All inputs are in the canonical frame; `joints` are the rig's
    pivots.
    """
    sign, shoulder = SIDES[side], joints[f"shoulder_{side}"]
    abduction = np.arccos(-normalize_vectors(joints[f"elbow_{side}"] - shoulder)[1])
    lowering_angle = max(abduction - _LOWERED_ARM_ANGLE, 0)
    rotation = Rotation.from_rotvec((0, 0, -sign * lowering_angle)).as_matrix()

    out, up, _ = ((rig.heads - shoulder) * (sign, 1, 1)).T
    bones = (out > -0.02) & (up > -0.35) & (up < 0.1)
    # Some rigs rotate half the chest with the arm, which raises it.
    offsets = skin.vertices - shoulder
    rises = (rig.weights @ bones.astype(float)) * (offsets @ rotation[1] - offsets[:, 1])
    rise = rises[offsets[:, 1] > 0].max(initial=0)
    clearance = min(_CLEARANCE_PER_RADIAN * lowering_angle + _CLEARANCE_PER_RISE * rise, _MAX_CLEARANCE)
    arm, trunk = measurements.segments[f"upper arm_{side}"], measurements.segments["trunk"]
    # On a very short arm, a larger offset would fold over the sleeve.
    lift = min(np.interp(rise, _LIFT_RISE_RANGE, (0, _MAX_LIFT)), max(arm.levels[-1] / 3 - clearance, 0))

    steps = np.linspace(0, arm.levels[-1], 40)
    girths = np.interp(steps, arm.levels, arm.radii.mean(axis=1))
    below = (-sign * np.cos(abduction), -np.sin(abduction), 0)
    underside = arm.origin + np.outer(steps, arm.axes[2]) + np.outer(girths, below)
    lowered = shoulder + (underside - shoulder) @ rotation.T
    half_widths = np.interp(
        lowered[:, 1], trunk.levels, trunk.radii[:, SECTOR_COUNT // 4 :: SECTOR_COUNT // 2].mean(axis=1)
    )
    last = np.flatnonzero(sign * lowered[:, 0] < half_widths + _MIN_ARM_GAP).max(initial=0)
    separation_point = (underside[last] + (sign * half_widths[last], *lowered[last, 1:])) / 2
    down = np.array([sign * np.sin(abduction / 2), -np.cos(abduction / 2), 0])
    return ArmClearance(bones, clearance, lift, separation_point, down)


def add_arm_clearance(mesh: Mesh, canonical: Mesh, regions: Regions, arms: dict[str, ArmClearance]) -> Mesh:
    """Widen the cloth around each shoulder, and lower the armhole to where the arm leaves the trunk."""
    smoother = LaplacianSmoother(mesh, _SMOOTHING_RADIUS)
    outward = normalize_vectors(smoother(compute_vertex_normals(mesh)))
    x, y, _ = canonical.vertices.T
    clearances, drops = np.zeros(len(x)), np.zeros_like(mesh.vertices)
    for side, sign in SIDES.items():
        arm, side_vertices = arms[side], np.flatnonzero((x * sign > 0) & (y.clip(*_ARMPIT_LEVELS) == y))
        if not len(side_vertices):
            continue
        down, strap_lift = np.array([0.0, -1, 0]), 2 * arm.lift  # straps rise with the shoulder
        if regions.sleeve[x * sign > 0].max() > _MIN_SLEEVE_LENGTH:
            for clearance, (out, up, radius) in (
                (arm.clearance, _SHOULDER_REGION),
                (arm.lift, _SHOULDER_TOP_REGION),
            ):
                clearances += clearance * smoothstep(1.5 * (1 - np.hypot(x * sign - out, y - up) / radius))
            down, strap_lift = arm.down, 0
        # Where the side seam meets the armhole.
        armpit = mesh.vertices[
            side_vertices[np.argmin(np.hypot(regions.sleeve, regions.front)[side_vertices])]
        ]
        drop = np.clip((arm.separation_point - armpit) @ down, 0, _MAX_ARMHOLE_DROP) + strap_lift
        drops += np.outer(
            drop * _compute_gusset_weights(mesh.vertices - armpit, down, 0.06 + 1.5 * drop), down
        )

    # Cloth with clearance spans the body's concavities; otherwise it would reproduce the muscles.
    vertices = mesh.vertices + smoother(clearances[:, None]) * outward + drops
    looseness = smoothstep((clearances + compute_lengths(drops)) / 0.015)
    for _ in range(2):
        outward = normalize_vectors(smoother(compute_vertex_normals(Mesh(vertices, mesh.faces))))
        concavities = np.einsum("ni,ni->n", smoother(vertices) - vertices, outward).clip(0)
        vertices = vertices + (looseness * concavities)[:, None] * outward
    return Mesh(vertices, mesh.faces)


def attenuate_arm_pins(pins: np.ndarray, weights: SkinWeights, arms: dict[str, ArmClearance]) -> np.ndarray:
    """Reduce `pins` where the cloth follows an arm, because both arms together would tear the neckline."""
    on_arms = (weights.shares * (arms["l"].bones | arms["r"].bones)[weights.bones]).sum(axis=1)
    return (pins * np.interp(on_arms, (0.02, 0.25), (1, _ARM_PIN_FACTOR))).astype(np.float32)


def _compute_gusset_weights(offsets: np.ndarray, down: np.ndarray, radius: float) -> np.ndarray:
    """Return weights of 1 in the armpit, which fall off fastest towards the shoulder."""
    along = offsets @ down
    across = (offsets - np.outer(along, down)) * (1.2, 1.2, 0.5)
    return smoothstep(1 - np.hypot(np.where(along > 0, 0.6, 1.6) * along, compute_lengths(across)) / radius)


def retarget_garment(
    garment: Mesh,
    regions: Regions,
    gaps: np.ndarray,
    source: BodyMeasurements,
    measurements: BodyMeasurements,
    ease: np.ndarray,
) -> np.ndarray:
    """Return the (n, 3) vertices on the target body. `ease` is added to `gaps`, their distances from the
    skin.
    """
    adjacency, weights = build_vertex_adjacency(garment), _compute_segment_weights(garment, regions, source)
    positions, detail = np.zeros_like(garment.vertices), np.zeros_like(garment.vertices)
    for name, weight in weights.items():
        if weight.max() > 1e-4:
            length_only, fitted = map_between_segments(
                garment.vertices, source.segments[name], measurements.segments[name], ease
            )
            positions += weight[:, None] * fitted
            edges = (adjacency * weight + adjacency * weight[:, None]) / 2
            detail += edges.sum(axis=1)[:, None] * length_only - edges @ length_only
    # Loose cloth keeps its shape, as does cloth between trunk and limb, where the mappings disagree.
    radii = _TIGHT_RADIUS * np.exp(np.minimum(gaps / _LOOSE_GAP, 10)) + _SEAM_RADIUS * 4 * weights[
        "trunk"
    ] * (1 - weights["trunk"])
    return LaplacianSmoother(garment, np.minimum(radii, _LOOSE_RADIUS))(positions, detail)


def _compute_segment_weights(
    garment: Mesh, regions: Regions, source: BodyMeasurements
) -> dict[str, np.ndarray]:
    x, y, _ = garment.vertices.T
    limbs = {}
    for side, sign in SIDES.items():
        limbs["upper arm", "forearm", side] = smoothstep(regions.sleeve / 0.1 + 0.5) * (x * sign > 0)
        down_leg = smoothstep((source.crotch + 0.06 - y) / 0.14) * regions.has_legs
        limbs["thigh", "calf", side] = down_leg * smoothstep(regions.left * sign / 0.03 + 0.5)
    smoothed = LaplacianSmoother(garment, 0.02)(np.column_stack(list(limbs.values())))
    weights = {"trunk": 1 - smoothed.sum(axis=1)}
    for (upper, lower, side), weight in zip(limbs, smoothed.T, strict=True):
        past_joint = source.segments[f"{lower}_{side}"].to_local(garment.vertices)[:, 2]
        lower_weight = smoothstep(past_joint / (2 * _JOINT_BLEND_LENGTH) + 0.5)
        weights |= {f"{upper}_{side}": weight * (1 - lower_weight), f"{lower}_{side}": weight * lower_weight}
    return weights
