import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.conditions.edit_parsing import parse_edit, rewrite_prompt
from backend.conditions.kinds import KINDS, OUTFITS, UNSUPPORTED
from backend.conditions.labelling import label_garment
from backend.conditions.prompt_parsing import parse_shape_request, split_outfit
from backend.conditions.shape_words import parse_shape, resolve_attributes
from backend.errors import SurfdError
from backend.garment.asset import GarmentAsset
from backend.garment.categories import CATEGORIES


def label_prompt(prompt):
    category = parse_shape_request(prompt, list(CATEGORIES)).kind.category
    return label_garment(GarmentAsset(None, np.zeros(0), category), prompt)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("white shirt and black trousers", ["black trousers", "white shirt"]),
        ("jeans and a red and white striped shirt", ["jeans", "a red and white striped shirt"]),
        ("a coat over a shirt with a collar, and shorts", ["shorts", "a shirt with a collar", "a coat"]),
        ("a dress with a flared skirt", ["a dress with a flared skirt"]),
        ('a tee with "Shorts, and Coats"', ['a tee with "Shorts, and Coats"']),
        ("a green tracksuit", ["green joggers", "green jersey track jacket"]),
        ("jeans and a shirt tucked in", ["a shirt tucked in", "jeans"]),
        ("a blouse tucked into a skirt", ["a blouse tucked", "a skirt"]),
        ("a red bikini", ["red bikini bottoms", "red bikini top"]),
        ("a men's coat and jeans", ["jeans, men's", "a men's coat"]),
        ("", [""]),
    ],
)
def test_outfit_is_split_from_the_innermost_layer(prompt, expected):
    assert split_outfit(prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "category"),
    [
        ("trowsers", "trousers"),
        ("t-shirt dress", "dress"),
        ("a dress shirt", "shirt"),
        ("a tight sleevless dress", "dress"),
        ("a dress with kimono sleeves", "dress"),
        ("a hooded cloak", "cloak"),
        ("a bikini top", "bikini top"),
        ("an open trench coat", "coat"),
    ],
)
def test_head_noun_selects_the_category(prompt, category):
    assert parse_shape_request(prompt, list(CATEGORIES)).kind.category == category


def test_pack_without_a_category_makes_its_parent_or_refuses():
    assert parse_shape_request("a polo", ["shirt", "dress"]).kind.category == "shirt"
    with pytest.raises(SurfdError, match="cannot make 'cape'; it makes shirt, dress"):
        parse_shape_request("a cape", ["shirt", "dress"])


@pytest.mark.parametrize(
    ("prompt", "supported", "expected"),
    [
        ("long flared", {"length": ["maxi"], "skirt": ["flared"]}, {"length": "maxi", "skirt": "flared"}),
        ("long flared", {"length": ["long"], "leg": ["flared"]}, {"length": "long", "leg": "flared"}),
        (
            "long bell sleeves",
            {"length": ["long"], "sleeves": ["long"], "sleeve_shape": ["bell"]},
            {"sleeves": "long", "sleeve_shape": "bell"},
        ),
        ("cut above the knee", {"length": ["mini", "knee"]}, {"length": "mini"}),
        ("women's, with no slit", {"hem": ["slit"], "build": ["male", "female"]}, {"build": "female"}),
    ],
)
def test_shape_words_take_the_meaning_that_the_category_supports(prompt, supported, expected):
    assert resolve_attributes(parse_shape(prompt)[0], supported) == expected


@pytest.mark.parametrize(
    ("text", "expected_changes", "expected_prompt"),
    [
        ("longer sleeves", {"sleeve_length": 0.12}, "a red silk dress with pockets"),
        (
            "make it 5 cm shorter and a bit tighter",
            {"hem_height": 0.05, "ease": -0.045},
            "a red silk dress with pockets",
        ),
        ("lower the neckline", {"neckline_depth": 0.04}, "a red silk dress with pockets"),
        ("in green velvet", {}, "a dress with pockets, in green velvet"),
        ("remove the pockets", {}, "a red silk dress, without the pockets"),
    ],
)
def test_edit_is_split_into_changes_and_a_new_prompt(text, expected_changes, expected_prompt):
    changes, description = parse_edit(text, "dress")
    assert changes == pytest.approx(expected_changes)
    assert rewrite_prompt("a red silk dress with pockets", description, ()) == expected_prompt


def test_edit_cannot_change_the_kind():
    with pytest.raises(SurfdError, match="cannot turn a dress into 'coat'"):
        parse_edit("make it a coat", "dress")


@pytest.mark.parametrize("noun", UNSUPPORTED)
def test_unsupported_garment_is_refused_or_reported(noun):
    with pytest.raises(SurfdError, match=f"cannot make '{noun}'"):
        parse_shape_request(f"a red {noun}", list(CATEGORIES))
    assert label_prompt(f"jeans and {noun}").ignored == label_prompt(f"{noun} and jeans").ignored == (noun,)


def test_category_from_fine_tuning_is_not_refused():
    assert parse_shape_request("a red hat", [*CATEGORIES, "hat"]).prompt == "a red hat"


def test_report_separates_understood_from_ignored_words():
    garment = label_prompt("a red turtleneck dress with no sleeves, sequins and a long train, over jeans")
    assert (
        garment.understood.items() >= {"colour": "red", "neckline": "turtleneck", "sleeves": "none"}.items()
    )
    assert garment.ignored == ("sequins", "train", "jeans")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*KINDS, *OUTFITS, "and", "with", ",", '"', "'", "red"]) | st.text(), max_size=9)
)
def test_any_prompt_gives_at_least_one_labelled_garment(words):
    prompts = split_outfit(" ".join(words))
    assert prompts and all(
        label_garment(GarmentAsset(None, np.zeros(0), "dress"), each).style for each in prompts
    )


def test_quotation_is_lettering_unless_it_names_the_garment():
    assert label_prompt('a tee with "Big Coat"').style.lettering == "Big Coat"
    skirt = label_prompt('"a red skirt"')
    assert (skirt.category, skirt.style.lettering, skirt.ignored) == ("skirt", "", ())


def test_attribute_that_the_garment_lacks_is_reported_as_ignored():
    trousers = GarmentAsset(None, np.zeros(0), "trousers", attributes={"leg": "wide", "waist": "high"})
    garment = label_garment(trousers, "baggy pleated trousers")
    assert (garment.understood["leg"], garment.ignored) == ("wide", ("pleated",))


def test_spelling_correction_changes_no_known_noun():
    kinds = {noun: parse_shape_request(f"red {noun}", list(CATEGORIES)).kind for noun in KINDS}
    assert [noun for noun, kind in kinds.items() if kind != KINDS[noun] and noun not in OUTFITS] == []
