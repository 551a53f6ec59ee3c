"""Metrics of how exactly an edit changes one measurement, on the meshes before and after it."""

import time
from collections import defaultdict

import numpy as np
from tqdm import tqdm

from backend.editing import edit_garment
from backend.generator import Generator
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import find_boundary_edges
from training.evaluation.measurements import measure_edges
from training.metrics import Metrics

# A prompt, a measurement, and the range of its targets in metres.
_CASES = (
    ("a knee-length a-line dress with a crew neck and short sleeves", "hem_height", (0.25, 0.72)),
    ("a short-sleeved crew-neck t-shirt", "sleeve_length", (0.15, 0.53)),
    ("a midi pencil skirt", "hem_height", (0.2, 0.7)),
    ("a long-sleeved v-neck midi dress", "sleeve_length", (0.2, 0.45)),
    ("straight trousers", "hem_height", (0.15, 0.36)),
    ("a scoop-neck t-shirt with short sleeves", "neckline_depth", (0.09, 0.17)),
    ("a crew-neck sweater", "hem_height", (0.8, 1.12)),
)
_EDGES = {"hem_height": "hem", "sleeve_length": "cuff", "neckline_depth": "neckline"}
_MARGIN = 0.06  # around the edges that move, within which the surface does not count as untouched


def evaluate_edits(generator: Generator, count: int) -> Metrics:
    results, rng = defaultdict(list), np.random.default_rng(0)
    for seed in tqdm(range(count), "edits", mininterval=2):
        prompt, name, limits = _CASES[seed % len(_CASES)]
        garment, target, edge = generator.generate(prompt, seed), rng.uniform(*limits), _EDGES[name]
        start_time = time.perf_counter()
        edited = edit_garment(generator, garment, measurements={name: target})
        results["edit: seconds"].append(time.perf_counter() - start_time)
        before, after = measure_edges(garment.mesh), measure_edges(edited.mesh)
        change = target - garment.measurements[name]
        miss = abs(after[edge] - before[edge] - change)
        drift = max(abs(after[other] - before[other]) for other in before if other != edge)
        results[f"edit of {name}: mean miss, cm"].append(100 * miss)
        results["edits within 2 cm"].append(miss < 0.02)
        results["edits that move no other edge by 1 cm"].append(drift < 0.01)
        # The shorter garment lies wholly on the longer one, if nothing else has changed.
        is_growing = (change > 0) == (name == "sleeve_length")
        shorter, longer = (garment.mesh, edited.mesh) if is_growing else (edited.mesh, garment.mesh)
        is_inner = (
            ClosestPointQuery(shorter.vertices, find_boundary_edges(shorter))(shorter.vertices)[0] > _MARGIN
        )
        results["edit: untouched surface moves, mm"].append(
            1000 * ClosestPointQuery(*longer)(shorter.vertices[is_inner])[0].mean()
        )
    return {name: float(np.mean(results[name])) for name in sorted(results)}
