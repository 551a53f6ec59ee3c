"""The worker process, which holds PyTorch, and the messages that it exchanges with the server.

Killing the process is the only reliable way to stop a download, end a hang and release all GPU memory.
"""

import math
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from backend.errors import SurfdError
from backend.progress import ProgressCallback
from backend.runtime import configure_process

JobHandler = Callable[[Any, ProgressCallback], bytes]

LOADING_STAGE = "loading the model"
_CANCEL_GRACE_SECONDS = 0.7
_POLL_SECONDS = 0.02
_MEMORY_REMEDY = "Close other programs or choose another device, then try again."


@dataclass(frozen=True)
class StartMessage:
    job_input: Any


@dataclass(frozen=True)
class CancelMessage:
    """From the server, a request to cancel the running job; from the worker, the acknowledgement."""


@dataclass(frozen=True)
class ProgressMessage:
    stage: str
    fraction: float


@dataclass(frozen=True)
class ResultMessage:
    content: bytes


@dataclass(frozen=True)
class ErrorMessage:
    text: str
    is_fatal: bool  # the process must be restarted, because a GPU context may be corrupt


class JobCancelled(BaseException):
    """Derives from BaseException, so that no `except Exception` in a library catches it."""


class Worker:
    """The server's handle on the worker process, which is started on demand."""

    def __init__(self, handler: JobHandler, timeout: float = 60) -> None:
        """A job is stopped after `timeout` seconds without a report, or ten times that without progress."""
        self.timeout = timeout
        self.process: BaseProcess | None = None
        self._handler = handler
        self._progress_timeout = 10 * timeout
        # Online, loading may include a download, whose duration has no upper bound.
        self._loading_timeout = 10 * timeout if os.environ.get("HF_HUB_OFFLINE") == "1" else math.inf

    def run_job(self, job_input: Any, progress: ProgressCallback, cancelled: threading.Event) -> bytes:
        if self.process is None or not self.process.is_alive():
            self._start_process()
        try:
            self._connection.send(StartMessage(job_input))
            return self._receive_result(progress, cancelled)
        except (EOFError, OSError) as error:
            self.stop_process()
            raise SurfdError(
                f"The backend was stopped, perhaps for lack of memory. {_MEMORY_REMEDY}"
            ) from error

    def stop_process(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None

    def _start_process(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, child_connection = context.Pipe()
        process = context.Process(target=_serve_jobs, args=(child_connection, self._handler), daemon=True)
        process.start()
        self.process = process
        child_connection.close()

    def _receive_result(self, progress: ProgressCallback, cancelled: threading.Event) -> bytes:
        deadline, progress_deadline = time.monotonic() + self.timeout, math.inf
        previous_message = None
        while not cancelled.is_set():
            if not self._connection.poll(_POLL_SECONDS):
                if time.monotonic() > deadline:
                    self.stop_process()
                    raise SurfdError("The job timed out and the backend was stopped. Try again.")
                continue
            match message := self._connection.recv():
                case ProgressMessage(stage, fraction):
                    progress(stage, fraction)
                    now = time.monotonic()
                    if message != previous_message:  # a heartbeat repeats its message even during a hang
                        previous_message, progress_deadline = message, now + self._progress_timeout
                    is_loading = stage == LOADING_STAGE
                    deadline = (
                        now + self._loading_timeout
                        if is_loading
                        else min(now + self.timeout, progress_deadline)
                    )
                case ResultMessage(content):
                    return content
                case ErrorMessage(text, is_fatal):
                    if is_fatal:
                        self.stop_process()
                    raise SurfdError(text)
        self._cancel_job()
        raise JobCancelled

    def _cancel_job(self) -> None:
        """Request cancellation, which keeps the model loaded, and kill the process if it does not comply."""
        self._connection.send(CancelMessage())
        deadline = time.monotonic() + _CANCEL_GRACE_SECONDS
        while self._connection.poll(max(deadline - time.monotonic(), 0)):
            match self._connection.recv():
                case ErrorMessage(is_fatal=True):
                    break
                case CancelMessage() | ResultMessage() | ErrorMessage():
                    return
        self.stop_process()


def format_error(error: Exception) -> str:
    """Return the message for an unexpected `error`, whose traceback is in the log."""
    # PyTorch's CPU and MPS allocators raise a plain RuntimeError.
    if isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error):
        return f"The backend ran out of memory. {_MEMORY_REMEDY}"
    return f"The backend failed with {type(error).__name__}. Try again; its log has the details."


def _serve_jobs(connection: Connection, handler: JobHandler) -> None:
    """Answer each `StartMessage` with any number of `ProgressMessage`s, then one message of another type."""

    def send_progress(stage: str, fraction: float) -> None:
        if connection.poll():
            raise JobCancelled
        connection.send(ProgressMessage(stage, float(fraction)))

    configure_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server handles Ctrl+C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    while True:
        message = connection.recv()
        if isinstance(message, CancelMessage):
            continue
        try:
            connection.send(ResultMessage(handler(message.job_input, send_progress)))
        except JobCancelled:
            connection.send(CancelMessage())
        except SurfdError as error:
            connection.send(ErrorMessage(str(error), is_fatal=False))
        except Exception as error:
            traceback.print_exc()
            connection.send(ErrorMessage(format_error(error), is_fatal=True))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(0)
