"""Measurements of a garment on the mannequin, from its triangles alone."""

import numpy as np
import shapely

from backend.body.landmarks import FEMALE, NECK_HEIGHT
from backend.body.mannequin import load_mannequin
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import find_boundary_edges, find_boundary_loops
from training.synthetic.sleeves import get_arm_frame

_BAND = 0.05  # metres over which a girth is averaged
_SKIN_POINT_COUNT, _CLOTH_POINT_COUNT = 500, 20_000
_MAX_DISTANCE = 0.15
_MIN_SLEEVE_REACH = 0.09


def measure_edges(mesh: Mesh) -> dict[str, float]:
    """Return the hem's height, the neckline's depth, and the cuff's distance from the shoulder or 0."""
    along, across = _to_arm_coordinates(mesh.vertices)
    cuffs = [loop for loop in find_boundary_loops(mesh) if _is_cuff(mesh.vertices[loop])]
    is_on_sleeve = (
        (across < 0.22) & (along > _MIN_SLEEVE_REACH) & (np.abs(mesh.vertices[:, 0]) > 0.27) & bool(cuffs)
    )
    x, y, z = mesh.vertices[~is_on_sleeve].T
    return {
        "hem": float(y.min()),
        "cuff": float(np.mean([along[loop].mean() for loop in cuffs] or 0)),
        "neckline": NECK_HEIGHT - float(y[(np.abs(x) < 0.008) & (z > 0.05)].max(initial=0)),
    }


def compute_features(mesh: Mesh) -> np.ndarray:
    """Return the sizes of bands of cloth, and the distances from the skin to the cloth and to its edges."""
    rng = np.random.default_rng(0)
    body = load_mannequin().mesh
    skin = sample_surface_points(body, _SKIN_POINT_COUNT, rng)
    neck = sample_surface_points(body, 20 * _SKIN_POINT_COUNT, rng)
    skin = np.vstack([skin, neck[np.abs(neck[:, 1] - 1.36) < 0.14][:_SKIN_POINT_COUNT]])
    queries = ClosestPointQuery(*mesh), ClosestPointQuery(mesh.vertices, find_boundary_edges(mesh))
    distances = [query(skin)[0].clip(max=_MAX_DISTANCE) for query in queries]

    points = sample_surface_points(mesh, _CLOTH_POINT_COUNT, rng)
    area_per_point = compute_face_areas(mesh).sum() / len(points)
    along, across = _to_arm_coordinates(points)
    is_on_sleeve = (np.abs(points[:, 0]) > 0.21) & (across < 0.2)
    edges, trunk = measure_edges(mesh), points[~is_on_sleeve]
    hem_levels = edges["hem"] + 0.04 + np.linspace(0, 0.85, 8) * (1.1 - edges["hem"])
    bands = [
        trunk[np.abs(trunk[:, 1] - level) < _BAND / 2][:, [0, 2]]
        for level in (*np.arange(0.1, 1.7, _BAND), *hem_levels)
    ]
    sleeve = np.column_stack([across, points[:, 2]])[is_on_sleeve]
    positions = (*np.arange(0.05, 0.56, _BAND), *(edges["cuff"] - np.arange(0.02, 0.2, _BAND)))
    bands += [sleeve[np.abs(along[is_on_sleeve] - position) < _BAND / 2] for position in positions]
    sections = [_measure_section(band, area_per_point) for band in bands]
    return np.concatenate([[len(find_boundary_loops(mesh)), *edges.values()], *distances, *sections])


def _measure_section(points: np.ndarray, area_per_point: float) -> np.ndarray:
    """Return the girths with and without folds, their ratio, and the bounds of `points` (n, 2)."""
    if len(points) < 10:
        return np.zeros(7)
    girth, hull = len(points) * area_per_point / _BAND, shapely.multipoints(points).convex_hull.length
    return np.array([girth, hull, girth / hull, *points.min(axis=0), *points.max(axis=0)])


def _to_arm_coordinates(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance of `points` along the nearer arm from its shoulder, and from its axis."""
    shoulder, axis, _ = get_arm_frame(FEMALE)
    offsets = np.column_stack([np.abs(points[:, 0]), points[:, 1:]]) - shoulder
    return offsets @ axis, np.linalg.norm(np.cross(offsets, axis), axis=1)


def _is_cuff(loop: np.ndarray) -> bool:
    return bool(abs(loop[:, 0].mean()) > 0.2 and loop[:, 1].mean() > 0.85)
