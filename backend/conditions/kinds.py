"""The garments that a prompt can name, each as a category with default attributes and a default style."""

from typing import NamedTuple

from backend.garment.categories import CATEGORY_SYNONYMS


class Kind(NamedTuple):
    category: str  # a key of `CATEGORIES`
    fabric: str = "cotton"
    details: str = ""  # keys of `DETAIL_KEYWORDS` besides stitching, separated by spaces
    shape: str = ""  # attributes as name=value, separated by spaces

    @property
    def attributes(self) -> dict[str, str]:
        return {name: value for name, _, value in (pair.partition("=") for pair in self.shape.split())}


_TAILORED = "collar lapels buttons pockets"
CATEGORY_KINDS = {
    kind.category: kind
    for kind in (
        Kind("t-shirt", "jersey", "ribbing"),
        Kind("tank", "jersey"),
        Kind("shirt", "cotton", "collar buttons cuffs chest_pocket"),
        Kind("sweater", "wool", "ribbing"),
        Kind("hoodie", "jersey", "ribbing pockets drawstrings"),
        Kind("jacket", "wool", _TAILORED),
        Kind("coat", "wool", _TAILORED),
        Kind("dress"),
        Kind("skirt", "cotton", "waistband"),
        Kind("trousers", "cotton", "waistband pockets"),
        Kind("shorts", "cotton", "waistband pockets"),
        Kind("jumpsuit"),
        Kind("polo", "jersey", "polo_collar half_placket"),
        Kind("blouse", "silk"),
        Kind("tunic", "linen"),
        Kind("blazer", "wool", _TAILORED),
        Kind("waistcoat", "wool", "buttons"),
        Kind("puffer", "quilted", "zip"),
        Kind("robe", "velvet", "shawl_lapels sash"),
        Kind("kimono", "satin", "sash"),
        Kind("cape", "velvet"),
        Kind("cloak", "wool"),
        Kind("poncho", "wool"),
        Kind("apron", "linen"),
        Kind("tabard", "linen"),
        Kind("dungarees", "denim", "pockets"),
        Kind("corset", "satin"),
        *(Kind(category, "jersey") for category in ("swimsuit", "bikini top", "sports top", "briefs")),
        Kind("trunks", "jersey", "waistband"),
    )
}
# Nouns for a category with these attributes.
_SHAPED_NOUNS = {
    "gown, evening gown, evening dress, nightgown": ("dress", "length=maxi"),
    "sundress, summer dress": ("dress", "sleeves=none skirt=flared"),
    "cocktail dress, party dress, nightdress": ("dress", "length=knee"),
    "skater dress": ("dress", "length=mini skirt=circle"),
    "slip dress": ("dress", "neckline=straps"),
    "minidress": ("dress", "length=mini"),
    "miniskirt": ("skirt", "length=mini"),
    "skater skirt": ("skirt", "length=mini skirt=circle"),
    "kilt": ("skirt", "length=knee skirt=pleated"),
    "camisole, cami": ("tank", "neckline=straps"),
    "tube top": ("tank", "neckline=strapless"),
    "halter top": ("tank", "neckline=halter"),
    "top": ("t-shirt", ""),
    "crop top": ("t-shirt", "length=cropped"),
    "peplum top": ("blouse", "skirt=peplum"),
    "turtleneck": ("sweater", "neckline=turtleneck"),
    "bolero": ("jacket", "length=cropped front=open"),
    "raincoat, lab coat": ("coat", "neckline=collar"),
    "gilet, bodywarmer, puffer vest": ("puffer", "sleeves=none"),
    "flares, bell-bottoms": ("trousers", "leg=flared"),
    "culottes": ("trousers", "leg=wide length=cropped"),
    "capris, breeches": ("trousers", "length=cropped"),
    "hot pants": ("shorts", "length=mini"),
    "bermudas": ("shorts", "length=knee"),
    "romper, playsuit": ("jumpsuit", "length=mini"),
    "boiler suit, boilersuit, coveralls": (
        "jumpsuit",
        "length=long sleeves=long neckline=crew fit=regular leg=straight",
    ),
    "bodysuit": ("swimsuit", ""),
    "bikini bottom, bikini bottoms": ("briefs", "waist=low"),
}
_STYLED_KINDS = {
    "henley, henley shirt": Kind("t-shirt", "jersey", "half_placket", "sleeves=long neckline=crew"),
    "sweatshirt": Kind("sweater", "jersey", "ribbing", "neckline=crew"),
    "cardigan": Kind("jacket", "rib", "buttons pockets", "neckline=v"),
    "bomber, bomber jacket, track jacket": Kind(
        "jacket", "satin", "stand_collar zip ribbing", "neckline=crew length=regular front=closed"
    ),
    "doublet, gambeson": Kind(
        "jacket", "velvet", "stand_collar buttons", "neckline=crew length=regular front=closed"
    ),
    "jerkin": Kind("waistcoat", "leather", "buttons"),
    "parka, anorak": Kind(
        "jacket", "cotton", "hood_down zip pockets", "neckline=crew length=long front=closed"
    ),
    "trench coat, trench": Kind(
        "coat", "cotton", "collar lapels double_breasted belt", "neckline=v front=closed"
    ),
    "wizard robe, monk robe, habit": Kind("robe", "wool", "sash", "neckline=hood length=maxi"),
    "shirt dress, shirtdress": Kind("dress", "cotton", "collar buttons belt", "neckline=crew"),
    "t-shirt dress, tee dress": Kind("dress", "jersey", "ribbing", "sleeves=short neckline=crew"),
    "sweater dress, jumper dress": Kind("dress", "rib", "ribbing", "sleeves=long skirt=pencil"),
    "wrap dress": Kind("dress", "cotton", "sash", "neckline=surplice"),
    "ball gown, ballgown, wedding dress, princess dress": Kind("dress", "satin", "", "skirt=ball"),
    "catsuit, wetsuit": Kind("jumpsuit", "jersey", "", "leg=skinny length=long sleeves=long fit=tight"),
    "leggings, tights, yoga pants": Kind("trousers", "jersey", "", "leg=skinny"),
    "joggers, sweatpants, track pants": Kind(
        "trousers", "jersey", "waistband drawstrings ribbing", "leg=cuffed"
    ),
    "bike shorts, cycling shorts": Kind("shorts", "jersey", "", "leg=skinny"),
    "swim shorts, board shorts": Kind("shorts", "cotton", "waistband drawstrings", "leg=straight"),
}
# From each noun to its kind.
KINDS = (
    {noun: CATEGORY_KINDS[category] for category, nouns in CATEGORY_SYNONYMS.items() for noun in nouns}
    | {
        noun: CATEGORY_KINDS[category]._replace(shape=shape)
        for nouns, (category, shape) in _SHAPED_NOUNS.items()
        for noun in nouns.split(", ")
    }
    | {noun: kind for nouns, kind in _STYLED_KINDS.items() for noun in nouns.split(", ")}
)
# Outfit words, with the prompts of their garments. "{}" stands for the words that describe the outfit.
OUTFITS = {
    "suit": ("{} wool straight trousers", "white long-sleeved shirt tucked in", "{} buttoned blazer"),
    "tuxedo": (
        "{} black straight trousers",
        "white long-sleeved shirt tucked in",
        "{} black blazer with shawl lapels",
    ),
    "tracksuit": ("{} joggers", "{} jersey track jacket"),
    "school uniform": (
        "{} tartan pleated knee-length skirt",
        "white long-sleeved shirt tucked in",
        "{} navy blazer",
    ),
    "pyjamas": ("{} wide trousers with drawstrings", "{} loose long-sleeved shirt"),
    "bikini": ("{} bikini bottoms", "{} bikini top"),
    "lingerie": ("{} briefs", "{} bra"),
}
OUTFITS |= {"track suit": OUTFITS["tracksuit"], "pajamas": OUTFITS["pyjamas"]}
# What no category resembles, with the nearest garment that the networks make, if any.
UNSUPPORTED = (
    dict.fromkeys(("shawl", "stole"), "a poncho")
    | dict.fromkeys(("space suit", "spacesuit"), "a boiler suit")
    | dict.fromkeys(("sari", "saree", "toga"), "a one-shoulder maxi dress")
    | dict.fromkeys(("socks", "stockings"), "leggings")
    | dict.fromkeys(("hat", "beanie", "helmet", "beret", "balaclava", "veil"), "a hoodie")
    | dict.fromkeys(("scarf", "tie", "necktie"), "a turtleneck")
    | dict.fromkeys(("armour", "armor", "chainmail", "breastplate"), "a tabard")
    | dict.fromkeys(
        ("gloves", "mittens", "shoes", "boots", "sneakers", "trainers", "sandals", "slippers", "heels"), ""
    )
)
