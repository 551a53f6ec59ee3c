"""The networks that define the latent space."""

import torch
from torch import Tensor, nn

from backend.networks.config import AutoencoderSettings
from backend.networks.decoders import BatchNormDecoder, FilmDecoder
from backend.networks.descriptors import create_descriptor_head
from backend.networks.encoders import BasisPointSetEncoder, GraphEncoder

MAX_OPENINGS = 7
_FACTOR_UNIT = 0.05
TRUNCATION_DISTANCE = 0.1


class Autoencoder(nn.Module):
    def __init__(self, settings: AutoencoderSettings, category_count: int, pair_count: int = 0) -> None:
        super().__init__()
        self.settings = settings
        self.is_plain = settings.field == "plain"
        encoder, decoder, latent_size = settings.encoder, settings.decoder, settings.latent
        output_count = 1 if self.is_plain else 2
        self.encoder = (
            BasisPointSetEncoder(encoder, latent_size)
            if encoder.kind == "probes"
            else GraphEncoder(encoder, latent_size)
        )
        self.decoder = (
            FilmDecoder(decoder, latent_size, output_count, settings.bounds)
            if decoder.kind == "film"
            else BatchNormDecoder(decoder, latent_size, output_count)
        )
        self.topology_head = nn.Sequential(
            nn.Linear(latent_size, 128), nn.SiLU(), nn.Linear(128, category_count + MAX_OPENINGS + 1)
        )
        self.descriptor_head = create_descriptor_head(latent_size, pair_count) if pair_count else None

    def decode(self, modulation: list[Tensor], points: Tensor) -> Tensor:
        """Return two factors for each of `points` (shapes, n, 3) or, for a plain field, one proximity
        logit.
        """
        outputs = self.decoder(modulation, points)
        return outputs if self.is_plain else _FACTOR_UNIT * outputs

    def to_distance(self, decoded: Tensor) -> Tensor:
        return (
            TRUNCATION_DISTANCE * torch.sigmoid(-decoded[..., 0])
            if self.is_plain
            else compute_unsigned_distance(decoded)
        )

    def predict_topology(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the category and of the opening count, which a generated mesh is checked
        against.
        """
        logits = self.topology_head(latents)
        return logits[..., : -MAX_OPENINGS - 1], logits[..., -MAX_OPENINGS - 1 :]


def compute_unsigned_distance(factors: Tensor) -> Tensor:
    return (factors[..., 0].square() + factors[..., 1].relu().square() + 1e-12).sqrt()
