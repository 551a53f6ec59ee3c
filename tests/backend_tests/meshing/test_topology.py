import numpy as np
from hypothesis import given
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from backend.geometry.topology import label_graph_components
from tests.support.shapes import QUICK_SETTINGS, seeds


@QUICK_SETTINGS
@given(seeds)
def test_component_labels_equal_those_of_scipy(seed):
    rng = np.random.default_rng(seed)
    node_count = int(rng.integers(1, 300))
    first, second = rng.integers(node_count, size=(2, rng.integers(2 * node_count)))
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), (node_count, node_count))
    expected = connected_components(graph, directed=False)[1]
    assert np.array_equal(label_graph_components(node_count, first, second), expected)
