"""Synthetic open and non-manifold shapes other than garments: plants, lampshades and slatted chairs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from backend.geometry.mesh import Mesh
from training.cache import build_missing_files
from training.corpus import TrainingShape, save_mesh

# A parametric surface maps two (rows, columns) arrays in [0, 1] to x, y and z.
ParametricSurface = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
CaptionedShape = tuple[list[ParametricSurface], list[str]]

_NUMBER_WORDS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}


def build_objects(directory: Path, indices: range, seed: int, workers: int) -> list[TrainingShape]:
    jobs = {directory / f"{index:05}.npz": index for index in indices}
    build_missing_files(partial(_save_object, seed=seed), jobs, "objects", workers)
    return [
        TrainingShape(path, _get_category(index), captions=tuple(np.load(path)["captions"].tolist()))
        for path, index in jobs.items()
    ]


def _get_category(index: int) -> str:
    return list(_BUILDERS)[index % len(_BUILDERS)]


def _save_object(path: Path, index: int, seed: int) -> None:
    surfaces, captions = _BUILDERS[_get_category(index)](np.random.default_rng([seed, index]))
    whole = sum(map(_triangulate_surface, surfaces), trimesh.Trimesh())
    whole.merge_vertices()
    save_mesh(path, Mesh(np.array(whole.vertices), np.array(whole.faces)), captions=captions)


def _triangulate_surface(surface: ParametricSurface, rows: int = 12, columns: int = 32) -> trimesh.Trimesh:
    coordinates = np.meshgrid(np.linspace(0, 1, rows + 1), np.linspace(0, 1, columns + 1), indexing="ij")
    vertex_indices = np.arange(coordinates[0].size).reshape(coordinates[0].shape)
    quads = np.stack(
        [vertex_indices[:-1, :-1], vertex_indices[:-1, 1:], vertex_indices[1:, 1:], vertex_indices[1:, :-1]],
        axis=-1,
    ).reshape(-1, 4)
    vertices = np.stack(np.broadcast_arrays(*surface(*coordinates)), axis=-1).reshape(-1, 3)
    return trimesh.Trimesh(vertices, trimesh.geometry.triangulate_quads(quads), process=False)


def _revolve_profile(
    radius: Callable[[np.ndarray], np.ndarray], low: float, high: float
) -> ParametricSurface:
    return lambda up, around: (
        radius(up) * np.sin(2 * np.pi * around),
        low + (high - low) * up,
        radius(up) * np.cos(2 * np.pi * around),
    )


def _build_parallelogram(
    corner: tuple[float, ...], first: tuple[float, ...], second: tuple[float, ...]
) -> ParametricSurface:
    def surface(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, y, z = (
            start + u * one + v * other for start, one, other in zip(corner, first, second, strict=True)
        )
        return x, y, z

    return surface


def _build_lampshade(rng: np.random.Generator) -> CaptionedShape:
    style = str(rng.choice(["drum", "cone", "bell", "dome"]))
    foot, height = rng.uniform(0.55, 0.85), rng.uniform(0.4, 0.85)
    head = foot if style == "drum" else rng.uniform(0.2, 0.35)
    profile = {"bell": lambda up: 1 - (1 - up) ** 2.5, "dome": lambda up: up**2.5}.get(style, lambda up: up)
    size = "tall" if height > 0.62 else "low"
    shade = _revolve_profile(lambda up: foot + (head - foot) * profile(up), -height, height)
    return [shade], [f"a {style} lampshade", f"a {size} lampshade", f"a {size} {style}-shaped lamp shade"]


def _build_plant(rng: np.random.Generator) -> CaptionedShape:
    """Return a plant whose leaves all meet in one point on the soil of an open pot."""
    count, rim, droop = int(rng.integers(3, 7)), rng.uniform(0.26, 0.36), rng.uniform(0, 0.9)
    width = rng.uniform(0.14, 0.24)

    def build_leaf(heading: float) -> ParametricSurface:
        def surface(along: np.ndarray, across: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            out, side = (
                (0.55 + 0.3 * droop) * along**1.3,
                width * (2 * across - 1) * np.sin(np.pi * along) ** 0.8,
            )
            rise = -0.45 + (1.25 + 0.6 * droop) * along - 1.3 * droop * along**2
            return (
                out * np.sin(heading) + side * np.cos(heading),
                rise,
                out * np.cos(heading) - side * np.sin(heading),
            )

        return surface

    pot = [
        _revolve_profile(lambda up: rim * (0.7 + 0.3 * up), -0.85, -0.45),
        _revolve_profile(lambda out: rim * out, -0.45, -0.45),
    ]
    habit = "drooping" if droop > 0.45 else "upright"
    leaves = [build_leaf(2 * np.pi * index / count) for index in range(count)]
    return pot + leaves, [
        f"a plant with {_NUMBER_WORDS[count]} leaves",
        f"a potted plant with {habit} leaves",
    ]


def _build_chair(rng: np.random.Generator) -> CaptionedShape:
    """Return a chair whose legs and slats meet the seat in T-junctions."""
    count, half, top = int(rng.integers(2, 5)), rng.uniform(0.42, 0.58), rng.uniform(0.5, 0.88)
    seat, slat = rng.uniform(-0.25, -0.05), 2 * half / (2 * count - 1)
    boards = [
        _build_parallelogram((-half, seat, -0.5), (2 * half, 0, 0), (0, 0, 1)),
        _build_parallelogram((-half, top - 0.16, -0.4), (2 * half, 0, 0), (0, 0.16, 0)),
        *(
            _build_parallelogram((-half + 2 * slat * n, seat, -0.4), (slat, 0, 0), (0, top - 0.16 - seat, 0))
            for n in range(count)
        ),
        *(
            _build_parallelogram((x, seat, z), (0, 0, 0.2), (0, -0.88 - seat, 0))
            for x in (0.1 - half, half - 0.1)
            for z in (-0.5, 0.3)
        ),
    ]
    back = "high" if top > 0.7 else "low"
    return boards, [f"a chair with {_NUMBER_WORDS[count]} slats", f"a slatted chair with a {back} back"]


_BUILDERS = {"plant": _build_plant, "lampshade": _build_lampshade, "chair": _build_chair}
