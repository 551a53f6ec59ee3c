import numpy as np
import pytest
import trimesh

from backend.errors import SurfdError
from backend.io import size_checks
from backend.io.meshes import read_shape
from backend.scan.reading import read_cloud

BALL = trimesh.creation.icosphere(2)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ball.obj", {}),
        ("ball.PLY", {"file_type": "ply"}),
        ("ball.ply", {"encoding": "ascii"}),
        ("ball.stl", {}),
        ("ball.stl", {"file_type": "stl_ascii"}),
        ("ball.glb", {}),
    ],
)
def test_faces_are_counted_exactly(tmp_path, name, options):
    BALL.export(tmp_path / name, **options)
    assert len(read_shape(tmp_path / name, 320).faces) == 320
    with pytest.raises(SurfdError, match="over 319 faces"):
        read_shape(tmp_path / name, 319)


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".csv"])
def test_points_are_counted_exactly(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"ball{suffix}"
    if suffix == ".csv":
        np.savetxt(path, BALL.vertices, delimiter=",", header="x,y,z")
    else:
        BALL.export(path)
    monkeypatch.setattr(size_checks, "MAX_POINTS", 162)
    assert len(read_cloud(path)) == 162
    monkeypatch.setattr(size_checks, "MAX_POINTS", 161)
    with pytest.raises(SurfdError, match="over 161 points"):
        read_cloud(path)


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("huge.ply", "ply\nformat ascii 1.0\nelement vertex 30000000\n"),
        ("huge.pcd", "VERSION 0.7\nPOINTS 30000000\n"),
    ],
)
def test_header_is_enough_to_refuse(tmp_path, name, header):
    (tmp_path / name).write_text(header)
    with pytest.raises(SurfdError, match="over 20,000,000 points"):
        read_cloud(tmp_path / name)
