"""The modifiers of a garment, kept in the one order in which they work."""

import bpy

ORDER = ("ARMATURE", "CLOTH", "COLLISION", "SOLIDIFY", "SUBSURF")
DETAILS_MODIFIER = "Details"  # stays last
BAKE_MODIFIER = "Bake"  # follows the Armature and Cloth modifiers
NAMES = {"SUBSURF": "Subdivision"}


def find_modifier(obj: bpy.types.Object, kind: str) -> bpy.types.Modifier | None:
    return next((modifier for modifier in obj.modifiers if modifier.type == kind), None)


def ensure_modifier(obj: bpy.types.Object, kind: str) -> bpy.types.Modifier:
    if modifier := find_modifier(obj, kind):
        return modifier
    modifier = obj.modifiers.new(NAMES.get(kind, kind.capitalize()), kind)
    later = [
        index
        for index, other in enumerate(obj.modifiers)
        if other.type in ORDER[ORDER.index(kind) + 1 :]
        or other.name == DETAILS_MODIFIER
        or (other.name == BAKE_MODIFIER and kind in ORDER[:2])
    ]
    own = obj.modifiers.find(modifier.name)
    if later and later[0] < own:
        obj.modifiers.move(own, later[0])
    return modifier


def remove_modifier(obj: bpy.types.Object, kind: str) -> None:
    if modifier := find_modifier(obj, kind):
        obj.modifiers.remove(modifier)
