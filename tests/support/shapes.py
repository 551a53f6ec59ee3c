"""Fields and meshes whose geometry is known, for the tests of meshing and finishing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from backend.body.mannequin import load_mannequin
from backend.geometry.mesh import Mesh
from backend.meshing.exact import MeshField
from backend.meshing.extract import extract_surface
from backend.meshing.field import Field

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

QUICK_SETTINGS = settings(derandomize=True, deadline=None, max_examples=12, database=None)
seeds = st.integers(0, 2**16)
rotations = seeds.map(lambda seed: Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix())

RADIUS, HEIGHT = 0.15, 0.4
OPENINGS = {"skirt": 2, "trousers": 3, "shirt": 4, "strapless": 2}


@dataclass
class FormulaField:
    """The field of a formula in x, y and z. It counts what it is asked."""

    formula: Formula
    bounds: np.ndarray
    rotation: np.ndarray
    queries: int = 0
    calls: int = 0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        self.queries += len(points)
        self.calls += 1
        s, m = self.formula(*(points @ self.rotation).T)
        return np.stack(np.broadcast_arrays(s, m), axis=1).astype(np.float32)


def field_of(formula: Formula, rotation: np.ndarray | None = None) -> FormulaField:
    """Within a cube 0.6 m wide round the origin."""
    return FormulaField(
        formula, np.array([[-0.3] * 3, [0.3] * 3]), np.eye(3) if rotation is None else rotation
    )


def tube(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.hypot(x, z) - RADIUS, np.abs(y) - HEIGHT / 2


def disc(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return z, np.hypot(x, y) - RADIUS


def ball(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sqrt(x**2 + y**2 + z**2) - RADIUS, np.full(len(x), -1.0)


def pole(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A body for the tube to be worn on."""
    return np.hypot(x, z) - RADIUS / 2, np.full(len(x), -1.0)


def with_noise(formula: Formula, amplitude: float, wavelength: float, seed: int) -> Formula:
    random = np.random.default_rng(seed)
    waves = random.normal(size=(3, 16)) * 2 * np.pi / wavelength / np.sqrt(3)
    phases, mix = random.uniform(0, 2 * np.pi, 16), random.normal(size=(16, 2)) * amplitude / np.sqrt(8)

    def noisy(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, m = formula(x, y, z)
        noise = np.sin(np.stack([x, y, z], axis=1) @ waves + phases) @ mix
        return s + noise[:, 0], m + noise[:, 1]

    return noisy


def grid_mesh(points: np.ndarray, wraps: tuple[bool, bool] = (False, False)) -> Mesh:
    """Triangles over (rows, columns, 3) points."""
    numbers = np.arange(points[..., 0].size).reshape(points.shape[:2])
    numbers = np.pad(numbers, [(0, int(wrap)) for wrap in wraps], mode="wrap")
    a, b, c, d = numbers[:-1, :-1], numbers[1:, :-1], numbers[1:, 1:], numbers[:-1, 1:]
    return Mesh(points.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))


def tube_mesh(around: int = 80, along: int = 35) -> Mesh:
    angle, y = np.meshgrid(
        np.arange(around) * 2 * np.pi / around, np.linspace(-0.5, 0.5, along), indexing="ij"
    )
    return grid_mesh(
        np.stack([RADIUS * np.sin(angle), HEIGHT * y, RADIUS * np.cos(angle)], -1), (True, False)
    )


def square_mesh(count: int) -> Mesh:
    """0.2 m wide, facing +Z."""
    x, y = np.meshgrid(*[np.linspace(-0.1, 0.1, count)] * 2, indexing="ij")
    return grid_mesh(np.stack([x, y, 0 * x], axis=-1))


def joined(first: Mesh, second: Mesh) -> Mesh:
    vertices = np.concatenate([first.vertices, second.vertices])
    return Mesh(vertices, np.concatenate([first.faces, second.faces + len(first.vertices)]))


@cache
def get_mannequin_field() -> Field:
    return MeshField(load_mannequin().mesh)


@cache
def create_raw_garment(design: str, ease: float = 0.012) -> Mesh:
    """A shell round part of the mannequin, straight from the mesher."""

    def formula(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if design == "skirt":
            return np.hypot(x, 1.2 * z) - 0.2 - 0.2 * (1.05 - y), np.abs(y - 0.8) - 0.25
        past_border = {
            "trousers": [y - 1.05, 0.45 - y, np.abs(x) - 0.3],
            "shirt": [
                y - 1.48,
                1.0 - y,
                (np.abs(x) - y + 1.0) / np.sqrt(2) - np.maximum(0.26 - np.abs(x), 0) * 9,
            ],
            "strapless": [y - 1.22, 1.0 - y, np.abs(x) - 0.22],
        }[design]
        return get_mannequin_field()(np.stack([x, y, z], axis=1))[:, 0] - ease, np.max(past_border, axis=0)

    return extract_surface(
        FormulaField(formula, np.array([[-0.5, 0.4, -0.3], [0.5, 1.5, 0.3]]), np.eye(3)), 100
    )
