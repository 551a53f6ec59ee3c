"""One garment's cloth, advanced frame by frame among colliders. Lengths are metres on the mannequin."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import float32, njit
from scipy import sparse
from scipy.spatial import KDTree

from backend.geometry.clustering import ClusteredMesh
from backend.geometry.laplacian import LaplacianSmoother, compute_geodesic_distances
from backend.geometry.mesh import Mesh, compute_lengths, compute_median_edge_length
from backend.geometry.topology import build_vertex_adjacency
from backend.geometry.untangling import untangle_region
from backend.simulation.collisions import (
    PointCollider,
    find_contact_planes,
    find_touching_pairs,
)
from backend.simulation.constraints import add_strain_limits, build_sheet
from backend.simulation.fabrics import FabricPhysics
from backend.simulation.proxy import Proxy, compute_normals, create_proxy, flatten_faces
from backend.simulation.solver import Contacts, Guides, StepSettings, advance_cloth

GRAVITY = np.array([0.0, -9.81, 0.0])
MAX_LAYER_DEPTH = 0.02  # cloth that is further behind an inner layer is in one of its folds
EDGE_LENGTH = 0.02  # of the proxy
CONTACT_RATE = 192.0  # contact searches per second
STEPS_PER_CONTACT = 10
_PIN_FREQUENCY, _RADIUS_FREQUENCY = 200.0, 40.0  # of the guides' springs, in radians per second
# A vertex may leave its guide by more, the further it is from a pin and the looser the cloth around it.
_MIN_RADIUS, _MIN_SLOPE, _MAX_SLOPE, _SLOPE_PER_GAP = 0.02, 0.08, 0.45, 10.0
_MAX_SPEED, _MAX_RECOVERY_SPEED = 8.0, 1.0  # metres per second
_VISCOSITY = 60.0  # per second; averages velocities along edges
_NORMAL_SMOOTHING_ITERATIONS = 14
_CLUSTER_BENDING_FACTOR = 5  # modelled folds, linings and pockets stiffen the sheet that stands for them
_AIR_DRAG = 0.15  # kg/m³: half the air's density, times a drag coefficient for sheltered cloth
_PAIR_STIFFNESS, _COMPRESSION_RATIO = 1.0, 5.0
_MAX_FRICTION = 30.0  # m/s²; limbs that overlap would otherwise clamp the cloth between them
_MAX_GUIDE_EXTENSION = 0.01
_CRUSHED_FRACTION = 0.95  # of a pair's separation; closer vertices may belong to faces that intersect
_UNTANGLING_ITERATIONS = 4


class Environment(NamedTuple):
    """What acts on the cloth during one frame."""

    colliders: Sequence[PointCollider]  # later ones take precedence
    targets: np.ndarray  # (n, 3) the guides at the end of the frame
    acceleration: np.ndarray  # (3,) m/s²
    wind: np.ndarray  # (3,) m/s
    damping: float  # per second, relative to the guides
    planes: np.ndarray | None = None  # (k, n, 7) of scenery, with motions per frame


class ClothLayer:
    def __init__(
        self,
        mesh: Mesh,
        pins: np.ndarray,
        fabric: FabricPhysics,
        frame_seconds: float,
        grain: np.ndarray | None = None,
        contact_rate: float = CONTACT_RATE,
        widening: np.ndarray | None = None,
    ) -> None:
        """`mesh` is the rest shape. `grain` (m, 3) is each face's warp direction, by default vertical.

        `widening` (n,) scales the rest shape across the grain.
        """
        self.proxy, self._fabric = create_proxy(mesh, EDGE_LENGTH), fabric
        coarse = self.proxy.mesh
        self._contact_count = max(round(contact_rate * frame_seconds), 1)
        self._step_count = self._contact_count * STEPS_PER_CONTACT
        self._time_step = frame_seconds / self._step_count
        directions = (
            np.array([0.0, 1, 0]) if grain is None else grain[self.proxy.fine_faces[coarse.faces[:, 0]]]
        )
        flat = flatten_faces(coarse, directions)
        if widening is not None:
            flat[..., 0] *= (self.proxy.restriction @ widening)[coarse.faces].mean(axis=1, keepdims=True)
        if isinstance(self.proxy, ClusteredMesh):
            fabric = fabric._replace(bending=_CLUSTER_BENDING_FACTOR * fabric.bending)
        sheet = build_sheet(coarse.faces, flat, fabric, self._time_step, _COMPRESSION_RATIO)
        self._edges, self._sheet = sheet.edges, add_strain_limits(sheet, coarse.vertices)
        self._thickness = compute_median_edge_length(coarse)
        self.pins = self.proxy.restriction @ pins
        stiffness = np.minimum((_PIN_FREQUENCY * self._time_step * self.pins**2) ** 2, 1)
        self._pin_fractions = np.repeat(stiffness[:, None], 3, axis=1).astype(np.float32)
        pinned = np.flatnonzero(self.pins > 0.5 * self.pins.max())
        distances = (
            compute_geodesic_distances(coarse, pinned, np.inf)
            if len(pinned)
            else np.full(len(self.pins), np.inf)
        )
        self._pin_distances = np.minimum(distances, 1e6)
        self.radii = np.full(len(distances), 1e6, np.float32)
        self._rest = coarse.vertices.astype(np.float32)
        self.positions, self._targets, self._motions = (
            self._rest.copy(),
            self._rest,
            np.zeros_like(self._rest),
        )
        self.is_crushed = np.zeros(len(self._rest), bool)  # of the vertices that may be tangled
        self.anchors: list[np.ndarray] = []  # (n, 3) for each collider

    @cached_property
    def _averaging(self) -> sparse.csr_array:
        adjacency = build_vertex_adjacency(self.proxy.mesh)
        return sparse.csr_array(adjacency / adjacency.sum(axis=1)[:, None], dtype=np.float32)

    def compute_oriented_points(self) -> np.ndarray:
        """Return the (n, 6) collider of outer layers. Its normals ignore folds, which would trap them."""
        smoothed = self.positions
        for _ in range(_NORMAL_SMOOTHING_ITERATIONS):
            smoothed = self._averaging @ smoothed
        return np.hstack([self.positions, compute_normals(smoothed, self.proxy.mesh.faces)])

    def attach_colliders(self, rest_surfaces: Sequence[np.ndarray]) -> None:
        """Find the part of each collider that each vertex covers, from their (k, 6) points at rest."""
        normals = compute_normals(self._rest, self.proxy.mesh.faces)
        self.anchors = [
            surface[find_covered_points(surface, self._rest, normals), :3] for surface in rest_surfaces
        ]

    def limit_distance_from_guides(self) -> None:
        """Keep close-fitting cloth near its guides, so that sleeves and hems do not ride up."""
        gaps = compute_lengths(self._rest - self.anchors[-1])
        gaps = LaplacianSmoother(self.proxy.mesh, 0.1)(gaps[:, None])[:, 0]
        slopes = np.clip(_SLOPE_PER_GAP * (gaps - 0.015), _MIN_SLOPE, _MAX_SLOPE)
        self.radii = (_MIN_RADIUS + slopes * self._pin_distances).astype(np.float32)

    def transform_state(self, rotation: np.ndarray, translation: np.ndarray) -> None:
        self.positions = (self.positions @ rotation.T + translation).astype(np.float32)
        self._targets = self.positions.copy()

    def advance_frame(self, environment: Environment) -> None:
        colliders, targets, acceleration, wind, damping, scenery = environment
        time_step, x = self._time_step, self.positions
        scenery_count = 0 if scenery is None else len(scenery)
        planes = np.zeros((scenery_count + 2 * len(colliders), len(x), 7), np.float32)
        if scenery is not None:
            planes[:scenery_count] = scenery
            planes[:scenery_count, :, 4:] /= self._step_count
            scenery_steps = STEPS_PER_CONTACT * (
                planes[:scenery_count, :, :3] * planes[:scenery_count, :, 4:]
            ).sum(axis=2)
        gravity_x, gravity_y, gravity_z = (acceleration * time_step**2).tolist()
        settings = StepSettings(
            STEPS_PER_CONTACT,
            (gravity_x, gravity_y, gravity_z),
            damping * time_step,
            self._fabric.friction,
            _MAX_SPEED * time_step,
            _MAX_RECOVERY_SPEED * time_step,
            (_RADIUS_FREQUENCY * time_step) ** 2,
            _PAIR_STIFFNESS,
            _MAX_FRICTION * time_step**2,
            _MAX_GUIDE_EXTENSION,
        )
        target_motions = ((targets - self._targets) / self._step_count).astype(np.float32)
        drag = _AIR_DRAG / self._fabric.density * STEPS_PER_CONTACT
        for contact in range(self._contact_count):
            for index, (collider, anchors) in enumerate(zip(colliders, self.anchors, strict=True)):
                own_planes = planes[scenery_count + 2 * index :][:2]
                find_contact_planes(
                    x, anchors, collider, contact / self._contact_count, 1 / self._step_count, own_planes
                )
            if contact % 2 == 0:
                pairs, separations = find_touching_pairs(x, self._rest, self._thickness)
                normals = compute_normals(x, self.proxy.mesh.faces)
            _apply_viscosity(self._motions, self._edges, _VISCOSITY * time_step * STEPS_PER_CONTACT / 6)
            _apply_air_drag(self._motions, normals, wind * time_step, drag)
            guides = Guides(
                self._targets + contact * STEPS_PER_CONTACT * target_motions,
                target_motions,
                self._pin_fractions,
                self.radii,
            )
            advance_cloth(
                x, self._motions, self._sheet, guides, Contacts(planes, pairs, separations), settings
            )
            if scenery is not None:
                planes[:scenery_count, :, 3] += scenery_steps
        self._targets = targets.astype(np.float32)
        # Repulsion would hold a tangle together, so it is smoothed out.
        is_crushed = compute_lengths(np.subtract(*x[pairs.T])) < _CRUSHED_FRACTION * separations
        self.is_crushed = np.bincount(pairs[is_crushed].ravel(), minlength=len(x)) > 0
        if isinstance(self.proxy, Proxy):
            untangle_region(x, self.proxy.mesh.faces, self.is_crushed, _UNTANGLING_ITERATIONS)


def find_covered_points(surface: np.ndarray, vertices: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the index of the point of `surface` (k, 6) under each vertex: near it, and facing as it does."""
    weight = 0.03  # the distance that one unit of difference between normals counts as
    return KDTree(surface * np.repeat((1, weight), 3)).query(
        np.hstack([vertices, weight * normals]), eps=0.2
    )[1]


@njit(cache=True, nogil=True, fastmath=True)
def _apply_viscosity(motions: np.ndarray, edges: np.ndarray, fraction: float) -> None:
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        for axis in range(3):
            exchange = float32(fraction) * (motions[j, axis] - motions[i, axis])
            motions[i, axis] += exchange
            motions[j, axis] -= exchange


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _apply_air_drag(motions: np.ndarray, normals: np.ndarray, wind: np.ndarray, drag: float) -> None:
    """Apply quadratic drag along the normals, integrated implicitly."""
    for i in range(len(motions)):
        speed = 0.0
        for axis in range(3):
            speed += normals[i, axis] * (motions[i, axis] - wind[axis])
        loss = speed - speed / (1 + drag * abs(speed))
        for axis in range(3):
            motions[i, axis] -= loss * normals[i, axis]
