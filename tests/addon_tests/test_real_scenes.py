"""An artist's own and edited garments, and linked characters."""

import bpy
import numpy as np
import pytest
from harness import ROOT, generate, list_garments, read_positions
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from tests.support.own_files import write_quad_skirt
from tests.support.rigging import animate_walk, create_rigged_character, get_evaluated_triangles


def create_character():
    return create_rigged_character(dict(np.load(ROOT / "backend/body/mannequin.npz")))


def measure_gaps(skin, obj):
    tree = BVHTree.FromPolygons(*(part.tolist() for part in get_evaluated_triangles([skin])))
    nearest = [(Vector(point), *tree.find_nearest(point)[:2]) for point in read_positions(obj)]
    return np.array([(point - closest).dot(normal) for point, closest, normal in nearest])


def read_uvs(obj, name):
    return [tuple(corner.vector) for corner in obj.data.uv_layers[name].uv]


def test_own_garment_is_fitted_baked_and_exported_with_its_data(settings, tmp_path):
    settings.character = armature = create_character()
    bpy.ops.wm.obj_import(filepath=str(write_quad_skirt(tmp_path / "skirt.obj")), use_split_objects=False)
    skirt, skin = bpy.context.view_layer.objects.active, bpy.data.objects["Skin"]
    skirt.vertex_groups.new(name="Mine").add([3], 0.5, "REPLACE")
    uvs, faces = read_uvs(skirt, "UVMap"), [face.vertices[:] for face in skirt.data.polygons]
    bpy.ops.surfd.fit()
    assert read_uvs(skirt, "UVMap") == uvs and [face.vertices[:] for face in skirt.data.polygons] == faces
    assert skirt.data.materials.keys() == ["back", "front"] and skirt.vertex_groups["Mine"].weight(3) == 0.5
    assert 0 < measure_gaps(skin, skirt).min() < 0.015 and not bpy.ops.surfd.remesh.poll()

    rest, bpy.context.scene.frame_end = read_positions(skirt), 16
    bpy.ops.surfd.export_game(filepath=str(tmp_path / "skirt.glb"))
    assert all(word in (tmp_path / "skirt.glb").read_bytes() for word in (b'"front"', b"JOINTS_0"))
    animate_walk(armature, 30, 1.72)
    bpy.ops.surfd.bake()
    bpy.context.scene.frame_set(16)
    assert (read_positions(skirt) - rest).mean(axis=0) == pytest.approx(armature.location, abs=0.06)
    assert (measure_gaps(skin, skirt) < -0.002).mean() < 0.01


@pytest.mark.parametrize("is_sculpted", [False, True])
def test_refit_keeps_the_artists_work(settings, is_sculpted):
    settings.character, settings.edge_length = create_character(), 0.02
    shirt = generate("a short-sleeved t-shirt")
    shirt.data.materials[0] = bpy.data.materials.new("Mine")
    shirt.data.uv_layers.new(name="Second")
    shirt.vertex_groups["Pin"].add([5], 0.37, "REPLACE")
    shirt.modifiers["Cloth"].settings.mass = 0.77
    for vertex in shirt.data.vertices:
        vertex.co.z -= is_sculpted * max(1.1 - vertex.co.z, 0)
    uvs, hem = read_uvs(shirt, "Second"), read_positions(shirt)[:, 2].min()
    settings.character = other = create_character()
    other.matrix_world = Matrix.Translation((2, 0, 0)) @ Matrix.Scale(1.1, 4)
    other.children[0].modifiers["Armature"].use_deform_preserve_volume = True
    bpy.context.view_layer.objects.active = shirt
    bpy.ops.surfd.fit()
    assert list_garments() == [shirt] and shirt.find_armature() == other and read_uvs(shirt, "Second") == uvs
    assert shirt.data.materials[0].name == "Mine" and shirt.modifiers["Armature"].use_deform_preserve_volume
    assert (shirt.vertex_groups["Pin"].weight(5), shirt.modifiers["Cloth"].settings.mass) == pytest.approx(
        (0.37, 0.77)
    )
    assert measure_gaps(next(child for child in other.children if child != shirt), shirt).min() > 0
    assert read_positions(shirt)[:, 2].min() == pytest.approx(1.1 * hem, abs=0.05)


def test_mannequin_is_hidden_when_its_last_garment_leaves(settings):
    generate("a mini skirt", edge_length=0.024)
    skirt, settings.character = bpy.context.view_layer.objects.active, create_character()
    bpy.context.view_layer.objects.active = skirt
    bpy.ops.surfd.fit()
    assert not settings.mannequin.visible_get() and settings.mannequin.hide_render
    settings.character = None
    assert generate("shorts").parent.visible_get()


def link_character(directory):
    """Return the collection of a character in another file."""
    collection = bpy.data.collections.new("Hero")
    for obj in (armature := create_character(), *armature.children):
        collection.objects.link(obj)
    bpy.data.libraries.write(str(directory / "hero.blend"), {collection})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(directory / "hero.blend"), link=True) as (_, linked):
        linked.collections = ["Hero"]
    return linked.collections[0]


@pytest.mark.parametrize("is_overridden", [False, True])
def test_cloth_rests_on_a_linked_character_after_reopening(tmp_path, is_overridden):
    collection, scene = link_character(tmp_path), bpy.context.scene
    scene.collection.children.link(collection)
    if is_overridden:
        collection = collection.override_hierarchy_create(
            scene, bpy.context.view_layer, do_fully_editable=True
        )
        scene.collection.children.unlink(collection.override_library.reference)
    scene.surfd.character = next(obj for obj in collection.objects if obj.type == "ARMATURE")
    name = generate("a short-sleeved t-shirt", edge_length=0.024).name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    shirt, skin = bpy.data.objects[name], bpy.context.scene.objects["Skin"]
    rest = measure_gaps(skin, shirt)
    bpy.context.view_layer.objects.active = shirt
    bpy.ops.surfd.add_lead_in()
    for frame in range(bpy.context.scene.frame_current, -10):
        bpy.context.scene.frame_set(frame)
    gaps = measure_gaps(skin, shirt)
    assert (
        not np.allclose(gaps, rest, atol=1e-3) and (gaps < 0).mean() < 0.005 and np.quantile(gaps, 0.1) < 0.01
    )
    assert sum(obj.type == "MESH" for obj in bpy.context.visible_objects) == 2


def test_collection_instance_is_refused_with_the_remedy(tmp_path):
    collection = link_character(tmp_path)
    bpy.context.scene.collection.objects.link(instance := bpy.data.objects.new("Hero", None))
    instance.instance_type, instance.instance_collection = "COLLECTION", collection
    bpy.context.view_layer.objects.active = instance
    instance.select_set(True)
    with pytest.raises(RuntimeError, match="Library Override"):
        generate("a dress")
    assert not list_garments()
