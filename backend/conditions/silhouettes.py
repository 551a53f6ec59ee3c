"""Rendering of a garment in the frame of a sketch over the mannequin."""

from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from backend.body.landmarks import ARM_X, FEMALE
from backend.body.mannequin import load_mannequin
from backend.body.views import AZIMUTHS, FRAME_METRES
from backend.conditions.sketch import LINE_PIXELS
from backend.geometry.mesh import Mesh
from backend.geometry.rasterization import rasterize_triangles, to_camera, to_pixels
from backend.geometry.topology import compute_vertex_normals


def render_over_mannequin(
    mesh: Mesh, view: str, pixels: int = LINE_PIXELS, build: str = FEMALE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the pixels where `mesh` is in front of the body, and its shading."""
    image = render_shading(
        mesh,
        AZIMUTHS[view],
        _project_to_frame(mesh, view, pixels),
        _render_body_depth(view, pixels, build).copy(),
    )
    return image > 0, image


def interpolate_outline(first: Mesh, second: Mesh, amount: float) -> Image.Image:
    """Return a front sketch whose hems and cuffs are the fraction `amount` of the way from `first` to
    `second`.
    """
    start, end = (render_over_mannequin(mesh, "front", 2 * LINE_PIXELS)[0] for mesh in (first, second))
    mask = ndimage.binary_opening(
        start & end | _grow_mask(start, end, amount) | _grow_mask(end, start, 1 - amount)
    )
    return Image.fromarray(mask == ndimage.binary_erosion(mask))


def render_shading(mesh: Mesh, azimuth: float, points: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return headlight shading, 0 where `mesh` is hidden. `points` are its vertices in pixel coordinates."""
    facing = to_camera(compute_vertex_normals(mesh), azimuth)[:, 2:]
    image = np.zeros((*depth.shape, 1))
    rasterize_triangles(points, mesh.faces, 0.7 + 0.3 * facing, depth, image)
    return image[..., 0]


def _grow_mask(start: np.ndarray, end: np.ndarray, amount: float) -> np.ndarray:
    """Return the fraction `amount`, nearest to `start`, of each region that only `end` covers."""
    distance = ndimage.distance_transform_edt(~start)
    parts, count = ndimage.label(ndimage.binary_opening(end & ~start, iterations=2))
    max_distances = np.append(0, ndimage.maximum(distance, parts, range(1, count + 1)))
    return end & ((distance <= amount * max_distances[parts]) | (parts == 0) & (amount > 0.5))


def _project_to_frame(mesh: Mesh, view: str, pixels: int) -> np.ndarray:
    return to_pixels(
        to_camera(mesh.vertices, AZIMUTHS[view]), np.array([0, FRAME_METRES / 2]), FRAME_METRES, pixels
    )


@cache
def _render_body_depth(view: str, pixels: int, build: str) -> np.ndarray:
    body = load_mannequin(build).mesh
    if view not in ("front", "back"):  # sketches continue an outline through an arm that occludes it
        is_arm = (np.abs(body.vertices[:, 0]) > ARM_X) & (body.vertices[:, 1] > 0.7)
        body = Mesh(body.vertices, body.faces[~is_arm[body.faces].any(axis=1)])
    depth = np.full((pixels, pixels), -np.inf)
    render_shading(body, AZIMUTHS[view], _project_to_frame(body, view, pixels), depth)
    return depth
