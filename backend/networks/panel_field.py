"""The panel field, which maps a latent and a surface point to a panel and its pattern coordinates."""

import numpy as np
import torch
from torch import Tensor, nn

from backend.networks.config import AutoencoderSettings, FilmDecoderSettings
from backend.networks.decoders import FilmDecoder
from backend.patterns.slots import SLOT_COUNT

_COORDINATE_UNIT = 0.25  # metres per unit of network output


class PanelField(nn.Module):
    def __init__(self, settings: FilmDecoderSettings, autoencoder: AutoencoderSettings) -> None:
        super().__init__()
        self.decoder = FilmDecoder(settings, autoencoder.latent, 3 * SLOT_COUNT, autoencoder.bounds)

    def forward(self, latents: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits (shapes, n, slots) and coordinates (shapes, n, slots, 2) at `points` (shapes, n,
        3).
        """
        outputs = self.decoder(self.decoder.compute_modulation(latents), points).unflatten(
            -1, (SLOT_COUNT, 3)
        )
        return outputs[..., 0], _COORDINATE_UNIT * outputs[..., 1:]

    @torch.no_grad()
    def predict_panels(self, latent: Tensor, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `forward`'s outputs for one `latent` and `points` (n, 3), as arrays without the first
        axis.
        """
        logits, coordinates = self(latent[None], latent.new_tensor(points)[None])
        return logits[0].cpu().numpy(), coordinates[0].cpu().numpy()
