"""Spectra of the layered model, at parameters that are spread as real people's are."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skinsim.core.constraints import RandomState
from skinsim.core.indices import GREEN, RED
from skinsim.core.spectra import BANDS, Array, Seed, Spectra, as_array
from skinsim.generators.mixture import SkinGenerator
from skinsim.models.layered import simulate
from skinsim.models.pigment_fit import PigmentFit

INDEX_WEIGHT = 5  # of the two bands that define MI and EI, so that a request is met


@dataclass(repr=False, eq=False)
class PhysicalGenerator(BaseEstimator):
    """Fits the model to draws of a `SkinGenerator`, and gives the model's own spectra, with nothing added.

    An error counts for more along a direction in which real spectra vary less.
    """

    random_state: RandomState = 0

    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn from measured spectra."""
        self.mixture_ = SkinGenerator(random_state=self.random_state).fit(X)
        variances, directions = np.linalg.eigh(np.cov(as_array(X).T))
        weights = variances.clip(1e-4) ** -0.25  # full whitening would give up the colour for the fine structure
        self.metric_ = np.c_[
            directions * weights / np.median(weights), INDEX_WEIGHT * np.eye(len(BANDS))[:, [GREEN, RED]]
        ]
        return self

    def sample(
        self,
        n: int,
        melanin: float | Array | None = None,
        erythema: float | Array | None = None,
        random_state: Seed = None,
    ) -> pd.DataFrame:
        """`simulate`'s table of parameters and spectra. `melanin` and `erythema` are indices, as in `SkinGenerator`."""
        draws = self.mixture_.sample(n, melanin, erythema, random_state)
        return simulate(PigmentFit(metric=self.metric_).fit(draws))
