"""Assembly of a GLB file from meshes, materials, a skeleton and animations."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pygltflib as gltf
from scipy.spatial.transform import Rotation

from backend.body.character import Skeleton
from backend.garment.asset import SkinWeights
from backend.io.atomic import write_atomically
from backend.io.gltf_document import COMPONENT_COUNTS, COMPONENT_TYPES, GltfDocument, get_mime_type
from backend.materials.colours import to_linear
from backend.materials.material import Material, Texture


def encode_skin_weights(weights: SkinWeights) -> dict[str, np.ndarray]:
    shares = np.where(weights.shares > 1e-4, weights.shares, 0)
    return {
        "JOINTS_0": np.where(shares > 0, weights.bones, 0).astype("<u2"),
        "WEIGHTS_0": (shares / shares.sum(axis=1, keepdims=True)).astype("<f4"),
    }


class GlbWriter:
    def __init__(self, source: GltfDocument | None = None) -> None:
        """Start an empty document, or continue a copy of `source`."""
        self.document, self.blob = (
            source.detach_content()
            if source
            else (gltf.GLTF2(scene=0, scenes=[gltf.Scene(nodes=[])]), bytearray())
        )
        self.animation_name = "Cloth"
        self._materials: list[Material] = []
        self._texture_indices: dict[bytes, int] = {}

    def encode_file(self) -> bytes:
        self.document.buffers = [gltf.Buffer(byteLength=len(self.blob))]
        self.document.set_binary_blob(bytes(self.blob))
        return b"".join(self.document.save_to_bytes())

    def save_file(self, path: Path) -> None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(self.encode_file())

    def add_mesh(
        self,
        name: str,
        shapes: Sequence[np.ndarray],
        faces: np.ndarray,
        materials: Sequence[Material],
        face_materials: np.ndarray | None = None,
        uvs: np.ndarray | None = None,
        weights: SkinWeights | None = None,
        tangents: np.ndarray | None = None,
        colours: np.ndarray | None = None,
    ) -> None:
        """Add a node with one primitive per material.

        `shapes` are (n, 6) positions and normals: first those at rest, then any morph targets. `colours`
        (n, 3) are linear.
        """
        face_materials = np.zeros(len(faces), int) if face_materials is None else face_materials
        rest = shapes[0].astype("<f4")
        arrays = {"POSITION": rest[:, :3], "NORMAL": rest[:, 3:]}
        if uvs is not None:
            arrays["TEXCOORD_0"] = (uvs * (1, -1) + (0, 1)).astype("<f4")
        if tangents is not None:
            arrays["TANGENT"] = np.pad(tangents, ((0, 0), (0, 1)), constant_values=1).astype("<f4")
        if colours is not None:
            arrays["COLOR_0"] = colours.astype("<f4")
        if weights:
            arrays |= encode_skin_weights(weights)

        def add_attributes(values: dict[str, np.ndarray], vertices: np.ndarray) -> dict[str, int]:
            return {
                key: self.add_accessor(rows[vertices], target=gltf.ARRAY_BUFFER)
                for key, rows in values.items()
            }

        primitives, offsets = [], [shape - rest for shape in shapes[1:]]
        for index in np.unique(face_materials).tolist():
            vertices, corners = np.unique(faces[face_materials == index], return_inverse=True)
            primitives.append(
                gltf.Primitive(
                    attributes=gltf.Attributes(**add_attributes(arrays, vertices)),
                    indices=self.add_accessor(
                        corners.reshape(-1, 1).astype("<u4"), target=gltf.ELEMENT_ARRAY_BUFFER
                    ),
                    material=self._ensure_material(materials[index]),
                    targets=[
                        add_attributes({"POSITION": each[:, :3], "NORMAL": each[:, 3:]}, vertices)
                        for each in offsets
                    ],
                )
            )
        self.document.scenes[0].nodes.append(len(self.document.nodes))
        self.document.nodes.append(gltf.Node(name=name, mesh=len(self.document.meshes)))
        self.document.meshes.append(gltf.Mesh(name=name, primitives=primitives))

    def add_skeleton(self, skeleton: Skeleton) -> int:
        """Skin every mesh so far to `skeleton`, and return the index of its first node."""
        nodes, first = self.document.nodes, len(self.document.nodes)
        for node in nodes:
            node.skin = 0
        for name, parent, matrix in zip(skeleton.names, skeleton.parents, skeleton.matrices, strict=True):
            local = matrix if parent < 0 else np.linalg.solve(skeleton.matrices[parent], matrix)
            scale = np.linalg.norm(local[:3, :3], axis=0) * np.sign(np.linalg.det(local))
            rotation = Rotation.from_matrix(local[:3, :3] / scale).as_quat().tolist()
            (self.document.scenes[0].nodes if parent < 0 else nodes[first + parent].children).append(
                len(nodes)
            )
            nodes.append(
                gltf.Node(
                    name=name, translation=local[:3, 3].tolist(), rotation=rotation, scale=scale.tolist()
                )
            )
        bind_matrices = np.linalg.inv(skeleton.matrices[skeleton.joints])
        bind_matrices[:, 3] = (0, 0, 0, 1)
        accessor = self.add_accessor(bind_matrices.mT.reshape(-1, 16).astype("<f4"))
        joints = [first + joint for joint in skeleton.joints]
        self.document.skins = [gltf.Skin(inverseBindMatrices=accessor, joints=joints)]
        return first

    def add_channel(
        self, node: int, path: str, times: np.ndarray, values: np.ndarray, interpolation: str
    ) -> None:
        """Add a channel to the document's one animation."""
        self.document.animations = self.document.animations or [gltf.Animation(name=self.animation_name)]
        animation = self.document.animations[0]
        target = gltf.AnimationChannelTarget(node=node, path=path)
        animation.channels.append(gltf.AnimationChannel(sampler=len(animation.samplers), target=target))
        keys, outputs = (self.add_accessor(rows.astype("<f4")) for rows in (times.reshape(-1, 1), values))
        animation.samplers.append(
            gltf.AnimationSampler(input=keys, output=outputs, interpolation=interpolation)
        )

    def add_morph_animation(self, frame_count: int, fps: float) -> None:
        """Play each mesh's morph targets in turn."""
        for node in range(len(self.document.nodes)):
            self.add_channel(
                node, "weights", np.arange(frame_count) / fps, np.eye(frame_count).reshape(-1, 1), "LINEAR"
            )

    def _add_buffer_view(self, content: bytes, target: int | None = None) -> int:
        self.document.bufferViews.append(
            gltf.BufferView(buffer=0, byteOffset=len(self.blob), byteLength=len(content), target=target)
        )
        self.blob += content + bytes(-len(content) % 4)
        return len(self.document.bufferViews) - 1

    def add_accessor(self, rows: np.ndarray, name: str | None = None, target: int | None = None) -> int:
        accessor = gltf.Accessor(
            name=name,
            bufferView=self._add_buffer_view(rows.tobytes(), target),
            componentType=next(code for code, dtype in COMPONENT_TYPES.items() if dtype == rows.dtype),
            count=len(rows),
            type=next(kind for kind, count in COMPONENT_COUNTS.items() if count == rows.shape[1]),
            min=rows.min(axis=0).tolist(),
            max=rows.max(axis=0).tolist(),
        )
        self.document.accessors.append(accessor)
        return len(self.document.accessors) - 1

    def _ensure_material(self, material: Material) -> int:
        if material not in self._materials:
            self._materials.append(material)
            self.document.materials.append(self._convert_material(material))
        return self._materials.index(material)

    def _convert_material(self, material: Material) -> gltf.Material:
        pbr = gltf.PbrMetallicRoughness(metallicFactor=material.metallic)
        converted = gltf.Material(
            name=material.name, pbrMetallicRoughness=pbr, doubleSided=True, alphaCutoff=None
        )
        converted.alphaMode = gltf.BLEND if material.is_translucent else gltf.OPAQUE
        references = {
            role: self._refer_to_texture(each)
            for role, each in material.textures.items()
            if role != "preview"
        }
        if "colour" in references:
            pbr.baseColorTexture = gltf.TextureInfo(**references["colour"])
        else:
            pbr.baseColorFactor = [*to_linear(material.colour), 1.0]
        if "roughness" in references:
            pbr.metallicRoughnessTexture = gltf.TextureInfo(**references["roughness"])
        else:
            pbr.roughnessFactor = material.roughness
        if "normal" in references:
            converted.normalTexture = gltf.NormalMaterialTexture(**references["normal"])
        if "packed" in references:
            converted.occlusionTexture = gltf.OcclusionTextureInfo(**references["packed"])
            pbr.metallicRoughnessTexture = gltf.TextureInfo(**references["packed"])
        if material.sheen:
            tint = [material.sheen * value for value in to_linear(material.colour)]
            converted.extensions = self.use_extension(
                "KHR_materials_sheen", sheenColorFactor=tint, sheenRoughnessFactor=0.5
            )
        return converted

    def _refer_to_texture(self, texture: Texture) -> dict[str, Any]:
        content, scale, rotation = texture
        if content not in self._texture_indices:
            index = self._texture_indices[content] = len(self.document.textures)
            self.document.images.append(
                gltf.Image(bufferView=self._add_buffer_view(content), mimeType=get_mime_type(content))
            )
            self.document.textures.append(gltf.Texture(source=index))
        if (scale, rotation) == (1, 0):
            return {"index": self._texture_indices[content]}
        # glTF's V axis points down, so the offset keeps the print's phase at the bottom of the UV square.
        offset = [-scale * np.sin(rotation), 1 - scale * np.cos(rotation)]
        transform = self.use_extension(
            "KHR_texture_transform", scale=[scale, scale], rotation=rotation, offset=offset
        )
        return {"index": self._texture_indices[content], "extensions": transform}

    def use_extension(self, name: str, **fields: Any) -> dict[str, Any]:
        self.document.extensionsUsed = sorted({*self.document.extensionsUsed, name})
        return {name: fields}
