"""Simulation of the garments on one character, along its animation."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

import numpy as np
from scipy.spatial.transform import Rotation

from backend import limits
from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.garment.binding import compute_detail_heights
from backend.geometry.mesh import (
    Mesh,
    compute_edge_vectors,
    compute_lengths,
    normalize_vectors,
    smoothstep,
    validate_mesh,
)
from backend.geometry.proximity import ClosestPointQuery
from backend.limits import check_range
from backend.materials.fabrics import DEFAULT_FABRIC
from backend.progress import ProgressCallback, ignore_progress
from backend.simulation.body import CLEARANCE, BodyTracker, compute_guides
from backend.simulation.collisions import SEARCH_RADIUS, PointCollider
from backend.simulation.fabrics import FABRIC_PHYSICS, FabricPhysics
from backend.simulation.layer import GRAVITY, MAX_LAYER_DEPTH, ClothLayer, Environment
from backend.simulation.refinement import FineMesh
from backend.simulation.solver import NO_CONTACT
from backend.threads import map_in_stages

_LEAD_IN_SECONDS, _SETTLING_SECONDS = 0.6, 0.25
_DAMPING, _LEAD_IN_DAMPING = 2.5, 10.0  # per second
_MAX_ROOT_ACCELERATION, _MAX_ROOT_SPEED = (
    60.0,
    15.0,
)  # a faster root, such as a cut, carries the cloth rigidly
_MAX_DISTANCE_FROM_BODY = 0.1


@dataclass(frozen=True)
class SimulationOptions:
    fps: float = 24.0
    wind: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m/s, for a character as tall as the mannequin
    scenery: Mesh | None = None  # static, in the character's frame and units

    def __post_init__(self) -> None:
        check_range("fps", self.fps, limits.MIN_FPS, limits.MAX_FPS)
        check_range("wind speed", float(np.linalg.norm(self.wind)), 0, limits.MAX_WIND_SPEED, "m/s")


@dataclass
class _Frame:
    """One frame on its way through the layers. Positions are relative to `root`."""

    root: np.ndarray
    floor: float
    shift: np.ndarray | None  # the root's motion, or None to ignore the scenery
    transforms: np.ndarray  # of the body's patches
    acceleration: np.ndarray
    wind: np.ndarray
    damping: float
    colliders: list[PointCollider]  # the layers so far from the innermost, and last the body
    is_output: bool
    crushed_masks: list[np.ndarray] = field(default_factory=list)
    vertices: list[np.ndarray] = field(default_factory=list)


class OutfitSimulation:
    """Garments that were fitted to `body` in its rest pose. Y is up, in any unit.

    The cloth moves in a frame that follows the body's centroid. Each layer collides with those below it,
    which it does not push back, so each runs on its own thread, a frame behind the one below.
    """

    def __init__(
        self, garments: Sequence[GarmentAsset], body: Mesh, options: SimulationOptions | None = None
    ) -> None:
        self._options, self._scale = options or SimulationOptions(), garments[0].scale
        validate_mesh("The character", body, limits.MAX_CHARACTER_TRIANGLES)
        self._origin = body.vertices.mean(axis=0)
        self._tracker = BodyTracker(Mesh(self._to_metres(body.vertices), body.faces))
        self.vertex_indices = self._tracker.vertex_indices  # the body's vertices that a pose must give
        self._order = sorted(range(len(garments)), key=lambda index: garments[index].layer)
        self._layers: list[ClothLayer] = []
        self._fine_meshes: list[FineMesh] = []
        # The rest points and the clearances of each layer, and last of the body.
        self._rest_surfaces = [self._tracker.rest]
        self._clearances = [np.full(len(self._tracker.rest), CLEARANCE, np.float32)]
        for index in self._order:
            self._add_layer(garments[index])
        self._weights = [self._tracker.compute_weights(layer) for layer in self._layers]
        self._surfaces = list(self._rest_surfaces)
        self._scenery = None
        if scenery := self._options.scenery:
            validate_mesh("The scenery", scenery, limits.MAX_CHARACTER_TRIANGLES)
            self._scenery = ClosestPointQuery(self._to_metres(scenery.vertices), scenery.faces)
        self._root, self._root_velocity, self._floor = np.zeros(3), np.zeros(3), 0.0
        self._has_started = False

    def simulate_frames(
        self, poses: Iterable[np.ndarray], progress: ProgressCallback | None = None
    ) -> Iterator[list[np.ndarray]]:
        """Yield each garment's vertices for each of `poses`, the positions of the body's `vertex_indices`.

        The first call starts with a lead-in, which `progress` follows. A later call continues the shot,
        provided that this one was iterated to its end: `poses` are read some frames ahead.
        """
        poses, lead_in = iter(poses), iter(list[_Frame]())
        if not self._has_started and (first_poses := list(islice(poses, 2))):
            lead_in = self._plan_lead_in(first_poses[0], first_poses[-1], progress or ignore_progress)
            poses, self._has_started = chain(first_poses[1:], poses), True
        ranks = range(len(self._layers))
        stages = [
            partial(stage, rank) for stage in (self._advance_layer, self._refine_layer) for rank in ranks
        ]
        for frame in map_in_stages(stages, chain(lead_in, map(self._plan_frame, poses))):
            if frame.is_output:
                yield [frame.vertices[rank] for rank in np.argsort(self._order)]

    def _plan_lead_in(
        self, pose: np.ndarray, next_pose: np.ndarray, progress: ProgressCallback
    ) -> Iterator[_Frame]:
        """Yield the frames from the rest pose to `pose` and its velocity."""
        surface, root = self._sample_pose(pose)
        rest, fps = self._tracker.rest, self._options.fps
        velocity = (self._sample_pose(next_pose)[1] - root) * fps
        velocity *= compute_lengths(velocity) < _MAX_ROOT_SPEED
        # The rest pose is first aligned rigidly, because interpolation would collapse a body that turns.
        centroid = rest[:, :3].mean(axis=0)
        rotation = Rotation.align_vectors(surface[:, :3], rest[:, :3] - centroid)[0].as_matrix()
        for layer in self._layers:
            layer.transform_state(rotation, -rotation @ centroid)
        self._surfaces = [
            np.hstack([(each[:, :3] - centroid) @ rotation.T, each[:, 3:] @ rotation.T], dtype=np.float32)
            for each in self._rest_surfaces
        ]
        start, frame_count = self._surfaces[-1], max(round((_LEAD_IN_SECONDS + _SETTLING_SECONDS) * fps), 2)
        self._root, self._root_velocity = root, velocity
        self._floor = min(float(rest[:, 1].min()), float(surface[:, 1].min() + root[1]))
        for frame in range(1, frame_count + 1):
            progress("leading in", frame / frame_count)
            fraction = float(smoothstep(np.array(frame / fps / _LEAD_IN_SECONDS)))
            # Limbs sweep through the scenery on their way, so it and the wind act only after they arrive.
            wind = (fraction == 1) * np.array(self._options.wind) - fraction * velocity
            shift = np.zeros(3) if fraction == 1 else None
            blend = start + fraction * (surface - start)
            yield self._create_frame(blend, shift, GRAVITY, wind, _LEAD_IN_DAMPING, frame == frame_count)

    def _plan_frame(self, pose: np.ndarray) -> _Frame:
        surface, root = self._sample_pose(pose)
        fps, shift = self._options.fps, root - self._root
        velocity = shift * fps if compute_lengths(shift) * fps < _MAX_ROOT_SPEED else self._root_velocity
        acceleration = (velocity - self._root_velocity) * fps
        acceleration *= min(1.0, _MAX_ROOT_ACCELERATION / (compute_lengths(acceleration) + 1e-9))
        self._floor = min(self._floor, float(surface[:, 1].min() + root[1]))
        self._root, self._root_velocity = root, velocity
        wind = np.array(self._options.wind) - velocity
        return self._create_frame(surface, velocity / fps, GRAVITY - acceleration, wind, _DAMPING)

    def _create_frame(
        self,
        surface: np.ndarray,
        shift: np.ndarray | None,
        acceleration: np.ndarray,
        wind: np.ndarray,
        damping: float,
        is_output: bool = True,
    ) -> _Frame:
        transforms, body = self._tracker.fit_patches(surface), self._move_collider(-1, surface, SEARCH_RADIUS)
        return _Frame(
            self._root, self._floor, shift, transforms, acceleration, wind, damping, [body], is_output
        )

    def _add_layer(self, garment: GarmentAsset) -> None:
        validate_mesh("The garment", garment.mesh, limits.MAX_GARMENT_TRIANGLES)
        mesh = Mesh(self._to_metres(garment.mesh.vertices), garment.mesh.faces)
        gaps = ClosestPointQuery(*mesh)(self._tracker.rest[::8, :3])[0]
        if gaps.min() > _MAX_DISTANCE_FROM_BODY or np.ptp(mesh.vertices, axis=0).max() > 4:
            raise SurfdError(f"The {garment.category or 'garment'} is not on this character. Fit it first.")
        layer = ClothLayer(
            mesh, garment.pins, get_physics(garment), 1 / self._options.fps, compute_grain(garment)
        )
        layer.attach_colliders(self._rest_surfaces)
        layer.limit_distance_from_guides()
        heights = layer.proxy.restriction @ compute_detail_heights(garment) / self._scale
        self._rest_surfaces.insert(-1, layer.compute_oriented_points())
        self._clearances.insert(-1, (CLEARANCE + heights / 2).astype(np.float32))
        self._layers.append(layer)
        self._fine_meshes.append(FineMesh(mesh, layer.proxy, layer.anchors))

    def _advance_layer(self, rank: int, frame: _Frame) -> _Frame:
        layer = self._layers[rank]
        targets = compute_guides(layer.proxy.mesh.vertices, self._weights[rank], frame.transforms)
        planes = self._find_scenery_planes(layer.positions, frame)
        layer.advance_frame(
            Environment(frame.colliders, targets, frame.acceleration, frame.wind, frame.damping, planes)
        )
        frame.colliders.insert(
            -1, self._move_collider(rank, layer.compute_oriented_points(), MAX_LAYER_DEPTH)
        )
        frame.crushed_masks.append(layer.is_crushed)
        return frame

    def _refine_layer(self, rank: int, frame: _Frame) -> _Frame:
        if frame.is_output:
            *layers, body = frame.colliders
            fine = self._fine_meshes[rank].compute_positions(
                layers[rank].end[:, :3], frame.crushed_masks[rank], [*layers[:rank], body]
            )
            frame.vertices.append(((fine + frame.root) * self._scale + self._origin).astype(np.float32))
        return frame

    def _move_collider(self, index: int, surface: np.ndarray, max_depth: float) -> PointCollider:
        start, self._surfaces[index] = self._surfaces[index], surface
        rest = np.ascontiguousarray(self._rest_surfaces[index][:, :3])
        return PointCollider(start, surface, rest, self._clearances[index], max_depth)

    def _find_scenery_planes(self, positions: np.ndarray, frame: _Frame) -> np.ndarray:
        """Return the (k, n, 7) planes of the floor and the scenery, which hold for one frame."""
        shift = frame.shift
        motion = np.zeros(3) if shift is None else shift
        root = frame.root - motion
        planes = np.zeros((1 + bool(self._scenery and shift is not None), len(positions), 7), np.float32)
        planes[..., 4:] = -motion
        planes[0, :, 1] = 1
        floor = frame.floor - root[1] + CLEARANCE
        planes[0, :, 3] = np.where(positions[:, 1] < floor + 0.3, floor, NO_CONTACT)
        if self._scenery and shift is not None:
            distances, _, closest = self._scenery(positions + root)
            planes[1, :, :3] = normals = normalize_vectors(positions + root - closest)
            offsets = ((closest - root) * normals).sum(axis=1) + CLEARANCE
            planes[1, :, 3] = np.where(distances < 0.3, offsets, NO_CONTACT)
        return planes

    def _sample_pose(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the body's oriented points relative to their centroid, and that centroid."""
        if pose.shape != (len(self.vertex_indices), 3) or not np.isfinite(pose).all():
            raise SurfdError(f"pose must be {len(self.vertex_indices)} finite points, got shape {pose.shape}")
        centre = pose.mean(axis=0, dtype=np.float64)
        surface = self._tracker.sample_pose((pose - centre) / self._scale)
        centroid = surface[:, :3].mean(axis=0)
        surface[:, :3] -= centroid
        return surface, self._to_metres(centre) + centroid

    def _to_metres(self, points: np.ndarray) -> np.ndarray:
        return (points - self._origin) / self._scale


def get_physics(garment: GarmentAsset) -> FabricPhysics:
    return FABRIC_PHYSICS[garment.style.fabric if garment.style else garment.fabric or DEFAULT_FABRIC]


def compute_grain(garment: GarmentAsset) -> np.ndarray | None:
    """Return each face's direction of increasing pattern height, or None without a pattern."""
    if garment.pattern is None:
        return None
    across = garment.pattern.coordinates[..., 0]
    edges = compute_edge_vectors(garment.mesh)
    return normalize_vectors(
        edges[:, 0] * (across[:, 2:] - across[:, 1:2]) - edges[:, 1] * (across[:, 1:2] - across[:, :1])
    )
