"""Captures the chosen photo and its mask."""

from typing import NamedTuple

import bpy

from ..errors import AddonError
from . import images

MAX_SIDE = 640  # pixels; the backend reads a photo at 448


class Photo(NamedTuple):
    image: str = ""
    mask: str = ""


def capture_photo(scene: bpy.types.Scene) -> Photo:
    photo, mask = scene.surfd.photo, scene.surfd.mask
    if photo is None:
        raise AddonError("No photo is chosen. Choose one in the Photo panel, or switch that panel off.")
    return Photo(
        *(images.encode_png(images.read_pixels(image, MAX_SIDE)) for image in (photo, mask) if image)
    )
