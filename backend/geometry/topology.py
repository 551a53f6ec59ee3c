"""Connectivity of a mesh's triangles.

Half-edge 3f + k runs from corner k to corner k + 1 of face f.
"""

import numpy as np
from numba import njit
from scipy import sparse

from backend.geometry.mesh import (
    Mesh,
    compute_area_vectors,
    compute_face_areas,
    normalize_vectors,
)
from backend.geometry.vector_kernels import (
    add,
    compute_triangle_normal,
    dot,
    get_row,
    scale,
    set_row,
    subtract,
)


def get_half_edges(mesh: Mesh) -> np.ndarray:
    """Return the (3m, 2) start and end vertex of each half-edge."""
    return mesh.faces.take([0, 1, 1, 2, 2, 0], axis=1).reshape(-1, 2)


def compute_edge_keys(edges: np.ndarray) -> np.ndarray:
    """Return one integer for each of `edges` (n, 2), independent of its direction."""
    start, end = edges.astype(np.int64, copy=False).T
    return np.minimum(start, end) << 32 | np.maximum(start, end)


def find_twin_half_edges(mesh: Mesh) -> np.ndarray:
    """Return (3m,) indices of another half-edge on the same edge, or -1 on the boundary."""
    return _pair_half_edges(_get_corners(mesh))[0]


def _get_corners(mesh: Mesh) -> np.ndarray:
    """Return the (3m,) start of each half-edge, in the one array type that the kernels are compiled for."""
    return np.require(mesh.faces, np.int64, ("C", "W")).ravel()


