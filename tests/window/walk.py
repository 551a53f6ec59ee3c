"""Walk the add-on's flows in a real window, and take the guide's screenshots. See docs/scripting.md."""

import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix

ROOT = Path(__file__).absolute().parents[2]
sys.path[:0] = [str(Path(__file__).parent), str(ROOT)]
import desktop  # noqa: E402
from desktop import Steps, click, press, until  # noqa: E402

from tests.support.own_files import write_quad_skirt  # noqa: E402
from tests.support.rigging import create_rigged_character  # noqa: E402

MODULE = "bl_ext.user_default.surfd"
ANNOTATION = Path(__file__).parents[1] / "addon_tests" / "annotation.blend"
VIEWPORT, SIDEBAR_TOP = np.s_[80:800, 200:1056], np.s_[80:400, 760:1056]
CLOSED_PANELS, HEADER_PIXELS = ("Blend", "Character", "Fabric", "Details", "Simulation", "Export", "Scan"), 28
ARCHIVE, PYTHON, OUTPUT, *ONLY = sys.argv[sys.argv.index("--") + 1 :]


def get_session() -> Any:
    return addon("session").session


def addon(module: str) -> Any:
    return sys.modules[f"{MODULE}.{module}"]


def settings() -> Any:
    return bpy.context.scene.surfd


def garments() -> list[bpy.types.Object]:
    return [obj for obj in bpy.context.scene.objects if obj.surfd.version]


def settle() -> Steps:
    yield 0.5
    yield from until(
        lambda: not any(runner.is_busy or runner.pending for runner in get_session().scheduler.runners)
    )
    assert not get_session().scheduler.jobs.error, get_session().scheduler.jobs.error
    yield 0.3


def shoot(name: str, crop: desktop.Crop = VIEWPORT) -> Steps:
    yield from desktop.screenshot(Path(OUTPUT).absolute() / f"addon-{name}.jpg", crop)


def enter(setting: str, text: str) -> Steps:
    yield from click(setting)
    yield from desktop.type_text(text)


def toggle_panel(name: str) -> Steps:
    """Headers cannot be felt for, so they are counted from the last button above them."""
    x, y = yield from desktop.find("surfd.more_like_this")
    yield from desktop.click_at((x - 60, y - 39 - HEADER_PIXELS * CLOSED_PANELS.index(name)))


def toggle_edit_panel() -> Steps:
    x, y = yield from desktop.find("surfd.remesh")
    yield from desktop.click_at((x - 60, y - 32))


def start_afresh() -> Steps:
    bpy.context.window_manager.surfd_live = False
    with desktop.inside("WINDOW"):
        if bpy.context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        if bpy.ops.surfd.clear_sketch.poll():
            bpy.ops.surfd.clear_sketch()
        bpy.ops.wm.tool_set_by_id(name="builtin.select_box")
        bpy.data.batch_remove(list(bpy.data.objects))
        for name in ("prompt", "seed", "use_sketch", "use_photo", "sketch_source", "mirror", "edge_length"):
            settings().property_unset(name)
        get_session().variations.clear()
        bpy.context.scene.frame_set(1)
        bpy.ops.ed.undo_push(message="Afresh")
    view = desktop.viewport().spaces.active.region_3d
    view.view_perspective, view.view_rotation = "PERSP", Euler((1.45, 0, 0.35)).to_quaternion()
    view.view_location, view.view_distance = (0.25, 0.1, 0.9), 2.5
    yield 0.5


def install() -> Steps:
    with desktop.inside("WINDOW"):
        bpy.ops.extensions.package_install_files(
            filepath=str(Path(ARCHIVE).absolute()), repo="user_default", enable_on_install=True
        )
    yield from desktop.move((400, 400))
    yield from press("n")
    yield 1
    sidebar = desktop.region("UI")
    middle = sidebar.y + sidebar.height - 20
    yield from desktop.drag([(sidebar.x - offset, middle) for offset in (0, 10, 30, 50)])
    sidebar.active_panel_category = "Surf-D"
    yield from start_afresh()
    yield from shoot("set-up", SIDEBAR_TOP)
    yield from click("surfd.set_up")
    assert "online access is off" in get_session().scheduler.jobs.error
    yield from press("Escape")
    preferences = get_session().preferences
    bpy.context.preferences.system.use_online_access = True
    if PYTHON == "set-up":
        preferences.torch_build = "STANDARD"  # it follows pip's mirror settings
        desktop.viewport().tag_redraw()
        yield from click("surfd.set_up")
        yield from until(lambda: not get_session().scheduler.jobs.is_busy, seconds=3600)
        assert not get_session().needs_set_up, get_session().scheduler.jobs.error
        print("passed: set-up in", get_session().scheduler.jobs.seconds, "s", flush=True)
    else:
        preferences.backend, preferences.environment = "EXISTING", str(Path(PYTHON).absolute())
    get_session().scheduler.jobs.cancel()


