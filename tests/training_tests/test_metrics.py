from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from backend.geometry.mesh import Mesh
from training import metrics
from training.evaluation.prompt_metrics import evaluate_refusals


def on_x(*places):
    return np.array([(place, 0.5, 0.5) for place in places])


def test_chamfer_sums_both_mean_squares():
    assert metrics.compute_chamfer_distance(on_x(0, 1), on_x(0, 4)) == pytest.approx(
        (0 + 1) / 2 + (0 + 9) / 2
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 70))
def test_chamfer_agrees_with_the_full_table(seed, count, other):
    first, second = np.split(np.random.default_rng(seed).normal(size=(count + other, 3)), [count])
    table = cdist(first, second, "sqeuclidean")
    assert metrics.compute_chamfer_distance(first, second) == pytest.approx(
        table.min(0).mean() + table.min(1).mean(), rel=1e-4
    )


def test_earth_movers_pairs_each_point_once():
    assert metrics.compute_earth_movers_distance(on_x(0, 1), on_x(5, 0)) == pytest.approx((0 + 4) / 2)


def test_voxel_overlaps():
    first, second, third = on_x(0.5, 1.5), on_x(1.2, 1.7, 2.5), on_x(-0.5)
    assert metrics.compute_voxel_iou(first, second, 1) == pytest.approx(1 / 3)
    assert metrics.compute_mutual_iou([first, second, third], 1) == pytest.approx(1 / 9)


def test_set_scores():
    # Both generated shapes are nearest to the first reference. Each shape's neighbour is: G, G, G, R.
    scores = metrics.compare_sets([on_x(0), on_x(1)], [on_x(3), on_x(10)])
    assert scores == pytest.approx(((2 * 2**2 + 2 * 9**2) / 2, 1 / 2, 3 / 4))


def test_surface_distance_of_parallel_triangles():
    corners, face = np.array([(0.0, 0, 0), (1, 0, 0), (0, 1, 0)]), np.array([(0, 1, 2)])
    assert metrics.compute_surface_distance(
        Mesh(corners, face), Mesh(corners + (0, 0, 0.2), face)
    ) == pytest.approx(0.2)


def test_generator_that_reports_nothing_fails_the_check_of_impossible_requests():
    generator = SimpleNamespace(generate=lambda prompt, options: SimpleNamespace(ignored=()))
    assert evaluate_refusals(generator, 5) == {"impossible requests refused or reported": 0}
