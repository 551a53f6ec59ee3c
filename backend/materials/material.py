"""The material description that both the GLB writer and the add-on translate."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from backend.materials.colours import Colour

# Side lengths of the textures on the cloth, in metres on the mannequin.
WEAVE_REPEAT = 0.1
PRINT_REPEAT = 2 * WEAVE_REPEAT


class MaterialIndex(IntEnum):
    CLOTH = 0
    COLLAR = 1
    RIBBING = 2
    THREAD = 3
    GROOVE = 4
    BUTTON = 5
    METAL = 6
    LEATHER = 7
    RIBBON = 8
    GRAPHIC = 9


class Texture(NamedTuple):
    """An image file that tiles. Its coordinates are the UVs, scaled and then rotated about the origin."""

    content: bytes  # a PNG if it has alpha, else a JPEG
    scale: float = 1.0
    rotation: float = 0.0  # radians, counter-clockwise with V up


class Material(NamedTuple):
    name: str
    colour: Colour  # the mean of the colour texture, if there is one
    roughness: float
    metallic: float = 0.0
    sheen: float = 0.0
    # "colour" is sRGB, "normal" is in tangent space with green up, and "roughness" is greyscale. "preview" is
    # the colour over the whole UV square, for viewers that cannot transform UVs. "packed" holds occlusion,
    # roughness and metalness in red, green and blue.
    textures: Mapping[str, Texture] = {}
    is_translucent: bool = False
