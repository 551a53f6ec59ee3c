"""Runs Surf-D from this directory, in virtual environments that it sets up by itself.

python launch.py generate "a flared dress" -o dress.obj    any `surfd` command
python launch.py train [OPTIONS]                           `python -m training.run`
python launch.py test                                      all the tests
python launch.py lint                                      ruff, mypy and import-linter
"""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BLENDERS = {"3.11": "bpy==4.5.*", "3.13": "bpy==5.3.*"}  # each is built for one Python
SOURCE = ("backend", "training", "blender_addon", "benchmarks", "build_addon.py", "launch.py")


def ensure_environment(name: str, base: str, *packages: str, selects_torch: bool = False) -> str:
    """Return the interpreter of the environment `name`, after installing `packages` if they changed.

    `selects_torch` installs the build of PyTorch that suits this machine, instead of the largest.
    """
    directory = ROOT / name
    python = str(directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    stamp, expected = (
        directory / "installed.txt",
        repr(packages) + (ROOT / "pyproject.toml").read_text("utf-8"),
    )
    if not stamp.exists() or stamp.read_text("utf-8") != expected:
        print(f"Setting up {directory}; the first time, this takes some minutes.", file=sys.stderr)
        if not shutil.which("pip", path=Path(python).parent):  # one that exists keeps its own Python
            run_command(base, "-m", "venv", str(directory))
        if not (selects_torch and install_for_machine(python, directory, packages)):
            install_packages(python, "pip", "install", *packages).check_returncode()
        stamp.write_text(expected, "utf-8")
    return python


def install_packages(python: str, *arguments: str) -> subprocess.CompletedProcess:
    return subprocess.run([python, "-m", *arguments, "--quiet"], cwd=ROOT, stdout=sys.stderr)


def install_for_machine(python: str, directory: Path, packages: tuple[str, ...]) -> bool:
    """Install `packages` as Set Up Backend does, and return False if PyTorch's own index is unreachable."""
    system = runpy.run_path(str(ROOT / "blender_addon/client/system.py"))
    if obstacle := system["find_obstacle"](facts := system["read_system_facts"](), directory):
        sys.exit(obstacle)
    build, note = system["select_torch_build"]("auto", facts)
    print(note or f"PyTorch build: {build}.", file=sys.stderr)
    install_packages(python, "pip", "install", "uv>=0.14").check_returncode()
    options = ("--python", python, "--system-certs", "--torch-backend", build)
    if has_failed := install_packages(python, "uv", "pip", "install", *options, *packages).returncode:
        print("Installing the standard build of PyTorch instead, which is larger.", file=sys.stderr)
    return not has_failed


def find_python(version: str) -> str | None:
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    found = shutil.which(f"python{version}")
    # A version manager may list a Python that it then refuses to start.
    return found if found and subprocess.run([found, "-c", ""], capture_output=True).returncode == 0 else None


def run_command(*command: str, cwd: Path | None = None, **variables: str) -> None:
    subprocess.run(command, cwd=cwd, env=os.environ | variables, check=True)


def run_tests(python: str) -> None:
    run_command(python, "-m", "pytest", cwd=ROOT)
    for version, bpy in BLENDERS.items():
        if not (base := find_python(version)):
            sys.exit(f"The add-on was not tested with {bpy}, which needs python{version} on the PATH.")
        # The add-on's users run the backend on Blender's Python.
        backend = ensure_environment(f".venv-backend-{version}", base, "--editable", ".", "pytest")
        run_command(backend, "-m", "pytest", "tests/backend_tests/test_pipeline.py", cwd=ROOT)
        blender = ensure_environment(f".venv-bpy-{version}", base, bpy, "pytest")
        run_command(blender, "-m", "pytest", "tests/addon_tests", cwd=ROOT, SURFD_TEST_PYTHON=python)


def run_linters(python: str) -> None:
    for arguments in (("ruff", "check"), ("ruff", "format", "--check"), ("mypy", *SOURCE)):
        run_command(python, "-m", *arguments, cwd=ROOT)
    run_command(str(Path(python).with_name("lint-imports")), cwd=ROOT)


def main(arguments: list[str]) -> None:
    base = find_python((ROOT / ".python-version").read_text("utf-8").strip()) or sys.executable
    # An environment keeps the extras that it has.
    is_development = arguments in (["test"], ["lint"]) or any((ROOT / ".venv").glob("*/ruff*"))
    is_training = arguments[:1] == ["train"] or any((ROOT / ".venv").glob("*/tensorboard*"))
    package = ".[dev]" if is_development else ".[training]" if is_training else "."
    python = ensure_environment(".venv", base, "--editable", package, selects_torch=not is_development)
    if arguments == ["test"]:
        run_tests(python)
    elif arguments == ["lint"]:
        run_linters(python)
    elif arguments[:1] == ["train"]:
        run_command(python, "-m", "training.run", *arguments[1:])
    else:
        run_command(str(Path(python).with_name("surfd")), *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
