"""A character in any units and placement, and its canonical frame: upright, facing +Z, mannequin-high."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from backend.body.mannequin import load_mannequin
from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_lengths, normalize_vectors, validate_mesh
from backend.limits import MAX_CHARACTER_TRIANGLES

JOINT_NAMES = tuple(
    f"{joint}_{side}" for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle") for side in "lr"
)

Joints = Mapping[str, np.ndarray]  # from the keys in `JOINT_NAMES` to (3,) positions

_SNAP_COSINE = np.cos(np.radians(8))
_MIN_TOE_LENGTH = (
    0.04  # feet that extend this much farther behind the ankles than ahead of them point backwards
)
_MIN_UPRIGHT_COSINE = np.cos(np.radians(35))
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))


class Skeleton(NamedTuple):
    """The node hierarchy of a glTF file, which a garment repeats so that the same animations move it."""

    names: list[str | None]
    parents: list[int]  # -1 for a root
    matrices: np.ndarray  # (nodes, 4, 4) in world space, in the rest pose
    joints: list[int]  # the node of each of the rig's bones
    source_nodes: list[int]  # each node's index in the file


@dataclass(frozen=True)
class Rig:
    bones: tuple[str, ...]
    heads: np.ndarray  # (bones, 3), in the frame of the mesh
    weights: sparse.csr_array  # (vertices, bones)
    skeleton: Skeleton | None = None


@dataclass(frozen=True)
class Character:
    mesh: Mesh  # may have several parts, and be open or self-intersecting
    rig: Rig | None = None
    joints: Joints = field(default_factory=dict)  # override the joints found from the rig or the shape

    def __post_init__(self) -> None:
        validate_mesh("The character", self.mesh, MAX_CHARACTER_TRIANGLES)
        for name, position in self.joints.items():
            if name not in JOINT_NAMES:
                raise SurfdError(f"There is no joint {name!r}; the joints are {', '.join(JOINT_NAMES)}.")
            if np.shape(position) != (3,) or not np.isfinite(position).all():
                raise SurfdError(f"The joint {name} must be three finite numbers, got {position}.")
        if rig := self.rig:
            shapes = (len(rig.bones), 3), (len(self.mesh.vertices), len(rig.bones))
            is_finite = np.isfinite(rig.heads).all() and np.isfinite(rig.weights.data).all()
            if (rig.heads.shape, rig.weights.shape) != shapes or not is_finite:
                raise SurfdError(
                    f"The rig needs finite heads of shape {shapes[0]} and weights of shape {shapes[1]}."
                )


def get_opposite_joint(joint: str) -> str:
    return joint[:-1] + ("r" if joint.endswith("l") else "l")


@dataclass(frozen=True)
class CanonicalFrame:
    origin: np.ndarray
    axes: np.ndarray  # rows: the character's left, up and front
    scale: float  # character units per metre on the mannequin

    def to_canonical(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.axes.T / self.scale

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes * self.scale + self.origin


def compute_canonical_frame(mesh: Mesh, joints: Joints) -> tuple[CanonicalFrame, dict[str, np.ndarray]]:
    """Return the character's canonical frame, and `joints` transformed into it."""
    hips = compute_joint_midpoint(joints, "hip")
    lateral = joints["shoulder_l"] - joints["shoulder_r"] + joints["hip_l"] - joints["hip_r"]
    up = compute_joint_midpoint(joints, "shoulder") - compute_joint_midpoint(joints, "ankle")
    axes = compute_upright_axes(snap_to_axis(normalize_vectors(lateral)), snap_to_axis(normalize_vectors(up)))
    corners = mesh.vertices[mesh.faces]
    heights = (corners - hips) @ axes[1]
    scale = np.ptp(heights) / load_mannequin().mesh.vertices[:, 1].max()
    if not scale > 0 or not axes[2].any():
        raise SurfdError("The character's joints do not outline a body. Correct their positions.")
    frame = CanonicalFrame(hips + heights.min() * axes[1], axes, scale)
    canonical_joints = {name: frame.to_canonical(joints[name]) for name in JOINT_NAMES}
    _validate_humanoid(canonical_joints)

    # A mirrored rig labels its right side as left, but the feet always point forward.
    feet = frame.to_canonical(corners[heights - heights.min() < 0.04 * scale]) - canonical_joints["ankle_l"]
    feet = feet[(np.abs(feet[:, 0]) < 0.08) & (np.abs(feet[:, 2]) < 0.3), 2]
    if feet.max(initial=0) + feet.min(initial=0) < -_MIN_TOE_LENGTH:
        frame = CanonicalFrame(frame.origin, axes * np.array([[-1], [1], [-1]]), scale)
        canonical_joints = {
            name: frame.to_canonical(joints[get_opposite_joint(name)]) for name in JOINT_NAMES
        }
    return frame, canonical_joints


def compute_joint_midpoint(joints: Joints, name: str) -> np.ndarray:
    return (joints[f"{name}_l"] + joints[f"{name}_r"]) / 2


def compute_upright_axes(lateral: np.ndarray, up: np.ndarray) -> np.ndarray:
    front = normalize_vectors(np.cross(lateral, up))
    return np.array([np.cross(up, front), up, front])


def snap_to_axis(direction: np.ndarray) -> np.ndarray:
    """Return the world axis within 8° of the unit `direction`, if any, so that skirts hang vertically."""
    return direction.round() if np.abs(direction).max() > _SNAP_COSINE else direction


def _validate_humanoid(joints: Joints) -> None:
    for side in "lr":
        for upper, lower in _LIMBS:
            if not 0.02 < compute_lengths(joints[f"{upper}_{side}"] - joints[f"{lower}_{side}"]) < 1:
                raise SurfdError(
                    f"The joints {upper}_{side} and {lower}_{side} cannot be the ends of one limb."
                )
        chain = np.array([joints[f"{name}_{side}"] for name in ("ankle", "knee", "hip", "shoulder")])
        if (
            normalize_vectors(np.diff(chain, axis=0))[:, 1].min() < _MIN_UPRIGHT_COSINE
            or chain[0, 1] < -0.2
            or chain[-1, 1] > 1.8
        ):
            raise SurfdError(
                "The character must stand, with shoulders over hips, knees and ankles. "
                "Change its rest pose, or move its joints."
            )
