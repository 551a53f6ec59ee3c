"""The VRMC_springBone extension, by which VRM players swing bone chains."""

import numpy as np
from pydantic import BaseModel

from backend.errors import SurfdError
from backend.geometry.mesh import transform_points
from backend.io.gltf_document import open_gltf
from backend.io.gltf_writer import GlbWriter

_EXTENSION = "VRMC_springBone"
_JOINT_SETTINGS = {"stiffness": 0.8, "gravityPower": 0.15, "dragForce": 0.45}
_HIT_RADIUS_RATIO = 0.4  # of the mean capsule's radius


class Springs(BaseModel):
    """Bones by name, with positions in the file's world space in the rest pose."""

    chains: list[list[str]]
    capsules: list[tuple[str, tuple[float, float, float], tuple[float, float, float], float]]  # and a radius


def add_spring_bones(content: bytes, springs: Springs) -> bytes:
    """Return the GLB `content` with `springs`."""
    with open_gltf(content) as document:
        writer, matrices = GlbWriter(document), document.compute_world_matrices()
        nodes = {document.gltf.nodes[node].name: node for skin in document.gltf.skins for node in skin.joints}
    names = {
        *(name for chain in springs.chains for name in chain),
        *(capsule[0] for capsule in springs.capsules),
    }
    if missing := sorted(names - nodes.keys()):
        raise SurfdError(f"The file has no bone {missing[0]!r} for its spring bones.")
    colliders, radii = [], []
    for name, start, end, radius in springs.capsules:
        to_local = np.linalg.inv(matrices[nodes[name]])
        offset, tail = transform_points(np.array([start, end]), to_local).tolist()
        radii.append(radius * abs(np.linalg.det(to_local)) ** (1 / 3))
        colliders.append(
            {"node": nodes[name], "shape": {"capsule": {"offset": offset, "tail": tail, "radius": radii[-1]}}}
        )
    settings = _JOINT_SETTINGS | {"hitRadius": _HIT_RADIUS_RATIO * sum(radii) / max(len(radii), 1)}
    writer.document.extensions |= writer.use_extension(
        _EXTENSION,
        specVersion="1.0",
        colliders=colliders,
        colliderGroups=[{"name": "Legs", "colliders": list(range(len(colliders)))}],
        springs=[
            {
                "name": chain[0],
                "joints": [{"node": nodes[name], **settings} for name in chain],
                "colliderGroups": [0],
            }
            for chain in springs.chains
        ],
    )
    return writer.encode_file()
