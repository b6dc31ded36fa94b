"""The published two-stage filter: plausible indices, then a plausible shape given those indices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import clone

from skinsim.core.constraints import Count, RandomState, Share, check_parameters
from skinsim.core.errors import InputError
from skinsim.core.indices import index_pairs
from skinsim.core.shape import inverse_logit, largest_departure, logit
from skinsim.core.spectra import BANDS, Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.verdicts import phrases
from skinsim.models.bvcm.model import BVCM
from skinsim.models.ellipsoids import Ellipsoids


@dataclass(repr=False, eq=False)
class TwoStageFilter(SpectrumFilter):
    """Stage 1: (MI, EI) lies in an ellipse of a mixture. Stage 2: √(eᵀΣ⁻¹e) under the BVCM is small.

    Each ellipse holds `stage1_quantile` of the records assigned to it, and `stage1_distance` is measured
    in radii of the nearest. Stage 2's threshold is the in-sample `stage2_quantile` of `stage2_distance`.
    `model` is an unfitted `BVCM`; by default, the published one.
    """

    n_components: Count = 5
    stage1_quantile: Share = 0.99
    stage2_quantile: Share = 0.95
    model: BVCM | None = None
    random_state: RandomState = 0

    def parts(self) -> tuple[Ellipsoids, BVCM]:
        """The two unfitted models behind this filter."""
        check_parameters(self)
        model = BVCM(random_state=self.random_state) if self.model is None else clone(self.model)
        if model.covariates or model.mean == "constant":
            raise InputError("Stage 2 judges a spectrum given its two indices alone: use them, and no covariates.")
        return Ellipsoids(self.n_components, self.random_state), model

    def _fit(self, values: Array, subjects: Array | None) -> None:
        mixture, model = self.parts()
        self.calibrate(values, mixture.fit(index_pairs(values)), model.fit(values, groups=subjects))

    def calibrate(self, values: Array, mixture: Ellipsoids, model: BVCM) -> Self:
        """Finish the fit from `parts` already fitted to `values`, so that a new quantile refits neither."""
        self.mixture_, self.model_ = mixture, model
        members = [row[mixture.labels_ == k] for k, row in enumerate(mixture.distances(index_pairs(values)))]
        # A component with no member, or one on its very centre, gets an ellipse of next to no size.
        self.radii_ = np.maximum([np.quantile(own, self.stage1_quantile) if len(own) else 0 for own in members], 1e-9)
        self.threshold_ = float(np.quantile(self._stage2_distance(values), self.stage2_quantile))
        self.offset_, self.n_features_in_ = -1.0, len(BANDS)
        return self

    def stage1_distance(self, indices: Array) -> Array:
        """At most 1 for an (MI, EI) pair inside some ellipse."""
        return (self.mixture_.distances(indices) / self.radii_[:, None]).min(axis=0)

    def _stage2_distance(self, values: Array) -> Array:
        residuals = self.model_.residuals(values)
        return np.sqrt(np.einsum("ij,ij->i", residuals @ self.model_.precision_, residuals))

    def departures(self, values: Array) -> Array:
        """Each band's residual given all the others, in standard deviations: (eP)ⱼ / √Pⱼⱼ with P = Σ⁻¹."""
        precision = self.model_.precision_
        return self.model_.residuals(values) @ precision / np.sqrt(np.diag(precision))

    def expected(self, values: Array) -> Array:
        """What a reason compares each spectrum with: every band as all its other bands predict it, in percent."""
        sds = 1 / np.sqrt(np.diag(self.model_.precision_))
        return inverse_logit(logit(values) - sds * self.departures(values))

    def _scores(self, values: Array) -> Scores:
        first, second = self.stage1_distance(index_pairs(values)), self._stage2_distance(values)
        score = -np.maximum(first, second / self.threshold_)
        return {"score": score, "stage1_distance": first, "stage2_distance": second}

    def _reasons(self, values: Array, scores: Scores) -> Array:
        shape = phrases(
            lambda band, high: f"stage 2: wrong shape for its indices, too {('low', 'high')[high]} at {BANDS[band]} nm",
            *largest_departure(self.departures(values)),
        )
        shape[scores["stage1_distance"] > 1] = (
            "stage 1: its melanin and erythema indices (680 and 560 nm) lie outside the reference's"
        )
        return shape
