"""A garment's details: a hidden mesh, and a Geometry Nodes modifier that attaches it to deformed cloth."""

from collections.abc import Mapping
from typing import Any

import bpy
import numpy as np

from . import materials
from .attributes import add_skin_weights
from .meshes import create_mesh
from .modifiers import DETAILS_MODIFIER
from .nodes import NodeBuilder, remove_node_tree

INDEX_ATTRIBUTE = "surfd_index"  # each cloth vertex's original index, by which edits are detected
MATERIAL_ATTRIBUTE = "surfd_material"  # 1 + the backend's material index; 0 on the cloth
# How far the details rise above each cloth vertex. The dot keeps it out of the mesh's fingerprint.
HEIGHT_ATTRIBUTE = ".surfd_detail_height"


def set_details(obj: bpy.types.Object, arrays: Mapping[str, np.ndarray]) -> None:
    """Replace the details of `obj` by those in `arrays`, if it has any."""
    modifier = obj.modifiers.get(DETAILS_MODIFIER)
    old_tree = modifier.node_group if modifier else None
    _set_attribute(obj.data, INDEX_ATTRIBUTE, "POINT", np.arange(len(obj.data.vertices), dtype=np.int32))
    heights = arrays.get("detail_heights", np.zeros(len(obj.data.vertices), np.float32))
    _set_attribute(obj.data, HEIGHT_ATTRIBUTE, "POINT", heights)
    if "detail_faces" in arrays:
        source = bpy.data.objects.new(f"{obj.name} Details", _create_source_mesh(arrays))
        if "bones" in arrays:  # so that an export with the modifier applied is skinned throughout
            weights = {name: arrays[name][arrays["detail_corners"][:, 0]] for name in ("bones", "shares")}
            add_skin_weights(source, arrays["bone_names"].tolist(), weights)
        _set_materials(source.data, arrays)
        modifier = modifier or obj.modifiers.new(DETAILS_MODIFIER, "NODES")
        modifier.node_group = _create_node_tree(source)
    elif modifier:
        obj.modifiers.remove(modifier)
    if old_tree and not old_tree.users:
        remove_node_tree(old_tree)


def _set_materials(mesh: bpy.types.Mesh, arrays: Mapping[str, np.ndarray]) -> None:
    """Give the details' `mesh` the materials in `arrays` that its faces use, other than the cloth's."""
    values = np.empty(len(mesh.polygons), np.int32)
    mesh.attributes[MATERIAL_ATTRIBUTE].data.foreach_get("value", values)
    indices, previous = np.unique(values[values > 1] - 1), list(mesh.materials)
    mesh.materials.clear()
    for material in materials.create_materials("", arrays, indices.tolist()):
        mesh.materials.append(material)
    mesh.polygons.foreach_set("material_index", np.searchsorted(indices, values - 1).astype(np.int32))
    materials.remove_unused(previous)


def _create_source_mesh(arrays: Mapping[str, np.ndarray]) -> bpy.types.Mesh:
    """Return a mesh whose positions are the offsets from the cloth faces that its attributes name."""
    faces = arrays["detail_faces"]
    mesh = create_mesh("Details", arrays["detail_offsets"], faces, convert_axes=False)
    for corner, indices in enumerate(arrays["detail_corners"].T):
        _set_attribute(mesh, f"surfd_corner_{corner}", "POINT", indices.copy())
    _set_attribute(mesh, MATERIAL_ATTRIBUTE, "FACE", arrays["detail_materials"] + 1)
    mesh.uv_layers.new(name="UVMap", do_init=False).uv.foreach_set(
        "vector", arrays["detail_uvs"][faces].ravel()
    )
    return mesh


def _set_attribute(mesh: bpy.types.Mesh, name: str, domain: str, values: np.ndarray) -> None:
    data_type = "FLOAT" if values.dtype.kind == "f" else "INT"
    (mesh.attributes.get(name) or mesh.attributes.new(name, data_type, domain)).data.foreach_set(
        "value", values
    )


def _create_node_tree(source: bpy.types.Object) -> bpy.types.NodeTree:
    """Return nodes that evaluate `backend.garment.binding`, and join the result to the cloth."""
    nodes = NodeBuilder(source.name)
    tree, add_node, add_vector_math = nodes.tree, nodes.add_node, nodes.add_vector_math

    def read_attribute(name: str) -> Any:
        return add_node("GeometryNodeInputNamedAttribute", {"Name": name}, data_type="INT")["Attribute"]

    def add_comparison(first: Any, second: Any) -> Any:
        return nodes.add_math("COMPARE", first, second, 0.5)

    cloth, position = nodes.input, add_node("GeometryNodeInputPosition")[0]
    corners, is_intact = [], 1.0
    for corner in range(3):
        index = read_attribute(f"surfd_corner_{corner}")
        corners.append(nodes.add_sampler(cloth, position, index, "FLOAT_VECTOR"))
        original = nodes.add_sampler(cloth, read_attribute(INDEX_ATTRIBUTE), index, "INT")
        is_intact = nodes.add_math("MULTIPLY", is_intact, add_comparison(original, index))
    edges = [add_vector_math("SUBTRACT", corner, corners[0]) for corner in corners[1:]]
    normal, point = add_vector_math("NORMALIZE", add_vector_math("CROSS_PRODUCT", *edges)), corners[0]
    for axis, offset in zip((*edges, normal), add_node("ShaderNodeSeparateXYZ", {0: position}), strict=True):
        point = add_vector_math("MULTIPLY_ADD", axis, offset, point)

    geometry = add_node(
        "GeometryNodeDeleteGeometry",
        {"Geometry": nodes.add_source(source), "Selection": add_comparison(is_intact, 0)},
    )[0]
    geometry = add_node("GeometryNodeSetPosition", {"Geometry": geometry, "Position": point})[0]
    joined = add_node("GeometryNodeJoinGeometry", {0: geometry})[0]
    tree.links.new(
        cloth, joined.node.inputs[0]
    )  # the last link is the first input, so the cloth keeps its indices
    is_cloth = add_comparison(read_attribute(MATERIAL_ATTRIBUTE), 1)
    joined = add_node(
        "GeometryNodeSetMaterialIndex", {"Geometry": joined, "Selection": is_cloth, "Material Index": 0}
    )[0]
    add_node("NodeGroupOutput", {0: joined})
    return tree
