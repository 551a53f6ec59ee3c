"""The JSON bodies of job requests. No field names a file: images and meshes are uploaded."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from backend.limits import DEFAULT_GAME_TRIANGLES, MAX_PROMPT_LENGTH, MAX_SEED

SHA256_PATTERN = r"^[0-9a-f]{64}$"

Fraction = Annotated[float, Field(ge=0, le=1)]
Latent = Annotated[list[float], Field(min_length=1, max_length=65536)]
Build = Literal["female", "male"]
AssetHash = Annotated[str, Field(pattern=SHA256_PATTERN)]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())


class SketchUpload(Schema):
    image: Base64Bytes
    view: str | None = None


class MeshUpload(Schema):
    vertices: Base64Bytes  # little-endian float32 x, y, z
    faces: Base64Bytes  # little-endian int32, three per face


class RigUpload(Schema):
    bones: list[str]
    heads: Base64Bytes  # little-endian float32 x, y, z
    influences: Base64Bytes  # rows of int32 vertex, int32 bone and float32 weight


class CharacterUpload(MeshUpload):
    rig: RigUpload | None = None
    joints: dict[str, tuple[float, float, float]] = {}


class GarmentUpload(MeshUpload):
    """A garment as an earlier result gave it. Arrays are little-endian float32."""

    category: str = ""
    uvs: Base64Bytes | None = None  # u, v for each corner. Without them, it is an artist's own garment.
    uv_size: float = Field(1.0, gt=0)
    unit: float = Field(1.0, gt=0)
    home: Base64Bytes | None = None  # x, y, z of each vertex on the mannequin, if it has left it
    pattern: Base64Bytes | None = None  # two pattern coordinates and the slot, for each corner
    pins: Base64Bytes | None = None
    bones: Base64Bytes | None = None  # four indices into the rig's bones for each vertex, as floats
    shares: Base64Bytes | None = None  # their weights


class ArtworkUpload(Schema):
    image: Base64Bytes
    placement: Literal["repeat", "chest"] = "repeat"
    size: float = 0.2
    rotation: float = 0.0


class StyleUpload(Schema):
    """The arguments of `parse_style`."""

    prompt: str = Field("", max_length=MAX_PROMPT_LENGTH)
    seed: int = Field(0, ge=0, le=MAX_SEED)
    fabric: str | None = None
    details: dict[str, bool] = {}
    artwork: ArtworkUpload | None = None
    colour: tuple[Fraction, Fraction, Fraction] | None = None  # sRGB, if the prompt names no colour


class Request(Schema):
    def get_asset_hashes(self) -> list[str]:
        """Return the hashes of the uploaded assets that this request refers to."""
        return []


class MeshingRequest(Request):
    """A request for one garment. Omitted options take the Python API's defaults."""

    resolution: int | None = None
    edge_length: float | None = None
    raw: bool | None = None
    thumbnail: bool = False
    thumbnail_only: bool = False  # from a coarse mesh of the first draw, which is not validated
    bare: bool = False  # omit UVs, materials and details, which a `fit` job will add
    style: StyleUpload | None = None


class ConditionedRequest(MeshingRequest):
    prompt: str = ""
    category: str | None = None
    sketch: SketchUpload | None = None
    photo: Base64Bytes | None = None
    mask: Base64Bytes | None = None
    point: tuple[Fraction, Fraction] | None = None
    guidance: float | None = None
    build: Build | None = None
    measurements: dict[str, float] | None = None
    seed: int = Field(0, ge=0, le=MAX_SEED)


class LatentRequest(MeshingRequest):
    latent: Latent
    model_id: str


class CharacterRequest(Request):
    character: CharacterUpload | AssetHash

    def get_asset_hashes(self) -> list[str]:
        return [self.character] if isinstance(self.character, str) else []


class GenerateRequest(ConditionedRequest):
    kind: Literal["generate"]


class DraftRequest(ConditionedRequest):
    kind: Literal["draft"]


class VaryRequest(ConditionedRequest, LatentRequest):
    kind: Literal["vary"]
    strength: Fraction


class BlendRequest(LatentRequest):
    kind: Literal["blend"]
    other_latent: Latent
    other_model_id: str | None = None  # by default, `model_id`
    amount: Fraction


class DecodeRequest(LatentRequest):
    kind: Literal["decode"]
    category: str = ""  # replaces the category that the latent predicts


class EditRequest(LatentRequest):
    kind: Literal["edit"]
    category: str
    prompt: str = ""  # the change; `style` describes the garment before it
    measurements: dict[str, float] = {}


