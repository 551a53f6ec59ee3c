"""The `surfd fit` command."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import backend
from backend.cli.options import EaseOption, ForceOption, JointsOption, ModelOption, OutputOption
from backend.io.atomic import check_output_path

UNSOUND_EXIT_STATUS = 3  # the file is written, but has faults


def fit(
    garment: Annotated[Path, typer.Argument(help="Garment from Surf-D, or your own in any units and pose.")],
    body: Annotated[Path, typer.Option(help="Character file: GLB, glTF, VRM, OBJ, PLY or STL.")],
    output: OutputOption,
    over: Annotated[
        list[Path] | None, typer.Option(help="Garment that the character already wears. May be repeated.")
    ] = None,
    ease: EaseOption = 0.0,
    joints: JointsOption = None,
    force: ForceOption = False,
    model: ModelOption = None,
) -> None:
    """Fit a garment to a character, and write it in the character's frame."""
    from backend.io.meshes import MESH_SUFFIXES, read_garment
    from backend.io.own_garment_files import check_own_output, write_own_garment

    check_output_path(output, MESH_SUFFIXES, force, inputs=[garment, body, *(over or [])])
    inner_layers = [read_garment(path) for path in over or []]
    if is_own_garment(asset := read_garment(garment), garment):
        check_own_output(garment, output)
        fitted = backend.fit_own_garment(
            asset.mesh, load_wearer(body, joints), ease, inner_layers, garment.stem
        )
        write_own_garment(garment, asset.mesh, fitted, output)
    else:
        asset = select_style(attach_panels(asset, model), output)
        fitted = backend.complete_garment(asset, load_wearer(body, joints), ease, inner_layers)
        backend.write_garment(fitted, output, force)
    print(f"{output}: {len(fitted.mesh.faces):,} triangles on {body}")
    warn_about_faults(fitted, output)
    if fitted.faults:
        raise typer.Exit(UNSOUND_EXIT_STATUS)


def is_own_garment(garment: "backend.GarmentAsset", path: Path) -> bool:
    """Return whether `garment` from `path` must keep its mesh instead of being sewn again."""
    from backend.fitting.fitter import is_sheet_on_mannequin
    from backend.io.own_garment_files import has_authored_data

    return not garment.layout and (has_authored_data(path) or not is_sheet_on_mannequin(garment.mesh))


def attach_panels(garment: "backend.GarmentAsset", model: Path | None) -> "backend.GarmentAsset":
    """Return a stored `garment` with the panel field of `model`, if that model made it."""
    return backend.Generator(model).attach_panel_predictor(garment) if garment.model_id else garment


def select_style(
    garment: "backend.GarmentAsset", path: Path, has_details: bool = True
) -> "backend.GarmentAsset":
    """Return `garment` with as much of its style as the format of `path` holds."""
    if garment.style is None or path.suffix.lower() != ".glb":
        return replace(garment, style=None)
    return garment if has_details else replace(garment, style=replace(garment.style, details=frozenset()))


def load_wearer(body: Path, joints: Path | None) -> "backend.Wearer":
    """Read and measure the character in `body`, with the joint positions of the JSON file `joints`."""
    from backend.io.characters import read_joints

    character = backend.read_character(body)
    return backend.Wearer(replace(character, joints=read_joints(joints)) if joints else character)


def warn_about_faults(garment: "backend.GarmentAsset", path: Path) -> None:
    if garment.faults:
        print(f"surfd: The fit of {path} is not sound: {', '.join(garment.faults)}.", file=sys.stderr)
