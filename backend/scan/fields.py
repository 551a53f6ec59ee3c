"""The distance fields of a scan: the paper's ReLU network, and the fast preset's blend of quadric patches."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from backend.geometry.mesh import Mesh
from backend.meshing.extract import extract_surface
from backend.meshing.unsigned import extract_unsigned
from backend.scan.preprocessing import find_nearest_neighbours, map_in_chunks

_QUERY_COST = 25  # in neighbours
_MARGIN = 3  # around the patches, in spacings

_WIDTH, _DEPTH, _SKIP = 256, 8, 4

_SUPPORT_RADIUS = 2.4  # spacings from the nearest patch; random sampling leaves no wider gap
_BLENDED_PATCH_COUNT = 10
_POWER = 3
_MIN_SLOPE = 0.3  # between two opposing layers, the blended gradient vanishes


class ScanField:
    """An `UnsignedField` over a fitted `model`.

    `patches` are the cloud's `PATCH` records, for either model.
    """

    def __init__(self, model: torch.nn.Module, patches: np.ndarray) -> None:
        self.patches = patches
        centres, margins = patches["centre"], _MARGIN * patches["spacing"][:, None]
        self.bounds = np.array([(centres - margins).min(axis=0), (centres + margins).max(axis=0)], float)
        self._model = model
        self._device = next(model.parameters()).device

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return map_in_chunks(self._evaluate, points, _QUERY_COST)

    def extract_mesh(self, cell: float, report: Callable[[float], None]) -> Mesh:
        resolution = int(np.ceil(np.ptp(self.bounds, axis=0).max() / cell))
        seeds = self.patches["centre"].astype(np.float64)
        if isinstance(self._model, PatchField):
            return extract_surface(_PatchFactorField(self._model, self.bounds), resolution, seeds, report)
        return extract_unsigned(self, resolution, self.project_points(seeds), report)

    def project_points(self, points: np.ndarray) -> np.ndarray:
        values = self(points)
        return points - values[:, :1] * values[:, 1:]

    @torch.no_grad()
    def _evaluate(self, points: np.ndarray) -> np.ndarray:
        distances, gradients = self._model(torch.tensor(points, dtype=torch.float32, device=self._device))
        return torch.column_stack([distances, gradients]).detach().cpu().numpy().astype(np.float64)


@dataclass(frozen=True)
class _PatchFactorField:
    """The patches as a two-factor `Field`."""

    model: "PatchField"
    bounds: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return map_in_chunks(self._evaluate, points, _QUERY_COST)

    @torch.no_grad()
    def _evaluate(self, points: np.ndarray) -> np.ndarray:
        offsets, _, beyond = self.model.compute_factors(torch.tensor(points))
        # The blend is steep where patches disagree, but continuous; scaling it keeps the mesher tracking it.
        return np.column_stack([1e-3 * offsets.numpy(), beyond.numpy()])


class PaperNetwork(nn.Module):
    """Initialized to approximately the distance from a sphere of radius 0.5."""

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        inputs = [3] + [_WIDTH] * _DEPTH
        outputs = [_WIDTH - 3 * (index + 1 == _SKIP) for index in range(_DEPTH)] + [1]
        *hidden, last = map(nn.Linear, inputs, outputs)
        for layer in hidden:
            nn.init.normal_(layer.weight, 0, math.sqrt(2 / layer.out_features), generator)
            nn.init.zeros_(layer.bias)
        nn.init.normal_(last.weight, math.sqrt(math.pi / _WIDTH), 1e-4, generator)
        nn.init.constant_(last.bias, -0.5)
        self.hidden = nn.ModuleList(map(weight_norm, hidden))
        self.last = weight_norm(last)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return (n,) distances and (n, 3) unit gradients at `points` (n, 3)."""
        is_training = torch.is_grad_enabled()
        with torch.enable_grad():
            points = points if points.requires_grad else points.detach().requires_grad_()
            features = points
            for index, layer in enumerate(self.hidden):
                if index == _SKIP:
                    features = torch.cat([features, points], dim=1) / math.sqrt(2)
                features = layer(features).relu()
            distances = self.last(features)[:, 0].abs()
            (gradients,) = torch.autograd.grad(distances.sum(), points, create_graph=is_training)
        return distances, nn.functional.normalize(gradients, dim=1)


class PatchField(nn.Module):
    """A blend of quadric patches. Vectors are stored axis first, where PyTorch sums them several times
    faster.
    """

    def __init__(self, patches: np.ndarray) -> None:
        super().__init__()
        self._tree = KDTree(patches["centre"])
        names = "centre", "normal", "spacing", "standard_error", "radius"
        centres, normals, self._spacings, standard_errors, radii = (
            torch.tensor(patches[name].T.copy()) for name in names
        )
        self._shapes = torch.cat([centres, torch.tensor(patches["hessian"].reshape(-1, 9).T.copy())])
        # Each patch's offset and normal. Their corrections are in units of the fit's standard error, so that
        # one learning rate suits clean and noisy scans of any size.
        self._initial_planes = torch.cat([torch.zeros(1, len(patches)), normals])
        self._correction_scales = standard_errors * torch.stack([radii, *[torch.full_like(radii, 2)] * 3])
        self.corrections = nn.Parameter(torch.zeros(4, len(patches)))

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return (n,) distances and (n, 3) unit gradients at `points` (n, 3) near the cloud."""
        offsets, gradients, _ = self.compute_factors(points)
        slopes = ((gradients * gradients).sum(dim=0) + 1e-20).sqrt()
        sides = torch.where(offsets < 0, -1.0, 1.0)
        return offsets.abs() / slopes.clamp(min=_MIN_SLOPE), (gradients * (sides / slopes)).T

    def compute_factors(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return (n,) signed offsets, their (3, n) gradients and (n,) distances beyond the patches'
        support.
        """
        neighbours = find_nearest_neighbours(self._tree, points.detach().numpy(), _BLENDED_PATCH_COUNT + 1)
        distances, indices = (
            torch.tensor(neighbours[0].T.copy()).float(),
            torch.tensor(neighbours[1].T[:-1].copy()),
        )
        # A patch's weight reaches zero as another replaces it, so the blend is continuous.
        weights = (1 - (distances[:-1] / (1.001 * distances[-1] + 1e-9)) ** 2) ** _POWER
        weights /= weights.sum(dim=0)

        centres, hessians = _gather_columns(self._shapes, indices).split([3, 9])
        lifts, normals = (
            _gather_columns(self._initial_planes, indices)
            + _gather_columns(self._correction_scales, indices) * _gather_columns(self.corrections, indices)
        ).split([1, 3])
        displacements = points.T.contiguous()[:, None] - centres
        gradient_changes = (hessians.unflatten(0, (3, 3)) * displacements).sum(dim=1)
        offsets = (weights * (lifts[0] + (displacements * (normals + gradient_changes / 2)).sum(dim=0))).sum(
            dim=0
        )
        gradients = (weights * (normals + gradient_changes)).sum(dim=1)
        return (
            offsets,
            gradients,
            distances[0] - _SUPPORT_RADIUS * (weights * self._spacings[indices]).sum(dim=0),
        )


def _gather_columns(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(1, indices.flatten()).unflatten(1, indices.shape)
