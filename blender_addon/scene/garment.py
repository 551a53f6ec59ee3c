"""Garment objects, and the generation record that each stores in the .blend file."""

import base64
import json
import re
from collections.abc import Mapping
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ..errors import AddonError
from . import attributes, bake, body, cloth, details, fabrics, materials, modifiers, outfit
from .materials import MaterialParameters
from .meshes import compute_fingerprint, compute_median_edge_length, create_mesh
from .queries import FORMAT, find_by_uid

THICKNESS = 0.0015


class GenerationParameters(NamedTuple):
    """Each field is a property of `Object.surfd` too."""

    prompt: str = ""
    category: str = ""
    seed: int = 0
    sketch: str = ""  # a PNG file, in base64
    sketch_view: str = ""  # empty for a free sketch
    photo: str = ""  # a PNG file, in base64, like its mask
    mask: str = ""
    guidance: float = 2.0
    edge_length: float = 0.012
    colour: str = ""  # this and the fabric are what the backend read in the prompt
    fabric: str = ""
    ease: float = 0.0
    detail_overrides: str = ""  # JSON object of detail names to booleans
    artwork: str = ""  # a PNG file, in base64
    artwork_placement: str = "repeat"
    artwork_size: float = 0.2
    artwork_rotation: float = 0.0  # radians
    photo_point: str = ""  # JSON array of two fractions


class FitTarget(NamedTuple):
    """The character that arrays were fitted to, in the world's frame."""

    parent_id: int | None  # the uid of the garment's parent
    placement: Matrix  # the parent's world matrix when the job started


class GarmentResult(NamedTuple):
    parameters: GenerationParameters
    arrays: Mapping[str, np.ndarray]
    wearer: FitTarget | None = None

    @property
    def is_garment(self) -> bool:
        """False from a pack of other shapes than garments, which get no mannequin and no cloth."""
        return "pins" in self.arrays

    @property
    def is_tucked(self) -> bool:
        return bool(self.arrays.get("is_tucked", False))

    @property
    def layer(self) -> float:
        return outfit.get_layer(get_title(self), self.is_tucked)

    @property
    def build(self) -> str:
        return str(self.arrays.get("build", body.DEFAULT_BUILD))

    @property
    def unit(self) -> float:
        return float(self.arrays.get("unit", 1.0))


def parse_result(parameters: GenerationParameters, arrays: Mapping[str, np.ndarray]) -> GarmentResult:
    """Return the result of `arrays`. The colour and fabric of `parameters` apply if `arrays` has none."""
    if "colour" in arrays:
        parameters = parameters._replace(
            colour="#" + (255 * arrays["colour"]).round().astype(np.uint8).tobytes().hex()
        )
    if len(arrays.get("photo_details", ())):
        overrides = dict.fromkeys(arrays["photo_details"].tolist(), True) | json.loads(
            parameters.detail_overrides or "{}"
        )
        parameters = parameters._replace(detail_overrides=json.dumps(overrides))
    if "artwork" in arrays:
        parameters = parameters._replace(
            artwork=base64.b64encode(arrays["artwork"].tobytes()).decode(),
            artwork_placement=str(arrays["artwork_placement"]),
            artwork_size=float(arrays["artwork_size"]),
        )
    return GarmentResult(parameters._replace(fabric=str(arrays.get("fabric", parameters.fabric))), arrays)


def read_parameters(obj: bpy.types.Object) -> GenerationParameters:
    if obj.surfd.version > FORMAT:
        raise AddonError(f"'{obj.name}' was made by a newer Surf-D. Update the add-on to work on it.")
    return GenerationParameters(*(getattr(obj.surfd, field) for field in GenerationParameters._fields))


def read_latent(obj: bpy.types.Object) -> list[float]:
    return np.frombuffer(base64.b64decode(obj.surfd.latent), "<f4").tolist()


def is_replaceable(obj: bpy.types.Object) -> bool:
    """Return whether the mesh of `obj` is unedited and has no baked simulation."""
    modifier = cloth.find_cloth(obj)
    baked = bake.find_bake(obj) is not None or (modifier is not None and modifier.point_cache.is_baked)
    return obj.is_editable and not baked and obj.surfd.fingerprint == compute_fingerprint(obj.data)


def add_garment(
    scene: bpy.types.Scene, result: GarmentResult, like: bpy.types.Object | None
) -> bpy.types.Object:
    """Add a garment with the transform of `like`, or else on the scene's body."""
    mesh = create_garment_mesh(result)
    mesh.materials.append(create_cloth_material(result))
    obj = bpy.data.objects.new(get_title(result), mesh)
    scene.collection.objects.link(obj)
    if result.is_garment:
        cloth.add_cloth(obj, scene)  # first, so that it is not taken for a part of the figure
    if result.wearer:
        parent_to_character(scene, obj, result.wearer)
    elif like and not like.surfd.fitted:
        obj.parent, obj.matrix_parent_inverse = like.parent, like.matrix_parent_inverse
        obj.matrix_basis = like.matrix_basis
    elif result.is_garment:
        parent_to_body(scene, obj)
    else:
        obj.matrix_basis = body.get_default_frame(scene)
    update_record(scene, obj, result, retune=True)
    return obj


