"""The shapes that a run trains on, from any source."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from backend.body.landmarks import FEMALE
from backend.geometry.mesh import Mesh
from backend.io.atomic import write_atomically
from training.synthetic.designs import Design


@dataclass(frozen=True)
class Photo:
    image: Path
    mask: Path | None = None


@dataclass(frozen=True)
class TrainingShape:
    path: Path  # its mesh in the model's frame; one directory and name always denote the same mesh
    category: str
    design: Design | None = None  # None unless the shape is from the wardrobe
    captions: tuple[str, ...] = ()
    photos: tuple[Photo, ...] = ()
    weight: float = 1.0  # relative sampling frequency
    is_validation: bool = False  # used only for the validation loss

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}-{self.path.stem}"

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes that a caption may name.

        A caption that was written for this shape names its `name`.
        """
        return {"kind": self.category, "shape": self.name} | (self.design.labels if self.design else {})

    @property
    def build(self) -> str:
        return self.design.build if self.design else FEMALE

    @property
    def mesh(self) -> Mesh:
        return read_mesh(self.path)

    def create_rng(self) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(self.path.stem.encode()))


def compute_fingerprint(shapes: list[TrainingShape]) -> list[object]:
    """Return everything about `shapes` that training depends on, except the run's location."""
    return [
        (
            shape.name,
            shape.category,
            shape.captions,
            [photo.image.name for photo in shape.photos],
            0 if shape.is_validation else shape.weight,
        )
        for shape in shapes
    ]


def read_mesh(path: Path) -> Mesh:
    with np.load(path) as stored:
        return Mesh(stored["vertices"].astype(np.float64), stored["faces"].astype(np.int64))


def save_mesh(path: Path, mesh: Mesh, **arrays: Any) -> None:
    with write_atomically(path) as temporary_path:
        np.savez(
            temporary_path,
            vertices=mesh.vertices.astype(np.float32),
            faces=mesh.faces.astype(np.int32),
            **arrays,
        )
