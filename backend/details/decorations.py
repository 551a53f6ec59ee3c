"""Graphics, ruffles, sashes and bows."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from backend.body.landmarks import BUST_HEIGHT, CHEST_HEIGHT
from backend.details.builder import DetailBuilder
from backend.details.edges import Opening
from backend.details.fastenings import add_waist_band
from backend.details.surface import resample_path
from backend.geometry.mesh import compute_area_vectors
from backend.materials.graphics import measure_graphic
from backend.materials.material import MaterialIndex
from backend.materials.style import Style
from backend.patterns.pattern import compute_arc_lengths
from backend.patterns.slots import PARTS, split_slots

_GRAPHIC_HEIGHT = 0.0004
_RUFFLE_WAVELENGTH = 0.036
_SASH_WIDTH = 0.05


def add_graphic(builder: DetailBuilder, style: Style) -> None:
    """Copy the faces under the graphic, which lies on the chest or, below the waist, on the front."""
    surface, side = builder.surface, measure_graphic(style)
    corners = surface.mesh.vertices[surface.mesh.faces]
    coordinates, is_front = corners[..., :2], compute_area_vectors(surface.mesh)[:, 2] > 0
    if surface.pattern:
        parts, _, is_front = split_slots(surface.pattern.slots)
        coordinates = surface.pattern.coordinates
        is_front &= parts == min(parts[~np.isin(parts, [PARTS.index("sleeve"), PARTS.index("waistband")])])
    centre_line = coordinates[is_front & (np.abs(coordinates[..., 0]).min(axis=1) < 0.03), :, 1]
    if not centre_line.size:
        return
    centre = min(centre_line.max() - 0.3 * min(side, 0.4), BUST_HEIGHT)
    angle = np.radians(style.artwork.rotation) if style.artwork and style.artwork.placement == "chest" else 0
    rotated = (coordinates @ (1, 1j) - 1j * centre) * np.exp(-1j * angle) / side
    uvs = np.stack([rotated.real, rotated.imag], axis=-1) + 0.5
    faces = np.flatnonzero(is_front & ((uvs > 0) & (uvs < 1)).all(axis=(1, 2)))
    _, first, triangles = np.unique(surface.mesh.faces[faces], return_index=True, return_inverse=True)
    samples = surface.interpolate_faces(faces[first // 3], np.eye(3)[first % 3])
    points, uvs = samples.lift_points(_GRAPHIC_HEIGHT), uvs[faces].reshape(-1, 2)[first]
    builder.add_triangles(samples.faces, points, triangles.reshape(-1, 3), uvs, MaterialIndex.GRAPHIC)


def add_ruffles(builder: DetailBuilder, openings: list[Opening]) -> None:
    """Add a flounce at the hem and, on a top, frills at the neckline and cuffs."""
    for kind, path in openings:
        if kind not in ("hem", "cuff", "neck"):
            continue
        width = 0.11 if kind == "hem" and path[:, 1].max() < 0.8 else 0.05
        path = resample_path(path, _RUFFLE_WAVELENGTH / 7)
        lengths = compute_arc_lengths(path)
        turns = 2 * np.pi * lengths / lengths[-1]
        phases = (
            round(lengths[-1] / _RUFFLE_WAVELENGTH) * turns + 1.5 * np.sin(7 * turns) + np.sin(17 * turns)
        )
        fractions = np.linspace(0, 1, 5)[:, None]
        # A neckline's frill hangs away from the edge; the others hang towards it.
        openness = fractions if kind == "neck" else 1 - fractions
        samples = builder.surface.offset_path(path, width * fractions)
        heights = 0.002 + openness**0.7 * (
            0.004 + 0.004 * (1 + width / 0.11) * (1 + np.sin(phases + openness))
        )
        builder.add_grid(samples.faces, samples.lift_points(heights), MaterialIndex.COLLAR)


def add_ribbons(builder: DetailBuilder, waist: Opening | None, has_sash: bool) -> None:
    """Add a bow: on a sash if `has_sash`, else at the top of the centre front."""
    surface = builder.surface
    if has_sash:
        if front := add_waist_band(builder, waist, _SASH_WIDTH, MaterialIndex.RIBBON):
            _add_bow(builder, front[1] + (0.04, 0, 0), 0.08, 0.008)
        return
    x, y, z = surface.mesh.vertices.T
    candidates = np.flatnonzero((np.abs(x) < 0.015) & (z > 0.07) & (y < 1.45))
    if len(candidates):
        top = surface.mesh.vertices[candidates[y[candidates].argmax()]]
        _add_bow(builder, top * (0, 1, 1) - (0, 0.025, 0), 0.06 if top[1] > CHEST_HEIGHT else 0.075, 0.006)


def _add_bow(builder: DetailBuilder, centre: np.ndarray, size: float, height: float) -> None:
    """Add two loops of length `size`, two tails and a knot, `height` above the cloth."""
    knot = builder.surface.project_points(centre[None])
    normal = knot.normals[0] * (1, 0.5, 1) / np.linalg.norm(knot.normals[0] * (1, 0.5, 1))
    right = np.cross((0, 1, 0), normal)
    frame, origin = np.array([right, np.cross(normal, right), normal]), knot.points[0] + height * normal
    along, across = np.linspace(0, 1, 17), np.linspace(-1, 1, 7)[:, None]
    reach, crease = np.sin(np.pi * along), 0.03 * np.cos(2 * np.pi * across)

    def add_rigid_ribbon(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> None:
        points = size * np.stack(np.broadcast_arrays(x, y, z), axis=-1) @ frame + origin
        builder.add_grid(knot.faces[0], points, MaterialIndex.RIBBON)

    for sign in (1, -1):
        lift = 0.1 + 0.11 * np.sin(2 * np.pi * along) + crease * (1 - reach)
        add_rigid_ribbon(sign * reach, across * (0.08 + 0.27 * reach) + 0.1 * reach, lift)
        x = sign * (0.55 * along**0.8 + across * (0.06 + 0.14 * along))
        y = -along * (2 + 0.2 * sign - 0.15 * across)
        tail = knot.points[0] + size * np.stack([x, y, 0 * x], axis=-1)
        # The tail hangs over the crests of the folds under it.
        for _ in range(3):
            depths = builder.surface.project_points(tail).points[..., 2].max(axis=0)
            tail[..., 2] = gaussian_filter1d(np.maximum.accumulate(depths), 1.5, mode="nearest")
        tail[..., 2] += height + size * crease / 2
        builder.add_grid(builder.surface.project_points(tail).faces[3], tail, MaterialIndex.RIBBON)
    add_rigid_ribbon(0.13 * across, 0.15 * np.cos(np.pi * along), (0.26 - 0.05 * across**2) * reach**0.5)
