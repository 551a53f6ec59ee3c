"""The orthographic views in which a sketch is drawn on the body."""

import math

import bpy
from mathutils import Euler, Matrix, Vector

from ..client.bundle import CONSTANTS
from . import body

AZIMUTHS = CONSTANTS["azimuths"]
FRAME_METRES = CONSTANTS["frame_metres"]  # the backend's square frame, from the floor up


def get_view_rotation(view: str) -> Euler:
    return Euler((math.pi / 2, 0, math.radians(AZIMUTHS[view])))


def to_view(scene: bpy.types.Scene) -> Matrix:
    """Return the matrix from world space to (right, up, towards the viewer), in the mannequin's metres."""
    camera = get_view_rotation(scene.surfd.sketch_view).to_matrix().to_4x4()
    return (body.get_body_frame(scene) @ camera).inverted_safe()


def face_body(scene: bpy.types.Scene, space: bpy.types.SpaceView3D) -> None:
    frame = body.get_body_frame(scene)
    view = space.region_3d
    view.view_perspective, view.is_orthographic_side_view = "ORTHO", False
    view.view_rotation = frame.to_quaternion() @ get_view_rotation(scene.surfd.sketch_view).to_quaternion()
    view.view_location = frame @ Vector((0, 0, 0.9))
    view.view_distance = 2.7 * frame.median_scale * space.lens / 50
    view.is_orthographic_side_view = True  # takes effect only if the view lies along an axis
