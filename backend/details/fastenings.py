"""Plackets, zips, flies, belts and drawstrings."""

import numpy as np
import shapely

from backend.details.builder import SPACING, DetailBuilder
from backend.details.edges import BAND_HEIGHT, WAISTBAND_WIDTH, Opening
from backend.details.surface import Surface, resample_path
from backend.geometry.mesh import normalize_vectors
from backend.materials.material import MaterialIndex
from backend.materials.style import Style
from backend.patterns.slots import PARTS

_WAIST_HEIGHT = 1.07
_BELT_WIDTH, _BELT_HEIGHT = 0.026, 0.0045
_UP = np.array([0.0, 1.0, 0.0])


def add_front_fastening(builder: DetailBuilder, style: Style, is_open: bool) -> None:
    """Add buttons or a zip down the centre front or, if `is_open`, along the front edges."""
    surface, part = builder.surface, "bodice" if builder.surface.find_panel("bodice", True) else "skirt"
    panel, halves = (
        surface.find_panel(part, True),
        [surface.find_panel(part, True, side) for side in (True, False)],
    )
    if not (panel and halves[0] and halves[1]):
        return
    centre_line = _find_front_edge(halves[0].points, is_open)
    if "zip" in style.details:
        for half in halves if is_open else halves[:1]:
            assert half
            path = half.locate_points(_find_front_edge(half.points, is_open)).points
            builder.add_band(path, [(-0.007, 0.0016), (0, 0.0016), (0.007, 0.0016)], MaterialIndex.GROOVE)
            builder.add_dashes(path, 0, 0.0024, 0.003, 0.006, MaterialIndex.METAL)
        pull = panel.locate_points(centre_line[0] - np.linspace((0, 0.01), (0, 0.04), 4))
        builder.add_tube(pull.faces, pull.lift_points(0.005), pull.normals, 0.0028, MaterialIndex.METAL)
    elif style.details & {"buttons", "double_breasted", "half_placket"}:
        has_lapels = bool(style.details & {"lapels", "shawl_lapels"})
        is_half = "half_placket" in style.details
        centre_line = centre_line[centre_line[:, 1] > centre_line[0, 1] - 0.14] if is_half else centre_line
        if not is_open and has_lapels:
            overlap = centre_line - (0.06 if "double_breasted" in style.details else 0.016, 0)
            overlap[0] = centre_line[0]
            builder.add_patch(
                "overlap", panel, np.vstack([overlap, centre_line[:0:-1] + (0.004, 0)]), BAND_HEIGHT
            )
        elif not is_open:
            builder.add_patch(
                "placket",
                panel,
                np.vstack([centre_line[[0, -1]] - (0.014, 0), centre_line[[-1, 0]] + (0.014, 0)]),
                BAND_HEIGHT,
            )
        top = centre_line[0, 1] - (0.22 if has_lapels and is_open else 0.03)
        heights = np.arange(
            top, centre_line[-1, 1] + (0.02 if is_half else 0.05), -0.04 if is_half else -0.085
        )
        heights = heights[: 4 if is_open else 3 if has_lapels else None]
        columns = [0.02 if is_open else 0.0] if "double_breasted" not in style.details else [0.04, -0.04]
        material = MaterialIndex.METAL if style.fabric == "denim" else MaterialIndex.BUTTON
        for column in columns if len(heights) else ():
            edge = _find_front_edge(halves[1].points, is_open) if column < 0 else centre_line
            across = np.interp(heights, edge[::-1, 1], edge[::-1, 0]) + column
            builder.add_buttons(
                panel.locate_points(np.column_stack([across, heights])),
                0.01 if is_open or has_lapels else 0.0058,
                BAND_HEIGHT,
                material,
            )


def add_wrap_edge(builder: DetailBuilder, point: np.ndarray) -> None:
    """Continue the edge of the upper front, from the `point` (3,) of a surplice neckline to the waist."""
    line = np.linspace(point, (-0.1, _WAIST_HEIGHT + 0.03, point[2]), 40)
    path = builder.surface.project_points(line).points
    builder.add_band(path, [(-0.0012, 0.0004), (0, 0.0004)], MaterialIndex.GROOVE)
    builder.add_band(path, [(0, 0), (0, 0.0025), (0.008, 0.0022), (0.02, 0)], MaterialIndex.COLLAR)
    builder.add_stitches(path, 0.008, 0.0022)


def _find_front_edge(points: np.ndarray, is_open: bool) -> np.ndarray:
    """Return the pattern coordinates of a front quarter's inner edge, from top to bottom."""
    across = np.abs(points[:, 0])
    top = points[across < across.min() + (0.035 if is_open else 0.008), 1].max()
    heights = np.linspace(top, points[across < 0.1, 1].min(), 60)
    inner = [np.where(np.abs(points[:, 1] - height) < 0.012, across, 1).argmin() for height in heights]
    line = np.polynomial.Polynomial.fit(heights, points[inner, 0], 1)
    return np.column_stack([line(heights), heights])


