"""scikit-learn's general-purpose outlier detectors, as outside baselines."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array
from skinsim.filters.base import Scores, SpectrumFilter

BASELINES = ("LOF", "k-NN", "IsolationForest")


@dataclass(repr=False, eq=False)
class Baseline(SpectrumFilter):
    """One of `BASELINES`, with its default settings, on reflectance in percent.

    The threshold rejects `alpha` of a fifth of the people, kept out of the fit. Training scores would
    flatter it, because a record's nearest neighbours are often the same person's.
    """

    name: str
    alpha: float
    random_state: int

    def _fit(self, values: Array, subjects: Array | None) -> None:
        spare = held_out(people(values, subjects), 0.2, self.random_state)
        detectors = (
            LocalOutlierFactor(novelty=True),
            NearestNeighbors(),
            IsolationForest(random_state=self.random_state),
        )
        self.detector_ = detectors[BASELINES.index(self.name)].fit(values[~spare])
        self.offset_ = float(np.quantile(self._scores(values[spare])["score"], self.alpha))

    def _scores(self, values: Array) -> Scores:
        if self.name == "k-NN":
            return {"score": -self.detector_.kneighbors(values)[0][:, -1]}
        return {"score": self.detector_.score_samples(values)}
