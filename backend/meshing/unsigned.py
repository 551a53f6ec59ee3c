"""Meshing of an unsigned distance field by gradient votes (after MeshUDF), on a tiled sparse grid."""

from collections.abc import Callable
from functools import partial

import numpy as np

from backend.errors import SurfdError, UnsoundError
from backend.geometry.mesh import Mesh, compute_face_areas, compute_loop_length
from backend.geometry.orientation import orient_outward, solve_consistent_signs
from backend.geometry.repair import cap_loops, close_cracks, find_zero_crossing, remove_vertices
from backend.geometry.topology import (
    compute_boundary_directions,
    compute_component_areas,
    extract_submesh,
    find_boundary_loops,
    find_nonmanifold_vertices,
)
from backend.geometry.untangling import smooth_intersections
from backend.limits import check_range
from backend.meshing.cube_tables import FACES
from backend.meshing.exact import MeshDistance
from backend.meshing.field import UnsignedField, sample_field
from backend.meshing.field_adapters import BiasCorrectedField, InterpolatedField
from backend.meshing.marching_cubes import (
    EDGE_AXES,
    EDGE_ENDS,
    EDGE_STARTS,
    compute_vertex_positions,
    find_ambiguous_faces,
    find_surface_cells,
    triangulate_cells,
)
from backend.meshing.sparse_grid import SparseGrid
from backend.meshing.tiles import TileMesh, is_in_box, march_in_tiles

# All in cells.
_BAND_WIDTH = 1.5  # the distances at the ends of a crossed edge sum to at most 1
_MAX_SURFACE_DISTANCE = 0.3
_MIN_BOUNDARY_DISTANCE = 0.05
_MAX_HOLE_PERIMETER = 8.0
_MAX_CRACK_WIDTH = 5.0
_MAX_PATCH_DISTANCE = 0.6  # maximum distance from the surface at which a crack may be closed
_MIN_COMPONENT_AREA = 3.0  # in square cells

MAX_RESAMPLED_CELLS = 8_000_000  # crossed by the surface
_MAX_ROUNDED_OFFSET = 16  # from the origin, in sizes of the mesh; a distant mesh keeps more precision
# Enough for the boundary's folds; more would distort layers that cross in the input.
_UNTANGLING_ITERATIONS = 12

_RIDGE_SLOPE = 0.25  # minimum slope of two opposing gradients along an edge
_RESIDUAL_SCALE = 0.2  # residual in cells at which a vote has half its weight
_VOTE_TOLERANCE = 0.05
_SEAM_VOTE_WEIGHT = 1.0  # total weight of violated votes above which a cell is signed independently

_SIGN_PATTERNS = 1.0 - 2 * (np.arange(128)[:, None] >> np.arange(8) & 1)
_PATTERN_EDGE_SIGNS = _SIGN_PATTERNS[:, EDGE_STARTS] * _SIGN_PATTERNS[:, EDGE_ENDS]


def extract_unsigned(
    field: UnsignedField,
    resolution: int,
    seeds: np.ndarray | None = None,
    report: Callable[[float], None] = lambda fraction: None,
    coarse: int | None = None,
) -> Mesh:
    """Return the manifold mesh of the field's zero set, wound outward where it is orientable.

    `resolution` is the number of cells along the longest side of `field.bounds`. `seeds` are optional (n, 3)
    points spread over the surface. `report` receives the completed fraction. With a `coarse` resolution,
    `field` is interpolated from that grid wherever its surface is smooth.
    """
    if resolution < 1:
        raise ValueError(f"resolution must be at least 1, got {resolution}")
    if np.ptp(field.bounds, axis=0).max() > 0:
        corrected = BiasCorrectedField(field, coarse or resolution, seeds)
        grid = SparseGrid(InterpolatedField(corrected, coarse) if coarse else corrected, resolution, 4)
        mesh = march_in_tiles(grid, corrected.seeds, partial(_march_tile, corrected.tolerance), report)
        mesh = _clean_mesh(mesh, corrected, grid.spacing)
        if len(mesh.faces):
            return orient_outward(_snap_boundary(mesh, corrected, grid.spacing))
    raise UnsoundError("The field holds no surface.")


