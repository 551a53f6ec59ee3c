"""Settling of a fitted garment under gravity, on the character in its rest pose."""

import numpy as np
import shapely

from backend.body.colliders import ColliderSet
from backend.body.landmarks import BUST_HEIGHT, SEAT_HEIGHT, SHOULDER_HEIGHT
from backend.garment.asset import GarmentAsset
from backend.garment.clearance import resolve_penetrations, resolve_self_intersections
from backend.garment.regions import find_regions
from backend.garment.soundness import faults
from backend.geometry.mesh import Mesh, compute_median_edge_length, smoothstep
from backend.geometry.topology import compute_vertex_normals, find_boundary_loops
from backend.simulation.body import CLEARANCE
from backend.simulation.collisions import SEARCH_RADIUS, PointCollider
from backend.simulation.layer import GRAVITY, MAX_LAYER_DEPTH, ClothLayer, Environment
from backend.simulation.outfit import get_physics

_FRAME_SECONDS, _FRAME_COUNT, _CONTACT_RATE = 1 / 24, 14, 96.0
_DAMPING = 9.0  # per second
_BAND_HEIGHT, _MAX_WIDENING = 0.03, 1.35
_BENDING_FACTOR = 0.4  # stiffer cloth would open the folds that the garment was generated with
_PIN_FACTOR = 2.0  # on a body at rest, pins need not yield
_AMOUNTS = (1.0, 0.6, 0.3)  # of the displacement, tried in turn until the mesh is sound


def settle_garment(
    mesh: Mesh,
    canonical: Mesh,
    pins: np.ndarray,
    garment: GarmentAsset,
    body: ColliderSet,
    skin_points: np.ndarray,
) -> Mesh:
    """Return the sound `mesh` of `garment` as it hangs, or unchanged if it would then have faults."""
    layers = [
        np.hstack([layer.mesh.vertices, compute_vertex_normals(layer.mesh)], dtype=np.float32)
        for layer in body.layers
    ]
    surfaces = [*(points[::2].copy() for points in layers), skin_points]
    colliders = [
        PointCollider(
            points,
            points,
            np.ascontiguousarray(points[:, :3]),
            np.full(len(points), CLEARANCE, np.float32),
            SEARCH_RADIUS if points is skin_points else MAX_LAYER_DEPTH,
        )
        for points in surfaces
    ]
    fabric, widening = get_physics(garment), _compute_widening(mesh, canonical, garment.category)
    fabric = fabric._replace(bending=_BENDING_FACTOR * fabric.bending)
    cloth = ClothLayer(mesh, _PIN_FACTOR * pins, fabric, _FRAME_SECONDS, None, _CONTACT_RATE, widening)
    cloth.attach_colliders(surfaces)
    environment = Environment(colliders, cloth.positions.copy(), GRAVITY, np.zeros(3), _DAMPING)
    for _ in range(_FRAME_COUNT):
        cloth.advance_frame(environment)
    displacements = cloth.proxy.upsample_positions(cloth.positions) - mesh.vertices
    # The hem keeps the height that was drawn or asked for.
    depths = 1 - (canonical.vertices[:, 1] - canonical.vertices[:, 1].min()) / np.ptp(
        canonical.vertices[:, 1]
    )
    displacements[:, 1] -= depths * displacements[depths > 0.97, 1].mean()
    opening_count, edge_length = len(find_boundary_loops(mesh)), compute_median_edge_length(mesh)
    for amount in _AMOUNTS:
        vertices = resolve_penetrations(mesh.vertices + amount * displacements, body)
        draped = resolve_self_intersections(Mesh(vertices, mesh.faces), body)
        if not faults(draped, opening_count, body, edge_length):
            return draped
    return mesh


def _compute_widening(mesh: Mesh, canonical: Mesh, category: str) -> np.ndarray | None:
    """Return (n,) factors on the width of a top, so that it hangs from the chest as its pattern would.

    Retargeting follows every hollow of the body. Here the waist is graded like the chest, and on a body whose
    chest is broad for its hips, a top is cut straight.
    """
    heights, is_trunk = canonical.vertices[:, 1], find_regions(canonical).sleeve < 0
    levels = np.arange(max(heights.min() + _BAND_HEIGHT, SEAT_HEIGHT), BUST_HEIGHT - 0.02, _BAND_HEIGHT)
    if heights.max() < SHOULDER_HEIGHT or len(levels) < 3:
        return None
    bands = [is_trunk & (np.abs(heights - level) < _BAND_HEIGHT / 2) for level in levels]
    if min(map(np.sum, bands)) < 10:
        return None
    original, fitted = (
        np.array([shapely.MultiPoint(each.vertices[band][:, [0, 2]]).convex_hull.length for band in bands])
        for each in (canonical, mesh)
    )
    taper = (fitted / original)[-1] / (fitted / original)[0]
    straightness = smoothstep((taper - 1) / 0.1) * (category not in ("dress", "jumpsuit"))
    proportions = np.minimum(original / original[-1], 1)
    factors = np.clip(
        fitted[-1] * (proportions + straightness * (1 - proportions)) / fitted, 1, _MAX_WIDENING
    )
    if category in ("sweater", "hoodie"):  # a ribbed hem grips the body
        factors[:2] = 1
    amounts = is_trunk * smoothstep((heights - SEAT_HEIGHT + 0.3) / 0.3)
    return 1 + amounts * (np.interp(heights, levels, factors) - 1)
