"""Operators for sketches."""

import bpy

from .. import sketch_watcher
from ..client.tasks import Task
from .base import JobOperator


class SURFD_OT_start_sketch(JobOperator):
    """Bring in the mannequin unless there is a character, face it, and take up the pen"""

    bl_idname = "surfd.start_sketch"
    bl_label = "Start Sketch"
    changes_scene = False  # it returns to Object Mode by itself

    def create_task(self, context: bpy.types.Context) -> Task[None]:
        from ..workflows import sketching

        task = sketching.start_sketch(context)
        sketch_watcher.start_watching()
        return task


class SURFD_OT_preview_sketch(JobOperator):
    """Show the sketch exactly as the model will see it"""

    bl_idname = "surfd.preview_sketch"
    bl_label = "Preview"
    changes_scene = False

    def create_task(self, context: bpy.types.Context) -> Task[None]:
        from ..workflows import sketching

        return sketching.preview_sketch(context)


class SURFD_OT_clear_sketch(bpy.types.Operator):
    """Erase the visible strokes of the chosen pen"""

    bl_idname = "surfd.clear_sketch"
    bl_label = "Clear"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("The sketch's source is not a pen")
        return context.scene.surfd.uses_pen

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import strokes

        strokes.clear_strokes(context.scene)
        if context.area:
            context.area.tag_redraw()
        return {"FINISHED"}


CLASSES = (SURFD_OT_start_sketch, SURFD_OT_preview_sketch, SURFD_OT_clear_sketch)
