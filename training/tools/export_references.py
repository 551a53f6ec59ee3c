"""Writes the point clouds that an artist's garment is registered to.

python -m training.tools.export_references
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from backend.body.landmarks import FEMALE
from backend.fitting.references import save_references
from backend.geometry.mesh import Mesh
from training.synthetic.designs import sample_matching_design
from training.synthetic.garments import drape_design

_PLAIN = {"neckline": "crew", "sleeve_shape": "plain", "back": "closed", "hem": "level"}
_CANDIDATE_COUNT = 30  # designs, of which the plainest is draped
_LENGTHS, _TOP_LENGTHS = "mini knee midi maxi", "cropped regular long"
# Each row gives one reference for every combination of its values.
_DESIGNS = (
    {"kind": "t-shirt", "sleeves": "short long", "length": _TOP_LENGTHS, "fit": "tight loose"},
    {"kind": "tank", "length": _TOP_LENGTHS, "neckline": "scoop halter"},
    {"kind": "hoodie", "length": "regular", "fit": "regular", "front": "closed"},
    {"kind": "jacket", "length": "cropped regular", "fit": "regular", "front": "open", "neckline": "collar"},
    {"kind": "coat", "length": "knee midi", "front": "open closed", "neckline": "collar"},
    {"kind": "cape", "length": "knee"},
    {"kind": "dress", "sleeves": "none short long", "length": _LENGTHS, "skirt": "pencil flared"},
    {"kind": "dress", "length": "knee maxi", "skirt": "flared", "neckline": "halter strapless"},
    {"kind": "skirt", "length": _LENGTHS, "skirt": "pencil a-line circle", "waist": "mid"},
    {"kind": "trousers", "length": "cropped long", "leg": "skinny straight wide", "waist": "mid"},
    {"kind": "shorts", "length": "mini knee", "leg": "skinny wide", "waist": "mid"},
    {"kind": "jumpsuit", "sleeves": "none short long", "length": "mini long", "leg": "straight"},
    {"kind": "swimsuit", "neckline": "scoop"},
    {"kind": "sports top"},
    {"kind": "briefs", "waist": "mid"},
)


def drape_references() -> Iterator[tuple[str, Mesh]]:
    for row in _DESIGNS:
        for values in product(*([text] if name == "kind" else text.split() for name, text in row.items())):
            required = {"build": FEMALE} | dict(zip(row, values, strict=True))
            rng = np.random.default_rng(0)
            candidates = [sample_matching_design(required, rng) for _ in range(_CANDIDATE_COUNT)]
            design = max(candidates, key=lambda each: len(each.attributes.items() & _PLAIN.items()))
            yield design.kind, drape_design(design)[0].mesh


if __name__ == "__main__":
    save_references(list(drape_references()))
