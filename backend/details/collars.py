"""Collars, lapels and the lowered hood."""

from collections.abc import Set

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.details.builder import SPACING, DetailBuilder
from backend.details.edges import Opening
from backend.details.surface import Samples, Surface, resample_path
from backend.geometry.mesh import normalize_vectors, smoothstep
from backend.materials.material import MaterialIndex
from backend.materials.style import NECK_DETAILS
from backend.patterns.pattern import compute_arc_lengths

_NECK_AXIS = np.array([0.0, 0.0, 0.02])
_OPEN_COLLAR_HEIGHT = 1.41  # the collar of an open front or a deep neckline ends at this height
_MAX_NECKLINE_HEIGHT = 1.56
_STANDING_ROW_COUNT = 4
_FRONT_GAP = 0.005
_UP = np.array([0.0, 1.0, 0.0])
_POINT_LENGTHS = {"collar": 0.042, "polo_collar": 0.028}
_SHAWL_END_HEIGHT = 1.15


def add_neck_detail(builder: DetailBuilder, openings: list[Opening], details: Set[str]) -> None:
    name = min(details & NECK_DETAILS, default=None)
    if name is None or (path := _find_collar_path(openings, name)) is None:
        return
    surface, lengths = builder.surface, compute_arc_lengths(path)
    from_end = np.minimum(lengths, lengths[-1] - lengths)[:, None]
    outwards, base = normalize_vectors((path - _NECK_AXIS) * (1, 0, 1)), surface.project_points(path)
    if name == "hood_down":
        rows = _build_hood(surface, path, from_end)
    elif name == "stand_collar":
        rows = _build_stand(path, from_end, outwards)
    elif name in ("peter_pan_collar", "shawl_lapels"):
        roundness = np.sqrt(1 - np.clip(1 - from_end.T / 0.04, 0, 1) ** 2)
        taper = np.sin(np.pi / 2 * np.minimum(from_end.T / 0.13, 1))
        _add_flat_collar(builder, path, 0.002 + 0.055 * (taper if name == "shawl_lapels" else roundness))
        return
    else:
        rows = _build_folded_collar(surface, base, from_end, outwards, _POINT_LENGTHS[name])
    material = MaterialIndex.RIBBING if name == "polo_collar" else MaterialIndex.COLLAR
    points = np.stack(rows)
    # Rows that lie on the cloth follow the faces under them, which fitting may have raised.
    anchors = np.vstack(
        [
            np.tile(base.faces, (_STANDING_ROW_COUNT, 1)),
            surface.project_points(points[_STANDING_ROW_COUNT:]).faces,
        ]
    )
    builder.add_grid(anchors, points, material)
    supports = base.faces[[len(path) // 8, len(path) // 2, -len(path) // 8]]
    builder.stiffen_last_grid(len(rows), surface.mesh.faces[supports, 0])


def _build_folded_collar(
    surface: Surface, base: Samples, from_end: np.ndarray, outwards: np.ndarray, point_length: float
) -> list[np.ndarray]:
    """Return the rows of a collar that stands at the back, rolls over, and ends in points on the chest."""
    path, standing = base.points, smoothstep(from_end / 0.1)
    spread = np.sign(path[:, :1]) * (0.6, 0, 0) * (1 - smoothstep(from_end / 0.14))
    directions = normalize_vectors(outwards * (0.35 + 0.65 * standing) + (0, -0.7, 0) + spread)
    widths = 0.026 + point_length * np.clip(1 - from_end / 0.1, 0, 1) ** 1.5
    fall = surface.project_points(path + directions * widths)
    edge = gaussian_filter1d(fall.lift_points(0.006), 1.2, axis=0, mode="nearest")
    roll = path + (0.008 + 0.02 * standing) * _UP - 0.004 * standing * outwards
    shoulder = roll + 0.005 * outwards
    middle = (shoulder + edge) / 2 + 0.004 * fall.normals
    crest = [roll - 0.003 * _UP, roll + 0.002 * outwards + 0.001 * _UP, shoulder - 0.001 * _UP]
    underside = [edge - 0.002 * fall.normals, middle - 0.003 * fall.normals]
    return [path, *crest, middle, edge, *underside]


def _build_stand(path: np.ndarray, from_end: np.ndarray, outwards: np.ndarray) -> list[np.ndarray]:
    rise = (0.016 + 0.016 * smoothstep(from_end / 0.025)) * (_UP - 0.15 * outwards)
    profile = ((0, -0.001), (0.9, -0.001), (1, 0.001), (0.9, 0.003), (0.5, 0.0035), (-0.1, 0.004))
    return [path + fraction * rise + offset * outwards for fraction, offset in profile]


def _add_flat_collar(builder: DetailBuilder, path: np.ndarray, widths: np.ndarray) -> None:
    """Add a collar that lies on the cloth, with `widths` (1, n) along `path`."""
    fractions = np.array([[0], [0], [0.1], [0.3], [0.5], [0.7], [0.95], [1], [0.97]])
    heights = np.array([[0], [0.004], [0.006], [0.0065], [0.006], [0.0055], [0.005], [0.004], [0]])
    samples = builder.surface.offset_path(path, widths * fractions)
    points = gaussian_filter1d(samples.lift_points(heights), 0.8, axis=1, mode="nearest")
    builder.add_grid(samples.faces, points, MaterialIndex.COLLAR)


def _build_hood(surface: Surface, path: np.ndarray, from_end: np.ndarray) -> list[np.ndarray]:
    """Return the rows of a hood that lies on the shoulders and ends in a point on the back."""
    backness = from_end / from_end.max()
    lengths = 0.02 + 0.05 * smoothstep(3 * backness) + 0.17 * np.clip(2 * backness - 1, 0, 1) ** 1.3
    depths = 0.008 + 0.03 * smoothstep(2.5 * backness) + 0.012 * backness
    # The lining sinks between the neckline and the rim; the outer face then slopes down to the point.
    profile = (0, 0.45, 0.4, 0.35, 0.75, 1.05, 1.1, 0.95, 0.85, 0.7, 0.45, 0)
    rows, samples = [], surface.project_points(path)
    for index, height in enumerate(profile):
        folds = 1 + 0.12 * np.sin(16 * backness + 0.9 * index)
        rows.append(samples.points + height * depths * folds * normalize_vectors(samples.normals + 0.3 * _UP))
        outwards = normalize_vectors((samples.points - _NECK_AXIS) * (1, 0, 1))
        directions = outwards * (1 - 1.2 * backness * (index > 3)) - 0.8 * _UP - (0, 0, 0.6) * backness
        directions -= samples.normals * (directions * samples.normals).sum(axis=1, keepdims=True)
        steps = normalize_vectors(directions) * lengths / (len(profile) - 1)
        samples = surface.project_points(gaussian_filter1d(samples.points + steps, 1, axis=0, mode="nearest"))
    return rows


def _find_collar_path(openings: list[Opening], name: str) -> np.ndarray | None:
    """Return the smoothed neckline from one side of the front to the other, or None if there is none."""
    for kind, loop in openings:
        loop = resample_path(loop, SPACING / 4)
        x, y, z = loop[:-1].T
        if kind in ("neck", "front") and _OPEN_COLLAR_HEIGHT < y.max() < _MAX_NECKLINE_HEIGHT:
            is_open = kind == "front" or (name in _POINT_LENGTHS and y.min() < _OPEN_COLLAR_HEIGHT - 0.04)
            start = y.argmin() if is_open else np.where(z > np.median(z), np.abs(x), 1).argmin()
            path = np.roll(loop[:-1], -start, axis=0)
            is_kept = (
                path[:, 1] > (_SHAWL_END_HEIGHT if name == "shawl_lapels" else _OPEN_COLLAR_HEIGHT)
                if is_open
                else (np.abs(path[:, 0]) > _FRONT_GAP) | (path[:, 2] < np.median(z))
            )
            if is_kept.sum() > 40:
                return resample_path(gaussian_filter1d(path[is_kept], 4, axis=0, mode="nearest"), SPACING)
    return None


def add_lapels(builder: DetailBuilder) -> None:
    for is_left, sign in ((True, 1), (False, -1)):
        if panel := builder.surface.find_panel("bodice", True, is_left):
            heights = panel.top - np.linspace(0.36, 0.125, 12)
            edge = np.column_stack([[panel.measure_span(height)[0] for height in heights], heights])
            outer = edge[-1] + [(sign * 0.035, -0.025), (sign * 0.075, -0.018)]
            builder.add_patch("lapel", panel, np.vstack([edge, outer]), 0.004, MaterialIndex.COLLAR)
