"""Retopology into quads whose loops follow hems, seams and grain.

Each panel gets rows of points that are level on the garment. Its triangulation joins consecutive rows, and
adjacent triangles are paired. A triangle remains where the number of points in a row changes.
"""

from typing import NamedTuple

import igl
import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.linalg import cg

from backend.export.planar import pair_triangles, triangulate_points
from backend.garment.asset import GarmentAsset
from backend.geometry.mesh import Mesh, compute_face_areas, compute_lengths
from backend.geometry.proximity import build_closest_point_matrix
from backend.geometry.topology import compute_vertex_normals
from backend.patterns.outlines import trace_outlines
from backend.patterns.pattern import compute_arc_lengths, interpolate_polyline
from backend.patterns.slots import PARTS

_SKIRT_ASPECT = 1.7  # vertical folds need narrow columns and few rows
_MIN_MARGIN = 0.4  # between an inner point and the outline, in column spacings
_SEARCH_STEPS, _MAX_DIAGONAL_SPLITS = 14, 5


class QuadMesh(NamedTuple):
    mesh: Mesh  # the first 2q faces are the halves of the quads, in pairs (a, b, c) and (a, c, d)
    quad_count: int
    uvs: np.ndarray  # (m, 3, 2) in the garment's UV square
    panels: np.ndarray  # (m,) as `label_panels` numbers them
    interpolation: sparse.csr_array  # from the garment's vertex values to these vertices'


class _Panel(NamedTuple):
    flat: Mesh  # in the plane z = 0, in metres on the mannequin
    vertices: np.ndarray  # each flat vertex's index in the garment
    levels: np.ndarray  # each flat vertex's height
    level_range: tuple[float, float]  # shared by the panels of one part, so that their rows meet
    aspect: float


def build_quad_mesh(garment: GarmentAsset, triangle_count: int) -> QuadMesh:
    """Return a mesh of about `triangle_count` triangles, with every opening and seam of `garment`."""
    return _Retopology(garment).build_mesh(triangle_count)


