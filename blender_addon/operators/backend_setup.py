"""Operators for the backend itself."""

import bpy

from ..client.tasks import Task
from ..session import session
from .base import JobOperator


class ServiceOperator(JobOperator):
    changes_scene = False
    needs_file = False


class SURFD_OT_set_up(ServiceOperator):
    """Install the backend into the extension's own folder. Blender's Python is not changed"""

    bl_idname = "surfd.set_up"
    bl_label = "Set Up Backend"

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import backend_setup

        return backend_setup.set_up_backend()


class SURFD_OT_check_backend(ServiceOperator):
    """Load the model now, and report it and its device"""

    bl_idname = "surfd.check_backend"
    bl_label = "Check Backend"

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import backend_setup

        return backend_setup.check_backend(session.get_backend())


class SURFD_OT_unload(ServiceOperator):
    """Free the memory that the model holds, for instance before a render"""

    bl_idname = "surfd.unload"
    bl_label = "Unload"

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import backend_setup

        session.scheduler.previews.cancel()
        return backend_setup.unload_backend(session.get_backend())


class SURFD_OT_cancel(bpy.types.Operator):
    """Stop the running job"""

    bl_idname = "surfd.cancel"
    bl_label = "Cancel"

    def execute(self, context: bpy.types.Context) -> set[str]:
        session.scheduler.jobs.cancel()
        session.scheduler.previews.cancel()
        return {"FINISHED"}


class SURFD_OT_open_log(bpy.types.Operator):
    """Open what set-up and the backend have printed since Blender started"""

    bl_idname = "surfd.open_log"
    bl_label = "Open Log"

    def execute(self, context: bpy.types.Context) -> set[str]:
        self.report({"INFO"}, f"The log is {session.log_path}")
        if not bpy.app.background:
            bpy.ops.wm.path_open(filepath=str(session.log_path))
        return {"FINISHED"}


CLASSES = (SURFD_OT_set_up, SURFD_OT_check_backend, SURFD_OT_unload, SURFD_OT_cancel, SURFD_OT_open_log)
