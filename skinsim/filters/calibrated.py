"""The calibrated filter: how skin-like a spectrum is for its tone, ranked among held-out people.

docs/calibrated.md states the method, its guarantees and how its constants were chosen.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.indices import GREEN, RED, erythema_index, index_bands, melanin_index
from skinsim.core.people import assign_folds, held_out, people
from skinsim.core.shape import largest_departure
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.filters import conformal
from skinsim.filters.base import Scores, SpectrumFilter, in_blocks, phrases
from skinsim.filters.instruments import instrument_covariance
from skinsim.models.student import StudentMixture

RECORDS_PER_COMPONENT = 150
N_FOLDS = 8
TAIL = 0.05  # the quantile that is aligned across tones, whatever alpha is
PENALTY = 10.0  # ten times the distance from a typical score to that quantile
LEAST_ERYTHEMA = 5.0  # melanin and blood both absorb more green than red, so no skin is grey
# How far below a typical log density the shape of an unseen lighter or darker tone may fall. Scaling a light
# spectrum down shrinks its faults, so it gets less room.
PLAUSIBLE_NATS = np.array([30.0, 40.0])

# The mixture conditions on leading coordinates, so the bands that define MI and EI come first.
ORDER = np.array([RED, GREEN, *np.delete(np.arange(len(WAVELENGTHS)), [RED, GREEN])])
TONE = np.array([0])
HALF_WIDTHS = (5, 10, 20, 40, 80)  # nm at half height, of the bumps that describe a departure
BUMPS = np.vstack([0.5 ** (((WAVELENGTHS[:, None] - WAVELENGTHS) / width) ** 2) for width in HALF_WIDTHS])


def _roots(values: Array) -> Array:
    return np.sqrt(roots := values.take(ORDER, axis=1), out=roots)


def _instrument_blur(means: Array) -> Array:
    """The instrument covariance at each mean, carried to the scale of roots by d√R = dR / 2√R."""
    covariances = np.array([instrument_covariance(mean[ORDER.argsort()] ** 2) for mean in means])
    return covariances[:, ORDER][:, :, ORDER] / (4 * means[:, :, None] * means[:, None, :])


def _tone_penalty(gaps: Array) -> Array:
    return PENALTY * np.minimum(np.abs(gaps), 1)


@dataclass(repr=False, eq=False)
class CalibratedFilter(SpectrumFilter):
    """Accepts a spectrum whose conformal p-value, among held-out people, exceeds `alpha`.

    With ℓ = log f(√R | R680) under a Student-t mixture of at most `n_components`, widened by the differences
    between instruments, the score is (ℓ - m) / (m - q), where m and q are the median and 5% quantile of ℓ for
    held-out people of that tone. It is lowered for a grey spectrum, and for a tone beyond `tone_range_`.
    `tone_gap` is that excess in units of the melanin index, positive if darker.

    By default every person is scored out of fold, and `alpha` is approximately the share of a new person's
    spectra that go unaccepted. With `split=True`, half of the people serve for calibration alone: `alpha`
    is then a finite-sample bound, but the threshold varies more with the seed.
    """

    alpha: float = 0.05
    n_components: int = 6
    split: bool = False
    random_state: int | None = 0

    def _fit(self, values: Array, subjects: Array | None) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie strictly between 0 and 1; got {self.alpha}.")
        person, tones = people(values, subjects), melanin_index(values)
        # A new person takes up one rank, and uncovered tones at most one at each end of the range.
        for_shape, for_tone_too = (max(ceil(ranks / self.alpha) - 1, N_FOLDS) for ranks in (1, 3))
        count, needed = person.max() + 1, 2 * for_tone_too if self.split else for_shape
        if count < needed:
            raise InputError(f"The reference has {count} people; alpha {self.alpha} needs at least {needed}.")
        self.tone_range_ = np.array([tones.min(), tones.max()])

        rng, logs = np.random.default_rng(self.random_state), np.empty(len(values))
        spare = held_out(person, 0.5 if self.split else 0, rng)
        logs[~spare] = self._learn(values[~spare], np.unique(person[~spare], return_inverse=True)[1], rng)
        logs[spare] = self.density_.log_density(_roots(values[spare]))
        scores = self._shape_score(logs, values, tones)
        if count >= for_tone_too:  # records that would be uncovered without their person count as failures
            scores[conformal.beyond_the_others(tones, person)] = -np.inf
        ranked = spare if self.split else ~spare
        self.ranked_scores_, self.p_values_ = conformal.p_value_table(scores[ranked], person[ranked])
        self.offset_ = self.threshold(self.alpha)

    def _learn(self, values: Array, person: Array, rng: np.random.Generator) -> Array:
        """Fit the density and its quantiles by tone, and return each record's out-of-fold log f(√R)."""
        folds, logs = assign_folds(person, N_FOLDS, rng), np.empty(len(values))
        for fold in range(N_FOLDS):
            out = folds == fold
            density = self._fit_density(values[~out], person[~out])
            roots = _roots(values[out])
            logs[out] = density.log_density(roots) - density.marginal(TONE).log_density(roots[:, :1])
        self.density_ = self._fit_density(values, person)
        tones = melanin_index(values)
        self.knots_ = np.linspace(tones.min(), tones.max(), 50)
        tails, medians = conformal.local_quantiles(logs, tones, person, self.knots_, TAIL)
        # log f(R680) depends on the tone alone, so it joins the table and scoring needs only log f(√R).
        reds, _ = index_bands(self.knots_, np.zeros(1))
        tone_logs = self.density_.marginal(TONE).log_density(np.sqrt(reds)[:, None])
        self.centres_, self.spreads_ = medians + tone_logs, np.maximum(medians - tails, 1)
        return logs + np.interp(tones, self.knots_, tone_logs)

    def _fit_density(self, values: Array, person: Array) -> StudentMixture:
        tones, weights = melanin_index(values), conformal.person_weights(person)
        # Rare tones weigh more, or the common ones would take every component.
        bins = (tones / 5).astype(int)
        weights /= (5 + np.bincount(bins, weights)[bins]) ** 0.75
        count = max(min(self.n_components, len(values) // RECORDS_PER_COMPONENT), 1)
        edges = np.quantile(tones, np.arange(count) / count, weights=weights, method="inverted_cdf")
        mixture = StudentMixture(freedom=4, shrinkage=5, n_steps=10)
        return mixture.fit(_roots(values), np.digitize(tones, edges), weights, _instrument_blur)

    def threshold(self, alpha: float) -> float:
        """The lowest score whose p-value exceeds `alpha`, so that one fit serves every level."""
        lowest = np.append(-np.inf, self.ranked_scores_)[np.argmax(self.p_values_ > alpha)]
        if lowest == -np.inf:
            raise InputError(f"alpha {alpha} is outside the range of p-values that this reference can give.")
        return float(lowest)

    def _shape_score(self, logs: Array, values: Array, tones: Array) -> Array:
        centre, spread = (np.interp(tones, self.knots_, table) for table in (self.centres_, self.spreads_))
        greyness = np.clip(1 - erythema_index(values) / LEAST_ERYTHEMA, 0, 1)
        return (logs - centre) / spread - PENALTY * greyness

    def _covered_roots(self, values: Array) -> tuple[Array, Array, Array]:
        """Roots of the spectra scaled to the nearest covered tone, that tone, and the gap to it."""
        roots, tones = _roots(values), np.minimum(melanin_index(values), 1000)  # keeps the scaling finite
        covered = np.clip(tones, *self.tone_range_)
        gaps = tones - covered
        outside = np.flatnonzero(gaps)
        roots[outside] *= 10 ** (gaps[outside, None] / 200)
        return roots, covered, gaps

    def _scores(self, values: Array) -> Scores:
        roots, tones, gaps = self._covered_roots(values)
        score = self._shape_score(self.density_.log_density(roots), values, tones) - _tone_penalty(gaps)
        return {"score": score, "tone_gap": gaps}

    def _reported(self, scores: Scores) -> Scores:
        rank = np.searchsorted(self.ranked_scores_, scores["score"], side="right")
        return {"p_value": np.where(scores["score"] > -np.inf, self.p_values_[rank], 0)} | scores

    def _uncovered(self, scores: Scores) -> Array:
        gaps = scores["tone_gap"]
        lowest = np.minimum(-PLAUSIBLE_NATS / self.spreads_[[0, -1]], self.offset_)[(gaps > 0).astype(int)]
        return (gaps != 0) & (scores["score"] + _tone_penalty(gaps) >= lowest)

    def _bump_statistics(self, values: Array) -> Array:
        """bᵀP(x - μ) / √(bᵀPb) for every bump b, shaped (n, bump).

        μ is the mean of the likeliest component, and P its precision given the tone.
        """
        roots, mixture = self._covered_roots(values)[0], self.density_
        likeliest = mixture.log_terms(mixture.distances(roots)).argmax(axis=0)
        statistics = np.empty((len(values), len(BUMPS)))
        for component in np.unique(likeliest):
            mean, whitener = mixture.means_[component], np.linalg.inv(mixture.factors_[component])[1:]
            bumps = BUMPS[:, ORDER] / mean @ whitener.T
            matched = bumps / np.linalg.norm(bumps, axis=1, keepdims=True) @ whitener
            rows = likeliest == component
            statistics[rows] = (roots[rows] - mean) @ matched.T
        return statistics

    def expected(self, values: Array) -> Array:
        """What a reason compares each spectrum with: the same without the fault that is named, in percent."""
        strongest, high = largest_departure(self._bump_statistics(values))
        return values * (1 - 0.1 * np.where(high, 1, -1)[:, None] * BUMPS[strongest])

    def _reasons(self, values: Array, scores: Scores) -> Array:
        strongest, high = np.hstack(in_blocks(lambda rows: largest_departure(self._bump_statistics(rows)), values))

        def wording(uncovered: int, darker: int, grey: int, high: int, bump: int) -> str:
            if uncovered:
                span = "MI {:.1f} to {:.1f}".format(*self.tone_range_)
                return f"{'darker' if darker else 'lighter'} than anyone in the reference ({span})"
            first, last = WAVELENGTHS[BUMPS[bump] >= 0.5][[0, -1]]
            peak = WAVELENGTHS[BUMPS[bump].argmax()]
            place = f"at {first} nm" if first == last else f"around {peak} nm ({first}-{last} nm)"
            return f"too {'high' if high else 'low'} {place}" + "; not red enough for any skin" * int(grey)

        flags = self._uncovered(scores), scores["tone_gap"] > 0, erythema_index(values) < LEAST_ERYTHEMA
        return phrases(wording, *np.array(flags, dtype=int), high, strongest)
