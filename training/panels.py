"""`python -m training.panels`: train only the panel field of an existing garment pack."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
import typer

from backend.cli.runner import run_app
from backend.device import select_device
from backend.errors import SurfdError
from backend.networks.latents import encode_shape
from backend.packs.pack import DEFAULT_PACK_DIRECTORY, load_pack, read_corpus, save_pack
from training.cache import RunDirectory, get_default_run_directory
from training.config import get_recipe_path, load_recipe
from training.stages.garments import build_wardrobe
from training.stages.panels import evaluate_panel_field, train_panel_field

app = typer.Typer(add_completion=False)


@app.command()
def train_panels(
    model: Annotated[
        Path, typer.Option(help="The pack whose latents the field is trained on.")
    ] = DEFAULT_PACK_DIRECTORY,
    recipe: Annotated[str, typer.Option(help="A recipe with a 'panels' table.")] = "garments",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The run directory.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or mps.")] = None,
) -> None:
    """Write a copy of the pack with a new panel field, and print its errors on held-out drapes."""
    settings, pack = load_recipe(get_recipe_path(recipe)), load_pack(model, select_device(device))
    if settings.panels is None:
        raise SurfdError(f"The recipe {recipe!r} has no 'panels' table.")
    run, data = RunDirectory(output or get_default_run_directory("panels")), settings.data
    wardrobe_directory = run.get_synthetic_directory("wardrobe", data.seed)
    shapes, held_out = (
        build_wardrobe(wardrobe_directory, indices, data.seed, os.cpu_count() or 1)
        for indices in (range(settings.panels.shapes), range(data.shapes, data.shapes + data.held_out))
    )
    latents = torch.stack([encode_shape(pack.autoencoder, shape.mesh, refine=False) for shape in shapes])
    directory = run.get_stage_directory("panels", pack.id, wardrobe_directory.name, settings.panels)
    pack = train_panel_field(directory, pack, settings.panels, shapes, latents)
    provenance = dict(pack.config.provenance)
    if isinstance(stored_recipe := provenance.get("recipe"), dict):
        provenance["recipe"] = stored_recipe | {"panels": settings.panels.model_dump(mode="json")}
    pack = replace(pack, config=pack.config.model_copy(update={"provenance": provenance}))
    save_pack(run.pack, pack, read_corpus(model))
    if held_out:
        print(json.dumps(evaluate_panel_field(pack, held_out), indent=1))


if __name__ == "__main__":
    run_app(app)
