"""A glTF character's vertices along one of its animations."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from backend.errors import SurfdError
from backend.geometry.mesh import transform_points
from backend.io.gltf_character import get_morph_weights, read_body_parts, read_gltf_character
from backend.io.gltf_document import GLTF_SUFFIXES, GltfDocument, open_gltf
from backend.io.size_checks import check_face_limit
from backend.limits import MAX_CHARACTER_TRIANGLES


class Animation:
    def __init__(self, document: GltfDocument, name: str | None) -> None:
        names = [each.name or str(index) for index, each in enumerate(document.gltf.animations)]
        if not names:
            raise SurfdError("The character's file holds no animation.")
        matches = [each for each in names if each == name] or [
            each for each in names if each.lower() == (name or "").lower()
        ]
        if not matches and (name or len(names) > 1):
            problem = f"There is no animation {name!r}" if name else "The character has several animations"
            raise SurfdError(f"{problem}; choose from {', '.join(names)}.")
        self.name = (matches or names)[0]
        self.document, self.character = document, read_gltf_character(document)
        self._parts = read_body_parts(document)[0]
        animation = document.gltf.animations[names.index(self.name)]
        self._curves: dict[tuple[int, str], Callable[[float], np.ndarray]] = {}
        self.channels: list[tuple[int, str, np.ndarray, np.ndarray, str]] = []  # as the file stores them
        self.start_time, end_time = np.inf, 0.0
        for channel in animation.channels:
            sampler, path = animation.samplers[channel.sampler], channel.target.path
            times = document.read_accessor(sampler.input)[:, 0].astype(np.float64)
            outputs = document.read_accessor(sampler.output)
            self.channels.append((channel.target.node, path, times, outputs, sampler.interpolation))
            values = outputs.reshape(len(times), -1)
            self._curves[channel.target.node, path] = _build_curve(times, values, sampler.interpolation, path)
            self.start_time, end_time = min(self.start_time, times[0]), max(end_time, times[-1])
        self.duration = float(end_time - self.start_time)

    def count_frames(self, fps: float) -> int:
        return round(self.duration * fps) + 1

    def get_time(self, seconds: float) -> float:
        """Return the time within the animation, which repeats after its end."""
        return seconds % self.duration if seconds > self.duration + 1e-4 > 1e-4 else seconds

    def compute_vertices(self, seconds: float) -> np.ndarray:
        """Return the vertices of `character.mesh`, `seconds` after the animation's start."""
        pose = {target: curve(self.start_time + seconds) for target, curve in self._curves.items()}
        matrices, posed = self.document.compute_world_matrices(pose), []
        for part in self._parts:
            points = part.points
            morph_weights = pose.get((part.node, "weights"), get_morph_weights(self.document, part.node))
            for weight, offsets in zip(morph_weights, part.morph_targets, strict=False):
                points = points + weight * offsets if weight else points
            if part.bind_matrices:
                transforms = np.zeros((part.weights.shape[1], 3, 4))
                for joint, bind_matrix in part.bind_matrices.items():
                    transforms[joint] = matrices[joint][:3] @ bind_matrix
                blended = (part.weights @ transforms.reshape(-1, 12)).reshape(-1, 3, 4)
                posed.append(np.einsum("nij,nj->ni", blended[..., :3], points) + blended[..., 3])
            else:
                posed.append(transform_points(points, matrices[part.node]))
        return np.concatenate(posed)


def read_animation(path: Path | str, name: str | None = None) -> Animation:
    """Read the animation `name`, which may be omitted if the file holds only one."""
    if not (path := Path(path)).is_file():
        raise SurfdError(f"There is no file {path}.")
    if path.suffix.lower() not in GLTF_SUFFIXES:
        raise SurfdError(f"Cannot read an animation from {path}: export it as GLB.")
    check_face_limit(path, MAX_CHARACTER_TRIANGLES)
    with open_gltf(path) as document:
        return Animation(document, name)


def _build_curve(
    times: np.ndarray, values: np.ndarray, interpolation: str, path: str
) -> Callable[[float], np.ndarray]:
    if interpolation == "CUBICSPLINE":
        incoming, values, outgoing = np.split(values, 3, axis=1)
        if len(times) > 1:
            return partial(_evaluate_spline, times, values, incoming, outgoing)
    if path == "rotation":  # each quaternion takes the sign that is nearer to its predecessor
        signs = np.cumprod(np.where((values * np.roll(values, 1, axis=0)).sum(axis=1) < 0, -1, 1))
        values = values * signs[:, None]
    return partial(_interpolate_keys, times, values, interpolation == "STEP")


def _interpolate_keys(times: np.ndarray, values: np.ndarray, is_step: bool, time: float) -> np.ndarray:
    index = max(int(times.searchsorted(time + 1e-6, "right")) - 1, 0)
    if is_step or index == len(times) - 1 or time <= times[0]:
        return values[index]
    return values[index] + (time - times[index]) / (times[index + 1] - times[index]) * (
        values[index + 1] - values[index]
    )


def _evaluate_spline(
    times: np.ndarray, values: np.ndarray, incoming: np.ndarray, outgoing: np.ndarray, time: float
) -> np.ndarray:
    index = int(np.clip(times.searchsorted(time) - 1, 0, len(times) - 2))
    span = slice(index, index + 2)
    spline = CubicHermiteSpline(times[span], values[span], [outgoing[index], incoming[index + 1]])
    return spline(np.clip(time, times[0], times[-1]))
