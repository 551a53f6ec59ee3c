"""Surf-D's Python API. Each name is imported on first use, so importing the package loads no dependency."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from backend.body.character import Character, Rig
    from backend.body.mannequin import load_mannequin
    from backend.conditions.prompt_parsing import split_outfit
    from backend.conditions.style_parsing import parse_style
    from backend.editing import edit_garment
    from backend.errors import SurfdError
    from backend.export.bone_chains import add_bone_chains
    from backend.export.game import build_game_mesh
    from backend.export.pattern import draft_pattern
    from backend.fitting.fitter import Wearer
    from backend.garment.asset import Garment, GarmentAsset
    from backend.garment.uvs import unwrap
    from backend.generator import Generator
    from backend.geometry.mesh import Mesh
    from backend.io.characters import read_character
    from backend.io.game_files import write_game_mesh
    from backend.io.gltf_animation import read_animation
    from backend.io.meshes import write_mesh
    from backend.io.pattern_files import write_pattern
    from backend.materials.style import Artwork
    from backend.options import Conditions, MeshOptions
    from backend.own_garments import fit_own_garment
    from backend.pipeline import (
        apply_style,
        complete_garment,
        complete_outfit,
        simulate_animation,
        write_garment,
    )
    from backend.scan.cloth import for_cloth
    from backend.scan.colours import transfer_colours
    from backend.scan.options import ScanOptions
    from backend.scan.reading import read_cloud, read_coloured_cloud
    from backend.scan.reconstruction import reconstruct
    from backend.simulation.outfit import OutfitSimulation, SimulationOptions

__version__ = "0.1.0"
_EXPORTS = {
    "body.character": ("Character", "Rig"),
    "body.mannequin": ("load_mannequin",),
    "conditions.style_parsing": ("parse_style",),
    "conditions.prompt_parsing": ("split_outfit",),
    "materials.style": ("Artwork",),
    "io.gltf_animation": ("read_animation",),
    "simulation.outfit": ("OutfitSimulation", "SimulationOptions"),
    "export.bone_chains": ("add_bone_chains",),
    "export.game": ("build_game_mesh",),
    "export.pattern": ("draft_pattern",),
    "io.game_files": ("write_game_mesh",),
    "io.pattern_files": ("write_pattern",),
    "editing": ("edit_garment",),
    "errors": ("SurfdError",),
    "fitting.fitter": ("Wearer",),
    "garment.asset": ("Garment", "GarmentAsset"),
    "garment.uvs": ("unwrap",),
    "generator": ("Generator",),
    "geometry.mesh": ("Mesh",),
    "io.characters": ("read_character",),
    "io.meshes": ("write_mesh",),
    "options": ("Conditions", "MeshOptions"),
    "own_garments": ("fit_own_garment",),
    "pipeline": ("apply_style", "complete_garment", "complete_outfit", "simulate_animation", "write_garment"),
    "scan.cloth": ("for_cloth",),
    "scan.colours": ("transfer_colours",),
    "scan.options": ("ScanOptions",),
    "scan.reading": ("read_cloud", "read_coloured_cloud"),
    "scan.reconstruction": ("reconstruct",),
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
