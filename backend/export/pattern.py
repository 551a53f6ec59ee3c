"""A garment's sewing pattern. Lengths are metres; pieces are seen from outside, with the grain along y."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.garment.binding import evaluate_binding
from backend.garment.sewing import align_to_coordinates, name_panels
from backend.geometry.mesh import compute_face_areas, compute_lengths
from backend.geometry.parameterization import flatten_mesh
from backend.geometry.topology import find_twin_half_edges
from backend.limits import MAX_SEAM_ALLOWANCE, check_range
from backend.patterns.outlines import trace_outlines
from backend.patterns.pattern import compute_arc_lengths, interpolate_polyline

_MIN_SCALE, _MAX_SCALE = 0.05, 2.0  # of a character that is measured in metres
_MIN_NOTCHED_LENGTH = 0.08
_MAX_MIRROR_DISTANCE = 0.003
_MIN_PATCH_AREA = 4e-4


@dataclass(frozen=True)
class PieceEdge:
    points: np.ndarray  # (k, 2)
    seam: int = 0  # the number of its seam; 0 if it is not sewn to another piece

    @property
    def length(self) -> float:
        return float(compute_arc_lengths(self.points)[-1])


@dataclass(frozen=True)
class Piece:
    name: str
    edges: list[PieceEdge]  # head to tail, counter-clockwise
    cut_count: int = 1
    has_fold: bool = False  # it is symmetric about x = 0

    @property
    def outline(self) -> np.ndarray:
        return np.vstack([edge.points[:-1] for edge in self.edges])


@dataclass(frozen=True)
class Pattern:
    title: str
    pieces: list[Piece]
    seam_allowance: float
    seams: dict[int, list[str]] = field(default_factory=dict)  # from a seam's number to its two pieces' names

    def compute_cut_line(self, piece: Piece) -> np.ndarray:
        """Return the closed outline with the allowance, which is doubled at hems for their turning."""
        has_seams = any(edge.seam for edge in piece.edges)
        hems = [shapely.LineString(edge.points) for edge in piece.edges if has_seams and not edge.seam]
        shapes = [
            shapely.Polygon(piece.outline).buffer(1e-5),
            *(hem.buffer(self.seam_allowance, cap_style="flat") for hem in hems),
        ]
        shape = shapely.union_all(shapes).buffer(self.seam_allowance, join_style="mitre", mitre_limit=2)
        largest = max(shapely.get_parts(shape), key=lambda part: part.area)
        return shapely.get_coordinates(largest.exterior.simplify(1e-4))

    def list_notches(self, piece: Piece) -> list[np.ndarray]:
        """Return a (2, 2) segment from the middle of each seam to the cut line."""
        notches = []
        for edge in piece.edges:
            if edge.seam and edge.length > _MIN_NOTCHED_LENGTH:
                before, middle, after = interpolate_polyline(
                    edge.points, edge.length / 2 + np.array([-0.005, 0, 0.005])
                )
                normal = (after - before)[::-1] * (1, -1) / np.linalg.norm(after - before)
                notches.append(np.array([middle, middle + max(self.seam_allowance, 0.004) * normal]))
        return notches


def draft_pattern(garment: GarmentAsset, seam_allowance: float = 0.01) -> Pattern:
    """Return the pattern of a completed `garment`, at the size of the character that it is fitted to."""
    check_range("seam allowance", seam_allowance, 0, MAX_SEAM_ALLOWANCE, "m")
    if garment.pattern is None:
        raise SurfdError("The garment has no panels. Generate it with a model that has a panel field.")
    if not _MIN_SCALE < garment.scale < _MAX_SCALE:
        raise SurfdError(
            f"The character is {garment.scale:.3g} times the mannequin's height; scale it to metres."
        )
    mesh, pattern, corners = garment.mesh, garment.pattern, flatten_panels(garment)
    panels, chains = trace_outlines(mesh, pattern.coordinates)
    names, points = name_panels(mesh, pattern), np.stack([corners.real, corners.imag], axis=-1).reshape(-1, 2)
    lines = [_smooth_polyline(points[chain.corners]) for chain in chains]
    lengths = np.array([compute_arc_lengths(line)[-1] for line in lines])
    seam_numbers = {
        index: number
        for number, index in enumerate(
            (index for index, chain in enumerate(chains) if chain.partner > index), 1
        )
    }
    pieces, seams = [], dict[int, list[str]]()
    for panel in np.unique(panels):
        name, own = (
            names[panels == panel][0].replace("_", " "),
            [index for index, chain in enumerate(chains) if chain.panel == panel],
        )
        targets = [
            lengths[[index, index if chains[index].partner < 0 else chains[index].partner]].mean()
            for index in own
        ]
        numbers = [seam_numbers.get(min(index, chains[index].partner), 0) for index in own]
        edges = list(map(PieceEdge, _match_lengths([lines[index] for index in own], targets), numbers))
        for number in filter(None, numbers):
            seams.setdefault(number, []).append(name)
        pieces.append(Piece(name, edges, has_fold="left" not in name and "right" not in name))
    return Pattern(
        garment.category or "garment",
        pieces + _list_detail_pieces(garment),
        seam_allowance,
        dict(sorted(seams.items())),
    )


def flatten_panels(garment: GarmentAsset) -> np.ndarray:
    """Return the (m, 3) complex position of each face corner in its panel, with the grain upright."""
    mesh, pattern = garment.mesh, garment.pattern
    assert pattern
    flat = flatten_mesh(mesh, np.where(pattern.seams, -1, find_twin_half_edges(mesh)))
    return align_to_coordinates(
        flat, garment.scale * pattern.coordinates, compute_face_areas(mesh) + 1e-30
    ).corners


def _smooth_polyline(points: np.ndarray) -> np.ndarray:
    """Return `points` without the mesh's noise. An odd reflection keeps both ends in position."""
    padded = np.pad(points, ((8, 8), (0, 0)), "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, 1.5, axis=0)[8:-8]


def _match_lengths(lines: list[np.ndarray], targets: list[float]) -> list[np.ndarray]:
    """Return the closed chain `lines` with the lengths `targets`.

    The directions change as little as possible.
    """
    steps = [np.diff(line, axis=0) for line in lines]
    for _ in range(20):
        steps = [
            each * target / compute_lengths(each).sum() for each, target in zip(steps, targets, strict=True)
        ]
        gap_per_length = np.vstack(steps).sum(axis=0) / sum(targets)
        steps = [each - compute_lengths(each)[:, None] * gap_per_length for each in steps]
    points = lines[0][0] + np.vstack([(0, 0), *steps]).cumsum(axis=0)
    points += np.vstack(lines).mean(axis=0) - points.mean(axis=0)
    starts = np.cumsum([0, *map(len, steps)])
    return [points[start : end + 1] for start, end in zip(starts, starts[1:], strict=False)]


def _list_detail_pieces(garment: GarmentAsset) -> list[Piece]:
    if (details := garment.details) is None:
        return []
    outlines = [(name, garment.scale * outline) for name, outline in details.patches]
    points = evaluate_binding(garment.mesh, details.anchors, details.offsets)
    for sheet in details.sheets:
        outer_face = sheet[: np.argmax(compute_lengths(points[sheet] - points[sheet[0]]).mean(axis=1)) + 1]
        is_hood = garment.style and "hood_down" in garment.style.details
        if not is_hood:  # a lowered hood is modelled only where it is visible
            outlines.append(("collar", _unroll_grid(points[outer_face])))
    pieces: list[Piece] = []
    for name, outline in outlines:
        shape = shapely.orient_polygons(shapely.Polygon(outline - outline.mean(axis=0)))
        if shape.area < _MIN_PATCH_AREA * garment.scale**2:
            continue
        ring = shapely.get_coordinates(shape)
        if twins := [
            index
            for index, piece in enumerate(pieces)
            if piece.name == name and _is_mirrored(piece.outline, ring)
        ]:
            pieces[twins[0]] = replace(pieces[twins[0]], cut_count=pieces[twins[0]].cut_count + 1)
        else:
            pieces.append(Piece(name, [PieceEdge(ring)], 2 if name == "collar" else 1))
    return pieces


def _is_mirrored(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(
        shapely.hausdorff_distance(shapely.Polygon(first), shapely.Polygon(second * (-1, 1)))
        < _MAX_MIRROR_DISTANCE
    )


def _unroll_grid(grid: np.ndarray) -> np.ndarray:
    """Return the symmetric outline of `grid` (rows, columns, 3), with its first row straight along x."""
    inner, outer = (compute_arc_lengths(row) for row in grid[[0, -1]])
    widths = compute_lengths(np.diff(grid, axis=0)).sum(axis=0)
    edge = np.column_stack(
        [(outer - outer[::-1]) / 2, gaussian_filter1d(widths + widths[::-1], 2, mode="nearest") / 2]
    )
    return np.vstack([(inner[-1] / 2, 0), edge[::-1], (-inner[-1] / 2, 0)])
