"""New colours, fabrics, prints and details for a garment, whose cloth may be edited, draped or baked."""

import json

import bpy

from ..client.tasks import Task
from ..scene import garment
from ..scene.details import INDEX_ATTRIBUTE
from ..scene.garment import GenerationParameters
from ..scene.queries import find_by_uid, get_uid
from ..session import session
from . import insertion, requests, uploads
from .insertion import InsertTarget


def read_panel_style(context: bpy.types.Context, source: bpy.types.Object) -> GenerationParameters:
    """Return the parameters of `source` with the panel's prompt, seed and artwork."""
    settings = context.scene.surfd
    return garment.read_parameters(source)._replace(
        prompt=settings.prompt,
        seed=settings.seed,
        colour="",
        fabric="",
        detail_overrides="",
        **requests.read_artwork(settings),
    )


def override_detail(source: bpy.types.Object, name: str, is_enabled: bool) -> GenerationParameters:
    overrides = json.loads(source.surfd.detail_overrides or "{}")
    overrides.pop(name, None)  # the last override wins over details that it excludes
    return garment.read_parameters(source)._replace(
        detail_overrides=json.dumps(overrides | {name: is_enabled})
    )


def can_restyle(obj: bpy.types.Object, parameters: GenerationParameters) -> bool:
    """Return whether `parameters` apply to the cloth of `obj` as it is.

    A hood's position changes the cloth.
    """
    return (
        INDEX_ATTRIBUTE in obj.data.attributes
        and bool(obj.data.uv_layers)
        and obj.data.is_editable
        and not (obj.surfd.title == "Hoodie" and _is_hood_changed(obj, parameters))
    )


def _is_hood_changed(obj: bpy.types.Object, parameters: GenerationParameters) -> bool:
    is_down = json.loads(parameters.detail_overrides or "{}").get(
        "hood_down", "down" in parameters.prompt.lower()
    )
    return bool(is_down != ("hood_down" in obj.surfd.detail_names))


def apply_style(scene: bpy.types.Scene, obj: bpy.types.Object, parameters: GenerationParameters) -> Task[str]:
    target, vertex_count = InsertTarget(get_uid(scene), replace=get_uid(obj)), len(obj.data.vertices)
    request = {
        "kind": "style",
        "garment": uploads.encode_garment(obj),
        "style": requests.encode_style(parameters),
    }
    arrays = yield from requests.run_job(session.get_backend(), request)
    scene = yield from insertion.wait_for_scene(target)
    obj = find_by_uid(scene.objects, target.replace)
    if obj is None or len(obj.data.vertices) != vertex_count:
        return "The garment was changed during the job, so it keeps its style."
    garment.set_style(scene, obj, garment.parse_result(parameters, arrays))
    insertion.push_undo("Surf-D Style")
    return insertion.describe_ignored(obj)


def update_fabric(uid: int | None) -> Task[str]:
    """Give the garment `uid` the textures of the fabric that its record names."""
    obj = find_by_uid(bpy.context.scene.objects, uid)
    if obj and can_restyle(obj, parameters := garment.read_parameters(obj)):
        yield from apply_style(bpy.context.scene, obj, parameters)
    return ""
