"""Rigs, character files and `surfd fit`."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import trimesh
from scipy import sparse

from backend.body.character import Rig
from backend.body.joints import find_rig_joints, get_mannequin_joints
from backend.body.mannequin import load_mannequin
from backend.body.rig_structure import find_structural_joints
from backend.cli.fit import fit, load_wearer
from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.geometry.topology import find_boundary_loops
from backend.io.characters import read_character
from backend.io.meshes import read_welded_mesh, write_mesh
from backend.pipeline import write_garment
from tests.support.garments import compute_skin_distances, create_garment

# Shoulder, elbow, wrist, hip, knee and ankle; then bones that must not be taken for them.
RIGS = {
    "Mixamo": "mixamorig:{S}Arm mixamorig:{S}ForeArm mixamorig:{S}Hand mixamorig:{S}UpLeg mixamorig:{S}Leg "
    "mixamorig:{S}Foot mixamorig:{S}Shoulder mixamorig:{S}HandIndex1",
    "Rigify": "DEF-upper_arm.{C} DEF-forearm.{C} DEF-hand.{C} DEF-thigh.{C} DEF-shin.{C} DEF-foot.{C} "
    "DEF-upper_arm.{C}.001 hand_ik.{C} MCH-thigh_parent.{C} DEF-shoulder.{C}",
    "Unreal": "upperarm_{c} lowerarm_{c} hand_{c} thigh_{c} calf_{c} foot_{c} ik_hand_{c} thigh_twist_01_{c}",
    "VRoid": "J_Bip_{C}_UpperArm J_Bip_{C}_LowerArm J_Bip_{C}_Hand J_Bip_{C}_UpperLeg J_Bip_{C}_LowerLeg "
    "J_Bip_{C}_Foot J_Bip_{C}_Shoulder",
    "VRM": "{s}UpperArm {s}LowerArm {s}Hand {s}UpperLeg {s}LowerLeg {s}Foot {s}Shoulder",
    "MPFB": "upperarm01.{C} lowerarm01.{C} wrist.{C} upperleg01.{C} lowerleg01.{C} foot.{C} upperarm02.{C} "
    "shoulder01.{C}",
}


@pytest.mark.parametrize("family", RIGS)
def test_rigs_are_recognised(family: str) -> None:
    left, right = (
        RIGS[family].format(s=side, S=side.capitalize(), c=side[0], C=side[0].upper()).split()
        for side in ("left", "right")
    )
    bones = (*left, *right)
    joints = find_rig_joints(Rig(bones, np.arange(len(bones))[:, None], sparse.csr_array((1, len(bones)))))
    for number, joint in enumerate(("shoulder", "elbow", "wrist", "hip", "knee", "ankle")):
        assert (joints[f"{joint}_l"], joints[f"{joint}_r"]) == (number, len(left) + number)


def write_vrm(path: Path) -> None:
    """The mannequin in centimetres, holding a prop. Only the VRM table says what its bones are."""
    body = load_mannequin()
    slots = np.argsort(-body.weights, axis=1)[:, :4]
    binds = np.tile(np.eye(4), (len(body.bones), 1, 1))
    binds[:, 3, :3] = -body.heads
    arrays = [
        (body.mesh.vertices.astype("<f4"), 5126, "VEC3"),
        (body.mesh.faces.astype("<u2").ravel(), 5123, "SCALAR"),
        (slots.astype("u1"), 5121, "VEC4"),
        (np.take_along_axis(body.weights, slots, axis=1).astype("<f4"), 5126, "VEC4"),
        (binds.astype("<f4"), 5126, "MAT4"),
    ]
    count = len(body.bones)
    roles = {"upperarm": "UpperArm", "lowerarm": "LowerArm", "hand": "Hand"}
    roles |= {"thigh": "UpperLeg", "calf": "LowerLeg", "foot": "Foot"}
    human = {
        side + role: {"node": body.bones.index(f"{bone}_{side[0]}")}
        for bone, role in roles.items()
        for side in ("left", "right")
    }
    primitive = {"attributes": {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}, "indices": 1}
    tree: dict[str, Any] = {
        "buffers": [{"uri": "data:;base64," + base64.b64encode(a.tobytes()).decode()} for a, _, _ in arrays],
        "bufferViews": [{"buffer": index} for index in range(len(arrays))],
        "accessors": [
            {"bufferView": index, "count": len(values), "componentType": kind, "type": shape}
            for index, (values, kind, shape) in enumerate(arrays)
        ],
        "meshes": [{"primitives": [primitive]}],
        "skins": [{"joints": list(range(count)), "inverseBindMatrices": 4}],
        "nodes": [
            *({"translation": head.tolist()} for head in body.heads),
            {"mesh": 0, "skin": 0},
            {"mesh": 0, "translation": [1, 0, 0]},
            {"scale": [100, 100, 100], "children": list(range(count + 2))},
        ],
        "scenes": [{"nodes": [count + 2]}],
        "extensions": {"VRMC_vrm": {"humanoid": {"humanBones": human}}},
    }
    path.write_text(json.dumps(tree))


def test_vrm_file_gives_its_skin_and_joints_without_its_props(tmp_path: Path) -> None:
    write_vrm(tmp_path / "body.vrm")
    character = read_character(tmp_path / "body.vrm")
    assert character.rig and np.allclose(
        character.mesh.vertices, 100 * load_mannequin().mesh.vertices, atol=1e-3
    )
    joints = find_rig_joints(character.rig)
    assert all(np.allclose(joints[name], 100 * place) for name, place in get_mannequin_joints().items())


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_fit_writes_a_garment_with_uvs_in_the_frame_of_the_body(tmp_path: Path, suffix: str) -> None:
    body, plain, worn = tmp_path / "body.vrm", tmp_path / f"plain{suffix}", tmp_path / f"worn{suffix}"
    write_vrm(body)
    shirt = create_garment("shirt")
    write_garment(GarmentAsset(shirt, np.zeros(len(shirt.vertices))), plain)
    fit(plain, body, worn)
    mesh = read_welded_mesh(worn)
    assert (
        len(find_boundary_loops(mesh)) == 4
        and 0 < compute_skin_distances(read_character(body), mesh).min() < 2
    )
    for path in (plain, worn):
        uvs = trimesh.load_mesh(path).visual.uv
        assert uvs.min() > 0 and 0.9 < uvs.max() < 1
    with pytest.raises(SurfdError, match="exists"):
        fit(plain, body, worn)


def test_joint_file_overrides_detected_joints(tmp_path: Path) -> None:
    write_mesh(load_mannequin().mesh, tmp_path / "body.glb")
    (tmp_path / "joints.json").write_text('{"knee_l": [0.12, 0.4, 0.02]}')
    wearer = load_wearer(tmp_path / "body.glb", tmp_path / "joints.json")
    assert np.allclose(wearer.frame.to_world(wearer.measurements.joints["knee_l"]), (0.12, 0.4, 0.02))
    (tmp_path / "joints.json").write_text("[1]")
    with pytest.raises(SurfdError, match="must be JSON such as"):
        load_wearer(tmp_path / "body.glb", tmp_path / "joints.json")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("body.glb", "glTF", "may be damaged"),
        ("body.fbx", "", "export it as GLB"),
        ("body.gltf", '{"extensionsRequired": ["EXT_meshopt_compression"]}', "is compressed"),
        ("body.gltf", '{"scenes": [{"nodes": []}]}', "no triangles"),
        ("body.obj", "v 0 0 0\nv 1 0 0\n", "no faces"),
    ],
)
def test_unreadable_character_is_rejected(tmp_path: Path, name: str, text: str, reason: str) -> None:
    (tmp_path / name).write_text(text)
    with pytest.raises(SurfdError, match=reason):
        read_character(tmp_path / name)


@pytest.mark.parametrize("axes", [np.eye(3), 100 * np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])])
def test_joints_of_an_unnamed_rig_are_found_from_its_structure(axes):
    mannequin = load_mannequin()
    names = tuple(f"bone {index}" for index in range(len(mannequin.bones)))
    rig = Rig(names, mannequin.heads @ axes, sparse.csr_array(mannequin.weights))
    joints = find_structural_joints(mannequin.mesh.vertices @ axes, rig)
    for name, expected in get_mannequin_joints().items():
        assert np.allclose(joints[name], expected @ axes), name
