"""Selection of the details that a style asks for."""

from dataclasses import replace

from backend.details import collars, decorations, edges, fastenings, pockets
from backend.details.builder import DetailBuilder
from backend.details.surface import Surface
from backend.garment.asset import Details, GarmentAsset
from backend.garment.categories import get_family

_MAX_V_HEIGHT = 1.36
_MAX_WRAP_X = -0.009  # the point of a surplice neckline is off centre


def build_details(garment: GarmentAsset) -> Details | None:
    """Return the details of a garment that has a style and UVs.

    Without a pattern, only edges are finished.
    """
    style, surface = garment.style, Surface(garment)
    assert style
    builder, openings = DetailBuilder(surface, "stitching" in style.details), edges.find_openings(surface)
    if style.has_graphic:
        decorations.add_graphic(builder, style)
    if style.details:
        edges.add_edge_finishes(builder, openings, style, get_family(garment.category))
        collars.add_neck_detail(builder, openings, style.details)
    if "ruffles" in style.details:
        decorations.add_ruffles(builder, openings)
    if surface.pattern and style.details:
        waist = next((opening for opening in openings if opening.kind == "waist"), None)
        edges.add_seams(builder, style)
        is_open = any(opening.kind == "front" for opening in openings)
        point = min(
            (each.path[each.path[:, 1].argmin()] for each in openings if each.kind == "neck"),
            key=lambda point: point[1],
            default=None,
        )
        has_deep_neckline = point is not None and point[1] < _MAX_V_HEIGHT and point[2] > 0
        if not (is_open or has_deep_neckline):  # lapels fold back from a front edge
            style = replace(style, details=style.details - {"lapels"})
        fastenings.add_front_fastening(builder, style, is_open)
        if point is not None and has_deep_neckline and point[0] < _MAX_WRAP_X:
            fastenings.add_wrap_edge(builder, point)
        pockets.add_pockets(builder, style, get_family(garment.category))
        if "lapels" in style.details:
            collars.add_lapels(builder)
        if waist and "waistband" in style.details and "drawstrings" not in style.details:
            fastenings.add_fly(builder, waist)
        if "belt" in style.details:
            fastenings.add_belt(builder, waist)
        if style.details & {"sash", "bow"}:
            decorations.add_ribbons(builder, waist, has_sash="sash" in style.details)
        if "drawstrings" in style.details:
            fastenings.add_drawstrings(builder)
    return builder.build_details()