class _Retopology:
    def __init__(self, garment: GarmentAsset) -> None:
        assert garment.layout
        self._mesh, self._uv_size = garment.mesh, garment.layout.size / garment.scale
        self._corners = self._uv_size * garment.layout.uvs.astype(np.float64)
        labels, self._chains = trace_outlines(garment.mesh, self._corners)
        self._levels, parts = self._corners[..., 1], -1 - labels
        if garment.pattern:
            parts = garment.pattern.slots // 4
            heights = garment.canonical_mesh.vertices[garment.mesh.faces, 1]
            is_skirt = parts == PARTS.index("skirt")
            self._levels = np.where(is_skirt[:, None], heights, garment.pattern.coordinates[..., 1])
        # A panel needs three points, even if it has fewer chains.
        owners = np.array([chain.panel for chain in self._chains])
        has_few_chains = np.bincount(owners)[owners] < 3
        self._min_segment_counts = [
            3 if has_few_chains[index] or (chain.partner >= 0 and has_few_chains[chain.partner]) else 1
            for index, chain in enumerate(self._chains)
        ]
        self._panels = []
        for selected in labels == np.unique(labels)[:, None]:
            points, first, faces = np.unique(self._corners[selected] @ (1, 1j), True, True)
            part = parts[selected][0]
            levels = self._levels[parts == part]
            self._panels.append(
                _Panel(
                    Mesh(np.column_stack([points.real, points.imag, 0 * points.real]), faces.reshape(-1, 3)),
                    garment.mesh.faces[selected].ravel()[first],
                    self._levels[selected].ravel()[first],
                    (float(np.quantile(levels, 0.004)), float(np.quantile(levels, 0.998))),
                    _SKIRT_ASPECT if part == PARTS.index("skirt") else 1.0,
                )
            )

    def build_mesh(self, triangle_count: int) -> QuadMesh:
        area = sum(compute_face_areas(panel.flat).sum() for panel in self._panels)
        spacing = float(np.sqrt(2 * area / triangle_count))
        levels = [_space_levels(panel, spacing) for panel in self._panels]
        rows = [_trace_rows(panel, each) for panel, each in zip(self._panels, levels, strict=True)]
        low, high, candidates = spacing / 2, 4 * spacing, list[tuple]()
        for _ in range(_SEARCH_STEPS):
            samples = self._sample_points(spacing, levels, rows)
            count = sum(len(outline) + 2 * len(inner) - 2 for outline, _, inner in samples)
            candidates.append((abs(count - triangle_count), len(candidates), samples))
            if candidates[-1][0] < 0.01 * triangle_count:
                break
            low, high = (spacing, high) if count > triangle_count else (low, spacing)
            spacing = float(np.sqrt(low * high))
        return self._connect_points(min(candidates)[-1])

    def _sample_points(
        self, spacing: float, levels: list[np.ndarray], rows: list[list[np.ndarray]]
    ) -> list[tuple]:
        """Return each panel's outline points, their keys along the garment's edges, and its inner points."""
        corners, vertices = self._corners.reshape(-1, 2), self._mesh.faces.ravel()
        parameters: list[np.ndarray] = []  # positions along each chain, in edges
        for index, chain in enumerate(self._chains):
            if 0 <= chain.partner < index:
                parameters.append(len(chain.corners) - 1 - parameters[chain.partner][::-1])
            else:
                column_spacing = spacing / self._panels[chain.panel].aspect
                heights = self._levels.ravel()[chain.corners]
                along = _divide_chain(corners[chain.corners], heights, levels[chain.panel], column_spacing)
                if len(along) <= (count := self._min_segment_counts[index]):
                    along = np.linspace(0, along[-1], count + 1)
                parameters.append(along)
        samples = []
        for index, panel in enumerate(self._panels):
            points, keys = [], []
            for number, (chain, along) in enumerate(zip(self._chains, parameters, strict=True)):
                if chain.panel == index:
                    knots = np.arange(len(chain.corners))
                    points += [
                        np.column_stack(
                            [np.interp(along[:-1], knots, axis) for axis in corners[chain.corners].T]
                        )
                    ]
                    is_reversed = 0 <= chain.partner < number
                    steps = range(len(along) - 2, 0, -1) if is_reversed else range(1, len(along) - 1)
                    keys += [
                        (-1, vertices[chain.corners[0]]),
                        *((chain.partner if is_reversed else number, step) for step in steps),
                    ]
            outline = np.vstack(points)
            samples.append((outline, keys, _sample_rows(rows[index], outline, spacing / panel.aspect)))
        return samples

    def _connect_points(self, samples: list[tuple]) -> QuadMesh:
        indices: dict[tuple, int] = {}
        used_edges = {
            frozenset(edge) for _, keys, _ in samples for edge in zip(keys, [*keys[1:], keys[0]], strict=True)
        }
        matrices, numbers, quads, triangles = [], [], [], []
        for index, (panel, (outline, keys, inner)) in enumerate(zip(self._panels, samples, strict=True)):
            points, faces = _triangulate_panel(outline, keys, inner, used_edges)
            paired, single = pair_triangles(points, faces)
            points[: len(outline)] = outline
            keys = [*keys, *((-2 - index, number) for number in range(len(points) - len(outline)))]
            numbers.append(np.array([indices.setdefault(key, len(indices)) for key in keys]))
            matrix = build_closest_point_matrix(panel.flat, np.pad(points, ((0, 0), (0, 1))))[0]
            shape = (len(points), len(self._mesh.vertices))
            matrices.append(
                sparse.csr_array((matrix.data, panel.vertices[matrix.indices], matrix.indptr), shape)
            )
            rows = np.column_stack([numbers[-1], points / self._uv_size, np.full(len(points), index)])
            quads.append(rows[paired[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)])
            triangles.append(rows[single])
        interpolation = sparse.vstack(matrices, format="csr")[np.unique(np.concatenate(numbers), True)[1]]
        corners = np.concatenate([*quads, *triangles])
        mesh = Mesh(interpolation @ self._mesh.vertices, corners[..., 0].astype(np.int64))
        quad_count, panels = sum(map(len, quads)) // 2, corners[:, 0, 3].astype(int)
        return QuadMesh(
            _enclose_surface(mesh, self._mesh), quad_count, corners[..., 1:3], panels, interpolation
        )


