"""Reconstruction of a mesh, normals and a denser cloud from points."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from backend.geometry.mesh import Mesh, normalize_vectors
from backend.geometry.sampling import is_valid_point, sample_surface_points
from backend.geometry.topology import compute_vertex_normals, find_boundary_loops, label_components
from backend.limits import MAX_POINTS, check_range
from backend.progress import ProgressCallback, run_with_heartbeat, scale_progress
from backend.scan.fields import ScanField
from backend.scan.optimization import fit_field
from backend.scan.options import ScanOptions
from backend.scan.preprocessing import Cloud, prepare_cloud
from backend.scan.trimming import mesh_scan


@dataclass(frozen=True)
class Scan:
    """A reconstruction, in the frame and units of its input."""

    mesh: Mesh
    normals: np.ndarray  # (n, 3) in the input's order, oriented like the mesh; NaN for invalid points
    spacing: float  # median distance between neighbouring points
    strays: int  # number of outliers that were excluded
    _cloud: Cloud
    _field: ScanField

    def upsample(self, count: int, seed: int = 0) -> np.ndarray:
        """Return (count, 3) points sampled on the mesh and projected onto the field's zero level set."""
        check_range("count", count, 1, MAX_POINTS)
        mesh = Mesh(self._cloud.to_local(self.mesh.vertices), self.mesh.faces)
        return self._cloud.to_world(
            self._field.project_points(sample_surface_points(mesh, count, np.random.default_rng(seed)))
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable counts."""
        return {
            "points": len(self.normals),
            "strays": self.strays,
            "spacing": self.spacing,
            "vertices": len(self.mesh.vertices),
            "faces": len(self.mesh.faces),
            "pieces": int(label_components(self.mesh).max()) + 1,
            "openings": len(find_boundary_loops(self.mesh)),
        }


def reconstruct(
    points: np.ndarray, options: ScanOptions | None = None, progress: ProgressCallback | None = None
) -> Scan:
    """Return the open surface through unoriented `points` (n, 3), deterministically."""
    function = partial(_reconstruct, np.asarray(points, np.float64), options or ScanOptions())
    return run_with_heartbeat(function, progress)


def _reconstruct(points: np.ndarray, options: ScanOptions, report: ProgressCallback) -> Scan:
    report("cleaning", 0.0)
    cloud = prepare_cloud(points)
    field = fit_field(cloud, options, scale_progress(partial(report, "fitting"), 0.05, 0.7))
    mesh = mesh_scan(field, cloud.cell, scale_progress(partial(report, "meshing"), 0.7, 0.97))
    report("meshing", 0.97)
    normals = np.full(points.shape, np.nan)
    usable = is_valid_point(points)
    normals[usable] = _compute_normals(field, mesh, cloud.to_local(points[usable]))
    report("meshing", 1.0)
    world_mesh = Mesh(cloud.to_world(mesh.vertices), mesh.faces)
    return Scan(world_mesh, normals, cloud.spacing * cloud.scale, cloud.outlier_count, cloud, field)


def _compute_normals(field: ScanField, mesh: Mesh, points: np.ndarray) -> np.ndarray:
    points = points.clip(*field.bounds)  # an outlier can exceed the range of single precision
    gradients = normalize_vectors(field(points)[:, 1:])
    facing = compute_vertex_normals(mesh)[KDTree(mesh.vertices, balanced_tree=False).query(points)[1]]
    return gradients * np.where(np.einsum("ni,ni->n", gradients, facing) < 0, -1, 1)[:, None]
