"""Chains of bones for the hanging parts of a game mesh, and capsules that keep them off the legs."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from backend.body.character import Rig, Skeleton
from backend.body.landmarks import BUST_HEIGHT, CROTCH_HEIGHT, SEAT_HEIGHT
from backend.body.measurements import SIDES
from backend.errors import SurfdError
from backend.export.game import GameMesh
from backend.fitting.fitter import Wearer
from backend.garment.asset import GarmentAsset, SkinWeights
from backend.garment.regions import find_regions
from backend.geometry.mesh import compute_lengths, smoothstep

_CHAIN_COUNT, _BONE_COUNT = 8, 3
_ROOT_HEIGHTS = {"skirt": SEAT_HEIGHT + 0.07, "cape": BUST_HEIGHT + 0.03}  # metres on the mannequin
_MANTLES = ("cape", "cloak", "poncho")
_MAX_HEM_HEIGHT = CROTCH_HEIGHT - 0.08  # shorter cloth does not swing
_BLEND_HEIGHT = 0.15  # below a chain's root, over which it takes over from the body's bones


class Chain(NamedTuple):
    name: str
    parent: int  # a bone, as the game mesh's weights number them
    heads: np.ndarray  # (bones + 1, 3); the last is the chain's tip

    def list_bone_names(self) -> list[str]:
        return [f"{self.name}_{index}" for index in range(len(self.heads))]


class Capsule(NamedTuple):
    bone: int
    start: np.ndarray
    end: np.ndarray
    radius: float


def add_bone_chains(game: GameMesh, garments: Sequence[GarmentAsset], wearer: Wearer) -> GameMesh:
    """Return `game`, which was built from skinned `garments`, with chains for skirts, coats and capes."""
    if not (rig := wearer.character.rig) or not game.weights:
        raise SurfdError("Bone chains require garments that are fitted to a rigged character.")
    bones = _match_bones(rig, game.skeleton)
    capsules = tuple(each._replace(bone=bones[each.bone]) for each in _fit_leg_capsules(wearer))
    canonical = np.vstack([garment.canonical_mesh.vertices for garment in garments])
    world, groups = np.vstack([garment.mesh.vertices for garment in garments]), _label_hanging_cloth(garments)
    chains, amounts, columns = list[Chain](), np.zeros(len(world)), []
    for group, root_height in _ROOT_HEIGHTS.items():
        own_amounts = (groups == group) * smoothstep((root_height - canonical[:, 1]) / _BLEND_HEIGHT)
        sectors = np.arctan2(canonical[:, 0], canonical[:, 2] - 0.02) / (2 * np.pi) * _CHAIN_COUNT
        own_columns = []
        for sector in range(_CHAIN_COUNT):
            offsets = np.abs((sectors - sector - 0.5 + _CHAIN_COUNT / 2) % _CHAIN_COUNT - _CHAIN_COUNT / 2)
            if not (is_near := (offsets < 0.3) & (own_amounts > 0)).any() or own_amounts[is_near].max() < 1:
                continue
            positions = (
                _BONE_COUNT * (root_height - canonical[:, 1]) / (root_height - canonical[is_near, 1].min())
            )
            nearness = (
                np.exp(-20 * np.square(positions[is_near] - np.arange(_BONE_COUNT + 1)[:, None])) + 1e-200
            )
            heads = nearness @ world[is_near] / nearness.sum(axis=1, keepdims=True)
            root = wearer.frame.to_canonical(heads[0])
            # A leg would slip between chains that hang from the pelvis, so each follows its side's thigh.
            thigh = capsules[int(root[0] < 0)].bone
            parent = (
                thigh if group == "skirt" else bones[_find_bone(wearer, root * (0, 1, 0), (0.03, 0.05, 0.3))]
            )
            chains.append(Chain(f"{group}_{sector}", parent, heads))
            along = np.clip(positions - 0.5, 0, _BONE_COUNT - 1)[:, None] - np.arange(_BONE_COUNT + 1)
            around = np.maximum(1 - offsets, 1e-6 / (1 + offsets) ** 8)
            own_columns.append(np.maximum(1 - np.abs(along), 0) * around[:, None])
        if own_columns:
            weights = np.hstack(own_columns)
            columns.append(weights * (own_amounts / weights.sum(axis=1))[:, None])
            amounts += own_amounts
    if not chains:
        return game

    def reweight_mesh(mesh: GameMesh) -> GameMesh:
        assert mesh.weights
        body = mesh.weights.to_matrix().toarray() * (1 - mesh.interpolation @ amounts)[:, None]
        body = np.pad(body, ((0, 0), (0, len(rig.bones) - body.shape[1])))
        return mesh._replace(
            weights=SkinWeights.from_matrix(np.hstack([body, mesh.interpolation @ np.hstack(columns)]))
        )

    return reweight_mesh(game)._replace(
        levels=tuple(map(reweight_mesh, game.levels)),
        skeleton=game.skeleton and _extend_skeleton(game.skeleton, chains),
        chains=tuple(chains),
        capsules=capsules,
    )


def _match_bones(rig: Rig, skeleton: Skeleton | None) -> list[int]:
    """Return the index in `skeleton` of each bone of `rig`. A garment's file lists them in another order."""
    if not (skeleton and rig.skeleton):
        return list(range(len(rig.bones)))
    if skeleton.names != rig.skeleton.names:
        raise SurfdError("The character's skeleton is not the garments'. Fit them to that character.")
    return [skeleton.joints.index(node) for node in rig.skeleton.joints]


