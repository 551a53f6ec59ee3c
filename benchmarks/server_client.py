"""A `surfd serve` of the benchmark's own, and a client for it."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

SURFD = str(Path(sys.executable).with_name("surfd"))


@contextmanager
def start_server() -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with tempfile.TemporaryDirectory() as folder:
        connection = Path(folder) / "connection.json"
        command = [SURFD, "serve", "--port", "0", "--connection-file", str(connection)]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while not connection.exists() and server.poll() is None:
                    time.sleep(0.05)
                details = json.loads(connection.read_bytes())
                with httpx.Client(
                    base_url=f"http://127.0.0.1:{details['port']}/v1/jobs",
                    headers={"Authorization": f"Bearer {details['token']}"},
                    timeout=60,
                    trust_env=False,
                ) as client:
                    yield client, server
            finally:
                server.terminate()


def fetch_result(client: httpx.Client, name: str) -> bytes | str:
    """A submitted job's result, or its error."""
    while True:
        status = client.get(name, params={"wait": 2}).raise_for_status().json()
        if status["state"] not in ("queued", "running"):
            break
    outcome = status["error"] or client.get(f"{name}/result").raise_for_status().content
    client.delete(name)
    return outcome


def measure_memory(server: psutil.Process) -> float:
    """Resident gigabytes of the server and its worker."""
    return sum(process.memory_info().rss for process in (server, *server.children())) / 1e9
