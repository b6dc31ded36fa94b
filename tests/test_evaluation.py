import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_curve
from sklearn.mixture import GaussianMixture

import skinsim
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import WAVELENGTHS, as_array, as_table
from skinsim.evaluation.baselines import AblatedFilter, Baseline
from skinsim.evaluation.impostors import BENT_CURVES, SMOOTH_CURVES
from skinsim.evaluation.metrics import roc, verdict_shares
from skinsim.evaluation.validation import cross_validate


def share_with_interval(hits, person):
    verdicts = pd.DataFrame({"verdict": np.where(hits, "accepted", "rejected"), "person": person, "set": "all"})
    return verdict_shares(verdicts, "set").loc["all"]


@pytest.mark.parametrize("hits", [0, 7, 40])
def test_copies_of_a_record_do_not_narrow_an_interval(hits):
    outcomes, expected = np.arange(40) < hits, stats.binomtest(hits, 40).proportion_ci()
    ours = share_with_interval(np.repeat(outcomes, 5), np.repeat(np.arange(40), 5))
    assert (ours["low"], ours["high"]) == pytest.approx(expected, abs=0.004)


def test_intervals_cover_clustered_data():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(60), np.arange(60) % 8 + 1)
    hits = np.concatenate([rng.random(len(person)) < rng.beta(2, 0.5, 60)[person] for _ in range(500)])
    groups = pd.MultiIndex.from_product([range(2), range(250), person], names=["half", "trial", "person"])
    verdicts = groups.to_frame(index=False).assign(verdict=np.where(hits, "accepted", "undecided"))
    trials = verdict_shares(verdicts, ["half", "trial"])
    assert 0.93 < ((trials["low"] < 0.8) & (trials["high"] > 0.8)).mean() < 0.99
    assert trials["undecided"].to_numpy() == pytest.approx(1 - hits.reshape(500, -1).mean(axis=1))
    assert set(trials["people"]) == {60} and not trials["rejected"].any()


def test_roc_points_are_scikit_learns():
    rng = np.random.default_rng(0)
    real, fake = rng.normal(1, 1, 50), rng.normal(0, 1, 70)
    theirs = np.column_stack(roc_curve(np.arange(120) < 50, np.r_[real, fake], drop_intermediate=False)[:2])
    assert all(np.isclose(theirs, point).all(axis=1).any() for point in roc(real, fake).items())


def accepted(table, by):
    return table["verdict"].eq("accepted").groupby(table[by]).mean()


def test_no_record_is_scored_by_a_fit_that_saw_it(faces):
    envelope = skinsim.PointwiseFilter((0, 1))  # accepts all that it was fitted to
    brightest, folds = faces.nlargest(1, "550"), assign_folds(people(faces), 5, 0)
    table = cross_validate(envelope, faces, folds, {"all": faces, "brightest": brightest}, {"own": faces})
    assert accepted(table, "set").tolist() == pytest.approx([0.998, 0, 1], abs=0.002)
    assert table["set"].value_counts(sort=False).tolist() == [len(faces), 1, len(faces)]
    assert (
        table.query("set == 'brightest'")[["site", "lab"]].values.tolist() == brightest[["site", "lab"]].values.tolist()
    )


def test_only_the_marked_records_are_learnt_from(faces):
    light = skinsim.melanin_index(faces) < 50
    table = cross_validate(skinsim.PointwiseFilter(), faces, faces["lab"], {"real": faces}, learn_from=light)
    assert accepted(table, "tone").round().tolist() == [1, 1, 0, 0]


def test_a_fold_that_cannot_be_fitted_counts_neither_way(faces):
    records = pd.concat([faces[faces["lab"] == "UK"][:300], faces[faces["lab"] == "Spain"][:40]])
    table = cross_validate(skinsim.PointwiseFilter(), records, records["lab"], {"real": records})
    assert table["lab"].tolist() == ["Spain"] * 40


def test_the_protocol_finds_the_two_stage_filters_known_weaknesses(faces):
    detector = skinsim.TwoStageFilter(model=skinsim.BVCM(draws=100))
    trials = {size: as_table(skinsim.make_fakes(faces, amplitude=size, seed=0)) for size in (0, 1, 0.5)}
    table = cross_validate(detector, faces, assign_folds(people(faces), 5, 0), trials)
    assert accepted(table, "set").tolist() == pytest.approx([0.943, 0.14, 0.686], abs=0.015)
    assert accepted(table.query("set == 0"), "tone").min() == pytest.approx(0.66, abs=0.05)
    labs = accepted(cross_validate(detector, faces, faces["lab"], {"real": faces}), "lab")
    assert [labs.mean(), labs.min()] == pytest.approx([0.927, 0.76], abs=0.015)


def test_a_baseline_is_calibrated_on_people_that_it_has_not_seen(faces):
    baseline = Baseline(GaussianMixture(init_params="random"), alpha=0.2)
    table = cross_validate(baseline, faces, assign_folds(people(faces), 5, 0), {"real": faces})
    assert accepted(table, "set")["real"] == pytest.approx(0.8, abs=0.02)


def test_without_the_blood_test_a_bent_line_passes(faces):
    lines, reference = BENT_CURVES["two lines"](faces[skinsim.melanin_index(faces) >= 60]), faces[::4]
    assert AblatedFilter(without="blood test").fit(reference).accepts(lines).mean() > 0.5
    assert not AblatedFilter().fit(reference).accepts(lines).any()


def test_the_curves_are_least_squares_fits(faces):
    values = as_array(faces)[::1000]
    parabolas = [np.polynomial.Polynomial.fit(WAVELENGTHS, row, 2)(WAVELENGTHS) for row in values]
    assert SMOOTH_CURVES["parabola"](values) == pytest.approx(np.array(parabolas))
    sigmoid = 5 + 30 / (1 + np.exp((590 - WAVELENGTHS[None]) / 15))
    assert SMOOTH_CURVES["sigmoid"](sigmoid) == pytest.approx(sigmoid)


def test_with_no_part_left_out_the_ablated_filter_is_the_default(faces, bioskin):
    whole, default = (kind().fit(faces[::4]).p_values(bioskin) for kind in (AblatedFilter, skinsim.CalibratedFilter))
    assert np.array_equal(whole, default)
