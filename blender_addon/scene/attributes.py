"""A garment mesh's attributes: UVs, vertex groups and positions on the mannequin."""

from collections.abc import Container, Mapping, Sequence

import bpy
import numpy as np

from .meshes import Triangles, read_array, read_triangles, to_blender

CANONICAL_ATTRIBUTE = "surfd_home"  # a fitted garment's vertices on the mannequin
FITTED_ATTRIBUTE = ".surfd_fitted"  # its vertices as they were fitted, by which sculpting is detected
PATTERN_ATTRIBUTE = "surfd_pattern"  # each corner's two pattern coordinates and slot
WEIGHT_STEPS = 200  # a group is filled one weight at a time


def add_uvs(mesh: bpy.types.Mesh, uvs: np.ndarray) -> None:
    mesh.uv_layers.new(name="UVMap", do_init=False).uv.foreach_set("vector", uvs.ravel())
    edges = read_array(mesh.loops, "edge_index", 1, np.int32).ravel()
    middles = (uvs + np.roll(uvs, -1, axis=1)).reshape(-1, 2)
    either = np.zeros((len(mesh.edges), 2), np.float32)
    either[edges] = middles
    seams = np.bincount(edges, (either[edges] != middles).any(axis=1), len(mesh.edges)) > 0
    mesh.edges.foreach_set("use_seam", seams)


def add_group(obj: bpy.types.Object, name: str, weights: np.ndarray, bones: Container[str] = ()) -> None:
    """Add a vertex group. Its `name` is prefixed if it is among `bones`, so that no bone deforms it."""
    group = obj.vertex_groups.new(name=f"Surf-D {name}" if name in bones else name)
    levels = (weights * WEIGHT_STEPS).round()
    members = np.flatnonzero(levels)
    members = members[np.argsort(levels[members], kind="stable")]
    distinct_levels, starts = np.unique(levels[members], return_index=True)
    for level, indices in zip(distinct_levels.tolist(), np.split(members, starts[1:]), strict=False):
        group.add(indices.tolist(), level / WEIGHT_STEPS, "REPLACE")


def find_group_name(obj: bpy.types.Object, name: str) -> str:
    """Return the name that `add_group` gave the group `name`, or an empty string."""
    return next((found for found in (f"Surf-D {name}", name) if found in obj.vertex_groups), "")


def add_skin_weights(obj: bpy.types.Object, names: Sequence[str], arrays: Mapping[str, np.ndarray]) -> None:
    bones, shares = arrays["bones"], arrays["shares"]
    for bone in np.unique(bones[shares * WEIGHT_STEPS > 0.5]):
        add_group(obj, str(names[bone]), (shares * (bones == bone)).sum(axis=1))


def set_canonical_vertices(mesh: bpy.types.Mesh, vertices: np.ndarray) -> None:
    """Store `vertices` as the positions on the mannequin of the present shape of `mesh`."""
    arrays = {CANONICAL_ATTRIBUTE: to_blender(vertices), FITTED_ATTRIBUTE: read_array(mesh.vertices, "co", 3)}
    for name, values in arrays.items():
        attribute = mesh.attributes.get(name) or mesh.attributes.new(name, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", values.ravel())


def compute_edited_canonical_vertices(mesh: bpy.types.Mesh) -> np.ndarray | None:
    """Return the positions on the mannequin with all changes since the fit, or None if they are unknown."""
    if not {CANONICAL_ATTRIBUTE, FITTED_ATTRIBUTE} <= {*mesh.attributes.keys()}:
        return None
    home, fitted = (
        read_array(mesh.attributes[name].data, "vector", 3)
        for name in (CANONICAL_ATTRIBUTE, FITTED_ATTRIBUTE)
    )
    if not home.any(axis=1).all():  # vertices of another object were joined to it
        return None
    linear_map = np.linalg.lstsq(fitted - fitted.mean(axis=0), home - home.mean(axis=0), rcond=None)[0]
    return home + (read_array(mesh.vertices, "co", 3) - fitted) @ linear_map


def read_canonical_triangles(mesh: bpy.types.Mesh) -> Triangles:
    own = read_triangles(mesh)
    home = mesh.attributes.get(CANONICAL_ATTRIBUTE)
    return own._replace(vertices=read_array(home.data, "vector", 3)) if home else own


def read_group_weights(obj: bpy.types.Object) -> np.ndarray:
    """Return the (vertices, groups) weights of `obj`."""
    rows = [number for v in obj.data.vertices for g in v.groups for number in (v.index, g.group, g.weight)]
    vertices, groups, values = np.array(rows).reshape(-1, 3).T
    weights = np.zeros((len(obj.data.vertices), max(len(obj.vertex_groups), 1)), np.float32)
    weights[vertices.astype(int), groups.astype(int)] = values
    return weights


def read_skin_weights(obj: bpy.types.Object) -> dict[str, np.ndarray]:
    """Return the arguments of `add_skin_weights` for the groups of `obj` that bones deform, if any."""
    armature = obj.find_armature()
    groups = [group for group in obj.vertex_groups if armature and group.name in armature.data.bones]
    if not groups:
        return {}
    weights = read_group_weights(obj)[:, [group.index for group in groups]]
    bones = np.argsort(-weights, axis=1)[:, :4]
    names = np.array([group.name for group in groups])
    return {"bone_names": names, "bones": bones, "shares": np.take_along_axis(weights, bones, axis=1)}


def set_pattern(mesh: bpy.types.Mesh, pattern: np.ndarray) -> None:
    mesh.attributes.new(PATTERN_ATTRIBUTE, "FLOAT_VECTOR", "CORNER").data.foreach_set(
        "vector", pattern.ravel()
    )
