import pytest

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS
from skinsim.paper.study import require_pairs
from skinsim.simulators.parameters import parameters_of


def test_the_swapped_run_changes_about_470_verdicts(bioskin):
    detector = skinsim.fit_filter("two-stage")
    moved = detector.predict(skinsim.load_bioskin(swapped=True)) != detector.predict(bioskin)
    assert moved.sum() == pytest.approx(470, abs=15)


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
