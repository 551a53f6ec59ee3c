"""What the meshing and scan benchmarks measure of a surface."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh

from backend.geometry.mesh import Mesh
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import label_components
from backend.io.meshes import read_shape

_SAMPLES = 20_000


def read_mesh(path: Path) -> Mesh:
    """Welded, since files split their vertices along seams."""
    shape = trimesh.Trimesh(*read_shape(path))
    return Mesh(np.array(shape.vertices), np.array(shape.faces))


def load_single_sheets(folder: Path) -> Iterator[tuple[str, Mesh]]:
    """The OBJ files that are one piece, centred and scaled to a longest side of 1."""
    for path in sorted(folder.glob("*.obj")):
        vertices, faces = mesh = read_mesh(path)
        if not label_components(mesh).any():
            low, high = vertices.min(axis=0), vertices.max(axis=0)
            yield path.stem, Mesh((vertices - (low + high) / 2) / (high - low).max(), faces)


def compute_surface_distances(first: Mesh, second: Mesh) -> np.ndarray:
    """(2, samples) exact distances from random points on each surface to the other."""
    random = np.random.default_rng(0)
    pairs = (first, second), (second, first)
    return np.stack(
        [ClosestPointQuery(*to)(sample_surface_points(start, _SAMPLES, random))[0] for start, to in pairs]
    )
