"""A task is a generator that yields instead of waiting. Closing it cancels it."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Other = TypeVar("Other")


class Progress(NamedTuple):
    stage: str
    fraction: float = 0.0
    detail: str = ""


Task = Generator[Progress | None, None, Result]


def run_with_timeout(seconds: float, task: Task[Result]) -> Task[Result]:
    """Raise TimeoutError if `task` overruns. Time for which Blender itself was busy does not count."""
    try:
        while seconds > 0:
            paused_at = time.monotonic()
            try:
                yield next(task)
            except StopIteration as finished:
                return finished.value
            seconds -= min(time.monotonic() - paused_at, 0.25)
        raise TimeoutError
    finally:
        task.close()


def map_progress(task: Task[Result], describe: Callable[[Progress], Progress | None]) -> Task[Result]:
    """Run `task`, with its progress passed through `describe`."""
    try:
        while True:
            progress = next(task)
            yield progress and describe(progress)
    except StopIteration as finished:
        return finished.value
    finally:
        task.close()


def overlap_tasks(job: Task[Result], local_task: Task[Other]) -> Task[tuple[Result, Other]]:
    """Run `local_task` once `job` reports progress, which shows that the backend is working on it."""
    with closing(job):
        try:
            while next(job) is None:
                yield None
        except StopIteration as finished:
            return finished.value, (yield from local_task)
        local_result = yield from local_task
        return (yield from job), local_result
