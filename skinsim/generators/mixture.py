"""Synthetic skin spectra, drawn from a mixture fitted to measured ones, at any covered MI and EI."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skinsim.core.constraints import Count, RandomState, check_parameters
from skinsim.core.errors import InputError
from skinsim.core.indices import GREEN, RED, index_bands, index_pairs
from skinsim.core.spectra import BANDS, Array, Seed, Spectra, as_reference, is_physical
from skinsim.core.threads import one_thread
from skinsim.models.student import StudentMixture

MINIMUM_RECORDS = 50
RECORDS_PER_COMPONENT = 60
RIDGE = 1e-6 * np.eye(len(BANDS))  # far below any instrument's noise, or it would give the draws away
REDRAWS = 20
TOLERANCE = 1e-6  # keeps the reference's own extreme records inside its coverage
OTHER_BANDS = np.delete(np.arange(len(BANDS)), [RED, GREEN])


def _coordinates(values: Array) -> Array:
    return np.column_stack([index_pairs(values), 100 * np.log10(100 / values[:, OTHER_BANDS])])


def _reflectance(points: Array) -> Array:
    values = np.empty_like(points)
    values[:, RED], values[:, GREEN] = index_bands(points[:, 0], points[:, 1])
    values[:, OTHER_BANDS] = 100 * 10 ** (-points[:, 2:] / 100)
    return values


def _span(low: float, high: float) -> str:
    return f"{np.ceil(low * 100) / 100:g} to {np.floor(high * 100) / 100:g}"  # inwards, so the ends are covered


@dataclass(repr=False, eq=False)
class SkinGenerator(BaseEstimator):
    """A Student-t mixture on (MI, EI, 100 log10(1 / R) at the other 29 bands).

    These coordinates are linear in log R, and fixing an index is conditioning on one of them, so a request is
    met exactly. Coverage is the convex hull of the reference's (MI, EI).
    """

    n_components: Count = 64
    random_state: RandomState = 0

    @one_thread()
    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn from measured spectra. Every distinct record weighs the same, so `groups` is not needed."""
        from scipy.spatial import ConvexHull
        from sklearn.cluster import KMeans

        check_parameters(self)
        distinct = np.unique(as_reference(X, MINIMUM_RECORDS), axis=0)
        if len(distinct) < MINIMUM_RECORDS:
            raise InputError(f"The reference needs at least {MINIMUM_RECORDS} spectra that differ.")
        points = _coordinates(distinct)
        # Nearly whitened, so that the starting clusters follow fine structure as well as colour.
        scores, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
        count = max(min(self.n_components, len(points) // RECORDS_PER_COMPONENT), 1)
        seed = self.random_state  # scikit-learn takes no Generator
        seed = int(seed.integers(2**32)) if isinstance(seed, np.random.Generator) else seed
        labels = KMeans(count, max_iter=20, random_state=seed).fit_predict(scores * sizes**0.25)
        mixture = StudentMixture(freedom=20, shrinkage=4, n_steps=8)
        self.density_ = mixture.fit(points, labels, np.ones(len(points)), lambda _: RIDGE)
        self.ranges_ = np.quantile(points[:, :2], [0, 1], axis=0).T
        self.facets_ = ConvexHull(points[:, :2], qhull_options="QJ").equations  # QJ copes with a flat hull
        return self

    def covers(self, melanin: float | Array, erythema: float | Array) -> Array:
        """Whether each pair of indices may be requested."""
        check_is_fitted(self)
        inside = [a * melanin + b * erythema + c <= TOLERANCE for a, b, c in self.facets_]
        return np.all(inside, axis=0)

    def sample(
        self,
        n: int,
        melanin: float | Array | None = None,
        erythema: float | Array | None = None,
        random_state: Seed = None,
    ) -> Array:
        """(n, 31) spectra in percent. An index is one number, one per spectrum, or None to leave it free."""
        check_is_fitted(self)
        request, rng = self._checked_request(n, melanin, erythema), np.random.default_rng(random_state)
        given = [column for column, index in enumerate((melanin, erythema)) if index is not None]
        order = np.array([*given, *np.delete(np.arange(len(BANDS)), given)])
        density, values = self.density_.marginal(order), np.empty((n, len(BANDS)))
        for pending in np.array_split(np.arange(n), n // 20_000 + 1):
            # At a corner of the coverage hardly any free index is covered, and the last draw stands.
            for _ in range(REDRAWS):
                points = density.sample(request[pending][:, given], rng)[:, order.argsort()]
                values[pending] = _reflectance(points)
                pending = pending[~(self.covers(*points[:, :2].T) & is_physical(values[pending]))]
                if not len(pending):
                    break
        return values.clip(1e-6, 100 - 1e-6, out=values)

    def _checked_request(self, n: int, *indices: float | Array | None) -> Array:
        """The (n, 2) requested MI and EI, with NaN for an index that is left free."""
        if n < 0:
            raise InputError(f"The number of spectra cannot be negative; got {n}.")
        request = np.full((n, 2), np.nan)
        for name, index, column, (low, high) in zip(("MI", "EI"), indices, request.T, self.ranges_, strict=True):
            if index is None:
                continue
            if np.shape(index) not in ((), (n,)):
                raise InputError(f"Give one {name}, or one for each of the {n} spectra.")
            column[:] = index
            if len(outside := column[~((low - TOLERANCE <= column) & (column <= high + TOLERANCE))]):
                raise InputError(f"The reference covers {name} {_span(low, high)}, but not {outside[0]:g}.")
        if len(outside := request[~(np.isnan(request).any(axis=1) | self.covers(*request.T))]):
            (melanin, erythema), (a, b, c) = outside[0], self.facets_.T
            bounds = -(a * melanin + c) / b
            span = _span(bounds[b < 0].max(), bounds[b > 0].min())
            raise InputError(f"At MI {melanin:g} the reference covers EI {span}, but not {erythema:g}.")
        return request
