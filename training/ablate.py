"""The paper's autoencoder experiments, each of which writes a plot to the run directory."""

from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import numpy as np
import torch
import typer
from matplotlib.figure import Figure
from PIL import Image

from backend.cli.options import DeviceOption
from backend.cli.runner import run_app
from backend.device import select_device
from backend.errors import UnsoundError
from backend.networks.latents import encode_shape, mesh_latent
from backend.packs.pack import Pack
from training.cache import RunDirectory, get_default_run_directory
from training.config import Recipe, get_recipe_path, load_recipe
from training.corpus import TrainingShape
from training.datasets.preprocessing import Up
from training.metrics import compute_surface_distance
from training.pipeline import Pipeline
from training.previews import decode_tile, render_contact_sheet
from training.run import CORE_COUNT, DataOption, OutputOption, RecipeOption, WorkersOption
from training.sources import ShapeSources

_RESOLUTION = 64
_INTERPOLATION_STEPS = 7

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Experiment(StrEnum):
    CURRICULUM = "curriculum"
    LOSSES = "losses"
    INTERPOLATION = "interpolation"


# Each variant's changes to the autoencoder's schedule.
_VARIANTS: dict[Experiment, dict[str, dict[str, object]]] = {
    Experiment.CURRICULUM: {"curriculum": {}, "no curriculum": {"curriculum": None}},
    Experiment.LOSSES: {loss.upper(): {"plain_loss": loss} for loss in ("bce", "l1", "l2")},
}


@app.command()
def ablate(
    experiment: Annotated[Experiment, typer.Argument()],
    recipe_name: RecipeOption = None,
    data: DataOption = None,
    out: OutputOption = None,
    device: DeviceOption = None,
    workers: WorkersOption = CORE_COUNT,
) -> None:
    """Run an experiment, training whatever the run directory lacks. The default recipe is paper-small."""
    source = get_recipe_path(recipe_name or "paper-small")
    recipe, run = load_recipe(source), RunDirectory(out or get_default_run_directory(source.stem))
    sources = ShapeSources(run, recipe, data, Up.Y, None, workers)
    shapes, unseen = sources.load_training_shapes(), sources.load_held_out_shapes()

    def train_variant(changes: dict[str, object]) -> Pack:
        schedule = recipe.autoencoder_schedule.model_copy(update=changes)
        variant: Recipe = recipe.model_copy(update={"autoencoder_schedule": schedule})
        return Pipeline(run, variant, shapes, None, select_device(device), workers).train_autoencoder()[0]

    plot = run.root / f"{experiment}.png"
    if experiment == Experiment.INTERPOLATION:
        _render_interpolations(train_variant({}), shapes).save(plot)
    else:
        errors = {
            name: _compute_errors(train_variant(changes), unseen)
            for name, changes in _VARIANTS[experiment].items()
        }
        for name, values in errors.items():
            print(
                f"{name}: median distance {np.median(values):.4f}, {np.isinf(values).sum()} without a surface"
            )
        _plot_error_curves(errors).savefig(plot)
    print(f"The plot is {plot}")


def _compute_errors(pack: Pack, shapes: list[TrainingShape]) -> np.ndarray:
    errors = np.full(len(shapes), np.inf)
    for index, mesh in enumerate(shape.mesh for shape in shapes):
        with suppress(UnsoundError):
            latent = encode_shape(pack.autoencoder, mesh, refine=False)
            errors[index] = compute_surface_distance(mesh, mesh_latent(pack.autoencoder, latent, _RESOLUTION))
    return errors


def _plot_error_curves(errors: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(5.5, 3.5), layout="tight")
    axes = figure.add_subplot(
        xlabel="mean surface distance", ylabel="fraction of unseen shapes within it", xscale="log"
    )
    for name, values in errors.items():
        axes.step(np.sort(values), np.arange(1, len(values) + 1) / len(values), where="post", label=name)
    axes.legend()
    return figure


def _render_interpolations(pack: Pack, shapes: list[TrainingShape]) -> Image.Image:
    """Return a contact sheet with one row per category, then one from the first category to the last."""
    groups = [
        [index for index, shape in enumerate(shapes) if shape.category == category]
        for category in pack.config.categories
    ]
    pairs = [*((group[0], group[-1]) for group in groups), (groups[0][0], groups[-1][0])]
    network, latents = pack.autoencoder, pack.corpus_latents
    tiles = [
        decode_tile(
            network,
            network.encoder.constrain_latents(torch.lerp(latents[first], latents[last], amount)),
            f"{amount:.0%}",
        )
        for first, last in pairs
        for amount in np.linspace(0, 1, _INTERPOLATION_STEPS).tolist()
    ]
    return render_contact_sheet(tiles, _INTERPOLATION_STEPS, pack.config.autoencoder.is_garment_model, 160)


if __name__ == "__main__":
    run_app(app)
