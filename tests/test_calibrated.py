import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.interpolate import CubicSpline
from sklearn.base import BaseEstimator

from skinsim.core.errors import InputError
from skinsim.core.indices import CLASS_EDGES, melanin_index, tone_class
from skinsim.core.people import held_out, people, person_weights
from skinsim.core.spectra import WAVELENGTHS, as_array, as_table, is_physical
from skinsim.evaluation.fakes import CORRUPTIONS, make_fakes
from skinsim.evaluation.impostors import BENT_CURVES, SMOOTH_CURVES, fit_curves, sigmoid
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.models.instruments import instrument_covariance


def with_bump(values, centre, height):
    return values * (1 + height * np.exp(-0.5 * ((WAVELENGTHS - centre) / 10) ** 2))


@pytest.fixture(scope="module")
def halves(issa):
    out = held_out(people(issa), 0.3, seed=0)
    return issa[~out], as_array(issa[out])


@pytest.fixture(scope="module")
def model(halves):
    return CalibratedFilter().fit(halves[0])


@pytest.fixture(scope="module")
def unseen(halves):
    return halves[1]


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
    table = model.explain(bumped)
    assert np.mean(table["verdict"] == "rejected") > 0.8
    assert table["reason"][table["verdict"] == "rejected"].str.match(wording).mean() > 0.95


@pytest.mark.parametrize(("known", "asked", "word"), [((0, 60), (75, 200), "darker"), ((40, 200), (0, 25), "lighter")])
def test_skin_of_an_unseen_tone_is_uncovered_and_its_fakes_are_rejected(faces, known, asked, word):
    tones = melanin_index(faces)
    reference, skin = (faces[(low < tones) & (tones < high)] for low, high in (known, asked))
    model = CalibratedFilter().fit(reference)
    table = model.explain(skin)
    assert (table["verdict"] != "accepted").all()
    assert np.mean((table["verdict"] == "uncovered") & table["reason"].str.startswith(word)) > 0.9
    assert np.mean(model.explain(make_fakes(skin, seed=0))["verdict"] == "rejected") > 0.9


def test_what_is_not_skin_of_any_tone_is_rejected(model):
    greys = np.linspace(1, 99, 50)[:, None] * np.ones(31)
    rising = 3 + 85 / (1 + np.exp((np.arange(450, 651, 25)[:, None] - WAVELENGTHS) / 10))
    table = model.explain(np.vstack([greys, rising, rising[:, ::-1]]))
    assert (table["verdict"] == "rejected").all()
    assert (table["reason"][:50] == "no haemoglobin edge near 580 nm").all()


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
    size = 1.1 if name == "band noise" else 1  # an SD of one point is close to the noise that is forgiven
    assert np.mean(model.predict(CORRUPTIONS[name](unseen, size, np.random.default_rng(0))) == 1) < 0.1


def noisy(values, sd):
    return values + np.random.default_rng(0).normal(0, sd, values.shape)


@pytest.mark.parametrize(("sd", "least"), [(0.3, 0.92), (0.5, 0.88)])
def test_ordinary_noise_is_reported_and_forgiven(model, unseen, sd, least):
    table = model.explain(noisy(unseen, sd))
    assert table["noise"].mean() == pytest.approx(sd, rel=0.04)
    assert np.mean(table["verdict"] == "accepted") >= least


def test_too_much_noise_is_named(model, unseen):
    table = model.explain(noisy(unseen[unseen.min(axis=1) > 8], 1.5))
    assert np.mean(table["verdict"] == "accepted") <= 0.02
    assert np.mean((table["verdict"] == "undecided") & table["reason"].str.startswith("too noisy to judge")) > 0.95


def test_the_stated_cut_in_noise_settles_dark_skin(model, unseen):
    dark = np.tile(unseen[melanin_index(unseen) >= 60], (5, 1))
    table = model.explain(noisy(dark, 0.3))
    undecided = table["verdict"] == "undecided"
    assert undecided.mean() > 0.4 and np.mean(table["verdict"] == "rejected") < 0.08
    assert np.array_equal(model.predict(noisy(dark, 0.3)) == 1, table["verdict"] == "accepted")
    cuts = table["reason"][undecided].str.extract(r"at this tone: 1/(\d+) of the noise").astype(float).to_numpy()
    for sd in (0.3 / cuts, table[["noise_needed"]][undecided].to_numpy()):
        assert np.mean(model.verdicts(noisy(dark[undecided], sd)) == "undecided") < 0.15


