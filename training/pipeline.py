"""The stages of a run, from its shapes to a model pack."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

import backend
from backend.errors import SurfdError
from backend.networks.encoders import BasisPointSetEncoder
from backend.networks.unet import UNet
from backend.packs.pack import Condition, ModelConfig, Pack, create_untrained_pack, save_pack
from training import distributed
from training.cache import RunDirectory
from training.config import Recipe
from training.corpus import TrainingShape, compute_fingerprint
from training.datasets.preprocessing import is_orientable
from training.fine_tuning import load_base_weights
from training.stages.autoencoder import AutoencoderTrainer
from training.stages.conditions import ConditionSampler
from training.stages.denoiser import train_denoiser
from training.stages.embeddings import Embeddings, build_embeddings
from training.stages.field_samples import PROBE_SHAPE_COUNT, build_samples, sample_basis_points
from training.stages.panels import has_pattern, train_panel_field
from training.stages.sketches import build_sketches
from training.warm_start import load_initial_weights, refit_basis

_MAX_BASIS_SHAPES = 6000
_DRAPING_SIZES = ("bending", "fold_lean", "fold_bunching", "cutout")  # a replayed shape does not need them


@dataclass
class Pipeline:
    run: RunDirectory
    recipe: Recipe
    shapes: list[TrainingShape]
    base: Pack | None  # the pack to fine-tune
    device: torch.device
    workers: int
    initial: Pack | None = None  # the pack whose weights training starts from, with nothing frozen

    def train_networks(self) -> Pack:
        pack, autoencoder_directory = self.train_autoencoder()
        self.train_denoiser(pack, autoencoder_directory)
        return self.train_panel_field(pack, autoencoder_directory)

    def export_pack(self, pack: Pack) -> None:
        if distributed.IS_MAIN_PROCESS:
            corpus = [_to_corpus_record(shape) for shape in self.shapes]
            save_pack(self.run.pack, pack, corpus, self.recipe.half_precision)

    def build_conditions(self, config: ModelConfig) -> tuple[Embeddings, np.ndarray | None, Path]:
        """Return the captions' embeddings, the sketches if any, and the embeddings' directory."""
        shapes, count, is_garment_model = (
            self.shapes,
            self.recipe.data.captions,
            config.autoencoder.is_garment_model,
        )
        directory = self.run.get_stage_directory(
            "embeddings", compute_fingerprint(shapes), count, config.denoiser.kind, is_garment_model
        )
        with distributed.main_process_first():
            embeddings = build_embeddings(directory, shapes, count, config, self.device)
            if config.denoiser.kind != "flow":
                return embeddings, None, directory
            sketch_directory = self.run.get_stage_directory("sketches", is_garment_model)
            return (
                embeddings,
                build_sketches(sketch_directory, shapes, is_garment_model, self.workers),
                directory,
            )

    def train_denoiser(self, pack: Pack, autoencoder_directory: Path) -> None:
        config, schedule = pack.config, self.recipe.denoiser_schedule
        embeddings, rasters, embedding_directory = self.build_conditions(config)
        if isinstance(pack.denoiser, UNet) and not self.base:
            pack.denoiser.fit_normalization(pack.corpus_latents)
        directory = self.run.get_stage_directory(
            "diffusion", autoencoder_directory.name, embedding_directory.name, config.denoiser, schedule
        )
        train_denoiser(
            directory, pack, schedule, ConditionSampler(self.shapes, config, embeddings, rasters, self.device)
        )

    def train_panel_field(self, pack: Pack, autoencoder_directory: Path) -> Pack:
        if not (panels := self.recipe.panels) or not all(map(has_pattern, self.shapes)):
            return pack
        directory = self.run.get_stage_directory("panels", autoencoder_directory.name, panels)
        initial = (
            self.initial.panel_field
            if self.initial and self.initial.config.panel_field == panels.network
            else None
        )
        return train_panel_field(
            directory, pack, panels, self.shapes[: panels.shapes], pack.corpus_latents, initial
        )

    def train_autoencoder(self) -> tuple[Pack, Path]:
        """Return a pack whose denoiser is still untrained, and the stage's directory."""
        recipe, shapes, data = self.recipe, self.shapes, self.recipe.data
        torch.manual_seed(data.seed)
        pack = create_untrained_pack(self._build_config())
        settings, encoder = pack.config.autoencoder, pack.autoencoder.encoder
        origin: object = None  # what the encoder's input depends on, besides the settings
        if self.base:
            load_base_weights(pack, self.base)
            origin = self.base.id
        elif self.initial:
            load_initial_weights(pack, self.initial)
            origin = self.initial.id
        elif isinstance(encoder, BasisPointSetEncoder):
            probed = shapes[:PROBE_SHAPE_COUNT]
            encoder.probes = torch.from_numpy(sample_basis_points(probed, len(encoder.probes)))
            origin = [shape.name for shape in probed]

        frame = settings.is_garment_model, settings.bounds, settings.field, settings.encoder
        sample_directory = self.run.get_stage_directory("samples", data.queries, data.sampling, frame, origin)
        with distributed.main_process_first():
            samples = build_samples(
                sample_directory, shapes, data, settings, encoder.get_preprocessor(), self.workers
            )
        if isinstance(encoder, BasisPointSetEncoder) and not self.base:
            fit_basis = refit_basis if self.initial else BasisPointSetEncoder.fit_basis
            fit_basis(encoder, torch.tensor(samples.encoder_inputs[:: len(shapes) // _MAX_BASIS_SHAPES + 1]))
        schedule = recipe.autoencoder_schedule
        directory = self.run.get_stage_directory(
            "autoencoder", sample_directory.name, compute_fingerprint(shapes), data.seed, settings, schedule
        )
        pack.denoiser.to(self.device)
        network = pack.autoencoder.to(self.device)
        latents = AutoencoderTrainer(network, schedule, shapes, pack.config, samples).train_latents(directory)
        return replace(pack, corpus_latents=latents), directory

    def _build_config(self) -> ModelConfig:
        recipe, shapes = self.recipe, self.shapes
        networks = self.base.config if self.base else recipe
        autoencoder, denoiser = networks.autoencoder, networks.denoiser
        if autoencoder is None or denoiser is None:
            raise SurfdError("The recipe describes no networks; pass a pack to fine-tune with --from.")
        can_change_field = (
            not (self.base or autoencoder.is_garment_model) and autoencoder.field == "two-factor"
        )
        if can_change_field and not all(is_orientable(shape.mesh) for shape in shapes):
            print("Some shapes are not orientable, so the model gets the plain field.")
            autoencoder = autoencoder.model_copy(update={"field": "plain"})
        inherited = self.base.config.categories if self.base else ()
        conditions: list[Condition] = ["text", "category", "sketch"]
        if autoencoder.is_garment_model or denoiser.kind == "unet" or any(shape.photos for shape in shapes):
            conditions.append("photo")
        return ModelConfig(
            autoencoder=autoencoder,
            denoiser=denoiser,
            categories=(*inherited, *sorted({shape.category for shape in shapes} - set(inherited))),
            attributes=self.base.config.attributes
            if self.base
            else _tabulate_attributes(shapes if autoencoder.descriptors else []),
            conditions=tuple(conditions),
            guided=True,
            provenance={
                "surfd": backend.__version__,
                "recipe": recipe.model_dump(mode="json", exclude_none=True),
                "shapes": sum(not shape.is_validation for shape in shapes),
                "fine-tuned from": self.base.id if self.base else None,
                "started from": self.initial.id if self.initial else None,
            },
        )


def _tabulate_attributes(shapes: list[TrainingShape]) -> dict[str, dict[str, tuple[str, ...]]]:
    """Return the `AttributeTable` of the designs among `shapes`."""
    table: dict[str, dict[str, tuple[str, ...]]] = {}
    triples = {
        (shape.category, *pair)
        for shape in shapes
        if shape.design
        for pair in shape.design.attributes.items()
    }
    for category, name, value in sorted(triples):
        if name != "kind":
            values = table.setdefault(category, {})
            values[name] = (*values.get(name, ()), value)
    return table


def _to_corpus_record(shape: TrainingShape) -> dict[str, object]:
    design = asdict(shape.design) if shape.design else None
    if design:
        if not design["unlabelled"]:
            del design["unlabelled"]
        design["sizes"] = {
            name: float(f"{size:.3g}") for name, size in design["sizes"].items() if name not in _DRAPING_SIZES
        }
    return {"category": shape.category, "design": design, "captions": shape.captions}
