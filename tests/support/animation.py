"""An animated GLB of the mannequin."""

import numpy as np
from scipy.spatial.transform import Rotation

from backend.body.character import Skeleton
from backend.body.mannequin import load_mannequin
from backend.garment.asset import SkinWeights
from backend.geometry.topology import compute_vertex_normals
from backend.io.gltf_writer import GlbWriter
from backend.materials.material import Material

WALK_SPEED = 1.0  # metres per second


def write_walking_mannequin(path, scale=1.0):
    """Write one second of walking, which starts in mid-stride."""
    body, writer = load_mannequin(), GlbWriter()
    bones = np.argsort(-body.weights, axis=1)[:, :4]
    shape = np.hstack([scale * body.mesh.vertices, compute_vertex_normals(body.mesh)])
    weights = SkinWeights(bones, np.take_along_axis(body.weights, bones, axis=1))
    writer.add_mesh("skin", [shape], body.mesh.faces, [Material("Skin", (1, 1, 1), 1)], weights=weights)
    matrices, indices = np.tile(np.eye(4), (len(body.bones), 1, 1)), list(range(len(body.bones)))
    matrices[:, :3, 3] = scale * body.heads
    first = writer.add_skeleton(Skeleton(list(body.bones), body.parents.tolist(), matrices, indices, indices))
    times = np.linspace(0, 1, 25)
    for name, sign in (("thigh_l", 1), ("thigh_r", -1)):
        rotations = Rotation.from_rotvec(np.outer(sign * 0.4 * np.cos(2 * np.pi * times), (1, 0, 0)))
        writer.add_channel(first + body.bones.index(name), "rotation", times, rotations.as_quat(), "LINEAR")
    path_points = scale * (body.heads[0] + np.outer(times, (0, 0, WALK_SPEED)))
    writer.add_channel(first, "translation", times, path_points, "LINEAR")
    writer.save_file(path)
    return path