@pytest.mark.parametrize("sd", [0.3, 1.5, 3])
def test_what_is_plainly_not_skin_stays_rejected_however_noisy(model, unseen, sd):
    light = unseen[melanin_index(unseen) < 35]
    for wrong in (light[:, ::-1], np.full_like(light, 40), light + 30 * (WAVELENGTHS < 450)):
        assert np.mean(model.verdicts(noisy(wrong, sd)) == "rejected") > (0.99 if sd < 3 else 0.85)


def test_noise_that_takes_a_dark_band_below_zero_leaves_the_verdict_open(model, unseen):
    spectra = noisy(np.tile(unseen[melanin_index(unseen) >= 85], (50, 1)), 1.5)
    table = model.explain(spectra[spectra.min(axis=1) <= 0])
    assert len(table) > 50 and (table["p_value"] == 0).all()
    assert np.mean(table["verdict"] == "undecided") > 0.8


@pytest.mark.parametrize("name", BENT_CURVES)
@pytest.mark.parametrize("decimals", [3, 8])
def test_a_bent_curve_is_not_skin_of_any_tone(model, unseen, name, decimals):
    sample = np.vstack([unseen[::20], unseen[melanin_index(unseen) >= 60]])
    verdicts = pd.Series(model.verdicts(BENT_CURVES[name](sample).round(decimals)))
    assert verdicts.eq("accepted").groupby(tone_class(sample)).mean().max() <= 0.03
    assert decimals == 3 or verdicts.eq("rejected").mean() > 0.95


def test_a_soret_band_without_an_edge_is_not_blood(model, unseen):
    dark = unseen[melanin_index(unseen) >= 60]
    assert not model.accepts(np.exp(fit_curves(np.log(dark), 3, [[sigmoid(445, 5)]]))).any()


@pytest.mark.parametrize("missing", range(1, 6))
def test_fewer_bands_are_judged_with_their_own_calibration(model, unseen, missing):
    skin = as_table(unseen[:, missing:])
    table, p_values = model.explain(skin), model.p_values(skin)
    assert np.array_equal(table["p_value"], p_values)
    assert np.array_equal(model.predict(skin) == 1, p_values > 0.05)
    assert np.array_equal(table["verdict"] == "accepted", p_values > 0.05)
    assert np.array_equal(table["melanin_index"], melanin_index(unseen))
    for alpha in (0.05, 0.2, 0.5):
        assert np.mean(p_values <= alpha) == pytest.approx(alpha, rel=0.15, abs=0.015)
    assert model.accepts(make_fakes(unseen, seed=0)[:, missing:]).mean() < 0.01
    bumped = as_table(with_bump(unseen[:50], 630, 0.2)[:, missing:])
    assert model.explain(bumped)["reason"].mode()[0] == "too high around 630 nm (620-640 nm)"
    assert model.explain(skin[:1].assign(**{"500": np.nan}))["reason"][0] == "missing value at 500 nm"


def test_a_smooth_fault_or_one_wrong_band_is_not_taken_for_noise(model, unseen):
    spiked = unseen + 4 * np.eye(31)[np.random.default_rng(0).integers(3, 28, len(unseen))]
    for spoilt in (make_fakes(unseen, seed=0), spiked):
        table = model.explain(spoilt)
        assert table["noise"].median() < 0.1
        assert np.mean(table["verdict"] == "accepted") < 0.02


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 6])
@pytest.mark.parametrize(("there", "back"), [(np.asarray, np.asarray), (np.log, np.exp)])
def test_no_smooth_curve_is_skin_of_any_tone(model, unseen, degree, there, back):
    position = np.linspace(-1, 1, 31)
    curves = back(np.polyfit(position, there(unseen).T, degree).T @ np.vander(position, degree + 1).T)
    table = model.explain(curves[is_physical(curves)], check_units=False)
    assert (
        table.groupby(tone_class(curves[is_physical(curves)]))["verdict"].agg(lambda v: (v == "accepted").mean()).max()
        <= 0.01
    )
    if degree <= 2:
        assert np.mean(table["reason"] == "no haemoglobin edge near 580 nm") > 0.95


