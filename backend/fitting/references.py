"""Point clouds of plain garments on the mannequin, which tell where a similar garment is worn."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from backend.body.mannequin import body_field, load_mannequin
from backend.garment.regions import find_regions
from backend.geometry.mesh import Mesh, smoothstep
from backend.geometry.sampling import sample_oriented_points

POINT_COUNT = 1600
_PATH = Path(__file__).with_name("references.npz")
_ARM_ANGLES = np.radians((0, -22, -38, 42))  # above the mannequin's: lowered arms, and a T-pose
_LOOSE_GAP = 0.03  # cloth that is farther from the skin keeps its own shape


class Reference(NamedTuple):
    category: str
    points: np.ndarray
    normals: np.ndarray
    weights: np.ndarray  # how closely other cloth must follow each point
    poses: list[np.ndarray]  # `points` for each arm angle, or only for the mannequin's if it has no sleeves


def save_references(garments: Sequence[tuple[str, Mesh]]) -> None:
    clouds, fractions = [], []
    for _, mesh in garments:
        points, normals = sample_oriented_points(mesh, POINT_COUNT)
        sleeves = smoothstep(find_regions(mesh).sleeve / 0.1 + 0.4)[KDTree(mesh.vertices).query(points)[1]]
        closeness = np.exp(-np.square(body_field()(points)[:, 0].clip(0) / _LOOSE_GAP))
        clouds.append(points)
        fractions.append(np.column_stack([normals, sleeves, closeness]))
    np.savez_compressed(
        _PATH,
        categories=[category for category, _ in garments],
        millimetres=np.round(1000 * np.array(clouds)).astype(np.int16),
        percentages=np.round(100 * np.array(fractions)).astype(np.int8),
    )


@cache
def load_references() -> list[Reference]:
    references = []
    with np.load(_PATH) as stored:
        rows = zip(
            stored["categories"].tolist(),
            stored["millimetres"] / 1000,
            stored["percentages"] / 100,
            strict=True,
        )
    for category, points, fractions in rows:
        sleeves, sides = fractions[:, 3], np.sign(points[:, :1])
        shoulders = load_mannequin().get_joint("upperarm_l") * np.hstack([sides, np.ones((len(sides), 2))])
        poses = [
            shoulders
            + Rotation.from_rotvec(angle * sleeves[:, None] * sides * (0, 0, 1)).apply(points - shoulders)
            for angle in _ARM_ANGLES[: len(_ARM_ANGLES) if (sleeves > 0.9).mean() > 0.03 else 1]
        ]
        weights = np.maximum(fractions[:, 4], 0.7 * sleeves) + 0.003
        references.append(Reference(category, points, fractions[:, :3], weights, poses))
    return references
