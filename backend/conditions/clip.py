"""The frozen CLIP model that encodes prompts and photos."""

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from PIL import Image
from torch import Tensor, nn

from backend.conditions.clip_text import MAX_TOKEN_COUNT, TextEncoder
from backend.device import enable_mixed_precision
from backend.networks.config import CLIP_MODEL
from backend.networks.hub import CLIP_FILE


class Clip:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._text_encoder = TextEncoder(device)
        self.encode_tokens = self._text_encoder.encode_tokens

    @cached_property
    def _image_encoder(self) -> tuple[nn.Module, Callable[[Image.Image], Tensor]]:
        """The network and its preprocessing."""
        import open_clip  # takes seconds, and only photos need it

        # Random initialization would take seconds. The weights are memory-mapped and read on first use.
        with torch.device("meta"):
            model = open_clip.CLIP(**open_clip.get_model_config(CLIP_MODEL))
        CLIP_FILE.load_into(model)
        network = model.visual.to(self.device, torch.float32).eval().requires_grad_(False)
        return network, open_clip.image_transform(network.image_size, is_train=False)

    def truncate_caption(self, caption: str) -> str:
        """Return `caption` without the trailing words that exceed CLIP's context length."""
        words = caption.split()
        while len(self._text_encoder.tokenizer.encode(" ".join(words))) > MAX_TOKEN_COUNT:
            words.pop()
        return " ".join(words)

    def embed_texts(self, prompts: Sequence[str]) -> Tensor:
        """Return one unnormalized embedding for each of `prompts`."""
        return (
            torch.stack([words[-1] for words in self.encode_tokens(prompts)]) @ self._text_encoder.projection
        )

    def embed_images(self, images: Sequence[Image.Image]) -> Tensor:
        network, preprocess_image = self._image_encoder
        pixels = torch.stack([preprocess_image(image.convert("RGB")) for image in images]).to(self.device)
        with enable_mixed_precision(self.device):
            return network(pixels).float()
