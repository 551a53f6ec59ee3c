"""Reading of characters and joint files."""

import json
from pathlib import Path

import numpy as np

from backend.body.character import Character
from backend.errors import SurfdError
from backend.io.gltf_character import read_gltf_character
from backend.io.gltf_document import GLTF_SUFFIXES, open_gltf
from backend.io.meshes import read_surface
from backend.io.size_checks import check_face_limit
from backend.limits import MAX_CHARACTER_TRIANGLES

_BLENDER_SUFFIXES = (".fbx", ".blend")


def read_character(path: Path | str) -> Character:
    """Read glTF and VRM with their rig, or OBJ, PLY and STL as an unrigged mesh."""
    path = Path(path)
    if not path.is_file():
        raise SurfdError(f"There is no file {path}.")
    if path.suffix.lower() in _BLENDER_SUFFIXES:
        raise SurfdError(f"Cannot read {path}: export it as GLB, or dress it in Blender with the add-on.")
    if path.suffix.lower() not in GLTF_SUFFIXES:
        return Character(read_surface(path, MAX_CHARACTER_TRIANGLES))
    check_face_limit(path, MAX_CHARACTER_TRIANGLES)
    with open_gltf(path) as document:
        return read_gltf_character(document)


def read_joints(path: Path) -> dict[str, np.ndarray]:
    try:
        return {name: np.array(position, float) for name, position in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise SurfdError(f'{path} must be JSON such as {{"wrist_l": [0.5, 1.0, 0.0]}}.') from error
