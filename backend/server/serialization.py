"""Conversion between the backend's types and the uploads and result arrays of protocol 1."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from backend.body.character import Character, Rig
from backend.body.landmarks import FEMALE
from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset, SkinWeights, UvLayout
from backend.garment.binding import compute_detail_heights
from backend.garment.sewing import restore_pattern
from backend.geometry.mesh import Mesh, validate_mesh
from backend.limits import MAX_GARMENT_TRIANGLES, check_range
from backend.materials.material import Material
from backend.patterns.slots import SLOT_COUNT
from backend.server.schemas import CharacterUpload, GarmentUpload, MeshUpload

Arrays = dict[str, Any]  # the keyword arguments of `numpy.savez`

_MAX_BONE_COUNT = 10_000
_POINT, _FACE = np.dtype(("<f4", 3)), np.dtype(("<i4", 3))
_INFLUENCE = np.dtype([("vertex", "<i4"), ("bone", "<i4"), ("weight", "<f4")])


def serialize_mesh(mesh: Mesh) -> Arrays:
    return {"vertices": mesh.vertices.astype(np.float32), "faces": mesh.faces.astype(np.int32)}


def serialize_garment(garment: GarmentAsset) -> Arrays:
    """Return the arrays of every field that `garment` has set, named as docs/http.md lists them."""
    arrays = serialize_mesh(garment.mesh)
    if garment.is_garment or garment.pins.any():
        arrays["pins"] = garment.pins.astype(np.float32)
    if garment.model_id:
        latent = garment.latent.astype(np.float32)
        arrays |= {"latent": latent, "model_id": garment.model_id, "category": garment.category}
    if garment.measurements:
        arrays |= {
            "build": garment.attributes.get("build", FEMALE),
            "measurement_names": np.array(list(garment.measurements), str),
            "measurements": np.array(list(garment.measurements.values()), np.float32),
        }
    if garment.layout:
        arrays |= {
            "uvs": garment.layout.uvs,
            "uv_size": garment.layout.size,
            "group_names": np.array(list(garment.groups), str),
            "groups": np.array(list(garment.groups.values()), np.float32),
        }
    if garment.is_fitted:
        arrays |= {
            "home": garment.canonical_mesh.vertices.astype(np.float32),
            "unit": garment.scale,
            "faults": np.array(garment.faults, str),
        }
    if garment.weights:
        bones, shares = garment.weights
        arrays |= {"bones": bones.astype(np.int32), "shares": shares.astype(np.float32)}
    if garment.pattern:
        slots = np.repeat(garment.pattern.slots, 3).reshape(-1, 3, 1)
        arrays["pattern"] = np.concatenate([garment.pattern.coordinates, slots], axis=2, dtype=np.float32)
    return arrays | serialize_style(garment)


def serialize_style(garment: GarmentAsset) -> Arrays:
    """Return the arrays that depend on the prompt's words and leave the cloth unchanged."""
    arrays: Arrays = {}
    if garment.colour:
        arrays["colour"] = np.array(garment.colour, np.float32)
    if garment.fabric:
        arrays["fabric"] = garment.fabric
    if garment.style and garment.style.is_tucked:
        arrays["is_tucked"] = True
    if garment.understood:
        arrays |= {"understood": json.dumps(garment.understood), "ignored": np.array(garment.ignored, str)}
    if garment.style and garment.materials:
        arrays |= serialize_materials(garment.materials)
        arrays["detail_names"] = np.array(sorted(garment.style.details), str)
    if details := garment.details:
        arrays |= {
            "detail_corners": details.anchors.astype(np.int32),
            "detail_offsets": details.offsets.astype(np.float32),
            "detail_heights": compute_detail_heights(garment).astype(np.float32),
            "detail_faces": details.faces.astype(np.int32),
            "detail_uvs": details.uvs.astype(np.float32),
            "detail_materials": details.materials.astype(np.int32),
        }
    return arrays