def parent_to_body(scene: bpy.types.Scene, obj: bpy.types.Object) -> None:
    body_object = body.find_body(scene)
    assert body_object is not None
    obj.parent, obj.matrix_parent_inverse, obj.matrix_basis = body_object, Matrix(), Matrix()
    if body_object == scene.surfd.character:
        obj.matrix_parent_inverse = body_object.matrix_world.inverted_safe()
        obj.matrix_basis = body.get_body_frame(scene)
    for part in body.list_skin_meshes(body_object):
        cloth.make_collider(part, compute_world_scale(obj))


def parent_to_character(scene: bpy.types.Scene, obj: bpy.types.Object, wearer: FitTarget) -> None:
    if (parent := find_by_uid(scene.objects, wearer.parent_id)) is None:
        raise AddonError("The character was deleted during the job. Choose another, and start the job again.")
    obj.parent, obj.matrix_parent_inverse, obj.matrix_basis = (
        parent,
        wearer.placement.inverted_safe(),
        Matrix(),
    )


def replace_garment(scene: bpy.types.Scene, obj: bpy.types.Object, result: GarmentResult) -> None:
    """Swap the mesh, and keep the object's placement, materials and modifiers."""
    if result.wearer:
        parent_to_character(scene, obj, result.wearer)
    elif obj.surfd.fitted:
        parent_to_body(scene, obj)
    if result.parameters.fabric and result.parameters.prompt != obj.surfd.prompt:
        obj.surfd.chose_fabric = False
    if obj.surfd.chose_fabric:
        result = result._replace(parameters=result.parameters._replace(fabric=obj.surfd.fabric))
    old = obj.data
    if re.fullmatch(rf"{re.escape(obj.surfd.title)}(\.\d{{3}})?", obj.name):  # not renamed by the artist
        obj.name = get_title(result)
    mesh = create_garment_mesh(result)
    previous = list(old.materials)
    is_generated = [
        materials.is_generated(material, get_material_parameters(obj.surfd)) for material in previous
    ]
    obj.data = mesh
    if not old.users:
        bpy.data.meshes.remove(old)
    materials.remove_unused([material for material, flag in zip(previous, is_generated, strict=True) if flag])
    for material, flag in zip(previous, is_generated, strict=True):
        mesh.materials.append(create_cloth_material(result) if flag else material)
    before = (obj.surfd.edge_length, obj.surfd.unit)
    is_alike = np.allclose(before, (result.parameters.edge_length, result.unit), rtol=1e-4)
    update_record(scene, obj, result, retune=not is_alike or obj.surfd.fabric != result.parameters.fabric)


def update_record(scene: bpy.types.Scene, obj: bpy.types.Object, result: GarmentResult, retune: bool) -> None:
    record = obj.surfd
    if result.is_garment:
        add_attributes(obj, result)
        details.set_details(obj, result.arrays)
    record_reading(obj, result.arrays)
    if (
        "bones" in result.arrays
        and (modifier := cloth.find_cloth(obj))
        and not modifiers.find_modifier(obj, "ARMATURE")
    ):
        cloth.prepare_for_motion(modifier)
        retune = True
    if "bones" in result.arrays or record.fitted:
        set_armature(obj, "bones" in result.arrays)
    if record.fitted and not result.wearer and (modifier := cloth.find_cloth(obj)):
        modifier.collision_settings.collection = None
    record.fitted, record.unit = result.wearer is not None, result.unit
    record.uv_size = float(result.arrays.get("uv_size", 0.0))
    for field, value in result.parameters._asdict().items():
        setattr(record, field, value)
    record.version, record.is_draped = FORMAT, False
    record.title, record.is_tucked = get_title(result), result.is_tucked
    record.latent = base64.b64encode(result.arrays["latent"].astype("<f4").tobytes()).decode()
    names, values = (
        result.arrays.get(key, np.zeros(0)).tolist() for key in ("measurement_names", "measurements")
    )
    record.measurements = json.dumps(dict(zip(names, values, strict=True)))
    record.model_id = str(result.arrays["model_id"])
    record.fingerprint = compute_fingerprint(obj.data)
    if retune:
        tune_cloth(scene, obj)
    if result.wearer:
        outfit.set_colliders(scene, obj, record.unit)


def set_armature(obj: bpy.types.Object, is_skinned: bool) -> None:
    """Deform `obj` by its parent in the way that the skin is deformed, or remove its Armature modifier."""
    if not is_skinned:
        modifiers.remove_modifier(obj, "ARMATURE")
        return
    skinning = [modifiers.find_modifier(part, "ARMATURE") for part in body.list_skin_meshes(obj.parent)]
    modifier = modifiers.ensure_modifier(obj, "ARMATURE")
    modifier.object = obj.parent
    modifier.use_deform_preserve_volume = any(each.use_deform_preserve_volume for each in skinning if each)


