"""Isotropic remeshing, with smooth boundary curves that keep their corners."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.errors import UnsoundError
from backend.geometry.mesh import Mesh, compute_face_areas, compute_lengths, normalize_vectors
from backend.geometry.repair import cap_loops
from backend.geometry.topology import (
    compute_vertex_normals,
    extract_submesh,
    find_boundary_loops,
    find_twin_half_edges,
    is_manifold,
    is_wound_consistently,
)
from backend.meshing.half_edge import (
    BOUNDARY,
    CORNER,
    INTERIOR,
    REMOVED,
    UNUSED,
    VIRTUAL,
    EditableMesh,
    collapse_edges,
    flip_edges,
    relax_vertices,
    split_edges,
)
from backend.meshing.projection import build_projection_target, project_points

_MIN_EDGE_RATIO, _MAX_EDGE_RATIO = 0.8, 4 / 3  # relative to the target edge length
_ITERATIONS = 5
_DELAUNAY_ITERATIONS = 3
_MAX_VERTEX_RATIO = 12  # relative to the combined vertex count of the input and the output

_SAMPLE_DENSITY = 4  # per unit of `scale`
_CORNER_RADIUS = 6  # samples on each side over which a turning angle is measured
_MIN_CORNER_ANGLE = np.radians(40)
_MIN_CORNER_CONCENTRATION = (
    0.62  # fraction of the turning angle over twice the radius; 0.5 for a circular arc
)
_SMOOTHING_SIGMA = 6.0  # samples


def remesh(mesh: Mesh, edge_length: float) -> Mesh:
    """Return the consistently wound manifold `mesh` with edges near `edge_length` and the same topology."""
    if not edge_length > 0:
        raise ValueError(f"edge_length must be positive, got {edge_length}")
    mesh = Mesh(np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces, np.int64))
    mesh = extract_submesh(mesh, np.arange(len(mesh.faces)))
    if not (len(mesh.faces) and np.isfinite(mesh.vertices).all()):
        raise UnsoundError("The mesh is empty or has vertices that are not finite.")
    if not (is_wound_consistently(mesh) and is_manifold(mesh)):
        raise UnsoundError("Only a manifold, consistently wound mesh can be remeshed.")

    remesher = _Remesher(mesh, float(edge_length))
    remesher.collapse_short_edges()
    for _ in range(_ITERATIONS):
        remesher.resize_edges()
        flip_edges(remesher.mesh, False)
        remesher.relax_and_project()
    for _ in range(_DELAUNAY_ITERATIONS):
        flip_edges(remesher.mesh, True)
        remesher.relax_and_project()
    return remesher.build_mesh()


class _Remesher:
    def __init__(self, original: Mesh, edge_length: float) -> None:
        self._edge_length = edge_length
        self._max_vertex_count = _MAX_VERTEX_RATIO * (
            len(original.vertices) + compute_face_areas(original).sum() / edge_length**2
        )
        loops = find_boundary_loops(original)
        closed = cap_loops(original, loops)
        starts = closed.faces.ravel()
        count = len(closed.vertices)
        outgoing = np.empty(count, np.int64)
        outgoing[starts[::-1]] = np.arange(len(starts))[::-1]
        self.mesh = EditableMesh(
            starts=starts,
            twins=find_twin_half_edges(closed),
            points=closed.vertices,
            normals=np.concatenate([compute_vertex_normals(original), np.zeros((len(loops), 3))]),
            kinds=np.repeat([INTERIOR, VIRTUAL], [len(original.vertices), len(loops)]),
            outgoing=outgoing,
            valence_deviation=np.bincount(starts) - 6,
            closest_faces=np.stack([outgoing // 3, np.zeros(count, np.int64)], axis=1),
        )
        self._surface = build_projection_target(*original)
        self._boundaries = build_projection_target(*self._fit_boundaries(loops))
        self._free_vertex, self._free_edge = count, len(starts)

    def collapse_short_edges(self) -> None:
        """Collapse the shortest edges first, which keeps the vertices evenly distributed."""
        for fraction in (0.4, 0.6):
            collapse_edges(self.mesh, fraction * self._edge_length, _MAX_EDGE_RATIO * self._edge_length)
            flip_edges(self.mesh, True)

    def resize_edges(self) -> None:
        self._split_long_edges()
        collapse_edges(self.mesh, _MIN_EDGE_RATIO * self._edge_length, _MAX_EDGE_RATIO * self._edge_length)

    def relax_and_project(self) -> None:
        relax_vertices(self.mesh)
        points, kinds, closest_faces = self.mesh.points, self.mesh.kinds, self.mesh.closest_faces
        boundary_vertices = np.flatnonzero(kinds == BOUNDARY)
        project_points(self._surface, points, closest_faces[:, 0], np.flatnonzero(kinds == INTERIOR))
        project_points(self._boundaries, points, closest_faces[:, 1], boundary_vertices)
        # Interior vertices that are split off the boundary start their walk from its closest face.
        project_points(self._surface, points.copy(), closest_faces[:, 0], boundary_vertices)

    def build_mesh(self) -> Mesh:
        faces = self.mesh.starts.reshape(-1, 3)
        is_real = (faces[:, 0] != REMOVED) & (self.mesh.kinds[faces] != VIRTUAL).all(axis=1)
        return extract_submesh(Mesh(self.mesh.points, faces), is_real)

    def _fit_boundaries(self, loops: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Classify the boundary vertices, and return the points and segments of their fitted curves."""
        mesh = self.mesh
        curves, segments = [np.empty((0, 3))], [np.empty((0, 3), np.int64)]
        for loop in loops:
            points = mesh.points[loop]
            # A boundary is ragged at the scale of its own edges, however fine the new ones are.
            roughness = np.quantile(compute_lengths(points - np.roll(points, 1, axis=0)), 0.75)
            boundary = fit_boundary_curve(
                points, mesh.normals[loop], np.clip(roughness, self._edge_length, 2 * self._edge_length)
            )
            indices = sum(map(len, curves)) + np.arange(len(boundary.curve))
            curves.append(boundary.curve)
            segments.append(np.stack([indices, np.roll(indices, -1), np.roll(indices, -1)], axis=1))
            mesh.closest_faces[loop, 1] = indices[boundary.samples]
            mesh.kinds[loop] = BOUNDARY
            mesh.kinds[loop[boundary.corners]] = CORNER
            # Ideally three faces meet at a boundary vertex, and one fewer for each 60° of turning angle.
            mesh.valence_deviation[loop] += 1
            mesh.valence_deviation[loop[boundary.corners]] += np.round(
                boundary.corner_angles / (np.pi / 3)
            ).astype(np.int64)
        return np.concatenate(curves), np.concatenate(segments)

    def _split_long_edges(self) -> None:
        while True:
            if self._free_vertex == len(self.mesh.points):
                self._compact_arrays()
                if self._free_vertex > self._max_vertex_count + 1000:  # spikes can feed each other's splits
                    raise UnsoundError("The surface is too irregular to remesh.")
            splits = split_edges(
                self.mesh, _MAX_EDGE_RATIO * self._edge_length, self._free_vertex, self._free_edge
            )
            if splits == 0:
                return
            self._free_vertex += splits
            self._free_edge += 6 * splits

    def _compact_arrays(self) -> None:
        """Remove deleted elements, and reserve free slots at the end for splits."""
        old = self.mesh
        is_vertex, is_edge = old.kinds != UNUSED, old.starts != REMOVED
        vertex_indices, edge_indices = np.cumsum(is_vertex) - 1, np.cumsum(is_edge) - 1
        self._free_vertex, self._free_edge = int(is_vertex.sum()), int(is_edge.sum())
        spare_count = self._free_vertex // 3 + 16

        def compact_vertex_array(values: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [values[is_vertex], np.full((spare_count, *values.shape[1:]), UNUSED, values.dtype)]
            )

        def pad_edge_array(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, np.full(6 * spare_count, REMOVED)])

        self.mesh = EditableMesh(
            starts=pad_edge_array(vertex_indices[old.starts[is_edge]]),
            twins=pad_edge_array(edge_indices[old.twins[is_edge]]),
            points=compact_vertex_array(old.points),
            normals=compact_vertex_array(old.normals),
            kinds=compact_vertex_array(old.kinds),
            outgoing=compact_vertex_array(edge_indices[old.outgoing]),
            valence_deviation=compact_vertex_array(old.valence_deviation),
            closest_faces=compact_vertex_array(old.closest_faces),
        )


