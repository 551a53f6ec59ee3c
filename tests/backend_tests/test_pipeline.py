"""The backend's main job, from a prompt to a finished file. CI also runs this on each Blender's Python."""

import io
from dataclasses import replace

import numpy as np
import pygltflib
import pytest
from PIL import Image

import backend
from backend.body.mannequin import body_field
from backend.cli.fit import fit
from backend.garment.binding import evaluate_binding
from backend.garment.soundness import faults
from backend.garment.thumbnail import render_thumbnail
from backend.geometry.mesh import compute_face_areas
from backend.geometry.proximity import ClosestPointQuery
from backend.io.meshes import read_garment
from backend.materials.material import PRINT_REPEAT, MaterialIndex
from backend.patterns.slots import PARTS


def compute_detail_points(garment):
    return evaluate_binding(garment.mesh, garment.details.anchors, garment.details.offsets)


@pytest.fixture(scope="module")
def shirt(generator):
    return backend.complete_garment(generator.generate("a long-sleeved red plaid shirt"))


@pytest.mark.parametrize(
    ("prompt", "parts", "panel_count", "opening_count"),
    [
        ("a short-sleeved t-shirt", {"bodice", "sleeve"}, 4, 4),
        ("a sleeveless crew-neck a-line dress", {"bodice", "skirt"}, 4, 4),
        ("straight jeans", {"leg"}, 4, 3),
        ("a pencil skirt", {"skirt"}, 2, 2),
    ],
)
def test_garment_is_divided_into_the_panels_of_its_category(
    generator, prompt, parts, panel_count, opening_count
):
    garment = backend.complete_garment(generator.generate(prompt))
    areas = compute_face_areas(garment.mesh)
    assert {PARTS[part] for part in garment.pattern.slots // 4} == parts
    assert garment.layout.islands.max() + 1 == panel_count
    assert areas[garment.layout.stretch < 0.1].sum() > 0.95 * areas.sum()
    assert faults(garment.mesh, opening_count, body_field(), 0.012) == []


def test_uvs_are_the_pattern_shifted_by_whole_print_repeats(shirt):
    repeats = (shirt.layout.uvs * shirt.layout.size - shirt.pattern.coordinates) / PRINT_REPEAT
    assert np.abs(repeats - repeats.round()).max() < 1e-4
    assert shirt.layout.uvs.min() > 0 and shirt.layout.uvs.max() < 1


def test_pattern_coordinates_survive_remeshing_and_fitting(generator, shirt):
    body = backend.load_mannequin().mesh
    wearer = backend.Wearer(backend.Character(backend.Mesh(body.vertices * (1.25, 1, 1.3), body.faces)))
    coarse = replace(
        generator.decode(shirt.latent, backend.MeshOptions(edge_length=0.018)), style=shirt.style
    )
    fitted = backend.complete_garment(coarse, wearer)
    centroids = fitted.canonical_vertices[fitted.mesh.faces].mean(axis=1)
    faces = ClosestPointQuery(*shirt.mesh)(centroids)[1]
    differences = (fitted.pattern.coordinates - shirt.pattern.coordinates[faces]).mean(axis=1)
    assert np.linalg.norm(np.median(differences, axis=0)) < 0.002
    assert np.quantile(np.linalg.norm(differences, axis=1), 0.9) < 0.01  # includes the size of a face


def test_thumbnail_of_a_coarse_draw_resembles_that_of_the_finished_garment(generator, shirt):
    coarse = generator.generate("a long-sleeved red plaid shirt", options=backend.MeshOptions(80, raw=True))
    draft, finished = (np.asarray(render_thumbnail(each, 96)) / 255 for each in (coarse, shirt))
    assert np.abs(draft - finished)[..., 3].mean() < 0.04
    draft, finished = (image[image[..., 3] == 1, :3] for image in (draft, finished))
    assert draft.mean(axis=0) == pytest.approx(finished.mean(axis=0), abs=0.04)
    assert draft.std(axis=0) == pytest.approx(finished.std(axis=0), abs=0.03)


def test_details_follow_a_rigid_motion_of_the_cloth(shirt):
    moved = replace(shirt, mesh=backend.Mesh(shirt.mesh.vertices[:, [2, 0, 1]] + 3, shirt.mesh.faces))
    assert np.allclose(compute_detail_points(moved), compute_detail_points(shirt)[:, [2, 0, 1]] + 3)


def test_buttons_lie_on_the_centre_front_outside_the_cloth(shirt):
    points = compute_detail_points(shirt)
    vertices = np.unique(shirt.details.faces[shirt.details.materials == MaterialIndex.BUTTON])
    on_trunk = points[vertices][np.abs(points[vertices, 0]) < 0.2]
    assert (
        np.abs(on_trunk[:, 0]).max() < 0.02 and on_trunk[:, 2].min() > 0.05 and np.ptp(on_trunk[:, 1]) > 0.2
    )
    assert shirt.details.offsets[vertices, 2].min() > 0


@pytest.mark.parametrize(
    ("prompt", "details"),
    [
        ("a long-sleeved shirt", "stitching ribbing collar cuffs buttons zip chest_pocket belt drawstrings"),
        (
            "a crew-neck dress",
            "polo_collar stand_collar peter_pan_collar hood_down half_placket sash bow ruffles",
        ),
        ("long trousers", "pockets cargo_pockets waistband belt"),
        ("a long open coat", "collar lapels shawl_lapels pockets double_breasted belt"),
    ],
)
def test_each_detail_adds_geometry(generator, prompt, details):
    garment = backend.complete_garment(generator.generate(prompt))

    def count_faces(*names):
        return len(
            backend.apply_style(garment, replace(garment.style, details=frozenset(names))).details.faces
        )

    baseline = count_faces("none")
    assert [name for name in details.split() if count_faces(name) == baseline] == []


def test_glb_holds_textures_and_details_and_fit_restores_them(shirt, tmp_path):
    backend.write_garment(shirt, tmp_path / "shirt.glb")
    backend.write_mesh(backend.load_mannequin().mesh, tmp_path / "body.glb")
    fit(tmp_path / "shirt.glb", tmp_path / "body.glb", tmp_path / "fitted.glb")
    assert len(read_garment(tmp_path / "shirt.glb").mesh.faces) == len(shirt.mesh.faces)
    for name in ("shirt.glb", "fitted.glb"):
        document = pygltflib.GLTF2.load_binary(tmp_path / name)
        assert [node.name for node in document.nodes] == ["cloth", "surfd_details"]
        assert "Button" in {material.name for material in document.materials}
        view = document.bufferViews[document.images[0].bufferView]
        image = Image.open(io.BytesIO(document.binary_blob()[view.byteOffset :][: view.byteLength]))
        red, green, blue = np.asarray(image).mean(axis=(0, 1))
        assert red > 2 * max(green, blue)


def test_glb_restores_the_pattern_and_the_pins(shirt, tmp_path):
    backend.write_garment(shirt, tmp_path / "shirt.glb")
    restored = read_garment(tmp_path / "shirt.glb")
    assert restored.style == shirt.style and np.array_equal(restored.mesh.faces, shirt.mesh.faces)
    assert np.array_equal(restored.pattern.seams, shirt.pattern.seams)
    assert np.allclose(restored.layout.uvs, shirt.layout.uvs, atol=1e-6) and np.allclose(
        restored.pins, shirt.pins
    )


def test_obj_has_a_group_for_each_panel(generator, tmp_path):
    backend.write_garment(generator.generate("straight jeans"), tmp_path / "jeans.obj")
    groups = [line for line in (tmp_path / "jeans.obj").read_text().splitlines() if line.startswith("g ")]
    assert groups == [f"g leg_{end}_{side}" for end in ("back", "front") for side in ("left", "right")]


def test_lettering_lies_on_the_chest_and_reads_from_left_to_right(generator):
    tee = backend.complete_garment(generator.generate('a crew-neck t-shirt with "HELLO"'))
    vertices = np.unique(tee.details.faces[tee.details.materials == MaterialIndex.GRAPHIC])
    points, uvs = compute_detail_points(tee)[vertices], tee.details.uvs[vertices]
    x, y, z = points[np.linalg.norm(uvs - 0.5, axis=1).argmin()]
    assert abs(x) < 0.015 and 1.15 < y < 1.35 and z > 0.08
    assert min(np.corrcoef(points[:, axis], uvs[:, axis])[0, 1] for axis in (0, 1)) > 0.9


@pytest.mark.parametrize(("prompt", "opening_count"), [("an open jacket", 3), ("a zipped jacket", 4)])
def test_fastened_jacket_is_one_closed_piece(generator, prompt, opening_count):
    jacket = generator.generate(prompt)
    assert (jacket.category, jacket.openings) == ("jacket", opening_count)


def test_lowered_hood_leaves_the_head_free(generator):
    hoodie = backend.complete_garment(generator.generate("a hoodie with the hood down"))
    assert max(hoodie.mesh.vertices[:, 1].max(), compute_detail_points(hoodie)[:, 1].max()) < 1.58
