"""The images that panels show. They are not data-blocks, so they are neither saved nor undone."""

from typing import TYPE_CHECKING

import bpy.utils.previews

from .scheduler import redraw_panels

if TYPE_CHECKING:
    import numpy as np

PHOTO_PREVIEW = "photo"
SKETCH_PREVIEW = "sketch"
DRAFT_PREVIEW = "draft"


def get_variation_key(index: int) -> str:
    return f"variation {index}"


class PreviewStore:
    def __init__(self) -> None:
        self._collection: bpy.utils.previews.ImagePreviewCollection | None = None

    def set_image(self, key: str, rgba: "np.ndarray") -> None:
        """Store `rgba`, uint8 (height, width, 4) with the top row first."""
        if self._collection is None:
            self._collection = bpy.utils.previews.new()
        self.remove_image(key)  # Blender caches the pixels of a preview that it has drawn
        preview = self._collection.new(key)
        preview.image_size = (rgba.shape[1], rgba.shape[0])
        preview.image_pixels.foreach_set(rgba[::-1].copy().view("int32").ravel())

    def remove_image(self, key: str) -> None:
        if self._collection and key in self._collection:
            del self._collection[key]
        redraw_panels()

    def find_image(self, key: str) -> bpy.types.ImagePreview | None:
        return self._collection.get(key) if self._collection else None

    def clear(self) -> None:
        if self._collection is not None:
            bpy.utils.previews.remove(self._collection)
        self._collection = None
