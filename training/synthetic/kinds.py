"""The wardrobe's kinds of garment, and the attribute values that each can have."""

from typing import NamedTuple

Range = tuple[float, float]


class KindOptions(NamedTuple):
    weight: int  # relative frequency in the wardrobe
    male_fraction: float
    lengths: dict[str, Range]  # heights of the hem in metres
    # From each attribute to its values, separated by spaces. A repeated value is more likely.
    values: dict[str, str]


_TOPS = {"cropped": (1.08, 1.15), "regular": (0.89, 0.98), "long": (0.78, 0.85)}
_HIP = {"regular": (0.87, 0.94)}
_SKIRTS = {"mini": (0.66, 0.75), "knee": (0.47, 0.58), "midi": (0.28, 0.41), "maxi": (0.1, 0.2)}
_COATS = {"knee": (0.5, 0.66), "midi": (0.3, 0.42)}
_ROBES = {name: _SKIRTS[name] for name in ("knee", "midi", "maxi")}
_LONG_LEGS = (0.085, 0.14)

_ANY_FIT = "tight regular regular loose oversized"
_TOP_LENGTH = "cropped regular regular regular long"
_OPEN_NECKS = "crew scoop v square boat"
_ANY_SLEEVES = "cap short short elbow three-quarter long long"
_ANY_SLEEVE_SHAPE = "plain plain plain puff puff bell bishop raglan dropped batwing kimono"
_ANY_NECK = (
    f"{_OPEN_NECKS} turtleneck straps strapless sweetheart halter off-shoulder one-shoulder plunging surplice"
)
_ANY_SKIRT = "pencil pencil a-line a-line a-line flared flared circle gathered mermaid pleated tiered"
_ANY_HEM = "level level level level level high-low slit asymmetric"
_ANY_BACK = "closed closed closed closed closed open"
_ANY_WAIST = "low mid high"
_BODICE = {
    "sleeves": f"none none {_ANY_SLEEVES}",
    "sleeve_shape": _ANY_SLEEVE_SHAPE,
    "neckline": f"{_ANY_NECK} {_OPEN_NECKS}",
    "back": _ANY_BACK,
    "fit": "tight tight regular",
}
_OUTERWEAR = {"sleeves": "long", "sleeve_shape": "plain", "fit": "regular loose", "front": "open closed"}
_SKIN_TIGHT = {"sleeves": "none", "fit": "tight"}

