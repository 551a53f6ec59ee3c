"""Writing of garments as GLB, with their materials, details and skin, or with a simulation's frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from backend.garment.asset import GarmentAsset, SkinWeights
from backend.garment.binding import evaluate_binding
from backend.garment.uvs import split_at_uv_seams
from backend.geometry.mesh import Mesh
from backend.geometry.topology import compute_vertex_normals
from backend.io.atomic import check_output_path
from backend.io.garment_record import describe_garment, list_record_arrays
from backend.io.gltf_writer import GlbWriter
from backend.materials.colours import decode_srgb
from backend.materials.material import Material

DETAILS_NAME = "surfd_details"  # readers of cloth skip the mesh of this name

_PLAIN_COLOUR = (0.8, 0.8, 0.8)


def write_glb(garment: GarmentAsset, path: Path, force: bool = False) -> None:
    check_output_path(path, (".glb",), force)
    writer = GlbWriter()
    _add_garment(writer, garment, [], garment.weights if garment.skeleton else None)
    if garment.skeleton and garment.weights:
        writer.add_skeleton(garment.skeleton)
    if garment.layout:
        sources, _, faces = split_at_uv_seams(garment.mesh, garment.layout.uvs)
        for name, rows in list_record_arrays(garment, sources, faces).items():
            writer.add_accessor(rows.reshape(len(rows), -1).astype("<f4"), name)
    writer.document.scenes[0].extras = {"surfd": describe_garment(garment)}
    writer.save_file(path)


def write_surface_glb(mesh: Mesh, path: Path, origin: np.ndarray, colours: np.ndarray | None) -> None:
    """Write `mesh` in a node at `origin` (3,), with the sRGB `colours` (n, 3) of its vertices."""
    writer, shape = GlbWriter(), _orient_vertices(Mesh(mesh.vertices - origin, mesh.faces))
    material = Material("Surface", _PLAIN_COLOUR if colours is None else (1, 1, 1), 0.8)
    linear = None if colours is None else decode_srgb(colours)
    writer.add_mesh("surface", [shape], mesh.faces, [material], colours=linear)
    writer.document.nodes[0].translation = origin.tolist()
    writer.save_file(path)


def write_animated_glb(
    garments: Sequence[GarmentAsset], frames: Sequence[Sequence[np.ndarray]], fps: float, path: Path
) -> None:
    """Write `garments` with one morph target for each of `frames`, which hold every garment's vertices."""
    writer = GlbWriter()
    for index, garment in enumerate(garments):
        _add_garment(writer, garment, [frame[index] for frame in frames], None)
    writer.add_morph_animation(len(frames), fps)
    writer.save_file(path)


def _add_garment(
    writer: GlbWriter, garment: GarmentAsset, poses: list[np.ndarray], weights: SkinWeights | None
) -> None:
    materials = garment.materials or (Material("Cloth", garment.colour or _PLAIN_COLOUR, 0.8),)
    meshes = [garment.mesh, *(Mesh(pose.astype(np.float64), garment.mesh.faces) for pose in poses)]
    sources, uvs, faces = np.arange(len(garment.mesh.vertices)), None, garment.mesh.faces
    if garment.layout:
        sources, uvs, faces = split_at_uv_seams(garment.mesh, garment.layout.uvs)
    shapes = [_orient_vertices(mesh)[sources] for mesh in meshes]
    writer.add_mesh(
        "cloth",
        shapes,
        faces,
        materials,
        uvs=uvs,
        weights=weights and SkinWeights(*(each[sources] for each in weights)),
    )
    if details := garment.details:
        shapes = [
            _orient_vertices(Mesh(evaluate_binding(mesh, details.anchors, details.offsets), details.faces))
            for mesh in meshes
        ]
        weights = weights and SkinWeights(*(each[details.anchors[:, 0]] for each in weights))
        writer.add_mesh(
            DETAILS_NAME, shapes, details.faces, materials, details.materials, details.uvs, weights
        )


def _orient_vertices(mesh: Mesh) -> np.ndarray:
    normals = compute_vertex_normals(mesh)
    normals = np.where(np.linalg.norm(normals, axis=1, keepdims=True) > 0.5, normals, (0, 1, 0))
    return np.hstack([mesh.vertices, normals], dtype=np.float32)
