"""Mixed jobs from four clients, with cancels and kills, each checked against the Python API's answer.

python -m benchmarks.soak [--jobs N]
"""

import argparse
import base64
import io
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import psutil
from PIL import Image
from pydantic import TypeAdapter

import backend
from backend.geometry.rasterization import render_meshes
from backend.progress import ignore_progress
from backend.server.handlers import RequestHandler
from backend.server.schemas import JobInput, JobRequest
from backend.server.serialization import serialize_garment, serialize_mesh
from benchmarks.generate import sample_prompts
from benchmarks.server_client import fetch_result, measure_memory, start_server
from tests.support.animation import write_walking_mannequin
from training.evaluation.condition_metrics import render_outline_sketch

CLIENTS = 4
CANCELLED = 0.15
KILLS = 5  # all in the first third, so that a leak has the rest of the run to show


class Case(NamedTuple):
    order: dict[str, Any]
    vertices: np.ndarray | None  # None if the order must be refused
    array: str = "vertices"  # the result's array that must equal them


def make_cases() -> list[Case]:
    generator = backend.Generator()
    made = [(text, generator.generate(text, seed)) for seed, text in enumerate(sample_prompts(12))]
    first, second = made[0][1], made[1][1]
    sketch, photo = render_outline_sketch(first.mesh, "front", 0), render_meshes([second.mesh], 512)
    stored = {"latent": first.latent.tolist(), "model_id": generator.model_id}
    garments: list[tuple[dict[str, Any], backend.Garment]] = [
        *(
            ({"kind": "generate", "prompt": text, "seed": seed, "style": {"prompt": text, "seed": seed}}, one)
            for seed, (text, one) in enumerate(made)
        ),
        (
            {"kind": "generate", "sketch": {"image": upload(sketch), "view": "front"}},
            generator.generate(backend.Conditions(sketch=sketch, view="front")),
        ),
        ({"kind": "generate", "photo": upload(photo)}, generator.generate(backend.Conditions(photo=photo))),
        ({"kind": "vary", "strength": 0.3, **stored}, generator.vary(first.latent, 0.3)),
        (
            {"kind": "blend", "amount": 0.5, "other_latent": second.latent.tolist(), **stored},
            generator.blend(first.latent, second.latent, 0.5),
        ),
        (
            {"kind": "decode", "edge_length": 0.02, **stored},
            generator.decode(first.latent, backend.MeshOptions(edge_length=0.02)),
        ),
    ]
    return [
        *(Case(order, backend.complete_garment(garment).mesh.vertices) for order, garment in garments),
        *make_later_stage_cases(generator),
        Case({"kind": "mannequin"}, backend.load_mannequin().mesh.vertices),
        Case({"kind": "generate", "prompt": "a dining chair"}, None),
        Case({"kind": "generate", "resolution": 100_000}, None),
    ]


def make_later_stage_cases(generator: backend.Generator) -> list[Case]:
    """Return jobs that edit, fit, simulate and export, with the results of handling them in this process."""
    skirt = backend.complete_garment(
        generator.generate("a mini skirt", options=backend.MeshOptions(edge_length=0.02))
    )
    arrays, body = serialize_garment(skirt), serialize_mesh(backend.load_mannequin().mesh)
    mesh, character = (
        {name: encode_array(each[name]) for name in ("vertices", "faces")} for each in (arrays, body)
    )
    garment = mesh | {name: encode_array(arrays[name]) for name in ("uvs", "pattern", "pins")}
    worn = {"garment": garment | {"uv_size": float(arrays["uv_size"]), "category": "skirt"}}
    with tempfile.TemporaryDirectory() as directory:
        walk = base64.b64encode(write_walking_mannequin(Path(directory, "walk.glb")).read_bytes()).decode()
    stored = {
        "latent": skirt.latent.tolist(),
        "model_id": generator.model_id,
        "category": "skirt",
        "style": {},
    }
    orders: list[tuple[dict[str, Any], str]] = [
        ({"kind": "edit", "measurements": {"hem_height": 0.5}, **stored}, "vertices"),
        ({"kind": "draft", "prompt": "a coat"}, "image"),
        ({"kind": "fit", "garment": mesh, "character": character}, "vertices"),
        ({"kind": "fit_own", "garment": mesh, "character": character}, "vertices"),
        ({"kind": "measure", "character": character}, "mannequin_points"),
        ({"kind": "cover", "mesh": character, "covers": [mesh]}, "is_covered"),
        ({"kind": "game", "garments": [worn], "triangles": 1000, "texture_size": 256}, "vertices"),
        ({"kind": "pattern", "format": "svg", **worn}, "content"),
        ({"kind": "simulate", "garments": [worn], "body": walk, "frames": 6}, "positions_0"),
    ]
    handler, adapter = RequestHandler(None, None, generator), TypeAdapter[JobRequest](JobRequest)
    archives = [handler(JobInput(adapter.validate_python(order), {}), ignore_progress) for order, _ in orders]
    return [
        Case(order, np.load(io.BytesIO(archive))[name], name)
        for (order, name), archive in zip(orders, archives, strict=True)
    ]


def encode_array(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def upload(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


@dataclass
class Soak:
    client: httpx.Client
    server: psutil.Process
    cases: list[Case]
    jobs: int
    gigabytes: list[float] = field(default_factory=list)

    def run(self, number: int) -> str:
        """How the job ended. Faults are in capitals."""
        dice, name = random.Random(number), f"job-{number}"
        order, expected, array_name = dice.choice(self.cases)
        self.client.put(name, json=order).raise_for_status()
        if number and number <= self.jobs // 3 and number % max(self.jobs // 3 // KILLS, 1) == 0:
            for child in self.server.children():
                if "spawn_main" in " ".join(child.cmdline()):
                    child.kill()
        if dice.random() < CANCELLED:
            time.sleep(dice.uniform(0, 3))
            self.client.delete(name).raise_for_status()
            return "cancelled" if self.client.get(name).status_code == 404 else "NOT CANCELLED"
        outcome = fetch_result(self.client, name)
        if number > self.jobs // 2:
            self.gigabytes.append(measure_memory(self.server))
        if isinstance(outcome, str):
            if "was stopped" in outcome:
                return "told of the kill"
            return "refused" if expected is None else f"FAILED: {outcome}"
        vertices = np.load(io.BytesIO(outcome))[array_name]
        same = expected is not None and np.array_equal(vertices, expected.astype(vertices.dtype))
        return "same as through Python" if same else f"WRONG RESULT of {order['kind']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    jobs, cases = parser.parse_args().jobs, make_cases()
    with start_server() as (client, server), ThreadPoolExecutor(CLIENTS) as clients:
        soak = Soak(client, server, cases, jobs)
        endings = Counter(clients.map(soak.run, range(jobs)))
    for ending, count in endings.most_common():
        print(f"{count:5} {ending}")
    medians = (f"{np.median(part):.2f}" for part in np.array_split(soak.gigabytes, 5))
    print(f"GB of server and worker, by tenths of the run from its middle: {', '.join(medians)}")


if __name__ == "__main__":
    main()
