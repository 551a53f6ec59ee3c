"""The game mesh of an outfit, with its garments' vertex groups and the body's shape keys."""

import json
from collections.abc import Mapping

import bpy
import numpy as np
from mathutils import Matrix
from mathutils.kdtree import KDTree

from . import attributes, body, materials
from .meshes import create_mesh, join_quads, read_array, to_blender, transform_points
from .queries import use_window

NEIGHBOUR_COUNT = 12  # skin vertices whose shape key offsets are averaged


def add_game_meshes(
    scene: bpy.types.Scene,
    garments: list[bpy.types.Object],
    arrays: Mapping[str, np.ndarray],
    placement: Matrix,
) -> list[bpy.types.Object]:
    """Add each level of detail in `arrays`, in world space as it was when the wearer had `placement`."""
    wearer, armature = garments[0].parent, garments[0].find_armature()
    name = f"{garments[0].name if len(garments) == 1 else 'Outfit'} Game"
    material, bone_names = (
        materials.create_materials(name, arrays, [0])[0],
        armature.data.bones.keys() if armature else [],
    )
    if "springs" in arrays:
        chains = json.loads(str(arrays["springs"]))["chains"]
        armature = _add_chain_rig(scene, armature, chains, arrays, placement)
        bone_names += [bone for chain in chains for bone in chain]
    suffixes, objects = [key.removeprefix("faces") for key in arrays if key.startswith("faces")], []
    for index, suffix in enumerate(sorted(suffixes)):
        level = {key.removesuffix(suffix): arrays[key] for key in arrays if key.endswith(suffix)}
        own_name, quad_count = f"{name}_LOD{index}" if len(suffixes) > 1 else name, int(level["quad_count"])
        mesh = create_mesh(own_name, level["vertices"], level["faces"], quad_count=quad_count)
        mesh.uv_layers.new(name="UVMap", do_init=False).uv.foreach_set(
            "vector", join_quads(level["uvs"], quad_count).ravel()
        )
        mesh.materials.append(material)
        objects.append(obj := bpy.data.objects.new(own_name, mesh))
        obj[body.HELPER_PROPERTY] = True
        scene.collection.objects.link(obj)
        obj.parent, obj.matrix_parent_inverse = armature or wearer, placement.inverted_safe()
        if "bones" in level:
            attributes.add_skin_weights(obj, bone_names, level)
            obj.modifiers.new("Armature", "ARMATURE").object = armature
        for part in body.list_skin_meshes(wearer):
            _transfer_shape_keys(
                obj, part, placement @ wearer.matrix_world.inverted_safe() @ part.matrix_world
            )
    return objects


def _add_chain_rig(
    scene: bpy.types.Scene,
    armature: bpy.types.Object,
    chains: list[list[str]],
    arrays: Mapping[str, np.ndarray],
    placement: Matrix,
) -> bpy.types.Object:
    """Return a copy of `armature` with the bones of `chains`, so that the artist's own rig is unchanged."""
    rig, bone_names, view_layer = armature.copy(), armature.data.bones.keys(), bpy.context.view_layer
    rig.name, rig.data = f"{armature.name} Game", armature.data.copy()
    scene.collection.objects.link(rig)
    active, view_layer.objects.active = view_layer.objects.active, rig
    rig.hide_viewport = False
    heads = transform_points(to_blender(arrays["chain_heads"]), placement.inverted_safe())
    with use_window():
        bpy.ops.object.mode_set(mode="EDIT")
        for names, parent_index, points in zip(chains, arrays["chain_parents"], heads, strict=True):
            parent = rig.data.edit_bones[bone_names[parent_index]]
            tails = [*points[1:], 1.2 * points[-1] - 0.2 * points[-2]]
            for name, head, tail in zip(names, points, tails, strict=True):
                bone = rig.data.edit_bones.new(name)
                bone.head, bone.tail, bone.parent, parent = head, tail, parent, bone
        bpy.ops.object.mode_set(mode="OBJECT")
    view_layer.objects.active = active
    return rig


def _transfer_shape_keys(obj: bpy.types.Object, skin: bpy.types.Object, to_world: Matrix) -> None:
    """Give `obj` each shape key of `skin` that moves the skin under it, driven by the original."""
    if not (keys := skin.data.shape_keys):
        return
    rest, tree = (
        transform_points(read_array(keys.reference_key.data, "co", 3), to_world),
        KDTree(len(skin.data.vertices)),
    )
    for index, point in enumerate(rest.tolist()):
        tree.insert(point, index)
    tree.balance()
    vertices = read_array(obj.data.vertices, "co", 3)
    found = np.array(
        [[each[1:] for each in tree.find_n(point, NEIGHBOUR_COUNT)] for point in vertices.tolist()]
    )
    size, neighbours = np.ptp(vertices, axis=0).max(), found[..., 0].astype(int)
    weights = 1 / (found[..., 1] + 1e-3 * size) ** 2
    # A part that is far from the cloth, such as the face, must not move it.
    weights *= (found[:, :1, 1] < 0.2 * size) / weights.sum(axis=1, keepdims=True)
    for key in keys.key_blocks[1:]:
        moved, base = (
            transform_points(read_array(each.data, "co", 3), to_world) for each in (key, key.relative_key)
        )
        offsets = np.einsum("nk,nki->ni", weights, (moved - base)[neighbours])
        if np.abs(offsets).max() < 1e-3 * size or (
            obj.data.shape_keys and key.name in obj.data.shape_keys.key_blocks
        ):
            continue
        if not obj.data.shape_keys:
            obj.shape_key_add(name="Basis")
        # The garment was fitted to the body with the key at its present value.
        vertices = vertices - key.value * offsets
        for block in obj.data.shape_keys.key_blocks:
            block.data.foreach_set("co", (read_array(block.data, "co", 3) - key.value * offsets).ravel())
        obj.data.vertices.foreach_set("co", vertices.ravel())
        copy = obj.shape_key_add(name=key.name, from_mix=False)
        copy.data.foreach_set("co", (vertices + offsets).ravel())
        copy.slider_min, copy.slider_max, copy.value = key.slider_min, key.slider_max, key.value
        driver = copy.driver_add("value").driver
        driver.type, target = "AVERAGE", driver.variables.new().targets[0]
        target.id_type, target.id, target.data_path = "KEY", keys, key.path_from_id("value")
