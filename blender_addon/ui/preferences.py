"""Where the backend is, and how it runs."""

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from ..session import ADDON, session
from . import status


def forget_abilities(_: object, context: bpy.types.Context) -> None:
    session.reported_capabilities = None


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    backend: EnumProperty(
        name="Backend",
        items=[
            ("PRIVATE", "Private", "An environment that the add-on sets up for itself"),
            ("EXISTING", "Existing Environment", "A Python environment in which surfd is installed"),
            ("RUNNING", "Already Running", "'surfd serve' on this machine, or at the far end of a tunnel"),
        ],
        update=forget_abilities,
    )
    torch_build: EnumProperty(
        name="PyTorch",
        items=[
            ("AUTO", "Automatic", "The build that suits this machine's graphics driver, from PyTorch's site"),
            ("CPU", "CPU Only", "The smallest build, from PyTorch's site"),
            ("STANDARD", "Standard", "What pip installs by default. It follows pip's mirror settings"),
        ],
    )
    offline_folder: StringProperty(
        name="Offline Folder",
        description="Set up from this folder of wheels, with CLIP in its 'weights' folder",
        subtype="DIR_PATH",
    )
    environment: StringProperty(
        name="Python", description="The environment's interpreter, or its folder", subtype="FILE_PATH"
    )
    port: IntProperty(name="Port", description="The port on this machine", default=8747, min=1, max=65535)
    token: StringProperty(name="Token", description="From the server's connection file", subtype="PASSWORD")
    device: EnumProperty(
        name="Device",
        items=[
            ("AUTO", "Automatic", "The fastest one there is"),
            ("CPU", "CPU", "Leaves the graphics card to Blender"),
            ("CUDA", "CUDA", "An NVIDIA card"),
            ("MPS", "Metal", "Apple silicon"),
        ],
    )
    model_pack: StringProperty(
        name="Model Pack",
        description="A folder with a pack.json, in place of the model that comes with the add-on",
        subtype="DIR_PATH",
        update=forget_abilities,
    )
    idle_minutes: FloatProperty(
        name="Unload After (Minutes)",
        description="Free the model's memory after this long without a job. 0 keeps it loaded",
        default=10,
        min=0,
        soft_max=120,
        step=100,
        precision=1,
    )

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        layout.prop(self, "backend")
        if self.backend == "RUNNING":
            layout.prop(self, "port")
            layout.prop(self, "token")
        else:
            layout.prop(self, "environment" if self.backend == "EXISTING" else "offline_folder")
            layout.prop(self, "device")
            layout.prop(self, "model_pack")
            layout.prop(self, "idle_minutes")
        if self.backend == "PRIVATE":
            status.draw_set_up(layout.box(), context)
        row = layout.row()
        row.operator("surfd.check_backend")
        row.operator("surfd.unload")
        row.operator("surfd.open_log")
        status.draw_job(layout, context)


CLASSES = (Preferences,)
