"""The marching-cubes triangles of one cell, derived from its corners' signs.

Contours are traced face by face, so two cells always agree on the face that they share.
"""

from functools import cache

import numpy as np

# Bit `axis` of a corner's index is its coordinate on that axis.
CORNERS = np.array([[corner >> axis & 1 for axis in range(3)] for corner in range(8)])
EDGES = [(corner, corner | 1 << axis) for axis in range(3) for corner in range(8) if not corner >> axis & 1]
# Face 2 * axis + side, counter-clockwise seen from outside the cell.
FACES = [(0, 4, 6, 2), (1, 3, 7, 5), (0, 1, 5, 4), (2, 6, 7, 3), (0, 2, 3, 1), (4, 5, 7, 6)]
FIRST_CENTRE_VERTEX = len(EDGES)


def _find_edge(a: int, b: int) -> int:
    return EDGES.index((min(a, b), max(a, b)))


FACE_EDGES = [[_find_edge(face[k], face[(k + 1) % 4]) for k in range(4)] for face in FACES]


@cache
def triangulate_cell(outside_corners: int, outside_faces: int) -> list[tuple[int, int, int]]:
    """Return triangles that face the outside corners, as indices into `EDGES`.

    Both arguments are bit masks. An ambiguous face connects its outside corners if its bit is set.
    `FIRST_CENTRE_VERTEX` and the next index denote extra vertices, each at the centroid of its contour.
    """
    triangles = []
    centre_vertex = FIRST_CENTRE_VERTEX
    for contour in _trace_contours(outside_corners, outside_faces):
        if any(set(edges) <= set(contour) for edges in FACE_EDGES):
            # A diagonal could lie in the face that this contour crosses twice, and be used by both its cells.
            triangles += [(centre_vertex, contour[k - 1], contour[k]) for k in range(len(contour))]
            centre_vertex += 1
        else:
            triangles += [(contour[0], contour[k - 1], contour[k]) for k in range(2, len(contour))]
    return triangles


def _trace_contours(outside_corners: int, outside_faces: int) -> list[list[int]]:
    successors = {}
    for index, (corners, edges) in enumerate(zip(FACES, FACE_EDGES, strict=True)):
        outside = [outside_corners >> corner & 1 for corner in corners]
        crossed = [k for k in range(4) if outside[k] != outside[(k + 1) % 4]]
        step = 1 if outside_faces >> index & 1 else -1
        for position, k in enumerate(crossed):
            if outside[k]:
                successors[edges[k]] = edges[crossed[(position + step) % len(crossed)]]
    contours = []
    while successors:
        contour = [min(successors)]
        while (edge := successors.pop(contour[-1])) != contour[0]:
            contour.append(edge)
        contours.append(contour)
    return contours
