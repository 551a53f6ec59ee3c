"""The decoders, which map a latent and a point to the field's value there."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.networks.config import BatchNormDecoderSettings, Corner, FilmDecoderSettings

_PLANE_AXES = ((0, 1), (0, 2), (2, 1))


class BatchNormDecoder(nn.Module):
    """The paper's decoder: residual blocks with conditional batch normalization."""

    def __init__(self, settings: BatchNormDecoderSettings, latent: int, outputs: int) -> None:
        super().__init__()
        width, layers = settings.width, 2 * settings.blocks
        self._octaves = settings.octaves
        self.input_projection = nn.Linear(3 + 6 * settings.octaves, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width, affine=False) for _ in range(layers + 1))
        self.scales = nn.ModuleList(_create_constant_layer(latent, width, 1.0) for _ in range(layers + 1))
        self.shifts = nn.ModuleList(_create_constant_layer(latent, width, 0.0) for _ in range(layers + 1))
        self.output_projection = nn.Linear(width, outputs)
        for layer in self.layers[1::2]:
            nn.init.zeros_(layer.get_parameter("weight"))

    def forward(self, modulation: list[Tensor], points: Tensor) -> Tensor:
        def activate(hidden: Tensor, layer: int) -> Tensor:
            scale, shift = modulation[layer].to(hidden.dtype)
            return torch.addcmul(shift, self.norms[layer](hidden.flatten(0, 1)).view_as(hidden), scale).relu()

        angles = points[..., None, :] * 2.0 ** torch.arange(self._octaves, device=points.device)[:, None]
        fourier_features = torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(-2)
        hidden = self.input_projection(torch.cat([points, fourier_features], dim=-1))
        for first in range(0, len(self.layers), 2):
            inner = self.layers[first](activate(hidden, first))
            hidden = hidden + self.layers[first + 1](activate(inner, first + 1))
        hidden = activate(hidden, len(self.layers))
        with torch.autocast(points.device.type, enabled=False):
            return self.output_projection(hidden.float())

    def compute_modulation(self, latents: Tensor) -> list[Tensor]:
        pairs = zip(self.scales, self.shifts, strict=True)
        return [torch.stack([scale(latents), shift(latents)])[:, :, None] for scale, shift in pairs]


def _create_constant_layer(inputs: int, outputs: int, value: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, value)
    return layer


class FilmDecoder(nn.Module):
    """A residual MLP that the latent modulates by FiLM.

    All garments share one frame, so learned feature planes store what they have in common, such as the body's
    shape, at almost no cost per query.
    """

    bounds: Tensor

    def __init__(
        self, settings: FilmDecoderSettings, latent: int, outputs: int, bounds: tuple[Corner, Corner]
    ) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.tensor(bounds), persistent=False)
        self.octaves = settings.octaves
        nodes = ((self.bounds[1] - self.bounds[0]) / settings.plane_cell).round().int().tolist()
        self.planes = nn.ParameterList(
            0.01 * torch.randn(1, settings.plane_channels, nodes[rows], nodes[columns])
            for columns, rows in _PLANE_AXES
        )
        width, style_width = settings.width, settings.style_width
        self.style = nn.Sequential(
            nn.Linear(latent, style_width),
            nn.SiLU(),
            nn.Linear(style_width, style_width),
            nn.SiLU(),
        )
        self.input_projection = nn.Linear(
            3 + 6 * settings.octaves + 3 * settings.plane_channels, width, bias=False
        )
        self.layers = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(2 * settings.blocks))
        self.films = nn.ModuleList(nn.Linear(style_width, 2 * width) for _ in range(2 * settings.blocks + 1))
        self.output_projection = nn.Linear(width, outputs)

    def forward(self, modulation: list[Tensor], points: Tensor) -> Tensor:
        """Return (shapes, n, outputs) values at `points` (shapes, n, 3)."""

        def activate(hidden: Tensor, layer: int) -> Tensor:
            scale, shift = modulation[layer].to(hidden.dtype).chunk(2, dim=-1)
            return functional.silu(torch.addcmul(shift, hidden, 1 + scale), not torch.is_grad_enabled())

        hidden = self.input_projection(self._embed_points(points))
        for first in range(0, len(self.layers), 2):
            inner = self.layers[first](activate(hidden, first))
            hidden = self.layers[first + 1](activate(inner, first + 1)).add_(hidden)
        hidden = activate(hidden, len(self.layers))
        with torch.autocast(points.device.type, enabled=False):  # bf16 would quantize the surface into steps
            return self.output_projection(hidden.float())

    def compute_modulation(self, latents: Tensor) -> list[Tensor]:
        """Return each layer's scale and shift, which depend only on `latents`."""
        style = self.style(latents)[:, None]
        return [film(style) for film in self.films]

    def _embed_points(self, points: Tensor) -> Tensor:
        centred = points - self.bounds.mean(dim=0)
        half_size = (self.bounds[1] - self.bounds[0]) / 2
        unit = centred / half_size.max()
        angles = (unit[..., None] * torch.pi * 2 ** torch.arange(self.octaves, device=unit.device)).flatten(
            -2
        )
        in_box = (centred / half_size)[None]
        features = [
            functional.grid_sample(
                plane, torch.stack([in_box[..., axis] for axis in axes], dim=-1), align_corners=True
            )[0]
            for plane, axes in zip(self.planes, _PLANE_AXES, strict=True)
        ]
        return torch.cat([unit, angles.sin(), angles.cos(), torch.cat(features).permute(1, 2, 0)], dim=-1)
