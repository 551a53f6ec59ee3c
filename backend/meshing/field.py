"""The interfaces between a distance field and the mesher."""

from typing import Protocol

import numpy as np


class Field(Protocol):
    """The distance to an open surface, as two smooth factors in metres.

    s is the signed offset from the surface, positive outside. m is the distance along the surface past its
    boundary, negative in its interior. The surface is the set s = 0, m <= 0.
    """

    @property
    def bounds(self) -> np.ndarray:
        """The (2, 3) minimum and maximum corner of a box that contains the surface."""
        ...

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, 2) float32 factors (s, m) at float32 `points` (n, 3)."""
        ...


class UnsignedField(Protocol):
    """An unsigned distance, for surfaces that need not be orientable."""

    @property
    def bounds(self) -> np.ndarray:
        """The (2, 3) minimum and maximum corner of a box that contains the surface."""
        ...

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return (n, 4) values at float32 `points` (n, 3): the distance, then its gradient of any length."""
        ...


def unsigned_distance(factors: np.ndarray) -> np.ndarray:
    """Return the (...) distance from the surface for `factors` (..., 2)."""
    return np.hypot(factors[..., 0], np.maximum(factors[..., 1], 0))


def sample_field(field: Field | UnsignedField, points: np.ndarray, channel_count: int = 2) -> np.ndarray:
    """Return the (..., channel_count) values at `points` (..., 3).

    Non-finite values become a large distance.
    """
    factors = np.zeros((points.size // 3, channel_count))
    if points.size:
        factors[:] = field(np.ascontiguousarray(points.reshape(-1, 3), np.float32))
    factors[~np.isfinite(factors).all(axis=1)] = 1e9
    return factors.reshape(*points.shape[:-1], channel_count)
