"""A garment's style, and the report of what its prompt did and did not determine."""

import re
from collections.abc import Mapping
from dataclasses import replace

from backend.conditions.kinds import KINDS
from backend.conditions.prompt_parsing import (
    TUCKED_PATTERN,
    find_head_noun,
    normalize_prompt,
    parse_fabric,
    split_outfit,
)
from backend.conditions.shape_words import ShapePhrase, parse_shape
from backend.conditions.style_parsing import PRINT_KEYWORDS, list_cloth_colours, parse_style
from backend.garment.asset import GarmentAsset
from backend.materials.colours import COLOURS, Colour, parse_hex_colour
from backend.materials.fabrics import FABRIC_KEYWORDS
from backend.materials.style import DETAIL_KEYWORDS, Artwork

_STYLE_WORDS = [
    *reversed(DETAIL_KEYWORDS.values()),
    *PRINT_KEYWORDS.values(),
    *sorted([*COLOURS, *FABRIC_KEYWORDS], key=len, reverse=True),
]
# Words that request nothing by themselves.
_FUNCTION_WORDS = (
    "a|an|the|and|or|with|without|no|not|any|in|on|of|at|to|for|from|by|as|up|down|out|that|which|whose|is|are|has|"
    "have|it|its|i|me|my|she|he|you|can|could|do|make|made|want|need|please|generate|create|design|wearing|pair|"
    "very|extra|super|slightly|featuring|fit|fitting|cut|length|hem|style|shape|shaped|print|printed|pattern|"
    "patterned|fabric|colou?r|colou?red|trim|reach(?:es|ing)|end(?:s|ing)|plain|simple|basic|casual|lettering|text|"
    "letters|says?|saying|words?|slogan|neck|neckline|waist|sleeves?|legs?|front|chest|skirt|top"
)


def label_garment(
    garment: GarmentAsset,
    prompt: str,
    seed: int = 0,
    fabric: str | None = None,
    details: Mapping[str, bool] | None = None,
    artwork: Artwork | None = None,
    colour: Colour | None = None,
) -> GarmentAsset:
    """Return `garment` with the style of the first garment in `prompt`, and with its report.

    `colour` applies if the prompt names none.
    """
    prompt, *other_garments = split_outfit(prompt, keep_order=True)
    style = parse_style(prompt, garment.category, seed, fabric, details, artwork)
    text = normalize_prompt(prompt)
    noun, colours = find_head_noun(text), list_cloth_colours(text)
    style = replace(style, colour=colour) if colour and not colours else style
    kind = KINDS.get(noun[1]) if noun else None
    is_named = noun and kind and kind.category == garment.category
    if noun and is_named:
        text = f"{text[: noun.start()]},{text[noun.end() :]}"
    text = re.sub(rf"\b(?:{DETAIL_KEYWORDS['hood_down']})\b", ",", text)
    phrases, text = parse_shape(text)
    attributes: dict[str, str] = {}
    for phrase in phrases:
        if meaning := _find_met_meaning(phrase, garment.attributes):
            attributes.setdefault(*meaning)
        elif not (phrase.value == "hood" and "hood_down" in style.details):
            text += f",{phrase.text}"
    text = re.sub(TUCKED_PATTERN, ",", text) if style.is_tucked else text
    understood = {
        "kind": noun[1] if noun and is_named else garment.category,
        **attributes,
        "colour": ", ".join(colours),
        "fabric": style.fabric,
        "print": style.print or "",
        "lettering": style.lettering,
        "worn": "tucked in" if style.is_tucked else "",
        "details": ", ".join(sorted(style.details)),
    }
    for words in (*_STYLE_WORDS, _FUNCTION_WORDS):
        text = re.sub(rf"\b(?:{words})(?:-?less)?\b", ",", text)
    ignored = [phrase.strip(" -") for phrase in re.split(r"[,.;:!?()]", text) if re.search(r"\w", phrase)]
    return replace(
        garment,
        colour=parse_hex_colour(COLOURS[colours[0]]) if colours else colour,
        fabric=fabric or parse_fabric(normalize_prompt(prompt)),
        style=style,
        understood={name: value for name, value in understood.items() if value},
        ignored=(*ignored, *other_garments),
    )


def _find_met_meaning(phrase: ShapePhrase, attributes: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the meaning of `phrase` among `attributes`, or the literal one if they are unknown."""
    meanings = phrase.list_meanings()
    return (
        next((pair for pair in meanings if pair in attributes.items()), None) if attributes else meanings[0]
    )
