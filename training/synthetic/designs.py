"""A garment's design: named attributes, and measurements that are sampled to match them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from backend.body.landmarks import FEMALE, MALE
from training.synthetic.kinds import HELD_OUT_COMBINATIONS, KIND_OPTIONS, WOMENSWEAR_VALUES, Range
from training.synthetic.measurements import FIGURES, Figure

MANTLES = ("cape", "cloak", "poncho")
RIBBED = ("sweater", "hoodie")
ELASTIC = ("swimsuit", "bikini top", "sports top", "briefs", "trunks", "corset")
WAISTED = ("dress", "jumpsuit", "dungarees", "swimsuit", "apron")  # the bodice is sewn to a skirt or to legs
STRAPLESS = ("strapless", "sweetheart")
_SLEEVELESS_NECKLINES = (*STRAPLESS, "straps", "halter", "one-shoulder")
_STIFF_KINDS = (
    "hoodie",
    "jacket",
    "blazer",
    "waistcoat",
    "puffer",
    "coat",
    "robe",
    "kimono",
    "tabard",
    "apron",
    *MANTLES,
)

# Ranges in metres. Sleeves run from the shoulder, and fits are added girth.
SLEEVES = {
    "none": (0, 0),
    "cap": (0.13, 0.15),
    "short": (0.19, 0.25),
    "elbow": (0.29, 0.34),
    "three-quarter": (0.39, 0.44),
    "long": (0.5, 0.55),
}
FITS = {"tight": (0.0, 0.04), "regular": (0.09, 0.15), "loose": (0.2, 0.27), "oversized": (0.33, 0.4)}
WAISTS = {
    "low": (0.98, 1.01),
    "mid": (1.04, 1.07),
    "high": (1.1, 1.13),
    "natural": (1.09, 1.14),
    "empire": (1.19, 1.205),
}
# Girth that a skirt gains per metre of its length, and the girth of a trouser leg's hem.
SKIRTS = {
    "pencil": (0, 0.1),
    "a-line": (0.9, 1.6),
    "flared": (2.1, 3.1),
    "circle": (3.7, 4.8),
    "mermaid": (2, 3),
    "gathered": (0.5, 1.0),
    "pleated": (0.6, 1.0),
    "tiered": (0.6, 1.0),
    "ball": (1.6, 2.0),
    "peplum": (3.4, 4.4),
}
LEGS = {
    "skinny": (0.25, 0.3),
    "straight": (0.4, 0.47),
    "wide": (0.56, 0.68),
    "flared": (0.55, 0.66),
    "tapered": (0.3, 0.34),
    "cuffed": (0.36, 0.42),
    "harem": (0.6, 0.68),
}
# Half the width, and the depth in front, as drafted. `cutouts` deepens some after draping.
NECKLINES = {
    "crew": ((0.07, 0.082), (0.075, 0.095)),
    "turtleneck": ((0.068, 0.072), (0.07, 0.075)),
    "collar": ((0.076, 0.076), (0.085, 0.085)),
    "hood": ((0.078, 0.084), (0.085, 0.095)),
    "scoop": ((0.088, 0.11), (0.125, 0.17)),
    "v": ((0.078, 0.1), (0.15, 0.2)),
    "square": ((0.088, 0.105), (0.125, 0.16)),
    "boat": ((0.118, 0.135), (0.06, 0.075)),
    "straps": ((0.095, 0.11), (0.16, 0.185)),
    "halter": ((0.068, 0.072), (0.08, 0.12)),
    **dict.fromkeys(("off-shoulder", "one-shoulder"), ((0.078, 0.082), (0.08, 0.085))),
    **dict.fromkeys(("plunging", "surplice"), ((0.078, 0.09), (0.13, 0.14))),
    **dict.fromkeys(STRAPLESS, ((0, 0), (0, 0))),
}
_NARROW_NECKLINES = {"apron": ((0.07, 0.072), (0.15, 0.18)), "dungarees": ((0.074, 0.078), (0.15, 0.19))}
CLOTHS = {"soft": (4e-6, 8e-6), "stiff": (1.4e-5, 3e-5)}  # bending stiffness, N·m
_CONTINUOUS_ATTRIBUTES = ("length", "sleeves", "fit", "waist")
_INTERMEDIATE_FRACTION = 0.2  # of the designs, for each of those
_MAX_GAP = 0.2  # metres; values that are farther apart, such as short and long legs, have none between them


@dataclass(frozen=True)
class Design:
    attributes: dict[str, str]  # always has "kind"
    sizes: dict[str, float]
    # Attributes whose size lies between those of two values. They make the measurements continuous.
    unlabelled: tuple[str, ...] = ()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Design":
        """Return the design that a drape or a pack's corpus stores, in any version of their formats."""
        attributes = dict(record["attributes"])
        if "build" not in attributes:  # version 1
            attributes["build"] = FEMALE
            if attributes["kind"] in ("jacket", "coat"):
                attributes["front"] = "open"
            if "cuff" in attributes:
                attributes["sleeve_shape"] = attributes.pop("cuff")
        return cls(attributes, record["sizes"], tuple(record.get("unlabelled", ())))

    @property
    def labels(self) -> dict[str, str]:
        """The attributes that a caption may name."""
        return {name: value for name, value in self.attributes.items() if name not in self.unlabelled}

    @property
    def side(self) -> int:
        """The sign of x on the side that an asymmetric cut opens or covers."""
        return 1 if self.sizes["fold_lean"] > 0 else -1

    @property
    def kind(self) -> str:
        return self.attributes["kind"]

    @property
    def build(self) -> str:
        return self.attributes["build"]

    @property
    def figure(self) -> Figure:
        return FIGURES[self.build]

    @property
    def has_skirt(self) -> bool:
        return self.attributes.get("skirt", "none") != "none" or self.kind == "apron"

    @property
    def has_legs(self) -> bool:
        return "leg" in self.attributes or self.kind in ("swimsuit", "briefs", "trunks")

    @property
    def is_waisted(self) -> bool:
        return self.kind in WAISTED or self.attributes.get("skirt") == "peplum"

    @property
    def is_open(self) -> bool:
        return self.attributes.get("front") == "open"

    @property
    def openings(self) -> int:
        neckline = self.attributes.get("neckline", "strapless")
        armholes = 0 if neckline in STRAPLESS else 1 if neckline in ("halter", "one-shoulder") else 2
        if self.kind in (*MANTLES, "tabard"):
            armholes = 0
        return 1 + self.has_legs + armholes + (not self.is_open)


