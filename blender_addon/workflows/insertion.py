"""Insertion of results into a scene that may have changed in any way since the job began."""

from typing import NamedTuple

import bpy

from ..client.backend import Backend
from ..client.tasks import Progress, Task
from ..errors import AddonError
from ..scene import body, garment
from ..scene.queries import find_by_uid, is_gesturing, is_in_safe_mode, use_window
from ..session import session
from .requests import run_job


class InsertTarget(NamedTuple):
    """Data-blocks by their uid."""

    scene: int | None
    like: int | None = None  # a garment to share the placement of
    replace: int | None = None  # a garment to replace, unless it was edited or deleted


def fetch_mannequins(backend: Backend) -> Task[None]:
    for build in body.BUILDS:
        if build not in session.mannequins:
            session.mannequins[build] = yield from run_job(backend, {"kind": "mannequin", "build": build})


def wait_for_scene(insert_target: InsertTarget) -> Task[bpy.types.Scene]:
    """Return the target scene once no edit mode, modal operator or render is active."""
    while not is_in_safe_mode(bpy.context):
        yield Progress("Waiting for Object Mode", 1.0)
    while is_gesturing(bpy.context) or bpy.app.is_job_running("RENDER"):
        yield Progress("Waiting for Blender", 1.0)
    scene = find_by_uid(bpy.data.scenes, insert_target.scene)
    if scene is None:
        raise AddonError("The scene was deleted during the job. Start the job again.")
    return scene


def ensure_body(scene: bpy.types.Scene, build: str = body.DEFAULT_BUILD) -> bool:
    """Add the mannequin unless `scene` has a body, and return whether it was added."""
    missing = body.find_body(scene) is None
    if missing:
        body.add_mannequin(scene, build, session.mannequins[build])
    elif body.find_body(scene) == scene.surfd.mannequin and scene.surfd.mannequin.get(body.UNUSED_PROPERTY):
        body.set_mannequin_unused(scene.surfd.mannequin, False)
    return missing


def insert_garment(
    scene: bpy.types.Scene, result: garment.GarmentResult, insert_target: InsertTarget
) -> tuple[bpy.types.Object, str]:
    """Return the garment's object, and a note if the target was edited and therefore kept."""
    target = find_by_uid(scene.objects, insert_target.replace)
    like = target or find_by_uid(scene.objects, insert_target.like)
    if result.is_garment and not result.wearer and any(obj and obj.surfd.fitted for obj in (target, like)):
        ensure_body(scene, result.build)
    if target and target.mode == "OBJECT" and garment.is_replaceable(target):
        garment.replace_garment(scene, target, result)
        obj, note = target, ""
    else:
        if like is None and result.is_garment:
            ensure_body(scene, result.build)
        obj = garment.add_garment(scene, result, like)
        note = f"'{target.name}' has your edits, so it was kept. This is a new object." if target else ""
    body.hide_unused_mannequin(scene)
    if scene == bpy.context.scene:
        select_object(obj)
    return obj, note


def select_object(obj: bpy.types.Object) -> None:
    objects, settings = bpy.context.view_layer.objects, bpy.context.scene.surfd
    if objects.active and objects.active.mode != "OBJECT":
        return  # the artist is drawing or posing
    bpy.context.view_layer.update()
    if obj.name not in objects:
        return  # its collection is excluded
    if not (settings.use_sketch and settings.sketch_source == "OBJECTS"):
        for other in list(objects.selected):
            other.select_set(False)
    obj.select_set(True)
    objects.active = obj


def push_undo(name: str) -> None:
    """A timer has no operator to record its step."""
    with use_window():
        bpy.ops.ed.undo_push(message=name)


def describe_ignored(obj: bpy.types.Object) -> str:
    return f"Ignored in the prompt: {obj.surfd.ignored}." if obj.surfd.ignored else ""
