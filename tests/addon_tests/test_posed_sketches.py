"""Sketches on a character in another pose, size and heading than the mannequin's."""

import bpy
import numpy as np
import pytest
from harness import ROOT, draw, generate, import_addon_module, read_positions
from mathutils import Matrix

from tests.support.rigging import create_rigged_character


def raise_arms(armature):
    for side, sign in ("l", -1), ("r", 1):
        bone = armature.pose.bones[f"upperarm_{side}"]
        bone.matrix = Matrix.LocRotScale(
            bone.head, Matrix.Rotation(sign * np.pi / 4, 3, "Y") @ bone.matrix.to_3x3(), None
        )


@pytest.mark.parametrize(("cuff", "hem", "heading"), [(0.4, 0.92, 0), (0.68, 0.83, 2.2)])
def test_cuff_and_hem_land_on_the_lines(settings, cuff, hem, heading):
    settings.character = armature = create_rigged_character(
        dict(np.load(ROOT / "backend/body/mannequin.npz"))
    )
    raise_arms(armature)
    armature.matrix_world = (
        Matrix.Translation((1, 2, 0)) @ Matrix.Rotation(heading, 4, "Z") @ Matrix.Scale(1.2, 4)
    )
    half = [
        (0, 1.41),
        (0.07, 1.47),
        (0.2, 1.45),
        (cuff, 1.44),
        (cuff, 1.31),
        (0.19, 1.27),
        (0.18, 1.1),
        (0.21, hem),
        (0, hem),
    ]
    draw([half, [(-x, z) for x, z in half]])
    settings.pencil.matrix_world = armature.matrix_world
    bpy.context.view_layer.update()
    shirt = generate("", category="t-shirt")
    shirt.surfd.use_cloth = False
    to_local = np.array(armature.matrix_world.inverted())
    x, _, z = (read_positions(shirt) @ to_local[:3, :3].T + to_local[:3, 3]).T
    weights = import_addon_module("scene.attributes").read_group_weights(shirt)
    on_cuffs, on_hem = (weights[:, shirt.vertex_groups[name].index] == 1 for name in ("Cuffs", "Hem"))
    assert (np.abs(x[on_cuffs]).mean(), z[on_hem].mean()) == pytest.approx((cuff, hem), abs=0.02)
