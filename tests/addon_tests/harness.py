"""What the add-on's tests share. Timers never fire without a window, so these call them."""

import importlib
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bpy
import numpy as np

ROOT = Path(__file__).parents[2]
MODULE = "bl_ext.user_default.surfd"
TIMEOUT_SECONDS = 300

# (x, z) on the mannequin's left half, as seen from the front.
HALF_SKIRT = [[(0, 1.06), (0.14, 1.06), (0.2, 0.85), (0.3, 0.5), (0, 0.5)]]
HALF_TROUSERS = [[(0, 1.04), (0.15, 1.04), (0.2, 0.85), (0.27, 0.1), (0.11, 0.1), (0, 0.76)]]


def get_backend_python() -> str:
    return str(Path(os.environ["SURFD_TEST_PYTHON"]).absolute())


def install(archive: Path) -> None:
    bpy.ops.extensions.package_install_files(
        filepath=str(archive), repo="user_default", enable_on_install=True
    )


def import_addon_module(module: str) -> Any:
    return importlib.import_module(f"{MODULE}.{module}")


def get_session() -> Any:
    return import_addon_module("session").session


def get_job_runner() -> Any:
    return get_session().scheduler.jobs


def tick_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, (
            f"still at {get_job_runner().progress}, {get_job_runner().error!r}"
        )
        get_session().scheduler.run_tick()
        time.sleep(0.005)


def wait_until_idle() -> None:
    tick_until(lambda: get_session().scheduler.run_tick() is None)


def generate(prompt: str = "a skirt", **arguments: Any) -> bpy.types.Object:
    assert bpy.ops.surfd.generate(prompt=prompt, **arguments) == {"FINISHED"}
    return bpy.context.view_layer.objects.active


def list_garments() -> list[bpy.types.Object]:
    return [obj for obj in bpy.context.scene.objects if obj.surfd.version]


def read_positions(obj: bpy.types.Object) -> np.ndarray:
    """World coordinates, after modifiers, without the details."""
    seen = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    count = len(seen.data.vertices)
    if (details := obj.modifiers.get("Details")) and details.show_viewport:
        count -= len(details.node_group.nodes["Source"].inputs["Object"].default_value.data.vertices)
    return np.array([seen.matrix_world @ vertex.co for vertex in seen.data.vertices[:count]])


def draw(lines: Sequence[Sequence[tuple[float, float]]]) -> None:
    """Grease Pencil strokes in the front view."""
    settings = bpy.context.scene.surfd
    if settings.pencil is None:
        settings.sketch_source = "GREASE_PENCIL"
        bpy.ops.surfd.start_sketch()
    drawing = settings.pencil.data.layers[0].frames[0].drawing
    for line in lines:
        drawing.add_strokes([len(line)])
        for point, (x, z) in zip(drawing.strokes[len(drawing.strokes) - 1].points, line, strict=True):
            point.position = (x, 0, z)


def read_red_channel(image: bpy.types.Image) -> np.ndarray:
    """The red channel, bottom row first."""
    return np.array(image.pixels[:]).reshape(image.size[1], image.size[0], 4)[..., 0]


def list_process_group(leader: int) -> list[int]:
    """The living processes of a process group."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,stat="], text=True)
    rows = [line.split() for line in table.splitlines()]
    return [int(pid) for pid, group, state in rows if int(group) == leader and not state.startswith("Z")]


def get_server_pid() -> int:
    return get_session().get_backend().process.child.pid
