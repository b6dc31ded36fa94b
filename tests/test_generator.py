import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.indices import index_pairs
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import as_array, is_physical
from skinsim.evaluation.realism import discrimination_auc, nearest_distances
from skinsim.generators.mixture import SkinGenerator
from skinsim.generators.physical import PhysicalGenerator


@pytest.fixture(scope="module")
def folds(faces):
    return assign_folds(people(faces), 5, seed=0)


@pytest.fixture(scope="module")
def training(faces, folds):
    return faces[folds > 0]


@pytest.fixture(scope="module")
def unseen(faces, folds):
    return faces[folds == 0]


@pytest.fixture(scope="module")
def generator(training):
    return SkinGenerator().fit(training)


def auc_against(real, spectra, owners):
    return discrimination_auc(as_array(real), people(real), spectra, owners, seed=0)


def test_draws_pass_for_real_and_are_no_copies(generator, training, unseen):
    draws = generator.sample(len(unseen), random_state=0)
    assert auc_against(unseen, draws, people(draws)) <= 0.65
    assert np.median(nearest_distances(draws, training)) >= 0.9 * np.median(nearest_distances(unseen, training))


@given(melanin=st.none() | st.floats(19, 110), erythema=st.none() | st.floats(13, 53))
def test_requests_are_met_exactly_by_physical_spectra(generator, melanin, erythema):
    assume(melanin is None or erythema is None or generator.covers(melanin, erythema))
    draws = generator.sample(20, melanin, erythema, random_state=0)
    assert draws.shape == (20, 31) and is_physical(draws).all()
    for asked, got in zip((melanin, erythema), index_pairs(draws).T, strict=True):
        assert got.std() > 0 if asked is None else got == pytest.approx(asked, abs=1e-8)


def test_every_pair_of_the_reference_can_be_requested(generator, training):
    asked = index_pairs(training)
    assert np.allclose(index_pairs(generator.sample(len(asked), *asked.T, random_state=0)), asked)


@pytest.mark.parametrize(("name", "column", "value"), [("melanin", 0, 60), ("erythema", 1, 22)])
def test_the_free_index_follows_the_reference(generator, training, name, column, value):
    measured = index_pairs(training)
    nearby = measured[np.abs(measured[:, column] - value) < 1.5, 1 - column]
    drawn = index_pairs(generator.sample(3000, random_state=0, **{name: value}))[:, 1 - column]
    assert np.percentile(drawn, [25, 50, 75]) == pytest.approx(np.percentile(nearby, [25, 50, 75]), abs=1.5)


def test_coverage_is_the_convex_hull(generator, training):
    pairs = np.random.default_rng(0).uniform([0, 0], [130, 70], (2000, 2))
    assert (generator.covers(*pairs.T) == (Delaunay(index_pairs(training)).find_simplex(pairs) >= 0)).all()


@pytest.mark.parametrize(
    ("fixed", "name", "value"),
    [
        ({}, "melanin", 150),
        ({}, "melanin", np.nan),
        ({}, "erythema", -np.inf),
        ({"melanin": 40}, "erythema", np.nan),
        ({"melanin": 20}, "erythema", 52),
    ],
)
def test_a_refusal_names_a_range_that_is_covered(generator, fixed, name, value):
    with pytest.raises(InputError, match="covers") as refusal:
        generator.sample(2, **fixed, **{name: value})
    if np.isfinite(value) or not fixed:
        for end in re.search(r"([\d.]+) to ([\d.]+)", str(refusal.value)).groups():
            assert is_physical(generator.sample(2, **fixed, **{name: float(end)})).all()


def test_counts_and_seeds(generator):
    assert generator.sample(0).shape == (0, 31)
    first, again, other = (generator.sample(5, random_state=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)
    with pytest.raises(InputError, match="negative"):
        generator.sample(-1)
    with pytest.raises(InputError, match="one for each"):
        generator.sample(3, melanin=np.array([30, 40]))


def test_small_and_degenerate_references(faces):
    values = as_array(faces)
    first, second = (SkinGenerator().fit(values[::40]).sample(200, random_state=0) for _ in range(2))
    assert np.array_equal(first, second) and is_physical(first).all()
    one_erythema = values[0] * np.linspace(0.8, 1.2, 60)[:, None]
    assert is_physical(SkinGenerator().fit(one_erythema).sample(20, random_state=0)).all()
    with pytest.raises(InputError, match="50 spectra that differ"):
        SkinGenerator().fit(np.tile(values[:10], (10, 1)))


def test_a_numpy_generator_serves_as_random_state(faces):
    fits = (PhysicalGenerator(np.random.default_rng(seed)).fit(faces[::40]) for seed in (1, 1, 2))
    first, again, other = (generator.sample(5, random_state=0) for generator in fits)
    assert first.equals(again) and not first.equals(other)


def test_physical_spectra_are_the_model_s_own_and_resemble_other_people(training, unseen):
    drawn = PhysicalGenerator().fit(training[::3]).sample(1000, random_state=0)
    assert np.array_equal(as_array(skinsim.simulate(drawn)), as_array(drawn))
    table = skinsim.Scorer().fit(unseen).score(drawn).table
    assert table["score"].iloc[-1] >= 0.7 and table["fidelity"].iloc[2:4].min() >= 0.5  # dark skin keeps its blood


def test_the_physical_method_meets_requests(faces, tmp_path):
    faces[::20].to_csv(reference := tmp_path / "reference.csv", index=False)
    drawn = skinsim.generate(30, 60, 25, "physical", reference=reference, seed=3)
    assert list(drawn)[:4] == ["id", "melanin", "blood", "oxygenation"]
    assert np.abs(index_pairs(drawn) - [60, 25]).max() < 0.2


def test_the_classifier_is_at_chance_on_real_skin_and_sees_faint_noise(faces, folds, unseen):
    other = faces[folds == 1]
    assert auc_against(unseen, as_array(other), people(other)) == pytest.approx(0.5, abs=0.07)
    noisy = as_array(other) + np.random.default_rng(0).normal(0, 0.1, (len(other), 31))
    assert auc_against(unseen, noisy, people(other)) > 0.9


def test_nearest_distances_match_brute_force(training, unseen):
    expected = cdist(as_array(unseen[:50]), as_array(training)).min(axis=1)
    assert nearest_distances(unseen[:50], training) == pytest.approx(expected)
