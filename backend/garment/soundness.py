"""Validation of garments. Each check returns a list of faults as phrases, which is empty for a sound mesh."""

import numpy as np

from backend.geometry.mesh import Mesh, compute_corner_angles, compute_edge_vectors, compute_lengths
from backend.geometry.orientation import is_facing_inward
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import (
    compute_genus,
    find_boundary_loops,
    is_manifold,
    is_wound_consistently,
    label_components,
    sum_at_vertices,
)
from backend.meshing.field import Field

MIN_TRIANGLE_ANGLE = np.radians(20)
MAX_THIN_FACE_FRACTION = 0.01
EDGE_LENGTH_TOLERANCE = 0.2
_MIN_KINK_ANGLE = np.radians(35)
_MAX_CORNER_COUNT = 6  # kinks that one opening may have by design, such as those of an open jacket's front
_MAX_KINK_FRACTION = 0.05  # of an opening's vertices, in addition to its corners


def faults(mesh: Mesh, openings: int, body: Field, edge_length: float) -> list[str]:
    """Return every fault that makes `mesh` unfit for cloth simulation. `openings` is the expected count."""
    return find_data_faults(mesh) or structural_faults(mesh, openings, body) + _find_triangle_faults(
        mesh, edge_length
    )


def structural_faults(mesh: Mesh, openings: int, body: Field) -> list[str]:
    """Return the faults that do not depend on the density or regularity of the triangles."""
    if messages := find_data_faults(mesh):
        return messages
    messages = find_topology_faults(mesh, openings)
    if is_facing_inward(mesh):
        messages.append("faces inward")
    if intersecting_count := len(find_self_intersections(mesh)):
        messages.append(f"{intersecting_count} self-intersecting faces")
    if inside_count := int((body(mesh.vertices.astype(np.float32))[:, 0] < 0).sum()):
        messages.append(f"{_format_count(inside_count, 'vertex', 'vertices')} inside the body")
    return messages


def find_topology_faults(mesh: Mesh, openings: int) -> list[str]:
    """Return the faults that no displacement of vertices can repair."""
    return find_surface_faults(mesh) or find_design_faults(mesh, openings)


def find_design_faults(mesh: Mesh, openings: int) -> list[str]:
    """Return how an oriented manifold differs from one component of genus 0 with `openings` loops."""
    messages = []
    if (component_count := label_components(mesh).max() + 1) > 1:
        messages.append(f"{component_count} pieces")
    if (loops := len(find_boundary_loops(mesh))) != openings:
        messages.append(f"{_format_count(loops, 'opening', 'openings')} instead of {openings}")
    if handles := compute_genus(mesh):
        messages.append(_format_count(handles, "handle", "handles"))
    return messages


def find_surface_faults(mesh: Mesh) -> list[str]:
    """Return the faults that leave the boundary loops and the genus undefined."""
    if not is_manifold(mesh):
        return ["not manifold"]
    return [] if is_wound_consistently(mesh) else ["wound inconsistently"]


def find_data_faults(mesh: Mesh) -> list[str]:
    if len(mesh.faces) == 0:
        return ["no faces"]
    return [] if np.isfinite(mesh.vertices).all() else ["vertices that are not finite"]


def _find_triangle_faults(mesh: Mesh, edge_length: float) -> list[str]:
    messages = []
    angles = compute_corner_angles(mesh)
    # The geodesic turning angle, by which a hem that only follows folds is straight.
    kinked = np.abs(np.pi - sum_at_vertices(mesh, angles)) > _MIN_KINK_ANGLE
    loops = find_boundary_loops(mesh)
    if jagged := sum(
        kinked[loop].sum() > _MAX_CORNER_COUNT + _MAX_KINK_FRACTION * len(loop) for loop in loops
    ):
        messages.append(_format_count(jagged, "jagged hem", "jagged hems"))
    if (thin := (angles < MIN_TRIANGLE_ANGLE).any(axis=1).mean()) > MAX_THIN_FACE_FRACTION:
        messages.append(f"{thin:.1%} thin triangles")
    median_length = np.median(compute_lengths(compute_edge_vectors(mesh)))
    if abs(median_length / edge_length - 1) > EDGE_LENGTH_TOLERANCE:
        messages.append(f"edges of {median_length * 1000:.1f} mm instead of {edge_length * 1000:.1f} mm")
    return messages


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count} {singular if count == 1 else plural}"
