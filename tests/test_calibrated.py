import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.interpolate import CubicSpline
from sklearn.base import BaseEstimator

from skinsim.core.errors import InputError
from skinsim.core.indices import CLASS_EDGES, TONES, melanin_index, tone_class
from skinsim.core.people import assign_folds, held_out, people
from skinsim.core.spectra import WAVELENGTHS, as_array
from skinsim.evaluation.corruptions import CORRUPTIONS
from skinsim.evaluation.fakes import make_fakes
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.filters.conformal import person_weights
from skinsim.filters.instruments import instrument_covariance


@pytest.fixture(scope="module")
def halves(faces):
    out = held_out(people(faces), 0.3, seed=0)
    return faces[~out], as_array(faces[out])


@pytest.fixture(scope="module")
def model(halves):
    return CalibratedFilter().fit(halves[0])


@pytest.fixture(scope="module")
def unseen(halves):
    return halves[1]


def test_targets_on_held_out_people(faces):
    values, folds = as_array(faces), assign_folds(people(faces), 5, seed=0)
    kinds = np.array([values, make_fakes(values, seed=1), make_fakes(values, amplitude=0.5, seed=2)])
    real, fakes, half_fakes = accepted = np.empty((3, len(values)), dtype=bool)
    for fold in range(5):
        model = CalibratedFilter().fit(faces[folds != fold])
        accepted[:, folds == fold] = [model.predict(kind[folds == fold]) == 1 for kind in kinds]
    assert 0.935 <= real.mean() <= 0.965
    assert fakes.mean() <= 0.005
    assert half_fakes.mean() <= 0.05
    for tone in TONES:
        assert real[tone_class(values) == tone].mean() >= 0.9
        assert fakes[tone_class(values) == tone].mean() <= 0.02


def test_targets_on_unseen_labs(faces):
    shares = [
        np.mean(CalibratedFilter().fit(faces[faces["lab"] != lab]).predict(records) == 1)
        for lab, records in faces.groupby("lab")
    ]
    assert np.mean(shares) >= 0.94
    assert min(shares) >= 0.8


@pytest.mark.parametrize(("split", "slack"), [(True, 0), (False, 0.01)])
def test_alpha_bounds_what_a_new_person_loses(faces, split, slack):
    """References of 80 people with unequal numbers of records; split calibration is the exact one."""
    values, person, alpha, losses = as_array(faces), people(faces), 0.2, []
    for seed in range(40):
        known = held_out(person, 80 / person.max(), seed)
        model = CalibratedFilter(alpha, split=split, random_state=seed).fit(values[known], groups=person[known])
        losses.append(np.average(model.predict(values[~known]) < 0, weights=person_weights(person[~known])))
    margin = 2 * np.std(losses) / np.sqrt(len(losses))
    assert alpha - 0.07 < np.mean(losses) <= alpha + slack + margin


def test_one_fit_serves_every_alpha(model, halves, unseen):
    table = model.explain(unseen)
    assert ((table["p_value"] > 0.05) == (table["verdict"] == "accepted")).all()
    assert CalibratedFilter(alpha=0.2).fit(halves[0]).offset_ == model.threshold(0.2)
    for alpha in (0.01, 0.2, 0.5):
        assert ((table["p_value"] > alpha) == (table["score"] >= model.threshold(alpha))).all()
        assert np.mean(table["p_value"] <= alpha) == pytest.approx(alpha, rel=0.15, abs=0.01)
    with pytest.raises(InputError, match="outside the range"):
        model.threshold(1e-6)


@pytest.mark.parametrize("edge", CLASS_EDGES)
def test_no_jump_at_a_class_boundary(model, unseen, edge):
    near = unseen[np.argsort(np.abs(melanin_index(unseen) - edge))[:20]]
    at_edge = near * 10 ** ((melanin_index(near)[:, None] - edge) / 100)
    below, above = (model.explain(at_edge * gain)["p_value"] for gain in (1.00001, 0.99999))
    assert np.abs(below - above).max() < 0.005


@pytest.mark.parametrize("centre", [450, 500, 560, 630, 680])
@pytest.mark.parametrize("height", [-3, 3])
def test_a_planted_bump_is_named(model, unseen, centre, height):
    skin = unseen[unseen.min(axis=1) > 5][::20]
    bumped = skin + height * np.exp(-0.5 * ((WAVELENGTHS - centre) / 10) ** 2)
    wording = rf"too {'high' if height > 0 else 'low'} (?:at|around) {centre} nm"
    assert model.explain(bumped)["reason"].str.match(wording).mean() > 0.9


@pytest.mark.parametrize(("known", "asked", "word"), [((0, 60), (75, 200), "darker"), ((40, 200), (0, 25), "lighter")])
def test_skin_of_an_unseen_tone_is_uncovered_and_its_fakes_are_rejected(faces, known, asked, word):
    tones = melanin_index(faces)
    reference, skin = (faces[(low < tones) & (tones < high)] for low, high in (known, asked))
    model = CalibratedFilter().fit(reference)
    table = model.explain(skin)
    assert (table["verdict"] != "accepted").all()
    assert np.mean((table["verdict"] == "uncovered") & table["reason"].str.startswith(word)) > 0.95
    assert np.mean(model.explain(make_fakes(skin, seed=0))["verdict"] == "rejected") > 0.9


