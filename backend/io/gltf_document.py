"""A glTF, GLB or VRM file with its accessors decoded and its node hierarchy resolved."""

import base64
import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import DracoPy
import numpy as np
import pygltflib
from scipy.spatial.transform import Rotation

from backend.errors import SurfdError, summarize_error

GLTF_SUFFIXES = (".glb", ".gltf", ".vrm")
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_DRACO = "KHR_draco_mesh_compression"
_MESHOPT = {"EXT_meshopt_compression", "KHR_meshopt_compression"}  # no decoder of these has wheels

# From a node's index and "translation", "rotation" or "scale" to the value that replaces the node's own.
Pose = Mapping[tuple[int, str], np.ndarray]


class GltfDocument:
    def __init__(self, source: Path | bytes) -> None:
        """`source` is a file, or the content of an upload, which must not refer to other files."""
        content, directory = (
            (source, None) if isinstance(source, bytes) else (source.read_bytes(), source.parent)
        )
        self.gltf = (
            pygltflib.GLTF2.load_from_bytes(content)
            if content.startswith(b"glTF")
            else pygltflib.GLTF2.gltf_from_json(content.decode("utf-8-sig"))
        )
        if _MESHOPT & set(self.gltf.extensionsRequired):
            raise SurfdError(
                f"{_describe_source(source)} is compressed with meshopt; export it again without that."
            )
        self._directory = directory
        self._buffers = [
            _read_uri(buffer.uri, directory) if buffer.uri else self.gltf.binary_blob()
            for buffer in self.gltf.buffers
        ]
        self.parents = {child: index for index, node in enumerate(self.gltf.nodes) for child in node.children}
        if _DRACO in self.gltf.extensionsUsed:
            self._decode_draco()

    def detach_content(self) -> tuple[pygltflib.GLTF2, bytearray]:
        """Return a copy of the document that refers to no other file, and its one binary blob."""
        gltf, blob, starts = copy.deepcopy(self.gltf), bytearray(), []
        for content in self._buffers:
            starts.append(len(blob))
            blob += content + bytes(-len(content) % 4)
        for view in gltf.bufferViews:
            view.buffer, view.byteOffset = 0, starts[view.buffer] + (view.byteOffset or 0)
        for image in gltf.images:
            if image.uri:
                content = _read_uri(image.uri, self._directory)
                image.uri, image.bufferView, image.mimeType = (
                    None,
                    len(gltf.bufferViews),
                    get_mime_type(content),
                )
                gltf.bufferViews.append(
                    pygltflib.BufferView(buffer=0, byteOffset=len(blob), byteLength=len(content))
                )
                blob += content + bytes(-len(content) % 4)
        return gltf, blob

    def compute_world_matrices(self, pose: Pose | None = None) -> dict[int, np.ndarray]:
        """Return the (4, 4) world matrix of each node of the default scene, parents first."""
        nodes, pose = self.gltf.nodes, pose or {}
        if self.gltf.scenes:
            pending = list(self.gltf.scenes[self.gltf.scene or 0].nodes)
        else:
            pending = [index for index in range(len(nodes)) if index not in self.parents]
        matrices: dict[int, np.ndarray] = {}
        pending.reverse()
        quaternions = [
            pose.get((index, "rotation"), node.rotation or (0, 0, 0, 1)) for index, node in enumerate(nodes)
        ]
        rotations = Rotation.from_quat(np.array(quaternions).reshape(-1, 4)).as_matrix()
        while pending:
            if (index := pending.pop()) in matrices:
                raise ValueError(f"node {index} occurs twice in the hierarchy")
            node, local = nodes[index], np.eye(4)
            if node.matrix:
                local = np.reshape(node.matrix, (4, 4)).T
            else:
                local[:3, :3] = rotations[index] * pose.get((index, "scale"), node.scale or 1)
                local[:3, 3] = pose.get((index, "translation"), node.translation or 0)
            matrices[index] = matrices.get(self.parents.get(index, -1), np.eye(4)) @ local
            pending += reversed(node.children)
        return matrices

    def list_ancestors(self, index: int) -> list[int]:
        """Return the node `index` and its ancestors, nearest first."""
        return [index, *self.list_ancestors(self.parents[index])] if index in self.parents else [index]

    def read_accessor(self, index: int) -> np.ndarray:
        """Return the accessor's (count, components) values, as floats in [-1, 1] if it is normalized."""
        accessor = self.gltf.accessors[index]
        dtype, width = np.dtype(COMPONENT_TYPES[accessor.componentType]), COMPONENT_COUNTS[accessor.type]
        if accessor.bufferView is None:
            values = np.zeros((accessor.count, width), dtype)
        else:
            values = self._read_view(accessor.bufferView, accessor.byteOffset, (accessor.count, width), dtype)
        if sparse := accessor.sparse:
            index_type = np.dtype(COMPONENT_TYPES[sparse.indices.componentType])
            rows = self._read_view(
                sparse.indices.bufferView, sparse.indices.byteOffset, (sparse.count, 1), index_type
            )
            values = values.copy()
            values[rows[:, 0]] = self._read_view(
                sparse.values.bufferView, sparse.values.byteOffset, (sparse.count, width), dtype
            )
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.normalized else values

    def _decode_draco(self) -> None:
        """Give each accessor of a compressed primitive a buffer of its own."""
        for primitive in (primitive for mesh in self.gltf.meshes for primitive in mesh.primitives):
            if not (extension := (primitive.extensions or {}).pop(_DRACO, None)):
                continue
            size = self.gltf.bufferViews[extension["bufferView"]].byteLength
            decoded = DracoPy.decode(
                self._read_view(extension["bufferView"], 0, (size, 1), np.dtype("u1")).tobytes()
            )
            arrays = {primitive.indices: decoded.faces.ravel()}
            for name, identifier in extension["attributes"].items():
                arrays[getattr(primitive.attributes, name)] = decoded.get_attribute_by_unique_id(identifier)[
                    "data"
                ]
            for index, values in arrays.items():
                accessor = self.gltf.accessors[index]
                accessor.bufferView, accessor.byteOffset, accessor.count = (
                    len(self.gltf.bufferViews),
                    0,
                    len(values),
                )
                rows = values.astype(COMPONENT_TYPES[accessor.componentType]).reshape(len(values), -1)
                accessor.min, accessor.max = rows.min(axis=0).tolist(), rows.max(axis=0).tolist()
                content = rows.tobytes()
                self.gltf.bufferViews.append(
                    pygltflib.BufferView(buffer=len(self._buffers), byteLength=len(content))
                )
                self._buffers.append(content)
        for names in (self.gltf.extensionsUsed, self.gltf.extensionsRequired):
            names[:] = [name for name in names if name != _DRACO]

    def _read_view(
        self, index: int, offset: int | None, shape: tuple[int, int], dtype: np.dtype
    ) -> np.ndarray:
        view = self.gltf.bufferViews[index]
        strides = view.byteStride or shape[1] * dtype.itemsize, dtype.itemsize
        return np.ndarray(
            shape, dtype, self._buffers[view.buffer], (view.byteOffset or 0) + (offset or 0), strides
        )


@contextmanager
def open_gltf(source: Path | bytes) -> Iterator[GltfDocument]:
    """Yield the document in `source`.

    An error that its content causes in the block becomes a `SurfdError`.
    """
    try:
        yield GltfDocument(source)
    except SurfdError:
        raise
    except Exception as error:  # any part of the file may be missing or of the wrong type
        raise SurfdError(
            f"Cannot read {_describe_source(source)} as glTF; it may be damaged ({summarize_error(error)})."
        ) from error


def get_mime_type(image: bytes) -> str:
    return (
        "image/png"
        if image.startswith(b"\x89PNG")
        else "image/webp"
        if image.startswith(b"RIFF")
        else "image/jpeg"
    )


def _describe_source(source: Path | bytes) -> str:
    return "the upload" if isinstance(source, bytes) else str(source)


def _read_uri(uri: str, directory: Path | None) -> bytes:
    if uri.startswith("data:"):
        return base64.b64decode(uri.partition(",")[2])
    if directory is None:
        raise SurfdError("The upload refers to another file; export it as a single GLB.")
    return (directory / unquote(uri)).read_bytes()
