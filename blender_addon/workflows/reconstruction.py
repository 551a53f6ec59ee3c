"""A surface through the points of a mesh or a point cloud."""

import base64

import bpy
import numpy as np
from mathutils import Matrix

from ..client.backend import Backend
from ..client.tasks import Task
from ..errors import AddonError
from ..scene import attributes, cloth, fabrics, materials, point_colours
from ..scene.meshes import create_mesh, read_array, transform_points
from ..scene.queries import get_uid
from ..session import session
from . import insertion, requests

MAX_POINTS = 1_000_000  # what one request holds


def reconstruct_surface(context: bpy.types.Context, source: bpy.types.Object, for_cloth: bool) -> Task[str]:
    evaluated = source.evaluated_get(context.evaluated_depsgraph_get())
    positions = evaluated.data.attributes.get("position")
    if positions is None or not positions.data:
        raise AddonError(f"'{source.name}' has no points. Select the scan.")
    if len(positions.data) > MAX_POINTS:
        raise AddonError(f"'{source.name}' has over {MAX_POINTS:,} points. Use 'surfd reconstruct' for it.")
    # Measured from the object's origin, so that a scan far from the world's keeps its precision.
    x, y, z = transform_points(
        read_array(positions.data, "vector", 3), evaluated.matrix_world.to_3x3().to_4x4()
    ).T
    points = base64.b64encode(np.stack([x, z, -y], axis=1).astype("<f4").tobytes()).decode()
    request = {"kind": "reconstruct", "points": points, "cloth": for_cloth}
    if (colours := point_colours.read_point_colours(evaluated.data)) is not None:
        request["colours"] = base64.b64encode(colours.astype("<f4").tobytes()).decode()
    matrix = Matrix.Translation(evaluated.matrix_world.translation)
    return run_reconstruction(
        session.get_backend(),
        request,
        f"{source.name} Surface",
        matrix,
        insertion.InsertTarget(get_uid(context.scene)),
    )


def run_reconstruction(
    backend: Backend, request: requests.JobRequest, name: str, matrix: Matrix, target: insertion.InsertTarget
) -> Task[str]:
    arrays = yield from requests.run_job(backend, request)
    scene = yield from insertion.wait_for_scene(target)
    obj = bpy.data.objects.new(name, create_mesh(name, arrays["vertices"], arrays["faces"]))
    obj.matrix_world = matrix
    scene.collection.objects.link(obj)
    if "colours" in arrays:
        point_colours.add_point_colours(obj.data, arrays["colours"])
    elif "pins" in arrays:
        obj.data.materials.append(materials.ensure_material(materials.MaterialParameters("", "")))
    if "pins" in arrays:
        attributes.add_group(obj, cloth.PIN_GROUP, arrays["pins"])
        modifier = cloth.add_cloth(obj, scene)
        scale = float(arrays["edge_length"]) / cloth.REFERENCE_EDGE
        cloth.tune_cloth(modifier, fabrics.get_fabric(""), cloth.REFERENCE_EDGE, scale, scene.gravity.length)
    if scene == bpy.context.scene:
        insertion.select_object(obj)
    insertion.push_undo("Surf-D Surface")
    return f"Made a surface of {len(arrays['faces']):,} triangles."
