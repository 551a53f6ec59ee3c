"""Compares a GPU with the CPU on the same seeds, and prints a table.

python -m benchmarks.devices [DEVICE] [--offline] [--paper]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

import backend
from backend.geometry.mesh import Mesh
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.rasterization import render_meshes
from backend.geometry.sampling import sample_surface_points

REPEAT_COUNT = 3
SCAN_POINT_COUNT = 10_000


def list_tasks(device: str, is_offline: bool) -> dict[str, Callable[[], Mesh]]:
    generator, sketch = backend.Generator(device=device), Image.new("L", (256, 256), "white")
    ImageDraw.Draw(sketch).polygon([(100, 40), (156, 40), (200, 220), (56, 220)], outline="black", width=3)

    def generate_mesh(conditions: backend.Conditions) -> Mesh:
        return backend.complete_garment(generator.generate(conditions, seed=1)).mesh

    skirt, dress = (generator.generate(backend.Conditions(category=name)) for name in ("skirt", "dress"))
    tasks: dict[str, Callable[[], Mesh]] = {
        f"textured {name}": partial(generate_mesh, backend.Conditions(category=name))
        for name in ("t-shirt", "trousers", "dress")
    }
    if not is_offline:
        tasks["prompt"] = partial(generate_mesh, backend.Conditions("a long-sleeved midi dress"))
        tasks["photo"] = partial(generate_mesh, backend.Conditions(photo=render_meshes([dress.mesh], 512)))
    return tasks | {
        "edit": lambda: backend.edit_garment(generator, dress, "", {"hem_height": 0.4}).mesh,
        "sketch": partial(generate_mesh, backend.Conditions(sketch=sketch)),
        "variation": lambda: generator.vary(dress.latent, 0.4).mesh,
        "blend": lambda: generator.blend(skirt.latent, dress.latent, 0.2).mesh,
        "encode and decode": lambda: generator.decode(generator.encode(skirt.mesh)).mesh,
        "raw dress at 512": lambda: generator.decode(dress.latent, backend.MeshOptions(512, raw=True)).mesh,
    }


def time_task(task: Callable[[], Mesh]) -> tuple[Mesh, float]:
    """Return the task's mesh, and the shortest of its durations in seconds."""
    durations = []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        mesh = task()
        durations.append(time.perf_counter() - start_time)
    return mesh, min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--offline", action="store_true", help="skip prompts and photos, which need CLIP")
    parser.add_argument("--paper", action="store_true", help="also run the scan's `paper` preset to its end")
    arguments = parser.parse_args()
    device = arguments.device
    reference_tasks, tasks = (list_tasks(name, arguments.offline) for name in ("cpu", device))
    print(f"| Task | CPU, s | {device}, s | Mean distance, mm |\n|---|---|---|---|")
    for name, task in tasks.items():
        (reference, cpu_seconds), (mesh, seconds) = time_task(reference_tasks[name]), time_task(task)
        distance = 1000 * ClosestPointQuery(*reference)(mesh.vertices)[0].mean()
        print(f"| {name} | {cpu_seconds:.2f} | {seconds:.2f} | {distance:.3f} |", flush=True)
    if arguments.paper:
        truth, start_time = reference_tasks["textured trousers"](), time.perf_counter()
        points = sample_surface_points(truth, SCAN_POINT_COUNT, np.random.default_rng(0))
        mesh = backend.reconstruct(points, backend.ScanOptions("paper", device=device)).mesh
        seconds, distance = (
            time.perf_counter() - start_time,
            ClosestPointQuery(*truth)(mesh.vertices)[0].mean(),
        )
        print(f"| scan, all of `paper`, against the true surface | | {seconds:.0f} | {1000 * distance:.3f} |")


if __name__ == "__main__":
    main()
