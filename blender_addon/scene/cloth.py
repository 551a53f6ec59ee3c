"""Cloth and collision settings under which a fine, close-fitting garment keeps its drape."""

from types import SimpleNamespace

import bpy
import numpy as np

from . import attributes, modifiers
from .meshes import read_triangles

PIN_GROUP, ARMPIT_GROUP = "Pin", "Armpits"
# Blender's cloth counts time in frames, so its masses are not kilograms. These hang like light cotton.
REFERENCE_EDGE, VERTEX_MASS, GRAVITY = 0.012, 0.12, 9.81
DAMPING, BENDING_DAMPING = 5.0, 0.5
# Garments start 3 mm or more off the skin. A wider margin would fling them off in the first frame.
SKIN_MARGIN = 0.0015
# On a rig, the skin of a shoulder stretches as the arm comes down. Inelastic cloth penetrates it.
SKINNED_TENSION, SKINNED_MARGIN = 0.3, 0.0008


def find_cloth(obj: bpy.types.Object) -> bpy.types.Modifier | None:
    return modifiers.find_modifier(obj, "CLOTH")


def get_collision_margin(obj: bpy.types.Object) -> float:
    """Return the collision distance, which is smaller on a rig so that cloth fits into the body's creases."""
    return SKINNED_MARGIN if modifiers.find_modifier(obj, "ARMATURE") else SKIN_MARGIN


def make_collider(obj: bpy.types.Object, scale: float = 1.0) -> None:
    if obj.is_editable and not modifiers.find_modifier(obj, "COLLISION"):
        if find_cloth(obj):
            modifiers.ensure_modifier(obj, "COLLISION")
        else:
            obj.modifiers.new("Collision", "COLLISION")  # last, on the skin as it is seen
        obj.collision.thickness_outer = get_collision_margin(obj) * scale
        obj.collision.cloth_friction = 3
        # A single-sided collider would push the cloth into a mirrored or inside-out body.
        obj.collision.use_culling = find_cloth(obj) is not None or _is_facing_outward(obj)


def _is_facing_outward(obj: bpy.types.Object) -> bool:
    vertices, faces = read_triangles(obj.data)
    volume = np.linalg.det(vertices[faces] - vertices.mean(axis=0)).sum() if len(faces) else 0
    return bool(volume * obj.matrix_world.determinant() > 0)


def add_cloth(obj: bpy.types.Object, scene: bpy.types.Scene) -> bpy.types.Modifier:
    modifier = modifiers.ensure_modifier(obj, "CLOTH")
    modifier.point_cache.frame_start = scene.frame_start
    modifier.point_cache.frame_end = scene.frame_end
    modifier.collision_settings.use_self_collision = True
    # At the default of 2, the weight of a long skirt drags the bodice through the chest.
    modifier.collision_settings.collision_quality = 6
    if modifiers.find_modifier(obj, "ARMATURE"):
        prepare_for_motion(modifier)
    assign_groups(obj)
    return modifier


def assign_groups(obj: bpy.types.Object) -> None:
    if modifier := find_cloth(obj):
        modifier.settings.vertex_group_mass = attributes.find_group_name(obj, PIN_GROUP)
        modifier.collision_settings.vertex_group_self_collisions = attributes.find_group_name(
            obj, ARMPIT_GROUP
        )


def prepare_for_motion(modifier: bpy.types.Modifier) -> None:
    """At the default of 5 steps a frame, a swinging leg stretches the cloth that it hits."""
    modifier.settings.quality, modifier.collision_settings.collision_quality = 16, 2


def tune_cloth(
    modifier: bpy.types.Modifier, fabric: SimpleNamespace, edge_length: float, scale: float, gravity: float
) -> None:
    """Makes the fabric hang alike at any density and scale.

    `edge_length` is in the mannequin's metres, each of which is `scale` long in the world.
    """
    # A vertex carries cloth in proportion to the edge squared, but Blender softens longer springs.
    coarseness = edge_length / REFERENCE_EDGE
    settings = modifier.settings
    settings.mass = VERTEX_MASS * fabric.weight * coarseness / scale
    settings.air_damping = fabric.air * coarseness / scale
    settings.effector_weights.gravity = scale * GRAVITY / (gravity or GRAVITY)
    tension = fabric.tension * (
        SKINNED_TENSION if modifiers.find_modifier(modifier.id_data, "ARMATURE") else 1
    )
    settings.tension_stiffness = settings.compression_stiffness = settings.shear_stiffness = tension
    settings.tension_damping = settings.compression_damping = settings.shear_damping = (
        DAMPING / coarseness / scale
    )
    settings.bending_stiffness = fabric.bending / coarseness**3 / scale
    settings.bending_damping = BENDING_DAMPING / coarseness**3 / scale
    modifier.collision_settings.distance_min = get_collision_margin(modifier.id_data) * scale
    modifier.collision_settings.self_distance_min = edge_length / 10 * scale
