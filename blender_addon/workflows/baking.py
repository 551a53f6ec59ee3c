"""Simulation of a character's garments by the backend, over the scene's frame range."""

import time

import bpy
import numpy as np

from ..client.bundle import LIMITS
from ..client.tasks import Progress, Task, map_progress, overlap_tasks
from ..errors import AddonError
from ..scene import bake, body, character, garment, outfit
from ..scene.meshes import (
    Triangles,
    read_posed_vertices,
    read_world_triangles,
    to_backend,
    to_blender,
    transform_points,
)
from ..scene.queries import find_by_uid, get_uid
from ..session import session
from . import insertion, uploads
from .requests import JobRequest, run_job

FRAMES_PER_JOB = 8
MAX_STEP_SECONDS = 0.05  # for which reading poses may block Blender


def bake_garments(context: bpy.types.Context) -> Task[str]:
    scene, garments = context.scene, outfit.require_current_outfit(context)
    if unusable := [obj.name for obj in garments if obj.mode != "OBJECT" or not obj.is_editable]:
        raise AddonError(f"'{unusable[0]}' is linked or not in Object Mode, so it cannot be baked.")
    frames = range(scene.frame_start, scene.frame_end + 1)
    if len(frames) > LIMITS["max_frame_count"]:
        raise AddonError(f"The range has {len(frames)} frames; the limit is {LIMITS['max_frame_count']}.")
    wearer = garments[0].parent
    skin, parts = character.capture_character(scene, wearer).mesh, body.list_skin_meshes(wearer)
    request = {
        "kind": "start_simulation",
        "garments": [uploads.encode_worn_garment(obj) for obj in garments],
        "body": uploads.encode_mesh(skin),
        "fps": scene.render.fps / scene.render.fps_base,
        "wind": to_backend(np.array(scene.surfd.wind)).tolist(),
        "scenery": _encode_scenery(context, parts),
    }
    return _Bake(scene, garments, parts, len(skin.vertices)).run_simulation(request, frames)


def _encode_scenery(context: bpy.types.Context, skin_parts: list[bpy.types.Object]) -> JobRequest | None:
    objects = [
        obj for obj in outfit.list_scenery(context.scene) if obj not in skin_parts and not obj.find_armature()
    ]
    corners = [read_world_triangles(obj, context.evaluated_depsgraph_get()).reshape(-1, 3) for obj in objects]
    if not sum(map(len, corners)):
        return None
    vertices = np.concatenate(corners)
    return uploads.encode_mesh(Triangles(vertices, np.arange(len(vertices)).reshape(-1, 3)))


