"""Captures the chosen source as the image that is sent to the backend."""

from typing import NamedTuple

import bpy
import numpy as np

from ..errors import AddonError
from . import body, drawing, images, strokes, views
from .correspondence import find_point_pairs, warp_points
from .meshes import read_world_triangles, transform_points
from .queries import get_if_in_scene, is_garment

MAX_IMAGE_SIDE = 1024
MAX_SEGMENT_LENGTH = 0.02  # metres on the mannequin
SURFACE_TYPES = ("MESH", "CURVE", "SURFACE", "META", "FONT")


class Sketch(NamedTuple):
    image: str = ""  # a PNG file, in base64
    view: str = ""  # empty for a free sketch


def capture_sketch(context: bpy.types.Context) -> Sketch:
    scene, settings = context.scene, context.scene.surfd
    on_body = settings.image_on_body if settings.sketch_source == "IMAGE" else settings.on_body
    if settings.sketch_source == "IMAGE":
        if settings.image is None:
            raise AddonError("No image is chosen. Choose one in the Sketch panel.")
        image = images.read_pixels(settings.image, MAX_IMAGE_SIDE)
    elif settings.sketch_source == "OBJECTS":
        image = drawing.draw_outline(to_pixels(scene, read_block_out(context)))
    else:
        segments = strokes.read_mirrored_segments(scene)
        if not len(segments):
            raise AddonError("There are no strokes. Press Start Sketch and draw, or switch the sketch off.")
        image = drawing.draw_segments(to_pixels(scene, _subdivide_segments(scene, segments))[..., :2])
    if image.ndim == 2 and image.all():
        raise AddonError("The sketch is not on the body. Draw over the figure, or switch off On Body.")
    return Sketch(images.encode_png(image), settings.sketch_view if on_body else "")


def _subdivide_segments(scene: bpy.types.Scene, segments: np.ndarray) -> np.ndarray:
    """Return `segments` in pieces that are short enough to follow a warp."""
    lengths = (
        np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1) / body.get_body_frame(scene).median_scale
    )
    counts = np.ceil(lengths / MAX_SEGMENT_LENGTH).clip(1, 100).astype(int)
    firsts = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    fractions = (firsts[:, None] + (0, 1)) / counts.repeat(counts)[:, None]
    starts, ends = segments.repeat(counts, axis=0).swapaxes(0, 1)
    return starts[:, None] + fractions[..., None] * (ends - starts)[:, None]


def to_pixels(scene: bpy.types.Scene, points: np.ndarray) -> np.ndarray:
    seen = transform_points(points, views.to_view(scene))
    if scene.surfd.on_body:
        character = get_if_in_scene(scene, scene.surfd.character)
        if character and (pairs := find_point_pairs(character, body.list_skin_meshes(character))):
            camera = views.get_view_rotation(scene.surfd.sketch_view).to_matrix().to_4x4().inverted()
            sources, targets = (
                transform_points(pairs.posed, views.to_view(scene)),
                transform_points(pairs.mannequin, camera),
            )
            seen[..., :2] = warp_points(seen[..., :2], sources[:, :2], targets[:, :2])
        centre, side = np.array([0, views.FRAME_METRES / 2, 0]), views.FRAME_METRES
    else:
        low, high = seen.min(axis=(0, 1)), seen.max(axis=(0, 1))
        centre, side = (low + high) / 2, 1.1 * max((high - low)[:2].max(), 1e-6)
    return ((seen - centre) / side + 0.5) * drawing.SIZE


def read_block_out(context: bpy.types.Context) -> np.ndarray:
    figure = body.find_body(context.scene)
    skin = body.list_skin_meshes(figure) if figure == context.scene.surfd.character and figure else [figure]
    shapes = [
        obj
        for obj in context.view_layer.objects.selected
        if obj.type in SURFACE_TYPES and obj not in skin and not is_garment(obj)
    ]
    depsgraph = context.evaluated_depsgraph_get()
    triangles = np.concatenate(
        [np.empty((0, 3, 3)), *(read_world_triangles(obj, depsgraph) for obj in shapes)]
    )
    if not len(triangles):
        raise AddonError("No block-out is selected. Select the shapes that stand for the garment.")
    return triangles
