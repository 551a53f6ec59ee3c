"""Progress, errors and set-up, as both the sidebar and the preferences show them."""

import sys
import textwrap

import bpy

from ..session import session

CHARACTER_PIXELS = 6.2
MARGIN_PIXELS = 70


def draw_paragraph(
    layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str = "NONE"
) -> None:
    """Draw `text` as wrapped lines, because labels do not wrap."""
    pixels = context.region.width / context.preferences.system.ui_scale - MARGIN_PIXELS
    lines = textwrap.wrap(text, max(int((pixels - 20 * (icon != "NONE")) / CHARACTER_PIXELS), 16))
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(lines):
        column.label(text=line, icon=icon if index == 0 or icon == "NONE" else "BLANK1", translate=False)


def add_tall_row(layout: bpy.types.UILayout) -> bpy.types.UILayout:
    row = layout.row()
    row.scale_y = 1.4
    return row


def draw_job(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    if session.scheduler.jobs.is_busy:
        elapsed = f" ({session.scheduler.jobs.seconds} s)" if session.scheduler.jobs.seconds > 1 else ""
        row = add_tall_row(layout).split(factor=0.76, align=True)
        row.progress(
            factor=session.scheduler.jobs.progress.fraction,
            text=session.scheduler.jobs.progress.stage + elapsed,
        )
        row.operator("surfd.cancel")
        if session.scheduler.jobs.progress.detail:
            layout.label(text=session.scheduler.jobs.progress.detail, translate=False)
    elif session.scheduler.jobs.error:
        box = layout.box()
        draw_paragraph(box, context, session.scheduler.jobs.error, "ERROR")
        box.operator("surfd.open_log", icon="TEXT")
    elif session.scheduler.jobs.note:
        draw_paragraph(layout, context, session.scheduler.jobs.note, "INFO")


def draw_set_up(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    preferences, state = session.preferences, session.installation.get_state()
    column = layout.column()
    column.enabled = not session.scheduler.jobs.is_busy
    if state == "outdated":
        draw_paragraph(column, context, "The backend is from another release. Updating keeps its downloads.")
    elif preferences.offline_folder:
        draw_paragraph(column, context, "Set-up installs from the offline folder and downloads nothing.")
    else:
        draw_paragraph(column, context, f"Set-up downloads {format_download_size(preferences.torch_build)}.")
    if not preferences.offline_folder:
        column.prop(preferences, "torch_build")
        if not bpy.app.online_access:
            draw_paragraph(column, context, "It needs Blender's online access.", "INTERNET_OFFLINE")
            column.prop(context.preferences.system, "use_online_access")
    labels = {"missing": "Set Up Backend", "outdated": "Update Backend", "ready": "Repair Backend"}
    add_tall_row(column).operator("surfd.set_up", text=labels[state], icon="IMPORT")


def format_download_size(torch_build: str) -> str:
    """PyTorch, the other packages and CLIP. PyTorch's standard build has CUDA in it on Linux only."""
    if torch_build == "AUTO" and sys.platform != "darwin":
        return "about 1 GB, or 4 GB with an NVIDIA card"
    return "about 4 GB" if (torch_build, sys.platform) == ("STANDARD", "linux") else "about 1 GB"
