"""The outlines of a mesh's flat panels, as chains of half-edges between corners."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from backend.geometry.mesh import Mesh
from backend.geometry.topology import find_twin_half_edges, get_half_edges

_MIN_CORNER_ANGLE = np.radians(45)
_CORNER_REACH = 2  # edges on either side over which the turning angle is measured


class Chain(NamedTuple):
    """A part of a panel's outline that has the panel on its left."""

    corners: np.ndarray  # (k + 1,) indices into the (3m,) face corners, for k half-edges
    panel: int
    partner: int  # the index of the chain that it is sewn to, which runs the other way; -1 at an opening


class Outlines(NamedTuple):
    panels: np.ndarray  # (m,) each face's panel
    chains: list[Chain]  # those of one panel are consecutive, and ordered head to tail


def find_seams(twins: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return (3m,) whether `coordinates` (m, 3, 2) are discontinuous across each inner half-edge."""
    midpoints = (coordinates + np.roll(coordinates, -1, axis=1)).reshape(-1, 2)
    return (twins >= 0) & (np.abs(midpoints - midpoints[twins]) > 1e-5).any(axis=1)


def label_panels(twins: np.ndarray, seams: np.ndarray) -> np.ndarray:
    """Return (m,) the index of each face's connected component between `seams`."""
    joined = np.flatnonzero((twins >= 0) & ~seams)
    graph = sparse.csr_array(
        (np.ones(len(joined)), (joined // 3, twins[joined] // 3)), (len(twins) // 3,) * 2
    )
    return connected_components(graph, directed=False)[1]


def trace_outlines(mesh: Mesh, coordinates: np.ndarray) -> Outlines:
    """Return the panels of an oriented manifold whose faces have the flat `coordinates` (m, 3, 2)."""
    twins, starts = find_twin_half_edges(mesh), get_half_edges(mesh)[:, 0]
    seams = find_seams(twins, coordinates)
    panels, is_cut = label_panels(twins, seams), seams | (twins < 0)
    successors = np.arange(len(twins)) + np.tile((1, 1, -2), len(mesh.faces))
    loops = sorted(_trace_loops(is_cut, twins, successors), key=lambda loop: panels[loop[0] // 3])

    # Two outlines pass a vertex of a seam and one passes a vertex of an opening, except where chains end.
    seam_counts, opening_counts = (
        np.bincount(starts, flags, len(mesh.vertices)) for flags in (seams, twins < 0)
    )
    is_end = seam_counts / 2 + opening_counts > 1
    is_end |= seam_counts == 1
    for loop in loops:
        points = coordinates.reshape(-1, 2)[loop] @ (1, 1j)
        turns = (np.roll(points, -_CORNER_REACH) - points) * (points - np.roll(points, _CORNER_REACH)).conj()
        angles = np.abs(np.angle(turns)) + np.pi * is_end[starts[loop]]
        neighbours = [np.roll(angles, shift) for shift in range(-2 * _CORNER_REACH, 2 * _CORNER_REACH + 1)]
        is_corner = (angles > _MIN_CORNER_ANGLE) & (angles >= np.max(neighbours, axis=0))
        is_end[starts[loop[is_corner & (twins[loop] < 0)]]] = True
        is_end[starts[loop[0]]] |= not is_end[starts[loop]].any()

    runs = []
    for loop in loops:
        ends = np.flatnonzero(is_end[starts[loop]])
        runs += np.split(np.roll(loop, -ends[0]), ends[1:] - ends[0])
    chain_of_last = {int(run[-1]): index for index, run in enumerate(runs)}
    chains = [
        Chain(
            np.append(run, successors[run[-1]]),
            int(panels[run[0] // 3]),
            chain_of_last.get(int(twins[run[0]]), -1),
        )
        for run in runs
    ]
    return Outlines(panels, chains)


def _trace_loops(is_cut: np.ndarray, twins: np.ndarray, successors: np.ndarray) -> list[np.ndarray]:
    remaining, loops = dict.fromkeys(np.flatnonzero(is_cut).tolist()), []
    while remaining:
        loop, edge = [], next(iter(remaining))
        while edge in remaining:
            del remaining[edge]
            loop.append(edge)
            edge = successors[edge]
            while not is_cut[edge]:
                edge = successors[twins[edge]]
        loops.append(np.array(loop))
    return loops
