"""The encoders, which map a point cloud to a latent."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.networks.basis_points import compute_basis_point_features
from backend.networks.config import GraphEncoderSettings, ProbeEncoderSettings

_NEGATIVE_SLOPE = 0.2


class BasisPointSetEncoder(nn.Module):
    """Encodes distances from fixed basis points (Prokudin et al. 2019), so similar shapes get nearby
    latents.
    """

    probes: Tensor
    mean: Tensor
    basis: Tensor

    def __init__(self, settings: ProbeEncoderSettings, latent: int) -> None:
        super().__init__()
        self.register_buffer("probes", torch.zeros(settings.probes, 3))
        self.register_buffer("mean", torch.zeros(settings.probes))
        self.register_buffer("basis", torch.zeros(settings.probes, settings.components))
        self.direct = nn.Linear(settings.components, latent)
        nn.init.eye_(self.direct.weight)
        self.deep = nn.Sequential(
            nn.Linear(settings.components, settings.width), nn.SiLU(), nn.Linear(settings.width, latent)
        )

    def get_preprocessor(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from a shuffled cloud to this encoder's input. It does not need PyTorch."""
        return partial(compute_basis_point_features, probes=self.probes.cpu().numpy())

    def fit_basis(self, features: Tensor) -> None:
        """Fit the principal components of `features`, half whitened so that folds count as well as
        outlines.
        """
        self.mean = features.mean(dim=0)
        variances, directions = torch.linalg.eigh(torch.cov(features.T))
        keep = slice(-self.basis.shape[1], None)
        basis = (directions[:, keep] / (variances[keep].clamp(min=0) + 1e-3) ** 0.25).flip(1)
        self.basis = basis / ((features - self.mean) @ basis)[:, : self.direct.out_features].std()

    def forward(self, features: Tensor) -> Tensor:
        components = (features - self.mean) @ self.basis
        return self.constrain_latents((self.direct(components) + self.deep(components)).float())

    @staticmethod
    def constrain_latents(latents: Tensor) -> Tensor:
        """Return `latents` scaled to a mean square of 1, which gives noise levels a fixed meaning."""
        return functional.rms_norm(latents, latents.shape[-1:])


class GraphEncoder(nn.Module):
    """The paper's encoder: DGCNN (Wang et al. 2019), with one graph that all layers share."""

    def __init__(self, settings: GraphEncoderSettings, latent: int) -> None:
        super().__init__()
        self._settings = settings
        inputs = [2 * width for width in (3, *settings.widths[:-1])] + [sum(settings.widths)]
        outputs = [*settings.widths, latent]
        self.layers = nn.ModuleList(
            nn.Linear(*sizes, bias=False) for sizes in zip(inputs, outputs, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in outputs)

    def get_preprocessor(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from a shuffled cloud to this encoder's input."""
        return partial(np.resize, new_shape=(self._settings.points, 3))

    def forward(self, clouds: Tensor) -> Tensor:
        """Return (shapes, latent) latents of `clouds` (shapes, points, 3)."""
        shapes, points = clouds.shape[:2]
        with torch.no_grad(), torch.autocast(clouds.device.type, enabled=False):
            count = self._settings.neighbours
            local_neighbours = [
                torch.cdist(cloud, cloud).topk(count, largest=False).indices for cloud in clouds
            ]
            neighbours = torch.cat(
                [self_terms + points * shape for shape, self_terms in enumerate(local_neighbours)]
            ).flatten()
        features, levels = clouds.flatten(0, 1), []
        for index, layer in enumerate(self.layers[:-1]):
            # The layer is linear in [neighbour - self, self], so it is applied per point, not per edge.
            halves = layer.get_parameter("weight").chunk(2, dim=1)
            neighbour_terms, self_terms = (functional.linear(features, half) for half in halves)
            edges = (
                neighbour_terms.index_select(0, neighbours).unflatten(0, (-1, count))
                + (self_terms - neighbour_terms)[:, None]
            )
            features = self._pool_features(edges, index)
            levels.append(features)
        return self._pool_features(
            self.layers[-1](torch.cat(levels, dim=1)).unflatten(0, (shapes, points)), -1
        ).float()

    def _pool_features(self, groups: Tensor, layer: int) -> Tensor:
        normalised = self.norms[layer](groups.flatten(0, 1)).view_as(groups)
        return functional.leaky_relu(normalised.max(dim=1).values, _NEGATIVE_SLOPE)

    @staticmethod
    def constrain_latents(latents: Tensor) -> Tensor:
        return latents
