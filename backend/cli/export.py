"""The `surfd export` and `surfd pattern` commands."""

from pathlib import Path
from typing import Annotated

import typer

import backend
from backend.cli.options import ForceOption, OutputOption
from backend.errors import SurfdError
from backend.io.atomic import check_output_path
from backend.limits import DEFAULT_GAME_TRIANGLES


def export(
    garments: Annotated[list[Path], typer.Argument(help="The garments of one outfit.")],
    output: OutputOption,
    triangles: Annotated[
        int, typer.Option(help="Triangle budget of the whole outfit.")
    ] = DEFAULT_GAME_TRIANGLES,
    texture_size: Annotated[int, typer.Option(help="Side of the atlas, in pixels.")] = 2048,
    body: Annotated[
        Path | None, typer.Option(help="Character file, for its animation and for bone chains.")
    ] = None,
    animation: Annotated[
        str | None, typer.Option(help="Name of that animation, if there are several.")
    ] = None,
    levels: Annotated[int, typer.Option(help="Levels of detail, each with half the triangles.")] = 1,
    hide_covered: Annotated[
        bool, typer.Option("--hide-covered", help="Leave out cloth that outer layers always cover.")
    ] = False,
    bone_chains: Annotated[
        bool, typer.Option("--bone-chains", help="Add spring bones to skirts, coats and capes.")
    ] = False,
    force: ForceOption = False,
) -> None:
    """Write garments as one quad mesh for games: a GLB with baked textures and skin, or an OBJ."""
    from backend.io.game_files import GAME_SUFFIXES
    from backend.io.meshes import read_garment
    from backend.io.own_garment_files import attach_stored_skin, has_authored_data

    check_output_path(output, GAME_SUFFIXES, force, inputs=[*garments, body])
    if (animation or bone_chains) and not body:
        raise SurfdError("--animation and --bone-chains require --body.")
    clip = backend.read_animation(body, animation) if body and (animation or not bone_chains) else None
    outfit = [attach_stored_skin(read_garment(path), path) for path in garments]
    for garment, path in zip(outfit, garments, strict=True):
        if not garment.layout and has_authored_data(path):
            raise SurfdError(
                f"A new mesh would lose the UVs and materials of {path}. "
                "`surfd fit` writes it as a skinned GLB that keeps them."
            )
    outfit = list(map(backend.complete_garment, outfit))
    game = backend.build_game_mesh(outfit, triangles, texture_size, levels, hide_covered)
    if body and bone_chains:
        game = backend.add_bone_chains(game, outfit, backend.Wearer(backend.read_character(body)))
    backend.write_game_mesh(game, output, force, clip)
    print(f"{output}: {len(game.mesh.faces):,} triangles, of which {game.quad_count:,} pairs are quads")


def pattern(
    garment: Annotated[Path, typer.Argument(help="GLB that Surf-D wrote.")],
    output: OutputOption,
    paper: Annotated[str, typer.Option(help="Page size of a PDF: a4, letter or a0.")] = "a4",
    seam_allowance: Annotated[float, typer.Option(help="In metres. Hems get twice as much.")] = 0.01,
    force: ForceOption = False,
) -> None:
    """Write a garment's sewing pattern at true scale, as SVG, PDF or DXF."""
    from backend.io.meshes import read_garment
    from backend.io.pattern_files import PATTERN_SUFFIXES

    check_output_path(output, PATTERN_SUFFIXES, force, inputs=[garment])
    if (asset := read_garment(garment)).pattern is None:
        raise SurfdError(f"{garment} holds no panels. Use a GLB that `surfd generate` or `surfd fit` wrote.")
    drafted = backend.draft_pattern(backend.complete_garment(asset), seam_allowance)
    backend.write_pattern(drafted, output, paper, force)
    print(f"{output}: {len(drafted.pieces)} pieces, {len(drafted.seams)} seams")
