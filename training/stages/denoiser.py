"""Training of the denoiser on the shapes' latents."""

from pathlib import Path

import torch
from torch import Tensor

from backend.networks.denoiser import build_cfg_batch
from backend.packs.pack import Pack
from training.config import Schedule
from training.previews import decode_tile, render_contact_sheet
from training.stages.conditions import ConditionSampler
from training.trainer import train_network

_PREVIEW_COUNT = 4


def train_denoiser(directory: Path, pack: Pack, schedule: Schedule, conditions: ConditionSampler) -> None:
    network, latents = pack.denoiser, pack.corpus_latents

    def compute_batch_loss(step: int, count: int) -> Tensor:
        shapes, batch = conditions.sample_batch(count, network.training)
        # Encoding the conditions costs more than denoising, so each encoding serves several noise levels.
        clean = latents[shapes, None].expand(-1, schedule.samples_per_shape, -1)
        clean = clean + schedule.latent_noise * torch.randn_like(clean)
        return network.compute_loss(clean, network.encode_conditions(batch))

    def save_preview(path: Path) -> None:
        tiles, generator = [], torch.Generator().manual_seed(0)
        for index, category in enumerate(pack.config.categories[:_PREVIEW_COUNT]):
            context = network.encode_conditions(build_cfg_batch(category=index).to(latents.device))
            latent = network.sample(0 * latents[0], 1.0, context, 1.0, generator)
            tiles.append(
                decode_tile(pack.autoencoder, pack.autoencoder.encoder.constrain_latents(latent), category)
            )
        render_contact_sheet(tiles, len(tiles), pack.config.autoencoder.is_garment_model).save(path)

    train_network(network, compute_batch_loss, schedule, directory, save_preview, conditions.has_validation)
