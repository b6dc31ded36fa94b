"""A check of the diagnosis itself: plant a known fault in real spectra, and see what it names."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import Array
from skinsim.evaluation.corruptions import with_bump
from skinsim.filters.two_stage import TwoStageFilter
from skinsim.models.bvcm.model import BVCM
from skinsim.simulators.parameters import influence
from skinsim.simulators.rejections import find_patterns, missing_offset


def planted_faults(detector: TwoStageFilter, model: BVCM, held_out: Array, seed: int) -> pd.DataFrame:
    """What was planted in spectra that `detector` and `model` have not seen, beside what the diagnosis says."""
    rows = {}
    for wavelength, height in ((480, 0.2), (630, -0.15)):
        spoilt = with_bump(held_out, wavelength, height)
        patterns = find_patterns(detector.departures(spoilt[~detector.accepts(spoilt)]), seed)
        named = f"too {patterns[0].direction} at {patterns[0].wavelength} nm" if patterns else "nothing"
        rows[f"A bump of {height:+.0%} at {wavelength} nm"] = (
            f"too {'high' if height > 0 else 'low'} at {wavelength} nm",
            named,
        )

    for offset in (-4, 3):
        named = f"an offset of {missing_offset(model, held_out + offset):+g}"
        rows[f"{offset:+} points at every band"] = f"an offset of {-offset:+}", named

    knobs = pd.DataFrame(np.random.default_rng(seed).random((len(held_out), 4)), columns=list("ABCD"))
    spoilt = with_bump(held_out, 520, 0.2 * (knobs["C"] > 0.6).to_numpy())
    culprit = influence(knobs, detector.accepts(spoilt)).idxmax()
    rows["A bump when C, of four random parameters A–D, is high"] = "parameter C", f"parameter {culprit}"
    return pd.DataFrame.from_dict(rows, orient="index", columns=["Right answer", "The diagnosis says"])
