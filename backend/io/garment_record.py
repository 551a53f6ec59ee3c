"""The record in a GLB, from which its garment is restored: scene extras, and accessors found by name."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset, SkinWeights, UvLayout
from backend.garment.sewing import restore_pattern
from backend.geometry.mesh import Mesh, transform_points
from backend.io.gltf_character import list_bone_nodes, read_gltf_character
from backend.io.gltf_document import GltfDocument
from backend.materials.colours import Colour, to_srgb
from backend.materials.style import Style


class _GarmentRecord(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1]
    category: str = ""
    colour: Colour | None = None
    style: Style | None = None
    model_id: str = ""
    latent: list[float] = []
    scale: float = 1.0
    uv_size: float = 1.0


def describe_garment(garment: GarmentAsset) -> dict[str, Any]:
    record = _GarmentRecord(
        format=1,
        **{name: getattr(garment, name) for name in ("category", "colour", "style", "model_id", "scale")},
        latent=garment.latent.tolist(),
        uv_size=garment.layout.size if garment.layout else 1.0,
    ).model_dump(mode="json")
    if record["style"]:
        record["style"]["details"].sort()
    return record


def list_record_arrays(
    garment: GarmentAsset, sources: np.ndarray, faces: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the named accessors of a cloth whose split vertices copy `sources` and form `faces`."""
    arrays = {"surfd_sources": sources, "surfd_pins": garment.pins}
    if garment.canonical_vertices is not None:
        arrays["surfd_canonical"] = garment.canonical_vertices
    if garment.pattern:
        coordinates = np.zeros((len(sources), 2))
        coordinates[faces] = garment.pattern.coordinates
        arrays |= {"surfd_slots": garment.pattern.slots, "surfd_coordinates": coordinates}
    return arrays


def restore_garment(document: GltfDocument, garment: GarmentAsset) -> GarmentAsset:
    """Return the bare `garment` that was read from `document`, with all that its record still holds."""
    extras = document.gltf.scenes[0].extras if document.gltf.scenes else None
    if not (isinstance(extras, dict) and extras.get("surfd")):
        surfaces = [material.pbrMetallicRoughness for material in document.gltf.materials]
        factor = surfaces[0].baseColorFactor if len(surfaces) == 1 and surfaces[0] else None
        return replace(garment, colour=to_srgb(factor[:3]) if factor else None)
    try:
        record = _GarmentRecord.model_validate(extras["surfd"])
    except ValidationError as error:
        raise SurfdError("The file's garment record is invalid, or from a newer Surf-D.") from error
    garment = replace(
        garment,
        category=record.category,
        colour=record.colour,
        style=record.style,
        model_id=record.model_id,
        latent=np.array(record.latent, np.float32),
    )
    arrays = {
        accessor.name.removeprefix("surfd_"): document.read_accessor(index).astype(np.float64).squeeze()
        for index, accessor in enumerate(document.gltf.accessors)
        if (accessor.name or "").startswith("surfd_")
    }
    if "sources" not in arrays:  # another program has written the file again
        return garment
    node = [node.name for node in document.gltf.nodes].index("cloth")
    (primitive,) = document.gltf.meshes[document.gltf.nodes[node].mesh].primitives
    faces, sources = (
        document.read_accessor(primitive.indices).reshape(-1, 3),
        arrays["sources"].astype(np.int64),
    )
    vertices = np.zeros((len(arrays["pins"]), 3))
    vertices[sources] = document.read_accessor(primitive.attributes.POSITION)
    mesh = Mesh(transform_points(vertices, document.compute_world_matrices()[node]), sources[faces])
    uvs = document.read_accessor(primitive.attributes.TEXCOORD_0)[faces] * (1, -1) + (0, 1)
    if primitive.attributes.JOINTS_0 is not None and (rig := read_gltf_character(document).rig):
        first = np.unique(sources, return_index=True)[1]
        bones, shares = (
            document.read_accessor(each)[first]
            for each in (primitive.attributes.JOINTS_0, primitive.attributes.WEIGHTS_0)
        )
        bones = np.searchsorted(list_bone_nodes(document), document.gltf.skins[0].joints)[bones]
        garment = replace(garment, weights=SkinWeights(bones, shares), skeleton=rig.skeleton)
    return replace(
        garment,
        mesh=mesh,
        pins=arrays["pins"],
        canonical_vertices=arrays.get("canonical"),
        scale=record.scale,
        layout=UvLayout.from_uvs(uvs, record.uv_size),
        pattern=restore_pattern(mesh, arrays["slots"].astype(np.int64), arrays["coordinates"][faces])
        if "slots" in arrays
        else None,
    )
