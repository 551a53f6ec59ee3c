"""Separation of a garment from its background, by DINOv2's patch features and the photo's edges."""

import numpy as np
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import color, filters, morphology

from backend.networks.hub import DINO_FILE

WORKING_SIDE = 448  # pixels
_PATCH, _PATCHES_PER_SIDE = 14, 24
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_RIDGE, _ITERATIONS = 1.0, 3
_CONFIDENT_SCORE = 0.55
_BINS = (11, 32, 32)  # of the CIELAB histograms
_HANGER_RADIUS = 5  # pixels; thinner parts of the mask are removed


class Segmenter:
    def __init__(self, device: torch.device) -> None:
        import timm  # takes seconds, and only photos need it

        with torch.device("meta"):
            model = timm.create_model(DINO_FILE.repository.removeprefix("timm/"), dynamic_img_size=True)
        DINO_FILE.load_into(model)
        self._model, self._device = model.to(device).eval().requires_grad_(False), device

    def find_garment(self, photo: Image.Image, point: tuple[float, float] | None) -> np.ndarray:
        """Return the mask of the main object in the RGB `photo`, or of the garment at `point`."""
        features = self._compute_features(photo)
        scores = _score_foreground(features)
        pixel = None
        if point:
            scores = np.minimum(np.maximum(scores, 0.2), _score_similarity(features, point))
            pixel = int(point[1] * (photo.height - 1)), int(point[0] * (photo.width - 1))
        scores = np.asarray(
            Image.fromarray(scores.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC)
        )
        return _select_component(_snap_to_edges(photo, scores), pixel)

    def _compute_features(self, photo: Image.Image) -> np.ndarray:
        """Return (rows, columns, n) unit features."""
        columns, rows = (max(round(side / max(photo.size) * _PATCHES_PER_SIDE), 6) for side in photo.size)
        pixels = (np.asarray(photo.resize((columns * _PATCH, rows * _PATCH))) / 255 - _MEAN) / _DEVIATION
        batch = torch.tensor(pixels, dtype=torch.float32, device=self._device).permute(2, 0, 1)[None]
        tokens = self._model.forward_features(batch)[0, -rows * columns :]  # type: ignore[operator]
        return torch.nn.functional.normalize(tokens, dim=1).cpu().numpy().reshape(rows, columns, -1)


def _score_foreground(features: np.ndarray) -> np.ndarray:
    """Return scores that are about 1 on the object and -1 on the background, which the border samples."""
    flat, shape = features.reshape(-1, features.shape[2]), features.shape[:2]
    rows, columns = (np.abs(np.linspace(-1, 1, count)) for count in shape)
    is_border = (np.maximum.outer(rows, columns) == 1).ravel()
    corners = flat[(np.minimum.outer(rows, columns) > 0.8).ravel()]
    remoteness = 1 - np.sort(flat @ corners.T, axis=1)[:, -3:].mean(axis=1)
    centrality = 1 - 0.4 * np.hypot.outer(rows, columns).ravel()
    is_object = remoteness * centrality > np.quantile(remoteness * centrality, 0.75)
    is_background = is_border & (remoteness < np.quantile(remoteness[is_border], 0.8)) & ~is_object
    centred = flat - flat.mean(axis=0)
    for _ in range(_ITERATIONS):
        is_known = is_object | is_background
        known, labels = centred[is_known], np.where(is_object[is_known], 1.0, -1.0)
        kernel = known @ known.T + 1
        scores = (centred @ known.T + 1) @ np.linalg.solve(kernel + _RIDGE * np.eye(len(known)), labels)
        is_object, is_background = scores > _CONFIDENT_SCORE, scores < -_CONFIDENT_SCORE
    return scores.reshape(shape)


def _score_similarity(features: np.ndarray, point: tuple[float, float]) -> np.ndarray:
    """Return scores that are positive where `features` resemble those around `point`."""
    row, column = (
        round(fraction * (count - 1)) for fraction, count in zip(point[::-1], features.shape, strict=False)
    )
    similarities = features @ features[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].mean(
        axis=(0, 1)
    )
    threshold = filters.threshold_multiotsu(similarities, 3)[1] * 0.92
    return (similarities - threshold) / (0.2 * np.ptp(similarities))


def _snap_to_edges(photo: Image.Image, scores: np.ndarray) -> np.ndarray:
    """Return the mask of `scores`, with the pixels near its outline decided by local colour statistics."""
    lab = color.rgb2lab(np.asarray(photo, np.float32) / 255)
    colours = np.ravel_multi_index(
        tuple(((lab + (0, 128, 128)) // (10, 8, 8)).astype(int).transpose(2, 0, 1)), _BINS
    )
    is_inside = ndimage.binary_erosion(scores > 0.1, iterations=12)
    is_outside = ndimage.binary_erosion(scores < 0.1, iterations=3, border_value=1)
    is_nearby = is_outside & ndimage.maximum_filter(scores > 0.1, 61)
    inner, outer = (
        ndimage.gaussian_filter(
            np.bincount(colours[region], minlength=np.prod(_BINS)).reshape(_BINS) / max(region.sum(), 1), 0.5
        ).ravel()
        for region in (is_inside, is_nearby)
    )
    evidence = np.log((inner + 1e-4) / (outer + 1e-4)).clip(-2, 2)[colours]
    mask = (ndimage.gaussian_filter(evidence, 1.5) + 1.5 * (scores - 0.3) > 0) & ~is_outside
    mask |= ndimage.binary_erosion(is_inside, iterations=8)
    return morphology.isotropic_opening(ndimage.binary_fill_holes(mask), _HANGER_RADIUS)


def _select_component(mask: np.ndarray, pixel: tuple[int, int] | None) -> np.ndarray:
    labels = ndimage.label(mask)[0]
    label = (pixel and labels[pixel]) or np.bincount(labels.ravel(), mask.ravel()).argmax()
    return mask & (labels == label)


def resize_to_working_size(photo: Image.Image) -> Image.Image:
    return ImageOps.contain(photo, (WORKING_SIDE, WORKING_SIDE), Image.Resampling.LANCZOS)
