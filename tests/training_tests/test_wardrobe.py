import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.body.mannequin import body_field, find_build
from backend.conditions.kinds import CATEGORY_KINDS
from backend.garment.categories import CATEGORIES
from backend.garment.soundness import find_topology_faults, structural_faults
from backend.geometry.topology import find_boundary_loops
from training.evaluation import held_out_prompts
from training.evaluation.measurements import measure_edges
from training.stages.garments import build_wardrobe, get_category_for_index
from training.synthetic import captions
from training.synthetic.designs import Design, sample_design
from training.synthetic.garments import drape_design
from training.synthetic.kinds import HELD_OUT_COMBINATIONS, KIND_OPTIONS
from training.synthetic.phrases import PHRASES, get_length_phrases

designs = st.builds(
    sample_design, st.sampled_from(list(KIND_OPTIONS)), st.integers(0, 10**6).map(np.random.default_rng)
)


@pytest.mark.parametrize("kind", KIND_OPTIONS)
def test_every_kind_drapes_soundly_with_panel_labels_on_its_own_mannequin(kind):
    designs = (sample_design(kind, np.random.default_rng([5, attempt])) for attempt in range(3))
    design, drape = next((design, result[0]) for design in designs if not (result := drape_design(design))[1])
    assert find_topology_faults(drape.mesh, design.openings) == []
    assert drape.coordinates.shape == (len(drape.mesh.faces), 3, 2) == (len(drape.slots), 3, 2)
    assert find_build(drape.mesh) == design.build or kind == "puffer"  # padding rests on neither


@settings(max_examples=300, deadline=None, derandomize=True)
@given(designs)
def test_no_design_has_a_held_out_combination(design):
    assert not any(combination.items() <= design.attributes.items() for combination in HELD_OUT_COMBINATIONS)


def test_wardrobe_has_the_categories_of_the_prompts():
    assert KIND_OPTIONS.keys() == CATEGORIES.keys() == CATEGORY_KINDS.keys()


@pytest.mark.parametrize("build", ["female", "male"])
def test_hem_of_a_top_is_level_and_does_not_flick_outwards(build):
    attributes = {
        "kind": "t-shirt",
        "build": build,
        "sleeves": "short",
        "sleeve_shape": "plain",
        "neckline": "crew",
        "fit": "regular",
    }
    sizes = {
        "length": 0.92,
        "sleeves": 0.2,
        "fit": 0.12,
        "neck_width": 0.075,
        "neck_depth": 0.08,
        "bending": 2e-5,
        "cutout": 0.5,
        "waist": 1.1,
    }
    mesh = drape_design(Design(attributes, sizes))[0].mesh
    hem = mesh.vertices[min(find_boundary_loops(mesh), key=lambda loop: mesh.vertices[loop, 1].mean())]
    above = mesh.vertices[np.abs(mesh.vertices[:, 1] - hem[:, 1].mean() - 0.06) < 0.01]
    assert np.ptp(hem[:, 1]) < 0.01
    assert hem[:, 0].max() - above[:, 0].max() < 0.012


def test_design_of_version_1_gets_the_current_attribute_names():
    design = Design.from_record({"attributes": {"kind": "jacket", "cuff": "plain"}, "sizes": {}})
    assert design.attributes == {
        "kind": "jacket",
        "sleeve_shape": "plain",
        "build": "female",
        "front": "open",
    }


@pytest.mark.parametrize("kind", ["t-shirt", "dress", "trousers", "coat"])
def test_drape_is_sound_repeatable_and_as_long_as_designed(kind, tmp_path):
    number = next(number for number in range(99) if get_category_for_index(number) == kind)
    (shape,) = build_wardrobe(tmp_path, range(number, number + 1), 3, 1)
    mesh = shape.mesh
    assert structural_faults(mesh, shape.design.openings, body_field(shape.build)) == []
    assert measure_edges(mesh)["hem"] == pytest.approx(shape.design.sizes["length"], abs=0.07)
    shape.path.unlink()
    assert np.array_equal(
        build_wardrobe(tmp_path, range(number, number + 1), 3, 1)[0].mesh.vertices, mesh.vertices
    )


@settings(max_examples=300, deadline=None, derandomize=True)
@given(designs, st.integers(0, 10**6))
def test_caption_fits_the_design_that_it_was_written_for(design, seed):
    caption = captions.write_caption(design.attributes, np.random.default_rng(seed))
    assert caption.attributes.items() <= design.attributes.items()
    assert design.attributes.items().isdisjoint(caption.list_excluded_pairs())
    assert not set("~+|") & set(caption.text)


def test_evaluation_uses_no_phrase_of_the_training_captions():
    def phrases(table):
        if isinstance(table, dict):
            return set().union(*map(phrases, table.values()))
        return {
            re.sub(r"\W", "", phrase.strip(" ~+").removeprefix("with "))
            for phrase in (table.split("|") if isinstance(table, str) else table)
        }

    trained = phrases(PHRASES).union(*(phrases(get_length_phrases(kind)) for kind in KIND_OPTIONS))
    lengths = (held_out_prompts._OWN_LENGTHS, held_out_prompts._TOPS, held_out_prompts._SKIRTS)
    assert not trained & phrases(held_out_prompts.PHRASES).union(*map(phrases, lengths))
    assert set(captions._FRAMES) & set(held_out_prompts.FRAMES) == {"{}"}
