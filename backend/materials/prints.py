"""Tiling prints over `PRINT_REPEAT`. Each varies with the seed."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from backend.materials.colours import Colour, mix_colours
from backend.materials.style import Style
from backend.materials.weaves import generate_noise

SIZE = 1024  # pixels

_X = (np.arange(SIZE, dtype=np.float32)[None] + 0.5) / SIZE
_Y = _X.T
_WHITE, _BLACK = (0.95, 0.94, 0.91), (0.1, 0.1, 0.12)
_LEAF_COLOUR, _POLLEN_COLOUR = (0.33, 0.5, 0.32), (0.93, 0.75, 0.25)

Layer = tuple[np.ndarray, Colour]  # coverage in [0, 1], broadcastable to the image, and its colour


class Palette(NamedTuple):
    ground: Colour
    first: Colour
    second: Colour


def _draw_stripes(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    yield int(rng.integers(4, 9)) * _Y % 1 < rng.uniform(0.3, 0.5), palette.first


def _draw_pinstripes(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    yield 0.8 * (int(rng.integers(11, 17)) * _X % 1 < 0.09), palette.first


def _draw_gingham(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    count = int(rng.integers(6, 11))
    yield ((count * _X % 1 < 0.5) * np.float32(0.5) + (count * _Y % 1 < 0.5) * np.float32(0.5)), palette.first


def _draw_tartan(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    width = rng.uniform(0.25, 0.4)
    bands = [
        (0, width, palette.first),
        (width + 0.08, width + 0.15, palette.first),
        (0.82, 0.85, palette.second),
        (0.06, 0.08, palette.second),
    ]
    for start, end, colour in bands:
        sett = np.abs(2 * (2 * _X % 1) - 1)
        band = ((sett >= start) & (sett < end)) * np.float32(0.5)
        yield band + band.T, colour


def _draw_dots(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    count = int(rng.integers(4, 8))
    x, y = np.abs(count * _X % 1 - 0.5), np.abs(count * _Y % 1 - 0.5)
    yield (
        np.minimum(x**2 + y**2, (0.5 - x) ** 2 + (0.5 - y) ** 2) < rng.uniform(0.12, 0.18) ** 2,
        palette.first,
    )


def _draw_houndstooth(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    count = int(rng.choice([8, 16]))
    x, y = count * _X % 1, count * _Y % 1
    yield np.where(2 * (x + y) % 1 < 0.5, x < 0.5, y < 0.5), palette.first


def _draw_florals(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    leaves, petals, other_petals, centres = masks = [Image.new("L", (SIZE, SIZE)) for _ in range(4)]
    angles = np.linspace(0, 2 * np.pi, 80)

    def draw_outline(mask: Image.Image, outline: np.ndarray) -> None:
        for x, y in product((-1, 0, 1), repeat=2):
            points = SIZE * (outline + x + 1j * y)
            ImageDraw.Draw(mask).polygon(points.view(float).tolist(), 255)

    for row, column in product(range(4), repeat=2):
        centre = (column + 0.5 * (row % 2) + 1j * row + rng.uniform(-0.15, 0.15, 2) @ (1, 1j)) / 4
        radius = rng.uniform(0.045, 0.095)
        for direction in np.exp(2j * np.pi * (rng.random() + np.array([0, 0.15, 0.55]))):
            leaf = 1.2 + 0.6 * np.cos(angles) + 0.25j * np.sin(angles) * np.abs(np.sin(angles))
            draw_outline(leaves, centre + radius * direction * leaf)
        circle = radius * np.exp(1j * (angles + rng.uniform(0, 7)))
        blossom = circle * (0.4 + 0.6 * np.abs(np.sin(2.5 * angles)) ** 0.6)
        draw_outline(petals if (row + column) % 2 else other_petals, centre + blossom)
        draw_outline(centres, centre + 0.22 * circle)
    colours = _LEAF_COLOUR, palette.first, mix_colours(palette.second, (0.92, 0.5, 0.6), 0.6), _POLLEN_COLOUR
    yield from ((np.asarray(mask) > 0, colour) for mask, colour in zip(masks, colours, strict=True))


def _generate_blobs(cycles: float, rng: np.random.Generator, stretch: float = 1) -> np.ndarray:
    noise = generate_noise(cycles / stretch, cycles, int(rng.integers(2**31)))
    return np.asarray(Image.fromarray(noise).resize((SIZE, SIZE), Image.Resampling.BILINEAR))


def _draw_camouflage(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    for threshold, colour in ((0.3, (0.72, 0.65, 0.48)), (0.5, (0.25, 0.17, 0.1)), (1.0, _BLACK)):
        yield _generate_blobs(5, rng, 1.5) > threshold, mix_colours(colour, palette.ground, 0.3)


def _draw_leopard(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    rows = 8 * _Y + 0.1 * _generate_blobs(9, rng)
    radius = np.hypot(
        (7 * _X + 0.5 * np.floor(rows) + 0.1 * _generate_blobs(9, rng)) % 1 - 0.5, rows % 1 - 0.5
    )
    yield radius < 0.3, mix_colours(palette.ground, (0.4, 0.2, 0.05), 0.55)
    yield np.abs(radius - 0.3) < 0.07 + 0.06 * _generate_blobs(20, rng), _BLACK


def _draw_zebra(palette: Palette, rng: np.random.Generator) -> Iterator[Layer]:
    yield np.sin(2 * np.pi * (6 * _Y + _X) + 1.8 * _generate_blobs(3, rng)) > 0.1, palette.first


PRINTS: dict[str, Callable[[Palette, np.random.Generator], Iterator[Layer]]] = {
    "stripes": _draw_stripes,
    "pinstripes": _draw_pinstripes,
    "gingham": _draw_gingham,
    "tartan": _draw_tartan,
    "dots": _draw_dots,
    "houndstooth": _draw_houndstooth,
    "florals": _draw_florals,
    "camouflage": _draw_camouflage,
    "leopard": _draw_leopard,
    "zebra": _draw_zebra,
}


def select_palette(style: Style) -> Palette:
    """Return the colours of `style`, completed by those that contrast with its ground."""
    is_light = np.dot(style.colour, (0.3, 0.6, 0.1)) > (0.82 if style.print == "gingham" else 0.62)
    contrasts = (_BLACK, _WHITE) if is_light or style.print == "tartan" else (_WHITE, _BLACK)
    return Palette(style.colour, *(*style.print_colours, *contrasts[len(style.print_colours) :])[:2])


def draw_print(style: Style) -> Image.Image:
    """Return the RGB repeat of `style`, which is a flat colour unless its print is in `PRINTS`."""
    image = Image.new("RGB", (SIZE, SIZE), to_bytes(style.colour))
    if style.print in PRINTS:
        for coverage, colour in PRINTS[style.print](select_palette(style), np.random.default_rng(style.seed)):
            mask = np.broadcast_to((coverage * np.float32(255)).astype(np.uint8), (SIZE, SIZE))
            image.paste(to_bytes(colour), mask=Image.fromarray(mask))
    return image


def to_bytes(colour: Colour) -> tuple[int, ...]:
    return tuple(round(255 * value) for value in colour)