def play() -> Steps:
    (garment,) = garments()
    yield from click("animation_play")
    yield from until(lambda: bpy.context.scene.frame_current >= 30, seconds=300)
    with desktop.inside("WINDOW"):
        bpy.ops.screen.animation_cancel(restore_frame=False)
    worn = garment.evaluated_get(bpy.context.evaluated_depsgraph_get())
    before, after = ([vertex.co.z for vertex in obj.data.vertices] for obj in (garment, worn))
    assert before != after and abs(max(before) - max(after)) < 0.02


def prompt() -> Steps:
    yield from enter("prompt", "a red flared dress")
    x, y = yield from desktop.find("surfd.generate")
    yield from desktop.click_at((x, y))
    yield from desktop.click_at((x + 150, y))  # Cancel, at the end of the progress bar
    yield from settle()
    assert not garments()
    yield from click("surfd.generate")
    yield from settle()
    yield from desktop.move((400, 400))
    yield from press("ctrl+z")
    assert not bpy.context.scene.objects
    yield from press("ctrl+shift+z")
    yield from play()
    yield from click("surfd.variations")
    yield from settle()
    yield from shoot("window", desktop.WHOLE)


def choose() -> Steps:
    yield from enter("prompt", "a skirt")
    yield from click("surfd.variations")
    yield from settle()
    for index in (0, 1):
        yield from click(f"insert_variation(index={index})")
        yield from settle()
    first, second = garments()
    yield from click("surfd.more_like_this")
    yield from settle()
    yield from click("surfd.remesh")
    yield from settle()
    yield from click("surfd.regenerate")
    yield from settle()
    yield from click("surfd.recall")
    assert len(garments()) == 2
    settings().blend_from, settings().blend_to = first, second
    get_session().variations.clear()
    desktop.viewport().tag_redraw()
    yield from toggle_panel("Blend")
    x, y = yield from desktop.find("blend_amount")
    yield from desktop.drag([(x + offset, y) for offset in range(0, 16, 3)])
    yield from settle()
    assert len(garments()) == 3 and settings().blend_amount > 0.5
    yield from shoot("blend")


def sketch() -> Steps:
    yield from click("surfd.start_sketch")
    yield from settle()
    yield from click("mirror")
    yield from desktop.stroke([(0, 1.06), (0.14, 1.06), (0.2, 0.85), (0.3, 0.5), (0, 0.5)])
    yield from until(lambda: get_session().previews.find_image("sketch"))
    if not ANNOTATION.exists() and bpy.app.version < (5, 0):
        bpy.data.libraries.write(str(ANNOTATION.absolute()), {bpy.context.scene.grease_pencil}, compress=True)
    yield from click("surfd.generate")
    yield from settle()
    assert garments()[0].surfd.sketch_view == "front"
    yield from shoot("sketch")
    yield from play()


def lend_brush() -> None:
    """Debian's Blender comes without the bundled brushes."""
    brush = bpy.data.brushes.new("Pen", mode="PAINT_GREASE_PENCIL")
    bpy.data.brushes.create_gpencil_data(brush)
    brush.size, brush.strength = 4, 1
    brush.asset_mark()
    with desktop.inside("WINDOW"):
        bpy.ops.brush.asset_activate(asset_library_type="LOCAL", relative_asset_identifier="Brush/Pen")


def live() -> Steps:
    settings().sketch_source, settings().mirror = "GREASE_PENCIL", True
    yield from click("surfd.start_sketch")
    yield from settle()
    if bpy.context.scene.tool_settings.gpencil_paint.brush is None:
        lend_brush()
    yield from click("surfd_live")
    yield from desktop.stroke([(0, 1.04), (0.15, 1.04), (0.2, 0.85), (0.27, 0.1)])
    yield from until(garments)
    first = garments()[0].surfd.sketch
    yield from desktop.stroke([(0.27, 0.1), (0.11, 0.1), (0, 0.76)])
    yield from until(lambda: garments()[0].surfd.sketch != first)
    yield from settle()
    yield from shoot("live")
    assert len(garments()) == 1 and bpy.context.mode == "PAINT_GREASE_PENCIL"
    yield from press("ctrl+z")
    yield from settle()
    assert garments()[0].surfd.sketch == first


def block_out() -> Steps:
    with desktop.inside("WINDOW"):
        bpy.ops.mesh.primitive_cone_add(radius1=0.3, radius2=0.14, depth=0.56, location=(0, 0, 0.78))
        bpy.context.active_object.display_type = "WIRE"
    settings().sketch_source = "OBJECTS"
    yield from click("use_sketch")
    for button in ("surfd.preview_sketch", "surfd.generate"):
        yield from click(button)
        yield from settle()
    assert len(garments()) == 1
    yield from shoot("block-out")


