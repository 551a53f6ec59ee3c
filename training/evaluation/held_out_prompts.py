"""Prompts for the evaluation. No phrase or frame occurs in the training captions, in any spelling."""

import re
from collections.abc import Sequence

import numpy as np

from backend.conditions.kinds import KINDS
from backend.garment.categories import CATEGORY_SYNONYMS
from training.synthetic.kinds import KIND_OPTIONS

# Phrases that start with a space follow the noun; the others come before it.
PHRASES = {
    "sleeves": {
        "none": [" without sleeves", " that is sleeveless"],
        "cap": [" with little cap sleeves", " with sleeves that just cover the shoulder"],
        "short": [" with sleeves cut short", " whose sleeves are short"],
        "elbow": [" with sleeves to the elbow", " whose sleeves end at the elbow"],
        "three-quarter": [" with sleeves to mid forearm", " whose sleeves are three-quarter length"],
        "long": [" whose sleeves are long", " with sleeves down to the wrists"],
    },
    "sleeve_shape": {
        "puff": [" with sleeves that puff at the shoulder", " with big puffy sleeves"],
        "bell": [" with bell-shaped sleeves", " whose sleeves flare at the wrist"],
        "bishop": [" with sleeves in the bishop style", " with ballooning sleeves"],
        "batwing": [" with sleeves like bat wings", " in a dolman cut"],
        "kimono": [" with sleeves cut very wide", " with big square sleeves"],
        "raglan": [" with raglan shoulders", "raglan-cut"],
        "dropped": [" with a dropped shoulder seam", " whose shoulders are dropped"],
    },
    "back": {"open": [" that leaves the back bare", " with a deep open back"]},
    "front": {
        "open": [" left unbuttoned", " hanging open"],
        "closed": [" fastened at the front", " done up"],
    },
    "hem": {
        "high-low": [" with a high-low hemline", " that dips at the back"],
        "slit": [" slit up one leg", " with a split hem"],
        "asymmetric": [" whose hem runs diagonally", " cut asymmetrically"],
    },
    "build": {"male": [" cut for a gentleman", " from the menswear range"]},
    "neckline": {
        "sweetheart": [" with a heart-shaped neckline", " with a sweetheart top edge"],
        "halter": [" in a halter style", " that fastens behind the neck"],
        "off-shoulder": [" that sits off the shoulders", " in a bardot style"],
        "one-shoulder": [" over one shoulder only", " with a single strap"],
        "plunging": [" that plunges in front", " with a deep plunging front"],
        "surplice": [" with a wrapped bodice", " that crosses over in front"],
        "hood": [" with a raised hood", " that has a big hood"],
        "crew": ["crew necked", " with a plain round neck"],
        "scoop": [" with a scooped neck", " with a low scoop neckline"],
        "v": [" cut in a v at the neck", " with a v-shaped neckline"],
        "square": [" cut square at the neck", " with a squared neckline"],
        "boat": [" with a wide shallow neckline", " with a boat neckline"],
        "turtleneck": ["turtle-necked", " with a tall roll neck"],
        "straps": ["thin-strapped", " held up by narrow straps"],
        "strapless": [" that is strapless", " in a strapless style"],
    },
    "fit": {
        "tight": ["tight-fitting", "close-fitting"],
        "regular": ["standard fit", " in a regular cut"],
        "loose": ["loosely cut", " in a relaxed cut"],
        "oversized": ["hugely oversized", "extra baggy"],
    },
    "skirt": {
        "pencil": ["pencil-cut", "slim pencil"],
        "a-line": ["a-line shaped", " in an a-line shape"],
        "flared": ["flare-cut", " that flares out"],
        "circle": ["circular-cut", " cut as a full circle"],
        "gathered": [" gathered at the waist", "softly gathered"],
        "mermaid": ["mermaid-style", " with a fishtail"],
        "pleated": ["finely pleated", " with sharp pleats"],
        "tiered": [" cut in tiers", "multi-tiered"],
        "peplum": [" with a peplum frill", "peplum-waisted"],
    },
    "leg": {
        "skinny": ["super skinny", "tight-fitting"],
        "straight": [" with legs cut straight", "straight cut"],
        "wide": ["extra wide", " with very wide legs"],
        "flared": [" with bell-shaped hems", " that flare out"],
        "tapered": [" that taper to the ankle", "slightly tapered"],
        "cuffed": [" cuffed at the ankles", " with elasticated cuffs at the ankle"],
        "harem": ["harem-style", " in a harem cut"],
    },
    "waist": {
        "low": [" with a dropped waistline", "low-slung"],
        "mid": ["mid-waisted", "medium-rise"],
        "high": [" with a raised waistline", " that sit high on the waist"],
        "empire": [" with an empire waistline", " cut high under the bust"],
    },
}
_TOPS = {
    "cropped": ["cropped-length", " that is cropped"],
    "regular": [" that ends at the hips", " cut to the hip"],
}
_SKIRTS = {
    "mini": [" cut well above the knee", "super short"],
    "knee": [" down to the knees", "knee-long"],
    "midi": [" ending below the knee", " down to the calves"],
    "maxi": [" down to the floor", " that reaches the floor"],
}
_OWN_LENGTHS = {
    "trousers": {
        "cropped": ["cropped-length", "capri-length"],
        "long": [" reaching the ankles", " down to the ankles"],
    },
    "shorts": {"mini": ["super short", "tiny"], "knee": [" down to the knees", "knee-long"]},
    "jumpsuit": {"mini": ["short-legged"], "long": [" reaching the ankles", "long-legged"]},
}
FRAMES = ("{}", "could you do {}", "she is wearing {}", "{} please", "design {} for a game", "{}, realistic")
_MAX_DETAIL_COUNT = 3
# Kinds that are a category with one attribute value.
DERIVED_KINDS = {
    "ball gown": ("skirt", "ball"),
    "wrap dress": ("neckline", "surplice"),
    "joggers": ("leg", "cuffed"),
}
# Requests that no garment of the wardrobe meets. Each must be refused, or have its word in capitals reported.
IMPOSSIBLE_REQUESTS = (
    "a top HAT", "a baseball CAP", "red high HEELS", "leather BOOTS", "a pair of LOAFERS", "woollen SOCKS",
    "a silk SCARF", "a bow TIE", "lace GLOVES", "a BACKPACK", "a gold NECKLACE", "a CROWN", "SUNGLASSES",
    "a suit of plate ARMOUR", "a knight's HELMET", "a silk SARI", "a Roman TOGA", "a TURBAN", "a HIJAB",
    "a HANDBAG", "FLIP-FLOPS", "a wedding VEIL", "a BANDANA", "EARMUFFS", "a TUTU", "leather CHAPS",
    "a dress with WINGS", "a dress with a long TRAIN", "a COWL neck top", "a dress with a KEYHOLE neckline",
    "a shirt with EPAULETTES", "RIPPED jeans", "a SEQUINNED dress", "a coat with a FUR collar",
    "a skirt with FRINGES", "a RUCHED dress", "an EMBROIDERED blouse", "a jacket with SPIKES",
    "a dress with CUT-OUTS", "a hoodie with cat EARS", "a SMOCKED top", "a skirt with a HANDKERCHIEF hem",
    "trousers with BRACES", "a STRAPLESS hoodie", "a cape with PUFF sleeves", "PLEATED trousers",
    "a BACKLESS blazer", "a TIERED t-shirt", "a t-shirt and a BEANIE", "jeans and SNEAKERS",
)  # fmt: skip


