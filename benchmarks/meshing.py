"""Error and openings of the unsigned mesher, on the exact fields of a folder of meshes.

python -m benchmarks.meshing FOLDER --resolution 128 --resolution 256 [--peer FOLDER]
"""

import time
from pathlib import Path
from typing import Annotated

import typer

from backend.geometry.mesh import Mesh
from backend.geometry.topology import find_boundary_loops
from backend.meshing.unsigned import resample_mesh
from benchmarks.surfaces import compute_surface_distances, load_single_sheets, read_mesh


def main(
    folder: Path,
    resolution: Annotated[list[int], typer.Option()],
    only: Annotated[str, typer.Option(help="Only meshes whose names contain this.")] = "",
    peer: Annotated[
        Path | None,
        typer.Option(help="Another mesher's NAME_RESOLUTION.ply, from the mesh centred and scaled to 1."),
    ] = None,
) -> None:
    print("mesh, true openings, resolution, CPU seconds, openings, error in cells, the peer's two")
    for name, truth in load_single_sheets(folder):
        for cells in resolution if only in name else []:
            began = time.process_time()
            mesh = resample_mesh(truth, cells)
            row = [name, len(find_boundary_loops(truth)), cells, f"{time.process_time() - began:.1f}"]
            row += _score(mesh, truth, cells)
            if peer and (path := peer / f"{name}_{cells}.ply").exists():
                row += _score(read_mesh(path), truth, cells)
            print(*row, sep=", ", flush=True)


def _score(mesh: Mesh, truth: Mesh, resolution: int) -> list[object]:
    return [
        len(find_boundary_loops(mesh)),
        f"{compute_surface_distances(mesh, truth).mean() * resolution:.4f}",
    ]


if __name__ == "__main__":
    typer.run(main)
