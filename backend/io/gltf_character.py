"""Reading of a character, with its rig, from a glTF or VRM document."""

from typing import Any, NamedTuple

import igl
import numpy as np
import pygltflib
from scipy import sparse

from backend.body.character import Character, Rig, Skeleton
from backend.geometry.mesh import Mesh, compute_face_areas, transform_points
from backend.io.gltf_document import GltfDocument

_TRIANGLE_MODES = (pygltflib.TRIANGLES, pygltflib.TRIANGLE_STRIP, pygltflib.TRIANGLE_FAN)
_MAX_PROP_AREA_RATIO = 2.0  # unskinned over skinned area; above it, the unskinned parts are the body


class Part(NamedTuple):
    mesh: Mesh  # in world space
    weights: sparse.csr_array  # (vertices, nodes)
    node: int
    points: np.ndarray  # in the node's space, without morph targets
    morph_targets: list[np.ndarray]  # (vertices, 3) offsets
    bind_matrices: dict[int, np.ndarray]  # the inverse bind matrix of each joint, if it is skinned


def read_gltf_character(document: GltfDocument) -> Character:
    """Return the character as a viewer shows it."""
    parts, is_rigged = read_body_parts(document)
    nodes, matrices, bones = document.gltf.nodes, document.compute_world_matrices(), list_bone_nodes(document)
    mesh = _combine_parts(parts)
    if not is_rigged:
        return Character(mesh)
    roles = _get_vrm_roles(document.gltf.extensions or {})
    names = tuple(roles.get(bone) or nodes[bone].name or f"bone {bone}" for bone in bones)
    heads = np.array([matrices[bone][:3, 3] for bone in bones])
    weights = sparse.vstack([part.weights for part in parts], format="csr")[:, bones]
    used = {node for bone in bones for node in document.list_ancestors(bone)}
    order = [node for node in matrices if node in used]
    skeleton = Skeleton(
        [nodes[node].name for node in order],
        [order.index(document.parents[node]) if node in document.parents else -1 for node in order],
        np.array([matrices[node] for node in order]),
        [order.index(bone) for bone in bones],
        order,
    )
    return Character(mesh, Rig(names, heads, weights, skeleton))


def read_gltf_surface(document: GltfDocument, excluded_name: str) -> Mesh | None:
    """Return all triangles as a viewer shows them, except those of meshes whose name starts as given."""
    gltf, matrices = document.gltf, document.compute_world_matrices()
    meshes = {index: gltf.meshes[mesh] for index in matrices if (mesh := gltf.nodes[index].mesh) is not None}
    indices = [index for index, mesh in meshes.items() if not (mesh.name or "").startswith(excluded_name)]
    parts = _read_parts(document, indices, matrices, list_bone_nodes(document))
    return _combine_parts(parts) if parts else None


def _combine_parts(parts: list[Part]) -> Mesh:
    return Mesh(*igl.combine(*zip(*(part.mesh for part in parts), strict=True))[:2])


def read_body_parts(document: GltfDocument) -> tuple[list[Part], bool]:
    """Return the body's primitives, and whether bones move them.

    Where some meshes are skinned, the others are props, unless they hang from bones and form most of the
    body.
    """
    nodes, matrices = document.gltf.nodes, document.compute_world_matrices()
    visible = [index for index in matrices if nodes[index].mesh is not None and _is_visible(document, index)]
    bones = list_bone_nodes(document)
    parts = _read_parts(
        document, [index for index in visible if nodes[index].skin is not None], matrices, bones
    )
    attached = [i for i in visible if nodes[i].skin is None and set(bones) & set(document.list_ancestors(i))]
    rigid_parts = _read_parts(document, attached, matrices, bones)
    if _compute_area(rigid_parts) > _MAX_PROP_AREA_RATIO * _compute_area(parts):
        parts += rigid_parts
    is_rigged = bool(parts)
    parts = parts or _read_parts(document, visible, matrices, bones)
    if not parts:
        raise ValueError("it holds no triangles")
    return parts, is_rigged


def list_bone_nodes(document: GltfDocument) -> list[int]:
    """Return the node index of each bone of the character's rig."""
    nodes = document.gltf.nodes
    skins = {nodes[index].skin for index in document.compute_world_matrices()} - {None}
    return sorted({bone for skin in skins for bone in document.gltf.skins[skin].joints})


