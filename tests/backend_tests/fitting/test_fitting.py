"""Carrying garments to other bodies."""

from dataclasses import replace
from functools import cache

import igl
import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import KDTree

from backend.body.character import JOINT_NAMES, Character
from backend.body.colliders import BodyCollider
from backend.body.joints import find_joints, get_mannequin_joints, suggest_joints
from backend.errors import SurfdError
from backend.fitting.fitter import Wearer
from backend.fitting.skinning import transfer_skin_weights
from backend.garment.finish import finish_garment
from backend.garment.soundness import faults
from backend.geometry.mesh import Mesh, compute_edge_vectors, compute_lengths
from backend.geometry.proximity import find_self_intersections
from backend.geometry.topology import extract_submesh, find_boundary_loops, get_half_edges
from backend.meshing.exact import MeshField
from tests.support.characters import (
    create_mannequin_character,
    create_test_characters,
    inflate_character,
    rotate_bone,
    transform_character,
)
from tests.support.garments import create_garment
from tests.support.shapes import OPENINGS, QUICK_SETTINGS, create_raw_garment, get_mannequin_field, rotations

EDGE = 0.02
few = settings(QUICK_SETTINGS, max_examples=5)

RIGGED_PIN_WEIGHT = 0.65


@cache
def get_garment(design: str, ease: float = 0.012) -> Mesh:
    return finish_garment(create_raw_garment(design, ease), OPENINGS[design], get_mannequin_field(), EDGE)


@cache
def get_wearer(build: str) -> Wearer:
    return Wearer(create_test_characters().get(build) or create_mannequin_character())


def remove_rig(character: Character) -> Character:
    """With the same joints, but no rig to move it."""
    return Character(character.mesh, joints=find_joints(character))


def joined(*meshes: Mesh) -> Mesh:
    return Mesh(*igl.combine(*zip(*meshes, strict=True))[:2])


def compute_skin_gaps(character: Character, mesh: Mesh) -> np.ndarray:
    return MeshField(character.mesh)(mesh.vertices)[:, 0]


@pytest.mark.parametrize("design", OPENINGS)
def test_mannequin_gets_its_garment_back(design: str) -> None:
    fitted = Wearer(remove_rig(create_mannequin_character())).fit(get_garment(design), drape=False)
    assert np.array_equal(fitted.mesh.faces, get_garment(design).faces)
    assert np.quantile(compute_lengths(fitted.mesh.vertices - get_garment(design).vertices), 0.99) < 0.006


@few
@given(st.floats(-0.01, 0.06), st.floats(-12, 50), st.floats(1, 9), st.sampled_from(sorted(OPENINGS)))
def test_any_build_and_pose_gets_a_sound_close_fit(
    flesh: float, arms: float, legs: float, design: str
) -> None:
    posed = rotate_bone(
        rotate_bone(create_mannequin_character(), "upperarm", (0, 0, arms)), "thigh", (0, 0, legs)
    )
    character = inflate_character(posed, flesh, flesh / 4)
    fitted = Wearer(character).fit(get_garment(design))
    assert not faults(
        fitted.mesh,
        OPENINGS[design],
        MeshField(character.mesh),
        np.median(compute_lengths(compute_edge_vectors(fitted.mesh))),
    )
    before = np.median(compute_skin_gaps(create_mannequin_character(), get_garment(design)))
    assert np.median(compute_skin_gaps(character, fitted.mesh)) == pytest.approx(before, abs=0.012)


@few
@given(rotations, st.sampled_from([0.01, 1, 100]), st.booleans(), st.booleans())
def test_fit_follows_any_frame(turn: np.ndarray, scale: float, mirrored: bool, rigged: bool) -> None:
    matrix = scale * turn * (-1 if mirrored else 1, 1, 1)
    character = transform_character(
        create_mannequin_character(), lambda points: points @ matrix.T + 7 * scale
    )
    fitted = Wearer(character if rigged else Character(character.mesh)).fit(get_garment("shirt"))
    back = (fitted.mesh.vertices - 7 * scale) @ np.linalg.inv(matrix).T
    assert not fitted.faults and fitted.scale == pytest.approx(scale, rel=0.02)
    assert (
        np.quantile(
            compute_lengths(back - fitted.canonical_mesh.vertices * (-1 if mirrored else 1, 1, 1)), 0.95
        )
        < 0.03
    )


