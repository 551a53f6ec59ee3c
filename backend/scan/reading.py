"""Reading of point cloud files."""

import io
import re
from collections.abc import Callable
from pathlib import Path

import laspy
import numpy as np
from plyfile import PlyData
from pypcd4 import PointCloud

from backend.errors import SurfdError, summarize_error
from backend.geometry.mesh import Mesh
from backend.io.depth_maps import fuse_depth_maps
from backend.io.meshes import MESH_SUFFIXES, read_shape
from backend.io.point_tables import COLOUR_NAMES, read_point_table
from backend.io.size_checks import check_point_limit
from backend.limits import check_point_count


def read_cloud(path: Path | str, depth_scale: float | None = None) -> np.ndarray:
    """Return (n, 3) float64 points in the file's order, NaNs included. A directory holds depth maps."""
    return read_coloured_cloud(path, depth_scale)[0]


def read_coloured_cloud(
    path: Path | str, depth_scale: float | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the points of `read_cloud`, and their (n, 3) sRGB colours in [0, 1] if the file has any."""
    path = Path(path)
    if not path.exists():
        raise SurfdError(f"There is no file or directory {path}.")
    reader = _READERS.get(path.suffix.lower())
    try:
        if path.is_dir():
            return fuse_depth_maps(path, depth_scale), None
        if reader is None:
            raise SurfdError(f"Cannot read {path}: a cloud's name must end in one of {', '.join(_READERS)}.")
        check_point_limit(path)
        check_point_count(len(rows := reader(path)))
        return np.array(rows[:, :3], np.float64), _normalize_colours(rows[:, 3:])
    except SurfdError:
        raise
    except Exception as error:  # each library's parser fails in its own way
        raise SurfdError(f"Cannot read {path} as a point cloud: {summarize_error(error)}.") from error


def read_mesh_or_cloud(path: Path) -> Mesh | np.ndarray:
    """Return the mesh in `path`, or its finite points if it has no faces."""
    is_cloud = path.suffix.lower() in _READERS.keys() - MESH_SUFFIXES
    shape = read_cloud(path) if is_cloud else read_shape(path)
    return shape if isinstance(shape, Mesh) else shape[np.isfinite(shape).all(axis=1)]


def _normalize_colours(values: np.ndarray) -> np.ndarray | None:
    """Return `values` divided by 1, 255 or 65,535, whichever is their range; None if all are 0."""
    if not (maximum := np.max(values, initial=0, where=np.isfinite(values))):
        return None
    return (values / (1 if maximum <= 1 else 255 if maximum <= 255 else 65_535)).clip(0, 1).astype(np.float32)


def _extract_rows(records: np.ndarray) -> np.ndarray:
    """Return (n, 3) coordinates, followed by three columns of colours if `records` have them."""
    names = {name.lower(): name for name in records.dtype.names or ()}
    if not names.keys() >= set("xyz"):
        raise ValueError("it has no fields x, y and z")
    columns = [records[names[axis]] for axis in "xyz"]
    if all(channel & names.keys() for channel in COLOUR_NAMES):
        columns += [records[names[min(channel & names.keys())]] for channel in COLOUR_NAMES]
    elif (packed := names.get("rgb") or names.get("rgba")) and records.dtype[packed].itemsize == 4:
        columns += [(records[packed].view(np.uint32) >> shift & 255) / 255 for shift in (16, 8, 0)]
    return np.column_stack(columns)


def _read_ply(path: Path) -> np.ndarray:
    # plyfile reads the header as ASCII, whereas scanners write comments in any encoding.
    header, separator, body = path.read_bytes().partition(b"end_header")
    source = (
        path if header.isascii() else io.BytesIO(re.sub(rb"[\x80-\xff]", b"?", header) + separator + body)
    )
    return _extract_rows(PlyData.read(source)["vertex"].data)


def _read_pcd(path: Path) -> np.ndarray:
    content = path.read_bytes()
    if re.search(rb"\sDATA +ascii", content):  # pypcd4 takes each space for a separator
        content = b"\n".join(b" ".join(row) for row in map(bytes.split, content.splitlines()) if row)
    # Versions before 0.7 have the same layout, but pypcd4 refuses their number.
    content = re.sub(rb"(?m)^VERSION .*", b"VERSION 0.7", content, count=1)
    cloud = PointCloud.from_fileobj(io.BytesIO(content))  # type: ignore[arg-type]
    if len(cloud.pc_data) < cloud.metadata.points:
        raise ValueError("it is cut short")
    return _extract_rows(cloud.pc_data)


def _read_las(path: Path) -> np.ndarray:
    with laspy.open(path) as reader:
        check_point_count(count := reader.header.point_count)
        records = reader.read()
    if len(records) < count:
        raise ValueError("it is cut short")
    # The specification treats withheld points as deleted. NaN keeps the other points' indices.
    points = np.where(np.asarray(records.withheld, bool)[:, None], np.nan, records.xyz)
    has_colours = "red" in records.point_format.dimension_names
    return np.column_stack([points, records.red, records.green, records.blue]) if has_colours else points


def _read_obj(path: Path) -> np.ndarray:
    """Read the vertices in file order.

    Mesh loaders reorder and drop them, which would misalign the normals.
    """
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    vertices = [line for line in lines if line.split(maxsplit=1)[:1] == ["v"]]
    if not vertices:
        raise ValueError("it has no vertices")
    has_colours = all(len(line.partition("#")[0].split()) >= 7 for line in vertices)
    return np.loadtxt(vertices, usecols=range(1, 7 if has_colours else 4), ndmin=2)


def _read_npy(path: Path) -> np.ndarray:
    values = np.load(path, "r", allow_pickle=False)
    if values.dtype.names:
        return _extract_rows(values.ravel())
    if values.ndim == 2 and values.shape[0] in (3, 6) and values.shape[1] > 16:
        values = values.T
    if values.ndim < 2 or values.shape[-1] < 3:
        raise ValueError(f"its shape is {values.shape}, not (n, 3)")
    return values[..., :3].reshape(-1, 3)


_READERS: dict[str, Callable[[Path], np.ndarray]] = {
    ".ply": _read_ply,
    **dict.fromkeys((".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc"), read_point_table),
    ".pcd": _read_pcd,
    ".las": _read_las,
    ".laz": _read_las,
    ".obj": _read_obj,
    ".npy": _read_npy,
}
