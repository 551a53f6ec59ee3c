"""Editing of a generated garment by words and measurements."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch

from backend.conditions.edit_parsing import MEASURED_ATTRIBUTES, parse_edit, rewrite_prompt
from backend.conditions.labelling import label_garment
from backend.conditions.prompt_parsing import normalize_prompt
from backend.conditions.shape_words import parse_shape, resolve_attributes
from backend.conditions.style_parsing import names_appearance, parse_style
from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.generator import Generator
from backend.limits import MEASUREMENT_RANGES
from backend.materials.style import Style
from backend.networks.flow import FlowDenoiser
from backend.networks.latent_editing import Description, LatentEditor
from backend.options import Conditions, MeshOptions
from backend.progress import ProgressCallback

_DEFAULT_OPTIONS = MeshOptions()
_SURFACE_MEASUREMENTS = {"hem_height", "sleeve_length"}
_SLEEVELESS_NECKLINES = ("strapless", "straps", "halter")
_TOLERANCE, _OVERSHOOT = 0.01, 0.15  # metres
_MAX_INTERPOLATIONS = 5
_MAX_MISS = 0.02  # metres; a measurement that ends farther from its target is reported


def edit_garment(
    generator: Generator,
    garment: GarmentAsset,
    prompt: str = "",
    measurements: Mapping[str, float] | None = None,
    options: MeshOptions = _DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> GarmentAsset:
    """Return `garment` with the changes that `prompt` and `measurements` ask for.

    If its shape changes, the result is bare and on the mannequin. Otherwise it keeps its mesh and its fit.
    """
    request = Conditions(prompt, measurements=measurements or {})
    if garment.model_id not in generator.model_ids:
        raise SurfdError(f"The garment has no latent of model {generator.model_id}, which an edit requires.")
    garment = generator.attach_panel_predictor(garment)
    changes, description = parse_edit(prompt, garment.category)
    if missing := sorted({*changes, *request.measurements} - garment.measurements.keys()):
        present = ", ".join(garment.measurements) or "no measurements"
        raise SurfdError(f"This {garment.category} has no {missing[0]}; it has {present}.")
    targets = {
        name: float(np.clip(garment.measurements[name] + change, *MEASUREMENT_RANGES[name]))
        for name, change in changes.items()
    } | dict(request.measurements)
    supported = generator.pack.config.attributes.get(garment.category, {})
    named = resolve_attributes(parse_shape(normalize_prompt(description))[0], supported)
    attributes = dict(named.items() - garment.attributes.items())

    edited = replace(garment, materials=(), details=None)
    if attributes or targets:
        # Between two named lengths the cloth can fade out, and then the full mesh differs from a coarse one.
        results = []
        for latent in _iterate_edited_latents(generator, garment, attributes, targets):
            results.append(generator.decode(latent, options, progress))
            if _measure_miss(results[-1].measurements, targets) <= _MAX_MISS:
                break
        best = min(results, key=lambda result: _measure_miss(result.measurements, targets))
        edited = replace(best, category=garment.category)
    changed = {name for name, value in garment.attributes.items() if edited.attributes.get(name) != value}
    style = garment.style
    text = rewrite_prompt(style.prompt if style else "", description, changed)
    edited = label_garment(
        edited,
        text,
        style.seed if style else 0,
        artwork=style.artwork if style else None,
        colour=garment.colour,
    )
    if style and edited.style:
        edited = replace(edited, style=_keep_overrides(style, edited.style, garment.category, description))
    missed = [
        name
        for name, value in targets.items()
        if abs(edited.measurements.get(name, value) - value) > _MAX_MISS
    ]
    notes = [f"{name} {targets[name]:.2f} (it reached {edited.measurements[name]:.2f})" for name in missed]
    return replace(edited, ignored=(*edited.ignored, *notes))


def _keep_overrides(old: Style, new: Style, category: str, description: str) -> Style:
    """Return `old` with only those changes that the prompt of `new` makes to its own."""
    parsed = parse_style(old.prompt, category, old.seed, artwork=old.artwork)
    changes = {name: value for name, value in vars(new).items() if value != getattr(parsed, name)}
    if names_appearance(description) and old.artwork and old.artwork.placement == "repeat":
        changes["artwork"] = None  # it would hide the new colour or print
    changes["details"] = old.details - (parsed.details - new.details) | (new.details - parsed.details)
    return replace(old, **changes)


def _measure_miss(measurements: Mapping[str, float], targets: Mapping[str, float]) -> float:
    """Return the largest error among those of `targets` that are measured on the surface."""
    names = targets.keys() & measurements.keys() & _SURFACE_MEASUREMENTS
    return max((abs(measurements[name] - targets[name]) for name in names), default=0)


def _iterate_edited_latents(
    generator: Generator, garment: GarmentAsset, attributes: dict[str, str], targets: dict[str, float]
) -> Iterator[np.ndarray]:
    """Yield latents with `attributes` and `targets`. Each further one is for a length that was missed."""
    pack = generator.pack
    if not isinstance(pack.denoiser, FlowDenoiser):
        raise SurfdError("This model cannot change a garment's shape; use the shipped model.")
    source = torch.from_numpy(generator.migrate_latent(garment.latent)).to(generator.device)
    readings = generator.read_descriptors(source)[1]
    # An attribute and its measurement determine each other, so changing one releases the other.
    released = {MEASURED_ATTRIBUTES[name] for name in targets if name != "neckline_depth"}
    kept_attributes = {name: value for name, value in garment.attributes.items() if name not in released}
    kept_measurements = {
        name: value for name, value in readings.items() if MEASURED_ATTRIBUTES[name] not in attributes
    }
    if (
        "sleeve_shape" in attributes
        and "sleeves" not in attributes
        and garment.attributes.get("sleeves") == "none"
    ):
        del kept_attributes["sleeves"], kept_measurements["sleeve_length"]
    if attributes.get("neckline") in _SLEEVELESS_NECKLINES:
        attributes = {"sleeves": "none"} | attributes
        kept_measurements.pop("sleeve_length", None)
    if attributes.get("sleeves") == "none":
        kept_attributes.pop("sleeve_shape", None)
    editor = LatentEditor(pack.autoencoder, pack.denoiser, pack.descriptor_space)

    def edit_towards(measurements: Mapping[str, float]) -> np.ndarray:
        target = Description(kept_attributes | attributes, kept_measurements | dict(measurements))
        category = generator.categories.index(garment.category)
        return (
            editor.edit_latent(source, category, Description(garment.attributes, readings), target)
            .cpu()
            .numpy()
        )

    latent, names = edit_towards(targets), sorted(targets.keys() & _SURFACE_MEASUREMENTS)
    start = torch.from_numpy(latent).to(generator.device)
    yield generator.snap_latent(start, targets).cpu().numpy() if names else latent
    for name in names:
        yield (latent := _interpolate_to_target(generator, latent, name, targets, edit_towards))


def _interpolate_to_target(
    generator: Generator,
    latent: np.ndarray,
    name: str,
    targets: Mapping[str, float],
    edit_towards: Callable[[Mapping[str, float]], np.ndarray],
) -> np.ndarray:
    """Return the latent between `latent` and an edit beyond the target whose surface best meets it.

    The flow keeps to the lengths of named styles, such as short and three-quarter sleeves.
    """

    def measure_latent(candidate: np.ndarray) -> tuple[np.ndarray, float]:
        return candidate, generator.read_measurements(candidate).get(name, targets[name]) - targets[name]

    near = measure_latent(latent)
    overshoot = np.clip(targets[name] - np.sign(near[1]) * _OVERSHOOT, *MEASUREMENT_RANGES[name])
    far = measure_latent(edit_towards({**targets, name: float(overshoot)}))
    for _ in range(_MAX_INTERPOLATIONS):
        if near[1] * far[1] >= 0 or min(abs(near[1]), abs(far[1])) < _TOLERANCE:
            break
        middle = measure_latent(near[0] + np.float32(near[1] / (near[1] - far[1])) * (far[0] - near[0]))
        near, far = (middle, far) if middle[1] * near[1] > 0 else (near, middle)
    return min(near, far, key=lambda result: abs(result[1]))[0]
