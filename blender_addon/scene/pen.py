"""Activation of the drawing tools, with strokes placed in the sketch plane."""

import bpy

from . import body, strokes


def activate_annotation_tool(context: bpy.types.Context) -> None:
    context.scene.tool_settings.annotation_stroke_placement_view3d = "CURSOR"
    if context.area:
        context.space_data.overlay.show_overlays = context.space_data.overlay.show_annotation = True
        bpy.ops.wm.tool_set_by_id(name="builtin.annotate")


def activate_grease_pencil(context: bpy.types.Context) -> None:
    scene = context.scene
    obj = scene.surfd.pencil = strokes.get_pencil_object(scene) or add_grease_pencil(scene)
    obj.hide_set(False)
    obj.select_set(True)
    context.view_layer.objects.active = obj
    scene.tool_settings.gpencil_stroke_placement_view3d = "ORIGIN"
    scene.tool_settings.gpencil_sculpt.lock_axis = "VIEW"
    if context.area:
        bpy.ops.object.mode_set(mode="PAINT_GREASE_PENCIL")


def add_grease_pencil(scene: bpy.types.Scene) -> bpy.types.Object:
    pencils = bpy.data.grease_pencils if bpy.app.version >= (5, 0) else bpy.data.grease_pencils_v3
    obj = bpy.data.objects.new("Sketch", pencils.new("Sketch"))
    layer = obj.data.layers.new("Lines")
    layer.frames.new(min(scene.frame_start, scene.frame_current))
    layer.use_lights = False
    obj.location = body.get_body_frame(scene).translation
    obj.show_in_front = obj.hide_render = True
    scene.collection.objects.link(obj)
    return obj
