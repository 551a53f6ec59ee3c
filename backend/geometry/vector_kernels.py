"""3D vectors as tuples, which Numba keeps in registers where small arrays would be heap-allocated."""

import numpy as np
from numba import njit

Vector = tuple[float, float, float]


@njit(cache=True)
def get_row(points: np.ndarray, index: int) -> Vector:
    return points[index, 0], points[index, 1], points[index, 2]


@njit(cache=True)
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit(cache=True)
def lerp(a: Vector, b: Vector, t: float) -> Vector:
    return a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1]), a[2] + t * (b[2] - a[2])


@njit(cache=True)
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit(cache=True)
def compute_triangle_normal(a: Vector, b: Vector, c: Vector) -> Vector:
    """Return the unnormalized normal, whose length is twice the triangle's area."""
    u, v = subtract(b, a), subtract(c, a)
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@njit(cache=True)
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@njit(cache=True)
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@njit(cache=True)
def compute_squared_distance(a: Vector, b: Vector) -> float:
    difference = subtract(a, b)
    return dot(difference, difference)


@njit(cache=True, error_model="numpy")
def compute_cosine(a: Vector, b: Vector) -> float:
    """Return the cosine of the angle between `a` and `b`, or 0 if either is zero."""
    return dot(a, b) / np.sqrt(dot(a, a) * dot(b, b) + 1e-300)


@njit(cache=True)
def set_row(points: np.ndarray, index: int, value: Vector) -> None:
    points[index, 0], points[index, 1], points[index, 2] = value
