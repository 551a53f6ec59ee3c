"""Remeshing of a reconstructed surface for cloth simulation."""

import numpy as np

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.orientation import find_winding_seam_vertices
from backend.geometry.repair import remove_small_components, remove_vertices
from backend.meshing.remesh import remesh

_DEFAULT_VERTEX_COUNT = 12_000
_MIN_VERTEX_COUNT, _MAX_VERTEX_COUNT = 100, 1_000_000
_MIN_COMPONENT_AREA_FRACTION = 0.02  # of the largest component's area


def for_cloth(mesh: Mesh, edge_length: float | None = None) -> Mesh:
    """Return `mesh` evenly triangulated and without small components.

    `edge_length` is in the mesh's units.
    """
    mesh = remove_vertices(mesh, find_winding_seam_vertices(mesh))
    mesh = remove_small_components(mesh, _MIN_COMPONENT_AREA_FRACTION)
    # The edge length at which the surface would have one vertex.
    scale = float(np.sqrt(compute_face_areas(mesh).sum() * 2 / np.sqrt(3)))
    min_length, max_length = scale / np.sqrt([_MAX_VERTEX_COUNT, _MIN_VERTEX_COUNT])
    if edge_length is None:
        edge_length = scale / np.sqrt(_DEFAULT_VERTEX_COUNT)
    if not min_length <= edge_length <= max_length:
        raise SurfdError(
            f"edge_length must be in [{min_length:.2g}, "
            f"{max_length:.2g}] for this surface, got {edge_length:g}"
        )
    origin = mesh.vertices.mean(axis=0)
    remeshed = remesh(Mesh((mesh.vertices - origin) / scale, mesh.faces), edge_length / scale)
    return Mesh(origin + scale * remeshed.vertices, remeshed.faces)
