from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import binomtest, hypergeom

import skinsim
from skinsim.api.score import reference_and_scorer
from skinsim.cli import main
from skinsim.core.indices import TONES, tone_class
from skinsim.core.people import held_out, people
from skinsim.core.spectra import WAVELENGTHS, as_array, as_table
from skinsim.settings import Settings
from skinsim.simulators import reach
from skinsim.simulators.examples import draw_curves, kubelka_munk, power_curves
from skinsim.simulators.neighbours import within_radius
from skinsim.simulators.sample import distinct_sample
from skinsim.simulators.score import difference, wilson_interval


def physical(n, seed=0, surface=True):
    return as_array(kubelka_munk().simulate(kubelka_munk().draw(n, seed), surface))


def jittered(values, times, sd):
    copies = np.tile(values, (times, 1))
    return copies + np.random.default_rng(0).normal(0, sd, copies.shape)


@pytest.fixture(scope="module")
def halves(faces, tmp_path_factory):
    """The path of a reference, and the other people's spectra."""
    unseen, path = held_out(people(faces), 0.5, 2), tmp_path_factory.mktemp("score") / "reference.parquet"
    faces[~unseen].to_parquet(path)
    return path, as_array(faces[unseen])


@pytest.fixture
def scorer(halves):
    return reference_and_scorer(Settings(reference=halves[0]))[1]


@pytest.fixture
def overall(scorer):
    return lambda values: scorer.score(distinct_sample([values])).table.iloc[-1]


def test_real_people_score_high_and_one_tone_of_them_a_quarter_at_most(overall, halves):
    real = halves[1]
    assert overall(real)["score"] >= 0.85
    assert 0.2 < overall(real[tone_class(real) == TONES[1]])["score"] <= 0.25
    assert overall(jittered(real, 1, 1.5))["score"] < 0.05


@pytest.mark.parametrize("jitter", [0, 0.01, 0.2])
def test_the_best_single_spectrum_repeated_scores_nothing(scorer, overall, halves, jitter):
    real, balls = halves[1][scorer.detector.accepts(halves[1])], scorer.balls
    reached = (cdist(real, balls.centres) <= balls.radii) @ (scorer.weights / scorer.people)
    for best in reached.argmax(axis=0):
        assert overall(jittered(real[[best]], 2000, jitter))["score"] < 0.02


def test_curves_without_pigments_score_nothing(overall, halves):
    cubics = np.vander(WAVELENGTHS / 100 - 5.5, 4)
    fitted_to_people = halves[1] @ cubics @ np.linalg.pinv(cubics)
    for curves in (as_array(power_curves(draw_curves(4000, 0))), fitted_to_people):
        assert overall(curves)["score"] < 0.02


def test_surface_reflection_raises_a_physical_models_score():
    table = skinsim.score(physical(4000, surface=False), physical(4000), physical(4000, 1, surface=False))
    _, better, same = table[table["tone"] == "all"].itertuples()
    assert better.differs and better.difference_low > 0.1
    assert not same.differs


def test_size_and_copies_buy_nothing(scorer, overall):
    few, usual = physical(200), physical(4000)
    base, small = overall(usual)["score"], overall(few)["score"]
    assert overall(physical(40_000, 1))["score"] == pytest.approx(base, abs=0.03)
    assert overall(physical(1100, 2))["score"] == pytest.approx(base, abs=0.04)
    assert small < base
    assert overall(np.tile(few, (20, 1)))["score"] == small
    assert all(overall(jittered(few, 20, sd))["score"] < small + 0.02 for sd in (1e-6, 0.03, 0.2))
    padding = jittered(usual[scorer.detector.accepts(usual)][:8], 500, 0.03)
    assert overall(np.vstack([usual, padding]))["score"] < base + 0.01


def test_the_order_of_rows_and_chunks_does_not_matter():
    values = physical(21_000)
    whole, pieces = distinct_sample([values]), distinct_sample(np.array_split(values[::-1], 7))
    assert np.array_equal(whole.values, pieces.values)
    assert pieces.tone_counts.sum() == 21_000


def test_measures_against_their_definitions(scorer):
    values = distinct_sample([physical(1500)]).values
    table, balls = scorer.score(distinct_sample([values])).table.set_index("tone"), scorer.balls
    inside = cdist(balls.centres, values) <= balls.radii[:, None]
    for tone in TONES:
        own, records = tone_class(values) == tone, tone_class(balls.centres) == tone
        chances = {"all": hypergeom.sf(0, len(values), inside.sum(axis=1), 1000), "one": inside[:, own].mean(axis=1)}
        by_all, by_one = pd.DataFrame(chances)[records].groupby(balls.person[records]).mean().mean()
        accepted = scorer.detector.accepts(values[own]).mean()
        expected = accepted, by_all, accepted * (by_all - by_one) / (1 - by_one)
        assert table.loc[tone, ["accepted", "reach", "score"]].tolist() == pytest.approx(expected)
    assert table.loc["all", "score"] == pytest.approx(table["score"].iloc[:4].mean())