def sample_design(kind: str, rng: np.random.Generator) -> Design:
    """Return a design that has none of the `HELD_OUT_COMBINATIONS`."""
    while True:
        attributes = sample_attributes(kind, rng)
        if not any(combination.items() <= attributes.items() for combination in HELD_OUT_COMBINATIONS):
            return _add_intermediate_sizes(Design(attributes, _sample_sizes(attributes, rng)), rng)


def sample_matching_design(required: Mapping[str, str], rng: np.random.Generator) -> Design:
    """Return a design with the `required` attributes, which include "kind"."""
    while not required.items() <= (attributes := sample_attributes(required["kind"], rng)).items():
        pass
    return Design(attributes, _sample_sizes(attributes, rng))


def sample_attributes(kind: str, rng: np.random.Generator) -> dict[str, str]:
    options = KIND_OPTIONS[kind]
    is_male = rng.random() < options.male_fraction
    selected = {"kind": kind, "build": MALE if is_male else FEMALE}
    for name, text in ({"length": " ".join(options.lengths), "cloth": "soft stiff"} | options.values).items():
        values = text.split()
        if is_male and kind not in ("robe", "kimono"):
            values = [
                value for value in values if value not in WOMENSWEAR_VALUES.get(name, "").split()
            ] or values
        selected[name] = str(rng.choice(values))
    _constrain_bodice(selected, rng)
    _constrain_bottom(selected)
    is_full = selected.get("skirt") in ("gathered", "circle", "pleated", "tiered", "ball", "peplum")
    is_full |= (
        selected.get("sleeve_shape") in ("bell", "bishop", "batwing", "kimono")
        or selected.get("leg") == "harem"
    )
    if is_full or kind in (*_STIFF_KINDS, *ELASTIC):
        selected["cloth"] = "stiff"  # soft cloth this full folds more finely than the mesh can follow
    return selected


