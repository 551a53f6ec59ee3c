"""Patterns for capes, cloaks and ponchos, which hang from the shoulders and have no side seam."""

import numpy as np

from backend.patterns.pattern import (
    Edge,
    Panel,
    Quarter,
    build_conic_arc,
    build_line,
    compute_arc_lengths,
    smoothstep_between,
)
from training.synthetic.collars import cut_neck_pieces
from training.synthetic.designs import Design
from training.synthetic.support import FIRM_SUPPORT, HORIZONTAL, LIGHT_SUPPORT
from training.synthetic.tops import draft_neckline, get_shoulder_point

_ARM_DIRECTION = np.array([0.76, -0.65])
_FOLD_LENGTH = 0.17  # wavelength of the folds at the hem


def cut_mantle(design: Design, quarter: Quarter) -> list[Panel]:
    """Return a quarter whose shoulder seam continues down the arm. A cape's front is only a yoke."""
    hem, neck, fullness = design.sizes["length"], draft_neckline(design, quarter), design.sizes["cutout"]
    shoulder = get_shoulder_point(design.figure.shoulder_width + 0.01)
    reach = {"cape": 0.02, "cloak": 0.1, "poncho": 0.3 + 0.08 * fullness}[design.kind]
    seam = np.vstack(
        [neck[0], build_conic_arc(shoulder - (0.04, -0.017), shoulder, shoulder + reach * _ARM_DIRECTION)]
    )
    end, is_train = seam[-1], design.kind != "poncho" and quarter.z < 0
    if design.kind == "poncho":
        corner = end + (-0.05, -0.13)
        centre_hem = np.array([0, hem])
        outer = [build_line(centre_hem, corner), build_line(corner, end)]
    elif is_train:
        corner, centre_hem = (
            np.array([end[0] + 0.06 + (0.16 + 0.08 * fullness) * (1.3 - hem), hem + 0.02]),
            np.array([0, hem]),
        )
        outer = [
            build_conic_arc(centre_hem, (0.6 * corner[0], hem), corner),
            build_conic_arc(corner, (end[0] + 0.05, 1.2), end),
        ]
    else:
        centre_hem = neck[-1] - (0, 0.055)
        outer = [build_conic_arc(centre_hem, (0.6 * end[0], centre_hem[1] - 0.02 - 1.1 * reach), end)]

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        below_seam = np.interp(x, *seam.T) - y
        half_depth = np.interp(x, (0.12, 0.3), (0.125, 0.075)) * np.interp(below_seam, (0, 0.15), (0.6, 1))
        if not is_train:
            return np.column_stack([quarter.x * x, y, 0.025 + quarter.z * half_depth])
        hanging = smoothstep_between(y, 1.35, 0.5)
        width = np.interp(y, *outer[1][:, ::-1].T)
        phase = 2 * np.pi * quarter.x * x / width * corner[0] / _FOLD_LENGTH + design.sizes["fold_lean"]
        depth = half_depth + hanging * (0.085 - 0.06 * (x / width) ** 2 + 0.02 * np.cos(phase))
        return np.column_stack([quarter.x * x * (1 - 0.13 * hanging), y, 0.01 - depth])

    support = (FIRM_SUPPORT if is_train else LIGHT_SUPPORT) * HORIZONTAL
    panel = Panel(
        "bodice",
        quarter,
        [
            *map(Edge, outer),
            Edge(seam[::-1], quarter.get_side_seam("shoulder")),
            Edge(neck, quarter.get_inner_seam("neck")),
            Edge(build_line(neck[-1], centre_hem), quarter.get_centre_seam("centre")),
        ],
        to_body_space,
        compute_support=lambda points: np.outer(smoothstep_between(points[:, 1], 1.28, 1.0), support),
    )
    return [panel, *cut_neck_pieces(design, quarter, compute_arc_lengths(neck)[-1])]
