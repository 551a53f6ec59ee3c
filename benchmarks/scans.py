"""Accuracy and speed of `surfd reconstruct`. Run `python -m benchmarks.scans --help`."""

import resource
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import trimesh
import typer
from scipy.spatial import KDTree

from backend.geometry.mesh import Mesh, compute_lengths, normalize_vectors
from backend.geometry.topology import find_boundary_loops
from backend.scan.options import ScanOptions
from backend.scan.preprocessing import compute_principal_axes
from backend.scan.reading import read_cloud
from backend.scan.reconstruction import reconstruct
from benchmarks.surfaces import compute_surface_distances, load_single_sheets, read_mesh

PCA_SIZES = (6, 8, 10, 14, 20, 30, 45, 70, 110, 170, 260, 400, 600)
SCORED = 10_000  # normals

app = typer.Typer(add_completion=False)


@app.command()
def clouds(folder: Path, out: Path) -> None:
    """Write the clouds that `garments` scores, for other methods to reconstruct."""
    for name, points, _, _ in _garment_clouds(folder):
        np.savetxt(out / f"{name}.xyz", points)


@app.command()
def garments(
    folder: Path,
    peer: Annotated[list[Path] | None, typer.Option(help="A folder with a PLY mesh for each cloud.")] = None,
    constraints: bool = True,
    steps: int | None = None,
    only: Annotated[str, typer.Option(help="Only clouds whose names contain this.")] = "",
) -> None:
    """Sample each one-piece OBJ, reconstruct it and compare."""
    print("cloud, true openings, PCA's RMSE, RMSE, then openings and Chamfer x 1e6 of ours and of each peer")
    for name, points, true_normals, truth in _garment_clouds(folder):
        if only in name:
            scan = reconstruct(points, ScanOptions(constraints=constraints, steps=steps))
            row = [
                name,
                len(find_boundary_loops(truth)),
                f"{_best_pca(points, true_normals, PCA_SIZES[:8]):.2f}",
            ]
            row.append(f"{_rmse(scan.normals, true_normals):.2f}")
            for mesh in scan.mesh, *(read_mesh(path / f"{name}.ply") for path in peer or []):
                row += [
                    len(find_boundary_loops(mesh)),
                    f"{1e6 * (compute_surface_distances(mesh, truth) ** 2).mean(axis=1).sum():.2f}",
                ]
            print(*row, sep=", ", flush=True)


@app.command()
def normals(
    cloud: Path,
    truth: Annotated[Path, typer.Argument(help="A normal for each point, as text.")],
    noise: Annotated[float, typer.Option(help="Of the bounding box's diagonal.")] = 0.0,
    constraints: bool = True,
    steps: int | None = None,
) -> None:
    """Angle RMSE in degrees on the first 10,000 points, beside PCA at its best size."""
    points, true_normals = _with_noise(read_cloud(cloud), noise), np.loadtxt(truth)
    scan = reconstruct(points, ScanOptions(constraints=constraints, steps=steps))
    print(
        f"ours {_rmse(scan.normals, true_normals):.2f}, PCA {_best_pca(points, true_normals, PCA_SIZES):.2f}"
    )


@app.command()
def speed(mesh: Path, count: int) -> None:
    """Time and peak memory for this many points on a mesh."""
    points, _ = _sample(read_mesh(mesh), count)
    reconstruct(points[:1000])  # loads the kernels
    start_time = time.perf_counter()
    scan = reconstruct(points)
    seconds = time.perf_counter() - start_time
    print(
        f"{seconds:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB", scan.to_dict()
    )


def _garment_clouds(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, Mesh]]:
    for name, mesh in load_single_sheets(folder):
        for count in (3000, 10_000):
            points, true_normals = _sample(mesh, count)
            for label, noise in ("clean", 0.0), ("noisy", 0.003):
                yield f"{name}_{count}_{label}", _with_noise(points, noise), true_normals, mesh


def _sample(mesh: Mesh, count: int) -> tuple[np.ndarray, np.ndarray]:
    shape = trimesh.Trimesh(*mesh, process=False)
    points, faces = trimesh.sample.sample_surface(shape, count, seed=0)[:2]
    return np.array(points), shape.face_normals[faces]


def _with_noise(points: np.ndarray, share: float) -> np.ndarray:
    return np.random.default_rng(0).normal(points, share * compute_lengths(np.ptp(points, axis=0)))


def _rmse(estimated: np.ndarray, truth: np.ndarray) -> float:
    cosines = np.abs(np.vecdot(normalize_vectors(estimated[:SCORED]), normalize_vectors(truth[:SCORED])))
    return float(np.sqrt(np.mean(np.degrees(np.arccos(cosines.clip(0, 1))) ** 2)))


def _best_pca(points: np.ndarray, truth: np.ndarray, sizes: tuple[int, ...]) -> float:
    around = points[KDTree(points).query(points[:SCORED], max(sizes))[1]]
    axes = (compute_principal_axes(around[:, :size], np.ones((len(around), size)))[1] for size in sizes)
    return min(_rmse(frames[..., 0], truth) for frames in axes)


if __name__ == "__main__":
    app()