def serialize_materials(materials: Sequence[Material]) -> Arrays:
    """Return `materials` as JSON, and each texture file as an array that is named by its content hash."""
    arrays: Arrays = {}
    descriptions = []
    for material in materials:
        textures = {}
        for role, (content, scale, rotation) in material.textures.items():
            name = f"texture_{hashlib.sha256(content).hexdigest()[:16]}"
            arrays[name] = np.frombuffer(content, np.uint8)
            textures[role] = {"array": name, "scale": scale, "rotation": rotation}
        descriptions.append(material._asdict() | {"textures": textures})
    return arrays | {"materials": json.dumps(descriptions)}


def deserialize_points(name: str, content: bytes) -> np.ndarray:
    """Return the (n, 3) float64 points in `content`, the value of the request's field `name`."""
    return _parse_rows(name, content, _POINT).astype(np.float64)


def deserialize_mesh(upload: MeshUpload) -> Mesh:
    faces = _parse_rows("faces", upload.faces, _FACE).astype(np.int64)
    return Mesh(deserialize_points("vertices", upload.vertices), faces)


def deserialize_garment(upload: GarmentUpload) -> GarmentAsset:
    mesh = deserialize_mesh(upload)
    validate_mesh("The garment", mesh, MAX_GARMENT_TRIANGLES)
    vertex_count, face_count = len(mesh.vertices), len(mesh.faces)
    pattern = None
    if upload.pattern:
        corners = parse_array("pattern", upload.pattern, (face_count, 3, 3))
        pattern = restore_pattern(mesh, corners[:, 0, 2].round().astype(int) % SLOT_COUNT, corners[..., :2])
    weights = None
    if upload.bones and upload.shares:
        bones, shares = (
            parse_array(name, getattr(upload, name), (vertex_count, 4)) for name in ("bones", "shares")
        )
        check_range("bone index", float(np.abs(bones).max()), 0, _MAX_BONE_COUNT)
        weights = SkinWeights(np.abs(bones).astype(np.int64), shares + 1e-9)
    return GarmentAsset(
        mesh,
        parse_array("pins", upload.pins, (vertex_count,)) if upload.pins else np.zeros(vertex_count),
        upload.category,
        is_own=not upload.uvs,
        layout=UvLayout.from_uvs(parse_array("uvs", upload.uvs, (face_count, 3, 2)), upload.uv_size)
        if upload.uvs
        else None,
        pattern=pattern,
        canonical_vertices=parse_array("home", upload.home, (vertex_count, 3)) if upload.home else None,
        scale=upload.unit,
        weights=weights,
    )


def parse_array(name: str, content: bytes, shape: tuple[int, ...]) -> np.ndarray:
    """Return the little-endian float32 values in `content`, the request's field `name`, as float64."""
    values = _parse_rows(name, content, np.dtype("<f4"))
    if values.size != np.prod(shape) or not np.isfinite(values).all():
        raise SurfdError(f"{name} must hold finite float32 values of shape {shape}, got {values.size} values")
    return values.reshape(shape).astype(np.float64)


def deserialize_character(upload: CharacterUpload) -> Character:
    mesh = deserialize_mesh(upload)
    joints = {name: np.array(position) for name, position in upload.joints.items()}
    if (rig := upload.rig) is None:
        return Character(mesh, None, joints)
    influences = _parse_rows("influences", rig.influences, _INFLUENCE)
    shape = len(mesh.vertices), len(rig.bones)
    try:
        weights = sparse.csr_array((influences["weight"], (influences["vertex"], influences["bone"])), shape)
    except ValueError as error:
        raise SurfdError(
            f"influences must index the character's {shape[0]} vertices and {shape[1]} bones"
        ) from error
    return Character(mesh, Rig(tuple(rig.bones), _parse_rows("heads", rig.heads, _POINT), weights), joints)


def _parse_rows(name: str, content: bytes, row_type: np.dtype) -> np.ndarray:
    if len(content) % row_type.itemsize:
        raise SurfdError(f"{name} must hold rows of {row_type.itemsize} bytes, got {len(content)} bytes")
    return np.frombuffer(content, row_type)
