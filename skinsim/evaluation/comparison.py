"""Every filter on the same folds of people, against the same spoilt spectra."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from skinsim.core.errors import InputError
from skinsim.core.indices import tone_class
from skinsim.core.people import assign_folds, people
from skinsim.core.spectra import Array, as_array
from skinsim.evaluation.corruptions import CORRUPTIONS
from skinsim.evaluation.fakes import make_fakes
from skinsim.evaluation.metrics import roc, shares_by
from skinsim.filters.base import SpectrumFilter

REAL, FAKE = "real", "published fake"
SIZES = (0.25, 0.5, 1.0, 2.0)
SPOILT_RECORDS = 1500  # per kind and size; the published fakes at full and half size use every record


def out_of_fold(
    detector: SpectrumFilter,
    values: Array,
    person: Array,
    usable: Array,
    folds: Array,
    trials: Array,
    sources: Array,
) -> Array:
    """Each trial's decision value, from a fit to the `usable` records outside its source record's fold.

    It is NaN where a record has no fold (-1), or too little is left to fit on.
    """
    decisions = np.full(len(trials), np.nan)
    for fold in np.unique(folds[folds >= 0]):
        training, tested = usable & (folds != fold), folds[sources] == fold
        try:
            model = clone(detector).fit(values[training], groups=person[training])
        except InputError:
            continue
        decisions[tested] = model.decision_function(trials[tested])
    return decisions


@dataclass(frozen=True)
class Comparison:
    """`trials` has a row per spectrum tried: kind, size, and its source's person, tone, site and lab."""

    trials: pd.DataFrame
    decisions: pd.DataFrame  # a column per filter; at least zero means accepted
    unseen_lab: pd.DataFrame  # the same for real records, with their own lab left out of the fit

    def rows(self, kind: str, size: float = 1.0) -> pd.Series:
        return self.trials["clean"] & (self.trials["kind"] == kind) & (self.trials["size"] == size)

    def accepted(self, method: str, by: str, kind: str = REAL, size: float = 1.0, unseen: bool = False) -> pd.DataFrame:
        """Held-out acceptance by tone, site or lab, with intervals over people."""
        decisions = (self.unseen_lab if unseen else self.decisions)[method].dropna()
        trials = self.trials[self.rows(kind, size) & self.trials.index.isin(decisions.index)]
        return shares_by((decisions[trials.index] >= 0).to_numpy(), trials["person"].to_numpy(), trials[by])

    def roc_curves(self, size: float) -> dict[str, pd.Series]:
        """Each filter's ROC curve against the published fakes of that size."""
        real, fake = self.decisions[self.rows(REAL)], self.decisions[self.rows(FAKE, size)]
        return {name: roc(real[name].to_numpy(), fake[name].to_numpy()) for name in self.decisions}

    def by_size(self) -> pd.DataFrame:
        """The share accepted of each kind of spoilt spectrum at each size."""
        spoilt = self.trials[self.trials["kind"] != REAL]
        return (self.decisions.loc[spoilt.index] >= 0).groupby([spoilt["kind"], spoilt["size"]], sort=False).mean()

    def summary(self) -> pd.DataFrame:
        """Shares accepted: a row per filter."""
        accepted, tones = self.decisions >= 0, self.trials["tone"]
        real, fake = accepted[self.rows(REAL)], accepted[self.rows(FAKE)]
        labs = (
            (self.unseen_lab[self.rows(REAL)[self.unseen_lab.index]].dropna() >= 0).groupby(self.trials["lab"]).mean()
        )
        columns = {
            "Real": real.mean(),
            "Real, uncleaned": accepted[self.trials["kind"] == REAL].mean(),
            "Real, worst tone": real.groupby(tones).mean().min(),
            "Unseen lab, mean": labs.mean(),
            "Unseen lab, worst": labs.min(),
            "Fakes": fake.mean(),
            "Fakes, worst tone": fake.groupby(tones).mean().max(),
            "Half-size fakes": accepted[self.rows(FAKE, 0.5)].mean(),
            "Other faults": self.by_size().drop(FAKE, level="kind").xs(1.0, level="size").mean(),
        }
        return pd.DataFrame(columns)


def compare(
    detectors: dict[str, SpectrumFilter],
    records: pd.DataFrame,
    is_clean: Array,
    n_folds: int,
    fake_recipe: tuple[float, float, float],
    seed: int,
    run: Callable[..., Array],
) -> Comparison:
    """Fit on clean records only, but score the others too. `run(name, function, *arguments)` may cache."""
    values, person, rng = as_array(records), people(records), np.random.default_rng(seed)
    folds, clean = assign_folds(person, n_folds, rng), np.flatnonzero(is_clean)
    some = rng.permutation(clean)[:SPOILT_RECORDS]
    kinds = {FAKE: lambda real, size, rng: make_fakes(real, *fake_recipe, amplitude=size, seed=rng)} | CORRUPTIONS
    plan = [(kind, size, clean if kind == FAKE and size in (0.5, 1) else some) for kind in kinds for size in SIZES]
    spectra = np.vstack([values, *(kinds[kind](values[rows], size, rng) for kind, size, rows in plan)])

    facts = records.reindex(columns=["site", "lab"]).assign(person=person, tone=tone_class(values), clean=is_clean)
    plan.insert(0, (REAL, 1.0, np.arange(len(values))))
    trials = pd.concat(facts.iloc[rows].assign(kind=kind, size=size, source=rows) for kind, size, rows in plan)
    trials = trials.reset_index(drop=True).astype({"kind": "category"})

    def decide(scheme: str, folds: Array, count: int) -> pd.DataFrame:
        data = (values, person, is_clean, folds, spectra[:count], trials["source"].to_numpy()[:count])
        return pd.DataFrame({name: run(f"{scheme}-{name}", out_of_fold, d, *data) for name, d in detectors.items()})

    decisions = decide("folds", folds, len(trials))
    if (short := decisions.isna().any()).any():
        raise InputError(f"Too few people are left in a training fold to fit {short.idxmax()}. Raise folds or alpha.")
    return Comparison(trials, decisions, decide("labs", pd.factorize(facts["lab"])[0], len(values)))
