"""Packs and latent files of release 0.1.0 load with their stored values."""

import shutil

import numpy as np
import pytest
import torch

from backend.io.latents import read_latent
from backend.networks.denoiser import build_cfg_batch
from backend.packs.pack import load_pack, read_corpus, save_pack
from backend.patterns.slots import PARTS
from backend.pipeline import complete_garment
from tests.support import FIXTURE_DIRECTORY
from training.metrics import compute_surface_distance

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["default", "paper"])
def test_pack_gives_the_stored_outputs_before_and_after_saving(tmp_path, name):
    shutil.unpack_archive(FIXTURE_DIRECTORY / f"pack_{name}.tar.xz", tmp_path / "old", filter="data")
    save_pack(tmp_path / "new", load_pack(tmp_path / "old", CPU), read_corpus(tmp_path / "old"))
    stored = dict(np.load(FIXTURE_DIRECTORY / f"pack_{name}.npz"))
    model_id = str(stored.pop("model_id"))
    values = {key: torch.tensor(value) for key, value in stored.items()}
    for directory in ("old", "new"):
        pack = load_pack(tmp_path / directory, CPU)
        decoder, denoiser, latent = pack.autoencoder.decoder, pack.denoiser, values["latent"]
        sketch = (values["sketch_raster"], 0) if "sketch_raster" in values else ()
        context = denoiser.encode_conditions(build_cfg_batch(values["text_features"], 1, *sketch))
        outputs = {
            "decoder_output": pack.autoencoder.decode(
                decoder.compute_modulation(latent[None]), values["points"][None]
            )[0],
            "encoder_output": pack.autoencoder.encoder(values["encoder_input"][None])[0],
            "category_logits": pack.autoencoder.predict_topology(latent)[0],
            "denoiser_sample": denoiser.sample(latent, 1.0, context, 2.0, torch.Generator().manual_seed(7)),
            "corpus_latents": pack.corpus_latents,
        }
        assert pack.id == model_id
        for key, output in outputs.items():
            torch.testing.assert_close(output, values[key], rtol=1e-3, atol=1e-3, msg=key)


def test_latent_files_decode_vary_and_blend(generator):
    mini, maxi = (
        read_latent(FIXTURE_DIRECTORY / f"{name}.json", generator.model_ids) for name in ("mini", "maxi")
    )
    garments = generator.decode(maxi), generator.blend(mini, maxi, 0.5), generator.vary(mini, 0.1)
    assert {garment.category for garment in garments} == {"skirt"}
    assert (np.diff([garment.mesh.vertices[:, 1].min() for garment in garments]) > 0.05).all()


def test_latent_of_the_predecessor_keeps_its_shape_and_gets_panels(generator):
    latent = read_latent(FIXTURE_DIRECTORY / "maxi.json", generator.model_ids)
    original, migrated = generator.decode(latent), generator.decode(generator.migrate_latent(latent))
    assert (original.model_id, migrated.model_id) == ("7495d3391fdef502", generator.model_id)
    assert np.array_equal(original.latent, latent)
    assert compute_surface_distance(original.mesh, migrated.mesh) < 0.008
    assert (complete_garment(original).pattern.slots // 4 == PARTS.index("skirt")).mean() > 0.9
