"""Decisions of the set-up that depend on the machine. `launch.py` shares them, so this needs no Blender."""

import os
import platform
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MIN_MACOS_VERSION = 14
MIN_COMPUTE_CAPABILITY, MIN_DRIVER_VERSION = 7.5, 580  # of PyTorch's CUDA 13 builds
MAX_WINDOWS_PATH = 259
LONGEST_PACKAGE_PATH = len("/Lib/site-packages/") + 126  # in PyTorch's Windows wheel
RUNTIME_LIBRARIES = ("msvcp140.dll", "msvcp140_atomic_wait.dll")
# What the installers print for each cause of a failure, and its remedy.
FAILURE_REMEDIES = {
    "CERTIFICATE_VERIFY_FAILED|invalid peer certificate|UnknownIssuer": "Your network's certificate is not "
    "trusted. Ask your administrator to add it to the system's store, or set SSL_CERT_FILE to it.",
    "No space left on device|not enough space on the disk": "The disk is full. Free some space.",
    "WinError 206|Long Path support": "A path is too long. Enable Windows's long paths and try again.",
}


class SystemFacts(NamedTuple):
    system: str  # as `platform.system`
    machine: str  # as `platform.machine`
    macos_version: str = ""
    nvidia_cards: str = ""  # lines of compute capability and driver version, as nvidia-smi prints them
    has_rocm: bool = False
    has_cpp_runtime: bool = True
    has_long_paths: bool = True


def read_system_facts() -> SystemFacts:
    facts = SystemFacts(
        platform.system(),
        platform.machine(),
        platform.mac_ver()[0],
        _query_nvidia_cards(),
        bool(shutil.which("rocm_agent_enumerator")),
    )
    if sys.platform == "win32":
        import winreg

        # Blender has a private copy of the runtime, which the backend's Python does not see.
        directory = Path(os.environ["SYSTEMROOT"], "System32")
        facts = facts._replace(
            has_cpp_runtime=all((directory / name).exists() for name in RUNTIME_LIBRARIES),
            has_long_paths=False,
        )
        key_name = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key_name) as key:
            facts = facts._replace(has_long_paths=bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0]))
    return facts


def _query_nvidia_cards() -> str:
    command = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
        return subprocess.run(command, capture_output=True, text=True, timeout=10, creationflags=flags).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def find_obstacle(facts: SystemFacts, environment: Path) -> str:
    """Return why the backend cannot be installed in `environment`, with the remedy, or an empty string."""
    is_arm, name = facts.machine.lower() in ("arm64", "aarch64"), ""
    if facts.system == "Darwin" and not is_arm:
        name = "Intel Macs, or an Intel build of Blender"
    elif facts.system == "Darwin" and int(facts.macos_version.partition(".")[0]) < MIN_MACOS_VERSION:
        name = f"macOS before {MIN_MACOS_VERSION}"
    elif facts.system == "Windows" and is_arm:
        name = "Windows on Arm"
    if name:
        return (
            f"The backend's libraries have no build for {name}. "
            "Run 'surfd serve' on another machine, and set Backend to Already Running."
        )
    if not facts.has_cpp_runtime:
        return (
            "PyTorch needs the Microsoft Visual C++ Redistributable. "
            "Install it from https://aka.ms/vs/17/release/vc_redist.x64.exe and try again."
        )
    if not facts.has_long_paths and len(str(environment)) + LONGEST_PACKAGE_PATH > MAX_WINDOWS_PATH:
        return (
            f"PyTorch's files would exceed Windows's path limit in {environment}. Enable long paths in "
            "Settings > System > Advanced, or set Backend to Existing Environment."
        )
    return ""


def select_torch_build(preference: str, facts: SystemFacts) -> tuple[str, str]:
    """Return uv's `--torch-backend`, and why an NVIDIA card will not be used, if there is such a card.

    Its "auto" goes by the driver alone, and picks an XPU build for Intel graphics, which is never used.
    """
    cards = re.findall(r"^(\d+\.\d+), (\d+)", facts.nvidia_cards, re.MULTILINE)
    if preference != "auto" or facts.has_rocm:
        return preference, ""
    if not cards:
        return "cpu", ""
    if max(float(capability) for capability, _ in cards) < MIN_COMPUTE_CAPABILITY:
        return "cpu", "PyTorch no longer supports this NVIDIA card, so the CPU is used."
    if int(cards[0][1]) < MIN_DRIVER_VERSION:
        return "cpu", f"PyTorch needs NVIDIA's driver {MIN_DRIVER_VERSION} or later, so the CPU is used."
    return preference, ""


def find_remedy(output: str) -> str:
    """Return the remedy for the cause that an installer's `output` names, or an empty string."""
    return next((remedy for cause, remedy in FAILURE_REMEDIES.items() if re.search(cause, output)), "")
