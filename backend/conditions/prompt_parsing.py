"""The garments, lettering and fabric that a prompt names."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from backend.conditions.kinds import KINDS, OUTFITS, UNSUPPORTED, Kind
from backend.conditions.shape_words import parse_shape
from backend.errors import SurfdError
from backend.garment.categories import CATEGORIES, get_family, get_layer
from backend.materials.colours import COLOURS
from backend.materials.fabrics import FABRIC_KEYWORDS

_LETTERING = re.compile(r"""["“]([^"“”]*\w[^"“”]*)["”]|(?<!\w)['‘](\w.*?)['’](?!\w)""")
_SEPARATOR = re.compile(
    r"(\s*[,;]\s*(?:and |over |under )?| (?:and|&|\+|plus|with|(?:worn )?(?:over|under)|(?<=tucked )into) )"
)
# After a noun, these words make it part of a detail's name.
_NOT_A_HEAD = (
    r"(?![- ](?:collar|neck|pockets?|sleeves?|stitch|lapel|dye|waist|belt|front|straps?|length|edge))"
)
TUCKED_PATTERN = r"\btucked(?:[- ]in)?\b"
_SPELLING_VOCABULARY = [
    *KINDS, *OUTFITS, *COLOURS, *FABRIC_KEYWORDS, "sleeves", "sleeved", "sleeve", "sleeveless", "strapless",
    "striped", "stripes", "stripe", "floral", "camouflage", "pockets", "pocket", "buttons", "button",
    "pleated", "sweetheart", "shoulder", "shoulders", "neckline", "tapered", "backless", "oversized",
]  # fmt: skip


class ShapeRequest(NamedTuple):
    prompt: str  # for the denoiser
    kind: Kind | None


def _build_pattern(words: Iterable[str]) -> str:
    return "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True))


NOUN_PATTERN = rf"\b({_build_pattern([*KINDS, *OUTFITS, *UNSUPPORTED])})\b{_NOT_A_HEAD}"


def find_first_keyword(words: Iterable[str], prompt: str) -> str | None:
    """Return the first of `words` that occurs whole in `prompt`; the longest if several start together."""
    keyword_match = re.search(rf"\b({_build_pattern(words)})\b", prompt.lower())
    return keyword_match[1] if keyword_match else None


def _unquote_garment(prompt: str) -> str:
    """Return `prompt` without its quotation marks if they enclose the garment's own name."""
    unquoted = _LETTERING.sub(lambda quotation: quotation[1] or quotation[2], prompt)
    is_named_outside = re.search(NOUN_PATTERN, _LETTERING.sub("", prompt).lower())
    return prompt if is_named_outside or not re.search(NOUN_PATTERN, unquoted.lower()) else unquoted


def parse_lettering(prompt: str) -> str:
    """Return the text that `prompt` quotes, or an empty string."""
    quotation = _LETTERING.search(_unquote_garment(prompt))
    return " ".join((quotation[1] or quotation[2]).split()) if quotation else ""


def normalize_prompt(prompt: str) -> str:
    """Return `prompt` in lower case, without its lettering, and with misspelt keywords corrected."""
    prompt = " ".join(_LETTERING.sub("lettering", _unquote_garment(prompt)).lower().split())

    def correct_word(word: str, vocabulary: Sequence[str], cutoff: float) -> str:
        matches = get_close_matches(
            word, [each for each in vocabulary if each[0] == word[0] and " " not in each], 1, cutoff
        )
        # A word that only adds an ending to a keyword is another word, or a plural.
        is_derived = (
            matches and word.startswith(matches[0]) and word.removeprefix(matches[0]) not in ("s", "es")
        )
        return matches[0] if matches and not is_derived and not parse_shape(word)[0] else word

    prompt = re.sub(
        rf"{NOUN_PATTERN}|\b[a-z]{{5,}}\b",
        lambda word: word[1] or correct_word(word[0], _SPELLING_VOCABULARY, 0.86),
        prompt,
    )
    if not re.search(NOUN_PATTERN, prompt):
        prompt = re.sub(
            r"\b(?:[a-z]{6,}|dres)(?=$|[,.]| with )",
            lambda word: correct_word(word[0], list(KINDS), 0.82),
            prompt,
        )
    return prompt


def parse_fabric(prompt: str) -> str | None:
    prompt = re.sub(r"ribbed (cuffs|hem|trim|neck)|(leather|satin|silk) (belt|sash|bow)", "", prompt)
    # A noun such as "jeans" implies its fabric only if no other is named.
    keyword = find_first_keyword(FABRIC_KEYWORDS.keys() - KINDS.keys(), prompt)
    return FABRIC_KEYWORDS.get(keyword or find_first_keyword(FABRIC_KEYWORDS, prompt) or "")


