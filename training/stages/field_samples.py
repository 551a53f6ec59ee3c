"""Labelling of query points with each shape's exact field, and computation of the encoder's input."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backend.body.mannequin import load_mannequin
from backend.geometry.mesh import normalize_vectors
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import find_boundary_loops
from backend.io.atomic import write_atomically
from backend.meshing.exact import MeshDistance, MeshField
from backend.networks.basis_points import CLOUD_POINT_COUNT
from backend.networks.config import AutoencoderSettings
from training.cache import build_missing_files, concatenate_to_memmap, stack_to_memmap
from training.config import Data
from training.corpus import TrainingShape
from training.stages.queries import sample_cloth_queries, sample_paper_queries

QUANTIZATION_STEP = 1e-4  # metres per unit of the stored 16-bit integers
PROBE_SHAPE_COUNT = 200


class Samples(NamedTuple):
    rows: np.ndarray  # (shapes, queries, 3 + labels): two factors, or a distance and its direction
    encoder_inputs: np.ndarray  # (shapes, ...) the encoder's input
    openings: np.ndarray  # (shapes,)


def build_samples(
    directory: Path,
    shapes: list[TrainingShape],
    data: Data,
    settings: AutoencoderSettings,
    preprocess_cloud: Callable[[np.ndarray], np.ndarray],
    workers: int,
) -> Samples:
    jobs = {directory / f"{shape.name}.npz": shape for shape in shapes}
    build_missing_files(
        partial(_label_shape, data=data, settings=settings, preprocess_cloud=preprocess_cloud),
        jobs,
        "samples",
        workers,
    )
    paths = list(jobs)
    return Samples(
        stack_to_memmap(paths, "rows"),
        stack_to_memmap(paths, "readings"),
        concatenate_to_memmap(paths, "openings"),
    )


def sample_basis_points(shapes: list[TrainingShape], count: int) -> np.ndarray:
    """Return `count` points scattered around the surfaces of `shapes`."""
    rng = np.random.default_rng(0)
    count_per_shape = -(-count // len(shapes))
    points = np.vstack([sample_surface_points(shape.mesh, count_per_shape, rng) for shape in shapes])
    return rng.normal(rng.permutation(points)[:count], 0.015).astype(np.float32)


def _label_shape(
    path: Path,
    shape: TrainingShape,
    data: Data,
    settings: AutoencoderSettings,
    preprocess_cloud: Callable[[np.ndarray], np.ndarray],
) -> None:
    rng, mesh, bounds = shape.create_rng(), shape.mesh, np.array(settings.bounds)
    if data.sampling == "paper":
        points = sample_paper_queries(mesh, bounds, data.queries, rng)
    else:
        points = sample_cloth_queries(
            mesh,
            load_mannequin(shape.build).mesh if settings.is_garment_model else mesh,
            bounds,
            data.queries,
            rng,
        )
    if settings.field == "plain":
        values = MeshDistance(mesh)(points)
        labels, openings = np.column_stack([values[:, 0], normalize_vectors(values[:, 1:])]), 0
    else:
        labels, openings = MeshField(mesh)(points), len(find_boundary_loops(mesh))
    with write_atomically(path) as temporary_path:
        np.savez(
            temporary_path,
            rows=(np.hstack([points, labels.clip(-1, 1)]) / QUANTIZATION_STEP).round().astype(np.int16),
            readings=preprocess_cloud(sample_surface_points(mesh, CLOUD_POINT_COUNT, rng)).astype(np.float32),
            openings=[openings],
        )
