"""Sewing patterns as SVG, tiled PDF and AAMA DXF."""

import io
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import shapely

from backend.errors import SurfdError
from backend.export.pattern import Pattern
from backend.export.pattern_layout import lay_out_pattern
from backend.io.atomic import check_output_path, write_atomically

PATTERN_SUFFIXES = (".svg", ".pdf", ".dxf")
PAPER_SIZES = {"a4": (210.0, 297.0), "letter": (215.9, 279.4), "a0": (841.0, 1189.0)}  # millimetres

_MARGIN = 10.0  # millimetres that printers leave blank
_DASHES = {"sew": (4, 2), "fold": (12, 4)}
_DXF_LAYERS = {"cut": "1", "notch": "4", "fold": "8", "grain": "7", "sew": "14"}  # of ASTM D6673


def write_pattern(pattern: Pattern, path: Path | str, paper: str = "a4", force: bool = False) -> None:
    check_output_path(path := Path(path), PATTERN_SUFFIXES, force)
    content = encode_pattern(pattern, path.suffix[1:].lower(), paper)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def encode_pattern(pattern: Pattern, file_type: str, paper: str = "a4") -> bytes:
    if paper.lower() not in PAPER_SIZES:
        raise SurfdError(f"paper must be one of {', '.join(PAPER_SIZES)}, got {paper!r}")
    if file_type == "pdf":
        return _encode_pdf(pattern, np.array(PAPER_SIZES[paper.lower()]))
    return _encode_svg(pattern) if file_type == "svg" else _encode_dxf(pattern)


def _encode_svg(pattern: Pattern) -> bytes:
    drawings, (width, height) = lay_out_pattern(pattern)
    size = {
        "width": f"{width:.2f}mm",
        "height": f"{height:.2f}mm",
        "viewBox": f"0 0 {width:.2f} {height:.2f}",
    }
    root = ElementTree.Element(
        "svg", size | {"xmlns": "http://www.w3.org/2000/svg", "font-family": "sans-serif"}
    )
    for drawing in drawings:
        group = ElementTree.SubElement(root, "g")
        for role, points in drawing.lines:
            style = {"class": role, "fill": "none", "stroke": "black", "stroke-width": "0.4"}
            style["stroke-dasharray"] = " ".join(map(str, _DASHES.get(role, ("none",))))
            ElementTree.SubElement(
                group, "polyline", style, points=" ".join(f"{x:.2f},{height - y:.2f}" for x, y in points)
            )
        for text, (x, y), text_height in drawing.labels:
            placement = {"x": f"{x:.1f}", "y": f"{height - y:.1f}", "font-size": f"{text_height:.1f}"}
            ElementTree.SubElement(group, "text", placement).text = text
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _encode_pdf(pattern: Pattern, paper: np.ndarray) -> bytes:
    from fpdf import FPDF

    drawings, size = lay_out_pattern(pattern)
    pdf, tile = FPDF(format=tuple(paper)), paper - 2 * _MARGIN
    pdf.set_font("helvetica")
    shapes = [shapely.Polygon(drawing.lines[0].points) for drawing in drawings]
    for row, column in product(*(range(int(count)) for count in np.ceil(size / tile)[::-1])):
        left, top = column * tile[0], size[1] - row * tile[1]
        area = shapely.box(left, top - tile[1], left + tile[0], top)
        if not (
            visible := [
                drawing for drawing, shape in zip(drawings, shapes, strict=True) if shape.intersects(area)
            ]
        ):
            continue
        pdf.add_page()
        pdf.set_font_size(8)
        pdf.text(
            _MARGIN, _MARGIN - 2, f"Row {row + 1}, column {column + 1}. Print at 100% and join at the frame."
        )
        pdf.rect(_MARGIN, _MARGIN, *tile)
        with pdf.rect_clip(_MARGIN, _MARGIN, *tile):
            for drawing in visible:
                for role, points in drawing.lines:
                    pdf.set_dash_pattern(*_DASHES.get(role, ()))
                    pdf.polyline([(x - left + _MARGIN, top - y + _MARGIN) for x, y in points.tolist()])
                pdf.set_dash_pattern()
                for text, (x, y), height in drawing.labels:
                    pdf.set_font_size(height * 72 / 25.4)
                    pdf.text(
                        x - left + _MARGIN,
                        top - y + _MARGIN,
                        text.encode("latin-1", "replace").decode("latin-1"),
                    )
    return bytes(pdf.output())


def _encode_dxf(pattern: Pattern) -> bytes:
    from ezdxf.addons import gerber_D6673
    from ezdxf.document import Drawing

    document, file = Drawing.new("R12"), io.StringIO()
    header = [f"Style Name: {pattern.title}", "Sample Size: BASE", "Units: METRIC"]
    for row, text in enumerate(header, 1):
        document.modelspace().add_text(text, height=5, dxfattribs={"layer": "1", "insert": (0, -8 * row)})
    for number, (piece, drawing) in enumerate(
        zip(pattern.pieces, lay_out_pattern(pattern)[0], strict=False), 1
    ):
        block = document.blocks.new(f"{number}_{piece.name.replace(' ', '_')}")
        for role, points in drawing.lines:
            attributes = {"layer": _DXF_LAYERS[role]}
            if role == "notch":
                block.add_point(points[1].tolist(), attributes)
            elif role in ("grain", "fold"):
                block.add_line(points[0].tolist(), points[1].tolist(), attributes)
            else:
                block.add_polyline2d(points[:-1].tolist(), close=True, dxfattribs=attributes)
        for row, text in enumerate(
            (f"Piece Name: {piece.name}", "Size: BASE", f"Quantity: {piece.cut_count}")
        ):
            position = drawing.labels[0].position - (0, 8 * row)
            block.add_text(text, height=5, dxfattribs={"layer": "1", "insert": position.tolist()})
        document.modelspace().add_blockref(block.name, (0, 0), {"layer": "1"})
    gerber_D6673.export_stream(document, file)
    return file.getvalue().encode("ascii", "replace")
