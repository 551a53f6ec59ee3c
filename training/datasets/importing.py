"""Import of a directory's meshes into the model's frame. Unusable files are reported and skipped."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh
from backend.geometry.sampling import sample_surface_points
from backend.io.atomic import write_atomically
from backend.io.images import crop_to_mask, read_image
from training.cache import build_missing_files, compute_digest
from training.corpus import Photo, TrainingShape, save_mesh
from training.datasets.preprocessing import UP_AXIS_ROTATIONS, Up, read_clean_mesh
from training.datasets.readers import DatasetItem
from training.datasets.registration import register_to_mannequin
from training.metrics import compute_chamfer_distance

_OBJECT_SIZE = 1.8  # within the box from -1 to 1, with a margin for queries
_MAX_PEER_COUNT = 12
_ROTATION_DISTANCE_RATIO = 0.5


def import_garments(
    directory: Path, items: list[DatasetItem], bounds: np.ndarray, workers: int
) -> list[TrainingShape]:
    return list(_import_items(directory, items, partial(_prepare_garment, bounds=bounds), workers))


def import_objects(directory: Path, items: list[DatasetItem], up: Up, workers: int) -> list[TrainingShape]:
    """Import `items`, rotating a mesh to the other up axis if it then resembles its category far more."""
    imported = _import_items(directory, items, partial(_prepare_object, up=up), workers)
    other_up = UP_AXIS_ROTATIONS[Up.Z] if up == Up.Y else UP_AXIS_ROTATIONS[Up.Z].T
    peers: dict[str, list[tuple[TrainingShape, np.ndarray]]] = defaultdict(list)
    for shape in sorted(imported, key=lambda shape: not imported[shape].is_y_up):
        if len(peers[shape.category]) < _MAX_PEER_COUNT:
            peers[shape.category].append((shape, sample_surface_points(shape.mesh, 512, shape.create_rng())))
    shapes = []
    for shape, item in imported.items():
        others = [cloud for peer, cloud in peers[shape.category] if peer != shape]
        if not item.is_y_up and len(others) > 1:
            mesh = shape.mesh
            cloud = sample_surface_points(mesh, 512, shape.create_rng())
            original_distance, rotated_distance = (
                np.median([compute_chamfer_distance(candidate, peer) for peer in others])
                for candidate in (cloud, cloud @ other_up)
            )
            if rotated_distance < _ROTATION_DISTANCE_RATIO * original_distance:
                shape = replace(shape, path=shape.path.with_stem(f"{shape.path.stem}-turned"))
                save_mesh(shape.path, Mesh(mesh.vertices @ other_up, mesh.faces))
        shapes.append(shape)
    return shapes


def _prepare_object(item: DatasetItem, up: Up) -> Mesh:
    mesh = read_clean_mesh(item.path, is_garment_model=False)
    return Mesh(_OBJECT_SIZE * mesh.vertices @ UP_AXIS_ROTATIONS[Up.Y if item.is_y_up else up], mesh.faces)


def _prepare_garment(item: DatasetItem, bounds: np.ndarray) -> Mesh:
    mesh = register_to_mannequin(
        read_clean_mesh(item.path, is_garment_model=True), [item.category, *item.captions]
    )
    if ((mesh.vertices < bounds[0] - 0.02) | (mesh.vertices > bounds[1] + 0.02)).any():
        raise SurfdError("it extends beyond the model's bounds")
    return mesh


def _import_items(
    directory: Path, items: list[DatasetItem], prepare: Callable[[DatasetItem], Mesh], workers: int
) -> dict[TrainingShape, DatasetItem]:
    jobs = {}
    for item in items:
        try:
            with item.path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            print(f"Skipped {item.path}: {error.strerror}.")
        else:
            jobs[
                directory
                / f"{compute_digest(content, item.path.name, item.category, item.captions, length=16)}.npz"
            ] = item
    build_missing_files(partial(_import_item, prepare=prepare), jobs, "meshes", workers)
    imported = {}
    for path, item in jobs.items():
        if reason := np.load(path).get("refusal"):
            print(f"Skipped {item.path}: {str(reason).rstrip('.')}.")
        else:
            imported[
                TrainingShape(
                    path, item.category, None, item.captions, tuple(filter(_is_usable, item.photos))
                )
            ] = item
    return imported


def _import_item(path: Path, item: DatasetItem, prepare: Callable[[DatasetItem], Mesh]) -> None:
    try:
        save_mesh(path, prepare(item))
    except SurfdError as error:
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, refusal=str(error))


def _is_usable(photo: Photo) -> bool:
    try:
        crop_to_mask(read_image(photo.image), read_image(photo.mask) if photo.mask else None)
    except SurfdError as error:
        print(f"Skipped {photo.image}: {error}")
        return False
    return True
