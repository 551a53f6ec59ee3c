"""The `surfd reconstruct` command."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from backend.errors import SurfdError
from backend.io.atomic import check_output_path, write_atomically
from backend.limits import MAX_POINTS, check_range
from backend.scan.options import PRESETS, ScanOptions

_UPSAMPLED = 100_000


def reconstruct(
    cloud: Annotated[
        Path,
        typer.Argument(help="PLY, XYZ, PTS, CSV, TXT, PCD, LAS, LAZ, OBJ, NPY or a folder of depth maps."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The mesh to write.")],
    normals: Annotated[Path | None, typer.Option(help="Also write each input point with its normal.")] = None,
    points: Annotated[Path | None, typer.Option(help="Also write a denser cloud.")] = None,
    upsample: Annotated[int | None, typer.Option(help=f"Its number of points, or else {_UPSAMPLED}.")] = None,
    cloth: Annotated[bool, typer.Option("--cloth", help="Remesh evenly, for a cloth simulation.")] = False,
    edge_length: Annotated[float | None, typer.Option(help="Of that mesh, in the cloud's units.")] = None,
    preset: Annotated[str, typer.Option(help=f"{', '.join(PRESETS)}; the paper's take hours.")] = "fast",
    constraints: Annotated[bool, typer.Option(help="Train with the zero-level-set constraints.")] = True,
    steps: Annotated[int | None, typer.Option(help="Of training, instead of the preset's.")] = None,
    seed: Annotated[int, typer.Option(help="For the training queries and the denser cloud.")] = 0,
    depth_scale: Annotated[
        float | None, typer.Option(help="A depth map's value for one unit: 1000 for integers, 1 for floats.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cuda, mps or cpu, for the paper's network.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print what was made as JSON.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace existing files.")] = False,
) -> None:
    """Turn a point cloud into an open mesh, in the same place and units."""
    options = ScanOptions(preset, constraints, steps, seed, device)
    if upsample is not None and points is None:
        raise SurfdError("--upsample needs a file for the points; name it with --points.")
    count = _UPSAMPLED if upsample is None else upsample
    check_range("The number of points", count, 1, MAX_POINTS)
    _require_outputs(cloud, output, [path for path in (normals, points) if path], force)

    from backend.scan.reading import read_coloured_cloud

    raw, colours = read_coloured_cloud(cloud, depth_scale)

    import numpy as np
    from rich.console import Console
    from rich.progress import Progress

    from backend.io.meshes import write_mesh_high_precision
    from backend.io.point_clouds import write_points
    from backend.scan import reconstruction
    from backend.scan.cloth import for_cloth
    from backend.scan.colours import transfer_colours

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        scan = reconstruction.reconstruct(
            raw, options, lambda stage, done: bar.update(task, description=stage, completed=done)
        )
    if cloth or edge_length is not None:
        scan = replace(scan, mesh=for_cloth(scan.mesh, edge_length))
    if colours is not None:
        colours = transfer_colours(raw, colours, scan.mesh.vertices)
    with ExitStack() as pending:
        if normals:
            write_points(np.hstack([raw, scan.normals]), pending.enter_context(write_atomically(normals)))
        if points:
            write_points(scan.upsample(count, seed), pending.enter_context(write_atomically(points)))
        write_mesh_high_precision(scan.mesh, output, force, colours)
    facts = scan.to_dict()
    summary = "{path}: {faces:,} triangles from {points:,} points (pieces: {pieces}, openings: {openings})"
    print(json.dumps({"path": str(output), **facts}) if as_json else summary.format(path=output, **facts))


def _require_outputs(cloud: Path, mesh: Path, clouds: list[Path], force: bool) -> None:
    from backend.io.meshes import MESH_SUFFIXES
    from backend.io.point_clouds import POINT_SUFFIXES

    paths = [path.resolve() for path in (cloud, mesh, *clouds)]
    if len(set(paths)) < len(paths):
        raise SurfdError("The cloud and each file to write must have different names.")
    check_output_path(mesh, MESH_SUFFIXES, force)
    for path in clouds:
        check_output_path(path, POINT_SUFFIXES, force)
