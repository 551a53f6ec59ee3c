"""Resolution of contacts between a retargeted garment and the body, by smooth displacements."""

import numpy as np

from backend.body.colliders import BodyCollider, ColliderSet
from backend.body.landmarks import CHEST_HEIGHT
from backend.body.measurements import BodyMeasurements, compute_leg_midline
from backend.garment.clearance import CLEARANCE, resolve_penetrations
from backend.geometry.clustering import ClusteredMesh
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_lengths, normalize_vectors
from backend.geometry.topology import compute_vertex_normals

_CLEARANCE = 0.006
_SMOOTHING_RADIUS = 0.06  # metres over which a displacement fades
_STIFFNESS = 12.0  # of contacts, relative to the term that keeps vertices in place
_QUERY_ITERATIONS, _SOLVER_ITERATIONS = 9, 6
_MAX_PUSH = 0.03
_FACE_OFFSET = 0.006
_LIFT_ITERATIONS, _MAX_LIFT = 3, 0.008
_MIN_NORMAL_COSINE = -0.4  # cloth under an arm is not displaced into it
_INSEAM_GAP = 0.002  # minimum distance from the plane between the legs


def restore_pin_offsets(mesh: Mesh, pins: np.ndarray, gaps: np.ndarray, skin: BodyCollider) -> Mesh:
    """Move pinned cloth to the distances `gaps` (n,) from `skin` that it had from the mannequin."""
    pinned = np.flatnonzero(pins > 0.5)
    smoother = LaplacianSmoother(mesh, np.where(pins > 0.5, 0.03, 0.12))
    vertices = mesh.vertices
    for _ in range(2):
        distances, normals = skin.query_signed_distance(vertices[pinned])
        displacements = np.zeros_like(vertices)
        displacements[pinned] = (gaps[pinned].clip(_CLEARANCE) - distances).clip(-0.04, 0.04)[
            :, None
        ] * normals
        vertices = vertices + smoother(displacements)
    return Mesh(vertices, mesh.faces)


def retract_penetrating_vertices(mesh: Mesh, gaps: np.ndarray, skin: BodyCollider) -> Mesh:
    """Move loose cloth back out of what it has penetrated, such as a puff sleeve out of a large head."""
    penetrating = np.flatnonzero(skin.contains(mesh.vertices))
    backward = -normalize_vectors(
        LaplacianSmoother(mesh, _CLEARANCE * 3)(compute_vertex_normals(mesh))[penetrating]
    )
    steps = np.linspace(0.1, 1, 10)[:, None, None] * (gaps[penetrating, None] + _CLEARANCE) * backward
    is_free = ~skin.contains((mesh.vertices[penetrating] + steps).reshape(-1, 3)).reshape(steps.shape[:2])
    selected = np.flatnonzero(is_free.any(axis=0))
    displacements, radii = np.zeros_like(mesh.vertices), np.full(len(gaps), _SMOOTHING_RADIUS)
    displacements[penetrating[selected]] = (
        steps[is_free.argmax(axis=0)[selected], selected] + _CLEARANCE * backward[selected]
    )
    radii[penetrating[selected]] = _CLEARANCE * 2
    return (
        Mesh(mesh.vertices + LaplacianSmoother(mesh, radii)(displacements), mesh.faces)
        if len(selected)
        else mesh
    )


def offset_above_layers(mesh: Mesh, body: ColliderSet) -> Mesh:
    """Move cloth along its normals through the layers that cover it, so that it spans their folds."""
    smoother = LaplacianSmoother(mesh, _SMOOTHING_RADIUS / np.sqrt(1 + _STIFFNESS))
    outward = normalize_vectors(smoother(compute_vertex_normals(mesh)))
    offsets = np.zeros(len(outward))
    for _ in range(3):  # a fold may lie over another
        for layer in body.layers:
            depths = layer.measure_exit_distances(mesh.vertices + offsets[:, None] * outward, outward)
            depths[body.skin.contains(mesh.vertices + (offsets + 0.7 * depths)[:, None] * outward)] = 0
            offsets += depths + _CLEARANCE * (depths > 0)
    # A smooth upper envelope of the offsets.
    envelope = offsets
    for _ in range(4 * _SOLVER_ITERATIONS):
        envelope = np.maximum(smoother(envelope[:, None])[:, 0] * _STIFFNESS / (1 + _STIFFNESS), offsets)
    return Mesh(mesh.vertices + smoother(envelope[:, None] * outward), mesh.faces)


