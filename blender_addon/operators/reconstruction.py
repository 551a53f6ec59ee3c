"""The button that turns a scan into a surface."""

import bpy
from bpy.props import BoolProperty

from ..client.tasks import Task
from .base import JobOperator


class SURFD_OT_surface_from_points(JobOperator):
    """Fit an open surface to the active mesh's or point cloud's points"""

    bl_idname = "surfd.surface_from_points"
    bl_label = "Surface from Points"

    cloth: BoolProperty(
        name="For Cloth", description="Remesh evenly, pin the top edge and add Cloth", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        active = context.view_layer.objects.active
        cls.poll_message_set("Select a mesh or a point cloud, in Object Mode")
        has_points = active is not None and active.type in ("MESH", "POINTCLOUD") and active.mode == "OBJECT"
        return has_points and super().poll(context)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import reconstruction

        return reconstruction.reconstruct_surface(context, context.view_layer.objects.active, self.cloth)


CLASSES = (SURFD_OT_surface_from_points,)