def photo() -> Steps:
    """The photo is a picture of another garment, taken in the viewport."""
    yield from enter("prompt", "green long trousers")
    yield from click("surfd.generate")
    yield from settle()
    settings().mannequin.hide_set(True)
    render = bpy.context.scene.render
    render.resolution_x = render.resolution_y = 512
    render.film_transparent, render.filepath = True, str(Path(bpy.app.tempdir) / "trousers.png")
    overlay = desktop.viewport().spaces.active.overlay
    overlay.show_overlays = False
    with desktop.inside("WINDOW"):
        bpy.ops.render.opengl(write_still=True)
    overlay.show_overlays = True
    yield from start_afresh()
    settings().use_photo, settings().photo = True, bpy.data.images.load(render.filepath)
    yield from click("surfd.generate")
    yield from settle()
    assert garments()[0].name == "Trousers"
    yield from click("surfd.pick_in_photo")
    yield from shoot("photo-picking")
    canvas, sidebar = desktop.region("WINDOW"), desktop.region("UI")
    width = sidebar.x - canvas.x  # of which the square photo fills 80%
    yield from desktop.click_at((canvas.x + width // 2, canvas.y + int(canvas.height / 2 - 0.08 * width)))
    assert settings().use_photo_point and np.allclose(settings().photo_point, (0.5, 0.6), atol=0.02)
    yield from click("surfd.regenerate")
    yield from settle()
    assert garments()[0].surfd.photo_point
    settings().use_photo_point = False
    yield from shoot("photo")


def edit() -> Steps:
    yield from enter("prompt", "a red short-sleeved mini dress")
    yield from click("surfd.generate")
    yield from settle()
    (dress,) = garments()
    yield from toggle_edit_panel()
    hem_height = dress.surfd.hem_height
    bpy.context.preferences.inputs.use_mouse_continuous = False  # it needs pointer warping, which Xvfb lacks
    x, y = yield from desktop.find("hem_height")
    first_mesh = dress.data.session_uid
    desktop.xdotool("mousedown", 1)
    for offset in range(0, 60, 4):
        yield from desktop.move((x - offset, y))
    yield from until(lambda: dress.data.session_uid != first_mesh, seconds=20)  # while the button is down
    desktop.xdotool("mouseup", 1)
    yield from settle()
    assert garments() == [dress] and dress.surfd.hem_height < hem_height - 0.1
    yield from enter("change", "long sleeves, in green velvet")
    yield from click("surfd.edit")
    yield from settle()
    assert dress.surfd.sleeve_length > 0.45 and dress.surfd.fabric == "velvet"
    yield from shoot("edit", desktop.WHOLE)
    yield from toggle_edit_panel()


def character() -> Steps:
    """The character is a stouter, shorter copy of the mannequin, without a rig."""
    yield from enter("prompt", "a blue denim jacket")
    yield from click("surfd.generate")
    yield from settle()
    figure = bpy.data.objects.new("Hero", settings().mannequin.data.copy())
    bpy.context.scene.collection.objects.link(figure)
    figure.scale, figure.location = (1.1, 1.25, 0.85), (0.3, 0, 0)
    settings().mannequin.hide_set(True)
    settings().character = figure
    yield from toggle_panel("Character")
    yield from click("surfd.fit")
    yield from settle()
    yield from enter("prompt", "a yellow knee-length skirt")
    yield from click("surfd.generate")
    yield from settle()
    heights = [(obj.matrix_world @ vertex.co).z for obj in garments() for vertex in obj.data.vertices]
    assert len(garments()) == 2 and 1.2 < max(heights) < 1.35
    yield from shoot("character")
    yield from toggle_panel("Character")
    yield from toggle_panel("Details")
    yield from enter("prompt", "a yellow gingham skirt with a belt")
    yield from click("surfd.restyle")
    yield from settle()
    assert "belt" in bpy.context.active_object.surfd.detail_names
    shading = desktop.viewport().spaces.active.shading
    shading.color_type = "TEXTURE"
    yield from shoot("details")
    shading.color_type = "MATERIAL"
    yield from toggle_panel("Details")
    yield from toggle_panel("Fabric")
    skirt, settings().drape_frames = bpy.context.active_object, 8
    before = skirt.data.vertices[0].co.copy()
    yield from click("use_solidify")
    yield from click("surfd.drape")
    yield from settle()
    assert "Solidify" in skirt.modifiers and skirt.data.vertices[0].co != before
    yield from toggle_panel("Fabric")
    yield from toggle_panel("Simulation")
    bpy.context.scene.frame_end, settings().wind = 16, (5, 0, 0)
    yield from click("surfd.bake")
    yield from settle()
    assert "Bake" in skirt.modifiers and not get_session().scheduler.bakes.error
    yield from shoot("bake", np.s_[80:1000, 200:1056])
    yield from click("surfd.delete_bake")
    assert "Bake" not in skirt.modifiers
    yield from toggle_panel("Simulation")
    yield from toggle_panel("Export")
    yield from click("surfd.mask_skin")
    yield from settle()
    assert "Surf-D Covered" in figure.modifiers
    yield from toggle_panel("Export")


def own_garment() -> Steps:
    """An imported skirt in centimetres, and then a sketch, on a character with raised arms."""
    armature = settings().character = create_rigged_character(
        dict(np.load(ROOT / "backend/body/mannequin.npz"))
    )
    with desktop.inside("WINDOW"):
        path = write_quad_skirt(Path(bpy.app.tempdir) / "skirt.obj")
        bpy.ops.wm.obj_import(filepath=str(path), use_split_objects=False)
    yield from toggle_panel("Character")
    yield from click("surfd.fit")
    yield from settle()
    yield from toggle_panel("Character")
    (skirt,), bpy.context.scene.frame_end = garments(), 12
    yield from click("surfd.bake")
    yield from settle()
    assert "Bake" in skirt.modifiers and skirt.parent == armature
    for side, sign in ("l", 1), ("r", -1):
        bone = armature.pose.bones[f"upperarm_{side}"]
        bone.matrix = (
            Matrix.Translation(bone.head)
            @ Matrix.Rotation(-sign * np.pi / 4, 4, "Y")
            @ bone.matrix.to_3x3().to_4x4()
        )
    yield from click("surfd.start_sketch")
    yield from settle()
    yield from click("mirror")
    yield from desktop.stroke(
        [(0, 1.41), (0.07, 1.47), (0.5, 1.44), (0.5, 1.31), (0.19, 1.27), (0.21, 0.92), (0, 0.92)]
    )
    yield from click("surfd.generate")
    yield from settle()
    assert len(garments()) == 2
    yield from shoot("own-garment")
    settings().character = None


def scan() -> Steps:
    turns, heights = np.random.default_rng(0).random((2, 8000))
    radii = 0.35 - 0.2 * heights + 0.03 * (1 - heights) * np.sin(16 * np.pi * turns)
    around = radii * np.exp(2j * np.pi * turns)
    points = bpy.data.meshes.new("Points")
    points.from_pydata(np.column_stack([around.real, around.imag, 0.5 + 0.7 * heights]).tolist(), [], [])
    colours = np.column_stack([heights, 1 - heights, 0 * heights, 1 + 0 * heights])
    points.color_attributes.new("Col", "FLOAT_COLOR", "POINT").data.foreach_set("color", colours.ravel())
    cloud = bpy.data.objects.new("Points", points)
    bpy.context.scene.collection.objects.link(cloud)
    bpy.context.view_layer.objects.active = cloud
    yield from toggle_panel("Scan")
    yield from click("surfd.surface_from_points")
    yield from settle()
    assert (
        len(bpy.context.active_object.data.polygons) > 1000
        and bpy.context.active_object.data.color_attributes
    )
    yield from shoot("scan")
    yield from toggle_panel("Scan")


def recover() -> Steps:
    button = yield from desktop.find("surfd.generate")
    yield from desktop.click_at(button)
    yield from until(lambda: get_session().get_backend().address)
    get_session().get_backend().process.child.kill()
    yield from until(lambda: get_session().scheduler.jobs.error)
    yield from shoot("error", SIDEBAR_TOP)
    yield from desktop.click_at(button)
    yield from settle()
    assert len(garments()) == 1
    yield from click("addon_show")
    yield from until(lambda: len(bpy.context.window_manager.windows) == 2)
    yield 2  # for them to be drawn


def walk() -> Steps:
    failures = 0
    flows = (prompt, sketch, live, block_out, photo, edit, character, own_garment, scan, choose, recover)
    for flow in (install, *(flow for flow in flows if not ONLY or flow.__name__ in ONLY)):
        try:
            yield from flow()
            print("passed:", flow.__name__, flush=True)
        except Exception:
            traceback.print_exc()
            failures += 1
            picture = Path(tempfile.gettempdir()) / f"surfd-walk-{flow.__name__}.jpg"
            yield from desktop.screenshot(picture)
            print("failed:", flow.__name__, picture, flush=True)
        if failures and flow is install:
            break
        if flow is not recover:  # it leaves the preferences in front
            yield from start_afresh()
    if failures:
        os._exit(1)
    bpy.ops.wm.quit_blender()


bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.show_tooltips = False
steps = walk()
bpy.app.timers.register(lambda: next(steps, None), first_interval=2, persistent=True)
