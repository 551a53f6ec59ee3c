"""Lettering and the artist's images, as a single graphic or as a repeat."""

import io
import textwrap
from fractions import Fraction

from PIL import Image, ImageDraw, ImageFont, ImageOps

from backend.errors import SurfdError
from backend.materials.prints import select_palette, to_bytes
from backend.materials.style import Artwork, Style

SIZE = 1024  # pixels
_LETTERING_WIDTH, _MAX_LETTERING_HEIGHT = 0.22, 0.16  # metres
_MARGIN = 0.035  # metres of transparency around a graphic, which exceeds the longest edge of a face
_MAX_TILE_COUNT = 8


def draw_graphic(style: Style) -> Image.Image:
    """Return the RGBA graphic of `style`, centred in a square whose side is `measure_graphic(style)`."""
    image, width = _load_graphic(style)
    pixel_width = round(SIZE * width / measure_graphic(style))
    image = image.resize((pixel_width, max(round(pixel_width * image.height / image.width), 1)))
    # Filtering blends the colour of transparent pixels into the edges.
    canvas = Image.new("RGBA", (SIZE, SIZE), (*to_bytes(style.colour), 0))
    canvas.alpha_composite(image, ((SIZE - image.width) // 2, (SIZE - image.height) // 2))
    return canvas


def measure_graphic(style: Style) -> float:
    """Return the side of the graphic's square, in metres."""
    image, width = _load_graphic(style)
    return width * max(image.height / image.width, 1) + 2 * _MARGIN


def tile_artwork(artwork: Artwork, ground: Image.Image) -> tuple[Image.Image, float]:
    """Return a square of whole copies of `artwork` over the colour of `ground`, and its side in metres."""
    image = _open_artwork(artwork)
    ratio = Fraction(min(image.size), max(image.size))
    ratio = max(ratio.limit_denominator(_MAX_TILE_COUNT), Fraction(1, _MAX_TILE_COUNT))
    columns, rows = ratio.as_integer_ratio()[:: 1 if image.width > image.height else -1]
    tile = image.resize((min(SIZE, 2 * SIZE // columns), min(SIZE, 2 * SIZE // rows)))
    square = ground.resize((tile.width * columns, tile.height * rows), Image.Resampling.NEAREST)
    for index in range(columns * rows):
        square.paste(tile, (index % columns * tile.width, index // columns * tile.height), tile)
    return square, artwork.size * columns


def _load_graphic(style: Style) -> tuple[Image.Image, float]:
    """Return the image and its width in metres."""
    if style.artwork and style.artwork.placement == "chest":
        return _open_artwork(style.artwork), style.artwork.size
    image = _draw_lettering(style)
    return image, min(_LETTERING_WIDTH, _MAX_LETTERING_HEIGHT * image.width / image.height)


def _open_artwork(artwork: Artwork) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(io.BytesIO(artwork.content))).convert("RGBA")


def _draw_lettering(style: Style) -> Image.Image:
    font = ImageFont.load_default(160)
    missing_glyph = bytes(font.getmask("\uffff"))
    if missing := [letter for letter in style.lettering if bytes(font.getmask(letter)) == missing_glyph]:
        raise SurfdError(f"The lettering's font has no {missing[0]!r}. Give the text as an image instead.")
    text = textwrap.fill(
        style.lettering, max(10, round(2 * len(style.lettering) ** 0.5)), break_long_words=False
    )
    options: dict = {"font": font, "align": "center", "stroke_width": (3, 5, 7)[style.seed % 3]}
    left, top, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, **options)
    image = Image.new("RGBA", (round(right - left), round(bottom - top)))
    ImageDraw.Draw(image).text((-left, -top), text, to_bytes(select_palette(style).first), **options)
    return image
