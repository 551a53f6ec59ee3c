from typing import Any

import bpy
import numpy as np
import pytest
from harness import generate, get_session, import_addon_module, read_positions, read_red_channel


def painted(name: str, rgb: np.ndarray, **options: bool) -> bpy.types.Image:
    image = bpy.data.images.new(name, rgb.shape[1], rgb.shape[0], **options)
    image.pixels.foreach_set(np.dstack([rgb, np.ones(rgb.shape[:2])]).astype(np.float32).ravel())
    return image


def test_masked_photo_makes_a_garment_and_can_be_recalled(settings: Any) -> None:
    bpy.ops.surfd.variations(prompt="long trousers", count=1)
    preview = get_session().previews.find_image(import_addon_module("previews").get_variation_key(0))
    render = np.array(preview.image_pixels_float).reshape(*preview.image_size, 4)[..., :3]
    cloth = (render != render[0, 0]).any(axis=2, keepdims=True)
    clutter = np.random.default_rng(0).random(render.shape)
    settings.photo = painted("Photo", np.where(cloth, render, clutter))
    settings.mask = painted("Mask", cloth.repeat(3, axis=2))
    trousers = generate("", use_photo=True)
    assert trousers.name == "Trousers"
    settings.photo = settings.mask = None
    settings.use_photo = False
    bpy.ops.surfd.recall()
    assert settings.photo.packed_file and settings.mask.packed_file
    assert np.array_equal(read_positions(generate("")), read_positions(trousers))


def test_large_linear_photo_is_sent_small_and_in_srgb(settings: Any) -> None:
    settings.photo = painted("Photo", np.full((600, 1200, 3), 0.214), float_buffer=True)
    sent = read_red_channel(
        import_addon_module("scene.images").load_png(
            "Sent", import_addon_module("scene.photo").capture_photo(bpy.context.scene).image
        )
    )
    assert sent.shape == (300, 600) and sent.mean() == pytest.approx(0.5, abs=0.01)


def test_unusable_photo_or_mask_reports_an_error(settings: Any) -> None:
    settings.use_photo = True
    with pytest.raises(RuntimeError, match="No photo is chosen"):
        generate("")
    settings.photo = bpy.data.images.new("Moved", 8, 8)
    settings.photo.source, settings.photo.filepath = "FILE", "//moved.png"
    with pytest.raises(RuntimeError, match="'Moved' has no pixels"):
        generate("")
    settings.photo = painted("Photo", np.random.default_rng(0).random((30, 30, 3)))
    settings.mask = painted("Mask", np.ones((10, 30, 3)))
    with pytest.raises(RuntimeError, match="aspect ratios must match"):
        generate("")
