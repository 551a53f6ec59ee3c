"""The body that wears the garments: the mannequin, or the artist's character."""

from collections.abc import Iterable, Mapping

import bpy
import numpy as np
from mathutils import Matrix

from ..client.bundle import CONSTANTS
from ..errors import AddonError
from . import cloth
from .correspondence import compute_heading, find_point_pairs
from .meshes import create_mesh, transform_points
from .queries import get_if_in_scene, is_garment

HELPER_PROPERTY = "surfd_game_mesh"  # marks a game mesh or a collider, which is not part of the character
UNUSED_PROPERTY = "surfd_unused"  # marks a mannequin that was hidden when its last garment left it
MANNEQUIN_HEIGHT = CONSTANTS["mannequin_height"]
BUILDS = CONSTANTS["builds"]
DEFAULT_BUILD = BUILDS[0]


def find_body(scene: bpy.types.Scene) -> bpy.types.Object | None:
    return get_if_in_scene(scene, scene.surfd.character) or get_if_in_scene(scene, scene.surfd.mannequin)


def adopt_selected_character(context: bpy.types.Context) -> None:
    """Make a selected rig, or a mesh that it deforms, the character of a scene that has no body yet."""
    active = context.view_layer.objects.active
    if find_body(context.scene) is None and active and active.select_get() and not is_garment(active):
        armature = active if active.type == "ARMATURE" else active.find_armature()
        if armature and list_skin_meshes(armature):
            context.scene.surfd.character = armature
        elif active.instance_collection and any(
            obj.type == "ARMATURE" for obj in active.instance_collection.all_objects
        ):
            context.scene.surfd.character = active


def check_dressable(character: bpy.types.Object) -> None:
    if list_skin_meshes(character):
        return
    if character.instance_collection:
        raise AddonError(
            f"'{character.name}' is a collection instance, whose meshes are not in the scene. Use Object > "
            "Library Override > Make, or Object > Apply > Make Instances Real, and choose its armature."
        )
    raise AddonError(f"'{character.name}' has no mesh to dress. Choose the character's mesh or armature.")


def hide_unused_mannequin(scene: bpy.types.Scene) -> None:
    """Hide the mannequin if a character has taken its role and it wears nothing."""
    mannequin = get_if_in_scene(scene, scene.surfd.mannequin)
    if mannequin and find_body(scene) != mannequin and not mannequin.children:
        set_mannequin_unused(mannequin, True)


def set_mannequin_unused(mannequin: bpy.types.Object, is_unused: bool) -> None:
    mannequin[UNUSED_PROPERTY] = mannequin.hide_viewport = mannequin.hide_render = is_unused


def add_mannequin(scene: bpy.types.Scene, build: str, arrays: Mapping[str, np.ndarray]) -> bpy.types.Object:
    mannequin = bpy.data.objects.new(
        "Mannequin", create_mesh("Mannequin", arrays["vertices"], arrays["faces"])
    )
    mannequin.matrix_world = get_default_frame(scene)
    scene.collection.objects.link(mannequin)
    cloth.make_collider(mannequin)
    scene.surfd.mannequin, scene.surfd.mannequin_build = mannequin, build
    return mannequin


def get_body_frame(scene: bpy.types.Scene) -> Matrix:
    """Return the matrix from mannequin space (metres, soles at the origin, facing -Y) to world space."""
    if character := get_if_in_scene(scene, scene.surfd.character):
        return compute_character_frame(character)
    mannequin = get_if_in_scene(scene, scene.surfd.mannequin)
    return mannequin.matrix_world.copy() if mannequin else get_default_frame(scene)


def get_default_frame(scene: bpy.types.Scene) -> Matrix:
    return Matrix.Translation(scene.cursor.location) @ Matrix.Scale(1 / scene.unit_settings.scale_length, 4)


def compute_character_frame(character: bpy.types.Object) -> Matrix:
    parts = list_skin_meshes(character) or [character]
    corners = np.concatenate(
        [transform_points(np.array(part.bound_box), part.matrix_world) for part in parts]
    )
    low, high = corners.min(axis=0), corners.max(axis=0)
    soles = ((low[0] + high[0]) / 2, (low[1] + high[1]) / 2, low[2])
    scale = Matrix.Scale(max(high[2] - low[2], 0.01) / MANNEQUIN_HEIGHT, 4)
    if (pairs := find_point_pairs(character, list_skin_meshes(character))) is None:
        return Matrix.Translation(soles) @ scale
    posed, mannequin = (each[pairs.is_trunk] for each in (pairs.posed, pairs.mannequin))
    frame = Matrix.Rotation(compute_heading(pairs), 4, "Z") @ scale
    x, y, _ = posed.mean(axis=0) - transform_points(mannequin.mean(axis=0), frame)
    return Matrix.Translation((x, y, low[2])) @ frame


def find_armature(body_object: bpy.types.Object) -> bpy.types.Object | None:
    for part in (body_object, *body_object.children_recursive):
        if armature := part if part.type == "ARMATURE" else part.find_armature():
            return armature
    return body_object.parent if body_object.parent_type == "BONE" else None


def get_garment_parent(body_object: bpy.types.Object) -> bpy.types.Object:
    """Return the object that the body's fitted garments are parented to."""
    return find_armature(body_object) or body_object


def list_skin_meshes(body_object: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the body's meshes, except garments, props and hidden objects."""
    armature = find_armature(body_object)

    def filter_skin_meshes(parts: Iterable[bpy.types.Object]) -> list[bpy.types.Object]:
        meshes = [
            part for part in parts if part.type == "MESH" and part.users_scene and HELPER_PROPERTY not in part
        ]
        return [part for part in meshes if not is_garment(part) and not cloth.find_cloth(part)]

    skinned = filter_skin_meshes(
        obj for obj in bpy.data.objects if armature and obj.find_armature() == armature
    )
    parts = skinned or filter_skin_meshes(
        (get_garment_parent(body_object), *get_garment_parent(body_object).children_recursive)
    )
    return list(filter(is_visible, parts)) or parts


def is_visible(obj: bpy.types.Object) -> bool:
    return any(obj.visible_get(view_layer=layer) for scene in obj.users_scene for layer in scene.view_layers)
