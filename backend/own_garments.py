"""Fitting of garments that Surf-D did not make, or that an artist has edited. Their meshes are kept."""

from collections.abc import Sequence

import numpy as np

from backend.conditions.prompt_parsing import find_first_keyword
from backend.fitting.fitter import Wearer
from backend.fitting.registration import register_garment
from backend.garment.asset import GarmentAsset
from backend.garment.categories import CATEGORY_SYNONYMS
from backend.geometry.mesh import Mesh, validate_mesh
from backend.limits import MAX_GARMENT_TRIANGLES


def fit_own_garment(
    mesh: Mesh,
    wearer: Wearer,
    ease: float = 0.0,
    over: Sequence[GarmentAsset | Mesh] = (),
    name: str = "",
) -> GarmentAsset:
    """Return `mesh` on `wearer`, with the same vertex order and faces, and with pins and skin weights.

    `mesh` may have any units, up axis, position and topology. A category in `name` sets its layer,
    and decides between similar shapes, such as a skirt and a strapless dress.
    """
    validate_mesh("The garment", mesh, MAX_GARMENT_TRIANGLES)
    is_worn = wearer.is_covered_by(mesh)
    source = Mesh(wearer.frame.to_canonical(mesh.vertices), mesh.faces) if is_worn else mesh
    category = find_named_category(name)
    registration = register_garment(source, category)
    garment = GarmentAsset(
        mesh,
        np.zeros(len(mesh.vertices)),
        category or registration.category,
        canonical_vertices=registration.vertices,
    )
    return wearer.deform_garment(garment, ease, over, is_worn)


def find_named_category(name: str) -> str:
    """Return the category that the name of a file or an object contains, or an empty string."""
    categories = {word: category for category, words in CATEGORY_SYNONYMS.items() for word in words}
    return categories.get(find_first_keyword(categories, name.lower().replace("_", " ")) or "", "")
