"""The Edit panel, and the mannequin that menswear and tucked tops bring."""

import json

import bpy
import pytest
from harness import draw, generate, list_garments, read_positions, wait_until_idle


def test_slider_moves_the_hem_of_the_same_object(settings):
    skirt = generate("a knee-length a-line skirt")
    skirt.surfd.hem_height = 0.4
    skirt.surfd.hem_height = 0.3
    assert skirt.surfd.hem_height == pytest.approx(0.3)
    wait_until_idle()
    assert list_garments() == [skirt]
    assert read_positions(skirt)[:, 2].min() == pytest.approx(0.3, abs=0.025)


def test_words_change_the_style_or_the_shape(settings):
    tee = generate("a red t-shirt")
    positions, sleeve_length = read_positions(tee), tee.surfd.sleeve_length
    bpy.ops.surfd.edit(change="in green velvet")
    assert (read_positions(tee) == positions).all()
    assert (tee.surfd.prompt, tee.surfd.fabric) == ("a t-shirt, in green velvet", "velvet")
    bpy.ops.surfd.edit(change="longer sleeves")
    assert json.loads(tee.surfd.measurements)["sleeve_length"] > sleeve_length + 0.09
    assert tee.surfd.fabric == "velvet"


def test_stroke_sets_the_hem_or_the_cuff(settings):
    dress = generate("a long-sleeved a-line maxi dress")
    draw([[(-0.2, 0.55), (0.2, 0.55)]])
    bpy.context.view_layer.objects.active = dress
    bpy.ops.surfd.cut_at_stroke()
    assert read_positions(dress)[:, 2].min() == pytest.approx(0.55, abs=0.025)
    bpy.ops.surfd.clear_sketch()
    draw([[(0.33, 1.13), (0.41, 1.21)]])
    bpy.context.view_layer.objects.active = dress
    bpy.ops.surfd.cut_at_stroke()
    x, _, z = read_positions(dress).T
    beyond_stroke = ((x - 0.37) - (z - 1.17))[(x > 0.25) & (z > 0.97)].max() / 2**0.5
    assert abs(beyond_stroke) < 0.03


def test_menswear_brings_the_male_mannequin_and_tucks_in(settings):
    generate("a men's shirt tucked into jeans")
    shirt, jeans = sorted(list_garments(), key=lambda garment: garment.surfd.title)
    assert settings.mannequin_build == "male"
    assert shirt.surfd.is_tucked and jeans.surfd.fitted and not shirt.surfd.fitted
