"""Layer order and collision collections of the garments on one character."""

import bpy

from ..client.bundle import CONSTANTS
from ..errors import AddonError
from . import body, cloth, modifiers
from .queries import get_if_in_scene, is_garment

COLLIDERS = "Surf-D Colliders"
_SOURCE_PROPERTY = "surfd_collider_of"


def get_layer(kind: str, is_tucked: bool) -> float:
    return float(
        CONSTANTS["tucked_layer"]
        if is_tucked
        else CONSTANTS["layers"].get(kind.lower(), CONSTANTS["default_layer"])
    )


def get_object_layer(obj: bpy.types.Object) -> float:
    return get_layer(obj.surfd.title, obj.surfd.is_tucked)


def is_on_body(obj: bpy.types.Object) -> bool:
    """Return whether the garment `obj` is fitted to its parent, or lies unmoved on the mannequin."""
    is_on_mannequin = any(obj.parent and obj.parent == scene.surfd.mannequin for scene in obj.users_scene)
    return obj.surfd.fitted or (is_on_mannequin and obj.matrix_basis.is_identity)


def list_worn_garments(scene: bpy.types.Scene, character: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the visible garments on the character, innermost first."""
    holder = body.get_garment_parent(character)
    worn = [
        obj for obj in holder.children if is_garment(obj) and is_on_body(obj) and get_if_in_scene(scene, obj)
    ]
    return sorted(filter(body.is_visible, worn), key=get_object_layer)


def list_current_outfit(context: bpy.types.Context) -> list[bpy.types.Object]:
    """Return the garments on the active garment's wearer, or else on the scene's body."""
    active = context.view_layer.objects.active
    wearer = active.parent if is_garment(active) and is_on_body(active) else body.find_body(context.scene)
    return list_worn_garments(context.scene, wearer) if wearer else []


def require_current_outfit(context: bpy.types.Context) -> list[bpy.types.Object]:
    if not (garments := list_current_outfit(context)):
        raise AddonError("The character wears no garment. Generate one, or press Fit.")
    return garments


def list_inner_garments(
    scene: bpy.types.Scene, character: bpy.types.Object, layer: float
) -> list[bpy.types.Object]:
    if not scene.surfd.use_layers:
        return []
    return [obj for obj in list_worn_garments(scene, character) if get_object_layer(obj) < layer]


def list_outer_garments(
    scene: bpy.types.Scene, character: bpy.types.Object, layer: float
) -> list[bpy.types.Object]:
    if not scene.surfd.use_layers:
        return []
    return [obj for obj in list_worn_garments(scene, character) if get_object_layer(obj) > layer]


def list_scenery(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """Return the objects with collision, other than garments and the skin of any character."""
    wearers = {obj.parent for obj in scene.objects if is_garment(obj) and obj.parent}
    skin = {scene.surfd.mannequin, *(part for wearer in wearers for part in body.list_skin_meshes(wearer))}
    return [
        obj
        for obj in scene.objects
        if modifiers.find_modifier(obj, "COLLISION")
        and not (is_garment(obj) or obj in skin or body.HELPER_PROPERTY in obj)
    ]


def ensure_skin_colliders(scene: bpy.types.Scene, wearer: bpy.types.Object) -> list[bpy.types.Object]:
    """Return the skin's meshes. A linked or overridden one is copied, to save collision settings."""
    colliders = []
    for part in body.list_skin_meshes(wearer):
        copies = (obj for obj in scene.objects if obj.get(_SOURCE_PROPERTY) == part)
        if part.is_editable and not part.override_library:
            colliders.append(part)
        elif copy := next(copies, None):
            colliders.append(copy)
        else:
            colliders.append(copy := part.copy().make_local())
            copy.name, copy.hide_render = f"{part.name} Collider", True
            copy[_SOURCE_PROPERTY], copy[body.HELPER_PROPERTY] = part, True
            modifiers.remove_modifier(copy, "COLLISION")
            _ensure_collider_collection(scene).objects.link(copy)
    return colliders


def set_colliders(scene: bpy.types.Scene, obj: bpy.types.Object, scale: float) -> None:
    """Make `obj` collide with the skin, inner layers and scenery. Mutual collision is a dependency cycle."""
    below = ensure_skin_colliders(scene, obj.parent) + list_inner_garments(
        scene, obj.parent, get_object_layer(obj)
    )
    for part in below:
        cloth.make_collider(part, scale)
        # Cloth without a collection of its own would collide with `obj` in turn.
        if is_garment(part) and (inner := cloth.find_cloth(part)) and not inner.collision_settings.collection:
            set_colliders(scene, part, scale)
    if modifier := cloth.find_cloth(obj):
        settings = modifier.collision_settings
        # A duplicate of a garment refers to the original's collection.
        is_shared = any(
            other != obj
            and (own := cloth.find_cloth(other))
            and own.collision_settings.collection == settings.collection
            for other in scene.objects
        )
        if (
            settings.collection is None
            or is_shared
            or settings.collection.name not in _ensure_collider_collection(scene).children
        ):
            settings.collection = bpy.data.collections.new(f"{obj.name} Colliders")
            _ensure_collider_collection(scene).children.link(settings.collection)
            _ensure_collider_collection(scene)  # excludes the new child too
        members = settings.collection.objects
        for other in [other for other in members if is_garment(other)]:
            members.unlink(other)
        for other in {*below, *list_scenery(scene)} - {*members}:
            members.link(other)


def _ensure_collider_collection(scene: bpy.types.Scene) -> bpy.types.Collection:
    collection = next(
        (child for child in scene.collection.children if child.name.startswith(COLLIDERS)), None
    )
    if collection is None:
        collection = bpy.data.collections.new(COLLIDERS)
        scene.collection.children.link(collection)
    # Excluded collections do not affect visibility, and linked ones drop deleted objects.
    for view_layer in scene.view_layers:
        view_layer.layer_collection.children[collection.name].exclude = True
    return collection
