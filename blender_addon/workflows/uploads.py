"""Encoding of the scene's meshes, characters and garments for job requests."""

import base64

import bpy
import numpy as np
from mathutils import Matrix

from ..client.bundle import LIMITS
from ..errors import AddonError
from ..scene import attributes, character, cloth, garment
from ..scene.details import HEIGHT_ATTRIBUTE
from ..scene.meshes import Triangles, read_array, read_triangles, to_backend, transform_points
from ..scene.queries import is_generated
from .requests import JobRequest, encode_style

MAX_TRIANGLES = LIMITS["max_character_triangles"]


def encode_garment(obj: bpy.types.Object) -> JobRequest:
    """Return the garment `obj` in its own frame, with its UVs, pattern and canonical positions."""
    mesh = obj.data
    corners = read_array(mesh.loop_triangles, "loops", 3, np.int32)
    upload = encode_mesh(read_triangles(mesh)) | {"category": obj.surfd.title.lower(), "unit": obj.surfd.unit}
    if not is_generated(obj):
        return upload
    if not (uv_layer := mesh.uv_layers.get("UVMap") or mesh.uv_layers.active):
        raise AddonError(f"'{obj.name}' has no UV map. Press Re-mesh to restore it.")
    upload |= {
        "uvs": encode_array(read_array(uv_layer.uv, "vector", 2)[corners]),
        "uv_size": obj.surfd.uv_size or 1,
    }
    if home := mesh.attributes.get(attributes.CANONICAL_ATTRIBUTE):
        upload["home"] = encode_array(to_backend(read_array(home.data, "vector", 3)))
    if pattern := mesh.attributes.get(attributes.PATTERN_ATTRIBUTE):
        upload["pattern"] = encode_array(read_array(pattern.data, "vector", 3)[corners])
    return upload


def read_world_mesh(obj: bpy.types.Object) -> Triangles:
    """Return the garment `obj` in the world's frame, inflated so that it encloses its details."""
    vertices, faces = read_triangles(obj.data)
    if heights := obj.data.attributes.get(HEIGHT_ATTRIBUTE):
        vertices += read_array(heights.data, "value", 1) * read_array(obj.data.vertex_normals, "vector", 3)
    return Triangles(transform_points(vertices, obj.matrix_world), faces)


def encode_character(character_data: character.CharacterData) -> JobRequest:
    if (count := len(character_data.mesh.faces)) > MAX_TRIANGLES:
        raise AddonError(
            f"The character has {count:,} triangles; at most {MAX_TRIANGLES:,} can be dressed. "
            "Lower its subdivision in the viewport."
        )
    request = encode_mesh(character_data.mesh) | {
        "joints": {name: to_backend(at).tolist() for name, at in character_data.joints.items()}
    }
    if character_data.bones:
        heads = encode_array(to_backend(character_data.heads).astype("<f4"))
        request["rig"] = {
            "bones": character_data.bones,
            "heads": heads,
            "influences": encode_array(character_data.influences),
        }
    return request


def encode_mesh(mesh: Triangles) -> JobRequest:
    return {
        "vertices": encode_array(to_backend(mesh.vertices).astype("<f4")),
        "faces": encode_array(mesh.faces.astype("<i4")),
    }


def encode_array(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def encode_worn_garment(obj: bpy.types.Object, unit_scale: float = 1.0, has_skin: bool = False) -> JobRequest:
    """Return the garment `obj` in the world's frame times `unit_scale`, with its pins and its style.

    `has_skin` adds its skin weights.
    """
    matrix = Matrix.Scale(unit_scale, 4) @ obj.matrix_world
    vertices, faces = read_triangles(obj.data)
    scale, pin_group = abs(matrix.median_scale), attributes.find_group_name(obj, cloth.PIN_GROUP)
    upload = encode_garment(obj) | encode_mesh(Triangles(transform_points(vertices, matrix), faces))
    upload |= {"unit": upload["unit"] * scale, "uv_size": upload.get("uv_size", 1) * scale}
    upload.setdefault("home", encode_array(to_backend(vertices)))
    if pin_group:
        upload["pins"] = encode_array(
            attributes.read_group_weights(obj)[:, obj.vertex_groups[pin_group].index]
        )
    if has_skin and (skin := attributes.read_skin_weights(obj)):
        indices = np.array(
            [obj.find_armature().data.bones.find(name) for name in skin["bone_names"].tolist()]
        )
        for name, values in (("bones", indices[skin["bones"]]), ("shares", skin["shares"])):
            upload[name] = encode_array(np.pad(values, ((0, 0), (0, 4 - values.shape[1]))).astype("<f4"))
    return {"garment": upload, "style": encode_style(garment.read_parameters(obj))}
