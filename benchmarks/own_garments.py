"""Fits a directory of garment files to characters without their names, and renders every result.

python -m benchmarks.own_garments GARMENT_DIRECTORY SHEET.jpg CHARACTER...
"""

import argparse
import time
from pathlib import Path

import numpy as np
from PIL import Image

import backend
from backend.geometry.rasterization import render_meshes
from backend.io.meshes import read_welded_mesh
from backend.runtime import configure_process

TILE_WIDTH, TILE_HEIGHT, COLUMN_COUNT = 180, 260, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("garments", type=Path)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("characters", type=Path, nargs="+")
    arguments = parser.parse_args()
    configure_process()
    wearers = [backend.Wearer(backend.read_character(path)) for path in arguments.characters]
    paths, durations, clear_count = sorted(arguments.garments.iterdir()), [], 0
    height = TILE_HEIGHT * len(wearers) * -(-len(paths) // COLUMN_COUNT)
    sheet = Image.new("RGB", (TILE_WIDTH * COLUMN_COUNT, height), "white")
    for index, path in enumerate(paths):
        mesh, faults = read_welded_mesh(path), []
        for offset, wearer in enumerate(wearers):
            start_time = time.perf_counter()
            fitted = backend.fit_own_garment(mesh, wearer)
            durations.append(time.perf_counter() - start_time)
            faults += fitted.faults
            upright = backend.Mesh(wearer.frame.to_canonical(fitted.mesh.vertices), mesh.faces)
            image, (row, column) = (
                render_meshes([upright, wearer.skin.mesh], TILE_HEIGHT),
                divmod(index, COLUMN_COUNT),
            )
            left = column * TILE_WIDTH - (TILE_HEIGHT - TILE_WIDTH) // 2
            sheet.paste(image, (left, TILE_HEIGHT * (row * len(wearers) + offset)), image)
        clear_count += not faults
        print(path.name, fitted.category, *faults, flush=True)
    print(f"{clear_count} of {len(paths)} have no vertex inside; seconds:", np.quantile(durations, (0.5, 1)))
    sheet.save(arguments.sheet, quality=85)


if __name__ == "__main__":
    main()
