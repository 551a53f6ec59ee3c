"""The queue and its worker process, with a handler that injects faults."""

import os
import signal
import time
from collections.abc import Callable, Iterator

import pytest

from backend.errors import SurfdError
from backend.progress import ProgressCallback
from backend.server.jobs import MAX_JOBS, Job, JobQueue
from backend.server.worker import LOADING_STAGE, Worker

TIMEOUT_SECONDS = 120


def handle_faulty_request(behaviour: str, report: ProgressCallback) -> bytes:
    report(LOADING_STAGE if behaviour == "download" else behaviour, 0.5)
    match behaviour:
        case "hang" | "download":
            time.sleep(3600)
        case "loop":
            while True:
                report(behaviour, 0.5)
                time.sleep(0.01)
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "exhaust":
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        case "refuse":
            raise SurfdError("No surface was found.")
        case "crash":
            raise KeyError(behaviour)
    return str(os.getpid()).encode()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def run_job(queue: JobQueue, behaviour: str) -> Job:
    job = queue.submit_job(os.urandom(8).hex(), behaviour)
    job.completion.result(TIMEOUT_SECONDS)
    return job


@pytest.fixture
def queue() -> Iterator[JobQueue]:
    queue = JobQueue(Worker(handle_faulty_request), idle_timeout=None)
    yield queue
    for name in list(queue.jobs):
        queue.remove_job(name)
    queue.unload_model()
    wait_until(lambda: queue.worker.process is None)


@pytest.mark.parametrize(
    ("behaviour", "message", "stays_loaded"),
    [
        ("refuse", "No surface was found.", True),
        ("exhaust", "ran out of memory", False),
        ("die", "perhaps for lack of memory", False),
        ("crash", "failed with KeyError", False),
        ("hang", "timed out", False),
    ],
)
def test_failure_reports_an_error_and_the_next_job_works(
    queue: JobQueue, behaviour: str, message: str, stays_loaded: bool
) -> None:
    before = run_job(queue, "work").result
    with pytest.MonkeyPatch.context() as patch:
        if behaviour == "hang":
            patch.setattr(queue.worker, "timeout", 0.2)
        failed = run_job(queue, behaviour)
    assert failed.state == "failed" and message in str(failed.error)
    after = run_job(queue, "work")
    assert after.state == "done" and (after.result == before) == stays_loaded


@pytest.mark.parametrize(("behaviour", "stays_loaded"), [("loop", True), ("download", False)])
def test_cancel_stops_a_handler_that_never_reports(
    queue: JobQueue, behaviour: str, stays_loaded: bool
) -> None:
    before = run_job(queue, "work").result
    job = queue.submit_job("slow", behaviour)
    wait_until(lambda: job.fraction)
    queue.remove_job("slow")
    assert (run_job(queue, "work").result == before) == stays_loaded


def test_loading_times_out_offline(queue: JobQueue, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    queue.worker = Worker(handle_faulty_request, timeout=0.02)
    queue.worker.timeout = TIMEOUT_SECONDS  # for the process to start
    assert "timed out" in str(run_job(queue, "download").error)


def test_job_cancelled_while_it_waits_never_runs(queue: JobQueue) -> None:
    queue.submit_job("first", "loop")
    second = queue.submit_job("second", "work")
    queue.remove_job("second")
    queue.remove_job("first")
    assert run_job(queue, "work").state == "done" and second.error == "The job was cancelled."


def test_idle_worker_is_terminated() -> None:
    queue = JobQueue(Worker(handle_faulty_request), idle_timeout=0.2)
    pid = int(run_job(queue, "work").result)
    wait_until(lambda: queue.worker.process is None)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_full_queue_evicts_only_collected_results(queue: JobQueue) -> None:
    run_job(queue, "work").is_collected = True
    for index in range(MAX_JOBS):
        queue.submit_job(str(index), "loop")
    with pytest.raises(SurfdError, match="jobs are waiting"):
        queue.submit_job("one more", "work")
