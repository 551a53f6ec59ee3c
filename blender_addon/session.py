"""The add-on's runtime state, which lasts as long as the Blender process."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy

from .client.backend import Backend, LaunchOptions
from .client.bundle import BUNDLE_DIRECTORY, ModelCapabilities, read_capabilities
from .client.http import Address
from .client.installer import Installation, get_interpreter_path
from .client.logs import get_log_path
from .errors import AddonError
from .previews import PreviewStore
from .scheduler import Scheduler
from .temporary_changes import TemporaryChanges

if TYPE_CHECKING:
    import numpy as np

    from .workflows.generation import Variation

ADDON = str(__package__)


@dataclass
class SketchWatch:
    draw_handler: Any = None  # None while strokes are not watched
    previewed: object = None  # signature of the sketch in the preview
    generated: object = None  # inputs of the last live garment


class Session:
    def __init__(self) -> None:
        self.scheduler = Scheduler()
        self.previews = PreviewStore()
        self.temporary_changes = TemporaryChanges()
        self.sketch_watch = SketchWatch()
        self.variations: list[Variation] = []
        self.mannequins: dict[str, dict[str, np.ndarray]] = {}  # by build
        # By garment uid, the measurements that its sliders show until a job has applied them.
        self.slider_targets: dict[int | None, dict[str, float]] = {}
        self.reported_capabilities: ModelCapabilities | None = None
        self._backend: Backend | None = None

    @property
    def preferences(self) -> Any:
        return bpy.context.preferences.addons[ADDON].preferences

    @cached_property
    def installation(self) -> Installation:
        return Installation(Path(bpy.utils.extension_path_user(ADDON, create=True)))

    @property
    def log_path(self) -> Path:
        return get_log_path(self.installation.root_directory)

    @property
    def capabilities(self) -> ModelCapabilities:
        """The model's inputs as the backend last reported them, or else as its pack lists them."""
        pack = to_absolute_path(self.preferences.model_pack) or BUNDLE_DIRECTORY
        return self.reported_capabilities or read_capabilities(pack)

    @property
    def needs_set_up(self) -> bool:
        return self.preferences.backend == "PRIVATE" and self.installation.get_state() != "ready"

    def get_backend(self) -> Backend:
        """Return the backend for the current preferences. Its process starts with its first job."""
        is_remote = self.preferences.backend == "RUNNING"
        source = self._get_address() if is_remote else self._get_launch_options()
        if self._backend is None or self._backend.source != source:
            self.disconnect()
            self._backend = Backend(source, self.log_path)
        return self._backend

    def get_device_arguments(self) -> tuple[str, ...]:
        device = self.preferences.device
        return () if device == "AUTO" else (f"--device={device.lower()}",)

    def disconnect(self) -> None:
        if self._backend:
            self._backend.stop()
        self._backend = self.reported_capabilities = None

    def clear_file_state(self) -> None:
        self.scheduler.cancel_file_tasks()
        self.variations.clear()
        self.previews.clear()

    def _get_address(self) -> Address:
        token = self.preferences.token.strip()
        if not re.fullmatch(r"[\w-]+", token, re.ASCII):
            raise AddonError("The backend's token is missing or malformed. Copy it from its connection file.")
        return Address(self.preferences.port, token)

    def _get_launch_options(self) -> LaunchOptions:
        preferences = self.preferences
        arguments: tuple[str, ...] = (f"--idle-minutes={preferences.idle_minutes}",)
        arguments += self.get_device_arguments()
        if pack := to_absolute_path(preferences.model_pack):
            arguments += (f"--model={pack}",)
        if preferences.backend == "EXISTING":
            variables = {} if bpy.app.online_access else {"HF_HUB_OFFLINE": "1"}
            return LaunchOptions(self._find_existing_python(), arguments, variables)
        match self.installation.get_state():
            case "missing":
                raise AddonError("The backend is not set up yet. Press Set Up Backend.")
            case "outdated":
                raise AddonError("The backend is from another release of the add-on. Press Update Backend.")
        return self.installation.get_launch_options(arguments)

    def _find_existing_python(self) -> Path:
        python = to_absolute_path(self.preferences.environment)
        if python and python.is_dir():
            python = get_interpreter_path(python)
        if not (python and python.is_file()):
            raise AddonError(
                "The existing environment has no Python. Choose its interpreter in the preferences."
            )
        return python


def to_absolute_path(setting: str) -> Path | None:
    # Not resolved: a virtual environment's interpreter is a symlink that must be run by its own path.
    return Path(bpy.path.abspath(setting)).expanduser().absolute() if setting else None


session = Session()
