"""Finishes of the cloth's edges: seams, hems, ribbing, cuffs and waistbands."""

from typing import NamedTuple

import numpy as np

from backend.body.landmarks import CHEST_HEIGHT, CROTCH_HEIGHT, HEAD_HEIGHT, NECKLINE_HEIGHT
from backend.details.builder import DetailBuilder, Profile
from backend.details.surface import Surface, resample_path
from backend.geometry.topology import find_twin_half_edges
from backend.materials.material import MaterialIndex
from backend.materials.style import NECK_DETAILS, Style
from backend.patterns.seams import trace_chains
from backend.patterns.slots import PARTS

WAISTBAND_WIDTH, BAND_HEIGHT = 0.036, 0.0018
_MIN_LONG_SLEEVE_REACH = 0.34  # distance of the cuff from the centre plane
_MAX_HEM_RISE = 0.04  # an opening that comes this close to the lowest cloth includes the hem
_PUCKER_SPACING, _PUCKER_HEIGHT = 0.005, 0.0008
_TURNED_EDGE = [(0.006, -0.0012), (0, -0.0012), (0, 0.0008), (0.0035, 0.0012), (0.006, 0)]


class Opening(NamedTuple):
    kind: str  # "neck", "cuff", "waist", "hem", "front" if it is open, or "other" for armholes and hoods
    path: np.ndarray  # (n, 3), with the cloth on its left


def find_openings(surface: Surface) -> list[Opening]:
    mesh, openings = surface.mesh, []
    is_boundary = find_twin_half_edges(mesh) < 0
    is_sleeve = np.zeros(len(mesh.vertices), bool)
    if surface.pattern:
        is_sleeve[mesh.faces[surface.pattern.slots // 4 == PARTS.index("sleeve")]] = True
    top, bottom = mesh.vertices[:, 1].max(), mesh.vertices[~is_sleeve, 1].min()
    for chain in trace_chains(mesh, is_boundary):
        path = mesh.vertices[chain]
        x, y, _ = path.T
        is_central = x.min() < -0.03 and x.max() > 0.03
        if is_sleeve[chain].mean() > 0.8:
            kind = "cuff"
        elif is_central and CROTCH_HEIGHT < top < CHEST_HEIGHT and y.max() > top - 0.01:
            kind = "waist"
        elif y.max() < CHEST_HEIGHT:
            kind = "hem"
        elif is_central and y.min() < bottom + _MAX_HEM_RISE and y.max() > NECKLINE_HEIGHT:
            kind = "front"
        else:
            kind = (
                "neck"
                if is_central and y.max() > bottom + _MAX_HEM_RISE and y.max() < HEAD_HEIGHT
                else "other"
            )
        openings.append(Opening(kind, path))
    return openings


def add_seams(builder: DetailBuilder, style: Style) -> None:
    """Add a groove, pucker and topstitching along each seam, with a second row on denim."""
    mesh, pattern = builder.surface.mesh, builder.surface.pattern
    if pattern is None:
        return
    own, other = np.repeat(pattern.slots, 3), pattern.slots[find_twin_half_edges(mesh) // 3]
    for chain in trace_chains(mesh, pattern.seams & (own > other)):
        path = mesh.vertices[chain]
        path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3  # evens out the kinks where seams meet
        builder.add_band(path, [(-0.0006, 0.0004), (0.0006, 0.0004)], MaterialIndex.GROOVE)
        for distance in (0.002, 0.008) if style.fabric == "denim" else (0.004,):
            builder.add_stitches(path, distance, _PUCKER_HEIGHT / 2)
        _add_pucker(builder, path)


def _add_pucker(builder: DetailBuilder, path: np.ndarray) -> None:
    """Add the ripples that thread tension draws into the cloth on both sides of a seam."""
    path = resample_path(path, _PUCKER_SPACING)
    ripples = np.where(
        np.arange(len(path)) % 2, np.random.default_rng(len(path)).uniform(0.4, 1, len(path)), 0.3
    )
    distances = np.array([[0.0007], [0.003], [0.009]])
    heights = 0.0002 + _PUCKER_HEIGHT * np.array([[0.2], [1], [0]]) * ripples
    builder.add_overlay(builder.surface.offset_path(path, distances), heights)
    builder.add_overlay(builder.surface.offset_path(path, -distances[::-1]), heights[::-1])


def add_edge_finishes(builder: DetailBuilder, openings: list[Opening], style: Style, category: str) -> None:
    has_ribbed_hem = category in ("sweater", "hoodie", "jacket", "trousers")
    for kind, path in openings:
        is_long_sleeve = kind == "cuff" and np.abs(path[:, 0]).mean() > _MIN_LONG_SLEEVE_REACH
        if "ribbing" in style.details and kind == "neck" and not style.details & NECK_DETAILS:
            builder.add_band(path, _build_band_profile(0.018), MaterialIndex.RIBBING)
        elif "ribbing" in style.details and (is_long_sleeve or (kind == "hem" and has_ribbed_hem)):
            builder.add_band(path, _build_band_profile(0.05), MaterialIndex.RIBBING)
        elif "cuffs" in style.details and kind == "cuff":
            _add_stitched_band(builder, path, 0.055 if is_long_sleeve else 0.025, MaterialIndex.COLLAR)
            outermost = builder.surface.offset_path(path, np.array([[0.028]])).points[0]
            if is_long_sleeve:
                centre = builder.surface.project_points(outermost[[outermost[:, 2].argmin()]])
                builder.add_buttons(centre, 0.005, BAND_HEIGHT, MaterialIndex.BUTTON)
        elif "waistband" in style.details and kind == "waist":
            _add_stitched_band(builder, path, WAISTBAND_WIDTH, MaterialIndex.CLOTH)
        else:
            _add_turned_edge(builder, path)
            builder.add_stitches(path, 0.018 if kind in ("hem", "cuff") else 0.008)


def _build_band_profile(width: float) -> Profile:
    face = [
        (distance, BAND_HEIGHT) for distance in np.linspace(0.001, width - 0.001, round(width / 0.006) + 1)
    ]
    return [(0.008, -0.0012), (0, -0.0012), (0, 0.001), *face, (width, 0)]


def _add_stitched_band(
    builder: DetailBuilder, path: np.ndarray, width: float, material: MaterialIndex
) -> None:
    builder.add_band(path, _build_band_profile(width), material)
    builder.add_band(path, [(width, 0.0004), (width + 0.0012, 0.0004)], MaterialIndex.GROOVE)
    for distance in (0.003, width - 0.003):
        builder.add_stitches(path, distance, BAND_HEIGHT)


def _add_turned_edge(builder: DetailBuilder, path: np.ndarray) -> None:
    """Add the fold of a hem. Each segment is separate, so that it continues the print of its own panel."""
    surface, (distances, heights) = builder.surface, np.array(_TURNED_EDGE).T[..., None]
    samples = surface.offset_path(path, distances)
    points, uvs, anchors = (
        np.stack([values[:, :-1], values[:, 1:]], axis=2).swapaxes(0, 1)
        for values in (samples.lift_points(heights), samples.uvs, samples.faces)
    )
    crosses_seam = np.ptp(uvs, axis=(1, 2)).max(axis=1) * surface.uv_size > 0.05
    uvs[crosses_seam] = uvs[crosses_seam, :1, :1]
    builder.add_grid(anchors, points, MaterialIndex.CLOTH, uvs)
