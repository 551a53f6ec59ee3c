"""Times Bake beside Blender's Cloth and Cloth Dynamics, and renders them. It needs bpy 5.3.

python -m benchmarks.baking ZIP BACKEND_PYTHON OUTPUT_DIRECTORY ANIMATED.glb PROMPT CLIP...
"""

import argparse
import time
from pathlib import Path
from typing import Any

from benchmarks.gallery import bpy, install_addon, render_view, set_up_scene

PEERS = ("cloth", "dynamics")


def play_frames(directory: Path, name: str, first_frame: int, step: int) -> float:
    """Evaluate each frame, render every `step`th of the shot, and return the seconds to evaluate."""
    scene, seconds = bpy.context.scene, 0.0
    for frame in range(first_frame, scene.frame_end + 1):
        start_time = time.perf_counter()
        scene.frame_set(frame)
        seconds += time.perf_counter() - start_time
        if frame > 0 and frame % step == 0:
            render_view(directory / f"{name}-{frame:03}.png", 0.9, 2.0, 35)
    return seconds


def add_cloth_dynamics(garment: bpy.types.Object) -> None:
    """Replace the Cloth modifier by Blender's Cloth Dynamics at its defaults, colliding with the skin."""
    library = Path(
        bpy.utils.system_resource("DATAFILES"), "assets/nodes/geometry_nodes_dynamics_assets.blend"
    )
    with bpy.data.libraries.load(str(library)) as (_, loaded):
        loaded.node_groups = ["Cloth Dynamics (Experimental)", "Collider"]

    def add_modifier(obj: bpy.types.Object, tree: bpy.types.NodeTree) -> dict[str, Any]:
        (modifier := obj.modifiers.new(tree.name, "NODES")).node_group = tree
        sockets = [item for item in tree.interface.items_tree if getattr(item, "in_out", "") == "INPUT"]
        return {each.name: getattr(modifier.properties.inputs, each.identifier, None) for each in sockets}

    colliders = garment.modifiers["Cloth"].collision_settings.collection
    for obj in colliders.objects:
        add_modifier(obj, loaded.node_groups[1])["Deforming"].value = True
        obj.modifiers.remove(obj.modifiers["Collision"])
    index = garment.modifiers.find("Cloth")
    garment.modifiers.remove(garment.modifiers["Cloth"])
    inputs = add_modifier(garment, loaded.node_groups[0])
    inputs["Pin Group"].type, inputs["Pin Group"].attribute_name = "ATTRIBUTE", "Pin"
    inputs["Effectors Collection"].value = colliders
    garment.modifiers.move(len(garment.modifiers) - 1, index)
    garment.use_simulation_cache = False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("extension", "python", "output_directory", "character"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("prompt")
    parser.add_argument("clips", nargs="+")
    parser.add_argument("--frames", type=int, default=48)
    parser.add_argument("--step", type=int, default=8, help="render every nth frame")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    install_addon(arguments.extension, arguments.python)
    for clip in arguments.clips:
        set_up_scene(arguments.character, 2)
        scene, action = bpy.context.scene, bpy.data.actions[clip]
        scene.frame_end, scene.render.resolution_percentage = arguments.frames, 40
        animation = scene.surfd.character.animation_data
        animation.action = None
        animation.nla_tracks.new().strips.new("Clip", 1, action).repeat = 100 if "Loop" in clip else 1
        scene.frame_set(1)
        bpy.ops.surfd.generate(prompt=arguments.prompt)
        for _ in range(1 + (clip == arguments.clips[0])):  # the first run loads the kernels
            start_time = time.perf_counter()
            bpy.ops.surfd.bake()
        seconds = {"bake": time.perf_counter() - start_time}
        play_frames(arguments.output_directory, f"{clip}-bake", 1, arguments.step)
        bpy.ops.surfd.delete_bake()
        for peer in sorted(arguments.peers):
            bpy.ops.surfd.add_lead_in()
            if peer == "dynamics":
                add_cloth_dynamics(bpy.context.view_layer.objects.active)
            seconds[peer] = play_frames(
                arguments.output_directory, f"{clip}-{peer}", scene.frame_current, arguments.step
            )
        print(clip, ", ".join(f"{name} {value:.1f} s" for name, value in seconds.items()), flush=True)


if __name__ == "__main__":
    main()
