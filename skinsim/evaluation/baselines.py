"""Filters to compare with: any outlier detector of scikit-learn's, and the calibrated filter less one part."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.base import clone

from skinsim.core.constraints import RandomState, Share
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.models.skin_density import SkinDensity


@dataclass(repr=False, eq=False)
class Baseline(SpectrumFilter):
    """A `detector` with `score_samples`, on √R, the calibrated filter's scale. It gives verdicts but no reasons.

    The threshold rejects `alpha` of a fifth of the people, kept out of the fit. Training scores would
    flatter it, because a record's nearest neighbours are often the same person's.
    """

    detector: Any
    alpha: Share = CalibratedFilter.alpha
    random_state: RandomState = 0

    def _fit(self, values: Array, subjects: Array | None) -> None:
        spare = held_out(people(values, subjects), 0.2, np.random.default_rng(self.random_state))
        self.detector_ = clone(self.detector).fit(np.sqrt(values[~spare]))
        self.offset_ = float(np.quantile(self._scores(values[spare])["score"], self.alpha))

    def _scores(self, values: Array) -> Scores:
        return {"score": self.detector_.score_samples(np.sqrt(values)) if len(values) else np.empty(0)}


@dataclass(repr=False, eq=False)
class AblatedFilter(CalibratedFilter):
    """The calibrated filter `without` one part, and calibrated again. To save time it is for all 31 bands only."""

    takes_fewer_bands: ClassVar[bool] = False

    without: Literal["blood test", "noise term", "instrument term", "tone scaling", "mixture"] | None = None

    def _shortfalls(self, values: Array, noise: Array, mark: Array) -> Array:
        return super()._shortfalls(values, noise, mark + 100 * (self.without == "blood test"))

    def _unfitted_density(self) -> SkinDensity:
        return SkinDensity(
            1 if self.without == "mixture" else self.n_components,
            SkinDensity.tolerance * (self.without != "instrument term"),
            SkinDensity.noise_allowance * (self.without != "noise term"),
        )

    def _tone_kernels(self, tones: Array, person: Array) -> Array:
        same_for_all = np.full_like(tones, np.median(tones))
        return super()._tone_kernels(same_for_all if self.without == "tone scaling" else tones, person)