class PreviewRequest(Request):
    kind: Literal["preview"]
    sketch: SketchUpload


class FitRequest(CharacterRequest):
    kind: Literal["fit"]
    garment: MeshUpload
    over: list[MeshUpload] = []
    ease: float = 0.0
    drape: bool = True
    style: StyleUpload | None = None
    category: str = ""
    latent: Latent | None = None  # gives the garment its pattern, if `model_id` is the loaded model's
    model_id: str = ""


class FitOwnRequest(CharacterRequest):
    kind: Literal["fit_own"]
    garment: MeshUpload
    home: Base64Bytes | None = None  # as in `GarmentUpload`; without it, the garment is registered
    name: str = Field("", max_length=MAX_PROMPT_LENGTH)
    over: list[MeshUpload] = []
    ease: float = 0.0


class StyleRequest(Request):
    kind: Literal["style"]
    garment: GarmentUpload
    style: StyleUpload


class OutfitRequest(Request):
    kind: Literal["outfit"]
    prompt: str = Field(max_length=MAX_PROMPT_LENGTH)


class WornGarment(Schema):
    garment: GarmentUpload  # in the character's frame, in its rest pose
    style: StyleUpload = StyleUpload(prompt="", seed=0)


class GameRequest(Request):
    kind: Literal["game"]
    garments: list[WornGarment] = Field(min_length=1, max_length=16)
    triangles: int = DEFAULT_GAME_TRIANGLES
    texture_size: int = 2048
    levels: int = 1
    hide_covered: bool = False
    character: CharacterUpload | AssetHash | None = None  # with a rig, for which bone chains are added

    def get_asset_hashes(self) -> list[str]:
        return [self.character] if isinstance(self.character, str) else []


class CoverRequest(Request):
    kind: Literal["cover"]
    mesh: MeshUpload
    covers: list[MeshUpload] = Field(max_length=16)
    unit: float = Field(1.0, gt=0)


class SpringBonesRequest(Request):
    kind: Literal["spring_bones"]
    content: Base64Bytes  # a GLB file
    springs: str  # JSON from a `game` result


class PatternRequest(Request, WornGarment):
    kind: Literal["pattern"]
    format: Literal["svg", "pdf", "dxf"]
    paper: str = "a4"
    seam_allowance: float = 0.01


class SimulationRequest(Request):
    garments: list[WornGarment] = Field(min_length=1, max_length=16)
    fps: float = 24.0
    wind: tuple[float, float, float] = (0, 0, 0)
    scenery: MeshUpload | None = None


class SimulateRequest(SimulationRequest):
    kind: Literal["simulate"]
    body: Base64Bytes  # an animated GLB file
    animation: str | None = None
    frames: int | None = None


class StartSimulationRequest(SimulationRequest):
    kind: Literal["start_simulation"]
    body: MeshUpload


class AdvanceSimulationRequest(Request):
    kind: Literal["advance_simulation"]
    simulation: str
    poses: Base64Bytes  # little-endian float32 x, y, z of the simulation's `vertex_indices`, for each frame


class MeasureRequest(CharacterRequest):
    kind: Literal["measure"]


class JointsRequest(CharacterRequest):
    kind: Literal["joints"]


class ReconstructRequest(Request):
    kind: Literal["reconstruct"]
    points: Base64Bytes  # little-endian float32 x, y, z
    colours: Base64Bytes | None = None  # likewise red, green, blue for each point
    cloth: bool = False


class MannequinRequest(Request):
    kind: Literal["mannequin"]
    build: Build = "female"


class LoadRequest(Request):
    kind: Literal["load"]
    precompile: bool = False  # also compile the kernels of fitting, simulation and export


GarmentRequest = GenerateRequest | VaryRequest | BlendRequest | DecodeRequest
JobRequest = (
    GarmentRequest
    | EditRequest
    | DraftRequest
    | PreviewRequest
    | FitRequest
    | FitOwnRequest
    | StyleRequest
    | OutfitRequest
    | GameRequest
    | CoverRequest
    | SpringBonesRequest
    | PatternRequest
    | SimulateRequest
    | StartSimulationRequest
    | AdvanceSimulationRequest
    | MeasureRequest
    | JointsRequest
    | ReconstructRequest
    | MannequinRequest
    | LoadRequest
)


@dataclass(frozen=True)
class JobInput:
    """What the worker receives for one job."""

    request: JobRequest
    assets: Mapping[str, bytes]  # the content of each of `request.get_asset_hashes()`
