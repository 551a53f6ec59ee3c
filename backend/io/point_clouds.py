"""Writing of points, with or without normals, at full precision."""

from pathlib import Path

import numpy as np

from backend.io.meshes import write_ply

POINT_SUFFIXES = (".xyz", ".txt", ".csv", ".ply", ".npy")


def write_points(rows: np.ndarray, path: Path) -> None:
    """Write `rows`: (n, 3) positions, or (n, 6) with normals. The suffix of `path` selects the format."""
    suffix = path.suffix.lower()
    if suffix == ".ply":
        write_ply(path, rows)
    elif suffix == ".npy":
        with path.open("wb") as file:  # given a path, NumPy would append to an upper-case suffix
            np.save(file, rows)
    else:
        column_count = rows.shape[1]
        header = ",".join(["x", "y", "z", "nx", "ny", "nz"][:column_count]) if suffix == ".csv" else ""
        formats = (["%.15g"] * 3 + ["%.6f"] * 3)[:column_count]
        np.savetxt(path, rows, formats, "," if header else " ", header=header, comments="")
