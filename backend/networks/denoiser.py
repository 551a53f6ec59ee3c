"""The interface and the inputs that all denoisers share."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from backend.networks.config import RASTER_SIZE, TEXT_WIDTH
from backend.networks.descriptors import MEASUREMENT_COUNT

NO_CONDITION = -1


class ConditionBatch(NamedTuple):
    words: Tensor  # (b, n, TEXT_WIDTH), padded: CLIP features of tokens, or of whole prompts and images
    word_counts: Tensor  # (b,), 0 without any
    category: Tensor  # (b,) index or NO_CONDITION
    ink: Tensor  # (sketches, RASTER_SIZE, RASTER_SIZE), one for each of the first rows
    framing: Tensor  # (sketches,) index into FRAMINGS
    descriptors: Tensor  # (b, n) of a `DescriptorSpace`; n is 0 if the model has none

    def to(self, device: torch.device) -> "ConditionBatch":
        return ConditionBatch(*(part.to(device) for part in self))

    def get_token_mask(self) -> Tensor:
        """Return a (b, n) mask of the tokens that are not padding."""
        return torch.arange(self.words.shape[1], device=self.words.device) < self.word_counts[:, None]


def build_cfg_batch(
    words: Tensor | None = None,
    category: int = NO_CONDITION,
    ink: Tensor | None = None,
    framing: int = NO_CONDITION,
    descriptor: Tensor | None = None,
) -> ConditionBatch:
    """Return the batch for classifier-free guidance: one row with these conditions, then one with none."""
    words = torch.zeros(0, TEXT_WIDTH) if words is None else words
    descriptors = torch.zeros(2, 0) if descriptor is None else descriptor.repeat(2, 1)
    descriptors[1], descriptors[1, -MEASUREMENT_COUNT:] = 0, torch.nan
    return ConditionBatch(
        words=words.expand(2, -1, -1),
        word_counts=torch.tensor([len(words), 0]),
        category=torch.tensor([category, NO_CONDITION]),
        ink=torch.zeros(0, RASTER_SIZE, RASTER_SIZE) if ink is None else ink[None],
        framing=torch.tensor([] if ink is None else [framing], dtype=torch.long),
        descriptors=descriptors,
    )


class Context(NamedTuple):
    tokens: Tensor  # (b, n, token width)
    mask: Tensor  # (b, n)
    summary: Tensor  # (b, width)


class Denoiser(nn.Module, ABC):
    @abstractmethod
    def encode_conditions(self, conditions: ConditionBatch) -> Context:
        """Return the context of `conditions`, which is the same at every sampling step."""

    @abstractmethod
    def compute_loss(self, clean: Tensor, context: Context) -> Tensor:
        """Return the loss on `clean` (b, draws, latent), each draw at its own random noise level."""

    @abstractmethod
    def sample(
        self, start: Tensor, level: float, context: Context, guidance: float, generator: torch.Generator
    ) -> Tensor:
        """Noise `start` to `level` in [0, 1] and denoise it, in the context of a `build_cfg_batch` batch.

        `generator` is on the CPU, so that a seed gives the same noise on every device.
        """
