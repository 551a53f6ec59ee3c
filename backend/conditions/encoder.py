"""Conversion of `Conditions` to the denoiser's input."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from backend.body.landmarks import FEMALE
from backend.conditions.classification import ClipClassifier
from backend.conditions.clip import Clip
from backend.conditions.photo_reading import PhotoReader, PhotoReading
from backend.conditions.prompt_parsing import parse_shape_request
from backend.conditions.shape_words import ShapePhrase, parse_shape, resolve_attributes
from backend.conditions.sketch import find_lines, lines_to_raster, measure_sketch
from backend.errors import SurfdError
from backend.garment.categories import CATEGORY_ALIASES
from backend.io.images import composite_on_colour, crop_to_mask_on_black
from backend.networks.config import FRAMINGS
from backend.networks.denoiser import NO_CONDITION, ConditionBatch, build_cfg_batch
from backend.options import Conditions
from backend.packs.pack import Pack


class EncodedConditions(NamedTuple):
    batch: ConditionBatch  # from `build_cfg_batch`
    category: str | None  # the category that the shape must have
    attributes: dict[str, str]  # those that it should have
    photo: PhotoReading | None
    extents: dict[str, float]  # of a sketch over the mannequin's front or back, from `measure_extents`


class ConditionEncoder:
    def __init__(self, pack: Pack, device: torch.device) -> None:
        self._config = pack.config
        self._device = device
        self._space = pack.descriptor_space
        self._encode_text_cached = lru_cache(1)(self._encode_text)  # further seeds repeat the prompt

    @cached_property
    def clip(self) -> Clip:
        return Clip(self._device)

    @cached_property
    def _classifier(self) -> ClipClassifier:
        return ClipClassifier(self.clip)

    @cached_property
    def _photo_reader(self) -> PhotoReader:
        return PhotoReader(self._classifier)

    def warm_up(self) -> None:
        """Load CLIP if any of the model's conditions passes through it."""
        clip_conditions = (
            {"text", "photo", "sketch"} if self._config.denoiser.kind == "unet" else {"text", "photo"}
        )
        if clip_conditions & set(self._config.conditions):
            self.clip.encode_tokens(["a skirt"])

    def encode_conditions(self, conditions: Conditions) -> EncodedConditions:
        prompt = " ".join(conditions.prompt.split())
        self._validate_supported(
            text=prompt, category=conditions.category, sketch=conditions.sketch, photo=conditions.photo
        )
        if conditions.measurements and not self._space.pairs:
            raise SurfdError("This model was not trained on measurements; use the shipped model.")
        category, implied = self._resolve_category(conditions.category)
        is_garment_model, pooled = (
            self._config.autoencoder.is_garment_model,
            self._config.denoiser.kind == "unet",
        )
        kind_attributes: dict[str, str] = {}
        if is_garment_model and prompt:
            is_sole_condition = not (category or conditions.sketch or conditions.photo)
            prompt, kind = parse_shape_request(prompt, self._config.categories, is_sole_condition)
            if kind and category in (None, kind.category) and "category" in self._config.conditions:
                category, kind_attributes = kind.category, kind.attributes
        words: list[Tensor] = []
        ink, reading, measurements, extents = None, None, conditions.measurements, {}
        if conditions.sketch is not None and pooled:
            words.append(self.clip.embed_images([composite_on_colour(conditions.sketch, "white")]))
        elif conditions.sketch is not None:
            lines = find_lines(conditions.sketch, conditions.view if is_garment_model else None)
            ink = torch.from_numpy(lines_to_raster(lines)) / 255
            if is_garment_model and conditions.view in ("front", "back"):
                extents = measure_sketch(lines)
        if conditions.photo is not None and is_garment_model:
            reading = self._photo_reader.read_photo(conditions, category)
            category = reading.category if reading.category in self._config.categories else None
            # The prompt overrules the photo.
            named = {phrase.name for phrase in parse_shape(prompt.lower())[0]}
            kept = [
                word
                for word in reading.prompt.split()
                if named.isdisjoint(phrase.name for phrase in parse_shape(word)[0])
            ]
            implied = ", ".join(filter(None, (" ".join(kept), implied)))
            if reading.hem_height and "length" not in {*named, *kind_attributes}:
                measurements = {"hem_height": reading.hem_height, **measurements}
        elif conditions.photo is not None:
            words.append(self.clip.embed_images([crop_to_mask_on_black(conditions.photo, conditions.mask)]))
        # With another condition, the prompt may be only a detail, such as "V-neck" or "red".
        if is_garment_model and prompt and not (category or implied or conditions.sketch):
            self._classifier.validate_prompt(prompt, self._config.categories)
        if text := ", ".join(filter(None, (implied, prompt))):
            words.append(self._encode_text_cached(text))
        attributes = self._resolve_attributes(text.lower(), category, kind_attributes, conditions.build)
        descriptor = torch.from_numpy(self._space.encode(attributes, measurements))
        batch = build_cfg_batch(
            torch.cat(words) if words else None,
            self._config.categories.index(category) if category else NO_CONDITION,
            ink,
            FRAMINGS.index(conditions.view if is_garment_model else None),
            descriptor if self._space.pairs else None,
        )
        return EncodedConditions(batch.to(self._device), category, attributes, reading, extents)

    def _encode_text(self, text: str) -> Tensor:
        is_pooled = self._config.denoiser.kind == "unet"
        return self.clip.embed_texts([text]) if is_pooled else self.clip.encode_tokens([text])[0]

    def _resolve_attributes(
        self, prompt: str, category: str | None, defaults: dict[str, str], build: str | None
    ) -> dict[str, str]:
        """Return the attributes of `prompt`, `defaults` and `build` that `category` was trained with."""
        supported: dict[str, list[str]] = {}
        for name, value in self._space.pairs:
            if category is None or value in self._config.attributes.get(category, {}).get(name, ()):
                supported.setdefault(name, []).append(value)
        fallbacks = [*defaults.items(), ("build", build or FEMALE), ("build", FEMALE)]
        phrases = [*parse_shape(prompt)[0], *(ShapePhrase(name, value, "") for name, value in fallbacks)]
        return resolve_attributes(phrases, supported)

    def _validate_supported(self, **conditions: object) -> None:
        known = self._config.conditions
        for name, value in conditions.items():
            if value and name not in known:
                supported_names = ", ".join(known) or "only a seed"
                raise SurfdError(
                    f"This model was not trained on a {name} condition; it takes {supported_names}."
                )

    def _resolve_category(self, name: str | None) -> tuple[str | None, str]:
        """Return the pack's category for `name`, and the prompt that an alias implies."""
        if not name:
            return None, ""
        categories = self._config.categories
        known = {category: (category, "") for category in categories}
        aliases = CATEGORY_ALIASES.items() if "text" in self._config.conditions else ()
        known = {alias: meaning for alias, meaning in aliases if meaning[0] in known} | known
        for spelling, meaning in known.items():
            if _normalize_name(spelling) == _normalize_name(name):
                return meaning
        raise SurfdError(f"There is no category {name!r}; choose from {', '.join(categories)}.")


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
