"""Pattern-like UVs, and the groups for openings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import polygon

from backend.garment.asset import UvLayout
from backend.garment.pins import compute_opening_groups
from backend.garment.uvs import unwrap
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.topology import extract_submesh
from tests.support.garments import create_garment
from tests.support.shapes import OPENINGS, QUICK_SETTINGS, seeds, tube_mesh


def assert_true_to_the_cloth(mesh: Mesh, layout: UvLayout) -> None:
    """Measured from the UVs alone, not from the layout's own account of its stretch."""
    flat, solid = (
        np.diff(corners, axis=1) for corners in (layout.uvs * layout.size, mesh.vertices[mesh.faces])
    )
    maps, areas = np.linalg.solve(flat, solid), compute_face_areas(mesh)
    stretch = np.abs(1 / np.linalg.svd(maps, compute_uv=False) - 1).max(axis=1)
    assert (np.linalg.det(flat) > 0).all() and 0 < layout.uvs.min() < layout.uvs.max() < 1
    assert areas[stretch < 0.1].sum() > 0.95 * areas.sum()
    assert np.average(maps[:, 1, 1], weights=areas) > 0.6  # V runs up the body
    cover = np.zeros((400, 400), int)
    for corners in 400 * layout.uvs.astype(float):
        cover[polygon(*(corners + 1e-4 * (corners.mean(axis=0) - corners)).T)] += 1
    assert cover.max() == 1


@pytest.mark.parametrize(("design", "most"), [("skirt", 2), ("trousers", 4), ("shirt", 8), ("strapless", 4)])
def test_garment_unwraps_into_a_few_even_panels(design: str, most: int) -> None:
    layout = unwrap(create_garment(design))
    assert 2 <= layout.islands.max() + 1 <= most
    assert_true_to_the_cloth(create_garment(design), layout)


@QUICK_SETTINGS
@given(seeds, st.floats(0, 0.5))
def test_cloth_that_cannot_lie_flat_gets_more_seams(seed: int, bulge: float) -> None:
    points, faces = tube_mesh(60, 25)
    girths = 1 + bulge * np.cos(8 * points[:, 1:2] + np.random.default_rng(seed).uniform(0, 6))
    mesh = Mesh(points * np.where([True, False, True], girths, 1) + (0, 0.6, 0), faces)
    assert_true_to_the_cloth(mesh, unwrap(mesh))


@pytest.mark.parametrize("design", OPENINGS)
def test_openings_are_named(design: str) -> None:
    groups, y = compute_opening_groups(create_garment(design)), create_garment(design).vertices[:, 1]
    top = "Neckline" if design in ("shirt", "strapless") else "Waist"
    assert set(groups) == {top, "Hem"} | ({"Cuffs"} if design == "shirt" else set())
    assert y[groups["Hem"] > 0].max() < y.min() + 0.05 and y[groups[top] == 1].min() > y.max() - 0.02


def test_open_jacket_boundary_is_split_into_neckline_and_hem() -> None:
    shirt = create_garment("shirt")
    x, _, z = shirt.vertices[shirt.faces].mean(axis=1).T
    jacket = extract_submesh(shirt, (np.abs(x) > 0.03) | (z < 0.02))
    groups, y = compute_opening_groups(jacket), jacket.vertices[:, 1]
    assert y[groups["Neckline"] == 1].min() > 1.3 and np.median(y[groups["Hem"] == 1]) < 1.01
    assert not groups["Hem"][y > 1.2].any()
