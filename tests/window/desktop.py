"""A real mouse, keyboard and screenshot for the Blender that this runs in. Needs X11, xdotool and xwd.

Steps are generators that yield seconds to wait, so that Blender handles the input in between.
"""

import struct
import subprocess
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d

Steps = Generator[float, None, None]
Point = tuple[int, int]
Crop = tuple[slice, slice]  # rows from the top, and columns

WHOLE = np.s_[:, :]
ROW_PIXELS = 16
COLUMNS = (0.25, 0.72, 0.47, 0.83, 0.78)  # across the sidebar


def window() -> bpy.types.Window:
    return bpy.context.window_manager.windows[0]


def viewport() -> bpy.types.Area:
    return next(area for area in window().screen.areas if area.type == "VIEW_3D")


def region(kind: str) -> bpy.types.Region:
    return next(region for region in viewport().regions if region.type == kind)


def inside(kind: str) -> "bpy.types.ContextTempOverride":
    return bpy.context.temp_override(window=window(), area=viewport(), region=region(kind))


def xdotool(*words: object) -> None:
    subprocess.run(["xdotool", *map(str, words)], check=True)


def until(condition: Callable[[], object], seconds: float = 90) -> Steps:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        yield 0.1


def move(point: Point) -> Steps:
    """`point` is in Blender's window coordinates, from the bottom left."""
    for nudge in (1, 0):  # a button lights up only once the mouse moves within its region
        xdotool("mousemove", point[0] + nudge, window().height - 1 - point[1])
        yield 0.02
        yield 0.02


def click_at(point: Point) -> Steps:
    yield from move(point)
    for action in ("mousedown", "mouseup"):
        xdotool(action, 1)
        yield 0.15
    yield 0.1


def press(*keys: str) -> Steps:
    xdotool("key", *keys)
    yield 0.3
    yield 0.1


def type_text(text: str) -> Steps:
    yield from press("ctrl+a")
    xdotool("type", text)
    yield from press("Return")


def hovered() -> str:
    """The Python call or the property under the mouse."""
    with inside("UI"):
        if bpy.ops.ui.copy_python_command_button.poll():
            bpy.ops.ui.copy_python_command_button()
            return bpy.context.window_manager.clipboard
        return bpy.context.property[1] if bpy.context.property else ""


_found: dict[str, Point] = {}


def find(name: str) -> Generator[float, None, Point]:
    """Blender does not tell where its buttons are, so feel along the sidebar for this one."""
    sidebar = region("UI")
    heights = range(sidebar.y + sidebar.height - 24, sidebar.y, -ROW_PIXELS)
    points = [(sidebar.x + int(share * sidebar.width), y) for share in COLUMNS for y in heights]
    remembered = [point for seen, point in _found.items() if name in seen]
    for point in remembered + points:
        yield from move(point)
        _found[hovered()] = point
        if name in hovered():
            return point
    raise AssertionError(f"no button for {name}")


def click(name: str) -> Steps:
    yield from click_at((yield from find(name)))


def drag(points: Sequence[Point]) -> Steps:
    yield from move(points[0])
    xdotool("mousedown", 1)
    for point in points:
        yield from move(point)
    xdotool("mouseup", 1)
    yield 0.3


def stroke(corners: Sequence[tuple[float, float]]) -> Steps:
    """Draw through (x, z) places of the front view."""
    canvas, view = region("WINDOW"), viewport().spaces.active.region_3d
    seen = np.array([location_3d_to_region_2d(canvas, view, (x, 0, z)) for x, z in corners])
    path = np.concatenate([np.linspace(start, end, 5) for start, end in zip(seen, seen[1:], strict=False)])
    yield from drag([(int(x) + canvas.x, int(y) + canvas.y) for x, y in path])


def screenshot(file: Path, crop: Crop = WHOLE) -> Steps:
    yield from move((viewport().x + 200, viewport().y + 30))
    viewport().tag_redraw()
    yield 0.6
    yield 0.2
    dump = subprocess.check_output(["xwd", "-root", "-silent"])
    width, height = struct.unpack(">2I", dump[16:24])
    bgra = np.frombuffer(dump[-4 * width * height :], np.uint8).reshape(height, width, 4)[crop]
    height, width = bgra.shape[:2]
    image = bpy.data.images.new("Screenshot", width, height)
    rgba = np.ones((height, width, 4), np.float32)
    rgba[..., :3] = bgra[::-1, :, 2::-1] / 255
    image.pixels.foreach_set(rgba.ravel())
    image.file_format = "JPEG"
    image.save(filepath=str(file), quality=80)
    bpy.data.images.remove(image)