KIND_OPTIONS = {
    "t-shirt": KindOptions(
        80,
        0.3,
        _TOPS,
        {
            "sleeves": f"short short {_ANY_SLEEVES}",
            "sleeve_shape": f"plain plain {_ANY_SLEEVE_SHAPE}",
            "neckline": f"{_OPEN_NECKS} {_OPEN_NECKS} crew crew v turtleneck off-shoulder surplice plunging",
            "fit": _ANY_FIT,
            "length": _TOP_LENGTH,
        },
    ),
    "tank": KindOptions(
        45,
        0.15,
        _TOPS,
        {
            "sleeves": "none",
            "neckline": f"{_OPEN_NECKS} scoop straps straps turtleneck strapless halter one-shoulder "
            "plunging",
            "back": _ANY_BACK,
            "fit": "tight regular",
            "length": _TOP_LENGTH,
        },
    ),
    "shirt": KindOptions(
        30,
        0.55,
        {"regular": (0.87, 0.93), "long": (0.77, 0.83)},
        {
            "sleeves": "short three-quarter long long long",
            "sleeve_shape": "plain plain plain dropped",
            "neckline": "collar",
            "front": "closed closed closed closed open",
            "fit": _ANY_FIT,
        },
    ),
    "polo": KindOptions(
        14,
        0.55,
        _HIP,
        {
            "sleeves": "short short long",
            "sleeve_shape": "plain",
            "neckline": "collar",
            "fit": "tight regular loose",
        },
    ),
    "blouse": KindOptions(
        36,
        0,
        _HIP,
        {
            "sleeves": _ANY_SLEEVES,
            "sleeve_shape": "plain puff puff bell bishop bishop batwing",
            "neckline": f"{_OPEN_NECKS} turtleneck off-shoulder surplice",
            "fit": "tight regular regular loose",
            "skirt": "none none peplum",
        },
    ),
    "tunic": KindOptions(
        18,
        0.5,
        {"mini": (0.64, 0.72), "knee": (0.52, 0.58)},
        {
            "sleeves": "none short elbow three-quarter long long",
            "sleeve_shape": "plain plain plain bell bishop",
            "neckline": "crew v boat",
            "fit": "regular loose",
        },
    ),
    "sweater": KindOptions(
        42,
        0.4,
        _TOPS,
        {
            "sleeves": "long",
            "sleeve_shape": "plain plain plain raglan dropped bishop batwing bell",
            "neckline": "crew crew v turtleneck turtleneck boat off-shoulder",
            "fit": _ANY_FIT,
            "length": _TOP_LENGTH,
        },
    ),
    "hoodie": KindOptions(
        24,
        0.45,
        _TOPS,
        {
            "sleeves": "long",
            "sleeve_shape": "plain plain raglan dropped",
            "neckline": "hood",
            "fit": "regular loose oversized",
            "length": _TOP_LENGTH,
            "front": "closed closed open",
        },
    ),
    "jacket": KindOptions(
        36,
        0.45,
        _TOPS,
        _OUTERWEAR
        | {
            "sleeve_shape": "plain plain plain raglan dropped",
            "neckline": "v collar collar crew",
            "fit": "regular loose oversized",
            "length": "cropped regular regular long",
        },
    ),
    "blazer": KindOptions(
        22,
        0.55,
        {"regular": (0.8, 0.86), "cropped": (1.02, 1.08)},
        _OUTERWEAR
        | {
            "neckline": "v",
            "fit": "tight regular loose",
            "length": "regular regular regular cropped",
        },
    ),
    "waistcoat": KindOptions(
        12,
        0.6,
        {"regular": (0.92, 0.96)},
        {
            "sleeves": "none",
            "neckline": "v",
            "fit": "tight regular",
            "front": "closed closed open",
        },
    ),
    "puffer": KindOptions(
        16,
        0.45,
        _TOPS,
        {
            "sleeves": "none long long long",
            "sleeve_shape": "plain",
            "neckline": "turtleneck turtleneck hood",
            "fit": "regular loose",
            "length": "cropped regular regular long",
            "front": "closed closed open",
        },
    ),
    "coat": KindOptions(
        30,
        0.5,
        _COATS,
        _OUTERWEAR
        | {
            "sleeve_shape": "plain plain raglan",
            "neckline": "v v collar collar hood",
        },
    ),
    "robe": KindOptions(
        16,
        0.5,
        _ROBES,
        {
            "sleeves": "long",
            "sleeve_shape": "plain bell",
            "neckline": "surplice surplice hood",
            "front": "closed closed closed open",
            "fit": "regular loose",
        },
    ),
    "kimono": KindOptions(
        14,
        0.4,
        _ROBES,
        {
            "sleeves": "three-quarter long",
            "sleeve_shape": "kimono",
            "neckline": "surplice",
            "fit": "regular loose",
            "front": "closed closed open",
        },
    ),
    "cape": KindOptions(10, 0.5, {"mini": (0.74, 0.9), **_ROBES}, {"neckline": "crew"}),
    "cloak": KindOptions(10, 0.5, _ROBES, {"neckline": "hood"}),
    "poncho": KindOptions(
        10, 0.45, {"regular": (0.8, 0.9), "long": (0.62, 0.73)}, {"neckline": "crew v hood turtleneck"}
    ),
    "apron": KindOptions(
        8, 0.45, {name: _SKIRTS[name] for name in ("mini", "knee", "midi")}, {"neckline": "halter"}
    ),
    "tabard": KindOptions(
        8, 0.55, {name: _SKIRTS[name] for name in ("mini", "knee", "midi")}, {"neckline": "crew v square"}
    ),
    "dress": KindOptions(
        250,
        0,
        _SKIRTS,
        _BODICE
        | {
            "skirt": f"{_ANY_SKIRT} ball",
            "hem": _ANY_HEM,
            "waist": "natural natural natural natural empire",
        },
    ),
    "skirt": KindOptions(75, 0.06, _SKIRTS, {"skirt": _ANY_SKIRT, "hem": _ANY_HEM, "waist": _ANY_WAIST}),
    "trousers": KindOptions(
        75,
        0.4,
        {"cropped": (0.22, 0.36), "long": _LONG_LEGS},
        {
            "leg": "skinny straight straight wide flared tapered cuffed harem",
            "waist": _ANY_WAIST,
            "length": "cropped long long long",
        },
    ),
    "shorts": KindOptions(
        26,
        0.4,
        {"mini": (0.65, 0.71), "knee": (0.52, 0.6)},
        {
            "leg": "skinny straight wide",
            "waist": _ANY_WAIST,
        },
    ),
    "jumpsuit": KindOptions(
        48,
        0.15,
        {"mini": (0.62, 0.72), "long": (0.085, 0.2)},
        _BODICE
        | {
            "sleeve_shape": "plain plain plain puff bell bishop raglan",
            "leg": "skinny straight wide flared tapered cuffed harem",
            "length": "mini long long",
        },
    ),
    "dungarees": KindOptions(
        14,
        0.45,
        {"mini": (0.6, 0.7), "long": _LONG_LEGS},
        {
            "sleeves": "none",
            "neckline": "square",
            "fit": "regular",
            "leg": "straight wide tapered",
            "length": "mini long long",
        },
    ),
    "corset": KindOptions(
        8, 0, {"regular": (0.98, 1.05)}, _SKIN_TIGHT | {"neckline": "strapless sweetheart straps"}
    ),
    "swimsuit": KindOptions(
        16,
        0,
        {"regular": (0.92, 1.0)},
        _SKIN_TIGHT
        | {
            "neckline": "scoop square straps halter one-shoulder plunging strapless sweetheart",
            "back": "closed open",
        },
    ),
    "bikini top": KindOptions(
        10, 0, {"regular": (1.185, 1.2)}, _SKIN_TIGHT | {"neckline": "straps halter strapless"}
    ),
    "sports top": KindOptions(8, 0, {"regular": (1.14, 1.18)}, _SKIN_TIGHT | {"neckline": "scoop v crew"}),
    "briefs": KindOptions(10, 0.4, {"regular": (0.905, 0.94)}, {"waist": _ANY_WAIST}),
    "trunks": KindOptions(8, 0.8, {"regular": (0.735, 0.77)}, {"waist": "low mid"}),
}

