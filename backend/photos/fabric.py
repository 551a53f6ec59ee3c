"""The colour of a photographed garment, and its all-over print or single graphic."""

import io
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import color, morphology

from backend.limits import MAX_ARTWORK_SIZE, MIN_ARTWORK_SIZE
from backend.materials.colours import Colour
from backend.materials.style import Artwork
from backend.photos.outline import Outline

_EDGE_MARGIN = 5  # pixels of the mask that may hold background
_LIGHTNESS_WEIGHT = 0.55  # folds change lightness, whereas prints also change hue
_PRINT_DIFFERENCE = 9.0  # in CIELAB, from the ground colour
_MIN_PRINT_FRACTION = 0.2
_MIN_PRINT_CONTRAST = 3.5
_PATCH_FRACTION = 0.7  # of the largest square inside the garment
# Ink differs from the ground colour by more than light and shade explain, in CIELAB.
_INK_CHROMA, _INK_LIGHTNESS, _DEEPEST_SHADE = 15.0, 24.0, 0.45
_MIN_INK_FRACTION, _MIN_REPEAT_COVERAGE = 0.004, 0.72
_COVERAGE_WINDOW, _TRUNK_HALF_WIDTH, _GRAPHIC_HALF_WIDTH = 0.09, 0.22, 0.14  # metres
_NECK_HALF_WIDTH, _NECK_CLEARANCE = 0.13, 0.14  # metres from the bust's centre; the inside may show above
_OVERLAP = 0.12  # of a repeat, which is blended with the opposite edge


class PhotoFabric(NamedTuple):
    colour: Colour
    artwork: Artwork | None


def extract_fabric(
    photo: Image.Image, mask: np.ndarray, outline: Outline, can_have_graphic: bool
) -> PhotoFabric:
    depths = _measure_depths(mask)
    inside = depths > min(_EDGE_MARGIN, depths.max() - 1)
    pixels = np.asarray(photo, np.float32) / 255
    lab = color.rgb2lab(pixels) * (_LIGHTNESS_WEIGHT, 1, 1)
    ground = _find_ground_colour(lab[inside])
    differences = np.linalg.norm(lab - ground, axis=2)
    red, green, blue = color.lab2rgb(ground / (_LIGHTNESS_WEIGHT, 1, 1)).tolist()

    def encode_artwork(image: np.ndarray, placement: Literal["repeat", "chest"]) -> Artwork:
        file, size = (
            io.BytesIO(),
            np.clip(outline.metres_per_pixel * image.shape[1], MIN_ARTWORK_SIZE, MAX_ARTWORK_SIZE),
        )
        Image.fromarray((255 * image.clip(0, 1)).astype(np.uint8)).save(file, "PNG")
        return Artwork(file.getvalue(), placement, float(size))

    ink = _measure_ink(lab / (_LIGHTNESS_WEIGHT, 1, 1), ground / (_LIGHTNESS_WEIGHT, 1, 1)) * inside
    window = max(round(_COVERAGE_WINDOW / outline.metres_per_pixel), 1)
    is_all_over = (
        ndimage.uniform_filter(1.0 * (ink > 1), window)[inside] > 0.02
    ).mean() > _MIN_REPEAT_COVERAGE
    if (
        can_have_graphic
        and not is_all_over
        and (graphic := _cut_graphic(pixels, ink, inside, outline)) is not None
    ):
        return PhotoFabric((red, green, blue), encode_artwork(graphic, "chest"))
    square = _find_typical_square(differences, depths, inside)
    patch = _remove_shading(pixels[square])
    patch_lab = color.rgb2lab(patch) * (_LIGHTNESS_WEIGHT, 1, 1)
    is_printed = np.linalg.norm(patch_lab - np.median(patch_lab, axis=(0, 1)), axis=2) > _PRINT_DIFFERENCE
    # A crease changes only the lightness, and gradually.
    is_printed &= _measure_contrast(patch_lab) > _MIN_PRINT_CONTRAST
    if len(patch) < 16 or (is_printed.mean() < _MIN_PRINT_FRACTION and not is_all_over):
        return PhotoFabric((red, green, blue), None)
    return PhotoFabric((red, green, blue), encode_artwork(_make_seamless(patch), "repeat"))


