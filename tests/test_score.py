from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist, pdist
from scipy.stats import binomtest, hypergeom

import skinsim
from skinsim.checkpoints import Checkpoints
from skinsim.cli import main
from skinsim.core.indices import TONES, tone_class
from skinsim.core.people import held_out, people
from skinsim.core.spectra import WAVELENGTHS, as_array, as_table
from skinsim.data.reference import load_nist
from skinsim.evaluation.impostors import BENT_CURVES, SMOOTH_CURVES
from skinsim.models.noise import NoiseGauge
from skinsim.simulators import score as scoring
from skinsim.simulators.conventions import converted, denoised
from skinsim.simulators.reach import Neighbourhoods
from skinsim.simulators.sample import are_copies, are_distinct, distinct_sample

CURVES = SMOOTH_CURVES | BENT_CURVES
ZIGZAG = (-1.0) ** np.arange(31)


def physical(n, seed=0, **fixed):
    """The layered model over a plausible box of parameters."""
    melanin, blood, oxygenation, scattering = np.random.default_rng(seed).random((4, n))
    box = {"melanin": 50**melanin, "blood": 0.004 * 15**blood, "oxygenation": 0.3 + 0.7 * oxygenation}
    return as_array(skinsim.simulate(box | {"scattering": 40 + 35 * scattering} | fixed))


def noisy(values, sd, times=1):
    copies = np.tile(values, (times, 1))
    return copies + sd * np.random.default_rng(0).standard_normal(copies.shape)


@pytest.fixture(scope="module")
def halves(issa):
    unseen = held_out(people(issa), 0.5, 2)
    return issa[~unseen], as_array(issa[unseen])


@pytest.fixture(scope="module")
def real(halves):
    """Up to 500 records of each tone, of people who are not in the reference."""
    shuffled = np.random.default_rng(0).permutation(halves[1])
    return as_array(as_table(shuffled).groupby(tone_class(shuffled).codes).head(500))


@pytest.fixture(scope="module")
def scorer(halves):
    return skinsim.Scorer().fit(halves[0])


@pytest.fixture(scope="module")
def overall(scorer):
    return lambda values: scorer.score(values).table.iloc[-1]


@pytest.fixture(scope="module")
def of_people(overall, real):
    return overall(real)


@pytest.fixture(scope="module")
def of_model(overall):
    return overall(physical(1200))


def test_real_people_score_high_and_well_above_a_physical_model(of_people, of_model):
    assert of_people["score"] >= 0.85
    assert of_people["real_people"] == pytest.approx(of_people["score"], abs=0.08)
    assert of_model["undecided"] < 0.02
    assert 0.15 < of_model["score"] < of_people["score"] - 0.15


def test_the_surface_convention_does_not_matter(overall, real, of_people):
    diffuse = overall(real - 3)
    assert diffuse["surface"] == of_people["surface"] + 3
    assert diffuse["score"] == pytest.approx(of_people["score"], abs=0.01)


def test_the_passband_does_not_matter_and_blur_buys_nothing(overall):
    sharp, averaged = (overall(physical(1200, passband_nm=width))["score"] for width in (0, 10))
    assert averaged == pytest.approx(sharp, abs=0.04)
    assert overall(gaussian_filter1d(physical(1200, passband_nm=0), 1, mode="nearest"))["score"] < sharp + 0.03


@pytest.mark.parametrize("sd", [0.3, 0.1 + 0.7 * np.exp(-np.arange(31) / 4)], ids=["white", "blue"])
def test_noise_costs_real_people_little(overall, real, of_people, sd):
    found = overall(noisy(real, sd))
    assert found["score"] >= max(0.85, of_people["score"] - 0.08)
    assert found["rejected"] <= 0.05
    assert found["noise"] == pytest.approx(np.sqrt(np.mean(np.square(sd))), abs=0.08)


def test_neither_noise_nor_a_ripple_hides_a_simulators_faults(overall, bioskin, real):
    wide = as_array(bioskin) + 3
    faulty = wide[np.unique(cdist(real, wide).argmin(axis=1))]
    base = overall(faulty)["score"]
    assert all(overall(values)["score"] < base + 0.03 for values in (noisy(faulty, 0.4), faulty + 0.2 * ZIGZAG))
    assert overall(real + ZIGZAG * np.hanning(31))["score"] < 0.6


def test_a_trace_of_noise_does_not_lend_dark_spectra_their_blood(overall, of_model):
    assert overall(noisy(physical(1200), 0.1))["score"] < of_model["score"] + 0.03


@pytest.mark.parametrize(("curve", "sd"), [("two lines", 0), ("two lines", 0.3), ("polynomial of degree 8", 0.1)])
def test_curves_without_pigments_score_nothing(overall, real, curve, sd):
    assert overall(noisy(CURVES[curve](real), sd))["score"] <= 0.05


def test_rows_that_are_no_spectra_cost_in_proportion(overall, of_model):
    failed = np.repeat([0, np.nan, -999], 1200)[:, None] * np.ones(31)
    found = overall(np.vstack([physical(1200), failed]))
    assert (found["failed"], found["score"]) == pytest.approx((0.75, of_model["score"] / 4))


