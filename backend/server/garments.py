"""The styles of uploaded garments, and the jobs that export them."""

import io
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from backend.conditions.labelling import label_garment
from backend.errors import SurfdError
from backend.export.bone_chains import add_bone_chains
from backend.export.covering import find_covered_faces
from backend.export.game import build_game_mesh
from backend.export.pattern import draft_pattern
from backend.fitting.fitter import Wearer
from backend.garment.asset import GarmentAsset
from backend.geometry.mesh import validate_mesh
from backend.io.game_files import describe_springs
from backend.io.images import encode_artwork
from backend.io.pattern_files import encode_pattern
from backend.io.spring_bones import Springs, add_spring_bones
from backend.limits import MAX_CHARACTER_TRIANGLES
from backend.materials.style import Artwork
from backend.own_garments import find_named_category, fit_own_garment
from backend.pipeline import complete_garment
from backend.progress import ProgressCallback
from backend.server import schemas
from backend.server.serialization import (
    Arrays,
    deserialize_garment,
    deserialize_mesh,
    parse_array,
    serialize_garment,
    serialize_materials,
    serialize_mesh,
)


def label_upload(
    garment: GarmentAsset, style: schemas.StyleUpload | None, photo_details: Mapping[str, bool] | None = None
) -> GarmentAsset:
    if style is None or not garment.is_garment:
        return replace(garment, style=None)
    artwork = garment.style.artwork if garment.style else None  # from a photo
    if upload := style.artwork:
        content = encode_artwork(io.BytesIO(upload.image))
        artwork = Artwork(content, upload.placement, upload.size, upload.rotation)
    return label_garment(
        garment,
        style.prompt,
        style.seed,
        style.fabric,
        {**(photo_details or {}), **style.details},
        artwork,
        style.colour or garment.colour,
    )


def load_garment(upload: schemas.GarmentUpload, style: schemas.StyleUpload) -> GarmentAsset:
    """Return an uploaded garment with the materials and details of `style`."""
    return complete_garment(label_upload(deserialize_garment(upload), style))


def fit_own_upload(request: schemas.FitOwnRequest, wearer: Wearer, progress: ProgressCallback) -> Arrays:
    progress("fitting", 0.2)
    mesh, layers = deserialize_mesh(request.garment), [*map(deserialize_mesh, request.over)]
    if request.home:
        home = parse_array("home", request.home, mesh.vertices.shape)
        garment = GarmentAsset(
            mesh, np.zeros(len(home)), find_named_category(request.name), canonical_vertices=home
        )
        garment = wearer.deform_garment(garment, request.ease, layers, wearer.is_covered_by(mesh))
    else:
        garment = fit_own_garment(mesh, wearer, request.ease, layers, request.name)
    return serialize_garment(garment) | {"category": garment.category}


def export_game_mesh(request: schemas.GameRequest, wearer: Wearer | None) -> Arrays:
    garments = [load_garment(worn.garment, worn.style) for worn in request.garments]
    if any(garment.is_own for garment in garments):
        raise SurfdError("A game mesh requires the uvs of each garment.")
    game = build_game_mesh(
        garments, request.triangles, request.texture_size, request.levels, request.hide_covered
    )
    game = add_bone_chains(game, garments, wearer) if wearer else game
    arrays = serialize_materials([game.material])
    for index, level in enumerate((game, *game.levels)):
        own = serialize_mesh(level.mesh) | {
            "quad_count": level.quad_count,
            "uvs": level.uvs.astype(np.float32),
        }
        if level.weights:
            own |= {
                "bones": level.weights.bones.astype(np.int32),
                "shares": level.weights.shares.astype(np.float32),
            }
        arrays |= {name + (f"_{index}" if index else ""): value for name, value in own.items()}
    if game.chains and wearer and wearer.character.rig:
        arrays |= {
            "chain_heads": np.array([chain.heads for chain in game.chains], np.float32),
            "chain_parents": np.array([chain.parent for chain in game.chains], np.int32),
            "springs": describe_springs(game, wearer.character.rig.bones).model_dump_json(),
        }
    return arrays


def find_covered_upload(request: schemas.CoverRequest) -> Arrays:
    mesh, *covers = meshes = [*map(deserialize_mesh, (request.mesh, *request.covers))]
    for each in meshes:
        validate_mesh("A mesh", each, MAX_CHARACTER_TRIANGLES)
    return {"is_covered": find_covered_faces(mesh, covers, request.unit)}


def add_springs_to_upload(request: schemas.SpringBonesRequest) -> Arrays:
    try:
        springs = Springs.model_validate_json(request.springs)
    except ValidationError as error:
        raise SurfdError("springs must be the text of that name in a game result.") from error
    return {"content": np.frombuffer(add_spring_bones(request.content, springs), np.uint8)}


def export_pattern(request: schemas.PatternRequest) -> Arrays:
    pattern = draft_pattern(load_garment(request.garment, request.style), request.seam_allowance)
    return {"content": np.frombuffer(encode_pattern(pattern, request.format, request.paper), np.uint8)}
