"""Runs in bpy: dresses a character through the add-on, and simulates it walking. See fitting.py."""

import argparse
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

USER_DIRECTORY = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["BLENDER_USER_RESOURCES"] = USER_DIRECTORY.name  # Blender reads this once, on import

import bpy  # noqa: E402
import numpy as np  # noqa: E402
from mathutils import Matrix  # noqa: E402

from tests.support.rigging import (  # noqa: E402
    animate_walk,
    create_rigged_character,
    get_evaluated_triangles,
)


def install(archive: Path, python: str) -> None:
    bpy.ops.extensions.package_install_files(
        filepath=str(archive), repo="user_default", enable_on_install=True
    )
    preferences = bpy.context.preferences.addons["bl_ext.user_default.surfd"].preferences
    preferences.backend, preferences.environment = "EXISTING", python
    bpy.context.preferences.system.use_online_access = True


def import_character(path: Path) -> bpy.types.Object:
    """The armature or the bare mesh of a GLB or VRM file, or of a build that fitting.py saved."""
    if path.suffix == ".npz":
        return create_rigged_character(dict(np.load(path)))
    bpy.ops.import_scene.gltf(filepath=shutil.copyfile(path, f"{USER_DIRECTORY.name}/character.glb"))
    figure = min(bpy.context.selected_objects, key=lambda obj: (obj.type != "ARMATURE", obj.type != "MESH"))
    figure.animation_data_clear()
    for bone in figure.pose.bones if figure.pose else ():
        bone.matrix_basis = Matrix()
    return figure


def dress(case: dict) -> bpy.types.Object:
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = bpy.context.scene.surfd.character = import_character(Path(case["character"]))
    bpy.ops.surfd.generate(category=case["kind"], seed=case["seed"], edge_length=case["edge_length"])
    garment = bpy.context.view_layer.objects.active
    animate_walk(armature, case["frames"], 1.72 * garment.surfd.unit)
    return garment


def simulate(garment: bpy.types.Object, case: dict) -> None:
    """Saves the cloth and the body at the first frame, and at every tenth."""
    skin = [obj for obj in bpy.context.scene.objects if obj != garment and "Collision" in obj.modifiers]
    cloths, bodies, seconds = [], [], 0.0
    for frame in range(1, case["frames"] + 1):
        began = time.process_time()
        bpy.context.scene.frame_set(frame)
        seconds += time.process_time() - began
        if frame == 1 or frame % 10 == 0:
            (cloth, cloth_faces), (body, body_faces) = (
                get_evaluated_triangles([garment]),
                get_evaluated_triangles(skin),
            )
            cloths.append(cloth)
            bodies.append(body)
    arrays: dict = {"cloths": cloths, "cloth_faces": cloth_faces, "bodies": bodies, "body_faces": body_faces}
    np.savez(case["result"], **arrays, seconds=seconds, unit=garment.surfd.unit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("python")
    parser.add_argument("cases", type=json.loads)
    arguments = parser.parse_args()
    install(arguments.archive, arguments.python)
    for case in arguments.cases:
        if not Path(case["result"]).exists():
            simulate(dress(case), case)
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.surfd")


if __name__ == "__main__":
    main()
