"""Conversion of the mesher's raw output to a valid garment: topology repair, remeshing and clearance."""

import numpy as np

from backend.errors import UnsoundError
from backend.garment.clearance import resolve_penetrations, resolve_self_intersections
from backend.garment.soundness import faults, find_data_faults, find_design_faults, find_surface_faults
from backend.geometry.handles import cut_smallest_handle
from backend.geometry.mesh import Mesh, compute_loop_length
from backend.geometry.orientation import is_facing_inward
from backend.geometry.repair import cap_loops, remove_small_components
from backend.geometry.topology import compute_genus, find_boundary_loops, label_components
from backend.meshing.field import Field
from backend.meshing.remesh import remesh

_MAX_PASSES = 3

# Perimeters are in metres. The tightest cuff measures about 0.17.
_MIN_OPENING_PERIMETER = 0.12
_MAX_HOLE_PERIMETER = 0.35
_MAX_HANDLE_PERIMETER = 0.16
_MAX_HANDLE_COUNT = 12
_MIN_COMPONENT_AREA_FRACTION = (
    0.15  # of the largest component's area; anything larger is a detached sleeve or leg
)
_LIMB_DEPTH = 0.015  # a boundary loop whose centroid is this deep in the body encircles a limb


def finish_garment(raw: Mesh, openings: int, body: Field, edge_length: float = 0.012) -> Mesh:
    """Return an evenly triangulated garment outside `body`, in which `faults` finds nothing.

    Raises `UnsoundError`, naming the faults, if small repairs cannot achieve that.
    """
    if detected_faults := find_data_faults(raw) or find_surface_faults(raw):
        raise _build_error(detected_faults)
    mesh = repair_topology(raw, openings, body)
    if detected_faults := find_design_faults(mesh, openings):
        raise _build_error(detected_faults)
    if is_facing_inward(mesh):
        mesh = Mesh(mesh.vertices, mesh.faces[:, ::-1])

    # Large displacements degrade the triangles, which the next pass remeshes.
    for _ in range(_MAX_PASSES):
        mesh = remesh(mesh, edge_length)
        mesh = resolve_self_intersections(Mesh(resolve_penetrations(mesh.vertices, body), mesh.faces), body)
        if not (detected_faults := faults(mesh, openings, body, edge_length)):
            return mesh
    raise _build_error(detected_faults)


def _build_error(detected_faults: list[str]) -> UnsoundError:
    return UnsoundError(f"The garment is not sound: {', '.join(detected_faults)}.")


def repair_topology(mesh: Mesh, openings: int, body: Field) -> Mesh:
    """Remove small components from a consistently wound manifold, cut small handles and close spurious
    holes.
    """
    mesh = _close_spurious_holes(remove_small_components(mesh, _MIN_COMPONENT_AREA_FRACTION), openings, body)
    if (handles := compute_genus(mesh)) <= _MAX_HANDLE_COUNT:
        for _ in range(handles):
            cut = None if label_components(mesh).any() else cut_smallest_handle(mesh, _MAX_HANDLE_PERIMETER)
            if cut is None or len(cut.faces) == 0:
                break
            mesh = _close_spurious_holes(
                remove_small_components(cut, _MIN_COMPONENT_AREA_FRACTION), openings, body
            )
    return mesh


def _close_spurious_holes(mesh: Mesh, openings: int, body: Field) -> Mesh:
    loops = sorted(find_boundary_loops(mesh), key=lambda loop: compute_loop_length(mesh.vertices[loop]))
    surplus = len(loops) - openings
    holes: list[np.ndarray] = []
    for loop in loops:
        points = mesh.vertices[loop]
        length = compute_loop_length(points)
        may_be_spurious = len(holes) < surplus and length < _MAX_HOLE_PERIMETER
        if length < _MIN_OPENING_PERIMETER or (may_be_spurious and not _encircles_limb(points, body)):
            holes.append(loop)
    return cap_loops(mesh, holes)


def _encircles_limb(points: np.ndarray, body: Field) -> bool:
    return bool(body(points.mean(axis=0, keepdims=True).astype(np.float32))[0, 0] < -_LIMB_DEPTH)
