"""One backend, started here or running already, and the jobs sent to it."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import AddonError
from .bundle import CONSTANTS, LIMITS
from .http import Address, Response, send_request, send_without_response
from .process import Command, Process
from .tasks import Progress, Task, run_with_timeout

PROTOCOL = CONSTANTS["protocol"]
START_TIMEOUT_SECONDS = 90
RESPONSE_TIMEOUT_SECONDS = 10


class LaunchOptions(NamedTuple):
    python: Path
    options: tuple[str, ...]
    variables: dict[str, str]


class Backend:
    def __init__(self, source: LaunchOptions | Address, log_path: Path) -> None:
        self.source = source
        self.log_path = log_path
        self.process: Process | None = None
        self.address = source if isinstance(source, Address) else None
        self.connection_file = log_path.with_suffix(f".{os.urandom(4).hex()}.json")

    def run_job(self, request: dict[str, Any]) -> Task[bytes]:
        """Submit a job and return its result, an .npz archive."""
        yield from self.connect()
        # Named here, so that it can be cancelled before the server has answered.
        job = f"/v{PROTOCOL}/jobs/{os.urandom(16).hex()}"
        try:
            status = (yield from self.request_or_raise("PUT", job, encode_json(request))).parse_json()
            while status["state"] in ("queued", "running"):
                yield Progress(status["stage"].capitalize(), status["fraction"])
                status = (yield from self.request_or_raise("GET", f"{job}?wait=0.1")).parse_json()
            if status["state"] == "failed":
                raise AddonError(status["error"])
            return (yield from self.request_or_raise("GET", f"{job}/result")).body
        finally:
            if self.address:
                send_without_response(self.address, "DELETE", job)

    def upload_asset(self, payload: object) -> Task[str]:
        """Upload `payload` unless the server has it already, and return its content hash."""
        body = encode_json(payload)
        sha256 = hashlib.sha256(body).hexdigest()
        path = f"/v{PROTOCOL}/assets/{sha256}"
        yield from self.connect()
        if (yield from self.request_response("HEAD", path)).status == 404:
            yield from self.request_or_raise("PUT", path, body)
        return sha256

    def unload(self) -> Task[None]:
        if isinstance(self.source, Address):
            yield from self.connect()
            yield from self.request_or_raise("POST", f"/v{PROTOCOL}/unload")
        self.stop()

    def stop(self) -> None:
        """End the process, if it is ours. The next job starts another."""
        if self.process:
            self.process.stop()
            self.process = self.address = None
            self.connection_file.unlink(missing_ok=True)

    def connect(self) -> Task[None]:
        if isinstance(self.source, LaunchOptions):
            try:
                yield from run_with_timeout(START_TIMEOUT_SECONDS, self.start(self.source))
            except OSError as error:
                self.stop()
                raise AddonError(
                    "The backend did not start. Check its environment in the preferences, or open the log."
                ) from error
        response = yield from self.request_response("GET", "/info")
        info = response.parse_json()
        if response.status == 401:
            raise AddonError(
                "The backend refused the token. Copy it again from the server's connection file."
            )
        if info.get("service") != "surfd":
            raise AddonError(
                "Another program answers on the backend's port. Check the port in the preferences."
            )
        if info.get("protocol") != PROTOCOL:
            self.stop()
            raise AddonError(
                f"The backend is version {info.get('version')}, which this add-on cannot use. "
                "Install the same release of both."
            )

    def start(self, launch: LaunchOptions) -> Task[None]:
        if not (self.process and self.process.is_running):
            self.stop()
            server = ("-I", "-X", "utf8", "-u", "-m", "backend.server", "--port=0", *launch.options)
            command: Command = (launch.python, *server, f"--connection-file={self.connection_file}")
            self.process = Process(command, launch.variables, self.log_path)
        while self.address is None:
            if not (self.process and self.process.is_running):
                raise ChildProcessError
            if self.connection_file.exists():
                self.address = Address(**json.loads(self.connection_file.read_text()))
                self.connection_file.unlink()
            yield Progress("Starting the backend")

    def request_or_raise(self, method: str, path: str, body: bytes = b"") -> Task[Response]:
        response = yield from self.request_response(method, path, body)
        if not 200 <= response.status < 300:
            raise AddonError(
                response.parse_json().get("detail", "The backend failed. Try again, or open the log.")
            )
        return response

    def request_response(self, method: str, path: str, body: bytes = b"") -> Task[Response]:
        try:
            if self.address is None:
                raise ConnectionError("stopped while this job ran")
            return (
                yield from run_with_timeout(
                    RESPONSE_TIMEOUT_SECONDS, send_request(self.address, method, path, body)
                )
            )
        except OSError as error:
            self.stop()
            if isinstance(self.source, Address):
                raise AddonError(
                    f"No backend answers on port {self.source.port}. Check 'surfd serve' and the tunnel."
                ) from error
            reason = "stopped answering" if isinstance(error, TimeoutError) else "ended unexpectedly"
            raise AddonError(f"The backend {reason}. Try again to start a new one.") from error


def encode_json(payload: object) -> bytes:
    body = json.dumps(payload).encode()
    if len(body) > (limit := LIMITS["max_request_bytes"]):
        raise AddonError(
            f"The request has {len(body) >> 20} MB; the limit is {limit >> 20} MB. "
            "Use a lighter mesh or image."
        )
    return body
