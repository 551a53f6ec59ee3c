"""The paper's denoiser: a U-Net that treats the latent as a one-channel signal."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.networks import ddpm
from backend.networks.config import TEXT_WIDTH, UNetSettings
from backend.networks.denoiser import ConditionBatch, Context, Denoiser

_LEVELS = (1, 2, 4, 4)  # width multipliers; all levels but the last have attention
_GROUP_COUNT = 32
_HEAD_COUNT = 8


class UNet(Denoiser):
    centre: Tensor
    spread: Tensor

    def __init__(self, settings: UNetSettings, latent: int, categories: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(latent))
        self.register_buffer("spread", torch.ones(()))
        self._settings = settings
        width, conditioning = settings.width, 4 * settings.width
        self.time = nn.Sequential(
            nn.Linear(width, conditioning), nn.SiLU(), nn.Linear(conditioning, conditioning)
        )
        self.words = nn.Linear(TEXT_WIDTH, conditioning)
        self.categories = nn.Parameter(
            torch.randn(categories + 1, conditioning)
        )  # NO_CONDITION selects the last row

        def build_stage(inputs: int, outputs: int, has_attention: bool) -> nn.ModuleList:
            layers = nn.ModuleList([_Residual(inputs, outputs, conditioning)])
            if has_attention:
                has_cross_attention = settings.conditioning == "cross-attention"
                layers.append(_Attention(outputs, conditioning if has_cross_attention else None))
            return layers

        self.down = nn.ModuleList([nn.ModuleList([nn.Conv1d(1, width, 3, padding=1)])])
        skips, last = [width], len(_LEVELS) - 1
        for level, factor in enumerate(_LEVELS):
            for _ in range(2):
                self.down.append(build_stage(skips[-1], factor * width, level < last))
                skips.append(factor * width)
            if level < last:
                self.down.append(nn.ModuleList([nn.Conv1d(skips[-1], skips[-1], 3, stride=2, padding=1)]))
                skips.append(skips[-1])
        current = skips[-1]
        self.middle = build_stage(current, current, True).append(_Residual(current, current, conditioning))
        self.up = nn.ModuleList()
        for level, factor in reversed(list(enumerate(_LEVELS))):
            for index in range(3):
                layers = build_stage(current + skips.pop(), current := factor * width, level < last)
                if level and index == 2:
                    layers.append(
                        nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv1d(current, current, 3, padding=1))
                    )
                self.up.append(layers)
        self.output_projection = _build_activated_convolution(width, 1, zero_initialized=True)

    def fit_normalization(self, latents: Tensor) -> None:
        """Store the mean and deviation of `latents`, which are unbounded, so that the network sees unit
        variance.
        """
        self.centre = latents.mean(dim=0)
        self.spread = (latents - self.centre).std()

    def encode_conditions(self, conditions: ConditionBatch) -> Context:
        token_mask = conditions.get_token_mask()
        mask = torch.cat([token_mask.new_ones(len(token_mask), 1), token_mask], dim=1)
        tokens = torch.cat(
            [self.categories[conditions.category, None], self.words(conditions.words.float()).float()], dim=1
        )
        return Context(tokens, mask, (tokens * mask[..., None]).sum(dim=1))

    def forward(self, noisy: Tensor, step: Tensor, context: Context) -> Tensor:
        """Return the predicted noise or clean latent for `noisy` (b, latent) at the diffusion `step` (b,)."""
        half = self._settings.width // 2
        angles = step[:, None] * 10_000 ** (-torch.arange(half, device=step.device) / half)
        conditioning = self.time(torch.cat([angles.cos(), angles.sin()], dim=-1))
        if self._settings.conditioning == "additive":
            conditioning = conditioning + context.summary
        conditioning = functional.silu(conditioning)

        def run_stage(layers: nn.Module, hidden: Tensor) -> Tensor:
            for layer in layers.children():
                if isinstance(layer, _Residual):
                    hidden = layer(hidden, conditioning)
                else:
                    hidden = layer(hidden, context) if isinstance(layer, _Attention) else layer(hidden)
            return hidden

        hidden, skips = noisy[:, None], []
        for layers in self.down:
            skips.append(hidden := run_stage(layers, hidden))
        hidden = run_stage(self.middle, hidden)
        for layers in self.up:
            hidden = run_stage(layers, torch.cat([hidden, skips.pop()], dim=1))
        return self.output_projection(hidden)[:, 0].float()

    def compute_loss(self, clean: Tensor, context: Context) -> Tensor:
        context = Context(*(part.repeat_interleave(clean.shape[1], dim=0) for part in context))
        clean = (clean.flatten(0, 1) - self.centre) / self.spread
        noise, step = (
            torch.randn_like(clean),
            torch.randint(ddpm.STEP_COUNT, (len(clean),), device=clean.device),
        )
        predicted = self(ddpm.add_noise(clean, noise, step), step, context)
        if self._settings.predicts == "noise":
            return functional.mse_loss(predicted, noise)
        return functional.l1_loss(predicted, clean)

    def sample(
        self, start: Tensor, level: float, context: Context, guidance: float, generator: torch.Generator
    ) -> Tensor:
        if guidance == 1:  # the row without conditions would get no weight
            context = Context(*(part[:1] for part in context))
        rows = len(context.tokens)

        def predict_x0(noisy: Tensor, step: Tensor) -> Tensor:
            both = self(noisy.expand(rows, -1), step.expand(rows), context)
            predicted = torch.lerp(both[-1], both[0], guidance)
            return (
                ddpm.remove_noise(noisy, predicted, step) if self._settings.predicts == "noise" else predicted
            )

        start = (start - self.centre) / self.spread
        return self.centre + self.spread * ddpm.sample_ddpm(
            predict_x0, start, level, self._settings.sampling_steps, generator
        )


def _build_activated_convolution(inputs: int, outputs: int, zero_initialized: bool = False) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, 3, padding=1)
    return nn.Sequential(
        nn.GroupNorm(_GROUP_COUNT, inputs),
        nn.SiLU(),
        _zero_parameters(convolution) if zero_initialized else convolution,
    )


def _zero_parameters(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, conditioning: int) -> None:
        super().__init__()
        self.first = _build_activated_convolution(inputs, outputs)
        self.conditioning = nn.Linear(conditioning, outputs)
        self.second = _build_activated_convolution(outputs, outputs, zero_initialized=True)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv1d(inputs, outputs, 1)

    def forward(self, hidden: Tensor, conditioning: Tensor) -> Tensor:
        return self.skip(hidden) + self.second(
            self.first(hidden) + self.conditioning(conditioning)[..., None]
        )


class _Attention(nn.Module):
    """Self-attention along the latent, then cross-attention to the conditions if `token_width` is given."""

    def __init__(self, width: int, token_width: int | None) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(_GROUP_COUNT, width)
        self.project = nn.Linear(width, 3 * width)
        self.attention_projection = _zero_parameters(nn.Linear(width, width))
        self.cross = None
        if token_width:
            self.cross = nn.MultiheadAttention(
                width, _HEAD_COUNT, kdim=token_width, vdim=token_width, batch_first=True
            )
            _zero_parameters(self.cross.out_proj)

    def forward(self, hidden: Tensor, context: Context) -> Tensor:
        projected = self.project(self.norm(hidden).mT).unflatten(-1, (_HEAD_COUNT, 3, -1))
        attention_output = functional.scaled_dot_product_attention(*projected.transpose(1, 2).unbind(dim=3))
        hidden = hidden.mT + self.attention_projection(attention_output.transpose(1, 2).flatten(2))
        if self.cross:
            queries = functional.layer_norm(hidden, hidden.shape[-1:])
            hidden = hidden + self.cross(queries, context.tokens, context.tokens, ~context.mask, False)[0]
        return hidden.mT
