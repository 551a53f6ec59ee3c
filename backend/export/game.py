"""One quad mesh with one baked material, for the garments of an outfit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import igl
import numpy as np
from scipy import sparse

from backend.body.character import Skeleton
from backend.errors import SurfdError
from backend.export.covering import find_covered_faces
from backend.export.quads import QuadMesh, build_quad_mesh
from backend.export.texture_baking import Layer, bake_material, compute_occlusion
from backend.garment.asset import GarmentAsset, SkinWeights
from backend.garment.binding import evaluate_binding
from backend.garment.soundness import find_surface_faults
from backend.garment.uvs import pack_islands, split_at_uv_seams
from backend.geometry.mesh import (
    Mesh,
    compute_edge_vectors,
    compute_face_areas,
    compute_lengths,
    normalize_vectors,
    triangulate_grid,
)
from backend.geometry.parameterization import Parameterization
from backend.geometry.topology import compute_vertex_normals, find_twin_half_edges, sum_at_vertices
from backend.limits import MAX_GAME_TRIANGLES, MAX_LEVEL_COUNT, MIN_GAME_TRIANGLES, check_range
from backend.materials.material import Material
from backend.patterns.outlines import find_seams, label_panels

if TYPE_CHECKING:
    from backend.export.bone_chains import Capsule, Chain

_SHEET_FRACTION = 0.12  # of a garment's triangles, for a collar or hood


class GameMesh(NamedTuple):
    mesh: Mesh  # the first 2q faces are the halves of the quads, in pairs (a, b, c) and (a, c, d)
    quad_count: int
    uvs: np.ndarray  # (m, 3, 2) in the atlas
    material: Material
    interpolation: sparse.csr_array  # from the vertices of all garments, in turn; three entries in each row
    weights: SkinWeights | None
    skeleton: Skeleton | None
    levels: tuple["GameMesh", ...] = ()  # of lower detail, with the same material and skeleton
    chains: tuple["Chain", ...] = ()  # whose bones follow the rig's in `weights`
    capsules: tuple["Capsule", ...] = ()


class _Chart(NamedTuple):
    """A cloth or a collar, at both densities. Coordinates are metres on the mannequin."""

    garment: int  # its index in the outfit
    coarse: QuadMesh
    fine_coordinates: np.ndarray  # (m, 3, 2)
    fine_panels: np.ndarray
    detail_faces: np.ndarray | None = None  # of a collar: the indices of its faces among the details


def build_game_mesh(
    garments: Sequence[GarmentAsset],
    triangle_count: int,
    texture_size: int = 2048,
    level_count: int = 1,
    hide_covered: bool = False,
) -> GameMesh:
    """Return completed `garments` with `triangle_count` triangles in all, shared in proportion to area.

    Each of `level_count` levels of detail has half the triangles of the one before. `hide_covered` leaves
    out the cloth that outer layers always cover.
    """
    check_range("triangle count", triangle_count, MIN_GAME_TRIANGLES, MAX_GAME_TRIANGLES * len(garments))
    check_range("texture size", texture_size, 256, 4096, "pixels")
    max_level_count = min(int(np.log2(triangle_count / MIN_GAME_TRIANGLES)) + 1, MAX_LEVEL_COUNT)
    check_range(f"level count for {triangle_count} triangles", level_count, 1, max_level_count)
    for garment in garments:
        if faults := find_surface_faults(garment.mesh):
            raise SurfdError(
                f"The {garment.category or 'garment'} is {faults[0]}, so it cannot be retopologized."
            )
    areas = np.array([compute_face_areas(garment.mesh).sum() for garment in garments])
    # For each level, the charts of all garments.
    charts = [
        [
            chart
            for index, budget in enumerate(triangle_count / 2**level * areas / areas.sum())
            for chart in _build_charts(garments[index], index, round(budget))
        ]
        for level in range(level_count)
    ]
    coarse_uvs, fine_uvs = _pack_charts(charts)
    parts = [
        _join_charts(garments, own, uvs, hide_covered) for own, uvs in zip(charts, coarse_uvs, strict=True)
    ]
    layers = [
        layer
        for chart, uvs in zip(charts[0], fine_uvs, strict=True)
        for layer in _list_layers(garments[chart.garment], chart, uvs)
    ]
    _, split_faces, frames = compute_tangent_frames(parts[0].mesh, parts[0].uvs)
    material = bake_material(layers, parts[0].uvs, frames[split_faces], texture_size)
    levels = []
    for mesh, quad_count, uvs, _, interpolation in parts:
        weights = _interpolate_weights(garments, interpolation)
        skeleton = garments[0].skeleton if weights else None
        levels.append(GameMesh(mesh, quad_count, uvs, material, interpolation, weights, skeleton))
    return levels[0]._replace(levels=tuple(levels[1:]))


def _join_charts(
    garments: Sequence[GarmentAsset], charts: list[_Chart], uvs: list[np.ndarray], hide_covered: bool
) -> QuadMesh:
    """Return the coarse meshes of `charts` as one, which is interpolated from all `garments` in turn."""
    starts = np.cumsum([0, *(len(garment.mesh.vertices) for garment in garments)])
    is_single, is_kept = [], []
    for chart in charts:
        garment, (mesh, quad_count, *_) = garments[chart.garment], chart.coarse
        covers = [other.mesh for other in garments if hide_covered and other.layer > garment.layer]
        is_covered = find_covered_faces(mesh, covers, garment.scale)
        is_covered[: 2 * quad_count] = is_covered[: 2 * quad_count].reshape(-1, 2).all(axis=1).repeat(2)
        is_kept.append(~is_covered)
        is_single.append(np.arange(len(mesh.faces)) >= 2 * quad_count)
    order = np.argsort(np.concatenate(is_single), kind="stable")
    order = order[np.concatenate(is_kept)[order]]
    vertices, faces = igl.combine(*zip(*(chart.coarse.mesh for chart in charts), strict=True))[:2]
    used, corners = np.unique(faces[order], return_inverse=True)
    values = np.concatenate([chart.coarse.interpolation.data for chart in charts])
    columns = np.concatenate([chart.coarse.interpolation.indices + starts[chart.garment] for chart in charts])
    interpolation = sparse.csr_array(
        (
            values.reshape(-1, 3)[used].ravel(),
            columns.reshape(-1, 3)[used].ravel(),
            3 * np.arange(len(used) + 1),
        ),
        (len(used), starts[-1]),
    )
    quad_count = int((~np.concatenate(is_single)[order]).sum()) // 2
    mesh = Mesh(vertices[used], corners.reshape(-1, 3))
    return QuadMesh(mesh, quad_count, np.vstack(uvs)[order], np.zeros(len(order), int), interpolation)


def compute_tangent_frames(mesh: Mesh, uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the sources and faces of vertices split at UV seams, and their normals and tangents."""
    sources, _, faces = split_at_uv_seams(mesh, uvs)
    edges, rises = compute_edge_vectors(mesh), np.roll(uvs[..., 1], -1, axis=1) - uvs[..., 1]
    directions = edges[:, 0] * rises[:, 1:2] - edges[:, 1] * rises[:, :1]
    split, normals = Mesh(mesh.vertices[sources], faces), compute_vertex_normals(mesh)[sources]
    tangents = np.column_stack(
        [sum_at_vertices(split, np.repeat(axis[:, None], 3, axis=1)) for axis in directions.T]
    )
    tangents = np.cross(np.cross(normals, tangents + 1e-15), normals)
    return sources, faces, np.hstack([normals, normalize_vectors(tangents)])


