"""A picture as people save it reads like the clean one."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from backend.conditions.sketch import rasterize_sketch
from backend.errors import SurfdError
from backend.io.images import read_image
from tests.support.shapes import QUICK_SETTINGS

TROUSERS = np.array([(20, 0), (80, 0), (100, 150), (62, 150), (50, 45), (38, 150), (0, 150), (20, 0)])


def drawing(scale=3.0, corner=(60, 30), width=3, size=(600, 700)):
    picture = Image.new("L", size, 255)
    ImageDraw.Draw(picture).line((scale * TROUSERS + corner).ravel().tolist(), 0, width, "curve")
    return picture


def likeness(picture):
    clean, other = (rasterize_sketch(own, None).ravel() for own in (drawing(), picture))
    return np.corrcoef(clean, other)[0, 1]


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return read_image(file)


def turned_by_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(drawing().rotate(90, expand=True), "JPEG", exif=exif)


def ink_on_transparent(colour):
    picture = Image.new("RGBA", drawing().size, colour)
    picture.putalpha(ImageOps.invert(drawing()))
    return saved(picture, "PNG")


@QUICK_SETTINGS
@given(st.floats(1.5, 4), st.integers(10, 150), st.integers(10, 80), st.integers(1, 7))
def test_sketch_is_invariant_to_position_size_and_line_width(scale, left, top, width):
    assert likeness(drawing(scale, (left, top), width)) > 0.85


@pytest.mark.parametrize(
    "variant",
    [
        turned_by_exif,
        lambda: saved(drawing().convert("CMYK"), "JPEG"),
        lambda: saved(Image.fromarray(np.asarray(drawing()).astype(np.uint16) * 200 + 9000), "PNG"),
        lambda: saved(drawing().convert("P"), "GIF"),
        lambda: ImageOps.invert(drawing()),
        lambda: ImageOps.colorize(drawing(), "navy", "wheat"),
        lambda: ink_on_transparent("black"),
        lambda: ink_on_transparent("white"),
    ],
)
def test_colours_and_formats_do_not_matter(variant):
    assert likeness(variant()) > 0.97


def test_uneven_lighting_is_not_a_stroke():
    light = np.linspace(0.45, 1, 600)[None]
    assert likeness(Image.fromarray(((90 + 0.6 * np.asarray(drawing())) * light).astype(np.uint8))) > 0.9


def test_filled_shape_counts_by_its_outline():
    picture = drawing()
    ImageDraw.floodfill(picture, (210, 60), 0)
    assert likeness(picture) > 0.85


def test_too_many_pixels_are_rejected_before_they_are_decoded():
    with pytest.raises(SurfdError, match="limit"):
        saved(Image.new("1", (9000, 9000)), "PNG")
