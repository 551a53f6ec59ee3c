"""Edges that are cut after draping, as a draper cuts them on the stand. They cannot gape or collapse."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial import KDTree

from backend.body.landmarks import SIDE_SEAM
from backend.geometry.mesh import Mesh
from backend.geometry.repair import clip_mesh, remove_small_components
from backend.geometry.topology import find_boundary_loops
from training.synthetic.designs import ELASTIC, Design

# Maps x, y and the distance in front of the side seam to a value that is positive where cloth is removed.
Cutout = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_NECK_STRAP_WIDTH = 0.032
_MAX_TRUNK_X = 0.27  # at the height of a top's hem, cloth farther out is a sleeve
_MIN_COMPONENT_FRACTION = 0.5


def apply_cutouts(mesh: Mesh, design: Design) -> Mesh:
    for cutout in (
        *_list_hem_cutouts(mesh, design),
        *_list_neck_cutouts(mesh, design),
        *_list_side_cutouts(design),
    ):
        x, y, z = mesh.vertices.T
        mesh = clip_mesh(mesh, cutout(x, y, z - np.interp(y, *np.transpose(SIDE_SEAM))))
    return remove_small_components(mesh, _MIN_COMPONENT_FRACTION)


def _intersect(*regions: np.ndarray) -> np.ndarray:
    return np.min(regions, axis=0)


def _cut_v(point_x: float, point_y: float, half_width: float) -> Cutout:
    """Return a V in front, from `half_width` at the shoulders down to the point."""

    def cutout(x: np.ndarray, y: np.ndarray, front: np.ndarray) -> np.ndarray:
        fraction = (y - point_y) / (1.45 - point_y)
        return _intersect(
            front, 1.5 - y, half_width * np.minimum(fraction, 1) - np.abs(x - point_x * (1 - fraction))
        )

    return cutout


def _cut_back(bottom: float, half_width: float, neck_width: float) -> Cutout:
    def cutout(x: np.ndarray, y: np.ndarray, front: np.ndarray) -> np.ndarray:
        width = np.interp(y, (1.3, 1.45), (half_width, neck_width))
        return _intersect(-front, 0.1 * (1 - np.hypot(x / width, np.maximum(bottom + 0.11 - y, 0) / 0.11)))

    return cutout


def _list_neck_cutouts(mesh: Mesh, design: Design) -> Iterator[Cutout]:
    neckline, amount, kind = design.attributes.get("neckline"), design.sizes["cutout"], design.kind
    width = design.sizes.get("neck_width", 0) - 0.005
    match neckline:
        case "sweetheart":
            yield (
                lambda x, y, front: (
                    y
                    - np.where(
                        front > 0,
                        np.interp(
                            np.abs(x),
                            (0, 0.03, 0.06, 0.09, 0.12, 0.15),
                            (1.255, 1.297, 1.317, 1.318, 1.302, 1.27),
                        ),
                        1.27,
                    )
                )
            )
        case "off-shoulder":
            yield lambda x, y, front: y - 1.335 - 0.02 * amount
        case "one-shoulder":
            yield (
                lambda x, y, front: (
                    y - np.interp(design.side * x, (-0.15, -0.06, 0.075, 0.1), (1.265, 1.345, 1.46, 1.55))
                )
            )
        case "plunging":
            yield _cut_v(0, 1.17 + 0.04 * amount, width)
        case "surplice":
            yield _cut_v(-0.02, 1.25 + 0.04 * amount, width)
        case "halter":
            yield _cut_halter(mesh, design)
        case "v" if kind in ("blazer", "waistcoat", "coat", "jacket"):
            yield _cut_v(0, {"blazer": 1.11, "waistcoat": 1.19}.get(kind, 1.22) + 0.05 * amount, width)
    if kind == "bikini top" and neckline != "strapless":
        yield lambda x, y, front: _intersect(
            front,
            y - 1.238 - 1.35 * np.abs(x),
            np.interp(y, (1.29, 1.38), (0.04, max(width, 0.06))) - np.abs(x),
        )
    if kind == "bikini top" and neckline == "straps":
        yield _cut_back(1.245, width, width)
    if design.attributes.get("back") == "open":
        yield _cut_back(1.13 + 0.07 * amount, max(width, 0.095), width)
    if kind == "dungarees":
        yield _cut_back(1.25, 0.05, width)
    if design.is_open:
        yield lambda x, y, front: _intersect(
            front, 1.56 - y, 0.028 + 0.015 * amount + 0.035 * np.maximum(1.3 - y, 0) - np.abs(x)
        )


def _cut_halter(mesh: Mesh, design: Design) -> Cutout:
    """Return the cutout that leaves a bib in front, a strap around the neck, and the cloth below the back."""
    loops = [mesh.vertices[loop] for loop in find_boundary_loops(mesh)]
    neck = KDTree(max(loops, key=lambda loop: loop[:, 1].mean()))
    back = {"apron": 1.13, "bikini top": 1.245}.get(design.kind, 1.2 + 0.04 * design.sizes["cutout"])
    bib = (
        ((1.13, 1.2, 1.33, 1.45), (0.135, 0.11, 0.102, 0.09))
        if design.kind == "apron"
        else ((1.22, 1.29, 1.42), (0.17, 0.135, 0.085))
    )

    def cutout(x: np.ndarray, y: np.ndarray, front: np.ndarray) -> np.ndarray:
        points = np.column_stack([x, y, front + np.interp(y, *np.transpose(SIDE_SEAM))])
        outside_bib = np.maximum(np.abs(x) - np.interp(y, *bib), 0.02 - front)
        return _intersect(y - back, outside_bib, neck.query(points)[0] - _NECK_STRAP_WIDTH)

    return cutout


def _list_side_cutouts(design: Design) -> Iterator[Cutout]:
    match design.kind:
        case "apron":
            yield lambda x, y, front: _intersect(1.085 - y, -0.01 - front)
        case "tabard":
            yield lambda x, y, front: np.maximum(
                _intersect(1.38 - y, 0.055 - np.abs(front), np.abs(x) - 0.1), np.abs(x) - 0.158
            )
        case "dungarees":
            yield lambda x, y, front: _intersect(
                y - 1.06, np.abs(x) - np.interp(y, (1.06, 1.1, 1.18, 1.3), (0.17, 0.13, 0.113, 0.112))
            )
        case "sports top":
            yield lambda x, y, front: _intersect(
                -front,
                np.abs(x)
                - np.interp(y, (1.235, 1.26, 1.3, 1.35, 1.4, 1.45), (0.18, 0.1, 0.05, 0.04, 0.075, 0.125)),
            )
        case "bikini top" if design.attributes["neckline"] == "straps":
            yield lambda x, y, front: _intersect(
                y - 1.245, np.abs(x) - 0.13 - np.maximum(front, 0) * np.maximum(1.33 - y, 0)
            )


def _list_hem_cutouts(mesh: Mesh, design: Design) -> Iterator[Cutout]:
    amount, style = design.sizes["cutout"], design.attributes.get("hem")
    bottom = mesh.vertices[:, 1].min()
    loop = mesh.vertices[min(find_boundary_loops(mesh), key=lambda loop: mesh.vertices[loop, 1].min())]
    # The highest point of the draped hem, to which it is levelled.
    level = min(np.quantile(loop[:, 1], 0.97) + 0.003, bottom + 0.05)
    if design.kind in ELASTIC:
        level = design.sizes["length"]

    def rise_sideways(distances: tuple[float, ...], rises: tuple[float, ...]) -> Cutout:
        return lambda x, y, front: _intersect(
            level + np.interp(np.abs(x), distances, rises) - y, _MAX_TRUNK_X - np.abs(x)
        )

    def rise_in_front(distances: tuple[float, ...], rises: tuple[float, ...], back: float) -> Cutout:
        return lambda x, y, front: _intersect(
            level + np.where(front > 0, np.interp(np.abs(x), distances, rises), back) - y,
            _MAX_TRUNK_X - np.abs(x),
        )

    match design.kind:
        case "swimsuit" | "briefs":
            hip = design.sizes["length"]
            yield (
                lambda x, y, front: (
                    np.interp(
                        np.abs(x) - np.interp(front, (-0.06, 0.0), (0.025, 0)),
                        (0.02, 0.045, 0.09, 0.16),
                        (0.795, 0.845, 0.895, hip),
                    )
                    - y
                )
            )
        case "shirt" | "blouse" if not design.has_skirt:
            yield rise_sideways((0.05, 0.11, 0.15, 0.18), (0, 0.012, 0.036, 0.06))
        case "polo":
            yield lambda x, y, front: _intersect(
                level + np.interp(front, (-0.015, 0.015), (0, 0.03)) - y, _MAX_TRUNK_X - np.abs(x)
            )
        case "tunic":
            yield lambda x, y, front: np.maximum(
                level - y, _intersect(0.022 - 0.14 * (y - level) - np.abs(front), np.abs(x) - 0.1)
            )
        case "waistcoat":
            yield rise_in_front((0, 0.045, 0.13), (0.05, 0, 0.045), 0.045)
        case "corset":
            yield rise_in_front((0, 0.12), (0, 0.055), 0.055)
        case "blazer":
            yield rise_in_front((0, 0.025, 0.055, 0.1), (0.12, 0.045, 0.012, 0), 0)
        case _ if style == "high-low":
            rise = 0.58 + 0.08 * amount - level
            yield lambda x, y, front: level + rise * np.cos(np.arctan2(np.abs(x), front) / 2) ** 2.5 - y
        case _ if style == "asymmetric":
            rise, half_width = min(0.22 + 0.16 * amount, 0.73 - level), np.abs(loop[:, 0]).max()
            yield lambda x, y, front: level + rise * np.clip(0.5 + design.side * x / 2 / half_width, 0, 1) - y
        case _ if style == "slit":
            top = 0.7 + 0.06 * amount
            yield lambda x, y, front: np.maximum(
                level - y,
                _intersect(
                    front, 0.045 * (top - y) / (top - level) ** 0.5 / 0.7 - np.abs(x - 0.11 * design.side)
                ),
            )
        case _ if design.has_skirt or ("fit" in design.attributes and not design.has_legs):
            if design.attributes.get("skirt") != "peplum":
                max_x = np.inf if level < 0.8 else _MAX_TRUNK_X
                yield lambda x, y, front: _intersect(level - y, max_x - np.abs(x))
