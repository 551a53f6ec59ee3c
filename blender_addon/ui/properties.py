"""What is stored in .blend files: the panel's settings on each scene, and a record on each garment.

Files keep an enum by its number, so numbers here are never changed or reused.
"""

import json
import zlib
from functools import cache
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from .. import sketch_watcher
from ..client.bundle import LIMITS
from ..scene.fabrics import FABRICS
from ..scene.queries import FORMAT, get_uid, is_garment, is_generated
from ..session import session

Items = list[tuple[str, str, str, int]]


@cache  # Blender does not copy the strings of a computed enum, so they must stay alive
def build_category_items(categories: tuple[str, ...]) -> Items:
    # Numbered by name, so that a saved choice means the same under another model pack.
    named = [(name, name.capitalize(), "", 1 + zlib.crc32(name.encode()) % 2**20) for name in categories]
    return [("ANY", "Any", "Leave it to the prompt and the sketch", 0), *named]


def get_category_items(_: object, context: bpy.types.Context | None) -> Items:
    return build_category_items(tuple(session.capabilities.categories))


def on_blend_amount_changed(settings: "Settings", context: bpy.types.Context) -> None:
    from ..workflows import generation

    if settings.blend_from and settings.blend_to:
        session.scheduler.jobs.start_when_idle(lambda: generation.blend_garments(bpy.context))


def on_blend_source_changed(settings: "Settings", context: bpy.types.Context) -> None:
    settings.blend_result = None


def on_sketch_changed(settings: "Settings", context: bpy.types.Context) -> None:
    sketch_watcher.invalidate_preview()


def on_sketch_view_changed(settings: "Settings", context: bpy.types.Context) -> None:
    from ..scene import views

    sketch_watcher.invalidate_preview()
    if settings.uses_pen and context.area and context.area.type == "VIEW_3D":
        views.face_body(context.scene, context.space_data)


def on_live_changed(_: object, context: bpy.types.Context) -> None:
    if context.window_manager.surfd_live:
        sketch_watcher.start_watching()


def on_mirror_changed(settings: "Settings", context: bpy.types.Context) -> None:
    sketch_watcher.start_watching()


def create_garment_pointer(name: str) -> Any:
    return PointerProperty(
        name=name,
        type=bpy.types.Object,
        poll=lambda _, obj: is_generated(obj),
        update=on_blend_source_changed,
    )


