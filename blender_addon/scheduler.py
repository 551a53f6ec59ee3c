"""Advances tasks step by step from a timer, or to completion for a script."""

import time
import traceback
from collections.abc import Callable

import bpy

from .client.tasks import Progress, Task
from .errors import AddonError

TICK_SECONDS = 0.01


class TaskRunner:
    """Runs one task at a time. A task's return value is shown in the panel."""

    def __init__(self, on_start: Callable[[], None]) -> None:
        self._on_start = on_start
        self.task: Task[str | None] | None = None
        self.pending: Callable[[], Task[str | None]] | None = None
        self.needs_file = True
        self.progress = Progress("")
        self.started = 0.0
        self.seconds = 0
        self.error = self.note = ""

    @property
    def is_busy(self) -> bool:
        return self.task is not None

    def start(self, task: Task[str | None], needs_file: bool = True) -> None:
        self.cancel()
        self.task, self.needs_file = task, needs_file
        self.progress, self.started, self.seconds = Progress("Starting"), time.monotonic(), 0
        self._on_start()

    def start_when_idle(self, create_task: Callable[[], Task[str | None]]) -> None:
        """Queue a task, replacing any queued one, so that a dragged slider starts only its last value."""
        self.pending = create_task
        self._on_start()

    def cancel(self) -> None:
        if self.task is not None:
            self.task.close()
        self.task = self.pending = None
        self.error = self.note = ""
        redraw_panels()

    def report_error(self, message: str) -> None:
        self.error, self.note = message, ""
        redraw_panels()

    def advance_task(self) -> None:
        previous_state = (self.is_busy, self.progress, self.seconds)
        try:
            if self.task is not None:
                self.progress = next(self.task) or self.progress
                self.seconds = int(time.monotonic() - self.started)
            elif self.pending is not None:
                create_task, self.pending = self.pending, None
                self.start(create_task())
        except StopIteration as finished:
            self.task, self.note = None, finished.value or ""
        except AddonError as failure:
            self.task = None
            self.report_error(str(failure))
        except Exception as error:
            traceback.print_exc()
            self.task = None
            self.report_error(f"The job failed ({error}). Try again; Blender's console has the details.")
        if previous_state != (self.is_busy, self.progress, self.seconds):
            redraw_panels()

    def run_to_completion(self) -> None:
        try:
            while self.is_busy:
                self.advance_task()
                time.sleep(0.002)
        except KeyboardInterrupt:
            self.cancel()
            raise


class Scheduler:
    def __init__(self) -> None:
        self.jobs = TaskRunner(self._start_timer)
        self.previews = TaskRunner(
            self._start_timer
        )  # refreshes the sketch preview without disabling buttons
        self.bakes = TaskRunner(self._start_timer)  # runs beside other jobs
        self.runners = (self.jobs, self.previews, self.bakes)
        self._timer = self.run_tick  # Blender compares timers by identity, so the bound method is stored

    def run_tick(self) -> float | None:
        """Advance each runner once. Return the seconds until the next tick, or None when all are idle."""
        for runner in self.runners:
            runner.advance_task()
        return TICK_SECONDS if any(runner.is_busy or runner.pending for runner in self.runners) else None

    def cancel_file_tasks(self) -> None:
        for runner in self.runners:
            if runner.needs_file:
                runner.cancel()

    def shut_down(self) -> None:
        for runner in self.runners:
            runner.cancel()
        if bpy.app.timers.is_registered(self._timer):
            bpy.app.timers.unregister(self._timer)

    def _start_timer(self) -> None:
        if not bpy.app.timers.is_registered(self._timer):
            bpy.app.timers.register(self._timer, persistent=True)


def redraw_panels() -> None:
    """Redraw the panels but not the viewport, which may be slow to draw."""
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()
