"""The figures that the opening and closing chapters quote. None may rest on a handful of people."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from skinsim.core.indices import CLASS_EDGES, melanin_index, tone_class
from skinsim.core.people import people
from skinsim.evaluation.comparison import FEWEST_PEOPLE, UNSEEN_LAB, Comparison
from skinsim.evaluation.experiment import REAL
from skinsim.evaluation.metrics import shares_by
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.paper.loop import AS_SAMPLED, MATCHED, PEOPLE, WITH_SURFACE
from skinsim.paper.study import Study
from skinsim.paper.trials import EARTH, NIST
from skinsim.plots.style import Panels

SHOWN_METHODS = (DEFAULT_METHOD, "two-stage", "Gaussian mixture")


class Headline(NamedTuple):
    """Shares that one filter accepts; NaN where the reference cannot tell."""

    real: float
    worst_tone: float
    worst_lab: float
    nist: float
    earth: float
    dark_parabolas: float  # in the darkest tone that has enough people


def headline(comparison: Comparison, method: str) -> Headline:
    real, nist = comparison.of(REAL), comparison.of(NIST)
    return Headline(
        real.overall()[method],
        real.worst("tone")[method],
        comparison.of(UNSEEN_LAB).worst("lab")[method],
        nist.overall()[method] if len(nist.facts) >= FEWEST_PEOPLE else np.nan,
        comparison.of(EARTH).overall()[method],
        comparison.of("parabola").darkest()[method],
    )


def tone_panels(study: Study, comparison: Comparison) -> Panels[pd.DataFrame]:
    """Real skin, parabolas and the candidates, by tone."""
    tones = tone_class(study.candidate_spectra)
    who = people(study.candidates)
    return {
        title: {method: comparison.of(kind).intervals(method) for method in SHOWN_METHODS}
        for title, kind in (("Real skin", REAL), ("Parabolas", "parabola"))
    } | {f"{study.name} ": {method: shares_by(study.accepted(method), who, tones) for method in SHOWN_METHODS[:2]}}


def transfer_panel(comparison: Comparison) -> Panels[pd.DataFrame]:
    """Each lab when it is left out of the fit, and NIST's people."""
    nist = comparison.of(NIST)
    as_lab = nist._replace(facts=nist.facts.assign(lab=NIST))
    outcomes = comparison.of(UNSEEN_LAB), as_lab
    return {"": {method: pd.concat(each.intervals(method, "lab") for each in outcomes) for method in SHOWN_METHODS}}


class MatchingGain(NamedTuple):
    """Scores of the example simulator and of other real people; NaN if the trial could not be run."""

    before: float
    after: float
    people: float
    helps: bool  # beyond both intervals


def matching_gain(trials: pd.DataFrame) -> MatchingGain:
    rows = trials.reindex([(WITH_SURFACE, AS_SAMPLED), (WITH_SURFACE, MATCHED), (PEOPLE, AS_SAMPLED)])
    before, after, others = rows["score"]
    return MatchingGain(before, after, others, helps=rows["score_low"].iloc[1] > rows["score_high"].iloc[0])


@dataclass
class DarkSkin:
    """How much the default filter's reference knows of the darkest tone class."""

    records: int
    people: int
    darkest: float
    main_lab_share: float  # of those records, from the lab that gave most; NaN without labs
    doubtful: int  # records at MI ≥ 100 that are coded Caucasian


def dark_skin(study: Study) -> DarkSkin:
    records = study.reference_for(DEFAULT_METHOD).records
    melanin, facts = melanin_index(records), records.reindex(columns=["ethnicity", "lab"])
    dark = melanin >= CLASS_EDGES[2]
    return DarkSkin(
        int(dark.sum()),
        len(set(people(records)[dark])),
        melanin.max(),
        facts["lab"][dark].value_counts(normalize=True).max(),
        (facts["ethnicity"][melanin >= CLASS_EDGES[3]] == "Caucasian").sum(),
    )
