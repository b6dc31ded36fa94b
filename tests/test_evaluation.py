import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

import skinsim
from skinsim.core.people import people
from skinsim.core.spectra import WAVELENGTHS, as_array
from skinsim.evaluation.comparison import UNSEEN_LAB, Contender, compare
from skinsim.evaluation.experiment import REAL, Experiment
from skinsim.evaluation.impostors import CURVES
from skinsim.evaluation.metrics import roc, share_with_interval


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_copies_of_a_record_do_not_narrow_an_interval(hits):
    outcomes, expected = np.arange(40) < hits, stats.binomtest(hits, 40).proportion_ci()
    ours = share_with_interval(np.repeat(outcomes, 5), np.repeat(np.arange(40), 5))
    assert (ours["low"], ours["high"]) == pytest.approx(expected, abs=0.004)


def test_intervals_cover_clustered_data():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(60), np.arange(60) % 8 + 1)
    trials = [share_with_interval(rng.random(len(person)) < rng.beta(2, 0.5, 60)[person], person) for _ in range(500)]
    assert 0.93 < np.mean([trial["low"] < 0.8 < trial["high"] for trial in trials]) < 0.99


def test_roc_points_are_scikit_learns():
    rng = np.random.default_rng(0)
    real, fake = rng.normal(1, 1, 50), rng.normal(0, 1, 70)
    theirs = np.column_stack(roc_curve(np.arange(120) < 50, np.r_[real, fake], drop_intermediate=False)[:2])
    assert all(np.isclose(theirs, point).all(axis=1).any() for point in roc(real, fake).items())


def compared(records, **detectors):
    everyone = np.ones(len(records), dtype=bool)
    labs = pd.factorize(records["lab"])[0]
    experiment = Experiment(as_array(records), people(records), everyone, labs, 5, (8, 4, 20), seed=0)
    contenders = {name: Contender(detector, everyone) for name, detector in detectors.items()}

    def call_each(run, jobs):
        return {name: run(*arguments) for name, arguments in jobs.items()}

    return compare(contenders, experiment, records, {"own": as_array(records)}, call_each)


def test_no_record_is_scored_by_a_fit_that_saw_it(faces):
    comparison = compared(faces, envelope=skinsim.PointwiseFilter((0, 1)))  # accepts all that it was fitted to
    assert comparison.of("own").overall()["envelope"] == 1
    for kind in (REAL, UNSEEN_LAB):
        decisions = comparison.of(kind).decisions["envelope"]
        assert decisions[faces["550"].argmax()] < 0 < decisions.median()


def test_a_sample_rich_in_rare_tones_estimates_the_share_of_all_records(faces):
    comparison = compared(faces, narrow=skinsim.PointwiseFilter((0.02, 1)))  # turns away mostly dark skin
    sampled, whole = comparison.of(REAL, 0.15), comparison.of(REAL).overall()["narrow"]
    assert sampled.overall()["narrow"] == pytest.approx(whole, abs=0.015)
    assert (sampled.decisions["narrow"] >= 0).mean() < whole - 0.05


def test_a_fold_that_cannot_be_fitted_counts_neither_way(faces):
    records = pd.concat([faces[faces["lab"] == "UK"][:300], faces[faces["lab"] == "Spain"][:40]], ignore_index=True)
    labs = compared(records, rule=skinsim.PointwiseFilter()).of(UNSEEN_LAB).shares("lab")["rule"]
    assert np.isnan(labs["UK"]) and labs["Spain"] > 0.5


def test_the_protocol_finds_the_two_stage_filters_known_weaknesses(faces):
    row = compared(faces, published=skinsim.TwoStageFilter(model=skinsim.BVCM(draws=100))).summary().loc["published"]
    columns = ["Real", "Fakes", "Half-size fakes", "Unseen lab, mean", "Unseen lab, worst"]
    assert row[columns].tolist() == pytest.approx([0.943, 0.14, 0.686, 0.927, 0.76], abs=0.015)
    assert row["Real, worst tone"] == pytest.approx(0.66, abs=0.05)


def test_the_curves_are_least_squares_fits(faces):
    values = as_array(faces)[::1000]
    parabolas = [np.polynomial.Polynomial.fit(WAVELENGTHS, row, 2)(WAVELENGTHS) for row in values]
    assert CURVES["parabola"](values) == pytest.approx(np.array(parabolas))
    sigmoid = 5 + 30 / (1 + np.exp((590 - WAVELENGTHS[None]) / 15))
    assert CURVES["sigmoid"](sigmoid) == pytest.approx(sigmoid)
