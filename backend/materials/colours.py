"""The colour names that a prompt can use, as sRGB."""

import numpy as np

DEFAULT_COLOUR = "#6fa2ce"

COLOURS = {
    "black": "#1c1c1e", "white": "#f2f1ee", "grey": "#8b8d91", "gray": "#8b8d91", "charcoal": "#3b3d42",
    "silver": "#c2c4c8", "cream": "#f1e7d0", "ivory": "#f5efdf", "beige": "#d9c7a7", "tan": "#c49a6c",
    "khaki": "#b3a379", "brown": "#6b4630", "red": "#c0262d", "crimson": "#a3162e", "burgundy": "#6d1a2d",
    "maroon": "#661c24", "pink": "#eb9ab5", "coral": "#f0806c", "orange": "#e5772b", "gold": "#d1a736",
    "yellow": "#eccb3c", "mustard": "#c99a26", "olive": "#6b6f36", "green": "#35844a", "emerald": "#14795a",
    "mint": "#a6dcc0", "teal": "#1f7a80", "turquoise": "#3cbfc0", "blue": "#2f5fb3", "navy": "#1e2a4d",
    "navy blue": "#1e2a4d", "light blue": "#9cc3e8", "sky blue": "#86bde8", "dark blue": "#1c3470",
    "dark green": "#1f4a2c", "dark red": "#7a171c", "purple": "#6a3d9a", "violet": "#7f58b8",
    "lavender": "#b9a6dd", "lilac": "#c3a3d1", "indigo": "#2c4468", "camel": "#b98f5a",
    "rust": "#a4492a", "sage": "#9aa888", "peach": "#f3b99a", "plum": "#5e2c4f", "magenta": "#b9277a",
}  # fmt: skip

Colour = tuple[float, float, float]  # sRGB in [0, 1]


def parse_hex_colour(text: str) -> Colour:
    red, green, blue = bytes.fromhex(text.removeprefix("#"))
    return red / 255, green / 255, blue / 255


def mix_colours(first: Colour, second: Colour, amount: float) -> Colour:
    red, green, blue = (a + amount * (b - a) for a, b in zip(first, second, strict=True))
    return red, green, blue


def to_linear(colour: Colour) -> list[float]:
    return decode_srgb(np.array(colour)).tolist()


def decode_srgb(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: list[float]) -> Colour:
    red, green, blue = (
        12.92 * value if value <= 0.0031308 else 1.055 * value ** (1 / 2.4) - 0.055 for value in linear
    )
    return red, green, blue
