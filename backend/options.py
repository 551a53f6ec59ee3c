"""The inputs of generation. Both classes validate their values before any network is loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from PIL import Image

from backend import limits
from backend.body.landmarks import BUILDS
from backend.body.views import AZIMUTHS
from backend.errors import SurfdError
from backend.limits import check_range


@dataclass(frozen=True)
class Conditions:
    """The conditions of a sample, in any combination. With none, the sample is unconditional."""

    prompt: str = ""
    category: str | None = None
    sketch: Image.Image | None = None
    view: str | None = None  # a key of `AZIMUTHS` for a sketch over the mannequin; None for a free sketch
    photo: Image.Image | None = None
    mask: Image.Image | None = None  # non-black where `photo` shows the garment
    guidance: float = 2.0  # classifier-free guidance scale; higher values trade variety for adherence
    build: str | None = None  # "female" or "male": the mannequin to cut for, unless the prompt names one
    point: tuple[float, float] | None = None  # on the garment in `photo`: right and down, from 0 to 1
    measurements: Mapping[str, float] = field(default_factory=dict)  # of `limits.MEASUREMENT_RANGES`

    def __post_init__(self) -> None:
        check_range("guidance", self.guidance, limits.MIN_GUIDANCE, limits.MAX_GUIDANCE)
        check_range("prompt length", len(self.prompt), 0, limits.MAX_PROMPT_LENGTH, "characters")
        check_range("prompt length", len(self.prompt.split()), 0, limits.MAX_PROMPT_WORDS, "words")
        if self.view is not None and self.view not in AZIMUTHS:
            raise SurfdError(f"view must be one of {', '.join(AZIMUTHS)}, got {self.view!r}")
        if self.build not in (None, *BUILDS):
            raise SurfdError(f"build must be {' or '.join(BUILDS)}, got {self.build!r}")
        for name, value in self.measurements.items():
            if name not in limits.MEASUREMENT_RANGES:
                raise SurfdError(
                    f"There is no measurement {name!r}; choose from {', '.join(limits.MEASUREMENT_RANGES)}."
                )
            check_range(name, value, *limits.MEASUREMENT_RANGES[name], "m")
        for fraction in self.point or ():
            check_range("point", fraction, 0, 1)
        if (self.mask is not None or self.point) and self.photo is None:
            raise SurfdError(f"{'point' if self.point else 'mask'} requires a photo, got none")


@dataclass(frozen=True)
class MeshOptions:
    resolution: int = 200  # grid cells along the longest side of the model's bounds (1.8 m for garments)
    edge_length: float = 0.012  # metres
    raw: bool = False  # return the mesher's triangles without remeshing or validation

    def __post_init__(self) -> None:
        min_resolution = limits.MIN_RAW_RESOLUTION if self.raw else limits.MIN_RESOLUTION
        check_range("resolution", self.resolution, min_resolution, limits.MAX_RESOLUTION)
        check_range("edge_length", self.edge_length, limits.MIN_EDGE_LENGTH, limits.MAX_EDGE_LENGTH, "m")