class Settings(bpy.types.PropertyGroup):
    version: IntProperty(description="The format of these settings, written when the file is saved")
    prompt: StringProperty(name="Prompt", description="The garment, in a few English words", maxlen=1000)
    use_photo_point: BoolProperty(name="Point", description="Pick one of several garments in the photo")
    photo_point: FloatVectorProperty(
        name="Point",
        description="On the garment: from the photo's left, and from its top",
        size=2,
        min=0,
        max=1,
        default=(0.5, 0.5),
    )
    change: StringProperty(name="Change", description="What to change, such as 'longer sleeves'", maxlen=1000)
    category: EnumProperty(name="Category", description="The kind of garment", items=get_category_items)
    seed: IntProperty(name="Seed", description="Another seed gives another garment", min=0)
    guidance: FloatProperty(
        name="Guidance",
        description="Higher follows the prompt, sketch and photo more closely, with less variety",
        default=2,
        min=0,
        max=10,
        soft_min=1,
        soft_max=5,
        step=10,
        precision=1,
    )
    edge_length: FloatProperty(
        name="Edge Length",
        description="Shorter edges fold more finely and simulate more slowly",
        unit="LENGTH",
        default=0.012,
        min=0.005,
        max=0.03,
        step=0.1,
        precision=3,
    )
    character: PointerProperty(
        name="Character",
        description="The mesh or armature that garments are fitted to, in place of the mannequin",
        type=bpy.types.Object,
        poll=lambda _, obj: obj.type in ("MESH", "ARMATURE", "EMPTY") and not is_garment(obj),
        update=on_sketch_changed,
    )
    mannequin: PointerProperty(type=bpy.types.Object)
    mannequin_build: StringProperty(default="female")
    ease: FloatProperty(
        name="Ease",
        description="Extra room round the body, for a figure as tall as the mannequin",
        unit="LENGTH",
        min=-0.02,
        max=0.05,
        step=0.5,
        precision=3,
    )
    use_layers: BoolProperty(
        name="Layers", description="Go over the visible garments that belong underneath", default=True
    )
    drape_frames: IntProperty(name="Frames", description="How long a drape falls", default=25, min=1, max=500)
    keep_drape: BoolProperty(
        name="Keep Shape",
        description="Drape in the rest pose, and make the result the rest shape",
        default=True,
    )

    wind: FloatVectorProperty(
        name="Wind",
        description="The air's velocity during a bake, in m/s for a figure as tall as the mannequin",
        subtype="XYZ",
        min=-17,
        max=17,
        options=set(),
    )

    triangles: IntProperty(
        name="Triangles",
        description="The budget of the whole outfit's game mesh",
        default=LIMITS["default_game_triangles"],
        min=LIMITS["min_game_triangles"],
        soft_max=LIMITS["max_game_triangles"],
    )
    levels: IntProperty(
        name="Levels of Detail",
        description="Each further level has half the triangles",
        default=1,
        min=1,
        max=LIMITS["max_level_count"],
    )
    bone_chains: BoolProperty(
        name="Bone Chains", description="Add bones to skirts, coats and capes, as VRM spring bones in a GLB"
    )
    paper: EnumProperty(
        name="Paper",
        description="The page size of a PDF",
        items=[("a4", "A4", "", 0), ("letter", "Letter", "", 1), ("a0", "A0", "", 2)],
    )
    seam_allowance: FloatProperty(
        name="Seam Allowance",
        description="In metres. Hems get twice as much",
        default=0.01,
        min=0,
        max=LIMITS["max_seam_allowance"],
        step=0.1,
        precision=3,
    )

    use_sketch: BoolProperty(name="From Viewport Sketch", description="Follow the source chosen under Sketch")
    sketch_source: EnumProperty(
        name="Source",
        items=[
            ("ANNOTATION", "Annotation", "The scene's visible Annotation strokes", 0),
            ("GREASE_PENCIL", "Grease Pencil", "The strokes of a Grease Pencil object", 1),
            ("OBJECTS", "Selected Objects", "The outline of a rough block-out", 2),
            ("IMAGE", "Image", "A line drawing that is open in Blender", 3),
        ],
        update=on_sketch_changed,
    )
    sketch_view: EnumProperty(
        name="View",
        description="The side from which the sketch shows the garment",
        items=[
            ("front", "Front", "", 0),
            ("three-quarter", "Three-Quarter", "Between the front and the figure's left", 1),
            ("side", "Side", "From the figure's left", 2),
            ("back", "Back", "", 3),
        ],
        update=on_sketch_view_changed,
    )
    on_body: BoolProperty(
        name="On Body",
        description="Take length and width from where the lines lie on the figure. Off, only shape counts",
        default=True,
        update=on_sketch_changed,
    )
    mirror: BoolProperty(
        name="Mirror", description="Draw one half of a front or back view", update=on_mirror_changed
    )
    pencil: PointerProperty(
        name="Object", type=bpy.types.Object, poll=lambda _, obj: obj.type == "GREASEPENCIL"
    )
    image: PointerProperty(name="Image", type=bpy.types.Image, update=on_sketch_changed)
    image_on_body: BoolProperty(
        name="On Body",
        description="The image is a square, 2 m high from the floor and centred on the figure",
        update=on_sketch_changed,
    )
    live_garment: PointerProperty(type=bpy.types.Object)

    use_photo: BoolProperty(name="From Photo", description="Follow a photo of a garment. Live mode does not")
    photo: PointerProperty(name="Photo", type=bpy.types.Image)
    mask: PointerProperty(name="Mask", description="Light where the garment is", type=bpy.types.Image)

    artwork: PointerProperty(
        name="Artwork", description="An image to print on the cloth", type=bpy.types.Image
    )
    artwork_placement: EnumProperty(
        name="Placement",
        items=[
            ("repeat", "Repeat", "Cover the cloth", 0),
            ("chest", "Chest", "Print it once, on the front", 1),
        ],
    )
    artwork_size: FloatProperty(
        name="Size",
        description="The image's width, for a figure as tall as the mannequin",
        unit="LENGTH",
        default=0.2,
        min=LIMITS["min_artwork_size"],
        max=LIMITS["max_artwork_size"],
    )
    artwork_rotation: FloatProperty(name="Rotation", subtype="ANGLE")

    count: IntProperty(name="Count", description="Variations in a batch", default=4, min=1, max=16)
    strength: FloatProperty(
        name="Change",
        description="How far More Like This strays from the garment",
        subtype="FACTOR",
        default=0.5,
        min=0,
        max=1,
    )
    blend_from: create_garment_pointer("From")
    blend_to: create_garment_pointer("To")
    blend_amount: FloatProperty(
        name="Amount",
        description="0 is the first garment and 1 the second",
        subtype="FACTOR",
        default=0.5,
        min=0,
        max=1,
        update=on_blend_amount_changed,
    )
    blend_result: PointerProperty(type=bpy.types.Object)

    @property
    def uses_pen(self) -> bool:
        return self.sketch_source in ("ANNOTATION", "GREASE_PENCIL")


