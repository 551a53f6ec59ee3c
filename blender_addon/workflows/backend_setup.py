"""Setting up, checking and unloading the backend."""

import bpy

from ..client.backend import Backend
from ..client.bundle import ModelCapabilities
from ..client.system import find_obstacle, read_system_facts, select_torch_build
from ..client.tasks import Task
from ..errors import AddonError
from ..session import session, to_absolute_path
from . import requests


def set_up_backend() -> Task[str]:
    preferences, facts = session.preferences, read_system_facts()
    if obstacle := find_obstacle(facts, session.installation.environment):
        raise AddonError(obstacle)
    offline = to_absolute_path(preferences.offline_folder)
    if offline and not (offline / "weights").is_dir():
        raise AddonError("The offline folder has no 'weights' folder. Choose another, or clear the setting.")
    if not (offline or bpy.app.online_access):
        raise AddonError(
            "Blender's online access is off. Allow it in Preferences > System > Network, "
            "or choose an offline folder."
        )
    session.disconnect()  # Windows cannot replace the files of a running backend
    torch_build = preferences.torch_build.lower()
    installing = session.installation.set_up(torch_build, offline, session.get_device_arguments())
    return run_installation(installing, "" if offline else select_torch_build(torch_build, facts)[1])


def run_installation(installing: Task[None], note: str) -> Task[str]:
    yield from installing
    return f"The backend is ready. {note}".strip()


def check_backend(backend: Backend) -> Task[str]:
    arrays = yield from requests.run_job(backend, {"kind": "load"})
    session.reported_capabilities = ModelCapabilities(
        arrays["categories"].tolist(), arrays["conditions"].tolist()
    )
    return f"The backend works: model {arrays['model_id']} on {arrays['device']}."


def unload_backend(backend: Backend) -> Task[str]:
    yield from backend.unload()
    return "The model's memory is free. The next job loads it again."
