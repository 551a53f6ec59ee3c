"""Pieces that are sewn to a neckline: turtleneck, shirt collar and hood."""

import numpy as np

from backend.patterns.pattern import Edge, Panel, Quarter, build_conic_arc, build_line, smoothstep_between
from training.synthetic.designs import Design
from training.synthetic.support import LIGHT_SUPPORT


def cut_neck_pieces(design: Design, quarter: Quarter, neckline: float) -> list[Panel]:
    """Return the piece, if any, that is sewn to a quarter's `neckline` of this length."""
    cutters = {"turtleneck": cut_turtleneck, "collar": cut_collar, "hood": cut_hood}
    style = design.attributes["neckline"]
    return [cutters[style](quarter, neckline)] if style in cutters else []


def cut_turtleneck(quarter: Quarter, neckline: float) -> Panel:
    """Return a quarter of a turtleneck. Pattern x runs from the centre line to the side of the neck."""
    height, rim = 0.05, 0.84 * neckline

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        angle = np.pi / 2 * x / np.interp(y, (0, height), (neckline, rim))
        ahead, rise = quarter.z * np.cos(angle), y / height
        across = (0.08 - 0.02 * np.sqrt(rise.clip(0))) * np.sin(angle)
        up = 1.474 + y - 0.024 * ahead - 0.012 * ahead**2
        return np.column_stack(
            [quarter.x * across, up, 0.024 + 0.012 * rise + (0.064 - 0.004 * rise) * ahead]
        )

    return Panel(
        "collar",
        quarter,
        [
            Edge(build_line((0, 0), (neckline, 0)), quarter.get_inner_seam("neck")),
            Edge(build_line((neckline, 0), (rim, height)), quarter.get_side_seam("collar")),
            Edge(build_line((rim, height), (0, height))),
            Edge(build_line((0, height), (0, 0)), quarter.get_centre_seam("collar")),
        ],
        to_body_space,
        pressed=True,
    )


def cut_collar(quarter: Quarter, neckline: float) -> Panel:
    """Return a quarter of a pressed collar that stands, rolls over and falls to two points."""
    width, in_front = 0.105, quarter.z > 0

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along = x / neckline
        front = (1 - along) * in_front
        # The two halves meet at the throat and part above it.
        angle = np.pi / 2 * (along + front * np.interp(y, (0, 0.04, width), (0.02, 0.24, 0.33)))
        ahead = quarter.z * np.cos(angle)
        profile = (0, 0.03, 0.045, 0.06, 0.075, width)
        out = np.interp(y, profile, (0, -0.002, 0.002, 0.014, 0.025, 0.042))
        up = np.interp(y, profile, (0, 0.028, 0.041, 0.042, 0.031, 0.006))
        up -= 0.03 * front * smoothstep_between(y, 0.05, width + 0.02)
        height = 1.476 - 0.052 * np.maximum(ahead, 0) ** 2 + up
        depth = (0.062 + 0.8 * out) * ahead
        return np.column_stack([quarter.x * (0.076 + out) * np.sin(angle), height, 0.026 + depth])

    return Panel(
        "collar",
        quarter,
        [
            Edge(build_line((0, 0), (neckline, 0)), quarter.get_inner_seam("neck")),
            Edge(build_line((neckline, 0), (neckline, width)), quarter.get_side_seam("collar")),
            Edge(build_line((neckline, width), (0, width))),
            Edge(build_line((0, width), (0, 0)), None if in_front else quarter.get_centre_seam("collar")),
        ],
        to_body_space,
        pressed=True,
    )


def cut_hood(quarter: Quarter, neckline: float) -> Panel:
    """Return a quarter of a raised hood. Pattern x runs away from the ear, and y up from the neck."""
    crown = (0.0, 0.355)
    if quarter.z > 0:
        throat, brow = (0.9 * neckline, -0.42 * neckline), (0.12, 0.35)
        rim = [
            Edge(build_conic_arc(throat, (0.085, 0.07), brow)),
            Edge(build_line(brow, crown), quarter.get_centre_seam("hood")),
        ]
    else:
        throat = (neckline, 0.0)
        rim = [Edge(build_conic_arc(throat, (0.23, 0.355), crown), quarter.get_centre_seam("hood"))]

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across = np.interp(y, (-0.05, 0.0, 0.1, 0.22, 0.3, 0.355), (0.02, 0.07, 0.105, 0.1, 0.06, 0.02))
        return np.column_stack(
            [
                quarter.x * across,
                1.485 + np.interp(y, (-0.1, 0.25, 0.355), (-0.08, 0.21, 0.26)),
                0.045 + 0.85 * quarter.z * x,
            ]
        )

    return Panel(
        "hood",
        quarter,
        [
            Edge(build_line((0, 0), throat), quarter.get_inner_seam("neck")),
            *rim,
            Edge(build_line(crown, (0, 0)), quarter.get_side_seam("hood")),
        ],
        to_body_space,
        to_grain_space=lambda x, y: (-x, y),
        compute_support=lambda points: np.outer(
            smoothstep_between(points[:, 1], 1.5, 1.56), (2 * LIGHT_SUPPORT, 2 * LIGHT_SUPPORT, LIGHT_SUPPORT)
        ),
    )
