"""Patterns for the upper body. Pattern y is approximately the height at which the cloth comes to rest."""

from functools import partial

import numpy as np

from backend.body.landmarks import BUST_HEIGHT, MALE, SEAT_HEIGHT
from backend.patterns.pattern import (
    Edge,
    Panel,
    Quarter,
    build_conic_arc,
    build_line,
    compute_arc_lengths,
    smoothstep_between,
    spread_shaping,
)
from training.synthetic.collars import cut_neck_pieces
from training.synthetic.designs import ELASTIC, RIBBED, STRAPLESS, Design
from training.synthetic.sleeves import ARMHOLE_DROPS, cut_sleeve
from training.synthetic.support import HORIZONTAL, LIGHT_SUPPORT

# Higher than the body's landmarks, because the cloth runs over the chest and back to reach them.
_NAPE = 1.535
_SHOULDER_SLOPE = 0.42
_STRAPLESS_TOP = 1.33
_HEM_ALLOWANCE = 0.04  # the drape rides up by about this much, and its hem is then levelled
# Girth that a long bodice gains per metre below the seat.
_FLARES = {"coat": 0.55, "robe": 0.55, "kimono": 0.3, "tunic": 0.45, "tabard": 0.3}


def compute_waist_seam_girth(design: Design) -> float:
    return (
        float(design.figure.get_trunk_girth(design.sizes["waist"]))
        + 0.02
        + (1.2 if design.build == MALE or design.kind == "dungarees" else 0.6) * design.sizes["fit"]
    )


def measure_waist(design: Design) -> tuple[float, float | None]:
    """Return the waist's girth, and the height at which it is pinned if no bodice carries it."""
    height = design.sizes["waist"]
    if "neckline" in design.attributes:
        return compute_waist_seam_girth(design), None
    return float(design.figure.get_trunk_girth(height)) + 0.01, height


def cut_top(design: Design, quarter: Quarter) -> list[Panel]:
    neckline, figure = design.attributes["neckline"], design.figure
    side = _draft_side_seam(design)
    hem, underarm = side[0], side[-1]
    if neckline in STRAPLESS:
        top = build_line(underarm, (0, _STRAPLESS_TOP))
        upper = [Edge(top, held_at=_STRAPLESS_TOP - 0.012)]
    else:
        armhole = _draft_armhole(design, underarm)
        neck = draft_neckline(design, quarter)
        upper = [
            Edge(armhole, quarter.get_inner_seam("armhole")),
            Edge(build_line(armhole[-1], neck[0]), quarter.get_side_seam("shoulder")),
            Edge(neck, quarter.get_inner_seam("neck")),
        ]
    # The bust lifts the front, so the front is cut longer for its hem to be level.
    balance = 0.018 * (
        quarter.z > 0 and design.build != MALE and not design.is_waisted and design.kind not in ELASTIC
    )
    centre_top, centre_hem = upper[-1].points[-1], (0, hem[1] - balance)

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        half_width, half_depth, centre_z = figure.get_trunk_ellipse(y)
        width = np.interp(y, side[:, 1], side[:, 0])
        ease_radius = np.maximum(4 * width - figure.get_trunk_girth(y), 0) / (2 * np.pi)
        angle = np.pi / 2 * np.minimum(x / width, 1)
        around_x = (half_width + 0.008 + 0.6 * ease_radius) * np.sin(angle)
        around_z = (half_depth + 0.012 + 1.3 * ease_radius) * np.cos(angle) ** 0.8
        # Above the armpit the panel stands flat, clear of the arm, for the seams to pull it over.
        flat = smoothstep_between(y, underarm[1], underarm[1] + 0.08) * (neckline not in STRAPLESS)
        across = around_x + flat * (0.92 * x - around_x)
        depth = around_z + flat * (np.interp(y, (1.33, 1.5), (0.115, 0.075)) - around_z)
        return np.column_stack([quarter.x * across, y, centre_z - 0.02 * flat + quarter.z * depth])

    panels = [
        Panel(
            "bodice",
            quarter,
            [
                Edge(
                    build_conic_arc(centre_hem, (0.6 * hem[0], centre_hem[1]), hem),
                    quarter.get_inner_seam("waist"),
                ),
                Edge(side, quarter.get_side_seam("side")),
                *upper,
                Edge(build_line(centre_top, centre_hem), quarter.get_centre_seam("centre")),
            ],
            to_body_space,
            compute_support=lambda points: np.outer(
                smoothstep_between(points[:, 1], 1.0, 0.8), LIGHT_SUPPORT * HORIZONTAL
            ),
            apply_darts=partial(spread_shaping, seam=side, start=underarm[1], end=underarm[1] - 0.08),
        )
    ]
    if neckline in STRAPLESS:
        return panels
    if design.sizes["sleeves"]:
        panels.append(
            cut_sleeve(design, quarter, compute_arc_lengths(armhole)[-1], _get_armhole_drop(design))
        )
    return panels + cut_neck_pieces(design, quarter, compute_arc_lengths(neck)[-1])


