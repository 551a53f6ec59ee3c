from pathlib import Path
from typing import Any

import bpy
import numpy as np
import pytest
from harness import (
    generate,
    get_job_runner,
    get_session,
    import_addon_module,
    list_garments,
    read_positions,
    tick_until,
    wait_until_idle,
)


def test_prompt_gives_a_smooth_pinned_cloth_object_on_the_mannequin(settings: Any) -> None:
    dress = generate("a flared dress")
    assert dress.name == "Dress" and dress.select_get() and dress.parent == settings.mannequin
    assert not dress.data.validate() and all(face.use_smooth for face in dress.data.polygons)
    assert [modifier.type for modifier in dress.parent.modifiers] == ["COLLISION"]
    assert [modifier.type for modifier in dress.modifiers] == ["CLOTH", "NODES"]
    assert dress.modifiers["Cloth"].settings.vertex_group_mass == dress.vertex_groups[0].name
    heights = read_positions(dress)[:, 2]
    pinned = [vertex.index for vertex in dress.data.vertices if any(g.group == 0 for g in vertex.groups)]
    assert 1.2 < heights.max() < 1.55 and heights[pinned].min() > heights.min() + 0.2


def test_mannequin_stands_at_true_size_and_faces_the_front_view(settings: Any) -> None:
    bpy.ops.surfd.start_sketch()
    body = read_positions(settings.mannequin)
    assert body[:, 2].min() == pytest.approx(0, abs=0.005)
    assert body[:, 2].max() == pytest.approx(import_addon_module("scene.body").MANNEQUIN_HEIGHT, abs=0.02)
    feet, ankles = body[body[:, 2] < 0.03], body[abs(body[:, 2] - 0.12) < 0.02]
    assert feet[:, 1].min() < ankles[:, 1].min() - 0.08


def test_seed_decides_the_garment() -> None:
    first, again, other = (read_positions(generate(seed=seed)) for seed in (3, 3, 4))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert len(bpy.context.scene.objects) == 4  # one mannequin serves them all


def test_category_alone_is_enough() -> None:
    assert generate("", category="trousers").name == "Trousers"


def test_guidance_changes_the_garment_and_is_stored() -> None:
    loose, strict = generate(guidance=1), generate(guidance=3)
    assert loose.surfd.latent != strict.surfd.latent and strict.surfd.guidance == 3


def test_colour_and_fabric_persist_on_remesh_and_update_on_regenerate() -> None:
    skirt = generate("a red silk skirt")
    bpy.ops.surfd.remesh(edge_length=0.024)
    assert (skirt.surfd.colour, skirt.surfd.fabric) == ("#c0262d", "silk")
    assert skirt.active_material.diffuse_color[:3] == pytest.approx((0.527, 0.019, 0.026), abs=0.002)
    bpy.ops.surfd.regenerate(prompt="a green skirt")
    assert np.argmax(skirt.active_material.diffuse_color[:3]) == 1 and skirt.surfd.fabric == ""


def test_saved_settings_carry_their_format(settings: Any, tmp_path: Path) -> None:
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "saved.blend"))
    assert bpy.context.scene.surfd.version == 1


def test_panel_offers_what_the_chosen_pack_takes(preferences: Any, settings: Any, tmp_path: Path) -> None:
    assert set(get_session().capabilities.conditions) == {"text", "category", "sketch", "photo"}
    (tmp_path / "pack.json").write_text(
        '{"description": {"categories": ["hat"], "conditions": ["category"]}}'
    )
    preferences.model_pack = str(tmp_path)
    settings.category = "hat"
    assert get_session().capabilities == (["hat"], ["category"])


def test_prompt_is_only_text() -> None:
    prompt = 'a "skirt"\r\nHost: x; $(ls) {0} \\ 裙子'
    assert generate(prompt).surfd.prompt == prompt


def test_garment_and_mannequin_are_one_undo_step() -> None:
    bpy.ops.ed.undo_push(message="Before")
    generate()
    bpy.ops.ed.undo()
    assert not bpy.context.scene.objects
    bpy.ops.ed.redo()
    assert len(list_garments()) == 1 and len(bpy.context.scene.objects) == 2


def test_garments_follow_a_moved_mannequin(settings: Any) -> None:
    at_origin = read_positions(generate())
    settings.mannequin.location = (2, 1, 0)
    assert np.allclose(read_positions(generate()), at_origin + (2, 1, 0), atol=1e-5)


def test_deleted_mannequin_is_recreated(settings: Any) -> None:
    generate()
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.delete()
    assert generate().parent.name in bpy.context.scene.objects


def test_character_sets_position_and_scale(settings: Any) -> None:
    on_mannequin = read_positions(generate())
    bpy.ops.mesh.primitive_cube_add(size=1, location=(3, 0, 1.43), scale=(0.1, 0.1, 0.86))
    settings.character = bpy.context.active_object
    assert np.allclose(read_positions(generate()), on_mannequin / 2 + (3, 0, 1), atol=1e-4)
    assert "Collision" in settings.character.modifiers


def test_job_reports_progress_and_disables_the_buttons() -> None:
    bpy.ops.surfd.generate(prompt="a skirt", wait=False)
    assert not list_garments() and not bpy.ops.surfd.generate.poll()
    tick_until(lambda: get_job_runner().progress.fraction > 0)
    wait_until_idle()
    assert len(list_garments()) == 1 and bpy.ops.surfd.generate.poll()


def test_cancel_leaves_nothing_and_the_next_job_works() -> None:
    bpy.ops.surfd.generate(prompt="a skirt", wait=False)
    tick_until(lambda: get_job_runner().progress.fraction > 0)
    bpy.ops.surfd.cancel()
    wait_until_idle()
    assert not bpy.context.scene.objects and not get_job_runner().error
    assert generate().surfd.version


def test_result_waits_for_the_end_of_edit_mode() -> None:
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.surfd.generate(prompt="a skirt", wait=False)
    bpy.ops.object.mode_set(mode="EDIT")
    tick_until(lambda: get_job_runner().progress.stage == "Waiting for Object Mode")
    assert not list_garments()
    bpy.ops.object.mode_set(mode="OBJECT")
    wait_until_idle()
    assert len(list_garments()) == 1


def test_script_in_edit_mode_fails_without_blocking() -> None:
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    with pytest.raises(RuntimeError, match="Switch to Object Mode"):
        generate()


@pytest.mark.parametrize("remove", [lambda: bpy.ops.ed.undo(), lambda: bpy.ops.object.delete()])
def test_target_may_be_deleted_during_a_job(remove: Any) -> None:
    bpy.ops.ed.undo_push(message="Before")
    generate()
    bpy.ops.surfd.regenerate(seed=5, wait=False)
    remove()
    wait_until_idle()
    assert [obj.surfd.seed for obj in list_garments()] == [5] and list_garments()[0].parent


def test_job_result_is_not_inserted_into_the_next_file(tmp_path: Path) -> None:
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "other.blend"))
    bpy.ops.surfd.generate(prompt="a skirt", wait=False)
    tick_until(lambda: get_job_runner().progress.fraction > 0)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "other.blend"))
    wait_until_idle()
    assert not bpy.context.scene.objects and not get_job_runner().error


def test_regenerate_keeps_a_name_that_starts_with_the_title():
    skirt = generate("a skirt")
    skirt.name = "Skirt for Anna"
    bpy.ops.surfd.regenerate(prompt="shorts")
    assert skirt.name == "Skirt for Anna" and skirt.surfd.title == "Shorts"
