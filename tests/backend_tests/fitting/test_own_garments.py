"""Fitting and simulating meshes that Surf-D did not make."""

import igl
import numpy as np
import pygltflib
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import backend
from backend.cli.export import export
from backend.cli.fit import fit
from backend.cli.simulate import simulate
from backend.geometry.clustering import ClusteredMesh
from backend.geometry.mesh import Mesh, triangulate_grid
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import compute_vertex_normals, label_components
from backend.io.meshes import read_stored_vertices, read_surface
from backend.scan.cloth import for_cloth
from tests.support.animation import WALK_SPEED, write_walking_mannequin
from tests.support.characters import create_mannequin_character, create_test_characters
from tests.support.garments import compute_skin_distances
from tests.support.own_files import write_quad_skirt


@pytest.fixture(scope="module")
def body(tmp_path_factory):
    return write_walking_mannequin(tmp_path_factory.mktemp("body") / "body.glb")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 40), st.floats(0.008, 0.3))
def test_clusters_of_a_triangle_soup_are_connected_and_follow_a_rigid_motion(seed, row_count, width):
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(np.linspace(0, width, 5), np.linspace(0, 0.3, row_count))
    points = np.stack([x, y, 0.02 * np.sin(20 * y)], axis=2).reshape(-1, 3)
    patch = 0.2 * rng.random((3, 3)) * (1, 1, 0.1) + (0, 0, 0.001)
    corners = np.vstack([points[triangulate_grid(x.shape)].reshape(-1, 3), 0.02 * patch + (0, 0.1, 0.04)])
    clusters = ClusteredMesh(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), 0.02)
    assert not label_components(clusters.mesh).any()
    rotation = Rotation.random(rng=rng).as_matrix()
    moved = clusters.upsample_positions(clusters.mesh.vertices @ rotation + 1)
    assert np.abs(moved - (corners @ rotation + 1)).max() < 1e-6


@pytest.mark.parametrize(
    "prompt", ["a long-sleeved t-shirt", "straight trousers", "a midi dress with short sleeves"]
)
def test_t_posed_garment_in_centimetres_is_fitted_like_the_original(generator, prompt):
    original, characters = generator.generate(prompt), create_test_characters()
    posed = backend.Wearer(characters["t-pose"]).fit(original.mesh, drape=False).mesh
    z_up = 100 * posed.vertices[:, [0, 2, 1]] * (1, -1, 1) + (500, 0, -30)
    wearer = backend.Wearer(characters["heavy"])
    fitted = backend.fit_own_garment(Mesh(z_up, posed.faces), wearer)
    expected = wearer.fit(original.mesh, drape=False).mesh
    assert np.array_equal(fitted.mesh.faces, posed.faces) and not fitted.faults
    assert compute_skin_distances(wearer.character, fitted.mesh).min() > 0
    assert np.median(np.sqrt(igl.point_mesh_squared_distance(fitted.mesh.vertices, *expected)[0])) < 0.015
    assert fitted.mesh.vertices[:, 1].max() == pytest.approx(expected.vertices[:, 1].max(), abs=0.05)


def test_garment_that_was_modelled_on_the_character_stays_where_it_is(generator):
    mesh = generator.generate("a t-shirt").mesh
    sunken = Mesh(mesh.vertices - 0.004 * compute_vertex_normals(mesh), mesh.faces)
    fitted = backend.fit_own_garment(sunken, backend.Wearer(create_mannequin_character()))
    assert not fitted.faults and np.abs(fitted.mesh.vertices - mesh.vertices).mean() < 0.003


def test_other_object_is_refused():
    cross = trimesh.util.concatenate([trimesh.creation.box(0.1 + 3 * axis) for axis in np.eye(3)])
    with pytest.raises(backend.SurfdError, match="resembles no garment"):
        backend.fit_own_garment(
            Mesh(cross.vertices, cross.faces), backend.Wearer(create_mannequin_character())
        )


