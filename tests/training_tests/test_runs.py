"""Whole runs, as small as they go."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import trimesh
from PIL import Image

import backend
from backend.errors import SurfdError
from backend.geometry.topology import find_boundary_loops
from backend.networks.config import AutoencoderSettings
from backend.options import Conditions, MeshOptions
from backend.packs.pack import DEFAULT_PACK_DIRECTORY, load_pack
from tests.support import FIXTURE_DIRECTORY
from training import trainer
from training.cache import RunDirectory
from training.config import RECIPE_DIRECTORY, get_recipe_path, load_recipe
from training.fine_tuning import build_replay_set
from training.metrics import compute_surface_distance
from training.previews import Tile
from training.run import train
from training.stages.garments import build_wardrobe
from training.stages.panels import evaluate_panel_field
from training.synthetic.objects import build_objects
from training.synthetic.version import compute_generator_version

CPU = torch.device("cpu")


def write_modified_recipe(folder, name, **changes):
    text = get_recipe_path(name).read_text()
    for key, value in changes.items():
        text, count = re.subn(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        assert count
    path = folder / f"{name}.toml"
    path.write_text(text)
    return str(path)


def read_weights(run):
    return (run / "pack" / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    run = tmp_path_factory.mktemp("smoke")
    subprocess.run([sys.executable, "-m", "training.run", "--recipe", "smoke", "--out", run], check=True)
    return run


@pytest.mark.parametrize("path", sorted(RECIPE_DIRECTORY.glob("*.toml")), ids=lambda path: path.stem)
def test_built_in_recipe_has_networks_unless_it_fine_tunes(path):
    assert isinstance(load_recipe(path).autoencoder, AutoencoderSettings) == (path.stem != "fine-tune")


def test_shipped_pack_is_from_the_garments_recipe():
    stored = load_pack(DEFAULT_PACK_DIRECTORY, CPU).config.provenance["recipe"]
    assert stored == load_recipe(get_recipe_path("garments")).model_dump(mode="json", exclude_none=True)


def test_smoke_learns_its_garments_and_leaves_curves_and_previews(smoke):
    for stage in ("autoencoder", "diffusion"):
        (folder,) = smoke.glob(f"{stage}-*")
        assert all(Image.open(folder / name).width > 200 for name in ("loss.png", "preview.png"))
        assert list(folder.glob("events.out.tfevents.*"))
        checkpoint = torch.load(folder / "checkpoint.pt")
        losses = checkpoint["losses"]
        assert max(checkpoint["validation_losses"]) == len(losses) - 1
        assert sum(losses[-20:]) < 0.6 * sum(losses[:20])
    generator = backend.Generator(smoke / "pack")
    (garment,) = build_wardrobe(next(smoke.glob("wardrobe-*")), range(1), 0, 1)
    decoded = generator.decode(generator.encode(garment.mesh, refine=False), MeshOptions(raw=True))
    assert compute_surface_distance(garment.mesh, decoded.mesh) < 0.01


def test_warm_start_continues_from_the_weights_of_a_pack(smoke, tmp_path):
    run = shutil.copytree(smoke, tmp_path / "run", ignore=shutil.ignore_patterns("pack", "autoencoder-*"))
    train(
        write_modified_recipe(tmp_path, "smoke", steps=2), warm_start=str(smoke / "pack"), out=run, workers=1
    )
    initial, pack = (load_pack(each / "pack", CPU) for each in (smoke, run))
    assert pack.config.provenance["started from"] == initial.id
    assert torch.cosine_similarity(pack.corpus_latents, initial.corpus_latents).min() > 0.98
    with pytest.raises(SurfdError, match="same autoencoder"):
        train("smoke", warm_start="shipped", out=run, workers=1)


def test_recipe_starts_from_the_weights_of_its_first_stage(smoke, tmp_path):
    run, recipe = (
        shutil.copytree(smoke, tmp_path / "run"),
        Path(write_modified_recipe(tmp_path, "smoke", steps=2)),
    )
    recipe.write_text(f'first_stage = "smoke"\n{recipe.read_text()}')
    train(str(recipe), out=run, workers=1)
    initial, pack = (load_pack(each / "pack", CPU) for each in (smoke, run))
    assert pack.id != initial.id
    assert torch.cosine_similarity(pack.corpus_latents, initial.corpus_latents).min() > 0.98


def test_panel_field_learns_the_panels_of_its_garments(smoke):
    shapes = build_wardrobe(next(smoke.glob("wardrobe-*")), range(3), 0, 1)
    assert evaluate_panel_field(load_pack(smoke / "pack", CPU), shapes)["area_in_right_panel"] > 0.6


@pytest.mark.parametrize("name", ["default", "paper"])
def test_run_of_release_0_1_0_resumes_from_its_checkpoint(tmp_path, name):
    shutil.unpack_archive(FIXTURE_DIRECTORY / f"run_{name}.tar.xz", tmp_path, filter="data")
    expected = json.loads((FIXTURE_DIRECTORY / f"run_{name}.json").read_bytes())
    train(str(FIXTURE_DIRECTORY / f"run_{name}.toml"), out=tmp_path, workers=1)
    (checkpoint,) = tmp_path.glob("autoencoder-*/checkpoint.pt")
    losses = torch.load(checkpoint)["losses"]
    assert checkpoint.parent.name in expected["stage_directories"]
    assert len(losses) == 20 and losses[:10] == expected["checkpoint_losses"]
    assert len(load_pack(tmp_path / "pack", CPU).corpus_latents) > 1


def test_changed_pattern_code_invalidates_cached_drapes(tmp_path, monkeypatch):
    source = tmp_path / "pattern.py"
    versions = []
    for text in ("WIDTH = 1", "WIDTH = 1  # comment", "WIDTH = 2"):
        source.write_text(text)
        versions.append(compute_generator_version.__wrapped__((source,)))
    assert versions[0] == versions[1] != versions[2]
    run = RunDirectory(tmp_path / "run")
    directory = run.get_synthetic_directory("wardrobe", 0)
    monkeypatch.setattr("training.cache.compute_generator_version", lambda: versions[2])
    assert run.get_synthetic_directory("wardrobe", 0) != directory


def test_second_run_redoes_nothing(smoke):
    before = {path: path.stat().st_mtime_ns for path in smoke.glob("*-*/*")}, read_weights(smoke)
    train("smoke", out=smoke, workers=1)
    assert ({path: path.stat().st_mtime_ns for path in smoke.glob("*-*/*")}, read_weights(smoke)) == before


def test_evaluation_prints_its_figures(smoke):
    checks = [f"--only={name}" for name in ("autoencoder", "distribution", "conditioned", "novelty")]
    command = [
        sys.executable,
        "-m",
        "training.evaluate",
        f"--model={smoke / 'pack'}",
        f"--out={smoke}",
        "--count=2",
    ]
    figures = json.loads(
        subprocess.run([*command, *checks, "--json"], stdout=subprocess.PIPE, check=True).stdout
    )
    assert figures["COV"] in (0.5, 1) and figures["1-NNA"] in (0, 0.25, 0.5, 0.75, 1)  # two shapes a side
    assert all(figures[name] > 0 for name in ("MMD x 1000", "CD x 1000", "EMD x 100"))


def test_fine_tuning_adds_a_category_and_keeps_the_others(smoke, tmp_path):
    own = tmp_path / "own" / "livery"
    own.mkdir(parents=True)
    for shape in build_wardrobe(next(smoke.glob("wardrobe-*")), range(2), 0, 1):
        trimesh.Trimesh(100 * shape.mesh.vertices, shape.mesh.faces).export(own / f"{shape.category}.obj")
    recipe = write_modified_recipe(tmp_path, "fine-tune", queries=2000, captions=16, steps=30, batch=8)
    train(recipe, own.parent, str(smoke / "pack"), out=tmp_path / "run", workers=1)
    base, tuned = (backend.Generator(run / "pack") for run in (smoke, tmp_path / "run"))
    assert tuned.categories == (*base.categories, "livery")
    assert tuned.model_id != base.model_id
    latent = base.pack.corpus_latents[3].cpu().numpy()
    assert (
        compute_surface_distance(*(one.decode(latent, MeshOptions(raw=True)).mesh for one in (base, tuned)))
        < 0.005
    )
    with pytest.raises(SurfdError, match="overwritten"):
        train(recipe, own.parent, str(smoke / "pack"), out=smoke)


def test_replayed_garments_have_the_openings_of_their_design(tmp_path):
    shapes = build_replay_set(tmp_path, load_pack(DEFAULT_PACK_DIRECTORY, CPU), DEFAULT_PACK_DIRECTORY, 12)
    assert [len(find_boundary_loops(shape.mesh)) for shape in shapes] == [
        shape.design.openings for shape in shapes
    ]


@pytest.fixture
def tiny_paper(tmp_path):
    curriculum = "{ shapes = 2, steps = 3 }"
    changes = {"shapes": 6, "queries": 500, "captions": 8, "steps": 8, "batch": 4, "sampling_steps": 3}
    return write_modified_recipe(tmp_path, "paper-small", curriculum=curriculum, **changes)


@pytest.mark.parametrize("stage", ["autoencoder", "diffusion"])
def test_killed_run_resumes_to_the_same_result(tiny_paper, tmp_path, monkeypatch, stage):
    for module in ("autoencoder", "denoiser"):  # previews of noise take most of the time
        monkeypatch.setattr(f"training.stages.{module}.decode_tile", lambda *_: Tile(None))
    run = tmp_path / "run"
    train(tiny_paper, out=run, workers=1)
    whole = read_weights(run)
    assert torch.load(next(run.glob("autoencoder-*/checkpoint.pt")))["states"][0]["admitted"].all()
    next(run.glob(f"{stage}-*/checkpoint.pt")).unlink()

    def die_halfway(losses, *_):
        if len(losses) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer, "_plot_losses", die_halfway)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_paper, out=run, workers=1)
    train(tiny_paper, out=run, workers=1)
    assert read_weights(run) == whole


def test_two_processes_train_one_model_on_own_meshes_that_cannot_be_oriented(tmp_path):
    own = tmp_path / "own"
    for shape in build_objects(tmp_path, range(6), 0, 1):
        (own / shape.category).mkdir(parents=True, exist_ok=True)
        trimesh.Trimesh(*shape.mesh).export(own / shape.category / f"{shape.name}.glb")
    recipe = write_modified_recipe(
        tmp_path, "smoke", worn="false", bounds="[[-1, -1, -1], [1, 1, 1]]", steps=250, batch=6, captions=8
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    arguments = [
        f"--recipe={recipe}",
        f"--data={own}",
        f"--out={tmp_path / 'run'}",
        "--workers=1",
        "--device=cpu",
    ]
    subprocess.run([*torchrun, "-m", "training.run", *arguments], check=True)
    generator = backend.Generator(tmp_path / "run" / "pack")
    assert generator.pack.config.autoencoder.field == "plain"
    assert generator.categories == ("chair", "lampshade", "plant")
    shade = generator.generate(Conditions(category="lampshade"), options=MeshOptions(128))
    assert len(shade.mesh.faces) > 1000


def test_nonempty_directory_is_not_modified(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(SurfdError, match="other files"):
        RunDirectory(tmp_path)


def test_recipe_error_names_the_field(tmp_path):
    with pytest.raises(SurfdError, match="autoencoder_schedule.batch"):
        train(write_modified_recipe(tmp_path, "smoke", batch=0), out=tmp_path / "run")