def _march_tile(tolerance: float, grid: SparseGrid, seeds: np.ndarray, box: np.ndarray) -> TileMesh:
    """Mesh `box`. The cells around it vote too, so that adjacent tiles agree on shared vertices."""
    band = _BAND_WIDTH * grid.spacing + 2 * tolerance
    cells = find_surface_cells(grid, seeds, lambda start, end: start[..., 0] + end[..., 0] < band)
    is_in_tile = is_in_box(grid.get_coordinates(cells), box)
    cells, outside = cells[is_in_tile], classify_corners(grid, cells)[:, is_in_tile]

    faces, cell_indices, centre_values = find_ambiguous_faces(grid, cells, outside)
    corners = np.array(FACES)[faces]
    gradients = grid.query_values(cells[cell_indices, None] + grid.corner_offsets[corners])[..., 1:]
    sides = np.where(outside[corners, cell_indices[:, None]], 1, -1)
    joined = np.zeros((len(FACES), len(cells)), bool)
    joined[faces, cell_indices] = np.einsum("nk,nki,ni->n", sides, gradients, centre_values[:, 1:]) > 0
    triangles = triangulate_cells(grid, cells, outside, joined)
    return compute_vertex_positions(triangles, partial(_compute_edge_crossings, grid, tolerance))


def _compute_edge_crossings(
    grid: SparseGrid, tolerance: float, nodes: np.ndarray, axes: np.ndarray
) -> np.ndarray:
    """Return (n, 4): the crossing on each grid edge, and a value that is negative if it is on the surface."""
    start, end = grid.query_values(np.stack([nodes, nodes + grid.strides[axes]]))[..., 0]
    points = grid.get_positions(nodes)
    points[np.arange(len(nodes)), axes] += grid.spacing * find_zero_crossing(start + 1e-30, -end)
    distances = sample_field(grid.field, points, 4)[:, 0]
    return np.column_stack(
        [points, (distances - tolerance).clip(0, grid.spacing) - _MAX_SURFACE_DISTANCE * grid.spacing]
    )


def _clean_mesh(mesh: Mesh, field: BiasCorrectedField, spacing: float) -> Mesh:
    """Remove components and close holes that are below the grid's resolution."""
    if len(mesh.faces) == 0:
        return mesh
    mesh = remove_vertices(mesh, find_nonmanifold_vertices(mesh))
    mesh = extract_submesh(mesh, compute_component_areas(mesh) > _MIN_COMPONENT_AREA * spacing**2)
    max_distance = _MAX_PATCH_DISTANCE * spacing + field.tolerance
    mesh = close_cracks(
        mesh, _MAX_CRACK_WIDTH * spacing, lambda points: sample_field(field, points, 4)[:, 0] < max_distance
    )
    loops = find_boundary_loops(mesh)
    return cap_loops(
        mesh,
        [loop for loop in loops if compute_loop_length(mesh.vertices[loop]) < _MAX_HOLE_PERIMETER * spacing],
    )


def _snap_boundary(mesh: Mesh, field: BiasCorrectedField, spacing: float) -> Mesh:
    """Project the boundary of `mesh` onto the field's, along the gradient at a point one cell outside."""
    boundary, outward = compute_boundary_directions(mesh)
    probes = mesh.vertices[boundary] + spacing * outward
    values = sample_field(field, probes, 4)
    is_outside = (values[:, 0] > field.tolerance + _MIN_BOUNDARY_DISTANCE * spacing) & (
        values[:, 0] < 2 * spacing
    )
    targets = probes - (values[:, :1] - field.tolerance) * values[:, 1:]
    vertices = mesh.vertices.copy()
    # A full step could make neighbours coincide.
    vertices[boundary[is_outside]] += 0.9 * (targets - vertices[boundary])[is_outside]
    return Mesh(vertices, mesh.faces)


