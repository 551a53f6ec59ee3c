"""The figures in docs/fitting.md: every kind of garment on every character, at rest and walking.

python -m benchmarks.fitting CHARACTERS --out DIR [--bpy PYTHON [--every N | --walks NAME:KIND ...]]

Walks that DIR already holds are not simulated again, so a run resumes.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import igl
import numpy as np
from PIL import Image
from scipy import sparse

import backend
from backend.body.character import Character, Rig
from backend.body.colliders import BodyCollider
from backend.fitting.fitter import Wearer
from backend.garment.uvs import MAX_UV_STRETCH
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_face_areas, compute_lengths
from backend.geometry.rasterization import CLOTH_COLOUR, SKIN_COLOUR, render_meshes
from backend.io.characters import read_character
from tests.support.characters import create_mannequin_character, create_test_characters

ROOT = Path(__file__).parents[1]
SUFFIXES = (".glb", ".gltf", ".vrm", ".obj")
FAULTY = (0.9, 0.45, 0.35)
TILE = 240
WALK_FRAMES = 100


def fit_all(characters: dict[str, Character], garments: dict[str, Mesh], out: Path) -> None:
    print("| Character | Sound | None inside | Even UVs | Islands | Seconds | Slowest |")
    for name, character in characters.items():
        rows, tiles = [], []
        for kind, garment in garments.items():
            began = time.perf_counter()
            wearer = Wearer(character)
            fitted = wearer.fit(garment)
            seconds = time.perf_counter() - began
            assert fitted.layout
            areas, upright = compute_face_areas(fitted.mesh), wearer.frame.to_canonical(fitted.mesh.vertices)
            even = areas[fitted.layout.stretch < MAX_UV_STRETCH].sum() >= 0.95 * areas.sum()
            outside = not wearer.skin.contains(upright).any()
            rows.append((not fitted.faults, outside, even, fitted.layout.islands.max() + 1, seconds))
            colours = FAULTY if fitted.faults else CLOTH_COLOUR, SKIN_COLOUR
            tiles.append(render_meshes([Mesh(upright, fitted.mesh.faces), wearer.skin.mesh], TILE, colours))
            if fitted.faults:
                print(f"{name}, {kind}: {', '.join(fitted.faults)}", file=sys.stderr)
        *counts, islands, times = np.array(rows).T
        shares = " | ".join(f"{int(count.sum())}/{len(rows)}" for count in counts)
        print(
            f"| {name} | {shares} | {np.median(islands):.0f} | {np.median(times):.1f} | {times.max():.1f} |"
        )
        save_sheet(tiles, 12, out / f"{name}.png")


def time_growth(garment: Mesh) -> None:
    character = create_mannequin_character()
    while character.rig and len(character.mesh.faces) < 1_000_000:
        began = time.perf_counter()
        Wearer(character).fit(garment)
        print(f"{len(character.mesh.faces):,} triangles: {time.perf_counter() - began:.1f} s")
        if 4 * len(character.mesh.faces) > 1_000_000:
            return
        (vertices, faces), rig = character.mesh, character.rig
        finer, faces = igl.upsample_matrix(faces, len(vertices))
        character = Character(
            Mesh(finer @ vertices, faces), Rig(rig.bones, rig.heads, sparse.csr_array(finer @ rig.weights))
        )


def walk_all(cases: list[dict], bpy_python: str, out: Path) -> None:
    subprocess.run(
        [sys.executable, ROOT / "build_addon.py", "-o", out], check=True, stdout=subprocess.DEVNULL
    )
    script = [bpy_python, "-m", "benchmarks.walking", str(next(out.glob("*.zip"))), sys.executable]
    subprocess.run([*script, json.dumps(cases)], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    print("| Character | Garment | Worn | Edges within 15% | Vertices inside | Passed | Seconds a frame |")
    tiles = []
    for case in cases:
        with np.load(case["result"]) as stored:
            tiles.append(judge_walk(case, dict(stored)))
    save_sheet(tiles, 12, out / "walks.png")


def judge_walk(case: dict, stored: dict[str, np.ndarray]) -> Image.Image:
    """Prints the worst of the saved frames, and returns a picture of the last."""
    cloths, bodies = (
        [Mesh(points[:, [0, 2, 1]] * (1, 1, -1) / stored["unit"], stored[faces]) for points in stored[name]]
        for name, faces in (("cloths", "cloth_faces"), ("bodies", "body_faces"))
    )
    rest = compute_lengths(compute_edge_vectors(cloths[0]))
    kept = min(
        (np.abs(compute_lengths(compute_edge_vectors(cloth)) / rest - 1) < 0.15).mean() for cloth in cloths
    )
    heights = np.array(
        [
            BodyCollider(body).query_signed_distance(cloth.vertices)[0]
            for cloth, body in zip(cloths, bodies, strict=True)
        ]
    )
    inside = (heights < 0).mean(axis=1).max()
    sag = cloths[0].vertices[:, 1].mean() - cloths[-1].vertices[:, 1].mean()
    worn = np.isfinite(stored["cloths"]).all() and sag < 0.15 and np.ptp(np.median(heights, axis=1)) < 0.05
    passed = worn and kept >= 0.99 and inside < 0.005
    pace = stored["seconds"] / case["frames"]
    name = Path(case["character"]).stem
    print(f"| {name} | {case['kind']} | {worn} | {kept:.2%} | {inside:.2%} | {passed} | {pace:.2f} |")
    return render_meshes(
        [cloths[-1], bodies[-1]], TILE, (CLOTH_COLOUR if passed else FAULTY, SKIN_COLOUR), azimuth=40
    )


def save_build(character: Character, path: Path) -> Path:
    assert character.rig is not None
    (vertices, faces), rig = character.mesh, character.rig
    parents, weights = backend.load_mannequin().parents, rig.weights.toarray()
    np.savez(
        path,
        vertices=vertices,
        faces=faces,
        bones=rig.bones,
        heads=rig.heads,
        parents=parents,
        weights=weights,
    )
    return path


def save_sheet(tiles: Sequence[Image.Image], columns: int, path: Path) -> None:
    width, height = tiles[0].size
    sheet = Image.new("RGB", (min(columns, len(tiles)) * width, -(-len(tiles) // columns) * height), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % columns * width, index // columns * height), tile)
    sheet.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("characters", type=Path, help="a folder of GLB, glTF, VRM or OBJ files")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the pictures")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bpy", help="a Python that has bpy: simulate walks instead of timing fits")
    parser.add_argument("--walks", nargs="*", default=[], help="such as heavy:skirt; by default, all")
    parser.add_argument("--every", type=int, default=1, help="walk in every Nth kind, taking turns")
    parser.add_argument("--edge-length", type=float, default=backend.MeshOptions.edge_length)
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    files = {
        path.stem: path
        for path in sorted(arguments.characters.resolve().iterdir())
        if path.suffix in SUFFIXES
    }
    characters = {name: read_character(path) for name, path in files.items()} | create_test_characters()
    generator = backend.Generator()
    kinds = generator.categories

    if arguments.bpy:
        rigged = {
            name: str(files.get(name) or save_build(character, out / f"{name}.npz"))
            for name, character in characters.items()
            if character.rig
        }
        pairs = [walk.split(":") for walk in arguments.walks] or [
            [name, kind]
            for (row, name), (column, kind) in product(enumerate(rigged), enumerate(kinds))
            if (row + column) % arguments.every == 0
        ]
        shared = {"seed": arguments.seed, "edge_length": arguments.edge_length, "frames": WALK_FRAMES}
        ending = f"{arguments.seed}-{arguments.edge_length}.npz"
        cases = [
            {
                "character": rigged[name],
                "kind": kind,
                "result": str(out / f"{name}-{kind}-{ending}"),
                **shared,
            }
            for name, kind in pairs
        ]
        walk_all(cases, arguments.bpy, out)
        return
    options = backend.MeshOptions(edge_length=arguments.edge_length)
    garments = {
        kind: generator.generate(backend.Conditions(category=kind), arguments.seed, options).mesh
        for kind in kinds
    }
    Wearer(create_mannequin_character()).fit(
        garments["dress"]
    )  # measures the mannequin, and loads the compiled kernels
    fit_all(characters, garments, out)
    time_growth(garments["dress"])


if __name__ == "__main__":
    main()
