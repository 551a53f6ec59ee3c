"""Latent files: JSON with a latent and the id of the model that it belongs to."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from backend.errors import SurfdError
from backend.io.atomic import write_atomically

FORMAT = 1


def write_latent(path: Path, latent: np.ndarray, model_id: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(
            json.dumps({"format": FORMAT, "model_id": model_id, "latent": latent.tolist()})
        )


def read_latent(path: Path, model_ids: Sequence[str]) -> np.ndarray:
    """Return the latent in `path`, which must belong to one of the models `model_ids`."""
    try:
        stored = json.loads(path.read_bytes())
        version, stored_model_id = int(stored["format"]), stored["model_id"]
        latent = np.array(stored["latent"], np.float32)
    except (ValueError, KeyError, TypeError) as error:
        raise SurfdError(f"{path} is not a latent file; `surfd encode` writes one.") from error
    if version != FORMAT:
        raise SurfdError(f"{path} is from a newer Surf-D; upgrade to use it.")
    if stored_model_id not in model_ids:
        raise SurfdError(
            f"{path} belongs to model {stored_model_id}, not {model_ids[0]}; encode the garment again."
        )
    return latent
