"""Patterns for skirts, worn alone or sewn to a bodice."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.body.landmarks import SEAT_HEIGHT
from backend.geometry.mesh import compute_lengths
from backend.patterns.pattern import Edge, Panel, Quarter, build_line, smoothstep_between
from training.synthetic.designs import Design
from training.synthetic.support import FIRM_SUPPORT, HORIZONTAL, LIGHT_SUPPORT
from training.synthetic.tops import measure_waist

_FOLD_COUNT = 11
_MAX_HEM_GIRTH = 3.5
_GATHERING = 2.0
_WAISTBAND = 0.04
_PEPLUM_LENGTH = 0.18
_SMOOTH_STYLES = ("pleated", "tiered", "none")  # draped without folds; "none" is an apron's


def cut_skirt(design: Design, quarter: Quarter) -> list[Panel]:
    """Return one of four gores, cut as a sector of a ring whose centre lies above the waist."""
    top, flare = design.sizes["waist"], design.sizes["skirt"]
    waist, held_at = measure_waist(design)
    style, band = design.attributes.get("skirt", "none"), []
    gathered = style == "gathered"
    if gathered and held_at:
        band, top, held_at = [_cut_waistband(design, quarter, waist, top)], top - _WAISTBAND, None
    waist *= _GATHERING if gathered else 1
    slant = 1.09 if style == "ball" else 1.02  # length along the cloth per metre of height
    length = _PEPLUM_LENGTH if style == "peplum" else slant * (top - design.sizes["length"])
    down = np.linspace(0, length, 60)
    snug = np.maximum(
        design.figure.get_trunk_girth(top - down) + 0.012 * smoothstep_between(down, 0, 0.1), waist
    )
    if style == "mermaid":
        girths = (
            snug - 0.04 * smoothstep_between(top - down, 0.8, 0.6) + flare * np.maximum(down - top + 0.56, 0)
        )
    elif style == "pencil":
        girths = snug + (flare - 0.08) * np.maximum(down - top + SEAT_HEIGHT, 0)
    elif style == "ball":
        girths = np.maximum(snug, waist + 1.15 * flare * np.sin(np.pi / 2 * down / length) ** 0.85)
    else:
        flare = min(flare, (_MAX_HEM_GIRTH - waist) / length)
        girths = np.maximum(
            snug + 0.3 * flare * np.maximum(down - top + SEAT_HEIGHT, 0), waist + flare * down
        )
    girths[6:-6] = gaussian_filter1d(girths, 2)[6:-6]
    girths[0] = waist
    sheath = style in ("pencil", "mermaid")
    inner = waist / (0.2 if sheath else max((np.interp(0.3, down, girths) - waist) / 0.3, 0.3))
    radii = inner + down
    spans = girths / 4 / radii
    # A sheath takes its shape from the side seams: curved at the centre, it pouches over the lap.
    centre = -(spans - (sheath and quarter.z > 0) * (np.minimum(girths, snug) / 4 / radii - spans[0])) / 2

    def to_cartesian(radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
        return np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        drop = np.hypot(x, y) - inner
        angle = np.pi / 2 * (np.arctan2(x, y) - np.interp(drop, down, centre)) / np.interp(drop, down, spans)
        angle = quarter.x * (angle if quarter.z > 0 else np.pi - angle)
        return _arrange_folds(design, angle, top - drop / slant, np.interp(drop, down, girths))

    def to_grain_space(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        radius = np.hypot(x, y)
        angle = np.arctan2(x, y) - np.interp(radius, radii, centre)
        return radius * np.sin(angle), top + inner - radius * np.cos(angle)

    def flatten_placed_triangles(triangles: np.ndarray) -> np.ndarray:
        """Return the shapes that the triangles have as placed. A dome takes more gores than four."""
        placed = to_body_space(*triangles.reshape(-1, 2).T).reshape(-1, 3, 3)
        first, second = placed[:, 1] - placed[:, 0], placed[:, 2] - placed[:, 0]
        lengths = compute_lengths(first)
        flat = np.zeros_like(triangles)
        flat[:, 1, 0], flat[:, 2, 0] = lengths, (first * second).sum(axis=1) / lengths
        flat[:, 2, 1] = compute_lengths(np.cross(first, second)) / lengths
        return flat

    support = FIRM_SUPPORT if style in (*_SMOOTH_STYLES, "ball", "peplum") else LIGHT_SUPPORT * (not sheath)
    sweep = np.linspace(0, 1, 40)
    gore = Panel(
        "skirt",
        quarter,
        [
            Edge(
                to_cartesian(radii[0], centre[0] + spans[0] * sweep), quarter.get_inner_seam("waist"), held_at
            ),
            Edge(to_cartesian(radii, centre + spans), quarter.get_side_seam("skirt side")),
            Edge(to_cartesian(radii[-1], centre[-1] + spans[-1] * sweep[::-1])),
            Edge(to_cartesian(radii, centre)[::-1], quarter.get_centre_seam("skirt centre")),
        ],
        to_body_space,
        to_grain_space=to_grain_space,
        apply_darts=flatten_placed_triangles if style == "ball" else np.copy,
        compute_support=lambda points: np.outer(
            smoothstep_between(points[:, 1], top - 0.03, top - 0.15), support * HORIZONTAL
        ),
    )
    return [gore, *band]


def _cut_waistband(design: Design, quarter: Quarter, waist: float, top: float) -> Panel:
    bottom = top - _WAISTBAND
    upper, lower = waist / 4, (float(design.figure.get_trunk_girth(bottom)) + 0.015) / 4

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        half_width, half_depth, trunk_z = design.figure.get_trunk_ellipse(y)
        angle = np.pi / 2 * x / np.interp(y, (bottom, top), (lower, upper))
        across, depth = (half_width + 0.01) * np.sin(angle), (half_depth + 0.01) * np.cos(angle)
        return np.column_stack([quarter.x * across, y, trunk_z + quarter.z * depth])

    return Panel(
        "waistband",
        quarter,
        [
            Edge(build_line((0, bottom), (lower, bottom)), quarter.get_inner_seam("waist")),
            Edge(build_line((lower, bottom), (upper, top)), quarter.get_side_seam("waistband")),
            Edge(build_line((upper, top), (0, top)), held_at=top),
            Edge(build_line((0, top), (0, bottom)), quarter.get_centre_seam("waistband")),
        ],
        to_body_space,
    )


def _arrange_folds(design: Design, angle: np.ndarray, height: np.ndarray, girth: np.ndarray) -> np.ndarray:
    """Return points of cloth with this `girth`, arranged around the legs in waves.

    Without them, similar skirts buckle in unrelated ways and no latent lies between them. The waves make the
    folds a smooth function of the design.
    """
    half_width, half_depth, trunk_z = design.figure.get_trunk_ellipse(height)
    spare = np.maximum(girth - design.figure.get_trunk_girth(height), 0)
    style = design.attributes.get("skirt", "none")
    stand_off = (
        0.01 + (0.16 if style in _SMOOTH_STYLES else {"ball": 0.14, "peplum": 0.09}.get(style, 0.05)) * spare
    )
    ring = design.figure.get_trunk_girth(height) + 2 * np.pi * stand_off
    slope = np.sqrt(2 * np.maximum((girth / ring) ** 2 - 1, 0))
    folds = _FOLD_COUNT + 4 * (style == "gathered")
    phase = folds * angle + 0.7 * np.sin(3 * angle + 1) + 0.5 * np.sin(5 * angle)
    phase += 0.8 * design.sizes["fold_lean"] * np.cos(angle) + design.sizes["fold_bunching"] * np.sin(
        2 * angle
    )
    wave = slope * ring / (2 * np.pi * folds) * np.cos(phase)
    across, depth = (
        half_width + stand_off + wave,
        half_depth + (1.05 if style == "ball" else 1.2) * stand_off + wave,
    )
    return np.column_stack([across * np.sin(angle), height, trunk_z + depth * np.cos(angle)])