def test_sleeves_follow_the_arms_and_hems_keep_their_height() -> None:
    shirt = get_wearer("t-pose").fit(get_garment("shirt"), drape=False).mesh
    cuff = max(
        (shirt.vertices[loop].mean(axis=0) for loop in find_boundary_loops(shirt)), key=lambda at: at[0]
    )
    assert cuff[1] == pytest.approx(get_mannequin_joints()["shoulder_l"][1], abs=0.025) and cuff[0] > 0.25
    knee = find_joints(get_wearer("child").character)["knee_l"][1]
    hem = get_wearer("child").fit(get_garment("trousers")).mesh.vertices[:, 1].min()
    assert hem / knee == pytest.approx(0.45 / get_mannequin_joints()["knee_l"][1], abs=0.05)


def test_skirt_spans_the_legs_and_its_weights_pass_smoothly_between_them() -> None:
    character = get_wearer("wide stance").character
    fitted = get_wearer("wide stance").fit(get_garment("skirt"))
    x, y, z = fitted.mesh.vertices.T
    assert np.abs(z[(np.abs(x) < 0.03) & (y < 0.7)]).min() > 0.15
    assert fitted.weights is not None and character.rig is not None
    bones, shares = fitted.weights
    left = (shares * (bones == character.rig.bones.index("thigh_l"))).sum(axis=1)
    assert np.allclose(shares.sum(axis=1), 1) and shares.min() >= 0
    assert left[(x > 0.2) & (y < 0.7)].min() > 0.6 and left[x < -0.2].max() < 0.1
    assert np.abs(np.diff(left[get_half_edges(fitted.mesh)])).max() < 0.15


def test_pinned_shoulders_follow_the_arm_as_far_as_their_skin_does() -> None:
    character, fitted = get_wearer("t-pose").character, get_wearer("t-pose").fit(get_garment("shirt"))
    skin, rig = character.mesh, character.rig
    assert fitted.weights is not None and rig is not None
    arm, pinned = (
        rig.bones.index("upperarm_l"),
        (fitted.pins > 0.9 * RIGGED_PIN_WEIGHT) & (fitted.canonical_mesh.vertices[:, 0] > 0),
    )
    below = KDTree(skin.vertices).query(fitted.mesh.vertices[pinned])[1]
    own = (fitted.weights.shares * (fitted.weights.bones == arm)).sum(axis=1)[pinned]
    assert own.mean() == pytest.approx(rig.weights.toarray()[below, arm].mean(), rel=0.25)
    assert own.mean() > 0.01


@pytest.mark.parametrize(("build", "least"), [("t-pose", 0.008), ("slim", 0.002)])
def test_rig_gets_clearance_only_at_the_shoulders(build: str, least: float) -> None:
    character, rooms = get_wearer(build).character, []
    for figure in character, remove_rig(character):
        fitted = Wearer(figure).fit(get_garment("shirt"), drape=False)
        x, y, _ = np.abs(fitted.canonical_mesh.vertices.T)
        gaps = compute_skin_gaps(character, fitted.mesh)
        rooms.append([np.median(gaps[(x > 0.15) & (y > 1.35)]), np.median(gaps[y < 1.05])])
    shoulders, waist = np.subtract(*rooms)
    assert least < shoulders < 3 * least + 0.002 and abs(waist) < 0.001


