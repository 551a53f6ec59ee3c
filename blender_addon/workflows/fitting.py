"""Fitting garments to the artist's character, and helping the backend to find its joints."""

from collections.abc import Callable
from contextlib import suppress

import bpy
import numpy as np

from ..client.backend import Backend
from ..client.tasks import Task
from ..errors import AddonError
from ..scene import attributes, body, character, garment, outfit
from ..scene.correspondence import Measurement, find_point_pairs, measurements
from ..scene.garment import FitTarget, GarmentResult
from ..scene.meshes import Triangles, to_backend, to_blender
from ..scene.queries import find_by_uid, get_if_in_scene, get_uid, is_generated
from ..session import session
from . import insertion
from .insertion import InsertTarget
from .requests import encode_style, run_job
from .uploads import encode_character, encode_mesh, read_world_mesh


def find_target_character(scene: bpy.types.Scene, insert_target: InsertTarget) -> bpy.types.Object | None:
    """Return the character of the garment that is being replaced or varied, or else the chosen one."""
    source = find_by_uid(scene.objects, insert_target.replace) or find_by_uid(
        scene.objects, insert_target.like
    )
    wearer = get_if_in_scene(scene, source.parent) if source and source.surfd.fitted else None
    wearer = None if wearer == scene.surfd.mannequin else wearer
    return wearer or get_if_in_scene(scene, scene.surfd.character)


def find_wearer(
    scene: bpy.types.Scene, insert_target: InsertTarget, result: GarmentResult
) -> bpy.types.Object | None:
    """Return the target character, or the mannequin if `result` goes over others or has another build."""
    if character_object := find_target_character(scene, insert_target):
        return character_object
    mannequin = get_if_in_scene(scene, scene.surfd.mannequin)
    source = find_by_uid(scene.objects, insert_target.replace or insert_target.like)
    if mannequin is None or (source and not outfit.is_on_body(source)):
        return None
    inner_garments = outfit.list_inner_garments(scene, mannequin, result.layer)
    has_other_build = result.build != scene.surfd.mannequin_build
    return mannequin if has_other_build or any(obj != source for obj in inner_garments) else None


def find_build(backend: Backend, insert_target: InsertTarget) -> Task[str | None]:
    """Return the build of the target character or of the scene's mannequin, or None if it is unknown."""
    if (scene := find_by_uid(bpy.data.scenes, insert_target.scene)) is None:
        return None
    if (character_object := find_target_character(scene, insert_target)) is None:
        return str(scene.surfd.mannequin_build) if get_if_in_scene(scene, scene.surfd.mannequin) else None
    if (uid := get_uid(character_object)) not in measurements:
        yield from measure_character(backend, scene, character_object)
    return str(measurements[uid].arrays["build"]) if uid in measurements else None


def measure_character(
    backend: Backend, scene: bpy.types.Scene, character_object: bpy.types.Object
) -> Task[None]:
    """Store the character's build and its correspondence to the mannequin, if it can be measured."""
    with suppress(AddonError):  # the fit reports the cause
        uid, data = get_uid(character_object), character.capture_character(scene, character_object)
        request = {"kind": "measure", "character": (yield from backend.upload_asset(encode_character(data)))}
        arrays = yield from run_job(backend, request)
        measurements[uid] = Measurement(len(data.mesh.vertices), arrays)


def run_after_measuring(context: bpy.types.Context, create_task: Callable[[bpy.types.Context], Task]) -> Task:
    """Return the task of `create_task`, after measuring a character that is sketched on."""
    scene = context.scene
    character_object = get_if_in_scene(scene, scene.surfd.character)
    if not (scene.surfd.use_sketch and character_object) or find_point_pairs(
        character_object, body.list_skin_meshes(character_object)
    ):
        return create_task(context)

    def run_tasks() -> Task:
        yield from measure_character(session.get_backend(), scene, character_object)
        return (yield from create_task(bpy.context))

    return run_tasks()