def read_faces(document: GltfDocument, primitive: pygltflib.Primitive) -> np.ndarray:
    """Return the (m, 3) triangles of a list, strip or fan."""
    if primitive.indices is None:
        corners = np.arange(document.gltf.accessors[primitive.attributes.POSITION].count)
    else:
        corners = document.read_accessor(primitive.indices).ravel().astype(np.int64)
    index = np.arange(len(corners) - 2)
    if primitive.mode == pygltflib.TRIANGLE_STRIP:
        return corners[np.column_stack([index, index + 1 + index % 2, index + 2 - index % 2])]
    if primitive.mode == pygltflib.TRIANGLE_FAN:
        return corners[np.column_stack([index + 1, index + 2, 0 * index])]
    return corners.reshape(-1, 3)


def _is_visible(document: GltfDocument, index: int) -> bool:
    extensions = (document.gltf.nodes[node].extensions or {} for node in document.list_ancestors(index))
    return all(extension.get("KHR_node_visibility", {}).get("visible", True) for extension in extensions)


def _compute_area(parts: list[Part]) -> float:
    return sum(compute_face_areas(part.mesh).sum() for part in parts)


def _read_parts(
    document: GltfDocument, indices: list[int], matrices: dict[int, np.ndarray], bones: list[int]
) -> list[Part]:
    return [
        read_part(document, index, primitive, matrices, bones)
        for index in indices
        for primitive in list_surface_primitives(document, index)
    ]


def list_surface_primitives(document: GltfDocument, node: int) -> list[pygltflib.Primitive]:
    primitives = document.gltf.meshes[document.gltf.nodes[node].mesh].primitives
    return [primitive for primitive in primitives if primitive.mode in _TRIANGLE_MODES]


def read_part(
    document: GltfDocument,
    index: int,
    primitive: pygltflib.Primitive,
    matrices: dict[int, np.ndarray],
    bones: list[int],
) -> Part:
    node, attributes = document.gltf.nodes[index], vars(primitive.attributes)
    points, faces = (
        document.read_accessor(attributes["POSITION"]).astype(np.float64),
        read_faces(document, primitive),
    )
    accessors = [
        (each if isinstance(each, dict) else vars(each)).get("POSITION") for each in primitive.targets or []
    ]
    base, targets = (
        points,
        [0 * points if each is None else document.read_accessor(each) for each in accessors],
    )
    for weight, offsets in zip(get_morph_weights(document, index), targets, strict=False):
        points = points + weight * offsets

    weights = sparse.lil_array((len(points), len(document.gltf.nodes)))
    set_names = sorted(
        name for name, value in attributes.items() if name.startswith("JOINTS_") and value is not None
    )
    if node.skin is None or not set_names:
        if (bone := next((i for i in document.list_ancestors(index) if i in bones), None)) is not None:
            weights[:, bone] = 1
        mesh = Mesh(transform_points(points, matrices[index]), faces)
        return Part(mesh, weights.tocsr(), index, base, targets, {})

    skin = document.gltf.skins[node.skin]
    bind_matrices = np.tile(np.eye(4), (len(skin.joints), 1, 1))
    if skin.inverseBindMatrices is not None:
        bind_matrices = document.read_accessor(skin.inverseBindMatrices).reshape(-1, 4, 4).mT
    transforms = np.array([matrices[bone] for bone in skin.joints]) @ bind_matrices
    slots = np.hstack([document.read_accessor(attributes[name]) for name in set_names])
    values = np.hstack(
        [document.read_accessor(attributes[name.replace("JOINTS", "WEIGHTS")]) for name in set_names]
    )
    values = values + 1e-12
    values = values / values.sum(axis=1, keepdims=True)
    blended = np.einsum("nk,nkij->nij", values, transforms[slots, :3])
    points = np.einsum("nij,nj->ni", blended[..., :3], points) + blended[..., 3]
    coordinates = np.repeat(np.arange(len(points)), slots.shape[1]), np.array(skin.joints)[slots].ravel()
    weights = sparse.csr_array((values.ravel(), coordinates), weights.shape)
    return Part(
        Mesh(points, faces), weights, index, base, targets, dict(zip(skin.joints, bind_matrices, strict=True))
    )


def get_morph_weights(document: GltfDocument, index: int) -> list[float]:
    node = document.gltf.nodes[index]
    return getattr(node, "weights", None) or document.gltf.meshes[node.mesh].weights or []


def _get_vrm_roles(extensions: dict[str, Any]) -> dict[int, str]:
    """Return the standard bone names, such as leftUpperArm, that a VRM file assigns to its nodes."""
    if "VRMC_vrm" in extensions:
        return {bone["node"]: role for role, bone in extensions["VRMC_vrm"]["humanoid"]["humanBones"].items()}
    bones = extensions.get("VRM", {}).get("humanoid", {}).get("humanBones", [])
    return {bone["node"]: bone["bone"] for bone in bones}
