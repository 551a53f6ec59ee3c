"""Estimation of an unrigged humanoid's joints from its frontal silhouette."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import find_contours

from backend.body.character import compute_upright_axes, snap_to_axis
from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_lengths
from backend.geometry.rasterization import rasterize_triangles, to_pixels
from backend.geometry.sampling import sample_oriented_points

_IMAGE_SIZE = 400
_SAMPLE_COUNT = 20_000
# The mannequin's proportions: fractions of the arm's length to the fingertips, and of the crotch height.
_ELBOW, _WRIST = 0.39, 0.73
_ANKLE, _KNEE, _HIP = 0.1, 0.62, 1.13
_REMEDY = "Rig the character, or specify its joints."


def estimate_joints(mesh: Mesh) -> dict[str, np.ndarray]:
    """Return all of `JOINT_NAMES` for a figure with its legs apart and its arms away from its sides.

    Front and back may be swapped; `compute_canonical_frame` resolves that.
    """
    points = sample_oriented_points(mesh, _SAMPLE_COUNT)[0]
    centre = points.mean(axis=0)
    lateral, vertical = _find_body_axes(points - centre)
    views = []
    for up in (vertical, -vertical):
        axes = compute_upright_axes(lateral, up)
        if axes[2, 2] < 0:  # files face +Z by convention
            axes = compute_upright_axes(-lateral, up)
        views.append(
            (
                _FrontView(Mesh((mesh.vertices - centre) @ axes.T, mesh.faces), (points - centre) @ axes.T),
                axes,
            )
        )
    view, axes = max(views, key=lambda pair: pair[0].leg_gap_row_count)
    if view.crotch < 0.08 * view.height:
        raise SurfdError(f"The character's legs cannot be found: there is no gap between them. {_REMEDY}")
    joints = {}
    for side, sign in (("l", 1), ("r", -1)):
        for name, position in (view.estimate_leg_joints(sign) | view.estimate_arm_joints(sign)).items():
            joints[f"{name}_{side}"] = (position + view.origin) @ axes + centre
    return joints


def _find_body_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lateral and vertical axes. A body is thinnest from front to back, and mirror-symmetric."""
    major_axes = np.linalg.eigh(points.T @ points)[1].T[1:]
    tree, subset = KDTree(points), points[::20]
    errors = [tree.query(subset - 2 * np.outer(subset @ axis, axis))[0].mean() for axis in major_axes]
    lateral, vertical = major_axes[np.argsort(errors)]
    return snap_to_axis(lateral), snap_to_axis(vertical)


