"""The cloth solver: small-step XPBD with one iteration per step (Macklin et al. 2019), in float32 metres."""

from typing import NamedTuple

import numpy as np
from numba import float32, njit

from backend.simulation.constraints import Sheet
from backend.simulation.simd import (
    compute_dot,
    compute_maximum,
    create_vector,
    load_vector,
    pad_rows,
    store_vector,
    unpad_rows,
)

NO_CONTACT = -1e9  # the offset of a plane that constrains nothing


class Guides(NamedTuple):
    """Positions that the n vertices are pulled to, such as those that skinning gives them."""

    targets: np.ndarray  # (n, 3) before the first step
    motions: np.ndarray  # (n, 3) per step
    pins: np.ndarray  # (n, 3) the fraction of the distance to the target that a step removes, on each axis
    radii: np.ndarray  # (n,) the distance from the target beyond which a vertex is pulled back


class Contacts(NamedTuple):
    # (k, n, 7): unit normal, offset before the first step, and motion per step. Later planes take precedence.
    planes: np.ndarray
    pairs: np.ndarray  # (p, 2) vertices that repel each other
    separations: np.ndarray  # (p,)


class StepSettings(NamedTuple):
    """Lengths are per step, not per second."""

    step_count: int
    acceleration: tuple[float, float, float]
    damping: float  # the fraction of its motion relative to the guide that a vertex loses
    friction: float
    max_motion: float  # relative to the guide
    max_push: float  # out of a plane
    radius_stiffness: float = 0.0  # the fraction of the distance beyond `Guides.radii` that a step removes
    pair_stiffness: float = 0.2  # the fraction of a pair's overlap that every second step removes
    # With these limits, snagged cloth slips instead of stretching.
    max_friction: float = 1.0  # the motion that one plane's friction removes
    max_guide_extension: float = 1.0  # a guide's pull does not grow beyond this length


@njit(cache=True, nogil=True)
def advance_cloth(
    positions: np.ndarray,
    motions: np.ndarray,
    sheet: Sheet,
    guides: Guides,
    contacts: Contacts,
    settings: StepSettings,
) -> None:
    """Advance `positions` (n, 3) and their `motions` per step, in place."""
    x, v, predicted = pad_rows(positions), pad_rows(motions), pad_rows(positions)
    targets, target_motions, pins = pad_rows(guides.targets), pad_rows(guides.motions), pad_rows(guides.pins)
    for step in range(settings.step_count):
        _predict_positions(x, v, target_motions, sheet, settings, predicted)
        _solve_springs(predicted, sheet.edges, sheet.springs)
        if step % 2 == 0:
            _separate_pairs(predicted, contacts.pairs, contacts.separations, float32(settings.pair_stiffness))
        _apply_guides(predicted, targets, target_motions, pins, guides.radii, float32(step + 1), settings)
        _apply_contacts(predicted, x, v, target_motions, contacts.planes, float32(step + 1), settings)
    unpad_rows(x, positions)
    unpad_rows(v, motions)


@njit(cache=True, fastmath=True)
def _predict_positions(
    x: np.ndarray,
    motions: np.ndarray,
    target_motions: np.ndarray,
    sheet: Sheet,
    settings: StepSettings,
    predicted: np.ndarray,
) -> None:
    row_starts, columns, values = sheet.bending_starts, sheet.bending_columns, sheet.bending_values
    (ax, ay, az), damping = settings.acceleration, float32(settings.damping)
    gravity = create_vector(ax, ay, az)
    for i in range(np.uint32(len(x))):
        bending = create_vector(0, 0, 0)
        for entry in range(row_starts[i], row_starts[i + 1]):
            bending = bending + values[entry] * load_vector(x, columns[entry])
        motion = load_vector(motions, i)
        motion = motion + damping * (load_vector(target_motions, i) - motion) + gravity
        store_vector(predicted, i, load_vector(x, i) + (motion - bending))


