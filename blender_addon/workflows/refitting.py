"""The Fit button: a generated garment is fitted again, and an own or edited one is deformed in place."""

import bpy

from ..client.tasks import Task
from ..errors import AddonError
from ..scene import attributes, body, character, garment, outfit, own_garment
from ..scene.garment import FitTarget
from ..scene.meshes import compute_shape_checksum, read_rest_triangles, to_backend
from ..scene.queries import find_by_uid, get_if_in_scene, get_uid, is_garment, is_generated
from ..session import session
from . import fitting, generation, insertion, styling, uploads
from .insertion import InsertTarget
from .requests import run_job


def refit_garment(scene: bpy.types.Scene, source: bpy.types.Object) -> Task[str]:
    target = InsertTarget(get_uid(scene), replace=get_uid(source))
    wearer = (
        get_if_in_scene(scene, scene.surfd.character)
        or fitting.find_target_character(scene, target)
        or fitting.require_character(scene)
    )
    if not is_generated(source) or source.surfd.is_draped or not garment.is_replaceable(source):
        return (yield from _deform_garment(scene, source, wearer, target))
    result = fitting.read_canonical_result(source)
    result = result._replace(parameters=result.parameters._replace(ease=scene.surfd.ease))
    result = yield from fitting.fit_result(session.get_backend(), result, scene, wearer, target.replace)
    return (yield from generation.insert_result(result, target))


def _deform_garment(
    scene: bpy.types.Scene, source: bpy.types.Object, wearer: bpy.types.Object, target: InsertTarget
) -> Task[str]:
    own_garment.check_deformable(source, wearer)
    character_data, parent = (
        character.capture_character(scene, wearer, source),
        body.get_garment_parent(wearer),
    )
    fit_target, checksum = (
        FitTarget(get_uid(parent), parent.matrix_world.copy()),
        compute_shape_checksum(source.data),
    )
    ease, backend = scene.surfd.ease, session.get_backend()
    request = {
        "kind": "fit_own",
        "garment": uploads.encode_mesh(read_rest_triangles(source)),
        "name": source.surfd.title or source.name,
        # A garment that stays on its character has its earlier ease already.
        "ease": round(max(ease - source.surfd.ease * (source.parent == parent), -0.02), 6),
    }
    home = attributes.compute_edited_canonical_vertices(source.data)
    if is_generated(source) and not source.surfd.fitted:
        home = attributes.read_canonical_triangles(source.data).vertices
    if home is not None:
        request["home"] = uploads.encode_array(to_backend(home).astype("<f4"))
    request["over"] = _encode_inner_garments(scene, wearer, source, source.surfd.title)
    is_layer_known = is_garment(source)
    request["character"] = yield from backend.upload_asset(uploads.encode_character(character_data))
    arrays = yield from run_job(backend, request)
    scene, wearer = (
        (yield from insertion.wait_for_scene(target)),
        find_by_uid(bpy.data.objects, fit_target.parent_id),
    )
    if (
        not is_layer_known
        and wearer
        and (over := _encode_inner_garments(scene, wearer, None, str(arrays["category"])))
    ):
        request |= {"over": over, "home": uploads.encode_array(arrays["home"])}
        arrays = {
            **(yield from run_job(backend, request)),
            "category": arrays["category"],
        }
        scene = yield from insertion.wait_for_scene(target)
    obj = find_by_uid(scene.objects, target.replace)
    if obj is None or obj.mode != "OBJECT" or compute_shape_checksum(obj.data) != checksum:
        raise AddonError("The garment was changed during the fit, so it was left as it is. Press Fit again.")
    own_garment.set_fitted_shape(scene, obj, arrays, character_data.bones, fit_target)
    obj.surfd.ease, title = ease, obj.surfd.title.lower()
    body.hide_unused_mannequin(scene)
    insertion.push_undo("Surf-D Fit")
    note = yield from fitting.fit_outer_layers(backend, obj, target)
    yield from styling.update_fabric(target.replace)  # the details take the new size and skin weights
    faults = f"The fit has {', '.join(arrays['faults'])}." if len(arrays["faults"]) else ""
    return " ".join(
        filter(None, ("" if is_layer_known else f"Its layer is that of a {title}.", note, faults))
    )


def _encode_inner_garments(
    scene: bpy.types.Scene, wearer: bpy.types.Object, source: bpy.types.Object | None, category: str
) -> list:
    layer = outfit.get_layer(category, bool(source and source.surfd.is_tucked))
    inner_garments = outfit.list_inner_garments(scene, wearer, layer) if category else []
    return [uploads.encode_mesh(uploads.read_world_mesh(obj)) for obj in inner_garments if obj != source]
