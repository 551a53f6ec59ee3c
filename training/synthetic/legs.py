"""Patterns for trouser legs, worn alone or sewn to a bodice."""

import numpy as np

from backend.body.landmarks import CROTCH_HEIGHT, KNEE_HEIGHT, SEAT_HEIGHT
from backend.patterns.pattern import Edge, Panel, Quarter, build_conic_arc, build_line, smoothstep_between
from training.synthetic.designs import Design
from training.synthetic.support import FIRM_SUPPORT, HORIZONTAL, LIGHT_SUPPORT
from training.synthetic.tops import measure_waist

_MAX_HEM_HEIGHT = 0.77  # a higher leg opening is cut out after draping
_SEAT_EASES = {
    "skinny": 0.0,
    "flared": 0.01,
    "tapered": 0.04,
    "straight": 0.05,
    "cuffed": 0.07,
    "wide": 0.1,
    "harem": 0.14,
}


def cut_leg(design: Design, quarter: Quarter) -> Panel:
    """Return half a trouser leg. Pattern x runs outward from the body's centre line, and y is the height."""
    style, top, seat_girth = (
        design.attributes.get("leg", "skinny"),
        design.sizes["waist"],
        design.figure.seat_girth,
    )
    hem = min(design.sizes["length"], _MAX_HEM_HEIGHT)
    waist, held_at = measure_waist(design)
    ease = _SEAT_EASES[style]
    fork = CROTCH_HEIGHT - 0.022 - 0.25 * ease
    hip = (seat_girth + ease) / 4 - 0.018 * quarter.z
    fork_extension = (0.035 if quarter.z > 0 else 0.06) + 0.15 * ease
    thigh = (seat_girth + ease) / 2 + 0.095 + 0.3 * ease

    heights = np.linspace(hem, fork, 80)
    opening = design.sizes["leg"]
    if style == "skinny":
        girths = design.figure.get_leg_girth(heights) + 0.02 + 0.3 * (opening - 0.25)
    elif style == "flared":
        girths = np.interp(heights, (0.1, KNEE_HEIGHT, fork), (opening, 0.4, thigh - 0.03))
    else:
        girths = np.interp(heights, (0.1, fork), (opening, thigh - 0.03 * (style not in ("wide", "harem"))))
        girths = np.maximum(girths, design.figure.get_leg_girth(heights) + 0.04)
    if style in ("cuffed", "harem"):
        cuff = smoothstep_between(heights, hem + (0.1 if style == "cuffed" else 0.17), hem + 0.035)
        girths += cuff * (design.figure.get_leg_girth(heights) + 0.025 - girths)
    widths = girths / 2 + np.clip((heights - KNEE_HEIGHT) / (fork - KNEE_HEIGHT), 0, 1) ** 2 * (
        hip + fork_extension - girths[-1] / 2
    )
    crease = (hip - fork_extension) / 2 + 0.02 * smoothstep_between(heights, fork, KNEE_HEIGHT)
    inseam = np.column_stack([crease - widths / 2, heights])

    # The waist is taken in at both seams: all at the side, it would leave pouches on the hips.
    intake = hip - waist / 4
    centre_top, side_top = (0.4 * intake, top + 0.012 * (quarter.z < 0)), (hip - 0.6 * intake, top)
    outseam = np.vstack(
        [
            np.column_stack([crease + widths / 2, heights]),
            build_conic_arc((hip, SEAT_HEIGHT), (hip, 0.95), side_top),
        ]
    )
    rise = np.vstack(
        [
            build_line(centre_top),
            build_conic_arc((0.0, 0.92), (-0.1 * fork_extension, fork + 0.005), inseam[-1]),
        ]
    )

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        inner_edge = np.vstack([inseam, rise[::-1]])
        inner = np.interp(y, inner_edge[:, 1], inner_edge[:, 0])
        outer = np.interp(y, outseam[:, 1], outseam[:, 0])
        centre_x, centre_z = design.figure.get_leg_centre(y)
        radius = np.interp(y, heights, girths) / (2 * np.pi) + 0.006
        across = np.minimum(radius, centre_x - 0.012)
        # From a ring round the leg to a quarter of the ring round the hips.
        seat = smoothstep_between(y, fork - 0.01, 0.93)
        leg = np.array([centre_x, across, 2 * radius - across, centre_z])
        half_width, half_depth, trunk_z = design.figure.get_trunk_ellipse(y)
        trunk = np.array([0 * y, half_width + 0.012, half_depth + 0.018, trunk_z])
        centre_x, across, depth, centre_z = leg + seat * (trunk - leg)
        angle = np.clip((outer - x) / (outer - inner), 0, 1) * np.arccos(np.maximum(-centre_x / across, -1))
        sideways = quarter.x * (centre_x + across * np.cos(angle))
        return np.column_stack([sideways, y, centre_z + quarter.z * depth * np.sin(angle)])

    support = {"harem": FIRM_SUPPORT, "skinny": 0}.get(style, LIGHT_SUPPORT)
    return Panel(
        "leg",
        quarter,
        [
            Edge(build_line(inseam[0], outseam[0])),
            Edge(outseam, quarter.get_side_seam("outseam")),
            Edge(build_line(side_top, centre_top), quarter.get_inner_seam("waist"), held_at),
            Edge(rise, quarter.get_centre_seam("rise")),
            Edge(inseam[::-1], quarter.get_side_seam("inseam")),
        ],
        to_body_space,
        compute_support=lambda points: np.outer(
            smoothstep_between(points[:, 1], 0.75, 0.55), support * HORIZONTAL
        ),
    )
