"""The solver against analytic results."""

import numpy as np
import pytest

from backend.geometry.mesh import Mesh
from backend.patterns.triangulation import triangulate_outline
from backend.simulation.constraints import build_sheet
from backend.simulation.fabrics import FabricPhysics
from backend.simulation.solver import Contacts, Guides, StepSettings, advance_cloth

GRAVITY, TIME_STEP = 9.81, 1 / 1920


def create_strip(width, length, spacing):
    """Return a strip in the XY plane, with its grain and its length along Y."""
    corners = np.array([(0, 0), (width, 0), (width, length), (0, length), (0, 0)])
    sides = zip(corners, corners[1:], strict=False)
    outline = np.vstack(
        [np.linspace(a, b, round(np.abs(b - a).max() / spacing), endpoint=False) for a, b in sides]
    )
    points, faces = triangulate_outline(outline, spacing)
    return Mesh(np.pad(points, ((0, 0), (0, 1))), faces)


def simulate_strip(
    mesh, fabric, is_pinned, direction, seconds, damping=0.0, time_step=TIME_STEP, has_floor=False
):
    sheet = build_sheet(mesh.faces, mesh.vertices[mesh.faces, :2], fabric, time_step)
    x = mesh.vertices.astype(np.float32)
    pins = np.repeat(is_pinned[:, None], 3, axis=1).astype(np.float32)
    guides = Guides(x.copy(), np.zeros_like(x), pins, np.zeros(len(x), np.float32))
    planes = np.tile(np.float32([0, 0, 1, 0, 0, 0, 0]), (int(has_floor), len(x), 1))
    contacts = Contacts(planes, np.zeros((0, 2), np.uint32), np.zeros(0, np.float32))
    acceleration = tuple((GRAVITY * time_step**2 * np.array(direction)).tolist())
    settings = StepSettings(
        round(seconds / time_step), acceleration, damping * time_step, fabric.friction, 1.0, 1.0
    )
    advance_cloth(x, np.zeros_like(x), sheet, guides, contacts, settings)
    return x - mesh.vertices


@pytest.mark.parametrize("time_step", [TIME_STEP, TIME_STEP / 2])
def test_hanging_strip_stretches_by_hookes_law(time_step):
    mesh, fabric = create_strip(0.2, 0.6, 0.02), FabricPhysics(0.2, 20, 20, 20, 1e-6)
    y = mesh.vertices[:, 1]
    displacements = simulate_strip(mesh, fabric, y > 0.599, (0, -1, 0), 1.5, 12, time_step)
    expected = fabric.density * GRAVITY * 0.6**2 / (2 * fabric.warp)
    assert -displacements[y < 0.001, 1].mean() == pytest.approx(expected, rel=0.15)


def test_strip_stretches_less_along_its_stiffer_direction():
    mesh = create_strip(0.2, 0.6, 0.02)
    along_warp, along_weft = (
        -simulate_strip(mesh, fabric, mesh.vertices[:, 1] > 0.599, (0, -1, 0), 1.0, 15)[:, 1].min()
        for fabric in (FabricPhysics(0.2, 40, 10, 15, 1e-6), FabricPhysics(0.2, 10, 40, 15, 1e-6))
    )
    assert along_weft > 2 * along_warp


@pytest.mark.parametrize("bending", [1e-4, 3e-4])
def test_cantilever_droops_by_41_degrees_at_twice_the_bending_length(bending):
    """Peirce's test."""
    fabric = FabricPhysics(0.3, 2000, 2000, 2000, bending)
    overhang = 2 * (bending / (fabric.density * GRAVITY)) ** (1 / 3)
    mesh = create_strip(0.1, 1.5 * overhang, overhang / 12)
    y = mesh.vertices[:, 1]
    # Rows are staggered by half a spacing, and the first pinned row still bends over half of one.
    is_pinned = y > overhang * (1 - 0.76 / 12)
    tip = simulate_strip(mesh, fabric, is_pinned, (0, 0, -1), 1.5, 12, TIME_STEP / 8)[y < 1e-6].mean(axis=0)
    assert np.degrees(np.arctan2(-tip[2], overhang - tip[1])) == pytest.approx(41.5, abs=6)


@pytest.mark.parametrize("degrees", [10, 30, 45])
def test_cloth_slides_down_a_slope_by_coulombs_law(degrees):
    mesh, fabric = create_strip(0.1, 0.1, 0.02), FabricPhysics(0.2, 500, 500, 500, 1e-5, 0.3)
    sine, cosine = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    is_pinned = np.zeros(len(mesh.vertices), bool)
    displacements = simulate_strip(mesh, fabric, is_pinned, (0, sine, -cosine), 0.5, has_floor=True)
    expected = max(sine - fabric.friction * cosine, 0) * GRAVITY * 0.5**2 / 2
    assert displacements[:, 1].mean() == pytest.approx(expected, rel=0.03, abs=1e-4)