def test_stout_figure_lowers_its_arms_without_crushing_the_armholes() -> None:
    character = get_wearer("heavy").character
    assert character.rig is not None
    lowered, crushed = BodyCollider(rotate_bone(character, "upperarm", (0, 0, -15)).mesh), []
    for figure in character, remove_rig(character):
        fitted = Wearer(figure).fit(get_garment("shirt"))
        weights = transfer_skin_weights(
            fitted.mesh, fitted.canonical_mesh, fitted.pins, BodyCollider(character.mesh), character.rig
        )
        assert weights is not None
        rows = np.repeat(np.arange(len(fitted.pins)), weights.bones.shape[1])
        shape = len(fitted.pins), len(character.rig.bones)
        shares = sparse.csr_array((weights.shares.ravel(), (rows, weights.bones.ravel())), shape)
        worn = Character(fitted.mesh, replace(character.rig, weights=shares))
        crushed.append(lowered.contains(rotate_bone(worn, "upperarm", (0, 0, -15)).mesh.vertices).mean())
    assert crushed[0] < 0.002 and crushed[1] > 0.01


def test_shoulders_that_turn_with_the_arms_get_more_room_and_looser_pins() -> None:
    plain = get_wearer("t-pose").character
    assert plain.rig is not None
    (x, y, _), weights = plain.mesh.vertices.T, plain.rig.weights.toarray()
    for bone, sign in ("upperarm_l", 1), ("upperarm_r", -1):
        chest = (x * sign > 0.06) & (x * sign < 0.2) & (y > 1.33) & (y < 1.46)
        weights[chest] = np.eye(len(plain.rig.bones))[plain.rig.bones.index(bone)]
    doll = replace(plain, rig=replace(plain.rig, weights=sparse.csr_array(weights)))
    usual, winged = (Wearer(figure).fit(get_garment("shirt")) for figure in (plain, doll))
    tops = [np.abs(fitted.canonical_mesh.vertices[:, 0] - 0.11) < 0.02 for fitted in (usual, winged)]
    assert winged.mesh.vertices[tops[1], 1].max() > usual.mesh.vertices[tops[0], 1].max() + 0.01
    assert winged.pins[tops[1]].max() < 0.6 * RIGGED_PIN_WEIGHT
    assert usual.pins[tops[0]].max() > 0.8 * RIGGED_PIN_WEIGHT


def test_cloth_does_not_follow_a_head_that_reaches_the_shoulders() -> None:
    plain = create_mannequin_character()
    assert plain.rig is not None
    head, weights = plain.rig.bones.index("head"), plain.rig.weights.toarray()
    weights[plain.mesh.vertices[:, 1] > 1.38] = np.eye(len(plain.rig.bones))[head]
    character = replace(plain, rig=replace(plain.rig, weights=sparse.csr_array(weights)))
    found = Wearer(character).fit(get_garment("shirt")).weights
    assert found is not None and np.allclose(found.shares.sum(axis=1), 1)
    assert not found.shares[found.bones == head].any()


def test_side_of_a_shirt_does_not_follow_an_arm_that_hangs_beside_it() -> None:
    rig, fitted = (
        get_wearer("arms low").character.rig,
        get_wearer("arms low").fit(get_garment("shirt", 0.025)),
    )
    assert fitted.weights is not None and rig is not None
    on_arm = np.array(["arm" in bone for bone in rig.bones])[fitted.weights.bones]
    x, y, _ = fitted.canonical_mesh.vertices.T
    assert (fitted.weights.shares * on_arm).sum(axis=1)[(y < 1.12) & (np.abs(x) < 0.2)].max() < 0.05


def test_tight_top_goes_over_a_skirt() -> None:
    skirt = get_wearer("slim").fit(get_garment("skirt")).mesh
    alone, over = (get_wearer("slim").fit(get_garment("shirt"), over=worn) for worn in ([], [skirt]))
    assert (
        len(find_self_intersections(joined(skirt, alone.mesh))) > 0
        or compute_skin_gaps(Character(skirt), alone.mesh).min() < 0
    )
    assert len(find_self_intersections(joined(skirt, over.mesh))) == 0 and not over.faults
    low = over.mesh.vertices[:, 1] < 1.03
    assert compute_skin_gaps(Character(skirt), over.mesh)[low].min() > 0


def test_ease_adds_room_but_not_at_the_waistband() -> None:
    snug, loose = (get_wearer("slim").fit(get_garment("trousers"), ease) for ease in (0, 0.02))
    before, after = (compute_skin_gaps(get_wearer("slim").character, fitted.mesh) for fitted in (snug, loose))
    assert np.median(after) > np.median(before) + 0.01
    assert np.median(after[loose.pins == 1]) < np.median(before[snug.pins == 1]) + 0.005


