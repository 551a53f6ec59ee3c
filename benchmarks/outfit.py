"""Runs in bpy: renders one outfit on every character in a folder, for the README.

BPY_PYTHON -m benchmarks.outfit ADDON_ZIP BACKEND_PYTHON CHARACTERS PICTURE
"""

import argparse
from pathlib import Path

from benchmarks.walking import import_character, install  # isort: skip  (it prepares bpy)

import bpy
import numpy as np
from mathutils import Vector

from tests.support.rigging import animate_walk, get_evaluated_triangles

OUTFIT = ("a navy flared knee-length skirt", "a white fitted t-shirt", "a red cropped jacket")
HEIGHT, SPACING = 1.72, 1.15
POSED_FRAME = 15


def add_dressed(path: Path, place: float) -> None:
    scene = bpy.context.scene
    figure = scene.surfd.character = import_character(path)
    for prompt in OUTFIT:
        bpy.ops.surfd.generate(prompt=prompt)
        garment = bpy.context.view_layer.objects.active
        garment.surfd.use_cloth, garment.surfd.use_solidify = False, True
    if figure.type == "ARMATURE":
        animate_walk(figure, POSED_FRAME, 0)
    for prop in [obj for obj in figure.children if obj.parent_type == "BONE"]:
        prop.hide_render = True

    stand = bpy.data.objects.new("Stand", None)
    scene.collection.objects.link(stand)
    figure.parent = stand
    floor = get_evaluated_triangles(list(garment.modifiers["Cloth"].collision_settings.collection.objects))[0]
    size = (0.8 if np.ptp(floor[:, 1]) > 0.35 * np.ptp(floor[:, 2]) else 1) / garment.surfd.unit
    stand.location, stand.scale = (place, 0, 0), (size,) * 3
    stand.rotation_euler.z = 0.3 + np.pi * (path.suffix == ".vrm")  # VRM 0 faces backwards
    for obj in scene.objects:
        if obj.type == "MESH" and "Collision" in obj.modifiers:
            obj.modifiers.remove(obj.modifiers["Collision"])  # or the next figure takes it for scenery


def render(count: int, picture: Path) -> None:
    scene = bpy.context.scene
    bpy.ops.object.camera_add(location=((count - 1) * SPACING / 2, -8, 1.6))
    camera = scene.camera = bpy.context.object
    camera.rotation_euler = Vector((0, 8, HEIGHT / 2 - 1.6)).to_track_quat("-Z", "Y").to_euler()
    camera.data.type, camera.data.ortho_scale = "ORTHO", (count + 0.3) * SPACING
    bpy.ops.object.light_add(type="SUN", rotation=(0.9, 0, -0.7))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 2.2, 0.4
    scene.world = bpy.data.worlds.new("World")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.62, 0.64, 0.68, 1)
    scene.view_settings.view_transform = "Standard"
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 32, False
    scene.render.resolution_x, scene.render.resolution_y = 330 * count, 520
    scene.render.image_settings.file_format, scene.render.filepath = "JPEG", str(picture.resolve())
    scene.frame_set(POSED_FRAME)
    bpy.ops.render.render(write_still=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("archive", "python", "characters", "picture"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    install(arguments.archive, str(arguments.python.absolute()))
    bpy.ops.wm.read_homefile(use_empty=True)
    paths = sorted(arguments.characters.iterdir())
    for number, path in enumerate(paths):
        add_dressed(path, number * SPACING)
    render(len(paths), arguments.picture)
    bpy.ops.preferences.addon_disable(module="bl_ext.user_default.surfd")


if __name__ == "__main__":
    main()
