"""A coarse, evenly spaced copy of any triangle mesh, whose deformation carries the original."""

import numpy as np
from numba import njit
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_face_areas, compute_lengths
from backend.geometry.orientation import orient_outward
from backend.geometry.topology import build_vertex_adjacency, compute_edge_keys, get_half_edges

_RADIUS_RATIO = 0.8  # of a cluster's radius to the spacing that results
_LINK_DISTANCE, _LINK_COUNT = 0.005, 8  # metres within which layers and panels count as joined
_MIN_PART_FRACTION = (
    0.05  # of the area; a smaller part, such as a button, is joined to the nearest larger one
)
_MAX_SUBDIVIDED_FACES = 40_000
_RIGIDITY = 0.1  # weight of the rotation against the least-squares affine map
_GLOBAL_ROTATION_WEIGHT = 1e-3


class ClusteredMesh:
    """Clusters of the vertices of `fine`, which may be non-manifold, unwelded, layered or in many parts.

    `mesh` has one vertex for each cluster, ordered by height. Lengths are metres on the mannequin.
    """

    def __init__(self, fine: Mesh, spacing: float) -> None:
        dense, vertex_count = _subdivide_long_edges(fine, spacing), len(fine.vertices)
        links = _find_links(dense)
        self.links = links[(links < vertex_count).all(axis=1)]  # pairs of vertices that are joined by no face
        edges = np.vstack([get_half_edges(dense), links])
        graph = _build_graph(edges, len(dense.vertices))
        labels = _grow_clusters(dense.vertices, graph.indptr, graph.indices, _RADIUS_RATIO * spacing)
        labels = np.unique(labels, return_inverse=True)[1]
        sums = np.column_stack([np.bincount(labels, axis) for axis in dense.vertices.T])
        centres = sums / np.bincount(labels)[:, None]
        order = np.argsort(centres[:, 1], kind="stable")
        labels, centres = np.argsort(order)[labels], centres[order]
        faces = _build_faces(labels[dense.faces], labels[edges], len(centres))
        self.mesh, self.labels = orient_outward(Mesh(centres, faces)), labels[:vertex_count]

        self._fine = fine.vertices
        adjacency = build_vertex_adjacency(self.mesh)
        self._starts, self._ends = adjacency.nonzero()
        self._edges = centres[self._ends] - centres[self._starts]
        self._edge_sums = _build_incidence(self._starts, len(centres)).T.tocsr()
        self._covariances = self._sum_outer_products(self._edges)
        weights = (adjacency + sparse.eye_array(len(centres))).tocsr()[self.labels].tocoo()
        squared = np.square(fine.vertices[weights.row] - centres[weights.col]).sum(axis=1)
        weights.data = np.exp(-np.minimum(squared / (0.6 * spacing) ** 2, 30))
        self.prolongation = sparse.csr_array(weights / weights.sum(axis=1)[:, None])  # of cluster values
        self.restriction = _build_incidence(KDTree(fine.vertices).query(centres)[1], vertex_count)
        self.fine_faces = KDTree(fine.vertices[fine.faces[:, 0]]).query(centres)[1]  # one near each cluster

    def upsample_positions(self, positions: np.ndarray) -> np.ndarray:
        """Return the fine mesh's vertices for the clusters' `positions`, exactly its own at rest."""
        products = self._sum_outer_products(positions[self._ends] - positions[self._starts])
        weights = _RIGIDITY * np.trace(self._covariances, axis1=1, axis2=2)[:, None, None] + 1e-12
        maps = np.linalg.solve(
            self._covariances + weights * np.eye(3), products + weights * _find_nearest_rotations(products)
        )
        shifts = positions - np.einsum("ki,kij->kj", self.mesh.vertices, maps)
        blended = (self.prolongation @ maps.reshape(-1, 9)).reshape(-1, 3, 3)
        return (np.einsum("ni,nij->nj", self._fine, blended) + self.prolongation @ shifts).astype(
            positions.dtype
        )

    def compute_rigid_laplacian(self, positions: np.ndarray) -> np.ndarray:
        """Return the graph Laplacian of the rest shape, with each cluster rotated as it is at `positions`."""
        products = self._sum_outer_products(positions[self._ends] - positions[self._starts])
        rotations = _find_nearest_rotations(products)
        means = (rotations[self._starts] + rotations[self._ends]) / 2
        return -self._edge_sums @ np.einsum("ei,eij->ej", self._edges, means)

    def _sum_outer_products(self, edges: np.ndarray) -> np.ndarray:
        return (self._edge_sums @ (self._edges[:, :, None] * edges[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)


def _find_nearest_rotations(matrices: np.ndarray) -> np.ndarray:
    """Return the rotation nearest to each of `matrices`.

    The clusters of a strap lie on a line, which leaves their twist open, so it follows the whole garment.
    """
    left, _, right = np.linalg.svd(matrices + _GLOBAL_ROTATION_WEIGHT * matrices.mean(axis=0))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def _build_incidence(columns: np.ndarray, column_count: int) -> sparse.csr_array:
    row_count = len(columns)
    return sparse.csr_array(
        (np.ones(row_count), columns, np.arange(row_count + 1)), (row_count, column_count)
    )


def _build_graph(edges: np.ndarray, count: int) -> sparse.csr_array:
    graph = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
    return (graph + graph.T).tocsr()


def _subdivide_long_edges(mesh: Mesh, spacing: float) -> Mesh:
    """Return `mesh` with its own vertices first, subdivided until little of its area has longer edges."""
    import trimesh  # a slow import, which generation does not need

    while len(mesh.faces) < _MAX_SUBDIVIDED_FACES:
        is_long = compute_lengths(compute_edge_vectors(mesh)).max(axis=1) > spacing
        if np.average(is_long, weights=compute_face_areas(mesh)) < 0.2:
            break
        mesh = Mesh(*trimesh.remesh.subdivide(*mesh)[:2])
    return mesh


def _find_links(mesh: Mesh) -> np.ndarray:
    """Return pairs of vertices that nearly touch, and one pair from each small part to a large one."""
    distances, neighbours = KDTree(mesh.vertices).query(
        mesh.vertices, _LINK_COUNT, distance_upper_bound=_LINK_DISTANCE
    )
    rows, columns = np.nonzero(np.isfinite(distances))
    links = np.column_stack([rows, neighbours[rows, columns]])
    half_edges = get_half_edges(mesh)
    links = links[
        (links[:, 0] != links[:, 1]) & ~np.isin(compute_edge_keys(links), compute_edge_keys(half_edges))
    ]
    count, parts = connected_components(_build_graph(np.vstack([half_edges, links]), len(mesh.vertices)))
    areas = np.bincount(parts[mesh.faces[:, 0]], compute_face_areas(mesh), count)
    is_large = (areas >= min(_MIN_PART_FRACTION * areas.sum(), areas.max()))[parts]
    large, small = np.flatnonzero(is_large), np.flatnonzero(~is_large)
    gaps, nearest = KDTree(mesh.vertices[large]).query(mesh.vertices[small])
    order = np.argsort(gaps)
    closest = order[np.unique(parts[small][order], return_index=True)[1]]
    return np.vstack([links, np.column_stack([small[closest], large[nearest[closest]]])])


@njit(cache=True)
def _grow_clusters(
    points: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, radius: float
) -> np.ndarray:
    """Return the seed of each point: the nearest of a Poisson-disc sample that the graph joins it to."""
    seeds, distances = np.full(len(points), -1), np.full(len(points), radius * radius)
    visited_by = np.full(len(points), -1)
    for seed in range(len(points)):
        if seeds[seed] >= 0:
            continue
        stack, visited_by[seed] = [seed], seed
        while stack:
            point, squared = stack.pop(), 0.0
            for axis in range(3):
                squared += (points[point, axis] - points[seed, axis]) ** 2
            if squared < distances[point]:
                seeds[point], distances[point] = seed, squared
            if squared < radius * radius:
                for other in neighbours[starts[point] : starts[point + 1]]:
                    if visited_by[other] != seed:
                        visited_by[other] = seed
                        stack.append(int(other))
    return seeds


def _build_faces(faces: np.ndarray, edges: np.ndarray, count: int) -> np.ndarray:
    """Return the distinct `faces` of three clusters, and one for each of `edges` that they lack."""
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if count < 3:
        raise SurfdError("The garment is too small to be simulated or fitted.")
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
    graph = _build_graph(edges, count)
    keys = compute_edge_keys(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2))
    # A strap that is narrower than a cluster has edges but no faces.
    added = []
    for first, second in edges[~np.isin(compute_edge_keys(edges), keys)].tolist():
        one, other = (
            set(graph.indices[graph.indptr[end] : graph.indptr[end + 1]]) for end in (first, second)
        )
        third = min(one & other or (one | other) - {first, second} or {0, 1, 2} - {first, second})
        added.append((first, second, third))
    faces = np.vstack([faces, np.array(added, np.int64).reshape(-1, 3)])
    return faces[np.unique(np.sort(faces), axis=0, return_index=True)[1]]
