"""The simulation jobs. A bake is a series of short jobs, so that others can run between them."""

import secrets

import numpy as np

from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.io.gltf_animation import Animation
from backend.io.gltf_document import open_gltf
from backend.limits import MAX_MORPH_FRAME_COUNT, check_range
from backend.pipeline import simulate_animation
from backend.progress import ProgressCallback
from backend.server import schemas
from backend.server.garments import load_garment
from backend.server.serialization import Arrays, deserialize_mesh, parse_array
from backend.simulation.outfit import OutfitSimulation, SimulationOptions

_MAX_OPEN_SIMULATIONS = 4


class SimulationHandler:
    def __init__(self) -> None:
        self._simulations: dict[str, OutfitSimulation] = {}  # from the least recently used

    def start_simulation(self, request: schemas.StartSimulationRequest) -> Arrays:
        simulation = OutfitSimulation(
            _load_garments(request), deserialize_mesh(request.body), _load_options(request)
        )
        self._simulations[name := secrets.token_hex(8)] = simulation
        if len(self._simulations) > _MAX_OPEN_SIMULATIONS:
            del self._simulations[next(iter(self._simulations))]
        return {"simulation": name, "vertex_indices": simulation.vertex_indices.astype(np.int32)}

    def advance_simulation(
        self, request: schemas.AdvanceSimulationRequest, progress: ProgressCallback
    ) -> Arrays:
        # A simulation that fails or is cancelled between two frames cannot continue, so it is not put back.
        if (simulation := self._simulations.pop(request.simulation, None)) is None:
            raise SurfdError("The backend no longer holds this simulation. Start it again.")
        shape = (len(simulation.vertex_indices), 3)
        frame_count = len(request.poses) // (12 * shape[0])
        check_range("pose count", frame_count, 1, MAX_MORPH_FRAME_COUNT)
        poses = parse_array("poses", request.poses, (frame_count, *shape))
        progress("simulating", 0.0)
        frames = []
        for frame in simulation.simulate_frames(poses, progress):
            frames.append(frame)
            progress("simulating", len(frames) / frame_count)
        self._simulations[request.simulation] = simulation
        return _serialize_frames(frames)


def simulate_upload(request: schemas.SimulateRequest, progress: ProgressCallback) -> Arrays:
    progress("simulating", 0.0)
    options, frames = _load_options(request), []
    with open_gltf(request.body) as document:
        animation = Animation(document, request.animation)
    frame_count = animation.count_frames(request.fps) if request.frames is None else request.frames
    check_range("frames", frame_count, 1, MAX_MORPH_FRAME_COUNT)
    for frame in simulate_animation(_load_garments(request), animation, options, frame_count):
        frames.append(frame)
        progress("simulating", len(frames) / frame_count)
    return _serialize_frames(frames)


def _load_garments(request: schemas.SimulationRequest) -> list[GarmentAsset]:
    return [load_garment(worn.garment, worn.style) for worn in request.garments]


def _load_options(request: schemas.SimulationRequest) -> SimulationOptions:
    return SimulationOptions(
        request.fps, request.wind, deserialize_mesh(request.scenery) if request.scenery else None
    )


def _serialize_frames(frames: list[list[np.ndarray]]) -> Arrays:
    return {f"positions_{index}": np.stack(each) for index, each in enumerate(zip(*frames, strict=True))}
