"""Synthetic sketches of a drape: edges of renders, perturbed outlines and doodles."""

import numpy as np
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import feature, measure

from backend.body.landmarks import FEMALE
from backend.conditions.silhouettes import render_over_mannequin, render_shading
from backend.conditions.sketch import LINE_PIXELS, centre_lines, lines_to_raster
from backend.geometry.mesh import Mesh
from backend.geometry.rasterization import to_camera
from backend.patterns.pattern import compute_arc_lengths, interpolate_polyline
from training.synthetic.designs import Design
from training.synthetic.doodles import Stroke, can_draw_doodle, draw_doodle

_OVER_MANNEQUIN = ("front",) * 4 + ("three-quarter", "side", "back")
_FREE_SKETCH_COUNT = 12
_SILHOUETTE_COUNT = 2  # renders of a wardrobe garment; its other outlines are perturbed copies


def get_sketch_views(is_garment_model: bool) -> tuple[str | None, ...]:
    """Return the framing of each raster that `draw_sketches` returns."""
    return (_OVER_MANNEQUIN if is_garment_model else ()) + (None,) * _FREE_SKETCH_COUNT


def draw_sketches(
    mesh: Mesh, design: Design | None, is_garment_model: bool, rng: np.random.Generator
) -> np.ndarray:
    """Return (sketches, RASTER_SIZE, RASTER_SIZE) uint8 rasters."""
    silhouettes: list[list[Stroke]] = []
    drawings = _draw_over_mannequin(mesh, design.build if design else FEMALE, rng) if is_garment_model else []
    for index in range(_FREE_SKETCH_COUNT):
        if design and index > 1 and can_draw_doodle(design):
            strokes = [line * (1, -1) for line in draw_doodle(design, rng)]
        elif index % 2 or (design and index > 1):
            if not design or len(silhouettes) < _SILHOUETTE_COUNT:
                silhouettes.append(trace_outlines(_render_free_view(mesh, rng) > 0))
            strokes = silhouettes[-1]
        else:
            drawings.append(_detect_edges(_render_free_view(mesh, rng)))
            continue
        drawings.append(
            draw_lines(_centre_strokes(perturb_strokes(_centre_strokes(strokes), rng.uniform(0.5, 4), rng)))
        )
    return np.stack([lines_to_raster(drawing) for drawing in drawings])


def _draw_over_mannequin(mesh: Mesh, build: str, rng: np.random.Generator) -> list[np.ndarray]:
    front, front_shade = render_over_mannequin(mesh, "front", build=build)
    outline = trace_outlines(front)
    drawings = [
        _detect_edges(front_shade),
        *(draw_lines(perturb_strokes(outline, jitter, rng)) for jitter in (0.3, 0.8, 1.2)),
    ]
    for view in _OVER_MANNEQUIN[4:]:
        mask, shading = render_over_mannequin(mesh, view, build=build)
        is_outline = rng.random() < 0.7
        drawings.append(
            draw_lines(perturb_strokes(trace_outlines(mask), 0.7, rng))
            if is_outline
            else _detect_edges(shading)
        )
    return drawings


def trace_outlines(mask: np.ndarray) -> list[Stroke]:
    """Return the outlines of the silhouette `mask`, in pixels."""
    contours = measure.find_contours(ndimage.gaussian_filter(mask.astype(np.float32), 0.6), 0.5)
    return [contour[:, ::-1] + 0.5 for contour in contours if len(contour) > 12]


def perturb_strokes(strokes: list[Stroke], jitter: float, rng: np.random.Generator) -> list[Stroke]:
    """Return `strokes` with jitter, gaps and rounded corners. `jitter` is in pixels."""
    perturbed = []
    for stroke in strokes:
        tolerance = rng.uniform(0.2, 1.2) * min(jitter, 1)
        corners = shapely.get_coordinates(
            shapely.simplify(shapely.linestrings(stroke), tolerance, preserve_topology=False)
        )
        length = compute_arc_lengths(corners)[-1]
        points = interpolate_polyline(corners, np.linspace(0, length, int(length / 1.5) + 2))
        points = ndimage.gaussian_filter1d(points, rng.uniform(0.1, 0.5 + jitter / 2), axis=0, mode="nearest")
        points += 6 * jitter * ndimage.gaussian_filter1d(rng.normal(size=points.shape), 12, axis=0)
        gaps = np.sort(rng.integers(len(points), size=rng.poisson(len(points) / 150)))
        segments = np.split(points, gaps)
        perturbed += [
            segments[0],
            *(segment[rng.integers(1, int(3 + 2 * jitter)) :] for segment in segments[1:]),
        ]
    return [segment for segment in perturbed if len(segment) > 1]


def draw_lines(strokes: list[Stroke], pixels: int = LINE_PIXELS) -> np.ndarray:
    canvas = Image.new("1", (pixels, pixels))
    draw = ImageDraw.Draw(canvas)
    for stroke in strokes:
        draw.line(stroke.ravel().tolist(), fill=1)
    return ndimage.binary_dilation(np.asarray(canvas))


def _centre_strokes(strokes: list[Stroke]) -> list[Stroke]:
    return np.split(centre_lines(np.vstack(strokes)), np.cumsum([len(stroke) for stroke in strokes])[:-1])


def _detect_edges(shading: np.ndarray) -> np.ndarray:
    return ndimage.binary_dilation(feature.canny(shading, 0.8, 0.2, 0.45))


def _render_free_view(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    azimuth = rng.normal(0, 22)
    camera_points = to_camera(mesh.vertices, azimuth, rng.uniform(0, 20))
    points = np.column_stack([centre_lines(camera_points[:, :2] * (1, -1)), camera_points[:, 2]])
    return render_shading(mesh, azimuth, points, np.full((LINE_PIXELS, LINE_PIXELS), -np.inf))
