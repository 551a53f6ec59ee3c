"""Metrics of how well a model follows prompts and measurements."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from tqdm import tqdm

from backend.body.landmarks import FEMALE
from backend.body.mannequin import body_field
from backend.conditions.kinds import KINDS
from backend.conditions.shape_words import parse_shape
from backend.errors import SurfdError
from backend.garment.soundness import faults
from backend.generator import Generator
from backend.limits import MEASUREMENT_RANGES, MIN_RAW_RESOLUTION
from backend.options import Conditions, MeshOptions
from training.corpus import TrainingShape
from training.evaluation.attribute_classifier import JUDGED_ATTRIBUTES, AttributeClassifier
from training.evaluation.condition_metrics import Drapes
from training.evaluation.held_out_prompts import DERIVED_KINDS, IMPOSSIBLE_REQUESTS, write_prompt
from training.evaluation.measurements import measure_edges
from training.metrics import Metrics
from training.synthetic.designs import sample_matching_design
from training.synthetic.kinds import HELD_OUT_COMBINATIONS, KIND_OPTIONS
from training.synthetic.phrases import PHRASES

Case = tuple[str, dict[str, str]]  # a prompt, and the attributes that it names


def evaluate_classifier(classifier: AttributeClassifier, drapes: Drapes) -> Metrics:
    """Return the classifier's accuracy on unseen drapes, which bounds the attribute metrics."""
    is_correct = defaultdict(list)
    for mesh, design in drapes:
        predicted = classifier.predict_attributes(mesh)
        for name in design.labels.keys() & JUDGED_ATTRIBUTES:
            metric = "judge right on unseen drapes: " + ("kind" if name == "kind" else "attributes")
            is_correct[metric].append(predicted.get(name) == design.attributes[name])
    return _average(is_correct)


def evaluate_prompts(generator: Generator, classifier: AttributeClassifier, count: int) -> Metrics:
    """Evaluate `count` prompts in held-out wordings, equally many for each kind that the model has."""
    kinds = [{"kind": kind} for kind in KIND_OPTIONS if kind in generator.categories]
    kinds += [{"kind": KINDS[noun].category, name: value} for noun, (name, value) in DERIVED_KINDS.items()]
    cases = [_write_case(kinds[seed % len(kinds)], seed) for seed in range(count)]
    results = defaultdict(list)
    for (prompt, requested), (draws, predicted) in zip(
        cases, _judge_cases(generator, classifier, cases), strict=True
    ):
        results["sound"].append(draws > 0)
        results["sound at the first draw"].append(draws == 1)
        results["right kind"].append(predicted.get("kind") == requested["kind"])
        parsed = {meaning for phrase in parse_shape(prompt)[0] for meaning in phrase.list_meanings()}
        for name in requested.keys() - {"kind"}:
            source = "a keyword" if (name, requested[name]) in parsed else "no keyword"
            for metric in ("attributes met", f"attributes met: {name}", f"attributes met, with {source}"):
                results[metric].append(predicted.get(name) == requested[name])
    return _average(results)


def evaluate_combinations(
    generator: Generator, classifier: AttributeClassifier, drapes: Sequence[TrainingShape], count: int
) -> Metrics:
    """Return the fractions of `count` prompts for held-out combinations that get all of their parts.

    `drapes` are true drapes of such combinations that `classifier` has not seen.
    """
    results = defaultdict(list)
    for shape in drapes:
        correct = classifier.predict_attributes(shape.mesh).items() & shape.attributes.items()
        results["judge right on unseen drapes: combinations"].append(
            any(each.items() <= correct for each in HELD_OUT_COMBINATIONS)
        )
    combinations = [HELD_OUT_COMBINATIONS[seed % len(HELD_OUT_COMBINATIONS)] for seed in range(count)]
    wordings = {
        "held-out combinations met": [(_write_plain_prompt(each), each) for each in combinations],
        "held-out combinations met, in held-out wordings": [
            _write_case(each, seed, [name for name in each if name != "kind"])
            for seed, each in enumerate(combinations)
        ],
    }
    for metric, cases in wordings.items():
        judged = zip(cases, _judge_cases(generator, classifier, cases), strict=True)
        results[metric] = [case[1].items() <= result[1].items() for case, result in judged]
    return _average(results)


def evaluate_refusals(generator: Generator, count: int) -> Metrics:
    is_reported, options = [], MeshOptions(MIN_RAW_RESOLUTION, raw=True)
    for request in tqdm(IMPOSSIBLE_REQUESTS[:count], "refusals", mininterval=2):
        try:
            ignored = " ".join(generator.generate(request.lower(), options=options).ignored)
        except SurfdError:
            ignored = request.lower()
        is_reported.append(re.findall("[A-Z]{3,}", request)[0].lower() in ignored)
        if not is_reported[-1]:
            tqdm.write(f"{request!r} was neither refused nor reported")
    return _average({"impossible requests refused or reported": is_reported})


def evaluate_measurements(generator: Generator, drapes: Drapes, count: int) -> Metrics:
    """Generate garments with the measurements of unseen drapes, and compare their edges."""
    errors = defaultdict(list)
    for seed, (mesh, design) in enumerate(tqdm(drapes[:count], "measurements", mininterval=2)):
        requested = {
            name: float(np.clip(design.sizes[name], *limits))
            for name, limits in MEASUREMENT_RANGES.items()
            if name in design.sizes
        }
        garment = generator.generate(
            Conditions(category=design.kind, build=design.build, measurements=requested), seed
        )
        expected, measured = measure_edges(mesh), measure_edges(garment.mesh)
        for edge in ("hem", "cuff") if expected["cuff"] else ("hem",):
            errors[f"requested {edge}: mean miss, cm"].append(100 * abs(measured[edge] - expected[edge]))
        for name, value in generator.read_measurements(generator.encode(mesh, refine=False)).items():
            if name in requested:
                errors[f"{name} read from a latent: mean error, cm"].append(
                    100 * abs(value - requested[name])
                )
    return _average(errors)


def _write_plain_prompt(attributes: dict[str, str]) -> str:
    """Return the kind after the usual word for each other attribute, as in "turtleneck bell-sleeve dress"."""
    words = [PHRASES[name][value].split("|")[0] for name, value in attributes.items() if name != "kind"]
    return " ".join([*words, attributes["kind"]])


def _write_case(required: dict[str, str], seed: int, names: Sequence[str] = ()) -> Case:
    rng = np.random.default_rng(seed)
    return write_prompt(sample_matching_design(required, rng).attributes, rng, names)


def _judge_cases(
    generator: Generator, classifier: AttributeClassifier, cases: list[Case]
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the draws that each prompt took, or 0 without a sound garment, and the judged attributes."""
    for seed, (prompt, _) in enumerate(tqdm(cases, "prompts", mininterval=2)):
        try:
            garment = generator.generate(prompt, seed)
        except SurfdError as error:
            tqdm.write(f"{prompt!r}, seed {seed}: {error}")
            yield 0, {}
            continue
        body = body_field(garment.attributes.get("build", FEMALE))
        is_sound = not faults(garment.mesh, garment.openings, body, MeshOptions.edge_length)
        yield garment.draws * is_sound, classifier.predict_attributes(garment.mesh)


def _average(results: Mapping[str, Sequence[float]]) -> Metrics:
    return {name: float(np.mean(results[name])) for name in sorted(results)}
