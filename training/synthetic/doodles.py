"""Synthetic doodles of garments: flat, angular and out of proportion, as people draw them from memory."""

import numpy as np

from backend.patterns.pattern import compute_arc_lengths, interpolate_polyline
from training.synthetic.designs import Design

Stroke = np.ndarray  # (n, 2) points: x to the right, y up
Point = tuple[float, float]

# Length past the armpit, and the minimum, mode and maximum angle below the horizontal in degrees. People draw
# short sleeves too long and raised, and long ones too short and hanging.
_DRAWN_SLEEVES = {
    "cap": ((0.03, 0.09), (0, 20, 60)),
    "short": ((0.07, 0.23), (0, 5, 55)),
    "elbow": ((0.22, 0.3), (20, 50, 80)),
    "three-quarter": ((0.23, 0.36), (15, 55, 80)),
    "long": ((0.24, 0.48), (5, 60, 84)),
}


_DRAWN_KINDS = (
    "t-shirt",
    "tank",
    "shirt",
    "sweater",
    "hoodie",
    "jacket",
    "coat",
    "dress",
    "skirt",
    "trousers",
    "shorts",
    "jumpsuit",
)
_UNDRAWN_VALUES = {
    "sweetheart",
    "halter",
    "off-shoulder",
    "one-shoulder",
    "plunging",
    "surplice",
    "bishop",
    "batwing",
    "kimono",
    "high-low",
    "slit",
    "asymmetric",
    "pleated",
    "tiered",
    "ball",
    "harem",
    "cuffed",
}


def can_draw_doodle(design: Design) -> bool:
    return design.kind in _DRAWN_KINDS and _UNDRAWN_VALUES.isdisjoint(design.attributes.values())


def draw_doodle(design: Design, rng: np.random.Generator) -> list[Stroke]:
    """Return the strokes of a doodle.

    The right half is drawn from the top of the centre line, then mirrored.
    """
    sizes, attributes = design.sizes, design.attributes
    waist = 0.15 * rng.uniform(0.9, 1.3)
    half: list[Point] = [(0, sizes["waist"]), (waist, sizes["waist"])]
    details: list[Stroke] = []
    if "neckline" in attributes:
        half, details = _draw_top(design, rng)
        waist = half[-1][0]
    elif rng.random() < 0.35:
        details.append(np.array([(0, sizes["waist"] - 0.05), (waist, sizes["waist"] - 0.05)]))
    if "skirt" in attributes:
        half += _draw_skirt(design, waist, rng)
        if "neckline" in attributes and rng.random() < 0.5:
            details.append(np.array([(0, sizes["waist"]), (waist, sizes["waist"])]))
        if attributes["skirt"] in ("flared", "circle", "gathered") and rng.random() < 0.6:
            hem, top = np.array(half[-2]), np.array([waist, sizes["waist"] - rng.uniform(0.02, 0.2)])
            details += [np.array([top, hem]) * (fraction, 1) for fraction in (0.2, 0.6)]
    if "leg" in attributes:
        half += _draw_leg(design, waist, rng)
        if rng.random() < 0.25:
            details.append(np.array([(0, sizes["waist"]), (0, sizes["waist"] - 0.13)]))
        if rng.random() < 0.2:
            details.append(np.array([(0.5, 0), (0.6, -0.08), (1, -0.1)]) * (waist, 1) + (0, sizes["waist"]))
    right = np.array(half)
    outline = np.vstack([right, right[::-1] * (-1, 1)])
    outline[1:-1] += rng.normal(0, 0.025 * rng.random() ** 2, outline[1:-1].shape)
    if rng.random() < 0.25:
        outline = _omit_section(outline, rng)
    width_scale = rng.uniform(0.95, 1.9) if design.kind in ("shorts", "trousers") else rng.uniform(0.75, 1.3)
    return [
        stroke * (width_scale, 1) for stroke in (outline, *details, *(line * (-1, 1) for line in details))
    ]


def _omit_section(outline: Stroke, rng: np.random.Generator) -> Stroke:
    """Return `outline` with up to a third omitted, as when the hem or one side is not drawn."""
    fractions = (rng.random() + np.linspace(0, rng.uniform(0.67, 0.9), 150)) % 1
    return interpolate_polyline(outline, compute_arc_lengths(outline)[-1] * fractions)


