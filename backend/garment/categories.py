"""The garment categories, with their synonyms and layer order."""

from typing import NamedTuple


class Category(NamedTuple):
    layer: int  # a garment is worn over those of a lower layer; equal layers are alternatives
    synonyms: tuple[str, ...]  # the first is the usual name
    parent: str = ""  # a broader category whose details it shares, and which a pack without it can make


CATEGORIES = {
    "t-shirt": Category(1, ("t-shirt", "tee", "tshirt", "t shirt", "tee shirt")),
    "tank": Category(1, ("tank top", "tank", "vest top", "singlet", "sleeveless top", "vest")),
    "shirt": Category(1, ("shirt", "collared shirt", "button-up shirt", "dress shirt", "button-down")),
    "sweater": Category(2, ("sweater", "jumper", "pullover", "knit sweater")),
    "hoodie": Category(2, ("hoodie", "hoody", "hooded sweatshirt", "hooded top")),
    "jacket": Category(3, ("jacket",)),
    "coat": Category(4, ("coat", "overcoat", "duster coat", "greatcoat")),
    "dress": Category(1, ("dress", "frock")),
    "skirt": Category(0, ("skirt",)),
    "trousers": Category(0, ("trousers", "pants", "slacks", "jeans", "chinos")),
    "shorts": Category(0, ("shorts", "short pants")),
    "jumpsuit": Category(1, ("jumpsuit", "one-piece", "jump suit")),
    "polo": Category(1, ("polo shirt", "polo", "golf shirt"), "shirt"),
    "blouse": Category(1, ("blouse",), "shirt"),
    "tunic": Category(1, ("tunic", "kurta", "tunic top"), "dress"),
    "blazer": Category(3, ("blazer", "suit jacket", "sport coat", "dinner jacket"), "jacket"),
    "waistcoat": Category(2, ("waistcoat", "suit vest"), "jacket"),
    "puffer": Category(3, ("puffer jacket", "puffer", "down jacket", "puffer coat"), "jacket"),
    "robe": Category(4, ("robe", "bathrobe", "dressing gown"), "coat"),
    "kimono": Category(4, ("kimono", "yukata"), "coat"),
    "cape": Category(5, ("cape", "mantle")),
    "cloak": Category(5, ("cloak", "hooded cloak", "hooded cape")),
    "poncho": Category(5, ("poncho",)),
    "apron": Category(3, ("apron", "bib apron")),
    "tabard": Category(3, ("tabard", "surcoat")),
    "dungarees": Category(2, ("dungarees", "overalls", "bib overalls"), "jumpsuit"),
    "corset": Category(2, ("corset", "bustier"), "tank"),
    "swimsuit": Category(-1, ("swimsuit", "one-piece swimsuit", "bathing suit", "swim suit", "leotard")),
    "bikini top": Category(-1, ("bikini top", "bra", "bralette")),
    "sports top": Category(-1, ("sports top", "sports bra")),
    "briefs": Category(-1, ("briefs", "panties", "knickers", "underpants", "underwear")),
    "trunks": Category(-1, ("trunks", "boxer briefs", "swim trunks", "boxers"), "shorts"),
}
DEFAULT_LAYER = 1  # for the categories that fine-tuning adds
TUCKED_LAYER = -0.5
TUCKABLE = ("t-shirt", "tank", "shirt", "polo", "blouse", "sweater")
CATEGORY_SYNONYMS = {name: list(category.synonyms) for name, category in CATEGORIES.items()}


def get_layer(category: str, is_tucked: bool = False) -> float:
    """Return the layer of a garment. One that `is_tucked` lies under skirts and trousers."""
    layer = CATEGORIES[category].layer if category in CATEGORIES else DEFAULT_LAYER
    return min(layer, TUCKED_LAYER) if is_tucked else layer


def get_family(category: str) -> str:
    """Return the parent of `category`, or `category` itself if it has none."""
    return category in CATEGORIES and CATEGORIES[category].parent or category


# The Deep Fashion3D categories of the Surf-D paper, each as a key of `CATEGORIES` and a prompt.
CATEGORY_ALIASES = {
    "long_sleeve_upper": ("sweater", "long sleeves"),
    "short_sleeve_upper": ("t-shirt", "short sleeves"),
    "no_sleeve_upper": ("tank", "sleeveless"),
    "long_sleeve_dress": ("dress", "long sleeves"),
    "short_sleeve_dress": ("dress", "short sleeves"),
    "no_sleeve_dress": ("dress", "sleeveless"),
    "long_pants": ("trousers", "full-length"),
    "short_pants": ("shorts", ""),
}
