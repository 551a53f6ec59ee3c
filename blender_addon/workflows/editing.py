"""Changes to one aspect of a garment, by words or by a measurement."""

import json

import bpy
import numpy as np

from ..client.bundle import LIMITS
from ..client.tasks import Task
from ..errors import AddonError
from ..scene import attributes, garment, strokes, views
from ..scene.meshes import read_triangles, transform_points
from ..scene.queries import find_by_uid, get_uid
from ..session import session
from . import fitting, generation, insertion, requests
from .insertion import InsertTarget

# In metres on the mannequin.
_MIN_SLEEVE_X, _MIN_SLEEVE_HEIGHT, _MIN_SLEEVE_LENGTH = 0.24, 0.97, 0.05
_LOCALITY = 0.1


def edit_garment(
    scene: bpy.types.Scene, source: bpy.types.Object, prompt: str, measurements: dict[str, float]
) -> Task[str]:
    """Replace `source` with its edited version. If only its style changes, its cloth is kept."""
    parameters, target = (
        garment.read_parameters(source),
        InsertTarget(get_uid(scene), replace=get_uid(source)),
    )
    request = requests.build_decode_request(source, parameters) | {
        "kind": "edit",
        "prompt": prompt,
        "measurements": measurements,
        "bare": bool(fitting.find_target_character(scene, target)),
    }
    old_details = set(source.surfd.detail_names.split())
    yield from insertion.fetch_mannequins(session.get_backend())
    arrays = yield from requests.run_job(session.get_backend(), request)
    # An override lapses when the words contradict it.
    changed_details = old_details.symmetric_difference(arrays["detail_names"].tolist())
    overrides = {
        name: value
        for name, value in json.loads(parameters.detail_overrides or "{}").items()
        if name not in changed_details
    }
    parameters = parameters._replace(
        prompt=str(arrays["prompt"]),
        fabric=str(arrays["fabric"]),
        detail_overrides=json.dumps(overrides),
        artwork=parameters.artwork if arrays["has_artwork"] else "",
    )
    if "vertices" in arrays:
        return (yield from generation.insert_result(garment.parse_result(parameters, arrays), target))
    scene = yield from insertion.wait_for_scene(target)
    if (obj := find_by_uid(scene.objects, target.replace)) is None:
        return "The garment was deleted during the job."
    return (yield from generation.restyle_garment(scene, obj, parameters))


def measure_stroke(scene: bpy.types.Scene, source: bpy.types.Object) -> dict[str, float]:
    """Return the hem height or the sleeve length at which the strokes cross `source` or its extension."""
    if not len(segments := strokes.read_segments(scene)):
        raise AddonError("There is no stroke. Press Start Sketch, and draw one line across the garment.")
    to_view, measurements = views.to_view(scene), json.loads(source.surfd.measurements or "{}")
    vertices = read_triangles(source.data)[0]
    seen = transform_points(vertices, to_view @ source.matrix_world)[:, :2]
    stroke = transform_points(segments, to_view).mean(axis=(0, 1))[:2]
    canonical = attributes.read_canonical_triangles(source.data)[0]
    nearest = np.linalg.norm(seen - stroke, axis=1).argmin()
    # On the mannequin, a sleeve runs outwards and down at 45 degrees.
    reach = (np.abs(canonical[:, 0]) - canonical[:, 2]) / 2**0.5
    is_sleeve = (np.abs(canonical[:, 0]) > _MIN_SLEEVE_X) & (canonical[:, 2] > _MIN_SLEEVE_HEIGHT)
    if is_sleeve[nearest] and measurements.get("sleeve_length", 0) > _MIN_SLEEVE_LENGTH:
        name, values, region = (
            "sleeve_length",
            reach,
            is_sleeve & (canonical[:, 0] * canonical[nearest, 0] > 0),
        )
        offset = measurements[name] - np.quantile(reach[region], 0.99)
    else:
        name, values, region, offset = "hem_height", canonical[:, 2], ~is_sleeve, 0.0
    # An affine map from the view to that coordinate also extends beyond the cloth.
    positions = np.column_stack([seen, np.ones(len(seen))])[region]
    weights = 1 / (_LOCALITY + np.linalg.norm(seen[region] - stroke, axis=1))
    coefficients = np.linalg.lstsq(positions * weights[:, None], values[region] * weights, rcond=None)[0]
    return {name: float(np.clip(coefficients @ (*stroke, 1) + offset, *LIMITS["measurement_ranges"][name]))}


def apply_sliders(uid: int | None) -> Task[str]:
    """Give the garment `uid` the measurements that its sliders were dragged to."""
    scene, measurements = bpy.context.scene, dict(session.slider_targets.get(uid, {}))
    try:
        if measurements and (obj := find_by_uid(scene.objects, uid)):
            return (yield from edit_garment(scene, obj, "", measurements))
        return ""
    finally:
        if session.slider_targets.get(uid) == measurements:  # otherwise another job is queued
            del session.slider_targets[uid]
