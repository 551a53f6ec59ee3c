"""Fitting a field to a cloud with LevelSetUDF's pull loss and its three zero-level-set constraints."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from backend.device import select_device
from backend.meshing.tiles import is_in_box, split_into_tiles
from backend.progress import scale_progress
from backend.scan.fields import PaperNetwork, PatchField, ScanField
from backend.scan.options import ScanOptions
from backend.scan.preprocessing import Cloud, map_in_chunks
from backend.scan.quadrics import fit_patches, orient_patches
from backend.threads import map_in_threads

# Maps (n, 3) points to (n,) distances and (n, 3) unit gradients.
Model = Callable[[Tensor], tuple[Tensor, Tensor]]

_SIGMA_NEIGHBOUR_RANK = 50

MAX_POINTS_PER_TILE = 8000
_TILES_PER_STRIDE, _MAX_CONSTRAINT_STRIDE = 3, 5  # the constraints matter most on a sparse cloud
# The step count, and the learning rate in standard errors per step. Dense patches need little correction.
_SPARSE_TRAINING, _DENSE_TRAINING = (12, 0.15), (5, 0.3)
_TILE_OVERLAP = 1.5  # in patch radii
_SPACINGS_IN_UNIT = 100  # as on the paper's objects, so that its loss weights hold at any density


class LossWeights(NamedTuple):
    """The weights of the constraints, relative to the pull loss."""

    projection: float
    zero_distance: float
    orthogonality: float


OBJECT_WEIGHTS = LossWeights(0.002, 0.1, 0.01)
SCENE_WEIGHTS = LossWeights(0.001, 0.01, 0.0001)
PULL_ONLY_WEIGHTS = LossWeights(0, 0, 0)


def compute_level_set_loss(
    model: Model,
    queries: Tensor,
    targets: Tensor,
    surface: Tensor,
    weights: LossWeights,
    unit: float,
    stride: int = 1,
) -> Tensor:
    """Return the total loss. `targets` are the cloud's nearest points to `queries`; `surface` is any subset.

    Lengths are measured in `unit`, which is the cloud's longest side in the paper. The projection
    term is estimated on every `stride`-th query.
    """
    distances, gradients = model(queries)
    projected = queries - distances[:, None] * gradients
    pull = _compute_chamfer_distance(projected, targets) / unit
    if weights == PULL_ONLY_WEIGHTS:
        return pull
    nearness = torch.exp(-10 * distances[::stride] / unit)
    projection = (nearness * _compute_misalignment(gradients[::stride], model(projected[::stride])[1])).mean()
    zero_distance = model(surface)[0].mean() / unit
    orthogonality = _compute_misalignment(
        gradients, torch.nn.functional.normalize(queries - targets, dim=1)
    ).mean()
    return (
        pull
        + weights.projection * projection
        + weights.zero_distance * zero_distance
        + weights.orthogonality * orthogonality
    )


def _compute_misalignment(first: Tensor, second: Tensor) -> Tensor:
    return 1 - (first * second).sum(dim=1).abs()


def _compute_chamfer_distance(first: Tensor, second: Tensor) -> Tensor:
    """Return the unsquared Chamfer distance, averaged over both directions."""
    gaps = [
        start - end[KDTree(end.detach().cpu(), balanced_tree=False).query(start.detach().cpu())[1]]
        for start, end in ((first, second), (second, first))
    ]
    return torch.cat(gaps).norm(dim=1).mean()


@dataclass(frozen=True)
class Schedule:
    steps: int
    weights: LossWeights
    learning_rate: float = 1e-3
    warm_up_steps: int = 1000
    batch_size: int = 5000
    queries: int = 1_000_000
    unit: float = 1.0  # the unit of length in the losses
    constraint_stride: int = 1  # thins the samples of the two constraints that need further field queries

    def compute_rate_factor(self, step: int) -> float:
        if step < self.warm_up_steps:
            return (step + 1) / self.warm_up_steps
        return (
            1 + math.cos(math.pi * (step - self.warm_up_steps) / max(self.steps - self.warm_up_steps, 1))
        ) / 2


def sample_queries(points: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return about `count` queries, equally many around each of `points`, and the nearest point to each."""
    tree = KDTree(points)
    rank = min(_SIGMA_NEIGHBOUR_RANK + 1, len(points))
    radii = map_in_chunks(lambda part: tree.query(part, [rank])[0], points, 1)
    sigmas = 0.25 * max(1, math.sqrt(len(points) / 20_000)) * radii
    shape = len(points), max(count // len(points), 1), 3
    queries = rng.normal(points[:, None], sigmas[:, None], shape).reshape(-1, 3)
    return queries, points[tree.query(queries)[1]]


def train_field(
    model: torch.nn.Module,
    points: np.ndarray,
    schedule: Schedule,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> None:
    if schedule.steps == 0:
        return
    device = next(model.parameters()).device
    queries, targets, cloud = (
        torch.tensor(array, dtype=torch.float32, device=device)
        for array in (*sample_queries(points, schedule.queries, rng), points)
    )
    optimiser = torch.optim.Adam(model.parameters(), schedule.learning_rate)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule.compute_rate_factor)
    for step in range(schedule.steps):
        report(step / schedule.steps)
        batch, stride = _sample_indices(len(queries), schedule.batch_size, rng), schedule.constraint_stride
        surface = cloud[_sample_indices(len(cloud), min(len(cloud), 4 * schedule.batch_size) // stride, rng)]
        loss = compute_level_set_loss(
            model, queries[batch], targets[batch], surface, schedule.weights, schedule.unit, stride
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        scheduler.step()


def _sample_indices(count: int, max_count: int, rng: np.random.Generator) -> torch.Tensor:
    return torch.from_numpy(np.sort(rng.choice(count, min(count, max_count), replace=False)))


_PAPER_PRESETS = {"paper": (40_000, OBJECT_WEIGHTS), "paper-scene": (100_000, SCENE_WEIGHTS)}


def fit_field(cloud: Cloud, options: ScanOptions, report: Callable[[float], None]) -> ScanField:
    rng = np.random.default_rng(options.seed)
    patches = orient_patches(fit_patches(cloud.points, rng, scale_progress(report, 0, 0.25)))
    training_progress = scale_progress(report, 0.3, 1)
    if options.preset == "fast":
        return ScanField(_refine_patches(cloud, patches, options, rng, training_progress), patches)
    network = PaperNetwork(torch.Generator().manual_seed(options.seed)).to(select_device(options.device))
    train_field(network, cloud.points, build_paper_schedule(options), rng, training_progress)
    return ScanField(network, patches)


def build_paper_schedule(options: ScanOptions) -> Schedule:
    steps, weights = _PAPER_PRESETS[options.preset]
    steps = steps if options.steps is None else options.steps
    return Schedule(
        steps, weights if options.constraints else PULL_ONLY_WEIGHTS, warm_up_steps=min(1000, steps // 10)
    )


def _refine_patches(
    cloud: Cloud,
    patches: np.ndarray,
    options: ScanOptions,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> torch.nn.Module:
    """Train the patches in overlapping tiles, keeping from each tile only the corrections inside it."""
    weights = OBJECT_WEIGHTS if options.constraints else PULL_ONLY_WEIGHTS
    field = PatchField(patches)
    boxes = list(split_into_tiles(cloud.points, MAX_POINTS_PER_TILE, np.array([[-2.0] * 3, [2.0] * 3])))
    stride = min(math.ceil(len(boxes) / _TILES_PER_STRIDE), _MAX_CONSTRAINT_STRIDE)
    steps, learning_rate = _DENSE_TRAINING if stride > 1 else _SPARSE_TRAINING
    steps = steps if options.steps is None else options.steps
    progress = [0.0]  # each step reports it, which allows cancellation

    def refine_tile(job: tuple[np.ndarray, np.random.Generator]) -> None:
        box, tile_rng = job
        tile_patches = patches[is_in_box(patches["centre"], box)]
        if len(tile_patches) == 0:
            return
        margin = _TILE_OVERLAP * np.median(tile_patches["radius"]) * np.array([[-1], [1]])
        points = cloud.points[is_in_box(cloud.points, box + margin)]
        indices = np.flatnonzero(is_in_box(patches["centre"], box + 2 * margin))
        tile = PatchField(patches[indices])
        unit = _SPACINGS_IN_UNIT * float(np.median(tile_patches["spacing"]))
        batch_size = min(len(points), len(indices))
        schedule = Schedule(
            steps,
            weights,
            learning_rate,
            1,
            batch_size,
            min(steps, 6) * batch_size,
            unit,
            stride,
        )
        train_field(tile, points, schedule, tile_rng, lambda fraction: report(progress[-1]))
        kept = is_in_box(patches["centre"][indices], box)
        field.corrections.data[:, indices[kept]] = tile.corrections.data[:, kept]

    map_in_threads(
        refine_tile,
        zip(boxes, rng.spawn(len(boxes)), strict=True),
        lambda count: progress.append((count + 1) / len(boxes)),
    )
    return field