# Values that are drafted for the female mannequin only.
WOMENSWEAR_VALUES = {
    "neckline": "scoop square boat straps strapless sweetheart halter off-shoulder one-shoulder plunging "
    "surplice",
    "sleeves": "cap",
    "sleeve_shape": "puff bell batwing kimono",
    "skirt": "pencil flared circle gathered mermaid tiered",
    "hem": "high-low slit asymmetric",
    "back": "open",
}
# Combinations of known parts that no training garment has, to measure how well the model composes them.
HELD_OUT_COMBINATIONS = (
    {"kind": "dress", "neckline": "turtleneck", "sleeve_shape": "bell"},
    {"kind": "dress", "neckline": "one-shoulder", "skirt": "pleated"},
    {"kind": "dress", "neckline": "halter", "skirt": "mermaid"},
    {"kind": "dress", "neckline": "boat", "sleeve_shape": "bishop"},
    {"kind": "dress", "sleeve_shape": "batwing", "skirt": "tiered"},
    {"kind": "dress", "neckline": "square", "hem": "high-low"},
    {"kind": "t-shirt", "neckline": "square", "sleeve_shape": "raglan"},
    {"kind": "blouse", "neckline": "v", "sleeve_shape": "bell"},
    {"kind": "sweater", "neckline": "v", "sleeve_shape": "batwing"},
    {"kind": "jumpsuit", "neckline": "sweetheart", "leg": "harem"},
    {"kind": "skirt", "skirt": "tiered", "waist": "low"},
    {"kind": "trousers", "leg": "tapered", "waist": "low"},
)