def _draw_top(design: Design, rng: np.random.Generator) -> tuple[list[Point], list[Stroke]]:
    sizes, attributes = design.sizes, design.attributes
    chest = (0.17 + 0.22 * sizes["fit"]) * rng.uniform(0.75, 1.2)
    neck, depth, style = (
        sizes["neck_width"],
        sizes["neck_depth"] * rng.uniform(0 if attributes["neckline"] == "crew" else 0.6, 1.1),
        attributes["neckline"],
    )
    low = 1.48 - depth
    half = {
        "strapless": [(0, 1.32), (chest, 1.32)],
        "v": [(0, low), (neck, 1.48)],
        "square": [(0, low), (neck, low), (neck, 1.48)],
        "turtleneck": [(0, 1.56), (neck, 1.56), (neck, 1.48)],
        "collar": [(0, 1.52), (neck, 1.52), (neck + 0.02, 1.48)],
        "hood": [(0, 1.7), (0.08, 1.68), (0.12, 1.58), (neck, 1.48)],
    }.get(style, [(0, low), (0.5 * neck, low + 0.15 * depth), (0.85 * neck, low + 0.5 * depth), (neck, 1.48)])
    details = {
        "collar": [[(neck, 1.52), (0, 1.42), (0.06, 1.38), (neck + 0.02, 1.48)]],
        "hood": [[(0, 1.65), (0.06, 1.62), (0.06, 1.52), (0, 1.45)]],
        "turtleneck": [[(0, 1.47), (neck, 1.48)]],
    }.get(style, [[(0, 1.485), (neck, 1.48)]] if style != "strapless" and rng.random() < 0.3 else [])
    if attributes["sleeves"] != "none":
        half += _draw_sleeve(design, chest, rng)
    elif style != "strapless":
        strap = neck + (0.02 if style == "straps" else 0.05)
        half += [(strap, 1.47), (strap + 0.005, 1.35), (chest, 1.27)]
    if design.kind in ("dress", "jumpsuit"):
        half.append((chest * rng.uniform(0.7, 0.95), sizes["waist"]))
    else:
        hem = sizes["length"] + rng.normal(0, 0.035)
        half += [(chest * rng.triangular(0.85, 1, 1.55) + 0.12 * max(0.85 - hem, 0), hem), (0, hem)]
        if design.is_open or (design.kind in ("shirt", "jacket", "coat") and rng.random() < 0.7):
            gap = float(rng.choice([0, 0.025])) * design.is_open
            details.append([(gap, min(low, 1.42)), (gap, hem)])
        elif attributes["sleeves"] == "long" and rng.random() < 0.25:
            details.append([(0, hem + 0.05), (chest, hem + 0.05)])
    return half, [np.array(line) for line in details]


def _draw_sleeve(design: Design, chest: float, rng: np.random.Generator) -> list[Point]:
    length_range, slope = _DRAWN_SLEEVES[design.attributes["sleeves"]]
    length, drop = rng.uniform(*length_range), np.radians(rng.triangular(*slope))
    along, under = np.array([np.cos(drop), -np.sin(drop)]), np.array([-np.sin(drop), -np.cos(drop)])
    width = rng.uniform(0.08, 0.2)
    cuff = width * (1.6 if design.attributes.get("sleeve_shape") == "bell" else rng.uniform(0.65, 1.15))
    armpit = np.array([chest, 1.45 - width * (1 + 0.35 * np.sin(drop))])
    shoulder = armpit - width * under
    shoulder[1] = max(shoulder[1], 1.4)
    lower = armpit + length * (along + (0.15, 0))
    upper = lower - cuff * under
    centre = (shoulder + upper) / 2 - under * (
        0.05 if design.attributes.get("sleeve_shape") == "puff" else 0.01
    )
    return [(x, y) for x, y in (shoulder, centre, upper, lower, armpit)]


def _draw_skirt(design: Design, waist: float, rng: np.random.Generator) -> list[Point]:
    top, hem, style = design.sizes["waist"], design.sizes["length"], design.attributes["skirt"]
    hip = (waist + 0.035, top - 0.2)
    if style == "pencil":
        return [hip, (hip[0] - 0.01, hem), (0, hem)]
    if style == "mermaid":
        return [hip, (waist - 0.01, 0.52), (waist + 0.15, hem), (0, hem)]
    spread = (top - hem) * (0.1 + 0.09 * design.sizes["skirt"]) * rng.uniform(0.8, 1.4)
    bulge = [(waist + 0.07, top - 0.1)] if style == "gathered" else []
    return [*bulge, (waist + spread + 0.07 * len(bulge), hem), (0, hem - rng.uniform(0, 0.04))]


def _draw_leg(design: Design, waist: float, rng: np.random.Generator) -> list[Point]:
    top, hem, style = design.sizes["waist"], design.sizes["length"], design.attributes["leg"]
    fork = max(top - rng.uniform(0.16, 0.32), hem + 0.08)
    hem = fork - (fork - hem) * rng.uniform(0.5 if hem < 0.4 else 0.7, 1)  # legs are drawn too short
    fork_x = float(rng.choice([0, 0, rng.uniform(0.01, 0.05)]))
    hip = waist + rng.uniform(0, 0.035)
    inner = fork_x + (fork - hem) * rng.uniform(0.03, 0.28) + 0.01
    cuff = (hip - fork_x) * {"skinny": 0.6, "tapered": 0.7, "straight": 0.9, "wide": 1.25, "flared": 1.3}[
        style
    ]
    if design.kind == "shorts":
        cuff = min(cuff, hip - fork_x) * rng.uniform(0.75, 1.1)
    knee = [((hip + inner + 0.4 * cuff) / 2, (fork + hem) / 2)] if style == "flared" else []
    return [
        (hip, fork),
        *knee,
        (inner + cuff, hem + rng.uniform(0, 0.04)),
        (inner, hem),
        (fork_x, fork),
        (0, fork),
    ]
