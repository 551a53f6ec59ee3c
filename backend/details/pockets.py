"""Pockets. One that would cross the edge of its panel is left out."""

import numpy as np

from backend.details.builder import SPACING, DetailBuilder, build_rectangle
from backend.details.edges import WAISTBAND_WIDTH
from backend.details.surface import PanelMap, resample_path
from backend.materials.material import MaterialIndex
from backend.materials.style import Style

_HIP_POCKET_HEIGHT = 1.04  # in pattern coordinates


def add_pockets(builder: DetailBuilder, style: Style, category: str) -> None:
    surface, details = builder.surface, style.details
    if "chest_pocket" in details and (chest := surface.find_panel("bodice", True, True)):
        _add_patch_pocket(builder, chest, 0.45, chest.top - 0.18, 0.085, 0.09, has_flap=False)
    if "pockets" in details and category == "hoodie":
        _add_kangaroo_pocket(builder)
    for is_left in (True, False):
        leg = surface.find_panel("leg", True, is_left)
        front = (
            leg or surface.find_panel("skirt", True, is_left) or surface.find_panel("bodice", True, is_left)
        )
        if front and "cargo_pockets" in details:
            top = max(min(front.top - 0.25, 0.74), front.bottom + 0.15)
            _add_patch_pocket(
                builder, front, 0.68, top, 0.115, min(top - front.bottom - 0.04, 0.15), has_flap=True
            )
        if front is None or "pockets" not in details or category == "hoodie":
            continue
        if leg:
            _add_scoop_pocket(builder, leg, has_coin_pocket=style.fabric == "denim" and not is_left)
            _add_back_pocket(builder, is_left, style)
        else:
            top = min(max(_HIP_POCKET_HEIGHT, front.bottom + 0.16), front.top - 0.09)
            _add_patch_pocket(builder, front, 0.55, top, 0.12, 0.12, has_flap=category in ("jacket", "coat"))


def _add_patch_pocket(
    builder: DetailBuilder,
    panel: PanelMap,
    fraction: float,
    top: float,
    width: float,
    height: float,
    has_flap: bool,
) -> None:
    """Add a pocket whose centre is at `fraction` of the way from the panel's inner edge to its outer one."""
    centre = float(np.interp(fraction, (0, 1), panel.measure_span(top - height / 2)))
    outline = build_rectangle(centre, top, width, height, 0 if has_flap else 0.015)
    if not panel.contains_points(outline):
        return
    builder.add_patch("patch pocket", panel, outline)
    if has_flap:
        builder.add_patch(
            "pocket flap", panel, build_rectangle(centre, top + 0.006, width + 0.006, 0.04, 0.01), 0.0045
        )
        builder.add_buttons(
            panel.locate_points(np.array([(centre, top - 0.027)])), 0.0065, 0.0045, MaterialIndex.BUTTON
        )
    else:
        builder.add_stitches(
            panel.locate_points(np.linspace(outline[0], outline[-1], 12) - (0, 0.018)).points, 0, 0.002
        )


def _add_kangaroo_pocket(builder: DetailBuilder) -> None:
    if panel := builder.surface.find_panel("bodice", True):
        half = np.array([(0.15, 0), (0.15, 0.06), (0.115, 0.09), (0.09, 0.165)])
        outline = np.vstack([half, half[::-1] * (-1, 1)]) + (0, panel.bottom + 0.075)
        if panel.contains_points(outline):
            builder.add_patch("kangaroo pocket", panel, outline, 0.003)


def _add_scoop_pocket(builder: DetailBuilder, panel: PanelMap, has_coin_pocket: bool) -> None:
    top = panel.top - WAISTBAND_WIDTH
    outer, angles = panel.measure_span(top - 0.06)[1], np.linspace(0, np.pi / 2, 16)
    sign = np.sign(outer)
    mouth = panel.locate_points(
        np.column_stack([outer - sign * 0.105 * np.cos(angles) ** 0.7, top - 0.065 * np.sin(angles)])
    )
    builder.add_band(mouth.points, [(-0.001, 0.0005), (0.001, 0.0005)], MaterialIndex.GROOVE)
    for distance in (0.003, 0.008):
        builder.add_stitches(mouth.points, -sign * distance)
    if has_coin_pocket:
        builder.add_patch(
            "coin pocket", panel, build_rectangle(outer - sign * 0.05, top - 0.012, 0.045, 0.032), 0.0012
        )
        builder.add_buttons(
            builder.surface.project_points(mouth.points[[1, -2]]), 0.0035, 0.0005, MaterialIndex.METAL
        )


def _add_back_pocket(builder: DetailBuilder, is_left: bool, style: Style) -> None:
    """Add a patch pocket under a yoke on denim, and a welt pocket on other fabrics."""
    if not (panel := builder.surface.find_panel("leg", False, is_left)):
        return
    top = min(panel.top - 0.11, 0.96)
    inner, outer = panel.measure_span(top)
    if style.fabric != "denim":
        builder.add_patch("welt", panel, build_rectangle((inner + outer) / 2, top, 0.11, 0.014))
        return
    _add_patch_pocket(builder, panel, 0.53, top, 0.115, 0.105, has_flap=False)
    yoke = panel.locate_points(
        resample_path(np.array([(inner, top + 0.015), (outer, top + 0.045)]), SPACING)
    ).points
    builder.add_band(yoke, [(-0.0006, 0.0004), (0.0006, 0.0004)], MaterialIndex.GROOVE)
    for distance in (-0.003, 0.003):
        builder.add_stitches(yoke, distance)
