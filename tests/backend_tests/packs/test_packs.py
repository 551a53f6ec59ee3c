import json
import shutil

import numpy as np
import pytest
import torch

import backend
from backend.errors import SurfdError
from backend.networks import ddpm
from backend.packs.checkpoint_import import import_checkpoints
from backend.packs.pack import DEFAULT_PACK_DIRECTORY, FORMAT, load_pack, read_corpus, save_pack

CPU = torch.device("cpu")


def test_shipped_pack_is_small_and_survives_saving(tmp_path):
    assert sum(file.stat().st_size for file in DEFAULT_PACK_DIRECTORY.iterdir()) < 25e6
    pack = load_pack(DEFAULT_PACK_DIRECTORY, CPU)
    assert len(read_corpus(DEFAULT_PACK_DIRECTORY)) == len(pack.corpus_latents) >= 3000
    save_pack(tmp_path, pack, read_corpus(DEFAULT_PACK_DIRECTORY), half_precision=True)
    for name in ("pack.json", "weights.safetensors", "corpus.json"):
        assert (DEFAULT_PACK_DIRECTORY / name).read_bytes() == (tmp_path / name).read_bytes(), name


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("weights.safetensors", lambda content: content[:-9], "checksum"),
        ("pack.json", lambda content: content[:99], "damaged"),
        ("pack.json", lambda content: content.replace(b'"film"', b'"other"'), "damaged"),
        (
            "pack.json",
            lambda content: json.dumps(json.loads(content) | {"format": FORMAT + 1}).encode(),
            "newer",
        ),
    ],
)
def test_corrupt_pack_error_names_the_cause(tmp_path, name, spoil, cause):
    folder = shutil.copytree(DEFAULT_PACK_DIRECTORY, tmp_path / "pack")
    (folder / name).write_bytes(spoil((folder / name).read_bytes()))
    with pytest.raises(SurfdError, match=cause):
        load_pack(folder, CPU)


def test_ddpm_draws_from_the_distribution_whose_denoiser_it_is_given():
    mean, spread = 2.0, 0.5

    def clean_of(noisy, step):
        signal, noise = (ddpm.add_noise(*map(torch.tensor, pair), step) for pair in ((1.0, 0.0), (0.0, 1.0)))
        return mean + signal * spread**2 / (signal**2 * spread**2 + noise**2) * (noisy - signal * mean)

    drawn = ddpm.sample_ddpm(clean_of, torch.zeros(20_000), 1.0, 1000, torch.Generator().manual_seed(0))
    assert (drawn.mean().item(), drawn.std().item()) == pytest.approx((mean, spread), abs=0.02)


