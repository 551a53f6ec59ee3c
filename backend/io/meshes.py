"""Reading and writing of mesh files. trimesh is imported on use, because generation does not need it."""

from pathlib import Path
from typing import Any

import igl
import numpy as np
from numpy.lib.recfunctions import merge_arrays, unstructured_to_structured
from plyfile import PlyData, PlyElement
from scipy.spatial import KDTree

from backend.errors import SurfdError, summarize_error
from backend.garment.asset import GarmentAsset, UvLayout
from backend.garment.uvs import split_at_uv_seams
from backend.geometry.mesh import Mesh, compute_median_edge_length
from backend.geometry.topology import compute_vertex_normals, extract_submesh, find_boundary_edges
from backend.io.atomic import check_output_path, write_atomically
from backend.io.garment_glb import DETAILS_NAME, write_glb, write_surface_glb
from backend.io.garment_record import restore_garment
from backend.io.gltf_character import read_gltf_surface
from backend.io.gltf_document import GLTF_SUFFIXES, open_gltf
from backend.io.size_checks import check_face_limit, check_point_limit
from backend.limits import MAX_FACES, MAX_GARMENT_TRIANGLES

MESH_SUFFIXES = (".obj", ".ply", ".stl", ".glb")
OBJ_HEADER = "# Surf-D garment\n"  # marks UVs that can be made again

_WELD_TOLERANCE = 0.005  # of the median edge length
_MAX_SINGLE_PRECISION_OFFSET = 50  # in multiples of the mesh size


def read_welded_mesh(path: Path | str) -> Mesh:
    """Return the mesh in `path`, with the vertices merged that the file duplicates along seams."""
    vertices, _, _, faces = igl.remove_duplicate_vertices(
        *read_surface(Path(path), MAX_GARMENT_TRIANGLES), 0.0
    )
    mesh = Mesh(vertices, faces)
    boundary = np.unique(find_boundary_edges(mesh))
    if not (len(boundary) and np.isfinite(vertices).all()):
        return mesh
    # Panels that were modelled apart meet only within rounding errors.
    tolerance = _WELD_TOLERANCE * compute_median_edge_length(mesh)
    pairs = boundary[KDTree(vertices[boundary]).query_pairs(tolerance, output_type="ndarray")]
    targets = np.arange(len(vertices))
    np.minimum.at(targets, pairs[:, 1], pairs[:, 0])
    faces = targets[faces]
    return (
        extract_submesh(Mesh(vertices, faces), (faces != np.roll(faces, 1, axis=1)).all(axis=1))
        if len(pairs)
        else mesh
    )


def read_garment(path: Path) -> GarmentAsset:
    """Return the cloth in `path`, with the record that `write_glb` stored, if any."""
    mesh = read_welded_mesh(path)
    garment = GarmentAsset(mesh, np.zeros(len(mesh.vertices), np.float32))
    if path.suffix.lower() != ".glb":
        return garment
    with open_gltf(path) as document:
        return restore_garment(document, garment)


def read_stored_vertices(path: Path) -> np.ndarray:
    """Return the cloth's vertices in the order in which the file stores them."""
    if path.suffix.lower() == ".obj":  # trimesh would split them at UV seams
        lines = path.read_bytes().splitlines()
        return np.array([line.split()[1:4] for line in lines if line.split()[:1] == [b"v"]], float)
    return read_surface(path, MAX_GARMENT_TRIANGLES).vertices


def read_surface(path: Path, max_face_count: int) -> Mesh:
    if not isinstance(shape := read_shape(path, max_face_count), Mesh):
        raise SurfdError(f"{path} has points but no faces.")
    return shape


def write_mesh(
    mesh: Mesh,
    path: Path | str,
    colour: tuple[float, float, float] | None = None,
    force: bool = False,
    uvs: np.ndarray | None = None,
    panel_names: np.ndarray | None = None,
) -> None:
    """Write `mesh` in the format of the suffix.

    GLB keeps the sRGB `colour`; GLB and OBJ keep the (faces, 3, 2) `uvs`. OBJ groups the faces by
    their `panel_names`.
    """
    path = Path(path)
    check_output_path(path, MESH_SUFFIXES, force)
    file_type = path.suffix[1:].lower()
    if file_type == "glb":
        layout = None if uvs is None else UvLayout.from_uvs(uvs, 1.0)
        write_glb(GarmentAsset(mesh, np.zeros(len(mesh.vertices)), colour=colour, layout=layout), path, force)
        return
    with write_atomically(path) as temporary_path:
        if file_type == "obj" and uvs is not None:
            _write_unwrapped_obj(mesh, uvs, panel_names, temporary_path)
        else:
            _export_with_trimesh(mesh, temporary_path, file_type)


