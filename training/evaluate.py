"""Evaluates a model pack on shapes and phrases that were held out of its training."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from backend.cli.options import DeviceOption, ModelOption
from backend.cli.runner import run_app
from training.datasets.preprocessing import Up
from training.run import CORE_COUNT, DataOption, OutputOption, UpAxisOption, WorkersOption

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Check(StrEnum):
    PROMPTS = "prompts"
    COMBINATIONS = "combinations"
    REFUSALS = "refusals"
    MEASUREMENTS = "measurements"
    EDITS = "edits"
    SKETCHES = "sketches"
    PICTURES = "pictures"
    AUTOENCODER = "autoencoder"
    DISTRIBUTION = "distribution"
    CONDITIONED = "conditioned"
    NOVELTY = "novelty"


@app.command()
def evaluate(
    model: ModelOption = None,
    data: DataOption = None,
    up: UpAxisOption = Up.Y,
    drawings: Annotated[
        Path | None, typer.Option(help="Sketches named by label, such as pants_01.png.")
    ] = None,
    photos: Annotated[Path | None, typer.Option(help="Photos named likewise, such as dress_01.jpg.")] = None,
    only: Annotated[list[Check] | None, typer.Option(help="A check to run; may be repeated.")] = None,
    count: Annotated[
        int, typer.Option(min=2, help="Number of prompts; the other checks scale with it.")
    ] = 1000,
    out: OutputOption = None,
    device: DeviceOption = None,
    workers: WorkersOption = CORE_COUNT,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
) -> None:
    """Print a pack's metrics. The held-out shapes are built in, or read from, the run directory."""
    from training.evaluation.evaluator import Evaluator

    evaluator = Evaluator(model, device, data, up, out, workers, count)
    metrics = {}
    for check in only or Check:
        for name, value in evaluator.run_check(check.value, drawings, photos).items():
            metrics[name] = value
            if not as_json:
                print(f"{name:<56}{value:8.3f}", flush=True)
    if as_json:
        print(json.dumps(metrics))


if __name__ == "__main__":
    run_app(app)
