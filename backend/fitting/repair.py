"""Repair of a retargeted garment. Its canonical mesh follows every change of the triangulation."""

import numpy as np

from backend.body.colliders import ColliderSet
from backend.body.measurements import BodyMeasurements
from backend.fitting.contacts import solve_contacts
from backend.garment.clearance import resolve_penetrations, resolve_self_intersections
from backend.garment.soundness import MAX_THIN_FACE_FRACTION, MIN_TRIANGLE_ANGLE, faults
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import (
    Mesh,
    compute_corner_angles,
    compute_edge_vectors,
    compute_face_areas,
    compute_lengths,
    compute_median_edge_length,
)
from backend.geometry.proximity import build_closest_point_matrix, find_self_intersections
from backend.geometry.topology import build_vertex_adjacency, find_boundary_edges, find_boundary_loops
from backend.meshing.remesh import remesh

_MAX_PASSES = 4
_RELAXATION_ITERATIONS = 8
_MIN_EDGE_RATIO, _MAX_EDGE_RATIO = 0.4, 1.9  # relative to the target edge length


def repair_fitted_mesh(
    mesh: Mesh, canonical: Mesh, body: ColliderSet, measurements: BodyMeasurements
) -> tuple[Mesh, Mesh, list[str]]:
    """Return the mesh, canonical mesh and faults of the best of a few passes. Regular triangles are kept."""
    openings = len(find_boundary_loops(canonical))
    # The triangle count stays about the same, whatever the character's size.
    edge_length = compute_median_edge_length(canonical) * np.sqrt(
        compute_face_areas(mesh).sum() / compute_face_areas(canonical).sum()
    )
    candidates = []
    for attempt in range(_MAX_PASSES):
        if attempt or not _is_regular(mesh, edge_length):
            mesh, canonical = _remesh_with_canonical(
                _smooth_defects(mesh, edge_length) if attempt else mesh, canonical, edge_length
            )
        mesh = solve_contacts(mesh, body, measurements, canonical)
        mesh = resolve_self_intersections(
            _relax_thin_faces(Mesh(resolve_penetrations(mesh.vertices, body), mesh.faces), body), body
        )
        if not (detected_faults := faults(mesh, openings, body, edge_length)):
            return mesh, canonical, detected_faults
        candidates.append(
            (
                len(find_self_intersections(mesh)),
                _find_thin_faces(mesh).mean(),
                attempt,
                (mesh, canonical, detected_faults),
            )
        )
    return min(candidates)[-1]


def _is_regular(mesh: Mesh, edge_length: float) -> bool:
    shortest, longest = np.quantile(compute_lengths(compute_edge_vectors(mesh)), (0.005, 0.995))
    return bool(shortest > _MIN_EDGE_RATIO * edge_length and longest < _MAX_EDGE_RATIO * edge_length)


def _find_thin_faces(mesh: Mesh) -> np.ndarray:
    return (compute_corner_angles(mesh) < MIN_TRIANGLE_ANGLE).any(axis=1)


def _smooth_defects(mesh: Mesh, edge_length: float) -> Mesh:
    """Return `mesh` smoothed around spikes and self-intersections, on which remeshing would not terminate."""
    is_defective = _find_thin_faces(mesh) | (
        compute_lengths(compute_edge_vectors(mesh)).max(axis=1) > _MAX_EDGE_RATIO * edge_length
    )
    is_defective[find_self_intersections(mesh)] = True
    is_near_defect = (
        build_vertex_adjacency(mesh)
        @ np.bincount(mesh.faces[is_defective].ravel(), minlength=len(mesh.vertices))
        > 0
    )
    return Mesh(
        LaplacianSmoother(mesh, np.where(is_near_defect, 2 * edge_length, edge_length / 100))(mesh.vertices),
        mesh.faces,
    )


def _remesh_with_canonical(mesh: Mesh, canonical: Mesh, edge_length: float) -> tuple[Mesh, Mesh]:
    remeshed = remesh(mesh, edge_length)
    interpolation = build_closest_point_matrix(mesh, remeshed.vertices)[0]
    return remeshed, Mesh(interpolation @ canonical.vertices, remeshed.faces)


def _relax_thin_faces(mesh: Mesh, body: ColliderSet) -> Mesh:
    """Smooth the thin triangles that displacement around a sharp feature leaves."""
    adjacency = build_vertex_adjacency(mesh)
    is_inner = np.bincount(find_boundary_edges(mesh).ravel(), minlength=len(mesh.vertices)) == 0
    for _ in range(_RELAXATION_ITERATIONS):
        if (thin := _find_thin_faces(mesh)).mean() < MAX_THIN_FACE_FRACTION / 2:
            break
        moved = np.unique(mesh.faces[thin])
        moved = moved[is_inner[moved]]
        means = adjacency[moved] @ mesh.vertices / adjacency[moved].sum(axis=1)[:, None]
        mesh.vertices[moved] = resolve_penetrations(0.3 * mesh.vertices[moved] + 0.7 * means, body)
    return mesh