def _label_hanging_cloth(garments: Sequence[GarmentAsset]) -> np.ndarray:
    """Return the key of `_ROOT_HEIGHTS` for each vertex of `garments`, or "" where it follows the body."""
    labels = []
    for garment in garments:
        regions, group = (
            find_regions(garment.canonical_mesh),
            "cape" if garment.category in _MANTLES else "skirt",
        )
        is_long = garment.canonical_mesh.vertices[:, 1].min() < _MAX_HEM_HEIGHT and not regions.has_legs
        labels.append(np.where((group == "cape") | (is_long & (regions.sleeve < 0)), group, ""))
    return np.concatenate(labels)


def _find_bone(wearer: Wearer, centre: np.ndarray, radii: float | tuple[float, float, float]) -> int:
    """Return the bone with the most weight on the skin around the canonical `centre`."""
    assert wearer.character.rig
    distances = compute_lengths((wearer.skin.mesh.vertices - centre) / radii)
    return int((1 / (1 + distances) ** 6 @ wearer.character.rig.weights).argmax())


def _fit_leg_capsules(wearer: Wearer) -> tuple[Capsule, ...]:
    """Return the capsules of the left and the right thigh, and then of the calves."""
    capsules = []
    for bone, side in product(("thigh", "calf"), SIDES):
        segment = wearer.measurements.segments[f"{bone}_{side}"]
        ends = segment.origin + np.column_stack([segment.centres, segment.levels])[[0, -1]] @ segment.axes
        radius = float(np.median(segment.radii))
        start, end = wearer.frame.to_world(ends)
        capsules.append(
            Capsule(_find_bone(wearer, ends.mean(axis=0), radius), start, end, radius * wearer.frame.scale)
        )
    return tuple(capsules)


def _extend_skeleton(skeleton: Skeleton, chains: list[Chain]) -> Skeleton:
    names, parents, matrices = list(skeleton.names), list(skeleton.parents), list(skeleton.matrices)
    for chain in chains:
        parent = skeleton.joints[chain.parent]
        for name, head in zip(chain.list_bone_names(), chain.heads, strict=True):
            matrices.append(np.column_stack([matrices[parent][:, :3], (*head, 1)]))
            names.append(name)
            parents.append(parent)
            parent = len(names) - 1
    joints = [*skeleton.joints, *range(len(skeleton.names), len(names))]
    return Skeleton(names, parents, np.array(matrices), joints, skeleton.source_nodes)