def solve_contacts(mesh: Mesh, body: ColliderSet, measurements: BodyMeasurements, canonical: Mesh) -> Mesh:
    """Return `mesh` with the smoothest displacement that clears `body`, solved by ADMM."""
    start = mesh.vertices
    smoother = LaplacianSmoother(mesh, _SMOOTHING_RADIUS / np.sqrt(1 + _STIFFNESS))
    # Vertices keep their side, so that trouser legs and coat fronts do not pass through each other.
    sides = np.sign(canonical.vertices[:, 0])
    bounds = compute_leg_midline(measurements.joints, start[:, 1]) + (0.2 * canonical.vertices[:, 0]).clip(
        -_INSEAM_GAP, _INSEAM_GAP
    )

    points, dual = start.copy(), np.zeros_like(start)
    queried_points, distances, normals = start.copy(), np.zeros(len(start)), np.zeros_like(start)
    outward = normalize_vectors(smoother(compute_vertex_normals(mesh)))
    offsets = np.full(len(start), -np.inf)
    # Above the chest, what pierces a face is hair or a chin, which the cloth must not move over.
    may_lift = canonical.vertices[:, 1] < CHEST_HEIGHT
    for _ in range(_QUERY_ITERATIONS):
        moved = compute_lengths(points - queried_points)
        stale = np.flatnonzero((distances - moved < 2 * _CLEARANCE) & ((moved > 5e-4) | (distances <= 0)))
        queried_points[stale] = points[stale]
        distances[stale], normals[stale] = body.query_signed_distance(points[stale])
        # A sharp feature, such as a belt, could otherwise protrude between the vertices.
        near = mesh.faces[distances[mesh.faces].min(axis=1) < _CLEARANCE + _FACE_OFFSET]
        pierced = np.unique(near[body.contains(points[near].mean(axis=1))])
        pierced = pierced[may_lift[pierced]]
        pierced = pierced[np.einsum("ni,ni->n", normals[pierced], outward[pierced]) > _MIN_NORMAL_COSINE]
        offsets[pierced] = np.einsum("ni,ni->n", points[pierced], outward[pierced]) + _FACE_OFFSET
        plane_offsets = np.einsum("ni,ni->n", queried_points, normals) + np.minimum(
            _CLEARANCE - distances, _MAX_PUSH
        )
        for _ in range(_SOLVER_ITERATIONS):
            unconstrained = points + dual
            projected = _project_to_half_spaces(
                _project_to_half_spaces(unconstrained, outward, offsets), normals, plane_offsets
            )
            projected[:, 0] = bounds + sides * np.maximum((projected[:, 0] - bounds) * sides, 0)
            dual = unconstrained - projected
            points = start + smoother(projected - dual - start) * _STIFFNESS / (1 + _STIFFNESS)
    return Mesh(points, mesh.faces)


def lift_clustered_mesh(
    clusters: ClusteredMesh, coarse: Mesh, faces: np.ndarray, body: ColliderSet
) -> np.ndarray:
    """Return the vertices that the `coarse` mesh of `clusters` carries, with `faces` clear of `body`.

    Whole clusters are lifted, so that a lining, a pocket or a pleat keeps its distance from the other layers.
    """
    positions, smoother = coarse.vertices, LaplacianSmoother(coarse, 0.015)
    labels = np.concatenate([clusters.labels, clusters.labels[faces[:, 0]]])
    for _ in range(_LIFT_ITERATIONS):
        vertices = clusters.upsample_positions(positions)
        distances, normals = body.query_signed_distance(np.vstack([vertices, vertices[faces].mean(axis=1)]))
        depths = np.minimum(CLEARANCE - distances, _MAX_LIFT)
        order = np.argsort(depths)[np.sort(depths) > 0]  # the deepest point of each cluster is assigned last
        lifts = np.zeros_like(positions)
        lifts[labels[order]] = (depths[:, None] * normals)[order]
        positions = positions + 1.3 * smoother(lifts)
    vertices = clusters.upsample_positions(positions)
    for _ in range(_LIFT_ITERATIONS):
        selected = np.flatnonzero(body.query_signed_distance(vertices)[0] < CLEARANCE / 2)
        if not len(selected):
            break
        vertices[selected] = resolve_penetrations(vertices[selected], body)
    return vertices


def _project_to_half_spaces(points: np.ndarray, normals: np.ndarray, plane_offsets: np.ndarray) -> np.ndarray:
    return points + np.maximum(plane_offsets - np.einsum("ni,ni->n", points, normals), 0)[:, None] * normals
