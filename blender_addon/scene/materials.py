"""Blender materials from the backend's descriptions.

A material that the artist has changed is never replaced.
"""

import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Color, Euler, Vector

from ..client.bundle import CONSTANTS
from . import fabrics

PLAIN_NODE_COUNT = 2  # a shader and the output
# The glTF exporter matches the start of this name. Its importer would reuse a group of exactly its own name.
GLTF_OUTPUT_GROUP = "glTF Material Output (Surf-D)"
CHECKSUM_PROPERTY = "surfd_checksum"


class MaterialParameters(NamedTuple):
    """Either field is empty if the prompt names none."""

    colour: str  # sRGB as "#rrggbb"
    fabric: str

    @property
    def name(self) -> str:
        return f"Surf-D {self.fabric.capitalize() or 'Cloth'} {self.colour}".strip()

    @property
    def srgb(self) -> list[float]:
        return [value / 255 for value in bytes.fromhex((self.colour or CONSTANTS["default_colour"])[1:])]


def ensure_material(parameters: MaterialParameters) -> bpy.types.Material:
    """Return the untextured material for `parameters`."""
    existing = bpy.data.materials.get(parameters.name)
    if existing and len(list_nodes(existing)) <= PLAIN_NODE_COUNT:
        return existing
    fabric = fabrics.get_fabric(parameters.fabric)
    description = {"colour": parameters.srgb, "roughness": fabric.roughness, "sheen": fabric.sheen}
    return _create_material(parameters.name, description, {})


def create_materials(
    name: str, arrays: Mapping[str, np.ndarray], indices: list[int]
) -> list[bpy.types.Material]:
    """Return the materials at `indices` of a result."""
    descriptions = json.loads(str(arrays["materials"]))
    return [
        _create_material(
            f"Surf-D {descriptions[index]['name']}" if index else name, descriptions[index], arrays
        )
        for index in indices
    ]


def is_generated(material: bpy.types.Material | None, parameters: MaterialParameters) -> bool:
    """Return whether `material` is as the add-on made it, for a garment with these `parameters`."""
    if material is None:
        return False
    if CHECKSUM_PROPERTY in material:
        return material.name.startswith("Surf-D") and material[CHECKSUM_PROPERTY] == _compute_checksum(
            material
        )
    # Format 1 stored no checksum.
    shader, expected = _find_shader(material), Color(parameters.srgb).from_srgb_to_scene_linear()
    is_plain = material.name == parameters.name and len(list_nodes(material)) <= PLAIN_NODE_COUNT
    return bool(
        is_plain
        and shader
        and np.allclose(shader.inputs["Base Color"].default_value[:3], expected, atol=1e-4)
    )


def remove_unused(materials: list[bpy.types.Material | None]) -> None:
    """Delete the unchanged generated `materials` that nothing uses, and their unused images."""
    for material in {material for material in materials if material and not material.users}:
        if material.get(CHECKSUM_PROPERTY) == _compute_checksum(material):
            images = {node.image for node in list_nodes(material) if node.type == "TEX_IMAGE" and node.image}
            bpy.data.materials.remove(material)
            for image in [image for image in images if not image.users]:
                bpy.data.images.remove(image)


def list_nodes(material: bpy.types.Material) -> list[bpy.types.Node]:
    return list(material.node_tree.nodes) if material.node_tree else []


def _find_shader(material: bpy.types.Material) -> bpy.types.Node | None:
    return next((node for node in list_nodes(material) if node.type == "BSDF_PRINCIPLED"), None)