def _get_hem_height(design: Design) -> float:
    if design.is_waisted:
        return design.sizes["waist"]
    return design.sizes["length"] - _HEM_ALLOWANCE * (2 if design.kind in ELASTIC else 1)


def _get_armhole_drop(design: Design) -> float:
    drop = ARMHOLE_DROPS.get(design.attributes.get("sleeve_shape", ""), 0.0)
    return float(np.clip(BUST_HEIGHT - 0.16 * design.sizes["fit"] - _get_hem_height(design) - 0.04, 0, drop))


def _draft_side_seam(design: Design) -> np.ndarray:
    """Return the side seam's polyline, from hem to underarm."""
    ease, hem, figure = design.sizes["fit"], _get_hem_height(design), design.figure
    strapless, sleeveless = design.attributes["neckline"] in STRAPLESS, design.sizes["sleeves"] == 0
    underarm = BUST_HEIGHT + 0.018 if sleeveless else BUST_HEIGHT - 0.16 * ease - _get_armhole_drop(design)
    if sleeveless and (design.build == MALE or design.kind in ("waistcoat", "puffer")):
        underarm = BUST_HEIGHT - 0.01
    heights = np.linspace(hem, _STRAPLESS_TOP if strapless else underarm, 60)
    chest = float(figure.get_trunk_girth(BUST_HEIGHT)) + ease
    if design.is_waisted:
        girth = np.interp(heights, (hem, BUST_HEIGHT - 0.025), (compute_waist_seam_girth(design), chest))
    else:
        girth = _draft_hanging_girths(design, heights, chest)
    if sleeveless:  # with no sleeve to carry it, spare cloth would flap under the arm
        girth -= (0.8 * ease + 0.02) * smoothstep_between(heights, 1.16, underarm)
    if strapless:
        girth -= 0.07 * smoothstep_between(heights, BUST_HEIGHT, _STRAPLESS_TOP)
    return np.column_stack([girth / 4, heights])


def _draft_hanging_girths(design: Design, heights: np.ndarray, chest: float) -> np.ndarray:
    """Return the girths at `heights` of a bodice that has no waist seam."""
    ease, figure, hem = design.sizes["fit"], design.figure, heights[0]
    body = figure.get_trunk_girth(heights)
    if design.kind in ELASTIC:
        return body
    seat = float(figure.get_trunk_girth(SEAT_HEIGHT)) + 0.025
    is_tailored = design.kind in ("blazer", "waistcoat", "robe", "kimono")
    # Most of the ease is above the seat, so that the hem hangs close to it instead of flaring.
    hip = max(seat + 0.3 * ease, chest - 0.25 * ease) if hem < 0.97 else chest - 0.4 * ease
    boxy = np.interp(heights, (SEAT_HEIGHT, BUST_HEIGHT), (hip, chest))
    shaped = np.maximum(body, float(figure.get_trunk_girth(1.12)) + 0.03) + 0.02 + 0.7 * ease
    shaped += smoothstep_between(heights, 1.16, BUST_HEIGHT) * (chest - shaped)
    boxiness = min(ease / (0.4 if is_tailored else 0.16), 1)
    if design.build == MALE:
        boxiness = max(boxiness, 0.4 if is_tailored else 0.8)
    girth = shaped + boxiness * (boxy - shaped)
    girth += np.maximum(SEAT_HEIGHT - heights, 0) * _FLARES.get(design.kind, 0.05)
    if design.kind in (*RIBBED, "puffer"):
        girth += 0.8 * (1 - smoothstep_between(heights, hem + 0.035, hem + 0.09)) * (body + 0.02 - girth)
    return girth


def get_shoulder_point(x: float) -> np.ndarray:
    return np.array([x, _NAPE - _SHOULDER_SLOPE * x])


def _draft_armhole(design: Design, underarm: np.ndarray) -> np.ndarray:
    if design.sizes["sleeves"]:
        shoulder = design.figure.shoulder_width + 0.14 * design.sizes["fit"]
    else:
        strap = 0.028 if design.attributes["neckline"] == "straps" else 0.048
        shoulder = max(
            design.sizes["neck_width"] + strap, 0.165 if design.kind in ("tabard", "puffer") else 0.135
        )
    return build_conic_arc(underarm, (shoulder - 0.022, underarm[1] + 0.005), get_shoulder_point(shoulder))


def draft_neckline(design: Design, quarter: Quarter) -> np.ndarray:
    """Return the neckline's polyline, from shoulder to centre."""
    style, width = design.attributes["neckline"], design.sizes["neck_width"]
    start, depth = get_shoulder_point(width), design.sizes["neck_depth"]
    if quarter.z < 0:
        depth = 0.75 * depth if style == "straps" else 0.1 * depth + 0.022
        style = "crew"
    low = min(get_shoulder_point(0.07)[1] - depth, start[1] - 0.015)
    if style in ("v", "plunging", "surplice"):
        return build_conic_arc(start, (0.75 * width, (start[1] + low) / 2), (0, low))
    return build_conic_arc(
        start,
        (width, low),
        (0, low),
        4.0 if style == "square" or (design.kind == "apron" and quarter.z > 0) else 0.75,
    )
