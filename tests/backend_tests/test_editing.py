"""Edits change what they name and keep the rest."""

import numpy as np
import pytest

from backend import SurfdError, complete_garment, edit_garment
from backend.conditions.sketch import measure_extents
from backend.geometry.proximity import ClosestPointQuery
from training.evaluation.measurements import measure_edges


@pytest.fixture(scope="module")
def dress(generator):
    return complete_garment(
        generator.generate("a red short-sleeved crew-neck knee-length a-line dress with pockets")
    )


def test_measurement_moves_the_hem_and_keeps_the_bodice(generator, dress):
    edited = edit_garment(generator, dress, measurements={"hem_height": 0.35})
    before, after = measure_edges(dress.mesh), measure_edges(edited.mesh)
    bodice = dress.mesh.vertices[dress.mesh.vertices[:, 1] > 1.15]
    assert after["hem"] == pytest.approx(0.35, abs=0.02)
    assert after["cuff"] == pytest.approx(before["cuff"], abs=0.01)
    assert ClosestPointQuery(*edited.mesh)(bodice)[0].mean() < 0.005
    assert edited.style == dress.style


@pytest.mark.parametrize(
    ("words", "name", "expected"),
    [
        ("long sleeves", "sleeves", "long"),
        ("sleeveless", "sleeves", "none"),
        ("maxi", "length", "maxi"),
        ("turtleneck", "neckline", "turtleneck"),
        ("strapless", "neckline", "strapless"),
    ],
)
@pytest.mark.parametrize("seed", [0, 3])
def test_words_change_an_attribute_that_is_far_from_the_present_one(generator, words, name, expected, seed):
    edited = edit_garment(generator, generator.generate("a short-sleeved mini dress", seed), words)
    assert (edited.attributes[name], edited.ignored) == (expected, ())


def test_words_change_the_neckline_and_rewrite_the_prompt(generator, dress):
    edited = edit_garment(generator, dress, "make it V-neck")
    before, after = measure_edges(dress.mesh), measure_edges(edited.mesh)
    assert after["neckline"] > before["neckline"] + 0.04
    assert after["hem"] == pytest.approx(before["hem"], abs=0.015)
    assert "v-neck" in edited.style.prompt and "crew" not in edited.style.prompt
    assert edited.ignored == ()


def test_change_of_style_keeps_the_mesh(generator, dress):
    edited = edit_garment(generator, dress, "in green velvet, and remove the pockets")
    assert np.array_equal(edited.mesh.vertices, dress.mesh.vertices)
    assert (edited.style.fabric, np.argmax(edited.style.colour)) == ("velvet", 1)
    assert edited.style.details == dress.style.details - {"pockets"}


def test_measurement_that_the_garment_lacks_is_refused(generator):
    with pytest.raises(SurfdError, match="skirt has no sleeve_length"):
        edit_garment(generator, generator.generate("a skirt"), "longer sleeves")


@pytest.mark.parametrize("length", [0.27, 0.29])
def test_cuff_lands_between_the_named_sleeve_lengths(generator, length):
    dress = generator.generate("a long-sleeved a-line maxi dress")
    edited = edit_garment(generator, dress, measurements={"sleeve_length": length})
    assert measure_extents(edited.mesh.vertices)["sleeve_length"] == pytest.approx(length, abs=0.02)
