"""A deforming body as oriented points, and the guides that carry cloth along with it."""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2

from backend.body.colliders import BodyCollider
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_area_vectors, compute_lengths, normalize_vectors
from backend.geometry.proximity import compute_barycentric_weights
from backend.simulation.layer import ClothLayer, find_covered_points
from backend.simulation.proxy import compute_normals

CLEARANCE = 0.006  # metres between the proxy and the skin
_POINT_SPACING = 0.017
_PATCH_COUNT = 192
_NORMAL_LENGTH = 0.03  # metres that a unit normal counts as, in clustering and in fitting a patch's transform


def select_surface_points(skin: BodyCollider) -> np.ndarray:
    """Return (k, 6) evenly spaced points of the outer surface, with their normals."""
    cells = np.floor(skin.points / _POINT_SPACING)
    centrality = compute_lengths(skin.points / _POINT_SPACING - cells - 0.5)
    order = np.argsort(centrality, kind="stable")
    # Opposite faces of a thin part may share a cell, and each keeps a point.
    sides = skin.normals @ (0.8, 0.36, 0.48) > 0
    keys = 2 * (cells - cells.min(axis=0)) @ (2.0**26, 2.0**13, 1) + sides
    selected = order[np.unique(keys[order], return_index=True)[1]]
    return np.hstack([skin.points[selected], skin.normals[selected]]).astype(np.float32)


class BodyTracker:
    """Follows a body by its posed vertices alone, so any rig, constraint or shape key can move them."""

    def __init__(self, mesh: Mesh) -> None:
        skin = BodyCollider(mesh)
        self.rest = select_surface_points(skin)
        _, faces, closest = skin.closest_point_query(self.rest[:, :3])
        self._weights = compute_barycentric_weights(closest, mesh.vertices[mesh.faces[faces]]).astype(
            np.float32
        )
        self._signs = np.sign(
            (compute_area_vectors(Mesh(mesh.vertices, mesh.faces[faces])) * self.rest[:, 3:]).sum(
                axis=1, keepdims=True
            )
        )
        # Only these vertices are needed in each pose.
        self.vertex_indices, corners = np.unique(mesh.faces[faces], return_inverse=True)
        self._corners = corners.reshape(-1, 3)
        self.rest = self.sample_pose(mesh.vertices[self.vertex_indices])

        features = self.rest * np.repeat((1, _NORMAL_LENGTH), 3)
        seeds = features[np.linspace(0, len(features) - 1, min(_PATCH_COUNT, len(features))).astype(int)]
        self._patches = np.unique(kmeans2(features, seeds, iter=4, minit="matrix")[1], return_inverse=True)[1]
        # Each patch's affine transform is linear in its posed points and normals, by least squares.
        probes, members = (
            np.pad(self._list_probes(self.rest), ((0, 0), (0, 1)), constant_values=1),
            np.tile(self._patches, 2),
        )
        fitting = sparse.lil_array((4 * (self._patches.max() + 1), len(probes)), dtype=np.float64)
        for patch in range(self._patches.max() + 1):
            indices = np.flatnonzero(members == patch)
            fitting[4 * patch : 4 * patch + 4, indices] = np.linalg.pinv(probes[indices].astype(np.float64))
        self._fitting = fitting.tocsr()

    def sample_pose(self, vertices: np.ndarray) -> np.ndarray:
        """Return the (k, 6) oriented points for the posed `vertices` of `vertex_indices`."""
        a, b, c = vertices.astype(np.float32)[self._corners.T]
        points = self._weights[:, :1] * a + self._weights[:, 1:2] * b + self._weights[:, 2:] * c
        normals = normalize_vectors(np.cross(b - a, c - a).astype(np.float64)) * self._signs
        return np.hstack([points, normals], dtype=np.float32)

    def fit_patches(self, surface: np.ndarray) -> np.ndarray:
        """Return the (patches, 12) affine transforms from the rest pose to `surface`."""
        return (self._fitting @ self._list_probes(surface)).reshape(-1, 12).astype(np.float32)

    def compute_weights(self, layer: ClothLayer) -> sparse.csr_array:
        """Return the (n, patches) weights of the proxy's vertices. Loose cloth blends more patches."""
        mesh = layer.proxy.mesh
        covered = find_covered_points(self.rest, mesh.vertices, compute_normals(mesh.vertices, mesh.faces))
        gaps = compute_lengths(mesh.vertices - self.rest[covered, :3])
        radii = np.where(layer.pins > 0.5, 0.015, 0.02 + 1.5 * gaps)
        weights = LaplacianSmoother(mesh, radii)(np.eye(self._patches.max() + 1)[self._patches[covered]])
        weights = np.maximum(weights - 0.002, 0)
        return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)

    @staticmethod
    def _list_probes(surface: np.ndarray) -> np.ndarray:
        return np.vstack([surface[:, :3], surface[:, :3] + _NORMAL_LENGTH * surface[:, 3:]])


def compute_guides(vertices: np.ndarray, weights: sparse.csr_array, transforms: np.ndarray) -> np.ndarray:
    """Return the rest `vertices` (n, 3), moved by the blend of the patches' `transforms`."""
    blended = (weights @ transforms).reshape(-1, 4, 3)
    return np.einsum("nk,nki->ni", vertices.astype(np.float32), blended[:, :3]) + blended[:, 3]
