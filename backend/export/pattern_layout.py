"""A sewing pattern as lines and labels on one sheet, in millimetres with y up."""

from typing import NamedTuple

import numpy as np
import shapely

from backend.export.pattern import Pattern, Piece
from backend.patterns.pattern import interpolate_polyline

_GAP, _SHEET_WIDTH, _SCALE_SQUARE = 15.0, 800.0, 100.0


class Line(NamedTuple):
    role: str  # "cut", "sew", "notch", "grain" or "fold"
    points: np.ndarray  # (k, 2)


class Label(NamedTuple):
    text: str
    position: np.ndarray  # the left end of its baseline
    height: float


class Drawing(NamedTuple):
    lines: list[Line]
    labels: list[Label]

    def translate(self, offset: np.ndarray) -> "Drawing":
        return Drawing(
            [line._replace(points=line.points + offset) for line in self.lines],
            [label._replace(position=label.position + offset) for label in self.labels],
        )

    def compute_bounds(self) -> np.ndarray:
        points = np.vstack([line.points for line in self.lines])
        return np.array([points.min(axis=0), points.max(axis=0)])


def draw_piece(pattern: Pattern, piece: Piece) -> Drawing:
    outline = 1000 * piece.outline
    shape = shapely.Polygon(outline).buffer(0)
    radius = shapely.maximum_inscribed_circle(shape, 1.0)
    centre, reach = shapely.get_coordinates(radius)[0], 0.7 * radius.length
    arrow = np.array([(0, -1), (0, 1), (-0.06, 0.85), (0, 1), (0.06, 0.85)])
    lines = [
        Line("cut", 1000 * pattern.compute_cut_line(piece)),
        Line("sew", np.vstack([outline, outline[:1]])),
    ]
    lines += [
        Line("grain", centre + reach * (arrow - (0.6, 0))),
        *(Line("notch", 1000 * each) for each in pattern.list_notches(piece)),
    ]
    if piece.has_fold and not (fold := shape & shapely.LineString([(0, -1e4), (0, 1e4)])).is_empty:
        lines.append(Line("fold", shapely.get_coordinates(fold)[[0, -1]]))
    height = float(np.clip(reach / 8, 3, 10))
    texts = [piece.name, f"cut {piece.cut_count}" + ", mirrored" * (piece.cut_count > 1)]
    labels = [
        Label(text, centre - (0.45 * reach, 1.3 * height * row), height) for row, text in enumerate(texts)
    ]
    for edge in piece.edges:
        if edge.seam:
            before, after = 1000 * interpolate_polyline(edge.points, edge.length * np.array([0.49, 0.51]))
            inward = (after - before)[::-1] * (-1, 1) / np.linalg.norm(after - before)
            labels.append(Label(str(edge.seam), before + 9 * inward - 2.5, 6))
    return Drawing(lines, labels)


def lay_out_pattern(pattern: Pattern) -> tuple[list[Drawing], np.ndarray]:
    """Return the pieces, in their order, then a legend, all packed on shelves; and the sheet's size."""
    drawings = [*(draw_piece(pattern, piece) for piece in pattern.pieces), _draw_legend(pattern)]
    bounds = np.array([drawing.compute_bounds() for drawing in drawings])
    extents = bounds[:, 1] - bounds[:, 0]
    width, x, y, top = max(_SHEET_WIDTH, extents[:, 0].max() + 2 * _GAP), _GAP, _GAP, _GAP
    for index in np.argsort(-extents[:, 1], kind="stable"):
        if x + extents[index, 0] + _GAP > width:
            x, y = _GAP, top
        drawings[index] = drawings[index].translate((x, y) - bounds[index, 0])
        x, top = x + extents[index, 0] + _GAP, max(top, y + extents[index, 1] + _GAP)
    return drawings, np.array([width, top])


def _draw_legend(pattern: Pattern) -> Drawing:
    lengths = {edge.seam: edge.length for piece in pattern.pieces for edge in piece.edges}
    allowance = 1000 * pattern.seam_allowance
    texts = [pattern.title, f"Seam allowance {allowance:.0f} mm; hems {2 * allowance:.0f} mm", "Seams:"]
    texts += [
        f"{number}. {' to '.join(names)}, {1000 * lengths[number]:.0f} mm"
        for number, names in pattern.seams.items()
    ]
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    size = (170, _SCALE_SQUARE + 20 + 7 * len(texts))
    labels = [Label(text, np.array([5, size[1] - 10 - 7 * row]), 5) for row, text in enumerate(texts)]
    labels.append(Label("100 mm x 100 mm", np.array([30, 53]), 6))
    return Drawing([Line("sew", square * size), Line("cut", 5 + _SCALE_SQUARE * square)], labels)
