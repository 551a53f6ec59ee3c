"""The fast denoiser: rectified flow (Liu et al. 2022), with attention to any subset of the conditions."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from backend.networks.config import FRAMINGS, RASTER_SIZE, TEXT_WIDTH, FlowSettings
from backend.networks.denoiser import ConditionBatch, Context, Denoiser
from backend.networks.descriptors import DescriptorEncoder

_STEP_COUNT = 16
_HEAD_COUNT = 4
_TIME_FREQUENCIES = 16
_LAST_GUIDED_LEVEL = 0.3  # guidance below this would move the latent off the decoder's training distribution

_GRID = RASTER_SIZE // 8


class FlowDenoiser(Denoiser):
    def __init__(self, settings: FlowSettings, latent: int, categories: int, pair_count: int = 0) -> None:
        super().__init__()
        width, token_width = settings.width, settings.token_width
        self.words = nn.Sequential(
            nn.Linear(TEXT_WIDTH, 2 * token_width), nn.SiLU(), nn.Linear(2 * token_width, token_width)
        )
        self.word_summary = nn.Linear(token_width, width)
        # The last row, which NO_CONDITION selects, is the token that an unconditional sample attends to.
        self.categories = nn.Parameter(torch.randn(categories + 1, token_width))
        self.category_summary = nn.Linear(token_width, width)
        self.sketch = SketchEncoder(settings.sketch_channels, token_width, width)
        self.descriptors = DescriptorEncoder(pair_count, width) if pair_count else None
        self.time = nn.Sequential(nn.Linear(2 * _TIME_FREQUENCIES, width), nn.SiLU(), nn.Linear(width, width))
        self.input_projection = nn.Linear(latent, width)
        self.blocks = nn.ModuleList(_Block(width, token_width) for _ in range(settings.blocks))
        self.output_projection = nn.Linear(width, latent)

    def encode_conditions(self, conditions: ConditionBatch) -> Context:
        token_mask = conditions.get_token_mask()
        words = self.words(conditions.words.float()).float() * token_mask[..., None]
        category = self.categories[conditions.category]
        summary = self.category_summary(category) + self.word_summary(words.sum(dim=1) / 4)
        tokens, mask = [category[:, None], words], [token_mask.new_ones(len(token_mask), 1), token_mask]
        if self.descriptors and conditions.descriptors.numel():
            summary = summary + self.descriptors(conditions.descriptors)
        if sketch_count := len(conditions.ink):
            grid, outline = self.sketch(conditions.ink, conditions.framing)
            padding = len(summary) - sketch_count
            tokens.append(functional.pad(grid, (0, 0, 0, 0, 0, padding)))
            mask.append(functional.pad(token_mask.new_ones(grid.shape[:2]), (0, 0, 0, padding)))
            summary = summary + functional.pad(outline, (0, 0, 0, padding))
        return Context(_normalize_features(torch.cat(tokens, dim=1)), torch.cat(mask, dim=1), summary)

    def forward(self, noisy: Tensor, level: Tensor, context: Context) -> Tensor:
        """Return the velocity, noise minus latent, for `noisy` (b, draws, latent) at `level` (b, draws)."""
        return self._predict_velocity(noisy, self._compute_modulation(level, context), context)

    def _compute_modulation(self, level: Tensor, context: Context) -> Tensor:
        """Return (1 + blocks, b, draws, width): the input's offset, then each block's scale."""
        angles = level[..., None] * torch.logspace(0, 1.7, _TIME_FREQUENCIES, device=level.device)
        conditioning = self.time(torch.cat([angles.sin(), angles.cos()], dim=-1)) + context.summary[:, None]
        activated = functional.silu(conditioning)
        return torch.stack(
            [conditioning, *(1 + block.get_submodule("scale")(activated) for block in self.blocks)]
        )

    def _predict_velocity(self, noisy: Tensor, modulation: Tensor, context: Context) -> Tensor:
        offset, *scales = modulation
        hidden = self.input_projection(noisy) + offset
        for block, scale in zip(self.blocks, scales, strict=True):
            hidden = block(hidden, scale, context)
        return self.output_projection(hidden).float()

    def compute_loss(self, clean: Tensor, context: Context) -> Tensor:
        noise = torch.randn_like(clean)
        # Mostly high noise levels, at which the conditions determine the shape.
        level = torch.sigmoid(0.6 + 1.3 * torch.randn_like(clean[..., 0]))
        return functional.mse_loss(
            self(torch.lerp(clean, noise, level[..., None]), level, context), noise - clean
        )

    def sample(
        self, start: Tensor, level: float, context: Context, guidance: float, generator: torch.Generator
    ) -> Tensor:
        noisy = torch.lerp(start, torch.randn(len(start), generator=generator).to(start.device), level)
        levels = [level * (1 - step / _STEP_COUNT) ** 1.25 for step in range(_STEP_COUNT + 1)]
        modulations = self._compute_modulation(noisy.new_tensor(levels[:-1]).expand(2, -1), context).split(
            1, 2
        )
        for (current_level, next_level), modulation in zip(pairwise(levels), modulations, strict=True):
            conditional, unconditional = self._predict_velocity(noisy.expand(2, 1, -1), modulation, context)[
                :, 0
            ]
            noisy = noisy + (next_level - current_level) * torch.lerp(
                unconditional, conditional, guidance if current_level > _LAST_GUIDED_LEVEL else 1.0
            )
        return noisy

    def integrate_flow(
        self, start: Tensor, levels: Sequence[float], context: Context, weights: Sequence[float] = (1,)
    ) -> Tensor:
        """Return `start` moved through `levels`, along the flows of the rows of `context` times `weights`."""

        def compute_velocity(latent: Tensor, level: float) -> Tensor:
            rows = latent.expand(len(weights), 1, -1)
            return (
                latent.new_tensor(weights)
                @ self(rows, latent.new_full((len(weights), 1), level), context)[:, 0]
            )

        # The midpoint method makes the way to the noise and back nearly exact.
        for level, next_level in pairwise(levels):
            step = next_level - level
            midpoint = start + step / 2 * compute_velocity(start, level)
            start = start + step * compute_velocity(midpoint, level + step / 2)
        return start


class _Block(nn.Module):
    def __init__(self, width: int, token_width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, _HEAD_COUNT * token_width)
        self.attention_projection = nn.Linear(_HEAD_COUNT * token_width, width)
        self.scale = nn.Linear(width, width)
        self.expand = nn.Linear(width, 2 * width)
        self.contract = nn.Linear(width, width)
        for layer in (self.attention_projection, self.scale, self.contract):
            nn.init.zeros_(layer.weight)

    def forward(self, hidden: Tensor, scale: Tensor, context: Context) -> Tensor:
        # With one query per draw it is far cheaper to project the query than every token.
        tokens = context.tokens
        queries = self.query(_normalize_features(hidden)).reshape(len(hidden), -1, tokens.shape[-1])
        # Written out, since PyTorch's fused attention is several times slower at this size on a CPU.
        scores = (queries @ tokens.mT / tokens.shape[-1] ** 0.5).masked_fill(
            ~context.mask[:, None], -torch.inf
        )
        attention_output = scores.softmax(dim=-1) @ tokens
        hidden = hidden + self.attention_projection(attention_output.reshape(*hidden.shape[:2], -1))
        gate, value = self.expand(_normalize_features(hidden) * scale).chunk(2, dim=-1)
        return hidden + self.contract(functional.silu(gate) * value)


def _normalize_features(values: Tensor) -> Tensor:
    return functional.layer_norm(values, values.shape[-1:])


class SketchEncoder(nn.Module):
    """Encodes a sketch as a grid of tokens, which preserve the position of each line."""

    def __init__(self, channels: int, token_width: int, summary_width: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(5, channels, 4, stride=4)
        self.framing = nn.Embedding(len(FRAMINGS), channels)
        self.position = nn.Parameter(0.1 * torch.randn(channels, RASTER_SIZE // 4, RASTER_SIZE // 4))
        self.body = nn.Sequential(
            nn.GroupNorm(1, channels),
            nn.SiLU(),
            nn.Conv2d(channels, token_width, 3, stride=2, padding=1),
            nn.GroupNorm(1, token_width),
            nn.SiLU(),
        )
        self.position_embedding = nn.Parameter(0.5 * torch.randn(_GRID * _GRID, token_width))
        self.summary = nn.Sequential(
            nn.Conv2d(token_width, token_width, 3, stride=2, padding=1),
            nn.GroupNorm(1, token_width),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(token_width * _GRID * _GRID // 4, summary_width),
            nn.SiLU(),
            nn.Linear(summary_width, summary_width),
        )
        nn.init.normal_(self.framing.weight, std=0.1)

    def forward(self, ink: Tensor, framing: Tensor) -> tuple[Tensor, Tensor]:
        """Return (b, tokens, width) tokens and (b, summary_width) summaries of `ink` (b, size, size)."""
        # Cumulative ink in each direction distinguishes inside from outside, which thin lines hardly do.
        cumulative_ink = [ink.cumsum(axis) for axis in (1, 2)]
        cumulative_ink += [
            ink.sum(axis, keepdim=True) - cumulative for axis, cumulative in enumerate(cumulative_ink, 1)
        ]
        image = torch.stack([2 * ink, *(cumulative.clamp(max=1) for cumulative in cumulative_ink)], dim=1)
        grid = self.body(self.patches(image) + self.position + self.framing(framing)[..., None, None])
        return grid.flatten(2).transpose(1, 2) + self.position_embedding, self.summary(grid)
