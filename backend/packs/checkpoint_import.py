"""Conversion of the checkpoints that Surf-D's authors released to a model pack."""

import pickle
import re
from pathlib import Path

import torch
from torch import Tensor, nn

from backend.errors import SurfdError, summarize_error
from backend.networks.config import (
    AutoencoderSettings,
    BatchNormDecoderSettings,
    GraphEncoderSettings,
    UNetSettings,
)
from backend.packs.pack import Condition, ModelConfig, Pack, create_untrained_pack

_CATEGORIES = (
    *(f"{sleeves}_sleeve_{kind}" for kind in ("upper", "dress") for sleeves in ("long", "short", "no")),
    *("long_pants", "short_pants", "dress"),
)
# Regular expressions from their parameter names to this project's, in order of application.
_ENCODER = [
    *((f"^conv_{layer + 1}", f"layers.{layer}") for layer in range(5)),
    *((f"^bn_{layer + 1}", f"norms.{layer}") for layer in range(5)),
]
_DECODER = [
    (r"^decoder\.", ""),
    ("^fc_p", "input_projection"),
    ("^fc_out", "output_projection"),
    *((rf"^blocks\.{layer // 2}\.fc_{layer % 2}", f"layers.{layer}") for layer in range(10)),
    *((rf"^blocks\.{layer // 2}\.bn_{layer % 2}", f"{layer}") for layer in range(10)),
    (r"^bn\.", "10."),
    (r"^(\d+)\.bn", r"norms.\1"),
    (r"^(\d+)\.conv_gamma", r"scales.\1"),
    (r"^(\d+)\.conv_beta", r"shifts.\1"),
]
_UNET = [
    (r"^Unet\.", ""),
    ("^time_embed", "time"),
    ("^sketch_emb", "words"),
    ("^input_blocks", "down"),
    ("^middle_block", "middle"),
    ("^output_blocks", "up"),
    (r"^out\.", "output_projection."),
    ("in_layers", "first"),
    (r"out_layers\.0", "second.0"),
    (r"out_layers\.3", "second.2"),
    (r"emb_layers\.1", "conditioning"),
    ("skip_connection", "skip"),
    ("qkv", "project"),
    ("proj_out", "attention_projection"),
    (r"\.op\.", "."),
    (r"\.conv\.", ".1."),
]


def import_checkpoints(autoencoder: Path, diffusion: Path, condition: Condition | None, steps: int) -> Pack:
    """Return a pack of both checkpoints.

    `condition` is what `diffusion` was trained on; the file omits that.
    """
    shapes, latents = _read_checkpoint(autoencoder), _read_checkpoint(diffusion)
    try:
        encoder, decoder = (
            _rename_keys(shapes["encoder"], _ENCODER),
            _rename_keys(shapes["decoder"], _DECODER),
        )
        unet = _rename_keys(latents, _UNET)
        labels = unet.pop("label_emb.weight", None)
        if (labels is not None) != (condition == "category"):
            raise SurfdError(
                f"{diffusion} is {'not ' * (labels is None)}a category model; set --condition to suit."
            )
        description = ModelConfig(
            autoencoder=AutoencoderSettings(
                is_garment_model=False,
                bounds=((-1, -1, -1), (1, 1, 1)),
                field="plain",
                latent=len(encoder["layers.4.weight"]),
                encoder=GraphEncoderSettings(
                    kind="dgcnn", points=10_000, neighbours=20, widths=(64, 64, 128, 256)
                ),
                decoder=BatchNormDecoderSettings(
                    kind="cbn", width=len(decoder["input_projection.bias"]), blocks=5, octaves=10
                ),
            ),
            denoiser=UNetSettings(
                kind="unet",
                width=unet["time.0.weight"].shape[1],
                conditioning="additive",
                predicts="latent",
                sampling_steps=steps,
            ),
            categories=() if labels is None else _CATEGORIES,
            conditions=(condition,) if condition else (),
            guided=False,
            provenance={"imported from": [autoencoder.name, diffusion.name]},
        )
        pack = create_untrained_pack(description)
        no_label = torch.zeros_like(unet["time.0.bias"])[None]
        unet["categories"] = no_label if labels is None else torch.cat([labels, no_label])
        _load_state(pack.autoencoder.encoder, encoder)
        _load_state(pack.autoencoder.decoder, decoder)
        _load_state(
            pack.denoiser, unet | dict(pack.denoiser.named_buffers())
        )  # their latents are not standardised
    except (KeyError, AttributeError, TypeError, IndexError, RuntimeError) as error:
        raise SurfdError(
            f"{autoencoder} and {diffusion} are not an autoencoder and a diffusion checkpoint of Surf-D, "
            f"in that order ({summarize_error(error)})."
        ) from error
    for parameter in (
        pack.autoencoder.topology_head.parameters()
    ):  # the checkpoints have none, and the id must not be random
        nn.init.zeros_(parameter)
    return pack


def _read_checkpoint(path: Path) -> dict:
    try:
        return torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise SurfdError(f"{path} is not a PyTorch checkpoint that holds only weights.") from error


def _rename_keys(state: dict[str, Tensor], rules: list[tuple[str, str]]) -> dict[str, Tensor]:
    for pattern, replacement in rules:
        state = {re.sub(pattern, replacement, name): value for name, value in state.items()}
    return state


def _load_state(network: nn.Module, state: dict[str, Tensor]) -> None:
    """Load `state` into `network`, reshaping convolutions of width 1 to linear layers."""
    network.load_state_dict(
        {name: state[name].view_as(parameter) for name, parameter in network.state_dict().items()}
    )
