"""Validation of output paths, and atomic writes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from backend.errors import SurfdError


class OutputExistsError(SurfdError):
    """The output exists, and the caller has not allowed replacing it."""


def check_output_path(
    path: Path, suffixes: Sequence[str], force: bool, inputs: Iterable[Path | None] = ()
) -> None:
    """Raise `SurfdError` unless `path` can be written. `force` allows replacing any file but `inputs`."""
    if path.suffix.lower() not in suffixes:
        raise SurfdError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise SurfdError(f"Cannot write {path}: there is no directory {path.parent}.")
    if not path.exists():
        return
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise SurfdError(f"Cannot write {path}: it is also an input. Choose another name.")
    if not force:
        raise OutputExistsError(f"{path} exists.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    If `path` is a symbolic link, its target is replaced.
    """
    target = path.resolve()
    temporary_path = target.with_name(f".partial-{os.getpid()}-{path.name[-100:]}")
    try:
        yield temporary_path
        temporary_path.replace(target)
    except OSError as error:
        if error.strerror and error.filename in (None, str(temporary_path)):
            error.filename = str(path)  # the error of a full disk names no file
        raise
    finally:
        temporary_path.unlink(missing_ok=True)
