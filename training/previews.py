"""Contact sheets of garments on the mannequin, or of other shapes."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from backend.body.mannequin import find_build, load_mannequin
from backend.errors import UnsoundError
from backend.geometry.mesh import Mesh
from backend.geometry.rasterization import CLOTH_COLOUR, SKIN_COLOUR, Colour, render_meshes
from backend.io.images import composite_on_colour
from backend.networks.autoencoder import Autoencoder
from backend.networks.latents import mesh_latent

_CAPTION_PIXELS = 36


class Tile(NamedTuple):
    mesh: Mesh | None
    caption: str = ""
    colour: Colour | None = None
    inset: Image.Image | None = None


def decode_tile(network: Autoencoder, latent: Tensor, caption: str) -> Tile:
    try:
        return Tile(mesh_latent(network, latent, 64 if network.is_plain else 160), caption)
    except UnsoundError:  # early in training
        return Tile(None, f"{caption}: no surface")


def render_contact_sheet(
    tiles: Sequence[Tile], columns: int, is_garment_model: bool = True, height: int = 400
) -> Image.Image:
    width, row_height = int(0.66 * height) if is_garment_model else height, height + _CAPTION_PIXELS
    sheet = Image.new("RGB", (columns * width, -(-len(tiles) // columns) * row_height), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for index, tile in enumerate(tiles):
        left, top = index % columns * width, index // columns * row_height
        if tile.inset is not None:
            inset = ImageOps.contain(composite_on_colour(tile.inset, "white"), (height // 4,) * 2)
            sheet.paste(inset, (left, top + height - inset.height if is_garment_model else top))
        if tile.mesh is not None:
            body, elevation = (
                ([load_mannequin(find_build(tile.mesh)).mesh], 5) if is_garment_model else ([], 20)
            )
            image = render_meshes(
                [tile.mesh, *body], height, (tile.colour or CLOTH_COLOUR, SKIN_COLOUR), elevation=elevation
            )
            sheet.paste(image, (left - (height - width) // 2, top), image)
        lines = textwrap.fill(tile.caption, width // 7, max_lines=2)
        draw.multiline_text((left + width / 2, top + height), lines, "black", font, "ma", 1, "center")
    return sheet
