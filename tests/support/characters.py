"""The mannequin in other builds, poses and frames, as characters to dress."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from backend.body.character import Character, Rig
from backend.body.mannequin import load_mannequin
from backend.geometry.laplacian import LaplacianSmoother
from backend.geometry.mesh import Mesh
from backend.geometry.topology import compute_vertex_normals

Move = Callable[[np.ndarray], np.ndarray]


def create_mannequin_character() -> Character:
    body = load_mannequin()
    return Character(body.mesh, Rig(body.bones, body.heads, sparse.csr_array(body.weights)))


def transform_character(character: Character, move: Move, bone: str | None = None) -> Character:
    """The whole mannequin moved, or the limb from one bone on."""
    rig = character.rig
    assert rig is not None
    limb = np.array([bone in (None, name) for name in rig.bones])
    for child, parent in enumerate(load_mannequin().parents):
        limb[child] |= parent >= 0 and limb[parent]
    vertices, faces = character.mesh
    shares = (rig.weights @ limb.astype(float))[:, None] if bone else 1.0
    heads = np.where(limb[:, None], move(rig.heads), rig.heads)
    return Character(
        Mesh(vertices + shares * (move(vertices) - vertices), faces), Rig(rig.bones, heads, rig.weights)
    )


def rotate_bone(character: Character, bone: str, degrees: tuple[float, float, float]) -> Character:
    """Both sides' bone, turned by a rotation vector that is given for the left."""
    for side, mirror in (("l", (1, 1, 1)), ("r", (1, -1, -1))):
        turn = Rotation.from_rotvec(np.multiply(degrees, mirror), degrees=True).as_matrix()
        character = _about(character, f"{bone}_{side}", turn)
    return character


def inflate_character(character: Character, trunk: float, limbs: float) -> Character:
    """With flesh added, in metres."""
    rig, (vertices, faces) = character.rig, character.mesh
    assert rig is not None
    flesh = {"spine": trunk, "pelvis": trunk, "thigh": limbs, "calf": limbs, "upperarm": limbs}
    depths = rig.weights @ np.array([flesh.get(bone.split("_")[0], limbs / 3) for bone in rig.bones])
    swelling = LaplacianSmoother(character.mesh, 0.04)(
        depths[:, None] * compute_vertex_normals(character.mesh)
    )
    return Character(Mesh(vertices + swelling, faces), rig)


def create_child_character() -> Character:
    def shrink(points: np.ndarray) -> np.ndarray:
        heights = np.interp(points[:, 1], (0, 0.92, 1.72), (0, 0.52, 1.08))
        return np.column_stack([0.68 * points[:, 0], heights, 0.72 * points[:, 2]])

    return _about(transform_character(create_mannequin_character(), shrink), "head", 1.35 * np.eye(3))


def create_test_characters() -> dict[str, Character]:
    body = create_mannequin_character()
    t_pose = rotate_bone(body, "upperarm", (0, 0, 45))
    askew = 100 * Rotation.from_euler("xz", (90, 130), degrees=True).as_matrix()
    return {
        "slim": inflate_character(body, -0.012, -0.008),
        "heavy": inflate_character(rotate_bone(body, "thigh", (0, 0, 3)), 0.06, 0.018),
        "child": create_child_character(),
        "t-pose": t_pose,
        "arms low": rotate_bone(rotate_bone(body, "upperarm", (0, 0, -17)), "lowerarm", (-30, 0, 0)),
        "wide stance": rotate_bone(body, "thigh", (0, 0, 9)),
        "unrigged, askew, cm": Character(
            transform_character(t_pose, lambda points: points @ askew.T + 250).mesh
        ),
    }


def _about(character: Character, bone: str, matrix: np.ndarray) -> Character:
    assert character.rig is not None
    pivot = character.rig.heads[character.rig.bones.index(bone)]
    return transform_character(character, lambda points: (points - pivot) @ matrix.T + pivot, bone)
