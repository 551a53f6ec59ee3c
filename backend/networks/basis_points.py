"""The input of the basis point set encoder: a cloud's proximity to each basis point."""

import numpy as np
from scipy.spatial import KDTree

CLOUD_POINT_COUNT = 30_000
_DECAY_LENGTH = 0.04  # metres


def compute_basis_point_features(cloud: np.ndarray, probes: np.ndarray) -> np.ndarray:
    tree = KDTree(cloud, balanced_tree=False, compact_nodes=False)
    return np.exp(-tree.query(probes, distance_upper_bound=4 * _DECAY_LENGTH)[0] / _DECAY_LENGTH).astype(
        np.float32
    )
