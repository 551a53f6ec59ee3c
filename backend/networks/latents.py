"""Conversion between shapes and latents."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from backend.body.landmarks import BUILDS
from backend.body.mannequin import body_field
from backend.device import enable_mixed_precision
from backend.errors import SurfdError
from backend.geometry.mesh import Mesh
from backend.geometry.sampling import sample_surface_points
from backend.meshing.extract import extract_surface
from backend.meshing.unsigned import extract_unsigned
from backend.networks.autoencoder import Autoencoder
from backend.networks.basis_points import CLOUD_POINT_COUNT
from backend.networks.config import AutoencoderSettings

MIN_ENCODED_POINTS = 500
_MAX_DEPTH, _MAX_DEEP_FRACTION = 0.015, 0.15  # metres inside the mannequin; of a misplaced garment's points
_REFINEMENT_STEPS = 40
_POINTS_PER_STEP = 1024

_SMOOTH_RESOLUTION = 128  # the decoded field is mostly smooth across a cell at this resolution


def encode_shape(autoencoder: Autoencoder, shape: Mesh | np.ndarray, refine: bool) -> Tensor:
    """Return the latent of a mesh or (n, 3) points.

    `refine` adds gradient descent on the surface distance.
    """
    rng = np.random.default_rng(0)
    cloud = sample_surface_points(shape, CLOUD_POINT_COUNT, rng) if isinstance(shape, Mesh) else shape
    cloud = rng.permutation(cloud[np.isfinite(cloud).all(axis=1)])[:CLOUD_POINT_COUNT]
    encoder, decoder = autoencoder.encoder, autoencoder.decoder
    _validate_placement(cloud, autoencoder.settings)
    initial_latent = encoder(
        decoder.output_projection.weight.new_tensor(encoder.get_preprocessor()(cloud))[None]
    )[0]
    if not refine:
        return initial_latent

    points = torch.from_numpy(cloud).float().to(initial_latent.device)
    latent = initial_latent.clone().requires_grad_()
    optimiser = torch.optim.Adam([latent])
    for step in range(_REFINEMENT_STEPS):
        optimiser.param_groups[0]["lr"] = 0.04 * (1 - step / _REFINEMENT_STEPS)
        batch = points[rng.integers(len(points), size=_POINTS_PER_STEP)]
        decoded = autoencoder.decode(
            decoder.compute_modulation(encoder.constrain_latents(latent)[None]), batch[None]
        )
        # The points do not penalize extra cloth, so the latent is regularized towards the encoder's.
        loss = 1000 * autoencoder.to_distance(decoded).mean() + 3 * (latent - initial_latent).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return encoder.constrain_latents(latent.detach())


def _validate_placement(cloud: np.ndarray, settings: AutoencoderSettings) -> None:
    if len(cloud) < MIN_ENCODED_POINTS:
        raise SurfdError(f"The cloud has {len(cloud)} points; encoding needs at least {MIN_ENCODED_POINTS}.")
    low, high = settings.bounds
    inside = ((low <= cloud) & (cloud <= high)).all(axis=1)
    is_misplaced = inside.mean() < 0.95 or np.ptp(cloud, axis=0).max() < 0.1
    if settings.is_garment_model and not is_misplaced:
        sample = cloud[:MIN_ENCODED_POINTS]
        is_misplaced = all(
            (body_field(build)(sample)[:, 0] < -_MAX_DEPTH).mean() > _MAX_DEEP_FRACTION for build in BUILDS
        )
    if is_misplaced:
        expected_placement = (
            "on the mannequin, in metres, Y up and facing +Z"
            if settings.is_garment_model
            else f"from {low} to {high}"
        )
        raise SurfdError(f"The shape is not where the model's shapes lie; place it {expected_placement}.")


def mesh_latent(
    autoencoder: Autoencoder, latent: Tensor, resolution: int, on_batch: Callable[[], None] = lambda: None
) -> Mesh:
    """Return the raw mesh of `latent`. `on_batch` is called before each batch of field queries."""
    field = LatentField(autoencoder, latent, on_batch)
    if not autoencoder.is_plain:
        return extract_surface(field, resolution)
    coarse = max(_SMOOTH_RESOLUTION, resolution // 3)
    return extract_unsigned(field, resolution, coarse=coarse if resolution >= 2 * coarse else None)


class LatentField:
    """The field of one latent: a `Field`, or an `UnsignedField` if the autoencoder's field is plain."""

    def __init__(
        self, network: Autoencoder, latent: Tensor, on_batch: Callable[[], None] = lambda: None
    ) -> None:
        self.bounds = np.array(network.settings.bounds)
        self._network = network
        self._device = latent.device
        self._on_batch = on_batch
        # A CPU is fastest while the activations fit in its cache, a GPU with large batches.
        self._batch_size = 2048 if self._device.type == "cpu" else 65_536
        with torch.no_grad():
            self._modulation = network.decoder.compute_modulation(latent[None])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        query = self._query_distances if self._network.is_plain else self._query_factors
        values = []
        for batch in torch.as_tensor(points, dtype=torch.float32, device=self._device).split(
            self._batch_size
        ):
            self._on_batch()
            values.append(query(batch[None])[0])
        return torch.cat(values).cpu().numpy()

    @torch.no_grad()
    def _query_factors(self, points: Tensor) -> Tensor:
        with enable_mixed_precision(self._device):
            return self._network.decode(self._modulation, points)

    @torch.enable_grad()
    def _query_distances(self, points: Tensor) -> Tensor:
        points = points.clone().requires_grad_()
        distances = self._network.to_distance(self._network.decode(self._modulation, points))
        (gradients,) = torch.autograd.grad(distances.sum(), points)
        return torch.cat([distances.detach()[..., None], gradients], dim=-1)
