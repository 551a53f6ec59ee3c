"""A backend that is missing, killed, stuck or not ours. Start Sketch is the job that needs no model."""

import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import pytest
from harness import (
    MODULE,
    generate,
    get_backend_python,
    get_job_runner,
    get_server_pid,
    get_session,
    import_addon_module,
    list_process_group,
    tick_until,
    wait_until_idle,
)

pytestmark = pytest.mark.usefixtures("own_backend")

OTHER_BLENDER = """
import sys, bpy, addon_utils
module, python = sys.argv[1:]
addon_utils.enable(module, default_set=True)
assert f"{module}.workflows" not in sys.modules
assert sys.modules[f"{module}.session"].session._backend is None
preferences = bpy.context.preferences.addons[module].preferences
preferences.backend, preferences.environment = "EXISTING", python
bpy.ops.surfd.start_sketch()
process = sys.modules[f"{module}.session"].session.get_backend().process
print("pids", process.child.pid, process.watchdog.pid, flush=True)
input()
"""


def start_job() -> None:
    get_job_runner().start(
        import_addon_module("workflows.requests").run_job(get_session().get_backend(), {"kind": "mannequin"})
    )


def run_probe_job() -> bool:
    start_job()
    wait_until_idle()
    return not get_job_runner().error


@pytest.fixture
def impostor(preferences: Any) -> Iterator[dict[str, Any]]:
    reply: dict[str, Any] = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(reply["bytes"])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        preferences.backend, preferences.port, preferences.token = "RUNNING", server.server_port, "token"
        yield reply
        server.shutdown()


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"HTTP/1.0 404 Not Found\r\n\r\n<h1>Not Found</h1>", "Another program"),
        (b"HTTP/1.0 200 OK\r\n\r\n[1, 2]", "Another program"),
        (b"SSH-2.0\r\n", "Another program"),
        (b'HTTP/1.0 200 OK\r\n\r\n{"service": "surfd", "protocol": 0, "version": "0.0.1"}', "version 0.0.1"),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n{", "No backend answers"),
    ],
)
def test_wrong_or_old_server_reports_an_error(impostor: dict[str, Any], answer: bytes, message: str) -> None:
    impostor["bytes"] = answer
    with pytest.raises(RuntimeError, match=message):
        generate()


def test_closed_port_reports_an_error(preferences: Any) -> None:
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        preferences.backend, preferences.port, preferences.token = (
            "RUNNING",
            reserved.getsockname()[1],
            "token",
        )
        with pytest.raises(RuntimeError, match="No backend answers on port"):
            generate()


def test_running_backend_is_used_with_its_token_and_left_running(preferences: Any, tmp_path: Path) -> None:
    file = tmp_path / "connection.json"
    command = [get_backend_python(), "-I", "-m", "backend.server", "--port=0", f"--connection-file={file}"]
    with subprocess.Popen(command) as server:
        try:
            tick_until(file.exists)
            connection = json.loads(file.read_text())
            preferences.backend, preferences.port = "RUNNING", connection["port"]
            for token, message in (("wrong", "refused the token"), ("a\r\nOrigin: b", "malformed")):
                preferences.token = token
                with pytest.raises(RuntimeError, match=message):
                    generate()
            preferences.token = connection["token"]
            assert run_probe_job()
            bpy.ops.surfd.unload()
            assert server.poll() is None
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("python", "message"), [("/no/such/python", "no Python"), (sys.executable, "did not start")]
)
def test_invalid_environment_reports_an_error(preferences: Any, python: str, message: str) -> None:
    preferences.environment = python
    with pytest.raises(RuntimeError, match=message):
        generate()


@pytest.mark.parametrize(
    ("blow", "message"), [("SIGKILL", "ended unexpectedly"), ("SIGSTOP", "stopped answering")]
)
def test_killed_or_unresponsive_backend_is_restarted(blow: str, message: str) -> None:
    assert run_probe_job()
    pid = get_server_pid()
    bpy.ops.surfd.check_backend(wait=False)
    tick_until(lambda: get_job_runner().progress.stage == "Loading the model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(import_addon_module("client.backend"), "RESPONSE_TIMEOUT_SECONDS", 1)
        os.kill(pid, getattr(signal, blow))
        wait_until_idle()
    assert message in get_job_runner().error
    tick_until(lambda: not list_process_group(pid))
    assert run_probe_job()


def test_unload_ends_every_process_and_the_token_is_never_shown() -> None:
    assert run_probe_job()
    pid, token = get_server_pid(), get_session().get_backend().address.token
    assert token not in subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(pid)], text=True)
    bpy.ops.surfd.unload()
    tick_until(lambda: not list_process_group(pid))
    assert not any(token in file.read_text() for file in get_session().log_path.parent.iterdir())


def test_backend_ignores_blenders_python_path(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "PIL.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert run_probe_job()


def test_second_blender_owns_and_terminates_its_backend() -> None:
    assert run_probe_job()
    command = [sys.executable, "-c", OTHER_BLENDER, MODULE, get_backend_python()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as blender:
        assert blender.stdout
        server, watchdog = map(int, next(line for line in blender.stdout if "pids" in line).split()[1:])
        os.killpg(server, signal.SIGSTOP)  # so that it cannot help by exiting on its own
        blender.kill()
    tick_until(lambda: not list_process_group(server) and not list_process_group(watchdog))
    assert server != get_server_pid() and run_probe_job()