@njit(cache=True, fastmath=True, error_model="numpy")
def _solve_springs(x: np.ndarray, edges: np.ndarray, springs: np.ndarray) -> None:
    for edge in range(np.uint32(len(edges))):
        i, j = edges[edge, 0], edges[edge, 1]
        offset = load_vector(x, j) - load_vector(x, i)
        strain = float32(1) - springs[edge, 0] / np.sqrt(compute_dot(offset, offset) + float32(1e-12))
        move_pair(x, i, j, max(springs[edge, 1] * strain, springs[edge, 2] * strain))


@njit(cache=True, fastmath=True, error_model="numpy")
def _separate_pairs(x: np.ndarray, pairs: np.ndarray, separations: np.ndarray, stiffness: np.float32) -> None:
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        offset = load_vector(x, j) - load_vector(x, i)
        squared = compute_dot(offset, offset)
        if squared < separations[pair] ** 2:
            move_pair(x, i, j, 0.5 * stiffness * (1 - separations[pair] / np.sqrt(squared + 1e-12)))


@njit(cache=True, fastmath=True, forceinline=True)
def move_pair(x: np.ndarray, i: int, j: int, fraction: float) -> None:
    """Move rows `i` and `j` of `x` (n, 4) towards each other, each by `fraction` of their distance."""
    first, second = load_vector(x, i), load_vector(x, j)
    shift = fraction * (second - first)
    store_vector(x, i, first + shift)
    store_vector(x, j, second - shift)


@njit(cache=True, fastmath=True, error_model="numpy")
def _apply_guides(
    x: np.ndarray,
    targets: np.ndarray,
    motions: np.ndarray,
    pins: np.ndarray,
    radii: np.ndarray,
    step: np.float32,
    settings: StepSettings,
) -> None:
    stiffness, max_extension = float32(settings.radius_stiffness), float32(settings.max_guide_extension)
    for i in range(np.uint32(len(x))):
        offset = load_vector(targets, i) + step * load_vector(motions, i) - load_vector(x, i)
        distance = np.sqrt(compute_dot(offset, offset) + float32(1e-20))
        fractions = min(max_extension / distance, float32(1)) * load_vector(pins, i)
        fractions = compute_maximum(fractions, stiffness * min(distance - radii[i], max_extension) / distance)
        store_vector(x, i, load_vector(x, i) + fractions * offset)


@njit(cache=True, fastmath=True, error_model="numpy")
def _apply_contacts(
    predicted: np.ndarray,
    x: np.ndarray,
    motions: np.ndarray,
    target_motions: np.ndarray,
    planes: np.ndarray,
    step: np.float32,
    settings: StepSettings,
) -> None:
    """Move `x` to `predicted`, outside the `planes` and within the speed limit, and store that motion."""
    friction, max_friction = float32(settings.friction), float32(settings.max_friction)
    max_motion, max_push = float32(settings.max_motion), float32(settings.max_push)
    for i in range(np.uint32(len(x))):
        position = load_vector(x, i)
        motion = load_vector(predicted, i) - position
        for k in range(len(planes)):
            if planes[k, i, 3] < NO_CONTACT / 2:
                continue
            normal = create_vector(planes[k, i, 0], planes[k, i, 1], planes[k, i, 2])
            plane_motion = create_vector(planes[k, i, 4], planes[k, i, 5], planes[k, i, 6])
            depth = planes[k, i, 3] + compute_dot(normal, step * plane_motion - position - motion)
            if depth > 0:
                speed = compute_dot(motion - plane_motion, normal)
                # A deep vertex leaves at a limited speed, so that its recovery adds little energy.
                push = min(depth, max(max_push - speed, float32(0)))
                slip = motion - plane_motion - speed * normal
                resistance = min(friction * push, max_friction)
                grip = min(resistance / np.sqrt(compute_dot(slip, slip) + float32(1e-20)), float32(1))
                motion = motion + push * normal - grip * slip
        relative = motion - load_vector(target_motions, i)
        squared = compute_dot(relative, relative)
        if squared > max_motion * max_motion:
            motion = motion - (float32(1) - max_motion / np.sqrt(squared)) * relative
        store_vector(motions, i, motion)
        store_vector(x, i, position + motion)
