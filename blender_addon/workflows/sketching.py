"""Starting a sketch, previewing it, and following it live."""

import zlib

import bpy

from ..client.backend import Backend
from ..client.tasks import Task
from ..previews import DRAFT_PREVIEW, SKETCH_PREVIEW
from ..scene import body, pen, sketch, strokes, views
from ..scene.garment import GenerationParameters
from ..scene.queries import get_uid
from ..session import session
from . import fitting, generation, insertion, requests


def start_sketch(context: bpy.types.Context) -> Task[None]:
    """Activate the drawing tool, and return a task that adds the mannequin."""
    backend, settings = session.get_backend(), context.scene.surfd
    settings.use_sketch = settings.on_body = True
    if not settings.uses_pen:
        settings.sketch_source = "ANNOTATION"
    body.adopt_selected_character(context)
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    with override_viewport(context):
        if context.area:
            views.face_body(context.scene, context.space_data)
        if settings.sketch_source == "ANNOTATION":
            pen.activate_annotation_tool(context)
        else:
            pen.activate_grease_pencil(context)
    insertion.push_undo("Start Sketch")
    if body.find_body(context.scene) is None:
        return add_mannequin(backend, insertion.InsertTarget(get_uid(context.scene)))
    return fitting.run_after_measuring(context, face_body)


def face_body(context: bpy.types.Context) -> Task[None]:
    """Face the body again, now that its heading is known."""
    with override_viewport(context):
        if context.area:
            views.face_body(context.scene, context.space_data)
    yield from ()


def override_viewport(context: bpy.types.Context) -> "bpy.types.ContextTempOverride":
    """Return an override for the current or first viewport. It has no area if there is no window."""
    areas = [] if bpy.app.background or not context.screen else [context.area, *context.screen.areas]
    area = next((area for area in areas if area and area.type == "VIEW_3D"), None)
    return context.temp_override(area=area)


def add_mannequin(backend: Backend, target: insertion.InsertTarget) -> Task[None]:
    yield from insertion.fetch_mannequins(backend)
    scene = yield from insertion.wait_for_scene(target)
    if insertion.ensure_body(scene):
        insertion.push_undo("Add Mannequin")


def compute_signature(context: bpy.types.Context) -> object:
    """Return a value that changes with the sketch, or None if there are no strokes."""
    scene, settings = context.scene, context.scene.surfd
    if not (settings.use_sketch and settings.uses_pen):
        return None
    segments = strokes.read_segments(scene)
    if not len(segments):
        return None
    wearer = body.find_body(scene)
    frame = wearer and (wearer.matrix_world.copy().freeze(), scene.frame_current)
    return (
        zlib.crc32(segments.tobytes()),
        frame,
        context.window_manager.surfd_live,
        settings.mirror,
        settings.sketch_view,
        settings.on_body,
    )


def preview_sketch(context: bpy.types.Context) -> Task[None]:
    return fitting.run_after_measuring(context, _start_preview)


def _start_preview(context: bpy.types.Context) -> Task[None]:
    captured_sketch = sketch.capture_sketch(context)
    settings, target = context.scene.surfd, insertion.InsertTarget(get_uid(context.scene))
    category = "" if settings.category == "ANY" else settings.category
    parameters = GenerationParameters(
        settings.prompt, category, settings.seed, *captured_sketch, guidance=settings.guidance
    )
    return show_preview(session.get_backend(), parameters, target, context.window_manager.surfd_live)


def show_preview(
    backend: Backend, parameters: GenerationParameters, target: insertion.InsertTarget, has_draft: bool
) -> Task[None]:
    conditions = requests.encode_conditions(parameters)
    arrays = yield from requests.run_job(backend, {"kind": "preview", "sketch": conditions["sketch"]})
    session.previews.set_image(SKETCH_PREVIEW, arrays["image"])
    if has_draft:
        request = conditions | {"kind": "draft", "build": (yield from fitting.find_build(backend, target))}
        session.previews.set_image(DRAFT_PREVIEW, (yield from requests.run_job(backend, request))["image"])


def update_live_garment(context: bpy.types.Context) -> Task[str]:
    def store_live_garment(scene: bpy.types.Scene, obj: bpy.types.Object) -> None:
        scene.surfd.live_garment = obj

    parameters = requests.read_panel_parameters(
        context, with_photo=False
    )  # reading one would hold up the pen
    target = insertion.InsertTarget(get_uid(context.scene), replace=get_uid(context.scene.surfd.live_garment))
    return generation.run_generation(
        session.get_backend(),
        requests.build_generate_request(parameters),
        parameters,
        target,
        store_live_garment,
    )