class _FrontView:
    """The frontal silhouette, with its origin between the soles."""

    def __init__(self, mesh: Mesh, points: np.ndarray) -> None:
        self.origin = np.array([np.median(points[:, 0]), points[:, 1].min(), 0])
        self._points = points - self.origin
        self.height = self._points[:, 1].max()
        self._span = 1.1 * max(self.height, 2 * np.abs(self._points[:, 0]).max())
        pixel_points = to_pixels(
            mesh.vertices - self.origin, np.array([0, self.height / 2]), self._span, _IMAGE_SIZE
        )
        depth = np.full((_IMAGE_SIZE, _IMAGE_SIZE), -np.inf)
        rasterize_triangles(
            pixel_points,
            mesh.faces,
            np.zeros((len(pixel_points), 0)),
            depth,
            np.zeros((_IMAGE_SIZE, _IMAGE_SIZE, 0)),
        )
        self._covered = np.isfinite(depth)
        gaps = self._find_gap_heights()
        self.leg_gap_row_count = int(np.count_nonzero(gaps < 0.45 * self.height))
        self.crotch = float(gaps[gaps < 0.62 * self.height].max(initial=0))

    def estimate_leg_joints(self, sign: int) -> dict[str, np.ndarray]:
        x, y, _ = self._points.T

        def find_section_centre(fraction: float) -> np.ndarray:
            near = (x * sign > 0) & (np.abs(y - fraction * self.crotch) < 0.02 * self.height)
            # Hands may hang beside the thighs.
            return _compute_box_centre(
                self._points[near & (x * sign < 0.16 * self.height + 0.3 * (self.crotch - y))]
            )

        ankle, hip = find_section_centre(1.6 * _ANKLE), find_section_centre(0.95)
        ankle[1], hip[1] = _ANKLE * self.crotch, _HIP * self.crotch
        return {"ankle": ankle, "knee": find_section_centre(_KNEE), "hip": hip}

    def estimate_arm_joints(self, sign: int) -> dict[str, np.ndarray]:
        bridged = ndimage.binary_dilation(self._covered)  # closes the gaps at a doll's joints
        outline = self._to_plane(max(find_contours(bridged, 0.5), key=len)) * (sign, 1)
        x, y = outline.T
        tip = np.where(y > 0.6 * self.crotch, x, -np.inf).argmax()
        foot = np.where(x > 0, y, np.inf).argmin()
        ring, gap = np.roll(outline, -tip, axis=0), (foot - tip) % len(outline)
        flank = min(ring[: gap + 1], ring[gap:], key=len)
        armpit = flank[(flank[:, 1] - 0.7 * flank[:, 0]).argmax()]
        arm_length = compute_lengths(outline[tip] - armpit)
        if arm_length < 0.15 * self.height or armpit[1] < _HIP * self.crotch + 0.1 * self.height:
            raise SurfdError(f"The character's arms cannot be distinguished from its trunk. {_REMEDY}")

        points = self._points * (sign, 1, 1)
        along = (outline[tip] - armpit) / arm_length
        forward, aside = ((points[:, :2] - armpit) @ np.array([along, (-along[1], along[0])]).T).T
        # The wedge under the arm opens towards the hand.
        on_arm = (aside > -0.25 * forward) & (aside < 0.25 * arm_length) & (points[:, 0] > armpit[0])

        def find_section_centre(distance: float) -> np.ndarray:
            return _compute_box_centre(points[on_arm & (np.abs(forward - distance) < 0.04 * arm_length)])

        near, far = find_section_centre(0.15 * arm_length), find_section_centre(0.4 * arm_length)
        slope = (near - far) / max(far[0] - near[0], 0.05 * arm_length)
        shoulder = near + slope * (near[0] - armpit[0])
        start = (shoulder[:2] - armpit) @ along
        elbow, wrist = (
            find_section_centre(start + fraction * (arm_length - start)) for fraction in (_ELBOW, _WRIST)
        )
        joints = {"shoulder": shoulder, "elbow": elbow, "wrist": wrist}
        return {name: position * (sign, 1, 1) for name, position in joints.items()}

    def _find_gap_heights(self) -> np.ndarray:
        """Return the heights of the rows that are covered on both sides and empty at the centre."""
        centre = _IMAGE_SIZE // 2
        is_open = ~self._covered[:, centre - 2 : centre + 2].all(axis=1)
        is_flanked = self._covered[:, :centre].any(axis=1) & self._covered[:, centre:].any(axis=1)
        rows = np.flatnonzero(ndimage.binary_opening(is_open & is_flanked, np.ones(_IMAGE_SIZE // 50)))
        return self._to_plane(np.column_stack([rows, rows]))[:, 1]

    def _to_plane(self, rows_columns: np.ndarray) -> np.ndarray:
        return ((rows_columns[:, ::-1] + 0.5) / _IMAGE_SIZE - 0.5) * (self._span, -self._span) + (
            0,
            self.height / 2,
        )


def _compute_box_centre(points: np.ndarray) -> np.ndarray:
    if not len(points):
        raise SurfdError(f"A part of the character's arm or leg is missing. {_REMEDY}")
    return (points.min(axis=0) + points.max(axis=0)) / 2
