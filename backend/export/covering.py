"""Detection of the skin and the inner cloth that outer garments always cover."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from backend.body.colliders import LayerCollider
from backend.geometry.mesh import Mesh
from backend.geometry.orientation import orient_outward
from backend.geometry.topology import find_boundary_edges

# In metres on the mannequin. A surface can be seen under looser cloth, and near an opening.
_MAX_GAP, _MARGIN = 0.06, 0.05


def find_covered_faces(mesh: Mesh, covers: Sequence[Mesh], scale: float) -> np.ndarray:
    """Return (m,) whether one of `covers` encloses each face closely, away from its openings."""
    points, is_covered = mesh.vertices / scale, np.zeros(len(mesh.vertices), bool)
    for vertices, faces in covers:
        cover = orient_outward(Mesh(vertices / scale, faces))
        distances = LayerCollider(cover).query_signed_distance(points)[0]
        margins = KDTree(cover.vertices[find_boundary_edges(cover)[:, 0]]).query(points)[0]
        is_covered |= (distances < 0) & (distances > -_MAX_GAP) & (margins > _MARGIN)
    return is_covered[mesh.faces].all(axis=1)
