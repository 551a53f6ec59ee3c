"""Installs the built zip into the real bpy. SURFD_TEST_PYTHON names the backend's interpreter."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

# Blender reads this once, on import.
USER_DIRECTORY = tempfile.TemporaryDirectory(prefix="surfd blénder ", ignore_cleanup_errors=True)
os.environ["BLENDER_USER_RESOURCES"] = USER_DIRECTORY.name

import bpy  # noqa: E402
from harness import ROOT, get_backend_python, get_session, install  # noqa: E402


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Tests that reinstall the add-on go last, because they end the warm backend."""
    items.sort(key=lambda item: "offline" in item.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def extension(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([get_backend_python(), ROOT / "build_addon.py", "-o", folder], check=True)
    archive = next(folder.glob("*.zip"))
    install(archive)
    yield archive
    get_session().disconnect()


@pytest.fixture(autouse=True)
def preferences(extension: Path) -> Iterator[Any]:
    """An empty file, and the real backend, which stays warm from one test to the next."""
    bpy.ops.wm.read_homefile(use_empty=True)
    chosen = get_session().preferences
    for name in chosen.__annotations__:
        chosen.property_unset(name)
    chosen.backend, chosen.environment = "EXISTING", get_backend_python()
    bpy.context.preferences.system.use_online_access = True
    yield chosen
    bpy.ops.surfd.cancel()


@pytest.fixture
def settings(preferences: Any) -> Any:
    return bpy.context.scene.surfd


@pytest.fixture
def own_backend(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Sets the warm backend aside, for a test that ends or replaces its own."""
    session = get_session()
    monkeypatch.setattr(session, "_backend", None)
    yield
    get_session().scheduler.shut_down()
    session.disconnect()
