"""The private environment that "Set Up Backend" makes in the extension's user directory."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from ..errors import AddonError
from . import bundle
from .backend import Backend, LaunchOptions
from .logs import get_log_path, read_last_line
from .process import Command, Process
from .system import find_remedy, read_system_facts, select_torch_build
from .tasks import Progress, Task, map_progress

WEIGHTS_DOWNLOAD_MB = 662  # CLIP and DINOv2
WHEELS_ONLY = "--only-binary=:all:"  # an artist's machine has no compiler
# Large directories are copied and removed in a child process, which Blender need not wait for.
COPY_WEIGHTS = (
    "import shutil, sys; "
    "shutil.copytree(*sys.argv[1:], ignore=shutil.ignore_patterns('blobs'), dirs_exist_ok=True)"
)
REMOVE_DIRECTORY = "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"


class Step(NamedTuple):
    progress: Progress
    command: Command
    remedy: str


def get_interpreter_path(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


class Installation:
    def __init__(self, root_directory: Path) -> None:
        self.root_directory = root_directory
        self.environment = root_directory / "env"
        self.python = get_interpreter_path(self.environment)
        self.weights = root_directory / "weights"
        self.downloads = root_directory / "downloads"
        self.receipt_file = self.environment / "surfd.json"

    def read_receipt(self) -> dict[str, str]:
        """Return the installation record, which is empty if it or its base interpreter is missing."""
        try:
            receipt = json.loads(self.receipt_file.read_text())
        except (OSError, ValueError):
            return {}
        return receipt if Path(receipt["base"]).exists() else {}

    def get_state(self) -> Literal["missing", "outdated", "ready"]:
        digest = self.read_receipt().get("digest")
        if not digest:
            return "missing"
        return "ready" if digest == bundle.read_bundle().digest else "outdated"

    def get_launch_options(self, options: tuple[str, ...], online: bool = False) -> LaunchOptions:
        variables = {"HF_HUB_CACHE": str(self.weights), "HF_HUB_OFFLINE": "0" if online else "1"}
        return LaunchOptions(self.python, options, variables)

    def set_up(self, torch_build: str, offline: Path | None, arguments: tuple[str, ...]) -> Task[None]:
        """Install, update or repair. `arguments` are the server's, for the trial run.

        Downloads are kept until it succeeds, so that a retry reuses them.
        """
        with self.lock():
            self.downloads.mkdir(exist_ok=True)
            receipt = self.read_receipt()
            # Installers trust a package's metadata, so only a new environment restores missing files.
            if receipt.get("torch_build") != torch_build or self.get_state() == "ready":
                receipt = {"base": sys.executable, "torch_build": torch_build}
                command: Command = (sys.executable, "-I", "-m", "venv", "--clear", self.environment)
                remedy = "Free some disk space or, on Linux, install your distribution's python3-venv."
                yield from self.run_step(Step(Progress("Making the environment", 0.02), command, remedy))
            for step in self.list_install_steps(torch_build, offline):
                yield from self.run_step(step)
            self.receipt_file.write_text(json.dumps(receipt))
            yield from self.load_model(arguments, online=offline is None)
            command = (self.python, "-I", "-c", REMOVE_DIRECTORY, self.downloads)
            yield from self.run_step(Step(Progress("Tidying up", 0.98), command, "Try again."))
            self.receipt_file.write_text(json.dumps(receipt | {"digest": bundle.read_bundle().digest}))

    def list_install_steps(self, torch_build: str, offline: Path | None) -> Iterator[Step]:
        wheel = bundle.BUNDLE_DIRECTORY / bundle.read_bundle().wheel
        python = (str(self.python), "-I", "-X", "utf8", "-u")
        pip = (*python, "-m", "pip", "install", "--disable-pip-version-check", "--no-input", WHEELS_ONLY)
        packages = Progress("Installing PyTorch and other packages", 0.1)
        retry = "Check the connection and free disk space, then try again"
        if offline:
            # pip reads a plain path as a URL if it has a colon in it.
            command: Command = (*pip, "--no-index", "--find-links", offline.as_uri(), wheel)
            yield Step(packages, command, "Add the wheels that the log names to the offline folder.")
            command = (*python, "-c", COPY_WEIGHTS, offline / "weights", self.weights)
            yield Step(Progress("Copying CLIP", 0.6), command, "Check the offline folder's 'weights' folder.")
        elif torch_build == "standard":
            yield Step(packages, (*pip, wheel), f"{retry}.")
        else:
            yield Step(Progress("Fetching the installer", 0.05), (*pip, "uv>=0.14"), f"{retry}.")
            uv = (
                *python,
                "-m",
                "uv",
                "pip",
                "install",
                "--python",
                self.python,
                WHEELS_ONLY,
                "--system-certs",
            )
            remedy = f"{retry}, or set PyTorch to Standard if your network blocks PyTorch's own site."
            yield Step(
                packages,
                (*uv, "--torch-backend", select_torch_build(torch_build, read_system_facts())[0], wheel),
                remedy,
            )
        # An add-on update may bring other code or weights under the same version number.
        command = (*pip, "--force-reinstall", "--no-deps", "--no-index", wheel)
        yield Step(Progress("Installing the model", 0.65), command, "Free some disk space and try again.")

    def run_step(self, step: Step) -> Task[None]:
        log = get_log_path(self.root_directory)
        directory_variables = ("TMPDIR", "PIP_CACHE_DIR", "UV_CACHE_DIR")
        quiet_size = log.stat().st_size
        process = Process(step.command, dict.fromkeys(directory_variables, str(self.downloads)), log)
        try:
            while process.is_running:
                detail = read_last_line(log) if log.stat().st_size > quiet_size else ""
                yield step.progress._replace(detail=detail)
        finally:
            process.stop()
        if process.child.returncode:
            remedy = find_remedy(log.read_bytes()[quiet_size:].decode(errors="replace")) or step.remedy
            raise AddonError(f"{step.progress.stage} failed. {remedy}")

    def load_model(self, arguments: tuple[str, ...], online: bool) -> Task[None]:
        """Fetch CLIP and compile the kernels now, which also proves that the backend works."""

        def describe(_: Progress) -> Progress:
            megabytes = min(measure_directory_size(self.weights) >> 20, WEIGHTS_DOWNLOAD_MB)
            fraction = 0.7 + 0.25 * megabytes / WEIGHTS_DOWNLOAD_MB
            return Progress(
                "Preparing the model", fraction, f"Weights: {megabytes} of {WEIGHTS_DOWNLOAD_MB} MB"
            )

        backend = Backend(self.get_launch_options(arguments, online), get_log_path(self.root_directory))
        try:
            yield from map_progress(backend.run_job({"kind": "load", "precompile": True}), describe)
        finally:
            backend.stop()

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """SQLite's is the standard library's one portable lock that a crash releases."""
        import sqlite3

        with contextlib.closing(sqlite3.connect(self.root_directory / "set-up.lock", timeout=0)) as database:
            try:
                database.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                raise AddonError(
                    "Another Blender is setting up the backend. Wait for it to finish."
                ) from error
            yield


def measure_directory_size(directory: Path) -> int:
    total = 0
    for file in directory.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # a finished download is renamed
            total += file.lstat().st_size
    return total
