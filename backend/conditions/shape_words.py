"""The words for the shape attributes that the shipped denoiser was trained on."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

_NECK = r"[- ]?neck(?:ed|line)?"
_SLEEVE = r"[- ]sleeve[sd]?"
_SLEEVES_THAT = r"sleeves (?:\w+ ){0,4}"
_LEGS = r"(?:[- ]leg(?:s|ged)?)?"
# From each attribute and value to a regular expression. Earlier entries claim their words first.
SHAPE_KEYWORDS = {
    "build": {
        "female": r"wom[ae]n'?s?|ladies|lady|female|girl'?s?",
        "male": r"m[ae]n'?s?|menswear|male|masculine|boy'?s?|gentlem[ae]n'?s?",
    },
    "sleeves": {
        "none": r"sleeveless|(?:no|without(?: any)?)[- ]sleeves?|bare arms",
        "cap": rf"(?:cap(?:ped)?|tiny|very short){_SLEEVE}",
        "three-quarter": rf"(?:three[- ]quarter|3/4)(?:[- ]length)?(?:{_SLEEVE}|(?= \w+ sleeve))"
        rf"|{_SLEEVES_THAT}forearms?",
        "elbow": rf"(?:half|elbow(?:-length)?)(?:{_SLEEVE}|(?= \w+ sleeve))|{_SLEEVES_THAT}elbows?",
        "short": rf"short(?:{_SLEEVE}|(?=,? [\w-]+ sleeves))|sleeves (?:are |cut )*short",
        "long": rf"(?:long|full(?:-length)?|wrist-length){_SLEEVE}|long(?=,? [\w-]+ sleeves)"
        rf"|{_SLEEVES_THAT}(?:wrists?|long)",
    },
    "sleeve_shape": {
        "puff": rf"puff(?:y|ed)?(?:{_SLEEVE})?",
        "bell": rf"(?:bell|flared|trumpet){_SLEEVE}",
        "bishop": rf"bishop(?:{_SLEEVE})?|(?:balloon|lantern){_SLEEVE}",
        "batwing": rf"(?:bat-?wing|dolman)(?:{_SLEEVE})?",
        "kimono": rf"(?:kimono|wide){_SLEEVE}",
        "raglan": rf"raglan(?:{_SLEEVE})?",
        "dropped": rf"drop(?:ped)?(?:[- ]shoulder(?:s|ed)?|{_SLEEVE})",
    },
    "back": {"open": r"backless|(?:open|low|bare)[- ]back(?:ed)?|open at the back"},
    "hem": {
        "high-low": r"high[- ]low|hi[- ]lo|dipped[- ]hem|longer at the back",
        "slit": r"(?:(?:side|thigh|high)[- ])?(?:slits?|split)",
        "asymmetric": rf"asymmetric(?:al(?:ly)?)?(?!{_NECK})(?:[- ]hem(?:line)?)?"
        r"|(?:diagonal|slanted)[- ]hem(?:line)?|longer on one side",
    },
    "neckline": {
        "plunging": rf"plung(?:e|ing)(?:{_NECK})?|low[- ]cut|deep v(?:{_NECK})?",
        "crew": rf"(?:crew|round){_NECK}",
        "scoop": rf"(?:scoop(?:ed)?|u){_NECK}",
        "v": rf"(?:v(?:-shaped)?|vee){_NECK}",
        "square": rf"squared?{_NECK}",
        "boat": rf"(?:boat|bateau|wide){_NECK}",
        "turtleneck": rf"(?:turtle|roll|polo|high|mock){_NECK}",
        "sweetheart": rf"sweetheart(?:{_NECK})?",
        "halter": rf"halter(?:{_NECK})?",
        "off-shoulder": r"off[- ](?:the[- ])?shoulders?|bardot",
        "one-shoulder": rf"(?:one|single)[- ]shoulder(?:ed)?|one strap|asymmetric(?:al)?{_NECK}",
        "surplice": rf"(?:surplice|wrap(?:over)?|crossover)(?:{_NECK}| front)?",
        "strapless": r"strapless|bandeau|(?:no|without) straps",
        "straps": r"strappy|(?:(?:spaghetti|thin|narrow)[- ])?(?:shoulder )?strap(?:s|ped)?",
        "hood": r"hood(?:ed| up)?(?! (?:is |worn )?down)",
    },
    "waist": {name: rf"{name}[- ](?:rise|waist(?:ed)?)" for name in ("low", "mid", "high")}
    | {"empire": r"empire(?:[- ](?:waist(?:ed)?|line))?|babydoll"},
    "skirt": {
        "a-line": r"a[- ]line",
        "pencil": r"pencil|bodycon|sheath",
        "flared": r"(?:fit.and.)?flar(?:e[sd]?|ing)|flow(?:ing|y)|swing",
        "circle": r"(?:full )?circle|circular|voluminous|skater",
        "gathered": r"gather(?:ed|s)|dirndl|peasant",
        "mermaid": r"mermaid|fishtail|trumpet",
        "pleated": r"pleat(?:s|ed)?|plisse",
        "tiered": r"tier(?:s|ed)",
        "ball": r"crinoline|hoop(?:ed)?",
        "peplum": r"peplum",
    },
    "leg": {
        "skinny": rf"skinny{_LEGS}|drainpipe",
        "straight": rf"straight{_LEGS}",
        "wide": rf"wide{_LEGS}|palazzo",
        "flared": r"boot-?cut|bell[- ]bottom(?:ed)?",
        "tapered": rf"taper(?:ed|ing)?{_LEGS}",
        "cuffed": rf"cuffed(?: ankles)?{_LEGS}",
        "harem": r"harem",
    },
    "length": {
        "cropped": r"crop(?:ped)?|capri",
        "regular": r"hips?",
        "mini": r"mini|micro|thigh|short|above[- ]the[- ]knees?",
        "midi": r"midi|(?:mid-)?calf|calves|tea-length|below[- ]the[- ]knees?",
        "knee": r"knees?(?:-long)?|bermuda",
        "maxi": r"maxi|floor|ankles?|full-length",
        "long": r"long(?:line)?",
    },
    "fit": {
        "tight": r"(?:skin-)?tight(?:ly)?|fitted|slim|snug(?:ly)?|form-fitting|close-fitting|clingy",
        "regular": r"regular|classic|standard",
        "loose": r"loose(?:ly)?|relaxed|roomy|slouchy",
        "oversized": r"oversized?|baggy|boxy",
    },
    "front": {
        "open": r"open(?:[- ]front(?:ed)?)?|unzipped|unbuttoned",
        "closed": r"closed|fastened|buttoned|zipped|zip[- ]up|double[- ]breasted",
    },
}
# What the words for one attribute value mean on a garment that cannot have that value, in order.
_ALTERNATIVES = {
    "skirt=flared": "leg=flared",
    "leg=straight": "skirt=pencil",
    "leg=wide": "skirt=flared fit=loose",
    "leg=skinny": "fit=tight skirt=pencil",
    "fit=tight": "leg=skinny skirt=pencil",
    "fit=regular": "leg=straight",
    "fit=loose": "leg=wide fit=regular",
    "fit=oversized": "leg=wide fit=loose fit=regular",
    "length=long": "length=maxi length=midi length=knee",
    "length=maxi": "length=long length=midi",
    "length=midi": "length=cropped",
    "length=mini": "length=cropped length=knee",
    "hem=asymmetric": "neckline=one-shoulder",
    "neckline=plunging": "neckline=v",
    "neckline=straps": "neckline=square",
}
NEGATION = r"\b(?:no|without|not)(?: (?:a|an|any|the))? "
_PATTERNS = [
    (name, value, re.compile(rf"({NEGATION})?\b(?:{words})\b"))
    for name, values in SHAPE_KEYWORDS.items()
    for value, words in values.items()
]


class ShapePhrase(NamedTuple):
    name: str
    value: str
    text: str

    def list_meanings(self) -> list[tuple[str, str]]:
        """Return the attribute values that satisfy this phrase, the literal one first."""
        alternatives = _ALTERNATIVES.get(f"{self.name}={self.value}", "").split()
        return [(self.name, self.value), *(pair.partition("=")[::2] for pair in alternatives)]


def parse_shape(prompt: str) -> tuple[list[ShapePhrase], str]:
    """Return the shape phrases in the lower-case `prompt`, and `prompt` with commas in their place.

    Negated phrases are removed without being returned.
    """
    phrases = []
    for name, value, pattern in _PATTERNS:
        for match in pattern.finditer(prompt):
            if not match[1]:
                phrases.append(ShapePhrase(name, value, match[0]))
        prompt = pattern.sub(",", prompt)
    return phrases, prompt


def resolve_attributes(
    phrases: Iterable[ShapePhrase], supported: Mapping[str, Collection[str]]
) -> dict[str, str]:
    """Return the `supported` meanings of `phrases`. The first for an attribute applies."""
    attributes: dict[str, str] = {}
    for phrase in phrases:
        meanings = [
            (name, value) for name, value in phrase.list_meanings() if value in supported.get(name, ())
        ]
        if meanings:
            attributes.setdefault(*meanings[0])
    return attributes
