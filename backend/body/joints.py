"""A character's limb joints: given explicitly, found in its rig, or estimated from its shape."""

import re
from functools import cache

import numpy as np
from scipy import sparse

from backend.body.character import (
    JOINT_NAMES,
    Character,
    Joints,
    Rig,
    compute_canonical_frame,
    get_opposite_joint,
)
from backend.body.landmarks import FEMALE
from backend.body.mannequin import load_mannequin
from backend.body.rig_structure import find_structural_joints
from backend.body.silhouette import estimate_joints
from backend.errors import SurfdError

# For each joint, the bones that start there, best first. "leg" is the shin in Mixamo and the thigh elsewhere.
_BONE_NAMES = {
    "shoulder": ("upperarm", "upperarm01", "uparm", "arm"),
    "elbow": ("forearm", "lowerarm", "lowerarm01", "elbow"),
    "wrist": ("wrist", "hand"),
    "hip": ("thigh", "upperleg", "upperleg01", "upleg", "leg"),
    "knee": ("shin", "calf", "lowerleg", "lowerleg01", "knee", "leg"),
    "ankle": ("ankle", "foot"),
}
_SIDES = {"l": "l", "left": "l", "r": "r", "right": "r"}
_PREFIX = re.compile(r"^(.*[:|]|mixamorig\d*_?|def[-_]|org-|j_bip_|bip0*1|cc_base_)", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def find_joints(character: Character) -> Joints:
    known = _get_known_joints(character)
    if all(name in known for name in JOINT_NAMES):
        return known
    structural = character.rig and find_structural_joints(character.mesh.vertices, character.rig)
    estimated = dict(structural or estimate_joints(character.mesh))
    mirrored = {name: estimated[get_opposite_joint(name)] for name in JOINT_NAMES}
    # The shape does not determine which side is the left; the known joints do.
    return (
        min(estimated, mirrored, key=lambda joints: sum(np.abs(joints[n] - known[n]).sum() for n in known))
        | known
    )


def suggest_joints(character: Character) -> Joints:
    """Return initial positions for manual editing. If none are found, they are the mannequin's, with Y up."""
    try:
        frame, joints = compute_canonical_frame(character.mesh, find_joints(character))
        return {name: frame.to_world(position) for name, position in joints.items()}
    except SurfdError:
        low, high = character.mesh.vertices.min(axis=0), character.mesh.vertices.max(axis=0)
        soles = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
        scale = (high[1] - low[1]) / load_mannequin().mesh.vertices[:, 1].max()
        return {
            name: soles + scale * position for name, position in get_mannequin_joints().items()
        } | _get_known_joints(character)


@cache
def get_mannequin_joints(build: str = FEMALE) -> Joints:
    mannequin = load_mannequin(build)
    return find_rig_joints(Rig(mannequin.bones, mannequin.heads, sparse.csr_array(mannequin.weights)))


def _get_known_joints(character: Character) -> dict[str, np.ndarray]:
    return (find_rig_joints(character.rig) if character.rig else {}) | dict(character.joints)


def find_rig_joints(rig: Rig) -> dict[str, np.ndarray]:
    """Return those of `JOINT_NAMES` that have a bone named as in Mixamo, Rigify, Unreal, VRM or MPFB."""
    # Of two bones with one name, such as a control and its deform bone, the one with more skin weight is
    # used.
    by_influence = np.argsort(rig.weights.sum(axis=0), kind="stable")
    unassigned = {_parse_bone_name(rig.bones[bone]): bone for bone in by_influence}
    joints = {}
    for side in "lr":
        for joint, names in _BONE_NAMES.items():
            if name := next((name for name in names if (name, side) in unassigned), None):
                joints[f"{joint}_{side}"] = rig.heads[unassigned.pop((name, side))]
    return joints


def _parse_bone_name(bone: str) -> tuple[str, str]:
    """Return a bone's base name and side: 'mixamorig:LeftUpLeg' gives ('upleg', 'l')."""
    words = [word.lower() for word in _WORD.findall(_PREFIX.sub("", bone))]
    side = next((_SIDES[word] for word in words if word in _SIDES), "")
    return "".join(word for word in words if word not in _SIDES), side
