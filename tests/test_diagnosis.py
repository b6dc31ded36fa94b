import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.people import held_out, people
from skinsim.core.spectra import BANDS, as_array
from skinsim.evaluation.corruptions import with_bump
from skinsim.paper.findings import Diagnosis
from skinsim.paper.study import Study
from skinsim.settings import Settings
from skinsim.simulators import parameters, reach
from skinsim.simulators.paired_runs import require_pairs, what_moved
from skinsim.simulators.parameters import parameters_of
from skinsim.simulators.rejections import find_patterns, missing_offset


@pytest.fixture(scope="module")
def trial(faces):
    tested = held_out(people(faces), 0.2, 5)
    training = faces[~tested]
    return skinsim.TwoStageFilter().fit(training), skinsim.BVCM("quadratic").fit(training), as_array(faces[tested])


@pytest.fixture(scope="module")
def diagnosis(tmp_path_factory):
    return Diagnosis(Study(Settings(), tmp_path_factory.mktemp("checkpoints")))


@pytest.mark.parametrize("wavelength", [430, 500, 540, 600, 650])
@pytest.mark.parametrize(("height", "direction"), [(0.25, "high"), (-0.25, "low")])
def test_a_planted_bump_is_named(trial, wavelength, height, direction):
    detector, _, real = trial
    spoilt = with_bump(real, wavelength, height)
    pattern = find_patterns(detector.departures(spoilt[~detector.accepts(spoilt)]), 0)[0]
    assert (pattern.wavelength, pattern.direction) == (wavelength, direction)


def test_two_planted_faults_become_two_patterns(trial):
    detector, _, real = trial
    spoilt = np.vstack([with_bump(real[:600], 470, 0.3), with_bump(real[600:900], 620, -0.3)])
    found = find_patterns(detector.departures(spoilt), 0)
    assert [pattern.wavelength for pattern in found] == [470, 620]
    assert [len(pattern.members) for pattern in found] == pytest.approx([600, 300], abs=10)


@pytest.mark.parametrize("offset", [-3, 0, 2, 5])
def test_a_planted_offset_is_measured(trial, offset):
    assert missing_offset(trial[1], trial[2] + offset) == pytest.approx(-offset, abs=0.5)


def test_a_fault_tied_to_one_parameter_is_traced_and_fenced_off(trial):
    detector, _, real = trial
    knobs = pd.DataFrame(np.random.default_rng(0).random((len(real), 4)), columns=list("abcd"))
    spoilt = with_bump(real, 500, 0.3 * (knobs["b"] > 0.4).to_numpy())
    accepted = detector.accepts(spoilt)
    influence = parameters.influence(knobs, accepted)
    assert influence["b"] > 0.7 > 0.02 > influence.drop("b").max()
    ranges = parameters.recommend_ranges(knobs, accepted, pd.Categorical(["any"] * len(real)), 0.9)
    assert ranges == {"b": pytest.approx((0, 0.4), abs=0.03)}


def test_ranges_for_bioskin_meet_their_aims_on_candidates_that_did_not_choose_them(diagnosis):
    advice = diagnosis.range_trial()["Recommended"]
    assert advice["Accepted, two-stage"] >= 0.75
    assert (advice.filter(like="Of the accepted") >= 0.02).sum() == 4


def test_the_tested_half_has_no_say_in_the_ranges(diagnosis):
    blind = Diagnosis(diagnosis.study)
    blind.accepted = blind.accepted ^ blind.tested
    assert blind.recommended == diagnosis.recommended


def test_outcomes_and_bounds_add_up(diagnosis):
    counts, bounds = diagnosis.outcomes.value_counts(), diagnosis.dark_skin_bounds()["Candidates"]
    assert counts["Accepted"] == 985
    assert counts["Wrong shape"] + counts["Outside the range"] == bounds.iloc[0] == 4000 - 985
    assert bounds.iloc[1] == ((melanin_index(diagnosis.values) >= 75) & ~diagnosis.accepted).sum()
    assert diagnosis.study.detector("two-stage").accepts(diagnosis.values + 3).sum() == pytest.approx(1519, abs=5)


def test_neighbourhoods_against_all_distances():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(12), [40, *[3] * 11])  # one person fills everybody's first search
    values = rng.random((12, 31))[person] + 0.01 * rng.random((len(person), 31))
    by_person = pd.DataFrame(cdist(values, values)).groupby(person).min().to_numpy().T
    expected = np.sort(by_person, axis=1)[:, 5]  # the nearest person is oneself
    assert reach.neighbourhood_radii(values, person) == pytest.approx(expected)
    simulated = rng.random((5, 31))
    assert np.array_equal(reach.reached(values, expected, simulated), cdist(values, simulated).min(axis=1) <= expected)


def test_the_swapped_run_changes_about_470_verdicts(diagnosis):
    study = diagnosis.study
    moved = what_moved(study.detector("two-stage").explain(study.baseline), study.verdicts("two-stage"))["count"]
    assert moved["accepted → rejected"] + moved["rejected → accepted"] == pytest.approx(470, abs=15)


def test_only_row_for_row_pairs_are_compared(bioskin):
    def pair(before, after):
        before, after = before.reset_index(drop=True), after.reset_index(drop=True)
        require_pairs(before, after, (parameters_of(before), parameters_of(after)))

    swapped, bare = skinsim.load_bioskin(swapped=True), ["id", *BANDS]
    reversed_rows = swapped[::-1].assign(id=swapped["id"].to_numpy())
    named = bioskin.assign(id="s" + bioskin["id"])
    pair(swapped, bioskin)
    pair(swapped[bare], named)
    for before, after, cause in [
        (swapped[1:], bioskin, "3,999 and 4,000 rows"),
        (named[::-1], named, "row 1 has the ids"),
        (reversed_rows, bioskin, "other parameters"),
        (reversed_rows[bare], bioskin, "lightness"),
    ]:
        with pytest.raises(InputError, match=cause):
            pair(before, after)