def set_preset(record: "Record", number: int) -> None:
    from ..scene import garment
    from ..workflows import styling

    garment.set_fabric(bpy.context.scene, record.id_data, list(FABRICS)[number])
    uid = get_uid(record.id_data)
    session.scheduler.jobs.start_when_idle(lambda: styling.update_fabric(uid))


def create_modifier_toggle(name: str, description: str, kind: str) -> Any:
    """Return a property that toggles the modifier `kind`, and adds it on first use."""

    def is_on(record: "Record") -> bool:
        return any(modifier.type == kind and modifier.show_viewport for modifier in record.id_data.modifiers)

    def set_enabled(record: "Record", on: bool) -> None:
        from ..scene import garment

        garment.toggle_modifier(bpy.context.scene, record.id_data, kind, on)

    return BoolProperty(name=name, description=description, get=is_on, set=set_enabled, options=set())


def read_measurements(record: "Record") -> dict[str, float]:
    measurements: dict[str, float] = json.loads(record.measurements or "{}")
    return measurements | session.slider_targets.get(get_uid(record.id_data), {})


def create_measurement_slider(name: str) -> Any:
    def set_measurement(record: "Record", value: float) -> None:
        from ..workflows import editing

        uid = get_uid(record.id_data)
        session.slider_targets.setdefault(uid, {})[name] = min(max(value, low), high)
        session.scheduler.jobs.start_when_idle(lambda: editing.apply_sliders(uid))

    low, high = LIMITS["measurement_ranges"][name]
    return FloatProperty(
        name=name.replace("_", " ").title(),
        description="In metres on the mannequin. Changing it keeps the rest of the garment",
        min=low,
        max=high,
        step=1,
        get=lambda record: read_measurements(record).get(name, low),
        set=set_measurement,
        options=set(),
    )


