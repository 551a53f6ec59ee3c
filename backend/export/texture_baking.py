"""Baking of fine cloth and its details into an atlas. Both densities share their UVs, so no ray is cast."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt, uniform_filter

from backend.garment.atlas import rasterize_corners
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh
from backend.geometry.topology import compute_vertex_normals
from backend.materials.material import Material, Texture
from backend.materials.textures import encode_image

_FOLD_DEPTH, _DETAIL_DEPTH = 0.05, 0.004  # metres below their surroundings at which cloth would be black


class Layer(NamedTuple):
    """Triangles of one material. Each array has one row for each corner."""

    material: Material
    positions: np.ndarray  # (m, 3, 2) in the atlas
    heights: np.ndarray  # (m, 3) metres above the cloth
    uvs: np.ndarray  # (m, 3, 2) for the material's textures
    normals: np.ndarray  # (m, 3, 3)
    occlusion: np.ndarray  # (m, 3)


def compute_occlusion(mesh: Mesh, scale: float) -> np.ndarray:
    """Return (n,) the ambient light in [0, 1], estimated from each vertex's depth in its fold."""
    offsets = LaplacianSmoother(mesh, 0.04 * scale)(mesh.vertices) - mesh.vertices
    return np.clip(1 - (offsets * compute_vertex_normals(mesh)).sum(axis=1) / scale / _FOLD_DEPTH, 0.4, 1)


def bake_material(layers: Sequence[Layer], uvs: np.ndarray, frames: np.ndarray, size: int) -> Material:
    """Return the material of coarse faces with `uvs`, whose normals and tangents are `frames` (m, 3, 6)."""
    heights, surface = np.full((size, size), -np.inf, np.float32), np.zeros((size, size, 7), np.float32)
    decals = [layer for layer in layers if layer.material.name == "Graphic"]
    for index, layer in enumerate(layers):
        if layer.material.name != "Graphic":
            values = np.dstack(
                [layer.uvs, layer.normals, layer.occlusion, np.full(layer.heights.shape, index)]
            )
            rasterize_corners(layer.positions, layer.heights, values, heights, surface)
    is_covered = heights > -1
    pixels = np.flatnonzero(is_covered)
    samples, maps = (
        surface.reshape(-1, 7)[pixels],
        np.zeros((len(pixels), 9), np.float32),
    )  # RGBA, normal, roughness, metal
    indices = samples[:, 6].round()
    for index, layer in enumerate(layers):
        selected = np.flatnonzero(indices == index)
        maps[selected] = _sample_material(layer, samples[selected, :2], size)
    for layer in decals:
        depth, coordinates = heights.copy(), np.zeros((size, size, 2), np.float32)
        rasterize_corners(layer.positions, layer.heights, layer.uvs, depth, coordinates)
        selected = np.flatnonzero((depth > heights).ravel()[pixels])
        ink = _sample_material(layer, coordinates.reshape(-1, 2)[pixels[selected]], size)
        maps[selected, :3] += ink[:, 3:4] * (ink[:, :3] - maps[selected, :3])

    frame_image, frame_depth = (
        np.zeros((size, size, 6), np.float32),
        np.full((size, size), -np.inf, np.float32),
    )
    rasterize_corners(uvs, np.zeros(uvs.shape[:2]), frames, frame_depth, frame_image)
    normal, tangent = np.split(frame_image.reshape(-1, 6)[pixels], 2, axis=1)
    fine = samples[:, 2:5]
    x, y, z = (np.einsum("ni,ni->n", fine, axis) for axis in (tangent, np.cross(normal, tangent), normal))
    slopes = np.column_stack([x + 2 * maps[:, 4] - 1, y + 2 * maps[:, 5] - 1, np.maximum(np.abs(z), 0.3)])
    slopes /= np.sqrt(np.einsum("ni,ni->n", slopes, slopes))[:, None]
    heights = np.clip(heights, 0, _DETAIL_DEPTH)
    crevices = (uniform_filter(heights, max(size // 256, 3)) - heights).ravel()[pixels].clip(
        0
    ) / _DETAIL_DEPTH

    # Every other pixel repeats the nearest one that both meshes cover, so filtering never reaches a
    # background.
    nearest = distance_transform_edt(
        ~is_covered | (frame_depth < 0), return_distances=False, return_indices=True
    )
    sources = (is_covered.cumsum() - 1)[nearest[0] * size + nearest[1]]

    def encode_map(values: np.ndarray) -> Texture:
        return Texture(
            encode_image(Image.fromarray((255 * values + 0.5).astype(np.uint8).take(sources, axis=0)))
        )

    is_translucent = bool(maps[:, 3].min() < 0.99)
    packed = encode_map(np.column_stack([samples[:, 5] * (1 - crevices), maps[:, 7:]]))
    textures = {
        "colour": encode_map(maps[:, : 3 + is_translucent]),
        "normal": encode_map(0.5 + 0.5 * slopes),
        "packed": packed,
    }
    return Material("Outfit", layers[0].material.colour, 1.0, 1.0, 0.0, textures, is_translucent)


def _sample_material(layer: Layer, uvs: np.ndarray, size: int) -> np.ndarray:
    """Return (n, 9) the RGBA colour, encoded normal, roughness and metalness at `uvs`."""
    material = layer.material
    values = np.tile(
        np.array([*material.colour, 1, 0.5, 0.5, 1, material.roughness, material.metallic], np.float32),
        (len(uvs), 1),
    )
    lengths = [np.abs(np.diff(each @ (1, 1j), axis=1)).ravel() for each in (layer.positions, layer.uvs)]
    pixels_per_uv = size * np.median(lengths[0] / (lengths[1] + 1e-9))
    for role, mode, first in (("colour", "RGBA", 0), ("normal", "RGB", 4), ("roughness", "L", 7)):
        if texture := material.textures.get(role):
            image = Image.open(io.BytesIO(texture.content)).convert(mode)
            side = int(np.clip(pixels_per_uv / texture.scale, 4, image.width))
            texels = np.asarray(image.resize((side, side), Image.Resampling.BILINEAR)).reshape(
                side * side, -1
            )
            cosine, sine = (
                side * texture.scale * np.cos(texture.rotation),
                side * texture.scale * np.sin(texture.rotation),
            )
            columns, rows = (
                np.floor(uvs @ np.array(axis, np.float32)).astype(np.int32) % side
                for axis in ((cosine, -sine), (sine, cosine))
            )
            values[:, first : first + len(mode)] = texels.take(
                (side - 1 - rows) * side + columns, axis=0
            ) / np.float32(255)
    return values
