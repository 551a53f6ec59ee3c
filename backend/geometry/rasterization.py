"""An orthographic software renderer for previews and thumbnails, which needs no display and no GPU."""

from collections.abc import Sequence

import numba
import numpy as np
from PIL import Image

from backend.geometry.mesh import Mesh
from backend.geometry.topology import compute_vertex_normals

Colour = tuple[float, float, float]

CLOTH_COLOUR: Colour = (0.45, 0.66, 0.85)
SKIN_COLOUR: Colour = (0.80, 0.78, 0.76)
_SUPERSAMPLING = 2
_KEY_LIGHT = np.array([-0.55, 0.45, 0.70])


def render_meshes(
    meshes: Sequence[Mesh],
    size: int = 256,
    colours: Sequence[Colour] = (CLOTH_COLOUR, SKIN_COLOUR),
    azimuth: float = 20.0,
    elevation: float = 5.0,
    texture: tuple[np.ndarray, np.ndarray] | None = None,
) -> Image.Image:
    """Return an RGBA image of `size` x `size` pixels that frames all `meshes`. Angles are in degrees.

    `texture` is an RGB image and the (n, 2) UVs of a single mesh, whose colour it multiplies.
    """
    camera_points = [to_camera(mesh.vertices, azimuth, elevation) for mesh in meshes]
    outline = np.concatenate(camera_points)[:, :2]
    low, high = outline.min(axis=0), outline.max(axis=0)
    pixels = size * _SUPERSAMPLING
    depth = np.full((pixels, pixels), -np.inf)
    framebuffer = np.zeros((pixels, pixels, 6))
    for points, mesh, colour in zip(camera_points, meshes, colours, strict=False):
        normals = to_camera(compute_vertex_normals(mesh), azimuth, elevation)
        normals *= np.where(normals[:, 2:] < -0.2, -1, 1)  # the inside of a garment is lit too
        light = 0.22 + 0.62 * np.clip(normals @ _KEY_LIGHT, 0, 1) + 0.22 * np.abs(normals[:, 2])
        shades = np.column_stack([light[:, None] * colour, np.ones(len(light)), *(texture or ())[1:]])
        pixel_points = to_pixels(points, (low + high) / 2, 1.06 * (high - low).max(), pixels)
        rasterize_triangles(pixel_points, mesh.faces, shades, depth, framebuffer)
    if texture:
        rows, columns = (
            (1 - framebuffer[..., 5]) * len(texture[0]),
            framebuffer[..., 4] * texture[0].shape[1],
        )
        framebuffer[..., :3] *= (
            texture[0][rows.astype(int) % len(texture[0]), columns.astype(int) % texture[0].shape[1]] / 255
        )
    image = Image.fromarray((255 * framebuffer[..., :4].clip(0, 1)).astype(np.uint8))
    return image.reduce(_SUPERSAMPLING)


def to_pixels(points: np.ndarray, centre: np.ndarray, span: float, pixels: int) -> np.ndarray:
    """Return camera-space `points` as (column, row, depth) in a square image that is `span` metres wide."""
    columns_rows = ((points[:, :2] - centre) * (1, -1) / span + 0.5) * pixels
    return np.column_stack([columns_rows, points[:, 2]])


@numba.njit(cache=True)
def rasterize_triangles(
    points: np.ndarray, faces: np.ndarray, values: np.ndarray, depth: np.ndarray, image: np.ndarray
) -> None:
    """Interpolate per-vertex `values` into `image` wherever a face is nearer than `depth`."""
    height, width = depth.shape
    for a, b, c in faces:
        ax, ay, bx, by = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
        cx, cy = points[c, 0], points[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0:
            continue
        for row in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, height)):
            for column in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, width)):
                x, y = column + 0.5, row + 0.5
                weight_a = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                weight_b = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                weight_c = 1 - weight_a - weight_b
                z = weight_a * points[a, 2] + weight_b * points[b, 2] + weight_c * points[c, 2]
                if min(weight_a, weight_b, weight_c) >= 0 and z > depth[row, column]:
                    depth[row, column] = z
                    for k in range(values.shape[1]):
                        image[row, column, k] = (
                            weight_a * values[a, k] + weight_b * values[b, k] + weight_c * values[c, k]
                        )


def to_camera(points: np.ndarray, azimuth: float, elevation: float = 0.0) -> np.ndarray:
    """Return `points` (n, 3) in camera space: right, up, towards the viewer. Angles are in degrees."""
    yaw, pitch = np.radians([azimuth, elevation])
    right = np.array([np.cos(yaw), 0.0, -np.sin(yaw)])
    towards = np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])
    return points @ np.stack([right, np.cross(towards, right), towards], axis=1)
