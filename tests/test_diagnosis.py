import json

import numpy as np
import pandas as pd
import pytest

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.spectra import BANDS, as_array
from skinsim.paper import diagnosis_text, loop
from skinsim.paper.controls import Controls, same_tone_pairs
from skinsim.paper.findings import Diagnosis
from skinsim.paper.study import Study
from skinsim.settings import Settings
from skinsim.simulators.paired_runs import require_pairs, what_moved
from skinsim.simulators.parameters import influence, parameters_of


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(Settings(), tmp_path_factory.mktemp("checkpoints"))


def test_the_paper_gives_the_commands_results_and_the_same_again_from_its_checkpoints(study):
    diagnosis, match = Diagnosis(study), skinsim.match(study.candidates)
    pd.testing.assert_frame_equal(diagnosis.scores, skinsim.score({"BioSkin": study.candidates}))
    pd.testing.assert_frame_equal(diagnosis.match.misfit, match.misfit)
    assert (diagnosis.match.pressed, diagnosis.match.undetermined) == (match.pressed, match.undetermined)
    first = json.dumps(diagnosis.summary(), allow_nan=False)
    assert json.dumps(Diagnosis(study).summary()) == first
    assert {"score", "match", "trials"} <= study.store.reused


def test_matching_helps_physics_alone_but_a_correction_flatters_anything(study):
    scores = Diagnosis(study).trials["score"].unstack()
    physical = scores.loc[[loop.BIOSKIN, loop.PLAIN, loop.WITH_SURFACE]]
    assert (physical["Matched"] > physical["As sampled"] + 0.1).all()
    assert scores.loc[loop.CURVE, "Matched"] < 0.05 < 0.8 < scores.loc[loop.CURVE, "Corrected"]


def test_the_linear_models_pattern_in_dark_skin_is_in_real_skin_too(study):
    linear, quadratic = (Controls(study).darkest_pattern(mean) for mean in ("Linear", "Quadratic"))
    assert (linear["nm"], quadratic["nm"]) == (560, 400)
    assert linear["real"] > linear["candidates"] > 4


def test_a_few_measured_candidates_and_a_small_reference_fail_nowhere(faces, tmp_path):
    persons = faces.drop_duplicates("subject")
    persons[:80][BANDS].to_csv(tmp_path / "reference.csv", index=False)
    persons[-3:][BANDS].to_csv(tmp_path / "people.csv", index=False)
    small = Study(Settings(reference=tmp_path / "reference.csv", candidates=tmp_path / "people.csv"), tmp_path)
    diagnosis, controls = Diagnosis(small), Controls(small)
    assert diagnosis.match is None
    assert diagnosis.summary()["trials"] == []
    assert "than these 3" in diagnosis_text.score_caveats(diagnosis.score)
    assert diagnosis_text.score_rows(diagnosis.scores, controls.tone_mix()).loc["All", "Candidates"] == 3
    assert controls.influence.empty
    assert len(controls.offsets) == 8


def test_pairs_have_the_closest_tone_or_are_left_out(faces, bioskin):
    real, candidates = as_array(faces)[::20], as_array(bioskin)[:25]
    gaps = np.abs(melanin_index(real)[:, None] - melanin_index(candidates))
    near = gaps.min(axis=1) <= 2
    kept, paired = same_tone_pairs(candidates, real)
    assert 0 < near.mean() < 1
    assert np.array_equal(kept, real[near])
    assert np.array_equal(paired, candidates[gaps.argmin(axis=1)][near])


def test_a_verdict_tied_to_one_parameter_is_traced_to_it():
    knobs = pd.DataFrame(np.random.default_rng(0).random((1500, 4)), columns=list("abcd"))
    shares = influence(knobs, (knobs["b"] < 0.4).to_numpy())
    assert shares["b"] > 0.9 > 0.02 > shares.drop("b").max()


def test_the_swapped_run_changes_about_470_verdicts(study):
    moved = what_moved(study.detector("two-stage"), as_array(study.baseline), study.verdicts("two-stage"))["count"]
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