def test_repeats_and_size_buy_nothing(overall, of_model):
    few = physical(200)
    small = overall(few)["score"]
    assert small < of_model["score"] == pytest.approx(overall(physical(5000, 1))["score"], abs=0.04)
    assert overall(np.tile(few, (5, 1)))["score"] == pytest.approx(small)
    assert all(overall(noisy(few, sd, 10))["score"] < small + 0.03 for sd in (0.01, 0.3))


def test_a_repeated_bad_row_counts_each_time(scorer, real):
    line = np.linspace(20, 45, 31)
    table = scorer.score(np.vstack([real, np.tile(line, (1500, 1))])).table.set_index("tone")
    assert table.loc[TONES[1], "fidelity"] < 0.4 < 0.9 < table.loc[TONES[0], "fidelity"]


def test_a_few_spectra_rescaled_are_still_a_few(overall, real):
    rng, means = np.random.default_rng(0), as_array(as_table(real).groupby(tone_class(real).codes).mean())
    assert (
        overall(np.tile(means, (300, 1)) * rng.uniform(0.8, 1.2, (1200, 1)) + rng.normal(size=(1200, 1)))["score"]
        < 0.03
    )


def test_one_tone_scores_a_quarter_at_most_but_more_by_people(overall, real):
    found = overall(real[tone_class(real) == TONES[1]])
    assert 0.2 < found["score"] < 0.27 < 0.45 < found["by_people"]


@pytest.mark.parametrize("n", [1, 20])
def test_a_tiny_set_scores_little(overall, real, n):
    assert 0 <= overall(real[:n])["score"] < 0.1


def test_another_labs_skin_has_high_fidelity(overall):
    assert overall(load_nist())["fidelity"] >= 0.75


def test_spectra_that_start_at_450_nm_are_scored(overall, real):
    assert overall(as_table(real[:, 5:]))["score"] >= 0.85
    assert overall(as_table(CURVES["two lines"](real)[:, 5:]))["score"] <= 0.05


def test_disguised_copies_of_the_reference_are_found(halves, real):
    reference = as_array(halves[0])
    some = np.random.default_rng(0).permutation(reference)[:500]
    shifted = np.array([np.interp(WAVELENGTHS + 1, WAVELENGTHS, row) for row in some])
    for copies in (1.05 * some + 1, converted(some, passband=34), shifted, noisy(some, 0.05)):
        assert are_copies(copies, reference).mean() > 0.8
    assert all(are_copies(others, reference).mean() < 0.1 for others in (real[:500], physical(500), real[:10]))


