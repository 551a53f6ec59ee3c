"""The `surfd edit` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

import backend
from backend.cli.fit import UNSOUND_EXIT_STATUS, load_wearer, select_style, warn_about_faults
from backend.cli.generate import print_reading
from backend.cli.options import (
    DeviceOption,
    EaseOption,
    EdgeLengthOption,
    ForceOption,
    JointsOption,
    JsonOption,
    MeasurementsOption,
    ModelOption,
    OutputOption,
    parse_measurements,
)
from backend.errors import SurfdError
from backend.io.atomic import check_output_path
from backend.options import MeshOptions


def edit(
    garment: Annotated[Path, typer.Argument(help="GLB file that Surf-D generated.")],
    output: OutputOption,
    prompt: Annotated[
        str, typer.Argument(help="The change, such as 'longer sleeves, in green velvet'.")
    ] = "",
    settings: MeasurementsOption = None,
    body: Annotated[Path | None, typer.Option(help="Character file to fit the result to.")] = None,
    ease: EaseOption = 0.0,
    joints: JointsOption = None,
    edge_length: EdgeLengthOption = MeshOptions.edge_length,
    model: ModelOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Change one thing about a garment, and keep the rest."""
    from backend.io.meshes import MESH_SUFFIXES, read_garment

    if not (prompt.strip() or settings):
        raise SurfdError("Say what to change, in words or with --set.")
    check_output_path(output, MESH_SUFFIXES, force, inputs=[garment, body])
    measurements, options = parse_measurements(settings), MeshOptions(edge_length=edge_length)
    source = read_garment(garment)
    edited = backend.edit_garment(backend.Generator(model, device), source, prompt, measurements, options)
    if source.is_fitted and not (edited.is_fitted or body):
        raise SurfdError(f"{garment} is fitted to a character; pass that with --body to change the shape.")
    edited = backend.complete_garment(
        select_style(edited, output), load_wearer(body, joints) if body else None, ease
    )
    backend.write_garment(edited, output, force)
    warn_about_faults(edited, output)
    if as_json:
        print(json.dumps({"garments": [{"path": str(output), **edited.to_dict()}]}))
    else:
        print(f"{output}: {edited.category}, {len(edited.mesh.faces):,} triangles")
        print_reading(edited)
    if edited.faults:
        raise typer.Exit(UNSOUND_EXIT_STATUS)
