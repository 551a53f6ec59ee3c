"""The recipe, which determines everything that a training run produces."""

import tomllib
from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from backend.errors import SurfdError
from backend.networks.config import (
    AutoencoderSettings,
    DenoiserSettings,
    FilmDecoderSettings,
    Settings,
    create_optional_field,
)

RECIPE_DIRECTORY = Path(__file__).with_name("recipes")


class Data(Settings):
    source: Literal["wardrobe", "objects", "folder"]  # --data replaces the first two
    seed: NonNegativeInt = 0
    shapes: NonNegativeInt = 0  # to generate or, when fine-tuning, to replay
    held_out: NonNegativeInt = 0  # shapes that are used only for evaluation
    validation: NonNegativeInt = create_optional_field(0)  # further shapes, for the validation loss
    queries: PositiveInt  # labelled points per shape
    sampling: Literal["cloth", "paper"] = "cloth"
    captions: PositiveInt


class Schedule(Settings):
    steps: PositiveInt
    batch_size: PositiveInt = Field(
        validation_alias="batch", serialization_alias="batch"
    )  # over all processes
    # Queries, or noise levels, per shape.
    samples_per_shape: PositiveInt = Field(validation_alias="each", serialization_alias="each")
    learning_rate: PositiveFloat = Field(validation_alias="rate", serialization_alias="rate")
    optimiser: Literal["soap", "adam"] = "soap"
    latent_noise: NonNegativeFloat = 0
    preconditioner_size: PositiveInt = create_optional_field(300)  # SOAP leaves larger dimensions to Adam


class Curriculum(Settings):
    shapes: PositiveInt  # at the start, and added at each admission
    steps: PositiveInt  # between admissions


class AutoencoderSchedule(Schedule):
    plain_loss: Literal["bce", "l1", "l2"] = "bce"
    gradient_weight: NonNegativeFloat = 0  # for a plain field
    curriculum: Curriculum | None = None


class Panels(Settings):
    shapes: PositiveInt  # the first garments of the wardrobe
    network: FilmDecoderSettings
    schedule: Schedule


class Recipe(Settings):
    data: Data
    autoencoder: AutoencoderSettings | None = None  # omitted, like the denoiser, when fine-tuning
    denoiser: DenoiserSettings | None = None
    autoencoder_schedule: AutoencoderSchedule
    denoiser_schedule: Schedule
    panels: Panels | None = None  # trained only if every shape is from the wardrobe
    first_stage: str | None = (
        None  # a recipe of the same networks, whose trained weights this one starts from
    )
    half_precision: bool = create_optional_field(False)  # of the stored weights


def get_recipe_path(name: str) -> Path:
    built_in = {path.stem: path for path in sorted(RECIPE_DIRECTORY.glob("*.toml"))}
    if name not in built_in and not Path(name).is_file():
        raise SurfdError(f"There is no recipe {name!r}; give a TOML file, or one of {', '.join(built_in)}.")
    return built_in.get(name, Path(name))


def load_recipe(path: Path) -> Recipe:
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise SurfdError(f"The recipe {path} is not valid: {location}: {first_error['msg']}.") from error
    except ValueError as error:
        raise SurfdError(f"The recipe {path} is not TOML: {error}.") from error