@pytest.mark.parametrize("shift", [-20, 20])
def test_misplaced_haemoglobin_bands_are_named_in_dark_skin(model, unseen, shift):
    dark = unseen[melanin_index(unseen) >= 60]
    table = model.explain(np.array([np.interp(WAVELENGTHS - shift, WAVELENGTHS, row) for row in dark]))
    assert np.mean(table["verdict"] == "accepted") <= 0.02
    assert table["reason"].mode()[0] == f"haemoglobin edge near {580 + shift} nm, not 580 nm"


def test_a_noisy_reference_accepts_its_like_and_still_rejects_fakes(halves, unseen):
    """Were most of the reference penalised, the threshold would sink so low that any quiet spectrum passed."""
    values, person = noisy(as_array(halves[0]), 0.8), people(halves[0])
    model = CalibratedFilter().fit(values[is_physical(values)], groups=person[is_physical(values)])
    assert model.accepts(noisy(unseen, 0.8)).mean() > 0.92
    assert model.accepts(make_fakes(unseen, amplitude=2, seed=0)).mean() < 0.05


@pytest.mark.parametrize("count", [100, 300, None])
def test_a_dark_reference_still_tells_skin_from_a_parabola(issa, count):
    """Its few records with an odd edge must not lift the requirement for blood."""
    dark = issa[melanin_index(issa) >= 60]
    model = CalibratedFilter().fit(dark.sample(count or len(dark), random_state=0))
    assert not model.accepts(SMOOTH_CURVES["parabola"](as_array(dark))).any()


def test_the_expected_curve_is_skin_and_lies_nearer_to_what_is_accepted(model, unseen, bioskin):
    values = np.vstack([as_array(bioskin), SMOOTH_CURVES["parabola"](unseen[::10])])
    expected, accepted = model.expected(values), model.accepts(values)
    distances = np.abs(expected - values).max(axis=1)
    assert model.accepts(expected)[melanin_index(values) < 110].mean() > 0.9
    assert np.median(np.abs(model.expected(unseen) - unseen).max(axis=1)) < 0.1
    assert np.median(distances[accepted]) < np.median(distances[~accepted])


@pytest.mark.parametrize("gain", [1, 0.1])
def test_the_expected_curve_takes_out_a_planted_bump_at_any_tone(model, unseen, gain):
    skin = gain * unseen[::20]
    errors = model.expected(with_bump(skin, 630, 0.2)) / skin - 1
    assert np.median(np.abs(errors).max(axis=1)) < 0.05


def test_the_expected_curve_lies_on_the_other_side_of_a_named_bump(model, bioskin):
    table = model.explain(bioskin)
    named = table["reason"].str.extract(r"^too (high|low) (?:at|around) (\d+)").dropna()
    values = as_array(bioskin)[named.index]
    gaps = (values - model.expected(values))[np.arange(len(named)), (named[1].astype(int) - 400) // 10]
    assert len(named) > 1000
    assert np.array_equal(gaps > 0, named[0] == "high")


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
    assert all(re.match("too|darker|lighter|no|an edge|haemoglobin", reason) for reason in table["reason"])


def test_a_score_does_not_depend_on_the_batch(model, unseen):
    alone = [model.score_samples(row[None])[0] for row in unseen[::100]]
    assert model.score_samples(unseen)[::100] == pytest.approx(alone, abs=1e-8)
    assert model.explain(unseen[:0]).empty


@pytest.mark.parametrize("with_subjects", [True, False])
def test_a_small_narrow_reference(faces, with_subjects):
    records = faces[faces["lab"] == "Japan"]
    out = held_out(people(records), 0.3, seed=0)
    model = CalibratedFilter().fit(records[~out] if with_subjects else as_array(records[~out]))
    assert len(model.density_.mixture_.weights_) == 1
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
    with pytest.raises(InputError, match="alpha"):
        CalibratedFilter(alpha).fit(faces)


def test_fitted_state_is_plain_numbers_and_repeats(faces):
    def numbers(estimator):
        for name, value in vars(estimator).items():
            if name.endswith("_"):
                for part in value if isinstance(value, tuple) else [value]:
                    yield from numbers(part) if isinstance(part, BaseEstimator) else [np.asarray(part)]

    for first, second in zip(*(numbers(CalibratedFilter().fit(faces[::10])) for _ in range(2)), strict=True):
        assert first.dtype.kind in "fi" and np.array_equal(first, second)
