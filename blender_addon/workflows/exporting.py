"""Export of game meshes and sewing patterns."""

import base64
import math
from pathlib import Path

import bpy

from ..client.tasks import Task
from ..errors import AddonError
from ..scene import body, character, game, masks, outfit
from ..scene.meshes import read_rest_triangles
from ..scene.queries import find_by_uid, get_uid, is_generated, use_window
from ..session import session
from . import insertion, uploads
from .insertion import InsertTarget
from .requests import run_job


def export_game_mesh(context: bpy.types.Context, filepath: str) -> Task[str]:
    """Add the hidden game mesh of the current outfit, and write it with the skeleton and any own garments."""
    path, settings = _check_path(filepath, (".glb", ".fbx")), context.scene.surfd
    garments = outfit.require_current_outfit(context)
    target, garment_ids = InsertTarget(get_uid(context.scene)), [*map(get_uid, garments)]
    wearer, vertex_counts = garments[0].parent, [len(obj.data.vertices) for obj in garments]
    placement, character_payload = wearer.matrix_world.copy(), None
    request = {
        "kind": "game",
        "garments": [
            uploads.encode_worn_garment(obj, has_skin=True) for obj in garments if is_generated(obj)
        ],
        "triangles": settings.triangles,
        "levels": settings.levels,
        "hide_covered": any(masks.MASK_NAME in obj.modifiers for obj in garments),
    }
    if settings.bone_chains:
        character_payload = uploads.encode_character(character.capture_character(context.scene, wearer))

    def run_export() -> Task[str]:
        backend, arrays = session.get_backend(), {}
        if character_payload:
            request["character"] = yield from backend.upload_asset(character_payload)
        if request["garments"]:
            arrays = yield from run_job(backend, request)
        scene = yield from insertion.wait_for_scene(target)
        worn = [find_by_uid(scene.objects, uid) for uid in garment_ids]
        if [
            obj and obj.parent and len(obj.data.vertices) for obj in worn
        ] != vertex_counts or scene != bpy.context.scene:
            raise AddonError("The garments or the scene were changed during the export. Export again.")
        added = (
            game.add_game_meshes(scene, [*filter(is_generated, worn)], arrays, placement) if arrays else []
        )
        meshes = [*added, *(obj for obj in worn if not is_generated(obj))]
        armatures = {obj.find_armature() for obj in meshes} - {None}
        _write_objects([*meshes, *armatures], path)
        for obj in {*added, *armatures} - {worn[0].parent}:
            obj.hide_set(True)
            obj.hide_render = True
        insertion.push_undo("Surf-D Game Mesh")
        note = f" '{added[0].name}' is in the scene, hidden." if added else ""
        triangle_count = sum(len(obj.data.loop_triangles) for obj in meshes if obj not in added[1:])
        if "springs" in arrays and path.suffix.lower() == ".glb":
            content = base64.b64encode(path.read_bytes()).decode()
            springs = {"kind": "spring_bones", "content": content, "springs": str(arrays["springs"])}
            path.write_bytes((yield from run_job(backend, springs))["content"].tobytes())
        return f"Wrote {triangle_count:,} triangles.{note}"

    return run_export()


def export_pattern(context: bpy.types.Context, filepath: str) -> Task[str]:
    path, settings = _check_path(filepath, (".svg", ".pdf", ".dxf")), context.scene.surfd
    request = uploads.encode_worn_garment(
        context.view_layer.objects.active, context.scene.unit_settings.scale_length
    )
    request |= {
        "kind": "pattern",
        "format": path.suffix[1:].lower(),
        "paper": settings.paper,
        "seam_allowance": round(settings.seam_allowance, 6),
    }

    def run_export() -> Task[str]:
        content = (yield from run_job(session.get_backend(), request))["content"].tobytes()
        try:
            path.write_bytes(content)
        except OSError as error:
            raise AddonError(f"Cannot write {path}: {error.strerror}.") from error
        return f"Wrote {path.name}."

    return run_export()


def set_covered_hidden(context: bpy.types.Context, is_hidden: bool) -> Task[str]:
    """Mask the skin and the inner layers that the current outfit always covers, or remove those masks."""
    garments, requests = outfit.require_current_outfit(context), {}
    unit = garments[0].surfd.unit * abs(garments[0].matrix_world.median_scale)
    for obj in (*body.list_skin_meshes(garments[0].parent), *garments):
        layer = outfit.get_object_layer(obj) if obj in garments else -math.inf
        covers = [other for other in garments if outfit.get_object_layer(other) > layer]
        if obj.is_editable and obj.data.is_editable:
            masks.remove_mask(obj)
            if is_hidden and covers:
                mesh, *others = (uploads.encode_mesh(read_rest_triangles(each)) for each in (obj, *covers))
                requests[get_uid(obj)] = {"kind": "cover", "mesh": mesh, "covers": others, "unit": unit}
    target = InsertTarget(get_uid(context.scene))

    def add_masks() -> Task[str]:
        for uid, request in requests.items():
            is_covered = (yield from run_job(session.get_backend(), request))["is_covered"]
            obj = find_by_uid((yield from insertion.wait_for_scene(target)).objects, uid)
            if obj and len(obj.data.loop_triangles) == len(is_covered):
                masks.add_mask(obj, is_covered)
        insertion.push_undo("Surf-D Mask")
        return ""

    return add_masks()


def _check_path(filepath: str, suffixes: tuple[str, ...]) -> Path:
    path = Path(bpy.path.abspath(filepath))
    if path.suffix.lower() not in suffixes:
        raise AddonError(f"The file's name must end in {' or '.join(suffixes)}, got '{path.name}'.")
    if not path.parent.is_dir():
        raise AddonError(f"There is no directory {path.parent}.")
    return path


def _write_objects(objects: list[bpy.types.Object], path: Path) -> None:
    view_layer = bpy.context.view_layer
    view_layer.update()
    selected, hidden = list(view_layer.objects.selected), [obj for obj in objects if obj.hide_get()]
    for obj in hidden:
        obj.hide_set(False)
    for obj in (*selected, *objects):
        obj.select_set(obj in objects)
    try:
        with use_window():
            if path.suffix.lower() == ".glb":
                bpy.ops.export_scene.gltf(
                    filepath=str(path), use_selection=True, export_animation_mode="ACTIVE_ACTIONS"
                )
            else:
                options = {
                    "add_leaf_bones": False,
                    "use_mesh_modifiers": False,
                    "bake_anim_use_all_actions": False,
                    "bake_anim_use_nla_strips": False,
                }
                bpy.ops.export_scene.fbx(
                    filepath=str(path), use_selection=True, path_mode="COPY", embed_textures=True, **options
                )
    finally:
        for obj in (*objects, *selected):
            obj.select_set(obj in selected)
        for obj in hidden:
            obj.hide_set(True)
