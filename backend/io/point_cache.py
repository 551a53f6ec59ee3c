"""Writing of PC2 point caches, which Blender's Mesh Cache modifier and most other programs play."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from backend.io.atomic import write_atomically


@contextmanager
def open_point_cache(
    path: Path, vertex_count: int, frame_count: int
) -> Iterator[Callable[[np.ndarray], object]]:
    """Yield a function that appends one frame's (`vertex_count`, 3) positions."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(struct.pack("<12siiffi", b"POINTCACHE2", 1, vertex_count, 0.0, 1.0, frame_count))
        yield lambda positions: file.write(positions.astype("<f4").tobytes())