def _constrain_bodice(selected: dict[str, str], rng: np.random.Generator) -> None:
    """Replace the values in `selected` that cannot be cut together."""
    neckline, shape = selected.get("neckline"), selected.get("sleeve_shape")
    if "sleeves" not in selected:
        return
    if neckline in _SLEEVELESS_NECKLINES:
        selected |= {"sleeves": "none", "fit": "tight"}
    if neckline == "off-shoulder" and shape in ("raglan", "dropped", "batwing", "kimono"):
        shape = "plain"
    if selected.get("waist") == "empire" and shape in ("batwing", "kimono", "dropped", "raglan"):
        shape = "plain"
    if neckline == "off-shoulder" and selected["sleeves"] in ("none", "cap"):
        selected["sleeves"] = "short"
    if selected["sleeves"] == "none":
        selected.pop("sleeve_shape", None)
    elif shape:
        selected["sleeve_shape"] = shape
        if shape in ("bell", "bishop", "batwing", "kimono") and selected["sleeves"] not in (
            "three-quarter",
            "long",
        ):
            selected["sleeves"] = str(rng.choice(["three-quarter", "long"]))
        if shape != "plain" and selected["sleeves"] == "cap":
            selected["sleeves"] = "short"
    if (neckline in ("off-shoulder", "plunging") or shape in ("puff", "bishop", "bell")) and selected[
        "fit"
    ] == "oversized":
        selected["fit"] = "regular"
    if selected["length"] == "cropped" and (shape in ("batwing", "kimono") or neckline == "plunging"):
        selected["length"] = "regular"
    can_open_back = (
        neckline in ("crew", "scoop", "v", "square", "boat", "straps") and selected["length"] != "cropped"
    )
    if "back" in selected and not can_open_back:
        selected["back"] = "closed"
    if selected.get("skirt") == "peplum" and selected["fit"] == "loose":
        selected["fit"] = "regular"


def _constrain_bottom(selected: dict[str, str]) -> None:
    skirt, leg = selected.get("skirt"), selected.get("leg")
    if skirt in ("mermaid", "ball"):
        selected["length"] = "maxi"
    if skirt in ("mermaid", "ball", "tiered", "pleated") or (
        "hem" in selected and selected["length"] == "mini"
    ):
        selected["hem"] = "level"
    if selected.get("hem") == "slit" and skirt != "pencil":
        selected["skirt"] = "a-line"
    if selected.get("hem") == "high-low" and selected["length"] == "knee":
        selected["length"] = "midi"
    if selected.get("waist") == "empire" and skirt in ("pencil", "mermaid", "ball"):
        selected["waist"] = "natural"
    if leg in ("flared", "cuffed", "harem") or (leg == "tapered" and selected["length"] == "mini"):
        selected["length"] = "long"


def _get_size_tables(kind: str) -> dict[str, Mapping[str, Range]]:
    lengths = KIND_OPTIONS[kind].lengths
    return {"length": lengths, "sleeves": SLEEVES, "fit": FITS, "waist": WAISTS, "skirt": SKIRTS, "leg": LEGS}


def _add_intermediate_sizes(design: Design, rng: np.random.Generator) -> Design:
    """Return `design` with some sizes moved into the gap between their value's range and an adjacent one."""
    sizes, unlabelled, options = dict(design.sizes), [], KIND_OPTIONS[design.kind]
    for name in _CONTINUOUS_ATTRIBUTES:
        table, value = _get_size_tables(design.kind)[name], design.attributes.get(name)
        values = set(options.values.get(name, " ".join(options.lengths)).split()) & table.keys() - {"none"}
        if value not in values or rng.random() > _INTERMEDIATE_FRACTION:
            continue
        gaps = [
            (lower[1], upper[0])
            for lower, upper in pairwise(sorted(table[each] for each in values))
            if table[value] in (lower, upper) and 0.02 < upper[0] - lower[1] < _MAX_GAP
        ]
        if gaps:
            sizes[name] = float(rng.uniform(*gaps[rng.integers(len(gaps))]))
            unlabelled.append(name)
    return Design(design.attributes, sizes, tuple(unlabelled))


def _sample_sizes(attributes: dict[str, str], rng: np.random.Generator) -> dict[str, float]:
    kind = attributes["kind"]
    tables = _get_size_tables(kind)
    ranges = {
        "waist": WAISTS["natural"],
        "fit": (0.1, 0.14),
        "sleeves": (0, 0),
        "skirt": (0.4, 0.7),
        "leg": (0.25, 0.25),
    }
    ranges |= {
        name: table[attributes[name]] for name, table in tables.items() if attributes.get(name) in table
    }
    if "neckline" in attributes:
        ranges["neck_width"], ranges["neck_depth"] = _NARROW_NECKLINES.get(
            kind, NECKLINES[attributes["neckline"]]
        )
    ranges["bending"] = CLOTHS[attributes["cloth"]]
    ranges |= {"fold_lean": (-1, 1), "fold_bunching": (-1, 1), "cutout": (0, 1)}
    return {name: float(rng.uniform(*limits)) for name, limits in ranges.items()}
