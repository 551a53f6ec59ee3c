"""Reading the artist's character, in its rest pose and in the world's frame."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Vector

from ..errors import AddonError
from . import masks
from .body import check_dressable, find_armature, get_garment_parent, list_skin_meshes
from .meshes import Triangles, read_triangles, transform_points
from .queries import find_by_uid, get_uid

MARKER_PROPERTY = "surfd_joint"  # the custom property that makes an empty stand for a joint
INFLUENCE = np.dtype([("vertex", "<i4"), ("bone", "<i4"), ("weight", "<f4")])


class CharacterData(NamedTuple):
    mesh: Triangles
    bones: list[str]  # empty without a rig
    heads: np.ndarray
    influences: np.ndarray  # of INFLUENCE
    joints: dict[str, np.ndarray]  # those placed by hand


def capture_character(
    scene: bpy.types.Scene, character: bpy.types.Object, excluded: bpy.types.Object | None = None
) -> CharacterData:
    """`excluded` is a garment that is not yet marked as one."""
    check_dressable(character)
    armature, parts = (
        find_armature(character),
        [part for part in list_skin_meshes(character) if part != excluded],
    )
    if not parts:
        raise AddonError(f"'{character.name}' is the character itself. Select the garment.")
    for part in (*parts, *get_garment_parent(character).children):
        masks.remove_mask(part)  # it would leave holes in the skin, and a new garment or bake outdates it
    bones = list(armature.data.bones) if armature else []
    numbers = {bone.name: number for number, bone in enumerate(bones) if bone.use_deform}
    vertices, faces, influences, count = [], [], [], 0
    with use_rest_pose(armature), bpy.context.temp_override(scene=scene):
        depsgraph = bpy.context.evaluated_depsgraph_get()
        for part in parts:
            seen = part.evaluated_get(depsgraph)
            own = read_triangles(seen.data)
            vertices.append(transform_points(own.vertices, seen.matrix_world))
            # A mirroring transform turns the faces inside out.
            faces.append(count + (own.faces[:, ::-1] if seen.matrix_world.is_negative else own.faces))
            influences.append(read_influences(seen, numbers, count))
            count += len(own.vertices)
        heads = np.array([bone.head_local for bone in bones]).reshape(-1, 3)
        heads = transform_points(heads, armature.matrix_world) if armature else heads
        joints = {
            name: np.array(empty.matrix_world.translation) for name, empty in find_markers(character).items()
        }
    mesh = Triangles(np.concatenate(vertices), np.concatenate(faces))
    return CharacterData(mesh, [bone.name for bone in bones], heads, np.concatenate(influences), joints)


def read_influences(part: bpy.types.Object, numbers: Mapping[str, int], first: int) -> np.ndarray:
    if part.parent_type == "BONE" and part.parent_bone in numbers:
        rows = [(first + index, numbers[part.parent_bone], 1.0) for index in range(len(part.data.vertices))]
    elif bones := {group.index: numbers[group.name] for group in part.vertex_groups if group.name in numbers}:
        rows = [
            (index, bones[member.group], member.weight)
            for index, vertex in enumerate(part.data.vertices, first)
            for member in vertex.groups
            if member.group in bones
        ]
    else:
        rows = []
    return np.array(rows, INFLUENCE)


@contextmanager
def use_rest_pose(armature: bpy.types.Object | None) -> Iterator[None]:
    posed = get_uid(armature.data) if armature and armature.data.pose_position == "POSE" else None
    if data := find_by_uid(bpy.data.armatures, posed):
        data.pose_position = "REST"
    try:
        yield
    finally:
        if data := find_by_uid(bpy.data.armatures, posed):
            data.pose_position = "POSE"


def find_markers(character: bpy.types.Object) -> dict[str, bpy.types.Object]:
    return {
        child[MARKER_PROPERTY]: child
        for child in character.children
        if MARKER_PROPERTY in child and child.users_scene
    }


def add_markers(
    scene: bpy.types.Scene, character: bpy.types.Object, joints: Mapping[str, np.ndarray]
) -> None:
    """Add an empty for each joint that has no marker."""
    size = 0.02 * float(np.ptp(list(joints.values()), axis=0).max())
    for name in joints.keys() - find_markers(character).keys():
        empty = bpy.data.objects.new(name, None)
        empty[MARKER_PROPERTY] = name
        empty.empty_display_type, empty.empty_display_size = "SPHERE", size
        empty.show_name = empty.show_in_front = True
        empty.parent, empty.matrix_parent_inverse = character, character.matrix_world.inverted_safe()
        empty.location = Vector(joints[name])
        scene.collection.objects.link(empty)