def _create_material(
    name: str, description: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> bpy.types.Material:
    material = bpy.data.materials.new(name)
    material.diffuse_color = (*Color(description["colour"]).from_srgb_to_scene_linear(), 1)
    material.roughness, material.metallic = description["roughness"], description.get("metallic", 0)
    if material.node_tree is None:  # before Blender 5
        material.use_nodes = True
    shader, tree = _find_shader(material), material.node_tree
    assert shader
    shader.inputs["Base Color"].default_value = shader.inputs["Sheen Tint"].default_value = (
        material.diffuse_color
    )
    shader.inputs["Roughness"].default_value = material.roughness
    shader.inputs["Metallic"].default_value = material.metallic
    shader.inputs["Sheen Weight"].default_value = description["sheen"]
    texture_nodes = {}
    for row, (role, source) in enumerate(description.get("textures", {}).items()):
        texture = texture_nodes[role] = tree.nodes.new("ShaderNodeTexImage")
        texture.location, key = (-600, 400 - 400 * row), source["array"]
        texture.image = _ensure_image(key, arrays[key].tobytes(), is_colour=role in ("colour", "preview"))
        if role == "preview":
            texture.label = "Solid View"
            continue
        coordinates, mapping = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping"))
        coordinates.location, mapping.location = (-1100, 400 - 400 * row), (-850, 400 - 400 * row)
        mapping.inputs["Scale"].default_value = [source["scale"]] * 3
        mapping.inputs["Rotation"].default_value[2] = source["rotation"]
        tree.links.new(coordinates.outputs["UV"], mapping.inputs["Vector"])
        tree.links.new(mapping.outputs["Vector"], texture.inputs["Vector"])
        output = texture.outputs["Color"]
        if role == "packed":
            _link_packed_channels(tree, output, shader)
            continue
        if role == "normal":
            normal_map = tree.nodes.new("ShaderNodeNormalMap")
            normal_map.location = (-280, 400 - 400 * row)
            tree.links.new(output, normal_map.inputs["Color"])
            output = normal_map.outputs["Normal"]
        elif role == "colour" and description["is_translucent"]:
            tree.links.new(texture.outputs["Alpha"], shader.inputs["Alpha"])
        tree.links.new(output, shader.inputs["Base Color" if role == "colour" else role.capitalize()])
    # Solid view shows the active node's image, without its mapping.
    tree.nodes.active = texture_nodes.get("preview", texture_nodes.get("colour", shader))
    material[CHECKSUM_PROPERTY] = _compute_checksum(material)
    return material


def _link_packed_channels(
    tree: bpy.types.NodeTree, colour: bpy.types.NodeSocket, shader: bpy.types.Node
) -> None:
    """Link red to the occlusion that the glTF exporter reads, green to roughness and blue to metalness."""
    if (group := bpy.data.node_groups.get(GLTF_OUTPUT_GROUP)) is None:
        group = bpy.data.node_groups.new(GLTF_OUTPUT_GROUP, "ShaderNodeTree")
        group.interface.new_socket("Occlusion", socket_type="NodeSocketFloat")
    channels, output = tree.nodes.new("ShaderNodeSeparateColor"), tree.nodes.new("ShaderNodeGroup")
    channels.location, output.location, output.node_tree = (-280, -400), (0, -500), group
    tree.links.new(colour, channels.inputs[0])
    targets = output.inputs["Occlusion"], shader.inputs["Roughness"], shader.inputs["Metallic"]
    for channel, target in zip(channels.outputs, targets, strict=True):
        tree.links.new(channel, target)


def _ensure_image(key: str, content: bytes, is_colour: bool) -> bpy.types.Image:
    """Return the packed image of the file `content`, whose hash is in `key`."""
    name = f"surfd_{key}.{'png' if content[1:4] == b'PNG' else 'jpg'}"
    if name not in bpy.data.images:
        image = bpy.data.images.new(name, 1, 1)
        image.pack(data=content, data_len=len(content))
        image.source, image.filepath_raw = "FILE", f"//textures/{name}"
        image.colorspace_settings.is_data = not is_colour
    return bpy.data.images[name]


def _compute_checksum(material: bpy.types.Material) -> str:
    """Return a checksum of the nodes, their links, images and input values."""
    values: list[object] = []
    for node in list_nodes(material):
        values.append((node.type, getattr(getattr(node, "image", None), "name", "")))
        for socket in node.inputs:
            value: Any = getattr(socket, "default_value", None)
            values.append(
                socket.is_linked
                or (tuple(value) if isinstance(value, bpy.types.bpy_prop_array | Vector | Euler) else value)
            )
    return f"{zlib.crc32(repr(values).encode()):08x}"
