"""Loading of the shapes that a recipe and the command line specify."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from backend.errors import SurfdError
from backend.packs.pack import load_pack
from training.cache import RunDirectory, compute_digest
from training.config import Recipe
from training.corpus import TrainingShape
from training.datasets.importing import import_garments, import_objects
from training.datasets.preprocessing import Up
from training.datasets.readers import list_items
from training.fine_tuning import build_replay_set
from training.stages.garments import build_wardrobe
from training.synthetic.objects import build_objects

_NEW_SHAPE_FRACTION = 0.3  # of each batch when fine-tuning
_MAX_HELD_OUT_FRACTION = 0.1


@dataclass
class ShapeSources:
    run: RunDirectory
    recipe: Recipe
    directory: Path | None  # the user's meshes
    up: Up
    base: Path | None  # the pack that is fine-tuned
    workers: int

    def load_training_shapes(self) -> list[TrainingShape]:
        data = self.recipe.data
        new_shapes = (
            self._import_shapes(self.directory)[0]
            if self.directory
            else self._generate_shapes(range(data.shapes))
        )
        if not self.directory:
            first = data.shapes + data.held_out
            validation = self._generate_shapes(range(first, first + data.validation))
            new_shapes += [replace(shape, is_validation=True) for shape in validation]
        if not self.base:
            return new_shapes
        replay_shapes = self._build_replay_shapes(self.base, data.shapes)
        weight = max(
            _NEW_SHAPE_FRACTION / (1 - _NEW_SHAPE_FRACTION) * len(replay_shapes) / len(new_shapes), 1
        )
        return [*(replace(shape, weight=weight) for shape in new_shapes), *replay_shapes]

    def load_held_out_shapes(self) -> list[TrainingShape]:
        data = self.recipe.data
        if self.directory:
            return self._import_shapes(self.directory)[1]
        return self._generate_shapes(range(data.shapes, data.shapes + data.held_out))

    def load_held_out_combinations(self, indices: range) -> list[TrainingShape]:
        seed = self.recipe.data.seed
        directory = self.run.get_synthetic_directory("combinations", seed)
        return build_wardrobe(directory, indices, seed, self.workers, is_held_out=True)

    def _generate_shapes(self, indices: range) -> list[TrainingShape]:
        data = self.recipe.data
        if data.source == "folder":
            raise SurfdError("This recipe trains on your own meshes; pass their directory with --data.")
        build = build_wardrobe if data.source == "wardrobe" else build_objects
        return build(
            self.run.get_synthetic_directory(data.source, data.seed), indices, data.seed, self.workers
        )

    def _import_shapes(self, directory: Path) -> tuple[list[TrainingShape], list[TrainingShape]]:
        """Return the training shapes and the held-out shapes in `directory`."""
        items = list_items(directory)
        settings = self.recipe.autoencoder
        if self.base:
            settings = load_pack(self.base, torch.device("cpu")).config.autoencoder
        if settings and settings.is_garment_model:
            stage = self.run.get_stage_directory("meshes", settings.bounds)
            shapes = import_garments(stage, items, np.array(settings.bounds), self.workers)
        else:
            shapes = import_objects(
                self.run.get_stage_directory("meshes", self.up), items, self.up, self.workers
            )
        if len(shapes) < 2:
            raise SurfdError(f"{directory} has {len(shapes)} usable meshes; training needs at least two.")
        shapes.sort(key=lambda shape: compute_digest(shape.path.stem))
        count = min(self.recipe.data.held_out, int(_MAX_HELD_OUT_FRACTION * len(shapes)))
        return shapes[count:], shapes[:count]

    def _build_replay_shapes(self, source: Path, count: int) -> list[TrainingShape]:
        pack = load_pack(source, torch.device("cpu"))
        return build_replay_set(self.run.get_stage_directory("rehearsal", pack.id), pack, source, count)