def test_neighbourhoods_against_all_distances(faces):
    values, person = as_array(faces[::4]), people(faces[::4])
    balls, tones = reach.neighbourhoods(values, person), tone_class(values).codes
    distances = np.sort(np.where(balls.person[:, None] == person, np.inf, cdist(balls.centres, values)), axis=1)
    wanted = np.clip(np.ceil(np.bincount(tones) / 8), 5, np.ceil(len(values) / 200)).astype(int)
    ranks = wanted[tone_class(balls.centres).codes] - 1
    assert balls.radii == pytest.approx(distances[np.arange(len(ranks)), ranks])


@given(st.integers(0, 600), st.integers(0, 300), st.floats(0.01, 2))
def test_the_pruned_search_misses_no_pair(centres, points, scale):
    rng = np.random.default_rng(centres)
    first, second, radii = rng.random((centres, 3)), rng.random((points, 3)), scale * rng.random(centres)
    found = np.zeros((centres, points), bool)
    for rows, near, inside in within_radius(first, radii, second):
        found[np.ix_(rows, near)] = inside
    assert np.array_equal(found, cdist(first, second) <= radii[:, None])


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilsons_interval_against_scipy(trials, share):
    hits = round(share * trials)
    share = np.array([hits / trials])
    ends = wilson_interval(share, share * (1 - share) / trials, np.array([trials]))
    assert np.ravel(ends) == pytest.approx(binomtest(hits, trials).proportion_ci(method="wilson"), abs=1e-9)


def test_intervals_cover_and_equal_simulators_seldom_differ(scorer, overall):
    truth = overall(physical(20_000, 99))["score"]
    runs = [scorer.score(distinct_sample([physical(2000, seed)])) for seed in range(20)]
    assert sum(run.table["score_low"].iloc[-1] < truth < run.table["score_high"].iloc[-1] for run in runs) >= 18
    assert np.mean([difference(*pair)["differs"].iloc[-1] for pair in combinations(runs, 2)]) < 0.1


def test_what_the_number_would_hide_is_said(faces, caplog):
    broken = physical(50).copy()
    broken[:5, 3], broken[5:10] = np.nan, -1
    table = skinsim.score({"copy": faces[:1500], "few": broken, "fixed": as_table(broken).assign(correction_size=1)})
    assert table.query("tone == 'all'")["n"].tolist() == [1500, 45, 45]
    for words in ("copy: 100% of the spectra copy", "few: 5 rows", "few has only 41 distinct", "fixed holds corrected"):
        assert words in caplog.text


def test_a_tone_with_few_people_in_the_reference_is_not_scored(faces, tmp_path):
    faces[tone_class(faces) == TONES[1]][:600].to_parquet(tmp_path / "light.parquet")
    table = skinsim.score(physical(1500), reference=tmp_path / "light.parquet").set_index("tone")
    assert table["score"].dropna().index.tolist() == [TONES[1], "all"]
    assert table.loc["all", "score"] == table.loc[TONES[1], "score"]


def test_the_command_writes_the_python_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    as_table(physical(1200, surface=False)).to_csv("old.csv", index=False)
    as_table(physical(1200) / 100).to_csv("new.csv", index=False)
    kubelka_munk().draw(7).to_csv("inputs.csv", index=False)
    assert main(["score", "old.csv", "new.csv", "--parameters", "inputs.csv"]) == 0
    written = pd.read_csv("old-score.csv")
    pd.testing.assert_frame_equal(written, skinsim.score(["old.csv", "new.csv"]), check_dtype=False)
    assert written["tone"].tolist() == [*TONES, "all"] * 2
    assert "new.csv scores higher than old.csv" in capsys.readouterr().out
    assert main(["score", "old.csv", "new.csv", "-o", "new.csv"]) == 2


@pytest.mark.parametrize(
    ("sets", "options", "cause"),
    [
        ((), {}, "at least one"),
        ((np.full((2, 31), np.nan),), {}, "no spectrum"),
        ((np.full((2, 31), 0.3),), {}, "fractions"),
        ((np.full((2, 31), 30.0),), {"stage2_quantile": 0.5}, "no effect on score"),
    ],
)
def test_refusals(sets, options, cause):
    with pytest.raises(skinsim.InputError, match=cause):
        skinsim.score(*sets, **options)
