"""A lead-in for Blender's own Cloth, which takes its first frame as its rest shape."""

import bpy

from . import cloth, outfit
from .nodes import NodeBuilder, remove_node_tree

LEAD_IN_MODIFIER = "Lead-In"
BLEND_FRAMES, SETTLING_FRAMES = 24, 6


def add_lead_in(scene: bpy.types.Scene, garments: list[bpy.types.Object]) -> None:
    """Blend the skin and `garments` from the rest pose before the scene's start, and play from there."""
    start = scene.frame_start - BLEND_FRAMES - SETTLING_FRAMES
    tree = _create_node_tree(start)
    for obj in (*outfit.ensure_skin_colliders(scene, garments[0].parent), *garments):
        modifier = obj.modifiers.get(LEAD_IN_MODIFIER) or obj.modifiers.new(LEAD_IN_MODIFIER, "NODES")
        previous, modifier.node_group, obj.add_rest_position_attribute = modifier.node_group, tree, True
        if previous and not previous.users:
            remove_node_tree(previous)
        skinning = [index for index, other in enumerate(obj.modifiers) if other.type == "ARMATURE"]
        obj.modifiers.move(obj.modifiers.find(modifier.name), max(skinning, default=-1) + 1)
        if simulation := cloth.find_cloth(obj):
            simulation.point_cache.frame_start, simulation.point_cache.frame_end = start, scene.frame_end
    scene.use_preview_range = True
    scene.frame_preview_start, scene.frame_preview_end = start, scene.frame_end
    scene.frame_set(start)


def _create_node_tree(start: int) -> bpy.types.NodeTree:
    nodes = NodeBuilder(LEAD_IN_MODIFIER)
    inputs = {
        0: nodes.add_node("GeometryNodeInputSceneTime")["Frame"],
        1: start,
        2: start + BLEND_FRAMES,
        3: 1,
        4: 0,
    }
    amount = nodes.add_node("ShaderNodeMapRange", dict(inputs.items()), interpolation_type="SMOOTHSTEP")[0]
    rest = nodes.add_node(
        "GeometryNodeInputNamedAttribute", {"Name": "rest_position"}, data_type="FLOAT_VECTOR"
    )
    to_rest = nodes.add_vector_math(
        "SUBTRACT", rest["Attribute"], nodes.add_node("GeometryNodeInputPosition")[0]
    )
    offset = nodes.add_vector_math("MULTIPLY", to_rest, amount)
    moved = nodes.add_node("GeometryNodeSetPosition", {"Geometry": nodes.input, "Offset": offset})[0]
    nodes.add_node("NodeGroupOutput", {0: moved})
    return nodes.tree
