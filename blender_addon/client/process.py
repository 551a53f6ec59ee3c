"""Child processes that never outlive Blender."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

WATCHDOG = str(Path(__file__).with_name("watchdog.py"))
DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0),
}


class Process:
    def __init__(self, command: Command, variables: Mapping[str, str], log: Path) -> None:
        # Blender's PYTHONPATH and PYTHONHOME would mix other packages into the backend.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        # Blender points this at its own certificates, which would hide those that a company has installed.
        if "certifi" in Path(inherited.get("SSL_CERT_FILE", "")).parts:
            del inherited["SSL_CERT_FILE"]
        with log.open("ab") as output:
            shared: dict[str, Any] = DETACHED | {"stdout": output, "stderr": output, "cwd": log.parent}
            self.child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, env={**inherited, **variables}, **shared
            )
            self._kill_handle: Any  # closing it ends the child and its descendants
            if sys.platform == "win32":
                from .windows_job import WindowsJob

                self._kill_handle = WindowsJob(self.child.pid)
            else:
                command = (sys.executable, "-I", "-S", WATCHDOG, str(self.child.pid))
                self.watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, **shared)
                self._kill_handle = self.watchdog.stdin

    @property
    def is_running(self) -> bool:
        return self.child.poll() is None

    def stop(self) -> None:
        self._kill_handle.close()
