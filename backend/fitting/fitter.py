"""Fitting of a garment on the mannequin to a character."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from backend.body.character import Character, Rig, compute_canonical_frame
from backend.body.colliders import BodyCollider, ColliderSet
from backend.body.joints import find_joints
from backend.body.mannequin import body_field, find_build, load_mannequin
from backend.body.measurements import SIDES, measure_body, measure_mannequin
from backend.errors import SurfdError
from backend.fitting.contacts import (
    lift_clustered_mesh,
    offset_above_layers,
    restore_pin_offsets,
    retract_penetrating_vertices,
    solve_contacts,
)
from backend.fitting.draping import settle_garment
from backend.fitting.repair import repair_fitted_mesh
from backend.fitting.retargeting import add_arm_clearance, attenuate_arm_pins, measure_arm, retarget_garment
from backend.fitting.skinning import transfer_skin_weights
from backend.garment.asset import GarmentAsset
from backend.garment.binding import compute_detail_heights
from backend.garment.clearance import CLEARANCE
from backend.garment.pins import (
    compute_armpit_group,
    compute_opening_groups,
    compute_part_pins,
    pin_weights,
    soften_shoulder_pins,
)
from backend.garment.regions import find_regions
from backend.garment.sewing import sew_garment
from backend.garment.soundness import find_surface_faults
from backend.geometry.clustering import ClusteredMesh
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh, compute_lengths, validate_mesh
from backend.geometry.orientation import is_facing_inward
from backend.geometry.sampling import sample_oriented_points
from backend.geometry.topology import compute_vertex_normals, extract_submesh, label_components
from backend.limits import MAX_EASE, MAX_GARMENT_TRIANGLES, MIN_EASE, check_range
from backend.progress import ProgressCallback, ignore_progress
from backend.simulation.body import select_surface_points

_MIN_LAYER_SIZE, _MAX_LAYER_SIZE, _MAX_LAYER_DISTANCE = 0.05, 5.0, 0.3  # metres on the mannequin
_CLUSTER_SPACING = 0.018


class Wearer:
    """A character, measured once for any number of garments."""

    def __init__(self, character: Character) -> None:
        self.character = character
        self.frame, joints = compute_canonical_frame(character.mesh, find_joints(character))
        faces = np.ascontiguousarray(character.mesh.faces, np.int64)
        self.skin = BodyCollider(Mesh(self.frame.to_canonical(character.mesh.vertices), faces))
        self._skin_points = select_surface_points(self.skin)
        self.measurements = measure_body(self.skin, joints)
        self._rig = rig = character.rig and replace(
            character.rig, heads=self.frame.to_canonical(character.rig.heads)
        )
        self._arms = (
            {side: measure_arm(self.skin.mesh, rig, joints, self.measurements, side) for side in SIDES}
            if rig
            else {}
        )

    @property
    def build(self) -> str:
        """The `Conditions.build` that suits this character."""
        return self.measurements.build

    def fit(
        self,
        garment: GarmentAsset | Mesh,
        ease: float = 0.0,
        over: Sequence[GarmentAsset | Mesh] = (),
        progress: ProgressCallback | None = None,
        drape: bool = True,
    ) -> GarmentAsset:
        """Return `garment` in the character's frame, with UVs, pins and, on a rig, skin weights.

        A bare mesh must be on the mannequin. `over` are garments that the character already wears, in its
        frame. `ease` is extra distance from the skin, in metres on the mannequin. `drape` settles the
        garment under gravity.
        """
        progress = progress or ignore_progress
        check_range("ease", ease, MIN_EASE, MAX_EASE, "m")
        if isinstance(garment, Mesh):
            garment = GarmentAsset(garment, np.zeros(len(garment.vertices), np.float32))
        if garment.is_own:
            return self.deform_garment(garment, ease, over)
        canonical, build, gaps = _validate_canonical_mesh(garment.canonical_mesh)
        body = ColliderSet(self.skin, [self._to_canonical_layer(layer) for layer in over])

        progress("fitting", 0.2)
        mesh = self._retarget_mesh(canonical, build, gaps, pin_weights(canonical), ease)
        if over:
            mesh = offset_above_layers(offset_above_layers(mesh, body), body)
        progress("settling", 0.4)
        mesh, canonical, faults = repair_fitted_mesh(mesh, canonical, body, self.measurements)

        pins, groups = pin_weights(canonical), compute_opening_groups(canonical)
        # Weights are taken before draping, while each sleeve is still centred on its arm.
        weights = transfer_skin_weights(mesh, canonical, pins, self.skin, self._rig) if self._rig else None
        if drape and not faults:
            progress("draping", 0.6)
            mesh = settle_garment(mesh, canonical, pins, garment, body, self._skin_points)

        progress("unwrapping", 0.8)
        if weights:
            pins = soften_shoulder_pins(canonical, attenuate_arm_pins(pins, weights, self._arms))
            if (armpits := compute_armpit_group(canonical)).any():
                groups["Armpits"] = armpits
        mesh = Mesh(self.frame.to_world(mesh.vertices), mesh.faces)
        fitted = replace(
            garment,
            mesh=mesh,
            canonical_vertices=canonical.vertices,
            materials=(),
            details=None,
            groups=groups,
            pattern=None,
            pins=pins,
            weights=weights,
            skeleton=self._rig.skeleton if self._rig and weights else None,
            scale=self.frame.scale,
            faults=faults,
        )
        return sew_garment(fitted)

    def deform_garment(
        self,
        garment: GarmentAsset,
        ease: float = 0.0,
        over: Sequence[GarmentAsset | Mesh] = (),
        is_worn: bool = False,
    ) -> GarmentAsset:
        """Like `fit`, but only move the vertices of `garment`, whose canonical mesh may have any topology.

        If it `is_worn` already, it moves only as far as the skin, the layers and `ease` require.
        """
        check_range("ease", ease, MIN_EASE, MAX_EASE, "m")
        validate_mesh("The garment", garment.canonical_mesh, MAX_GARMENT_TRIANGLES)
        body = ColliderSet(self.skin, [self._to_canonical_layer(layer) for layer in over])
        if is_worn:
            clusters = ClusteredMesh(
                Mesh(self.frame.to_canonical(garment.mesh.vertices), garment.mesh.faces), _CLUSTER_SPACING
            )
            canonical = Mesh(clusters.restriction @ garment.canonical_mesh.vertices, clusters.mesh.faces)
        else:
            clusters = ClusteredMesh(garment.canonical_mesh, _CLUSTER_SPACING)
            canonical = clusters.mesh
        pins, mesh = compute_part_pins(canonical), clusters.mesh
        if is_worn:
            outward = LaplacianSmoother(mesh, 0.05)(self.skin.query_signed_distance(mesh.vertices)[1])
            mesh = Mesh(mesh.vertices + ease * (1 - pins[:, None]) * outward, mesh.faces)
        else:
            build = find_build(canonical)
            gaps = body_field(build)(canonical.vertices)[:, 0].clip(CLEARANCE).astype(np.float64)
            mesh = self._retarget_mesh(canonical, build, gaps, pins, ease)
        if over:
            mesh = offset_above_layers(offset_above_layers(mesh, body), body)
        mesh = solve_contacts(mesh, body, self.measurements, canonical)
        vertices = lift_clustered_mesh(clusters, mesh, garment.mesh.faces, body)
        weights = None
        if self._rig and (weights := transfer_skin_weights(mesh, canonical, pins, self.skin, self._rig)):
            pins = soften_shoulder_pins(canonical, attenuate_arm_pins(pins, weights, self._arms))
            weights = weights.interpolate_weights(clusters.prolongation)
        inside_count = int(self.skin.contains(vertices[np.unique(garment.mesh.faces)]).sum())
        return replace(
            garment,
            mesh=Mesh(self.frame.to_world(vertices), garment.mesh.faces),
            canonical_vertices=garment.canonical_mesh.vertices,
            is_own=True,
            pins=(clusters.prolongation @ pins).astype(np.float32),
            weights=weights,
            skeleton=self._rig.skeleton if self._rig and weights else None,
            scale=self.frame.scale,
            faults=[f"{inside_count} vertices inside the body"] if inside_count else [],
        )

    def is_covered_by(self, mesh: Mesh) -> bool:
        """Return whether `mesh` was modelled on the character, even if a little of it is under the skin."""
        points = self.frame.to_canonical(sample_oriented_points(mesh, 1000)[0])
        distances, normals = self.skin.query_signed_distance(points)
        is_close = distances < 0.025
        is_upper = points[:, 1] > self.measurements.crotch + 0.1
        return bool(
            np.ptp(points, axis=0).max() > 0.15
            and (distances < -0.01).mean() < 0.05
            and is_close.mean() > 0.2
            and (distances[is_upper] > 0.08).sum() < 0.03 * len(points)
            and compute_lengths(normals[is_close].mean(axis=0)) < 0.5  # it is not all on one side
        )

    def is_wearing(self, garment: GarmentAsset) -> bool:
        """Return whether `garment`, in the character's frame, lies close around the skin."""
        if garment.is_fitted and not np.isclose(garment.scale, self.frame.scale, rtol=0.02):
            return False
        distances = self.skin.query_signed_distance(self.frame.to_canonical(garment.mesh.vertices[::5]))[0]
        return bool((distances < -0.002).mean() < 0.02 and np.quantile(distances, 0.05) < 0.04)

    def adopt_garment(self, garment: GarmentAsset) -> GarmentAsset:
        """Return a `garment` that the character already wears with the pins and scale that it lacks."""
        pins = garment.pins
        if not pins.any():
            mesh = Mesh(self.frame.to_canonical(garment.mesh.vertices), garment.mesh.faces)
            clusters = ClusteredMesh(mesh, _CLUSTER_SPACING)
            pins = clusters.prolongation @ compute_part_pins(clusters.mesh)
        return replace(garment, pins=pins, scale=self.frame.scale)

    def _retarget_mesh(
        self, canonical: Mesh, build: str, gaps: np.ndarray, pins: np.ndarray, ease: float
    ) -> Mesh:
        regions = find_regions(canonical)
        vertices = retarget_garment(
            canonical, regions, gaps, measure_mannequin(build), self.measurements, ease * (1 - pins)
        )
        mesh = retract_penetrating_vertices(Mesh(vertices, canonical.faces), gaps, self.skin)
        mesh = restore_pin_offsets(mesh, pins, gaps, self.skin)
        return add_arm_clearance(mesh, canonical, regions, self._arms) if self._arms else mesh

    def _to_canonical_layer(self, layer: GarmentAsset | Mesh) -> Mesh:
        mesh = layer if isinstance(layer, Mesh) else layer.mesh
        validate_mesh("A worn garment", mesh, MAX_GARMENT_TRIANGLES)
        if isinstance(layer, GarmentAsset) and layer.details:
            offsets = compute_detail_heights(layer)[:, None] * compute_vertex_normals(mesh)
            mesh = Mesh(mesh.vertices + offsets, mesh.faces)
        vertices = self.frame.to_canonical(mesh.vertices)
        size, distance = (
            np.ptp(vertices, axis=0).max(),
            KDTree(vertices).query(self.skin.mesh.vertices[::10])[0].min(),
        )
        if not _MIN_LAYER_SIZE < size < _MAX_LAYER_SIZE or distance > _MAX_LAYER_DISTANCE:
            raise SurfdError(
                f"A garment in `over` is not on the character: "
                f"at the mannequin's scale it measures {size:.2g} m "
                f"and is {distance:.2g} m from the skin. Fit it to this character first."
            )
        return _flip_if_inward(Mesh(vertices, mesh.faces))


