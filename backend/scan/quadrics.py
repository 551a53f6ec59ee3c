"""Local quadric fits whose radius adapts to the noise, and their consistent orientation."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

import numpy as np
from scipy.spatial import KDTree

from backend.geometry.mesh import compute_lengths, normalize_vectors
from backend.geometry.orientation import solve_consistent_signs
from backend.scan.preprocessing import (
    compute_principal_axes,
    compute_spacings,
    find_nearest_neighbours,
    map_in_chunks,
)

PATCH = np.dtype(
    [
        ("point", "f4", 3),  # of the cloud
        ("centre", "f4", 3),  # on the fitted surface
        ("normal", "f4", 3),
        ("hessian", "f4", (3, 3)),  # the signed offset at d from the centre is d·(normal + hessian d / 2)
        ("radius", "f4"),  # of the neighbourhood
        ("spacing", "f4"),  # between patches
        ("residual", "f4"),  # leave-one-out error, in radii
        ("standard_error", "f4"),  # of the fitted surface, in radii
        ("linear", "?"),  # the neighbours lie along one line, as a laser leaves them
    ]
)

_SIZES = (14, 26, 44, 80, 150, 300, 600)  # neighbours
_MAX_NEIGHBOURHOOD_FRACTION = (
    0.02  # of the cloud; folds below this scale resemble noise and would be flattened
)
_OVERLAP_RANGE = (
    32,
    150,
)  # range of patches per neighbourhood, so that wide fits cost no more than narrow ones
_NEIGHBOUR_BUDGET = 2_000_000  # total neighbours; small clouds use the surplus for more overlap

_FALL_OFF = 2.2  # of the weights, per squared radius
_CURVATURE_PENALTY = np.diag([0, 0, 0, 1, 2, 1])
_STIFFNESS, _RESIDUAL_STIFFNESS = 1e-4, 1.2  # curvature penalty: constant, and per squared residual
_ROBUST_SCALE = 3.0  # in residuals; a point at this error has half its weight
_CLOSEST_COUNT, _MAX_SPACING_RATIO = (
    8,
    1.5,
)  # a patch's spacing is capped at this multiple of that of its closest points
_MIN_WIDTH_RATIO = 0.25  # width over length

_PROBE_COUNT = 2  # per neighbourhood, where two sizes are compared
_MIN_PROBE_COUNT, _VOTE_NEIGHBOUR_COUNT = 3, 32
_MAX_NORMAL_CHANGE = 1.65  # in standard errors; a wider fit whose normal turns farther is blurring the shape
_MAX_FIRST_NORMAL_CHANGE = 2.8  # the narrowest fits suit only clean scans
_NOISY_RESIDUAL, _THRESHOLD_SLOPE = 0.08, 20  # above this residual, noise harms a fit more than blurring does
_MAX_RESIDUAL = 0.13  # of a neighbourhood that is no wider than the noise
_LAST_RESIDUAL_FACTOR = 0.65  # the largest neighbourhoods average a thick layer well enough
_MAX_LINEAR_FRACTION = 0.25

_ORIENTATION_NEIGHBOUR_COUNT = 14
_MIN_CHORD_LENGTH = 0.3  # in spacings; the direction of a shorter chord is mostly noise
_RELIABLE_RESIDUAL = 0.04
_NOISE_QUANTILE = 0.3  # of the residuals, up to which they are attributed to noise
_PROPAGATION_ITERATIONS = 12
_INERTIA = 0.3


def fit_patches(points: np.ndarray, rng: np.random.Generator, report: Callable[[float], None]) -> np.ndarray:
    """Return `PATCH` records. A neighbourhood grows as long as that only averages out noise."""
    tree = KDTree(points)
    priorities = rng.random(len(points))
    sizes = [size for size in _SIZES if size <= max(len(points) * _MAX_NEIGHBOURHOOD_FRACTION, _SIZES[1])]
    overlap = np.clip(_NEIGHBOUR_BUDGET / len(points), *_OVERLAP_RANGE)
    indices = np.arange(len(points))
    fitted_groups = []
    for index, (size, wider) in enumerate(zip_longest(sizes, sizes[1:])):
        report(1 - 0.5**index)
        indices = indices[priorities[indices] < overlap / size]
        probes = points[indices[priorities[indices] < _PROBE_COUNT / size]]
        grows = np.zeros(len(indices), bool)
        if wider and len(probes) >= _MIN_PROBE_COUNT:
            narrow, wide = _fit_in_chunks(tree, size, probes), _fit_in_chunks(tree, wider, probes)
            grows = _should_grow(narrow, wide, points[indices], size)
        fitted_groups.append(_fit_in_chunks(tree, size, points[indices[~grows]]))
        fitted_groups[-1]["spacing"] *= np.sqrt(max(size / overlap, 1))
        # The error of wide fits is mostly noise, which training would only reproduce.
        fitted_groups[-1]["standard_error"] *= (sizes[0] / size) ** 2
        indices = indices[grows]
    return np.concatenate(fitted_groups)


def _should_grow(narrow: np.ndarray, wide: np.ndarray, points: np.ndarray, size: int) -> np.ndarray:
    """Return whether each of `points` needs a wider fit, by the vote of many probes, since one is too
    noisy.
    """
    normal_changes = compute_lengths(np.cross(narrow["normal"], wide["normal"])) / (
        narrow["standard_error"] + 1e-6
    )
    limit = _MAX_FIRST_NORMAL_CHANGE if size == _SIZES[0] else _MAX_NORMAL_CHANGE
    residuals = narrow["residual"] * (_LAST_RESIDUAL_FACTOR if size == _SIZES[-2] else 1)
    evidence = np.column_stack([np.log(normal_changes.clip(0.5, 20)), residuals, narrow["linear"]])
    tree = KDTree(narrow["centre"])

    def vote_on_growth(chunk: np.ndarray) -> np.ndarray:
        normal_change, residual, linear = (
            evidence[find_nearest_neighbours(tree, chunk, _VOTE_NEIGHBOUR_COUNT)[1]].mean(axis=1).T
        )
        allowed = np.log(limit + _THRESHOLD_SLOPE * (residual - _NOISY_RESIDUAL).clip(0))
        return (normal_change < allowed) | (residual > _MAX_RESIDUAL) | (linear > _MAX_LINEAR_FRACTION)

    return map_in_chunks(vote_on_growth, points, _VOTE_NEIGHBOUR_COUNT)


def _fit_in_chunks(tree: KDTree, size: int, positions: np.ndarray) -> np.ndarray:
    return map_in_chunks(partial(_fit_quadrics, tree, size), positions, size)


def _fit_quadrics(tree: KDTree, size: int, positions: np.ndarray) -> np.ndarray:
    distances, neighbours = find_nearest_neighbours(tree, positions, size)
    radii = distances[:, -1]
    offsets = (tree.data[neighbours] - positions[:, None]) / radii[:, None, None]
    distance_weights = np.exp(-_FALL_OFF * (distances / radii[:, None]) ** 2)
    deviations, axes = compute_principal_axes(offsets, distance_weights)
    z, x, y = (offsets @ axes).transpose(2, 0, 1)
    terms = np.stack([np.ones_like(x), x, y, x * x / 2, x * y, y * y / 2], axis=1)
    coefficients, residuals, weights = _solve_robust_regression(terms, z, distance_weights)

    patches = np.zeros(len(positions), PATCH)
    up, tangents = axes[..., 0], axes[..., 1:]
    slopes = up - (tangents @ coefficients[:, 1:3, None])[..., 0]
    steepness = compute_lengths(slopes)
    patches["point"] = positions
    patches["centre"] = positions + up * coefficients[:, :1] * radii[:, None]
    patches["normal"] = slopes / steepness[:, None]
    patches["hessian"] = (
        -tangents @ coefficients[:, [[3, 4], [4, 5]]] @ tangents.mT / (radii * steepness)[:, None, None]
    )
    patches["radius"] = radii
    # A wide neighbourhood can span the empty space around a small object, which overstates its spacing.
    patches["spacing"] = np.minimum(
        compute_spacings(distances), _MAX_SPACING_RATIO * compute_spacings(distances[:, :_CLOSEST_COUNT])
    )
    patches["residual"] = residuals
    patches["standard_error"] = residuals / np.sqrt(weights.sum(axis=1))
    patches["linear"] = deviations[:, 1] < _MIN_WIDTH_RATIO * deviations[:, 2]
    return patches


def _solve_robust_regression(
    terms: np.ndarray, z: np.ndarray, distance_weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Solve robust least squares on `terms` (n, 6, k). Return coefficients, leave-one-out residuals and
    weights.
    """
    weights, residuals = distance_weights, np.zeros(len(z))
    for _ in range(2):
        stiffness = (
            1e-6 * np.eye(6)
            + _CURVATURE_PENALTY * (_STIFFNESS + _RESIDUAL_STIFFNESS * residuals**2)[:, None, None]
        )
        weighted = terms * weights[:, None]
        solver = np.linalg.inv(weighted @ terms.mT + stiffness) @ weighted
        coefficients = (solver @ z[..., None])[..., 0]
        leverages = np.einsum("nik,nik->nk", solver, terms)
        errors = np.abs(z - (coefficients[:, None] @ terms)[:, 0]) / (1 - leverages).clip(0.05)
        residuals = np.average(errors, axis=1, weights=weights)
        weights = distance_weights / (1 + (errors / (_ROBUST_SCALE * residuals[:, None] + 1e-9)) ** 2)
    return coefficients, residuals, weights


