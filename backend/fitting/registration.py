"""Registration of a garment of any size, orientation and arm pose to the mannequin."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from backend.body.mannequin import body_field
from backend.errors import SurfdError
from backend.fitting.references import POINT_COUNT, Reference, load_references
from backend.garment.categories import get_family
from backend.geometry.clustering import ClusteredMesh
from backend.geometry.laplacian import factorize_matrix
from backend.geometry.mesh import Mesh, compute_lengths
from backend.geometry.sampling import sample_oriented_points
from backend.geometry.topology import build_vertex_adjacency, compute_vertex_normals

_COARSE_STRIDE = 7
_ORIENTATION_COUNT, _CANDIDATE_COUNT = 8, 3
# Factors on the error of an orientation: the usual facing with Y or Z up; another facing; any other.
_ORIENTATION_PENALTIES = (1.0, 1.12, 1.3)
_NODE_SPACING = 0.045
_DATA_WEIGHTS = np.geomspace(0.02, 0.25, 24)  # of the reference in each iteration, against rigidity
_NORMAL_WEIGHT = 0.04  # keeps a sleeve from being matched to the trunk beside it
_OTHER_CATEGORY_PENALTY = 1.3
_MAX_ERROR = 0.045  # metres


class Registration(NamedTuple):
    vertices: np.ndarray  # on the mannequin
    category: str
    error: float  # metres


def register_garment(mesh: Mesh, category: str = "") -> Registration:
    """Return `mesh` deformed as rigidly as possible onto the most similar reference.

    References of `category` are preferred.
    """
    cloud, centre, size = _normalize_cloud(sample_oriented_points(mesh, POINT_COUNT)[0])
    # A garment's left mirrors its right, which rules most orientations out.
    tree, orientations = KDTree(cloud), _list_orientations()
    orientations.sort(
        key=lambda each: (
            tree.query(cloud - 2 * np.outer(cloud @ each[0][:, 0], each[0][:, 0]))[0].mean().round(4),
            each[1],
        )
    )
    orientations = [
        each for index, each in enumerate(orientations) if index < _ORIENTATION_COUNT or each[1] == 1
    ]
    trees = [KDTree(cloud[::_COARSE_STRIDE] @ rotation) for rotation, _ in orientations]
    scored = []
    for reference in load_references():
        prior = _OTHER_CATEGORY_PENALTY if category and get_family(category) != reference.category else 1
        for pose in reference.poses:
            other = KDTree(_normalize_cloud(pose)[0][::_COARSE_STRIDE])
            for own, (rotation, penalty) in zip(trees, orientations, strict=True):
                error = prior * penalty * _compute_chamfer_distance(own, other)
                scored.append((error, reference, pose, rotation, prior * penalty))
    scored.sort(key=lambda entry: entry[0])
    results = []
    # One category must not take all the candidates.
    best_of_categories = {entry[1].category: entry for entry in reversed(scored)}
    others = sorted(best_of_categories.values(), key=lambda entry: entry[0])[1:3]
    for _, reference, pose, rotation, penalty in (*scored[:_CANDIDATE_COUNT], *others):
        _, target_centre, target_size = _normalize_cloud(pose)
        aligned = Mesh((mesh.vertices - centre) @ rotation * target_size / size + target_centre, mesh.faces)
        vertices, error = _deform_onto_reference(aligned, reference, pose)
        results.append((penalty * error, Registration(vertices, reference.category, error)))
    if (best := min(results, key=lambda result: result[0])[1]).error > _MAX_ERROR:
        raise SurfdError(
            f"The mesh resembles no garment: it is {100 * best.error:.0f} cm from the nearest, "
            f"a {best.category}. It must have the shape in which it is worn, without the body."
        )
    return best


def _list_orientations() -> list[tuple[np.ndarray, float]]:
    """Return the 24 rotations of row vectors between the axes, each with its penalty."""
    orientations = []
    for up, front in product(np.vstack([np.eye(3), -np.eye(3)]), repeat=2):
        if up @ front == 0:
            is_usual = (up[1] == 1 and front[2] == 1) or (up[2] == 1 and front[1] == -1)
            rank = 0 if is_usual else 1 if up[1:].sum() == 1 else 2
            orientations.append(
                (np.column_stack([np.cross(up, front), up, front]), _ORIENTATION_PENALTIES[rank])
            )
    return orientations


def _normalize_cloud(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    centre, size = points.mean(axis=0), float(np.sqrt(points.var(axis=0).sum()))
    return (points - centre) / size, centre, size


def _compute_chamfer_distance(first: KDTree, second: KDTree) -> float:
    distances = np.concatenate([first.query(second.data)[0], second.query(first.data)[0]])
    return float(np.sqrt(np.square(distances).mean()))


def _deform_onto_reference(mesh: Mesh, reference: Reference, pose: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the vertices of `mesh`, which is aligned with `pose`, on `reference`, and their error.

    Cloth slides along the reference, so that hems and cuffs keep their own lengths.
    """
    graph = ClusteredMesh(mesh, _NODE_SPACING)
    rest, faces = graph.mesh
    adjacency = build_vertex_adjacency(graph.mesh)
    laplacian, edges = sparse.diags_array(adjacency.sum(axis=1)) - adjacency, np.array(adjacency.nonzero())
    rest_length = compute_lengths(np.subtract(*rest[edges])).sum()
    initial = factorize_matrix(laplacian + 0.3 * sparse.eye_array(len(rest)))
    nodes = targets = rest + (reference.points - pose)[KDTree(pose).query(rest)[1]]
    for _ in range(6):
        nodes = initial.solve(0.3 * targets + graph.compute_rigid_laplacian(nodes))

    features = np.hstack([reference.points, _NORMAL_WEIGHT * reference.normals])
    tree = KDTree(features)
    for data_weight in _DATA_WEIGHTS:
        own = np.hstack([nodes, _NORMAL_WEIGHT * compute_vertex_normals(Mesh(nodes, faces))])
        sources = np.concatenate([np.arange(len(nodes)), KDTree(own).query(features[::3])[1]])
        matches = np.concatenate([tree.query(own)[1], np.arange(0, len(features), 3)])
        offsets, normals = reference.points[matches] - nodes[sources], reference.normals[matches]
        heights = (offsets * normals).sum(axis=1, keepdims=True)
        # A match that lies far to one side is beyond the hem of either garment.
        weights = (
            data_weight
            * reference.weights[matches]
            / (1 + (compute_lengths(offsets - heights * normals) / 0.04) ** 4)
        )
        goals = weights[:, None] * (nodes[sources] + heights * normals)
        sums = np.column_stack([np.bincount(sources, column) for column in (*goals.T, weights)])
        scale = compute_lengths(np.subtract(*nodes[edges])).sum() / rest_length
        system = factorize_matrix(laplacian + sparse.diags_array(sums[:, 3]))
        nodes = system.solve(sums[:, :3] + scale * graph.compute_rigid_laplacian(nodes))
    vertices = graph.upsample_positions(nodes)
    points = sample_oriented_points(Mesh(vertices, mesh.faces), POINT_COUNT)[0]
    depth = np.square(body_field()(points)[:, 0].clip(max=0)).mean() ** 0.5
    strain = compute_lengths(laplacian @ nodes - scale * graph.compute_rigid_laplacian(nodes)).mean()
    return vertices, _compute_chamfer_distance(KDTree(points), KDTree(reference.points)) + depth + strain
