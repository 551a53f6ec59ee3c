"""Geometry Nodes trees, and the hidden source objects that they read."""

from typing import Any

import bpy

from . import materials

SOURCE_NODE = "Source"


class NodeBuilder:
    """Adds nodes to a new tree from geometry to geometry. Methods return output sockets."""

    def __init__(self, name: str) -> None:
        self.tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
        for direction in ("INPUT", "OUTPUT"):
            self.tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
        self.input = self.add_node("NodeGroupInput")[0]

    def add_source(self, source: bpy.types.Object) -> Any:
        return self.add_node("GeometryNodeObjectInfo", {"Object": source}, name=SOURCE_NODE)["Geometry"]

    def add_node(self, kind: str, inputs: dict[int | str, Any] | None = None, **properties: Any) -> Any:
        node = self.tree.nodes.new(kind)
        node.location = (180 * (len(self.tree.nodes) // 5), -260 * (len(self.tree.nodes) % 5))
        for name, value in properties.items():
            setattr(node, name, value)
        for key, value in (inputs or {}).items():
            if isinstance(value, bpy.types.NodeSocket):
                self.tree.links.new(value, node.inputs[key])
            else:
                node.inputs[key].default_value = value
        return node.outputs

    def add_math(self, operation: str, *operands: Any) -> Any:
        return self.add_node("ShaderNodeMath", dict(enumerate(operands)), operation=operation)[0]

    def add_vector_math(self, operation: str, *operands: Any) -> Any:
        return self.add_node("ShaderNodeVectorMath", dict(enumerate(operands)), operation=operation)[0]

    def add_sampler(self, geometry: Any, value: Any, index: Any, data_type: str) -> Any:
        inputs: dict[int | str, Any] = {"Geometry": geometry, "Value": value, "Index": index}
        return self.add_node("GeometryNodeSampleIndex", inputs, data_type=data_type)[0]


def find_source(tree: bpy.types.NodeTree | None) -> bpy.types.Object | None:
    node = tree.nodes.get(SOURCE_NODE) if tree else None
    return node.inputs["Object"].default_value if node else None


def remove_node_tree(tree: bpy.types.NodeTree) -> None:
    source = find_source(tree)
    bpy.data.node_groups.remove(tree)
    if source and not source.users and source.data.users == 1:
        previous = list(source.data.materials)
        bpy.data.meshes.remove(source.data)
        materials.remove_unused(previous)
