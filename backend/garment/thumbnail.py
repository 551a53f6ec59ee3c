"""Thumbnails that show a garment's fabric."""

import io

import numpy as np
from PIL import Image

from backend.body.landmarks import FEMALE
from backend.body.mannequin import load_mannequin
from backend.body.views import AZIMUTHS
from backend.garment.asset import GarmentAsset
from backend.garment.uvs import split_at_uv_seams
from backend.geometry.mesh import Mesh
from backend.geometry.rasterization import CLOTH_COLOUR, render_meshes
from backend.materials.textures import build_materials

_PROJECTED_SIZE = 1.8  # metres


def render_thumbnail(garment: GarmentAsset, size: int) -> Image.Image:
    """Return `garment` in its fabric. Without UVs, the print is projected from the front."""
    (vertices, faces), materials = garment.mesh, garment.materials
    if materials and garment.layout:
        sources, uvs, faces = split_at_uv_seams(garment.mesh, garment.layout.uvs)
        vertices = vertices[sources]
    elif garment.style and garment.style.print != "blocks":
        materials, uvs = (
            build_materials(garment.style, _PROJECTED_SIZE),
            vertices[:, :2] / _PROJECTED_SIZE + (0.5, 0),
        )
    else:
        return render_meshes([garment.mesh], size, [garment.colour or CLOTH_COLOUR])
    textures = materials[0].textures
    atlas = np.asarray(Image.open(io.BytesIO(textures.get("preview", textures["colour"]).content)))
    return render_meshes([Mesh(vertices, faces)], size, [(1, 1, 1)], texture=(atlas, uvs))


def render_draft(mesh: Mesh, build: str | None, view: str | None, size: int) -> Image.Image:
    """Return `mesh` on the mannequin of `build`, from the side that a sketch shows."""
    return render_meshes(
        [mesh, load_mannequin(build or FEMALE).mesh], size, azimuth=AZIMUTHS[view or "front"]
    )
