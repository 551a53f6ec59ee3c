"""The architectures and sizes of the networks, as a recipe specifies them and a model pack stores them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from backend.body.views import AZIMUTHS

CLIP_MODEL, CLIP_WEIGHTS = "ViT-B-32-quickgelu", "openai"
TEXT_WIDTH = 512

FRAMINGS = (None, *AZIMUTHS)  # None is a free sketch; the others are views of the mannequin
RASTER_SIZE = 64

Corner = tuple[float, float, float]


class Settings(BaseModel):
    """A frozen record whose aliases are its stored names."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True)

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        # Training runs name their directories by a hash of this representation, so it uses the stored names.
        return [
            (field.serialization_alias or name, getattr(self, name))
            for name, field in type(self).model_fields.items()
            if not (field.exclude_if and field.exclude_if(getattr(self, name)))
        ]


def create_optional_field(default: Any) -> Any:
    """Return a field that is neither stored nor hashed at its `default`, so that earlier runs stay valid."""
    return Field(default, exclude_if=lambda value: value == default)


class ProbeEncoderSettings(Settings):
    kind: Literal["probes"]
    probes: PositiveInt
    components: PositiveInt
    width: PositiveInt = create_optional_field(256)


class GraphEncoderSettings(Settings):
    kind: Literal["dgcnn"]
    points: PositiveInt
    neighbours: PositiveInt
    widths: tuple[PositiveInt, ...]


class FilmDecoderSettings(Settings):
    kind: Literal["film"]
    width: PositiveInt
    blocks: PositiveInt
    octaves: PositiveInt
    plane_cell: PositiveFloat
    plane_channels: PositiveInt
    style_width: PositiveInt = create_optional_field(256)


class BatchNormDecoderSettings(Settings):
    kind: Literal["cbn"]
    width: PositiveInt
    blocks: PositiveInt
    octaves: PositiveInt


class AutoencoderSettings(Settings):
    # True for garments in metres on the mannequin, False for any shapes within `bounds`.
    is_garment_model: bool = Field(validation_alias="worn", serialization_alias="worn")
    bounds: tuple[Corner, Corner]  # minimum and maximum corner of the shapes' bounding box
    field: Literal["two-factor", "plain"]
    latent: PositiveInt
    encoder: Annotated[ProbeEncoderSettings | GraphEncoderSettings, Field(discriminator="kind")]
    decoder: Annotated[FilmDecoderSettings | BatchNormDecoderSettings, Field(discriminator="kind")]
    # Whether a head reads the wardrobe's attributes and measurements, which a flow denoiser then takes.
    descriptors: bool = create_optional_field(False)


class FlowSettings(Settings):
    kind: Literal["flow"]
    width: PositiveInt
    blocks: PositiveInt
    token_width: PositiveInt
    sketch_channels: PositiveInt


class UNetSettings(Settings):
    kind: Literal["unet"]
    width: Annotated[int, Field(gt=0, multiple_of=32)]
    conditioning: Literal["cross-attention", "additive"]
    predicts: Literal["noise", "latent"]
    sampling_steps: Annotated[int, Field(ge=1, le=1000)]


DenoiserSettings = Annotated[FlowSettings | UNetSettings, Field(discriminator="kind")]
