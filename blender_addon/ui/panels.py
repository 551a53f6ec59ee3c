"""The Surf-D tab of the 3D viewport's sidebar."""

import bpy

from ..client.bundle import CONSTANTS
from ..previews import DRAFT_PREVIEW, PHOTO_PREVIEW, SKETCH_PREVIEW, get_variation_key
from ..scene.queries import FORMAT, get_if_in_scene, is_garment, is_generated
from ..session import ADDON, session
from . import status
from .properties import read_measurements

THUMBNAIL_ROWS = 4


def add_condition_column(
    condition: str, layout: bpy.types.UILayout, context: bpy.types.Context
) -> bpy.types.UILayout:
    """Add a column that is greyed, with the reason, under a model that lacks the condition."""
    column = layout.column()
    column.active = condition in session.capabilities.conditions  # greyed settings can still be cleared
    if not column.active:
        status.draw_paragraph(column, context, f"This model pack takes no {condition}.", "INFO")
    return column


def draw_bake_button(row: bpy.types.UILayout) -> None:
    if (runner := session.scheduler.bakes).is_busy:
        row.progress(factor=runner.progress.fraction, text=runner.progress.stage)
        row.operator("surfd.cancel_bake", text="", icon="X")
    else:
        row.operator("surfd.bake", icon="PHYSICS")


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Surf-D"


class NeedsBackend(Sidebar):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return not session.needs_set_up


class SURFD_PT_generate(Sidebar, bpy.types.Panel):
    bl_label = "Surf-D"

    def draw_header_preset(self, context: bpy.types.Context) -> None:
        button = self.layout.operator("preferences.addon_show", text="", icon="PREFERENCES", emboss=False)
        button.module = ADDON

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.surfd
        if session.needs_set_up:
            status.draw_set_up(layout, context)
        else:
            add_condition_column("text", layout, context).prop(
                settings, "prompt", text="", placeholder="a flared dress"
            )
            layout.prop(settings, "character", text="", placeholder="Character", icon="OUTLINER_OB_ARMATURE")
            row = layout.row(align=True)
            row.prop(settings, "category", text="")
            row.prop(settings, "seed")
            layout.prop(settings, "guidance")
            layout.prop(settings, "use_sketch")
            # The progress bar takes its place, so that nothing below moves under the mouse.
            if not session.scheduler.jobs.is_busy:
                row = status.add_tall_row(layout)
                row.operator("surfd.generate", icon="MOD_CLOTH")
                draw_bake_button(row)
        status.draw_job(layout, context)
        if error := session.scheduler.bakes.error:
            status.draw_paragraph(layout, context, error, "ERROR")
        if settings.version > FORMAT:
            status.draw_paragraph(layout, context, "A newer Surf-D saved these settings. Check them.", "INFO")


class SURFD_PT_sketch(NeedsBackend, bpy.types.Panel):
    bl_label = "Sketch"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = add_condition_column("sketch", self.layout, context), context.scene.surfd
        row = layout.row(align=True)
        row.operator("surfd.start_sketch", icon="GREASEPENCIL")
        row.operator("surfd.clear_sketch", text="", icon="TRASH")
        if not settings.use_sketch:
            return
        row = layout.row(align=True)
        row.prop(settings, "sketch_source", text="")
        row.prop(settings, "sketch_view", text="")
        if settings.sketch_source == "GREASE_PENCIL":
            layout.prop(settings, "pencil", text="")
        elif settings.sketch_source == "IMAGE":
            layout.template_ID(settings, "image", open="image.open")
        row = layout.row(align=True)
        row.prop(settings, "image_on_body" if settings.sketch_source == "IMAGE" else "on_body", toggle=True)
        if settings.uses_pen:
            row.prop(settings, "mirror", toggle=True)
            row.prop(context.window_manager, "surfd_live", toggle=True)
        layout.operator("surfd.preview_sketch", icon="HIDE_OFF")
        if session.scheduler.previews.error:
            status.draw_paragraph(layout, context, session.scheduler.previews.error, "ERROR")
        elif picture := session.previews.find_image(SKETCH_PREVIEW):
            row, draft = (
                layout.row(),
                context.window_manager.surfd_live and session.previews.find_image(DRAFT_PREVIEW),
            )
            for each in filter(None, (picture, draft)):
                row.template_icon(each.icon_id, scale=4.5 if draft else 6)


