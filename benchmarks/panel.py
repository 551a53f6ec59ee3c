"""Time the add-on as an artist feels it. Run with bpy's Python, after `python build_addon.py`:

python benchmarks/panel.py dist/surfd-0.1.0.zip BACKEND_PYTHON
"""

import argparse
import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

USER_DIRECTORY = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["BLENDER_USER_RESOURCES"] = USER_DIRECTORY.name

import bpy  # noqa: E402, I001  (it reads the variable above, and puts addon_utils on the path)
import addon_utils  # noqa: E402

MODULE = "bl_ext.user_default.surfd"
PROMPTS = ("a flared dress", "a t-shirt", "long trousers", "a long skirt", "a hoodie")


class Timing(NamedTuple):
    click: float
    to_object: float
    longest_tick: float  # but for the last, which inserts the garment
    insertion: float


def get_session() -> Any:
    return addon("session").session


def addon(module: str) -> Any:
    return importlib.import_module(f"{MODULE}.{module}")


def held(action: Callable[[], object]) -> float:
    """The processor time of Blender's thread, which other programs on the machine do not inflate."""
    started = time.thread_time()
    action()
    return time.thread_time() - started


def run_timer() -> list[float]:
    """Tick as Blender's timer would until the job is over, and return how long each tick took."""
    runner, ticks = get_session().scheduler, []
    while any(each.is_busy for each in runner.runners):
        time.sleep(addon("scheduler").TICK_SECONDS)
        ticks.append(held(runner.run_tick))
    if runner.jobs.error:
        raise SystemExit(runner.jobs.error)
    return ticks


def generate(prompt: str) -> Timing:
    started = time.perf_counter()
    click = held(lambda: bpy.ops.surfd.generate(prompt=prompt, wait=False))
    *ticks, insertion = run_timer()
    return Timing(click, time.perf_counter() - started, max(ticks), insertion)


def cancel() -> float:
    """From Cancel until the backend is free for another job."""
    runner = get_session().scheduler
    bpy.ops.surfd.generate(prompt=PROMPTS[0], wait=False)
    while not runner.jobs.progress.fraction:
        time.sleep(addon("scheduler").TICK_SECONDS)
        runner.run_tick()
    started = time.perf_counter()
    bpy.ops.surfd.cancel()
    runner.jobs.start(addon("workflows.requests").run_job(get_session().get_backend(), {"kind": "mannequin"}))
    run_timer()
    return time.perf_counter() - started


def follow_pen() -> float:
    """The longest tick of the timer that watches the pen, with 100 strokes of 100 points."""
    settings = bpy.context.scene.surfd
    settings.sketch_source, settings.mirror = "GREASE_PENCIL", True
    bpy.ops.surfd.start_sketch()
    drawing = settings.pencil.data.layers[0].frames[0].drawing
    drawing.add_strokes([100] * 100)
    places = [axis for line in range(100) for step in range(100) for axis in (line / 300, 0, 1 - step / 200)]
    drawing.attributes["position"].data.foreach_set("vector", places)
    return max(held(addon("sketch_watcher").poll_strokes), *run_timer())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path)
    parser.add_argument("backend_python", type=Path)
    arguments = parser.parse_args()
    bpy.ops.extensions.package_install_files(
        filepath=str(arguments.zip.absolute()), repo="user_default", enable_on_install=False
    )
    first_enable = held(lambda: addon_utils.enable(MODULE, default_set=True))
    preferences = get_session().preferences
    preferences.backend, preferences.environment = "EXISTING", str(arguments.backend_python.absolute())
    bpy.context.preferences.system.use_online_access = True

    bpy.context.scene.surfd.use_layers = False  # each garment would refit those over it
    cold, *warm = (generate(prompt) for prompt in (PROMPTS[0], *PROMPTS))
    results = {
        "enable, compiling the sources": first_enable,
        "first click, until progress shows": cold.click,
        "first click to object": cold.to_object,
        "warm click to object, median": statistics.median(timing.to_object for timing in warm),
        "longest tick of a job": max(timing.longest_tick for timing in (cold, *warm)),
        "inserting a garment, median": statistics.median(timing.insertion for timing in warm),
        "longest tick after a stroke": follow_pen(),
    }
    bpy.context.scene.surfd.use_sketch = False
    results["cancel, until the next job is done"] = cancel()
    addon_utils.disable(MODULE)
    print(f"Blender {bpy.app.version_string}")
    for name, seconds in results.items():
        print(f"{name:<38}{1000 * seconds:8.1f} ms")


if __name__ == "__main__":
    main()
