"""Transfer of skin weights from a character to a fitted garment."""

import re

import numpy as np
from scipy import sparse

from backend.body.character import Rig
from backend.body.colliders import BodyCollider
from backend.body.landmarks import CHEST_HEIGHT
from backend.body.measurements import measure_mannequin
from backend.garment.asset import SkinWeights
from backend.garment.regions import find_regions
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, normalize_vectors, smoothstep
from backend.geometry.proximity import compute_barycentric_weights
from backend.geometry.topology import compute_vertex_normals

MAX_INFLUENCES = 4  # the limit of common game engines
# Smoothing radii in metres.
_TIGHT_RADIUS, _SKIRT_RADIUS, _INPAINTING_RADIUS = 0.012, 0.07, 1.0
_MAX_SPINE_X = 0.015  # of a trunk bone's head
_HEAD_BONE = re.compile(r"head|hair|spine\.006", re.IGNORECASE)  # the last is Rigify's


def transfer_skin_weights(
    mesh: Mesh, canonical: Mesh, pins: np.ndarray, skin: BodyCollider, rig: Rig
) -> SkinWeights | None:
    """Return weights copied from the covered skin and inpainted elsewhere, or None if no bone moves that
    skin.

    All inputs, including `rig`, are in the frame of `skin`.
    """
    gaps, faces, closest = skin.closest_point_query(mesh.vertices)
    corners = skin.mesh.faces[faces]
    indices = np.repeat(np.arange(len(corners)), 3), corners.ravel()
    barycentric_weights = compute_barycentric_weights(closest, skin.mesh.vertices[corners]).ravel()
    copied = (
        sparse.csr_array((barycentric_weights, indices), (len(corners), len(skin.mesh.vertices)))
        @ rig.weights
    )
    copied = copied @ _build_head_remapping(rig)
    used = np.flatnonzero(copied.sum(axis=0) > 1e-6)
    if not len(used):
        return None
    copied = copied[:, used].toarray()
    totals = copied.sum(axis=1)

    # The side of a shirt may be closest to the arm, but its normal does not point away from the arm.
    facing = np.einsum("ni,ni->n", normalize_vectors(mesh.vertices - closest), compute_vertex_normals(mesh))
    radii = _TIGHT_RADIUS + 0.5 * gaps
    if not find_regions(canonical).has_legs:
        radii += _SKIRT_RADIUS * smoothstep(
            (measure_mannequin().crotch + 0.1 - canonical.vertices[:, 1]) / 0.15
        )
    radii[(facing < 0.4) | (totals < 1e-3)] = _INPAINTING_RADIUS
    # Pinned cloth follows its weights exactly, so on the shoulders they must equal the skin's.
    radii[(pins > 0.9) & (canonical.vertices[:, 1] > CHEST_HEIGHT) & (totals > 1e-3)] = _TIGHT_RADIUS / 2
    weights = LaplacianSmoother(mesh, radii)(copied / np.maximum(totals, 1e-6)[:, None])

    weights = np.pad(weights, ((0, 0), (0, MAX_INFLUENCES)))
    strongest = np.argsort(-weights, axis=1)[:, : MAX_INFLUENCES + 1]
    kept = np.take_along_axis(weights, strongest, axis=1)
    # Subtracting the largest dropped weight makes a bone fade to zero before another replaces it.
    kept = kept[:, :-1] - kept[:, -1:].clip(0)
    kept[:, 0] += 1e-9
    bones = np.pad(used, (0, MAX_INFLUENCES))[strongest[:, :-1]]
    return SkinWeights(bones, kept.clip(0) / kept.clip(0).sum(axis=1, keepdims=True))


def _build_head_remapping(rig: Rig) -> sparse.csr_array:
    """Return the (bones, bones) map of head bones to the top of the trunk, so shoulders ignore the head."""
    bones = np.arange(len(rig.bones))
    head = np.array([bool(_HEAD_BONE.search(name)) for name in rig.bones])
    (x, y, _), total_weights = rig.heads.T, rig.weights.sum(axis=0)
    skull = np.argmax(total_weights * head)
    trunk = bones[~head & (total_weights > 0) & (np.abs(x) < _MAX_SPINE_X) & (y < y[skull])]
    target_bones = np.where(head, trunk[np.argmax(y[trunk])], bones) if len(trunk) else bones
    return sparse.csr_array((np.ones(len(bones)), (bones, target_bones)), (len(bones), len(bones)))
