import json

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh
from backend.geometry.topology import find_boundary_loops, label_components
from training.corpus import Photo
from training.datasets.importing import import_objects
from training.datasets.preprocessing import (
    UP_AXIS_ROTATIONS,
    Up,
    is_orientable,
    read_clean_mesh,
)
from training.datasets.readers import list_items
from training.datasets.registration import register_to_mannequin
from training.metrics import compute_surface_distance
from training.synthetic.objects import build_objects
from training.tools.export_references import drape_references


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def listed(folder):
    return [
        (item.path.relative_to(folder).as_posix(), item.category, item.captions)
        for item in list_items(folder)
    ]


def test_deep_fashion(tmp_path):
    meshes = [f"filtered_registered_mesh/{name}/model_cleaned.obj" for name in ("10-1", "15-19")]
    write(
        tmp_path, dict.fromkeys(meshes, "") | {"garment_type_list.txt": "long_pants 3 15\r\n\r\ndress 10\r\n"}
    )
    assert listed(tmp_path) == [(meshes[0], "dress", ()), (meshes[1], "long_pants", ())]


def test_pix3d(tmp_path):
    model = "model/bed/IKEA/model.obj"
    records = [
        {"category": "bed", "model": model, "img": f"img/bed/{n}.jpg", "mask": f"mask/bed/{n}.png"}
        for n in (1, 2)
    ]
    write(tmp_path, {"pix3d.json": json.dumps(records)})
    assert listed(tmp_path) == [(model, "bed", ())]
    assert list_items(tmp_path)[0].photos[1] == Photo(tmp_path / "img/bed/2.jpg", tmp_path / "mask/bed/2.png")


def test_shapenet_with_text2shape(tmp_path):
    meshes = ["03001627/a1/model.obj", "04379243/b2/models/model_normalized.obj"]
    table = "id,modelId,description,category,topLevelSynsetId,subSynsetId\n"
    table += '1,a1,"red, tall\nchair",Chair,03001627,\n'
    write(tmp_path, dict.fromkeys(meshes, "") | {"captions.tablechair.csv": table})
    assert listed(tmp_path) == [(meshes[0], "chair", ("red, tall\nchair",)), (meshes[1], "table", ())]


def test_own_directory(tmp_path):
    names = [
        "Coats/Big_Duffel.OBJ",
        "Coats/mac.glb",
        "Coats/mac.PNG",
        "Coats/mac.mask.png",
        "Coats/._mac.glb",
        "loose.stl",
    ]
    write(tmp_path, dict.fromkeys(names, "") | {"Coats/mac.txt": "\ufeffa mac\r\n\r\nrainwear\r\n"})
    assert listed(tmp_path) == [
        (names[0], "coats", ("Big Duffel",)),
        (names[1], "coats", ("a mac", "rainwear")),
        ("loose.stl", "other", ("loose",)),
    ]
    assert list_items(tmp_path)[1].photos == (Photo(tmp_path / names[2], tmp_path / names[3]),)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    separator=st.sampled_from([",", ";", "\t", ", "]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "\ufeffFile,Caption\n", "Spring, 2027\n;;\n"]),
    name=st.sampled_from(["mac.obj", "MAC.OBJ", "coats\\mac.obj", '"coats/mac.obj"']),
    order=st.sampled_from(["{name}|{text}", "{text}|{name}", "7|{name}|{text}|2027", "7|{text}|{name}|"]),
)
def test_caption_table_format_variants(tmp_path_factory, separator, ending, title, name, order):
    folder = tmp_path_factory.mktemp("own")
    row = order.replace("|", separator).format(name=name, text='"écru; long, belted"')
    write(folder, {"coats/mac.obj": "", "Captions.csv": title + row + ending})
    assert listed(folder) == [("coats/mac.obj", "coats", ("écru; long, belted",))]


def test_row_number_is_not_taken_for_a_missing_caption(tmp_path):
    write(tmp_path, {"mac.obj": "", "parka.obj": "", "captions.csv": "7,mac.obj,\n8,parka.obj,hooded"})
    assert [item.captions for item in list_items(tmp_path)] == [("mac",), ("hooded",)]


def test_caption_table_in_another_encoding_is_named(tmp_path):
    write(tmp_path, {"mac.obj": "", "captions.csv": "mac.obj,écru".encode("cp1252")})
    with pytest.raises(SurfdError, match="not UTF-8"):
        list_items(tmp_path)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return build_objects(tmp_path_factory.mktemp("objects"), range(15), 0, 1)


def test_split_seams_flipped_faces_and_buttons_are_repaired(objects, tmp_path):
    shade = next(shape.mesh for shape in objects if shape.category == "lampshade")
    corners = shade.vertices[shade.faces]
    corners[::3] = corners[::3, ::-1]
    corners = np.concatenate([corners, trimesh.creation.icosphere(1, 0.03).triangles + (0, 0, 0.7)])
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(1000 * corners), process=False).export(
        tmp_path / "soup.stl"
    )
    mesh = read_clean_mesh(tmp_path / "soup.stl", is_garment_model=True)
    assert is_orientable(mesh)
    assert (len(mesh.faces), label_components(mesh).max(), len(find_boundary_loops(mesh))) == (
        len(shade.faces),
        0,
        2,
    )


def test_units_and_up_axes_are_normalized_and_invalid_files_skipped(objects, tmp_path, capsys):
    chairs = [shape.mesh for shape in objects if shape.category == "chair"]
    own, stage = tmp_path / "own", tmp_path / "stage"
    write(own, {"broken.glb": "no", "points.obj": "v 0 0 0\nv 1 0 0\n", "0.png": "no"})
    stage.mkdir()
    for number, chair in enumerate(chairs):
        trimesh.Trimesh(*chair).export(own / f"{number}.ply")
    trimesh.Trimesh(254 * chairs[0].vertices @ UP_AXIS_ROTATIONS[Up.Z].T + 99, chairs[0].faces).export(
        own / "z up.obj"
    )
    Image.linear_gradient("L").save(own / "1.jpg")
    shapes = {shape.captions[0]: shape for shape in import_objects(stage, list_items(own), Up.Y, 1)}
    assert sorted(shapes) == ["0", "1", "2", "3", "4", "z up"]
    assert compute_surface_distance(shapes["0"].mesh, shapes["z up"].mesh) < 1e-4
    assert (len(shapes["0"].photos), len(shapes["1"].photos)) == (0, 1)
    report = capsys.readouterr().out
    assert all(f"Skipped {own / name}" in report for name in ("broken.glb", "points.obj", "0.png"))


def test_garment_of_any_size_and_orientation_is_registered():
    truth = next(drape_references())[1]
    quarter_turn = np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]])
    askew = Mesh(37 * truth.vertices @ quarter_turn @ UP_AXIS_ROTATIONS[Up.Z].T + 5, truth.faces)
    assert compute_surface_distance(register_to_mannequin(askew, ["other"]), truth) < 0.003
