"""Changes of single attributes or measurements of a latent, which keep the rest of its garment."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from backend.networks.autoencoder import Autoencoder
from backend.networks.denoiser import Context, build_cfg_batch
from backend.networks.descriptors import DescriptorSpace
from backend.networks.flow import FlowDenoiser

_LEVELS = (np.linspace(0, 1, 9) ** 1.5 * 0.98).tolist()
_MAX_CORRECTIONS, _TOLERANCE = 5, 0.004  # metres
# Pairs of the guidance away from the source and the fraction of new noise, tried in turn.
_ATTEMPTS = ((1.0, 0.0), (2.0, 0.0), (2.0, 0.3), (2.0, 0.6), (2.0, 1.0))
_NEWTON_ITERATIONS, _DAMPING = 4, 1e-3
_KEPT_WEIGHT = 0.3  # of the error of a measurement that the edit does not change


class Description(NamedTuple):
    attributes: Mapping[str, str]
    measurements: Mapping[str, float]


def correct_measurements(
    autoencoder: Autoencoder, space: DescriptorSpace, latent: Tensor, measurements: Mapping[str, float]
) -> Tensor:
    """Return the latent nearest to `latent` from which the descriptor head reads `measurements`.

    The flow avoids measurements that lie between those of two attribute values; the decoder does not.
    """
    head, constrain = autoencoder.descriptor_head, autoencoder.encoder.constrain_latents
    assert head
    expected = latent.new_tensor(space.encode({}, measurements))
    rows = expected.isfinite() & (torch.arange(len(expected), device=latent.device) >= len(space.pairs))
    for _ in range(_NEWTON_ITERATIONS if measurements else 0):
        jacobian = torch.autograd.functional.jacobian(lambda each: head(constrain(each))[rows], latent)
        damped = jacobian @ jacobian.T + _DAMPING * torch.eye(len(jacobian), device=latent.device)
        latent = constrain(latent + jacobian.T @ torch.linalg.solve(damped, (expected - head(latent))[rows]))
    return latent


class LatentEditor(NamedTuple):
    autoencoder: Autoencoder
    denoiser: FlowDenoiser
    space: DescriptorSpace

    @torch.no_grad()
    def edit_latent(self, latent: Tensor, category: int, source: Description, target: Description) -> Tensor:
        """Return `latent` inverted to noise under `source`, and generated from that noise under `target`.

        The requested measurements are corrected until the descriptor head reads those of `target`.
        """
        head, constrain = self.autoencoder.descriptor_head, self.autoencoder.encoder.constrain_latents
        assert head
        source_context = self._encode(source, category, latent)
        source_noise = self.denoiser.integrate_flow(latent, _LEVELS, source_context)
        new_noise = torch.randn(len(latent), generator=torch.Generator().manual_seed(0)).to(latent.device)

        def denoise_latent(measurements: Mapping[str, float], guidance: float, fraction: float) -> Tensor:
            noise = (1 - fraction) ** 0.5 * source_noise + fraction**0.5 * new_noise
            target_context = self._encode(Description(target.attributes, measurements), category, latent)
            context = Context(*map(torch.cat, zip(target_context, source_context, strict=True)))
            return constrain(
                self.denoiser.integrate_flow(noise, _LEVELS[::-1], context, (guidance, 1 - guidance))
            )

        def read_description(candidate: Tensor) -> Description:
            return Description(*self.space.decode(head(candidate).cpu().numpy()))

        # The source's noise remembers its attributes, so a change takes its measurements from a new sample.
        if changes := target.attributes.items() - source.attributes.items():
            typical = read_description(denoise_latent(target.measurements, *_ATTEMPTS[-1])).measurements
            target = target._replace(measurements={**typical, **target.measurements})

        def count_missing_changes(candidate: Tensor) -> int:
            corrected = correct_measurements(self.autoencoder, self.space, candidate, target.measurements)
            return len(changes - read_description(corrected).attributes.items())

        trials = []
        for attempt in _ATTEMPTS:
            edited = denoise_latent(target.measurements, *attempt)
            trials.append((count_missing_changes(edited) if changes else 0, attempt, edited))
            if not trials[-1][0]:
                break
        _, attempt, edited = min(trials, key=lambda trial: trial[0])
        requested, results = dict(target.measurements), []
        for correction in range(_MAX_CORRECTIONS):
            edited = denoise_latent(requested, *attempt) if correction else edited
            measured = read_description(edited).measurements
            errors = {
                name: target.measurements[name] - measured[name]
                for name in requested.keys() & measured.keys()
            }
            weights = {
                name: _KEPT_WEIGHT if source.measurements.get(name) == target.measurements[name] else 1
                for name in errors
            }
            results.append((max((abs(errors[name]) * weights[name] for name in errors), default=0), edited))
            if results[-1][0] < _TOLERANCE:
                break
            requested = {
                name: value + float(np.clip(errors.get(name, 0), -0.04, 0.04))
                for name, value in requested.items()
            }
        best = min(results, key=lambda result: result[0])[1]
        if changes and count_missing_changes(best):
            best = results[0][1]
        return correct_measurements(self.autoencoder, self.space, best, target.measurements)

    def _encode(self, description: Description, category: int, latent: Tensor) -> Context:
        batch = build_cfg_batch(
            category=category, descriptor=torch.from_numpy(self.space.encode(*description))
        )
        return Context(*(part[:1] for part in self.denoiser.encode_conditions(batch.to(latent.device))))
