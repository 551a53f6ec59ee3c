"""Rewriting of an artist's garment file with new positions. Its faces, UVs, materials and groups stay."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pygltflib
import trimesh
from scipy.spatial import KDTree

from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset, SkinWeights
from backend.geometry.mesh import Mesh, compute_area_vectors, compute_edge_vectors, normalize_vectors
from backend.io.atomic import write_atomically
from backend.io.gltf_character import list_bone_nodes, list_surface_primitives, read_gltf_character, read_part
from backend.io.gltf_document import GLTF_SUFFIXES, GltfDocument, open_gltf
from backend.io.gltf_writer import GlbWriter, encode_skin_weights
from backend.io.meshes import OBJ_HEADER, write_mesh

_OBJ_STRUCTURE = re.compile(rb"^\s*(?:vt\s|usemtl\s|f(?:[ \t]+\S+){4})", re.MULTILINE)
_OBJ_CORNER = re.compile(rb"(-?\d+)/(-?\d*)/(-?\d+)")


def has_authored_data(path: Path) -> bool:
    """Return whether another program gave the mesh in `path` UVs, colours, quads or several materials."""
    if path.suffix.lower() == ".obj":
        content = path.read_bytes()
        return not content.startswith(OBJ_HEADER.encode()) and bool(_OBJ_STRUCTURE.search(content))
    if path.suffix.lower() in GLTF_SUFFIXES:
        with open_gltf(path) as document:
            attributes = [each.attributes for mesh in document.gltf.meshes for each in mesh.primitives]
            return len(attributes) > 1 or any(
                (each.TEXCOORD_0, each.COLOR_0) != (None, None) for each in attributes
            )
    scene: Any = trimesh.load_scene(path, process=False)
    return any(part.visual.defined for part in scene.geometry.values())


def attach_stored_skin(garment: GarmentAsset, path: Path) -> GarmentAsset:
    """Return `garment` with the skin weights and the skeleton of its file `path`, if it lacks them."""
    if garment.weights or path.suffix.lower() not in GLTF_SUFFIXES:
        return garment
    with open_gltf(path) as document:
        stored = read_gltf_character(document) if document.gltf.skins else None
    if not (stored and stored.rig):
        return garment
    nearest = KDTree(stored.mesh.vertices).query(garment.mesh.vertices)[1]
    weights = SkinWeights.from_matrix(stored.rig.weights[nearest].toarray())
    return replace(garment, weights=weights, skeleton=stored.rig.skeleton)


def check_own_output(source: Path, output: Path) -> None:
    """Raise `SurfdError` if the format of `output` would lose what `source` holds."""
    suffixes = (".glb", ".obj") if source.suffix.lower() == ".obj" else (".glb",)
    if output.suffix.lower() not in suffixes and has_authored_data(source):
        raise SurfdError(
            f"A {output.suffix} file would lose the UVs or materials of {source}; "
            f"write {' or '.join(suffixes)}."
        )


def write_own_garment(source: Path, original: Mesh, garment: GarmentAsset, output: Path) -> None:
    """Write the file `source`, which was read as `original`, with the positions and skin of `garment`."""
    check_own_output(source, output)
    if output.suffix.lower() == ".glb":
        with open_gltf(
            source if source.suffix.lower() in GLTF_SUFFIXES else _convert_to_glb(source)
        ) as document:
            writer = _rewrite_gltf(document, _Deformation(original, garment.mesh), garment)
        writer.save_file(output)
    elif output.suffix.lower() == source.suffix.lower() == ".obj":
        with write_atomically(output) as temporary_path:
            temporary_path.write_bytes(
                _rewrite_obj(source, _Deformation(original, garment.mesh), output.parent)
            )
    else:
        write_mesh(garment.mesh, output, force=True)


def _convert_to_glb(path: Path) -> bytes:
    scene: Any = trimesh.load_scene(path, process=False)
    for part in scene.geometry.values():
        material: Any = getattr(part.visual, "material", None)
        if hasattr(material, "to_pbr"):
            part.visual.material = converted = material.to_pbr()
            converted.name, converted.metallicFactor, converted.doubleSided = material.name, 0.0, True
    return scene.export(file_type="glb")


class _Deformation:
    """The correspondence between two meshes with the same faces."""

    def __init__(self, original: Mesh, deformed: Mesh) -> None:
        self._tree, self.vertices = KDTree(original.vertices), deformed.vertices
        self.maps = _fit_vertex_maps(original, deformed)

    def find_indices(self, points: np.ndarray) -> np.ndarray:
        return self._tree.query(points)[1]

    def rotate_directions(self, indices: np.ndarray, directions: np.ndarray) -> np.ndarray:
        rotated = normalize_vectors(np.einsum("ni,nij->nj", directions, self.maps[indices]))
        return np.where(rotated.any(axis=1, keepdims=True), rotated, (0, 1, 0))


def _fit_vertex_maps(original: Mesh, deformed: Mesh) -> np.ndarray:
    """Return the (n, 3, 3) rotations and uniform scales that take each vertex's faces to their new shape."""

    def list_axes(mesh: Mesh) -> np.ndarray:
        areas = compute_area_vectors(mesh)
        normals = areas / (np.linalg.norm(areas, axis=1, keepdims=True) ** 0.5 + 1e-30)
        return np.concatenate([compute_edge_vectors(mesh), normals[:, None]], axis=1)

    before, after = list_axes(original), list_axes(deformed)
    products, sizes = np.zeros((len(original.vertices), 3, 3)), np.zeros(len(original.vertices))
    np.add.at(products, original.faces, (before.mT @ after)[:, None])
    np.add.at(sizes, original.faces, np.square(before).sum(axis=(1, 2))[:, None])
    left, values, right = np.linalg.svd(products)
    return left @ right * (values.sum(axis=1) / (sizes + 1e-30))[:, None, None]


