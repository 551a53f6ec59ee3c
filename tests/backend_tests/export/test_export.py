"""Game meshes and sewing patterns."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pygltflib
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

import backend
from backend.cli.export import export, pattern
from backend.cli.generate import generate
from backend.export.planar import pair_triangles, triangulate_points
from backend.export.quads import build_quad_mesh
from backend.geometry.mesh import compute_face_areas
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import find_boundary_loops, is_manifold, is_wound_consistently
from tests.support.animation import WALK_SPEED, write_walking_mannequin


@pytest.fixture(
    scope="module",
    params=["a red long-sleeved shirt", "jeans", "a flared dress", "a colour block sweatshirt"],
)
def garment(request, generator):
    return backend.complete_garment(generator.generate(request.param))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.3, 1), min_size=5, max_size=30), st.floats(0.05, 0.3))
def test_triangles_and_quads_cover_a_concave_outline_once(radii, spacing):
    outline = (radii * np.exp(2j * np.pi * np.arange(len(radii)) / len(radii))).view(float).reshape(-1, 2)
    shape, grid = shapely.Polygon(outline), np.mgrid[-1:1:spacing, -1:1:spacing].reshape(2, -1).T
    points, faces = triangulate_points(outline, grid[shapely.contains_xy(shape.buffer(-0.02), grid)])
    polygons = [shapely.Polygon(points[face]) for group in pair_triangles(points, faces) for face in group]
    assert sum(each.area for each in polygons) == pytest.approx(shape.area, rel=1e-4)
    assert all(each.exterior.is_ccw for each in polygons)


@pytest.mark.parametrize("budget", [500, 3000, 20_000])
def test_quad_mesh_meets_its_budget_with_every_opening(garment, budget):
    mesh, quad_count, *_ = build_quad_mesh(garment, budget)
    assert len(mesh.faces) == pytest.approx(budget, rel=0.05)
    assert (
        is_manifold(mesh)
        and is_wound_consistently(mesh)
        and len(find_boundary_loops(mesh)) == garment.openings
    )
    if budget >= 3000:
        assert quad_count / (len(mesh.faces) - quad_count) >= 0.9
        assert ClosestPointQuery(*mesh)(garment.mesh.vertices)[0].mean() < 0.003


def test_mesh_without_a_pattern_gets_quads_too(garment):
    bare = backend.complete_garment(backend.GarmentAsset(garment.mesh, garment.pins))
    game = backend.build_game_mesh([bare], 3000, 256)
    assert len(game.mesh.faces) == pytest.approx(3000, rel=0.05) and game.quad_count > 1200


def test_atlas_holds_each_garments_colour_and_details(generator):
    prompts = ["green shorts", 'a red t-shirt with "MMM" in blue']
    game = backend.build_game_mesh(backend.complete_outfit(map(generator.generate, prompts)), 2000, 512)
    atlas = np.asarray(Image.open(io.BytesIO(game.material.textures["colour"].content)))
    columns, rows = (512 * (game.uvs.mean(axis=1) * (1, -1) + (0, 1))).astype(int).T
    channels, (x, y, z) = (
        atlas[rows, columns].argmax(axis=1),
        game.mesh.vertices[game.mesh.faces].mean(axis=1).T,
    )
    assert (channels[y < 0.78] == 1).all() and (channels[(y > 1.15) & (z < 0)] == 0).all()
    assert 0.05 < (channels[(np.abs(x) < 0.1) & (np.abs(y - 1.26) < 0.05) & (z > 0.05)] == 2).mean() < 0.9


def test_exported_glb_plays_the_characters_animation(tmp_path):
    body = write_walking_mannequin(tmp_path / "body.glb")
    generate(tmp_path / "skirt.glb", "a mini skirt", body=body, edge_length=0.02)
    export([tmp_path / "skirt.glb"], tmp_path / "game.glb", 1000, 256, body)
    animation = backend.read_animation(tmp_path / "game.glb")
    shift = (animation.compute_vertices(1) - animation.compute_vertices(0)).mean(axis=0)
    assert shift == pytest.approx((0, 0, WALK_SPEED), abs=0.01)


def test_levels_of_detail_halve_the_triangles_and_share_the_atlas(garment):
    game = backend.build_game_mesh([garment], 4000, 256, level_count=3)
    assert [len(level.mesh.faces) for level in (game, *game.levels)] == pytest.approx(
        [4000, 2000, 1000], rel=0.05
    )
    fine, coarse = game, game.levels[-1]
    nearest = KDTree(fine.uvs.mean(axis=1)).query(coarse.uvs.mean(axis=1))[1]
    centres = [each.mesh.vertices[each.mesh.faces].mean(axis=1) for each in (fine, coarse)]
    assert np.quantile(np.linalg.norm(centres[0][nearest] - centres[1], axis=1), 0.95) < 0.03
    with pytest.raises(backend.SurfdError, match="level count"):
        backend.build_game_mesh([garment], 900, level_count=2)


def test_covered_cloth_is_left_out_on_request(generator):
    outfit = backend.complete_outfit(map(generator.generate, ["a t-shirt", "a closed knee-length coat"]))
    whole, trimmed = (backend.build_game_mesh(outfit, 4000, 256, hide_covered=flag) for flag in (False, True))
    inner_counts = [(game.interpolation.indices < len(outfit[0].pins)).sum() for game in (whole, trimmed)]
    assert 0 < inner_counts[1] < 0.6 * inner_counts[0]
    assert whole.interpolation.nnz - inner_counts[0] == trimmed.interpolation.nnz - inner_counts[1]


def reverse_nodes(path):
    """List children before their parents, as Blender's exporter does."""
    document = pygltflib.GLTF2.load(path)
    last = len(document.nodes) - 1
    document.nodes.reverse()
    for indices in (
        document.scenes[0].nodes,
        document.skins[0].joints,
        *(node.children for node in document.nodes),
    ):
        indices[:] = [last - index for index in indices]
    document.animations = []
    document.save_binary(path)


