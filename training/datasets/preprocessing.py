"""Cleaning of artists' meshes, so that a field can be learnt from them."""

from enum import StrEnum
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from backend.body.mannequin import body_field
from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_face_areas, normalize_vectors
from backend.geometry.orientation import orient_outward
from backend.geometry.repair import remove_small_components
from backend.geometry.topology import extract_submesh, is_manifold, is_wound_consistently
from backend.io.meshes import read_shape
from backend.meshing.extract import extract_surface

_WELD_DIGITS = 5  # of the longest side
_MIN_COMPONENT_AREA_FRACTION = 0.03  # of the largest component's area; removes buttons, buckles and labels

_POINTS_PER_BLUR_SQUARED = 4
_NEIGHBOUR_COUNT = 48
_RESOLUTION = 0.008


class Up(StrEnum):
    Y = "y"
    Z = "z"


# Rotations of row vectors to Y up.
UP_AXIS_ROTATIONS = {Up.Y: np.eye(3), Up.Z: np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}


def read_clean_mesh(path: Path, is_garment_model: bool) -> Mesh:
    """Return the mesh in `path` centred, scaled to a longest side of 1, welded and wound outward."""
    mesh = read_shape(path)
    if not isinstance(mesh, Mesh):
        raise SurfdError("it has points but no faces")
    mesh = extract_submesh(mesh, np.isfinite(mesh.vertices[mesh.faces]).all(axis=(1, 2)))
    if not compute_face_areas(mesh).sum() > 0:
        raise SurfdError("its faces have no area")
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    surface = trimesh.Trimesh(
        (mesh.vertices - (low + high) / 2) / (high - low).max(), mesh.faces, process=False
    )
    surface.merge_vertices(digits_vertex=_WELD_DIGITS)
    mesh = Mesh(np.array(surface.vertices), np.array(surface.faces))
    mesh = extract_submesh(mesh, surface.unique_faces() & (compute_face_areas(mesh) > 0))
    if is_garment_model:
        mesh = remove_small_components(mesh, _MIN_COMPONENT_AREA_FRACTION)
    return orient_outward(mesh)


def is_orientable(mesh: Mesh) -> bool:
    """Return whether a mesh from `read_clean_mesh` could be wound consistently."""
    return is_manifold(mesh) and is_wound_consistently(mesh)


def fuse_layers(mesh: Mesh, blur: float) -> Mesh:
    """Return `mesh`, on the mannequin, with layers closer than `blur` metres merged into one surface."""
    field = _BlurredField(mesh, blur)
    return extract_surface(field, int(np.ptp(field.bounds, axis=0).max() / _RESOLUTION))


class _BlurredField:
    """A `Field` whose surface is the local mean of the cloth."""

    def __init__(self, mesh: Mesh, blur: float) -> None:
        self._blur = blur
        surface = trimesh.Trimesh(*mesh, process=False)
        points, faces = trimesh.sample.sample_surface_even(
            surface, int(_POINTS_PER_BLUR_SQUARED * surface.area / blur**2), seed=0
        )
        normals = surface.face_normals[faces]
        # A lining or the back of a pleat faces the body, but belongs to the same surface.
        rise = (body_field()(points + 0.003 * normals) - body_field()(points))[:, 0] / 0.003
        self._points, self._normals = points, np.where(rise[:, None] < -0.5, -normals, normals)
        self._tree = KDTree(points)
        self.bounds = surface.bounds + [[-blur], [blur]]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        distances, neighbours = self._tree.query(points, _NEIGHBOUR_COUNT)
        weights = np.exp((distances[:, :1] ** 2 - distances**2) / self._blur**2)
        weights /= weights.sum(axis=1, keepdims=True)
        offset = points - np.einsum("nk,nki->ni", weights, self._points[neighbours])
        normal = normalize_vectors(np.einsum("nk,nki->ni", weights, self._normals[neighbours]))
        # In the interior the mean lies along the normal; at a boundary, half the blur radius inward.
        tangential_offset = np.linalg.norm(np.cross(offset, normal), axis=1)
        return np.column_stack([np.einsum("ni,ni->n", offset, normal), tangential_offset - 0.55 * self._blur])
