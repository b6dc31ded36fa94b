"""Both rules together, as the published validation applies them."""

from dataclasses import dataclass

import numpy as np

from skinsim.core.constraints import Band, QuantileRange, Share
from skinsim.core.spectra import Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.pairwise import PairwiseFilter
from skinsim.filters.pointwise import PointwiseFilter


@dataclass(repr=False, eq=False)
class RulesFilter(SpectrumFilter):
    """Accept what both `PointwiseFilter` and `PairwiseFilter` accept."""

    quantiles: QuantileRange = PointwiseFilter.quantiles
    anchors: tuple[Band, ...] = PairwiseFilter.anchors
    level: Share = PairwiseFilter.level

    def _fit(self, values: Array, subjects: Array | None) -> None:
        self.pointwise_ = PointwiseFilter(self.quantiles).fit(values)
        self.pairwise_ = PairwiseFilter(self.anchors, self.level).fit(values)
        self.offset_ = -1.0

    def _scores(self, values: Array) -> Scores:
        pointwise, pairwise = self.pointwise_._scores(values), self.pairwise_._scores(values)
        score = np.minimum(pointwise["score"], pairwise["score"] / -self.pairwise_.offset_)
        return pointwise | pairwise | {"score": score}

    def _reasons(self, values: Array, scores: Scores) -> Array:
        reasons = [rule._reasons(values, scores) for rule in (self.pointwise_, self.pairwise_)]
        return np.where(scores["pointwise_distance"] > 1, *reasons)