class SURFD_PT_photo(NeedsBackend, bpy.types.Panel):
    bl_label = "Photo"

    def draw_header(self, context: bpy.types.Context) -> None:
        self.layout.prop(context.scene.surfd, "use_photo", text="")

    def draw(self, context: bpy.types.Context) -> None:
        settings = context.scene.surfd
        if settings.use_photo:
            layout = add_condition_column("photo", self.layout, context)
            layout.template_ID_preview(settings, "photo", open="image.open", rows=3, cols=5)
            layout.template_ID(settings, "mask", open="image.open", text="Mask")
            row = layout.row(align=True)
            row.operator("surfd.pick_in_photo", icon="EYEDROPPER")
            row.prop(settings, "use_photo_point", toggle=True)
            if settings.use_photo_point:
                layout.row(align=True).prop(settings, "photo_point", text="", slider=True)
            if picture := session.previews.find_image(PHOTO_PREVIEW):
                layout.template_icon(picture.icon_id, scale=6)


class SURFD_PT_garment(NeedsBackend, bpy.types.Panel):
    bl_label = "Garment"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings, active = self.layout, context.scene.surfd, context.view_layer.objects.active
        if is_generated(active):
            row = layout.row(align=True)
            row.label(text=f"{active.surfd.prompt or active.name}, seed {active.surfd.seed}", translate=False)
            row.operator("surfd.recall", text="", icon="COPYDOWN")
            if active.surfd.understood:
                status.draw_paragraph(
                    layout, context, f"Understood: {active.surfd.understood.replace('_', ' ')}"
                )
            if active.surfd.ignored:
                status.draw_paragraph(layout, context, f"Ignored: {active.surfd.ignored}", "INFO")
        row = layout.row(align=True)
        row.operator("surfd.regenerate", icon="FILE_REFRESH")
        row.operator("screen.frame_jump", text="", icon="REW").end = False
        row.operator(
            "screen.animation_play", text="", icon="PAUSE" if context.screen.is_animation_playing else "PLAY"
        )
        row = layout.row(align=True)
        row.prop(settings, "edge_length", text="Edge")
        row.operator("surfd.remesh")


class SURFD_PT_edit(NeedsBackend, bpy.types.Panel):
    bl_label = "Edit"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, active = self.layout, context.view_layer.objects.active
        if not is_generated(active):
            status.draw_paragraph(layout, context, "Select a generated garment.")
            return
        row = layout.row(align=True)
        row.prop(context.scene.surfd, "change", text="", placeholder="longer sleeves")
        row.operator("surfd.edit", text="", icon="CHECKMARK")
        column = layout.column(align=True)
        for name in read_measurements(active.surfd):
            column.prop(active.surfd, "body_ease" if name == "ease" else name, slider=True)
        layout.operator("surfd.cut_at_stroke", icon="GREASEPENCIL")


class SURFD_PT_variations(NeedsBackend, bpy.types.Panel):
    bl_label = "Variations"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.surfd
        for setting, operator in (("count", "surfd.variations"), ("strength", "surfd.more_like_this")):
            row = layout.row(align=True)
            row.prop(settings, setting)
            row.operator(operator)
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True)
        for index, variation in enumerate(session.variations):
            cell = grid.column()
            if picture := session.previews.find_image(get_variation_key(index)):
                # A button cannot show a large icon, so it takes no room and the picture is drawn over it.
                behind = cell.column()
                behind.ui_units_y, behind.scale_y = 0.01, THUMBNAIL_ROWS + 0.2
                behind.operator("surfd.insert_variation", text=" ").index = index
                cell.template_icon(picture.icon_id, scale=THUMBNAIL_ROWS)
            row = cell.row(align=True)
            row.label(text=f"Seed {variation.parameters.seed}")
            swap = row.operator("surfd.insert_variation", text="", icon="FILE_REFRESH")
            swap.index, swap.replace = index, True


class SURFD_PT_blend(NeedsBackend, bpy.types.Panel):
    bl_label = "Blend"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.surfd
        layout.prop(settings, "blend_from")
        layout.prop(settings, "blend_to")
        row = layout.row(align=True)
        row.prop(settings, "blend_amount")
        row.operator("surfd.blend")


