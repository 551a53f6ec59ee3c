"""The commands that run the model: `generate`, `encode` and `blend`; and `mannequin`."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import backend
from backend.body.landmarks import FEMALE
from backend.cli.fit import UNSOUND_EXIT_STATUS, load_wearer, select_style, warn_about_faults
from backend.cli.options import (
    BuildOption,
    DeviceOption,
    EaseOption,
    EdgeLengthOption,
    ForceOption,
    JointsOption,
    JsonOption,
    MeasurementsOption,
    ModelOption,
    OutputOption,
    RawOption,
    ResolutionOption,
    parse_measurements,
)
from backend.errors import SurfdError
from backend.io.atomic import check_output_path
from backend.limits import (
    DEFAULT_GAME_TRIANGLES,
    MAX_GAME_TRIANGLES,
    MAX_GARMENT_COUNT,
    MAX_SEED,
    MIN_GAME_TRIANGLES,
    check_range,
)
from backend.materials.style import Artwork
from backend.options import Conditions, MeshOptions


def generate(
    output: OutputOption,
    prompt: Annotated[str, typer.Argument(help="English description, such as 'a red flared dress'.")] = "",
    category: Annotated[str | None, typer.Option(help="Garment category, such as dress or trousers.")] = None,
    sketch: Annotated[Path | None, typer.Option(help="Line drawing of the garment.")] = None,
    view: Annotated[
        str | None,
        typer.Option(help="View of a sketch over the mannequin: front, three-quarter, side or back."),
    ] = None,
    image: Annotated[Path | None, typer.Option(help="Photo of the garment.")] = None,
    mask: Annotated[Path | None, typer.Option(help="Image that is white where the photo shows it.")] = None,
    point: Annotated[
        tuple[float, float] | None,
        typer.Option(help="Point on the garment in the photo: right and down, 0 to 1."),
    ] = None,
    like: Annotated[Path | None, typer.Option(help="Latent file from `surfd encode` to vary.")] = None,
    strength: Annotated[float, typer.Option(help="Variation strength for --like, from 0 to 1.")] = 0.4,
    body: Annotated[Path | None, typer.Option(help="Character file to fit the garment to.")] = None,
    ease: EaseOption = 0.0,
    joints: JointsOption = None,
    build: BuildOption = None,
    settings: MeasurementsOption = None,
    guidance: Annotated[float, typer.Option(help="Classifier-free guidance scale.")] = Conditions.guidance,
    seed: Annotated[int, typer.Option(help="Seed of the first garment; each further one adds 1.")] = 0,
    count: Annotated[int, typer.Option(help="Number of garments; several get numbered files.")] = 1,
    resolution: ResolutionOption = MeshOptions.resolution,
    edge_length: EdgeLengthOption = MeshOptions.edge_length,
    raw: RawOption = False,
    details: Annotated[
        bool, typer.Option(help="Add hems, stitching, collars, fastenings and pockets to a GLB.")
    ] = True,
    texture: Annotated[Path | None, typer.Option(help="Image to print on the cloth of a GLB.")] = None,
    texture_placement: Annotated[
        Literal["repeat", "chest"], typer.Option(help="Repeat the image, or print it once.")
    ] = "repeat",
    texture_size: Annotated[float, typer.Option(help="Width of the image, in metres.")] = Artwork.size,
    texture_rotation: Annotated[float, typer.Option(help="Rotation of the image, in degrees.")] = 0.0,
    triangles: Annotated[int | None, typer.Option(help="Write a game mesh with this many triangles.")] = None,
    quads: Annotated[bool, typer.Option("--quads", help="Write a quad mesh, as GLB or OBJ.")] = False,
    model: ModelOption = None,
    device: DeviceOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Generate garments, on the mannequin or on a character, as OBJ, PLY, STL or GLB."""
    from backend.io.images import encode_artwork, read_image
    from backend.io.latents import read_latent

    check_range("count", count, 1, MAX_GARMENT_COUNT)
    conditions = Conditions(
        prompt, category, guidance=guidance, build=build, measurements=parse_measurements(settings)
    )
    is_single = category or sketch or image or like or raw
    prompts = [prompt] if is_single else backend.split_outfit(prompt)
    paths = _list_output_paths(output, count * len(prompts), force, inputs=[body])
    if is_game_mesh := quads or triangles is not None:
        triangles = DEFAULT_GAME_TRIANGLES if triangles is None else triangles
        check_range("triangles", triangles, MIN_GAME_TRIANGLES, MAX_GAME_TRIANGLES)
        if raw or output.suffix.lower() not in (".glb", ".obj"):
            raise SurfdError("--triangles and --quads require a .glb or .obj output, without --raw.")
    if texture and output.suffix.lower() != ".glb":
        raise SurfdError(f"--texture requires a .glb output, got {output.suffix}.")
    artwork = (
        Artwork(encode_artwork(texture), texture_placement, texture_size, texture_rotation)
        if texture
        else None
    )
    check_range("seed", seed, 0, MAX_SEED - count + 1)
    check_range("strength", strength, 0, 1)
    if view and not sketch:
        raise SurfdError("--view requires --sketch.")
    if body and raw:
        raise SurfdError("--body cannot be combined with --raw, because fitting requires a validated mesh.")
    if not body and (ease or joints):
        raise SurfdError("--ease and --joints require --body.")
    sketch_image, photo, mask_image = (read_image(path) if path else None for path in (sketch, image, mask))
    conditions = replace(
        conditions, sketch=sketch_image, view=view, photo=photo, mask=mask_image, point=point
    )
    options = MeshOptions(resolution, edge_length, raw)

    wearer = load_wearer(body, joints) if body else None
    conditions = replace(conditions, build=build or (wearer.build if wearer and not like else None))
    generator = backend.Generator(model, device)
    if wearer and not generator.makes_garments:
        raise SurfdError(f"--body requires a model of garments, but {model} generates other shapes.")
    base_latent = read_latent(like, generator.model_ids) if like else None

    def generate_garment(text: str, garment_seed: int) -> "backend.GarmentAsset":
        if base_latent is None:
            garment = generator.generate(replace(conditions, prompt=text), garment_seed, options)
        else:
            garment = generator.vary(base_latent, strength, conditions, garment_seed, options)
        if artwork and garment.style:
            garment = replace(garment, style=replace(garment.style, artwork=artwork))
        return select_style(garment, output, details)

    reports: list[dict[str, Any]] = []
    for garment_seed in range(seed, seed + count):
        start_time = time.perf_counter()
        outfit = [generate_garment(text, garment_seed) for text in prompts]
        if wearer or is_game_mesh or len(outfit) > 1 or output.suffix.lower() == ".glb":
            outfit = backend.complete_outfit(outfit, wearer, ease)
        for garment, path in zip(outfit, paths[len(reports) :], strict=False):
            if triangles:
                game = backend.build_game_mesh([garment], triangles)
                backend.write_game_mesh(game, path, force)
                garment = replace(garment, mesh=game.mesh)
            else:
                backend.write_garment(garment, path, force)
            warn_about_faults(garment, path)
            seconds = time.perf_counter() - start_time
            reports.append({"path": str(path), "seed": garment_seed, "seconds": seconds, **garment.to_dict()})
            if not as_json:
                print(
                    f"{path}: {garment.category}, {len(garment.mesh.faces):,} triangles, seed {garment_seed}"
                )
                print_reading(garment)
    if as_json:
        print(json.dumps({"garments": reports}))
    if any(report["faults"] for report in reports):
        raise typer.Exit(UNSOUND_EXIT_STATUS)


