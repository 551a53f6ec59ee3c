import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from backend.conditions.style_parsing import parse_style
from backend.errors import SurfdError
from backend.geometry.mesh import Mesh, compute_face_areas
from backend.geometry.topology import find_twin_half_edges, get_half_edges
from backend.materials.colours import COLOURS, parse_hex_colour
from backend.materials.fabrics import FABRICS
from backend.materials.prints import PRINTS, draw_print
from backend.materials.style import DETAIL_KEYWORDS, Artwork, Style
from backend.materials.textures import build_materials
from backend.patterns.seams import align_to_seams, compute_seam_alignment
from backend.patterns.triangulation import triangulate_outline


def get_colour(name):
    return parse_hex_colour(COLOURS[name])


@pytest.mark.parametrize(
    ("prompt", "ground", "print_name", "print_colours", "collar"),
    [
        ("White shirt with BLUE stripes", "white", "stripes", ["blue"], None),
        ("a shirt with red polka dots", "white", "dots", ["red"], None),
        ("navy dress with a white collar", "navy", None, [], "white"),
        ("a white collar on a navy dress", "navy", None, [], "white"),
        ("green and black plaid", "green", "tartan", ["black"], None),
        ("a red shirt without stripes", "red", None, [], None),
    ],
)
def test_colours_are_assigned_to_their_parts(prompt, ground, print_name, print_colours, collar):
    style = parse_style(prompt, "shirt")
    assert (style.colour, style.print) == (get_colour(ground), print_name)
    assert style.print_colours == tuple(map(get_colour, print_colours))
    assert dict(style.part_colours).get("Collar") == (collar and get_colour(collar))


@pytest.mark.parametrize(
    ("prompt", "category", "expected"),
    [
        ("a shirt", "shirt", "collar buttons cuffs chest_pocket"),
        ("a collarless shirt without pockets or cuffs", "shirt", "buttons"),
        ("a zipped jacket", "jacket", "collar zip pockets"),
        ("a belted dress", "dress", "belt"),
        ("a shirt with a mandarin collar, no pockets", "shirt", "stand_collar buttons cuffs"),
        ("a polo shirt", "polo", "polo_collar half_placket"),
        ("a jacket with a shawl collar", "jacket", "shawl_lapels buttons pockets"),
        ("a hooded jacket", "jacket", "hood_down buttons pockets"),
    ],
)
def test_prompt_adds_and_removes_details(prompt, category, expected):
    assert parse_style(prompt, category).details == {"stitching", *expected.split()}


def test_overrides_take_precedence_and_are_validated():
    style = parse_style("a belted silk dress", "dress", 0, "denim", {"belt": False, "zip": True})
    assert (style.fabric, style.details) == ("denim", {"stitching", "zip"})
    with pytest.raises(SurfdError, match="no detail 'hat'"):
        parse_style("", "dress", details={"hat": True})


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*COLOURS, *FABRICS, *PRINTS, *DETAIL_KEYWORDS, "with", "no"]) | st.text()))
def test_any_prompt_gives_a_valid_style(words):
    style = parse_style(" ".join(words), "shirt")
    assert (
        style.fabric in FABRICS
        and style.print in (None, "blocks", *PRINTS)
        and style.details <= DETAIL_KEYWORDS.keys()
    )


def measure_wrap_error(image):
    """Return the step across the image's edges, relative to the largest step inside it."""
    values = np.asarray(image.convert("RGB"), float)
    steps = [
        np.abs(np.roll(rows, 1, axis=0) - rows).mean(axis=(1, 2)) for rows in (values, values.swapaxes(0, 1))
    ]
    return max(step[0] / (step[1:].max() + 1) for step in steps)


@pytest.mark.parametrize("fabric", FABRICS)
def test_fabric_textures_tile(fabric):
    cloth = build_materials(Style(fabric, get_colour("red")), 2.0)[0]
    assert cloth.colour[0] > 1.5 * cloth.colour[1]
    assert all(
        measure_wrap_error(Image.open(io.BytesIO(content))) < 1.3
        for content, _, _ in map(cloth.textures.get, ("colour", "normal", "roughness"))
    )


@pytest.mark.parametrize("name", PRINTS)
def test_print_tiles_and_varies_with_the_seed(name):
    images = [draw_print(Style("cotton", get_colour("tan"), name, seed=seed)) for seed in range(4)]
    assert len({image.tobytes() for image in images}) > 1
    assert np.asarray(images[0]).std(axis=(0, 1)).max() > 10 and measure_wrap_error(images[0]) < 1.3


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0, 3.14), st.floats(-0.05, 0.05))
def test_aligned_edges_follow_a_straight_seam(angle, offset):
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    points, faces = triangulate_outline(0.2 * np.column_stack([np.cos(angles), np.sin(angles)]), 0.012)
    mesh, normal = Mesh(np.pad(points, ((0, 0), (0, 1))), faces), (np.cos(angle), np.sin(angle), 0)
    distances = mesh.vertices @ normal - offset
    aligned = align_to_seams(mesh, compute_seam_alignment(mesh, np.column_stack([distances, -distances])))
    distances, twins = aligned.vertices @ normal - offset, find_twin_half_edges(aligned)
    sides = distances[faces].sum(axis=1) > 0
    seam = get_half_edges(aligned)[(twins >= 0) & (np.repeat(sides, 3) != sides[twins // 3])]
    assert np.abs(distances[seam]).mean() < 0.0003
    assert compute_face_areas(aligned).sum() == pytest.approx(compute_face_areas(mesh).sum(), rel=0.002)


def test_preview_texture_repeats_the_print_at_its_true_scale():
    style = Style("cotton", get_colour("black"), "stripes")
    textures = build_materials(style, 1.0)[0].textures

    def count_stripes(role):
        column = np.asarray(Image.open(io.BytesIO(textures[role].content)).convert("L"))[:, 0] > 128
        return (column & ~np.roll(column, 1)).sum()

    assert textures["colour"].scale == 5 and count_stripes("preview") == 5 * count_stripes("colour")


@pytest.mark.parametrize("size", [(60, 60), (90, 60), (20, 100)])
def test_artwork_repeat_keeps_its_width_and_aspect_ratio(size):
    image, file = Image.new("RGB", size, "white"), io.BytesIO()
    image.paste("black", (0, 0, size[0] // 2, size[1] // 2))
    image.save(file, "PNG")
    style = Style("cotton", get_colour("red"), artwork=Artwork(file.getvalue(), size=0.1))
    texture = build_materials(style, 1.0)[0].textures["colour"]
    is_black = np.asarray(Image.open(io.BytesIO(texture.content)).convert("L")) < 128
    width, height = (line.argmin() / len(line) / texture.scale for line in (is_black[0], is_black[:, 0]))
    assert (width, height) == pytest.approx((0.05, 0.05 * size[1] / size[0]), rel=0.03)


def test_lettering_that_the_font_lacks_is_refused():
    assert build_materials(parse_style('a tee with "Go 4 it!"', "t-shirt"), 2.0)[-1].textures
    with pytest.raises(SurfdError, match="font has no '猫'"):
        build_materials(parse_style('a tee with "猫"', "t-shirt"), 2.0)
