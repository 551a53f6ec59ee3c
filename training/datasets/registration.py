"""Conversion of an artist's garment to one sound sheet on the mannequin."""

from contextlib import suppress

from backend.body.mannequin import body_field
from backend.errors import UnsoundError
from backend.fitting.registration import register_garment
from backend.garment.finish import finish_garment
from backend.geometry.mesh import Mesh, compute_loop_length
from backend.geometry.repair import remove_vertices
from backend.geometry.topology import find_boundary_loops, find_nonmanifold_vertices
from backend.own_garments import find_named_category
from training.datasets.preprocessing import fuse_layers

_MIN_OPENING_PERIMETER = 0.15


def register_to_mannequin(mesh: Mesh, words: list[str]) -> Mesh:
    """Return a sound garment, or raise `UnsoundError`. A category in `words` guides the registration."""
    category = next(filter(None, map(find_named_category, words)), "")
    warped = Mesh(register_garment(mesh, category).vertices, mesh.faces)
    manifold = remove_vertices(warped, find_nonmanifold_vertices(warped))

    def finish_surface(surface: Mesh) -> Mesh:
        """Fusing layers may merge openings, but any opening that it adds is a tear."""
        return finish_garment(surface, min(_count_openings(surface), _count_openings(manifold)), body_field())

    with suppress(UnsoundError):
        return finish_surface(manifold)
    with suppress(UnsoundError):
        return finish_surface(fuse_layers(warped, 0.014))
    return finish_surface(fuse_layers(warped, 0.032))


def _count_openings(mesh: Mesh) -> int:
    return sum(
        compute_loop_length(mesh.vertices[loop]) > _MIN_OPENING_PERIMETER
        for loop in find_boundary_loops(mesh)
    )