def test_bone_chains_carry_the_hem_and_are_written_as_spring_bones(tmp_path):
    body = write_walking_mannequin(tmp_path / "body.glb", scale=2)
    reverse_nodes(body)
    generate(tmp_path / "skirt.glb", "an a-line midi skirt", body=body, edge_length=0.02)
    export([tmp_path / "skirt.glb"], tmp_path / "game.glb", 1000, 256, body, bone_chains=True)
    skirt, document = (
        backend.read_character(tmp_path / "game.glb"),
        pygltflib.GLTF2.load(tmp_path / "game.glb"),
    )
    on_chains = skirt.rig.weights @ np.char.startswith(skirt.rig.bones, "skirt_")
    heights = skirt.mesh.vertices[:, 1] / 2
    assert on_chains[heights < 0.7].min() > 0.99 and on_chains[heights > 0.97].max() < 0.01
    parents = {
        node.name
        for node in document.nodes
        for child in node.children
        if document.nodes[child].name == "skirt_0_0"
    }
    assert parents == {"thigh_l"}
    extension = document.extensions["VRMC_springBone"]
    assert [len(spring["joints"]) for spring in extension["springs"]] == [4] * 8
    capsules = {
        document.nodes[each["node"]].name: each["shape"]["capsule"] for each in extension["colliders"]
    }
    assert capsules.keys() == {"thigh_l", "thigh_r", "calf_l", "calf_r"}
    assert 0.1 < capsules["thigh_l"]["radius"] < 0.2 and capsules["thigh_l"]["tail"][1] < -0.6


def test_obj_holds_quads(tmp_path):
    generate(tmp_path / "skirt.obj", "a pencil skirt", triangles=1000)
    sizes = [
        len(line.split()) - 1 for line in (tmp_path / "skirt.obj").read_text().splitlines() if line[0] == "f"
    ]
    assert sum(sizes) - 2 * len(sizes) == pytest.approx(1000, rel=0.05) and sizes.count(4) > 450


def test_pattern_has_the_garments_area_and_matching_seams(garment):
    drafted = backend.draft_pattern(replace(garment, details=None), 0.015)
    area = sum(shapely.Polygon(piece.outline).area for piece in drafted.pieces)
    assert area == pytest.approx(compute_face_areas(garment.mesh).sum(), rel=0.02)
    for number in drafted.seams:
        first, second = (
            edge.length for piece in drafted.pieces for edge in piece.edges if edge.seam == number
        )
        assert abs(first - second) < 0.002
    for piece in drafted.pieces:
        cut_line = shapely.LineString(drafted.compute_cut_line(piece))
        assert cut_line.distance(shapely.Polygon(piece.outline)) == pytest.approx(0.015, abs=0.001)


def test_pattern_files_are_at_true_scale(generator, tmp_path):
    shirt = backend.complete_garment(generator.generate("a long-sleeved shirt"))
    backend.write_garment(shirt, tmp_path / "shirt.glb")
    for name, paper in (("a.svg", "a4"), ("a.dxf", "a4"), ("a4.pdf", "a4"), ("a0.pdf", "A0")):
        pattern(tmp_path / "shirt.glb", tmp_path / name, paper)
    pieces = backend.draft_pattern(shirt).pieces
    assert {"bodice front", "sleeve left", "collar", "patch pocket"} <= {piece.name for piece in pieces}
    expected = pytest.approx([1e6 * shapely.Polygon(piece.outline).area for piece in pieces], rel=0.01)
    root = ElementTree.parse(tmp_path / "a.svg").getroot()
    lines = [line.get("points").replace(",", " ").split() for line in root.iterfind(".//*[@class='sew']")]
    assert [shapely.Polygon(np.array(line, float).reshape(-1, 2)).area for line in lines[:-1]] == expected
    assert root.get("viewBox").split()[2] + "mm" == root.get("width")
    outlines = [
        line for block in ezdxf.readfile(tmp_path / "a.dxf").blocks for line in block.query("*[layer=='14']")
    ]
    assert [shapely.Polygon([point.xyz for point in line.points()]).area for line in outlines] == expected
    assert b"595.28 841.89" in (tmp_path / "a4.pdf").read_bytes()
    assert b"2383.94 3370.39" in (tmp_path / "a0.pdf").read_bytes()


def test_outline_with_a_small_loop_is_triangulated():
    outline = np.array(
        [(0, 0), (0.55, 0), (0.5, -0.05), (0.45, 0.02), (1, 0), (1, 1), (0.5, 1), (0, 1)], float
    )
    points, faces = triangulate_points(outline, np.array([(0.5, 0.5)]))
    assert len(faces) == len(outline) and all(shapely.LinearRing(points[face]).is_ccw for face in faces)