def add_attributes(obj: bpy.types.Object, result: GarmentResult) -> None:
    arrays, bones = result.arrays, result.arrays.get("bone_names", np.array([])).tolist()
    attributes.add_uvs(obj.data, arrays["uvs"])
    skinned = "bones" in arrays
    attributes.add_group(obj, cloth.PIN_GROUP, arrays["pins"], bones)
    for name, weights in zip(arrays["group_names"].tolist(), arrays["groups"], strict=True):
        attributes.add_group(obj, name, weights, bones)
    cloth.assign_groups(obj)
    if skinned:
        attributes.add_skin_weights(obj, bones, arrays)
    if "pattern" in arrays:
        attributes.set_pattern(obj.data, arrays["pattern"])
    if "home" in arrays:
        attributes.set_canonical_vertices(obj.data, arrays["home"])


def tune_cloth(scene: bpy.types.Scene, obj: bpy.types.Object) -> None:
    if modifier := cloth.find_cloth(obj):
        edge_length, scale = (
            compute_median_edge_length(obj.data) / obj.surfd.unit,
            compute_world_scale(obj) * obj.surfd.unit,
        )
        cloth.tune_cloth(
            modifier, fabrics.get_fabric(obj.surfd.fabric), edge_length, scale, scene.gravity.length
        )


def set_fabric(scene: bpy.types.Scene, obj: bpy.types.Object, fabric: str) -> None:
    old = get_material_parameters(obj.surfd)
    obj.surfd.fabric, obj.surfd.chose_fabric = fabric, True
    for slot in obj.material_slots:
        if materials.is_generated(previous := slot.material, old):
            slot.material = None
            materials.remove_unused([previous])
            slot.material = materials.ensure_material(get_material_parameters(obj.surfd))
    tune_cloth(scene, obj)


def record_reading(obj: bpy.types.Object, arrays: Mapping[str, np.ndarray]) -> None:
    """Store what the backend read in the prompt."""
    obj.surfd.detail_names = " ".join(arrays.get("detail_names", ()))
    obj.surfd.understood = "; ".join(map(" ".join, json.loads(str(arrays.get("understood", "{}"))).items()))
    obj.surfd.ignored = ", ".join(arrays.get("ignored", ()))


def set_style(scene: bpy.types.Scene, obj: bpy.types.Object, result: GarmentResult) -> None:
    """Replace the details and the generated materials of `obj`. Its cloth is unchanged."""
    old_parameters, old_fabric = get_material_parameters(obj.surfd), obj.surfd.fabric
    for slot in obj.material_slots:
        if materials.is_generated(previous := slot.material, old_parameters):
            slot.material = None
            materials.remove_unused([previous])
            slot.material = create_cloth_material(result)
    details.set_details(obj, {**result.arrays, **attributes.read_skin_weights(obj)})
    record_reading(obj, result.arrays)
    for field, value in result.parameters._asdict().items():
        setattr(obj.surfd, field, value)
    if obj.surfd.fabric != old_fabric:
        obj.surfd.chose_fabric = False
        tune_cloth(scene, obj)


def create_cloth_material(result: GarmentResult) -> bpy.types.Material:
    parameters = get_material_parameters(result.parameters)
    if "materials" not in result.arrays:
        return materials.ensure_material(parameters)
    return materials.create_materials(parameters.name, result.arrays, [0])[0]


def set_draped_positions(obj: bpy.types.Object, positions: np.ndarray) -> None:
    was_unedited = is_replaceable(obj)
    obj.data.vertices.foreach_set("co", positions.astype(np.float32).ravel())
    obj.data.update()
    obj.surfd.is_draped = True
    if was_unedited:
        obj.surfd.fingerprint = compute_fingerprint(obj.data)


def toggle_modifier(scene: bpy.types.Scene, obj: bpy.types.Object, kind: str, on: bool) -> None:
    if on and not modifiers.find_modifier(obj, kind):
        modifier = modifiers.ensure_modifier(obj, kind)
        if kind == "CLOTH":
            cloth.add_cloth(obj, scene)
            tune_cloth(scene, obj)
            if obj.surfd.fitted and obj.parent:
                outfit.set_colliders(scene, obj, obj.surfd.unit)
        elif kind == "SOLIDIFY":
            modifier.thickness, modifier.offset = THICKNESS * obj.surfd.unit, -1  # under the stitching
        else:
            modifier.levels = modifier.render_levels = 1
    if modifier := modifiers.find_modifier(obj, kind):
        modifier.show_viewport = modifier.show_render = on


def get_material_parameters(parameters: GenerationParameters) -> MaterialParameters:
    """Return the colour and fabric of generation parameters or of a garment's record."""
    return MaterialParameters(parameters.colour, parameters.fabric)


def compute_world_scale(obj: bpy.types.Object) -> float:
    # matrix_world is stale until the scene is next evaluated.
    parent = obj.parent.matrix_world @ obj.matrix_parent_inverse if obj.parent else None
    return (parent @ obj.matrix_basis if parent else obj.matrix_basis).median_scale


def create_garment_mesh(result: GarmentResult) -> bpy.types.Mesh:
    return create_mesh(get_title(result), result.arrays["vertices"], result.arrays["faces"])


def get_title(result: GarmentResult) -> str:
    return (str(result.arrays["category"]) or "garment").capitalize()
