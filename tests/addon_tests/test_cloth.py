"""Pressing Play must just work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import addon_utils
import bpy
import numpy as np
import pytest
from harness import HALF_SKIRT, MODULE, draw, generate, get_session, read_positions
from mathutils import Vector
from mathutils.bvhtree import BVHTree


def depths_inside(body: bpy.types.Object, points: np.ndarray) -> np.ndarray:
    tree = BVHTree.FromObject(body, bpy.context.evaluated_depsgraph_get())
    nearest = [(Vector(point), *tree.find_nearest(point)[:2]) for point in points]
    return np.array([(place - point).dot(normal) for point, place, normal in nearest])


def assert_stays_on(garment: bpy.types.Object, frames: int) -> None:
    rest = read_positions(garment)
    assert depths_inside(garment.parent, rest).max() < 0
    for frame in range(1, frames + 1):
        bpy.context.scene.frame_set(frame)
    worn = read_positions(garment)
    edges = np.array([edge.vertices for edge in garment.data.edges])
    before, after = (
        np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1) for points in (rest, worn)
    )
    assert np.isfinite(worn).all() and not np.allclose(worn, rest, atol=1e-3)
    assert np.percentile(after / before, 99) < 1.15
    assert worn[:, 2].max() == pytest.approx(rest[:, 2].max(), abs=0.02)
    assert np.linalg.norm(worn - rest, axis=1).mean() < 0.05
    assert (depths_inside(garment.parent, worn) > 0.002).mean() < 0.002


@pytest.mark.parametrize("prompt", ["a t-shirt", "a red knee-length flared dress"])
def test_prompted_garment_is_stable_for_30_frames(prompt: str) -> None:
    assert_stays_on(generate(prompt), 30)


def test_sketched_garment_is_stable_for_30_frames(settings: Any) -> None:
    settings.mirror = True
    draw(HALF_SKIRT)
    assert_stays_on(generate("", edge_length=0.016), 30)


def test_trousers_do_not_slide_in_100_frames() -> None:
    assert_stays_on(generate("long trousers", edge_length=0.024), 100)


@contextmanager
def without_addon() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(get_session(), "_backend", None)  # spares the warm backend
        addon_utils.disable(MODULE)
        try:
            yield
        finally:
            addon_utils.enable(MODULE)


def test_saved_file_simulates_and_renders_without_the_addon(tmp_path: Path) -> None:
    name = generate(edge_length=0.024).name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    with without_addon():
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
        assert_stays_on(bpy.data.objects[name], 5)
        scene = bpy.context.scene
        bpy.ops.object.camera_add(location=(0, -1, 0.85), rotation=(np.pi / 2, 0, 0))
        scene.camera = bpy.context.active_object
        bpy.ops.object.light_add(type="SUN", rotation=(np.pi / 2, 0, 0))
        scene.render.engine, scene.render.filepath = "CYCLES", str(tmp_path / "render.png")
        scene.render.resolution_x = scene.render.resolution_y = 16
        scene.cycles.samples, scene.cycles.use_denoising = 4, False
        bpy.ops.render.render(write_still=True)
        red, _, blue, _ = np.reshape(bpy.data.images.load(scene.render.filepath).pixels, (16, 16, 4))[8, 8]
        assert blue > red + 0.05
