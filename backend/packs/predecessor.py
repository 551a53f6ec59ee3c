"""The decoder of the model that a pack replaced, which gives the latents that users stored their meaning."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.torch
import torch

from backend.networks.autoencoder import Autoencoder
from backend.networks.config import AutoencoderSettings, Settings
from backend.networks.latents import encode_shape, mesh_latent

_FILE_NAME = "predecessor.safetensors"
_RESOLUTION = 128
_CACHE_SIZE = 32


class PredecessorConfig(Settings):
    id: str
    autoencoder: AutoencoderSettings
    categories: tuple[str, ...]


class Predecessor(NamedTuple):
    config: PredecessorConfig
    autoencoder: Autoencoder  # whose encoder is untrained


def save_predecessor(directory: Path, predecessor: Predecessor) -> None:
    """Add `predecessor` to the pack in `directory`, whose latents must have another size."""
    state = predecessor.autoencoder.state_dict()
    tensors = {name: tensor.half() for name, tensor in state.items() if not name.startswith("encoder.")}
    safetensors.torch.save_file(
        tensors, directory / _FILE_NAME, {"config": predecessor.config.model_dump_json()}
    )


class LatentMigration:
    """Converts the latents of a pack's predecessor, if it has one, by re-encoding their meshes."""

    def __init__(self, directory: Path, autoencoder: Autoencoder, device: torch.device) -> None:
        self._path, self._autoencoder, self._device = directory / _FILE_NAME, autoencoder, device
        self._config = None
        if self._path.exists():
            with safetensors.safe_open(self._path, "pt") as file:
                self._config = PredecessorConfig.model_validate_json(file.metadata()["config"])
        self.model_ids = (self._config.id,) if self._config else ()
        self._encode_cached = lru_cache(_CACHE_SIZE)(self._encode_again)

    @cached_property
    def predecessor(self) -> Predecessor:
        assert self._config
        network = Autoencoder(self._config.autoencoder, len(self._config.categories))
        encoder_state = network.encoder.state_dict(prefix="encoder.")
        network.load_state_dict(encoder_state | safetensors.torch.load_file(self._path))
        return Predecessor(self._config, network.to(self._device).eval().requires_grad_(False))

    def is_outdated(self, latent: np.ndarray) -> bool:
        """Return whether `latent` is the predecessor's, which its size shows."""
        has_size = self._config is not None and np.shape(latent) == (self._config.autoencoder.latent,)
        return has_size and bool(np.isfinite(latent).all())

    def migrate_latent(self, latent: np.ndarray) -> np.ndarray:
        return self._encode_cached(tuple(np.asarray(latent, np.float32).tolist()))

    def _encode_again(self, values: tuple[float, ...]) -> np.ndarray:
        mesh = mesh_latent(
            self.predecessor.autoencoder, torch.tensor(values, device=self._device), _RESOLUTION
        )
        return encode_shape(self._autoencoder, mesh, refine=True).cpu().numpy()
