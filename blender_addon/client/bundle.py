"""The data files that build_addon.py adds to the zip."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

BUNDLE_DIRECTORY = Path(__file__).parents[1] / "bundle"
# Written by `backend.client_constants`: the protocol, limits, views, layers and fabrics.
CONSTANTS: dict[str, Any] = json.loads((BUNDLE_DIRECTORY / "constants.json").read_text(encoding="utf-8"))
LIMITS: dict[str, Any] = CONSTANTS["limits"]


class Bundle(NamedTuple):
    wheel: str
    digest: str


class ModelCapabilities(NamedTuple):
    categories: list[str]
    conditions: list[str]


@cache
def read_bundle() -> Bundle:
    return Bundle(**json.loads((BUNDLE_DIRECTORY / "bundle.json").read_text(encoding="utf-8")))


@cache
def read_capabilities(pack: Path) -> ModelCapabilities:
    try:
        description = json.loads((pack / "pack.json").read_text(encoding="utf-8"))["description"]
        return ModelCapabilities(list(description["categories"]), list(description["conditions"]))
    except (OSError, ValueError, KeyError, TypeError):
        # Nothing is disabled, so that the backend reports the pack's error.
        return ModelCapabilities([], ["text", "category", "sketch", "photo"])
