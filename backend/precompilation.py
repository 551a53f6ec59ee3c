"""A trial of each feature, which fills Numba's cache so that no later job waits for the compiler."""

from backend.body.landmarks import FEMALE
from backend.body.mannequin import load_mannequin
from backend.export.game import build_game_mesh
from backend.fitting.fitter import load_mannequin_wearer
from backend.garment.thumbnail import render_thumbnail
from backend.generator import Generator
from backend.geometry.handles import cut_smallest_handle
from backend.limits import DEFAULT_GAME_TRIANGLES
from backend.options import Conditions
from backend.own_garments import fit_own_garment
from backend.pipeline import complete_garment
from backend.simulation.outfit import OutfitSimulation


def precompile_kernels(generator: Generator) -> None:
    """Generate, fit, simulate and export one garment. Other models than those of garments do nothing."""
    if not generator.makes_garments:
        return
    garment = generator.generate(Conditions(category="tank" if "tank" in generator.categories else None))
    cut_smallest_handle(garment.mesh, 0.1)
    body, wearer = load_mannequin().mesh, load_mannequin_wearer(FEMALE)
    fitted = complete_garment(garment, wearer)
    render_thumbnail(fitted, 32)
    build_game_mesh([fitted], DEFAULT_GAME_TRIANGLES)
    simulation = OutfitSimulation([fitted, fit_own_garment(garment.mesh, wearer)], body)
    list(simulation.simulate_frames([body.vertices[simulation.vertex_indices]]))
