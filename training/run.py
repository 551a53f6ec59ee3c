"""Trains a model pack. After an interruption, the same command resumes from the last checkpoint."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.options import DeviceOption
from backend.cli.runner import run_app
from backend.errors import SurfdError
from training.cache import RunDirectory, compute_digest, get_default_run_directory
from training.config import Recipe, get_recipe_path, load_recipe
from training.datasets.preprocessing import Up

CORE_COUNT = min(os.cpu_count() or 1, 61)  # Windows allows no more worker processes

RecipeOption = Annotated[
    str | None, typer.Option("--recipe", help="A TOML file, or a built-in recipe's name.")
]
DataOption = Annotated[
    Path | None, typer.Option("--data", help="Directory of meshes, or a supported data set.")
]
UpAxisOption = Annotated[Up, typer.Option(help="Usual up axis of meshes other than garments and glTF.")]
OutputOption = Annotated[
    Path | None, typer.Option(help="Run directory. Default: one in ~/.cache/surfd/runs.")
]
WorkersOption = Annotated[int, typer.Option(min=1, help="Number of processes that prepare the data.")]

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def train(
    recipe_name: RecipeOption = None,
    data: DataOption = None,
    start: Annotated[
        str | None, typer.Option("--from", help="Pack directory to fine-tune, or 'shipped'.")
    ] = None,
    warm_start: Annotated[
        str | None, typer.Option(help="Pack directory to take the initial weights from, or 'shipped'.")
    ] = None,
    up: UpAxisOption = Up.Y,
    out: OutputOption = None,
    device: DeviceOption = None,
    workers: WorkersOption = CORE_COUNT,
) -> None:
    """Train on a wardrobe that is draped first, or on your own meshes, and export a model pack."""
    # Worker processes import this module and do not need PyTorch.
    from backend.device import select_device
    from backend.packs.pack import DEFAULT_PACK_DIRECTORY, load_pack
    from training import distributed
    from training.pipeline import Pipeline
    from training.sources import ShapeSources

    source = get_recipe_path(recipe_name or ("fine-tune" if start else "shapes" if data else "garments"))
    recipe, torch_device = load_recipe(source), select_device(device)
    if start and warm_start:
        raise SurfdError("--from and --warm-start cannot be combined.")
    pack_name = start or warm_start
    pack_directory = (
        DEFAULT_PACK_DIRECTORY if pack_name == "shipped" else Path(pack_name) if pack_name else None
    )
    with distributed.init_process_group(torch_device):
        pack = load_pack(pack_directory, torch_device) if pack_directory else None
        base, base_directory, initial = (pack, pack_directory, None) if start else (None, None, pack)
        with distributed.main_process_first():
            run = RunDirectory(out or get_default_run_directory(source.stem))
            if pack_directory and pack_directory.resolve() == run.pack.resolve():
                raise SurfdError(
                    f"The pack {pack_directory} would be overwritten; choose another directory with --out."
                )

        def create_pipeline(stage: Recipe) -> Pipeline:
            with distributed.main_process_first():
                shapes = ShapeSources(run, stage, data, up, base_directory, workers).load_training_shapes()
            return Pipeline(run, stage, shapes, base, torch_device, workers, initial)

        if recipe.first_stage and not pack:
            first_stage = load_recipe(get_recipe_path(recipe.first_stage))
            initial = replace(create_pipeline(first_stage).train_networks(), id=compute_digest(first_stage))
        pipeline = create_pipeline(recipe)
        pipeline.export_pack(pipeline.train_networks())
    if distributed.IS_MAIN_PROCESS:
        print(f"The model pack is in {run.pack}")


if __name__ == "__main__":
    run_app(app)
