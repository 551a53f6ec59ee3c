"""A garment's outline and fabric from a photo, and drawings on untidy paper."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from backend import Conditions, SurfdError
from backend.conditions.sketch import rasterize_sketch
from backend.io.images import read_image
from backend.photos.fabric import extract_fabric
from backend.photos.outline import Outline, measure_outline

TEE = np.array(
    [
        (170, 60),
        (90, 95),
        (40, 190),
        (100, 215),
        (125, 170),
        (125, 390),
        (325, 390),
        (325, 170),
        (350, 215),
        (410, 190),
        (360, 95),
        (280, 60),
        (225, 95),
    ]
)
RED = (170, 40, 50)


def draw_tee(image, **style):
    ImageDraw.Draw(image).polygon(TEE.ravel().tolist(), **style)
    return image


def photograph(cloth):
    """Return a photo of a T-shirt in `cloth` on a floor, lit from one side, and its mask."""
    mask = draw_tee(Image.new("L", cloth.size), fill=255)
    floor = Image.fromarray(
        np.random.default_rng(0).normal((190, 175, 150), 6, (448, 448, 3)).astype(np.uint8)
    )
    pixels = np.asarray(Image.composite(cloth, floor, mask)) * np.linspace(0.85, 1.05, 448)[:, None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), np.asarray(mask) > 0


def extract_tee_fabric(cloth):
    return extract_fabric(*photograph(cloth), Outline(0.002, None, (190, 225), None), True)


def test_plain_cloth_gives_its_colour_and_no_artwork():
    fabric = extract_tee_fabric(Image.new("RGB", (448, 448), RED))
    assert fabric.artwork is None
    assert 255 * np.array(fabric.colour) == pytest.approx(RED, abs=10)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(12, 50))
def test_stripes_repeat_without_a_seam_at_their_scale(period):
    rows = np.where(np.arange(448)[:, None, None] % period < period / 2, RED, (235, 235, 235))
    artwork = extract_tee_fabric(Image.fromarray(np.tile(rows, (1, 448, 1)).astype(np.uint8))).artwork
    tile = Image.open(io.BytesIO(artwork.content))
    assert artwork.placement == "repeat"
    assert min(tile.height % period, -tile.height % period) <= 1
    assert artwork.size == pytest.approx(0.002 * tile.width)


@pytest.mark.parametrize("centre", [(225, 190), (265, 165), (200, 300)])
def test_graphic_keeps_its_size_and_its_offset_from_the_bust(centre):
    cloth = Image.new("RGB", (448, 448), RED)
    ImageDraw.Draw(cloth).circle(centre, 25, "yellow")
    artwork = extract_tee_fabric(cloth).artwork
    image = Image.open(io.BytesIO(artwork.content))
    ink = np.argwhere(np.asarray(image)[..., 3] > 127)[:, ::-1]
    assert (artwork.placement, artwork.size) == ("chest", pytest.approx(0.002 * image.width))
    assert ink.mean(axis=0) - np.array(image.size) // 2 + (225, 190) == pytest.approx(centre, abs=1)
    assert np.ptp(ink, axis=0) == pytest.approx((50, 50), abs=2)


def test_background_beside_the_trunk_is_no_graphic():
    cloth = Image.new("RGB", (448, 448), RED)
    ImageDraw.Draw(cloth).rectangle((130, 200, 146, 330), (190, 175, 150))
    assert extract_tee_fabric(cloth).artwork is None


def test_sparse_dots_are_a_repeat():
    cloth = Image.new("RGB", (448, 448), RED)
    for x, y in np.mgrid[10:448:32, 10:448:32].reshape(2, -1).T.tolist():
        ImageDraw.Draw(cloth).circle((x, y), 5, "white")
    assert extract_tee_fabric(cloth).artwork.placement == "repeat"


@pytest.mark.parametrize(("hem_width", "expected"), [(105, "pencil"), (160, "a-line"), (260, "flared")])
def test_outline_gives_the_flare(hem_width, expected):
    mask = np.abs(np.arange(300) - 150) < np.linspace(100, hem_width, 150)[:, None] / 2
    assert measure_outline(mask, "skirt").silhouette == expected


def test_longer_outline_gives_a_lower_hem():
    masks = [np.pad(np.ones((length, 100), bool), 20) for length in (110, 200)]
    assert [measure_outline(mask, "skirt").hem_height for mask in masks] == pytest.approx(
        [0.65, 0.31], abs=0.01
    )


def test_garment_is_found_and_keeps_its_colour_unless_the_prompt_names_one(generator):
    photo, mask = photograph(Image.new("RGB", (448, 448), RED))
    conditions = Conditions(photo=photo, category="t-shirt")
    found = np.asarray(generator.read_photo(conditions).cutout)[..., 3] > 0
    assert (found & mask).sum() / (found | mask).sum() > 0.95
    assert 255 * np.array(generator.generate(conditions).style.colour) == pytest.approx(RED, abs=10)
    assert np.argmax(generator.generate(Conditions("green", "t-shirt", photo=photo)).style.colour) == 1


def test_photo_without_a_garment_is_refused(generator):
    house = Image.new("RGB", (400, 400), "skyblue")
    draw = ImageDraw.Draw(house)
    draw.rectangle((0, 320, 400, 400), "green")
    draw.rectangle((100, 180, 300, 340), "wheat")
    draw.polygon((80, 180, 200, 70, 320, 180), "darkred")
    draw.rectangle((180, 260, 220, 340), "brown")
    with pytest.raises(SurfdError, match="no garment"):
        generator.generate(Conditions(photo=house))


def draw_page(ruling=0, is_squared=False, has_note=False, angle=0, desk=None):
    page = Image.new("RGB", (560, 560), (250, 247, 238))
    draw = ImageDraw.Draw(page)
    for position in range(7, 560, ruling) if ruling else ():
        draw.line((0, position, 560, position), (150, 175, 215))
        draw.line((position, 0, position, 560 * is_squared), (150, 175, 215))
    draw_tee(page, outline=(60, 60, 70), width=3)
    draw.text((470, 520), "idea 7" * has_note, "black", font_size=20)
    if desk:
        page = Image.fromarray(np.pad(page, ((90, 90), (200, 200), (0, 0)), constant_values=desk))
    return page.rotate(angle, Image.Resampling.BILINEAR, fillcolor=(desk,) * 3) if angle else page


@pytest.mark.parametrize(
    "options",
    [
        {"ruling": 24},
        {"ruling": 14, "is_squared": True},
        {"has_note": True},
        {"desk": 60},
        {"desk": 90, "angle": 6, "ruling": 24},
    ],
)
def test_untidy_page_gives_the_clean_sketch(options):
    expected, actual = (rasterize_sketch(page, None).ravel() for page in (draw_page(), draw_page(**options)))
    assert np.corrcoef(expected, actual)[0, 1] > 0.85


def test_svg_and_avif_give_the_same_sketch_as_png():
    points = " ".join(map(str, TEE.ravel()))
    polygon = f'<polygon points="{points}" fill="none" stroke="black" stroke-width="3"/>'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 560">{polygon}</svg>'
    draw_page().save(avif := io.BytesIO(), "AVIF")
    for content in (svg.encode(), avif.getvalue()):
        actual = rasterize_sketch(read_image(io.BytesIO(content)), None).ravel()
        assert np.corrcoef(rasterize_sketch(draw_page(), None).ravel(), actual)[0, 1] > 0.85


def test_svg_that_refers_to_a_file_is_refused(tmp_path):
    draw_page().save(tmp_path / "private.png")
    svg = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{tmp_path}/private.png"/></svg>'
    with pytest.raises(SurfdError, match="may not contain images"):
        read_image(io.BytesIO(svg.encode()))
