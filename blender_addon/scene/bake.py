"""A garment's baked frames: one attribute per frame on a hidden mesh, which a modifier plays."""

import zlib

import bpy
import numpy as np

from . import attributes, body, cloth, modifiers
from .meshes import read_array
from .modifiers import BAKE_MODIFIER
from .nodes import NodeBuilder, find_source, remove_node_tree

SIGNATURE_PROPERTY, HAD_CLOTH_PROPERTY = "surfd_signature", "surfd_had_cloth"


def find_bake(obj: bpy.types.Object) -> bpy.types.Mesh | None:
    modifier = obj.modifiers.get(BAKE_MODIFIER)
    source = find_source(getattr(modifier, "node_group", None))
    return source.data if source else None


def create_bake(obj: bpy.types.Object) -> None:
    """Give `obj` an empty bake in place of any earlier one, and switch Blender's Cloth off."""
    remove_bake(obj)
    mesh = bpy.data.meshes.new(f"{obj.name} Bake")
    mesh.vertices.add(len(obj.data.vertices))
    if simulation := cloth.find_cloth(obj):
        mesh[HAD_CLOTH_PROPERTY] = simulation.show_viewport
        simulation.show_viewport = simulation.show_render = False
    modifier = obj.modifiers.new(BAKE_MODIFIER, "NODES")
    modifier.node_group = _create_node_tree(bpy.data.objects.new(mesh.name, mesh))
    earlier = [index for index, other in enumerate(obj.modifiers) if other.type in modifiers.ORDER[:2]]
    obj.modifiers.move(obj.modifiers.find(modifier.name), max(earlier, default=-1) + 1)


def remove_bake(obj: bpy.types.Object) -> None:
    if (mesh := find_bake(obj)) is None:
        return
    if mesh.get(HAD_CLOTH_PROPERTY) and (simulation := cloth.find_cloth(obj)):
        simulation.show_viewport = simulation.show_render = True
    tree = obj.modifiers[BAKE_MODIFIER].node_group
    obj.modifiers.remove(obj.modifiers[BAKE_MODIFIER])
    if not tree.users:
        remove_node_tree(tree)


def store_frame(mesh: bpy.types.Mesh, frame: int, positions: np.ndarray) -> None:
    """Store the (n, 3) `positions` of `frame`, which are in the garment's own space."""
    mesh.attributes.new(str(frame), "FLOAT_VECTOR", "POINT").data.foreach_set(
        "vector", positions.astype(np.float32).ravel()
    )


def read_frame(mesh: bpy.types.Mesh, frame: int) -> np.ndarray | None:
    attribute = mesh.attributes.get(str(frame))
    return read_array(attribute.data, "vector", 3) if attribute else None


def is_stale(scene: bpy.types.Scene, obj: bpy.types.Object) -> bool:
    """Return whether `obj` has a bake that is unfinished, or whose inputs have changed."""
    mesh = find_bake(obj)
    return mesh is not None and mesh.get(SIGNATURE_PROPERTY) != compute_signature(scene, obj)


def compute_signature(scene: bpy.types.Scene, obj: bpy.types.Object) -> str:
    """Return a checksum of the settings, the garment's shape and the character's animation."""
    timing = (scene.frame_start, scene.frame_end, scene.render.fps, scene.render.fps_base)
    values: list[object] = [timing, scene.surfd.wind[:], obj.surfd.fabric]
    checksum = zlib.crc32(read_array(obj.data.vertices, "co", 3).tobytes())
    owners = [obj.parent, *body.list_skin_meshes(obj.parent)] if obj.parent else []
    while owners and owners[0].parent:
        owners.insert(0, owners[0].parent)
    bones = [bone for owner in owners if owner.pose for bone in owner.pose.bones]
    constraints = [constraint for owner in (*owners, *bones) for constraint in owner.constraints]
    values += [(constraint.type, constraint.enabled) for constraint in constraints]
    owners += [target for constraint in constraints if (target := getattr(constraint, "target", None))]
    owners += [keys for owner in owners if (keys := getattr(owner.data, "shape_keys", None))]
    for animation in filter(None, (owner.animation_data for owner in dict.fromkeys(owners))):
        strips = [strip for track in animation.nla_tracks if not track.mute for strip in track.strips]
        values += [
            (strip.frame_start, strip.frame_end, strip.scale, strip.mute, strip.blend_type)
            for strip in strips
        ]
        for action in filter(None, (animation.action, *(strip.action for strip in strips))):
            for curve in _list_curves(action):
                checksum = zlib.crc32(read_array(curve.keyframe_points, "co", 2).tobytes(), checksum)
    return f"{zlib.crc32(repr(values).encode(), checksum):08x}"


def remove_skinning(obj: bpy.types.Object, positions: np.ndarray) -> np.ndarray:
    """Return the rest positions that the current pose of the armature of `obj` deforms to `positions`."""
    if (armature := obj.find_armature()) is None:
        return positions
    to_armature, bones = armature.matrix_world.inverted_safe() @ obj.matrix_world, armature.pose.bones
    groups = [
        group for group in obj.vertex_groups if group.name in bones and bones[group.name].bone.use_deform
    ]
    deformations = [
        bones[group.name].matrix @ bones[group.name].bone.matrix_local.inverted() for group in groups
    ]
    matrices = np.array(
        [*(to_armature.inverted_safe() @ each @ to_armature for each in deformations), np.eye(4)]
    )
    weights = attributes.read_group_weights(obj)[:, [group.index for group in groups]]
    weights = np.pad(weights, ((0, 0), (0, 1)), constant_values=1e-9)
    blended = np.tensordot(weights / weights.sum(axis=1, keepdims=True), matrices, 1)
    return (np.linalg.pinv(blended[:, :3, :3]) @ (positions - blended[:, :3, 3])[..., None])[..., 0]


def _list_curves(action: bpy.types.Action) -> list[bpy.types.FCurve]:
    if not hasattr(action, "layers"):  # before Blender 4.4
        return list(action.fcurves)
    strips = [strip for layer in action.layers for strip in layer.strips]
    return [curve for strip in strips for bag in strip.channelbags for curve in bag.fcurves]


def _create_node_tree(source: bpy.types.Object) -> bpy.types.NodeTree:
    """Return nodes that interpolate the two nearest frames, and change nothing outside the baked range."""
    nodes = NodeBuilder(source.name)
    frames = nodes.add_source(source)
    frame, index = (
        nodes.add_node("GeometryNodeInputSceneTime")["Frame"],
        nodes.add_node("GeometryNodeInputIndex")[0],
    )
    positions, is_baked = [], 1.0
    for rounding in ("FLOOR", "CEIL"):
        name = nodes.add_node("FunctionNodeValueToString", {"Value": nodes.add_math(rounding, frame)})[0]
        stored = nodes.add_node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type="FLOAT_VECTOR")
        positions.append(nodes.add_sampler(frames, stored["Attribute"], index, "FLOAT_VECTOR"))
        is_baked = nodes.add_math(
            "MULTIPLY", is_baked, nodes.add_sampler(frames, stored["Exists"], index, "BOOLEAN")
        )
    motion = nodes.add_vector_math("SUBTRACT", positions[1], positions[0])
    position = nodes.add_vector_math("MULTIPLY_ADD", motion, nodes.add_math("FRACT", frame), positions[0])
    inputs: dict[int | str, object] = {"Geometry": nodes.input, "Selection": is_baked, "Position": position}
    nodes.add_node("NodeGroupOutput", {0: nodes.add_node("GeometryNodeSetPosition", inputs)[0]})
    return nodes.tree
