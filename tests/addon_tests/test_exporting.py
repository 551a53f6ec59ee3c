"""Game meshes, skin masks and sewing patterns."""

from xml.etree import ElementTree

import bpy
import numpy as np
import pytest
from harness import ROOT, generate, read_positions

from tests.support.rigging import create_rigged_character


@pytest.fixture
def skin(settings):
    settings.character = create_rigged_character(dict(np.load(ROOT / "backend/body/mannequin.npz")))
    settings.edge_length = 0.02
    return bpy.data.objects["Skin"]


@pytest.mark.parametrize("suffix", ["glb", "fbx"])
def test_game_mesh_keeps_its_budget_skin_shape_keys_and_animation(skin, tmp_path, suffix):
    generate("shorts and a t-shirt")
    skin.shape_key_add(name="Basis")
    wide = skin.shape_key_add(name="Wide")
    wide.value = 0
    wide.data.foreach_set("co", (read_positions(skin) * (1.2, 1, 1)).ravel())
    pelvis = skin.parent.pose.bones["pelvis"]
    for frame in (1, 11):
        pelvis.location.x = (frame - 1) / 10
        pelvis.keyframe_insert("location", frame=frame)
    bpy.context.scene.frame_end = 11
    bpy.context.scene.frame_set(1)
    bpy.ops.surfd.export_game(filepath=str(tmp_path / f"outfit.{suffix}"), triangles=2000)
    game = bpy.data.objects["Outfit Game"]
    assert np.mean([len(face.vertices) == 4 for face in game.data.polygons]) > 0.9
    game.hide_set(False)
    width, wide.value = np.ptp(read_positions(game)[:, 0]), 1
    assert np.ptp(read_positions(game)[:, 0]) == pytest.approx(1.2 * width, rel=0.04)
    if suffix == "glb":
        assert b"occlusionTexture" in (tmp_path / "outfit.glb").read_bytes()
        bpy.ops.import_scene.gltf(filepath=str(tmp_path / "outfit.glb"))  # beside the game mesh's node group

    bpy.ops.wm.read_homefile(use_empty=True)
    getattr(bpy.ops.import_scene, {"glb": "gltf"}.get(suffix, suffix))(
        filepath=str(tmp_path / f"outfit.{suffix}")
    )
    (imported,) = [obj for obj in bpy.data.objects if obj.find_armature()]
    assert len(imported.data.loop_triangles) == pytest.approx(2000, rel=0.05)
    assert len(imported.data.materials) == 1 and "Wide" in imported.data.shape_keys.key_blocks
    start = read_positions(imported)
    bpy.context.scene.frame_set(13)
    assert (read_positions(imported) - start).mean(axis=0) == pytest.approx((1, 0, 0), abs=0.02)


def test_mask_hides_only_covered_skin_and_is_removed_for_the_next_fit(skin):
    generate("straight jeans")
    heights = read_positions(skin)[:, 2]
    bpy.ops.surfd.mask_skin()
    visible = read_positions(skin)[:, 2]
    assert not ((visible > 0.35) & (visible < 0.7)).any() and (visible > 1.15).sum() == (heights > 1.15).sum()
    generate("a t-shirt")
    assert len(read_positions(skin)) == len(heights)


def test_pattern_is_in_metres_whatever_the_scene_unit(skin, tmp_path):
    def measure_sheet():
        generate("a pencil skirt")
        bpy.ops.surfd.export_pattern(filepath=str(tmp_path / "skirt.svg"))
        bpy.data.objects.remove(bpy.context.view_layer.objects.active)
        return float(ElementTree.parse(tmp_path / "skirt.svg").getroot().get("height").removesuffix("mm"))

    expected = measure_sheet()
    skin.parent.scale, bpy.context.scene.unit_settings.scale_length = (100, 100, 100), 0.01
    assert measure_sheet() == pytest.approx(expected, rel=0.02)


def test_levels_and_bone_chains_leave_the_artists_rig_unchanged(skin, tmp_path):
    generate("an a-line midi skirt")
    bone_count = len(skin.parent.data.bones)
    bpy.ops.surfd.export_game(
        filepath=str(tmp_path / "skirt.glb"), triangles=2000, levels=2, bone_chains=True
    )
    assert (
        len(skin.parent.data.bones) == bone_count
        and b"VRMC_springBone" in (tmp_path / "skirt.glb").read_bytes()
    )
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "skirt.glb"))
    fine, coarse = (bpy.data.objects[f"Skirt Game_LOD{level}"] for level in (0, 1))
    assert [len(obj.data.polygons) for obj in (fine, coarse)] == pytest.approx([2000, 1000], rel=0.05)
    rest = read_positions(coarse)
    coarse.find_armature().pose.bones["skirt_0_0"].location.x = 0.2
    distances = np.linalg.norm(read_positions(coarse) - rest, axis=1)
    assert distances.max() > 0.02 and distances[rest[:, 1] > 0.05].max() < 1e-3


def test_mask_hides_an_inner_layer_in_the_scene_and_in_the_export(skin, tmp_path):
    shirt, _ = generate("a t-shirt"), generate("a closed knee-length coat")
    bpy.ops.surfd.mask_skin()
    assert "Surf-D Covered" in shirt.modifiers
    bpy.ops.surfd.export_game(filepath=str(tmp_path / "outfit.glb"), triangles=3000)
    assert len(bpy.data.objects["Outfit Game"].data.loop_triangles) < 2750
    bpy.ops.surfd.mask_skin(enabled=False)
    assert "Surf-D Covered" not in {*shirt.modifiers.keys(), *skin.modifiers.keys()}
