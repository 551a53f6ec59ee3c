"""Renders dressed characters in Cycles through the add-on. Run it with a Python that has bpy.

python benchmarks/gallery.py ZIP BACKEND_PYTHON OUTPUT_DIRECTORY [--character GLB] PROMPT...
"""

import argparse
import math
import os
import tempfile
import time
from pathlib import Path

USER_DIRECTORY = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
os.environ["BLENDER_USER_RESOURCES"] = USER_DIRECTORY.name  # Blender reads this once, on import

import bpy  # noqa: E402
from mathutils import Euler, Vector  # noqa: E402


def install_addon(extension: Path, python: Path) -> None:
    bpy.ops.extensions.package_install_files(
        filepath=str(extension), repo="user_default", enable_on_install=True
    )
    preferences = bpy.context.preferences.addons["bl_ext.user_default.surfd"].preferences
    preferences.backend, preferences.environment = "EXISTING", str(python)


def set_up_scene(character: Path | None, samples: int) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    if character:
        bpy.ops.import_scene.gltf(filepath=str(character))
        meshes = [obj for obj in scene.objects if obj.type == "MESH"]
        body = max(meshes, key=lambda obj: len(obj.data.vertices))
        for obj in meshes:
            obj.data.materials.clear()
        scene.surfd.character = body.find_armature() or body
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", samples, 3
    scene.cycles.use_denoising, scene.view_settings.view_transform = False, "Standard"
    scene.render.resolution_x, scene.render.resolution_y = 480, 640
    scene.world = bpy.data.worlds.new("World")
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0.55, 0.55, 0.57, 1)
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle, sun.rotation_euler = 2.2, 0.3, (0.9, 0, -0.6)
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.data.type = "ORTHO"
    for obj in (sun, scene.camera):
        scene.collection.objects.link(obj)


def render_view(path: Path, height: float, size: float, azimuth: float) -> None:
    scene, rotation = bpy.context.scene, Euler((1.5, 0, math.radians(azimuth)))
    scene.camera.rotation_euler, scene.camera.data.ortho_scale = rotation, size
    scene.camera.location = Vector((0, 0, height)) + rotation.to_matrix() @ Vector((0, 0, 4))
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("extension", "python", "output_directory"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("outfits", nargs="+", help="prompts; ';' separates the garments of one outfit")
    parser.add_argument("--character", type=Path)
    parser.add_argument("--samples", type=int, default=16)
    parser.add_argument("--close-up", action="store_true", help="also render the top of the last garment")
    arguments = parser.parse_args()
    install_addon(arguments.extension, arguments.python)
    for index, outfit in enumerate(arguments.outfits):
        set_up_scene(arguments.character, arguments.samples)
        for prompt in outfit.split(";"):
            start_time = time.perf_counter()
            bpy.ops.surfd.generate(prompt=prompt)
            print(f"{time.perf_counter() - start_time:.2f} s: {prompt}", flush=True)
        garment = bpy.context.view_layer.objects.active
        top = max((garment.matrix_world @ vertex.co).z for vertex in garment.data.vertices)
        render_view(arguments.output_directory / f"{index:02}.png", 0.92, 1.9, 20)
        if arguments.close_up:
            render_view(arguments.output_directory / f"{index:02}-close.png", top - 0.24, 0.62, 20)


if __name__ == "__main__":
    main()
