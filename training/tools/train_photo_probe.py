"""Trains the linear probe that tells a photo's kind from its CLIP embedding.

python -m training.tools.train_photo_probe DIRECTORY

DIRECTORY is a copy of Alexey Grigorev's clothing-dataset-small. Its test split is not read.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from backend.conditions.classification import PROBE_LABELS, PROBE_PATH, ClipClassifier
from backend.conditions.clip import Clip
from backend.device import select_device
from backend.io.images import read_image

_MAX_PHOTOS_PER_LABEL = 160


def embed_split(classifier: ClipClassifier, directory: Path) -> tuple[torch.Tensor, np.ndarray]:
    labels, paths = zip(
        *(
            (index, path)
            for index, label in enumerate(PROBE_LABELS)
            for path in sorted((directory / label).glob("*.jpg"))[:_MAX_PHOTOS_PER_LABEL]
        ),
        strict=True,
    )
    embeddings = [classifier.embed_whole_photo(read_image(path)) for path in tqdm(paths, mininterval=2)]
    return torch.stack(embeddings), np.array(labels)


def main(directory: Path) -> None:
    classifier = ClipClassifier(Clip(select_device()))
    embeddings, labels = embed_split(classifier, directory / "train")
    model = LogisticRegression(C=100, class_weight="balanced", max_iter=2000).fit(embeddings.cpu(), labels)
    np.savez(PROBE_PATH, weights=model.coef_.astype(np.float32), biases=model.intercept_.astype(np.float32))
    embeddings, labels = embed_split(classifier, directory / "validation")
    for name, uses_probe in (("zero-shot", False), ("with the probe", True)):
        categories = [classifier.classify_photo(each, each if uses_probe else None) for each in embeddings]
        is_right = [
            category in [*PROBE_LABELS.values()][label]
            for category, label in zip(categories, labels, strict=True)
        ]
        print(f"Validation accuracy, {name}: {np.mean(is_right):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
