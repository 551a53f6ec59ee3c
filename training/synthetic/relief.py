"""Shape that pressing or padding gives a draped garment: pleats, tiers, puffs, quilting and shoulder pads."""

import igl
import numpy as np

from backend.body.landmarks import ARMPIT
from backend.body.mannequin import body_field, load_mannequin
from backend.garment.clearance import resolve_penetrations
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_lengths, normalize_vectors
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import compute_vertex_normals
from backend.patterns.pattern import smoothstep_between
from training.synthetic.designs import Design
from training.synthetic.sleeves import DROPPED_SHOULDER, get_arm_frame

_PLEAT_COUNT, _TIER_COUNT, _GATHER_COUNT = 20, 3, 16
_QUILT_SPACING = 0.09
_BIB_CLEARANCE = 0.014
_HEAD_CENTRE = (0, 1.6, 0.04)


def needs_subdivision(design: Design) -> bool:
    return design.attributes.get("skirt") in ("pleated", "tiered") or design.kind == "puffer"


def subdivide_mesh(mesh: Mesh) -> Mesh:
    return Mesh(*igl.upsample(*mesh, 1))


def press_cloth(mesh: Mesh, design: Design) -> Mesh:
    """Smooth the armpits and the hood, whose creases are random and finer than the field resolves."""
    x, y, z = mesh.vertices.T
    armpit_distances = np.hypot(np.abs(x) - ARMPIT[0] - 0.01, 0.7 * (y - ARMPIT[1] + 0.05))
    radii = (
        0.013
        * smoothstep_between(np.hypot(armpit_distances, z - 0.02), 0.11, 0.05)
        * (design.sizes["sleeves"] > 0)
    )
    hood = smoothstep_between(y, 1.46, 1.53) * (design.attributes.get("neckline") == "hood")
    smoother = LaplacianSmoother(mesh, radii + 0.026 * hood + 1e-4)
    vertices = smoother(mesh.vertices)
    vertices += 0.02 * hood[:, None] * normalize_vectors(vertices - _HEAD_CENTRE)
    return Mesh(resolve_penetrations(vertices, body_field(design.build)), mesh.faces)


def add_relief(mesh: Mesh, design: Design, sleeve_weights: np.ndarray) -> Mesh:
    """`sleeve_weights` (n,) are 1 on the sleeves and 0 elsewhere."""
    x, y, z = mesh.vertices.T
    shoulder, along, up = get_arm_frame(design.build)
    offsets = np.column_stack([np.abs(x), y, z]) - shoulder
    distances = offsets @ along
    radial = normalize_vectors(offsets - np.outer(distances, along))
    from_armpit = smoothstep_between(
        compute_lengths(
            np.column_stack([np.abs(x), y, 0.7 * z]) - (ARMPIT[0] + 0.02, ARMPIT[1] - 0.04, 0.015)
        ),
        0.07,
        0.15,
    )
    mirror = np.column_stack([np.sign(x), np.ones((len(x), 2))])
    displacements = _compute_skirt_relief(mesh, design) * (1 - sleeve_weights[:, None])

    if (shape := design.attributes.get("sleeve_shape")) == "puff":
        end = min(design.sizes["sleeves"], 0.27) - 0.015
        bulge = np.sin(np.pi * np.clip((distances + 0.02) / (end + 0.02), 0, 1) ** 0.8) ** 0.7
        gathers = 1 + 0.12 * np.cos(9 * np.arctan2(radial[:, 2], radial @ up))
        sides = smoothstep_between(radial @ up, -1.1, 0.2) * from_armpit
        displacements += (0.04 * bulge * gathers * sides * sleeve_weights)[:, None] * radial * mirror
    if shape == "dropped":  # the seam's allowance squares the sleeve's head
        ridge = np.exp(-(((distances - DROPPED_SHOULDER) / 0.04) ** 2)) * smoothstep_between(
            radial @ up, -0.3, 0.6
        )
        displacements += (0.009 * ridge * sleeve_weights)[:, None] * radial * mirror
    if design.kind == "blazer":
        pad = np.exp(-((compute_lengths(offsets - (0.025, 0.055, 0)) / 0.06) ** 2))
        displacements += np.outer(pad, (0.008, 0.017, 0)) * mirror
    if design.kind == "dungarees":  # the straps pull the bib and the back against the body
        body = ClosestPointQuery(*load_mannequin(design.build).mesh)
        gaps, _, closest = body(mesh.vertices)
        fractions = 0.8 * np.maximum(1 - _BIB_CLEARANCE / gaps, 0) * smoothstep_between(y, 0.96, 1.2)
        displacements += LaplacianSmoother(mesh, 0.03)(fractions[:, None] * (closest - mesh.vertices))
    if design.kind == "puffer":
        normals = normalize_vectors(LaplacianSmoother(mesh, 0.025)(compute_vertex_normals(mesh)))
        quilting = [np.abs(np.sin(np.pi * position / _QUILT_SPACING)) for position in (y, distances)]
        padding = 0.007 + 0.015 * (quilting[0] + sleeve_weights * (quilting[1] - quilting[0])) ** 0.8
        displacements += (padding * from_armpit * smoothstep_between(y, 1.48, 1.42))[:, None] * normals
    return Mesh(mesh.vertices + displacements, mesh.faces)


def _compute_skirt_relief(mesh: Mesh, design: Design) -> np.ndarray:
    x, y, z = mesh.vertices.T
    top, hem = design.sizes["waist"] - 0.03, y.min()
    angles = np.arctan2(x / 1.3, z - 0.02)
    match design.attributes.get("skirt"):
        case "pleated":
            zigzag = np.abs(_PLEAT_COUNT * angles / np.pi % 2 - 1)
            depths = zigzag * np.interp(y, (hem, top - 0.15, top), (0.028, 0.016, 0))
        case "tiered":
            tiers = np.clip((top - y) / (top - hem), 0, 0.999) * _TIER_COUNT
            within = tiers % 1 * (top - hem) / _TIER_COUNT
            steps = np.floor(tiers) + smoothstep_between(within, 0, 0.035)
            gathers = np.cos(_GATHER_COUNT * angles + np.pi * np.floor(tiers)) * np.sin(
                np.pi * (tiers % 1) ** 0.5
            )
            depths = 0.017 * steps + 0.007 * gathers
        case _:
            depths = np.zeros(len(x))
    return depths[:, None] * normalize_vectors(np.column_stack([x, 0 * x, 1.3 * (z - 0.02)]))
