"""Polls the strokes, and refreshes the sketch preview and the live garment when they change."""

import bpy

from .errors import AddonError
from .previews import SKETCH_PREVIEW
from .scene.queries import is_gesturing
from .session import SketchWatch, session

POLL_SECONDS = 0.04
UNDO_HANDLERS = (bpy.app.handlers.undo_post, bpy.app.handlers.redo_post)


def start_watching() -> None:
    from .ui.overlay import draw_mirrored_strokes
    from .workflows import sketching  # noqa: F401  (imported here to keep the import out of the timer)

    watch = session.sketch_watch
    watch.generated = None
    if watch.draw_handler is None:
        watch.draw_handler = bpy.types.SpaceView3D.draw_handler_add(
            draw_mirrored_strokes, (), "WINDOW", "POST_VIEW"
        )
        bpy.app.timers.register(poll_strokes, persistent=True)
        for handlers in UNDO_HANDLERS:
            handlers.append(on_undo)


def stop_watching() -> None:
    if (draw_handler := session.sketch_watch.draw_handler) is not None:
        bpy.context.window_manager.surfd_live = False
        bpy.types.SpaceView3D.draw_handler_remove(draw_handler, "WINDOW")
        if bpy.app.timers.is_registered(poll_strokes):
            bpy.app.timers.unregister(poll_strokes)
        for handlers in UNDO_HANDLERS:
            handlers.remove(on_undo)
    session.sketch_watch = SketchWatch()


def poll_strokes() -> float:
    from .workflows import sketching

    context, watch, scheduler = bpy.context, session.sketch_watch, session.scheduler
    if is_gesturing(context):
        return POLL_SECONDS
    signature = sketching.compute_signature(context)
    try:
        if signature != watch.previewed and not scheduler.previews.is_busy:
            watch.previewed = signature
            if signature:
                scheduler.previews.start(sketching.preview_sketch(context))
            else:
                invalidate_preview()
        elif (
            signature
            and context.window_manager.surfd_live
            and not (scheduler.jobs.is_busy or scheduler.previews.is_busy)
        ):
            inputs = get_live_inputs(signature)
            if inputs != watch.generated:
                watch.generated = inputs
                scheduler.jobs.start(sketching.update_live_garment(context))
    except AddonError as error:
        session.previews.remove_image(SKETCH_PREVIEW)
        scheduler.previews.report_error(str(error))
    return POLL_SECONDS


def invalidate_preview() -> None:
    session.sketch_watch.previewed = None
    session.scheduler.previews.cancel()
    session.previews.remove_image(SKETCH_PREVIEW)


def get_live_inputs(signature: object) -> object:
    settings = bpy.context.scene.surfd
    return (
        signature,
        settings.prompt,
        settings.category,
        settings.seed,
        settings.guidance,
        settings.edge_length,
    )


def on_undo(*_: object) -> None:
    """Suppress generation after an undo: it would push a step, so earlier steps could never be reached."""
    from .workflows import sketching

    if not session.scheduler.jobs.is_busy:
        session.sketch_watch.generated = get_live_inputs(sketching.compute_signature(bpy.context))