class Record(bpy.types.PropertyGroup):
    version: IntProperty(description="The format of this record; 0 on an object that is no garment")
    prompt: StringProperty()
    category: StringProperty(description="The category asked for, if any")
    seed: IntProperty()
    sketch: StringProperty(description="The sketch that was sent, as a PNG file in base64")
    sketch_view: StringProperty(description="Empty for a free sketch")
    photo: StringProperty(description="Likewise")
    mask: StringProperty(description="Likewise")
    guidance: FloatProperty()
    edge_length: FloatProperty()
    colour: StringProperty(description="sRGB as #rrggbb, if the prompt names a colour")
    fabric: StringProperty(description="If the prompt names one")
    chose_fabric: BoolProperty(description="Chosen by hand, it stays until a new prompt names another")
    ease: FloatProperty()
    detail_overrides: StringProperty(description="JSON object of the details that were switched on or off")
    detail_names: StringProperty(description="The details that it has, separated by spaces")
    artwork: StringProperty(description="The printed image, as a PNG file in base64")
    artwork_placement: StringProperty(default="repeat")
    artwork_size: FloatProperty(default=0.2)
    artwork_rotation: FloatProperty()
    understood: StringProperty(description="What the backend read in the prompt")
    ignored: StringProperty(description="The prompt's phrases that it did not understand")
    fitted: BoolProperty(description="Whether it is fitted to its parent")
    measurements: StringProperty(description="JSON object of the measurements that the model read, in metres")
    hem_height: create_measurement_slider("hem_height")
    sleeve_length: create_measurement_slider("sleeve_length")
    neckline_depth: create_measurement_slider("neckline_depth")
    waist_height: create_measurement_slider("waist_height")
    body_ease: create_measurement_slider("ease")
    photo_point: StringProperty(description="JSON array of the point that picked it in the photo")
    is_tucked: BoolProperty(description="Whether it is a top that is worn inside a skirt or trousers")
    is_draped: BoolProperty(description="Whether the mesh holds a kept drape, which a refit would discard")
    unit: FloatProperty(description="The length in its mesh of one of the mannequin's metres", default=1)
    uv_size: FloatProperty(description="The length in its mesh of the UV square's side")
    preset: EnumProperty(
        name="Fabric",
        description="Sets the cloth physics, and the material unless it is your own",
        items=[(name, name.capitalize(), "", number) for number, name in enumerate(FABRICS)],
        get=lambda record: list(FABRICS).index(record.fabric) if record.fabric in FABRICS else 0,
        set=set_preset,
        options=set(),
    )
    use_cloth: create_modifier_toggle(
        "Cloth", "Simulate. Off, the garment only follows the rig, ready for export", "CLOTH"
    )
    use_solidify: create_modifier_toggle("Solidify", "Give the cloth a thickness", "SOLIDIFY")
    use_subdivision: create_modifier_toggle("Subdivide", "Smooth the simulated cloth", "SUBSURF")
    latent: StringProperty(description="Little-endian 32-bit floats, in base64")
    model_id: StringProperty()
    title: StringProperty(description="The name given to the object, which follows the mesh until renamed")
    fingerprint: StringProperty(description="A checksum of the mesh as it was made")


def create_argument(name: str) -> Any:
    """Return an operator property with the type and limits of the setting of that name."""
    setting = Settings.__annotations__[name]
    keywords = {key: value for key, value in setting.keywords.items() if key not in ("update", "attr")}
    return setting.function(**keywords, options={"SKIP_SAVE"})


@bpy.app.handlers.persistent
def store_format_version(*_: object) -> None:
    for scene in bpy.data.scenes:
        if scene.is_editable and scene.is_property_set("surfd"):
            scene.surfd.version = max(scene.surfd.version, FORMAT)


def register_properties() -> None:
    bpy.app.handlers.save_pre.append(store_format_version)
    bpy.types.Scene.surfd = PointerProperty(type=Settings)
    bpy.types.Object.surfd = PointerProperty(type=Record)
    # Not on the scene: opening a file must never start the backend.
    bpy.types.WindowManager.surfd_live = BoolProperty(
        name="Live", description="Update the garment after each stroke", update=on_live_changed
    )


def unregister_properties() -> None:
    bpy.app.handlers.save_pre.remove(store_format_version)
    del bpy.types.Scene.surfd, bpy.types.Object.surfd, bpy.types.WindowManager.surfd_live


CLASSES = (Settings, Record)
