"""Joint training of the point encoder and the decoder."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.networks.autoencoder import MAX_OPENINGS, Autoencoder
from backend.networks.descriptors import DescriptorSpace
from backend.packs.pack import ModelConfig
from training.batches import DeviceArray, build_descriptors, build_split_weights, sample_indices
from training.config import AutoencoderSchedule
from training.corpus import TrainingShape
from training.losses import (
    compute_descriptor_loss,
    compute_factor_loss,
    compute_gradient_loss,
    compute_plain_loss,
)
from training.previews import Tile, decode_tile, render_contact_sheet
from training.stages.field_samples import QUANTIZATION_STEP, Samples
from training.trainer import train_network

_TOPOLOGY_LOSS_WEIGHT = 0.1
_PREVIEW_COUNT = 4
_ENCODING_BATCH_SIZE = 8


class AutoencoderTrainer(nn.Module):
    admitted: Tensor  # (shapes,) whether the curriculum has admitted each shape

    def __init__(
        self,
        network: Autoencoder,
        schedule: AutoencoderSchedule,
        shapes: list[TrainingShape],
        config: ModelConfig,
        samples: Samples,
    ) -> None:
        super().__init__()
        self.network = network
        self._schedule, self._shapes = schedule, shapes
        self._device = network.decoder.output_projection.weight.device
        self._rows = DeviceArray(samples.rows, self._device)
        self._encoder_inputs = DeviceArray(samples.encoder_inputs, self._device)
        self._weights = build_split_weights(shapes, self._device)
        self._descriptors = build_descriptors(DescriptorSpace(config.attributes), shapes, self._device)
        category_indices = [config.categories.index(shape.category) for shape in shapes]
        self._topology_labels = torch.tensor(
            np.array([category_indices, samples.openings.clip(max=MAX_OPENINGS)]), device=self._device
        )
        first = schedule.curriculum.shapes if schedule.curriculum else len(shapes)
        self.register_buffer("admitted", (torch.randperm(len(shapes)) < first).to(self._device))

    def train_latents(self, directory: Path) -> Tensor:
        """Train the network, and return the shapes' latents."""
        train_network(
            self,
            self._compute_loss,
            self._schedule,
            directory,
            self._save_preview,
            any(shape.is_validation for shape in self._shapes),
        )
        return torch.cat(
            [
                self._encode_shapes(part)
                for part in torch.arange(len(self._shapes)).split(_ENCODING_BATCH_SIZE)
            ]
        )

    def _compute_loss(self, step: int, count: int) -> Tensor:
        if (curriculum := self._schedule.curriculum) and step and step % curriculum.steps == 0:
            self._admit_easiest(curriculum.shapes)
        selected = sample_indices(self._weights[self.training] * self.admitted, count)
        latents = self._encode_shapes(selected)
        # Noise makes the whole neighbourhood of a latent decode to a valid garment.
        noise = self._schedule.latent_noise * torch.rand_like(latents[:, :1]) * torch.randn_like(latents)
        queries = torch.randint(
            self._rows.shape[1], (count, self._schedule.samples_per_shape), device=self._device
        )
        loss = self._compute_field_loss(latents + noise, selected, queries)
        if not self.network.settings.is_garment_model:
            return loss
        if head := self.network.descriptor_head:
            loss = loss + compute_descriptor_loss(head(latents + noise).float(), self._descriptors[selected])
        logits = self.network.predict_topology(latents + 2 * noise)
        return loss + _TOPOLOGY_LOSS_WEIGHT * sum(
            map(functional.cross_entropy, logits, self._topology_labels[:, selected])
        )

    def _encode_shapes(self, selected: Tensor) -> Tensor:
        return self.network.encoder(self._encoder_inputs.gather(selected))

    def _compute_field_loss(self, latents: Tensor, selected: Tensor, queries: Tensor) -> Tensor:
        network, schedule = self.network, self._schedule
        rows = QUANTIZATION_STEP * self._rows.gather(selected[:, None], queries)
        needs_gradients = network.is_plain and schedule.gradient_weight > 0 and self.training
        points, labels = rows[..., :3].requires_grad_(needs_gradients), rows[..., 3:]
        decoded = network.decode(network.decoder.compute_modulation(latents), points)
        if not network.is_plain:
            return compute_factor_loss(decoded, labels)
        loss = compute_plain_loss(decoded[..., 0], labels[..., 0], schedule.plain_loss)
        if needs_gradients:
            gradient_loss = compute_gradient_loss(
                network.to_distance(decoded), points, labels[..., 0], labels[..., 1:]
            )
            loss = loss + schedule.gradient_weight * gradient_loss
        return loss

    def _admit_easiest(self, count: int) -> None:
        """Admit the `count` remaining shapes with the lowest loss (Algorithm 1 of the paper)."""
        remaining = torch.nonzero(~self.admitted).cpu()
        queries = torch.arange(min(self._schedule.samples_per_shape, self._rows.shape[1]))[None]
        self.eval()
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            losses = torch.tensor(
                [
                    self._compute_field_loss(self._encode_shapes(indices), indices, queries)
                    for indices in remaining
                ]
            )
        self.train()
        self.admitted[remaining[losses.argsort()[:count], 0]] = True

    def _save_preview(self, path: Path) -> None:
        preview_indices = torch.arange(min(_PREVIEW_COUNT, len(self._shapes)))
        tiles = [Tile(self._shapes[index].mesh, "given") for index in preview_indices]
        tiles += [
            decode_tile(self.network, latent, "decoded") for latent in self._encode_shapes(preview_indices)
        ]
        render_contact_sheet(tiles, len(preview_indices), self.network.settings.is_garment_model).save(path)
