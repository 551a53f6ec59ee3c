"""Separation of a drawing's ink from its paper, the paper's ruling and surroundings, and stray marks."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage
from skimage import filters, measure, morphology

from backend.errors import SurfdError
from backend.io.images import composite_on_colour, to_rgba

_MIN_CONTRAST = 20
_MAX_BACKGROUND_DEVIATION = 2
_ANALYSIS_SIDE, _RULING_SIDE = 256, 768  # pixels
_MIN_SHEET_FRACTION, _MIN_SHEET_FILL = 0.08, 0.93  # of the image's area; of its corners' quadrilateral
_SHEET_INSET = 0.03
_MIN_RULING_COUNT = 5
_MAX_SPECK_PIXELS = 8  # of what remains where the ruling is uneven
_RULING_ANGLES = np.arange(-10, 10.1, 0.25)  # degrees
_STROKE_GAP, _MIN_PART_EXTENT = 0.1, 0.45  # fractions of the drawing's extent


def find_ink(image: Image.Image, is_free: bool) -> Image.Image:
    """Return the mask of the drawing. Only a free sketch is cropped to its sheet and loses stray marks."""
    image = to_rgba(image)
    contrast = _compute_contrast(_crop_to_sheet(image) if is_free else image)
    contrast = _remove_ruling(contrast, is_free)
    if contrast.max() < _MIN_CONTRAST:
        raise SurfdError("The sketch is blank; draw the garment's outline.")
    ink = contrast > 0.35 * contrast.max()
    return Image.fromarray(255 * (_remove_stray_marks(ink) if is_free else ink).astype(np.uint8))


def _crop_to_sheet(image: Image.Image) -> Image.Image:
    """Return the rectified inside of a bright quadrilateral with a drawing on it, or else `image`."""
    grey = np.asarray(
        ImageOps.contain(composite_on_colour(image, "white").convert("L"), (_ANALYSIS_SIDE,) * 2)
    )
    if min(grey.shape) < 16 or np.ptp(paper := ndimage.grey_closing(grey, 7)) < 2 * _MIN_CONTRAST:
        return image
    is_bright = paper > filters.threshold_otsu(paper)
    sheet = max(measure.regionprops(measure.label(is_bright)), key=lambda region: region.area)
    points = sheet.coords[:, ::-1]
    corners = points[[(points @ direction).argmax() for direction in ((-1, -1), (-1, 1), (1, 1), (1, -1))]]
    (ax, ay), (bx, by) = corners[2] - corners[0], corners[3] - corners[1]
    fill = sheet.area / max(abs(ax * by - ay * bx) / 2, 1)
    border = np.concatenate([is_bright[0], is_bright[-1], is_bright[:, 0], is_bright[:, -1]])
    if (
        sheet.area < _MIN_SHEET_FRACTION * grey.size
        or abs(fill - 1) > 1 - _MIN_SHEET_FILL
        or border.mean() > 0.4
    ):
        return image
    corners = (corners + 2 * _SHEET_INSET * (corners.mean(axis=0) - corners)) * image.width / grey.shape[1]
    width, height = (round(np.linalg.norm(corners[index] - corners[0])) for index in (3, 1))
    inside = image.transform(
        (width, height), Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BILINEAR
    )
    # Without a drawing inside, the quadrilateral is the drawing.
    return inside if _compute_contrast(inside).max() >= _MIN_CONTRAST else image


def _compute_contrast(image: Image.Image) -> np.ndarray:
    """Return each pixel's difference from the background, which is the median colour of the image's edge."""
    rgba = np.asarray(image).astype(np.int16)
    edge_pixels = np.concatenate([rgba[0], rgba[-1], rgba[:, 0], rgba[:, -1]])
    background = np.median(edge_pixels, axis=0).astype(np.int16)
    if np.median(np.abs(edge_pixels - background).max(axis=1)) > _MAX_BACKGROUND_DEVIATION and background[3]:
        background = _estimate_background(image)
    return (rgba[..., 3] if not background[..., 3].any() else np.abs(rgba - background).max(axis=2)).astype(
        np.uint8
    )


def _estimate_background(photo: Image.Image) -> np.ndarray:
    """Return the background of a photographed drawing, without its lines."""
    small = photo.resize((96, 96), Image.Resampling.NEAREST).filter(ImageFilter.MedianFilter(9))
    return np.asarray(small.resize(photo.size, Image.Resampling.BILINEAR)).astype(np.int16)


def _remove_ruling(contrast: np.ndarray, can_rotate: bool) -> np.ndarray:
    """Return `contrast` without lines that cross the whole sheet, if they are enough to be ruling."""
    is_faint = contrast > _MIN_CONTRAST / 2
    if is_faint[:, [0, -1]].mean() < 0.005:
        return contrast
    image = ImageOps.contain(
        Image.fromarray(contrast), (min(_RULING_SIDE, max(contrast.shape)),) * 2, Image.Resampling.BOX
    )
    if can_rotate:
        small = ImageOps.contain(image, (_ANALYSIS_SIDE * 2,) * 2)
        angle = max(
            _RULING_ANGLES, key=lambda angle: np.diff(np.asarray(small.rotate(angle)).mean(axis=1)).var()
        )
        image = image.rotate(angle, Image.Resampling.BILINEAR)
    values = np.asarray(image)
    rows, columns = (
        np.quantile(ndimage.maximum_filter1d(values, 3, 1 - axis), 0.2, axis=axis, keepdims=True)
        for axis in (1, 0)
    )
    from scipy.signal import find_peaks  # a slow import, which prompts do not need

    if len(find_peaks(rows[:, 0], prominence=_MIN_CONTRAST / 4)[0]) < _MIN_RULING_COUNT:
        return contrast
    ruling = ndimage.grey_dilation(np.maximum(rows, columns), 3)
    return values * morphology.remove_small_objects(
        values > 1.5 * ruling + _MIN_CONTRAST / 2, max_size=_MAX_SPECK_PIXELS, connectivity=2
    )


def _remove_stray_marks(ink: np.ndarray) -> np.ndarray:
    """Return `ink` without small marks, such as a signature, that lie apart from the largest stroke."""
    labels, _ = ndimage.label(ndimage.maximum_filter(ink, max(ink.shape) // 100 + 1))
    boxes = np.array([[(axis.start, axis.stop) for axis in box] for box in ndimage.find_objects(labels)])
    extents = np.ptp(boxes, axis=2).max(axis=1)
    is_kept, kept_count = extents > _MIN_PART_EXTENT * extents.max(), 0
    while is_kept.sum() > kept_count:
        low, high, kept_count = (
            boxes[is_kept, :, 0].min(axis=0),
            boxes[is_kept, :, 1].max(axis=0),
            is_kept.sum(),
        )
        is_kept |= (np.maximum(boxes[..., 0] - high, low - boxes[..., 1]) < _STROKE_GAP * (high - low)).all(
            axis=1
        )
    return ink & np.append(False, is_kept)[labels]
