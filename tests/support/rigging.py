"""Runs in bpy: a rigged character from arrays, and a walk for it."""

import bpy
import numpy as np
from mathutils import Quaternion, Vector

STRIDE_FRAMES, EASING_FRAMES = 28, 24
SPEED = 0.55  # heights a second
HIP_SWING, KNEE_BEND, ARM_SWING, ELBOW_BEND, ARM_SPREAD = np.radians([20, 35, 20, 15, 25])


def create_rigged_character(stored: dict[str, np.ndarray]) -> bpy.types.Object:
    """The armature of a character that is stored like the mannequin, with Y up."""
    vertices, heads = (stored[name][:, [0, 2, 1]] * (1, -1, 1) for name in ("vertices", "heads"))
    bpy.ops.object.armature_add(enter_editmode=True)
    armature, names = bpy.context.object, stored["bones"].tolist()
    bones = armature.data.edit_bones
    bones.remove(bones[0])
    length = 0.03 * np.ptp(vertices[:, 2])
    for name, head, parent in zip(names, heads, stored["parents"], strict=True):
        bone = bones.new(name)
        bone.head, bone.tail, bone.parent = (
            head,
            head + (0, 0, length),
            bones[names[parent]] if parent >= 0 else None,
        )
    bpy.ops.object.mode_set(mode="OBJECT")
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    skin.data.from_pydata(vertices.tolist(), [], stored["faces"].tolist())
    for name, weights in zip(names, stored["weights"].T, strict=True):
        group = skin.vertex_groups.new(name=name)
        for vertex in np.flatnonzero(weights).tolist():
            group.add([vertex], float(weights[vertex]), "REPLACE")
    skin.parent = skin.modifiers.new("Armature", "ARMATURE").object = armature
    bpy.context.scene.collection.objects.link(skin)
    return armature


def joint_bones(armature: bpy.types.Object) -> dict[str, bpy.types.PoseBone]:
    """The bones that start at the add-on's joint markers."""
    bpy.ops.surfd.place_joints()
    found = {}
    for marker in [child for child in armature.children if "surfd_joint" in child]:
        place = armature.matrix_world.inverted() @ marker.location
        gaps = [
            (bone.head_local - place).length + 1e-5 * len(bone.parent_recursive)
            for bone in armature.data.bones
        ]
        found[marker["surfd_joint"]] = armature.pose.bones[armature.data.bones[int(np.argmin(gaps))].name]
        bpy.data.objects.remove(marker)
    return found


def animate_walk(armature: bpy.types.Object, frames: int, height: float) -> None:
    """From the rest pose, the arms come down and the figure sets off."""
    bones = joint_bones(armature)
    heads = {name: bone.bone.head_local for name, bone in bones.items()}
    left = (heads["hip_l"] - heads["hip_r"]).normalized()
    up = (armature.matrix_world.inverted().to_3x3() @ Vector((0, 0, 1))).normalized()
    ahead = left.cross(up)
    spread = max(ARM_SPREAD, clear_spread(armature, heads, left, up))
    for frame in range(1, frames + 1):
        share = min((frame - 1) / EASING_FRAMES, 1)
        share = share**2 * (3 - 2 * share)
        armature.location += (
            (armature.matrix_world.to_3x3() @ ahead).normalized() * share * SPEED * height / 24
        )
        armature.keyframe_insert("location", frame=frame)
        for side, sign in (("l", 1), ("r", -1)):
            phase = 2 * np.pi * frame / STRIDE_FRAMES + (sign < 0) * np.pi
            arm = heads[f"elbow_{side}"] - heads[f"shoulder_{side}"]
            lowered = Quaternion(ahead, -sign * share * (arm.angle(-up) - spread))
            turns = {
                "hip": Quaternion(left, -share * HIP_SWING * np.sin(phase)),
                "knee": Quaternion(left, share * KNEE_BEND * max(np.cos(phase), 0) ** 2),
                "shoulder": Quaternion(left, share * ARM_SWING * np.sin(phase)) @ lowered,
                "elbow": Quaternion(arm.cross(ahead), share * ELBOW_BEND),
            }
            for joint, turn in turns.items():
                bone = bones[f"{joint}_{side}"]
                rest = bone.bone.matrix_local.to_quaternion()
                bone.rotation_mode, bone.rotation_quaternion = "QUATERNION", rest.inverted() @ turn @ rest
                bone.keyframe_insert("rotation_quaternion", frame=frame)


def clear_spread(armature: bpy.types.Object, heads: dict[str, Vector], left: Vector, up: Vector) -> float:
    """The angle at which the hands pass the hips, which is wide on a stout figure."""
    skin = [obj for obj in armature.children if obj.find_armature() and not obj.surfd.version]
    hips, inverse = (heads["hip_l"] + heads["hip_r"]) / 2, armature.matrix_world.inverted()
    points = np.array([inverse @ Vector(point) - hips for point in get_evaluated_triangles(skin)[0]])
    shoulder, wrist = (heads[name] - hips for name in ("shoulder_l", "wrist_l"))
    length, sides, levels = (wrist - shoulder).length, np.abs(points @ left), points @ up
    flank = sides[(np.abs(levels) < 0.25 * length) & (sides < 0.75 * wrist.dot(left))].max()
    return float(np.arcsin(np.clip((flank - shoulder.dot(left)) / length + 0.3, 0, 1)))


def get_evaluated_triangles(objects: list[bpy.types.Object]) -> tuple[np.ndarray, np.ndarray]:
    """Their vertices in the world, after modifiers, and their triangles."""
    vertices: list[np.ndarray] = []
    faces = []
    for obj in objects:
        mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        faces.append(
            np.array([face.vertices for face in mesh.loop_triangles]) + sum(len(v) for v in vertices)
        )
        vertices.append(np.array([obj.matrix_world @ vertex.co for vertex in mesh.vertices]))
    return np.concatenate(vertices), np.concatenate(faces)