class BoundaryCurve(NamedTuple):
    curve: np.ndarray  # (k, 3) closed polyline, finely sampled
    samples: np.ndarray  # (n,) index into `curve` of each boundary vertex
    corners: np.ndarray  # (c,) indices of the boundary vertices that are corners
    corner_angles: np.ndarray  # (c,) turning angles in radians, positive at convex corners


def fit_boundary_curve(points: np.ndarray, normals: np.ndarray, scale: float) -> BoundaryCurve:
    """Fit a curve to the boundary loop `points` (n, 3), removing noise up to the length `scale`."""
    arcs = np.append(0, np.cumsum(compute_lengths(np.roll(points, -1, axis=0) - points)))
    arcs, length = arcs[:-1], max(arcs[-1], 1e-12)
    count = max(round(_SAMPLE_DENSITY * length / scale), 8 * _CORNER_RADIUS)
    steps = np.arange(count) * length / count

    def resample_values(values: np.ndarray, arc_positions: np.ndarray) -> np.ndarray:
        return np.stack([np.interp(arc_positions, arcs, axis, period=length) for axis in values.T], axis=1)

    curve = resample_values(points, steps)
    surface_normals = normalize_vectors(
        gaussian_filter1d(resample_values(normals, steps), 1.5, axis=0, mode="wrap")
    )
    samples = np.round(arcs * count / length).astype(np.int64) % count

    corners, angles = [], []
    for sample, angle in _find_corners(curve, surface_normals):
        offsets = np.abs((arcs * count / length - sample + count / 2) % count - count / 2)
        if offsets.min() <= _SAMPLE_DENSITY / 2:
            # The corner is the nearby vertex that is farthest from the chord.
            nearby = np.flatnonzero(offsets <= _SAMPLE_DENSITY / 2)
            before, after = curve[sample - _CORNER_RADIUS], curve[(sample + _CORNER_RADIUS) % count]
            corners.append(
                nearby[np.argmax(compute_lengths(np.cross(points[nearby] - before, after - before)))]
            )
            angles.append(angle)
    corner_indices = np.array(corners, np.int64)
    curve[samples[corner_indices]] = points[corner_indices]
    return BoundaryCurve(
        _smooth_tangentially(curve, surface_normals, np.unique(samples[corner_indices])),
        samples,
        corner_indices,
        np.array(angles),
    )


