"""Rule two: reflectance at one anchor wavelength is plausible given that at another."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from skinsim.core.constraints import Band, Share
from skinsim.core.errors import InputError
from skinsim.core.shape import largest_departure
from skinsim.core.spectra import BANDS, WAVELENGTHS, Array
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.verdicts import phrases
from skinsim.models.heteroscedastic import predictive

STEP = 0.05
GRID = np.arange(0, 100 + 2 * STEP, STEP)  # each regression is tabulated here, so scoring is a look-up


@dataclass(repr=False, eq=False)
class PairwiseFilter(SpectrumFilter):
    """For every pair of `anchors` w₁ < w₂ (nm), R(w₂) must lie in its predictive interval given R(w₁).

    The interval has probability `level` under a heteroscedastic GP. `pairwise_distance` is the largest
    error over the pairs, in predictive standard deviations.
    """

    anchors: tuple[Band, ...] = (400, 500, 550, 600, 700)
    level: Share = 0.995

    def _fit(self, values: Array, subjects: Array | None) -> None:
        if len(set(self.anchors)) < 2:
            raise InputError("anchors must be at least two of the wavelengths 400, 410, ..., 700.")
        self.pairs_ = np.array(list(combinations(np.searchsorted(WAVELENGTHS, sorted(set(self.anchors))), 2)))
        curves = [predictive(values[:, given], values[:, judged], GRID) for given, judged in self.pairs_]
        self.grid_, (self.means_, self.sds_) = GRID, np.swapaxes(curves, 0, 1)
        self.offset_ = float(ndtri((1 - self.level) / 2))

    def _errors(self, values: Array) -> Array:
        given, judged = values.T[self.pairs_.T]
        below = (given / STEP).astype(int)
        part = given / STEP - below
        below += len(GRID) * np.arange(len(self.pairs_))[:, None]
        mean, sd = ((1 - part) * curve.take(below) + part * curve.take(below + 1) for curve in (self.means_, self.sds_))
        return (judged - mean) / sd

    def _scores(self, values: Array) -> Scores:
        distance = np.abs(self._errors(values)).max(axis=0)
        return {"score": -distance, "pairwise_distance": distance}

    def _reasons(self, values: Array, scores: Scores) -> Array:
        def wording(pair: int, high: int) -> str:
            given, judged = (BANDS[band] for band in self.pairs_[pair])
            return f"pairwise rule: too {'high' if high else 'low'} at {judged} nm for its value at {given} nm"

        return phrases(wording, *largest_departure(self._errors(values).T))