def print_reading(garment: "backend.GarmentAsset") -> None:
    if garment.understood:
        print("  understood:", "; ".join(f"{name} {value}" for name, value in garment.understood.items()))
    if garment.ignored:
        print("  ignored:", "; ".join(garment.ignored))


def encode(
    shape: Annotated[Path, typer.Argument(help="Mesh or point cloud, positioned on the mannequin.")],
    output: OutputOption,
    model: ModelOption = None,
    device: DeviceOption = None,
    force: ForceOption = False,
) -> None:
    """Encode a garment as a latent file (JSON) for `generate --like` and `blend`."""
    from backend.io.latents import write_latent
    from backend.scan.reading import read_mesh_or_cloud

    check_output_path(output, (".json",), force, inputs=[shape])
    geometry = read_mesh_or_cloud(shape)
    generator = backend.Generator(model, device)
    write_latent(output, generator.encode(geometry), generator.model_id)


def blend(
    first: Annotated[Path, typer.Argument(help="Latent file of the garment at amount 0.")],
    second: Annotated[Path, typer.Argument(help="Latent file of the garment at amount 1.")],
    output: OutputOption,
    amount: Annotated[float, typer.Option(help="Interpolation parameter, from 0 to 1.")] = 0.5,
    resolution: ResolutionOption = MeshOptions.resolution,
    edge_length: EdgeLengthOption = MeshOptions.edge_length,
    raw: RawOption = False,
    model: ModelOption = None,
    device: DeviceOption = None,
    force: ForceOption = False,
) -> None:
    """Generate a garment between those of two latent files from `surfd encode`."""
    from backend.io.latents import read_latent

    (path,) = _list_output_paths(output, 1, force, inputs=[first, second])
    options = MeshOptions(resolution, edge_length, raw)
    generator = backend.Generator(model, device)
    latent_a, latent_b = (read_latent(source, generator.model_ids) for source in (first, second))
    backend.write_garment(generator.blend(latent_a, latent_b, amount, options), path, force)


def mannequin(output: OutputOption, build: BuildOption = None, force: ForceOption = False) -> None:
    """Write the mannequin that garments are generated on."""
    backend.write_mesh(backend.load_mannequin(build or FEMALE).mesh, output, force=force)


def _list_output_paths(output: Path, count: int, force: bool, inputs: Sequence[Path | None]) -> list[Path]:
    """Return `output`, or `count` numbered variants of it, after checking that each can be written."""
    from backend.io.meshes import MESH_SUFFIXES

    if count == 1:
        paths = [output]
    else:
        check_output_path(output, MESH_SUFFIXES, force=True)
        paths = [output.with_stem(f"{output.stem}_{index:03}") for index in range(1, count + 1)]
    for path in paths:
        check_output_path(path, MESH_SUFFIXES, force, inputs=inputs)
    return paths
