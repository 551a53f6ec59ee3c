"""Back-projection and fusion of a directory of depth maps into one cloud."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from backend.errors import SurfdError
from backend.geometry.mesh import compute_lengths
from backend.geometry.sampling import downsample_voxels
from backend.limits import check_point_count

_MILLIMETRES = 1000.0
_VOXEL_PIXELS = 1.5  # pixels, at the first map's median depth
_MAX_BUFFERED_POINTS = 2_000_000  # points that are buffered before they are merged into the cloud


def fuse_depth_maps(directory: Path, depth_scale: float | None) -> np.ndarray:
    """Return (n, 3) points in world space. `depth_scale` is the stored value for a depth of one unit."""
    if depth_scale is not None and not 0 < depth_scale < np.inf:
        raise SurfdError(f"depth_scale must be positive, got {depth_scale}")
    maps = _list_files(_find_child(directory, "depth") or directory, (".png", ".tif", ".tiff", ".npy"))
    if not maps:
        raise SurfdError(f"{directory} holds no depth maps; they must be PNG, TIFF or NPY files.")
    camera, poses = _read_camera(directory), _read_poses(directory, maps)
    fused, counts, buffered, voxel = np.empty((0, 3)), np.empty(0), [], 0.0
    for path, pose in zip(maps, poses, strict=True):
        # Trackers mark a lost frame with a pose that is not finite.
        if np.isfinite(pose).all() and len(
            camera_points := _back_project(_read_depth(path, depth_scale), camera)
        ):
            voxel = voxel or _VOXEL_PIXELS * float(np.median(compute_lengths(camera_points))) / abs(
                camera[0, 0]
            )
            buffered.append(camera_points @ pose[:3, :3].T + pose[:3, 3])
        if buffered and (path == maps[-1] or sum(map(len, buffered)) > _MAX_BUFFERED_POINTS):
            weights = np.append(counts, np.ones(sum(map(len, buffered))))
            fused, counts = downsample_voxels(np.concatenate([fused, *buffered]), voxel, weights)
            check_point_count(len(fused))
            buffered = []
    return fused


def _back_project(depth: np.ndarray, camera: np.ndarray) -> np.ndarray:
    """Return camera-space points. The camera looks along +Z, with +X to the right and +Y down."""
    rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0))
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(camera).T
    return rays * depth[rows, columns, None]


def _read_depth(path: Path, scale: float | None) -> np.ndarray:
    depth = np.squeeze(np.load(path) if path.suffix.lower() == ".npy" else np.asarray(Image.open(path)))
    if depth.ndim != 2 or depth.itemsize < 2:
        raise SurfdError(f"{path} is not a depth map: it must have one channel of 16 bits or more.")
    if depth.dtype.kind == "f":
        return depth / (scale or 1.0)
    return np.where(depth == np.iinfo(np.uint16).max, 0, depth) / (scale or _MILLIMETRES)


def _read_camera(directory: Path) -> np.ndarray:
    path = _find_child(directory, "intrinsics.txt")
    if path is None:
        raise SurfdError(f"{directory} needs intrinsics.txt, with the camera's matrix or fx fy cx cy.")
    values = _read_numbers(path)
    if len(values) == 4:
        values = np.array([values[0], 0, values[2], 0, values[1], values[3], 0, 0, 1])
    if len(values) in (9, 16):
        camera = values.reshape(-1, 3 if len(values) == 9 else 4)[:3, :3]
        if np.array_equal(camera[2], [0, 0, 1]) and abs(np.linalg.det(camera)) > 0:
            return camera
    raise SurfdError(f"{path} must hold the camera's matrix, row by row, or fx fy cx cy.")


def _read_poses(directory: Path, maps: list[Path]) -> np.ndarray:
    """Return (n, 4, 4) camera-to-world matrices."""
    if path := _find_child(directory, "poses.txt"):
        values = _read_numbers(path)
    elif poses := _find_child(directory, "pose") or _find_child(directory, "poses"):
        values = np.concatenate([[], *map(_read_numbers, _list_files(poses, (".txt",)))])
    else:
        raise SurfdError(
            f"{directory} needs poses.txt or a directory named pose, with a 4 x 4 matrix for each map."
        )
    if len(values) != 16 * len(maps):
        raise SurfdError(
            f"{directory} has {len(maps)} depth maps but {len(values) / 16:g} poses of 16 numbers."
        )
    matrices = values.reshape(-1, 4, 4)
    if not np.allclose(matrices[np.isfinite(matrices).all(axis=(1, 2)), 3], [0, 0, 0, 1], atol=1e-4):
        raise SurfdError(f"The poses in {directory} must be written row by row, each ending in 0 0 0 1.")
    return matrices


def _read_numbers(path: Path) -> np.ndarray:
    return np.array(re.sub(r"#.*|[,;\[\]]", " ", path.read_text("utf-8-sig")).split(), np.float64)


def _find_child(directory: Path, name: str) -> Path | None:
    return next((path for path in directory.iterdir() if path.name.lower() == name), None)


def _list_files(directory: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the files sorted by the numbers in their names, so that 10 follows 9."""
    paths = (path for path in directory.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    return sorted(paths, key=lambda path: ([int(run) for run in re.findall(r"\d+", path.stem)], path.name))
