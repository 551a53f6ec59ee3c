"""Random combinations of the training shapes' conditions, drawn on the device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from backend.networks.config import FRAMINGS
from backend.networks.denoiser import NO_CONDITION, ConditionBatch
from backend.networks.descriptors import MEASUREMENT_COUNT, DescriptorSpace
from backend.packs.pack import ModelConfig
from training.batches import DeviceArray, build_descriptors, build_split_weights, sample_indices
from training.corpus import TrainingShape
from training.stages.embeddings import Embeddings
from training.synthetic.captions import Caption
from training.synthetic.sketches import get_sketch_views

_SKETCH_FRACTION = 0.42  # of a batch's rows
# Probabilities for each row.
_UNCONDITIONAL = 0.08
_CAPTION, _CAPTION_BESIDE_SKETCH = 0.72, 0.25
_CATEGORY_BESIDE_CAPTION, _CATEGORY = 0.7, 0.3
_BUILD = 0.85
_PARSED = 0.55  # a caption's attributes are given too; other rows stand for wordings that the parser misses
_MEASURED, _DESCRIBED = 0.25, 0.7  # some measurements; some attributes, where no other condition is given
_WORD_DROPOUT = 0.3


class CaptionMatcher:
    """Pairs a caption with any shape that it fits, so that no caption memorizes one shape."""

    def __init__(self, captions: list[Caption], shapes: list[TrainingShape], device: torch.device) -> None:
        attributes = [shape.attributes for shape in shapes]
        pairs = sorted({pair for each in attributes for pair in each.items() if pair[0] != "shape"})
        columns, indices = (
            {pair: index for index, pair in enumerate(pairs)},
            {shape.name: index for index, shape in enumerate(shapes)},
        )

        def to_flags(rows: list[list[tuple[str, str]]]) -> Tensor:
            flags = np.zeros((len(rows), len(pairs)), np.float32)
            for row, row_pairs in zip(flags, rows, strict=True):
                row[[columns[pair] for pair in row_pairs if pair in columns]] = 1
            return torch.from_numpy(flags).to(device)

        self._shape_flags = to_flags([list(each.items()) for each in attributes])
        self._required = to_flags([list(caption.attributes.items()) for caption in captions])
        self._excluded = to_flags([caption.list_excluded_pairs() for caption in captions])
        own_shapes = [indices.get(caption.attributes.get("shape", ""), -1) for caption in captions]
        self._own_shapes = torch.tensor(own_shapes, device=device)

    def sample_shapes(self, captions: Tensor, weights: Tensor) -> Tensor:
        required, own_shapes = self._required[captions], self._own_shapes[captions]
        scores = (required - self._excluded[captions]) @ self._shape_flags.T
        matches = sample_indices((scores == scores.amax(dim=1, keepdim=True)) * weights, 1)[:, 0]
        return torch.where(own_shapes < 0, matches, own_shapes)


class ConditionSampler:
    def __init__(
        self,
        shapes: list[TrainingShape],
        config: ModelConfig,
        embeddings: Embeddings,
        rasters: np.ndarray | None,
        device: torch.device,
    ) -> None:
        self._device, self.has_validation = device, any(shape.is_validation for shape in shapes)
        categories = [config.categories.index(shape.category) for shape in shapes]
        self._categories = torch.tensor(categories, device=device)
        self._weights = build_split_weights(shapes, device)
        self._matcher = CaptionMatcher(embeddings.captions, shapes, device)
        self._words, self._starts = (
            DeviceArray(embeddings.words, device),
            torch.from_numpy(embeddings.starts).to(device),
        )
        self._token_offsets = torch.arange(np.diff(embeddings.starts).max(), device=device)
        self._rasters = None if rasters is None else DeviceArray(rasters, device)
        views = get_sketch_views(config.autoencoder.is_garment_model)
        self._framings = torch.tensor([FRAMINGS.index(view) for view in views], device=device)
        self._free_spread = torch.tensor([[0.06, 0.08, 0.02], [0.08, 0.04, 0.02]], device=device)

        space = DescriptorSpace(config.attributes)
        self._descriptors = build_descriptors(space, shapes, device)
        named = np.stack([space.encode(caption.attributes, {}) for caption in embeddings.captions])
        self._named = torch.from_numpy(named[:, :-MEASUREMENT_COUNT]).to(device)
        self._is_build = torch.tensor(
            [name == "build" for name, _ in space.pairs], dtype=torch.bool, device=device
        )

    def sample_batch(self, count: int, is_training: bool = True) -> tuple[Tensor, ConditionBatch]:
        """Return the indices of `count` random shapes, and their conditions."""
        sketch_count = round(_SKETCH_FRACTION * count) if self._rasters else 0
        has_sketch = torch.arange(count, device=self._device) < sketch_count
        is_conditioned = has_sketch | self._draw_flags(
            1 - _UNCONDITIONAL * count / (count - sketch_count), count
        )
        has_caption = is_conditioned & self._draw_flags(
            torch.where(has_sketch, _CAPTION_BESIDE_SKETCH, _CAPTION), count
        )
        has_category = is_conditioned & self._draw_flags(
            torch.where(has_caption, _CATEGORY_BESIDE_CAPTION, _CATEGORY), count
        )

        weights = self._weights[is_training]
        captions = torch.randint(len(self._named), (count,), device=self._device)
        shapes = torch.where(
            has_caption, self._matcher.sample_shapes(captions, weights), sample_indices(weights, count)
        )
        starts = self._starts[captions]
        words = self._words.gather(
            (starts[:, None] + self._token_offsets).clamp(max=self._words.shape[0] - 1)
        )
        # Dropping random features makes a word resemble the synonyms that the captions do not list.
        words = words * self._draw_flags(1 - _WORD_DROPOUT, count, 1, words.shape[2]) / (1 - _WORD_DROPOUT)

        views = torch.randint(len(self._framings), (sketch_count,), device=self._device)
        ink = torch.zeros(0, device=self._device)
        if self._rasters and sketch_count:
            ink = self._augment_sketches(self._rasters.gather(shapes[:sketch_count], views) / 255, views)
        is_described = is_conditioned & ~has_caption & ~has_sketch & self._draw_flags(_DESCRIBED, count)
        named = self._named[captions] * has_caption[:, None]
        return shapes, ConditionBatch(
            words=words,
            word_counts=(self._starts[captions + 1] - starts) * has_caption,
            category=torch.where(
                has_category | is_described & self._draw_flags(0.8, count),
                self._categories[shapes],
                NO_CONDITION,
            ),
            ink=ink,
            framing=self._framings[views],
            descriptors=self._mask_descriptors(
                self._descriptors[shapes], named, is_conditioned, is_described
            ),
        )

    def _draw_flags(self, probability: float | Tensor, *shape: int) -> Tensor:
        return torch.rand(shape, device=self._device) < probability

    def _mask_descriptors(
        self, descriptors: Tensor, named: Tensor, is_conditioned: Tensor, is_described: Tensor
    ) -> Tensor:
        """Return a random part of `descriptors`, mostly of the attributes that the captions have `named`."""
        count = len(descriptors)
        density = torch.rand(count, 1, device=self._device)
        probabilities = torch.where(named > 0, 0.85 * (density < _PARSED), density * is_described[:, None])
        probabilities = torch.where(self._is_build, _BUILD, probabilities) * is_conditioned[:, None]
        flags = descriptors[:, :-MEASUREMENT_COUNT] * self._draw_flags(probabilities, *named.shape)
        is_measured = is_conditioned & self._draw_flags(
            torch.where(is_described, 2 * _MEASURED, _MEASURED), count
        )
        is_kept = self._draw_flags(is_measured[:, None] * torch.rand_like(density), count, MEASUREMENT_COUNT)
        return torch.cat([flags, torch.where(is_kept, descriptors[:, -MEASUREMENT_COUNT:], torch.nan)], dim=1)

    def _augment_sketches(self, ink: Tensor, views: Tensor) -> Tensor:
        """Apply random affine transforms: strong to free sketches, slight to those over the mannequin."""
        is_free = (self._framings[views] == FRAMINGS.index(None))[:, None, None]
        noise = torch.where(is_free, self._free_spread, 0.005) * torch.randn(
            len(ink), 2, 3, device=self._device
        )
        transforms = torch.eye(2, 3, device=self._device) + noise
        with torch.autocast(self._device.type, enabled=False):  # bf16 cannot resolve neighbouring pixels
            grid = functional.affine_grid(transforms, [len(ink), 1, *ink.shape[1:]], align_corners=False)
            moved = functional.grid_sample(ink[:, None], grid, align_corners=False)[:, 0]
        return moved * (0.85 + 0.35 * torch.rand(len(ink), 1, 1, device=self._device))
