from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import pytest
from harness import generate, get_session, import_addon_module, list_garments, read_positions, wait_until_idle

EDITS: dict[str, Callable[[bpy.types.Object], object]] = {
    "vertex": lambda obj: setattr(obj.data.vertices[7].co, "x", 1.0),
    "normals": lambda obj: obj.data.flip_normals(),
    "weight": lambda obj: obj.vertex_groups[0].add([0], 0.123, "REPLACE"),
    "uv": lambda obj: obj.data.uv_layers.new(),
    "shape key": lambda obj: obj.shape_key_add(),
    "seam": lambda obj: setattr(obj.data.edges[0], "use_seam", True),
}


def latent(obj: bpy.types.Object) -> np.ndarray:
    return np.array(import_addon_module("scene.garment").read_latent(obj))


def test_variations_show_thumbnails_and_insert_by_index() -> None:
    bpy.ops.surfd.variations(prompt="a skirt", seed=10, count=2)
    pictures = get_session().previews
    first, second = (
        pictures.find_image(import_addon_module("previews").get_variation_key(index)).image_pixels[:]
        for index in range(2)
    )
    assert any(first) and first != second and not bpy.context.scene.objects
    bpy.ops.surfd.insert_variation(index=0)
    bpy.ops.surfd.insert_variation(index=1, replace=True)
    (chosen,) = list_garments()
    assert np.array_equal(read_positions(chosen), read_positions(generate(seed=11)))
    with pytest.raises(RuntimeError, match="no variation 2"):
        bpy.ops.surfd.insert_variation(index=2)


def test_shape_without_pins_gets_no_mannequin_and_no_cloth(monkeypatch: pytest.MonkeyPatch) -> None:
    module = import_addon_module("scene.garment")
    parse_result = module.parse_result

    def parse_without_pins(parameters, arrays):
        return parse_result(parameters, {name: array for name, array in arrays.items() if name != "pins"})

    monkeypatch.setattr(module, "parse_result", parse_without_pins)
    bpy.context.scene.cursor.location.x = 3
    bpy.ops.surfd.generate(prompt="a skirt")
    (shape,) = bpy.context.scene.objects
    assert shape.location.x == 3 and not shape.modifiers and not shape.vertex_groups


def test_reopened_garment_can_be_varied_remeshed_and_regenerated(tmp_path: Path) -> None:
    generate("a long skirt", seed=2, category="skirt")
    bpy.ops.surfd.generate(prompt="trousers", seed=0, category="ANY")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    skirt = bpy.context.view_layer.objects.active = bpy.data.objects["Skirt"]
    original = read_positions(skirt)

    bpy.ops.surfd.remesh(edge_length=0.024)
    assert len(read_positions(skirt)) == pytest.approx(len(original) / 4, rel=0.25)
    assert np.allclose(np.ptp(read_positions(skirt), axis=0), np.ptp(original, axis=0), atol=0.03)

    bpy.ops.surfd.recall()
    bpy.ops.surfd.regenerate(edge_length=0.012)
    assert np.array_equal(read_positions(skirt), original) and len(list_garments()) == 2

    distances = []
    for strength in (0.1, 0.9):
        bpy.context.view_layer.objects.active = skirt
        bpy.ops.surfd.more_like_this(strength=strength, count=1, seed=8)
        bpy.ops.surfd.insert_variation()
        distances.append(np.linalg.norm(latent(bpy.context.active_object) - latent(skirt)))
    assert 0 < distances[0] < distances[1]


def test_blend_slider_updates_one_garment_to_its_last_value(settings: Any) -> None:
    short, long = generate("a short skirt"), generate("a long skirt", seed=1)
    settings.blend_from, settings.blend_to = short, long
    bpy.ops.surfd.blend(blend_amount=0.1)
    result = settings.blend_result

    def nearest() -> bpy.types.Object:
        return min((short, long), key=lambda end: float(np.linalg.norm(latent(end) - latent(result))))

    assert nearest() == short
    for amount in (0.2, 0.4, 0.9):
        settings.blend_amount = amount
    wait_until_idle()
    assert nearest() == long and len(list_garments()) == 3 and short.hide_get()


def test_blend_needs_two_garments() -> None:
    with pytest.raises(RuntimeError, match="two different garments"):
        bpy.ops.surfd.blend()


def test_regenerate_keeps_transform_materials_and_modifiers() -> None:
    skirt = generate()
    skirt.name, skirt.location.x = "Costume", 0.5
    skirt.data.materials[0] = velvet = bpy.data.materials.new("Velvet")
    skirt.modifiers["Cloth"].settings.mass = 2
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="INVERT")
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.surfd.regenerate(seed=1)
    assert list_garments() == [skirt] and (skirt.name, skirt.location.x, skirt.surfd.seed) == (
        "Costume",
        0.5,
        1,
    )
    assert skirt.active_material == velvet and skirt.modifiers["Cloth"].settings.mass == 2
    assert skirt.vertex_groups.keys() == ["Pin", "Waist", "Hem"]
    assert skirt.modifiers["Cloth"].settings.vertex_group_mass == "Pin"
    assert len(bpy.data.meshes) == 3  # the mannequin, the cloth and its details


def test_edit_made_even_during_the_job_is_never_overwritten() -> None:
    bpy.ops.surfd.variations(prompt="a skirt", count=1)
    for count, (name, edit) in enumerate(EDITS.items(), 1):
        bpy.ops.surfd.insert_variation()
        edited = bpy.context.active_object
        mesh = edited.data
        bpy.ops.surfd.insert_variation(replace=True, wait=False)
        edit(edited)
        wait_until_idle()
        assert edited.data == mesh and len(list_garments()) == 2 * count, name


def test_garment_from_another_model_or_release_reports_an_error() -> None:
    record = generate().surfd
    for field, value, message in (
        ("model_id", "other", "made by model other"),
        ("version", 99, "newer Surf-D"),
    ):
        setattr(record, field, value)
        with pytest.raises(RuntimeError, match=message):
            bpy.ops.surfd.remesh()
