"""Geometric UV unwrapping: a few panels with vertical grain, all at one scale."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from backend.body.landmarks import ARM_AXIS, HEAD_HEIGHT, NECK_HEIGHT
from backend.garment.asset import UvLayout
from backend.garment.regions import find_regions
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.parameterization import Parameterization, flatten_mesh
from backend.geometry.topology import find_twin_half_edges

MAX_UV_STRETCH = 0.1
_MAX_STRETCHED_FRACTION = 0.04  # of the area; above this, the worst islands get another seam
_MAX_EXTRA_CUTS = 6
_MIN_ISLAND_AREA_FRACTION = 0.012  # a smaller island is merged into its neighbour
_MARGIN = 0.008  # around each island, as a fraction of the UV square
_SLEEVE_L, _SLEEVE_R, _HOOD_L, _HOOD_R = 4, 6, 8, 9  # panel labels; a sleeve's front is its label plus 1


def unwrap(mesh: Mesh, canonical: Mesh | None = None) -> UvLayout:
    """Return UVs for a manifold garment on the mannequin, or for a fitted one with its `canonical` mesh."""
    canonical = canonical or mesh
    twins, areas = find_twin_half_edges(mesh), compute_face_areas(mesh) + 1e-30
    panels = smooth_panel_labels(_label_panels(canonical), twins, areas)
    grain = _compute_grain(canonical, panels)
    adjacent_labels = panels[twins // 3]
    # A sleeve is one piece, with its seam under the arm.
    x, y, _ = np.repeat(canonical.vertices[canonical.faces].mean(axis=1), 3, axis=0).T
    on_top = np.abs(x) + y > ARM_AXIS
    edge_labels = np.repeat(panels, 3)
    same_sleeve = (
        (edge_labels // 2 == adjacent_labels // 2) & _is_sleeve(edge_labels) & on_top & on_top[twins]
    )
    twins = np.where((edge_labels == adjacent_labels) | same_sleeve, twins, -1)

    parameterization = _align_to_grain(flatten_mesh(mesh, twins), grain, areas)
    for _ in range(_MAX_EXTRA_CUTS):
        if not len(
            selected := np.flatnonzero(_needs_seam(parameterization, areas)[parameterization.islands])
        ):
            break
        parameterization = _split_islands(mesh, twins, parameterization, selected, grain, areas)
    return pack_islands(parameterization)


def _label_panels(canonical: Mesh) -> np.ndarray:
    regions = find_regions(canonical)
    sleeve, front, left, y = (
        values[canonical.faces].mean(axis=1)
        for values in (regions.sleeve, regions.front, regions.left, canonical.vertices[:, 1])
    )
    panels = (front > 0) + 2 * ((left > 0) & regions.has_legs)
    panels = np.where(sleeve > 0, np.where(left > 0, _SLEEVE_L, _SLEEVE_R) + (front > 0), panels)
    if y.max() > HEAD_HEIGHT:
        panels = np.where((y > NECK_HEIGHT) & (sleeve < 0), np.where(left > 0, _HOOD_L, _HOOD_R), panels)
    return panels


def _is_sleeve(panels: np.ndarray) -> np.ndarray:
    return (panels >= _SLEEVE_L) & (panels < _HOOD_L)


def _compute_grain(canonical: Mesh, panels: np.ndarray) -> np.ndarray:
    """Return (m, 3) corner values that increase along the grain: up the body, and up the arm."""
    x, y, _ = canonical.vertices[canonical.faces].transpose(2, 0, 1)
    return y - np.abs(x) * _is_sleeve(panels)[:, None]


def smooth_panel_labels(
    panels: np.ndarray,
    twins: np.ndarray,
    areas: np.ndarray,
    min_area_fraction: float = _MIN_ISLAND_AREA_FRACTION,
) -> np.ndarray:
    """Return `panels` without small islands, and without single triangles that protrude across a seam."""
    faces = np.repeat(np.arange(len(panels)), 3)
    others = np.where(twins < 0, faces, twins // 3)
    panels = panels.copy()
    for parity in (0, 1, 0, 1):
        a, b, c = panels[others].reshape(-1, 3).T
        majority = np.where(b == c, b, np.where((a == b) | (a == c), a, panels))
        panels = np.where((majority > panels) == parity, majority, panels)
    for _ in range(3):
        is_same_panel = panels[faces] == panels[others]
        links = sparse.csr_array(
            (np.ones(is_same_panel.sum()), (faces[is_same_panel], others[is_same_panel])), (len(panels),) * 2
        )
        components = connected_components(links, directed=False)[1]
        sizes = np.bincount(components, areas)
        inner, outer = components[faces[~is_same_panel]], components[others[~is_same_panel]]
        joins = (sizes[inner] < min_area_fraction * areas.sum()) & (sizes[outer] > sizes[inner])
        if not joins.any():
            break
        votes = np.zeros((len(sizes), panels.max() + 1))
        np.add.at(votes, (inner[joins], panels[others[~is_same_panel]][joins]), 1)
        panels = np.where(votes.max(axis=1)[components] > 0, votes.argmax(axis=1)[components], panels)
    return panels


def _align_to_grain(
    parameterization: Parameterization, grain: np.ndarray, areas: np.ndarray
) -> Parameterization:
    opposite = np.roll(parameterization.corners, 1, axis=1) - np.roll(parameterization.corners, -1, axis=1)
    gradients = 1j * (opposite * grain).sum(axis=1)  # each face's gradient, times its area
    angles = np.arctan2(
        np.bincount(parameterization.islands, gradients.imag),
        np.bincount(parameterization.islands, gradients.real),
    )
    return parameterization._replace(
        corners=parameterization.corners * np.exp(1j * (np.pi / 2 - angles))[parameterization.islands, None]
    )


def _needs_seam(parameterization: Parameterization, areas: np.ndarray) -> np.ndarray:
    stretched = np.bincount(parameterization.islands, areas * (parameterization.stretch > MAX_UV_STRETCH))
    folded = parameterization.overlapping | (
        np.bincount(parameterization.islands, np.isinf(parameterization.stretch)) > 0
    )
    exceeds_limit = stretched.sum() > _MAX_STRETCHED_FRACTION * areas.sum()
    return folded | (exceeds_limit & (stretched > 0.5 * stretched.max()))


def _split_islands(
    mesh: Mesh,
    twins: np.ndarray,
    parameterization: Parameterization,
    selected: np.ndarray,
    grain: np.ndarray,
    areas: np.ndarray,
) -> Parameterization:
    """Split the islands of the `selected` faces by a straight seam through their stretch. Updates `twins`."""
    halves = np.zeros(len(mesh.faces), np.int64)
    for island in np.unique(parameterization.islands[selected]):
        faces = np.flatnonzero(parameterization.islands == island)
        centres = parameterization.corners[faces].mean(axis=1)
        is_narrow = np.ptp(centres.imag) > 2.5 * np.ptp(centres.real)
        positions = centres.imag if is_narrow else centres.real
        seam = np.average(
            positions, weights=areas[faces] * (np.minimum(parameterization.stretch[faces], 0.3) + 1e-6) ** 3
        )
        halves[faces] = positions > np.clip(seam, *np.quantile(positions, (0.2, 0.8)))
    edges = (3 * selected[:, None] + np.arange(3)).ravel()
    local_twins = np.where(twins[edges] < 0, -1, np.searchsorted(edges, twins[edges]))
    halves = smooth_panel_labels(halves[selected], local_twins, areas[selected])
    local_twins[np.repeat(halves, 3) != halves[local_twins // 3]] = -1
    twins[edges[local_twins < 0]] = -1

    refined = _align_to_grain(
        flatten_mesh(Mesh(mesh.vertices, mesh.faces[selected]), local_twins), grain[selected], areas[selected]
    )
    corners, islands, stretch = (
        parameterization.corners.copy(),
        parameterization.islands.copy(),
        parameterization.stretch.copy(),
    )
    corners[selected], stretch[selected] = refined.corners, refined.stretch
    islands[selected] = refined.islands + len(parameterization.overlapping)
    kept, islands = np.unique(islands, return_inverse=True)
    return Parameterization(
        corners, islands, stretch, np.append(parameterization.overlapping, refined.overlapping)[kept]
    )


def pack_islands(parameterization: Parameterization, period: float = 1e-6) -> UvLayout:
    """Return the islands packed on shelves into the smallest square.

    Each is translated by a multiple of `period`, so that a print with that repeat keeps its phase.
    """
    corners, islands = parameterization.corners, parameterization.islands
    parts = [corners[islands == island] for island in range(len(parameterization.overlapping))]
    lows = np.array([(part.real.min(), part.imag.min()) for part in parts])
    extents = np.array([(np.ptp(part.real), np.ptp(part.imag)) for part in parts])
    side, shifts = max(np.sqrt(extents.prod(axis=1).sum()), extents.max()), np.zeros_like(lows)
    while True:
        gap = _MARGIN * side
        x, y, top = gap, gap, gap
        for island in np.argsort(-extents[:, 1]):
            if x + (lows[island, 0] - x) % period + extents[island, 0] + gap > side:
                x, y = gap, top
            shifts[island] = np.ceil(((x, y) - lows[island]) / period) * period
            x, island_top = lows[island] + shifts[island] + extents[island] + gap
            top = max(top, island_top)
        if (extent := (lows + shifts + extents).max() + gap) <= side:
            uvs = (np.stack([corners.real, corners.imag], axis=-1) + shifts[islands, None]) / extent
            return UvLayout(uvs.astype(np.float32), float(extent), parameterization.stretch, islands)
        side *= 1.02


def split_at_uv_seams(mesh: Mesh, uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the vertex index and the UV of each distinct pair of them, and the faces over those pairs."""
    corner_uvs = uvs.reshape(-1, 2)
    labels = np.unique(corner_uvs @ (1, 1j), return_inverse=True)[1]
    _, first, faces = np.unique(mesh.faces.ravel() * len(corner_uvs) + labels, True, True)
    return mesh.faces.ravel()[first], corner_uvs[first], faces.reshape(-1, 3)
