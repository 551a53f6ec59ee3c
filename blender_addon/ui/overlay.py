"""Shows the strokes that Mirror adds, which exist nowhere in the scene."""

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..scene import strokes

COLOUR = (1.0, 0.6, 0.2, 1.0)


def draw_mirrored_strokes() -> None:
    context = bpy.context
    scene, settings = context.scene, context.scene.surfd
    if not (settings.use_sketch and settings.uses_pen and settings.mirror):
        return
    segments = strokes.mirror_segments(scene, strokes.read_segments(scene))
    if len(segments) and context.space_data.overlay.show_overlays:
        shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
        shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
        shader.uniform_float("lineWidth", 2.0)
        shader.uniform_float("color", COLOUR)
        batch_for_shader(shader, "LINES", {"pos": segments.reshape(-1, 3).astype(np.float32)}).draw(shader)
