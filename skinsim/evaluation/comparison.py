"""The outcome of an `Experiment` for several filters, as shares accepted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skinsim.core.indices import TONES, tone_class
from skinsim.core.spectra import Array
from skinsim.evaluation.corruptions import CORRUPTIONS
from skinsim.evaluation.experiment import FAKE, HALF_FAKE, REAL, Experiment
from skinsim.evaluation.metrics import shares_by
from skinsim.filters.base import SpectrumFilter

UNCLEANED, UNSEEN_LAB = "real, uncleaned", "real, lab unseen"
FEWEST_PEOPLE = 20  # behind a share that the paper shows without an interval


class Contender(NamedTuple):
    detector: SpectrumFilter
    usable: Array  # the records that it may learn from


class Outcome(NamedTuple):
    """One kind of spectrum."""

    facts: pd.DataFrame  # the person, tone, site and lab of each spectrum's source
    decisions: pd.DataFrame  # a column per filter: at least zero means accepted, and NaN not tried
    tone_sizes: pd.Series  # what each tone weighs in the share over all tones

    def shares(self, by: str) -> pd.DataFrame:
        """The share that each filter (columns) accepts of each tone, site or lab."""
        return (self.decisions >= 0).where(self.decisions.notna()).astype(float).groupby(self.facts[by]).mean()

    def firm_shares(self, by: str) -> pd.DataFrame:
        """The same, for the groups that were tried and have enough people."""
        enough = self.facts.groupby(by)["person"].nunique() >= FEWEST_PEOPLE
        return self.shares(by)[enough].dropna(how="all")

    def worst(self, by: str) -> pd.Series:
        """Each filter's lowest firm share; NaN unless there are groups to compare."""
        shares = self.firm_shares(by)
        return shares.min().where(shares.count() > 1)

    def darkest(self) -> pd.Series:
        """Each filter's share in the darkest tone that has enough people."""
        return self.firm_shares("tone").tail(1).max()

    def overall(self) -> pd.Series:
        by_tone = self.shares("tone")
        weights = by_tone.notna().mul(self.tone_sizes[by_tone.index], axis=0)
        return (by_tone * weights).sum() / weights.sum()

    def by_tone(self, method: str) -> pd.Series:
        """One filter's share over all tones, then in each that has enough people."""
        tones = self.firm_shares("tone")[method].reindex(TONES)
        return pd.concat([pd.Series({"All": self.overall()[method]}), tones])

    def intervals(self, method: str, by: str = "tone") -> pd.DataFrame:
        """One filter's shares, with intervals over people."""
        tried = self.decisions[method].notna()
        facts = self.facts[tried]
        return shares_by((self.decisions[method][tried] >= 0).to_numpy(), facts["person"].to_numpy(), facts[by])


@dataclass(frozen=True)
class Comparison:
    outcomes: dict[tuple[str, float], Outcome]

    def of(self, kind: str, noise: float = 0) -> Outcome:
        """A kind of the experiment's, `UNCLEANED`, `UNSEEN_LAB` or the name of an outside set."""
        return self.outcomes[kind, noise]

    def summary(self) -> pd.DataFrame:
        """Shares accepted: a row per filter."""
        real, fakes, labs = self.of(REAL), self.of(FAKE), self.of(UNSEEN_LAB).shares("lab")
        columns = {
            "Real": real.overall(),
            "Real, uncleaned": self.of(UNCLEANED).overall(),
            "Real, worst tone": real.shares("tone").min(),
            "Real, worst site": real.shares("site").min(),
            "Unseen lab, mean": labs.mean(),
            "Unseen lab, worst": labs.min(),
            "Fakes": fakes.overall(),
            "Fakes, worst tone": fakes.shares("tone").max(),
            "Half-size fakes": self.of(HALF_FAKE).overall(),
            "Other faults": pd.concat([self.of(kind).overall() for kind in CORRUPTIONS], axis=1).mean(axis=1),
        }
        return pd.DataFrame(columns).loc[real.decisions.columns]


def compare(
    contenders: Mapping[str, Contender],
    experiment: Experiment,
    labels: pd.DataFrame,
    outside: Mapping[str, Array],
    call_each: Callable[..., Any],
) -> Comparison:
    """`labels` may give each record's site and lab. `call_each(function, arguments by name)` may cache."""
    stacked = np.vstack([experiment.values[:0], *outside.values()])
    results = call_each(experiment.run, {name: (*contender, stacked) for name, contender in contenders.items()})
    held_out, unseen_lab, on_outside = (
        pd.DataFrame({name: results[name][part] for name in contenders}) for part in range(3)
    )
    facts = labels.reindex(columns=["site", "lab"]).assign(person=experiment.person, tone=tone_class(experiment.values))
    clean = np.flatnonzero(experiment.is_clean)

    def outcome(facts: pd.DataFrame, decisions: pd.DataFrame, population: pd.DataFrame) -> Outcome:
        return Outcome(
            facts.reset_index(drop=True), decisions.reset_index(drop=True), population["tone"].value_counts()
        )

    outcomes, start, cleaned = {}, 0, facts.iloc[clean]
    for kind, noise, sources in experiment.batches:
        outcomes[kind, noise] = outcome(facts.iloc[sources], held_out[start : start + len(sources)], cleaned)
        start += len(sources)
    outcomes[UNCLEANED, 0] = outcome(facts, held_out[: len(facts)], facts)
    outcomes[REAL, 0] = outcome(cleaned, held_out.iloc[clean], cleaned)
    outcomes[UNSEEN_LAB, 0] = outcome(cleaned, unseen_lab.iloc[clean], cleaned)

    start = 0
    for name, values in outside.items():
        own = pd.DataFrame({"person": range(len(values)), "tone": tone_class(values)})
        outcomes[name, 0] = outcome(own, on_outside[start : start + len(values)], own)
        start += len(values)
    return Comparison(outcomes)
