"""Garments on an animated character, through Python, the command line and the server's handler."""

import base64
import io
import json
import struct
import threading
from dataclasses import replace

import numpy as np
import pygltflib
import pytest
import trimesh

import backend
from backend.body.colliders import BodyCollider, LayerCollider
from backend.cli.simulate import simulate
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_lengths
from backend.geometry.proximity import find_self_intersections
from backend.io.meshes import read_stored_vertices
from backend.progress import ignore_progress
from backend.server import schemas
from backend.server.handlers import RequestHandler
from backend.simulation import layer
from tests.support.animation import WALK_SPEED, write_walking_mannequin


@pytest.fixture(scope="module")
def body_path(tmp_path_factory):
    return write_walking_mannequin(tmp_path_factory.mktemp("body") / "walk.glb")


@pytest.fixture(scope="module")
def animation(body_path):
    return backend.read_animation(body_path)


@pytest.fixture(scope="module")
def outfit(generator, animation):
    garments = map(generator.generate, ["a knee-length a-line skirt", "a longline t-shirt"])
    return backend.complete_outfit(garments, backend.Wearer(animation.character))


def simulate_last_frame(garments, animation, frame_count=6, **options):
    *_, last = backend.simulate_animation(
        garments, animation, backend.SimulationOptions(**options), frame_count
    )
    return last


def simulate_rest_pose(garment, body, **options):
    simulation = backend.OutfitSimulation([garment], body, backend.SimulationOptions(**options))
    pose = body.vertices[simulation.vertex_indices]
    return list(simulation.simulate_frames([pose] * 13))[-1][0]


def test_layers_follow_the_body_without_penetration_or_stretch(outfit, animation):
    frames = list(backend.simulate_animation(outfit, animation))
    assert len(frames) == 25
    for frame in (0, 12, 24):
        skin = BodyCollider(Mesh(animation.compute_vertices(frame / 24), animation.character.mesh.faces))
        meshes = [
            Mesh(x.astype(float), each.mesh.faces) for x, each in zip(frames[frame], outfit, strict=True)
        ]
        for mesh, garment in zip(meshes, outfit, strict=True):
            lengths, rest_lengths = (
                compute_lengths(compute_edge_vectors(each)) for each in (mesh, garment.mesh)
            )
            assert skin.contains(mesh.vertices).mean() < 0.003
            assert (np.abs(lengths / rest_lengths - 1) < 0.15).mean() > 0.98
            shift = (mesh.vertices - garment.mesh.vertices).mean(axis=0)
            assert shift == pytest.approx((0, 0, WALK_SPEED * frame / 24), abs=0.06)
        assert (LayerCollider(meshes[0]).query_signed_distance(meshes[1].vertices)[0] < 0).mean() < 0.003


def test_result_is_independent_of_the_concurrency(outfit, animation):
    expected = simulate_last_frame(outfit, animation)
    simulation = backend.OutfitSimulation(outfit, animation.character.mesh)
    poses = [animation.compute_vertices(frame / 24)[simulation.vertex_indices] for frame in range(6)]
    # With one pose in a call, no two stages run at the same time.
    for batch in (poses[:2], *([pose] for pose in poses[2:])):
        *_, last = simulation.simulate_frames(batch)
    assert all(map(np.array_equal, last, expected))


def test_crushed_trouser_legs_do_not_tangle(generator, animation):
    body = animation.character.mesh
    jeans = backend.complete_garment(
        generator.generate("straight jeans"), backend.Wearer(animation.character)
    )
    simulation = backend.OutfitSimulation([jeans], body)
    pose = body.vertices[simulation.vertex_indices]
    pose[:, 1] += 0.85 * (0.8 - pose[:, 1]).clip(0)  # shortens the legs to 15%
    *_, (last,) = simulation.simulate_frames([pose] * 8)
    tangled = find_self_intersections(Mesh(last.astype(float), jeans.mesh.faces))
    assert len(tangled) < 0.005 * len(jeans.mesh.faces)


def test_bad_pose_in_a_shot_raises_and_stops_the_threads(outfit, animation):
    simulation, thread_count = (
        backend.OutfitSimulation(outfit, animation.character.mesh),
        threading.active_count(),
    )
    pose = animation.character.mesh.vertices[simulation.vertex_indices]
    with pytest.raises(backend.SurfdError, match="finite points"):
        list(simulation.simulate_frames([pose, pose, np.nan * pose]))
    assert threading.active_count() == thread_count