def write_prompt(
    design: dict[str, str], rng: np.random.Generator, names: Sequence[str] = ()
) -> tuple[str, dict[str, str]]:
    """Return a prompt that names the kind and some attributes of `design`, and what it names.

    Without `names`, those are up to three random ones among the attributes that the kind can vary.
    """
    kind, options = design["kind"], KIND_OPTIONS[design["kind"]]
    tables = PHRASES | {"length": _OWN_LENGTHS.get(kind, _TOPS | _SKIRTS | {"long": [" cut long"]})}
    values = {name: set(text.split()) for name, text in options.values.items()} | {
        "length": set(options.lengths)
    }
    noun, implied = str(rng.choice(CATEGORY_SYNONYMS[kind][:2])), {}
    for own_noun, (name, value) in DERIVED_KINDS.items():
        if not names and KINDS[own_noun].category == kind and design.get(name) == value:
            noun, implied = own_noun, {name: value}
    nameable = [
        name
        for name, table in tables.items()
        if design.get(name) in table and name not in implied and (name == "build" or len(values[name]) > 1)
    ]
    names = names or rng.permutation(nameable)[: rng.integers(1, _MAX_DETAIL_COUNT + 1)].tolist()
    phrases = [str(rng.choice(tables[name][design[name]])) for name in names]
    text = " ".join([*(phrase for phrase in phrases if phrase[0] != " "), noun])
    text += ",".join(phrase for phrase in phrases if phrase[0] == " ")
    article = "" if re.search("[^s]s$", noun) else "an " if text[0] in "aeio" else "a "
    return str(rng.choice(FRAMES)).format(article + text), {
        name: design[name] for name in ("kind", *names)
    } | implied
