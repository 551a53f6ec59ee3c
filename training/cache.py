"""The run directory and the files that stages cache in it."""

import hashlib
import json
import multiprocessing
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import numba
import numpy as np
from tqdm import tqdm

from backend.errors import SurfdError
from backend.io.atomic import write_atomically
from training.synthetic.version import compute_generator_version

Job = TypeVar("Job")

FORMAT = 2


def build_missing_files(
    build_file: Callable[[Path, Job], None], jobs: Mapping[Path, Job], label: str, workers: int
) -> None:
    """Call `build_file` for each of `jobs` whose file is missing, so that an interrupted run loses little."""
    missing = {path: job for path, job in jobs.items() if not path.exists()}
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), numba.set_num_threads, (1,)
    ) as pool:
        results = (pool.map if workers > 1 else map)(build_file, missing, missing.values())
        for _ in tqdm(results, label, total=len(jobs), initial=len(jobs) - len(missing), mininterval=2):
            pass


def get_default_run_directory(name: str) -> Path:
    return Path.home() / ".cache" / "surfd" / "runs" / name


def compute_digest(*settings: object, length: int = 6) -> str:
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:length]


class RunDirectory:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pack = root / "pack"
        manifest_path = root / "run.json"
        manifest = json.loads(manifest_path.read_bytes()) if manifest_path.exists() else {"format": FORMAT}
        if manifest["format"] > FORMAT:
            raise SurfdError(f"The run in {root} is from a newer Surf-D; upgrade to continue it.")
        if not manifest_path.exists() and root.exists() and any(root.iterdir()):
            raise SurfdError(
                f"{root} holds other files; choose an empty directory, or that of an earlier run."
            )
        if manifest["format"] == 1:
            # Format 1 did not record which code generated its shapes. They stay valid until that next
            # changes.
            manifest = {"format": FORMAT, "unversioned_generator": compute_generator_version()}
        root.mkdir(parents=True, exist_ok=True)
        with write_atomically(manifest_path) as temporary_path:
            temporary_path.write_text(json.dumps(manifest))
        self._unversioned_generator = manifest.get("unversioned_generator")

    def get_synthetic_directory(self, source: str, seed: int) -> Path:
        """Return the directory of the synthetic shapes of `source`, for the present version of their code."""
        version = compute_generator_version()
        return self.get_stage_directory(
            source, seed, *([] if version == self._unversioned_generator else [version])
        )

    def get_stage_directory(self, name: str, *settings: object) -> Path:
        """Return the directory of the stage `name`, which is named by a hash of the `settings` it depends on.

        A changed recipe therefore reuses what it can, and neither reads nor overwrites stale results.
        """
        directory = self.root / f"{name}-{compute_digest(*settings)}"
        directory.mkdir(exist_ok=True)
        return directory


def concatenate_to_memmap(paths: list[Path], key: str) -> np.ndarray:
    """Return the array `key` of all .npz `paths`, concatenated and memory-mapped from a file beside them."""
    target = paths[0].with_name(f"all-{key}-{compute_digest([path.name for path in paths])}.bin")
    first = np.load(paths[0])[key]
    if not target.exists():
        with write_atomically(target) as temporary_path, temporary_path.open("wb") as file:
            for path in paths:
                np.load(path)[key].tofile(file)
    return np.asarray(np.memmap(target, first.dtype, "c")).reshape(-1, *first.shape[1:])


def stack_to_memmap(paths: list[Path], key: str) -> np.ndarray:
    """Return the array `key` of all .npz `paths`, stacked and memory-mapped."""
    concatenated = concatenate_to_memmap(paths, key)
    return concatenated.reshape(len(paths), -1, *concatenated.shape[1:])
