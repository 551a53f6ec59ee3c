"""Analytic garments on the mannequin, finished for the fitting tests."""

from functools import cache

import numpy as np

from backend.body.character import Character
from backend.garment.finish import finish_garment
from backend.geometry.mesh import Mesh
from backend.meshing.exact import MeshField
from tests.support.shapes import OPENINGS, create_raw_garment, get_mannequin_field

EDGE_LENGTH = 0.02


@cache
def create_garment(design: str, ease: float = 0.012) -> Mesh:
    return finish_garment(
        create_raw_garment(design, ease), OPENINGS[design], get_mannequin_field(), EDGE_LENGTH
    )


def compute_skin_distances(character: Character, mesh: Mesh) -> np.ndarray:
    return MeshField(character.mesh)(mesh.vertices)[:, 0]
