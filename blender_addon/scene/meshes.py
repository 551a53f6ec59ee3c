"""Conversion between NumPy arrays and Blender meshes."""

import zlib
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

# For each attribute type that can hold an artist's work: the name, width and type of its values.
ATTRIBUTE_LAYOUTS = {
    "FLOAT": ("value", 1, np.float32),
    "INT": ("value", 1, np.int32),
    "BOOLEAN": ("value", 1, np.bool_),
    "FLOAT2": ("vector", 2, np.float32),
    "FLOAT_VECTOR": ("vector", 3, np.float32),
    "FLOAT_COLOR": ("color", 4, np.float32),
    "BYTE_COLOR": ("color", 4, np.float32),
}


class Triangles(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray


def read_array(
    items: bpy.types.bpy_prop_collection, name: str, width: int, dtype: type = np.float32
) -> np.ndarray:
    values: np.ndarray = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def transform_points(points: np.ndarray, matrix: Matrix) -> np.ndarray:
    rows = np.array(matrix)
    return (points.reshape(-1, 3) @ rows[:3, :3].T + rows[:3, 3]).reshape(points.shape)


def to_blender(points: np.ndarray) -> np.ndarray:
    """Convert `points` from the backend's Y up, facing +Z, to Z up, facing -Y."""
    return points[..., [0, 2, 1]] * np.array([1, -1, 1], np.float32)


def to_backend(points: np.ndarray) -> np.ndarray:
    return points[..., [0, 2, 1]] * np.array([1, 1, -1], np.float32)


def read_triangles(mesh: bpy.types.Mesh) -> Triangles:
    return Triangles(
        read_array(mesh.vertices, "co", 3), read_array(mesh.loop_triangles, "vertices", 3, np.int32)
    )


def read_rest_triangles(obj: bpy.types.Object) -> Triangles:
    """Return the triangles of `obj` in the world's frame, without its modifiers."""
    vertices, faces = read_triangles(obj.data)
    return Triangles(transform_points(vertices, obj.matrix_world), faces)


def read_posed_vertices(parts: list[bpy.types.Object]) -> np.ndarray:
    """Return the current world positions of the evaluated vertices of `parts`."""
    evaluated = [part.evaluated_get(bpy.context.evaluated_depsgraph_get()) for part in parts]
    return np.concatenate(
        [transform_points(read_array(each.data.vertices, "co", 3), each.matrix_world) for each in evaluated]
    )


def compute_shape_checksum(mesh: bpy.types.Mesh) -> str:
    return f"{zlib.crc32(read_array(mesh.vertices, 'co', 3).tobytes()):08x}"


def compute_median_edge_length(mesh: bpy.types.Mesh) -> float:
    starts, ends = read_array(mesh.vertices, "co", 3)[read_array(mesh.edges, "vertices", 2, np.int32).T]
    return float(np.median(np.linalg.norm(ends - starts, axis=1)))


def join_quads(corners: np.ndarray, quad_count: int) -> np.ndarray:
    """Return (m, 3, ...) triangle `corners` as a flat list, with the first pairs of triangles as quads."""
    flat, end = corners.reshape(-1, *corners.shape[2:]), 6 * quad_count
    return np.concatenate([flat[:end][np.isin(np.arange(end) % 6, (0, 1, 2, 5))], flat[end:]])


def create_mesh(
    name: str, vertices: np.ndarray, faces: np.ndarray, convert_axes: bool = True, quad_count: int = 0
) -> bpy.types.Mesh:
    """Return a smooth-shaded mesh from the backend's arrays, whose first faces may be the halves of quads."""
    corners = join_quads(faces, quad_count)
    sizes = np.repeat(np.array([4, 3], np.int32), (quad_count, len(faces) - 2 * quad_count))
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", (to_blender(vertices) if convert_axes else vertices).ravel())
    mesh.loops.add(len(corners))
    mesh.loops.foreach_set("vertex_index", corners)
    mesh.polygons.add(len(sizes))
    mesh.polygons.foreach_set("loop_start", sizes.cumsum(dtype=np.int32) - sizes)
    mesh.update(calc_edges=True)
    mesh.shade_smooth()
    return mesh


def read_world_triangles(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> np.ndarray:
    """Return the (n, 3, 3) world-space triangles of the evaluated `obj`."""
    seen = obj.evaluated_get(depsgraph)
    try:
        mesh = seen.to_mesh()
        if mesh is None:
            return np.empty((0, 3, 3))
        vertices, corners = read_triangles(mesh)
        return transform_points(vertices, seen.matrix_world)[corners]
    finally:
        seen.to_mesh_clear()


def compute_fingerprint(mesh: bpy.types.Mesh) -> str:
    """Return a checksum of all data that replacing `mesh` would lose. It excludes the selection."""
    weights = [number for v in mesh.vertices for g in v.groups for number in (v.index, g.group, g.weight)]
    checksum = zlib.crc32(np.array(weights, np.float32).tobytes() + repr(mesh.shape_keys is None).encode())
    checksum = zlib.crc32(read_array(mesh.loops, "vertex_index", 1, np.int32).tobytes(), checksum)
    for attribute in sorted(mesh.attributes, key=lambda attribute: attribute.name):
        if attribute.name.startswith("."):
            continue
        checksum = zlib.crc32(attribute.name.encode(), checksum)
        if layout := ATTRIBUTE_LAYOUTS.get(attribute.data_type):
            checksum = zlib.crc32(read_array(attribute.data, *layout).tobytes(), checksum)
    return f"{len(mesh.edges)}-{checksum:08x}"
