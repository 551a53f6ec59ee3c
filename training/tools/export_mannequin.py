"""Rebuild the mannequin assets from the `anny` body model (MakeHuman data, CC0).

pip install anny && python -m training.tools.export_mannequin female|male
"""

import sys

import anny
import igl
import numpy as np
import trimesh
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from backend.body.landmarks import FEMALE, MALE, MANNEQUIN_HEIGHT
from backend.body.mannequin import MANNEQUIN_PATHS, load_mannequin
from backend.geometry.mesh import smoothstep

FACE_COUNT = 15000
ARM = (1.0, -1.0, 0.03)
LEG = (0.05, -1.0, 0.0)
# Each bone, the joint at its far end, and where it should point on the left side.
POSE = [("upperarm", "lowerarm", ARM), ("lowerarm", "hand", ARM), ("thigh", "foot", LEG)]


PHENOTYPES = {FEMALE: {"gender": 0.8, "age": 0.8}, MALE: {"gender": 0.0, "age": 0.8, "muscle": 0.55}}
# The male's heights are warped so that these joints are level with the female's, and one set of landmarks
# fits both.
LEVELLED_BONES = ("foot_l", "calf_l", "thigh_l", "upperarm_l", "neck_01")
# His chin is raised and his neck moved back, in metres, so that one collar fits both.
CHIN_WARP = ((0, 1.46, 1.49, MANNEQUIN_HEIGHT), (0, 1.46, 1.515, MANNEQUIN_HEIGHT))
NECK_SHIFT = 0.015


def export_mannequin(build: str) -> None:
    model = anny.Anny(rig="game_engine", skinning_method="lbs")
    rest = model(phenotype_kwargs=PHENOTYPES[build])
    bones, parents = list(model.bone_labels), np.array(model.bone_parents)
    y_up = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    vertices, heads = (rest[key][0].numpy() @ y_up for key in ("rest_vertices", "rest_bone_heads"))
    weights = np.zeros((len(vertices), len(bones)))
    rows = np.arange(len(vertices))[:, None]
    np.add.at(weights, (rows, model.vertex_bone_indices.numpy()), model.vertex_bone_weights.numpy())

    # The other components are the eyes and the tongue.
    whole = trimesh.Trimesh(vertices, model.get_triangular_faces().numpy(), process=False)
    skin = max(whole.split(), key=lambda component: len(component.faces))
    weights = weights[KDTree(vertices).query(skin.vertices)[1]]
    faces = np.array(skin.faces)
    vertices = _erase_features(np.array(skin.vertices), faces, heads[bones.index("head")])
    _apply_pose(vertices, heads, weights, bones, parents)

    origin = np.array([0, vertices[:, 1].min(), heads[bones.index("thigh_l"), 2]])
    scale = MANNEQUIN_HEIGHT / np.ptp(vertices[:, 1])
    vertices, heads = (vertices - origin) * scale, (heads - origin) * scale
    if build == MALE:
        levelled = [bones.index(bone) for bone in LEVELLED_BONES]
        source, target = (
            [0, *joints[levelled, 1], MANNEQUIN_HEIGHT] for joints in (heads, load_mannequin().heads)
        )
        for points in (vertices, heads):
            points[:, 1] = np.interp(np.interp(points[:, 1], source, target), *CHIN_WARP)
            points[:, 2] -= NECK_SHIFT * smoothstep((points[:, 1] - 1.38) / 0.1)
    vertices, faces, _, kept = igl.qslim(vertices, faces, FACE_COUNT, True)
    np.savez_compressed(
        MANNEQUIN_PATHS[build],
        vertices=vertices.astype(np.float32),
        faces=faces.astype(np.uint16),
        bones=np.array(bones),
        parents=parents,
        heads=heads,
        weights=weights[kept].astype(np.float16),
    )


def _erase_features(vertices: np.ndarray, faces: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Return `vertices` with the face, ears, nipples and navel replaced by smooth patches."""
    mirrored = np.column_stack([np.abs(vertices[:, 0]), vertices[:, 1:]])

    def find_frontmost_point(x: float, low: float, high: float) -> np.ndarray:
        near = mirrored[
            (np.abs(mirrored[:, 0] - x) < 0.04) & (low < mirrored[:, 1]) & (mirrored[:, 1] < high)
        ]
        return near[near[:, 2].argmax()]

    def select_ellipsoid(centre: np.ndarray, *radii: float) -> np.ndarray:
        return np.linalg.norm((mirrored - centre) / radii, axis=1) < 1

    skull = mirrored[mirrored[:, 1] > head[1]]
    features = (
        select_ellipsoid(head + (0, 0.0, 0.095), 0.062, 0.078, 0.08)
        | select_ellipsoid(skull[skull[:, 0].argmax()] - (0, 0.012, -0.008), 0.03, 0.045, 0.035)
        | select_ellipsoid(find_frontmost_point(0.09, 0.4, 0.6), 0.03)
        | select_ellipsoid(find_frontmost_point(0, 0.2, 0.3), 0.03, 0.06, 0.03)
    )
    adjacency = igl.adjacency_matrix(faces).astype(float)
    # Anything that a feature cuts off, such as the back of the mouth, is replaced too.
    outside = np.flatnonzero(~features)
    components = sparse.csgraph.connected_components(adjacency[outside][:, outside])[1]
    features[outside[components != np.bincount(components).argmax()]] = True
    uniform = adjacency - sparse.diags(np.asarray(adjacency.sum(axis=1)).ravel())
    # A membrane flattens the cavities without folding; a thin plate then smooths the patch.
    vertices = _minimize_energy(-uniform, vertices, features)
    laplacian = igl.cotmatrix(vertices, faces)
    per_area = sparse.diags(1 / igl.massmatrix(vertices, faces).diagonal())
    return _minimize_energy(laplacian @ per_area @ laplacian, vertices, features)


def _minimize_energy(energy: sparse.spmatrix, vertices: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    rows = energy.tocsr()[is_free]
    solved = vertices.copy()
    solved[is_free] = sparse.linalg.spsolve(rows[:, is_free].tocsc(), -rows[:, ~is_free] @ vertices[~is_free])
    return solved


def _apply_pose(
    vertices: np.ndarray, heads: np.ndarray, weights: np.ndarray, bones: list[str], parents: np.ndarray
) -> None:
    for side, sign in (("l", 1), ("r", -1)):
        for name, tip, direction in POSE:
            bone = bones.index(f"{name}_{side}")
            limb = [bone]
            for child, parent in enumerate(parents):
                if parent in limb:
                    limb.append(child)
            pivot = heads[bone].copy()
            target = np.multiply(direction, (sign, 1, 1))
            rotation = Rotation.align_vectors(target, heads[bones.index(f"{tip}_{side}")] - pivot)[0]
            heads[limb] = rotation.apply(heads[limb] - pivot) + pivot
            fraction = weights[:, limb].sum(axis=1, keepdims=True)
            vertices[:] = (
                Rotation.from_rotvec(fraction * rotation.as_rotvec()).apply(vertices - pivot) + pivot
            )


if __name__ == "__main__":
    export_mannequin(sys.argv[1])
