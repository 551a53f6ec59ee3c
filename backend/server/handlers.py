"""Executes job requests with the Python API, in the worker process.

The server process imports this module too, so the handlers import their dependencies when they run.
"""

import hashlib
import io
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImageOps
from pydantic import ValidationError

import backend
from backend.errors import SurfdError
from backend.io.images import read_image
from backend.progress import ProgressCallback, run_with_heartbeat
from backend.server import schemas
from backend.server.worker import LOADING_STAGE

if TYPE_CHECKING:
    from backend.server.simulations import SimulationHandler

THUMBNAIL_SIZE = 192
_THUMBNAIL_RESOLUTION = 80
_MAX_CACHED_WEARERS = 4


@dataclass
class RequestHandler:
    model: Path | None
    device: str | None
    _generator: "backend.Generator | None" = None
    _wearers: "OrderedDict[str, backend.Wearer]" = field(default_factory=OrderedDict)  # by content hash

    def __call__(self, job: schemas.JobInput, progress: ProgressCallback) -> bytes:
        """Return the job's result as an .npz archive."""
        archive = io.BytesIO()
        np.savez(archive, **self._handle_request(job, progress))
        return archive.getvalue()

    def _handle_request(self, job: schemas.JobInput, progress: ProgressCallback) -> dict[str, Any]:
        from backend.server.garments import (
            add_springs_to_upload,
            export_game_mesh,
            export_pattern,
            find_covered_upload,
            fit_own_upload,
            label_upload,
            load_garment,
        )
        from backend.server.serialization import (
            deserialize_mesh,
            serialize_garment,
            serialize_mesh,
            serialize_style,
        )

        match request := job.request:
            case schemas.MannequinRequest():
                return serialize_mesh(backend.load_mannequin(request.build).mesh)
            case schemas.PreviewRequest():
                from backend.conditions.sketch import render_sketch_preview

                sketch = request.sketch
                return {
                    "image": _to_rgba_array(render_sketch_preview(_decode_image(sketch.image), sketch.view))
                }
            case schemas.FitRequest():
                progress("measuring", 0.0)
                mesh, layers = deserialize_mesh(request.garment), [*map(deserialize_mesh, request.over)]
                latent = np.array(request.latent or (), np.float32)
                garment = backend.GarmentAsset(mesh, np.zeros(len(mesh.vertices)), request.category)
                if request.latent:
                    stored = replace(garment, latent=latent, model_id=request.model_id)
                    garment = self._load_generator(progress).attach_panel_predictor(stored)
                wearer = self._measure_character(request.character, job.assets)
                garment = label_upload(garment, request.style)
                # The first fit compiles the solver, which can take longer than the worker's timeout.
                fit = partial(
                    backend.complete_garment, garment, wearer, request.ease, layers, drape=request.drape
                )
                return serialize_garment(run_with_heartbeat(fit, progress)) | {
                    "character_build": wearer.build
                }
            case schemas.FitOwnRequest():
                progress("measuring", 0.0)
                wearer = self._measure_character(request.character, job.assets)
                return run_with_heartbeat(partial(fit_own_upload, request, wearer), progress)
            case schemas.StyleRequest():
                return serialize_style(load_garment(request.garment, request.style))
            case schemas.GameRequest():
                source = request.character
                return export_game_mesh(
                    request, self._measure_character(source, job.assets) if source else None
                )
            case schemas.CoverRequest():
                return find_covered_upload(request)
            case schemas.SpringBonesRequest():
                return add_springs_to_upload(request)
            case schemas.PatternRequest():
                return export_pattern(request)
            case schemas.OutfitRequest():
                return {"prompts": backend.split_outfit(request.prompt)}
            case schemas.SimulateRequest():
                from backend.server.simulations import simulate_upload

                return run_with_heartbeat(partial(simulate_upload, request), progress)
            case schemas.StartSimulationRequest():
                return self._simulations.start_simulation(request)
            case schemas.AdvanceSimulationRequest():
                return run_with_heartbeat(partial(self._simulations.advance_simulation, request), progress)
            case schemas.MeasureRequest():
                return _describe_wearer(self._measure_character(request.character, job.assets))
            case schemas.JointsRequest():
                return _suggest_joints(_load_character(request.character, job.assets))
            case schemas.ReconstructRequest():
                return _reconstruct_surface(request, progress)
            case schemas.LoadRequest():
                generator = self._load_generator(progress)
                if request.precompile:
                    from backend.precompilation import precompile_kernels

                    progress(LOADING_STAGE, 0.5)
                    precompile_kernels(generator)
                return {
                    "model_id": generator.model_id,
                    "categories": generator.categories,
                    "conditions": generator.conditions,
                    "device": str(generator.device),
                }
            case schemas.DraftRequest():
                from backend.garment.thumbnail import render_draft

                conditions = _parse_conditions(request)
                mesh = self._load_generator(progress).draft_mesh(conditions, request.seed)
                return {
                    "image": _to_rgba_array(
                        render_draft(mesh, conditions.build, conditions.view, THUMBNAIL_SIZE)
                    )
                }
            case schemas.EditRequest():
                return _edit_garment(self._load_generator(progress), request, progress)
            case _ if request.thumbnail_only:
                coarse = request.model_copy(update={"resolution": _THUMBNAIL_RESOLUTION, "raw": True})
                garment = replace(
                    _generate_garment(self._load_generator(progress), coarse, progress), is_raw=False
                )
                return {"thumbnail": _render_thumbnail(label_upload(garment, request.style))}
            case _:
                garment = _generate_garment(self._load_generator(progress), request, progress)
                if garment.is_raw:  # protocol 1 gives raw meshes UVs too
                    garment = replace(garment, is_raw=False, panel_predictor=None, style=None)
                else:
                    garment = label_upload(garment, request.style, self._list_photo_details(request))
                if not request.bare:
                    garment = backend.complete_garment(garment, progress=progress)
                thumbnail = {"thumbnail": _render_thumbnail(garment)} if request.thumbnail else {}
                return serialize_garment(garment) | thumbnail | self._describe_photo(request, garment)

    def _list_photo_details(self, request: schemas.GarmentRequest) -> dict[str, bool]:
        generator = self._generator
        if (
            isinstance(request, schemas.ConditionedRequest)
            and request.photo
            and generator
            and generator.makes_garments
        ):
            return generator.read_photo(_parse_conditions(request)).list_details(request.prompt)
        return {}

    def _describe_photo(
        self, request: schemas.GarmentRequest, garment: "backend.GarmentAsset"
    ) -> dict[str, Any]:
        """Return the photo's cutout, and the artwork and details that later styles must send."""
        if not (
            isinstance(request, schemas.ConditionedRequest)
            and request.photo
            and self._generator
            and garment.style
        ):
            return {}
        cutout = self._generator.read_photo(_parse_conditions(request)).cutout
        arrays: dict[str, Any] = {"cutout": _to_rgba_array(ImageOps.pad(cutout, (THUMBNAIL_SIZE,) * 2))}
        arrays["photo_details"] = np.array(list(self._list_photo_details(request)), str)
        if artwork := garment.style.artwork:
            content = np.frombuffer(artwork.content, np.uint8)
            arrays |= {
                "artwork": content,
                "artwork_placement": artwork.placement,
                "artwork_size": artwork.size,
            }
        return arrays

    @cached_property
    def _simulations(self) -> "SimulationHandler":
        from backend.server.simulations import SimulationHandler

        return SimulationHandler()

    def _load_generator(self, progress: ProgressCallback) -> "backend.Generator":
        if self._generator is None:
            progress(LOADING_STAGE, 0.0)
            generator = backend.Generator(self.model, self.device)
            generator.warm_up()
            if generator.makes_garments:
                backend.complete_garment(generator.generate())  # loads the kernels of the later stages
            self._generator = generator
        return self._generator

    def _measure_character(
        self, source: schemas.CharacterUpload | str, assets: Mapping[str, bytes]
    ) -> "backend.Wearer":
        """Return the `Wearer` of an upload or an asset hash, from the cache if it was measured before."""
        key = (
            source
            if isinstance(source, str)
            else hashlib.sha256(source.model_dump_json().encode()).hexdigest()
        )
        if key not in self._wearers:
            self._wearers[key] = backend.Wearer(_load_character(source, assets))
            if len(self._wearers) > _MAX_CACHED_WEARERS:
                self._wearers.popitem(last=False)
        self._wearers.move_to_end(key)
        return self._wearers[key]


