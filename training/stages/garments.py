"""Draping of the wardrobe. Garment n depends only on the seed and on n."""

import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from backend.errors import SurfdError
from training.cache import build_missing_files
from training.corpus import TrainingShape, save_mesh
from training.synthetic.designs import Design, sample_design, sample_matching_design
from training.synthetic.garments import drape_design, measure_drape
from training.synthetic.kinds import HELD_OUT_COMBINATIONS, KIND_OPTIONS

_MAX_ATTEMPTS = 20


def build_wardrobe(
    directory: Path, indices: range, seed: int, workers: int, is_held_out: bool = False
) -> list[TrainingShape]:
    """With `is_held_out`, each garment has one of the `HELD_OUT_COMBINATIONS`, and otherwise none has."""
    jobs = {directory / f"{index:05}.npz": index for index in indices}
    drape_garment = partial(_drape_garment, seed=seed, is_held_out=is_held_out)
    build_missing_files(drape_garment, jobs, "wardrobe", workers)
    designs = map(read_design, jobs)
    return [TrainingShape(path, design.kind, design) for path, design in zip(jobs, designs, strict=True)]


def read_design(path: Path) -> Design:
    with np.load(path) as stored:
        return Design.from_record(json.loads(stored["design"].item()))


def get_category_for_index(index: int) -> str:
    """Return the category of garment `index`. Golden-ratio steps give every range the same proportions."""
    cumulative_weights = np.cumsum([options.weight for options in KIND_OPTIONS.values()])
    return list(KIND_OPTIONS)[
        np.searchsorted(
            cumulative_weights, index * (5**0.5 - 1) / 2 % 1 * cumulative_weights[-1], side="right"
        )
    ]


def _drape_garment(path: Path, index: int, seed: int, is_held_out: bool) -> None:
    for rejected in range(_MAX_ATTEMPTS):
        rng = np.random.default_rng([seed, index, rejected])
        if is_held_out:
            design = sample_matching_design(HELD_OUT_COMBINATIONS[index % len(HELD_OUT_COMBINATIONS)], rng)
        else:
            design = sample_design(get_category_for_index(index), rng)
        drape, faults = drape_design(design)
        if not faults:
            design = replace(design, sizes=design.sizes | measure_drape(drape, design))
            save_mesh(
                path,
                drape.mesh,
                design=json.dumps(asdict(design)),
                rejected=rejected,
                slots=drape.slots.astype(np.uint8),
                coordinates=drape.coordinates.astype(np.float32),
            )
            return
    raise SurfdError(f"No {design.kind} draped soundly in {_MAX_ATTEMPTS} tries: {'; '.join(faults)}.")
