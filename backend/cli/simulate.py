"""The `surfd simulate` command."""

import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import backend
from backend.cli.fit import attach_panels, is_own_garment
from backend.cli.options import ForceOption, JsonOption, ModelOption, OutputOption
from backend.errors import SurfdError
from backend.io.atomic import check_output_path
from backend.limits import MAX_FRAME_COUNT, MAX_MORPH_FRAME_COUNT, check_range


def simulate(
    garments: Annotated[
        list[Path], typer.Argument(help="Garments. Those that are not on the character are fitted first.")
    ],
    body: Annotated[Path, typer.Option(help="Animated character: GLB, glTF or VRM.")],
    output: OutputOption,
    animation: Annotated[
        str | None, typer.Option(help="Name of the animation, if there are several.")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(help="Frame count. Default: the whole animation, once.")
    ] = None,
    fps: Annotated[float, typer.Option(help="Frames per second.")] = 24.0,
    wind: Annotated[tuple[float, float, float], typer.Option(help="Wind velocity in m/s, Y up.")] = (0, 0, 0),
    scenery: Annotated[Path | None, typer.Option(help="Static mesh that the cloth collides with.")] = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Simulate garments along a character's animation, as PC2 point caches or an animated GLB."""
    from backend.geometry.proximity import build_closest_point_matrix
    from backend.io.garment_glb import write_animated_glb
    from backend.io.meshes import read_garment, read_stored_vertices, read_surface
    from backend.io.own_garment_files import has_authored_data
    from backend.io.point_cache import open_point_cache
    from backend.limits import MAX_CHARACTER_TRIANGLES

    is_glb, paths = output.suffix.lower() == ".glb", [output]
    if not is_glb and len(garments) > 1:
        paths = [output.with_stem(f"{output.stem}_{index:03}") for index in range(1, len(garments) + 1)]
    for path in paths:
        check_output_path(path, (".pc2", ".glb"), force, inputs=[*garments, body, scenery])
    options = backend.SimulationOptions(
        fps, wind, read_surface(scenery, MAX_CHARACTER_TRIANGLES) if scenery else None
    )
    clip = backend.read_animation(body, animation)
    frame_count = clip.count_frames(fps) if frames is None else frames
    check_range("frames", frame_count, 1, MAX_MORPH_FRAME_COUNT if is_glb else MAX_FRAME_COUNT)
    stored = [read_garment(path) for path in garments]
    if is_glb and (
        authored := [
            path
            for each, path in zip(stored, garments, strict=True)
            if not each.layout and has_authored_data(path)
        ]
    ):
        raise SurfdError(
            f"An animated GLB would lose the UVs and materials of {authored[0]}; write a .pc2 file."
        )
    worn = dress_character(backend.Wearer(clip.character), stored, garments, model)

    start_time = time.perf_counter()
    simulation = backend.simulate_animation(worn, clip, options, frame_count)
    if is_glb:
        write_animated_glb(worn, list(simulation), fps, output)
    else:
        # Fitting may have changed the triangles, so each stored vertex is found on the mesh that it came
        # from.
        mappings = [
            build_closest_point_matrix(
                before.mesh if after.is_own or after.mesh is before.mesh else after.canonical_mesh,
                read_stored_vertices(path),
            )[0]
            for before, after, path in zip(stored, worn, garments, strict=True)
        ]
        with ExitStack() as stack:
            writers = [
                stack.enter_context(open_point_cache(path, mapping.shape[0], frame_count))
                for path, mapping in zip(paths, mappings, strict=True)
            ]
            for frame in simulation:
                for write_frame, mapping, positions in zip(writers, mappings, frame, strict=True):
                    write_frame(mapping @ positions)
    seconds_per_frame = (time.perf_counter() - start_time) / frame_count
    report = {
        "paths": list(map(str, paths)),
        "frame_count": frame_count,
        "seconds_per_frame": seconds_per_frame,
    }
    print(
        json.dumps(report)
        if as_json
        else f"{', '.join(map(str, paths))}: {frame_count} frames of {clip.name}"
    )


def dress_character(
    wearer: "backend.Wearer", garments: list["backend.GarmentAsset"], paths: list[Path], model: Path | None
) -> list["backend.GarmentAsset"]:
    """Return `garments` on the character. Those that are on the mannequin are fitted, from the innermost."""
    worn: dict[int, backend.GarmentAsset] = {}
    for index in sorted(range(len(garments)), key=lambda index: garments[index].layer):
        garment = garments[index]
        if wearer.is_wearing(garment) and (garment.is_fitted or not garment.model_id):
            garment = wearer.adopt_garment(garment)
            worn[index] = (
                backend.apply_style(garment, garment.style) if garment.style and garment.layout else garment
            )
        elif garment.is_fitted:
            raise SurfdError(f"{paths[index]} was fitted to another character. Run `surfd fit` on it first.")
        elif is_own_garment(garment, paths[index]):
            worn[index] = backend.fit_own_garment(
                garment.mesh, wearer, 0.0, list(worn.values()), paths[index].stem
            )
        else:
            worn[index] = backend.complete_garment(
                attach_panels(garment, model), wearer, over=list(worn.values())
            )
    return [worn[index] for index in range(len(garments))]
