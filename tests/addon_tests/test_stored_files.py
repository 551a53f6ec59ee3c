"""A .blend file of release 0.1.0 opens whole, and its garments still vary, blend and re-mesh."""

import json

import bpy
import pytest
from harness import ROOT, import_addon_module, list_garments

FIXTURE_DIRECTORY = ROOT / "tests/fixtures/v0_1_0"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "garments.json").read_bytes())


@pytest.fixture
def roles(preferences):
    bpy.ops.wm.open_mainfile(filepath=str(FIXTURE_DIRECTORY / "garments.blend"))
    return {role: bpy.data.objects[name] for role, name in EXPECTED["roles"].items()}


def assert_properties(group, expected):
    for name, value in expected.items():
        actual = getattr(group, name)
        assert getattr(actual, "name", actual) == value, name


def test_stored_settings_and_records_keep_their_values(roles):
    assert_properties(bpy.context.scene.surfd, EXPECTED["scene"]["surfd"])
    assert len(list_garments()) == 4
    for garment in list_garments():
        expected = EXPECTED["objects"][garment.name]
        assert_properties(garment.surfd, expected["surfd"])
        assert len(garment.data.vertices) == expected["vertex_count"]
        assert import_addon_module("scene.garment").is_replaceable(garment) != expected["is_edited"]


def test_garments_vary_blend_and_remesh(roles):
    bpy.context.scene.surfd.edge_length = 0.018
    for role in ("generated", "fitted", "edited"):
        garment, vertex_count = roles[role], len(roles[role].data.vertices)
        bpy.context.view_layer.objects.active = garment
        assert bpy.ops.surfd.remesh() == {"FINISHED"}
        assert (len(garment.data.vertices) > 1.5 * vertex_count) == (role != "edited")
    bpy.context.view_layer.objects.active = roles["generated"]
    assert bpy.ops.surfd.more_like_this() == bpy.ops.surfd.insert_variation(index=1) == {"FINISHED"}
    assert bpy.context.view_layer.objects.active.surfd.title == "Skirt"
    assert bpy.ops.surfd.blend() == {"FINISHED"}
    assert bpy.context.scene.surfd.blend_result.surfd.title == "Skirt"
