"""The operators. docs/scripting.md is their reference."""

from . import backend_setup, baking, exporting, fitting, generation, photo_picking, reconstruction, sketching

CLASSES = tuple(
    cls
    for module in (
        generation,
        fitting,
        baking,
        exporting,
        sketching,
        photo_picking,
        reconstruction,
        backend_setup,
    )
    for cls in module.CLASSES
)
