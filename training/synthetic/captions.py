"""Synthetic captions in everyday wording. Each names some attributes and leaves the others unspecified."""

from functools import cache
from typing import NamedTuple

import numpy as np

from backend.conditions.kinds import KINDS
from backend.garment.categories import CATEGORY_SYNONYMS
from backend.materials.colours import COLOURS
from backend.materials.fabrics import FABRIC_KEYWORDS
from training.synthetic.phrases import PHRASES, get_length_phrases

# Attribute values that a garment has only if its caption names them, for every kind and for single kinds.
_MARKED_VALUES = {
    "sleeve_shape": "puff bell bishop batwing kimono raglan dropped",
    "neckline": "turtleneck halter off-shoulder one-shoulder plunging surplice hood",
    "back": "open",
    "skirt": "peplum ball pleated tiered mermaid",
    "hem": "high-low slit asymmetric",
    "leg": "harem cuffed",
    "waist": "empire",
    "length": "cropped",
}
_KIND_MARKED_VALUES = {
    "t-shirt": {"sleeves": "elbow three-quarter long"},
    "tank": {"neckline": _MARKED_VALUES["neckline"] + " strapless"},
    "shirt": {"sleeves": "three-quarter", "front": "open"},
    "polo": {"sleeves": "long"},
    "puffer": {"sleeves": "none", "neckline": "hood", "front": "open"},
    "robe": {"neckline": "hood", "front": "open"},
    "kimono": {"neckline": "", "sleeve_shape": "", "front": "open"},
    "hoodie": {"neckline": "", "front": "open"},
    "waistcoat": {"front": "open"},
    **{kind: {"neckline": ""} for kind in ("cloak", "apron", "bikini top")},
    **{kind: {"length": "mini"} for kind in ("jumpsuit", "dungarees")},
}
_FILLERS = "casual,elegant,simple,plain,cute,vintage,modern,stylish,basic,striped,floral,nice,old"
_LINKS = [" with "] * 5 + [" that has ", " featuring ", ", with "]
_FRAMES = ["{}"] * 20 + [
    "make me {}",
    "a photo of {}",
    "I want {}",
    "{} for my character",
    "{} for summer",
    "{}.",
    "generate {}",
    "can you make {}?",
    "a character in {}",
    "they wear {}",
    "3d model of {}",
    "{}, high quality",
    "{}, game asset",
    "{} for a fantasy character",
    "{} to wear to the office",
    "{}, thanks",
]


class Caption(NamedTuple):
    text: str
    attributes: dict[str, str]  # those that the text names

    def list_excluded_pairs(self) -> list[tuple[str, str]]:
        """Return the attribute values that the text rules out by not naming them."""
        if "kind" not in self.attributes:
            return []
        marked = _get_marked_values(self.attributes["kind"])
        return [
            (name, value)
            for name, values in marked.items()
            if name not in self.attributes
            for value in values
        ]


@cache
def _get_marked_values(kind: str) -> dict[str, list[str]]:
    return {
        name: values.split() for name, values in (_MARKED_VALUES | _KIND_MARKED_VALUES.get(kind, {})).items()
    }


@cache
def _list_special_nouns(kind: str) -> list[tuple[str, dict[str, str]]]:
    """Return the nouns besides the synonyms of `kind`, each with the attributes that it implies."""
    return [
        (noun, each.attributes)
        for noun, each in KINDS.items()
        if each.category == kind and noun not in CATEGORY_SYNONYMS[kind]
    ]


def write_caption(design: dict[str, str], rng: np.random.Generator) -> Caption:
    kind = design["kind"]

    def choose_option(options: list[str]) -> str:
        return options[rng.integers(len(options))]

    nouns, named = CATEGORY_SYNONYMS[kind], {"kind": kind}
    special = [entry for entry in _list_special_nouns(kind) if entry[1].items() <= design.items()]
    if special and rng.random() < 0.3:
        special_noun, implied = special[rng.integers(len(special))]
        nouns, named = [special_noun], named | implied
    noun = nouns[0] if rng.random() < 0.3 else choose_option(nouns)
    plural = noun.endswith("s") and not noun.endswith("ss")

    phrases, detail = [], rng.choice([0.15, 0.35, 0.7])
    for name, table in (PHRASES | {"length": get_length_phrases(kind)}).items():
        is_marked = design.get(name) in _get_marked_values(kind).get(name, ())
        probability = 1.0 if is_marked else detail * (0.4 if name in ("cloth", "build") else 1)
        if name not in named and design.get(name) in table and rng.random() < probability:
            named[name] = design[name]
            phrases.append(choose_option(table[design[name]].split("|")))
    phrases = [str(phrase) for phrase in rng.permutation(phrases)]

    if phrases and rng.random() < 0.12:  # only details, as used beside a sketch or a category
        del named["kind"]
        if not any(name in named for name in ("length", "leg", "fit")) and noun in CATEGORY_SYNONYMS[kind]:
            return Caption(", ".join(phrase.strip("+~") for phrase in phrases), named)
        named["kind"] = kind

    before = [phrase for phrase in phrases if phrase[0] not in "+~"]
    noun = " ".join([noun, *(phrase[1:] for phrase in phrases if phrase[0] == "~")])
    after = [phrase[1:] for phrase in phrases if phrase[0] == "+"]
    for words, probability in (
        (list(COLOURS), 0.2),
        (sorted(set(FABRIC_KEYWORDS) - {"jeans"}), 0.12),
        (_FILLERS.split(","), 0.15),
    ):
        if rng.random() < probability:
            before.insert(rng.integers(len(before) + 1), choose_option(words))
    style, split = rng.random(), rng.integers(len(before) + 1)
    if style < 0.2:
        text = ", ".join([" ".join([*before[:split], noun]), *before[split:], *after])
    elif style < 0.3 and before[split:] and not after:
        link = choose_option(["which are", "made"] if plural else ["which is", "that's", "made"])
        text = " ".join([*before[:split], noun, link, " and ".join(before[split:])])
    else:
        text = " ".join([*before, noun]) + (choose_option(_LINKS) + " and ".join(after) if after else "")
    if rng.random() < 0.65:
        text = (
            choose_option(["", "", "a pair of "]) if plural else "an " if text[0] in "aeio" else "a "
        ) + text
    return Caption(choose_option(_FRAMES).format(text), named)
