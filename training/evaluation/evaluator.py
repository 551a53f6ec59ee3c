"""Loading of the shapes that each check needs, and dispatch of the checks."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from backend.errors import SurfdError
from backend.generator import Generator
from backend.options import Conditions
from training.cache import RunDirectory, get_default_run_directory
from training.config import Data, Recipe, get_recipe_path, load_recipe
from training.corpus import TrainingShape
from training.datasets.preprocessing import Up
from training.evaluation import condition_metrics, distribution_metrics, edit_metrics, prompt_metrics
from training.evaluation.attribute_classifier import AttributeClassifier
from training.metrics import Metrics
from training.sources import ShapeSources
from training.stages.embeddings import detect_edges, render_snapshot, sample_caption

_CLASSIFIER_DRAPES_PER_PROMPT = 8


class Evaluator:
    def __init__(
        self,
        model: Path | None,
        device: str | None,
        data: Path | None,
        up: Up,
        out: Path | None,
        workers: int,
        count: int,
    ) -> None:
        self._generator, self._count = Generator(model, device), count
        config = self._generator.pack.config
        # An imported pack has no recipe, and is evaluated on a fraction of the data directory.
        stored = config.provenance.get("recipe")
        recipe = Recipe.model_validate(stored) if stored else load_recipe(get_recipe_path("shapes"))
        recipe = recipe.model_copy(update={"autoencoder": config.autoencoder})
        if recipe.data.source == "folder" and not data and self._generator.makes_garments:
            recipe = load_recipe(get_recipe_path("garments"))  # a fine-tuned pack, on the original wardrobe
        self._sources = ShapeSources(
            RunDirectory(out or get_default_run_directory("garments")), recipe, data, up, None, workers
        )

    def run_check(self, check: str, drawings: Path | None, photos: Path | None) -> Metrics:
        """Return the metrics of `check`, or none if it does not apply to this pack and data."""
        generator, count, shapes = self._generator, self._count, self._held_out
        meshes = [shape.mesh for shape in shapes]
        drapes = [(mesh, shape.design) for mesh, shape in zip(meshes, shapes, strict=True) if shape.design]
        small_count = max(count // 12, 2)
        match check:
            case "prompts" if drapes:
                metrics = prompt_metrics.evaluate_classifier(self._classifier, drapes[:count])
                return metrics | prompt_metrics.evaluate_prompts(generator, self._classifier, count)
            case "combinations" if drapes:
                unseen = self._sources.load_held_out_combinations(range(count // 2, count // 2 + count // 8))
                return prompt_metrics.evaluate_combinations(
                    generator, self._classifier, unseen, max(count // 4, 2)
                )
            case "refusals" if drapes:
                return prompt_metrics.evaluate_refusals(generator, count)
            case "measurements" if drapes and generator.pack.config.attributes:
                return prompt_metrics.evaluate_measurements(generator, drapes, small_count)
            case "edits" if drapes and generator.pack.config.attributes:
                return edit_metrics.evaluate_edits(generator, small_count)
            case "sketches" if drapes:
                return condition_metrics.evaluate_sketches(generator, drapes, 3 * small_count)
            case "pictures" if drapes:
                metrics = {}
                for directory, condition in ((drawings, "sketch"), (photos, "photo")):
                    metrics |= (
                        condition_metrics.evaluate_images(generator, self._classifier, directory, condition)
                        if directory
                        else {}
                    )
                return metrics
            case "autoencoder":
                return distribution_metrics.evaluate_autoencoder(generator, meshes[:count])
            case "distribution":
                return distribution_metrics.evaluate_distribution(generator, meshes[:count])
            case "conditioned" if generator.conditions:
                cases = [
                    (self._sample_condition(shape), mesh)
                    for shape, mesh in zip(shapes[:small_count], meshes, strict=False)
                    if not shape.design or shape.category in generator.categories  # others are refused
                ]
                return distribution_metrics.evaluate_conditioned(generator, cases) if cases else {}
            case "novelty" if len(generator.pack.corpus_latents):
                return distribution_metrics.evaluate_novelty(generator, meshes[:small_count])
        return {}

    @cached_property
    def _held_out(self) -> list[TrainingShape]:
        if len(shapes := self._sources.load_held_out_shapes()) < 2:
            raise SurfdError("Fewer than two shapes are held out; a directory needs at least 20 meshes.")
        return shapes

    @cached_property
    def _classifier(self) -> AttributeClassifier:
        recipe = self._sources.recipe
        data: Data = recipe.data.model_copy(
            update={
                "shapes": min(recipe.data.shapes, _CLASSIFIER_DRAPES_PER_PROMPT * self._count),
                "validation": 0,
            }
        )
        shapes = replace(
            self._sources, recipe=recipe.model_copy(update={"data": data})
        ).load_training_shapes()
        # The judge must know the combinations that the model has never seen.
        shapes += self._sources.load_held_out_combinations(range(self._count // 2))
        return AttributeClassifier(
            self._sources.run.get_stage_directory("features"), shapes, self._sources.workers
        )

    def _sample_condition(self, shape: TrainingShape) -> Conditions:
        """Return a condition for `shape`, of the first type that the pack takes."""
        rng = shape.create_rng()
        match self._generator.conditions[0]:
            case "text":
                return Conditions(sample_caption(shape, rng).text)
            case "category":
                return Conditions(category=shape.category)
            case "sketch":
                return Conditions(sketch=detect_edges(render_snapshot(shape.mesh, rng)))
        return Conditions(photo=render_snapshot(shape.mesh, rng))