def test_what_is_not_skin_of_any_tone_is_rejected(model):
    greys = np.linspace(1, 99, 50)[:, None] * np.ones(31)
    rising = 3 + 85 / (1 + np.exp((np.arange(450, 651, 25)[:, None] - WAVELENGTHS) / 10))
    table = model.explain(np.vstack([greys, rising, rising[:, ::-1]]))
    assert (table["verdict"] == "rejected").all()
    assert table["reason"][:50].str.endswith("not red enough for any skin").all()


@pytest.mark.filterwarnings("ignore")
def test_colour_checker_patches_are_rejected(model):
    import colour

    charts = (colour.SDS_COLOURCHECKERS[name] for name in ("BabelColor Average", "ColorChecker N Ohta"))
    patches = [100 * np.interp(WAVELENGTHS, sd.wavelengths, sd.values) for chart in charts for sd in chart.values()]
    assert (model.explain(np.array(patches))["verdict"] == "rejected").all()


def test_skin_on_another_instrument_is_accepted(model, unseen):
    noise = np.random.default_rng(0).normal(0, 0.15, unseen.shape)
    shifted = CubicSpline(WAVELENGTHS, unseen, axis=1)(WAVELENGTHS + 1.5)
    assert np.mean(model.predict(1.04 * shifted - 2.5 + noise) == 1) > 0.85


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corruptions_are_caught(model, unseen, name):
    assert np.mean(model.predict(CORRUPTIONS[name](unseen, 1, np.random.default_rng(0))) == 1) < 0.1


def test_instrument_covariance_forgives_instruments_but_not_a_bump(unseen):
    skin = unseen.mean(axis=0)
    precision = np.linalg.inv(instrument_covariance(skin))
    shift = CubicSpline(WAVELENGTHS, skin)(WAVELENGTHS + 1) - skin
    for change in (0.05 * skin, np.ones(31), shift):
        assert change @ precision @ change < 1
    bump = 3 * np.exp(-0.5 * ((WAVELENGTHS - 500) / 10) ** 2)
    assert bump @ precision @ bump > 25


@given(arrays(float, (3, 31), elements=st.floats(0, 100, exclude_min=True, exclude_max=True)))
def test_any_physical_spectrum_gets_a_finite_score_and_a_reason(model, values):
    table = model.explain(values, check_units=False)
    assert np.isfinite(table[["score", "p_value", "tone_gap"]]).all(axis=None)
    assert all(re.match("too|darker|lighter", reason) for reason in table["reason"])


def test_a_score_does_not_depend_on_the_batch(model, unseen):
    alone = [model.score_samples(row[None])[0] for row in unseen[::100]]
    assert model.score_samples(unseen)[::100] == pytest.approx(alone, abs=1e-10)
    assert model.explain(unseen[:0]).empty


@pytest.mark.parametrize("with_subjects", [True, False])
def test_a_small_narrow_reference(faces, with_subjects):
    records = faces[faces["lab"] == "Japan"]
    out = held_out(people(records), 0.3, seed=0)
    model = CalibratedFilter().fit(records[~out] if with_subjects else as_array(records[~out]))
    assert len(model.density_.weights_) == 1
    assert np.mean(model.predict(records[out]) == 1) > 0.85
    assert np.mean(model.predict(make_fakes(records[out], seed=0)) == 1) < 0.02


@pytest.mark.parametrize(("settings", "minimum"), [({}, 19), ({"alpha": 0.01}, 99), ({"split": True}, 118)])
def test_the_stated_minimum_of_people_is_enough_and_needed(faces, settings, minimum):
    values = np.unique(as_array(faces), axis=0)[::30]
    CalibratedFilter(**settings).fit(values, groups=np.arange(len(values)) % minimum)
    with pytest.raises(InputError, match=f"at least {minimum}"):
        CalibratedFilter(**settings).fit(values, groups=np.arange(len(values)) % (minimum - 1))


@pytest.mark.parametrize("alpha", [0, 1, np.nan])
def test_impossible_alpha(faces, alpha):
    with pytest.raises(InputError, match="between 0 and 1"):
        CalibratedFilter(alpha).fit(faces)


def test_fitted_state_is_plain_numbers_and_repeats(faces):
    def numbers(estimator):
        for name, value in vars(estimator).items():
            if name.endswith("_"):
                yield from numbers(value) if isinstance(value, BaseEstimator) else [np.asarray(value)]

    for first, second in zip(*(numbers(CalibratedFilter().fit(faces[::10])) for _ in range(2)), strict=True):
        assert first.dtype.kind in "fi" and np.array_equal(first, second)
