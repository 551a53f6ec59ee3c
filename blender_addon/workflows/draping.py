"""Letting a garment fall into place under Blender's own cloth simulation."""

from collections.abc import Callable

import bpy
import numpy as np

from ..client.tasks import Progress, Task
from ..errors import AddonError
from ..scene import cloth, garment
from ..scene.meshes import read_array
from ..scene.queries import find_by_uid, get_uid, is_garment
from ..session import session
from . import insertion


def drape_garment(scene: bpy.types.Scene, obj: bpy.types.Object) -> Task[str]:
    modifier, settings = cloth.find_cloth(obj), scene.surfd
    if not (modifier and modifier.show_viewport and obj.visible_get()):
        raise AddonError(f"'{obj.name}' is hidden or its cloth is off. Show it, and switch Cloth on.")
    if modifier.point_cache.is_baked:
        raise AddonError(f"'{obj.name}' has a baked simulation. Delete the bake to drape it again.")
    first, last = modifier.point_cache.frame_start, modifier.point_cache.frame_end
    frames = range(first, min(first + settings.drape_frames, last) + 1)
    if not settings.keep_drape:
        return play_frames(get_uid(scene), frames)
    if obj.mode != "OBJECT" or obj.data.shape_keys or not obj.data.is_editable:
        raise AddonError(
            f"'{obj.name}' is linked, in Edit Mode or has shape keys. Drape it with Keep Shape off."
        )
    return drape_and_keep(get_uid(scene), get_uid(obj), frames)


def play_frames(scene_id: int | None, frames: range) -> Task[str]:
    for frame_index, frame in enumerate(frames):
        yield Progress("Draping", frame_index / len(frames))
        require_block(bpy.data.scenes, scene_id).frame_set(frame)
    return ""


def drape_and_keep(scene_id: int | None, obj_id: int | None, frames: range) -> Task[str]:
    scene, obj = require_block(bpy.data.scenes, scene_id), require_block(bpy.data.objects, obj_id)
    frame = scene.frame_current
    # The Armature modifier poses the rest shape, so that shape must be found in the rest pose.
    with session.temporary_changes.apply(create_isolation_toggle(scene, obj)):
        try:
            yield from play_frames(scene_id, frames)
            obj = require_block(bpy.data.objects, obj_id)
            draped = read_array(
                obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices, "co", 3
            )
        finally:
            if scene := find_by_uid(bpy.data.scenes, scene_id):
                scene.frame_set(frame)
    if obj.mode != "OBJECT" or len(draped) != len(obj.data.vertices) or not np.isfinite(draped).all():
        raise AddonError(f"'{obj.name}' was changed while it fell, so its shape was left. Drape it again.")
    garment.set_draped_positions(obj, draped)
    insertion.push_undo("Surf-D Drape")
    return ""


def create_isolation_toggle(scene: bpy.types.Scene, obj: bpy.types.Object) -> Callable[[bool], None]:
    """Return a toggle for the rest pose, the other garments' cloth, and `obj`'s other modifiers."""
    armature = obj.find_armature()
    armature_id, pose_position = get_uid(armature), armature and armature.data.pose_position
    paused = [(get_uid(obj), m.name) for m in obj.modifiers if m.show_viewport and m.type != "CLOTH"]
    for other in scene.objects:
        if (
            other != obj
            and is_garment(other)
            and (modifier := cloth.find_cloth(other))
            and modifier.show_viewport
        ):
            paused.append((get_uid(other), modifier.name))

    def set_isolated(is_isolated: bool) -> None:
        if (rig := find_by_uid(bpy.data.objects, armature_id)) and rig.data.is_editable:
            rig.data.pose_position = "REST" if is_isolated else pose_position
        for owner_id, name in paused:
            if (owner := find_by_uid(bpy.data.objects, owner_id)) and name in owner.modifiers:
                owner.modifiers[name].show_viewport = not is_isolated

    return set_isolated


def require_block(blocks: bpy.types.bpy_prop_collection, uid: int | None) -> bpy.types.ID:
    if (block := find_by_uid(blocks, uid)) is None:
        raise AddonError("The garment or its scene was deleted during the drape.")
    return block
