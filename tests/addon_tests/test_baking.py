"""Bakes by the backend's solver."""

import shutil

import bpy
import numpy as np
import pytest
from harness import (
    ROOT,
    generate,
    get_session,
    import_addon_module,
    read_positions,
    tick_until,
    wait_until_idle,
)

from tests.support.rigging import create_rigged_character

FRAME_COUNT = 12


@pytest.fixture
def armature(settings):
    """A character in centimetres that starts in mid-stride, moves by an NLA strip and turns."""
    armature = settings.character = create_rigged_character(
        dict(np.load(ROOT / "backend/body/mannequin.npz"))
    )
    armature.scale, thigh = (100, 100, 100), armature.pose.bones["thigh_l"]
    thigh.rotation_mode, bpy.context.scene.frame_end = "XYZ", FRAME_COUNT
    for frame, angle in ((1, -0.6), (FRAME_COUNT, 0.2)):
        thigh.rotation_euler.x, armature.location.y, armature.rotation_euler.z = angle, -4 * frame, frame / 20
        for owner, name in ((thigh, "rotation_euler"), (armature, "location"), (armature, "rotation_euler")):
            owner.keyframe_insert(name, frame=frame)
    animation = armature.animation_data
    animation.nla_tracks.new().strips.new("Stride", 1, animation.action)
    animation.action = None
    bpy.context.scene.frame_set(1)
    return armature


def read_frame(obj, frame, subframe=0.0):
    bpy.context.scene.frame_set(frame, subframe=subframe)
    return read_positions(obj)


def is_stale(obj):
    return import_addon_module("scene.bake").is_stale(bpy.context.scene, obj)


def test_bake_follows_the_character_and_survives_moving_the_file(armature, tmp_path):
    skirt = generate("a knee-length flared skirt")
    skirt.surfd.use_cloth = False
    skinned = read_frame(skirt, 8)
    assert bpy.ops.surfd.bake() == {"FINISHED"} and bpy.context.scene.frame_current == 8
    baked = read_frame(skirt, 8)
    distances = np.linalg.norm(baked - skinned, axis=1)
    assert distances[skinned[:, 2].argmax()] < 1.5 and 1 < distances.mean() < 15
    assert np.allclose(read_frame(skirt, 8, 0.5), (baked + read_frame(skirt, 9)) / 2, atol=0.5)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"), copy=True)
    name = skirt.name
    bpy.ops.wm.open_mainfile(filepath=str(shutil.move(tmp_path / "shot.blend", tmp_path / "moved.blend")))
    assert np.allclose(read_frame(bpy.data.objects[name], 8), baked) and not is_stale(bpy.data.objects[name])
    bpy.ops.wm.alembic_export(filepath=str(tmp_path / "shot.abc"), selected=True, as_background_job=False)
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.alembic_import(filepath=str(tmp_path / "shot.abc"), as_background_job=False)
    imported = next(obj for obj in bpy.data.objects if obj.type == "MESH")
    assert np.allclose(read_frame(imported, 8)[: len(baked)], baked, atol=0.01)


def test_bake_becomes_stale_and_keep_shape_reproduces_its_frame(armature):
    skirt = generate("a mini skirt", edge_length=0.02)
    bpy.ops.surfd.bake()
    baked = read_frame(skirt, 3)
    bpy.ops.surfd.set_detail(detail="belt")
    assert not is_stale(skirt) and np.allclose(read_frame(skirt, 3), baked)
    bpy.ops.surfd.keep_shape()
    assert "Bake" not in skirt.modifiers and np.allclose(read_frame(skirt, 3), baked, atol=0.01)
    bpy.ops.surfd.bake()
    armature.animation_data.nla_tracks[0].strips[0].scale = 2
    assert is_stale(skirt)


def test_generating_runs_during_a_bake_and_cancel_keeps_its_frames(armature):
    skirt, bakes = generate("a mini skirt", edge_length=0.02), get_session().scheduler.bakes
    bpy.context.scene.frame_end = 2000
    bpy.ops.surfd.bake(wait=False)
    tick_until(lambda: bakes.progress.fraction > 0)
    bpy.ops.surfd.generate(prompt="a t-shirt", wait=False)
    tick_until(lambda: not get_session().scheduler.jobs.is_busy)
    assert "T-shirt" in bpy.data.objects and bakes.is_busy
    bpy.ops.surfd.cancel_bake()
    wait_until_idle()
    assert is_stale(skirt) and "8" in import_addon_module("scene.bake").find_bake(skirt).attributes
    bpy.ops.surfd.delete_bake()
    assert "Bake" not in skirt.modifiers and skirt.surfd.use_cloth


def test_lead_in_starts_blenders_cloth_from_the_rest_shape(armature):
    skirt, skin = generate("a mini skirt", edge_length=0.024), bpy.data.objects["Skin"]
    posed = read_frame(skin, 1)
    bpy.ops.surfd.add_lead_in()
    assert bpy.context.scene.frame_current == skirt.modifiers["Cloth"].point_cache.frame_start < -20
    rest = [skirt.matrix_world @ vertex.co for vertex in skirt.data.vertices]
    assert np.allclose(read_positions(skirt), rest, atol=0.01) and np.allclose(read_frame(skin, 1), posed)
