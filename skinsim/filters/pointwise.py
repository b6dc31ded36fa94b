"""Rule one: every band lies within the range of real skin."""

from dataclasses import dataclass

import numpy as np

from skinsim.core.constraints import QuantileRange
from skinsim.core.spectra import BANDS, Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.verdicts import phrases


@dataclass(repr=False, eq=False)
class PointwiseFilter(SpectrumFilter):
    """Accept a spectrum that stays between the reference's two `quantiles` at every wavelength.

    `pointwise_distance` is the largest distance from the middle of that range, in half-widths.
    """

    quantiles: QuantileRange = (0.001, 0.999)

    def _fit(self, values: Array, subjects: Array | None) -> None:
        self.lower_, self.upper_ = np.quantile(values, self.quantiles, axis=0)
        self.offset_ = -1.0

    def _distances(self, values: Array) -> Array:
        # Measured from the limits, not the middle, so that a value on a limit gives exactly 1.
        excess = np.maximum(self.lower_ - values, values - self.upper_)
        return 1 + 2 * excess / np.maximum(self.upper_ - self.lower_, 1e-9)

    def _scores(self, values: Array) -> Scores:
        distance = self._distances(values).max(axis=1)
        return {"score": -distance, "pointwise_distance": distance}

    def _reasons(self, values: Array, scores: Scores) -> Array:
        distances = self._distances(values)
        worst = distances.argmax(axis=1)

        def wording(band: int, above: int, count: int) -> str:
            others = f" (outside it at {count} wavelengths)" if count > 1 else ""
            return f"pointwise rule: {'above' if above else 'below'} the reference's range at {BANDS[band]} nm{others}"

        above = values[np.arange(len(values)), worst] > self.upper_[worst]
        return phrases(wording, worst, above, (distances > 1).sum(axis=1))
