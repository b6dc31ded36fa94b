"""General-purpose outlier detectors from scikit-learn, as outside baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.models.skin_density import RECORDS_PER_COMPONENT

BASELINES = ("Gaussian", "Gaussian mixture", "LOF", "IsolationForest")


@dataclass(repr=False, eq=False)
class Baseline(SpectrumFilter):
    """One of `BASELINES` on √R, the calibrated filter's scale; the mixture has as many components as that filter.

    The threshold rejects `alpha` of a fifth of the people, kept out of the fit. Training scores would
    flatter it, because a record's nearest neighbours are often the same person's.
    """

    name: str
    alpha: float
    random_state: int

    def _unfitted(self, records: int) -> Any:
        # These are slow to import, and a run with checkpoints needs none.
        from sklearn.decomposition import PCA
        from sklearn.ensemble import IsolationForest
        from sklearn.mixture import GaussianMixture
        from sklearn.neighbors import LocalOutlierFactor
        from sklearn.pipeline import make_pipeline

        components = np.clip(records // RECORDS_PER_COMPONENT, 1, CalibratedFilter.n_components)
        detectors = (
            GaussianMixture(1, init_params="random", random_state=self.random_state),
            GaussianMixture(components, tol=0.05, random_state=self.random_state),
            make_pipeline(PCA(), LocalOutlierFactor(novelty=True, algorithm="kd_tree")),  # a rotation helps the tree
            IsolationForest(random_state=self.random_state),
        )
        return detectors[BASELINES.index(self.name)]

    def _fit(self, values: Array, subjects: Array | None) -> None:
        spare = held_out(people(values, subjects), 0.2, self.random_state)
        self.detector_ = self._unfitted(len(values)).fit(np.sqrt(values[~spare]))
        self.offset_ = float(np.quantile(self._scores(values[spare])["score"], self.alpha))

    def _scores(self, values: Array) -> Scores:
        return {"score": self.detector_.score_samples(np.sqrt(values))}
