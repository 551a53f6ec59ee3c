"""Cutting, draping and finishing of a design."""

from dataclasses import replace
from typing import NamedTuple

import igl
import numpy as np

from backend.body.landmarks import NECK_HEIGHT
from backend.body.mannequin import body_field
from backend.garment.soundness import structural_faults
from backend.geometry.mesh import Mesh
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import sum_at_vertices
from backend.patterns.pattern import QUARTERS, Panel
from backend.patterns.slots import PARTS, split_slots
from backend.patterns.triangulation import Cloth, sew_panels
from backend.simulation.sdf_grid import build_mannequin_grid
from backend.simulation.sewing import drape_cloth
from training.synthetic.cutouts import apply_cutouts
from training.synthetic.designs import ELASTIC, MANTLES, Design
from training.synthetic.legs import cut_leg
from training.synthetic.mantles import cut_mantle
from training.synthetic.relief import add_relief, needs_subdivision, press_cloth, subdivide_mesh
from training.synthetic.skirts import cut_skirt
from training.synthetic.sleeves import DROPPED_SHOULDER, SLEEVE_TOP
from training.synthetic.tops import cut_top, get_shoulder_point

SPACING = 0.015
_ELASTIC_SCALE = 0.94  # of an elastic garment's rest shape
_CENTRE_LINE_WIDTH = 0.008
_BODICE, _SLEEVE = PARTS.index("bodice"), PARTS.index("sleeve")


class Drape(NamedTuple):
    mesh: Mesh
    slots: np.ndarray  # (faces,) the slot of each triangle's panel
    coordinates: np.ndarray  # (faces, 3, 2) each triangle in grain space


def cut_pattern(design: Design) -> list[Panel]:
    panels = []
    for quarter in QUARTERS:
        if "neckline" in design.attributes:
            panels += (cut_mantle if design.kind in MANTLES else cut_top)(design, quarter)
        if design.has_skirt:
            panels += cut_skirt(design, quarter)
        if design.has_legs:
            panels.append(cut_leg(design, quarter))
    return panels


def drape_design(design: Design) -> tuple[Drape, list[str]]:
    """Return the finished drape and its structural faults."""
    cloth = sew_panels(cut_pattern(design), SPACING)
    if design.kind in ELASTIC:
        cloth = replace(cloth, flat=_ELASTIC_SCALE * cloth.flat)
    draped = drape_cloth(cloth, design.sizes["bending"], build_mannequin_grid(design.build))
    cloth = replace(cloth, mesh=press_cloth(draped, design))
    mesh = apply_cutouts(subdivide_mesh(cloth.mesh) if needs_subdivision(design) else cloth.mesh, design)
    slots, coordinates = _transfer_pattern(cloth, mesh)
    is_sleeve = np.repeat(split_slots(slots)[0][:, None] == _SLEEVE, 3, axis=1).astype(float)
    mesh = add_relief(
        mesh, design, sum_at_vertices(mesh, is_sleeve) / sum_at_vertices(mesh, np.ones_like(is_sleeve))
    )
    drape = _move_armhole_seams(Drape(mesh, slots, coordinates), design)
    return drape, structural_faults(mesh, design.openings, body_field(design.build))


def measure_drape(drape: Drape, design: Design) -> dict[str, float]:
    """Return those of `MEASUREMENT_RANGES` that the garment has."""
    parts, _, is_front = split_slots(drape.slots)
    corners = drape.mesh.vertices[drape.mesh.faces]
    measurements = {"hem_height": float(corners[parts != _SLEEVE][..., 1].min())}
    if "sleeves" in design.attributes:
        measurements |= {"sleeve_length": design.sizes["sleeves"], "ease": design.sizes["fit"]}
    if design.has_skirt or design.has_legs:
        measurements["waist_height"] = design.sizes["waist"]
    front = corners[(parts == _BODICE) & is_front].reshape(-1, 3)
    if (is_central := np.abs(front[:, 0]) < _CENTRE_LINE_WIDTH).any():
        measurements["neckline_depth"] = float(NECK_HEIGHT - front[is_central, 1].max())
    return measurements


def _transfer_pattern(cloth: Cloth, mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots and coordinates of `mesh`, each of whose triangles lies within one of `cloth`."""
    corners = mesh.vertices[mesh.faces]
    parents = ClosestPointQuery(*cloth.mesh)(corners.mean(axis=1))[1]
    triangles = np.repeat(cloth.mesh.vertices[cloth.mesh.faces[parents]], 3, axis=0)
    weights = igl.barycentric_coordinates(corners.reshape(-1, 3), *triangles.transpose(1, 0, 2).copy())
    return cloth.slots[parents], weights.reshape(-1, 3, 3) @ cloth.coordinates[parents]


def _move_armhole_seams(drape: Drape, design: Design) -> Drape:
    """Return `drape` with the faces between a raglan's or dropped shoulder's two seams in the other panel."""
    shape = design.attributes.get("sleeve_shape")
    if shape not in ("raglan", "dropped"):
        return drape
    parts, is_left, is_front = split_slots(drape.slots)
    signs = np.where(is_left == is_front, 1, -1)[:, None]
    across, up = signs * drape.coordinates[..., 0], drape.coordinates[..., 1]
    shoulder = get_shoulder_point(design.figure.shoulder_width + 0.14 * design.sizes["fit"]) @ (1, 1j)
    seam_direction = np.exp(1j * np.angle(shoulder - get_shoulder_point(0) @ (1, 1j)))
    if shape == "raglan":
        is_moved = (parts == _BODICE) & (
            up.mean(axis=1) > np.interp(across.mean(axis=1), (0.04, 0.2), (1.485, 1.3))
        )
        local = (across + 1j * up - shoulder) / seam_direction
        part, across, up = _SLEEVE, local.imag, SLEEVE_TOP - local.real
    else:
        is_moved = (parts == _SLEEVE) & (
            SLEEVE_TOP - up.mean(axis=1) < DROPPED_SHOULDER - 0.3 * across.mean(axis=1)
        )
        position = shoulder + seam_direction * (SLEEVE_TOP - up + 1j * across)
        part, across, up = _BODICE, position.real, position.imag
    return drape._replace(
        slots=np.where(is_moved, 4 * part + drape.slots % 4, drape.slots),
        coordinates=np.where(
            is_moved[:, None, None], np.stack([signs * across, up], axis=-1), drape.coordinates
        ),
    )
