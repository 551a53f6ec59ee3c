"""The shipped model, through the Python API."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.signal import find_peaks
from scipy.spatial import ConvexHull

from backend import Conditions, MeshOptions, SurfdError
from backend.body.mannequin import body_field, find_build
from backend.garment.soundness import faults
from backend.geometry.rasterization import render_meshes
from backend.geometry.topology import find_boundary_loops
from training.evaluation.measurements import measure_edges
from training.metrics import compute_surface_distance


def assert_sound(garment, openings=None):
    body = body_field(garment.attributes["build"])
    assert garment.openings <= 5
    assert faults(garment.mesh, openings or garment.openings, body, 0.012) == []


def measure_girth(mesh, height):
    points = mesh.vertices[
        (np.abs(mesh.vertices[:, 1] - height) < 0.01) & (np.abs(mesh.vertices[:, 0]) < 0.27)
    ]
    return ConvexHull(points[:, [0, 2]]).area


def outline(half):
    """A symmetric drawing over the mannequin, from (x, y) points in metres."""
    points = [*half, *((-x, y) for x, y in reversed(half))]
    picture = Image.new("L", (512, 512), 255)
    ImageDraw.Draw(picture).polygon([(256 + 256 * x, 512 - 256 * y) for x, y in points], outline=0, width=3)
    return picture


@pytest.mark.parametrize(
    ("prompt", "kind", "openings"),
    [
        ("a flared dress with short sleeves", "dress", 4),
        ("a strapless dress", "dress", 2),
        ("a t-shirt", "t-shirt", 4),
        ("long trousers", "trousers", 3),
        ("a camisole", "tank", 4),
        ("a collared shirt", "shirt", 4),
        ("a jumper", "sweater", 4),
        ("a hoodie", "hoodie", 4),
        ("an open jacket", "jacket", 3),
        ("a men's buttoned blazer", "blazer", 4),
        ("an open overcoat", "coat", 3),
        ("a cape", "cape", 2),
        ("an apron", "apron", 3),
        ("dungarees", "dungarees", 5),
        ("a halter swimsuit", "swimsuit", 4),
        ("a one-shoulder dress", "dress", 3),
        ("briefs", "briefs", 3),
        ("a trench coat", "coat", 4),
        ("a skirt", "skirt", 2),
        ("shorts", "shorts", 3),
        ("a jumpsuit with sleeves cut short", "jumpsuit", 5),
    ],
)
def test_prompt_gives_a_sound_garment_of_its_kind(generator, prompt, kind, openings):
    garment = generator.generate(prompt)
    assert garment.category == kind
    assert_sound(garment, openings)


@pytest.mark.parametrize("prompt", ["a flared dress", "a t-shirt", "long trousers"])
def test_seeds_are_distinct_and_deterministic(generator, prompt):
    first, *others, again = (generator.generate(prompt, seed).mesh for seed in (0, 1, 2, 3, 0))
    assert np.array_equal(first.vertices, again.vertices)
    assert max(compute_surface_distance(first, other) for other in others) > 0.005


@pytest.mark.parametrize(
    ("less", "more", "measurement"),
    [
        ("a maxi skirt", "a mini skirt", "hem"),
        ("a short-sleeved dress", "a long-sleeved dress", "cuff"),
        ("a crew-neck dress", "a plunging dress", "neckline"),
    ],
)
def test_words_change_the_cut(generator, less, more, measurement):
    small, large = (measure_edges(generator.generate(prompt).mesh)[measurement] for prompt in (less, more))
    assert large > small + 0.15


@pytest.mark.parametrize(
    ("less", "more", "height"),
    [("a tight t-shirt", "an oversized t-shirt", 1.1), ("skinny jeans", "wide-leg trousers", 0.25)],
)
def test_words_change_the_girth(generator, less, more, height):
    small, large = (measure_girth(generator.generate(prompt).mesh, height) for prompt in (less, more))
    assert large > small + 0.15


def test_menswear_follows_the_prompt_before_the_conditions(generator):
    requests = [
        ("a tight shirt", None),
        ("a tight shirt", "male"),
        ("a tight men's shirt", "female"),
        ("a dress", "male"),
    ]
    garments = [generator.generate(Conditions(prompt, build=build)) for prompt, build in requests]
    assert [find_build(garment.mesh) for garment in garments] == ["female", "male", "male", "female"]
    assert measure_girth(garments[1].mesh, 1.1) > measure_girth(garments[0].mesh, 1.1) + 0.05


@pytest.mark.parametrize("hem", [0.3, 0.55])
def test_requested_hem_height_is_met_and_read_back(generator, hem):
    garment = generator.generate(Conditions("an a-line skirt", measurements={"hem_height": hem}))
    assert measure_edges(garment.mesh)["hem"] == pytest.approx(hem, abs=0.03)
    assert garment.measurements["hem_height"] == pytest.approx(measure_edges(garment.mesh)["hem"], abs=0.02)


@pytest.mark.parametrize(
    ("measurements", "message"),
    [({"inseam": 0.5}, "no measurement 'inseam'"), ({"hem_height": 50}, "hem_height")],
)
def test_invalid_measurement_is_rejected(measurements, message):
    with pytest.raises(SurfdError, match=message):
        Conditions(measurements=measurements)


def test_circle_skirt_has_folds(generator):
    mesh = generator.generate("a knee-length circle skirt").mesh
    hem = min((mesh.vertices[loop] for loop in find_boundary_loops(mesh)), key=lambda loop: loop[:, 1].mean())
    radii = np.linalg.norm((hem - hem.mean(axis=0))[:, [0, 2]], axis=1)
    assert len(find_peaks(radii, prominence=0.02)[0]) >= 6


def test_colour_and_fabric_come_from_the_prompt(generator):
    garment = generator.generate("a Red satin skirt")
    assert garment.fabric == "satin"
    assert garment.colour[0] > 3 * max(garment.colour[1:])


@pytest.mark.parametrize("prompt", ["a dining chair", "a sports car", "a golden retriever", "an umbrella"])
def test_non_garment_prompt_is_rejected(generator, prompt):
    with pytest.raises(SurfdError, match="does not sound like a garment"):
        generator.generate(prompt)


def test_overlong_prompt_is_rejected(generator):
    with pytest.raises(SurfdError, match="tokens long"):
        generator.generate("a very, " * 30 + "long dress")
    with pytest.raises(SurfdError, match="prompt length"):
        generator.generate("a very " * 50 + "long dress")


@pytest.mark.parametrize(
    ("name", "kind"), [("T-Shirt", "t-shirt"), ("long_pants", "trousers"), ("no_sleeve_dress", "dress")]
)
def test_categories_by_any_name(generator, name, kind):
    assert generator.generate(Conditions(category=name)).category == kind


@pytest.mark.parametrize("hem", [0.68, 0.5, 0.3])
def test_hem_matches_the_sketch(generator, hem):
    sketch = outline([(0.135, 1.08), (0.185, 0.92), (0.2 + 0.14 * (0.92 - hem), hem)])
    garment = generator.generate(Conditions(sketch=sketch, view="front"))
    assert garment.category == "skirt"
    assert measure_edges(garment.mesh)["hem"] == pytest.approx(hem, abs=0.03)


def test_free_sketch_and_a_detail_combine(generator):
    tee = outline([(0.08, 1.48), (0.2, 1.45), (0.34, 1.33), (0.28, 1.25), (0.19, 1.31), (0.19, 0.95)])
    crew, vee = (generator.generate(Conditions(words, sketch=tee)) for words in ("crew neck", "V-neck"))
    assert crew.category == vee.category == "t-shirt"
    assert measure_edges(vee.mesh)["neckline"] > measure_edges(crew.mesh)["neckline"] + 0.03


def test_mask_picks_the_garment_in_a_photo(generator):
    photo = Image.new("RGBA", (512, 256), "white")
    pictures = [render_meshes([generator.generate(prompt).mesh]) for prompt in ("a t-shirt", "wide trousers")]
    for left, picture in zip((0, 256), pictures, strict=True):
        photo.alpha_composite(picture, (left, 0))
    for left, picture, kind in zip((0, 256), pictures, ("t-shirt", "trousers"), strict=True):
        mask = Image.new("L", photo.size)
        mask.paste(picture.getchannel("A"), (left, 0))
        assert generator.generate(Conditions(photo=photo, mask=mask)).category == kind


def test_variation_distance_grows_with_strength(generator):
    original = generator.generate("a dress")
    gaps = [
        np.mean(
            [
                compute_surface_distance(
                    original.mesh, generator.vary(original.latent, strength, "a dress", seed).mesh
                )
                for seed in (1, 2)
            ]
        )
        for strength in (0, 0.3, 1)
    ]
    assert gaps[0] < 5e-4 < gaps[1] < gaps[2]


@pytest.mark.parametrize("prompts", [("a mini skirt", "a maxi skirt"), ("a t-shirt", "long trousers")])
def test_every_step_of_a_blend_is_sound(generator, prompts):
    first, second = (generator.generate(prompt) for prompt in prompts)
    steps = [generator.blend(first.latent, second.latent, amount) for amount in (0, 0.25, 0.5, 0.75, 1)]
    for step in steps:
        assert_sound(step)
    assert compute_surface_distance(steps[0].mesh, first.mesh) < 5e-4
    assert compute_surface_distance(steps[-1].mesh, second.mesh) < 5e-4


def test_mesh_or_its_points_encode_to_the_same_garment(generator):
    mesh = generator.generate("a t-shirt").mesh
    for shape in (mesh, mesh.vertices):
        assert compute_surface_distance(mesh, generator.decode(generator.encode(shape)).mesh) < 0.003
    mesh = generator.generate("a tight t-shirt").mesh
    for factors in (100, (-1, 1, -1)):
        with pytest.raises(SurfdError, match="on the mannequin"):
            generator.encode(mesh.vertices * factors)


def test_one_latent_keeps_its_openings_at_every_resolution(generator):
    latent = generator.generate("a dress with short sleeves").latent
    for resolution in (128, 256, 512):
        garment = generator.decode(latent, MeshOptions(resolution))
        assert garment.draws == 1
        assert_sound(garment, 4)


def test_progress_can_cancel(generator):
    stages = []

    def cancel(stage, done):
        stages.append(stage)
        if stage == "meshing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generator.generate("a skirt", progress=cancel)
    assert stages == ["conditions", "sampling", "meshing"]


def test_mild_variations_keep_the_kind(generator):
    latent = generator.encode(generator.generate("a mini skirt").mesh)
    kinds = {
        generator.vary(latent, 0.6, seed=seed, options=MeshOptions(128, raw=True)).category
        for seed in range(8)
    }
    assert kinds == {"skirt"}


@pytest.mark.parametrize("prompt", ["a red scarf", "a Hat", "boots with laces"])
def test_unsupported_garment_is_rejected_by_name(generator, prompt):
    with pytest.raises(SurfdError, match="cannot make"):
        generator.generate(prompt)
