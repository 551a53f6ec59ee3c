"""The two bodies that training garments are draped on and that garments are generated on."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from backend.body.landmarks import BUILDS, FEMALE, MALE
from backend.geometry.mesh import Mesh
from backend.meshing.exact import MeshField

MANNEQUIN_PATHS = {
    FEMALE: Path(__file__).with_name("mannequin.npz"),
    MALE: Path(__file__).with_name("mannequin_male.npz"),
}
_BUILD_SAMPLE_COUNT = 600
_MIN_CLEAR_GAP = 0.002
_RESTING_GAP = 0.006  # metres between the skin and cloth that rests on it


@dataclass(frozen=True)
class Mannequin:
    """A closed, rigged body in an A-pose: metres, Y up, facing +Z, soles at 0."""

    mesh: Mesh
    bones: tuple[str, ...]
    parents: np.ndarray  # (bones,) index of each bone's parent, -1 for the root
    heads: np.ndarray  # (bones, 3)
    weights: np.ndarray  # (vertices, bones), rows sum to 1

    def get_joint(self, bone: str) -> np.ndarray:
        return self.heads[self.bones.index(bone)]


@cache
def load_mannequin(build: str = FEMALE) -> Mannequin:
    """Return the mannequin of `build`, "female" or "male". Their joints are at the same heights."""
    with np.load(MANNEQUIN_PATHS[build]) as stored:
        weights = stored["weights"].astype(np.float32)
        return Mannequin(
            mesh=Mesh(stored["vertices"].astype(np.float64), stored["faces"].astype(np.int64)),
            bones=tuple(stored["bones"].tolist()),
            parents=stored["parents"],
            heads=stored["heads"],
            weights=weights / weights.sum(axis=1, keepdims=True),
        )


@cache
def body_field(build: str = FEMALE) -> MeshField:
    """Its first factor is the signed distance from the mannequin's skin."""
    return MeshField(load_mannequin(build).mesh)


def find_build(garment: Mesh) -> str:
    """Return the build of the mannequin that `garment` rests on most closely and penetrates least.

    A garment that clears the female mannequin is hers, however loosely it lies.
    """
    points = garment.vertices[:: len(garment.vertices) // _BUILD_SAMPLE_COUNT + 1]

    if body_field(FEMALE)(points)[:, 0].min() > _MIN_CLEAR_GAP:
        return FEMALE

    def compute_mismatch(build: str) -> float:
        gaps = body_field(build)(points)[:, 0] / _RESTING_GAP
        return float((4 * (0.4 - gaps).clip(0, 2) - np.exp(-4 * (gaps - 1) ** 2)).mean())

    return min(BUILDS, key=compute_mismatch)