def find_head_noun(prompt: str) -> re.Match[str] | None:
    """Return the noun of the first garment in a normalized `prompt`. In a compound, it is the last one."""
    head = None
    for noun in re.finditer(NOUN_PATTERN, prompt):
        if head and re.search(
            r"[,.;]|\b(?:with|and|in|for|that|over|under)\b", prompt[head.end() : noun.start()]
        ):
            if head[1] not in UNSUPPORTED:
                break
            head = head if noun[1] in UNSUPPORTED else noun
            continue
        is_modifier = (
            head and noun[1] in ("top", "turtleneck") and head[1] in KINDS and head[1] != "turtleneck"
        )
        head = head if is_modifier else noun
    return head


def parse_kind(prompt: str) -> Kind | None:
    """Return the kind of the first garment in a normalized `prompt`."""
    noun = find_head_noun(prompt)
    return KINDS.get(noun[1]) if noun else None


def parse_shape_request(
    prompt: str, categories: Sequence[str], is_sole_condition: bool = True
) -> ShapeRequest:
    """Return what a pack with `categories` must sample for the first garment that `prompt` names."""
    if find_first_keyword([name for name in categories if name not in CATEGORIES] or ["\0"], prompt):
        return ShapeRequest(prompt, None)  # a category that fine-tuning added
    prompt = normalize_prompt(split_outfit(prompt, keep_order=True)[0])
    noun, kind = find_head_noun(prompt), parse_kind(prompt)
    if kind and kind.category not in categories:
        kind = kind._replace(category=get_family(kind.category))
    if kind and kind.category in categories:
        return ShapeRequest(prompt, kind)
    if (
        noun
        and noun[1] not in OUTFITS
        and is_sole_condition
        and (not kind or not CATEGORIES.keys().isdisjoint(categories))
    ):
        nearest = UNSUPPORTED.get(noun[1])
        advice = (
            f"the nearest that it can make is {nearest}" if nearest else f"it makes {', '.join(categories)}"
        )
        raise SurfdError(f"This model cannot make '{noun[1]}'; {advice}.")
    return ShapeRequest(prompt, None)


def split_outfit(prompt: str, keep_order: bool = False) -> list[str]:
    """Return one prompt for each garment that `prompt` names, from the innermost layer to the outermost.

    Things that cannot be made stay in a neighbouring garment's prompt, which reports them as ignored.
    """
    quotations = iter([quotation[0] for quotation in _LETTERING.finditer(prompt)])
    pieces = _SEPARATOR.split(_LETTERING.sub("\0", prompt.replace("\0", " ")))
    prompts, kinds, pending = [], list[Kind | None](), ""
    for separator, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        text = normalize_prompt(piece)
        noun, kind = find_head_noun(text), parse_kind(text)
        previous = kinds[-1] if kinds else None
        # The skirt or top of a dress is a part of it, as is the turtleneck of any garment.
        is_part = (
            previous
            and noun
            and (
                (noun[1] in ("skirt", "top") and previous.category in ("dress", "jumpsuit"))
                or (noun[1] == "turtleneck" and "with" in separator)
            )
        )
        if noun and (kind or noun[1] in OUTFITS) and not is_part:
            if kinds:  # the first separator joins this garment to the previous one
                pending, separator = _SEPARATOR.sub("", pending, 1), separator if pending else ""
            prompts.append(pending + separator + piece)
            kinds.append(kind)
            pending = ""
        elif not kinds or pending or ("with" not in separator and text.rpartition(" ")[2] in COLOURS):
            pending += separator + piece
        else:
            prompts[-1] += separator + piece
    prompts[-1:] = ["".join(prompts[-1:]) + pending]
    prompts = [re.sub("\0", lambda _: next(quotations), each) for each in prompts]
    prompts = [garment for each in prompts for garment in _expand_outfit(each)]
    if build := next(filter(None, map(_find_build_phrase, prompts)), None):
        prompts = [each if _find_build_phrase(each) else f"{each}, {build}" for each in prompts]
    return prompts if keep_order else sorted(prompts, key=_get_layer)


def _find_build_phrase(prompt: str) -> str | None:
    return next(
        (phrase.text for phrase in parse_shape(normalize_prompt(prompt))[0] if phrase.name == "build"), None
    )


def _expand_outfit(prompt: str) -> list[str]:
    text = normalize_prompt(prompt)
    if (noun := find_head_noun(text)) is None or noun[1] not in OUTFITS:
        return [prompt]
    words = re.sub(r"^an? ", "", text[: noun.start()]).strip()
    if noun[1] not in ("school uniform", "tuxedo") and not find_first_keyword(COLOURS, words):
        words += " navy"
    prompts = [" ".join(template.format(words).split()) for template in OUTFITS[noun[1]]]
    return [*prompts[:-1], prompts[-1] + text[noun.end() :]]


def is_tucked(prompt: str) -> bool:
    return bool(re.search(rf"(?<!not ){TUCKED_PATTERN}", prompt))


def _get_layer(prompt: str) -> float:
    kind = parse_kind(prompt := normalize_prompt(prompt))
    return get_layer(kind.category, is_tucked(prompt)) if kind else 0
