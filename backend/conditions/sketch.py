"""Conversion of any line drawing to the raster that the denoiser takes."""

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage
from skimage.morphology import skeletonize

from backend.body.landmarks import ARM_X
from backend.body.mannequin import load_mannequin
from backend.body.views import FRAME_METRES
from backend.conditions.sketch_cleaning import find_ink
from backend.errors import SurfdError
from backend.networks.config import RASTER_SIZE

LINE_PIXELS = 3 * RASTER_SIZE
_WORKING_PIXELS = 384
_SLEEVE_RADIUS, _MAX_HEM_X = 0.05, 0.3  # metres


def rasterize_sketch(image: Image.Image, view: str | None) -> np.ndarray:
    """Return (RASTER_SIZE, RASTER_SIZE) uint8 ink."""
    return lines_to_raster(find_lines(image, view))


def render_sketch_preview(image: Image.Image, view: str | None) -> Image.Image:
    """Return the denoiser's input as dark lines on white."""
    return Image.fromarray(255 - rasterize_sketch(image, view))


def lines_to_raster(lines: np.ndarray) -> np.ndarray:
    """Return the raster of a boolean line image, skeletonized so that the line width does not matter."""
    soft = ndimage.gaussian_filter(skeletonize(lines).astype(np.float32), 1.0)
    coverage = soft.reshape(RASTER_SIZE, 3, RASTER_SIZE, 3).mean(axis=(1, 3))
    return (255 * np.minimum(3 * coverage, 1)).astype(np.uint8)


def centre_lines(points: np.ndarray) -> np.ndarray:
    """Return the `points` (n, 2) of a free sketch, centred and scaled to fill the line image."""
    low, high = points.min(axis=0), points.max(axis=0)
    return ((points - (low + high) / 2) / max((high - low).max(), 1e-9) * 0.9 + 0.5) * LINE_PIXELS


def find_lines(image: Image.Image, view: str | None) -> np.ndarray:
    if view and abs(image.width - image.height) > 1:
        raise SurfdError(f"A sketch over the mannequin must be square, not {image.width} x {image.height}.")
    ink_image = find_ink(image, is_free=not view)
    drawing = ink_image.crop(ink_image.getbbox())
    if max(drawing.size) < 8:
        raise SurfdError("The sketch is too small to read; draw the garment's outline.")
    fitted = ImageOps.contain(
        ink_image if view else ImageOps.expand(drawing, 2), (_WORKING_PIXELS,) * 2, Image.Resampling.BOX
    )
    ink = np.asarray(fitted) > 0
    extent = np.ptp(np.argwhere(ink), axis=0).max()
    # A filled shape counts by its outline, not by its skeleton.
    depth = ndimage.distance_transform_edt(np.pad(ink, 1))[1:-1, 1:-1]
    if depth.max() > 0.06 * extent:
        ink &= depth < 2
    points = np.argwhere(skeletonize(ink)) + 0.5
    points = points * LINE_PIXELS / len(ink) if view else centre_lines(points)
    lines = np.zeros((LINE_PIXELS, LINE_PIXELS), bool)
    lines[tuple(points.astype(int).clip(0, LINE_PIXELS - 1).T)] = True
    return ndimage.binary_dilation(lines)


def measure_sketch(lines: np.ndarray) -> dict[str, float]:
    """Return `measure_extents` of the `lines` of a sketch over the mannequin's front or back."""
    rows, columns = (np.argwhere(skeletonize(lines)).T + 0.5) / LINE_PIXELS
    return measure_extents(FRAME_METRES * np.column_stack([columns - 0.5, 1 - rows]))


def measure_extents(points: np.ndarray) -> dict[str, float]:
    """Return how far `points` reach down the body and along the arms, by measurement name."""
    x, y = np.abs(points[:, 0]), points[:, 1]
    shoulder, wrist = (load_mannequin().get_joint(name)[:2] @ (1, 1j) for name in ("upperarm_l", "hand_l"))
    on_arm = (x + 1j * y - shoulder) * np.conj(wrist - shoulder) / abs(wrist - shoulder)
    is_sleeve = (np.abs(on_arm.imag) < _SLEEVE_RADIUS) & (x > ARM_X)
    measurements = {"hem_height": float(y[x < _MAX_HEM_X].min())} if (x < _MAX_HEM_X).any() else {}
    if is_sleeve.any():
        measurements["sleeve_length"] = float(on_arm.real[is_sleeve].max())
    return measurements
