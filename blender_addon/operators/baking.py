"""Operators that simulate the garments on a character."""

import bpy

from ..client.tasks import Task
from ..scheduler import TaskRunner
from ..session import session
from .base import ImmediateOperator, JobOperator, poll_garment


class SURFD_OT_bake(JobOperator):
    """Simulate all garments on the character over the scene's frame range"""

    bl_idname = "surfd.bake"
    bl_label = "Bake"

    @classmethod
    def get_runner(cls) -> TaskRunner:
        return session.scheduler.bakes

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import baking

        return baking.bake_garments(context)


class SURFD_OT_cancel_bake(bpy.types.Operator):
    """Stop the bake. The frames so far are kept"""

    bl_idname = "surfd.cancel_bake"
    bl_label = "Cancel Bake"

    def execute(self, context: bpy.types.Context) -> set[str]:
        session.scheduler.bakes.cancel()
        return {"FINISHED"}


class SURFD_OT_delete_bake(bpy.types.Operator):
    """Delete the bakes of all garments on the character"""

    bl_idname = "surfd.delete_bake"
    bl_label = "Delete Bake"
    bl_options = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ..scene import bake, outfit

        session.scheduler.bakes.cancel()
        for obj in outfit.list_current_outfit(context):
            bake.remove_bake(obj)
        return {"FINISHED"}


class SURFD_OT_keep_shape(ImmediateOperator):
    """Make the current baked frame the active garment's mesh, and delete its bake"""

    bl_idname = "surfd.keep_shape"
    bl_label = "Keep Shape"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return poll_garment(cls, context, accepts_own=True) and not session.scheduler.bakes.is_busy

    def apply_change(self, context: bpy.types.Context) -> None:
        from ..workflows import baking

        baking.keep_baked_shape(context.scene, context.view_layer.objects.active)


class SURFD_OT_add_lead_in(ImmediateOperator):
    """Start Blender's own Cloth in the rest pose, some frames before the animation"""

    bl_idname = "surfd.add_lead_in"
    bl_label = "Add Lead-In for Blender's Cloth"

    def apply_change(self, context: bpy.types.Context) -> None:
        from ..scene import lead_in, outfit

        lead_in.add_lead_in(context.scene, outfit.require_current_outfit(context))


CLASSES = (
    SURFD_OT_add_lead_in,
    SURFD_OT_bake,
    SURFD_OT_cancel_bake,
    SURFD_OT_delete_bake,
    SURFD_OT_keep_shape,
)
