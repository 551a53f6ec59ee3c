"""The scale, the length and the flare that a garment's outline in a photo gives."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from backend.body.landmarks import BUST_HEIGHT
from backend.garment.categories import get_family

# In metres on the mannequin: the width of the flat waist or chest, and the height of the top edge.
_WAIST, _CHEST = (0.375, 1.06), (0.46, 1.52)
_DRESS_CHEST = (0.38, 1.47)
_HEM_RANGES = {
    "skirt": (0.12, 0.74),
    "shorts": (0.52, 0.72),
    "trousers": (0.1, 0.3),
    "dress": (0.14, 0.74),
    "coat": (0.32, 0.66),
}
_TOP_HEM_RANGE = (0.84, 0.96)
# Each silhouette, with the greatest width of its lower part in widths of the waist or chest.
_SILHOUETTES = {
    "skirt": (("pencil", 1.22), ("a-line", 1.6), ("flared", np.inf)),
    "dress": (("bodycon", 1.3), ("a-line", 1.75), ("flared", np.inf)),
}


class Outline(NamedTuple):
    metres_per_pixel: float
    hem_height: float | None  # None where the outline does not determine it
    bust: tuple[int, int]  # the row and the column where a top covers the middle of the bust
    silhouette: str | None  # of a skirt or a dress


def measure_outline(mask: np.ndarray, category: str) -> Outline:
    """Measure the upright garment in `mask` against its own waist or chest, which fits the mannequin."""
    family, rows = get_family(category), np.flatnonzero(mask.any(axis=1))
    length, centre = len(rows), round(ndimage.center_of_mass(mask)[1])
    if family in ("skirt", "shorts", "trousers"):
        (width, top), fractions = _WAIST, (0.04, 0.1) if family == "trousers" else (0.1, 0.2)
    else:
        (width, top), fractions = (
            (_DRESS_CHEST, (0.3, 0.42)) if family in ("dress", "jumpsuit") else (_CHEST, (0.6, 0.9))
        )
    band = mask[rows[int(fractions[0] * length)] : rows[int(fractions[1] * length)] + 1]
    widths = [
        max((labels == labels[centre]).sum() * row[centre], 1)
        for row in band
        for labels in [ndimage.label(row)[0]]
    ]
    scale = width / max(float(np.quantile(widths, 0.3)), 0.2 * length)
    hem_height = float(np.clip(top - scale * length, *_HEM_RANGES.get(family, _TOP_HEM_RANGE)))
    flare = mask[rows[length // 2 :]].sum(axis=1).max() * scale / width
    silhouette = next((name for name, limit in _SILHOUETTES.get(family, ()) if flare < limit), None)
    bust = int(rows[0]) + round(length * (top - BUST_HEIGHT) / (top - hem_height)), centre
    return Outline(scale, None if family == "jumpsuit" else hem_height, bust, silhouette)
