"""Progress callbacks and stage timing."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event
from typing import TypeVar

# Called with the stage's name and the completed fraction in [0, 1]. Raising from it cancels the work.
ProgressCallback = Callable[[str, float], None]
Result = TypeVar("Result")

_HEARTBEAT_SECONDS = 0.2


def ignore_progress(stage: str, fraction: float) -> None:
    """The `ProgressCallback` of a caller that gave none."""


class StageTimer:
    """Accumulates the seconds spent in each stage, and reports the start of each to `progress`."""

    def __init__(self, start_fractions: Mapping[str, float], progress: ProgressCallback | None) -> None:
        self.timings: dict[str, float] = {}
        self._start_fractions = start_fractions
        self._progress = progress or ignore_progress
        self._stage = next(iter(start_fractions))

    @contextmanager
    def time_stage(self, stage: str) -> Iterator[None]:
        self._stage = stage
        self.report_progress()
        start_time = time.perf_counter()
        try:
            yield
        finally:
            self.timings[stage] = self.timings.get(stage, 0.0) + time.perf_counter() - start_time

    def report_progress(self) -> None:
        self._progress(self._stage, self._start_fractions[self._stage])


def run_with_heartbeat(
    function: Callable[[ProgressCallback], Result], progress: ProgressCallback | None
) -> Result:
    """Run `function` in a thread, and repeat its latest report to `progress` five times a second.

    `progress` is called on the caller's thread. If it raises, `function` is cancelled at its next report.
    """
    if progress is None:
        return function(ignore_progress)
    latest_report: tuple[str, float] | None = None
    cancelled = Event()

    def record_progress(stage: str, fraction: float) -> None:
        nonlocal latest_report
        latest_report = stage, fraction
        if cancelled.is_set():
            raise CancelledError

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(function, record_progress)
        try:
            while wait([future], _HEARTBEAT_SECONDS).not_done:
                if latest_report:
                    progress(*latest_report)
        finally:
            cancelled.set()
    result = future.result()
    if latest_report:
        progress(*latest_report)
    return result


def scale_progress(callback: Callable[[float], None], start: float, end: float) -> Callable[[float], None]:
    """Return a callback that maps a fraction in [0, 1] to [`start`, `end`] and passes it to `callback`."""
    return lambda fraction: callback(start + (end - start) * fraction)