def orient_patches(patches: np.ndarray) -> np.ndarray:
    """Return `patches` oriented consistently, as far as the surface is orientable.

    Along an arc, a normal turns into its reflection in the plane that bisects the chord. That relates two
    patches even across a fold or a thin limb, where their normals point in opposite directions.
    """
    tree = KDTree(patches["centre"])
    indices = np.arange(len(patches))
    neighbours = map_in_chunks(
        lambda chunk: find_nearest_neighbours(tree, chunk, _ORIENTATION_NEIGHBOUR_COUNT + 1)[1][:, 1:],
        tree.data,
        _ORIENTATION_NEIGHBOUR_COUNT,
    )
    votes = map_in_chunks(
        lambda chunk: _compute_orientation_votes(patches[chunk, None], patches[neighbours[chunk]]),
        indices,
        _ORIENTATION_NEIGHBOUR_COUNT,
    )
    signs = solve_consistent_signs(
        len(indices), indices.repeat(neighbours.shape[1]), neighbours.ravel(), votes.ravel()
    )
    patches = patches.copy()
    patches["normal"] *= signs[:, None]
    patches["hessian"] *= signs[:, None, None]
    _repair_narrow_folds(patches, neighbours)
    return patches


def _compute_orientation_votes(patch: np.ndarray, other: np.ndarray) -> np.ndarray:
    chords = (other["centre"] - patch["centre"]) / patch["spacing"][..., None]
    agreement = np.vecdot(patch["normal"], _reflect_normals(other["normal"], chords))
    return (
        agreement
        * np.exp(-np.vecdot(chords, chords) / 4)
        / (_RELIABLE_RESIDUAL + patch["residual"] + other["residual"])
    )


