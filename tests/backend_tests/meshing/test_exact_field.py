import igl
import numpy as np
import pytest
import trimesh
from hypothesis import given

from backend.geometry.mesh import Mesh
from backend.meshing.exact import MeshField
from backend.meshing.field import unsigned_distance
from tests.support.shapes import HEIGHT, QUICK_SETTINGS, field_of, seeds, square_mesh, tube, tube_mesh


@QUICK_SETTINGS
@given(seeds)
def test_sign_is_right_at_sharp_edges_and_vertices(seed: int) -> None:
    random = np.random.default_rng(seed)
    sphere = trimesh.creation.icosphere(1)
    star = Mesh(np.array(sphere.vertices) * random.uniform(0.3, 1.7, (42, 1)), np.array(sphere.faces))
    points = random.normal(size=(2000, 3))
    s, m = MeshField(star)(points).T
    assert np.array_equal(s < 0, igl.winding_number(*star, points) > 0.5)
    assert (m < -10).all()


@QUICK_SETTINGS
@given(seeds)
def test_factors_combine_to_the_true_distance(seed: int) -> None:
    random = np.random.default_rng(seed)
    vertices, faces = square_mesh(6)
    vertices = vertices + random.normal(0, 0.01, vertices.shape)
    points = random.normal(0, 0.1, (500, 3))
    squared, _, _ = igl.point_mesh_squared_distance(points, vertices, faces)
    factors = MeshField(Mesh(vertices, faces))(points)
    assert unsigned_distance(factors) == pytest.approx(np.sqrt(squared), abs=1e-6)


def test_factors_of_a_tube_match_its_formula() -> None:
    points = np.random.default_rng(0).uniform(-HEIGHT, HEIGHT, (2000, 3)).astype(np.float32)
    factors = MeshField(tube_mesh(around=400, along=5))(points)
    assert factors.dtype == np.float32
    assert factors == pytest.approx(field_of(tube)(points), abs=2e-3)


def test_faces_without_area_and_empty_queries_are_harmless() -> None:
    vertices, faces = square_mesh(3)
    vertices[4] = vertices[1]
    field = MeshField(Mesh(vertices, faces))
    assert field(np.array([[-0.1, 0, 0.02], [0.01, 0, -0.03]]))[:, 0] == pytest.approx([0.02, -0.03])
    assert field(np.empty((0, 3), np.float32)).shape == (0, 2)
