"""Operators that put a garment on the artist's character."""

import bpy

from ..client.tasks import Task
from ..session import session
from ..ui.properties import create_argument
from .base import JobOperator, poll_garment


class SURFD_OT_fit(JobOperator):
    """Fit the active garment to the character. Your own or edited mesh keeps its faces, UVs and materials"""

    bl_idname = "surfd.fit"
    bl_label = "Fit"
    ease: create_argument("ease")
    use_layers: create_argument("use_layers")
    settings = ("ease", "use_layers")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("The active object is not a mesh")
        return getattr(context.view_layer.objects.active, "type", "") == "MESH" and super().poll(context)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import refitting

        return refitting.refit_garment(context.scene, context.view_layer.objects.active)


class SURFD_OT_place_joints(JobOperator):
    """Add markers that say where the character's joints are. Delete them to have the joints found again"""

    bl_idname = "surfd.place_joints"
    bl_label = "Place Joints"

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import fitting

        return fitting.place_joints(session.get_backend(), context.scene)


class SURFD_OT_drape(JobOperator):
    """Let the active garment fall into place"""

    bl_idname = "surfd.drape"
    bl_label = "Drape"
    drape_frames: create_argument("drape_frames")
    keep_drape: create_argument("keep_drape")
    settings = ("drape_frames", "keep_drape")

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return super().poll(context) and poll_garment(cls, context, accepts_own=True)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import draping

        return draping.drape_garment(context.scene, context.view_layer.objects.active)


CLASSES = (SURFD_OT_fit, SURFD_OT_place_joints, SURFD_OT_drape)