@njit(cache=True)
def _get_next_half_edge(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


@njit(cache=True)
def _pair_half_edges(starts: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the twins, and whether each edge has two distinct ends and at most two faces.

    One linked list of half-edges per lower vertex makes the time linear.
    """
    vertex_count = starts.max() + 1 if len(starts) else 0
    previous_edges, higher_ends = np.empty_like(starts), np.empty_like(starts)
    list_heads, last_edges = np.full(vertex_count, -1), np.full(vertex_count, -1)
    twins, is_regular = np.full(len(starts), -1), True
    for edge in range(len(starts)):
        start, end = starts[edge], starts[_get_next_half_edge(edge)]
        lower, higher_ends[edge] = min(start, end), max(start, end)
        previous_edges[edge], list_heads[lower] = list_heads[lower], edge
        is_regular &= start != end
    last_lower_ends = np.full(vertex_count, -1)  # with `last_edges`, for each higher vertex
    for lower, edge in enumerate(list_heads):
        while edge >= 0:
            higher = higher_ends[edge]
            if last_lower_ends[higher] == lower:
                is_regular &= twins[last_edges[higher]] < 0
                twins[edge], twins[last_edges[higher]] = last_edges[higher], edge
            last_edges[higher], last_lower_ends[higher] = edge, lower
            edge = previous_edges[edge]
    return twins, is_regular


def find_boundary_edges(mesh: Mesh) -> np.ndarray:
    """Return the (b, 2) half-edges that have no twin."""
    faces, corners = np.divmod(np.flatnonzero(find_twin_half_edges(mesh) < 0)[:, None], 3)
    return mesh.faces[faces, (corners + np.arange(2)) % 3]


def find_boundary_loops(mesh: Mesh) -> list[np.ndarray]:
    """Return the vertex indices of each boundary loop, in the faces' winding order where that is
    consistent.
    """
    successors: dict[int, list[int]] = {}
    for start, end in find_boundary_edges(mesh).tolist():
        successors.setdefault(start, []).append(end)
        successors.setdefault(end, []).insert(0, start)
    loops = []
    for start in sorted(successors):
        loop, vertex = [], start
        while successors.get(vertex):
            loop.append(vertex)
            vertex = successors[vertex].pop()
            successors[vertex].remove(loop[-1])
        if loop:
            loops.append(np.array(loop))
    return loops


def compute_boundary_directions(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Return the boundary vertices' indices, and their smoothed outward unit conormals."""
    boundary_edges = np.flatnonzero(find_twin_half_edges(mesh) < 0)
    ends = get_half_edges(mesh)[boundary_edges]
    normals = normalize_vectors(compute_area_vectors(Mesh(mesh.vertices, mesh.faces[boundary_edges // 3])))
    conormals = np.cross(mesh.vertices[ends[:, 1]] - mesh.vertices[ends[:, 0]], normals)
    boundary, local_indices = np.unique(ends.ravel(), return_inverse=True)
    incidence = sparse.csr_array(
        (np.ones(len(local_indices)), (local_indices, np.arange(len(local_indices)) // 2)),
        (len(boundary), len(boundary_edges)),
    )
    return boundary, normalize_vectors(incidence @ (incidence.T @ (incidence @ conormals)))


def sum_at_vertices(mesh: Mesh, corner_values: np.ndarray) -> np.ndarray:
    """Return the (n,) per-vertex sums of `corner_values` (m, 3)."""
    return np.bincount(mesh.faces.ravel(), corner_values.ravel(), len(mesh.vertices))


def compute_vertex_normals(mesh: Mesh) -> np.ndarray:
    """Return (n, 3) angle-weighted unit normals, which give the correct side at any vertex."""
    return normalize_vectors(
        _sum_weighted_normals(np.require(mesh.vertices, np.float64, ("C", "W")), _get_corners(mesh))
    )


@njit(cache=True, boundscheck=True)
def _sum_weighted_normals(vertices: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.zeros_like(vertices)
    for edge, vertex in enumerate(starts):
        following = _get_next_half_edge(edge)
        a, b, c = (
            get_row(vertices, vertex),
            get_row(vertices, starts[following]),
            get_row(vertices, starts[_get_next_half_edge(following)]),
        )
        normal = compute_triangle_normal(a, b, c)
        length = np.sqrt(dot(normal, normal))
        if length > 0:
            angle = np.arctan2(length, dot(subtract(b, a), subtract(c, a)))
            set_row(sums, vertex, add(get_row(sums, vertex), scale(normal, angle / length)))
    return sums


def build_vertex_adjacency(mesh: Mesh) -> sparse.csr_array:
    """Return the symmetric (n, n) adjacency matrix, with 1 for each edge."""
    start, end = get_half_edges(mesh).T
    directed = sparse.csr_array((np.ones(len(start)), (start, end)), shape=(len(mesh.vertices),) * 2)
    return (directed + directed.T).sign()


def label_components(mesh: Mesh) -> np.ndarray:
    """Return the (n,) connected component index of each vertex."""
    return label_graph_components(len(mesh.vertices), mesh.faces[:, :2], mesh.faces[:, 1:])


def label_graph_components(node_count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each node's component, for edges from `first` to `second`. Lower nodes get lower labels."""
    return _join_nodes(int(node_count), first.astype(np.int64).ravel(), second.astype(np.int64).ravel())


@njit(cache=True, boundscheck=True)
def _join_nodes(node_count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Union-find, which is several times faster than building a sparse matrix for SciPy."""
    parents = np.arange(node_count)
    for edge in range(len(first)):
        a, b = first[edge], second[edge]
        while parents[a] != parents[b]:  # Rem's algorithm: a parent is never higher than its child
            if parents[a] < parents[b]:
                a, b = b, a
            parents[a], a = parents[b], parents[a]
    label_count = 0
    for node in range(node_count):
        is_root = parents[node] == node
        parents[node] = label_count if is_root else parents[parents[node]]
        label_count += is_root
    return parents


def compute_component_areas(mesh: Mesh) -> np.ndarray:
    """Return the (m,) area of the connected component of each face."""
    components = label_components(mesh)[mesh.faces[:, 0]]
    return np.bincount(components, compute_face_areas(mesh))[components]


def extract_submesh(mesh: Mesh, kept_faces: np.ndarray) -> Mesh:
    """Return the faces that `kept_faces` (indices or a mask) selects, without unreferenced vertices."""
    faces = mesh.faces[kept_faces]
    used = np.bincount(faces.ravel(), minlength=len(mesh.vertices)) > 0
    return Mesh(mesh.vertices[used], (np.cumsum(used) - 1)[faces])


def is_manifold(mesh: Mesh) -> bool:
    """Return whether no edge has more than two faces and the faces at each vertex form one fan."""
    return _pair_half_edges(_get_corners(mesh))[1] and len(find_nonmanifold_vertices(mesh)) == 0


def find_nonmanifold_vertices(mesh: Mesh) -> np.ndarray:
    """Return the indices of the vertices at which several fans of faces meet."""
    starts, twins = mesh.faces.ravel(), find_twin_half_edges(mesh)
    first = np.flatnonzero(twins > np.arange(len(twins)))
    second = twins[first]
    first_next, second_next = (edge + 1 - 3 * (edge % 3 == 2) for edge in (first, second))
    # Corners of one vertex are joined across each edge, whichever way its two faces are wound.
    is_same_direction = starts[first] == starts[second]
    opposite_corners = np.where(is_same_direction, [second, second_next], [second_next, second]).ravel()
    fans = label_graph_components(len(starts), np.append(first, first_next), opposite_corners)
    centres = np.empty(fans.max(initial=-1) + 1, np.int64)
    centres[fans] = starts
    return np.flatnonzero(np.bincount(centres) > 1)


def is_wound_consistently(mesh: Mesh) -> bool:
    start, end = get_half_edges(mesh).astype(np.int64, copy=False).T
    return bool(np.diff(np.sort(start << 32 | end)).all())


def compute_genus(mesh: Mesh) -> int:
    """Return the genus of a consistently wound manifold, summed over its components."""
    loops = find_boundary_loops(mesh)
    edge_count = (3 * len(mesh.faces) + sum(map(len, loops))) // 2
    euler_characteristic = len(mesh.vertices) - edge_count + len(mesh.faces)
    return int(2 * (label_components(mesh).max() + 1) - len(loops) - euler_characteristic) // 2
