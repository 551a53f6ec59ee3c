"""Points of a character's skin that correspond to points of the mannequin's."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from backend.body.colliders import BodyCollider
from backend.body.mannequin import load_mannequin
from backend.body.measurements import BodyMeasurements, measure_mannequin
from backend.body.segments import SECTOR_COUNT, BodySegment
from backend.geometry.proximity import ClosestPointQuery, build_closest_point_matrix

_SECTORS = np.arange(0, SECTOR_COUNT, SECTOR_COUNT // 8)


class Correspondence(NamedTuple):
    interpolation: sparse.csr_array  # from the character's vertices, in any pose; three entries in each row
    points: np.ndarray  # (k, 3) on the mannequin
    is_trunk: np.ndarray  # (k,)


def find_correspondence(skin: BodyCollider, measurements: BodyMeasurements) -> Correspondence:
    """Return the pairs of points that retargeting maps to each other, for the mannequin of the same build."""
    mannequin, own, points, is_trunk = measure_mannequin(measurements.build), [], [], []
    for name, segment in mannequin.segments.items():
        # Below the crotch, the trunk's slices enclose both legs and are not on the skin.
        slices = np.flatnonzero(segment.levels > (mannequin.crotch if name == "trunk" else -np.inf))
        own.append(_list_slice_points(measurements.segments[name], slices))
        points.append(_list_slice_points(segment, slices))
        is_trunk.append(np.full(len(points[-1]), name == "trunk"))
    interpolation = build_closest_point_matrix(skin.mesh, np.vstack(own))[0]
    projections = ClosestPointQuery(*load_mannequin(measurements.build).mesh)(np.vstack(points))[2]
    return Correspondence(interpolation, projections, np.concatenate(is_trunk))


def _list_slice_points(segment: BodySegment, slices: np.ndarray) -> np.ndarray:
    directions = np.exp(2j * np.pi * _SECTORS / SECTOR_COUNT)
    across = segment.centres[slices] @ np.array([[1], [1j]]) + segment.radii[slices][:, _SECTORS] * directions
    levels = np.broadcast_to(segment.levels[slices, None], across.shape)
    return segment.origin + np.stack([across.real, across.imag, levels], axis=2).reshape(-1, 3) @ segment.axes
