"""CLIP's text encoder, without the package `open_clip`, whose import takes a third of a cold start."""

import runpy
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from backend.device import enable_mixed_precision
from backend.errors import SurfdError
from backend.networks.hub import CLIP_FILE

MAX_TOKEN_COUNT = 75  # besides the start and the end token
_LAYER_COUNT, _HEAD_COUNT = 12, 8
_GELU_SLOPE = 1.702  # of the sigmoid that OpenAI's weights were trained with
_ROW_BLOCK_COUNT = 8


def load_tokenizer() -> Any:
    """Return the tokenizer of `open_clip`, from the one module that defines it."""
    package = find_spec("open_clip")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("tokenizer.py")))["SimpleTokenizer"]()


class TextEncoder:
    def __init__(self, device: torch.device) -> None:
        self._device, self.tokenizer = device, load_tokenizer()
        tensors = CLIP_FILE.load_tensors()
        self._weights = {
            name: tensor.to(device, torch.float32)
            for name, tensor in tensors.items()
            if not name.startswith("visual.")
        }
        self.projection = self._weights["text_projection"]

    def encode_tokens(self, prompts: Sequence[str]) -> list[Tensor]:
        """Return, for each prompt, the (tokens, TEXT_WIDTH) features of its tokens and its end token."""
        counts = [len(self.tokenizer.encode(prompt)) for prompt in prompts]
        if max(counts) > MAX_TOKEN_COUNT:
            raise SurfdError(
                f"The prompt is {max(counts)} tokens long and CLIP reads {MAX_TOKEN_COUNT}; shorten it."
            )
        # Attention is causal, so leaving out the padding changes nothing and saves most of the time.
        tokens = self.tokenizer(list(prompts))[:, : max(counts) + 2].to(self._device)
        hidden = (
            self._weights["token_embedding.weight"][tokens]
            + self._weights["positional_embedding"][: tokens.shape[1]]
        )
        with enable_mixed_precision(self._device):
            for layer in range(_LAYER_COUNT):
                hidden = self._apply_block(hidden, f"transformer.resblocks.{layer}.")
        hidden = self._normalize_features(hidden, "ln_final.")
        return [row[1 : count + 2] for row, count in zip(hidden, counts, strict=True)]

    def _apply_block(self, hidden: Tensor, prefix: str) -> Tensor:
        projected = self._apply_linear(
            self._normalize_features(hidden, f"{prefix}ln_1."), f"{prefix}attn.in_proj_"
        )
        queries, keys, values = projected.unflatten(-1, (3, _HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        hidden = hidden + self._apply_linear(attended.transpose(1, 2).flatten(2), f"{prefix}attn.out_proj.")
        inner = self._apply_linear(self._normalize_features(hidden, f"{prefix}ln_2."), f"{prefix}mlp.c_fc.")
        return hidden + self._apply_linear(inner * torch.sigmoid(_GELU_SLOPE * inner), f"{prefix}mlp.c_proj.")

    def _normalize_features(self, hidden: Tensor, prefix: str) -> Tensor:
        weight, bias = self._weights[f"{prefix}weight"], self._weights[f"{prefix}bias"]
        return functional.layer_norm(hidden, weight.shape, weight, bias)

    def _apply_linear(self, hidden: Tensor, prefix: str) -> Tensor:
        """Multiply by blocks of the weight's rows, because BLAS runs so few tokens on one thread."""
        blocks = self._weights[f"{prefix}weight"].unflatten(0, (_ROW_BLOCK_COUNT, -1))
        products = torch.bmm(hidden.flatten(0, 1).expand(_ROW_BLOCK_COUNT, -1, -1), blocks.mT)
        return products.transpose(0, 1).reshape(*hidden.shape[:2], -1) + self._weights[f"{prefix}bias"]
