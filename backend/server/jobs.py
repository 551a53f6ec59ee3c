"""Runs jobs sequentially, and keeps each result until its client has collected it."""

import math
import queue
import threading
import time
import traceback
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal

from backend.errors import SurfdError
from backend.server.worker import JobCancelled, Worker, format_error

MAX_JOBS = 64
RESULT_RETENTION_SECONDS = 600  # after this, a result that nobody has collected may be evicted

_CANCELLED_MESSAGE = "The job was cancelled."


@dataclass
class Job:
    input: Any
    state: Literal["queued", "running", "done", "failed"] = "queued"
    stage: str = "waiting"
    fraction: float = 0.0
    error: str | None = None
    result: bytes = b""
    is_collected: bool = False
    end_time: float = math.inf
    cancelled: threading.Event = field(default_factory=threading.Event)
    completion: Future[None] = field(default_factory=Future)

    def set_progress(self, stage: str, fraction: float) -> None:
        self.stage, self.fraction = stage, fraction

    def set_outcome(self, result: bytes = b"", error: str | None = None) -> None:
        self.input, self.result, self.error, self.end_time = None, result, error, time.monotonic()
        self.state, self.fraction = ("done", 1.0) if error is None else ("failed", self.fraction)
        self.completion.set_result(None)

    def get_status(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "stage": self.stage,
            "fraction": self.fraction,
            "error": self.error,
        }

    def is_evictable(self) -> bool:
        return self.is_collected or time.monotonic() > self.end_time + RESULT_RETENTION_SECONDS


class JobQueue:
    """Only the queue's own thread accesses `worker`; only the event loop's thread accesses `jobs`."""

    def __init__(self, worker: Worker, idle_timeout: float | None) -> None:
        """The worker process is stopped after `idle_timeout` seconds without a job, unless that is None."""
        self.worker = worker
        self.jobs: dict[str, Job] = {}
        self._idle_timeout = idle_timeout
        self._pending: queue.Queue[Job | None] = queue.Queue()  # None stops the worker process
        self._start_lock = threading.Lock()  # a queued job is either started or cancelled, never both
        threading.Thread(target=self._process_jobs, daemon=True).start()

    def submit_job(self, name: str, job_input: Any) -> Job:
        if name in self.jobs:
            raise SurfdError(f"A job named {name!r} exists. Choose another name.")
        if len(self.jobs) >= MAX_JOBS:
            evicted_name = next((key for key, job in self.jobs.items() if job.is_evictable()), None)
            if evicted_name is None:
                raise SurfdError(f"{MAX_JOBS} jobs are waiting to run or to be collected. Try again later.")
            self.remove_job(evicted_name)
        job = self.jobs[name] = Job(job_input)
        self._pending.put(job)
        return job

    def remove_job(self, name: str) -> None:
        """Cancel the job and delete it, if it exists."""
        if job := self.jobs.pop(name, None):
            with self._start_lock:
                job.cancelled.set()
                if job.state == "queued":
                    job.set_outcome(error=_CANCELLED_MESSAGE)

    def unload_model(self) -> None:
        """Stop the worker process after the jobs that have been submitted so far."""
        self._pending.put(None)

    def _process_jobs(self) -> None:
        while True:
            try:
                job = self._pending.get(timeout=self._idle_timeout)
            except queue.Empty:
                job = None
            if job is None:
                self.worker.stop_process()
            else:
                self._run_job(job)

    def _run_job(self, job: Job) -> None:
        with self._start_lock:
            if job.cancelled.is_set():
                return
            job.state, job.stage = "running", "starting"
        try:
            job.set_outcome(self.worker.run_job(job.input, job.set_progress, job.cancelled))
        except (SurfdError, OSError) as error:
            job.set_outcome(error=str(error))
        except JobCancelled:
            job.set_outcome(error=_CANCELLED_MESSAGE)
        except Exception as error:  # this thread must outlive any job
            traceback.print_exc()
            self.worker.stop_process()  # its pipe may hold a partly read message
            job.set_outcome(error=format_error(error))