def authors_layout(width=32, latent=32):
    """The names and shapes in the authors' files, with a narrower U-Net and decoder."""
    random = torch.Generator().manual_seed(0)

    def layer(name, *shape, bias=True):
        weights = {f"{name}.weight": torch.randn(shape, generator=random) / np.prod(shape[1:]) ** 0.5}
        return weights | ({f"{name}.bias": torch.zeros(shape[0])} if bias else {})

    def statistics(name, size):
        values = torch.zeros(size), torch.ones(size), torch.tensor(1)
        return {
            f"{name}.{key}": value
            for key, value in zip(("running_mean", "running_var", "num_batches_tracked"), values, strict=True)
        }

    encoder, decoder, steer = (
        {},
        layer("decoder.fc_p", 16, 63, 1) | layer("decoder.fc_out", 1, 16, 1),
        4 * width,
    )
    for number, shape in enumerate([(64, 6), (64, 128), (128, 128), (256, 256), (latent, 512)], 1):
        encoder |= (
            layer(f"conv_{number}", *shape, bias=False)
            | layer(f"bn_{number}", shape[0])
            | statistics(f"bn_{number}", shape[0])
        )
    halves = [f"decoder.blocks.{block}.{{}}_{half}" for block in range(5) for half in range(2)]
    for half in halves:
        decoder |= layer(half.format("fc"), 16, 16, 1)
    for norm in [*(half.format("bn") for half in halves), "decoder.bn"]:
        decoder |= (
            layer(f"{norm}.conv_gamma", 16, latent, 1)
            | layer(f"{norm}.conv_beta", 16, latent, 1)
            | statistics(f"{norm}.bn", 16)
        )

    def residual(name, inputs, outputs):
        i, o = inputs * width, outputs * width
        skip = layer(f"{name}.skip_connection", o, i, 1) if i != o else {}
        first = layer(f"{name}.in_layers.0", i) | layer(f"{name}.in_layers.2", o, i, 3)
        second = layer(f"{name}.out_layers.0", o) | layer(f"{name}.out_layers.3", o, o, 3)
        return skip | first | second | layer(f"{name}.emb_layers.1", o, steer)

    def attention(name, factor):
        c = factor * width
        return (
            layer(f"{name}.norm", c) | layer(f"{name}.qkv", 3 * c, c, 1) | layer(f"{name}.proj_out", c, c, 1)
        )

    unet = (
        layer("time_embed.0", steer, width)
        | layer("time_embed.2", steer, steer)
        | layer("sketch_emb", steer, 512)
    )
    unet |= layer("label_emb", 9, steer, bias=False) | layer("input_blocks.0.0", width, 1, 3)
    unet |= layer("out.0", width) | layer("out.2", 1, width, 3)
    unet |= (
        residual("middle_block.0", 4, 4) | attention("middle_block.1", 4) | residual("middle_block.2", 4, 4)
    )
    for block, inputs, outputs in zip(
        (1, 2, 4, 5, 7, 8, 10, 11), (1, 1, 1, 2, 2, 4, 4, 4), (1, 1, 2, 2, 4, 4, 4, 4), strict=True
    ):
        unet |= residual(f"input_blocks.{block}.0", inputs, outputs)
        unet |= attention(f"input_blocks.{block}.1", outputs) if block < 9 else {}
    for block, inputs in enumerate((8, 8, 8, 8, 8, 6, 6, 4, 3, 3, 2, 2)):
        outputs = (4, 4, 2, 1)[block // 3]
        unet |= residual(f"output_blocks.{block}.0", inputs, outputs)
        unet |= attention(f"output_blocks.{block}.1", outputs) if block > 2 else {}
    resampling = {"input_blocks.3.0.op": 1, "input_blocks.6.0.op": 2, "input_blocks.9.0.op": 4}
    resampling |= {"output_blocks.2.1.conv": 4, "output_blocks.5.2.conv": 4, "output_blocks.8.2.conv": 2}
    for name, factor in resampling.items():
        unet |= layer(name, factor * width, factor * width, 3)
    return {"epoch": 1, "encoder": encoder, "decoder": decoder}, {
        f"Unet.{name}": value for name, value in unet.items()
    }


@pytest.fixture
def checkpoints(tmp_path):
    paths = tmp_path / "ae.pt", tmp_path / "diffusion.pt"
    for state, path in zip(authors_layout(), paths, strict=True):
        torch.save(state, path)
    return paths


def test_checkpoint_import_maps_every_weight(checkpoints, tmp_path):
    save_pack(tmp_path / "pack", import_checkpoints(*checkpoints, "category", 10), [])
    generator = backend.Generator(tmp_path / "pack")
    assert generator.categories[6] == "long_pants"
    shapes, unet = authors_layout()
    pack = generator.pack
    for theirs, ours in (
        (shapes["encoder"], pack.autoencoder.encoder),
        (shapes["decoder"], pack.autoencoder.decoder),
        (unet | {"centre": torch.zeros(32), "spread": torch.ones(())}, pack.denoiser),
    ):
        totals = [
            sorted(value.double().sum().item() for value in state.values())
            for state in (theirs, ours.state_dict())
        ]
        assert totals[0] == pytest.approx(totals[1])
    for source, layers in (
        ("conv_gamma", pack.autoencoder.decoder.scales),
        ("conv_beta", pack.autoencoder.decoder.shifts),
    ):
        expected = [value for name, value in shapes["decoder"].items() if name.endswith(f"{source}.weight")]
        assert len(expected) == len(layers)
        assert all(any(torch.equal(layer.weight, value.flatten(1)) for value in expected) for layer in layers)
    with pytest.raises(SurfdError, match="not trained on a text condition"):
        generator.generate("a dress")


class Trap:
    def __reduce__(self):
        return print, ("code ran",)


def test_wrong_checkpoints_are_rejected(checkpoints, tmp_path, capsys):
    with pytest.raises(SurfdError, match="in that order"):
        import_checkpoints(*reversed(checkpoints), "category", 10)
    with pytest.raises(SurfdError, match="is a category model"):
        import_checkpoints(*checkpoints, "text", 10)
    torch.save({"encoder": Trap()}, checkpoints[0])
    with pytest.raises(SurfdError, match="only weights"):
        import_checkpoints(*checkpoints, "category", 10)
    assert "code ran" not in capsys.readouterr().out