class _Bake:
    """Holds data-blocks by uid, because the artist may edit, undo or delete between any two steps."""

    def __init__(
        self,
        scene: bpy.types.Scene,
        garments: list[bpy.types.Object],
        parts: list[bpy.types.Object],
        vertex_count: int,
    ) -> None:
        self._scene_id, self._vertex_count = get_uid(scene), vertex_count
        self._garment_ids, self._part_ids = [*map(get_uid, garments)], [*map(get_uid, parts)]
        self._signatures = [bake.compute_signature(scene, obj) for obj in garments]

    def run_simulation(self, request: JobRequest, frames: range) -> Task[str]:
        backend, original_frame = session.get_backend(), self._get_scene().frame_current
        started = yield from run_job(backend, request)
        for obj in self._get_objects(self._garment_ids):
            bake.create_bake(obj)
        try:
            indices, name = started["vertex_indices"], str(started["simulation"])
            poses, matrices = yield from self._read_poses(frames[:FRAMES_PER_JOB], indices)
            for start in range(0, len(frames), FRAMES_PER_JOB):
                batch, next_batch = (
                    frames[first : first + FRAMES_PER_JOB] for first in (start, start + FRAMES_PER_JOB)
                )
                job = run_job(
                    backend,
                    {"kind": "advance_simulation", "simulation": name, "poses": uploads.encode_array(poses)},
                )
                yield Progress(f"Frame {batch[0]}", start / len(frames))
                both = overlap_tasks(job, self._read_poses(next_batch, indices))
                arrays, (poses, next_matrices) = yield from map_progress(both, lambda _: None)
                self._store_frames(batch, matrices, arrays)
                matrices = next_matrices
            for obj, signature in zip(self._get_objects(self._garment_ids), self._signatures, strict=True):
                self._get_bake(obj)[bake.SIGNATURE_PROPERTY] = signature
        finally:
            if scene := find_by_uid(bpy.data.scenes, self._scene_id):
                scene.frame_set(original_frame)
        insertion.push_undo("Surf-D Bake")
        return f"Baked {len(frames)} frames."

    def _read_poses(self, frames: range, indices: np.ndarray) -> Task[tuple[np.ndarray, list]]:
        """Return the body's poses, and each frame's matrices from the world to the garments."""
        poses: list[np.ndarray] = []
        matrices = []
        while len(poses) < len(frames):
            while bpy.app.is_job_running("RENDER") or bpy.context.scene != self._get_scene():
                yield None
            scene, deadline = self._get_scene(), time.monotonic() + MAX_STEP_SECONDS
            shown_frame = scene.frame_current
            for frame in frames[len(poses) :]:
                scene.frame_set(frame)
                vertices = read_posed_vertices(self._get_objects(self._part_ids))
                if len(vertices) != self._vertex_count:
                    raise AddonError(
                        f"The character's vertex count changes at frame {frame}, so it cannot be followed."
                    )
                poses.append(to_backend(vertices[indices]).astype("<f4"))
                matrices.append(
                    [obj.matrix_world.inverted_safe() for obj in self._get_objects(self._garment_ids)]
                )
                if time.monotonic() > deadline:
                    break
            scene.frame_set(shown_frame)
            yield None
        return np.array(poses), matrices

    def _store_frames(self, frames: range, matrices: list, arrays: dict[str, np.ndarray]) -> None:
        for index, obj in enumerate(self._get_objects(self._garment_ids)):
            mesh = self._get_bake(obj)
            for frame, own, positions in zip(frames, matrices, arrays[f"positions_{index}"], strict=True):
                bake.store_frame(mesh, frame, transform_points(to_blender(positions), own[index]))
            mesh.update()
        self._get_scene().frame_set(frames[-1])

    def _get_scene(self) -> bpy.types.Scene:
        if (scene := find_by_uid(bpy.data.scenes, self._scene_id)) is None:
            raise AddonError("The scene was deleted during the bake.")
        return scene

    def _get_objects(self, uids: list[int | None]) -> list[bpy.types.Object]:
        objects = [find_by_uid(self._get_scene().objects, uid) for uid in uids]
        if None in objects:
            raise AddonError("A garment or the character was deleted during the bake.")
        return objects

    @staticmethod
    def _get_bake(obj: bpy.types.Object) -> bpy.types.Mesh:
        if (mesh := bake.find_bake(obj)) is None or len(mesh.vertices) != len(obj.data.vertices):
            raise AddonError(f"'{obj.name}' was changed during the bake. Bake it again.")
        return mesh


def keep_baked_shape(scene: bpy.types.Scene, obj: bpy.types.Object) -> None:
    """Make the current frame the mesh of `obj`, and delete its bake."""
    mesh = bake.find_bake(obj)
    positions = bake.read_frame(mesh, scene.frame_current) if mesh else None
    if positions is None or len(positions) != len(obj.data.vertices):
        raise AddonError(f"'{obj.name}' has no baked shape at frame {scene.frame_current}. Bake it first.")
    if obj.mode != "OBJECT" or obj.data.shape_keys or not obj.data.is_editable:
        raise AddonError(f"'{obj.name}' is linked, in Edit Mode or has shape keys.")
    bake.remove_bake(obj)
    garment.set_draped_positions(obj, bake.remove_skinning(obj, positions))
    if obj.find_armature():
        obj.surfd.use_cloth = False  # Blender's Cloth would start again from this shape