def _triangulate_panel(
    outline: np.ndarray, keys: list[tuple], inner: np.ndarray, used_edges: set[frozenset]
) -> tuple[np.ndarray, np.ndarray]:
    """Triangulate a panel, and add the inner edges at its outline to `used_edges`.

    An edge that the sewn mesh already has would make it non-manifold, so a further point splits it.
    """
    for _ in range(_MAX_DIAGONAL_SPLITS):
        points, faces = triangulate_points(outline, inner)
        edges, diagonals, midpoints = np.sort(igl.edges(faces)), set(), []
        names = [*keys, *(object() for _ in points[len(keys) :])]
        for first, second in edges[edges[:, 0] < len(keys)].tolist():
            if second >= len(keys) or second - first not in (1, len(keys) - 1):
                diagonal = frozenset((names[first], names[second]))
                if len(diagonal) == 1 or diagonal in used_edges or diagonal in diagonals:
                    midpoints.append(points[[first, second]].mean(axis=0))
                diagonals.add(diagonal)
        if not midpoints:
            break
        inner = np.vstack([inner, midpoints])
    used_edges |= diagonals
    return points, faces


def _space_levels(panel: _Panel, spacing: float) -> np.ndarray:
    low, high = panel.level_range
    return np.linspace(low, high, max(round((high - low) / (spacing * panel.aspect)), 1) + 1)


def _trace_rows(panel: _Panel, levels: np.ndarray) -> list[np.ndarray]:
    """Return the panel's contours at the inner `levels`, as (k, 2) polylines."""
    points, segments, _ = igl.isolines(*panel.flat, panel.levels, levels[1:-1] + 1e-7)
    if not len(segments):
        return []
    merged = shapely.line_merge(shapely.multilinestrings(points[segments, :2]))
    return [shapely.get_coordinates(line) for line in shapely.get_parts(merged)]


def _divide_chain(
    points: np.ndarray, heights: np.ndarray, levels: np.ndarray, column_spacing: float
) -> np.ndarray:
    """Return positions along a polyline, in edges: where it crosses a row steeply, and evenly between."""
    rises, lengths = np.diff(heights), compute_lengths(np.diff(points, axis=0))
    runs = np.sqrt(np.maximum(lengths**2 - rises**2, 0)) / column_spacing
    rises = rises / (levels[1] - levels[0])
    metric = np.concatenate([[0], np.maximum(np.abs(rises), runs).cumsum()])
    edges, crossed = np.nonzero((heights[:-1, None] < levels) != (heights[1:, None] < levels))
    crossings = edges + (levels[crossed] - heights[edges]) / np.diff(heights)[edges]
    knots, fixed = np.arange(len(points)), [0.0]
    for crossing in np.sort(np.interp(crossings[np.abs(rises[edges]) > 0.5 * runs[edges]], knots, metric)):
        if fixed[-1] + 0.5 < crossing < metric[-1] - 0.5:
            fixed.append(crossing)
    # An outline of few chains, such as a cuff's, needs some points on each to keep its area.
    deviation = shapely.distance(shapely.points(points), shapely.LineString(points[[0, -1]])).max()
    min_count = 3 if len(fixed) == 1 and (deviation > 0.02 or lengths.sum() > 0.15) else 1
    spans = zip(fixed, [*fixed[1:], metric[-1]], strict=True)
    divided = [np.linspace(a, b, max(round(b - a), min_count), endpoint=False) for a, b in spans]
    return np.interp(np.append(np.concatenate(divided), metric[-1]), metric, knots)


def _sample_rows(rows: list[np.ndarray], outline: np.ndarray, spacing: float) -> np.ndarray:
    points = [np.zeros((0, 2))]
    for row in rows:
        length = compute_arc_lengths(row)[-1]
        points.append(
            interpolate_polyline(row, np.linspace(0, length, max(round(length / spacing), 1) + 1)[1:-1])
        )
    inner = np.vstack(points)
    return inner[
        shapely.contains_xy(
            shapely.Polygon(outline).buffer(-_MIN_MARGIN * spacing, quad_segs=2),
            inner,
        )
    ]


def _enclose_surface(coarse: Mesh, fine: Mesh) -> Mesh:
    """Move the vertices along their normals, so that flat faces do not cut through `fine` into the skin."""
    matrix, normals = build_closest_point_matrix(coarse, fine.vertices)[0], compute_vertex_normals(coarse)
    residuals = ((fine.vertices - matrix @ coarse.vertices) * (matrix @ normals)).sum(axis=1)
    regularization = 0.05 * len(fine.vertices) / len(normals) * sparse.eye_array(len(normals))
    offsets = cg(matrix.T @ matrix + regularization, matrix.T @ residuals)[0]
    bulges = matrix.multiply((residuals - matrix @ offsets).clip(0)[:, None]).max(axis=0).toarray().ravel()
    offsets += bulges
    return Mesh(coarse.vertices + offsets[:, None] * normals, coarse.faces)
