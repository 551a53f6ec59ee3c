"""Resolution of body penetrations and self-intersections."""

import numpy as np

from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.untangling import smooth_intersections
from backend.meshing.field import Field, sample_field

CLEARANCE = 0.0035
_SHELL_THICKNESS = 0.002  # thickness of the shell above `CLEARANCE` that displaced vertices are mapped into
_PUSH_STEPS = 4
_GRADIENT_STEP = 0.001


def resolve_penetrations(points: np.ndarray, body: Field) -> np.ndarray:
    """Return `points` (n, 3) moved to at least `CLEARANCE` outside `body`, where there is space for that."""
    points = points.copy()
    distances = sample_field(body, points)[:, 0]
    # Deeper points end lower, so layers keep their order and the displaced patch has no crease at its edge.
    target_distances = CLEARANCE + _SHELL_THICKNESS * np.exp(
        np.minimum((distances - CLEARANCE) / _SHELL_THICKNESS - 1, 0)
    )
    active = np.flatnonzero(distances < CLEARANCE + _SHELL_THICKNESS)
    for _ in range(_PUSH_STEPS):
        offset_distances = sample_field(body, points[active, None] + _GRADIENT_STEP * np.eye(3))[..., 0]
        points[active] += (target_distances - distances)[active, None] * normalize_vectors(
            offset_distances - distances[active, None]
        )
        distances[active] = sample_field(body, points[active])[:, 0]
        active = active[distances[active] < CLEARANCE - 1e-4]
    return points


def resolve_self_intersections(mesh: Mesh, body: Field) -> Mesh:
    """Return `mesh` without self-intersections, with the moved vertices outside `body`."""
    return smooth_intersections(mesh, lambda points: resolve_penetrations(points, body))