def fit_result(
    backend: Backend,
    result: GarmentResult,
    scene: bpy.types.Scene,
    character_object: bpy.types.Object,
    excluded_id: int | None,
) -> Task[GarmentResult]:
    """Return `result` fitted over what `character_object` wears, except the garment `excluded_id`."""
    character_data, parent = (
        character.capture_character(scene, character_object),
        body.get_garment_parent(character_object),
    )
    target = FitTarget(get_uid(parent), parent.matrix_world.copy())
    character_id = get_uid(character_object)
    inner_garments = [
        obj
        for obj in outfit.list_inner_garments(scene, character_object, result.layer)
        if get_uid(obj) != excluded_id
    ]
    character_payload, over = (
        encode_character(character_data),
        [encode_mesh(read_world_mesh(obj)) for obj in inner_garments],
    )
    request = {
        "kind": "fit",
        "garment": encode_mesh(Triangles(to_blender(result.arrays["vertices"]), result.arrays["faces"])),
        "character": (yield from backend.upload_asset(character_payload)),
        "over": over,
        "style": encode_style(result.parameters),
        "category": str(result.arrays["category"]),
        "latent": result.arrays["latent"].tolist(),
        "model_id": str(result.arrays["model_id"]),
        "ease": round(result.parameters.ease, 6),
    }
    try:
        arrays = yield from run_job(backend, request)
    except AddonError as error:
        raise AddonError(f"{error} Use Place Joints." if "joint" in str(error) else str(error)) from error
    if (
        character_id in measurements
        and measurements[character_id].arrays["build"] != arrays["character_build"]
    ):
        del measurements[character_id]  # the artist has changed its shape
    identity = {name: result.arrays[name] for name in ("latent", "model_id", "category")}
    return GarmentResult(
        result.parameters, {**identity, **arrays, "bone_names": np.array(character_data.bones)}, target
    )


def fit_outer_layers(backend: Backend, inner: bpy.types.Object, insert_target: InsertTarget) -> Task[str]:
    """Refit the garments over `inner`, except edited or draped ones. Return a note on draped ones."""
    note = ""
    scene = find_by_uid(bpy.data.scenes, insert_target.scene)
    for outer in [
        get_uid(obj)
        for obj in outfit.list_outer_garments(scene, inner.parent, outfit.get_object_layer(inner))
    ]:
        obj = find_by_uid(scene.objects, outer)
        if obj and obj.surfd.is_draped:
            note = f"'{obj.name}' keeps its drape. Press Fit on it to make room for this garment."
        elif obj and obj.parent and is_generated(obj) and garment.is_replaceable(obj):
            result = yield from fit_result(backend, read_canonical_result(obj), scene, obj.parent, outer)
            scene = yield from insertion.wait_for_scene(insert_target)
            if (obj := find_by_uid(scene.objects, outer)) and garment.is_replaceable(obj):
                garment.replace_garment(scene, obj, result)
                insertion.push_undo("Surf-D Layer")
    return note


def read_canonical_result(obj: bpy.types.Object) -> GarmentResult:
    """The garment as it would be on the mannequin."""
    vertices, faces = attributes.read_canonical_triangles(obj.data)
    arrays = {
        "vertices": to_backend(vertices),
        "faces": faces,
        "latent": np.array(garment.read_latent(obj)),
        "model_id": np.array(obj.surfd.model_id),
        "category": np.array(obj.surfd.title.lower()),
        "is_tucked": np.array(obj.surfd.is_tucked),
    }
    return GarmentResult(garment.read_parameters(obj), arrays)


def place_joints(backend: Backend, scene: bpy.types.Scene) -> Task[str]:
    character_object = require_character(scene)
    request = {
        "kind": "joints",
        "character": encode_character(character.capture_character(scene, character_object)),
    }
    insert_target, character_id = InsertTarget(get_uid(scene)), get_uid(character_object)
    arrays = yield from run_job(backend, request)
    scene = yield from insertion.wait_for_scene(insert_target)
    if character_object := find_by_uid(scene.objects, character_id):
        joints = dict(zip(arrays["names"].tolist(), to_blender(arrays["positions"]), strict=True))
        character.add_markers(scene, character_object, joints)
        insertion.push_undo("Surf-D Joints")
    return "Move each marker to the middle of its joint in the rest pose, then press Fit."


def require_character(scene: bpy.types.Scene) -> bpy.types.Object:
    if (character_object := get_if_in_scene(scene, scene.surfd.character)) is None:
        raise AddonError("No character is chosen. Choose one in the Character panel.")
    return character_object
