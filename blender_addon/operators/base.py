"""What all operators that start a job share."""

import bpy
from bpy.props import BoolProperty

from ..client.tasks import Task
from ..errors import AddonError
from ..scene.queries import is_garment, is_generated, is_in_safe_mode
from ..scheduler import TaskRunner
from ..session import session


class JobOperator(bpy.types.Operator):
    """A click starts the job and returns. A script's call waits for it, unless it passes wait=False."""

    wait: BoolProperty(name="Wait", default=True, options={"HIDDEN", "SKIP_SAVE"})

    changes_scene = True
    needs_file = True
    needs_garment = False  # one that Surf-D generated
    # Optional arguments that are written to the panel's setting of the same name.
    settings: tuple[str, ...] = ()

    def create_task(self, context: bpy.types.Context) -> Task[str | None]:
        raise NotImplementedError

    @classmethod
    def get_runner(cls) -> TaskRunner:
        return session.scheduler.jobs

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if cls.get_runner().is_busy:
            cls.poll_message_set("Another job is running. Wait for it, or cancel it")
            return False
        return not cls.needs_garment or poll_garment(cls, context)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.wait = False
        return self.execute(context)

    def execute(self, context: bpy.types.Context) -> set[str]:
        runner = self.get_runner()
        try:
            if self.wait and self.changes_scene and not is_in_safe_mode(context):
                raise AddonError("A garment cannot be added in this mode. Switch to Object Mode.")
            self.store_arguments(context)
            runner.start(self.create_task(context), self.needs_file)
            if self.wait:
                runner.run_to_completion()
        except AddonError as failure:
            runner.report_error(str(failure))
        if runner.error:
            self.report({"ERROR"}, runner.error)
            return {"CANCELLED"}
        if runner.note:
            self.report({"INFO"}, runner.note)
        return {"FINISHED"}

    def store_arguments(self, context: bpy.types.Context) -> None:
        for name in self.settings:
            if self.properties.is_property_set(name):
                setattr(context.scene.surfd, name, getattr(self, name))


class ImmediateOperator(bpy.types.Operator):
    """Changes the scene without a job, and reports an `AddonError`."""

    bl_options = {"UNDO"}

    def apply_change(self, context: bpy.types.Context) -> None:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            self.apply_change(context)
        except AddonError as failure:
            self.report({"ERROR"}, str(failure))
            return {"CANCELLED"}
        return {"FINISHED"}


def poll_garment(
    operator: type[bpy.types.Operator], context: bpy.types.Context, accepts_own: bool = False
) -> bool:
    operator.poll_message_set(
        f"The active object is not a {'fitted' if accepts_own else 'generated'} garment"
    )
    return (is_garment if accepts_own else is_generated)(context.view_layer.objects.active)
