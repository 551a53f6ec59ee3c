"""Scene queries that are fast enough for operator polls and panel drawing."""

from contextlib import AbstractContextManager
from typing import Any

import bpy

FORMAT = 1  # of the settings and the records that are stored in .blend files
# Modes whose undo steps record the whole file. In the others, a new object could not be undone.
SAFE_MODES = ("OBJECT", "POSE", "PAINT_GREASE_PENCIL")
GESTURE_PREFIXES = ("TRANSFORM_OT_", "GPENCIL_OT_annotate", "GREASE_PENCIL_OT_")


def is_garment(obj: bpy.types.Object | None) -> bool:
    return obj is not None and obj.type == "MESH" and obj.surfd.version > 0


def is_generated(obj: bpy.types.Object | None) -> bool:
    """Return whether `obj` is a garment with a latent, and not an artist's own."""
    return obj is not None and is_garment(obj) and bool(obj.surfd.model_id)


def use_window() -> AbstractContextManager:
    """Return a context override with a window, which a timer lacks and many operators need."""
    return bpy.context.temp_override(window=bpy.context.window or bpy.context.window_manager.windows[0])


def get_if_in_scene(scene: bpy.types.Scene, obj: bpy.types.Object | None) -> bpy.types.Object | None:
    """Return `obj` if it is in `scene`. A deleted object persists while a property refers to it."""
    return obj if obj is not None and scene.objects.get(obj.name) == obj else None


def get_uid(block: bpy.types.ID | None) -> int | None:
    """Return the session uid, which unlike a reference remains safe to use after undo and deletion."""
    return None if block is None else block.session_uid


def find_by_uid(blocks: Any, wanted: int | None) -> Any:
    return None if wanted is None else next((block for block in blocks if block.session_uid == wanted), None)


def is_in_safe_mode(context: bpy.types.Context) -> bool:
    active = context.view_layer.objects.active
    return active is None or active.mode in SAFE_MODES


def is_gesturing(context: bpy.types.Context) -> bool:
    """Return whether a stroke or transform operator is running."""
    windows = context.window_manager.windows
    return any(
        op.bl_idname.startswith(GESTURE_PREFIXES) for window in windows for op in window.modal_operators
    )