def _parse_options(generator: "backend.Generator", request: schemas.MeshingRequest) -> "backend.MeshOptions":
    """Return the options of `request`, after checking that `generator` takes its latents."""
    for model_id in _get_set_fields(request, "model_id", "other_model_id").values():
        if model_id not in generator.model_ids:
            raise SurfdError(
                f"This garment was made by model {model_id}, but {generator.model_id} is loaded. "
                "Choose that model pack, or generate the garment again."
            )
    return backend.MeshOptions(**_get_set_fields(request, "resolution", "edge_length", "raw"))


def _edit_garment(
    generator: "backend.Generator", request: schemas.EditRequest, progress: ProgressCallback
) -> dict[str, Any]:
    """Return the new prompt and, if the shape has changed, the new garment."""
    from backend.server.garments import label_upload
    from backend.server.serialization import serialize_garment

    no_mesh = backend.Mesh(np.zeros((0, 3)), np.zeros((0, 3), int))
    source = backend.GarmentAsset(
        no_mesh,
        np.zeros(0),
        request.category,
        latent=np.array(request.latent, np.float32),
        model_id=request.model_id,
    )
    options = _parse_options(generator, request)
    garment = backend.edit_garment(
        generator,
        label_upload(source, request.style),
        request.prompt,
        request.measurements,
        options,
        progress,
    )
    assert garment.style
    report: dict[str, Any] = {"prompt": garment.style.prompt, "ignored": np.array(garment.ignored, str)}
    report |= {
        "fabric": garment.style.fabric,
        "has_artwork": bool(garment.style.artwork),
        "detail_names": np.array(sorted(garment.style.details), str),
    }
    if garment.mesh is no_mesh:
        return report
    return (
        serialize_garment(garment if request.bare else backend.complete_garment(garment, progress=progress))
        | report
    )


