"""Writing of game meshes: GLB with its textures, skin and an animation, or OBJ with quads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from backend.errors import SurfdError
from backend.export.game import GameMesh, compute_tangent_frames
from backend.garment.asset import SkinWeights
from backend.garment.uvs import split_at_uv_seams
from backend.io.atomic import check_output_path, write_atomically
from backend.io.gltf_animation import Animation
from backend.io.gltf_writer import GlbWriter
from backend.io.spring_bones import Springs, add_spring_bones

GAME_SUFFIXES = (".glb", ".obj")


def write_game_mesh(
    game: GameMesh, path: Path | str, force: bool = False, animation: Animation | None = None
) -> None:
    """Write `game`. `animation` must be of the character that its garments were fitted to."""
    check_output_path(path := Path(path), GAME_SUFFIXES, force)
    if path.suffix.lower() == ".obj":
        if game.levels or game.chains:
            raise SurfdError("Levels of detail and bone chains require a .glb file.")
        _write_quad_obj(game, path)
        return
    writer = GlbWriter()
    for index, level in enumerate((game, *game.levels)):
        sources, faces, frames = compute_tangent_frames(level.mesh, level.uvs)
        uvs, shape = np.zeros((len(sources), 2)), np.hstack([level.mesh.vertices[sources], frames[:, :3]])
        uvs[faces] = level.uvs
        weights = (
            SkinWeights(*(each[sources] for each in level.weights))
            if level.weights and game.skeleton
            else None
        )
        name = f"cloth_LOD{index}" if game.levels else "cloth"
        writer.add_mesh(name, [shape], faces, [game.material], None, uvs, weights, frames[:, 3:])
    first_node = writer.add_skeleton(game.skeleton) if game.skeleton else 0
    if animation:
        source = animation.character.rig and animation.character.rig.skeleton
        if not (source and game.skeleton and source.names == game.skeleton.names[: len(source.names)]):
            raise SurfdError(
                "The animation's skeleton is not the garment's. Fit the garment to that character."
            )
        writer.animation_name = animation.name
        for node, target, times, values, interpolation in animation.channels:
            if node in source.source_nodes and target != "weights":
                writer.add_channel(
                    first_node + source.source_nodes.index(node), target, times, values, interpolation
                )
    content = writer.encode_file()
    if game.chains and game.skeleton:
        names = [game.skeleton.names[node] or "" for node in game.skeleton.joints]
        content = add_spring_bones(content, describe_springs(game, names))
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def describe_springs(game: GameMesh, bone_names: Sequence[str]) -> Springs:
    """Return the chains and capsules of `game`, on a rig whose bones have `bone_names`."""
    return Springs(
        chains=[chain.list_bone_names() for chain in game.chains],
        capsules=[
            (bone_names[bone], tuple(start), tuple(end), radius) for bone, start, end, radius in game.capsules
        ],
    )


def _write_quad_obj(game: GameMesh, path: Path) -> None:
    _, uvs, uv_faces = split_at_uv_seams(game.mesh, game.uvs)
    corners, end = np.stack([game.mesh.faces, uv_faces], axis=2) + 1, 2 * game.quad_count
    quads = np.hstack([corners[:end:2], corners[1:end:2, 2:]])
    blocks = {
        "v" + 3 * " %.8f": game.mesh.vertices,
        "vt %.6f %.6f": uvs,
        "f" + 4 * " %d/%d": quads,
        "f" + 3 * " %d/%d": corners[end:],
    }
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(
            "".join(f"{line}\n" * len(rows) % tuple(rows.ravel().tolist()) for line, rows in blocks.items())
        )
