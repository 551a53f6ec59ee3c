"""Training data that stays on the device, so that a step does not wait for the host."""

import numpy as np
import torch
from torch import Tensor

from backend.networks.descriptors import DescriptorSpace
from training.corpus import TrainingShape

_MAX_MEMORY_FRACTION = 0.4  # of a GPU's free memory, for one array
_MIN_WEIGHT = 1e-9  # keeps a distribution valid where a condition matches only shapes of the other split


class DeviceArray:
    """An array that is copied to a CUDA device if it fits, and is otherwise read from the host per batch."""

    def __init__(self, array: np.ndarray, device: torch.device) -> None:
        self._device, self._tensor, self.shape = device, torch.from_numpy(array), array.shape
        if device.type == "cuda" and array.nbytes < _MAX_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]:
            self._tensor = self._tensor.to(device)

    def gather(self, *indices: Tensor) -> Tensor:
        return self._tensor[tuple(index.to(self._tensor.device) for index in indices)].to(self._device)


def build_split_weights(shapes: list[TrainingShape], device: torch.device) -> dict[bool, Tensor]:
    """Return the shapes' sampling weights for training (True) and for validation (False)."""
    return {
        is_training: torch.tensor(
            [_MIN_WEIGHT + shape.weight * (shape.is_validation != is_training) for shape in shapes],
            device=device,
        )
        for is_training in (True, False)
    }


def sample_indices(weights: Tensor, count: int) -> Tensor:
    """Return (..., count) indices drawn with `weights` (..., n). `torch.multinomial` would synchronize."""
    cumulative = weights.cumsum(-1)
    draws = (1 - torch.rand(*weights.shape[:-1], count, device=weights.device)) * cumulative[..., -1:]
    return torch.searchsorted(cumulative, draws).clamp(max=weights.shape[-1] - 1)


def build_descriptors(space: DescriptorSpace, shapes: list[TrainingShape], device: torch.device) -> Tensor:
    rows = [space.encode(shape.attributes, shape.design.sizes if shape.design else {}) for shape in shapes]
    return torch.from_numpy(np.stack(rows)).to(device)