@cache
def load_mannequin_wearer(build: str) -> Wearer:
    """Return the mannequin without its rig, on which garments are layered when there is no character."""
    mannequin = load_mannequin(build)
    rig = Rig(mannequin.bones, mannequin.heads, sparse.csr_array(mannequin.weights))
    return Wearer(Character(mannequin.mesh, joints=find_joints(Character(mannequin.mesh, rig))))


def is_sheet_on_mannequin(mesh: Mesh) -> bool:
    """Return whether `mesh` is one manifold sheet that lies on a mannequin, as `Wearer.fit` requires."""
    try:
        mesh, _, gaps = _validate_canonical_mesh(mesh)
    except SurfdError:
        return False
    return not label_components(mesh).any() and bool((gaps < -CLEARANCE).mean() < 0.01)


def _validate_canonical_mesh(mesh: Mesh) -> tuple[Mesh, str, np.ndarray]:
    """Return `mesh` facing outward, its mannequin's build, and each vertex's signed distance from that."""
    validate_mesh("The garment", mesh, MAX_GARMENT_TRIANGLES)
    mesh = extract_submesh(mesh, np.arange(len(mesh.faces)))
    if faults := find_surface_faults(mesh):
        raise SurfdError(f"The garment is {faults[0]}; repair it with `surfd remesh` first.")
    build = find_build(mesh)
    gaps = body_field(build)(mesh.vertices)[:, 0].astype(np.float64)
    closest, deepest = np.quantile(np.abs(gaps), 0.05), np.quantile(gaps, 0.2)
    if closest > 0.05 or deepest < -0.01 or gaps.max() > 1:
        raise SurfdError(
            f"The garment is not on the mannequin: "
            f"it lies {deepest:.3g} to {gaps.max():.3g} m from the skin. "
            "Position it there, in metres, before fitting it."
        )
    return _flip_if_inward(mesh), build, gaps


def _flip_if_inward(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces[:, ::-1]) if is_facing_inward(mesh) else mesh
