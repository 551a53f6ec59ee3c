"""One log for each run of Blender, so that two never write into the same file."""

import os
import time
from functools import cache
from pathlib import Path

RETENTION_SECONDS = 14 * 24 * 3600


@cache
def get_log_path(root_directory: Path) -> Path:
    directory = root_directory / "logs"
    directory.mkdir(parents=True, exist_ok=True)
    for old in directory.glob("*.log"):
        if time.time() - old.stat().st_mtime > RETENTION_SECONDS:
            old.unlink(missing_ok=True)
    log = directory / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.getpid()}.log"
    log.write_text("Surf-D: what set-up and the backend print appears here.\n")
    return log


def read_last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 1024, 0))
        return file.read().decode(errors="replace").strip().rpartition("\n")[2].strip()
