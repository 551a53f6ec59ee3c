"""The changes that an edit's words ask for, and the prompt that describes the garment after them."""

import re
from collections.abc import Collection, Iterable

from backend.conditions.kinds import KINDS
from backend.conditions.prompt_parsing import NOUN_PATTERN, normalize_prompt, parse_fabric, parse_lettering
from backend.conditions.shape_words import NEGATION, parse_shape
from backend.conditions.style_parsing import PRINT_KEYWORDS, list_cloth_colours
from backend.errors import SurfdError
from backend.materials.fabrics import FABRIC_KEYWORDS
from backend.materials.style import DETAIL_KEYWORDS, EXCLUSIVE_DETAILS

# For each measurement: the part's name, the words that increase and decrease it, and one step in metres.
_CHANGES = {
    "sleeve_length": ("sleeves?", "longer|lengthen", "shorter|shorten", 0.12),
    "neckline_depth": ("neck(?:line)?", "deeper|deepen|lower", "higher|raise|shallower", 0.04),
    "waist_height": ("waist(?:line)?|rise", "higher|raise", "lower", 0.05),
    "ease": ("fit|", "looser|loosen|baggier|roomier", "tighter|tighten|slimmer", 0.09),
    "hem_height": (
        "hem(?:line)?|skirt|legs?|length|",
        "shorter|shorten|higher|raise",
        "longer|lengthen|lower",
        0.1,
    ),
}
_AMOUNT = r"(?:by )?(?:(\d+(?:[.,]\d+)?) ?(cm|mm|inch(?:es)?)|(a bit|a little|slightly)|(much|a lot))"
_UNITS = {"cm": 0.01, "mm": 0.001, "inch": 0.0254, "inches": 0.0254}
_FILLER = r"\b(?:please|make|change|turn|give|add|put|it|them|this)\b(?: (?:to|into)\b)?"
_REMOVAL = r"\b(?:remove|lose|delete|get rid of|take off)\b"
# The attribute whose value follows from each measurement.
MEASURED_ATTRIBUTES = {
    "hem_height": "length",
    "sleeve_length": "sleeves",
    "neckline_depth": "neckline",
    "waist_height": "waist",
    "ease": "fit",
}


def parse_edit(text: str, category: str) -> tuple[dict[str, float], str]:
    """Return the changes of measurements in `text`, in metres, and the rest of it as a description."""
    lettering, changes, clauses = parse_lettering(text), {}, []
    text = re.sub(_REMOVAL, "without", normalize_prompt(text))
    for clause in re.split(r",(?!\d)|;|\band\b(?= .*(?:er|en)\b)", text):
        for name, (part, more, less, step) in _CHANGES.items():
            words = re.search(rf"\b(?:({more})|{less})\b", clause)
            if words and re.search(rf"\b(?:{part})\b", clause):
                changes[name] = _parse_amount(clause, step) * (1 if words[1] else -1)
                clause = re.sub(rf"\b(?:{words[0]}|{_AMOUNT}|the|{part.strip('|')})\b", " ", clause)
        clauses.append(re.sub(_FILLER, " ", clause))

    def remove_own_noun(noun: re.Match[str]) -> str:
        if noun[1] == "turtleneck":  # in the rewritten prompt, that word would name a second garment
            return "roll-neck"
        if noun[1] not in ("skirt", "top") and (noun[1] not in KINDS or KINDS[noun[1]].category != category):
            raise SurfdError(f"An edit cannot turn a {category} into '{noun[1]}'; generate that instead.")
        return ""

    description = _tidy_prompt(re.sub(NOUN_PATTERN, remove_own_noun, ",".join(clauses)))
    return changes, description.replace("lettering", f'"{lettering}"') if lettering else description


def _parse_amount(clause: str, step: float) -> float:
    if (amount := re.search(rf"\b{_AMOUNT}\b", clause)) is None:
        return step
    return (
        float(amount[1].replace(",", ".")) * _UNITS[amount[2]]
        if amount[1]
        else step * (0.5 if amount[3] else 2)
    )


def rewrite_prompt(prompt: str, description: str, changed_attributes: Collection[str]) -> str:
    """Return `prompt` with `description`, and without the words that it or `changed_attributes` replace."""
    lettering, text, new = parse_lettering(prompt), normalize_prompt(prompt), normalize_prompt(description)
    outdated = [
        re.escape(phrase.text) for phrase in parse_shape(text)[0] if phrase.name in changed_attributes
    ]
    if list_cloth_colours(new):
        outdated += list_cloth_colours(text)
    if parse_fabric(new):
        outdated += FABRIC_KEYWORDS.keys() - KINDS.keys()
    if _contains_any(new, [*PRINT_KEYWORDS.values(), "plain"]):
        outdated += PRINT_KEYWORDS.values()
    if "lettering" in new:
        outdated.append("lettering")
    named = {name for name, words in DETAIL_KEYWORDS.items() if _contains_any(new, [words])}
    if not re.search(NEGATION, new):
        named = named.union(*(group for group in EXCLUSIVE_DETAILS if named.intersection(group)))
    outdated += [DETAIL_KEYWORDS[name] for name in named]
    for words in sorted(outdated, key=lambda words: (-len(words), words)):
        text = re.sub(rf"(?:{NEGATION})?\b(?:{words})\b", "", text)
    text = _tidy_prompt(text).replace("lettering", f'"{lettering}"' if lettering else "lettering")
    return ", ".join(filter(None, (text, description)))


def _contains_any(text: str, patterns: Iterable[str]) -> bool:
    return any(re.search(rf"\b(?:{words})\b", text) for words in patterns)


def _tidy_prompt(text: str) -> str:
    """Return `text` without empty clauses, and without the function words that a removal left dangling."""
    clauses = [
        re.sub(r"(?:(?:^| )(?:with|and|in|a|an|the))+$", "", " ".join(each.split()))
        for each in text.split(",")
    ]
    return ", ".join(filter(None, clauses))