def _build_charts(garment: GarmentAsset, index: int, triangle_count: int) -> list[_Chart]:
    assert garment.layout
    uv_size, sheets = garment.layout.size / garment.scale, garment.details.sheets if garment.details else ()
    charts = [
        _simplify_sheet(garment, index, sheet, round(_SHEET_FRACTION * triangle_count), uv_size)
        for sheet in sheets
    ]
    cloth = build_quad_mesh(garment, triangle_count - sum(len(chart.coarse.mesh.faces) for chart in charts))
    coordinates, twins = uv_size * garment.layout.uvs.astype(np.float64), find_twin_half_edges(garment.mesh)
    panels = label_panels(twins, find_seams(twins, coordinates))
    return [_Chart(index, cloth._replace(uvs=uv_size * cloth.uvs), coordinates, panels), *charts]


def _simplify_sheet(
    garment: GarmentAsset, index: int, sheet: np.ndarray, triangle_count: int, uv_size: float
) -> _Chart:
    details = garment.details
    assert details
    points = evaluate_binding(garment.mesh, details.anchors, details.offsets)
    grid, rows = points[sheet], [0, len(sheet) - 1]
    while len(rows) < min(
        4 + triangle_count // 300, len(sheet)
    ):  # add the row that is furthest from the others' strips
        positions = np.interp(np.arange(len(sheet)), rows, np.arange(len(rows)))
        lower, upper = (np.array(rows)[rounding(positions).astype(int)] for rounding in (np.floor, np.ceil))
        errors = (
            compute_lengths(grid - grid[lower])
            + compute_lengths(grid - grid[upper])
            - compute_lengths(grid[upper] - grid[lower])
        )
        rows = sorted({*rows, int((errors.mean(axis=1) + 1e-9 * (lower != upper)).argmax())})
    column_count = np.clip(triangle_count // (2 * len(rows) - 2), 8, sheet.shape[1] - 1) // 2 * 2 + 1
    kept = sheet[np.ix_(rows, np.linspace(0, sheet.shape[1] - 1, column_count).round().astype(int))]
    faces, kept = triangulate_grid(kept.shape), kept.ravel()
    shape = (len(kept), len(garment.mesh.vertices))
    interpolation = sparse.csr_array(
        (np.full(3 * len(kept), 1 / 3), details.anchors[kept].ravel(), 3 * np.arange(len(kept) + 1)), shape
    )
    coordinates, selected = uv_size * details.uvs, np.flatnonzero(np.isin(details.faces[:, 0], sheet))
    coarse = QuadMesh(
        Mesh(points[kept], faces),
        len(faces) // 2,
        coordinates[kept][faces],
        np.zeros(len(faces), int),
        interpolation,
    )
    return _Chart(index, coarse, coordinates[details.faces[selected]], np.zeros(len(selected), int), selected)


def _pack_charts(levels: list[list[_Chart]]) -> tuple[list[list[np.ndarray]], list[np.ndarray]]:
    """Return the atlas UVs of the coarse faces of each level's charts, and those of their fine faces."""
    starts = np.cumsum([0, *(chart.fine_panels.max() + 1 for chart in levels[0])])
    rows = [[(chart.coarse.uvs, chart.coarse.panels) for chart in charts] for charts in levels]
    rows.append([(chart.fine_coordinates, chart.fine_panels) for chart in levels[0]])
    corners = [uvs @ (1, 1j) for row in rows for uvs, _ in row]
    islands = [panels + start for row in rows for (_, panels), start in zip(row, starts, strict=False)]
    packed = pack_islands(
        Parameterization(np.vstack(corners), np.concatenate(islands), np.zeros(0), np.zeros(starts[-1]))
    )
    parts = iter(np.split(packed.uvs.astype(np.float64), np.cumsum([*map(len, corners)])))
    *coarse_uvs, fine_uvs = ([next(parts) for _ in row] for row in rows)
    return coarse_uvs, fine_uvs


def _list_layers(garment: GarmentAsset, chart: _Chart, atlas_uvs: np.ndarray) -> list[Layer]:
    """Return what is baked into `chart`: its own fine faces, and the details that lie on them."""
    assert garment.layout
    mesh, details, layers = garment.mesh, garment.details, []
    materials = garment.materials or (Material("Cloth", garment.colour or (0.8, 0.8, 0.8), 0.8),)
    occlusion = compute_occlusion(mesh, garment.scale)
    if chart.detail_faces is None:
        normals = compute_vertex_normals(mesh)[mesh.faces]
        layers.append(
            Layer(
                materials[0],
                atlas_uvs,
                np.zeros(mesh.faces.shape),
                garment.layout.uvs,
                normals,
                occlusion[mesh.faces],
            )
        )
    if details is None:
        return layers
    normals = compute_vertex_normals(
        Mesh(evaluate_binding(mesh, details.anchors, details.offsets), details.faces)
    )
    heights = details.offsets[:, 2] / garment.scale
    if chart.detail_faces is None:
        # A detail's anchors are the corners of one face, except on a collar.
        keys, anchor_keys = (
            corners[:, 0] * len(mesh.vertices) + corners[:, 1] for corners in (mesh.faces, details.anchors)
        )
        order = np.argsort(keys)
        hosts = order[np.searchsorted(keys, anchor_keys, sorter=order) % len(keys)]
        a, b, c = atlas_uvs[hosts].swapaxes(0, 1)
        positions = (a + details.offsets[:, :1] * (b - a) + details.offsets[:, 1:2] * (c - a))[details.faces]
        is_flat = (keys[hosts] == anchor_keys)[details.faces].all(axis=1) & (
            np.ptp(positions, axis=1).max(axis=1) < 0.02
        )
        selected, positions = np.flatnonzero(is_flat), positions[is_flat]
    else:
        selected, positions, heights = chart.detail_faces, atlas_uvs, 0 * heights
    for index in np.unique(details.materials[selected]):
        is_used = details.materials[selected] == index
        corners = details.faces[selected[is_used]]
        shading = occlusion[details.anchors[corners, 0]]
        layers.append(
            Layer(
                materials[index],
                positions[is_used],
                heights[corners],
                details.uvs[corners],
                normals[corners],
                shading,
            )
        )
    return layers


def _interpolate_weights(
    garments: Sequence[GarmentAsset], interpolation: sparse.csr_array
) -> SkinWeights | None:
    skins = [garment.weights for garment in garments if garment.weights]
    if len(skins) < len(garments):
        return None
    return SkinWeights(*map(np.vstack, zip(*skins, strict=True))).interpolate_weights(interpolation)
