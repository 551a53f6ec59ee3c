"""DDPM (Ho et al. 2020) over 1,000 steps of the cosine schedule (Nichol and Dhariwal 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor

STEP_COUNT = 1000
_MAX_LATENT = 4.0  # standard deviations

_COSINE = torch.cos((torch.arange(STEP_COUNT + 1).double() / STEP_COUNT + 0.008) / 1.008 * torch.pi / 2) ** 2
# The fraction of the variance that is signal after each step.
_ALPHAS_CUMPROD = (_COSINE[1:] / _COSINE[:-1]).clamp(min=0.001).cumprod(dim=0)


def add_noise(clean: Tensor, noise: Tensor, step: Tensor) -> Tensor:
    signal, sigma = _get_scales(step)
    return signal * clean + sigma * noise


def remove_noise(noisy: Tensor, noise: Tensor, step: Tensor) -> Tensor:
    """Return the clean latent, clamped because the noisiest steps amplify errors ten-thousandfold."""
    signal, sigma = _get_scales(step)
    return ((noisy - sigma * noise) / signal).clamp(-_MAX_LATENT, _MAX_LATENT)


def sample_ddpm(
    predict_x0: Callable[[Tensor, Tensor], Tensor],
    start: Tensor,
    level: float,
    step_count: int,
    generator: torch.Generator,
) -> Tensor:
    """Noise `start` to `level` in [0, 1], then run at most `step_count` evenly spaced ancestral steps."""

    def sample_noise() -> Tensor:
        return torch.randn(len(start), generator=generator).to(start.device)

    steps = torch.linspace(level * (STEP_COUNT - 1), 0, step_count).round().long().unique_consecutive()
    alphas = _ALPHAS_CUMPROD[steps].tolist()
    steps = steps.to(start.device)
    noisy = add_noise(start, sample_noise(), steps[0])
    for step, alpha, next_alpha in zip(steps, alphas, [*alphas[1:], 1.0], strict=True):
        beta = 1 - alpha / next_alpha
        mean = beta * next_alpha**0.5 * predict_x0(noisy, step) + (1 - next_alpha) * (1 - beta) ** 0.5 * noisy
        noisy = mean / (1 - alpha) + (beta * (1 - next_alpha) / (1 - alpha)) ** 0.5 * sample_noise()
    return noisy


def _get_scales(step: Tensor) -> tuple[Tensor, Tensor]:
    alphas = _ALPHAS_CUMPROD[step.cpu()][..., None]
    return alphas.sqrt().float().to(step.device), (1 - alphas).sqrt().float().to(step.device)