def add_fly(builder: DetailBuilder, waist: Opening) -> None:
    """Add a fly, its button and belt loops to trousers."""
    surface = builder.surface
    if not (panel := surface.find_panel("leg", True, True)):
        return
    top = panel.top - WAISTBAND_WIDTH
    start, end = panel.measure_span(top)[0], panel.measure_span(top - 0.12)[0]
    curve = np.array(
        [(start + 0.032, top), (end + 0.032, top - 0.09), (end + 0.022, top - 0.112), (end, top - 0.125)]
    )
    for distance in (0, 0.005):
        builder.add_stitches(panel.locate_points(resample_path(curve, SPACING)).points, distance)
    path = resample_path(waist.path, SPACING)[:-1]
    path = np.roll(path, -np.where(path[:, 2] > path[:, 2].mean(), np.abs(path[:, 0]), 1).argmin(), axis=0)
    rungs = surface.offset_path(path, np.linspace(0.002, WAISTBAND_WIDTH + 0.01, 5)[:, None]).points
    builder.add_buttons(
        surface.project_points(rungs[1:3, :1].mean(axis=0)), 0.008, BAND_HEIGHT, MaterialIndex.METAL
    )
    for fraction in (0.1, 0.29, 0.5, 0.71, 0.9):
        rung = rungs[:, round(fraction * len(path))]
        samples = surface.offset_path(rung, np.array([[-0.006], [-0.005], [0.005], [0.006]]))
        heights = np.outer((0.3, 1, 1, 0.3), (0.003, 0.0065, 0.0065, 0.0065, 0.001))
        builder.add_grid(samples.faces, samples.lift_points(heights), MaterialIndex.CLOTH)
        for distance in (-0.003, 0.003):
            builder.add_stitches(rung[1:-1], distance, 0.0065)


def add_waist_band(
    builder: DetailBuilder, waist: Opening | None, width: float, material: MaterialIndex
) -> tuple[np.ndarray, np.ndarray] | None:
    """Add a band on the waistband if there is one, else around the waist. Return its front face and point."""
    surface = builder.surface
    if waist:
        path = resample_path(waist.path, SPACING)
        ring = surface.offset_path(path, np.array([[max(WAISTBAND_WIDTH, width) / 2]])).points[0]
    elif (ring := _find_waist_ring(surface)) is None:
        return None
    samples = surface.project_points(ring)
    outwards = normalize_vectors((ring - ring.mean(axis=0)) * (1, 0, 1))
    # Each edge follows the slope of the cloth, but never sinks into a fold that the ring bridges.
    rows = ring + np.array([0.5, 0, -0.5])[:, None, None] * width * _UP
    depths = ((surface.project_points(rows).points - rows) * outwards).sum(axis=-1, keepdims=True)
    rows = rows + (np.maximum(depths, -0.003) + _BELT_HEIGHT) * outwards
    rows = np.concatenate([rows[:1] - 0.003 * outwards, rows, rows[-1:] - 0.003 * outwards])
    builder.add_grid(samples.faces, rows, material)
    front = np.where(outwards[:, 2] > 0, np.abs(ring[:, 0]), 1).argmin()
    return samples.faces[front], rows[2, front]


def add_belt(builder: DetailBuilder, waist: Opening | None) -> None:
    """Add a leather belt with a buckle."""
    if (front := add_waist_band(builder, waist, _BELT_WIDTH, MaterialIndex.LEATHER)) is None:
        return
    frame = shapely.get_coordinates(shapely.box(-0.015, -0.011, 0.015, 0.011).buffer(0.005, quad_segs=3))
    for outline in (frame, np.linspace((-0.02, 0), (0.008, 0), 3)):
        points = front[1] + np.pad(outline, ((0, 0), (0, 1))) + (0, 0, 0.003)
        builder.add_tube(front[0], points, np.array([0.0, 0, 1]), 0.002, MaterialIndex.METAL)


def _find_waist_ring(surface: Surface) -> np.ndarray | None:
    """Return the convex ring around the trunk at the waist seam or, without one, at the natural waist."""
    assert surface.pattern
    parts, corners = surface.pattern.slots // 4, surface.mesh.vertices[surface.mesh.faces]
    lower = corners[np.isin(parts, [PARTS.index("skirt"), PARTS.index("leg")])]
    height = lower[..., 1].max() - 0.005 if len(lower) else _WAIST_HEIGHT
    points = corners[parts != PARTS.index("sleeve")].reshape(-1, 3)
    points = points[np.abs(points[:, 1] - height) < 0.006]
    if len(points) < 30:
        return None
    hull = shapely.get_coordinates(shapely.MultiPoint(points[:, [0, 2]]).convex_hull)
    return resample_path(np.insert(hull, 1, height, axis=1), SPACING)


def add_drawstrings(builder: DetailBuilder) -> None:
    """Add two cords that hang from the neckline of a top, or from the waist."""
    surface = builder.surface
    for is_left, sign in ((True, 1), (False, -1)):
        if panel := next(
            filter(None, (surface.find_panel(part, True, is_left) for part in ("bodice", "leg", "skirt"))),
            None,
        ):
            across = np.abs(panel.points[:, 0])
            top = panel.points[np.abs(across - 0.035) < 0.01, 1].max() - 0.008
            drops = np.linspace(0, 0.17 + 0.01 * sign, 20)
            cord = panel.locate_points(
                np.column_stack([sign * (0.033 + 0.006 * np.sin(20 * drops)), top - drops])
            )
            points = cord.lift_points(0.005)
            builder.add_tube(cord.faces, points, cord.normals, 0.0026, MaterialIndex.BUTTON)
            builder.add_tube(cord.faces[-3:], points[-3:], cord.normals[-3:], 0.003, MaterialIndex.METAL)
