"""In-place fitting of a mesh that the artist has made or edited."""

from collections.abc import Mapping

import bpy
import numpy as np

from ..errors import AddonError
from . import attributes, bake, body, cloth, garment, outfit
from .garment import FitTarget
from .meshes import read_array, to_blender
from .queries import FORMAT, is_garment, is_generated


def check_deformable(obj: bpy.types.Object, wearer: bpy.types.Object) -> None:
    if obj == wearer or obj == bpy.context.scene.surfd.mannequin or _is_main_skin(obj, wearer):
        raise AddonError(f"'{obj.name}' is the body itself. Select the garment, and press Fit again.")
    if obj.mode != "OBJECT" or not (obj.is_editable and obj.data.is_editable):
        raise AddonError(f"'{obj.name}' is linked or not in Object Mode, so it cannot be fitted.")
    if copies := [
        each.name for each in obj.modifiers if each.type in ("MIRROR", "ARRAY") and each.show_viewport
    ]:
        raise AddonError(f"Apply the {copies[0]} modifier of '{obj.name}' first; its mesh is only one part.")
    simulation = cloth.find_cloth(obj)
    if bake.find_bake(obj) or (simulation and simulation.point_cache.is_baked):
        raise AddonError(f"'{obj.name}' has a bake, which a new shape would outdate. Delete the bake first.")


def _is_main_skin(obj: bpy.types.Object, wearer: bpy.types.Object) -> bool:
    return obj == max(body.list_skin_meshes(wearer), key=lambda part: part.dimensions.length, default=None)


def set_fitted_shape(
    scene: bpy.types.Scene,
    obj: bpy.types.Object,
    arrays: Mapping[str, np.ndarray],
    bones: list[str],
    target: FitTarget,
) -> None:
    """Move the vertices of `obj` to those of `arrays`, and add only the groups and settings that it lacks."""
    record, old_armature, is_mirrored = obj.surfd, obj.find_armature(), obj.matrix_world.is_negative
    old_scale = garment.compute_world_scale(obj) * record.unit
    garment.parent_to_character(scene, obj, target)
    if obj.data.users > 1:
        obj.data = obj.data.copy()
    _set_positions(obj.data, to_blender(arrays["vertices"]))
    if is_mirrored:
        obj.data.flip_normals()
    if not attributes.find_group_name(obj, cloth.PIN_GROUP):
        attributes.add_group(obj, cloth.PIN_GROUP, arrays["pins"], bones)
    if "bones" in arrays and not _is_skinned_to(obj, bones):
        outdated = old_armature.data.bones.keys() if old_armature and is_garment(obj) else []
        for name in {*bones, *outdated} & {*obj.vertex_groups.keys()}:
            obj.vertex_groups.remove(obj.vertex_groups[name])
        attributes.add_skin_weights(obj, bones, arrays)
    attributes.set_canonical_vertices(obj.data, arrays["home"])
    if not is_garment(obj):
        record.title = str(arrays["category"]).capitalize()
    record.uv_size *= float(arrays["unit"]) / record.unit
    record.version, record.fitted, record.unit, record.fingerprint = FORMAT, True, float(arrays["unit"]), ""
    garment.set_armature(obj, "bones" in arrays)
    if is_generated(obj) and not np.isclose(old_scale, record.unit, rtol=0.2):
        garment.tune_cloth(scene, obj)
    outfit.set_colliders(scene, obj, record.unit)


def _set_positions(mesh: bpy.types.Mesh, positions: np.ndarray) -> None:
    """Set the vertices of `mesh`. Its shape keys follow, turned and scaled like the whole."""
    old = read_array(mesh.vertices, "co", 3)
    if mesh.shape_keys:
        linear_map = np.linalg.lstsq(old - old.mean(axis=0), positions - positions.mean(axis=0), rcond=None)[
            0
        ]
        for key in mesh.shape_keys.key_blocks:
            key.data.foreach_set(
                "co", (positions + (read_array(key.data, "co", 3) - old) @ linear_map).ravel()
            )
    mesh.vertices.foreach_set("co", positions.ravel())
    mesh.update()


def _is_skinned_to(obj: bpy.types.Object, bones: list[str]) -> bool:
    """Return whether `bones` carry every vertex of `obj` with its full weight."""
    columns = [group.index for group in obj.vertex_groups if group.name in bones]
    return bool(attributes.read_group_weights(obj)[:, columns].sum(axis=1).min() > 0.9)
