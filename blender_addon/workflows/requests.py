"""Job requests for the backend, and the arrays that it returns."""

import io
import json
import zipfile  # noqa: F401  (np.load would otherwise import it inside a timer)
from typing import Any

import bpy
import numpy as np

from ..client.backend import Backend
from ..client.tasks import Task
from ..scene import garment, images, photo, sketch
from ..scene.garment import GenerationParameters

JobRequest = dict[str, Any]
MAX_ARTWORK_SIDE = 1024  # pixels


def run_job(backend: Backend, request: JobRequest) -> Task[dict[str, np.ndarray]]:
    archive = yield from backend.run_job(request)
    with np.load(io.BytesIO(archive)) as arrays:
        return dict(arrays)


def read_panel_parameters(context: bpy.types.Context, with_photo: bool = True) -> GenerationParameters:
    settings = context.scene.surfd
    captured_sketch = sketch.capture_sketch(context) if settings.use_sketch else sketch.Sketch()
    category = "" if settings.category == "ANY" else settings.category
    captured_photo = (
        photo.capture_photo(context.scene) if settings.use_photo and with_photo else photo.Photo()
    )
    return GenerationParameters(
        settings.prompt,
        category,
        settings.seed,
        *captured_sketch,
        *captured_photo,
        settings.guidance,
        settings.edge_length,
        ease=settings.ease,
        photo_point=json.dumps(list(settings.photo_point))
        if captured_photo.image and settings.use_photo_point
        else "",
        **read_artwork(settings),
    )


def read_artwork(settings: bpy.types.PropertyGroup) -> dict[str, Any]:
    """Return the fields of `GenerationParameters` that describe the panel's artwork."""
    image = settings.artwork
    return {
        "artwork": images.encode_png(images.read_pixels(image, MAX_ARTWORK_SIDE)) if image else "",
        "artwork_placement": settings.artwork_placement,
        "artwork_size": settings.artwork_size,
        "artwork_rotation": settings.artwork_rotation,
    }


def build_generate_request(parameters: GenerationParameters) -> JobRequest:
    return {"kind": "generate", **encode_conditions(parameters), **encode_options(parameters)}


def build_vary_request(
    source: bpy.types.Object, parameters: GenerationParameters, strength: float
) -> JobRequest:
    return build_generate_request(parameters) | encode_latent(source) | {"kind": "vary", "strength": strength}


def build_decode_request(source: bpy.types.Object, parameters: GenerationParameters) -> JobRequest:
    category = source.surfd.title.lower()
    return {"kind": "decode", "category": category, **encode_latent(source), **encode_options(parameters)}


def build_blend_request(
    first: bpy.types.Object, second: bpy.types.Object, parameters: GenerationParameters, amount: float
) -> JobRequest:
    return (
        encode_latent(first)
        | encode_options(parameters)
        | {
            "kind": "blend",
            "other_latent": garment.read_latent(second),
            "other_model_id": second.surfd.model_id,
            "amount": amount,
        }
    )


def encode_sketch(image: str, view: str) -> JobRequest:
    return {"image": image, "view": view or None}


def encode_conditions(parameters: GenerationParameters) -> JobRequest:
    return {
        "prompt": parameters.prompt,
        "category": parameters.category or None,
        "seed": parameters.seed,
        "sketch": encode_sketch(parameters.sketch, parameters.sketch_view) if parameters.sketch else None,
        "photo": parameters.photo or None,
        "mask": parameters.mask or None,
        "point": json.loads(parameters.photo_point or "null"),
        "guidance": parameters.guidance,
    }


def encode_latent(source: bpy.types.Object) -> JobRequest:
    return {"latent": garment.read_latent(source), "model_id": source.surfd.model_id}


def encode_options(parameters: GenerationParameters) -> JobRequest:
    # As one of Blender's 32-bit floats, 0.005 is just below the backend's limit.
    return {"edge_length": round(parameters.edge_length, 6), "style": encode_style(parameters)}


def encode_style(parameters: GenerationParameters) -> JobRequest:
    details = json.loads(parameters.detail_overrides or "{}")
    artwork = {
        "image": parameters.artwork,
        "placement": parameters.artwork_placement,
        "size": round(parameters.artwork_size, 6),
        "rotation": float(np.degrees(parameters.artwork_rotation) % 360),
    }
    return {
        "prompt": parameters.prompt,
        "seed": parameters.seed,
        "fabric": parameters.fabric or None,
        "details": details,
        "colour": [value / 255 for value in bytes.fromhex(parameters.colour[1:])] or None,
        "artwork": artwork if parameters.artwork else None,
    }
