"""What the README promises of the default filter, under the paper's own protocol."""

import pytest

from skinsim.core.indices import TONES
from skinsim.paper import trials
from skinsim.paper.study import Study
from skinsim.settings import Settings

SMOOTH = ("line", "parabola", "exponential", "sigmoid", "polynomial of degree 8")


@pytest.fixture(scope="module", params=[0, 1])
def comparison(request, tmp_path_factory):
    study = Study(Settings(seed=request.param), tmp_path_factory.mktemp("checkpoints"))
    return trials.filter_comparison(study, only=["calibrated"])


def test_real_skin_is_accepted_at_every_tone_site_and_lab(comparison):
    row, table = comparison.summary().loc["calibrated"], trials.verdict_table(comparison)["All"]
    assert 0.94 <= row["Real, uncleaned"] <= row["Real"] <= 0.975
    assert min(row["Real, worst tone"], row["Real, worst site"]) >= 0.9
    assert row["Unseen lab, mean"] >= 0.95 and row["Unseen lab, worst"] >= 0.85
    assert table[trials.NIST] >= 0.88
    assert table["Real skin, noise of SD 0.3"] >= 0.92 and table["Real skin, noise of SD 0.5"] >= 0.88


def test_what_is_not_skin_is_not(comparison):
    table = trials.verdict_table(comparison)
    assert table.loc[[f"Curve: {kind}" for kind in SMOOTH]].max(axis=None) <= 0.01
    assert table.loc[trials.EARTH, "All"] <= 0.01 and table.loc[trials.EARTH, TONES[-1]] <= 0.03
    assert table.loc[[trials.BLOODLESS, trials.SAMPLES, "Fault: wavelength shift"]].max(axis=None) <= 0.03
    assert table.loc["Real skin, noise of SD 1.5", "All"] <= 0.02
    assert table.loc["Fakes", "All"] <= 0.005 and table.loc["Half-size fakes", "All"] <= 0.06