def _generate_garment(
    generator: "backend.Generator", request: schemas.GarmentRequest, progress: ProgressCallback
) -> "backend.GarmentAsset":
    options = _parse_options(generator, request)
    match request:
        case schemas.GenerateRequest():
            return generator.generate(_parse_conditions(request), request.seed, options, progress)
        case schemas.VaryRequest():
            latent, conditions = np.array(request.latent), _parse_conditions(request)
            return generator.vary(latent, request.strength, conditions, request.seed, options, progress)
        case schemas.BlendRequest():
            latent, other_latent = np.array(request.latent), np.array(request.other_latent)
            return generator.blend(latent, other_latent, request.amount, options, progress)
        case schemas.DecodeRequest():
            garment = generator.decode(np.array(request.latent), options, progress)
            return replace(garment, category=request.category or garment.category)


def _reconstruct_surface(request: schemas.ReconstructRequest, progress: ProgressCallback) -> dict[str, Any]:
    from backend.geometry.mesh import compute_median_edge_length
    from backend.pipeline import pin_scanned_cloth
    from backend.server.serialization import (
        deserialize_points,
        parse_array,
        serialize_garment,
        serialize_mesh,
    )

    points = deserialize_points("points", request.points)
    colours = parse_array("colours", request.colours, points.shape) if request.colours else None
    mesh = backend.reconstruct(points, None, progress).mesh
    arrays = serialize_mesh(mesh)
    if request.cloth:
        progress("finishing", 1.0)
        mesh = backend.for_cloth(mesh)
        arrays = serialize_garment(pin_scanned_cloth(mesh)) | {
            "edge_length": compute_median_edge_length(mesh)
        }
    if colours is not None:
        arrays["colours"] = np.asarray(backend.transfer_colours(points, colours, mesh.vertices), np.float32)
    return arrays


def _describe_wearer(wearer: "backend.Wearer") -> dict[str, Any]:
    from backend.body.correspondence import find_correspondence

    interpolation, points, is_trunk = find_correspondence(wearer.skin, wearer.measurements)
    return {
        "build": wearer.build,
        "skin_corners": interpolation.indices.reshape(-1, 3).astype(np.int32),
        "skin_weights": interpolation.data.reshape(-1, 3).astype(np.float32),
        "mannequin_points": points.astype(np.float32),
        "is_trunk": is_trunk,
    }


def _suggest_joints(character: "backend.Character") -> dict[str, Any]:
    from backend.body.character import JOINT_NAMES
    from backend.body.joints import suggest_joints

    joints = suggest_joints(character)
    return {"names": JOINT_NAMES, "positions": np.array([joints[name] for name in JOINT_NAMES], np.float32)}


def _render_thumbnail(garment: "backend.GarmentAsset") -> np.ndarray:
    from backend.garment.thumbnail import render_thumbnail

    return _to_rgba_array(render_thumbnail(garment, THUMBNAIL_SIZE))


def _load_character(
    source: schemas.CharacterUpload | str, assets: Mapping[str, bytes]
) -> "backend.Character":
    from backend.server.serialization import deserialize_character

    if not isinstance(source, str):
        return deserialize_character(source)
    try:
        return deserialize_character(schemas.CharacterUpload.model_validate_json(assets[source]))
    except ValidationError as error:
        raise SurfdError(f"The asset {source} is not a character: {error.errors()[0]['msg']}.") from error


def _parse_conditions(request: schemas.ConditionedRequest) -> "backend.Conditions":
    fields = _get_set_fields(request, "prompt", "category", "guidance", "build", "point", "measurements")
    if request.sketch:
        fields |= {"sketch": _decode_image(request.sketch.image), "view": request.sketch.view}
    uploads = {"photo": request.photo, "mask": request.mask}
    fields |= {name: _decode_image(content) for name, content in uploads.items() if content is not None}
    return backend.Conditions(**fields)


def _get_set_fields(request: schemas.Request, *names: str) -> dict[str, Any]:
    return request.model_dump(include=set(names), exclude_none=True)


def _decode_image(content: bytes) -> Image.Image:
    return read_image(io.BytesIO(content))


def _to_rgba_array(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("RGBA"))
