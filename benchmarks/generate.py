"""Times whole jobs, up to the finished file or result, through Python, HTTP and the CLI.

python -m benchmarks.generate [--count N] [--character FILE]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import psutil

import backend
from backend.runtime import configure_process
from benchmarks.server_client import SURFD, fetch_result, measure_memory, start_server
from training.evaluation.held_out_prompts import write_prompt
from training.synthetic.designs import sample_design
from training.synthetic.kinds import KIND_OPTIONS

DRESS = "a midi dress"
STAGES = ("conditions", "sampling", "meshing", "finishing")
REPEAT_COUNT, VARIATION_COUNT = 5, 4


def sample_prompts(count: int) -> list[str]:
    rng, kinds = np.random.default_rng(2027), list(KIND_OPTIONS)
    designs = [sample_design(kinds[index % len(kinds)], rng) for index in range(count)]
    return [write_prompt(design.attributes, rng)[0] for design in designs]


def print_times(name: str, seconds: Iterable[float], remark: str = "") -> None:
    times = list(seconds)
    print(f"{name:<44} median {np.median(times):6.2f} s   worst {max(times):6.2f} s   {remark}", flush=True)


def time_jobs(name: str, jobs: Iterable[Callable[[], object]]) -> None:
    """Print the times of `jobs` after a warm-up with the last, and the stages of any garments they return."""
    seconds, stages, pending = [], [], list(jobs)
    pending[-1]()
    for job in pending:
        start_time = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start_time)
        if isinstance(result, backend.GarmentAsset):
            stages.append([result.timings.get(stage, 0) for stage in STAGES])
    medians: list[float] = np.median(stages, axis=0).tolist() if stages else []
    print_times(
        name, seconds, ", ".join(f"{each} {value:.2f}" for each, value in zip(STAGES, medians, strict=False))
    )


def time_python(prompts: list[str], character: Path | None, output_directory: Path) -> None:
    from training.evaluation.condition_metrics import render_outline_sketch

    generator = backend.Generator()
    print(f"Device: {generator.device}")

    def write_glb(
        conditions: "backend.Conditions | str", seed: int, wearer: "backend.Wearer | None" = None
    ) -> "backend.GarmentAsset":
        garment = backend.complete_garment(generator.generate(conditions, seed), wearer)
        backend.write_garment(garment, output_directory / "garment.glb", force=True)
        return garment

    time_jobs("Python: prompt to GLB", (partial(write_glb, text, seed) for seed, text in enumerate(prompts)))
    time_jobs("Python: midi dress to GLB", (partial(write_glb, DRESS, seed) for seed in range(REPEAT_COUNT)))
    if character:
        wearer = backend.Wearer(backend.read_character(character))
        jobs = (
            partial(write_glb, backend.Conditions(text, build=wearer.build), 0, wearer)
            for text in prompts[::2]
        )
        time_jobs("Python: prompt to fitted, draped GLB", jobs)
    meshes = [generator.generate(text).mesh for text in prompts[::4]]
    sketches = [
        backend.Conditions(sketch=render_outline_sketch(mesh, "front", 0), view="front") for mesh in meshes
    ]
    time_jobs("Python: sketch to GLB", (partial(write_glb, sketch, 0) for sketch in sketches))
    time_jobs("Python: draft of a sketch", (partial(generator.draft_mesh, sketch) for sketch in sketches))
    latents = [generator.generate(DRESS, seed).latent for seed in range(3)]
    for resolution in (256, 512):
        options = backend.MeshOptions(resolution, raw=True)
        time_jobs(
            f"Python: raw dress at {resolution}",
            (partial(generator.decode, each, options) for each in latents),
        )


def time_http(prompts: list[str]) -> None:
    with start_server() as (client, server):
        print_times("HTTP: first prompt", [_time_request(client, DRESS)])
        seconds = [_time_request(client, text) for text in prompts]
        print_times("HTTP: prompt to textured garment", seconds, f"{measure_memory(server):.2f} GB")
        batches = (
            sum(
                _time_request(client, text, seed=seed, thumbnail_only=True) for seed in range(VARIATION_COUNT)
            )
            for text in prompts[::2]
        )
        print_times("HTTP: four thumbnails", batches)


def time_command(name: str, output: Path, *arguments: str) -> list[float]:
    """Print the time and the peak memory of `surfd generate`, and return each garment's time."""
    with tempfile.TemporaryFile() as report:
        start_time, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [SURFD, "generate", *arguments, "-o", output, "--force", "--json"], stdout=report
        )
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        print_times(f"CLI: {name}", [time.perf_counter() - start_time], f"peak {peak / 1e9:.2f} GB")
        report.seek(0)
        return [garment["seconds"] for garment in json.load(report)["garments"]]


def _time_request(client: httpx.Client, prompt: str, **fields: object) -> float:
    start_time = time.perf_counter()
    request = {"kind": "generate", "prompt": prompt, "style": {"prompt": prompt}, **fields}
    client.put("timed", json=request).raise_for_status()
    if isinstance(outcome := fetch_result(client, "timed"), str):
        raise SystemExit(outcome)
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=len(KIND_OPTIONS), help="number of prompts")
    parser.add_argument("--character", type=Path, help="character to fit half of them to")
    arguments = parser.parse_args()
    configure_process()
    prompts = sample_prompts(arguments.count)
    with tempfile.TemporaryDirectory() as directory:
        time_python(prompts, arguments.character, Path(directory))
        time_http(prompts[::2])
        output = Path(directory, "out.glb")
        time_command("cold prompt to GLB", output, DRESS)
        time_command("cold raw dress at 512", output, DRESS, "--raw", "--resolution", "512")
        print_times("CLI: each further dress", time_command("12 dresses", output, DRESS, "--count", "12")[1:])


if __name__ == "__main__":
    main()
