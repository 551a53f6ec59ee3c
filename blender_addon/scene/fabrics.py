"""The backend's fabric presets."""

from types import SimpleNamespace

from ..client.bundle import CONSTANTS

# Each has the fields of `backend.materials.fabrics.Fabric`. A preset's index is stored in .blend files.
FABRICS = {name: SimpleNamespace(**fields) for name, fields in CONSTANTS["fabrics"].items()}


def get_fabric(name: str) -> SimpleNamespace:
    return FABRICS.get(name, FABRICS[CONSTANTS["default_fabric"]])