def _rewrite_obj(source: Path, deformation: _Deformation, directory: Path) -> bytes:
    lines = source.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    rows = [line.split() or [b""] for line in lines]
    points, normals = (
        np.array([row[1:4] for row in rows if row[0] == key], float).reshape(-1, 3) for key in (b"v", b"vn")
    )
    indices = deformation.find_indices(points)
    counts, pairs, written = {b"v": 0, b"vn": 0}, dict[tuple[int, int], int](), []

    def renumber_normal(corner: re.Match[bytes]) -> bytes:
        """Vertices that shared a normal are rotated differently, so each pair gets its own."""
        vertex, normal = (
            int(text) - 1 if int(text) > 0 else counts[key] + int(text)
            for text, key in ((corner[1], b"v"), (corner[3], b"vn"))
        )
        return b"%s/%s/%d" % (corner[1], corner[2], pairs.setdefault((vertex, normal), len(pairs) + 1))

    for line, (key, *values) in zip(lines, rows, strict=True):
        if key == b"v":
            line = b" ".join(
                [b"v %.8f %.8f %.8f" % tuple(deformation.vertices[indices[counts[key]]]), *values[3:]]
            )
        elif key == b"f":
            line = _OBJ_CORNER.sub(renumber_normal, line)
        elif key == b"mtllib":
            library = str(source.absolute().parent / os.fsdecode(line.split(None, 1)[-1].strip()))
            with suppress(ValueError):  # on another drive, the path stays absolute
                library = os.path.relpath(library, directory)
            line = b"mtllib " + os.fsencode(Path(library).as_posix())
        if key in counts:
            counts[key] += 1
        if key != b"vn":
            written.append(line)
    vertices, sources = np.array(list(pairs), int).reshape(-1, 2).T
    rotated = deformation.rotate_directions(indices[vertices], normals[sources])
    first = next(index for index, line in enumerate(written) if line.startswith(b"v "))
    written[first:first] = [b"vn %.4f %.4f %.4f" % tuple(normal) for normal in rotated]
    return b"\n".join([*written, b""])


def _rewrite_gltf(document: GltfDocument, deformation: _Deformation, garment: GarmentAsset) -> GlbWriter:
    """Return `document` with one root node for each mesh instance, without its skins and animations."""
    writer, matrices, bones = (
        GlbWriter(document),
        document.compute_world_matrices(),
        list_bone_nodes(document),
    )
    gltf, weights = writer.document, garment.weights if garment.skeleton else None
    gltf.nodes, gltf.meshes, gltf.skins, gltf.animations, gltf.cameras = [], [], [], [], []
    for index in (index for index in matrices if document.gltf.nodes[index].mesh is not None):
        node, primitives = document.gltf.nodes[index], []
        for primitive in list_surface_primitives(document, index):
            part = read_part(document, index, primitive, matrices, bones)
            indices = deformation.find_indices(part.mesh.vertices)
            # From the primitive's own space, whichever node transform or skin posed it.
            local = _Deformation(
                Mesh(part.points, part.mesh.faces), Mesh(deformation.vertices[indices], part.mesh.faces)
            )
            arrays, own = {"POSITION": local.vertices}, np.arange(len(indices))
            for name in ("NORMAL", "TANGENT"):
                if (accessor := getattr(primitive.attributes, name)) is not None:
                    values = document.read_accessor(accessor)
                    arrays[name] = np.hstack([local.rotate_directions(own, values[:, :3]), values[:, 3:]])
            arrays = {name: values.astype("<f4") for name, values in arrays.items()}
            if weights:
                arrays |= encode_skin_weights(SkinWeights(*(each[indices] for each in weights)))
            attributes = {
                name: value
                for name, value in vars(primitive.attributes).items()
                if not name.startswith(("JOINTS_", "WEIGHTS_"))
            }
            attributes |= {
                name: writer.add_accessor(values, target=pygltflib.ARRAY_BUFFER)
                for name, values in arrays.items()
            }
            offsets = [np.einsum("ni,nij->nj", each, local.maps).astype("<f4") for each in part.morph_targets]
            targets = [
                {"POSITION": writer.add_accessor(each, target=pygltflib.ARRAY_BUFFER)} for each in offsets
            ]
            primitives.append(
                replace(primitive, attributes=pygltflib.Attributes(**attributes), targets=targets)
            )
        if primitives:
            gltf.nodes.append(pygltflib.Node(name=node.name, mesh=len(gltf.meshes), extras=node.extras))
            gltf.meshes.append(replace(document.gltf.meshes[node.mesh], primitives=primitives, weights=[]))
    gltf.scene, gltf.scenes = 0, [pygltflib.Scene(nodes=list(range(len(gltf.nodes))))]
    if weights and garment.skeleton:
        writer.add_skeleton(garment.skeleton)
    return writer
