"""A sheet's stretch constraints and bending operator, from its flat triangles."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from backend.geometry.mesh import normalize_vectors
from backend.simulation.fabrics import FabricPhysics

_CHAIN_EDGE_COUNT, _CHAIN_STRIDE, _CHAIN_STRAIN, _MAX_VALENCE = 6, 3, 0.03, 8
_SPRING_FACTOR = 0.75**0.5  # from a membrane's stiffness to that of the springs in an equilateral grid


class Sheet(NamedTuple):
    """The constraints of n vertices, for one time step."""

    edges: np.ndarray  # (e, 2)
    springs: np.ndarray  # (e, 3) rest length, and the fractions of stretch and compression removed per step
    bending_starts: np.ndarray  # with the next two, a CSR matrix from positions to displacements per step
    bending_columns: np.ndarray
    bending_values: np.ndarray


def build_sheet(
    faces: np.ndarray,
    flat: np.ndarray,
    fabric: FabricPhysics,
    time_step: float,
    compression_ratio: float = 30,
) -> Sheet:
    """Return the constraints of triangles whose rest shapes are `flat` (m, 3, 2), with the grain along y.

    Compression is `compression_ratio` times softer than stretch, in place of wrinkles finer than the mesh.
    """
    count = int(faces.max()) + 1
    # Side k of a triangle lies opposite its corner k.
    sides = np.roll(flat, 1, axis=1) - np.roll(flat, -1, axis=1)
    lengths = np.linalg.norm(sides, axis=2).ravel() + 1e-9
    areas = np.abs(np.linalg.det(sides[:, :2])) / 2 + 1e-12
    ends = np.sort(np.stack([np.roll(faces, -1, axis=1), np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2))
    keys, edge_of = np.unique(ends[:, 0] * count + ends[:, 1], return_inverse=True)
    edges, face_counts = np.column_stack(np.divmod(keys, count)), np.bincount(edge_of)
    step_per_mass = time_step**2 * count / (fabric.density * areas.sum())

    # Quadratic bending (Bergou et al. 2006): the jump in slope across each inner edge.
    slopes = np.einsum("fkd,fjd->fkj", sides, sides) / (2 * areas[:, None, None])
    jumps = sparse.csr_array(
        (slopes.ravel(), (np.repeat(edge_of, 3), np.tile(faces, 3).ravel())), (len(edges), count)
    )
    weights = (face_counts == 2) * fabric.bending * step_per_mass / np.bincount(edge_of, np.repeat(areas, 3))
    # Bending is integrated explicitly, so thin triangles must not get stiffer than the step allows.
    weights = np.minimum(weights, 0.25 / (jumps.multiply(jumps).sum(axis=1) + 1e-12))
    bending = (jumps.T @ sparse.diags_array(weights) @ jumps).tocsr()

    # The shorter side of a seam gathers the longer one.
    rest_lengths = np.full(len(edges), np.inf)
    np.minimum.at(rest_lengths, edge_of, lengths)
    cosines = ((sides[..., 1].ravel() / lengths) ** 2 - 0.5) * 2  # of twice the angle to the grain
    compliances = (
        cosines**2 / np.where(cosines > 0, fabric.warp, fabric.weft) + (1 - cosines**2) / fabric.bias
    )
    compliances = np.bincount(edge_of, compliances) / face_counts / (_SPRING_FACTOR * step_per_mass)
    springs = np.column_stack(
        [rest_lengths, 1 / (2 + compliances), 1 / (2 + compression_ratio * compliances)]
    )

    # Adjacent edges lie far apart in the list, so that the processor need not wait for each result.
    order = np.argsort(np.arange(len(edges)) % 11, kind="stable")
    return Sheet(
        edges[order].astype(np.uint32),
        springs[order].astype(np.float32),
        bending.indptr.astype(np.uint32),
        bending.indices.astype(np.uint32),
        bending.data.astype(np.float32),
    )


def add_strain_limits(sheet: Sheet, vertices: np.ndarray) -> Sheet:
    """Return `sheet` with springs along straight chains of edges, which only resist a large stretch.

    A step carries tension across one spring, so these carry an impact several times as far.
    """
    starts, ends = np.vstack([sheet.edges, sheet.edges[:, ::-1]]).T.astype(np.int64)
    lengths, directions = (
        np.tile(sheet.springs[:, 0], 2),
        normalize_vectors(vertices[ends] - vertices[starts]),
    )
    by_start, counts = np.argsort(starts, kind="stable"), np.bincount(starts)
    slots = np.minimum(np.arange(_MAX_VALENCE), counts[:, None] - 1)
    outgoing = by_start[(np.cumsum(counts) - counts)[:, None] + slots][ends]
    straightest = np.einsum("ei,eki->ek", directions, directions[outgoing]).argmax(axis=1)
    successors = outgoing[np.arange(len(ends)), straightest]
    first = last = np.arange(0, len(sheet.edges), _CHAIN_STRIDE)
    limits = lengths[first]
    for _ in range(_CHAIN_EDGE_COUNT - 1):
        last = successors[last]
        limits = limits + lengths[last]
    springs = np.column_stack([(1 + _CHAIN_STRAIN) * limits, np.full(len(first), 0.5), np.zeros(len(first))])
    return sheet._replace(
        edges=np.vstack([sheet.edges, np.column_stack([starts[first], ends[last]])]).astype(np.uint32),
        springs=np.vstack([sheet.springs, springs], dtype=np.float32),
    )
