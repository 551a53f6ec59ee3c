import errno
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import backend
from backend.body.mannequin import body_field
from backend.cli.app import app
from backend.cli.runner import run_app
from backend.garment.soundness import faults
from backend.io.meshes import read_garment, read_welded_mesh
from training.evaluation.measurements import measure_edges
from training.metrics import compute_surface_distance


@pytest.fixture
def surfd(generator, monkeypatch, tmp_path, capsys):
    """Runs the command in this process, where the shipped model is loaded already."""
    load = backend.Generator
    monkeypatch.setattr(backend, "Generator", lambda *choice: load(*choice) if any(choice) else generator)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["surfd", *arguments])
        with pytest.raises(SystemExit) as ending:
            run_app(app)
        printed = capsys.readouterr()
        return printed.err.strip() if ending.value.code == 2 else ending.value.code or printed.out

    return run


def test_installed_command_gives_the_garment_that_python_does(generator, tmp_path):
    path = tmp_path / "robe d'été.OBJ"
    command = [
        Path(sys.executable).with_name("surfd"),
        "generate",
        "a v-neck flared dress",
        "-o",
        path,
        "--json",
    ]
    ended = subprocess.run(command, capture_output=True, check=True)
    assert ended.stderr == b""
    (report,) = json.loads(ended.stdout)["garments"]
    assert (report["path"], report["seed"], report["category"]) == (str(path), 0, "dress")
    assert report["seconds"] > 0
    written = read_welded_mesh(path)
    assert report["openings"] == 4 and faults(written, 4, body_field(), 0.012) == []
    assert (
        compute_surface_distance(
            written, backend.complete_garment(generator.generate("a v-neck flared dress")).mesh
        )
        < 1e-5
    )


def test_count_numbers_the_files_and_counts_the_seeds_up(surfd):
    reports = json.loads(surfd("generate", "shorts", "-o", "s.glb", "--count", "2", "--seed", "7", "--json"))
    assert [(one["path"], one["seed"]) for one in reports["garments"]] == [("s_001.glb", 7), ("s_002.glb", 8)]
    assert sorted(path.name for path in Path().iterdir()) == ["s_001.glb", "s_002.glb"]


def test_only_force_replaces_a_file(surfd):
    Path("body.ply").write_text("mine")
    assert "--force" in surfd("mannequin", "-o", "body.ply")
    assert Path("body.ply").read_text() == "mine"
    surfd("mannequin", "-o", "body.ply", "--force")
    assert np.ptp(read_welded_mesh("body.ply").vertices[:, 1]) == pytest.approx(1.75, abs=0.08)


def test_force_does_not_replace_an_input(surfd):
    surfd("mannequin", "-o", "body.ply")
    original = Path("body.ply").read_bytes()
    assert "input" in surfd("generate", "a skirt", "--body", "body.ply", "-o", "./body.ply", "--force")
    assert Path("body.ply").read_bytes() == original


def test_encode_then_blend_and_vary(surfd):
    for name in ("mini", "maxi"):
        surfd("generate", f"a {name} skirt", "-o", f"{name}.ply")
        surfd("encode", f"{name}.ply", "-o", f"{name}.json")
    surfd("blend", "mini.json", "maxi.json", "-o", "between.ply")
    surfd("generate", "--like", "mini.json", "--strength", "0.1", "-o", "like.ply")
    hems = {path.stem: read_welded_mesh(path).vertices[:, 1].min() for path in Path().glob("*.ply")}
    assert hems["maxi"] + 0.05 < hems["between"] < hems["mini"] - 0.05
    assert hems["like"] == pytest.approx(hems["mini"], abs=0.08)


def test_encode_reads_a_point_table_with_an_id_column(surfd):
    surfd("generate", "a mini skirt", "-o", "skirt.ply")
    points = read_welded_mesh(Path("skirt.ply")).vertices
    np.savetxt("plain.xyz", points)
    np.savetxt(
        "numbered.xyz", np.column_stack([np.arange(len(points)), points]), header="id x y z", comments=""
    )
    for name in ("plain", "numbered"):
        surfd("encode", f"{name}.xyz", "-o", f"{name}.json")
    assert Path("numbered.json").read_text() == Path("plain.json").read_text()


def test_body_gets_the_garment_in_its_own_frame(surfd):
    body = backend.load_mannequin().mesh
    backend.write_mesh(backend.Mesh(100 * body.vertices, body.faces), "centimetres.ply")
    surfd("generate", "long trousers", "--body", "centimetres.ply", "-o", "fitted.obj")
    assert 95 < read_welded_mesh("fitted.obj").vertices[:, 1].max() < 120


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a dining chair"], "garment"),
        (["--category", "hat"], "no category 'hat'"),
        (["--resolution", "100000"], "resolution"),
        (["--resolution", "fine"], "--resolution"),
        (["--seed", "-1"], "seed"),
        (["--count", "0"], "count"),
        (["--sketch", "blank.png"], "blank"),
        (["--image", "blank.png"], "blank"),
        (["--sketch", "cut.png"], "Cannot read cut.png"),
        (["--sketch", "missing.png"], "Cannot read missing.png"),
        (["--mask", "blank.png"], "requires a photo"),
        (["--like", "cut.png"], "not a latent"),
        (["--model", "nowhere"], "not a model pack"),
        (["--device", "abacus"], "no device"),
        (["--body", "nobody.glb"], "no file"),
        (["x" * 2000], "length"),
    ],
)
def test_invalid_input_gets_one_line_and_no_file(surfd, arguments, cause):
    Image.new("RGB", (300, 300), "white").save("blank.png")
    Path("cut.png").write_bytes(Path("blank.png").read_bytes()[:200])
    message = surfd("generate", *arguments, "-o", "out.obj")
    assert cause in message
    assert "\n" not in message
    assert sorted(path.name for path in Path().iterdir()) == ["blank.png", "cut.png"]


def test_full_disk_error_keeps_the_existing_file(surfd, monkeypatch):
    def fill_up(path, text, **options):
        path.write_bytes(text[:100].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.obj").write_bytes(b"mine")
    monkeypatch.setattr(Path, "write_text", fill_up)
    assert surfd("generate", "-o", "out.obj", "--force") == "surfd: out.obj: No space left on device."
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("out.obj", b"mine")]


def test_first_use_without_a_network_gets_one_line(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
        }
        command = [Path(sys.executable).with_name("surfd"), "generate", "a dress", "-o", tmp_path / "out.obj"]
        ended = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | hub | {"NO_PROXY": "*"}
        )
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1 and "huggingface.co" in line
    assert not (tmp_path / "out.obj").exists()


def test_edit_changes_a_measurement_of_a_stored_garment(surfd):
    surfd("generate", "a red men's shirt", "--set", "sleeve_length=0.2", "-o", "a.glb")
    (report,) = json.loads(surfd("edit", "a.glb", "--set", "Sleeve-Length=0.5", "-o", "b.glb", "--json"))[
        "garments"
    ]
    assert report["measurements"]["sleeve_length"] == pytest.approx(0.5, abs=0.02)
    assert measure_edges(read_garment(Path("b.glb")).mesh)["cuff"] == pytest.approx(0.5, abs=0.02)
    assert report["understood"].items() >= {"colour": "red", "build": "male"}.items()
    assert "NAME=METRES" in surfd("edit", "a.glb", "--set", "hem_height", "-o", "c.glb")
