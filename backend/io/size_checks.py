"""Size limits that are checked without parsing a file, so that an oversized one is rejected at once."""

import json
import re
import struct
from functools import partial
from pathlib import Path

from backend.errors import SurfdError
from backend.limits import MAX_POINTS

_HEADER_BYTES = 2**16  # bytes
_CHUNK_BYTES = 2**22
_STL_HEADER, _STL_FACE = 84, 50
_GLTF_TRIANGLES = 4


def check_face_limit(path: Path, max_count: int) -> None:
    """Raise `SurfdError` if `path` has over `max_count` polygons. Invalid files are left to their reader."""
    match path.suffix.lower():
        case ".ply":
            count = _read_declared_count(path, rb"element\s+face")
        case ".obj":
            count = _count_occurrences(path, b"\nf ", max_count)
        case ".stl":
            count = _count_stl_faces(path, max_count)
        case ".glb" | ".vrm":
            count = _count_glb_faces(path)
        case _:
            return
    if count > max_count:
        raise SurfdError(f"{path} has over {max_count:,} faces; use a decimated copy.")


def check_point_limit(path: Path) -> None:
    match path.suffix.lower():
        case ".ply":
            count = _read_declared_count(path, rb"element\s+vertex")
        case ".pcd":
            count = _read_declared_count(path, rb"POINTS")
        case ".obj":
            count = _count_occurrences(path, b"\nv ", MAX_POINTS)
        case ".xyz" | ".pts" | ".csv" | ".tsv" | ".txt" | ".asc":
            count = _count_occurrences(path, b"\n", MAX_POINTS + 1) - 1  # one may be a heading
        case _:
            return
    if count > MAX_POINTS:
        raise SurfdError(f"{path} has over {MAX_POINTS:,} points; thin or crop the cloud.")


def _read_declared_count(path: Path, label: bytes) -> int:
    with path.open("rb") as file:
        match_ = re.search(rb"(?m)^" + label + rb"\s+(\d{1,18})", file.read(_HEADER_BYTES))
    return int(match_[1]) if match_ else 0


def _count_occurrences(path: Path, token: bytes, max_count: int) -> int:
    """Count `token` in `path`, stopping above `max_count`.

    Returns 0 if the file is too small to exceed that.
    """
    if path.stat().st_size < max_count * len(token):
        return 0
    count = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            if (count := count + chunk.count(token)) > max_count:
                break
    return count


def _count_stl_faces(path: Path, max_count: int) -> int:
    with path.open("rb") as file:
        count = int.from_bytes(file.read(_STL_HEADER)[-4:], "little")
    is_binary = path.stat().st_size == _STL_HEADER + _STL_FACE * count
    return count if is_binary else _count_occurrences(path, b"endfacet", max_count)


def _count_glb_faces(path: Path) -> int:
    try:
        with path.open("rb") as file:
            (length,) = struct.unpack_from("<I", file.read(20), 12)
            document = json.loads(file.read(min(length, path.stat().st_size)))
        primitives = [primitive for mesh in document["meshes"] for primitive in mesh["primitives"]]
        return sum(
            document["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"] // 3
            for primitive in primitives
            if primitive.get("mode", _GLTF_TRIANGLES) == _GLTF_TRIANGLES
        )
    except (struct.error, ValueError, LookupError, TypeError, AttributeError):
        return 0
