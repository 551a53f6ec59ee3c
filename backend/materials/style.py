"""A garment's appearance, independent of its shape. Standard library only, for the add-on's build."""

from dataclasses import dataclass, field
from typing import Literal

from backend.limits import MAX_ARTWORK_SIZE, MIN_ARTWORK_SIZE, check_range
from backend.materials.colours import Colour

# Each detail, with a regular expression for the words that name it in a prompt.
DETAIL_KEYWORDS = {
    "stitching": r"(?:top ?)?stitching",
    "ribbing": r"ribbing|ribbed (?:cuffs|hem|trim|neck)",
    "collar": r"(?:shirt |pointed )?collar(?:ed)?",
    "polo_collar": r"polo collar",
    "stand_collar": r"(?:stand(?:ing|[- ]up)?|mandarin|band|grandad|nehru) collar",
    "peter_pan_collar": r"(?:peter[- ]pan|round(?:ed)?) collar|peter[- ]pan",
    "hood_down": r"hood (?:is |worn )?down|(?:lowered|dropped) hood",
    "lapels": r"(?:notch(?:ed)? )?lapels?",
    "shawl_lapels": r"shawl (?:lapels?|collar)",
    "cuffs": r"cuff(?:s|ed)",
    "buttons": r"button(?:s|ed|[- ]up|[- ]down|[- ]front)?|(?<!half )placket",
    "half_placket": r"half placket",
    "double_breasted": r"double[- ]breasted",
    "zip": r"zip(?:s|ped|per|pered|[- ]up|[- ]front)?",
    "chest_pocket": r"(?:chest|breast) pockets?",
    "pockets": r"(?:(?:patch|flap|welt|kangaroo|side) )?(?<!chest )(?<!breast )(?<!cargo )pockets?",
    "cargo_pockets": r"cargo(?: pockets?)?",
    "waistband": r"waistband",
    "belt": r"belt(?:ed)?",
    "sash": r"sash|tie[- ](?:belt|waist)",
    "bow": r"bows?",
    "ruffles": r"ruffle[sd]?|frill(?:s|y|ed)?|flounce[sd]?",
    "drawstrings": r"drawstrings?",
}
# A garment has at most one detail of each group. Where a prompt names several, the first applies.
EXCLUSIVE_DETAILS = (
    ("hood_down", "shawl_lapels", "peter_pan_collar", "stand_collar", "polo_collar", "collar"),
    ("shawl_lapels", "lapels"),
    ("zip", "double_breasted", "half_placket", "buttons"),
    ("sash", "belt"),
)
NECK_DETAILS = frozenset(EXCLUSIVE_DETAILS[0])


@dataclass(frozen=True)
class Artwork:
    """An image of the artist's own."""

    content: bytes  # an image file
    placement: Literal["repeat", "chest"] = "repeat"
    size: float = 0.2  # the image's width, in metres on the mannequin
    rotation: float = 0.0  # degrees, counter-clockwise

    def __post_init__(self) -> None:
        check_range("size", self.size, MIN_ARTWORK_SIZE, MAX_ARTWORK_SIZE, "m")
        check_range("rotation", self.rotation, -360, 360, "degrees")


@dataclass(frozen=True)
class Style:
    fabric: str  # a key of `fabrics.FABRICS`
    colour: Colour
    print: str | None = None  # a key of `prints.PRINTS`, or "blocks"
    print_colours: tuple[Colour, ...] = ()  # the print chooses those that are missing
    part_colours: tuple[tuple[str, Colour], ...] = ()  # pairs of a material's name and its colour
    details: frozenset[str] = frozenset()  # keys of `DETAIL_KEYWORDS`
    seed: int = 0
    lettering: str = ""  # printed on the chest
    artwork: Artwork | None = None
    is_tucked: bool = False  # a top that is worn inside a skirt or trousers
    prompt: str = field(default="", compare=False)  # that it was parsed from, which an edit rewrites

    @property
    def has_graphic(self) -> bool:
        return bool(self.lettering or (self.artwork and self.artwork.placement == "chest"))
