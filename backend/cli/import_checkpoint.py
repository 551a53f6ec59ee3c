"""The `surfd import-checkpoint` command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from backend.cli.options import ForceOption
from backend.io.atomic import OutputExistsError


def import_checkpoint(
    autoencoder: Annotated[Path, typer.Argument(help="Autoencoder checkpoint, such as ae_deepfashion3d.pt.")],
    diffusion: Annotated[Path, typer.Argument(help="Diffusion checkpoint, such as diffusion_sketch.pt.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Output directory of the model pack.")],
    condition: Annotated[
        Literal["none", "text", "category", "sketch", "photo"],
        typer.Option(help="Condition that the diffusion checkpoint was trained on."),
    ],
    steps: Annotated[int, typer.Option(min=1, max=1000, help="Sampling steps; the paper uses 1000.")] = 50,
    force: ForceOption = False,
) -> None:
    """Convert the checkpoints that Surf-D's authors released to a model pack."""
    if output.exists() and not force:
        raise OutputExistsError(f"{output} exists.")
    from backend.packs.checkpoint_import import import_checkpoints
    from backend.packs.pack import save_pack

    pack = import_checkpoints(autoencoder, diffusion, None if condition == "none" else condition, steps)
    save_pack(output, pack, [])