def test_drape_is_independent_of_time_step_frame_rate_and_units(outfit, animation, monkeypatch):
    skirt, body = outfit[0], animation.character.mesh
    expected = simulate_rest_pose(skirt, body)
    in_centimetres = replace(
        skirt, mesh=Mesh(100 * skirt.mesh.vertices + 5e3, skirt.mesh.faces), scale=100, details=None
    )
    results = [
        (simulate_rest_pose(in_centimetres, Mesh(100 * body.vertices + 5e3, body.faces)) - 5e3) / 100,
        simulate_rest_pose(skirt, body, fps=30),
    ]
    monkeypatch.setattr(layer, "STEPS_PER_CONTACT", 2 * layer.STEPS_PER_CONTACT)
    results.append(simulate_rest_pose(skirt, body))
    assert max(compute_lengths(each - expected).mean() for each in results) < 0.005


def test_wind_moves_the_hem_and_scenery_stops_it(outfit, animation):
    skirt, body = outfit[0], animation.character.mesh
    limit = skirt.mesh.vertices[:, 2].max() + 0.02
    wall = Mesh(np.array([(-2, 0, limit), (2, 0, limit), (0, 4, limit)], float), np.array([[0, 1, 2]]))
    assert simulate_rest_pose(skirt, body, wind=(0, 0, 8))[:, 2].max() > limit + 0.03
    assert simulate_rest_pose(skirt, body, wind=(0, 0, 8), scenery=wall)[:, 2].max() < limit


@pytest.mark.parametrize("name", ["fitted.glb", "fitted.obj", "canonical.glb"])
def test_point_cache_has_the_vertices_of_the_file_in_their_order(
    generator, outfit, body_path, tmp_path, capsys, name
):
    garment = outfit[0] if "fitted" in name else generator.generate("a knee-length a-line skirt")
    backend.write_garment(garment, tmp_path / name)
    simulate([tmp_path / name], body_path, tmp_path / "skirt.pc2", frames=3, as_json=True)
    content, vertices = (tmp_path / "skirt.pc2").read_bytes(), read_stored_vertices(tmp_path / name)
    assert struct.unpack_from("<12siiffi", content) == (b"POINTCACHE2\0", 1, len(vertices), 0, 1, 3)
    frames = np.frombuffer(content, "<f4", offset=32).reshape(3, -1, 3)
    assert np.median(compute_lengths(frames[0] - vertices)) < 0.06
    assert json.loads(capsys.readouterr().out)["frame_count"] == 3


def test_fitted_glb_is_skinned_and_simulated_glb_is_animated(outfit, animation, body_path, tmp_path):
    backend.write_garment(outfit[0], tmp_path / "skirt.glb")
    skinned = backend.read_character(tmp_path / "skirt.glb")
    assert skinned.rig.bones == animation.character.rig.bones
    assert np.allclose(skinned.mesh.vertices.min(axis=0), outfit[0].mesh.vertices.min(axis=0), atol=0.01)
    simulate([tmp_path / "skirt.glb"], body_path, tmp_path / "shot.glb", frames=4)
    shot = backend.read_animation(tmp_path / "shot.glb")
    shift = (shot.compute_vertices(3 / 24) - shot.compute_vertices(0)).mean(axis=0)
    assert shift[2] == pytest.approx(WALK_SPEED * 3 / 24, abs=0.03)


def test_simulate_names_the_cause_of_bad_input(outfit, body_path, tmp_path):
    backend.write_garment(outfit[0], tmp_path / "skirt.glb")
    trimesh.creation.box().export(tmp_path / "box.glb")
    for message, body, arguments in [
        ("choose from Cloth", body_path, {"animation": "run"}),
        ("no animation", tmp_path / "box.glb", {}),
        ("fps must be", body_path, {"fps": 0}),
        ("another character", write_walking_mannequin(tmp_path / "giant.glb", 3), {}),
    ]:
        with pytest.raises(backend.SurfdError, match=message):
            simulate([tmp_path / "skirt.glb"], body, tmp_path / "skirt.pc2", **arguments)
    assert not (tmp_path / "skirt.pc2").exists()


def test_server_simulates_an_upload_but_reads_no_other_file(outfit, body_path, tmp_path):
    skirt, handler = outfit[0], RequestHandler(None, None)
    arrays = {"vertices": skirt.mesh.vertices, "uvs": skirt.layout.uvs, "pins": skirt.pins}
    contents = {name: values.astype("<f4").tobytes() for name, values in arrays.items()}
    contents["faces"] = skirt.mesh.faces.astype("<i4").tobytes()
    garment = {name: base64.b64encode(content) for name, content in contents.items()} | {"uv_size": 2}

    def run_job(body):
        fields = {"garments": [{"garment": garment}], "body": base64.b64encode(body), "frames": 3}
        request = schemas.SimulateRequest(kind="simulate", **fields)
        return np.load(io.BytesIO(handler(schemas.JobInput(request, {}), ignore_progress)))

    assert run_job(body_path.read_bytes())["positions_0"].shape == (3, len(skirt.pins), 3)
    document = pygltflib.GLTF2(buffers=[pygltflib.Buffer(uri=str(body_path), byteLength=1)])
    with pytest.raises(backend.SurfdError, match="refers to another file"):
        run_job(document.gltf_to_json().encode())
