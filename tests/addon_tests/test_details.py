"""Textures and details in Blender."""

import bpy
import numpy as np
import pytest
from harness import generate, get_job_runner, list_garments, read_positions, wait_until_idle
from mathutils.bvhtree import BVHTree


def read_detail_positions(obj):
    mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([vertex.co for vertex in mesh.vertices])[len(obj.data.vertices) :]


def get_colour_image(obj):
    shader = obj.active_material.node_tree.nodes["Principled BSDF"]
    return shader.inputs["Base Color"].links[0].from_node.image


def test_details_follow_the_cloth_and_vanish_where_it_is_deleted():
    skirt = generate("a mini skirt with a belt", edge_length=0.02)
    cloth, details = read_positions(skirt), read_detail_positions(skirt)
    assert np.allclose(cloth, [vertex.co for vertex in skirt.data.vertices], atol=1e-5)
    assert np.abs(details.min(axis=0) - cloth.min(axis=0)).max() < 0.015
    skirt.surfd.use_cloth = False
    for vertex in skirt.data.vertices:
        vertex.co.x += 1
    skirt.data.update()
    assert np.allclose(read_detail_positions(skirt), details + (1, 0, 0), atol=1e-4)
    skirt.data.clear_geometry()
    skirt.data.from_pydata(cloth[::-1].tolist(), [], [])
    assert len(read_detail_positions(skirt)) == 0


def test_set_detail_and_restyle_keep_the_shape_and_leave_no_orphans():
    skirt = generate("a red mini skirt", edge_length=0.02)
    cloth, count = read_positions(skirt), len(read_detail_positions(skirt))
    bpy.ops.surfd.set_detail(detail="belt")
    assert len(read_detail_positions(skirt)) > count and "belt" in skirt.surfd.detail_names
    bpy.ops.surfd.restyle(prompt="green with white dots")
    red, green, _, _ = np.median(np.reshape(get_colour_image(skirt).pixels[:40000], (-1, 4)), axis=0)
    assert green > red and np.allclose(read_positions(skirt), cloth, atol=1e-5)
    collections = bpy.data.materials, bpy.data.images, bpy.data.meshes, bpy.data.node_groups, bpy.data.objects
    assert [block.name for blocks in collections for block in blocks if not block.users] == []


def test_preset_updates_the_textures_unless_the_material_was_edited():
    skirt = generate("a mini skirt", edge_length=0.02)
    cotton = get_colour_image(skirt).name
    skirt.surfd.preset = "denim"
    wait_until_idle()
    assert get_colour_image(skirt).name != cotton
    edited = skirt.active_material
    edited.node_tree.nodes["Principled BSDF"].inputs["Metallic"].default_value = 0.5
    bpy.ops.surfd.regenerate(seed=1)
    assert skirt.active_material == edited


def test_saved_file_keeps_packed_textures_and_details(tmp_path):
    name = generate("a striped mini skirt", edge_length=0.02).name
    details = read_detail_positions(bpy.data.objects[name])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "skirt.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "skirt.blend"))
    skirt = bpy.data.objects[name]
    assert get_colour_image(skirt).packed_file and get_colour_image(skirt).size[:] == (1024, 1024)
    assert np.allclose(read_detail_positions(skirt), details)
    bpy.ops.surfd.remesh()
    assert len([material for material in bpy.data.materials if material.name.startswith("Surf-D Cloth")]) == 1


def test_restyle_keeps_an_edited_mesh_and_prints_the_artwork(settings):
    tee = generate("a t-shirt", edge_length=0.02)
    tee.data.vertices[0].co.z += 0.01
    mesh = tee.data
    settings.artwork = bpy.data.images.new("Logo", 8, 8)
    settings.artwork.pixels = [0, 1, 0, 1] * 64
    bpy.ops.surfd.restyle(prompt="red")
    assert list_garments() == [tee] and tee.data == mesh
    assert get_colour_image(tee).pixels[:3] == pytest.approx([0, 1, 0], abs=0.02)
    settings.artwork_placement = "chest"
    bpy.ops.surfd.restyle()
    assert get_colour_image(tee).pixels[0] > 0.5 and "Surf-D Graphic" in bpy.data.materials


def test_outfit_is_layered_on_the_mannequin_and_names_what_it_ignored():
    generate("a longline t-shirt and a sequinned circle skirt and boots")
    skirt, tee = sorted(list_garments(), key=lambda obj: obj.name)
    assert skirt.surfd.ignored == "sequinned, boots" and "Ignored" in get_job_runner().note
    trees = [
        BVHTree.FromPolygons(read_positions(obj).tolist(), [face.vertices for face in obj.data.polygons])
        for obj in (skirt, tee)
    ]
    assert trees[0].overlap(trees[1]) == []
