"""Triangulation of pattern panels, and welding of their seams into one mesh."""

from collections import defaultdict
from dataclasses import dataclass

import igl
import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import Delaunay, KDTree

from backend.geometry.mesh import Mesh
from backend.patterns.pattern import Edge, Panel, compute_arc_lengths, interpolate_polyline


@dataclass(frozen=True)
class Cloth:
    mesh: Mesh  # positioned around the body, and stretched at the seams
    flat: np.ndarray  # (faces, 3, 2) each triangle in pattern space
    held_at: np.ndarray  # (vertices, 3) pinned coordinates; NaN where free
    support: np.ndarray  # (vertices, 3) from `Panel.compute_support`
    slots: np.ndarray  # (faces,) the slot of each triangle's panel
    coordinates: np.ndarray  # (faces, 3, 2) each triangle in grain space


def sew_panels(panels: list[Panel], spacing: float) -> Cloth:
    seam_lengths: dict[str | None, float] = defaultdict(float)
    for edge in (edge for panel in panels for edge in panel.edges):
        seam_lengths[edge.seam] = max(seam_lengths[edge.seam], compute_arc_lengths(edge.points)[-1])

    def subdivide_edge(edge: Edge) -> np.ndarray:
        arc_lengths = compute_arc_lengths(edge.points)
        segments = max(round((seam_lengths[edge.seam] if edge.seam else arc_lengths[-1]) / spacing), 1)
        return interpolate_polyline(edge.points, np.linspace(0, arc_lengths[-1], segments, endpoint=False))

    placed, triangles, flat, held, slots, coordinates = [], [], [], [], [], []
    seams = defaultdict(list)
    offset = 0
    for panel in panels:
        polylines = [subdivide_edge(edge) for edge in panel.edges]
        outline = np.vstack(polylines)
        points, faces = triangulate_outline(outline, spacing)
        placed.append(panel.to_body_space(*points.T))
        held.append(np.full((len(points), 3), np.nan))
        if panel.pressed:
            held[-1][:] = placed[-1]
        start = 0
        for edge, polyline in zip(panel.edges, polylines, strict=True):
            indices = np.arange(start, start + len(polyline) + 1) % len(outline)
            start += len(polyline)
            if edge.seam:
                seams[edge.seam].append(indices + offset)
            if edge.held_at:
                held[-1][indices, 1] = edge.held_at
        triangles.append(faces + offset)
        flat.append(panel.apply_darts(points[faces]))
        slots.append(np.full(len(faces), panel.slot))
        coordinates.append(panel.compute_coordinates(points)[faces])
        offset += len(points)

    positions = np.vstack(placed)
    welded = _weld_seams(positions, [sides for sides in seams.values() if len(sides) == 2])
    vertices = (
        np.column_stack([np.bincount(welded, axis) for axis in positions.T]) / np.bincount(welded)[:, None]
    )
    held_at = np.full((len(vertices), 3), np.nan)
    np.fmax.at(held_at, welded, np.concatenate(held))
    support = np.zeros_like(vertices)
    np.maximum.at(
        support,
        welded,
        np.vstack([panel.compute_support(points) for panel, points in zip(panels, placed, strict=True)]),
    )
    mesh, cut_shapes = Mesh(vertices, welded[np.vstack(triangles)]), np.vstack(flat)
    inwards = _find_inward_faces(mesh)
    mesh.faces[inwards], cut_shapes[inwards] = mesh.faces[inwards, ::-1], cut_shapes[inwards, ::-1]
    corners = np.vstack(coordinates)
    corners[inwards] = corners[inwards, ::-1]
    return Cloth(mesh, cut_shapes, held_at, support, np.concatenate(slots), corners)


def triangulate_outline(outline: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the points, those of `outline` first and then an equilateral grid, and the triangles."""
    low, high = outline.min(axis=0), outline.max(axis=0)
    x, y = np.meshgrid(np.arange(low[0], high[0], spacing * 0.75**0.5), np.arange(low[1], high[1], spacing))
    y[:, ::2] += spacing / 2
    grid = np.column_stack([x.ravel(), y.ravel()])
    shape = shapely.Polygon(outline)
    is_clear = KDTree(outline).query(grid)[0] > 0.7 * spacing
    points = np.vstack([outline, grid[is_clear & shapely.contains_xy(shape, grid)]])
    faces = Delaunay(points).simplices
    a, b = (points[faces[:, corner]] - points[faces[:, 0]] for corner in (1, 2))
    # Collinear points along a straight edge leave degenerate triangles.
    has_area = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0] > 0.06 * spacing**2
    return points, faces[has_area & shapely.contains_xy(shape, points[faces].mean(axis=1))].astype(np.int64)


def _find_inward_faces(mesh: Mesh) -> np.ndarray:
    """Return which faces must be reversed for the whole mesh to face outward."""
    consistent = igl.bfs_orient(mesh.faces)[0]
    reversed_faces = (consistent != mesh.faces).any(axis=1)
    corners = mesh.vertices[consistent] - mesh.vertices.mean(axis=0)
    return reversed_faces ^ (np.linalg.det(corners).sum() < 0)


def _weld_seams(positions: np.ndarray, seams: list[list[np.ndarray]]) -> np.ndarray:
    """Return each point's vertex index after sewing.

    The sides of a seam are paired in the closer direction.
    """
    pairs = []
    for first, second in seams:
        gaps = [
            np.square(positions[first] - positions[candidate]).sum() for candidate in (second, second[::-1])
        ]
        pairs.append([first, second if gaps[0] < gaps[1] else second[::-1]])
    ends = np.hstack(pairs)
    stitches = sparse.coo_matrix((np.ones(ends.shape[1]), tuple(ends)), shape=(len(positions),) * 2)
    return sparse.csgraph.connected_components(stitches, directed=False)[1].astype(np.int64)
