"""The materials of a style, with their texture files."""

import io
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageChops, ImageStat

from backend.materials.colours import Colour, mix_colours
from backend.materials.fabrics import FABRICS
from backend.materials.graphics import draw_graphic, tile_artwork
from backend.materials.material import PRINT_REPEAT, WEAVE_REPEAT, Material, Texture
from backend.materials.prints import draw_print, select_palette, to_bytes
from backend.materials.style import Style
from backend.materials.weaves import SIZE, generate_noise, generate_weave

_WRINKLE_HEIGHT = 0.00008  # metres
_DENIM_THREAD, _BRASS, _STEEL = (0.8, 0.58, 0.27), (0.78, 0.6, 0.36), (0.75, 0.75, 0.77)
_PEARL, _HORN = (0.92, 0.9, 0.85), (0.13, 0.1, 0.08)
_BLACK, _WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
_PREVIEW_SIZE = 1024  # pixels


def build_materials(style: Style, uv_size: float, blocks: np.ndarray | None = None) -> tuple[Material, ...]:
    """Return the materials in the order of `MaterialIndex`, for a UV square of `uv_size` metres.

    `blocks` is an image of that square, whose values index the palette of a colour-blocked garment.
    """
    colours = dict(style.part_colours)
    repeat = style.artwork if style.artwork and style.artwork.placement == "repeat" else None
    printed = Style(style.fabric, style.colour, style.print, style.print_colours, artwork=repeat)
    cloth, image = _build_fabric_material(replace(printed, seed=style.seed if style.print else 0))
    cloth = plain = _scale_textures(cloth, uv_size)
    if blocks is not None:
        palette = np.array([to_bytes(colour) for colour in select_palette(style)], np.uint8)
        atlas = Texture(encode_image(Image.fromarray(palette[blocks])))
        cloth = cloth._replace(textures={**cloth.textures, "colour": atlas})
    else:
        preview = Texture(encode_image(_tile_preview(image, cloth.textures["colour"])))
        cloth = cloth._replace(textures={**cloth.textures, "preview": preview})

    def build_trim(name: str, fabric: str, colour: Colour) -> Material:
        return _scale_textures(_build_fabric_material(Style(fabric, colour))[0], uv_size)._replace(name=name)

    is_denim, is_dark = style.fabric == "denim", max(style.colour) < 0.2
    thread = _DENIM_THREAD if is_denim else mix_colours(cloth.colour, _WHITE if is_dark else _BLACK, 0.22)
    is_shirting = style.fabric in ("cotton", "linen", "silk", "satin", "chiffon", "jersey")
    collar = colours.get("Collar")
    ribbon = colours.get("Ribbon", collar or mix_colours(style.colour, _WHITE if is_dark else _BLACK, 0.3))
    graphic = {"colour": Texture(encode_image(draw_graphic(style)))} if style.has_graphic else {}
    return (
        cloth,
        build_trim("Collar", style.fabric, collar) if collar else plain._replace(name="Collar"),
        build_trim("Ribbing", "rib", collar or style.colour),
        Material("Thread", colours.get("Thread", thread), 0.8),
        Material("Groove", mix_colours(cloth.colour, _BLACK, 0.5), 1.0),
        Material("Button", colours.get("Button", _PEARL if is_shirting else _HORN), 0.3),
        Material("Metal", colours.get("Metal", _BRASS if is_denim else _STEEL), 0.35, metallic=1.0),
        Material("Leather", colours.get("Leather", (0.25, 0.14, 0.08)), 0.45),
        Material("Ribbon", ribbon, 0.4, sheen=0.2),
        Material("Graphic", style.colour, 0.8, textures=graphic, is_translucent=True),
    )


def _scale_textures(material: Material, factor: float) -> Material:
    textures = {role: each._replace(scale=each.scale * factor) for role, each in material.textures.items()}
    return material._replace(textures=textures)