def _export_with_trimesh(mesh: Mesh, path: Path, file_type: str, colours: np.ndarray | None = None) -> None:
    import trimesh

    smooth = {"include_normals": True} if file_type == "obj" else {}
    trimesh.Trimesh(*mesh, vertex_colors=colours, process=False).export(path, file_type, **smooth)


def _write_unwrapped_obj(mesh: Mesh, uvs: np.ndarray, panel_names: np.ndarray | None, path: Path) -> None:
    """Write an OBJ whose vertices stay welded at UV seams, where trimesh would duplicate them."""
    _, unique_uvs, uv_faces = split_at_uv_seams(mesh, uvs)
    blocks = {
        "v %.8f %.8f %.8f\n": mesh.vertices,
        "vt %.6f %.6f\n": unique_uvs,
        "vn %.4f %.4f %.4f\n": compute_vertex_normals(mesh),
    }
    lines = [line * len(rows) % tuple(rows.ravel().tolist()) for line, rows in blocks.items()]
    corners = np.stack([mesh.faces, uv_faces, mesh.faces], axis=2) + 1
    groups = (
        {"": corners}
        if panel_names is None
        else {f"g {name}\n": corners[panel_names == name] for name in np.unique(panel_names)}
    )
    for header, rows in groups.items():
        lines.append(header + "f %d/%d/%d %d/%d/%d %d/%d/%d\n" * len(rows) % tuple(rows.ravel().tolist()))
    path.write_text("".join([OBJ_HEADER, *lines]), newline="\n")


def read_shape(path: Path, max_face_count: int = MAX_FACES) -> Mesh | np.ndarray:
    """Return a mesh, or (n, 3) points if the file has no faces."""
    if not path.is_file():
        raise SurfdError(f"There is no file {path}.")
    check_face_limit(path, max_face_count)
    check_point_limit(path)
    if path.suffix.lower() in GLTF_SUFFIXES:
        with open_gltf(path) as document:
            if (surface := read_gltf_surface(document, DETAILS_NAME)) is not None:
                return surface
    import trimesh

    try:
        scene = trimesh.load_scene(path, process=False, skip_materials=True)
        parts: list[Any] = scene.dump()
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise SurfdError(f"Cannot read {path} as a mesh or point cloud: {summarize_error(error)}.") from error
    if surfaces := [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]:
        merged: Any = trimesh.util.concatenate(surfaces)
        return Mesh(np.array(merged.vertices), np.array(merged.faces))
    if not parts:
        raise SurfdError(f"{path} holds no faces and no points.")
    return np.vstack([part.vertices for part in parts])


def write_mesh_high_precision(
    mesh: Mesh, path: Path, force: bool = False, colours: np.ndarray | None = None
) -> None:
    """Write `mesh` with its vertices' sRGB `colours` (n, 3), which STL cannot hold.

    A distant mesh gets whatever the format offers beyond single precision.
    """
    check_output_path(path, MESH_SUFFIXES, force)
    suffix, size = path.suffix.lower(), np.ptp(mesh.vertices, axis=0).max()
    is_distant = np.abs(mesh.vertices).max() >= _MAX_SINGLE_PRECISION_OFFSET * size
    colour_bytes = None if colours is None else (255 * colours).round().astype(np.uint8)
    with write_atomically(path) as temporary_path:
        if suffix == ".glb":
            write_surface_glb(mesh, temporary_path, is_distant * mesh.vertices.mean(axis=0), colours)
        elif suffix == ".ply" and is_distant:
            write_ply(temporary_path, mesh.vertices, mesh.faces, colour_bytes)
        else:
            file_type = "stl_ascii" if suffix == ".stl" and is_distant else suffix[1:]
            _export_with_trimesh(mesh, temporary_path, file_type, colour_bytes)


def write_ply(
    path: Path, rows: np.ndarray, faces: np.ndarray | None = None, colours: np.ndarray | None = None
) -> None:
    """Write (n, 3) positions, or (n, 6) with normals, in double precision. `colours` (n, 3) are bytes."""
    records = unstructured_to_structured(rows, names=["x", "y", "z", "nx", "ny", "nz"][: rows.shape[1]])
    if colours is not None:
        records = merge_arrays(
            [records, unstructured_to_structured(colours, names=["red", "green", "blue"])], flatten=True
        )
    elements = [PlyElement.describe(records, "vertex")]
    if faces is not None:
        corners = np.ascontiguousarray(faces, "<i4").view([("vertex_indices", "<i4", (3,))]).ravel()
        elements.append(PlyElement.describe(corners, "face"))
    PlyData(elements).write(path)
