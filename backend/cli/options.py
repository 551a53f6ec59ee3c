"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from backend.errors import SurfdError
from backend.limits import MAX_EASE, MEASUREMENT_RANGES, MIN_EASE

OutputOption = Annotated[Path, typer.Option("--output", "-o", help="Output file.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output files.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelOption = Annotated[Path | None, typer.Option(help="Model pack directory. Default: the shipped pack.")]
DeviceOption = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:N or mps. Default: the fastest.")]
ResolutionOption = Annotated[int, typer.Option(help="Grid cells per 1.8 m at which the field is meshed.")]
EdgeLengthOption = Annotated[float, typer.Option(help="Target edge length of the mesh, in metres.")]
RawOption = Annotated[bool, typer.Option("--raw", help="Skip remeshing, validation and UVs.")]
EaseOption = Annotated[
    float, typer.Option(help=f"Extra distance from the body, in metres, from {MIN_EASE} to {MAX_EASE}.")
]
JointsOption = Annotated[Path | None, typer.Option(help="JSON file of joint positions in the body's frame.")]
BuildOption = Annotated[Literal["female", "male"] | None, typer.Option(help="Build of the mannequin.")]
MeasurementsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=METRES", help=f"One of {', '.join(MEASUREMENT_RANGES)}; may be repeated."
    ),
]


def parse_measurements(settings: list[str] | None) -> dict[str, float]:
    measurements = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        try:
            measurements[name.strip().lower().replace("-", "_")] = float(value)
        except ValueError as error:
            raise SurfdError(f"--set takes NAME=METRES, such as hem_height=0.5, got {setting!r}.") from error
    return measurements
