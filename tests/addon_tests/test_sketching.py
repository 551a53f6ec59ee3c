from pathlib import Path
from typing import Any

import bpy
import numpy as np
import pytest
from harness import (
    HALF_SKIRT,
    HALF_TROUSERS,
    draw,
    generate,
    get_session,
    import_addon_module,
    list_garments,
    read_positions,
    read_red_channel,
    wait_until_idle,
)

# Annotation strokes cannot be made from Python before Blender 5. tests/window/walk.py drew these.
ANNOTATION = Path(__file__).with_name("annotation.blend")


def ink_bounds() -> np.ndarray:
    """Left, bottom, right and top of the lines that would be sent, in metres of the 2 m frame."""
    image = read_red_channel(
        import_addon_module("scene.images").load_png(
            "Sent", import_addon_module("scene.sketch").capture_sketch(bpy.context).image
        )
    )
    ink = np.argwhere(image < 0.5)[:, ::-1] * 2 / len(image) - (1, 0)
    return np.concatenate([ink.min(axis=0), ink.max(axis=0)])


def poll_strokes() -> None:
    for _ in ("preview", "garment"):
        import_addon_module("sketch_watcher").poll_strokes()
        wait_until_idle()


def test_strokes_are_framed_on_the_body_and_mirrored(settings: Any) -> None:
    draw(HALF_SKIRT)
    assert ink_bounds() == pytest.approx([0, 0.5, 0.3, 1.06], abs=0.01)
    settings.sketch_view = "back"
    assert ink_bounds() == pytest.approx([-0.3, 0.5, 0, 1.06], abs=0.01)
    settings.mirror = True
    assert ink_bounds() == pytest.approx([-0.3, 0.5, 0.3, 1.06], abs=0.01)


def test_only_a_cyclic_stroke_is_closed_and_strokes_are_not_joined(settings: Any) -> None:
    draw([[(0, 0), (3, 0), (3, 4)], [(9, 0), (9, 1)]])
    for cyclic, length in ((False, 8), (True, 13)):
        settings.pencil.data.layers[0].frames[0].drawing.strokes[0].cyclic = cyclic
        segments = import_addon_module("scene.strokes").read_segments(bpy.context.scene)
        assert np.linalg.norm(np.diff(segments, axis=1), axis=2).sum() == pytest.approx(length)


@pytest.mark.parametrize(
    ("view", "left"), [("front", 0), ("three-quarter", -0.354), ("side", -0.5), ("back", 0)]
)
def test_view_azimuth_increases_towards_the_mannequins_left(settings: Any, view: str, left: float) -> None:
    draw([[(0, 0.5), (0, 1)]])
    settings.pencil.location.y = -0.5  # in front of the figure
    bpy.context.view_layer.update()
    settings.sketch_view = view
    assert ink_bounds()[0] == pytest.approx(left, abs=0.01)


def test_strokes_are_framed_on_a_chosen_character(settings: Any) -> None:
    bpy.ops.mesh.primitive_cube_add(size=1, location=(5, 0, 1.72), scale=(1, 1, 3.44))
    settings.character = bpy.context.active_object
    draw([[(0, 1), (0.6, 2)]])
    bpy.context.view_layer.update()
    assert ink_bounds() == pytest.approx([0, 0.5, 0.3, 1], abs=0.01) and settings.mannequin is None


def test_drawing_decides_the_garment(settings: Any) -> None:
    settings.mirror = True
    draw(HALF_TROUSERS)
    trousers = generate("")
    bpy.ops.surfd.clear_sketch()
    draw(HALF_SKIRT)
    skirt = generate("")
    assert (trousers.name, skirt.name) == ("Trousers", "Skirt")
    assert read_positions(skirt)[:, 2].min() == pytest.approx(0.5, abs=0.15)


def test_annotation_strokes_make_a_garment_and_can_be_cleared(settings: Any) -> None:
    name = "annotations" if bpy.app.version >= (5, 0) else "grease_pencils"
    with bpy.data.libraries.load(str(ANNOTATION)) as (stored, loaded):
        setattr(loaded, name, getattr(stored, name))
    setattr(bpy.context.scene, name.removesuffix("s"), getattr(loaded, name)[0])
    bpy.context.scene.frame_set(1)
    settings.mirror = True
    heights = read_positions(generate("", use_sketch=True))[:, 2]
    assert (heights.min(), heights.max()) == pytest.approx(ink_bounds()[[1, 3]], abs=0.2)
    bpy.ops.surfd.clear_sketch()
    with pytest.raises(RuntimeError, match="no strokes"):
        generate("")


def test_block_out_becomes_a_garment_and_stays_selected(settings: Any) -> None:
    bpy.ops.mesh.primitive_cone_add(radius1=0.3, radius2=0.14, depth=0.56, location=(0, 0, 0.78))
    cone = bpy.context.active_object
    settings.sketch_source = "OBJECTS"
    assert generate("", use_sketch=True).name == "Skirt" and cone.select_get()
    assert ink_bounds() == pytest.approx([-0.3, 0.5, 0.3, 1.06], abs=0.012)


def test_recalled_sketch_is_an_image_that_gives_the_same_garment(settings: Any) -> None:
    settings.mirror = True
    draw(HALF_SKIRT)
    drawn = generate("")
    bpy.ops.surfd.clear_sketch()
    bpy.ops.surfd.recall()
    assert settings.sketch_source == "IMAGE" and settings.image.packed_file
    assert np.array_equal(read_positions(generate("")), read_positions(drawn))


def test_large_painted_image_keeps_its_thin_lines(settings: Any) -> None:
    settings.sketch_source, settings.image = "IMAGE", bpy.data.images.new("Painted", 2100, 700, alpha=True)
    rgba = np.zeros((700, 2100, 4), np.float32)
    rgba[100:600, 1001, 3] = rgba[100, 1001:1400, 3] = 1
    settings.image.pixels.foreach_set(rgba.ravel())
    bpy.ops.surfd.preview_sketch()
    pictures = get_session().previews
    assert len(set(pictures.find_image("sketch").image_pixels)) > 1
    settings.image = None
    assert pictures.find_image("sketch") is None


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ANNOTATION", "no strokes"),
        ("GREASE_PENCIL", "no strokes"),
        ("OBJECTS", "No block-out"),
        ("IMAGE", "No image"),
    ],
)
def test_empty_source_reports_an_error(settings: Any, source: str, message: str) -> None:
    settings.sketch_source = source
    with pytest.raises(RuntimeError, match=message):
        generate(use_sketch=True)


def test_strokes_beside_the_body_work_as_a_free_sketch(settings: Any) -> None:
    draw([[(7, 3), (8, 3), (8.5, 1), (6.5, 1), (7, 3)]])
    with pytest.raises(RuntimeError, match="not on the body"):
        generate("")
    settings.on_body = False
    assert generate("").surfd.sketch_view == ""


def test_live_mode_updates_one_garment_and_allows_undo(settings: Any) -> None:
    settings.mirror = bpy.context.window_manager.surfd_live = True
    draw(HALF_SKIRT)
    poll_strokes()
    (live,) = list_garments()
    first_sketch = live.surfd.sketch
    assert get_session().previews.find_image("sketch")
    draw([[(0, 0.3), (0.35, 0.3), (0.3, 0.5)]])
    poll_strokes()
    assert list_garments() == [live] and live.surfd.sketch != first_sketch
    bpy.ops.ed.undo()
    mesh = list_garments()[0].data.session_uid
    poll_strokes()
    assert list_garments()[0].surfd.sketch == first_sketch and list_garments()[0].data.session_uid == mesh
