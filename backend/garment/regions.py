"""Segmentation of a garment on the mannequin into sleeves, trouser legs, front and back."""

from typing import NamedTuple

import numpy as np

from backend.body.landmarks import (
    ARMHOLE_X,
    ARMPIT,
    CHEST_HEIGHT,
    CROTCH_HEIGHT,
    FINGERTIP_HEIGHT,
    KNEE_HEIGHT,
    NECKLINE_HEIGHT,
    SIDE_SEAM,
)
from backend.body.mannequin import load_mannequin
from backend.geometry.mesh import Mesh, compute_median_edge_length
from backend.geometry.topology import build_vertex_adjacency, compute_vertex_normals

_WEDGE_NORMAL = np.array([np.cos(0.42), np.sin(0.42)])  # of the line that separates arm and trunk
_SMOOTHING_RADIUS = 0.04


class Regions(NamedTuple):
    """Approximate (n,) signed distances from seams, each positive on the side that its field names."""

    sleeve: np.ndarray
    front: np.ndarray
    left: np.ndarray
    has_legs: bool


def find_regions(mesh: Mesh) -> Regions:
    x, y, z = mesh.vertices.T
    outward = compute_vertex_normals(mesh)[:, 0] * np.sign(x)
    # Where a sleeve hangs against the trunk, each faces the other.
    past_wedge = (np.column_stack([np.abs(x), y]) - ARMPIT) @ _WEDGE_NORMAL - 0.03 * outward
    sleeve = np.min(
        [np.abs(x) - ARMHOLE_X, past_wedge, y - FINGERTIP_HEIGHT, _compute_arm_proximity(x, y)], axis=0
    )
    if y.min() < CHEST_HEIGHT - 0.1 and not ((y < CHEST_HEIGHT) & (z > 0.03)).any():
        sleeve = np.minimum(sleeve, y - NECKLINE_HEIGHT)  # a cape hangs behind the arms
    fields = np.column_stack([sleeve.clip(-0.08, 0.08), z - np.interp(y, *np.transpose(SIDE_SEAM)), x])

    # Smoothing along the cloth keeps seams from following folds.
    adjacency = build_vertex_adjacency(mesh)
    averaging = (adjacency / np.maximum(adjacency.sum(axis=1), 1)[:, None]).tocsr()
    for _ in range(min(round(2 * (_SMOOTHING_RADIUS / compute_median_edge_length(mesh)) ** 2), 100)):
        fields = averaging @ fields

    is_between_legs = (np.abs(x) < 0.07) & (np.abs(z - 0.02) < 0.025) & (y < CROTCH_HEIGHT - 0.045)
    return Regions(fields[:, 0], fields[:, 1], fields[:, 2], bool(is_between_legs[y > KNEE_HEIGHT].sum() > 3))


def _compute_arm_proximity(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return a signed distance that is negative on a skirt wide enough to reach under the arm."""
    shoulder = load_mannequin().get_joint("upperarm_l")
    return (np.abs(x) - shoulder[0] + y - shoulder[1]) / np.sqrt(2) + 0.2
