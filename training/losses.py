"""The losses between a decoded field and the true one."""

import torch
from torch import Tensor
from torch.nn import functional

from backend.networks.autoencoder import TRUNCATION_DISTANCE, compute_unsigned_distance
from backend.networks.descriptors import MEASUREMENT_COUNT

_NEAR_DISTANCE = 0.035  # metres within which each factor is fitted; beyond it, only their norm is
_ATTRIBUTE_WEIGHT = 0.04


def compute_factor_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Return the mean error of the `predicted` factors, in millimetres."""
    distance = compute_unsigned_distance(true)
    offset = (predicted[..., 0] - true[..., 0]).abs()
    boundary = _compute_truncated_error(-predicted[..., 1], -true[..., 1], _NEAR_DISTANCE)
    far_error = _compute_truncated_error(compute_unsigned_distance(predicted), distance, TRUNCATION_DISTANCE)
    return 1000 * torch.where(distance < _NEAR_DISTANCE, offset + 0.5 * boundary, 0.3 * far_error).mean()


def compute_descriptor_loss(predicted: Tensor, true: Tensor) -> Tensor:
    """Return the descriptor head's loss. Shapes without attributes, and absent measurements, add nothing."""
    flags, values = true[:, :-MEASUREMENT_COUNT], true[:, -MEASUREMENT_COUNT:]
    entropies = functional.binary_cross_entropy_with_logits(
        predicted[:, :-MEASUREMENT_COUNT], flags, reduction="none"
    )
    errors = (predicted[:, -MEASUREMENT_COUNT:] - values.nan_to_num()).abs() * values.isfinite()
    return (_ATTRIBUTE_WEIGHT * entropies.sum(dim=1) * flags.amax(dim=1) + errors.sum(dim=1)).mean()


def compute_plain_loss(logits: Tensor, distance: Tensor, kind: str) -> Tensor:
    """Return the `kind` ("bce", "l1" or "l2") loss on proximity: 1 on the surface, 0 from the truncation
    on.
    """
    proximity = 1 - distance.clamp(max=TRUNCATION_DISTANCE) / TRUNCATION_DISTANCE
    if kind == "bce":
        return functional.binary_cross_entropy_with_logits(logits, proximity)
    return (functional.l1_loss if kind == "l1" else functional.mse_loss)(logits.sigmoid(), proximity)


def compute_gradient_loss(predicted: Tensor, points: Tensor, distance: Tensor, directions: Tensor) -> Tensor:
    """Return the error of the gradient of `predicted`, where the truncated `distance` has one."""
    (gradients,) = torch.autograd.grad(predicted.sum(), points, create_graph=True)
    has_gradient = (distance > 0) & (distance < TRUNCATION_DISTANCE)
    errors = (gradients - directions).square().mean(dim=-1)
    return (errors * has_gradient).sum() / has_gradient.sum()


def _compute_truncated_error(predicted: Tensor, true: Tensor, limit: float) -> Tensor:
    """Return the absolute error. Where `true` exceeds `limit`, any prediction above `limit` has none."""
    return torch.where(true < limit, (predicted - true).abs(), (limit - predicted).relu())
