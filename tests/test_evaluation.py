import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

import skinsim
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import as_array
from skinsim.evaluation.comparison import compare, out_of_fold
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


def test_no_record_is_scored_by_a_fit_that_saw_it(faces):
    values, person = as_array(faces), people(faces)
    envelope = skinsim.PointwiseFilter((0, 1))  # accepts everything that it was fitted to
    folds, everyone = assign_folds(person, 5, 0), np.ones(len(values), dtype=bool)
    decisions = out_of_fold(envelope, values, person, everyone, folds, values, np.arange(len(values)))
    assert decisions[values[:, 15].argmax()] < 0 < np.median(decisions)


def test_the_protocol_finds_the_two_stage_filters_known_weaknesses(faces):
    detectors = {"two-stage": skinsim.TwoStageFilter(model=skinsim.BVCM(draws=100))}
    comparison = compare(detectors, faces, np.ones(len(faces), bool), 5, (8, 4, 20), 0, lambda _, f, *args: f(*args))
    row = comparison.summary().loc["two-stage"]
    columns = ["Real", "Fakes", "Half-size fakes", "Unseen lab, mean", "Unseen lab, worst"]
    assert row[columns].tolist() == pytest.approx([0.943, 0.14, 0.686, 0.927, 0.76], abs=0.015)
    assert row["Real, worst tone"] == pytest.approx(0.66, abs=0.05)
