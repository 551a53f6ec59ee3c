"""Descriptors: a garment's named attributes and its measurements, as one vector."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from backend.limits import MEASUREMENT_RANGES

# From each category to its attributes, and from each of those to the values that were trained on.
AttributeTable = Mapping[str, Mapping[str, Sequence[str]]]

MEASUREMENT_COUNT = len(MEASUREMENT_RANGES)
_LOWS, _HIGHS = np.transpose(list(MEASUREMENT_RANGES.values()))
_OCTAVES = 4
_HEAD_WIDTH = 256


class DescriptorSpace:
    """A descriptor has a 0 or 1 for each attribute value, then each measurement in [0, 1], or NaN."""

    def __init__(self, table: AttributeTable) -> None:
        self.pairs = sorted(
            {
                (name, value)
                for attributes in table.values()
                for name, values in attributes.items()
                for value in values
            }
        )
        self._indices = {pair: index for index, pair in enumerate(self.pairs)}

    def encode(self, attributes: Mapping[str, str], measurements: Mapping[str, float]) -> np.ndarray:
        """Return the descriptor of those `attributes` and `measurements` that this space has."""
        flags = np.zeros(len(self.pairs))
        flags[[self._indices[pair] for pair in attributes.items() if pair in self._indices]] = 1
        values = np.array([measurements.get(name, np.nan) for name in MEASUREMENT_RANGES])
        return np.concatenate([flags, (values - _LOWS) / (_HIGHS - _LOWS)]).astype(np.float32)

    def decode(self, outputs: np.ndarray) -> tuple[dict[str, str], dict[str, float]]:
        """Return the attributes and the measurements in metres that the head's `outputs` predict."""
        logits, values = outputs[:-MEASUREMENT_COUNT], outputs[-MEASUREMENT_COUNT:]
        attributes = dict(self.pairs[index] for index in np.argsort(logits) if logits[index] > 0)
        metres = _LOWS + values.clip(0, 1) * (_HIGHS - _LOWS)
        measurements = dict(zip(MEASUREMENT_RANGES, metres.round(4).tolist(), strict=True))
        return attributes, {name: measurements[name] for name in _list_measurements(attributes)}


def _list_measurements(attributes: Mapping[str, str]) -> list[str]:
    """Return the names of the measurements that a garment with `attributes` has."""
    has_waist = attributes.get("skirt", "none") != "none" or "leg" in attributes or "waist" in attributes
    # Between two values of one attribute the head reads neither, so related attributes count too.
    has_bodice = not attributes.keys().isdisjoint({"sleeves", "sleeve_shape", "fit"})
    is_present = {
        "hem_height": True,
        "sleeve_length": has_bodice,
        "neckline_depth": (has_bodice or "neckline" in attributes) and attributes.get("front") != "open",
        "waist_height": has_waist,
        "ease": has_bodice,
    }
    return [name for name in MEASUREMENT_RANGES if is_present[name]]


def create_descriptor_head(latent: int, pair_count: int) -> nn.Module:
    """Return a network from a latent to a logit for each attribute value, and to the measurements."""
    return nn.Sequential(
        nn.Linear(latent, _HEAD_WIDTH),
        nn.SiLU(),
        nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
        nn.SiLU(),
        nn.Linear(_HEAD_WIDTH, pair_count + MEASUREMENT_COUNT),
    )


class DescriptorEncoder(nn.Module):
    def __init__(self, pair_count: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(pair_count + MEASUREMENT_COUNT * (2 + 2 * _OCTAVES), width, bias=False)
        nn.init.normal_(self.embedding.weight, std=0.2)

    def forward(self, descriptors: Tensor) -> Tensor:
        """Return the (b, width) sum of the embeddings of all that `descriptors` specify."""
        flags, values = descriptors[:, :-MEASUREMENT_COUNT], descriptors[:, -MEASUREMENT_COUNT:, None]
        angles = values * torch.pi * 2 ** torch.arange(_OCTAVES, device=values.device) / 2
        features = torch.cat([1 + 0 * values, 4 * values - 2, angles.sin(), angles.cos()], dim=-1)
        return self.embedding(torch.cat([flags, features.nan_to_num().flatten(1)], dim=1))
