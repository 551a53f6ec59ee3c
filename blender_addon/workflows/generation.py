"""Generation of garments: single, in batches, or from stored latents."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import bpy

from ..client.backend import Backend
from ..client.tasks import Progress, Task, map_progress
from ..errors import AddonError
from ..previews import PHOTO_PREVIEW, get_variation_key
from ..scene import body, garment, images, outfit
from ..scene.garment import GarmentResult, GenerationParameters
from ..scene.queries import find_by_uid, get_if_in_scene, get_uid, is_generated
from ..session import session
from . import fitting, insertion, requests, styling
from .insertion import InsertTarget

InsertCallback = Callable[[bpy.types.Scene, bpy.types.Object], None]
SEED_COUNT = 2**31


class Variation(NamedTuple):
    request: requests.JobRequest
    parameters: GenerationParameters
    like: int | None


def generate_garment(context: bpy.types.Context, replace: bpy.types.Object | None = None) -> Task[str]:
    if replace is None:
        body.adopt_selected_character(context)
        if character := get_if_in_scene(context.scene, context.scene.surfd.character):
            body.check_dressable(character)
    parameters = requests.read_panel_parameters(context)
    target = InsertTarget(get_uid(context.scene), replace=get_uid(replace))
    if replace or parameters.category or parameters.sketch or parameters.photo:
        return run_generation(
            session.get_backend(), requests.build_generate_request(parameters), parameters, target
        )
    return generate_outfit(session.get_backend(), parameters, target)


def regenerate_garment(context: bpy.types.Context) -> Task[str]:
    active = context.view_layer.objects.active
    return generate_garment(context, active if is_generated(active) else None)


def generate_outfit(backend: Backend, parameters: GenerationParameters, target: InsertTarget) -> Task[str]:
    """Generate each garment that the prompt names, from the innermost."""
    arrays = yield from requests.run_job(backend, {"kind": "outfit", "prompt": parameters.prompt})
    notes = []
    for prompt in arrays["prompts"].tolist():
        own = parameters._replace(prompt=prompt)
        notes.append((yield from run_generation(backend, requests.build_generate_request(own), own, target)))
    return " ".join(filter(None, notes))


def remesh_garment(context: bpy.types.Context, source: bpy.types.Object) -> Task[str]:
    parameters = garment.read_parameters(source)._replace(edge_length=context.scene.surfd.edge_length)
    target = InsertTarget(get_uid(context.scene), replace=get_uid(source))
    return run_generation(
        session.get_backend(), requests.build_decode_request(source, parameters), parameters, target
    )


def restyle_garment(
    scene: bpy.types.Scene, source: bpy.types.Object, parameters: GenerationParameters
) -> Task[str]:
    """Give `source` the style of `parameters`, and decode its latent again if that changes the cloth.

    A kept drape is not discarded: the result is then a new object.
    """
    if styling.can_restyle(source, parameters):
        return styling.apply_style(scene, source, parameters)
    scene_id, source_id = get_uid(scene), get_uid(source)
    target = (
        InsertTarget(scene_id, like=source_id)
        if source.surfd.is_draped
        else InsertTarget(scene_id, replace=source_id)
    )
    return run_generation(
        session.get_backend(), requests.build_decode_request(source, parameters), parameters, target
    )


def blend_garments(context: bpy.types.Context) -> Task[str]:
    scene, settings = context.scene, context.scene.surfd
    first, second = get_if_in_scene(scene, settings.blend_from), get_if_in_scene(scene, settings.blend_to)
    if (
        first is None
        or second is None
        or first == second
        or not (is_generated(first) and is_generated(second))
    ):
        raise AddonError("A blend needs two different garments. Choose them in the Blend panel.")
    nearer = second if settings.blend_amount > 0.5 else first
    parameters = garment.read_parameters(nearer)._replace(edge_length=settings.edge_length)
    previous = None if settings.blend_result in (first, second) else settings.blend_result
    request = requests.build_blend_request(first, second, parameters, settings.blend_amount)
    return run_generation(
        session.get_backend(),
        request,
        parameters,
        InsertTarget(get_uid(scene), get_uid(first), get_uid(previous)),
        show_blend,
    )


def show_blend(scene: bpy.types.Scene, result: bpy.types.Object) -> None:
    scene.surfd.blend_result = result
    for source in (scene.surfd.blend_from, scene.surfd.blend_to):
        if source and source.visible_get():
            source.hide_set(True)


def run_generation(
    backend: Backend,
    request: requests.JobRequest,
    parameters: GenerationParameters,
    target: InsertTarget,
    on_inserted: InsertCallback | None = None,
) -> Task[str]:
    yield from insertion.fetch_mannequins(backend)
    request = yield from add_build(backend, request, target)
    scene = find_by_uid(bpy.data.scenes, target.scene)
    is_bare = bool(scene and fitting.find_target_character(scene, target))  # fitting will complete it
    arrays = yield from requests.run_job(backend, request | {"bare": is_bare})
    if "cutout" in arrays:
        session.previews.set_image(PHOTO_PREVIEW, arrays["cutout"])
    return (yield from insert_result(garment.parse_result(parameters, arrays), target, on_inserted))


def add_build(
    backend: Backend, request: requests.JobRequest, target: InsertTarget
) -> Task[requests.JobRequest]:
    """Return a `request` for a new garment with the build of its wearer, unless it has one already."""
    if request["kind"] != "generate" or "build" in request:
        return request
    return request | {"build": (yield from fitting.find_build(backend, target))}


def insert_result(
    result: GarmentResult, target: InsertTarget, on_inserted: InsertCallback | None = None
) -> Task[str]:
    scene = yield from insertion.wait_for_scene(target)
    warning = ""
    if (
        result.is_garment
        and not result.wearer
        and (character_object := fitting.find_wearer(scene, target, result))
    ):
        try:
            result = yield from fitting.fit_result(
                session.get_backend(), result, scene, character_object, target.replace
            )
        except AddonError as error:
            warning = f"The garment was placed, but not fitted. {error}"
    if result.is_garment and "uvs" not in result.arrays:
        result = yield from complete_result(session.get_backend(), result)
    scene = yield from insertion.wait_for_scene(target)
    if len(faults := result.arrays.get("faults", ())):
        warning = f"The fit has {', '.join(faults)}. Try another Ease, or a simpler garment."
    obj, note = insertion.insert_garment(scene, result, target)
    if obj.surfd.fabric != result.parameters.fabric:  # the artist chose another
        session.scheduler.jobs.start_when_idle(partial(styling.update_fabric, get_uid(obj)))
    if on_inserted:
        on_inserted(scene, obj)
    insertion.push_undo("Surf-D Garment")
    note += " " + insertion.describe_ignored(obj)
    if outfit.is_on_body(obj):
        note += " " + (yield from fitting.fit_outer_layers(session.get_backend(), obj, target))
    return " ".join(f"{note} {warning}".split())


def complete_result(backend: Backend, bare: GarmentResult) -> Task[GarmentResult]:
    """Return a bare result that was not fitted, decoded again with its UVs, materials and details."""
    identity = {name: bare.arrays[name].tolist() for name in ("latent", "model_id", "category")}
    request = {"kind": "decode", **identity, **requests.encode_options(bare.parameters)}
    return garment.parse_result(bare.parameters, (yield from requests.run_job(backend, request)))


def generate_variations(context: bpy.types.Context) -> Task[None]:
    seeded_parameters = list_seeded_parameters(context, requests.read_panel_parameters(context))
    return run_batch(
        session.get_backend(),
        [(requests.build_generate_request(parameters), parameters) for parameters in seeded_parameters],
        InsertTarget(get_uid(context.scene)),
    )


def vary_garment(context: bpy.types.Context, source: bpy.types.Object) -> Task[None]:
    strength = context.scene.surfd.strength
    seeded_parameters = list_seeded_parameters(context, garment.read_parameters(source))
    batch = [
        (requests.build_vary_request(source, parameters, strength), parameters)
        for parameters in seeded_parameters
    ]
    return run_batch(session.get_backend(), batch, InsertTarget(get_uid(context.scene), get_uid(source)))


def list_seeded_parameters(
    context: bpy.types.Context, parameters: GenerationParameters
) -> list[GenerationParameters]:
    settings = context.scene.surfd
    return [parameters._replace(seed=(settings.seed + index) % SEED_COUNT) for index in range(settings.count)]


def run_batch(
    backend: Backend, batch: list[tuple[requests.JobRequest, GenerationParameters]], target: InsertTarget
) -> Task[None]:
    def to_batch_progress(index: int, progress: Progress) -> Progress:
        return Progress(
            f"{index + 1}/{len(batch)}: {progress.stage}", (index + progress.fraction) / len(batch)
        )

    for index, (request, parameters) in enumerate(batch):
        request = yield from add_build(backend, request, target)
        arrays = yield from map_progress(
            requests.run_job(backend, request | {"thumbnail_only": True}), partial(to_batch_progress, index)
        )
        if index == 0:  # not before, so that a batch that fails leaves the last one in place
            session.variations.clear()
        session.variations.append(Variation(request, parameters, target.like))
        session.previews.set_image(get_variation_key(index), arrays["thumbnail"])


def insert_variation(context: bpy.types.Context, index: int, replace: bpy.types.Object | None) -> Task[str]:
    if index >= len(session.variations):
        raise AddonError(f"There is no variation {index}. Make a batch first; the first one is 0.")
    request, parameters, like = session.variations[index]
    target = InsertTarget(get_uid(context.scene), like, get_uid(replace))
    return run_generation(session.get_backend(), request, parameters, target)


def recall_parameters(context: bpy.types.Context, source: bpy.types.Object) -> None:
    """Copy a garment's parameters into the panel."""
    parameters, settings = garment.read_parameters(source), context.scene.surfd
    settings.prompt, settings.seed, settings.edge_length = (
        parameters.prompt,
        parameters.seed,
        parameters.edge_length,
    )
    settings.category = (
        parameters.category if parameters.category in session.capabilities.categories else "ANY"
    )
    settings.ease = parameters.ease
    settings.guidance = parameters.guidance
    settings.use_sketch, settings.use_photo = bool(parameters.sketch), bool(parameters.photo)
    settings.artwork = (
        images.load_png(f"{source.name} Artwork", parameters.artwork) if parameters.artwork else None
    )
    for name in ("artwork_placement", "artwork_size", "artwork_rotation"):
        setattr(settings, name, getattr(parameters, name) or getattr(settings, name))
    if parameters.photo:
        settings.photo = images.load_png(f"{source.name} Photo", parameters.photo)
        settings.mask = images.load_png(f"{source.name} Mask", parameters.mask) if parameters.mask else None
    if parameters.sketch:
        settings.image = images.load_png(f"{source.name} Sketch", parameters.sketch)
        settings.sketch_source, settings.image_on_body = "IMAGE", bool(parameters.sketch_view)
        settings.sketch_view = parameters.sketch_view or settings.sketch_view
