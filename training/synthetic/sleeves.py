"""Patterns for sleeves."""

from functools import partial

import numpy as np

from backend.body.mannequin import load_mannequin
from backend.patterns.pattern import Edge, Panel, Quarter, build_line, smoothstep_between, spread_shaping
from training.synthetic.designs import RIBBED, Design
from training.synthetic.support import FIRM_SUPPORT, LIGHT_SUPPORT

SLEEVE_TOP = 1.46  # grain-space height of the shoulder point
ARMHOLE_DROPS = {"raglan": 0.04, "dropped": 0.03, "batwing": 0.13, "kimono": 0.09}
DROPPED_SHOULDER = 0.065  # distance down the arm of a dropped shoulder's seam
_CAP_HEIGHT = 0.105
_MAX_HALF_DEPTH = 0.066  # a wider sleeve hangs below the arm instead of standing around it
_OUTERWEAR = ("jacket", "blazer", "coat", "robe")


def get_arm_frame(build: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the left shoulder, and unit vectors along that arm and towards its upper side."""
    mannequin = load_mannequin(build)
    shoulder = mannequin.get_joint("upperarm_l")
    along = mannequin.get_joint("hand_l") - shoulder
    along /= np.linalg.norm(along)
    return shoulder, along, np.array([-along[1], along[0], 0])


def cut_sleeve(design: Design, quarter: Quarter, armhole: float, drop: float) -> Panel:
    """Return half a sleeve for an `armhole` that is `drop` deeper than usual.

    Pattern x runs around the arm from its top, and y down from the shoulder.
    """
    shape, length = design.attributes["sleeve_shape"], design.sizes["sleeves"]
    length -= 0.12 * design.sizes["fit"] * (length > 0.28)  # ease widens the shoulder by about this much
    cap_height = min(_CAP_HEIGHT + 0.75 * drop, length - 0.025)
    bicep = 0.985 * np.sqrt(armhole**2 - cap_height**2)
    across = np.linspace(0, 1, 33)
    cap = np.column_stack([bicep * across, cap_height * (across + smoothstep_between(across, 0, 1)) / 2])
    down = np.linspace(cap_height, length, 40)
    widths = _draft_widths(design, down, bicep)
    shoulder, along, up = get_arm_frame(design.build)
    is_darted = shape == "bishop" or design.kind in (*RIBBED, "puffer") and shape not in ("bell", "batwing")
    max_depth = np.inf if shape in ("bell", "bishop") else _MAX_HALF_DEPTH

    def to_body_space(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        width = np.interp(y, down, widths)
        angle, radius = np.pi * x / width, width / np.pi + 0.004
        depth = np.minimum(radius, max_depth)
        height = radius + 0.85 * (radius - depth)
        # The top of the sleeve rests on the arm.
        top = np.minimum(height, np.interp(y, (0.1, 0.5), (0.068, 0.052)))
        top += (height - top) * 0.5 * (shape in ("bell", "bishop"))
        points = shoulder + np.outer(y + 0.015, along) + np.outer(top + height * (np.cos(angle) - 1), up)
        points[:, 2] += quarter.z * depth * np.sin(angle)
        return points * (quarter.x, 1, 1)

    def compute_support(points: np.ndarray) -> np.ndarray:
        distances = (points * (quarter.x, 1, 1) - shoulder) @ along
        if shape in ("bell", "bishop"):
            return np.outer(smoothstep_between(distances, 0.2, 0.32), np.full(3, FIRM_SUPPORT))
        strength = FIRM_SUPPORT if shape in ("batwing", "kimono") else LIGHT_SUPPORT
        return np.outer(smoothstep_between(distances, 0.1, 0.22), (0, 0, strength))

    return Panel(
        "sleeve",
        quarter,
        [
            Edge(cap, quarter.get_inner_seam("armhole")),
            Edge(np.column_stack([widths, down]), quarter.get_side_seam("underarm")),
            Edge(build_line((widths[-1], length), (0, length))),
            Edge(build_line((0, length), (0, 0)), quarter.get_side_seam("overarm")),
        ],
        to_body_space,
        to_grain_space=lambda x, y: (-x, SLEEVE_TOP - y),
        compute_support=compute_support,
        apply_darts=partial(spread_shaping, seam=np.column_stack([widths, down]), start=0.26, end=0.32)
        if is_darted
        else np.copy,
    )


def _draft_widths(design: Design, down: np.ndarray, bicep: float) -> np.ndarray:
    """Return half the sleeve's girth at each of the distances `down` from the shoulder."""
    shape, ease, length = design.attributes["sleeve_shape"], design.sizes["fit"], down[-1]
    muscle = 0.012 * (design.build == "male")
    is_outerwear = design.kind in _OUTERWEAR
    cuff = 0.095 + 0.5 * muscle + 0.1 * ease + 0.025 * is_outerwear
    elbow = 0.15 + muscle + 0.2 * ease + 0.025 * (shape == "dropped")
    widths = np.interp(down, (down[0], max(0.26, down[0] + 0.1), 0.52), (bicep, elbow, cuff))
    arm = np.interp(down, (0.15, 0.3, 0.5), (0.15, 0.13, 0.088)) + 0.6 * muscle
    is_gathered = design.kind in (*RIBBED, "puffer") and shape != "bell"
    match shape:
        case "bell":
            widths += (0.28 - widths[-1]) * np.clip(1 - (length - down) / 0.22, 0, 1) ** 1.3
        case "bishop":
            widths += (0.225 - widths) * smoothstep_between(down, 0.14, length - 0.1)
            is_gathered = True
        case "batwing":
            widths = arm[-1] + 0.01 + (bicep - arm[-1] - 0.01) * np.linspace(1, 0, len(down)) ** 1.3
        case "kimono":
            widths = np.linspace(bicep, 0.29, len(down))
        case "puff":
            widths += smoothstep_between(down, 0.14, min(length, 0.27)) * (arm - widths)
    if is_gathered:
        widths += smoothstep_between(down, length - 0.1, length - 0.03) * (arm - widths)
    return widths
