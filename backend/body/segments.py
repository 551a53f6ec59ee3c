"""A body part as a stack of convex cross-sections, which is the shape that cloth rests on."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from backend.errors import SurfdError
from backend.geometry.mesh import compute_lengths

SECTOR_COUNT = 24
_ANGLES = np.arange(SECTOR_COUNT) * 2 * np.pi / SECTOR_COUNT
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_MAX_DISTANCE_RATIO = 1.3  # skin up to this multiple of the first hit's distance, such as a belt, is included
_MIN_RADIUS = 0.004


class BodySegment(NamedTuple):
    """Slice k of one body's segment corresponds to slice k of another's."""

    origin: np.ndarray
    axes: np.ndarray  # rows: two across, one along
    levels: np.ndarray  # (slices,) ascending along the third axis
    centres: np.ndarray  # (slices, 2)
    radii: np.ndarray  # (slices, SECTOR_COUNT)

    def to_local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.axes.T


def sample_cross_sections(
    points: np.ndarray, normals: np.ndarray, levels: np.ndarray, ray_origins: np.ndarray
) -> np.ndarray:
    """Return (slices, SECTOR_COUNT, 2): the first skin outward from each slice's ray origin, or NaN.

    `points` and `normals` are in the segment's frame. Surfaces farther out, such as a cape, are ignored.
    """
    steps = np.gradient(levels)
    bounds = np.append(levels - steps / 2, levels[-1] + steps[-1] / 2)
    slices = np.searchsorted(np.maximum.accumulate(bounds), points[:, 2]) - 1
    offsets = points[:, :2] - ray_origins[slices.clip(0, len(levels) - 1)]
    is_visible = (slices >= 0) & (slices < len(levels)) & (np.einsum("ni,ni->n", offsets, normals[:, :2]) > 0)
    offsets, slices = offsets[is_visible], slices[is_visible]
    cells = slices * SECTOR_COUNT + _compute_sectors(offsets).round().astype(int) % SECTOR_COUNT
    distances, nearest = compute_lengths(offsets), np.full(len(levels) * SECTOR_COUNT, np.inf)
    np.minimum.at(nearest, cells, distances)
    order = np.argsort(-distances)
    order = order[(distances < _MAX_DISTANCE_RATIO * nearest[cells])[order]]
    filled, farthest = np.unique(cells[order], return_index=True)
    sections = np.full((len(nearest), 2), np.nan)
    sections[filled] = points[is_visible][order[farthest], :2]
    return sections.reshape(-1, SECTOR_COUNT, 2)


def fit_convex_sections(
    name: str,
    origin: np.ndarray,
    axes: np.ndarray,
    levels: np.ndarray,
    sections: np.ndarray,
    hanging_slice: int = 0,
) -> BodySegment:
    """Return the convex hulls of `sections` (slices, n, 2). Slices with too few points are interpolated.

    Each slice below the index `hanging_slice` also encloses those above it, up to that index.
    """
    known = np.flatnonzero(np.isfinite(sections[..., 0]).sum(axis=1) >= SECTOR_COUNT // 3)
    if not len(known):
        raise SurfdError(f"The character has no skin around its {name}. Check its meshes and its joints.")
    support_distances = np.nanmax(sections[known] @ _DIRECTIONS.T, axis=1)
    support_distances = np.column_stack(
        [np.interp(np.arange(len(levels)), known, column) for column in support_distances.T]
    )
    support_distances[hanging_slice::-1] = np.maximum.accumulate(support_distances[hanging_slice::-1])
    # Cloth bridges grooves, such as the joints of a doll.
    support_distances = ndimage.grey_closing(support_distances, (3, 1), mode="nearest")
    support_distances = ndimage.gaussian_filter1d(support_distances, 0.8, axis=0, mode="nearest")
    centres = support_distances @ _DIRECTIONS * 2 / SECTOR_COUNT
    support_distances = np.maximum(support_distances - centres @ _DIRECTIONS.T, _MIN_RADIUS)
    radii = (support_distances[:, None] / np.maximum(_DIRECTIONS @ _DIRECTIONS.T, 1e-6)).min(axis=2)
    return BodySegment(origin, axes, levels, centres, radii)


def map_between_segments(
    points: np.ndarray, source: BodySegment, target: BodySegment, ease: np.ndarray
) -> np.ndarray:
    """Return (2, n, 3): `points` mapped by length only, and also by girth with their gap preserved."""
    to_local = source.to_local(points)
    slices = np.interp(to_local[:, 2], source.levels, np.arange(len(source.levels)))
    overshoot = to_local[:, 2] - _interpolate_slices(source.levels, slices)
    offsets = to_local[:, :2] - _interpolate_slices(source.centres, slices)
    radii = _interpolate_radii(source, slices, offsets)
    gaps = compute_lengths(offsets) - radii

    scaled_offsets = offsets * _interpolate_slices(
        _compute_extents(target) / _compute_extents(source), slices
    )
    new_radii = _interpolate_radii(target, slices, scaled_offsets)
    distances = np.where(gaps > 0, new_radii + gaps, new_radii * (1 + gaps / radii)) + ease
    fitted = (
        _interpolate_slices(target.centres, slices)
        + scaled_offsets * (distances / (compute_lengths(scaled_offsets) + 1e-12))[:, None]
    )

    # The length-only mapping scales by the mean girth, so that folds scale with the body.
    girth_ratio = (_compute_extents(target).mean(axis=0) + 0.1) / (
        _compute_extents(source).mean(axis=0) + 0.1
    )
    length_only = target.centres.mean(axis=0) + (to_local[:, :2] - source.centres.mean(axis=0)) * girth_ratio
    levels = _interpolate_slices(target.levels, slices) + overshoot
    return (
        np.array([np.column_stack([across, levels]) for across in (length_only, fitted)]) @ target.axes
        + target.origin
    )


def _compute_extents(segment: BodySegment) -> np.ndarray:
    quarter = SECTOR_COUNT // 4
    return segment.radii[:, [0, quarter]] + segment.radii[:, [2 * quarter, 3 * quarter]]


def _compute_sectors(offsets: np.ndarray) -> np.ndarray:
    return np.arctan2(offsets[:, 1], offsets[:, 0]) / (2 * np.pi) * SECTOR_COUNT % SECTOR_COUNT


def _interpolate_radii(segment: BodySegment, slices: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return ndimage.map_coordinates(
        segment.radii, [slices, _compute_sectors(offsets)], order=1, mode="grid-wrap"
    )


def _interpolate_slices(values: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return np.apply_along_axis(lambda row: np.interp(slices, np.arange(len(row)), row), 0, values)
