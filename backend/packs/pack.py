"""A model pack: a directory with `pack.json`, `weights.safetensors` and `corpus.json`, and no pickles."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import JsonValue
from torch import Tensor, nn

from backend.errors import SurfdError, summarize_error
from backend.io.atomic import write_atomically
from backend.networks.autoencoder import Autoencoder
from backend.networks.config import (
    CLIP_MODEL,
    CLIP_WEIGHTS,
    AutoencoderSettings,
    DenoiserSettings,
    FilmDecoderSettings,
    Settings,
)
from backend.networks.denoiser import Denoiser
from backend.networks.descriptors import DescriptorSpace
from backend.networks.flow import FlowDenoiser
from backend.networks.panel_field import PanelField
from backend.networks.unet import UNet
from backend.packs.migrations import migrate_state_dict

FORMAT = 3
DEFAULT_PACK_DIRECTORY = Path(__file__).with_name("garments")
_MANIFEST_NAME, _WEIGHTS_NAME, _CORPUS_NAME = "pack.json", "weights.safetensors", "corpus.json"
_CLIP_NAME = f"{CLIP_MODEL}/{CLIP_WEIGHTS}"
_MIN_HALVED_SIZE = 10_000  # smaller tensors, such as positions and output layers, keep full precision

Condition = Literal["text", "category", "sketch", "photo"]


class ModelConfig(Settings):
    autoencoder: AutoencoderSettings
    denoiser: DenoiserSettings
    panel_field: FilmDecoderSettings | None = None  # None if the training shapes had no patterns
    categories: tuple[str, ...]
    attributes: dict[str, dict[str, tuple[str, ...]]] = {}  # an `AttributeTable`; empty without descriptors
    conditions: tuple[Condition, ...]
    guided: bool  # also trained without conditions, as classifier-free guidance requires
    provenance: dict[str, JsonValue]


@dataclass(frozen=True)
class Pack:
    config: ModelConfig
    autoencoder: Autoencoder
    denoiser: Denoiser
    corpus_latents: Tensor  # (shapes, latent) of the training shapes
    id: str = ""  # names the latent space; assigned when the pack is first saved
    panel_field: PanelField | None = None

    @cached_property
    def descriptor_space(self) -> DescriptorSpace:
        return DescriptorSpace(self.config.attributes)


def create_untrained_pack(config: ModelConfig) -> Pack:
    latent_size, category_count = config.autoencoder.latent, len(config.categories)
    pair_count = len(DescriptorSpace(config.attributes).pairs)
    autoencoder = Autoencoder(config.autoencoder, category_count, pair_count)
    denoiser = (
        FlowDenoiser(config.denoiser, latent_size, category_count, pair_count)
        if config.denoiser.kind == "flow"
        else UNet(config.denoiser, latent_size, category_count)
    )
    panel_field = PanelField(config.panel_field, config.autoencoder) if config.panel_field else None
    return Pack(config, autoencoder, denoiser, torch.zeros(0, latent_size), panel_field=panel_field)


def save_pack(
    directory: Path, pack: Pack, corpus: list[dict[str, Any]], half_precision: bool = False
) -> None:
    """Write `pack`. `corpus` describes each training shape, so that fine-tuning can replay them."""
    tensors = _get_tensors(_get_networks(pack)) | {"corpus.latents": pack.corpus_latents.cpu().contiguous()}
    if half_precision:
        tensors |= {
            name: tensor.half() for name, tensor in tensors.items() if tensor.numel() >= _MIN_HALVED_SIZE
        }
    weights = safetensors.torch.save(tensors)
    autoencoder_hash = hashlib.sha256(safetensors.torch.save(_get_tensors(pack.autoencoder))).hexdigest()
    manifest = {
        "format": FORMAT,
        "id": pack.id or autoencoder_hash[:16],
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "clip": _CLIP_NAME,
        "description": pack.config.model_dump(),
    }
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in (
        (_WEIGHTS_NAME, weights),
        (_CORPUS_NAME, json.dumps(corpus, separators=(",", ":")).encode()),
        (_MANIFEST_NAME, json.dumps(manifest, indent=1).encode()),
    ):
        with write_atomically(directory / name) as temporary_path:
            temporary_path.write_bytes(content)


def load_pack(directory: Path, device: torch.device) -> Pack:
    try:
        manifest = json.loads((directory / _MANIFEST_NAME).read_bytes())
        if manifest["format"] > FORMAT:
            raise SurfdError(f"The model pack {directory} is from a newer Surf-D; upgrade to use it.")
        if manifest["clip"] != _CLIP_NAME:
            raise SurfdError(f"The model pack {directory} requires {manifest['clip']}, not {_CLIP_NAME}.")
        weights = (directory / _WEIGHTS_NAME).read_bytes()
        if hashlib.sha256(weights).hexdigest() != manifest["weights_sha256"]:
            raise ValueError(f"{_WEIGHTS_NAME} does not match its checksum")
        tensors = safetensors.torch.load(weights)
        pack = create_untrained_pack(ModelConfig.model_validate(manifest["description"]))
        pack = replace(pack, corpus_latents=tensors.pop("corpus.latents").float(), id=manifest["id"])
        networks = _get_networks(pack)
        networks.load_state_dict(migrate_state_dict(tensors) if manifest["format"] == 1 else tensors)
    except OSError as error:
        raise SurfdError(f"{directory} is not a model pack: cannot read {error.filename}.") from error
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise SurfdError(
            f"The model pack {directory} is damaged ({summarize_error(error)}); get a fresh copy."
        ) from error
    networks.to(device).eval().requires_grad_(False)
    return pack


def read_corpus(directory: Path) -> list[dict[str, Any]]:
    return json.loads((directory / _CORPUS_NAME).read_bytes())


def _get_networks(pack: Pack) -> nn.ModuleDict:
    networks = {"autoencoder": pack.autoencoder, "denoiser": pack.denoiser, "panel_field": pack.panel_field}
    return nn.ModuleDict({name: network for name, network in networks.items() if network})


def _get_tensors(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
