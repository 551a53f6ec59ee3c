"""Simulates outfits along a character's animations, and prints the speed and the worst frame of each.

python benchmarks/simulation.py ANIMATED.glb CLIP... [--outfits NAME,...] [--strips DIRECTORY]
"""

import argparse
import time
from pathlib import Path

import igl
import numpy as np
from PIL import Image

import backend
from backend.body.colliders import LayerCollider
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_lengths
from backend.geometry.proximity import find_self_intersections
from backend.geometry.rasterization import SKIN_COLOUR, render_meshes
from backend.runtime import configure_process

OUTFITS = {
    "dress": "a short-sleeved knee-length a-line dress",
    "skirt": "a flared maxi skirt",
    "casual": "straight jeans and a t-shirt",
    "layers": "straight trousers, a t-shirt and an open jacket",
}
FPS, MIN_FRAME_COUNT, STRIP_LENGTH = 24, 48, 8
COLOURS = [SKIN_COLOUR, (0.3, 0.45, 0.8), (0.85, 0.35, 0.3), (0.4, 0.7, 0.4)]
MAX_TANGLED_FRACTION = 0.01  # of a garment's faces


def measure_frame(body: Mesh, garments: list[Mesh], rest: list[Mesh]) -> tuple[float, float, float]:
    """Return the fractions of misplaced vertices, of edges over 15% from rest, and of intersecting faces."""
    misplaced, strains, tangles = [], [], []
    for index, (mesh, rest_mesh) in enumerate(zip(garments, rest, strict=True)):
        is_misplaced = np.abs(igl.fast_winding_number(*body, mesh.vertices)) > 0.5
        for inner in garments[:index]:
            distances = LayerCollider(inner).query_signed_distance(mesh.vertices)[0]
            is_misplaced |= (distances < 0) & (distances > -0.02)
        misplaced.append(is_misplaced)
        lengths, rest_lengths = (compute_lengths(compute_edge_vectors(each)) for each in (mesh, rest_mesh))
        strains.append(np.abs(lengths / rest_lengths - 1).ravel())
        tangles.append(len(find_self_intersections(mesh)) / len(mesh.faces))
    return np.concatenate(misplaced).mean(), (np.concatenate(strains) > 0.15).mean(), max(tangles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("character", type=Path)
    parser.add_argument("clips", nargs="+")
    parser.add_argument("--outfits", default=",".join(OUTFITS))
    parser.add_argument("--strips", type=Path, help="directory for a film strip of each case")
    parser.add_argument("--every", type=int, default=1, help="measure only every nth frame")
    arguments = parser.parse_args()
    configure_process()
    generator, wearer = backend.Generator(), backend.Wearer(backend.read_character(arguments.character))
    print("outfit clip fps misplaced%(median,worst) stretched%(median,worst) tangled%(median) tangle_seconds")
    for name in arguments.outfits.split(","):
        garments = backend.complete_outfit(
            map(generator.generate, backend.split_outfit(OUTFITS[name])), wearer
        )
        rest = [garment.mesh for garment in garments]
        for clip in arguments.clips:
            animation = backend.read_animation(arguments.character, clip)
            frame_count = max(round(animation.duration * FPS), MIN_FRAME_COUNT if "Loop" in clip else 1)
            frames = backend.simulate_animation(garments, animation, frame_count=frame_count)
            positions = [next(frames)]
            start_time = time.perf_counter()
            positions += frames
            fps = (frame_count - 1) / (time.perf_counter() - start_time)
            rows, images = [], list[np.ndarray]()
            for frame in range(0, frame_count, arguments.every):
                body = Mesh(
                    animation.compute_vertices(animation.get_time(frame / FPS)), wearer.character.mesh.faces
                )
                meshes = [
                    Mesh(x.astype(float), each.faces) for x, each in zip(positions[frame], rest, strict=True)
                ]
                rows.append(measure_frame(body, meshes, rest))
                if arguments.strips and frame >= len(images) * frame_count / STRIP_LENGTH:
                    images.append(np.asarray(render_meshes([body, *meshes], 240, COLOURS, azimuth=40)))
            median, worst = 100 * np.median(rows, axis=0), 100 * np.max(rows, axis=0)
            runs = "".join("x" if row[2] > MAX_TANGLED_FRACTION else " " for row in rows).split()
            tangle_seconds = max(map(len, runs), default=0) * arguments.every / FPS
            print(
                f"{name:7}{clip:20}{fps:5.1f}  {median[0]:5.2f} {worst[0]:5.2f}"
                f"  {median[1]:5.1f} {worst[1]:5.1f}  {median[2]:4.1f}  {tangle_seconds:.1f}",
                flush=True,
            )
            if images:
                Image.fromarray(np.hstack(images)).save(arguments.strips / f"{name}-{clip}.png")


if __name__ == "__main__":
    main()
