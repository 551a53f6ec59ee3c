"""The backend's tables and limits for the add-on, which cannot import the backend.

`build_addon.py` runs this without the backend's dependencies, so every import is standard library only.
"""

from typing import Any

from backend import limits
from backend.body.landmarks import BUILDS, MANNEQUIN_HEIGHT
from backend.body.views import AZIMUTHS, FRAME_METRES
from backend.garment.categories import CATEGORIES, DEFAULT_LAYER, TUCKED_LAYER
from backend.materials.colours import DEFAULT_COLOUR
from backend.materials.fabrics import DEFAULT_FABRIC, FABRICS
from backend.materials.style import DETAIL_KEYWORDS
from backend.server import PROTOCOL


def build_client_constants() -> dict[str, Any]:
    """Return the JSON-serializable content of the add-on's `bundle/constants.json`."""
    return {
        "protocol": PROTOCOL,
        "limits": {name.lower(): value for name, value in vars(limits).items() if name.isupper()},
        "azimuths": AZIMUTHS,
        "frame_metres": FRAME_METRES,
        "mannequin_height": MANNEQUIN_HEIGHT,
        "builds": BUILDS,
        "layers": {name: category.layer for name, category in CATEGORIES.items()},
        "default_layer": DEFAULT_LAYER,
        "tucked_layer": TUCKED_LAYER,
        "fabrics": {name: fabric._asdict() for name, fabric in FABRICS.items()},
        "default_fabric": DEFAULT_FABRIC,
        "details": list(DETAIL_KEYWORDS),
        "default_colour": DEFAULT_COLOUR,
    }
