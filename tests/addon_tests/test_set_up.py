"""Set Up Backend, with real venv and pip but a tiny wheel in place of gigabytes of PyTorch."""

import json
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import pytest
from harness import (
    generate,
    get_job_runner,
    get_session,
    import_addon_module,
    install,
    list_process_group,
    tick_until,
    wait_until_idle,
)

TINY_SERVER = """
import http.server, json, os, pathlib, sys
import tiny_dependency

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        found = pathlib.Path(os.environ["HF_HUB_CACHE"], "clip").exists()
        state = "done" if found else "failed"
        reply = {"service": "surfd", "protocol": 1, "state": state, "error": "No CLIP."}
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + json.dumps(reply).encode())
    do_PUT = do_GET

server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path("partial").write_text(json.dumps({"port": server.server_port, "token": "token"}))
os.replace("partial", sys.argv[-1].partition("=")[2])
server.serve_forever()
"""


def write_wheel(folder: Path, name: str, files: dict[str, str], metadata: str = "") -> str:
    wheel, info = folder / f"{name}-1-py3-none-any.whl", f"{name}-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n{metadata}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return wheel.name


def install_release(extension: Path, folder: Path, release: str) -> None:
    """Install the add-on's zip with the tiny backend in it, as an upgrade."""
    files = {"backend/server.py": TINY_SERVER, "backend/__init__.py": f"# {release}"}
    wheel = write_wheel(folder, "surfd", files, "Requires-Dist: tiny_dependency\n")
    with zipfile.ZipFile(extension) as real, zipfile.ZipFile(folder / "release.zip", "w") as archive:
        for name in real.namelist():
            if name == "bundle/constants.json" or not name.startswith("bundle/"):
                archive.writestr(name, real.read(name))
        archive.write(folder / wheel, f"bundle/{wheel}")
        archive.writestr("bundle/bundle.json", json.dumps({"wheel": wheel, "digest": release}))
    install(folder / "release.zip")


@pytest.fixture
def offline(preferences: Any, extension: Path, tmp_path: Path) -> Iterator[Path]:
    folder = tmp_path / "off: line"
    (folder / "weights").mkdir(parents=True)
    install_release(extension, tmp_path, "first")
    chosen = get_session().preferences
    chosen.backend, chosen.offline_folder = "PRIVATE", str(folder)
    bpy.context.preferences.system.use_online_access = False
    yield folder
    shutil.rmtree(get_session().installation.environment, ignore_errors=True)
    install(extension)


def test_nothing_is_downloaded_without_online_access(preferences: Any) -> None:
    preferences.backend = "PRIVATE"
    bpy.context.preferences.system.use_online_access = False
    with pytest.raises(RuntimeError, match="Press Set Up Backend"):
        generate()
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.surfd.set_up()
    assert not get_session().installation.environment.exists()


def test_two_set_ups_do_not_run_at_once(offline: Path) -> None:
    with get_session().installation.lock(), pytest.raises(RuntimeError, match="Another Blender"):
        bpy.ops.surfd.set_up()


def test_set_up_survives_a_file_load_and_stops_on_cancel(
    offline: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    started = []
    process = import_addon_module("client.process").Process

    def start_and_record(*arguments: Any) -> Any:
        started.append(process(*arguments))
        return started[-1]

    monkeypatch.setattr(import_addon_module("client.installer"), "Process", start_and_record)
    bpy.ops.surfd.set_up(wait=False)
    tick_until(lambda: started)
    bpy.ops.wm.read_homefile(use_empty=True)
    assert get_job_runner().is_busy and get_job_runner().progress.stage == "Making the environment"
    bpy.ops.surfd.cancel()
    tick_until(lambda: not list_process_group(started[0].child.pid))
    assert started[0].child.wait() < 0 and get_session().needs_set_up


def test_set_up_resumes_after_failures_and_upgrades(offline: Path, extension: Path, tmp_path: Path) -> None:
    with pytest.raises(RuntimeError, match="Add the wheels that the log names"):
        bpy.ops.surfd.set_up()
    assert "tiny" in get_session().log_path.read_text()

    dependency = write_wheel(offline, "tiny_dependency", {"tiny_dependency.py": ""})
    with pytest.raises(RuntimeError, match="No CLIP"):
        bpy.ops.surfd.set_up()
    assert get_session().needs_set_up

    (offline / dependency).unlink()  # installed by now, and not to be needed again
    (offline / "weights" / "clip").touch()
    bpy.ops.surfd.set_up(wait=False)
    wait_until_idle()
    assert not get_job_runner().error and not get_session().needs_set_up

    install_release(extension, tmp_path, "second")
    with pytest.raises(RuntimeError, match="Press Update Backend"):
        generate()
    bpy.ops.surfd.set_up()
    installation = get_session().installation
    assert next(installation.environment.rglob("backend/__init__.py")).read_text() == "# second"
    assert installation.get_state() == "ready" and not installation.downloads.exists()

    write_wheel(offline, "tiny_dependency", {"tiny_dependency.py": ""})
    next(installation.environment.rglob("tiny_dependency.py")).unlink()
    bpy.ops.surfd.set_up()
    assert list(installation.environment.rglob("tiny_dependency.py"))


@pytest.mark.parametrize(
    ("facts", "profile", "cause"),
    [
        (("Darwin", "x86_64", "14.5"), "ann", "Intel"),
        (("Darwin", "arm64", "13.6"), "ann", "before 14"),
        (("Darwin", "arm64", "15.1"), "ann", None),
        (("Windows", "ARM64"), "ann", "Arm"),
        (("Windows", "AMD64", "", "", False, False), "ann", "Visual C++"),
        (("Windows", "AMD64", "", "", False, True, False), "Łukasz", None),
        (("Windows", "AMD64", "", "", False, True, False), "a-profile-with-a-very-long-name", "long paths"),
    ],
)
def test_obstacle_is_named(facts, profile, cause):
    system = import_addon_module("client.system")
    environment = Path(
        f"C:/Users/{profile}/AppData/Roaming/Blender Foundation/Blender/5.3",
        "extensions/.user/user_default/surfd/env",
    )
    obstacle = system.find_obstacle(system.SystemFacts(*facts), environment)
    assert cause in obstacle if cause else not obstacle


@pytest.mark.parametrize(
    ("cards", "expected", "reason"),
    [
        ("8.9, 581.57\n", "auto", ""),
        ("6.1, 581.57\r\n8.6, 581.57\r\n", "auto", ""),
        ("6.1, 581.57\n", "cpu", "no longer supports"),
        ("8.6, 572.16\n", "cpu", "driver 580"),
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", "cpu", ""),
    ],
)
def test_automatic_torch_build_follows_the_card_and_the_driver(cards, expected, reason):
    system = import_addon_module("client.system")
    build, note = system.select_torch_build("auto", system.SystemFacts("Windows", "AMD64", "", cards))
    assert build == expected and reason in note and bool(note) == bool(reason)


def test_failed_step_names_its_cause_and_ignores_blenders_certificates(tmp_path, monkeypatch):
    installer = import_addon_module("client.installer")
    monkeypatch.setenv("SSL_CERT_FILE", "/blender/python/lib/site-packages/certifi/cacert.pem")
    script = (
        "import os; exit(0 if 'SSL_CERT_FILE' in os.environ else 'invalid peer certificate: UnknownIssuer')"
    )
    step = installer.Step(installer.Progress("Installing", 0), (sys.executable, "-c", script), "Try again.")
    with pytest.raises(import_addon_module("errors").AddonError, match="certificate is not trusted"):
        list(installer.Installation(tmp_path).run_step(step))
