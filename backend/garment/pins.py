"""Vertex groups of a garment on the mannequin: its pins, openings and armpits."""

import numpy as np

from backend.body.landmarks import ARMPIT, CHEST_HEIGHT, FINGERTIP_HEIGHT, NECKLINE_HEIGHT, SHOULDER_HEIGHT
from backend.body.mannequin import load_mannequin
from backend.geometry.laplacian import compute_geodesic_distances
from backend.geometry.mesh import Mesh, smoothstep
from backend.geometry.topology import find_boundary_loops, label_components

_GROUP_FALLOFF = 0.04
_MIN_CUFF_X, _MIN_CUFF_HEIGHT = 0.11, FINGERTIP_HEIGHT + 0.1  # of an armhole's or a cuff's centroid
_FRONT_OPENING_DEPTH = 0.125  # a neckline this much deeper than usual continues around the hem
_ARMPIT_CENTRE, _ARMPIT_RADIUS = (ARMPIT[0] + 0.005, ARMPIT[1] - 0.01), 0.11
_RIGGED_SHOULDER_WEIGHT = 0.65

_WAISTBAND_WIDTH = 0.02  # width of the fully pinned band below the top edge
_SHOULDER_FALLOFF = 0.04
_CLAVICLE_MARGIN = 0.015
_ARM_MARGIN = 0.035  # keeps the falloff clear of a cap sleeve's cuff
_STRAP_WIDTH = 0.02
_SECTOR_COUNT = 16  # around the trunk


def compute_opening_groups(mesh: Mesh) -> dict[str, np.ndarray]:
    """Return (n,) weights for each of Neckline, Waist, Cuffs and Hem that exists: 1 at the edge, then
    fading.
    """
    x, y, _ = mesh.vertices.T
    group_loops: dict[str, list[np.ndarray]] = {"Neckline": [], "Waist": [], "Cuffs": [], "Hem": []}
    for loop in sorted(find_boundary_loops(mesh), key=lambda loop: -y[loop].max()):
        if abs(x[loop].mean()) > _MIN_CUFF_X and y[loop].mean() > _MIN_CUFF_HEIGHT:
            group_loops["Cuffs"].append(loop)
        elif group_loops["Neckline"] or group_loops["Waist"]:
            group_loops["Hem"].append(loop)
        else:
            group_loops["Neckline" if y[loop].max() > CHEST_HEIGHT else "Waist"].append(loop)
    if (
        group_loops["Neckline"]
        and not group_loops["Hem"]
        and y[loop := group_loops["Neckline"][0]].min() < NECKLINE_HEIGHT - _FRONT_OPENING_DEPTH
    ):
        tangents = np.abs(mesh.vertices[np.roll(loop, 2)] - mesh.vertices[np.roll(loop, -2)])
        is_level = tangents[:, 1] < np.hypot(tangents[:, 0], tangents[:, 2])
        group_loops["Neckline"] = [loop[y[loop] > NECKLINE_HEIGHT]]
        group_loops["Hem"] = [loop[is_level & (y[loop] < y[loop].min() + _FRONT_OPENING_DEPTH)]]
    return {
        name: smoothstep(
            1 - compute_geodesic_distances(mesh, np.concatenate(loops), _GROUP_FALLOFF) / _GROUP_FALLOFF
        ).astype(np.float32)
        for name, loops in group_loops.items()
        if sum(map(len, loops))
    }


def pin_weights(mesh: Mesh) -> np.ndarray:
    """Return (n,) float32 weights in [0, 1]: the shoulders if the garment covers them, else its top edge."""
    if len(shoulders := _find_shoulder_vertices(mesh.vertices)):
        return _compute_falloff(
            compute_geodesic_distances(mesh, shoulders, _SHOULDER_FALLOFF), _SHOULDER_FALLOFF
        ).astype(np.float32)
    return compute_top_edge_pins(mesh, _WAISTBAND_WIDTH)


def compute_part_pins(mesh: Mesh) -> np.ndarray:
    """Return what `pin_weights` would for each connected part of a `mesh` that has no reliable boundary."""
    x, y, z = mesh.vertices.T
    parts, sources = label_components(mesh), []
    sectors = (_SECTOR_COUNT * (np.arctan2(x, z - 0.02) / (2 * np.pi) % 1)).astype(int) % _SECTOR_COUNT
    for part in np.unique(parts):
        own = np.flatnonzero(parts == part)
        if len(shoulders := _find_shoulder_vertices(mesh.vertices[own])):
            sources.append(own[shoulders])
        else:
            tops = np.full(_SECTOR_COUNT, -np.inf)
            np.maximum.at(tops, sectors[own], y[own])
            sources.append(own[y[own] > tops[sectors[own]] - _WAISTBAND_WIDTH])
    distances = compute_geodesic_distances(mesh, np.concatenate(sources), _SHOULDER_FALLOFF)
    return _compute_falloff(distances, _SHOULDER_FALLOFF).astype(np.float32)


def compute_top_edge_pins(mesh: Mesh, band_width: float) -> np.ndarray:
    """Return (n,) weights of 1 within `band_width` of the highest opening, fading over twice that."""
    loops = sorted(find_boundary_loops(mesh), key=lambda loop: mesh.vertices[loop, 1].mean())
    top = loops.pop() if loops else np.argmax(mesh.vertices[:, 1], keepdims=True)
    weights = _compute_falloff(
        compute_geodesic_distances(mesh, top, 3 * band_width) - band_width, 2 * band_width
    )
    for hem in loops:
        weights[hem] = 0
    return weights.astype(np.float32)


def soften_shoulder_pins(mesh: Mesh, pins: np.ndarray) -> np.ndarray:
    """Return `pins` for a rig, whose shoulders stretch as the arms move. A waistband stays fully pinned."""
    is_on_shoulders = mesh.vertices[pins > 0, 1].max() > SHOULDER_HEIGHT
    return pins * _RIGGED_SHOULDER_WEIGHT if is_on_shoulders else pins


def compute_armpit_group(mesh: Mesh) -> np.ndarray:
    """Return (n,) weights of 1 where an arm compresses two layers of cloth, which must not self-collide."""
    x, y, _ = mesh.vertices.T
    distances = np.hypot(np.abs(x) - _ARMPIT_CENTRE[0], y - _ARMPIT_CENTRE[1])
    return (distances < _ARMPIT_RADIUS).astype(np.float32)


def _find_shoulder_vertices(vertices: np.ndarray) -> np.ndarray:
    get_joint = load_mannequin().get_joint
    x, y, _ = vertices.T
    is_on_top = (y > get_joint("clavicle_l")[1] + _CLAVICLE_MARGIN) & (y < get_joint("neck_01")[1])
    is_pinned = np.zeros(len(vertices), bool)
    for side in (is_on_top & (x >= 0), is_on_top & (x < 0)):
        if side.any():
            # A wide neckline leaves no cloth until the tip of the shoulder.
            max_x = max(get_joint("upperarm_l")[0] - _ARM_MARGIN, np.abs(x[side]).min() + _STRAP_WIDTH)
            is_pinned |= side & (np.abs(x) < max_x)
    return np.flatnonzero(is_pinned)


def _compute_falloff(distances: np.ndarray, falloff: float) -> np.ndarray:
    return smoothstep(1 - distances / falloff)
