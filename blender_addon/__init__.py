"""Surf-D for Blender.

Registration imports only the interface. `workflows` and the array modules of `scene` need NumPy, which takes
longer to import than the rest of the add-on, so operators import them on first use.
"""

import bpy

from . import operators, sketch_watcher
from .session import session
from .ui import panels, preferences, properties

CLASSES = (*preferences.CLASSES, *properties.CLASSES, *operators.CLASSES, *panels.CLASSES)


@bpy.app.handlers.persistent
def on_load_pre(*_: object) -> None:
    """Drop all state that refers to the closing file. The backend keeps running."""
    sketch_watcher.stop_watching()
    session.clear_file_state()


@bpy.app.handlers.persistent
def on_save_pre(*_: object) -> None:
    """Undo a job's temporary changes to the scene, so that they are not stored."""
    session.temporary_changes.suspend()


@bpy.app.handlers.persistent
def on_save_post(*_: object) -> None:
    session.temporary_changes.resume()


HANDLERS = (
    (bpy.app.handlers.load_pre, on_load_pre),
    (bpy.app.handlers.save_pre, on_save_pre),
    (bpy.app.handlers.save_post, on_save_post),
    (bpy.app.handlers.save_post_fail, on_save_post),
)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    properties.register_properties()
    for handlers, handler in HANDLERS:
        handlers.append(handler)


def unregister() -> None:
    for handlers, handler in HANDLERS:
        handlers.remove(handler)
    on_load_pre()
    session.scheduler.shut_down()
    session.disconnect()
    properties.unregister_properties()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
