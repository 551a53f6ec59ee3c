"""Reading of images as upright 8-bit RGBA, and masking."""

import io
import re
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
import resvg_py
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from backend.errors import SurfdError
from backend.limits import MAX_IMAGE_PIXELS

_MAX_SIDE, _MAX_ARTWORK_SIDE = 2048, 1024
# Pillow would pass some other formats to external programs.
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF")
_MAX_SVG_BYTES, _SVG_SIDE = 4_000_000, 1024
_SVG_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[?!s]")
_EXTERNAL_SVG_CONTENT = re.compile(r"<(?:[^\s<>]*:)?(?:fe)?image\b|<!ENTITY", re.IGNORECASE)

pi_heif.register_heif_opener()


def read_image(source: Path | BinaryIO) -> Image.Image:
    name = source if isinstance(source, Path) else "the upload"
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            start = file.read(_MAX_SVG_BYTES + 1)
            file.seek(0)
            with Image.open(
                _render_svg(start) if _SVG_START.match(start) else file, formats=_FORMATS
            ) as image:
                return to_rgba(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = (
            f"it is not {', '.join(_FORMATS)} or SVG" if isinstance(error, UnidentifiedImageError) else error
        )
        raise SurfdError(
            f"Cannot read {name} as an image: {getattr(error, 'strerror', None) or reason}."
        ) from error


def _render_svg(content: bytes) -> BinaryIO:
    """Return a PNG file. An SVG file that could make the renderer read other files is refused."""
    if len(content) > _MAX_SVG_BYTES:
        raise ValueError(f"an SVG file may have at most {_MAX_SVG_BYTES:,} bytes")
    if _EXTERNAL_SVG_CONTENT.search(text := content.decode("utf-8-sig")):
        raise ValueError("an SVG file may not contain images or entities; export it as PNG")
    return io.BytesIO(
        resvg_py.svg_to_bytes(text, width=_SVG_SIDE, height=_SVG_SIDE, dpi=96, skip_system_fonts=True)
    )


def encode_artwork(source: Path | BinaryIO) -> bytes:
    """Return the image in `source` as a PNG file, no larger than a texture needs."""
    image, file = read_image(source), io.BytesIO()
    image.thumbnail((_MAX_ARTWORK_SIDE, _MAX_ARTWORK_SIDE))
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def to_rgba(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise SurfdError(
            f"The image has {image.width} x {image.height} pixels; the limit is {MAX_IMAGE_PIXELS:,}."
        )
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    rgba = upright.convert("RGBA")
    return rgba.reduce(-(-max(rgba.size) // _MAX_SIDE))


def composite_on_colour(image: Image.Image, colour: str) -> Image.Image:
    rgba = to_rgba(image)
    return Image.alpha_composite(Image.new("RGBA", rgba.size, colour), rgba).convert("RGB")


def apply_mask(photo: Image.Image, mask: Image.Image | None) -> Image.Image:
    """Return `photo` transparent where `mask` is black."""
    image = to_rgba(photo)
    if mask is not None:
        mask_values = composite_on_colour(mask, "black").convert("L")
        if abs(mask_values.width / mask_values.height * image.height / image.width - 1) > 0.02:
            raise SurfdError(
                f"The mask is {mask_values.size} pixels and the photo {image.size}; "
                "their aspect ratios must match."
            )
        image.putalpha(mask_values.resize(image.size).point(lambda value: 255 * (value > 32)))
    return image


def crop_to_mask(photo: Image.Image, mask: Image.Image | None) -> Image.Image:
    """Return `photo` cropped to where `mask` is not black, and transparent elsewhere."""
    image = apply_mask(photo, mask)
    image = image.crop(image.getbbox())
    if max(ImageStat.Stat(composite_on_colour(image, "white")).stddev) < 1:
        raise SurfdError("The photo is blank, or its mask hides all of it.")
    return image


def crop_to_mask_on_black(photo: Image.Image, mask: Image.Image | None) -> Image.Image:
    """Return the masked photo on a black square, as the Surf-D paper passes it to CLIP."""
    return ImageOps.pad(composite_on_colour(crop_to_mask(photo, mask), "black"), (256, 256), color="black")
