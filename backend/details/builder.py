"""The primitives that details are made of. Lengths are in metres on the mannequin."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from backend.details.surface import PanelMap, Samples, Surface, resample_path
from backend.garment.asset import Details
from backend.garment.binding import bind_points, evaluate_binding
from backend.geometry.mesh import normalize_vectors, triangulate_grid
from backend.materials.material import MaterialIndex
from backend.patterns.pattern import compute_arc_lengths
from backend.patterns.triangulation import triangulate_outline

Profile = Sequence[
    tuple[float, float]
]  # distance to the left of a path, or radius; and height above the cloth

SPACING = 0.006
_STITCH_PITCH, _STITCH_WIDTH, _STITCH_HEIGHT = 0.005, 0.0009, 0.0006


class DetailBuilder:
    def __init__(self, surface: Surface, has_stitching: bool) -> None:
        self.surface = surface
        self._has_stitching = has_stitching
        self._parts: list[Details] = []
        self._sheets: list[np.ndarray] = []
        self._patches: list[tuple[str, np.ndarray]] = []
        self._vertex_count = 0

    def build_details(self) -> Details | None:
        if not self._parts:
            return None
        arrays = (np.concatenate([part[index] for part in self._parts]) for index in range(5))
        return Details(*arrays)._replace(sheets=tuple(self._sheets), patches=tuple(self._patches))  # type: ignore[arg-type]

    def add_triangles(
        self,
        anchors: np.ndarray,
        points: np.ndarray,
        faces: np.ndarray,
        uvs: np.ndarray,
        material: MaterialIndex,
    ) -> None:
        shape = points.shape[:-1]
        anchors, uvs = (
            np.broadcast_to(anchors, shape).ravel(),
            np.broadcast_to(uvs, (*shape, 2)).reshape(-1, 2),
        )
        offsets = self.surface.compute_offsets(anchors, points.reshape(-1, 3))
        corners, materials = self.surface.mesh.faces[anchors], np.full(len(faces), material)
        self._parts.append(Details(corners, offsets, faces + self._vertex_count, uvs, materials))
        self._vertex_count += len(anchors)

    def add_grid(
        self, anchors: np.ndarray, points: np.ndarray, material: MaterialIndex, uvs: np.ndarray | None = None
    ) -> None:
        """Add `points` (..., rows, columns, 3) as quads. Without `uvs`, the grain runs across the rows."""
        if uvs is None:
            steps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=-1)
            uvs = np.stack(
                np.broadcast_arrays(compute_arc_lengths(points[len(points) // 2]), steps.cumsum(axis=0)),
                axis=-1,
            )
            uvs /= self.surface.uv_size
        self.add_triangles(anchors, points, triangulate_grid(points.shape[:-1]), uvs, material)

    def add_overlay(self, samples: Samples, heights: np.ndarray) -> None:
        """Add a grid that continues the print of the cloth under it, without the faces that cross a seam."""
        faces = triangulate_grid(samples.faces.shape)
        is_continuous = (
            np.ptp(samples.uvs.reshape(-1, 2)[faces], axis=1).max(axis=1) * self.surface.uv_size < 0.02
        )
        points = samples.lift_points(heights)
        self.add_triangles(samples.faces, points, faces[is_continuous], samples.uvs, MaterialIndex.CLOTH)

    def stiffen_last_grid(self, row_count: int, corners: np.ndarray) -> None:
        """Smooth the rows of the last grid on the fitted garment, and bind it to the one triangle `corners`.

        A detail that stands far from the cloth would amplify the tilt of each small face.
        """
        grid, mesh = self._parts[-1], self.surface.fitted_mesh
        rows = evaluate_binding(mesh, grid.anchors, grid.offsets).reshape(row_count, -1, 3)
        # An odd reflection keeps both ends in position.
        rows = np.pad(rows, ((0, 0), (12, 12), (0, 0)), "reflect", reflect_type="odd")
        points = gaussian_filter1d(rows, 3, axis=1)[:, 12:-12].reshape(-1, 3)
        self._sheets.append(
            np.arange(self._vertex_count - len(points), self._vertex_count).reshape(row_count, -1)
        )
        anchors = np.tile(corners, (len(points), 1))
        self._parts[-1] = grid._replace(anchors=anchors, offsets=bind_points(mesh, anchors, points))

    def add_band(self, path: np.ndarray, profile: Profile, material: MaterialIndex) -> None:
        """Sweep `profile` along `path`, on the cloth."""
        distances, heights = np.array(profile).T[..., None]
        samples = self.surface.offset_path(resample_path(path, SPACING), distances)
        self.add_grid(samples.faces, samples.lift_points(heights), material)

    def add_dashes(
        self,
        path: np.ndarray,
        distance: float,
        height: float,
        pitch: float,
        width: float,
        material: MaterialIndex,
    ) -> None:
        """Add separate quads, one for each `pitch` of the curve at `distance` to the left of `path`."""
        curve = self.surface.offset_path(resample_path(path, SPACING), np.array([[distance]])).points[0]
        knots = resample_path(curve, pitch)
        steps = np.diff(knots, axis=0)
        ends = self.surface.project_points(np.stack([knots[:-1], knots[:-1] + 0.72 * steps], axis=1))
        lefts = width / 2 * normalize_vectors(np.cross(ends.normals, steps[:, None]))
        points = ends.lift_points(height)
        self.add_grid(
            ends.faces[:, None], np.stack([points - lefts, points + lefts], axis=1), material, np.zeros(2)
        )

    def add_stitches(self, path: np.ndarray, distance: float = 0.0, height: float = 0.0) -> None:
        if self._has_stitching:
            self.add_dashes(
                path, distance, height + _STITCH_HEIGHT, _STITCH_PITCH, _STITCH_WIDTH, MaterialIndex.THREAD
            )

    def add_patch(
        self,
        name: str,
        panel: PanelMap,
        outline: np.ndarray,
        height: float = 0.002,
        material: MaterialIndex = MaterialIndex.CLOTH,
    ) -> None:
        """Add a raised, stitched piece of cloth with `outline` (n, 2) in the pattern coordinates of
        `panel`.
        """
        self._patches.append((name, outline))
        shape = shapely.orient_polygons(shapely.Polygon(outline))
        ring = shapely.get_coordinates(shape.exterior.segmentize(SPACING))
        points, faces = triangulate_outline(ring[:-1], SPACING)
        samples = panel.locate_points(points)
        self.add_triangles(samples.faces, samples.lift_points(height), faces, samples.uvs, material)
        rim = panel.locate_points(ring)
        self.add_grid(rim.faces, rim.lift_points(np.array([[0], [height]])), material, rim.uvs)
        self.add_band(rim.points, [(-0.0012, 0.0004), (0, 0.0004)], MaterialIndex.GROOVE)
        self.add_stitches(rim.points, 0.003, height)

    def add_buttons(self, centres: Samples, radius: float, height: float, material: MaterialIndex) -> None:
        """Add a rimmed disc at each of `centres` (n,), with its underside `height` above the cloth."""
        radii, heights = np.array([(1, 0), (1, 0.3), (0.85, 0.4), (0.7, 0.28), (0, 0.25)]).T * radius
        normals = centres.normals[:, None, None]
        rights = normalize_vectors(np.cross((0, 1, 0), normals))
        angles = np.linspace(0, 2 * np.pi, 13)[:, None]
        ring = np.cos(angles) * rights + np.sin(angles) * np.cross(normals, rights)
        points = (
            centres.points[:, None, None]
            + radii[:, None, None] * ring
            + (height + heights[:, None, None]) * normals
        )
        self.add_grid(centres.faces[:, None, None], points, material, np.zeros(2))

    def add_tube(
        self,
        anchors: np.ndarray,
        path: np.ndarray,
        normals: np.ndarray,
        radius: float,
        material: MaterialIndex,
    ) -> None:
        lefts = normalize_vectors(np.cross(normals, np.gradient(path, axis=0)))
        angles = np.linspace(0, 2 * np.pi, 7)[:, None, None]
        self.add_grid(anchors, path + radius * (np.sin(angles) * normals - np.cos(angles) * lefts), material)


def build_rectangle(centre: float, top: float, width: float, height: float, tip: float = 0.0) -> np.ndarray:
    """Return the outline of a rectangle whose lower edge has a point of depth `tip`."""
    corners = [(-0.5, 0), (-0.5, -height), (0, -height - tip), (0.5, -height), (0.5, 0)]
    return np.array(corners) * (width, 1) + (centre, top)
