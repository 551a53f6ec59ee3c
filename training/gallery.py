"""Renders a fixed list of prompts, sketches and photos with a pack. Nothing is selected: seeds count up."""

from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from backend.cli.options import ModelOption
from backend.cli.runner import run_app
from backend.generator import Generator
from backend.io.images import read_image
from backend.options import Conditions
from training.evaluation.condition_metrics import (
    DRAWING_LABELS,
    PHOTO_LABELS,
    list_labelled_images,
    render_outline_sketch,
)
from training.previews import Tile, render_contact_sheet
from training.synthetic.designs import sample_design
from training.synthetic.garments import drape_design

# One prompt for each kind, and then for parts that those leave out.
PROMPTS = (
    "a white t-shirt", "a pink camisole", "a men's light blue shirt", "a men's green polo",
    "a cream blouse with bishop sleeves", "a men's olive tunic", "a mustard turtleneck jumper",
    "an oversized grey hoodie", "a cropped open blue jacket", "a men's navy buttoned blazer",
    "a men's brown waistcoat", "an orange puffer jacket", "a men's open tan coat", "a burgundy robe",
    "a coral kimono", "a red cape", "a green hooded cloak", "a tan poncho", "a beige apron",
    "a men's blue tabard", "a red flared dress", "a yellow ball gown", "a teal wrap dress",
    "a charcoal pencil skirt", "long navy trousers", "men's grey joggers", "high-waisted khaki shorts",
    "an olive jumpsuit with wide legs", "blue dungarees", "a purple sweetheart corset", "a teal swimsuit",
    "a coral bikini top", "a purple sports top", "navy briefs", "men's red trunks",
    "a lavender off-shoulder dress with puff sleeves", "an emerald one-shoulder mermaid gown",
    "a pink halter dress with a high-low hem", "a navy pleated midi skirt", "a white tiered maxi skirt",
    "a red plunging dress with a slit", "a mint peplum top", "a grey batwing sweater", "a blue empire dress",
    "a burgundy turtleneck dress with bell sleeves", "orange harem trousers", "men's brown tapered trousers",
    "a green raglan t-shirt",
)  # fmt: skip
_OUTLINE_CASES = (
    ("dress", "front"),
    ("t-shirt", "front"),
    ("trousers", "front"),
    ("skirt", "side"),
    ("coat", "three-quarter"),
    ("jumpsuit", "back"),
)
_BLENDS = (
    ("a mini pencil skirt", "a maxi circle skirt"),
    ("a tight tank top", "a long-sleeved flared maxi dress"),
)
_COLUMNS = 6

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def gallery(
    output: Annotated[Path, typer.Option("--output", "-o", help="Output directory of gallery-*.jpg.")],
    drawings: Annotated[Path | None, typer.Option(help="As for training.evaluate.")] = None,
    photos: Annotated[Path | None, typer.Option(help="As for training.evaluate.")] = None,
    model: ModelOption = None,
) -> None:
    generator = Generator(model)
    sheets = {
        "prompts": _generate_tiles(generator, ((prompt, Conditions(prompt)) for prompt in PROMPTS)),
        "sketches": _generate_tiles(generator, _list_sketch_cases(drawings)),
        "blends": _generate_blend_tiles(generator),
    }
    if photos:
        conditions = (
            (label, Conditions(photo=read_image(path)))
            for label, path in _list_first_images(photos, list(PHOTO_LABELS), 1)
        )
        sheets["photos"] = _generate_tiles(generator, conditions)
    output.mkdir(parents=True, exist_ok=True)
    for name, tiles in sheets.items():
        render_contact_sheet(list(tiles), 8 if name in ("photos", "prompts") else _COLUMNS).save(
            output / f"gallery-{name}.jpg", quality=85
        )


def _generate_tiles(generator: Generator, cases: Iterator[tuple[str, Conditions]]) -> Iterator[Tile]:
    for seed, (caption, conditions) in enumerate(cases):
        garment = generator.generate(conditions, seed)
        yield Tile(garment.mesh, caption, garment.colour, conditions.sketch or conditions.photo)


def _list_sketch_cases(drawings: Path | None) -> Iterator[tuple[str, Conditions]]:
    for seed, (category, view) in enumerate(_OUTLINE_CASES):
        unseen = drape_design(sample_design(category, np.random.default_rng(seed)))[0].mesh
        yield (
            f"over the mannequin, {view}",
            Conditions(sketch=render_outline_sketch(unseen, view, seed), view=view),
        )
    for label, path in (
        islice(_list_first_images(drawings, list(DRAWING_LABELS), 3), 2 * _COLUMNS) if drawings else ()
    ):
        yield f"drawn as {label!r}", Conditions(sketch=read_image(path))


def _generate_blend_tiles(generator: Generator) -> Iterator[Tile]:
    for prompts in _BLENDS:
        first, second = (generator.generate(prompt).latent for prompt in prompts)
        for amount in np.linspace(0, 1, _COLUMNS).tolist():
            caption = {0.0: prompts[0], 1.0: prompts[1]}.get(amount, f"{amount:.0%}")
            yield Tile(generator.blend(first, second, amount).mesh, caption)


def _list_first_images(directory: Path, labels: list[str], count: int) -> Iterator[tuple[str, Path]]:
    for _, images in groupby(list_labelled_images(directory, labels), key=lambda entry: entry[0]):
        yield from islice(images, count)


if __name__ == "__main__":
    run_app(app)