def _compute_turning_angles(curve: np.ndarray, surface_normals: np.ndarray, radius: int) -> np.ndarray:
    """Return signed turning angles about the surface normal, to which folds do not contribute."""
    before, after = curve - np.roll(curve, radius, axis=0), np.roll(curve, -radius, axis=0) - curve
    before, after = (
        chord - surface_normals * (chord * surface_normals).sum(axis=1, keepdims=True)
        for chord in (before, after)
    )
    return np.arctan2((np.cross(before, after) * surface_normals).sum(axis=1), (before * after).sum(axis=1))


def _find_corners(curve: np.ndarray, surface_normals: np.ndarray) -> list[tuple[int, float]]:
    near, far = (
        _compute_turning_angles(curve, surface_normals, _CORNER_RADIUS),
        _compute_turning_angles(curve, surface_normals, 2 * _CORNER_RADIUS),
    )
    sharpness = np.abs(near)
    # A notch turns and turns back, so its angle vanishes at the larger radius.
    far_angles = far * np.sign(near)
    candidates = np.flatnonzero(
        (sharpness > _MIN_CORNER_ANGLE)
        & (far_angles > 0.75 * _MIN_CORNER_ANGLE)
        & (sharpness > _MIN_CORNER_CONCENTRATION * far_angles)
    )
    is_suppressed = np.zeros(len(curve), bool)
    corners = []
    for sample in candidates[np.argsort(-sharpness[candidates], kind="stable")].tolist():
        if not is_suppressed[sample]:
            corners.append((sample, float(near[sample])))
        is_suppressed[(sample + np.arange(-3, 4)) % len(curve)] = True
    return corners


def _smooth_tangentially(curve: np.ndarray, surface_normals: np.ndarray, corners: np.ndarray) -> np.ndarray:
    if len(corners) == 0:
        smooth = _filter_polyline(curve, closed=True)
    else:
        smooth = curve.copy()
        for start, end in zip(corners, [*corners[1:], corners[0] + len(curve)], strict=True):
            span = np.arange(start, end + 1) % len(curve)
            smooth[span] = _filter_polyline(curve[span], closed=False)
    # Moving along the normal as well would flatten the folds that reach the hem.
    shift = smooth - curve
    return smooth - surface_normals * (shift * surface_normals).sum(axis=1, keepdims=True)


def _filter_polyline(points: np.ndarray, closed: bool) -> np.ndarray:
    """Return `points` filtered by a twice-applied Gaussian, which avoids shrinkage. Open ends stay fixed."""
    margin = 0 if closed else round(8 * _SMOOTHING_SIGMA)
    padded = np.pad(points, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    blurred = gaussian_filter1d(padded, _SMOOTHING_SIGMA, axis=0, mode="wrap")
    restored = blurred + gaussian_filter1d(padded - blurred, _SMOOTHING_SIGMA, axis=0, mode="wrap")
    return restored[margin : margin + len(points)]
