import bmesh
import bpy
import numpy as np
import pytest
from harness import get_job_runner, read_positions, tick_until, wait_until_idle

PLACE = np.array([400, -3, 1])


def add_tube_scan(count=4000):
    """Radius 0.2 and height 0.6 in the world, upright, under an unapplied transform."""
    angles, heights = np.random.default_rng(0).uniform((0, -3), (2 * np.pi, 3), (count, 2)).T
    mesh = bpy.data.meshes.new("Scan")
    mesh.from_pydata(np.column_stack([2 * np.cos(angles), heights, 2 * np.sin(angles)]).tolist(), [], [])
    scan = bpy.data.objects.new("Scan", mesh)
    scan.location, scan.scale, scan.rotation_euler = PLACE, (0.1,) * 3, (np.pi / 2, 0, 0)
    bpy.context.scene.collection.objects.link(scan)
    bpy.context.view_layer.objects.active = scan
    scan.select_set(True)
    return scan


@pytest.mark.parametrize("kind", ["MESH", "POINTCLOUD"])
def test_surface_lies_on_the_points_and_stays_open(kind):
    add_tube_scan()
    bpy.ops.object.convert(target=kind)
    assert bpy.context.view_layer.objects.active.type == kind
    assert bpy.ops.surfd.surface_from_points() == {"FINISHED"}
    surface = bpy.context.view_layer.objects.active
    x, y, z = (read_positions(surface) - PLACE).T
    assert np.hypot(x, y) == pytest.approx(0.2, abs=0.005)
    assert (z.min(), z.max()) == pytest.approx((-0.3, 0.3), abs=0.02)
    shape = bmesh.new()
    shape.from_mesh(surface.data)
    assert len(shape.verts) - len(shape.edges) + len(shape.faces) == 0
    assert not surface.modifiers


def test_for_cloth_it_hangs_from_its_top_edge():
    add_tube_scan()
    bpy.ops.surfd.surface_from_points(cloth=True)
    surface = bpy.context.view_layer.objects.active
    start = read_positions(surface)
    for frame in range(1, 5):
        bpy.context.scene.frame_set(frame)
    moved = np.linalg.norm(read_positions(surface) - start, axis=1)
    assert moved[start[:, 2].argmax()] < 1e-4 < moved.max() < 0.05


@pytest.mark.parametrize("kind", ["MESH", "POINTCLOUD"])
def test_colours_of_the_points_carry_over(kind):
    scan = add_tube_scan(1500)
    colours = np.where(read_positions(scan)[:, 2:] > PLACE[2], (1, 0, 0, 1), (0, 0.5, 0, 1))
    scan.data.color_attributes.new("Col", "FLOAT_COLOR", "POINT").data.foreach_set("color", colours.ravel())
    bpy.ops.object.convert(target=kind)
    bpy.ops.surfd.surface_from_points()
    surface = bpy.context.view_layer.objects.active
    colours = np.array([each.color for each in surface.data.color_attributes.active_color.data])
    heights = read_positions(surface)[:, 2] - PLACE[2]
    assert np.allclose(colours[heights > 0.06], (1, 0, 0, 1))
    assert np.allclose(colours[heights < -0.06], (0, 0.5, 0, 1))
    assert "VERTEX_COLOR" in {node.type for node in surface.active_material.node_tree.nodes}


def test_cancel_leaves_nothing_behind():
    scan = add_tube_scan(50_000)
    bpy.ops.surfd.surface_from_points(wait=False)
    tick_until(lambda: get_job_runner().progress.stage == "Fitting")
    bpy.ops.surfd.cancel()
    wait_until_idle()
    assert list(bpy.context.scene.objects) == [scan]


def test_three_points_are_rejected():
    add_tube_scan(3)
    with pytest.raises(RuntimeError, match="there are 3"):
        bpy.ops.surfd.surface_from_points()