def test_obj_keeps_every_line_but_its_positions_and_normals(body, tmp_path):
    source = write_quad_skirt(tmp_path / "skirt.obj")
    (tmp_path / "out").mkdir()
    fit(source, body, output := tmp_path / "out/fitted.obj")
    before, after = (
        [line for line in path.read_text().splitlines() if line.split()[0] not in ("v", "mtllib")]
        for path in (source, output)
    )
    assert after == before and "mtllib ../skirt.mtl" in output.read_text()
    vertices = read_stored_vertices(output)
    assert len(vertices) == len(read_stored_vertices(source)) and 0.95 < vertices[:, 1].max() < 1.2
    with pytest.raises(backend.SurfdError, match="would lose the UVs"):
        fit(source, body, tmp_path / "fitted.stl")
    with pytest.raises(backend.SurfdError, match="would lose the UVs"):
        export([source], tmp_path / "game.glb")


def test_glb_keeps_its_materials_and_uvs_and_gets_a_skin(body, tmp_path):
    fit(write_quad_skirt(tmp_path / "skirt.obj"), body, tmp_path / "first.glb")
    fit(tmp_path / "first.glb", body, tmp_path / "second.glb", ease=0.02)
    document = pygltflib.GLTF2.load(tmp_path / "second.glb")
    assert {material.name for material in document.materials} == {"front", "back"}
    primitives = [primitive for mesh in document.meshes for primitive in mesh.primitives]
    assert all(None not in (each.attributes.TEXCOORD_0, each.attributes.JOINTS_0) for each in primitives)
    first, second = (read_surface(tmp_path / name, 10_000).vertices for name in ("first.glb", "second.glb"))
    assert np.ptp(second[:, 0]) - np.ptp(first[:, 0]) == pytest.approx(0.04, abs=0.015)


def test_scanned_garment_is_fitted_and_exported_with_its_skin(generator, body, tmp_path):
    points = sample_surface_points(generator.generate("a t-shirt").mesh, 3000, np.random.default_rng(0))
    backend.write_mesh(for_cloth(backend.reconstruct(100 * points).mesh), tmp_path / "scan.ply")
    fit(tmp_path / "scan.ply", body, tmp_path / "fitted.glb")
    export([tmp_path / "fitted.glb"], tmp_path / "game.glb", 1000, 256, body)
    shot = backend.read_animation(tmp_path / "game.glb")
    start, end = (shot.compute_vertices(seconds).mean(axis=0) for seconds in (0, 0.5))
    assert start == pytest.approx(points.mean(axis=0), abs=0.06)
    assert end[2] - start[2] == pytest.approx(WALK_SPEED / 2, abs=0.03)


def test_draco_file_gives_the_same_mesh(tmp_path):
    sphere = trimesh.creation.icosphere(2)
    (tmp_path / "draco.glb").write_bytes(trimesh.exchange.gltf.export_glb(sphere, extension_draco=True))
    assert b"KHR_draco" in (tmp_path / "draco.glb").read_bytes()
    mesh = read_surface(tmp_path / "draco.glb", 1000)
    assert trimesh.Trimesh(*mesh).volume == pytest.approx(sphere.volume, rel=1e-3)


def test_panels_and_button_stay_together_in_a_simulation(body, tmp_path):
    source = write_quad_skirt(tmp_path / "skirt.obj")
    simulate([source], body, tmp_path / "skirt.pc2", frames=24)
    rest = read_stored_vertices(source) / 100
    frames = np.fromfile(tmp_path / "skirt.pc2", "<f4", offset=32).reshape(24, len(rest), 3)
    assert (frames[-1] - frames[0]).mean(axis=0) == pytest.approx((0, 0, WALK_SPEED * 23 / 24), abs=0.05)
    first, second = trimesh.PointCloud(rest).kdtree.query_pairs(1e-4, output_type="ndarray").T
    assert len(first) > 20 and np.abs(frames[:, first] - frames[:, second]).max() < 0.001
    assert np.linalg.norm(frames[-1, :-4] - frames[-1, -1], axis=1).min() < 0.03
