"""Masks that hide the skin and the inner layers wherever garments always cover them."""

import bpy
import numpy as np

from . import attributes
from .meshes import read_triangles

MASK_NAME = "Surf-D Covered"  # of both the modifier and its vertex group


def add_mask(obj: bpy.types.Object, is_covered: np.ndarray) -> None:
    """Hide the triangles of `obj` that `is_covered` selects."""
    remove_mask(obj)
    # A face disappears with any one of its vertices, so those of visible faces stay.
    faces, is_hidden = read_triangles(obj.data).faces, np.zeros(len(obj.data.vertices))
    is_hidden[faces[is_covered]] = 1
    is_hidden[faces[~is_covered]] = 0
    if is_hidden.any():
        attributes.add_group(obj, MASK_NAME, is_hidden)
        modifier = obj.modifiers.new(MASK_NAME, "MASK")
        modifier.vertex_group, modifier.invert_vertex_group = MASK_NAME, True


def remove_mask(obj: bpy.types.Object) -> None:
    if modifier := obj.modifiers.get(MASK_NAME):
        obj.modifiers.remove(modifier)
    if group := obj.vertex_groups.get(MASK_NAME):
        obj.vertex_groups.remove(group)
