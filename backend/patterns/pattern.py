"""Flat pattern panels. A garment is cut in quarters: front and back, left and right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backend.geometry.mesh import smoothstep
from backend.patterns.slots import get_slot


class Quarter(NamedTuple):
    x: int  # +1 on the mannequin's left
    z: int  # +1 in front

    def get_side_seam(self, name: str) -> str:
        """Return the key of a seam that joins this side's front to its back."""
        return f"{name} x{self.x}"

    def get_centre_seam(self, name: str) -> str:
        """Return the key of a seam on the centre line."""
        return f"{name} z{self.z}"

    def get_inner_seam(self, name: str) -> str:
        """Return the key of a seam between two panels of this quarter."""
        return f"{name} x{self.x} z{self.z}"


QUARTERS = [Quarter(x, z) for x in (1, -1) for z in (1, -1)]


class Edge(NamedTuple):
    points: np.ndarray  # (n, 2) polyline
    seam: str | None = None  # edges that name the same seam are sewn together
    held_at: float | None = None  # height at which the edge is pinned, like a belted waistband


@dataclass(frozen=True)
class Panel:
    part: str  # one of `slots.PARTS`
    quarter: Quarter
    edges: list[Edge]  # head to tail, around the outline
    to_body_space: Callable[[np.ndarray, np.ndarray], np.ndarray]  # maps pattern x, y to (n, 3) near the body
    pressed: bool = False  # a pressed panel keeps its initial position
    # Maps pattern x, y to the distance from the panel's centre line and the height along the grain.
    to_grain_space: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]] = lambda x, y: (x, y)
    # Maps initial positions (n, 3) to the fraction of a displacement along each axis that a step removes. It
    # models interfacing or a petticoat, which holds a shape against gravity.
    compute_support: Callable[[np.ndarray], np.ndarray] = np.zeros_like
    # Maps pattern triangles (m, 3, 2) to their rest shapes, which differ where darts shape the panel.
    apply_darts: Callable[[np.ndarray], np.ndarray] = np.copy

    @property
    def slot(self) -> int:
        return get_slot(self.part, self.quarter.x > 0, self.quarter.z > 0)

    def compute_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Return the panel field's target for pattern `points` (n, 2): right and up, seen from outside."""
        across, up = self.to_grain_space(*points.T)
        return np.column_stack([self.quarter.x * self.quarter.z * across, up])


def build_line(*corners: ArrayLike) -> np.ndarray:
    return np.array(corners, dtype=float)


def build_conic_arc(
    start: ArrayLike, towards: ArrayLike, end: ArrayLike, fullness: float = 1.0
) -> np.ndarray:
    """Return a conic arc with the control point `towards`, whose weight is `fullness`."""
    t = np.linspace(0, 1, 33)[:, None]
    weights = np.hstack([(1 - t) ** 2, 2 * fullness * t * (1 - t), t**2])
    return weights @ build_line(start, towards, end) / weights.sum(axis=1, keepdims=True)


def compute_arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])


def interpolate_polyline(points: np.ndarray, arc_lengths: np.ndarray) -> np.ndarray:
    """Return the positions at `arc_lengths` along the polyline `points` (n, d)."""
    knots = compute_arc_lengths(points)
    return np.column_stack([np.interp(arc_lengths, knots, axis) for axis in points.T])


def smoothstep_between(value: np.ndarray, start: float, end: float) -> np.ndarray:
    return smoothstep((value - start) / (end - start))


def spread_shaping(triangles: np.ndarray, seam: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return the rest shapes of `triangles` (m, 3, 2) with the shaping of `seam` spread across their panel.

    This is what darts do. Left in the seam, shaping makes a hem flick outwards. `seam` (n, 2) ascends in y,
    and the effect fades in from y = `start` to y = `end`.
    """
    x, y = triangles[..., 0], triangles[..., 1]
    widths = np.interp(y, seam[:, 1], seam[:, 0])
    fractions = (x / widths * smoothstep_between(y, start, end)).mean(axis=1, keepdims=True)
    return np.stack([x - fractions * widths, y], axis=-1)
