"""Measures game meshes and sewing patterns, on wardrobe drapes that no network was trained on.

python -m benchmarks.export
"""

import time
from functools import partial

import numpy as np
import shapely
from scipy.spatial import KDTree

import backend
from backend.export.pattern import flatten_panels
from backend.export.quads import build_quad_mesh
from backend.garment.sewing import name_panels
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.topology import find_boundary_loops
from backend.patterns.pattern import QUARTERS, Edge, Panel
from backend.patterns.triangulation import sew_panels
from backend.simulation.sdf_grid import build_mannequin_grid
from backend.simulation.sewing import drape_cloth
from training.synthetic.designs import sample_design
from training.synthetic.garments import SPACING, Drape, drape_design
from training.synthetic.kinds import KIND_OPTIONS

SEED, DRAPES_PER_CATEGORY, BUDGET = 77, 1, 3000


def measure_overlap(garment: backend.GarmentAsset, cloth: Drape) -> float:
    """Return the area-weighted IoU of the drafted pieces with the true ones, after centring each."""
    assert garment.pattern
    names, intersection, union = name_panels(garment.mesh, garment.pattern), 0.0, 0.0
    for piece in backend.draft_pattern(garment).pieces:
        slots = garment.pattern.slots[names == piece.name.replace(" ", "_")]
        triangles = shapely.polygons(cloth.coordinates[np.isin(cloth.slots, slots)])
        if len(triangles):
            expected, drafted = shapely.union_all(triangles), shapely.Polygon(piece.outline).buffer(0)
            shift = shapely.get_coordinates([expected.centroid, drafted.centroid])
            drafted = shapely.affinity.translate(drafted, *(shift[0] - shift[1]))
            intersection, union = intersection + (expected & drafted).area, union + (expected | drafted).area
    return intersection / union


def measure_resewing(garment: backend.GarmentAsset, build: str, bending: float) -> float:
    """Return the mean distance from `garment` of its drafted pieces, sewn along their seams and draped."""
    assert garment.pattern
    mesh, pattern = garment.mesh, backend.draft_pattern(garment)
    flat, panels = flatten_panels(garment).view(float).reshape(-1, 3, 2), name_panels(mesh, garment.pattern)
    cloth_panels = []
    for piece in pattern.pieces:
        # Each piece starts where its panel lies on the garment, as when pinned to a stand.
        faces = np.flatnonzero(panels == piece.name.replace(" ", "_"))
        tree, points = KDTree(flat[faces].reshape(-1, 2)), mesh.vertices[mesh.faces[faces]].reshape(-1, 3)
        edges = [Edge(edge.points, str(edge.seam) if edge.seam else None) for edge in piece.edges]
        cloth_panels.append(Panel("bodice", QUARTERS[0], edges, partial(interpolate_nearest, tree, points)))
    cloth = sew_panels(cloth_panels, SPACING)
    is_pinned = garment.pins[KDTree(mesh.vertices).query(cloth.mesh.vertices)[1]] > 0.99
    cloth.held_at[is_pinned, 1] = cloth.mesh.vertices[is_pinned, 1]
    draped = drape_cloth(cloth, bending, build_mannequin_grid(build))
    return float(ClosestPointQuery(*mesh)(draped.vertices)[0].mean())


def interpolate_nearest(tree: KDTree, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    distances, indices = tree.query(np.column_stack([x, y]), 18)
    weights = np.exp(-np.square((distances - distances[:, :1]) / 0.008))
    return np.einsum("nk,nki->ni", weights / weights.sum(axis=1, keepdims=True), values[indices])


def main() -> None:
    generator, rng, rows = backend.Generator(), np.random.default_rng(SEED), []
    for category in [*KIND_OPTIONS] * DRAPES_PER_CATEGORY:
        cloth, faults = drape_design(design := sample_design(category, rng))
        if faults:
            continue
        garment = backend.complete_garment(generator.decode(generator.encode(cloth.mesh)))
        mesh, quad_count, *_ = build_quad_mesh(garment, BUDGET)
        styled = backend.apply_style(garment, backend.parse_style("", category))
        start_time = time.perf_counter()
        backend.build_game_mesh([styled], BUDGET)
        rows.append(
            {
                "seconds": time.perf_counter() - start_time,
                "budget error": abs(len(mesh.faces) / BUDGET - 1),
                "quad fraction": quad_count / (len(mesh.faces) - quad_count),
                "distance in mm": 1000 * ClosestPointQuery(*mesh)(garment.mesh.vertices)[0].mean(),
                "openings kept": float(len(find_boundary_loops(mesh)) == garment.openings),
                "pattern IoU": measure_overlap(garment, cloth),
                "sewn again, mm": 1000 * measure_resewing(garment, design.build, design.sizes["bending"]),
            }
        )
        print(category, *(f"{value:.3g}" for value in rows[-1].values()), flush=True)
    print(f"{len(rows)} drapes: minimum, median, maximum")
    for name in rows[0]:
        print(name, np.quantile([row[name] for row in rows], (0, 0.5, 1)).round(3))


if __name__ == "__main__":
    main()
