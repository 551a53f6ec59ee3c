"""Tailoring measurements of the mannequins, in metres."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from backend.body.landmarks import FEMALE, MALE


class Figure(NamedTuple):
    # Rows of height, girth, half width, half depth and z of the centre. Below the seat it spans both legs.
    trunk: tuple[tuple[float, ...], ...]
    leg: tuple[tuple[float, ...], ...]  # rows of height, girth, and x and z of the left leg's centre
    shoulder_width: float  # from the centre line
    seat_girth: float

    def get_trunk_girth(self, height: ArrayLike) -> np.ndarray:
        return _interpolate_table(self.trunk, height)[0]

    def get_trunk_ellipse(self, height: ArrayLike) -> list[np.ndarray]:
        """Return the half width, the half depth and the z of the centre at `height`."""
        return _interpolate_table(self.trunk, height)[1:]

    def get_leg_girth(self, height: ArrayLike) -> np.ndarray:
        return _interpolate_table(self.leg, height)[0]

    def get_leg_centre(self, height: ArrayLike) -> list[np.ndarray]:
        return _interpolate_table(self.leg, height)[1:]


FIGURES = {
    FEMALE: Figure(
        trunk=(
            (0.06, 0.97, 0.20, 0.100, 0.005),
            (0.50, 0.97, 0.19, 0.105, 0.025),
            (0.80, 0.97, 0.19, 0.110, 0.015),
            (0.88, 0.97, 0.19, 0.112, 0.005),
            (0.96, 0.91, 0.17, 0.112, 0.015),
            (1.02, 0.82, 0.155, 0.102, 0.032),
            (1.08, 0.73, 0.137, 0.092, 0.038),
            (1.12, 0.70, 0.131, 0.090, 0.040),
            (1.20, 0.745, 0.137, 0.097, 0.040),
            (1.27, 0.88, 0.155, 0.118, 0.042),
        ),
        leg=(
            (0.09, 0.25, 0.148, 0.002),
            (0.18, 0.235, 0.148, -0.005),
            (0.36, 0.355, 0.139, 0.005),
            (0.50, 0.36, 0.120, 0.036),
            (0.66, 0.455, 0.108, 0.043),
            (0.81, 0.55, 0.099, 0.025),
        ),
        shoulder_width=0.178,
        seat_girth=0.955,
    ),
    MALE: Figure(
        trunk=(
            (0.06, 0.97, 0.21, 0.100, 0.005),
            (0.50, 0.96, 0.20, 0.105, 0.020),
            (0.80, 0.95, 0.19, 0.108, 0.022),
            (0.88, 0.94, 0.182, 0.110, 0.019),
            (0.96, 0.89, 0.167, 0.113, 0.031),
            (1.02, 0.82, 0.154, 0.103, 0.045),
            (1.08, 0.78, 0.146, 0.098, 0.043),
            (1.12, 0.79, 0.144, 0.101, 0.041),
            (1.20, 0.85, 0.150, 0.109, 0.034),
            (1.27, 0.95, 0.170, 0.116, 0.032),
        ),
        leg=(
            (0.09, 0.27, 0.163, 0.005),
            (0.18, 0.24, 0.160, -0.003),
            (0.36, 0.37, 0.148, 0.000),
            (0.50, 0.35, 0.128, 0.026),
            (0.66, 0.465, 0.115, 0.036),
            (0.81, 0.54, 0.100, 0.028),
        ),
        shoulder_width=0.195,
        seat_girth=0.94,
    ),
}


def _interpolate_table(table: tuple[tuple[float, ...], ...], height: ArrayLike) -> list[np.ndarray]:
    heights, *columns = zip(*table, strict=True)
    return [np.interp(np.asarray(height), heights, column) for column in columns]
