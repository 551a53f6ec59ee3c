"""Draping of a sewn pattern on the mannequin, for the training wardrobe."""

from typing import NamedTuple

import igl
import numpy as np

from backend.geometry.mesh import Mesh
from backend.patterns.triangulation import Cloth
from backend.simulation.collisions import find_close_pairs
from backend.simulation.constraints import build_sheet
from backend.simulation.fabrics import FabricPhysics
from backend.simulation.sdf_grid import SdfGrid, find_grid_planes
from backend.simulation.solver import Contacts, Guides, StepSettings, advance_cloth

TIME_STEP = 1 / 2000  # longer steps let the cloth stretch
MAX_SPEED = 0.8
DENSITY, STIFFNESS = 0.18, 1155.0  # kg/m², N/m
CLEARANCE = 0.006
THICKNESS = 0.02  # between layers: the mesher's cells must fit in the gap
_STEPS_PER_CONTACT = 8
_STEPS_PER_SEARCH = 96


class Phase(NamedTuple):
    seconds: float
    gravity: float
    damping: float  # per second
    friction: float


# Seams close without gravity, the cloth slides into position, and then it comes to rest.
PHASES = (Phase(0.144, 0.0, 25.0, 0.0), Phase(0.384, 9.81, 9.0, 0.02), Phase(0.192, 9.81, 20.0, 0.3))


def drape_cloth(cloth: Cloth, bending: float, body: SdfGrid) -> Mesh:
    fabric = FabricPhysics(DENSITY, STIFFNESS, STIFFNESS, STIFFNESS, bending)
    sheet = build_sheet(cloth.mesh.faces, cloth.flat, fabric, TIME_STEP)
    neighbours = igl.adjacency_matrix(cloth.mesh.faces).tocsr()
    within_two_edges = (neighbours @ neighbours).astype(bool)
    positions = cloth.mesh.vertices.astype(np.float32)
    motions, planes = np.zeros_like(positions), np.zeros((1, len(positions), 7), np.float32)
    is_held = np.isfinite(cloth.held_at)
    targets = np.where(is_held, cloth.held_at, positions).astype(np.float32)
    pins = np.where(is_held, 1, cloth.support).astype(np.float32)
    guides = Guides(targets, np.zeros_like(positions), pins, np.zeros(len(positions), np.float32))
    for seconds, gravity, damping, friction in PHASES:
        acceleration, max_motion = (0.0, -gravity * TIME_STEP**2, 0.0), MAX_SPEED * TIME_STEP
        settings = StepSettings(
            _STEPS_PER_CONTACT, acceleration, damping * TIME_STEP, friction, max_motion, 1.0
        )
        for _ in range(round(seconds / TIME_STEP / _STEPS_PER_SEARCH)):
            pairs = find_close_pairs(
                positions, 1.6 * THICKNESS, within_two_edges.indptr, within_two_edges.indices
            )
            contacts = Contacts(planes, pairs, np.full(len(pairs), THICKNESS, np.float32))
            for _ in range(_STEPS_PER_SEARCH // _STEPS_PER_CONTACT):
                find_grid_planes(positions, body, CLEARANCE, planes[0])
                advance_cloth(positions, motions, sheet, guides, contacts, settings)
    return Mesh(positions.astype(np.float64), cloth.mesh.faces)
