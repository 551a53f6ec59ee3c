"""The fabric, print, colours and details that a prompt asks for, with each category's defaults."""

import re
from collections.abc import Mapping

from backend.conditions.kinds import CATEGORY_KINDS, Kind
from backend.conditions.prompt_parsing import (
    is_tucked,
    normalize_prompt,
    parse_fabric,
    parse_kind,
    parse_lettering,
)
from backend.conditions.shape_words import NEGATION
from backend.errors import SurfdError
from backend.garment.categories import TUCKABLE
from backend.materials.colours import COLOURS, DEFAULT_COLOUR, parse_hex_colour
from backend.materials.fabrics import DEFAULT_FABRIC, FABRICS
from backend.materials.style import DETAIL_KEYWORDS, EXCLUSIVE_DETAILS, NECK_DETAILS, Artwork, Style

PRINT_KEYWORDS = {
    "blocks": r"colou?r[- ]?block(?:s|ed|ing)?|two[- ]tone",
    "pinstripes": r"pin-?stripe[sd]?|vertical stripes",
    "stripes": r"strip(?:e[sd]?|e?y)|breton",
    "gingham": r"gingham|check(?:s|ed|ered)?|chequered",
    "tartan": r"tartan|plaid",
    "dots": r"polka(?:[- ]dots?|[- ]dotted)?|dot(?:s|ted)|spot(?:s|ted|ty)",
    "houndstooth": r"houndstooth|dogtooth",
    "florals": r"florals?|flower(?:s|ed|y)?",
    "camouflage": r"camo(?:uflage)?",
    "leopard": r"leopard|cheetah|animal",
    "zebra": r"zebra|tiger",
}
# The ground colour of a print or a fabric when the prompt names none.
_DEFAULT_COLOURS = {
    "tartan": "dark red", "camouflage": "olive", "leopard": "tan", "zebra": "white", "houndstooth": "white",
    "pinstripes": "charcoal", "denim": "indigo", "leather": "black", "tweed": "brown", "linen": "beige",
    "cable": "cream",
}  # fmt: skip
# The material that a colour before each of these words goes to.
_PART_MATERIALS = {
    "collar": "Collar", "cuffs": "Collar", "trim": "Collar", "lapels": "Collar", "ruffles": "Collar",
    "belt": "Leather", "buttons": "Button", "zip": "Metal", "stitching": "Thread", "sash": "Ribbon",
    "bow": "Ribbon",
}  # fmt: skip
_HOODED_CATEGORIES = (
    "hoodie",
    "cloak",
    "poncho",
    "puffer",
    "robe",
    "coat",
)  # their hood is part of the shape
_COLOUR_PATTERN = "|".join(sorted(COLOURS, key=len, reverse=True))
_PART_QUALIFIERS = "leather|satin|silk|lace|peter pan|stand|mandarin|polo|shawl|shirt|ribbed"
_COLOURED_PART = (
    rf"\b({_COLOUR_PATTERN}) (?:(?:{_PART_QUALIFIERS}) )?({'|'.join(_PART_MATERIALS)})(?![\w-])(?! up)"
)


def parse_style(
    prompt: str,
    category: str,
    seed: int = 0,
    fabric: str | None = None,
    details: Mapping[str, bool] | None = None,
    artwork: Artwork | None = None,
) -> Style:
    """Return the style of a garment of `category`. `fabric` and `details` override the prompt."""
    details = details or {}
    for name, values, known in (
        ("fabric", {fabric} if fabric else set(), FABRICS),
        ("detail", set(details), DETAIL_KEYWORDS),
    ):
        if unknown := sorted(values - known.keys()):
            raise SurfdError(f"There is no {name} {unknown[0]!r}; choose from {', '.join(known)}.")
    original, lettering, prompt = prompt, parse_lettering(prompt), normalize_prompt(prompt)
    if (kind := parse_kind(prompt)) is None or kind.category != category:
        kind = CATEGORY_KINDS.get(category, Kind(category, DEFAULT_FABRIC))
    fabric = fabric or parse_fabric(prompt) or kind.fabric
    print_name = next((name for name, words in PRINT_KEYWORDS.items() if _is_requested(words, prompt)), None)
    colours = list_cloth_colours(prompt)
    motif = PRINT_KEYWORDS[print_name] if print_name else "lettering|text|letters"
    if len(colours) == 1 and re.search(rf"with {colours[0]} (?:{motif})", prompt):
        colours.insert(0, "navy" if colours[0] == "white" else "white")
    if fabric == "denim" and colours[:1] == ["blue"]:
        colours[0] = "indigo"
    ground = (
        colours[0] if colours else _DEFAULT_COLOURS.get(print_name or "", _DEFAULT_COLOURS.get(fabric, ""))
    )
    selected = _select_details(prompt, kind)
    for name, is_enabled in details.items():
        selected = _add_detail(selected, name) if is_enabled else selected - {name}
    return Style(
        fabric,
        parse_hex_colour(COLOURS.get(ground, DEFAULT_COLOUR)),
        print_name,
        tuple(parse_hex_colour(COLOURS[name]) for name in colours[1:3]),
        tuple(
            (_PART_MATERIALS[part], parse_hex_colour(COLOURS[colour]))
            for colour, part in re.findall(_COLOURED_PART, prompt)
        ),
        frozenset(selected),
        seed,
        lettering,
        artwork,
        category in TUCKABLE and is_tucked(prompt),
        original,
    )


def names_appearance(prompt: str) -> bool:
    """Return whether `prompt` names a colour or a print for the cloth."""
    prompt = normalize_prompt(prompt)
    return bool(list_cloth_colours(prompt)) or any(
        _is_requested(words, prompt) for words in PRINT_KEYWORDS.values()
    )


def list_cloth_colours(prompt: str) -> list[str]:
    """Return the names of the colours in a normalized `prompt` that belong to no particular part."""
    return re.findall(rf"\b({_COLOUR_PATTERN})\b", re.sub(_COLOURED_PART, "", prompt))


def _is_requested(words: str, prompt: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", prompt)) and not _is_negated(words, prompt)


def _is_negated(words: str, prompt: str) -> bool:
    return bool(re.search(rf"{NEGATION}(?:\w+ (?:or|and) )?(?:{words})\b|\b(?:{words})-?less\b", prompt))


def _add_detail(details: set[str], name: str) -> set[str]:
    """Return `details` with `name`, and without those that it excludes."""
    return details.difference(*(group for group in EXCLUSIVE_DETAILS if name in group)) | {name}


def _select_details(prompt: str, kind: Kind) -> set[str]:
    requested = {name for name, words in DETAIL_KEYWORDS.items() if _is_requested(words, prompt)}
    removed = {name for name, words in DETAIL_KEYWORDS.items() if _is_negated(words, prompt)}
    selected = {"stitching", *kind.details.split()}
    if kind.category not in _HOODED_CATEGORIES and _is_requested("hood(?:ed)?", prompt):
        requested.add("hood_down")
    if requested & {"zip", *NECK_DETAILS} - {"collar"}:
        selected.discard("lapels")
    for group in EXCLUSIVE_DETAILS:
        requested -= set([name for name in group if name in requested][1:])
    for name in requested:
        selected = _add_detail(selected, name)
    if "pockets" in removed:
        removed |= {"chest_pocket", "cargo_pockets"}
    return selected - removed - (NECK_DETAILS - {"hood_down"} if "collar" in removed else set())
