"""Annotation and Grease Pencil strokes, as line segments in the world."""

import bpy
import numpy as np
from mathutils import Matrix

from . import body
from .meshes import read_array, transform_points
from .queries import get_if_in_scene

NO_SEGMENTS = np.empty((0, 2, 3))


def list_annotation_layers(scene: bpy.types.Scene) -> list:
    annotation = scene.annotation if bpy.app.version >= (5, 0) else scene.grease_pencil
    layers = annotation.layers if annotation else ()
    return [layer for layer in layers if layer.active_frame and not (layer.annotation_hide or layer.is_ruler)]


def get_pencil_object(scene: bpy.types.Scene) -> bpy.types.Object | None:
    return get_if_in_scene(scene, scene.surfd.pencil)


def list_pencil_frames(obj: bpy.types.Object) -> list:
    return [
        (layer, layer.current_frame())
        for layer in obj.data.layers
        if not layer.hide and layer.current_frame()
    ]


def read_segments(scene: bpy.types.Scene) -> np.ndarray:
    """Return the (n, 2, 3) endpoints of every visible segment of the chosen pen."""
    segments = [NO_SEGMENTS]
    if scene.surfd.sketch_source == "ANNOTATION":
        for layer in list_annotation_layers(scene):
            lines = (read_array(stroke.points, "co", 3) for stroke in layer.active_frame.strokes)
            segments += [np.stack([line[:-1], line[1:]], axis=1) for line in lines]
    elif obj := get_pencil_object(scene):
        for layer, frame in list_pencil_frames(obj):
            segments.append(read_pencil_segments(frame.drawing, obj.matrix_world @ layer.matrix_local))
    return np.concatenate(segments)


def read_pencil_segments(drawing: bpy.types.GreasePencilDrawing, to_world: Matrix) -> np.ndarray:
    if len(drawing.curve_offsets) < 2:
        return NO_SEGMENTS
    points = transform_points(read_array(drawing.attributes["position"].data, "vector", 3), to_world)
    offsets = read_array(drawing.curve_offsets, "value", 1, np.int32)[:, 0]
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    cyclic = drawing.attributes.get("cyclic")
    following = np.arange(len(points)) + 1
    following[lasts] = (
        np.where(read_array(cyclic.data, "value", 1, np.bool_)[:, 0], firsts, lasts) if cyclic else lasts
    )
    return np.stack([points, points[following]], axis=1)


def mirror_segments(scene: bpy.types.Scene, segments: np.ndarray) -> np.ndarray:
    """Return the mirrored copies of the segments.

    From the side, a stroke's depth is unknown and it has no mirror image.
    """
    if not (scene.surfd.mirror and scene.surfd.sketch_view in ("front", "back")):
        return segments[:0]
    frame = body.get_body_frame(scene)
    return transform_points(segments, frame @ Matrix.Scale(-1, 4, (1, 0, 0)) @ frame.inverted_safe())


def read_mirrored_segments(scene: bpy.types.Scene) -> np.ndarray:
    segments = read_segments(scene)
    return np.concatenate([segments, mirror_segments(scene, segments)])


def clear_strokes(scene: bpy.types.Scene) -> None:
    if scene.surfd.sketch_source == "ANNOTATION":
        for layer in list_annotation_layers(scene):
            layer.frames.remove(layer.active_frame)
    elif obj := get_pencil_object(scene):
        for _, frame in list_pencil_frames(obj):
            frame.drawing.remove_strokes()
        obj.data.update_tag()
