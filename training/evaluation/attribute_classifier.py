"""Classification of a garment's attributes from its measurements, independently of the networks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from backend.geometry.mesh import Mesh
from backend.io.atomic import write_atomically
from training.cache import build_missing_files
from training.corpus import TrainingShape
from training.evaluation.measurements import compute_features

JUDGED_ATTRIBUTES = (
    "kind",
    "build",
    "sleeves",
    "sleeve_shape",
    "length",
    "neckline",
    "back",
    "front",
    "fit",
    "skirt",
    "hem",
    "leg",
    "waist",
)


class AttributeClassifier:
    def __init__(self, directory: Path, shapes: Sequence[TrainingShape], workers: int) -> None:
        """Fit one forest per attribute on `shapes`, whose features are cached in `directory`."""
        jobs = {directory / f"{shape.name}.npz": shape for shape in shapes}
        build_missing_files(_save_features, jobs, "features", workers)
        features = np.stack([np.load(path)["features"] for path in jobs])
        self._forests = {}
        for name in JUDGED_ATTRIBUTES:
            if labelled := [index for index, shape in enumerate(shapes) if name in shape.attributes]:
                forest = ExtraTreesClassifier(80, max_features=0.15, random_state=0, n_jobs=workers)
                forest.fit(features[labelled], [shapes[index].attributes[name] for index in labelled])
                self._forests[name] = forest.set_params(n_jobs=1)

    def predict_attributes(self, mesh: Mesh) -> dict[str, str]:
        features = compute_features(mesh)[None]
        return {name: str(forest.predict(features)[0]) for name, forest in self._forests.items()}


def _save_features(path: Path, shape: TrainingShape) -> None:
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, features=compute_features(shape.mesh).astype(np.float32))
