"""Synthetic skin spectra, drawn from a mixture fitted to measured ones, at any covered MI and EI."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skinsim import spectra as sp
from skinsim.density import StudentMixture
from skinsim.spectra import Array, InputError, Seed, Spectra

G = dict(freedom=10.0, shrink=2.0, steps=20, ridge=1e-8, white=1.0, per=150)
OTHER_BANDS = np.delete(np.arange(len(sp.BANDS)), [sp.RED, sp.GREEN])


def _coordinates(values: Array) -> Array:
    """MI, EI and the absorbance 100 log10(1 / R) of the other bands: all linear in log R."""
    return np.column_stack([sp.indices(values), 100 * np.log10(100 / values[:, OTHER_BANDS])])


def _reflectance(points: Array) -> Array:
    values = np.empty_like(points)
    values[:, sp.RED], values[:, sp.GREEN] = sp.index_bands(points[:, 0], points[:, 1])
    values[:, OTHER_BANDS] = 100 * 10 ** (-points[:, 2:] / 100)
    return values


class SkinGenerator(BaseEstimator):
    """Draws spectra in percent."""

    def __init__(self, n_components: int = 32, random_state: int | None = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn from measured spectra."""
        from sklearn.cluster import KMeans

        points = _coordinates(sp.as_reference(X, 100))
        u, s, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        count = int(np.clip(len(points) // G["per"], 1, self.n_components))
        labels = KMeans(count, n_init=1, max_iter=20, random_state=self.random_state).fit_predict(
            u * s ** (1 - G["white"])
        )
        ridge = G["ridge"] * 1e4 * np.eye(31)
        self.density_ = StudentMixture(G["freedom"], G["shrink"], G["steps"]).fit(
            points, labels, np.ones(len(points)), lambda _: ridge
        )
        self.ranges_ = np.array([points[:, :2].min(axis=0), points[:, :2].max(axis=0)]).T
        return self

    def sample(
        self,
        n: int,
        melanin: float | Array | None = None,
        erythema: float | Array | None = None,
        random_state: Seed = None,
    ) -> Array:
        """(n, 31) spectra in percent."""
        check_is_fitted(self)
        rng = np.random.default_rng(random_state)
        for name, index, (low, high) in zip(
            ("melanin", "erythema"), (melanin, erythema), self.ranges_, strict=True
        ):
            if index is not None and not np.all((low <= index) & (index <= high)):
                raise InputError(f"The reference covers {name} indices from {low:.1f} to {high:.1f}.")
        if melanin is None and erythema is not None:
            melanin = self.density_.sample(np.empty((n, 0)), rng)[:, 0].clip(*self.ranges_[0])
        given = [np.broadcast_to(index, n) for index in (melanin, erythema) if index is not None]
        return _reflectance(self.density_.sample(np.reshape(given, (len(given), n)).T, rng)).clip(0.01, 99.99)
