"""Metrics against unseen shapes, for any pack and data set."""

from collections.abc import Sequence

import numpy as np
import torch
from tqdm import tqdm

from backend.generator import Generator
from backend.geometry.mesh import Mesh
from backend.geometry.sampling import sample_surface_points
from backend.options import Conditions, MeshOptions
from training import metrics
from training.metrics import Metrics

_RAW = MeshOptions(raw=True)
_POINT_COUNT, _EMD_POINT_COUNT, _VOXEL_POINT_COUNT = 2048, 512, 30_000
_VOXELS = 32  # along the model's longest side
_SAMPLES_PER_CAPTION = 10
_NEAREST_LATENT_COUNT = 4


def evaluate_distribution(generator: Generator, reference: Sequence[Mesh]) -> Metrics:
    seeds = tqdm(range(len(reference)), "unconditional", mininterval=2)
    generated = [
        _sample_cloud(generator.generate(seed=seed, options=_RAW).mesh, _POINT_COUNT) for seed in seeds
    ]
    scores = metrics.compare_sets(generated, [_sample_cloud(mesh, _POINT_COUNT) for mesh in reference])
    return {
        "MMD x 1000": 1000 * scores.mmd,
        "COV": scores.coverage,
        "1-NNA": scores.nearest_neighbour_accuracy,
    }


def evaluate_autoencoder(generator: Generator, reference: Sequence[Mesh]) -> Metrics:
    """Return the reconstruction error through the encoder alone, without refining the latent."""
    distances = [
        metrics.compute_surface_distance(
            mesh, generator.decode(generator.encode(mesh, refine=False), _RAW).mesh
        )
        for mesh in tqdm(reference, "autoencoder", mininterval=2)
    ]
    return {"autoencoder: mean distance, mm": 1000 * float(np.mean(distances))}


def evaluate_conditioned(generator: Generator, cases: Sequence[tuple[Conditions, Mesh]]) -> Metrics:
    """Compare each shape with one that is generated from its condition."""
    cell, rows = np.ptp(generator.pack.config.autoencoder.bounds, axis=0).max() / _VOXELS, []
    for seed, (conditions, reference) in enumerate(tqdm(cases, "conditioned", mininterval=2)):
        pair = reference, generator.generate(conditions, seed, _RAW).mesh
        rows.append(
            (
                1000
                * metrics.compute_chamfer_distance(*(_sample_cloud(mesh, _POINT_COUNT) for mesh in pair)),
                100
                * metrics.compute_earth_movers_distance(
                    *(_sample_cloud(mesh, _EMD_POINT_COUNT) for mesh in pair)
                ),
                metrics.compute_voxel_iou(
                    _sample_cloud(pair[0], _VOXEL_POINT_COUNT),
                    _sample_cloud(pair[1], _VOXEL_POINT_COUNT),
                    cell,
                ),
            )
        )
    mutual_ious = []
    for conditions, _ in cases[::_SAMPLES_PER_CAPTION]:
        samples = (generator.generate(conditions, seed, _RAW).mesh for seed in range(_SAMPLES_PER_CAPTION))
        mutual_ious.append(
            metrics.compute_mutual_iou([_sample_cloud(mesh, _VOXEL_POINT_COUNT) for mesh in samples], cell)
        )
    means = np.mean(rows, axis=0).tolist()
    return dict(zip(("CD x 1000", "EMD x 100", "IoU"), means, strict=True)) | {
        "TMD": float(np.mean(mutual_ious))
    }


def evaluate_novelty(generator: Generator, reference: Sequence[Mesh]) -> Metrics:
    """Return distances to the nearest training shape, which are far smaller for copies than for unseen
    shapes.

    All shapes are compared after decoding, so that the decoder's smoothing does not count as novelty.
    """
    corpus = generator.pack.corpus_latents

    def measure_nearest_distance(latent: np.ndarray) -> float:
        nearest = (corpus - torch.from_numpy(latent)).norm(dim=1).argsort()[:_NEAREST_LATENT_COUNT]
        mesh, *originals = (
            generator.decode(candidate, _RAW).mesh for candidate in (latent, *corpus[nearest].numpy())
        )
        return 1000 * min(metrics.compute_surface_distance(mesh, original, 1000) for original in originals)

    samples = [
        measure_nearest_distance(generator.generate(seed=seed, options=_RAW).latent)
        for seed in tqdm(range(len(reference)), "novelty", mininterval=2)
    ]
    unseen = [measure_nearest_distance(generator.encode(mesh, refine=False)) for mesh in reference]
    return {
        "samples to nearest training shape: median, mm": float(np.median(samples)),
        "samples to nearest training shape: least, mm": min(samples),
        "unseen shapes to nearest training shape: median, mm": float(np.median(unseen)),
        "unseen shapes to nearest training shape: least, mm": min(unseen),
    }


def _sample_cloud(mesh: Mesh, count: int) -> np.ndarray:
    return sample_surface_points(mesh, count, np.random.default_rng(len(mesh.faces)))
