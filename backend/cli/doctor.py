"""The `surfd doctor` command."""

import platform
import sys
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

import backend
from backend.cli.options import DeviceOption, ModelOption
from backend.server import PROTOCOL


def doctor(
    model: ModelOption = None,
    device: DeviceOption = None,
    trial: Annotated[
        bool,
        typer.Option("--trial", help="Also download CLIP, compile the kernels and generate one garment."),
    ] = False,
) -> None:
    """Report the environment, the device, the model pack and CLIP."""
    # Each line is printed as it is collected, so that a failure does not hide the earlier ones.
    for name, value in _collect_diagnostics(model, device, trial):
        typer.echo(f"{name:<11}{value}")


def _collect_diagnostics(model: Path | None, device: str | None, trial: bool) -> Iterator[tuple[str, str]]:
    from backend.networks.hub import CLIP_FILE, DINO_FILE
    from backend.precompilation import precompile_kernels

    yield "Backend", f"surfd {backend.__version__}, protocol {PROTOCOL}"
    yield "System", platform.platform()
    yield "Python", f"{platform.python_version()} at {sys.executable}"
    yield "PyTorch", version("torch")
    generator = backend.Generator(model, device)
    yield "Device", str(generator.device)
    yield "Model", generator.model_id
    yield "Categories", ", ".join(generator.categories)
    yield "Conditions", ", ".join(generator.conditions) or "none"
    if trial:
        generator.warm_up()
        precompile_kernels(generator)
        if generator.makes_garments:
            DINO_FILE.fetch_path()  # so that photos work offline
        start_time = time.perf_counter()
        garment = generator.generate()
        yield "Trial", f"{len(garment.mesh.vertices)} vertices in {time.perf_counter() - start_time:.1f} s"
    yield (
        "CLIP",
        CLIP_FILE.find_cached_path() or "not downloaded yet; the first prompt or --trial downloads it",
    )
