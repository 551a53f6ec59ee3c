"""Everything that a photo says about its garment: kind, cut and fabric."""

import hashlib
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image

from backend.conditions.classification import ClipClassifier
from backend.errors import SurfdError
from backend.io.images import apply_mask, composite_on_colour, crop_to_mask
from backend.materials.style import DETAIL_KEYWORDS
from backend.options import Conditions
from backend.photos.fabric import PhotoFabric, extract_fabric
from backend.photos.outline import measure_outline
from backend.photos.segmentation import Segmenter, resize_to_working_size

_MIN_MASK_FRACTION = 0.01
_CHEST_QUANTILE = 0.35  # of a person's area, from the top; the middle often lies between two garments
_CONTEXT_MARGIN = 0.08  # of the size of a garment that a point picks
_CACHE_SIZE = 4


class PhotoReading(NamedTuple):
    category: str
    prompt: str
    hem_height: float | None
    fabric: PhotoFabric
    weave: str | None  # a key of `FABRICS`, where it is not the kind's usual one
    cutout: Image.Image  # the photo, transparent outside the garment

    def list_details(self, prompt: str) -> dict[str, bool]:
        """Return the details that the photo shows, unless `prompt` names one."""
        if any(re.search(rf"\b(?:{words})\b", prompt.lower()) for words in DETAIL_KEYWORDS.values()):
            return {}
        return {name: True for name in ("zip", "buttons") if re.search(DETAIL_KEYWORDS[name], self.prompt)}


class PhotoReader:
    def __init__(self, classifier: ClipClassifier) -> None:
        self._classifier = classifier
        self._readings: dict[object, PhotoReading] = {}  # so that further seeds skip the networks

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self._classifier.device)

    def read_photo(self, conditions: Conditions, category: str | None) -> PhotoReading:
        """Return the reading of `conditions.photo`, as a garment of `category` if one is given."""
        assert conditions.photo
        photo = resize_to_working_size(apply_mask(conditions.photo, conditions.mask))
        key = hashlib.sha256(photo.tobytes()).digest(), photo.size, conditions.point, category
        if key not in self._readings:
            self._readings[key] = self._analyse_photo(photo, conditions.point, category)
            if len(self._readings) > _CACHE_SIZE:
                del self._readings[next(iter(self._readings))]
        return self._readings[key]

    def _analyse_photo(
        self, photo: Image.Image, point: tuple[float, float] | None, category: str | None
    ) -> PhotoReading:
        mask, flat = np.asarray(photo)[..., 3] > 127, composite_on_colour(photo, "white")
        whole, classifier = crop_to_mask(photo, None), self._classifier
        embedding = classifier.embed_photo(whole)
        if category is None:
            classifier.validate_photo(embedding)
        if mask.all():
            mask = self._segmenter.find_garment(flat, point)
            if point is None and mask.any() and classifier.is_worn(embedding):
                rows, columns = np.nonzero(mask)
                chest = np.quantile(rows, _CHEST_QUANTILE, method="nearest")
                point = float(np.median(columns[rows == chest])) / flat.width, float(chest) / flat.height
                mask = self._segmenter.find_garment(flat, point)
        if mask.mean() < _MIN_MASK_FRACTION:
            raise SurfdError("No garment stands out in the photo; give a point on it, or a mask.")
        cutout = flat.copy()
        cutout.putalpha(Image.fromarray(mask))
        cutout_embedding = classifier.embed_photo(crop_to_mask(cutout, None))
        context = (_crop_with_margin(flat, mask), None) if point else (whole, embedding)
        category, prompt = classifier.describe_photo(
            cutout_embedding, classifier.embed_whole_photo(*context), category, has_one_garment=not point
        )
        if point:
            prompt = f"{classifier.name_length(embedding, category)} {prompt}".strip()
        outline = measure_outline(mask, category)
        if outline.silhouette and not point:
            prompt = re.sub(r"bodycon|pencil|a-line|flared", outline.silhouette, prompt)
        fabric = extract_fabric(flat, mask, outline, category in ("t-shirt", "sweater", "hoodie", "tank"))
        if fabric.artwork and classifier.is_plain(cutout_embedding, fabric.artwork.placement):
            fabric = fabric._replace(artwork=None)
        hem_height, weave = (
            None if point else outline.hem_height,
            classifier.name_fabric(cutout_embedding, category),
        )
        return PhotoReading(category, prompt, hem_height, fabric, weave, cutout)


def _crop_with_margin(photo: Image.Image, mask: np.ndarray) -> Image.Image:
    rows, columns = np.nonzero(mask)
    box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    box += round(_CONTEXT_MARGIN * max(box[2:] - box[:2])) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = box.clip(0, (*photo.size, *photo.size)).tolist()
    return photo.crop((left, top, right, bottom))