@lru_cache(maxsize=32)
def _build_fabric_material(style: Style) -> tuple[Material, Image.Image]:
    """Return the material for UVs in metres, and a small copy of its colour texture."""
    fabric = FABRICS[style.fabric]
    shading, undyed, opacity, normal, roughness = _build_weave_images(style.fabric)
    image, repeat, rotation = draw_print(style), PRINT_REPEAT, 0.0
    if style.artwork:
        (image, repeat), rotation = tile_artwork(style.artwork, image), -np.radians(style.artwork.rotation)
        opacity = None
    else:
        # The gain compensates for the mean shading, as far as it can without clipping a channel.
        gain = 255 / max(ImageStat.Stat(shading.reduce(16)).mean[0], np.asarray(image.reduce(8)).max())
        image = ImageChops.multiply(image.point(lambda value: min(gain * value + 0.5, 255)), shading)
        image = ImageChops.screen(image, undyed) if undyed else image
    small = image.reduce(4)
    red, green, blue = (value / 255 for value in ImageStat.Stat(small).mean)
    colour = (red, green, blue) if style.print or style.artwork or undyed else style.colour
    if opacity:
        image.putalpha(opacity)
    textures = {
        "colour": Texture(encode_image(image), 1 / repeat, float(rotation)),
        "normal": Texture(normal, 1 / WEAVE_REPEAT),
        "roughness": Texture(roughness, 1 / WEAVE_REPEAT),
    }
    return Material("Cloth", colour, fabric.roughness, 0.0, fabric.sheen, textures, bool(opacity)), small


def _tile_preview(image: Image.Image, texture: Texture) -> Image.Image:
    """Return the UV square as `texture` covers it with the repeat `image`."""
    side = max(round(_PREVIEW_SIZE / texture.scale), 1)
    repeat = np.asarray(image.resize((side, side), Image.Resampling.BOX).convert("RGBX")).view(np.uint32)
    steps = (np.arange(_PREVIEW_SIZE, dtype=np.float32) + 0.5) * (texture.scale * side / _PREVIEW_SIZE)
    u, v = steps[None], steps[::-1, None]
    if texture.rotation:
        cosine, sine = np.cos(texture.rotation), np.sin(texture.rotation)
        u, v = cosine * u - sine * v, sine * u + cosine * v
    pixels = repeat[side - 1 - np.floor(v).astype(int) % side, np.floor(u).astype(int) % side]
    return Image.fromarray(pixels.view(np.uint8)).convert("RGB")


@cache
def _build_weave_images(
    fabric: str,
) -> tuple[Image.Image, Image.Image | None, Image.Image | None, bytes, bytes]:
    """Return shading, undyed and opacity masks at the print's size, and the normal and roughness files."""
    weave = generate_weave(fabric)
    height = weave.depth * weave.height + _WRINKLE_HEIGHT * generate_noise(4, 3, 7)
    down, right = (
        (np.roll(height, -1, axis) - np.roll(height, 1, axis)) * SIZE / (2 * WEAVE_REPEAT) for axis in (0, 1)
    )
    normals = (
        np.stack([-right, down, np.ones_like(down)], axis=-1) / np.sqrt(1 + down**2 + right**2)[..., None]
    )

    def tile_mask(values: np.ndarray | float) -> Image.Image:
        return _to_image(np.tile(np.broadcast_to(values, (SIZE, SIZE)), (2, 2)))

    return (
        tile_mask(1 - weave.shading * (1 - weave.height)).convert("RGB"),
        tile_mask(weave.undyed).convert("RGB") if np.any(weave.undyed) else None,
        tile_mask(weave.opacity) if np.min(weave.opacity) < 1 else None,
        encode_image(_to_image(0.5 + 0.5 * normals)),
        encode_image(_to_image(FABRICS[fabric].roughness + 0.15 * (0.5 - weave.height))),
    )


def _to_image(values: np.ndarray) -> Image.Image:
    return Image.fromarray((255 * values.clip(0, 1) + 0.5).astype(np.uint8))


def encode_image(image: Image.Image) -> bytes:
    """Return a PNG file if `image` has alpha, else a JPEG file."""
    file = io.BytesIO()
    if image.mode == "RGBA":
        image.save(file, "PNG", compress_level=1)
    else:
        image.save(file, "JPEG", quality=90, subsampling=0)
    return file.getvalue()
