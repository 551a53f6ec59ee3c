"""The colours of a scan's points, and of the surface through them."""

import bpy
import numpy as np

from .meshes import read_array

COLOUR_ATTRIBUTE = "Color"


def read_point_colours(data: bpy.types.Mesh | bpy.types.PointCloud) -> np.ndarray | None:
    """Return the (n, 3) linear colours of the active colour attribute, or of the first; None without one."""
    layers = data.color_attributes
    active = layers.active_color if isinstance(data, bpy.types.Mesh) else None
    if (layer := active or next(iter(layers), None)) is None or not layer.data:
        return None
    colours = np.nan_to_num(read_array(layer.data, "color", 4)[:, :3], posinf=1, neginf=0)
    if layer.domain == "POINT":
        return colours
    vertex_colours = np.tile(colours.mean(axis=0), (len(data.vertices), 1))
    vertex_colours[read_array(data.loops, "vertex_index", 1, np.int32).ravel()] = colours
    return vertex_colours


def add_point_colours(mesh: bpy.types.Mesh, colours: np.ndarray) -> None:
    """Give `mesh` the linear `colours` (n, 3) of its vertices, and a material that shows them."""
    layer = mesh.color_attributes.new(COLOUR_ATTRIBUTE, "FLOAT_COLOR", "POINT")
    layer.data.foreach_set("color", np.pad(colours, ((0, 0), (0, 1)), constant_values=1).ravel())
    mesh.color_attributes.active_color = layer
    material = bpy.data.materials.new(mesh.name)
    if material.node_tree is None:  # before Blender 5.0
        material.use_nodes = True
    tree = material.node_tree
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    source = tree.nodes.new("ShaderNodeVertexColor")
    source.layer_name, source.location = COLOUR_ATTRIBUTE, (-300, 300)
    tree.links.new(source.outputs["Color"], shader.inputs["Base Color"])
    shader.inputs["Roughness"].default_value = 0.8
    mesh.materials.append(material)
