"""Division of a garment into the panels that its model predicts, and their layout as UVs."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from backend.garment.asset import GarmentAsset, SewingPattern, SkinWeights
from backend.garment.uvs import pack_islands, smooth_panel_labels, unwrap
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.parameterization import Parameterization, flatten_mesh
from backend.geometry.topology import compute_component_areas, extract_submesh, find_twin_half_edges
from backend.materials.material import PRINT_REPEAT
from backend.materials.style import NECK_DETAILS
from backend.patterns.outlines import find_seams, label_panels
from backend.patterns.seams import align_to_seams, compute_seam_alignment, find_seam_half_edges
from backend.patterns.slots import PARTS, split_slots

_MIN_PANEL_AREA_FRACTION = 0.001


def sew_garment(garment: GarmentAsset) -> GarmentAsset:
    """Return `garment` with its pattern and UVs or, if it has no panel predictor, with geometric UVs."""
    canonical = garment.canonical_mesh
    if garment.panel_predictor is None:
        return replace(garment, layout=unwrap(garment.mesh, canonical))
    logits, coordinates = garment.panel_predictor(canonical.vertices)
    alignment = compute_seam_alignment(canonical, logits)
    mesh = align_to_seams(garment.mesh, alignment)
    canonical = align_to_seams(canonical, alignment) if garment.is_fitted else mesh
    garment = replace(
        garment, mesh=mesh, canonical_vertices=canonical.vertices if garment.is_fitted else None
    )

    slots = (alignment.interpolation @ logits)[mesh.faces].sum(axis=1).argmax(axis=1)
    areas = compute_face_areas(canonical) + 1e-30
    slots = smooth_panel_labels(slots, find_twin_half_edges(mesh), areas, _MIN_PANEL_AREA_FRACTION)
    predicted = coordinates[mesh.faces, slots[:, None]]
    if replaced_parts := _list_replaced_parts(garment):
        kept = _find_faces_outside_parts(canonical, slots, replaced_parts)
        garment, slots, predicted, areas = (
            _select_faces(garment, kept),
            slots[kept],
            predicted[kept],
            areas[kept],
        )

    twins = find_twin_half_edges(garment.mesh)
    seams = find_seam_half_edges(twins, slots, predicted)
    panels = align_to_coordinates(
        flatten_mesh(garment.canonical_mesh, np.where(seams, -1, twins)), predicted, areas
    )
    layout = pack_islands(panels, PRINT_REPEAT)
    pattern = SewingPattern(slots, np.stack([panels.corners.real, panels.corners.imag], axis=-1), seams)
    return replace(garment, layout=layout._replace(size=layout.size * garment.scale), pattern=pattern)


def restore_pattern(mesh: Mesh, slots: np.ndarray, coordinates: np.ndarray) -> SewingPattern:
    """Return the pattern whose seams are the edges across which `coordinates` (m, 3, 2) are discontinuous."""
    return SewingPattern(slots, coordinates, find_seams(find_twin_half_edges(mesh), coordinates))


def align_to_coordinates(
    panels: Parameterization, predicted: np.ndarray, areas: np.ndarray
) -> Parameterization:
    """Move each flattened panel rigidly onto its `predicted` coordinates, which are unbiased but not
    isometric.
    """
    islands = panels.islands
    averaging = sparse.csr_array(
        (areas / np.bincount(islands, areas)[islands], (islands, np.arange(len(areas))))
    )
    sources, targets = panels.corners.mean(axis=1), predicted.mean(axis=1) @ (1, 1j)
    source_centres, target_centres = (averaging @ sources)[islands], (averaging @ targets)[islands]
    covariances = averaging @ ((targets - target_centres) * (sources - source_centres).conj())
    rotations = np.exp(1j * np.angle(covariances))[islands, None]
    return panels._replace(
        corners=(panels.corners - source_centres[:, None]) * rotations + target_centres[:, None]
    )


def _list_replaced_parts(garment: GarmentAsset) -> list[str]:
    """Return the parts that details replace, because the field cannot resolve cloth that lies on cloth."""
    if not (garment.style and (details := garment.style.details)):
        return []
    has_collar = garment.category in ("shirt", "polo", "jacket", "coat") or details & NECK_DETAILS
    return ["collar"] * bool(has_collar) + ["hood"] * ("hood_down" in details)


def _find_faces_outside_parts(mesh: Mesh, slots: np.ndarray, parts: list[str]) -> np.ndarray:
    """Return the indices of the largest connected set of faces outside `parts`, without protruding faces."""
    kept = np.flatnonzero(~np.isin(slots // 4, [PARTS.index(part) for part in parts]))
    twins = find_twin_half_edges(Mesh(mesh.vertices, mesh.faces[kept])).reshape(-1, 3)
    original_twins = find_twin_half_edges(mesh).reshape(-1, 3)[kept]
    kept = kept[((twins < 0) & (original_twins >= 0)).sum(axis=1) < 2]
    areas = compute_component_areas(extract_submesh(mesh, kept))
    return kept[areas == areas.max()]


def _select_faces(garment: GarmentAsset, faces: np.ndarray) -> GarmentAsset:
    vertices, corners = np.unique(garment.mesh.faces[faces], return_inverse=True)
    return replace(
        garment,
        mesh=Mesh(garment.mesh.vertices[vertices], corners.reshape(-1, 3)),
        canonical_vertices=garment.canonical_mesh.vertices[vertices] if garment.is_fitted else None,
        pins=garment.pins[vertices],
        groups={name: weights[vertices] for name, weights in garment.groups.items()},
        weights=garment.weights and SkinWeights(*(values[vertices] for values in garment.weights)),
    )


def name_panels(mesh: Mesh, pattern: SewingPattern) -> np.ndarray:
    """Return (m,) the name of the piece that each face is cut from, such as "leg_front_left"."""
    pieces = label_panels(find_twin_half_edges(mesh), pattern.seams)
    parts, is_left, is_front = split_slots(pattern.slots)
    names: list[str] = []
    for selected in pieces == np.unique(pieces)[:, None]:
        words = [PARTS[np.bincount(parts[selected]).argmax()]]
        for flags, sides in ((is_front, ("back", "front")), (is_left, ("right", "left"))):
            if abs((fraction := flags[selected].mean()) - 0.5) > 0.35:
                words.append(sides[round(fraction)])
        name = "_".join(words)
        names.append(f"{name}_{len(names)}" if name in names else name)
    return np.array(names)[pieces]