def _reflect_normals(normals: np.ndarray, chords: np.ndarray) -> np.ndarray:
    return (
        normals
        - 2
        * (np.vecdot(normals, chords) / (np.vecdot(chords, chords) + _MIN_CHORD_LENGTH**2))[..., None]
        * chords
    )


def _repair_narrow_folds(patches: np.ndarray, neighbours: np.ndarray) -> None:
    """Replace, in place, fits of folds as narrow as the point spacing with planes through their points."""
    residuals, radii = patches["residual"][:, None], patches["radius"][:, None]
    noise = np.maximum(
        np.quantile(residuals, _NOISE_QUANTILE), np.quantile(residuals * radii, _NOISE_QUANTILE) / radii
    )
    confidence = 1 / (1 + (residuals / np.maximum(_RELIABLE_RESIDUAL, 2 * noise)) ** 4)
    uncertain = np.flatnonzero(confidence < 0.9)
    patches["centre"] += (1 - confidence) * (patches["point"] - patches["centre"])
    patches["hessian"] *= confidence[..., None]
    neighbours, fitted, normals = (
        neighbours[uncertain],
        confidence * patches["normal"],
        confidence * patches["normal"],
    )
    chords = (patches["centre"][neighbours] - patches["centre"][uncertain, None]) / patches["spacing"][
        uncertain, None, None
    ]
    weights = (np.vecdot(chords, chords) + _MIN_CHORD_LENGTH**2)[:, None] ** -1.5
    weights /= weights.sum(axis=2, keepdims=True)
    for fraction in np.arange(1, _PROPAGATION_ITERATIONS + 1) / _PROPAGATION_ITERATIONS:
        propagated = normalize_vectors(
            (weights @ _reflect_normals(normals[neighbours], chords))[:, 0] + _INERTIA * normals[uncertain]
        )
        # Uncertain normals start with a low weight, so that directions propagate from the reliable fits.
        normals[uncertain] = normalize_vectors(
            fitted[uncertain] + (1 - confidence[uncertain]) * propagated
        ) * (confidence[uncertain] + fraction).clip(0, 1)
    patches["normal"] = normalize_vectors(normals)