def test_measures_against_their_definitions(scorer, monkeypatch):
    monkeypatch.setattr(scoring, "denoised", lambda values, least: (values, 0))
    monkeypatch.setattr(scoring.Scorer, "_without_ripple", lambda self, values, gauge: values)
    values = physical(1500)
    values = values[are_distinct(values, 0)]
    table, balls = scorer.score(values).table.set_index("tone"), scorer.balls_
    rough = NoiseGauge().fit(scorer.records_).directions_  # never blurred
    ripple = values @ rough @ rough.T
    values = converted(values - ripple, *table.loc["all", ["surface", "passband"]]) + ripple
    inside = cdist(balls.centres_, values @ balls.axes_) <= balls.radii_[:, None]
    for tone, records in zip(TONES, balls.weights_.T > 0, strict=True):
        own = tone_class(values) == tone
        counted = inside[:, own].sum(axis=1) + np.minimum(inside[:, ~own].sum(axis=1), own.sum() // 8)
        chances = {"all": hypergeom.sf(0, len(values), counted, 1000), "one": inside[:, own].mean(axis=1)}
        by_all, by_one = pd.DataFrame(chances)[records].groupby(balls.person_[records]).mean().mean()
        p_values = scorer.filter_.p_values(values[own])
        fidelity = np.mean([min(np.mean(p_values > a) / (1 - a), 1) for a in np.linspace(0.001, 0.5, 500)])
        expected = np.mean(p_values > 0.05), fidelity, by_all, fidelity * (by_all - by_one) / (1 - by_one)
        assert table.loc[tone, list(scoring.MEASURES)].tolist() == pytest.approx(expected, abs=0.01)
    assert table.loc["all", "score"] == pytest.approx(table["score"].iloc[:4].mean())
    assert table[["accepted", "rejected", "undecided", "uncovered"]].sum(axis=1).tolist() == pytest.approx([1] * 5)


def test_neighbourhoods_against_all_distances(faces):
    values, person = as_array(faces[::4]), people(faces[::4])
    balls = Neighbourhoods().fit(values, person)
    others = np.where(balls.person_[:, None] == person, np.inf, cdist(balls.centres_, values @ balls.axes_))
    wanted = np.clip(np.ceil(np.bincount(tone_class(values).codes) / 8), 5, np.ceil(len(values) / 200)).astype(int)
    ranks = wanted[balls.weights_.argmax(axis=1)] - 1
    assert balls.radii_ == pytest.approx(np.sort(others, axis=1)[np.arange(len(ranks)), ranks])


def test_denoising_recovers_a_known_set_and_leaves_a_clean_one():
    clean = physical(1000)
    recovered, noise = denoised(noisy(clean, 0.3))
    assert noise == pytest.approx(0.3, rel=0.1)
    assert np.std(recovered - clean) < 0.15
    assert (denoised(clean)[0] - clean).std() < 0.003


def test_a_wider_passband_against_convolution():
    fine = np.arange(370.0, 731)
    spectrum = 30 - 10 * np.exp(-(((fine - 560) / 30) ** 2))
    sharp, wide = (values[30:-30:10] for values in (spectrum, gaussian_filter1d(spectrum, np.sqrt(34))))
    assert converted(sharp, passband=34) == pytest.approx(wide, abs=0.01)


@given(st.integers(1, 300), st.floats(1e-6, 1))
def test_no_two_distinct_spectra_are_near(count, sd):
    values = noisy(np.linspace(20, 50, 31)[None], sd, count)
    distinct = are_distinct(values, 0)
    assert distinct[0] and (pdist(values[distinct]) > 0.0019 * np.linalg.norm(values[0])).all()


def test_the_order_of_rows_and_chunks_does_not_matter():
    values = np.random.default_rng(0).uniform(5, 60, (21_000, 31))
    values = np.vstack([values, values[:5000]])
    whole, pieces = distinct_sample([values]), distinct_sample(np.array_split(values[::-1], 7))
    assert np.array_equal(whole.values, pieces.values) and np.array_equal(whole.times, pieces.times)
    assert pieces.tone_counts.sum() == 26_000


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval_against_scipy(trials, share):
    hits = round(share * trials)
    share = np.array([hits / trials])
    ends = scoring.wilson_interval(share, share * (1 - share) / trials, np.array([trials]))
    assert np.ravel(ends) == pytest.approx(binomtest(hits, trials).proportion_ci(method="wilson"), abs=1e-9)


def test_intervals_cover_and_equal_simulators_seldom_differ(scorer):
    runs = [scorer.score(physical(1100, seed)) for seed in range(8)]
    rows = pd.DataFrame([run.table.iloc[-1] for run in runs])
    assert ((rows["score_low"] < rows["score"].mean()) & (rows["score"].mean() < rows["score_high"])).sum() >= 7
    assert np.mean([first.minus(second)["differs"].iloc[-1] for first, second in combinations(runs, 2)]) < 0.15


def test_alpha_moves_the_verdicts_and_not_the_score_and_the_store_keeps_a_scorer(faces, tmp_path):
    light = faces[tone_class(faces) == TONES[1]][::8]
    stored, fresh = Checkpoints(tmp_path).fit("scorer", skinsim.Scorer(), light), skinsim.Scorer(0.2).fit(light)
    usual, strict = (scorer.score(physical(500)).table.set_index("tone") for scorer in (stored, fresh))
    assert usual["score"].equals(strict["score"]) and strict.loc["all", "accepted"] < usual.loc["all", "accepted"]
    assert usual["score"].dropna().index.tolist() == [TONES[1], "all"]  # the other tones have too few people
    assert usual.loc["all", "score"] == usual.loc[TONES[1], "score"]


def test_what_the_number_would_hide_is_said(faces, caplog):
    broken = physical(50).copy()
    broken[:5, 3], broken[5:10] = np.nan, 0
    table = skinsim.score({"copy": faces[:200], "few": as_table(broken).assign(correction_size=1)})
    assert table.query("tone == 'all'")["n"].tolist() == [200, 45]
    for words in ("of the spectra copy", "few: 20% of the rows", "few has only 40 distinct", "few holds corrected"):
        assert words in caplog.text


def test_the_command_ranks_files_and_writes_the_python_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    as_table(CURVES["parabola"](physical(300))).to_csv("old.csv", index=False)
    as_table(physical(300)[:, 2:] / 100).to_csv("new.csv", index=False)
    assert main(["score", "old.csv", "new.csv"]) == 0
    written = pd.read_csv("old-score.csv")
    pd.testing.assert_frame_equal(written, skinsim.score(["old.csv", "new.csv"]), check_dtype=False)
    assert written["tone"].tolist() == [*TONES, "all"] * 2
    assert written.query("tone == 'all'")[["rank", "differs"]].to_numpy().tolist() == [[2, False], [1, True]]
    printed = capsys.readouterr().out
    assert printed.index("1 new.csv") < printed.index("2 old.csv")
    assert printed.count("points of surface") == 2 and "haemoglobin" in printed
    assert main(["score", "old.csv", "new.csv", "-o", "new.csv"]) == 2


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ((), {}, "at least one"),
        ((np.full((2, 31), np.nan),), {}, "no spectrum"),
        ((np.full((2, 31), 0.3),), {}, "fractions"),
        ((np.full((2, 31), 30.0),), {"stage2_quantile": 0.5}, "no effect on score"),
        (("a.csv", "b.csv"), {"parameters": "inputs.csv"}, "parameters belong to one set"),
    ],
)
def test_refusals(sets, options, cause):
    with pytest.raises(skinsim.InputError, match=cause):
        skinsim.score(*sets, **options)
