"""Operators that make and choose garments."""

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty

from ..client.bundle import CONSTANTS
from ..client.tasks import Task
from ..errors import AddonError
from ..scene.queries import is_garment
from ..ui.properties import create_argument
from .base import ImmediateOperator, JobOperator, poll_garment


class PromptArguments:
    prompt: create_argument("prompt")
    category: create_argument("category")
    seed: create_argument("seed")
    use_sketch: create_argument("use_sketch")
    use_photo: create_argument("use_photo")
    guidance: create_argument("guidance")
    edge_length: create_argument("edge_length")
    settings: tuple[str, ...] = (
        "prompt",
        "category",
        "seed",
        "use_sketch",
        "use_photo",
        "guidance",
        "edge_length",
    )


class SURFD_OT_generate(PromptArguments, JobOperator):
    """Add a garment made from the prompt, the category, the sketch and the photo"""

    bl_idname = "surfd.generate"
    bl_label = "Generate"

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import fitting, generation

        return fitting.run_after_measuring(context, generation.generate_garment)


class SURFD_OT_regenerate(PromptArguments, JobOperator):
    """Replace the active garment with one made from the settings above. An edited garment is kept"""

    bl_idname = "surfd.regenerate"
    bl_label = "Regenerate"
    needs_garment = True

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import fitting, generation

        return fitting.run_after_measuring(context, generation.regenerate_garment)


class SURFD_OT_variations(PromptArguments, JobOperator):
    """Make thumbnails to choose from, with seeds counting up from Seed"""

    bl_idname = "surfd.variations"
    bl_label = "Make Variations"
    changes_scene = False
    count: create_argument("count")
    settings = (*PromptArguments.settings, "count")

    def create_task(self, context: bpy.types.Context) -> Task[None]:
        from ..workflows import fitting, generation

        return fitting.run_after_measuring(context, generation.generate_variations)


class SURFD_OT_more_like_this(JobOperator):
    """Make thumbnails of garments that are close to the active one"""

    bl_idname = "surfd.more_like_this"
    bl_label = "More Like This"
    changes_scene = False
    needs_garment = True
    strength: create_argument("strength")
    seed: create_argument("seed")
    count: create_argument("count")
    settings = ("strength", "seed", "count")

    def create_task(self, context: bpy.types.Context) -> Task[None]:
        from ..workflows import generation

        return generation.vary_garment(context, context.view_layer.objects.active)


class SURFD_OT_insert_variation(JobOperator):
    bl_idname = "surfd.insert_variation"
    bl_label = "Insert Variation"
    bl_description = "Add this variation to the scene"
    index: IntProperty(name="Index", min=0, options={"SKIP_SAVE"})
    replace: BoolProperty(name="Replace", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        swap = "Put this variation in place of the active garment. An edited garment is kept"
        return swap if properties.replace else cls.bl_description

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import generation

        active = context.view_layer.objects.active
        return generation.insert_variation(
            context, self.index, active if self.replace and is_garment(active) else None
        )


class SURFD_OT_edit(JobOperator):
    """Change what the words say about the active garment, and keep the rest"""

    bl_idname = "surfd.edit"
    bl_label = "Edit"
    needs_garment = True
    change: create_argument("change")
    settings = ("change",)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import editing

        if not context.scene.surfd.change.strip():
            raise AddonError("Type what to change, such as 'longer sleeves' or 'in green velvet'.")
        return editing.edit_garment(
            context.scene, context.view_layer.objects.active, context.scene.surfd.change, {}
        )


class SURFD_OT_cut_at_stroke(JobOperator):
    """Move the active garment's hem, or its cuffs, to the line that is drawn across it"""

    bl_idname = "surfd.cut_at_stroke"
    bl_label = "Hem or Cuff at Stroke"
    needs_garment = True

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import editing

        source = context.view_layer.objects.active
        return editing.edit_garment(context.scene, source, "", editing.measure_stroke(context.scene, source))


class SURFD_OT_remesh(JobOperator):
    """Mesh the active garment again at Edge Length. An edited garment is kept"""

    bl_idname = "surfd.remesh"
    bl_label = "Re-mesh"
    needs_garment = True
    edge_length: create_argument("edge_length")
    settings = ("edge_length",)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import generation

        return generation.remesh_garment(context, context.view_layer.objects.active)


class SURFD_OT_restyle(JobOperator):
    """Keep the active garment's shape, and take its colour, fabric, print and details from the prompt"""

    bl_idname = "surfd.restyle"
    bl_label = "Restyle from Prompt"
    needs_garment = True
    prompt: create_argument("prompt")
    settings = ("prompt",)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import generation, styling

        active = context.view_layer.objects.active
        return generation.restyle_garment(context.scene, active, styling.read_panel_style(context, active))


class SURFD_OT_set_detail(JobOperator):
    """Add this detail to the active garment, or remove it"""

    bl_idname = "surfd.set_detail"
    bl_label = "Set Detail"
    needs_garment = True
    detail: EnumProperty(items=[(name, name, "") for name in CONSTANTS["details"]], options={"SKIP_SAVE"})
    enabled: BoolProperty(default=True, options={"SKIP_SAVE"})

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import generation, styling

        active = context.view_layer.objects.active
        return generation.restyle_garment(
            context.scene, active, styling.override_detail(active, self.detail, self.enabled)
        )


class SURFD_OT_blend(JobOperator):
    """Make a garment between two others, and hide those two"""

    bl_idname = "surfd.blend"
    bl_label = "Blend"
    blend_amount: create_argument("blend_amount")
    settings = ("blend_amount",)

    def create_task(self, context: bpy.types.Context) -> Task[str]:
        from ..workflows import generation

        return generation.blend_garments(context)


class SURFD_OT_recall(ImmediateOperator):
    """Copy the active garment's prompt, sketch, photo and other settings into the panel"""

    bl_idname = "surfd.recall"
    bl_label = "Recall Settings"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return poll_garment(cls, context)

    def apply_change(self, context: bpy.types.Context) -> None:
        from ..workflows import generation

        generation.recall_parameters(context, context.view_layer.objects.active)


CLASSES = (
    SURFD_OT_generate,
    SURFD_OT_regenerate,
    SURFD_OT_variations,
    SURFD_OT_more_like_this,
    SURFD_OT_insert_variation,
    SURFD_OT_edit,
    SURFD_OT_cut_at_stroke,
    SURFD_OT_remesh,
    SURFD_OT_restyle,
    SURFD_OT_set_detail,
    SURFD_OT_blend,
    SURFD_OT_recall,
)
