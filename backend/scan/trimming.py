"""Meshing of a fitted field, trimmed to where the points support the surface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from backend.errors import SurfdError, UnsoundError
from backend.geometry.mesh import Mesh, compute_lengths, compute_loop_length
from backend.geometry.orientation import orient_outward
from backend.geometry.repair import cap_loops, clip_mesh, remove_vertices
from backend.geometry.topology import (
    build_vertex_adjacency,
    compute_component_areas,
    compute_vertex_normals,
    extract_submesh,
    find_boundary_edges,
    find_boundary_loops,
    find_nonmanifold_vertices,
    label_components,
)
from backend.progress import scale_progress
from backend.scan.fields import ScanField
from backend.scan.preprocessing import find_nearest_neighbours, map_in_chunks

_NEIGHBOUR_COUNT = 24
_ALIGNMENT_NEIGHBOUR_COUNT = 3
_SIGMA = 1.3  # in spacings
_HALF_PLANE_OFFSET = np.sqrt(2 / np.pi)  # centroid offset of a Gaussian half-plane, in sigmas

# Where two layers touch, the field can form a spurious fin perpendicular to the patches.
_MAX_FIN_HEIGHT = 0.45  # in spacings
_MIN_BOUNDARY_SCORE = (
    0.6  # alignment times imbalance; both are near 1 on a real boundary, lower at a trimmed fin
)
_MIN_OPENING_PERIMETER, _MAX_HOLE_PERIMETER = 7.0, 40.0  # in spacings
_MAX_PATCH_DISTANCE = 3.0  # spacings from any patch; a network can span an opening
_MIN_PATCH_COUNT = 8  # per component


class Support(NamedTuple):
    """How well the patches support the surface, with one value per query point."""

    spacing: np.ndarray  # of the nearby patches
    distance: np.ndarray  # to the nearest, in spacings
    imbalance: np.ndarray  # 0 among the patches, 1 on their boundary, and more outside
    alignment: np.ndarray  # 1 if the surface is parallel to the nearest patches, 0 if perpendicular


def measure_support(patches: np.ndarray, points: np.ndarray, normals: np.ndarray) -> Support:
    tree = KDTree(patches["centre"])
    spacings, directions = patches["spacing"].copy(), patches["normal"].copy()

    def measure_chunk(point_indices: np.ndarray) -> np.ndarray:
        distances, neighbours = find_nearest_neighbours(tree, points[point_indices], _NEIGHBOUR_COUNT)
        spacing = np.median(spacings[neighbours], axis=1)
        weights = np.exp((distances[:, :1] ** 2 - distances**2) / (2 * (_SIGMA * spacing[:, None]) ** 2))
        centroids = (weights[:, None] @ tree.data[neighbours])[:, 0] / weights.sum(axis=1, keepdims=True)
        tangential_offsets = compute_lengths(
            np.cross(centroids - points[point_indices], normals[point_indices])
        )
        alignment = np.abs(
            np.vecdot(
                directions[neighbours[:, :_ALIGNMENT_NEIGHBOUR_COUNT]].mean(axis=1), normals[point_indices]
            )
        )
        imbalance = tangential_offsets / (_HALF_PLANE_OFFSET * _SIGMA * spacing)
        return np.column_stack([spacing, distances[:, 0] / spacing, imbalance, alignment])

    return Support(*map_in_chunks(measure_chunk, np.arange(len(points)), _NEIGHBOUR_COUNT).T)


def mesh_scan(field: ScanField, cell: float, report: Callable[[float], None]) -> Mesh:
    """Return the trimmed mesh of `field`, which extends beyond the points in order to span their gaps."""
    try:
        mesh = field.extract_mesh(cell, scale_progress(report, 0, 0.6))
        for fraction, step in (
            (0.6, _trim_unsupported),
            (0.8, _remove_unsupported_components),
            (0.9, _close_spurious_holes),
        ):
            report(fraction)
            if len((mesh := step(mesh, field.patches)).faces) == 0:
                raise UnsoundError
    except UnsoundError:
        raise SurfdError(
            "No surface was found; the points may be too few, or not lie on a surface."
        ) from None
    return orient_outward(mesh)


def _trim_unsupported(mesh: Mesh, patches: np.ndarray) -> Mesh:
    """Trim inward from openings only, because any other unsupported region is a gap between points."""
    support = measure_support(patches, mesh.vertices, compute_vertex_normals(mesh))
    excess = np.maximum(support.imbalance, support.distance * (1 - support.alignment) / _MAX_FIN_HEIGHT) - 1
    unsupported = np.flatnonzero(excess >= 0)
    regions = connected_components(build_vertex_adjacency(mesh)[unsupported][:, unsupported], directed=False)[
        1
    ]
    is_open = np.isin(unsupported, find_boundary_edges(mesh)) | (
        support.distance[unsupported] > _MAX_PATCH_DISTANCE
    )
    excess[unsupported[~np.isin(regions, regions[is_open])]] = -0.1
    mesh = clip_mesh(mesh, excess)
    return remove_vertices(mesh, find_nonmanifold_vertices(mesh)) if len(mesh.faces) else mesh


def _remove_unsupported_components(mesh: Mesh, patches: np.ndarray) -> Mesh:
    components = label_components(mesh)
    nearest = KDTree(mesh.vertices, balanced_tree=False).query(patches["centre"])[1]
    counts = np.bincount(components[nearest], minlength=components.max() + 1)
    return extract_submesh(mesh, counts[components[mesh.faces[:, 0]]] >= _MIN_PATCH_COUNT)


def _close_spurious_holes(mesh: Mesh, patches: np.ndarray) -> Mesh:
    """Close small holes. A cuff can be as small as a trimmed fin, but is aligned with the patches."""
    if not (loops := find_boundary_loops(mesh)):
        return mesh
    boundary_vertices = np.concatenate(loops)
    support = measure_support(
        patches, mesh.vertices[boundary_vertices], compute_vertex_normals(mesh)[boundary_vertices]
    )
    areas = np.zeros(len(mesh.vertices))
    areas[mesh.faces] = compute_component_areas(mesh)[:, None]
    spurious_loops = []
    for loop, end in zip(loops, np.cumsum([len(loop) for loop in loops]), strict=True):
        loop_slice, length = slice(end - len(loop), end), compute_loop_length(mesh.vertices[loop])
        is_trimmed_fin = (
            support.alignment[loop_slice] * support.imbalance[loop_slice]
        ).mean() < _MIN_BOUNDARY_SCORE
        limit = _MAX_HOLE_PERIMETER if is_trimmed_fin else _MIN_OPENING_PERIMETER
        is_outline = areas[loop[0]] < length**2 / 4
        if length < limit * support.spacing[loop_slice].mean() and not is_outline:
            spurious_loops.append(loop)
    return cap_loops(mesh, spurious_loops)
