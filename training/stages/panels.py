"""Training and evaluation of the panel field, on the latents of a trained autoencoder."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import igl
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn import functional

from backend.geometry.mesh import compute_face_areas
from backend.geometry.topology import find_twin_half_edges
from backend.networks.latents import encode_shape
from backend.networks.panel_field import PanelField
from backend.packs.pack import Pack
from training.config import Panels
from training.corpus import TrainingShape
from training.trainer import train_network

_POINTS_PER_SHAPE = 4096
_POINT_NOISE = 0.002  # metres; a generated surface is about this far from the drape that it reproduces
_COORDINATE_WEIGHT = 20  # per metre of L1 error, against the cross-entropy


class PanelSamples(NamedTuple):
    points: np.ndarray  # (n, 3)
    slots: np.ndarray  # (n,)
    coordinates: np.ndarray  # (n, 2)


def has_pattern(shape: TrainingShape) -> bool:
    with np.load(shape.path) as stored:
        return "slots" in stored


def sample_panels(shape: TrainingShape) -> PanelSamples:
    """Return labelled points that are distributed evenly over the surface of `shape`."""
    mesh, rng = shape.mesh, shape.create_rng()
    areas = compute_face_areas(mesh)
    faces = rng.choice(len(areas), _POINTS_PER_SHAPE, p=areas / areas.sum())
    weights = rng.dirichlet(np.ones(3), _POINTS_PER_SHAPE)[..., None]
    with np.load(shape.path) as stored:
        return PanelSamples(
            (weights * mesh.vertices[mesh.faces[faces]]).sum(axis=1).astype(np.float32),
            stored["slots"][faces].astype(np.int64),
            (weights * stored["coordinates"][faces]).sum(axis=1).astype(np.float32),
        )


def train_panel_field(
    directory: Path,
    pack: Pack,
    settings: Panels,
    shapes: list[TrainingShape],
    latents: Tensor,
    initial: PanelField | None = None,
) -> Pack:
    """Return `pack` with a panel field that is trained on `shapes`, whose latents are `latents`."""
    device, schedule = latents.device, settings.schedule
    torch.manual_seed(0)
    network = PanelField(settings.network, pack.config.autoencoder).to(device)
    if initial:
        network.load_state_dict(initial.state_dict())
    points, slots, coordinates = (
        torch.from_numpy(np.stack(arrays)).to(device)
        for arrays in zip(*map(sample_panels, shapes), strict=True)
    )

    def compute_batch_loss(step: int, count: int) -> Tensor:
        rows = torch.randint(len(shapes), (count, 1), device=device)
        columns = torch.randint(_POINTS_PER_SHAPE, (count, schedule.samples_per_shape), device=device)
        codes, queries, expected = latents[rows[:, 0]], points[rows, columns], slots[rows, columns]
        logits, predicted = network(
            codes + schedule.latent_noise * torch.rand_like(codes[:, :1]) * torch.randn_like(codes),
            queries + _POINT_NOISE * torch.randn_like(queries),
        )
        errors = (
            predicted.take_along_dim(expected[..., None, None], dim=2)[:, :, 0] - coordinates[rows, columns]
        )
        return (
            functional.cross_entropy(logits.transpose(1, 2), expected)
            + _COORDINATE_WEIGHT * errors.abs().mean()
        )

    train_network(network, compute_batch_loss, schedule, directory)
    return replace(
        pack, config=pack.config.model_copy(update={"panel_field": settings.network}), panel_field=network
    )


def evaluate_panel_field(pack: Pack, shapes: list[TrainingShape]) -> dict[str, float]:
    """Return the mean area in the right slot, and quantiles over `shapes` of the errors in millimetres."""
    assert pack.panel_field
    rows = []
    for shape in shapes:
        latent, samples = encode_shape(pack.autoencoder, shape.mesh, refine=False), sample_panels(shape)
        logits, coordinates = pack.panel_field.predict_panels(latent, samples.points)
        errors = np.linalg.norm(
            coordinates[np.arange(len(logits)), samples.slots] - samples.coordinates, axis=1
        )
        seam_error = _measure_seam_error(pack.panel_field, latent, shape)
        rows.append(
            ((logits.argmax(axis=1) == samples.slots).mean(), 1000 * errors.mean(), 1000 * seam_error)
        )
    accuracies, coordinate_errors, seam_errors = np.array(rows).T
    return {
        "area_in_right_panel": accuracies.mean(),
        "coordinate_error_median_mm": np.median(coordinate_errors),
        "coordinate_error_p95_mm": np.quantile(coordinate_errors, 0.95),
        "seam_error_median_mm": np.median(seam_errors),
        "seam_error_p95_mm": np.quantile(seam_errors, 0.95),
    }


def _measure_seam_error(network: PanelField, latent: Tensor, shape: TrainingShape) -> float:
    """Return the mean distance from the predicted seams to the true ones, on a mesh with 4 mm edges."""
    with np.load(shape.path) as stored:
        slots = stored["slots"]
    mesh = shape.mesh
    twins, own_slots = find_twin_half_edges(mesh), np.repeat(slots, 3)
    is_seam = (twins >= 0) & (own_slots != slots[twins // 3])
    starts, ends = (mesh.vertices[np.roll(mesh.faces, -shift, axis=1).ravel()[is_seam]] for shift in (0, 1))
    true_seams = np.linspace(starts, ends, 16).reshape(-1, 3)
    vertices, faces = igl.upsample(*mesh, 2)
    labels, edges = network.predict_panels(latent, vertices)[0].argmax(axis=1), igl.edges(faces)
    predicted_seams = vertices[edges[labels[edges[:, 0]] != labels[edges[:, 1]]]].mean(axis=1)
    return float(KDTree(true_seams).query(predicted_seams)[0].mean())