class SURFD_PT_character(NeedsBackend, bpy.types.Panel):
    bl_label = "Character"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.surfd
        layout.prop(settings, "character", text="")
        if not get_if_in_scene(context.scene, settings.character):
            status.draw_paragraph(layout, context, "With none chosen, garments go on the mannequin.")
            layout.prop(settings, "use_layers", toggle=True)
            return
        row = layout.row(align=True)
        row.prop(settings, "ease")
        row.prop(settings, "use_layers", toggle=True)
        row = layout.row(align=True)
        row.operator("surfd.fit", icon="MOD_SHRINKWRAP")
        row.operator("surfd.place_joints")


class SURFD_PT_fabric(NeedsBackend, bpy.types.Panel):
    bl_label = "Fabric"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings, active = self.layout, context.scene.surfd, context.view_layer.objects.active
        if not is_garment(active):
            status.draw_paragraph(layout, context, "Select a garment.")
            return
        layout.prop(active.surfd, "preset", text="")
        row = layout.row(align=True)
        for switch in ("use_cloth", "use_solidify", "use_subdivision"):
            row.prop(active.surfd, switch, toggle=True)
        row = layout.row(align=True)
        row.prop(settings, "drape_frames")
        row.prop(settings, "keep_drape", toggle=True)
        layout.operator("surfd.drape", icon="MOD_CLOTH")


class SURFD_PT_details(NeedsBackend, bpy.types.Panel):
    bl_label = "Details"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings, active = self.layout, context.scene.surfd, context.view_layer.objects.active
        layout.template_ID(settings, "artwork", open="image.open", text="Artwork")
        if settings.artwork:
            layout.row().prop(settings, "artwork_placement", expand=True)
            row = layout.row(align=True)
            row.prop(settings, "artwork_size")
            row.prop(settings, "artwork_rotation")
        if not is_generated(active):
            status.draw_paragraph(layout, context, "Select a generated garment.")
            return
        layout.operator("surfd.restyle", icon="MATERIAL")
        grid = layout.grid_flow(columns=2, even_columns=True, align=True)
        for name in CONSTANTS["details"]:
            is_enabled = name in active.surfd.detail_names.split()
            button = grid.operator(
                "surfd.set_detail", text=name.replace("_", " ").title(), depress=is_enabled
            )
            button.detail, button.enabled = name, not is_enabled


class SURFD_PT_simulation(NeedsBackend, bpy.types.Panel):
    bl_label = "Simulation"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        from ..scene import bake, outfit

        layout, runner = self.layout, session.scheduler.bakes
        layout.row().prop(context.scene.surfd, "wind")
        draw_bake_button(status.add_tall_row(layout))
        if runner.is_busy:
            return
        if baked := [obj for obj in outfit.list_current_outfit(context) if bake.find_bake(obj)]:
            row = layout.row(align=True)
            row.operator("surfd.keep_shape")
            row.operator("surfd.delete_bake")
            if any(bake.is_stale(context.scene, obj) for obj in baked):
                status.draw_paragraph(layout, context, "The bake is unfinished or out of date.", "ERROR")
        else:
            layout.operator("surfd.add_lead_in")


class SURFD_PT_export(NeedsBackend, bpy.types.Panel):
    bl_label = "Export"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator("surfd.export_game", icon="EXPORT")
        row = layout.row(align=True)
        row.operator("surfd.mask_skin", icon="MOD_MASK")
        row.operator("surfd.mask_skin", text="", icon="X").enabled = False
        layout.operator("surfd.export_pattern", icon="UV_ISLANDSEL")


class SURFD_PT_scan(NeedsBackend, bpy.types.Panel):
    bl_label = "Scan"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.operator("surfd.surface_from_points", icon="OUTLINER_OB_POINTCLOUD")
        layout.operator("surfd.surface_from_points", text="Cloth from Points", icon="MOD_CLOTH").cloth = True


CLASSES = (
    SURFD_PT_generate,
    SURFD_PT_sketch,
    SURFD_PT_photo,
    SURFD_PT_garment,
    SURFD_PT_edit,
    SURFD_PT_variations,
    SURFD_PT_blend,
    SURFD_PT_character,
    SURFD_PT_fabric,
    SURFD_PT_details,
    SURFD_PT_simulation,
    SURFD_PT_export,
    SURFD_PT_scan,
)
