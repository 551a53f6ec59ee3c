"""Sampling of the query points at which a shape's field is learnt."""

import numpy as np

from backend.geometry.mesh import Mesh
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import find_boundary_loops

# Fractions of the queries, and their standard deviations in metres. The remainder is uniform over the domain,
# because spurious surfaces appear wherever there are no queries.
_NEAR_SURFACE = ((0.36, 0.004), (0.2, 0.012), (0.08, 0.04))
_NEAR_BOUNDARY = ((0.13, 0.007), (0.07, 0.02))
_NEAR_BODY = (0.08, 0.04)


def sample_cloth_queries(
    mesh: Mesh, body: Mesh, bounds: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (count, 3) points in random order."""
    cloth = sample_surface_points(mesh, count, rng)
    loops = find_boundary_loops(mesh)
    boundary = mesh.vertices[np.concatenate(loops)] if loops else cloth
    sources = [
        *((cloth, *part) for part in _NEAR_SURFACE),
        *((boundary, *part) for part in _NEAR_BOUNDARY),
        (sample_surface_points(body, count // 8, rng), *_NEAR_BODY),
    ]
    near = np.vstack(
        [rng.normal(rng.choice(points, int(fraction * count)), sigma) for points, fraction, sigma in sources]
    )
    uniform = rng.uniform(bounds[0], bounds[1], (count - len(near), 3))
    return rng.permutation(np.vstack([near, uniform])).clip(bounds[0], bounds[1]).astype(np.float32)


def sample_paper_queries(mesh: Mesh, bounds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Follow the paper: 30% on the surface, 30% each with variances 0.003 and 0.009, and 10% uniform."""
    group = rng.choice(4, count, p=[0.3, 0.3, 0.3, 0.1])
    points = rng.normal(sample_surface_points(mesh, count, rng), np.sqrt([0, 0.003, 0.009, 0])[group, None])
    points[group == 3] = rng.uniform(bounds[0], bounds[1], ((group == 3).sum(), 3))
    return points.clip(bounds[0], bounds[1]).astype(np.float32)
