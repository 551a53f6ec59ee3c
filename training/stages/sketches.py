"""Rendering of each shape's training sketches."""

from functools import partial
from pathlib import Path

import numpy as np

from backend.io.atomic import write_atomically
from training.cache import build_missing_files, stack_to_memmap
from training.corpus import TrainingShape
from training.synthetic.sketches import draw_sketches


def build_sketches(
    directory: Path, shapes: list[TrainingShape], is_garment_model: bool, workers: int
) -> np.ndarray:
    """Return (shapes, sketches, RASTER_SIZE, RASTER_SIZE) uint8 rasters."""
    jobs = {directory / f"{shape.name}.npz": shape for shape in shapes}
    build_missing_files(partial(_save_sketches, is_garment_model=is_garment_model), jobs, "sketches", workers)
    return stack_to_memmap(list(jobs), "rasters")


def _save_sketches(path: Path, shape: TrainingShape, is_garment_model: bool) -> None:
    with write_atomically(path) as temporary_path:
        np.savez_compressed(
            temporary_path,
            rasters=draw_sketches(shape.mesh, shape.design, is_garment_model, shape.create_rng()),
        )
