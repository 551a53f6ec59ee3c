"""Metrics of how well a model follows sketches and photos."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from backend.body.landmarks import FEMALE
from backend.body.views import AZIMUTHS
from backend.conditions.silhouettes import render_over_mannequin
from backend.garment.categories import get_family
from backend.generator import Generator
from backend.geometry.mesh import Mesh
from backend.io.images import read_image
from backend.options import Conditions
from training.evaluation.attribute_classifier import AttributeClassifier
from training.evaluation.measurements import measure_edges
from training.metrics import Metrics
from training.synthetic.designs import Design
from training.synthetic.sketches import draw_lines, perturb_strokes, trace_outlines

Drapes = Sequence[tuple[Mesh, Design]]

_SKETCH_PIXELS = 512
_TOPS = ("t-shirt", "shirt", "sweater", "hoodie", "jacket", "coat")
_LONG = ("long", "three-quarter", "elbow")
# An image's name starts with its label, which maps to the categories and sleeves that count as correct.
DRAWING_LABELS = {
    "t-shirt": (_TOPS, ("cap", "short")),
    "sweater": (_TOPS, _LONG),
    "jacket": (_TOPS, _LONG),
    "pants": (("trousers",), ()),
    "shorts": (("shorts",), ()),
}
PHOTO_LABELS = {
    "t-shirt": (("t-shirt",), ("cap", "short", "elbow")),
    "longsleeve": (("t-shirt", "sweater", "hoodie"), _LONG),
    "shirt": (("shirt",), ()),
    "outwear": (("jacket", "coat", "hoodie"), ()),
    "dress": (("dress",), ()),
    "skirt": (("skirt",), ()),
    "pants": (("trousers",), ()),
    "shorts": (("shorts",), ()),
}


def evaluate_sketches(generator: Generator, drapes: Drapes, count: int) -> Metrics:
    """Evaluate `count` sketches: half from the front and half from the other views."""
    views = [view for other in AZIMUTHS if other != "front" for view in ("front", other)]
    overlaps, errors = defaultdict(list), []
    for seed in tqdm(range(count), "sketches", mininterval=2):
        (reference, design), view = drapes[seed % len(drapes)], views[seed % len(views)]
        generated = generator.generate(
            Conditions(
                sketch=render_outline_sketch(reference, view, seed, design.build),
                view=view,
                build=design.build,
            ),
            seed,
        ).mesh
        reference_mask, generated_mask = (
            render_over_mannequin(mesh, view, _SKETCH_PIXELS, design.build)[0]
            for mesh in (reference, generated)
        )
        for metric in ("sketch IoU", f"sketch IoU: {view}"):
            overlaps[metric].append(
                (reference_mask & generated_mask).sum() / (reference_mask | generated_mask).sum()
            )
        expected, predicted = measure_edges(reference), measure_edges(generated)
        # From the side, a sleeve occludes the trunk, so the outline does not show its cuff.
        edges = ("hem", "cuff") if expected["cuff"] and view != "side" else ("hem",)
        errors += [abs(expected[edge] - predicted[edge]) for edge in edges]
    return {name: float(np.mean(overlaps[name])) for name in sorted(overlaps)} | {
        "hems and cuffs: mean miss, cm": 100 * float(np.mean(errors)),
        **{
            f"hems and cuffs within {limit} cm": float(np.mean(np.array(errors) <= limit / 100))
            for limit in (2, 3)
        },
    }


def evaluate_images(
    generator: Generator, classifier: AttributeClassifier, directory: Path, condition: str
) -> Metrics:
    """`condition` is "sketch" or "photo"."""
    labels = DRAWING_LABELS if condition == "sketch" else PHOTO_LABELS
    is_correct = defaultdict(list)
    for label, path in tqdm(
        list(list_labelled_images(directory, list(labels))), directory.name, mininterval=2
    ):
        image = read_image(path)
        conditions = Conditions(sketch=image) if condition == "sketch" else Conditions(photo=image)
        predicted, (categories, sleeves) = (
            classifier.predict_attributes(generator.generate(conditions).mesh),
            labels[label],
        )
        for metric in (f"{condition} files right", f"{condition} files right: {label}"):
            is_correct[metric].append(
                get_family(predicted["kind"]) in categories
                and (not sleeves or predicted["sleeves"] in sleeves)
            )
    return {name: float(np.mean(is_correct[name])) for name in sorted(is_correct)}


def list_labelled_images(directory: Path, labels: list[str]) -> Iterator[tuple[str, Path]]:
    for path in sorted(directory.rglob("*")):
        label = path.stem.lower().rpartition("_")[0]
        if label in labels and path.suffix.lower() in (".png", ".jpg", ".jpeg"):
            yield label, path


def render_outline_sketch(mesh: Mesh, view: str, seed: int, build: str = FEMALE) -> Image.Image:
    """Return the outline of `mesh` over the mannequin, with about 5 mm of jitter."""
    outline = trace_outlines(render_over_mannequin(mesh, view, _SKETCH_PIXELS, build)[0])
    return Image.fromarray(
        ~draw_lines(perturb_strokes(outline, 1.5, np.random.default_rng(seed)), _SKETCH_PIXELS)
    )
