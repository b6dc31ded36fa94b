"""The calibrated filter: how skin-like a spectrum is for its tone, ranked among held-out people."""

from math import ceil

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skinsim import spectra as sp
from skinsim.density import StudentMixture
from skinsim.filters.base import Scores, SpectrumFilter, phrases
from skinsim.filters.conformal import local_quantiles, p_value_table, person_weights
from skinsim.filters.instruments import instrument_covariance
from skinsim.people import assign_folds, held_out, people
from skinsim.spectra import WAVELENGTHS, Array, InputError, Spectra

C = dict(
    power=0.5,
    freedom=10.0,
    shrink=20.0,
    steps=8,
    balance=0.5,
    folds=4,
    local=20,
    split=0.0,
    level=0.05,
    plaus=3.0,
)
ORDER = np.array([sp.RED, sp.GREEN, *np.delete(np.arange(len(WAVELENGTHS)), [sp.RED, sp.GREEN])])
HALF_WIDTHS = np.array([5, 10, 20, 40, 80])  # nm at half height, of the bumps that describe a departure
BUMPS = 0.5 ** (((WAVELENGTHS[:, None] - WAVELENGTHS) / HALF_WIDTHS[:, None, None]) ** 2)


def _roots(values: Array) -> Array:
    return values[:, ORDER] ** C["power"]


def _blur(means: Array) -> Array:
    p = C["power"]
    spectra = means[:, np.argsort(ORDER)] ** (1 / p)
    covariances = np.array([instrument_covariance(s)[np.ix_(ORDER, ORDER)] for s in spectra])
    j = p * means ** (1 - 1 / p)
    return covariances * j[:, :, None] * j[:, None, :]


def _log_density_given_tone(density: StudentMixture, roots: Array) -> Array:
    return density.log_density(roots) - density.log_density(roots[:, :1])


class CalibratedFilter(SpectrumFilter):
    """Accept a spectrum when its conformal p-value, among held-out people of its tone, exceeds `alpha`."""

    minimum_records = 100

    def __init__(self, alpha: float = 0.05, n_components: int = 8, random_state: int | None = 0) -> None:
        self.alpha = alpha
        self.n_components = n_components
        self.random_state = random_state

    def _fit_density(self, values: Array, person: Array) -> StudentMixture:
        tones, weights = sp.melanin_index(values), person_weights(person)
        bins = ((tones - tones.min()) / 5).astype(int)
        weights = weights / (5 + np.bincount(bins, weights)[bins]) ** C["balance"]
        count = int(np.clip(len(values) // 150, 1, self.n_components))
        edges = np.quantile(tones, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
        model = StudentMixture(C["freedom"], C["shrink"], C["steps"])
        return model.fit(_roots(values), np.digitize(tones, edges), weights, _blur)

    def _fit(self, values: Array, subjects: Array | None) -> None:
        person, rng = people(values, subjects), np.random.default_rng(self.random_state)
        if person.max() + 1 < (needed := max(ceil(1 / self.alpha), 20)):
            raise InputError(
                f"The reference has {person.max() + 1} people; alpha = {self.alpha} needs at least {needed}."
            )
        tones = sp.melanin_index(values)
        self.tone_range_ = np.array([tones.min(), tones.max()])
        spare = held_out(person, C["split"], rng)
        v, p, t = values[~spare], np.unique(person[~spare], return_inverse=True)[1], tones[~spare]
        folds, logs = assign_folds(p, C["folds"], rng), np.empty(len(v))
        for fold in range(C["folds"]):
            out = folds == fold
            logs[out] = _log_density_given_tone(self._fit_density(v[~out], p[~out]), _roots(v[out]))
        self.density_ = self._fit_density(v, p)
        self.knots_ = np.linspace(*self.tone_range_, 25)
        self.quantiles_ = local_quantiles(
            logs, t, person_weights(p), self.knots_, (C["level"], 0.5), C["local"]
        )
        if spare.any():
            p, t = person[spare], tones[spare]
            logs = _log_density_given_tone(self.density_, _roots(values[spare]))
        self.calibration_scores_, self.p_values_ = p_value_table(self._standardise(logs, t), p)
        self.offset_ = float(
            self.calibration_scores_[np.searchsorted(self.p_values_, self.alpha, "right") - 1]
        )

    def _standardise(self, logs: Array, tones: Array) -> Array:
        low, median = (np.interp(tones, self.knots_, row) for row in self.quantiles_)
        return (logs - median) / (median - low)

    def _scores(self, values: Array) -> Scores:
        tones = sp.melanin_index(values)
        beyond = np.abs(tones - np.clip(tones, *self.tone_range_))
        shape = self._standardise(_log_density_given_tone(self.density_, _roots(values)), tones)
        score = shape - 10 * np.minimum(beyond, 1)
        p_value = self.p_values_[np.searchsorted(self.calibration_scores_, score, "right")]
        return {"score": score, "p_value": p_value, "shape_score": shape}

    def _uncovered(self, scores: Scores) -> Array:
        return (scores["score"] < scores["shape_score"]) & (scores["shape_score"] > -C["plaus"])

    def _bump_scores(self, values: Array) -> Array:
        roots, model = _roots(values), self.density_
        nearest = model.log_terms(model.distances(roots), roots.shape[1]).argmax(axis=0)
        z = np.empty((len(values), BUMPS.size // len(ORDER)))
        for k in np.unique(nearest):
            whitener = model.whiteners_[k, 1:]
            bumps = whitener @ (BUMPS.reshape(-1, len(ORDER))[:, ORDER] / model.means_[k]).T
            z[nearest == k] = (roots[nearest == k] - model.means_[k]) @ (
                whitener.T @ bumps / np.linalg.norm(bumps, axis=0)
            )
        return z.reshape(len(values), *BUMPS.shape[:2])

    def departures(self, X: Spectra) -> Array:
        """Signed standardised departure at each band, (n, 31)."""
        check_is_fitted(self)
        z = self._bump_scores(sp.as_percent(X))
        return np.take_along_axis(z, np.abs(z).argmax(axis=1)[:, None], axis=1)[:, 0]

    def expected(self, X: Spectra) -> tuple[Array, Array]:
        """Mean and standard deviation, in percent, of skin with each spectrum's MI and EI."""
        mean, variance = (
            m[:, np.argsort(ORDER)] for m in self.density_.moments(_roots(sp.as_percent(X))[:, :2])
        )
        return mean**2 + variance, 2 * mean * np.sqrt(variance)

    def _reasons(self, values: Array, scores: Scores) -> Array:
        z = self._bump_scores(values).reshape(len(values), -1)
        best = np.abs(z).argmax(axis=1)

        def wording(uncovered: int, bump: int, high: int) -> str:
            if uncovered:
                return "tone beyond the reference's"
            return f"too {'high' if high else 'low'} around {sp.BANDS[bump % 31]} nm"

        return phrases(
            wording, self._uncovered(scores).astype(int), best, (z[np.arange(len(z)), best] > 0).astype(int)
        )
