"""Generation: from conditions to a latent, and from the latent to a validated mesh."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from backend.body.landmarks import FEMALE
from backend.body.mannequin import body_field
from backend.conditions.encoder import ConditionEncoder, EncodedConditions
from backend.conditions.labelling import label_garment
from backend.conditions.photo_reading import PhotoReading
from backend.conditions.prompt_parsing import normalize_prompt, parse_fabric
from backend.conditions.silhouettes import interpolate_outline
from backend.conditions.sketch import measure_extents
from backend.conditions.style_parsing import names_appearance
from backend.device import select_device
from backend.errors import SurfdError, UnsoundError
from backend.garment.asset import GarmentAsset
from backend.garment.finish import finish_garment
from backend.garment.pins import pin_weights
from backend.geometry.mesh import Mesh
from backend.limits import MAX_SEED, MEASUREMENT_RANGES, MIN_RESOLUTION, check_range
from backend.networks.autoencoder import Autoencoder
from backend.networks.latent_editing import correct_measurements
from backend.networks.latents import encode_shape, mesh_latent
from backend.options import Conditions, MeshOptions
from backend.packs.pack import DEFAULT_PACK_DIRECTORY, load_pack
from backend.packs.predecessor import LatentMigration
from backend.patterns.seams import PanelPredictor
from backend.progress import ProgressCallback, StageTimer
from backend.threads import use_single_thread

_MAX_DRAWS = 12
_DRAFT_RESOLUTION, _MEASURING_RESOLUTION = 48, 64
_MAX_SNAP_DISTANCE, _SNAP_TOLERANCE, _MAX_HEAD_ERROR = 0.12, 0.015, 0.06  # metres
_MAX_SNAP_ITERATIONS = 3
_MAX_CANDIDATES = 5  # latents per draw, of which only the best is meshed
_MAX_SAME_CATEGORY_STRENGTH = 0.6  # an unconditioned variation up to this strength keeps its category
_NO_CONDITIONS, _DEFAULT_OPTIONS = Conditions(), MeshOptions()
_PREVIEW_OPTIONS = MeshOptions(MIN_RESOLUTION, raw=True)
# A latent that gives no valid mesh is resampled at these noise levels, towards the training distribution.
_REPAIR_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8)
_STAGE_FRACTIONS = {"conditions": 0.0, "sampling": 0.15, "meshing": 0.25, "finishing": 0.7}


class Generator:
    def __init__(self, model: Path | str | None = None, device: str | None = None) -> None:
        self.device = select_device(device)
        directory = Path(model or DEFAULT_PACK_DIRECTORY)
        self.pack = load_pack(directory, self.device)
        self.model_id = self.pack.id
        self._migration = LatentMigration(directory, self.pack.autoencoder, self.device)
        self.model_ids = (self.model_id, *self._migration.model_ids)  # of all latents that it takes
        self.categories = self.pack.config.categories
        self.conditions = self.pack.config.conditions
        self.makes_garments = self.pack.config.autoencoder.is_garment_model
        self._constrain_latents = self.pack.autoencoder.encoder.constrain_latents
        self._condition_encoder = ConditionEncoder(self.pack, self.device)

    def warm_up(self) -> None:
        """Load CLIP and compile the kernels, so that the first garment does not wait for them."""
        self._condition_encoder.warm_up()
        if self.makes_garments:
            self.generate()

    def generate(
        self,
        conditions: Conditions | str = _NO_CONDITIONS,
        seed: int = 0,
        options: MeshOptions = _DEFAULT_OPTIONS,
        progress: ProgressCallback | None = None,
    ) -> GarmentAsset:
        zero_latent = np.zeros(self.pack.config.autoencoder.latent, np.float32)
        return self.vary(zero_latent, 1.0, conditions, seed, options, progress)

    def vary(
        self,
        latent: np.ndarray,
        strength: float,
        conditions: Conditions | str = _NO_CONDITIONS,
        seed: int = 0,
        options: MeshOptions = _DEFAULT_OPTIONS,
        progress: ProgressCallback | None = None,
    ) -> GarmentAsset:
        """Return a variation of `latent`: the same garment at `strength` 0, an unrelated one at 1."""
        check_range("strength", strength, 0, 1)
        check_range("seed", seed, 0, MAX_SEED)
        conditions = Conditions(conditions) if isinstance(conditions, str) else conditions
        start, timer = self._to_tensor(latent), StageTimer(_STAGE_FRACTIONS, progress)
        is_conditioned = conditions.prompt or conditions.category or conditions.sketch or conditions.photo
        if self.makes_garments and strength <= _MAX_SAME_CATEGORY_STRENGTH and not is_conditioned:
            conditions = replace(conditions, category=self._predict_topology(start, None)[0])
        if strength < 1 and not conditions.build:
            conditions = replace(conditions, build=self.read_descriptors(start)[0].get("build"))
        with timer.time_stage("conditions"):
            encoded = self._condition_encoder.encode_conditions(conditions)
        # Noise levels below 0.5 change little, so the square root makes `strength` perceptually even.
        levels = [strength**0.5] * _MAX_DRAWS
        latents = self._sample_latents(start, levels, encoded, conditions.guidance, int(seed), timer)
        if self.pack.config.attributes and (targets := {**encoded.extents, **conditions.measurements}):
            latents = (self.snap_latent(each, targets) for each in latents)
        garment = self._find_first_valid_garment(latents, options, timer, encoded.category)
        if not self.makes_garments:
            return garment
        prompt, photo = conditions.prompt, encoded.photo
        if not photo:
            return label_garment(garment, prompt, int(seed))
        colour, artwork = (None, None) if names_appearance(prompt) else photo.fabric
        weave = None if parse_fabric(normalize_prompt(prompt)) else photo.weave
        return label_garment(garment, prompt, int(seed), weave, photo.list_details(prompt), artwork, colour)

    def draft_mesh(self, conditions: Conditions, seed: int = 0) -> Mesh:
        """Return a coarse mesh of the first latent that `generate` draws, without validation."""
        start = torch.zeros(self.pack.config.autoencoder.latent, device=self.device)
        encoded, timer = (
            self._condition_encoder.encode_conditions(conditions),
            StageTimer(_STAGE_FRACTIONS, None),
        )
        latent = next(self._sample_latents(start, [1.0], encoded, conditions.guidance, seed, timer))
        return mesh_latent(self.pack.autoencoder, latent, _DRAFT_RESOLUTION)

    def snap_latent(self, latent: Tensor, measurements: Mapping[str, float]) -> Tensor:
        """Return `latent` with those of `measurements` that it is already close to."""
        for _ in range(_MAX_SNAP_ITERATIONS):
            readings, present = self.read_descriptors(latent)[1], self._measure_garment(latent)
            shifts = {name: measurements[name] - present[name] for name in present.keys() & measurements}
            shifts = {name: shift for name, shift in shifts.items() if abs(shift) < _MAX_SNAP_DISTANCE}
            targets = readings | {
                name: measurements[name]
                + float(np.clip(readings[name] - present[name], -_MAX_HEAD_ERROR, _MAX_HEAD_ERROR))
                for name in shifts
            }
            latent = correct_measurements(self.pack.autoencoder, self.pack.descriptor_space, latent, targets)
            if max(map(abs, shifts.values()), default=0) < _SNAP_TOLERANCE:  # so small a correction is exact
                break
        return latent

    def _measure_garment(self, latent: Tensor, mesh: Mesh | None = None) -> dict[str, float]:
        """Return the head's measurements, with the hem and the cuff from `mesh` or from a coarse mesh.

        The head can be some centimetres off. An extent far beyond its reading belongs to other cloth,
        such as a full skirt beside the wrist.
        """
        (attributes, readings), extents = self.read_descriptors(latent), {}
        has_edge = {"hem_height": True, "sleeve_length": attributes.get("sleeves") != "none"}
        if readings:
            with suppress(UnsoundError):
                mesh = mesh or mesh_latent(self.pack.autoencoder, latent, _MEASURING_RESOLUTION)
                extents = measure_extents(mesh.vertices)
        return readings | {
            name: round(float(np.clip(extents[name], *MEASUREMENT_RANGES[name])), 4)
            for name in readings.keys() & extents
            if has_edge[name] and extents[name] - readings[name] < _MAX_SNAP_DISTANCE
        }

    def read_photo(self, conditions: Conditions) -> PhotoReading:
        """Return what `conditions.photo` says, with the cutout of its garment."""
        reading = self._condition_encoder.encode_conditions(conditions).photo
        if reading is None:
            raise SurfdError("Reading a photo requires one, and a model of garments.")
        return reading

    def blend(
        self,
        latent_a: np.ndarray,
        latent_b: np.ndarray,
        amount: float,
        options: MeshOptions = _DEFAULT_OPTIONS,
        progress: ProgressCallback | None = None,
    ) -> GarmentAsset:
        """Return a garment between that of `latent_a`, at `amount` 0, and that of `latent_b`, at 1."""
        check_range("amount", amount, 0, 1)
        start = self._constrain_latents(
            torch.lerp(self._to_tensor(latent_a), self._to_tensor(latent_b), amount)
        )
        if amount in (0, 1) or not (self.makes_garments and "sketch" in self.conditions):
            return self.decode(start.cpu().numpy(), options, progress)
        # Linear interpolation leaves the training distribution, so an interpolated outline guides it back.
        first, second = (self.decode(latent, _PREVIEW_OPTIONS, progress) for latent in (latent_a, latent_b))
        category = first.category if first.category == second.category else None
        nearer = second if amount > 0.5 else first
        outline = interpolate_outline(first.mesh, second.mesh, amount)
        encoded = self._condition_encoder.encode_conditions(
            Conditions(category=category, sketch=outline, view="front", build=nearer.attributes.get("build"))
        )
        levels = np.linspace(min(0.25 + 4 * min(amount, 1 - amount), 0.8), 1, _MAX_DRAWS).tolist()
        timer = StageTimer(_STAGE_FRACTIONS, progress)
        latents = self._sample_latents(start, levels, encoded, 1.0, 0, timer)
        return self._find_first_valid_garment(latents, options, timer, category)

    def decode(
        self,
        latent: np.ndarray,
        options: MeshOptions = _DEFAULT_OPTIONS,
        progress: ProgressCallback | None = None,
    ) -> GarmentAsset:
        """Mesh a stored `latent` again, for instance at another edge length."""
        start, timer = self._to_tensor(latent), StageTimer(_STAGE_FRACTIONS, progress)
        if self._migration.is_outdated(latent):
            with suppress(UnsoundError):
                return self._decode_outdated(np.asarray(latent, np.float32), options, timer)
        build = self.read_descriptors(start)[0].get("build")
        encoded = self._condition_encoder.encode_conditions(Conditions(build=build))
        repaired = self._sample_latents(start, _REPAIR_LEVELS, encoded, 1.0, 0, timer)
        return self._find_first_valid_garment(chain([start], repaired), options, timer, None)

    def encode(self, shape: Mesh | np.ndarray, refine: bool = True) -> np.ndarray:
        """Return the latent of a mesh or an (n, 3) point cloud that is positioned on the mannequin."""
        return encode_shape(self.pack.autoencoder, shape, refine).cpu().numpy()

    def attach_panel_predictor(self, garment: GarmentAsset) -> GarmentAsset:
        """Return a stored `garment` with the panel field at its latent, if this model made it."""
        if garment.model_id not in self.model_ids:
            return garment
        latent = self._to_tensor(garment.latent)
        is_decoded = len(garment.mesh.faces) > 0 and not garment.is_fitted
        attributes = self.read_descriptors(latent)[0]
        measurements = self._measure_garment(latent, garment.mesh if is_decoded else None)
        predictor = self._get_panel_predictor(garment.latent)
        return replace(garment, panel_predictor=predictor, attributes=attributes, measurements=measurements)

    def migrate_latent(self, latent: np.ndarray) -> np.ndarray:
        """Return `latent` in this model's latent space, if it is from the model that this one replaced."""
        return self._to_tensor(latent).cpu().numpy()

    def read_measurements(self, latent: np.ndarray) -> dict[str, float]:
        """Return the measurements that the garment of `latent` has, in metres on the mannequin."""
        return self._measure_garment(self._to_tensor(latent))

    def read_descriptors(self, latent: Tensor) -> tuple[dict[str, str], dict[str, float]]:
        """Return the attributes and measurements that the descriptor head reads from `latent`."""
        head = self.pack.autoencoder.descriptor_head
        return self.pack.descriptor_space.decode(head(latent).cpu().numpy()) if head else ({}, {})

    def _decode_outdated(self, latent: np.ndarray, options: MeshOptions, timer: StageTimer) -> GarmentAsset:
        """Return `latent` decoded by the predecessor, with this model's panels."""
        config, network = self._migration.predecessor
        tensor = torch.from_numpy(latent).to(self.device)
        category, opening_count = (int(logits.argmax()) for logits in network.predict_topology(tensor))
        garment = self._build_garment(network, tensor, opening_count, FEMALE, options, timer)
        garment = replace(garment, category=config.categories[category], model_id=config.id, draws=1)
        return self.attach_panel_predictor(replace(garment, timings=timer.timings))

    def _get_panel_predictor(self, latent: np.ndarray) -> PanelPredictor | None:
        """Return the panel field at `latent`, or None if the pack has none."""
        field = self.pack.panel_field
        return partial(field.predict_panels, self._to_tensor(latent)) if field else None

    def _to_tensor(self, values: np.ndarray) -> Tensor:
        values = self._migration.migrate_latent(values) if self._migration.is_outdated(values) else values
        latent = torch.tensor(np.asarray(values), dtype=torch.float32, device=self.device)
        size = self.pack.config.autoencoder.latent
        if latent.shape != (size,) or not latent.isfinite().all():
            raise SurfdError(f"latent must be {size} finite numbers, got shape {tuple(latent.shape)}")
        return latent

    def _sample_latents(
        self,
        start: Tensor,
        levels: Iterable[float],
        encoded: EncodedConditions,
        guidance: float,
        seed: int,
        timer: StageTimer,
    ) -> Iterator[Tensor]:
        """Yield `start` noised to each of `levels` and denoised, as the best match of a few candidates."""
        generator = torch.Generator().manual_seed(seed)
        guidance = guidance if self.pack.config.guided else 1.0
        context = self.pack.denoiser.encode_conditions(encoded.batch)
        # The flow's operations take less time than waking other threads.
        is_small = self.pack.config.denoiser.kind == "flow"
        for level in levels:
            candidates = []
            with (
                timer.time_stage("sampling"),
                torch.no_grad(),
                use_single_thread() if is_small else nullcontext(),
            ):
                for _ in range(_MAX_CANDIDATES):
                    latent = self._constrain_latents(
                        self.pack.denoiser.sample(start, level, context, guidance, generator)
                    )
                    candidates.append((self._count_mismatches(latent, encoded), latent))
                    if not candidates[-1][0]:
                        break
            yield min(candidates, key=lambda candidate: candidate[0])[1]

    def _count_mismatches(self, latent: Tensor, encoded: EncodedConditions) -> int:
        """Return how many of the requested attributes `latent` lacks. A wrong category outweighs them all."""
        if not encoded.attributes:
            return 0
        is_wrong_category = encoded.category not in (None, self._predict_topology(latent, None)[0])
        missing = encoded.attributes.items() - self.read_descriptors(latent)[0].items()
        return len(missing) + is_wrong_category * (len(encoded.attributes) + 1)

    def _find_first_valid_garment(
        self,
        latents: Iterable[Tensor],
        options: MeshOptions,
        timer: StageTimer,
        expected_category: str | None,
    ) -> GarmentAsset:
        for draw_count, latent in enumerate(latents, 1):
            category, opening_count = self._predict_topology(latent, expected_category)
            if expected_category not in (None, category):
                reason = f"Its category was {category!r}, not {expected_category!r}."
                continue
            try:
                build = self.read_descriptors(latent)[0].get("build", FEMALE)
                garment = self._build_garment(
                    self.pack.autoencoder, latent, opening_count, build, options, timer
                )
            except UnsoundError as error:
                reason = str(error)
                continue
            garment = replace(garment, category=category, draws=draw_count, timings=timer.timings)
            return self.attach_panel_predictor(garment)
        raise UnsoundError(f"None of {draw_count} samples was valid; try another seed or prompt. {reason}")

    def _predict_topology(self, latent: Tensor, expected_category: str | None) -> tuple[str, int]:
        """Return the category and the opening count that the mesh of `latent` is validated against."""
        if not self.makes_garments:
            return expected_category or "shape", 0
        category_logits, opening_logits = self.pack.autoencoder.predict_topology(latent)
        return self.categories[int(category_logits.argmax())], int(opening_logits.argmax())

    def _build_garment(
        self,
        network: Autoencoder,
        latent: Tensor,
        opening_count: int,
        build: str,
        options: MeshOptions,
        timer: StageTimer,
    ) -> GarmentAsset:
        with timer.time_stage("meshing"):
            mesh = mesh_latent(network, latent, options.resolution, timer.report_progress)
        if self.makes_garments and not options.raw:
            with timer.time_stage("finishing"):
                mesh = finish_garment(mesh, opening_count, body_field(build), options.edge_length)
        return GarmentAsset(
            mesh,
            pins=pin_weights(mesh) if self.makes_garments else np.zeros(len(mesh.vertices), np.float32),
            is_garment=self.makes_garments,
            is_raw=options.raw,
            latent=latent.cpu().numpy(),
            model_id=self.model_id,
        )
