"""The stages that follow generation, in the one order that Python, the CLI and the server share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from backend.body.mannequin import find_build
from backend.details.assembly import build_details
from backend.fitting.fitter import Wearer, load_mannequin_wearer
from backend.garment.asset import GarmentAsset
from backend.garment.atlas import divide_into_blocks
from backend.garment.pins import compute_opening_groups, compute_top_edge_pins, pin_weights
from backend.garment.sewing import name_panels, sew_garment
from backend.garment.tucking import tuck_in
from backend.geometry.mesh import Mesh, compute_median_edge_length
from backend.io.garment_glb import write_glb
from backend.io.gltf_animation import Animation
from backend.io.meshes import write_mesh
from backend.limits import MAX_FRAME_COUNT, check_range
from backend.materials.style import Style
from backend.materials.textures import build_materials
from backend.progress import ProgressCallback
from backend.simulation.outfit import OutfitSimulation, SimulationOptions

_PINNED_BAND_EDGES = 5 / 3  # width of a scan's fully pinned band, in edge lengths


def complete_garment(
    garment: GarmentAsset,
    wearer: Wearer | None = None,
    ease: float = 0.0,
    over: Sequence[GarmentAsset | Mesh] = (),
    progress: ProgressCallback | None = None,
    drape: bool = True,
) -> GarmentAsset:
    """Return `garment` with UVs, vertex groups, materials and details, fitted to `wearer` if one is given.

    `ease`, `over` and `drape` are those of `Wearer.fit`. Raw meshes and other shapes get no UVs.
    """
    if garment.is_own and not wearer:
        return garment
    if garment.style and garment.style.is_tucked and not (garment.layout or garment.is_raw):
        tucked = tuck_in(garment.mesh)
        garment = replace(garment, mesh=tucked, pins=pin_weights(tucked))
    if wearer := wearer or (_find_mannequin_wearer(over[0]) if over else None):
        garment = wearer.fit(garment, ease, over, progress, drape)
    elif garment.is_raw or not garment.is_garment:
        return garment
    elif not garment.layout:
        if progress:
            progress("unwrapping", 0.85)
        garment = sew_garment(replace(garment, groups=compute_opening_groups(garment.mesh)))
    return apply_style(garment, garment.style) if garment.style and not garment.materials else garment


def _find_mannequin_wearer(garment: GarmentAsset | Mesh) -> Wearer:
    return load_mannequin_wearer(find_build(garment if isinstance(garment, Mesh) else garment.mesh))


def complete_outfit(
    garments: Iterable[GarmentAsset], wearer: Wearer | None = None, ease: float = 0.0
) -> list[GarmentAsset]:
    """Complete `garments`, which are ordered from the innermost, each over those of lower layers."""
    completed: list[GarmentAsset] = []
    for garment in garments:
        over = [inner for inner in completed if inner.layer < garment.layer]
        own_wearer = wearer or (_find_mannequin_wearer(completed[0]) if over else None)
        completed.append(complete_garment(garment, own_wearer, ease, over))
    return completed


def apply_style(garment: GarmentAsset, style: Style) -> GarmentAsset:
    """Return a completed `garment` with the materials and details of `style`. Its cloth is unchanged."""
    assert garment.layout
    blocks = divide_into_blocks(garment, style.seed) if style.print == "blocks" else None
    materials = build_materials(style, garment.layout.size / garment.scale, blocks)
    garment = replace(garment, style=style, materials=materials)
    return replace(garment, details=build_details(garment) if style.details or style.has_graphic else None)


def simulate_animation(
    garments: Sequence[GarmentAsset],
    animation: Animation,
    options: SimulationOptions | None = None,
    frame_count: int | None = None,
) -> Iterator[list[np.ndarray]]:
    """Yield the (n, 3) vertices of each of `garments`, fitted to the animated character, for each frame."""
    options = options or SimulationOptions()
    frame_count = animation.count_frames(options.fps) if frame_count is None else frame_count
    check_range("frame count", frame_count, 1, MAX_FRAME_COUNT)
    simulation = OutfitSimulation(garments, animation.character.mesh, options)

    def compute_pose(frame: int) -> np.ndarray:
        return animation.compute_vertices(animation.get_time(frame / options.fps))[simulation.vertex_indices]

    yield from simulation.simulate_frames(map(compute_pose, range(frame_count)))


def write_garment(garment: GarmentAsset, path: Path | str, force: bool = False) -> None:
    """Write `garment` with all that the format of `path` can hold. `force` replaces an existing file."""
    suffix = Path(path).suffix.lower()
    if suffix == ".glb":
        write_glb(complete_garment(garment), Path(path), force)
        return
    if suffix == ".obj":
        garment = complete_garment(replace(garment, style=None))
    uvs = garment.layout.uvs if garment.layout else None
    write_mesh(
        garment.mesh,
        path,
        garment.colour,
        force,
        uvs,
        garment.pattern and name_panels(garment.mesh, garment.pattern),
    )


def pin_scanned_cloth(mesh: Mesh) -> GarmentAsset:
    """Return an evenly triangulated `mesh` of any scale, Y up, as an asset that hangs from its top edge."""
    band_width = _PINNED_BAND_EDGES * compute_median_edge_length(mesh)
    return GarmentAsset(mesh, compute_top_edge_pins(mesh, band_width), is_garment=False)
