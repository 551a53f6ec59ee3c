"""Operators that write game meshes and sewing patterns."""

import bpy
from bpy.props import BoolProperty, StringProperty

from ..client.tasks import Task
from ..ui.properties import create_argument
from .base import JobOperator


class FileOperator(JobOperator):
    """A click first opens the file browser."""

    filepath: StringProperty(subtype="FILE_PATH", options={"SKIP_SAVE"})
    check_existing: BoolProperty(default=True, options={"HIDDEN"})
    default_name = ""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.wait, self.filepath = False, self.default_name
        for name in self.settings:
            setattr(self, name, getattr(context.scene.surfd, name))
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class SURFD_OT_export_game(FileOperator):
    """Write the character's garments as one skinned quad mesh with baked textures, as .glb or .fbx"""

    bl_idname = "surfd.export_game"
    bl_label = "Export for Games"
    default_name = "outfit.glb"
    triangles: create_argument("triangles")
    levels: create_argument("levels")
    bone_chains: create_argument("bone_chains")
    settings = ("triangles", "levels", "bone_chains")

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import exporting

        return exporting.export_game_mesh(context, self.filepath)


class SURFD_OT_export_pattern(FileOperator):
    """Write the active garment's sewing pattern at true scale, as .pdf, .svg or .dxf"""

    bl_idname = "surfd.export_pattern"
    bl_label = "Export Sewing Pattern"
    default_name = "pattern.pdf"
    changes_scene = False
    needs_garment = True
    paper: create_argument("paper")
    seam_allowance: create_argument("seam_allowance")
    settings = ("paper", "seam_allowance")

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import exporting

        return exporting.export_pattern(context, self.filepath)


class SURFD_OT_mask_skin(JobOperator):
    """Hide the skin and the inner layers that the garments always cover, or show them again"""

    bl_idname = "surfd.mask_skin"
    bl_label = "Hide What Is Covered"
    enabled: BoolProperty(default=True, options={"SKIP_SAVE"})

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import exporting

        return exporting.set_covered_hidden(context, self.enabled)


CLASSES = (SURFD_OT_export_game, SURFD_OT_export_pattern, SURFD_OT_mask_skin)
