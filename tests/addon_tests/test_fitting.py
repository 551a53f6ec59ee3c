"""Dressing the artist's character."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
import pytest
from harness import (
    ROOT,
    generate,
    get_job_runner,
    import_addon_module,
    list_garments,
    read_positions,
    tick_until,
)
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from tests.support.rigging import animate_walk, create_rigged_character, get_evaluated_triangles

COARSE = 0.024


@pytest.fixture
def armature(settings: Any) -> bpy.types.Object:
    with np.load(ROOT / "backend/body/mannequin.npz") as stored:
        settings.character = create_rigged_character(dict(stored))
    settings.edge_length = COARSE
    return settings.character


def heights_over(under: bpy.types.Object, obj: bpy.types.Object) -> np.ndarray:
    tree = BVHTree.FromPolygons(*(part.tolist() for part in get_evaluated_triangles([under])))
    nearest = [(Vector(point), *tree.find_nearest(point)[:2]) for point in read_positions(obj)]
    return np.array([(point - place).dot(normal) for point, place, normal in nearest])


def crossings(first: bpy.types.Object, second: bpy.types.Object) -> int:
    trees = [
        BVHTree.FromPolygons(*(part.tolist() for part in get_evaluated_triangles([obj])))
        for obj in (first, second)
    ]
    return len(trees[0].overlap(trees[1]))


def play(frames: int) -> None:
    for frame in range(1, frames + 1):
        bpy.context.scene.frame_set(frame)


def test_fit_leaves_a_posed_character_in_centimetres_unchanged(armature: Any) -> None:
    skin = armature.children[0]
    armature.matrix_world = (
        Matrix.Translation((300, -50, 20)) @ Matrix.Rotation(2, 4, "Z") @ Matrix.Scale(100, 4)
    )
    armature.pose.bones["upperarm_l"].matrix_basis = Matrix.Rotation(0.5, 4, "Z")
    before = read_positions(skin)

    sweater = generate("a sweater with long sleeves", category="sweater")

    assert np.array_equal(read_positions(skin), before) and armature.data.pose_position == "POSE"
    assert sweater.parent == armature and sweater.surfd.unit == pytest.approx(100, rel=0.01)
    heights = heights_over(skin, sweater)
    assert (heights > 0).mean() > 0.995 and np.median(heights) < 4
    assert {"Pin", "Neckline", "Cuffs", "Hem", "Armpits", "upperarm_l"} <= set(sweater.vertex_groups.keys())
    assert sweater.modifiers["Cloth"].collision_settings.vertex_group_self_collisions == "Armpits"
    assert any(edge.use_seam for edge in sweater.data.edges) and not get_job_runner().note


def test_modifiers_keep_their_order_and_the_garment_exports_skinned(armature: Any, tmp_path: Path) -> None:
    shirt = generate("", category="t-shirt")
    shirt.surfd.use_subdivision = shirt.surfd.use_solidify = True
    assert [modifier.type for modifier in shirt.modifiers] == [
        "ARMATURE",
        "CLOTH",
        "SOLIDIFY",
        "SUBSURF",
        "NODES",
    ]
    shirt.surfd.use_cloth = shirt.surfd.use_subdivision = shirt.surfd.use_solidify = False
    name, rest = shirt.name, read_positions(shirt)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "out.glb"))
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "out.fbx"))

    for load, file in ((bpy.ops.import_scene.gltf, "out.glb"), (bpy.ops.import_scene.fbx, "out.fbx")):
        bpy.ops.wm.read_homefile(use_empty=True)
        load(filepath=str(tmp_path / file))
        copy = bpy.data.objects[name]
        bones = {group.index for group in copy.vertex_groups if group.name in copy.find_armature().data.bones}
        weights = [[g.weight for g in v.groups if g.group in bones and g.weight] for v in copy.data.vertices]
        assert max(map(len, weights)) <= 4 and np.allclose([sum(row) for row in weights], 1, atol=0.02)
        imported = read_positions(copy)  # may include the details
        assert copy.data.uv_layers
        assert max(np.linalg.norm(imported - point, axis=1).min() for point in rest[::20]) < 1e-3


def test_removed_cloth_modifier_is_restored(armature: Any) -> None:
    def setup(modifier: Any) -> tuple:
        own, contacts = modifier.settings, modifier.collision_settings
        groups = own.vertex_group_mass, contacts.vertex_group_self_collisions
        return own.quality, own.tension_stiffness, *groups, set(contacts.collection.objects)

    shirt = generate("", category="t-shirt")
    before = setup(shirt.modifiers["Cloth"])
    shirt.modifiers.remove(shirt.modifiers["Cloth"])
    shirt.surfd.use_cloth = True
    assert setup(shirt.modifiers["Cloth"]) == before


def test_layer_order_is_independent_of_creation_order(armature: Any) -> None:
    jacket = generate("", category="jacket", edge_length=0.016)
    shirt = generate("a loose t-shirt", category="t-shirt")
    assert len(list_garments()) == 2 and bpy.context.active_object == shirt
    assert crossings(shirt, jacket) < 0.01 * len(jacket.data.polygons)
    assert np.median(heights_over(shirt, jacket)) > 0.003
    outer, inner = (obj.modifiers["Cloth"].collision_settings.collection.objects for obj in (jacket, shirt))
    assert shirt.name in outer and jacket.name not in inner and "Collision" in shirt.modifiers

    name = shirt.name
    bpy.ops.object.delete()
    assert name not in outer


def test_fit_moves_a_garment_to_the_character_and_applies_ease(armature: Any, settings: Any) -> None:
    armature.location.x, settings.character = 2, None
    armature.select_set(False)  # a selected rig would become the character
    top = generate("", category="tank")
    with pytest.raises(RuntimeError, match="No character is chosen"):
        bpy.ops.surfd.fit()
    settings.character = armature
    rooms = []
    for ease in (0, 0.03, 0):
        bpy.ops.surfd.fit(ease=ease)
        rooms.append(np.median(heights_over(bpy.data.objects["Skin"], top)))
    assert list_garments() == [top] and 0 < rooms[0] < rooms[1] - 0.01
    assert rooms[2] == pytest.approx(rooms[0], abs=0.002)


def test_joints_can_be_placed_where_none_are_found(armature: Any, settings: Any) -> None:
    skin = armature.children[0]
    bpy.data.objects.remove(armature)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 0.45), scale=(0.3, 0.02, 0.85))
    bpy.context.active_object.parent = settings.character = skin

    top = generate("", category="t-shirt")
    assert (
        not top.surfd.fitted
        and "no gap between them" in get_job_runner().note
        and "Place Joints" in get_job_runner().note
    )
    bpy.ops.surfd.place_joints()
    bpy.ops.surfd.fit()
    assert top.surfd.fitted and "Armature" not in top.modifiers
    assert heights_over(skin, top).min() > 0


def test_fabric_sets_physics_and_material_and_persists_across_seeds(settings: Any) -> None:
    skirt = generate("a red silk skirt", edge_length=COARSE)
    cloth = skirt.modifiers["Cloth"].settings
    silk = cloth.bending_stiffness, cloth.mass, skirt.active_material.roughness
    assert skirt.surfd.preset == "silk" and skirt.data.uv_layers
    skirt.surfd.preset = "denim"
    bpy.ops.surfd.regenerate(prompt="a red skirt", seed=1)
    assert np.greater((cloth.bending_stiffness, cloth.mass, skirt.active_material.roughness), silk).all()
    assert skirt.surfd.preset == "denim" and skirt.active_material.diffuse_color[0] > 0.3


def droop(fabric: str, edge: float, scale: float) -> float:
    """How far the end of a strip 0.12 long sinks, when it is held out level."""
    bpy.ops.wm.read_homefile(use_empty=True)
    cloth, scene = import_addon_module("scene.cloth"), bpy.context.scene
    bpy.ops.mesh.primitive_grid_add(x_subdivisions=round(0.168 / edge), y_subdivisions=round(0.048 / edge))
    strip = bpy.context.active_object
    strip.data.transform(Matrix.Diagonal((0.084 * scale, 0.024 * scale, 1, 1)))
    cloth.add_cloth(strip, scene)
    held = 1.0 * (read_positions(strip)[:, 0] < -0.0359 * scale)
    import_addon_module("scene.attributes").add_group(strip, cloth.PIN_GROUP, held)
    cloth.assign_groups(strip)
    cloth.tune_cloth(
        cloth.find_cloth(strip),
        import_addon_module("scene.fabrics").get_fabric(fabric),
        edge,
        scale,
        scene.gravity.length,
    )
    play(60)
    return -read_positions(strip)[:, 2].min() / scale


def test_fabric_drape_is_independent_of_density_and_scale() -> None:
    leather = droop("leather", 0.012, 1)
    assert 0.01 < leather < droop("denim", 0.012, 1) < droop("cotton", 0.012, 1)
    for edge, scale in ((0.006, 1), (0.024, 1), (0.012, 100)):
        assert droop("leather", edge, scale) == pytest.approx(leather, rel=0.25)


def test_drape_stores_the_rest_shape(armature: Any) -> None:
    shirt = generate("", category="t-shirt")
    shirt.surfd.use_subdivision = True
    rest = np.array([vertex.co for vertex in shirt.data.vertices])
    bpy.ops.surfd.drape(wait=False)
    tick_until(lambda: get_job_runner().progress.fraction > 0.1)
    bpy.ops.surfd.cancel()
    assert np.array_equal(rest, [vertex.co for vertex in shirt.data.vertices])

    bpy.ops.surfd.drape(drape_frames=8)
    fall = rest - [vertex.co for vertex in shirt.data.vertices]
    assert 0 < fall[:, 2].mean() < 0.03 and np.abs(fall).max() > 0.003
    assert bpy.context.scene.frame_current == 1 and armature.data.pose_position == "POSE"
    assert all(modifier.show_viewport for modifier in shirt.modifiers)
    assert import_addon_module("scene.garment").is_replaceable(shirt)


def test_sweater_follows_arms_that_come_down_from_a_t_pose(armature: Any) -> None:
    skin = armature.children[0]
    for side, sign in ("l", -1), ("r", 1):
        bone = armature.pose.bones[f"upperarm_{side}"]
        bone.matrix = Matrix.LocRotScale(
            bone.head, Matrix.Rotation(sign * np.pi / 4, 3, "Y") @ bone.matrix.to_3x3(), None
        )
    skin.data.vertices.foreach_set("co", read_positions(skin).ravel())
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.armature_apply()
    bpy.ops.object.mode_set(mode="OBJECT")
    assert np.ptp(read_positions(skin)[:, 0]) > 1.4

    sweater = generate("", category="sweater")
    edges, rest = np.array([edge.vertices for edge in sweater.data.edges]), read_positions(sweater)
    animate_walk(armature, 30, 1.72)
    play(30)
    before, after = (
        np.linalg.norm(np.diff(points[edges], axis=1), axis=2) for points in (rest, read_positions(sweater))
    )
    assert (np.abs(after / before - 1) < 0.15).mean() > 0.99
    assert (heights_over(skin, sweater) < 0).mean() < 0.005


def test_skirt_stays_on_a_walking_character(armature: Any) -> None:
    skirt = generate("a short flared skirt", category="skirt")
    rest = read_positions(skirt)
    animate_walk(armature, 30, 1.72)
    play(30)
    moved = (read_positions(skirt) - rest).mean(axis=0)
    assert np.allclose(moved, armature.location, atol=0.06) and armature.location.length > 0.5
    assert (heights_over(bpy.data.objects["Skin"], skirt) < 0).mean() < 0.005


def test_saving_during_a_drape_stores_the_pose_and_the_modifiers(armature, tmp_path):
    name, rig_name = generate("a t-shirt").name, armature.name
    bpy.ops.surfd.drape(wait=False)
    tick_until(lambda: armature.data.pose_position == "REST")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "draping.blend"))
    assert armature.data.pose_position == "REST"
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "draping.blend"))
    assert bpy.data.objects[rig_name].data.pose_position == "POSE"
    assert all(modifier.show_viewport for modifier in bpy.data.objects[name].modifiers)


def test_inner_garment_keeps_the_drape_of_an_outer_one(armature, settings):
    shirt = generate("a t-shirt")
    settings.drape_frames = 3
    bpy.ops.surfd.drape()
    draped = [vertex.co.copy() for vertex in shirt.data.vertices]
    generate("shorts")
    assert [
        vertex.co for vertex in shirt.data.vertices
    ] == draped and "keeps its drape" in get_job_runner().note


def test_first_garment_dresses_the_selected_rig(armature, settings):
    settings.character, bpy.context.view_layer.objects.active = None, armature
    armature.select_set(True)
    assert generate("a mini skirt").parent == settings.character == armature and settings.mannequin is None


def test_garment_keeps_its_character_and_a_duplicate_gets_its_own_colliders(armature, settings):
    skirt = generate("a mini skirt")
    with np.load(ROOT / "backend/body/mannequin.npz") as stored:
        settings.character = mirrored = create_rigged_character(dict(stored))
    mirrored.location.x, mirrored.scale.x = 2, -1
    bpy.context.view_layer.update()
    bpy.context.view_layer.objects.active = skirt
    bpy.ops.surfd.remesh()
    assert skirt.parent == armature
    bpy.context.scene.collection.objects.link(duplicate := skirt.copy())
    bpy.context.view_layer.objects.active = duplicate
    bpy.ops.surfd.fit()
    original, copied = (obj.modifiers["Cloth"].collision_settings.collection for obj in (skirt, duplicate))
    assert duplicate.parent == mirrored and original != copied
    culling = [{obj.parent: obj.collision.use_culling for obj in each.objects} for each in (original, copied)]
    assert culling == [{armature: True}, {mirrored: False}]
