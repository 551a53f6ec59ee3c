"""Tucking of a top into a skirt or trousers."""

import numpy as np

from backend.body.mannequin import body_field, find_build
from backend.garment.clearance import resolve_penetrations
from backend.garment.finish import finish_garment
from backend.garment.regions import find_regions
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_median_edge_length, smoothstep
from backend.geometry.repair import clip_mesh
from backend.geometry.topology import find_boundary_loops

_TUCKED_HEIGHT, _FREE_HEIGHT = 1.06, 1.2  # metres on the mannequin
_TAIL_HEIGHT, _MAX_TRUNK_X = 0.95, 0.3
_MAX_TUCKED_GAP = 0.007
_SHRINKING_RADIUS, _SHRINKING_PASSES = 0.03, 5


def tuck_in(mesh: Mesh) -> Mesh:
    """Return a top on its mannequin with the cloth below the waist drawn against the body.

    Its tail is cut off above the seat, where it would fill the crotch of trousers.
    """
    body, opening_count, edge_length = (
        body_field(find_build(mesh)),
        len(find_boundary_loops(mesh)),
        compute_median_edge_length(mesh),
    )
    x, y, _ = mesh.vertices.T
    tail_depths = np.minimum(_TAIL_HEIGHT - y, _MAX_TRUNK_X - np.abs(x))
    if tail_depths.max() > edge_length:
        mesh = clip_mesh(mesh, tail_depths)
    vertices = mesh.vertices
    weights = smoothstep((_FREE_HEIGHT - vertices[:, 1]) / (_FREE_HEIGHT - _TUCKED_HEIGHT))
    weights *= find_regions(mesh).sleeve < 0
    tucked = np.flatnonzero(weights == 1)
    smoother = LaplacianSmoother(mesh, _SHRINKING_RADIUS * weights + 1e-4)
    # Horizontal smoothing shrinks each ring like an elastic band, and flattens its folds.
    for _ in range(_SHRINKING_PASSES):
        if not len(tucked) or np.median(body(vertices[tucked])[:, 0]) < _MAX_TUCKED_GAP:
            break
        vertices = resolve_penetrations(vertices + (smoother(vertices) - vertices) * (1, 0, 1), body)
    if vertices is mesh.vertices and len(vertices) == len(x):
        return mesh
    return finish_garment(Mesh(vertices, mesh.faces), opening_count, body, edge_length)