def test_body_may_be_open_overlapping_and_inside_out() -> None:
    body = create_mannequin_character().mesh
    headless = extract_submesh(body, body.vertices[body.faces[:, 0], 1] < 1.6)
    belly = trimesh.creation.icosphere(3, 0.12).apply_translation((0, 1.1, 0.06))
    head = trimesh.creation.icosphere(2, 0.1).apply_translation((0, 1.62, 0.03))
    parts = joined(headless, *(Mesh(np.array(ball.vertices), np.array(ball.faces)) for ball in (belly, head)))
    fitted = Wearer(Character(Mesh(parts.vertices, parts.faces[:, ::-1]))).fit(get_garment("shirt"))
    assert not fitted.faults and compute_skin_gaps(create_mannequin_character(), fitted.mesh).min() > 0
    assert compute_lengths(fitted.mesh.vertices - (0, 1.1, 0.06)).min() > 0.12


@pytest.mark.parametrize("build", ["heavy", "child", "t-pose", "arms low", "wide stance"])
def test_joints_are_found_from_the_shape(build: str) -> None:
    character = create_test_characters()[build]
    truth, found = find_joints(character), suggest_joints(Character(character.mesh))
    assert (
        max(compute_lengths(found[name] - truth[name]) for name in JOINT_NAMES)
        < 0.05 * character.mesh.vertices[:, 1].max()
    )


def test_missing_joints_are_reported_and_can_be_specified() -> None:
    robe = trimesh.creation.box((0.3, 0.85, 0.02)).apply_translation((0, 0.45, 0))
    character = Character(
        joined(create_mannequin_character().mesh, Mesh(np.array(robe.vertices), np.array(robe.faces)))
    )
    with pytest.raises(SurfdError, match="no gap between them.*specify its joints"):
        Wearer(character)
    assert not Wearer(replace(character, joints=suggest_joints(character))).fit(get_garment("shirt")).faults


def test_invalid_input_raises_a_specific_error() -> None:
    shirt, body = get_garment("shirt"), create_mannequin_character().mesh
    flipped = Mesh(shirt.vertices, np.vstack([shirt.faces[:1, ::-1], shirt.faces[1:]]))
    for attempt, reason in [
        (lambda: get_wearer("slim").fit(shirt, 0.5), "ease must be"),
        (lambda: get_wearer("slim").fit(Mesh(100 * shirt.vertices, shirt.faces)), "not on the mannequin"),
        (
            lambda: get_wearer("slim").fit(shirt, over=[Mesh(shirt.vertices / 100, shirt.faces)]),
            "not on the character",
        ),
        (lambda: get_wearer("slim").fit(flipped), "wound inconsistently"),
        (lambda: Character(Mesh(body.vertices * np.nan, body.faces)), "not finite"),
        (lambda: Character(Mesh(body.vertices, body.faces + 1)), "vertex indices outside"),
        (lambda: Character(Mesh(body.vertices, np.tile(body.faces, (67, 1)))), "1,000,000"),
        (lambda: Character(body, joints={"tail": np.zeros(3)}), "no joint 'tail'"),
        (lambda: Wearer(Character(body, joints=dict.fromkeys(JOINT_NAMES, np.zeros(3)))), "do not outline"),
        (lambda: Wearer(rotate_bone(create_mannequin_character(), "thigh", (-95, 0, 0))), "must stand"),
    ]:
        with pytest.raises(SurfdError, match=reason):
            attempt()


def test_draped_sleeves_hang_from_level_arms():
    garment = create_garment("shirt", 0.03)
    stiff, draped = (get_wearer("t-pose").fit(garment, drape=drape) for drape in (False, True))
    is_sleeve = np.abs(stiff.mesh.vertices[:, 0]) > 0.27
    assert (stiff.mesh.vertices - draped.mesh.vertices)[is_sleeve, 1].mean() > 0.015 and draped.faults == []
