"""Migration of network weights that were stored in format 1, by model packs and by training checkpoints."""

from torch import Tensor

_RENAMED_MODULES = {
    "entry": "input_projection",
    "exit": "output_projection",
    "gather": "attention_projection",
    "places": "position_embedding",
    "reader": "topology_head",
    "steer": "conditioning",
}


def migrate_state_dict(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return `state` with the module names of format 1 replaced. Current names are left unchanged."""
    return {
        ".".join(_RENAMED_MODULES.get(name, name) for name in key.split(".")): tensor
        for key, tensor in state.items()
    }
