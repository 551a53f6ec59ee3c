"""The `surfd remesh` command."""

from pathlib import Path
from typing import Annotated

import typer

from backend.cli.options import ForceOption, OutputOption
from backend.errors import SurfdError
from backend.io.atomic import check_output_path


def remesh(
    mesh: Annotated[Path, typer.Argument(help="OBJ, PLY, STL or glTF file, with any winding and topology.")],
    output: OutputOption,
    resolution: Annotated[int, typer.Option(help="Grid cells along the longest side, 16 to 2048.")] = 256,
    force: ForceOption = False,
) -> None:
    """Rebuild a mesh as one welded, open surface from its exact distance field."""
    from backend.geometry.mesh import Mesh
    from backend.geometry.topology import find_boundary_loops
    from backend.io.meshes import MESH_SUFFIXES, read_shape, write_mesh_high_precision
    from backend.meshing.unsigned import resample_mesh

    check_output_path(output, MESH_SUFFIXES, force, inputs=[mesh])
    shape = read_shape(mesh)
    if not isinstance(shape, Mesh):
        raise SurfdError(f"{mesh} has points but no faces; use `surfd reconstruct` for a point cloud.")
    result = resample_mesh(shape, resolution)
    write_mesh_high_precision(result, output, force)
    print(f"{output}: {len(result.faces):,} triangles (openings: {len(find_boundary_loops(result))})")