def _measure_depths(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside of `mask`, or of the image."""
    return ndimage.distance_transform_cdt(np.pad(mask, 1))[1:-1, 1:-1]


def _find_typical_square(
    differences: np.ndarray, depths: np.ndarray, inside: np.ndarray
) -> tuple[slice, slice]:
    """Return a large square of the garment whose parts are most alike, which avoids collars."""
    radius = max(round(_PATCH_FRACTION * (depths.max() - _EDGE_MARGIN)), 1)
    local_means = ndimage.uniform_filter(differences, max(radius // 2, 1))
    errors = ndimage.uniform_filter(np.square(local_means - np.median(local_means[inside])), 2 * radius)
    fits = depths >= min(radius + _EDGE_MARGIN, depths.max())
    row, column = np.unravel_index(np.where(fits, errors, np.inf).argmin(), depths.shape)
    return slice(row - radius + 1, row + radius), slice(column - radius + 1, column + radius)


def _measure_contrast(lab: np.ndarray) -> float:
    """Return the typical size of the sharp steps in lightness and of all changes in hue."""
    steps = np.abs(lab[..., 0] - ndimage.gaussian_filter(lab[..., 0], 2))
    hues = np.linalg.norm(lab[..., 1:] - np.median(lab[..., 1:], axis=(0, 1)), axis=2)
    return float(np.quantile(steps + 0.4 * hues, 0.8))


def _find_ground_colour(samples: np.ndarray) -> np.ndarray:
    """Return the commonest colour of `samples` (n, 3), at the lightness of cloth that faces the light."""
    samples = samples[:: len(samples) // 1000 + 1]
    is_near = np.linalg.norm(samples[:, None] - samples[::4], axis=2) < _PRINT_DIFFERENCE
    members = samples[is_near[:, is_near.sum(axis=0).argmax()]]
    return np.array([np.quantile(members[:, 0], 0.65), *np.median(members[:, 1:], axis=0)])


def _measure_ink(lab: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Return values that exceed 1 where `lab` is not the `ground` colour in some light."""
    lightness, shading = lab[..., 0] - ground[0], (lab[..., :1] + 16) / (ground[0] + 16)
    chroma = np.minimum(*(np.linalg.norm(lab[..., 1:] - each * ground[1:], axis=2) for each in (1, shading)))
    darkness = -lightness / max((1 - _DEEPEST_SHADE) * ground[0], _INK_LIGHTNESS)
    return np.maximum.reduce([chroma / _INK_CHROMA, lightness / _INK_LIGHTNESS, darkness])


def _cut_graphic(
    pixels: np.ndarray, ink: np.ndarray, inside: np.ndarray, outline: Outline
) -> np.ndarray | None:
    """Return the RGBA image of the ink on the trunk, if any. Its centre is the bust's, as on the garment."""
    down, right = (
        outline.metres_per_pixel * (indices - centre)
        for indices, centre in zip(np.indices(ink.shape), outline.bust, strict=True)
    )
    is_neck = (down < -_NECK_CLEARANCE) & (np.abs(right) < _NECK_HALF_WIDTH)
    is_trunk = inside & (np.abs(right) < _TRUNK_HALF_WIDTH) & ~is_neck
    labels = ndimage.label(morphology.isotropic_closing(ink > 1, 5) & is_trunk)[0]
    # Shadows, trims and background lie along the trunk's edge, whereas a graphic reaches far from it.
    is_deep = _measure_depths(is_trunk) > 0.05 / outline.metres_per_pixel
    # The background also shows between a sleeve and the trunk.
    is_central = is_deep & (np.abs(right) < _GRAPHIC_HALF_WIDTH)
    is_graphic = np.bincount(labels.ravel(), is_central.ravel()) > 0.2 * np.bincount(labels.ravel())
    region = is_graphic[labels] & (labels > 0)
    if (region & (ink > 1)).sum() <= _MIN_INK_FRACTION * inside.sum():
        return None
    region = ndimage.binary_fill_holes(morphology.isotropic_closing(region, 10))
    opacity = (2.5 * ink - 0.9).clip(0, 1) * ndimage.gaussian_filter(
        ndimage.binary_dilation(region, iterations=3) * 1.0, 1
    )
    radii = np.abs(np.argwhere(opacity > 0.1) - outline.bust).max(axis=0)
    padded = np.pad(np.dstack([pixels, opacity]), [*np.column_stack([radii, radii]), (0, 0)])
    return padded[outline.bust[0] :, outline.bust[1] :][: 2 * radii[0] + 1, : 2 * radii[1] + 1]


def _remove_shading(patch: np.ndarray) -> np.ndarray:
    brightness = ndimage.gaussian_filter(patch.mean(axis=2), len(patch) / 7) + 0.02
    return (patch * (np.quantile(brightness, 0.6) / brightness)[..., None]).clip(0, 1)


def _make_seamless(patch: np.ndarray) -> np.ndarray:
    """Return the part of `patch` that repeats best along each axis, blended across its edges."""
    for _ in range(2):
        overlap = max(round(_OVERLAP * len(patch)), 1)
        periods = np.arange(round(0.55 * len(patch)), len(patch) - overlap + 1)
        period = periods[
            np.argmin([np.square(patch[:overlap] - patch[each : each + overlap]).mean() for each in periods])
        ]
        weights = np.linspace(0, 1, overlap)[:, None, None]
        blended = weights * patch[:overlap] + (1 - weights) * patch[period : period + overlap]
        patch = np.concatenate([blended, patch[overlap:period]]).swapaxes(0, 1)
    return patch
