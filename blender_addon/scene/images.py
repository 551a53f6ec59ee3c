"""Conversion between Blender's images and the PNG files, in base64, that are uploaded and stored."""

import base64
import struct
import zlib

import bpy
import numpy as np

from ..errors import AddonError


def read_pixels(image: bpy.types.Image, longest_side: int) -> np.ndarray:
    """Return uint8 sRGB (h, w, 4), top row first."""
    (width, height), channels = image.size, image.channels
    if not width:
        raise AddonError(f"'{image.name}' has no pixels to read. Open a saved image file.")
    values = np.empty(width * height * channels, np.float32)
    image.pixels.foreach_get(values)
    small = downscale_pixels(values.reshape(height, width, channels)[::-1], longest_side)
    rgba = np.ones((*small.shape[:2], 4), np.float32)
    rgba[..., : max(channels, 3)] = np.nan_to_num(small).clip(0, 1)
    if image.is_float and not image.colorspace_settings.is_data:  # Blender holds these in linear light
        rgba[..., :3] **= 1 / 2.2
    return (255 * rgba).round().astype(np.uint8)


def downscale_pixels(values: np.ndarray, longest_side: int) -> np.ndarray:
    """Downscale by block averaging, because skipping pixels would break thin lines."""
    block = -(-max(values.shape[:2]) // longest_side)
    for axis in (0, 1):
        starts = np.arange(0, values.shape[axis], block)
        counts = np.diff(starts, append=values.shape[axis]).reshape((-1,) + (1,) * (2 - axis))
        values = np.add.reduceat(values, starts, axis) / counts
    return values


def encode_png(image: np.ndarray) -> str:
    """`image` is uint8, grey (h, w) or RGBA (h, w, 4). Blender itself can only write images to disk."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width = image.shape[:2]
    header = struct.pack(">IIBBBBB", width, height, 8, 0 if image.ndim == 2 else 6, 0, 0, 0)
    rows = np.pad(image.reshape(height, -1), ((0, 0), (1, 0)))  # each starts with 0, for "not filtered"
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows.tobytes(), 1)) + chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()


def load_png(name: str, encoded: str) -> bpy.types.Image:
    file = base64.b64decode(encoded)
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=file, data_len=len(file))
    image.source = "FILE"
    return image
