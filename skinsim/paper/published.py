"""The figures that the two documents print, and whether a run can be compared with them."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from skinsim.core.spectra import as_array
from skinsim.data.bioskin import load_bioskin
from skinsim.data.issa import FACE_SITES, FILES
from skinsim.fitting import settings_behind
from skinsim.paper.study import Study
from skinsim.settings import Settings

# What the published figures depend on, besides the two filters' own settings and the input data.
_ANALYSIS_SETTINGS = {"offset", "test_share", "synthetic_count", "fake_wiggle_variance", "fake_length_scale"}


def beside_published(ours: Mapping[str, float]) -> pd.DataFrame:
    """Each published figure's `value` and `tolerance`, with `ours` and whether that is `within`."""
    table = pd.DataFrame(json.loads((FILES / "published.json").read_text(encoding="utf-8"))).T
    table["ours"] = pd.Series(ours)
    return table.assign(within=(table["ours"] - table["value"]).abs() <= table["tolerance"])


def departures_from_published(study: Study) -> list[str]:
    """The inputs and settings that make this run incomparable with the published one."""
    defaults, shipped = Settings(), as_array(load_bioskin())
    relevant = settings_behind("rules") | settings_behind("two-stage") | _ANALYSIS_SETTINGS
    relevant -= {"reference", "sites"}  # judged by the data that they lead to
    changed = [name for name, value in study.settings if name in relevant and value != getattr(defaults, name)]
    inputs = {
        "reference": study.reference.is_issa,
        "sites": not study.reference.is_issa or set(study.reference.records["site"]) == set(FACE_SITES),
        "candidates": study.candidate_spectra.shape == shipped.shape
        and np.allclose(study.candidate_spectra - study.settings.offset, shipped),
    }
    return [name for name, same in inputs.items() if not same] + changed