def resample_mesh(mesh: Mesh, resolution: int) -> Mesh:
    """Return `mesh` rebuilt from its exact distance field, with `resolution` cells along its longest side."""
    check_range("resolution", resolution, 16, 2048)
    mesh = extract_submesh(
        mesh, np.flatnonzero(np.isfinite(mesh.vertices).all(axis=1)[mesh.faces].all(axis=1))
    )
    area = compute_face_areas(mesh).sum()
    if not area > 0:
        raise SurfdError("The mesh has no faces with any area.")
    # Fields are queried in single precision, which is too coarse for survey coordinates.
    origin, extent = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0).max()
    if resolution > (max_resolution := int(extent * np.sqrt(MAX_RESAMPLED_CELLS / area))):
        raise SurfdError(
            f"This mesh has too much area for resolution {resolution}; use {max_resolution} or less."
        )
    result = extract_unsigned(MeshDistance(Mesh((mesh.vertices - origin) / extent, mesh.faces)), resolution)
    # Rounding to a file's single precision could make slivers intersect, so it precedes the untangling.
    magnitude = min(np.abs(mesh.vertices).max(), _MAX_ROUNDED_OFFSET * extent)
    step = 2.0 ** (np.ceil(np.log2(magnitude)) - 23)

    def round_points(points: np.ndarray) -> np.ndarray:
        return step * np.round(points / step)

    result = Mesh(round_points(origin + extent * result.vertices), result.faces)
    return smooth_intersections(result, round_points, _UNTANGLING_ITERATIONS)


def classify_corners(grid: SparseGrid, cells: np.ndarray) -> np.ndarray:
    """Return (8, c) booleans, the side of each cell corner. `grid` holds distances and unit gradients."""
    nodes, corners = np.unique(grid.corner_offsets[:, None] + cells, return_inverse=True)
    corners = corners.reshape(8, -1)
    edge_keys = 3 * corners[EDGE_STARTS] + EDGE_AXES[:, None]
    ends = np.full(3 * len(nodes), -1)
    ends[edge_keys] = corners[EDGE_ENDS]
    edges = np.flatnonzero(ends >= 0)
    values = grid.query_values(nodes)
    votes = np.zeros(len(ends))
    votes[edges] = _compute_edge_votes(values[edges // 3], values[ends[edges]], edges % 3, grid.spacing)
    signs = solve_consistent_signs(len(nodes), edges // 3, ends[edges], votes[edges])[corners]
    return _resolve_seam_cells(signs, votes[edge_keys]) > 0


def _compute_edge_votes(start: np.ndarray, end: np.ndarray, axes: np.ndarray, spacing: float) -> np.ndarray:
    """Return votes from 1, if both ends of an edge are on one side, to -1, if the surface separates them."""
    rows = np.arange(len(axes))
    start_distance, end_distance = start[:, 0] / spacing, end[:, 0] / spacing
    start_slope, end_slope = start[rows, 1 + axes], end[rows, 1 + axes]
    cosine = np.einsum("ni,ni->n", start[:, 1:], end[:, 1:])
    # Between two close layers, the ends measure different surfaces and the gradients miss the distances.
    side = np.sign(cosine)
    residual = side * end_distance - start_distance - (start_slope + side * end_slope) / 2
    votes = cosine / (1 + (residual / _RESIDUAL_SCALE) ** 2)
    return np.where(
        (start_slope > _RIDGE_SLOPE) & (end_slope < -_RIDGE_SLOPE),
        np.maximum(votes, (start_slope - end_slope) / 2),
        votes,
    )


def _resolve_seam_cells(signs: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Sign each cell on the seam of a non-orientable surface independently, by its own votes."""
    violated_weight = (-votes * signs[EDGE_STARTS] * signs[EDGE_ENDS]).clip(0).sum(axis=0)
    seam = np.flatnonzero(violated_weight > _SEAM_VOTE_WEIGHT)
    best = np.argmax(votes[:, seam].T @ _PATTERN_EDGE_SIGNS.T, axis=1)
    unanimous = (votes[:, seam].T * _PATTERN_EDGE_SIGNS[best]).min(axis=1) > -_VOTE_TOLERANCE
    signs[:, seam[unanimous]] = _SIGN_PATTERNS[best[unanimous]].T
    return signs
