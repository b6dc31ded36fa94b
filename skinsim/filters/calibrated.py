"""The calibrated filter: how skin-like a spectrum is for its tone, ranked among held-out people.

docs/calibrated.md states the method, its guarantees and what its constants were tuned on.
"""

from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np

from skinsim.core.constraints import Count, RandomState, Share
from skinsim.core.errors import InputError
from skinsim.core.indices import RED, erythema_index, index_bands, melanin_index
from skinsim.core.people import assign_folds, held_out, people
from skinsim.core.spectra import Array, Spectra, as_array
from skinsim.core.threads import in_blocks
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.filters.causes import Causes, find_causes
from skinsim.models import conformal
from skinsim.models.haemoglobin import measure_edge
from skinsim.models.noise import NoiseGauge
from skinsim.models.skin_density import SkinDensity

N_KNOTS = 25
TAIL = 0.05  # the quantile that is aligned across tones, whatever alpha is
PENALTY = 10.0  # ten times the distance from a typical score to that quantile
LEAST_ERYTHEMA = 8.0  # melanin and blood both absorb more green than red, so no skin is grey
MOST_NOISE = 0.75  # points
FAULTY_SHARE = 0.015  # of the reference, that any one requirement may fault
# How far below a typical log density the shape of an unseen lighter or darker tone may fall. Scaling a light
# spectrum down shrinks its faults, so it gets less room.
PLAUSIBLE_NATS = np.array([20.0, 35.0])


def _penalty(shortfalls: Array) -> Array:
    return PENALTY * np.clip(shortfalls, 0, 1)


@dataclass(repr=False, eq=False)
class CalibratedFilter(SpectrumFilter):
    """Accepts a spectrum whose conformal p-value, among held-out people, exceeds `alpha`.

    With ℓ = log f(√R | R680) under a `SkinDensity` of at most `n_components`, the score is (ℓ - m) / (m - q),
    where m and q are the median and 5% quantile of ℓ for held-out people of that tone. It is lowered for a
    missing haemoglobin edge, greyness, too much `noise` (an SD in points) and a tone beyond `tone_range_`.
    `tone_gap` is that excess in units of the melanin index, positive if darker.

    By default every person is scored out of fold, and `alpha` is approximately the share of a new person's
    spectra that go unaccepted. With `split=True`, half of the people serve for calibration alone: `alpha`
    is then a finite-sample bound, but the threshold varies more with the seed.
    """

    n_folds: ClassVar[int] = 5

    alpha: Share = 0.05
    n_components: Count = 6
    split: bool = False
    random_state: RandomState = 0

    @property
    def minimum_people(self) -> int:
        return 2 * self._people_for(ranks=3) if self.split else self._people_for(ranks=1)

    def _people_for(self, ranks: int) -> int:
        """A new person takes up one rank, and uncovered tones at most one more at each end of the range."""
        return max(ceil(ranks / self.alpha) - 1, 8)

    def _fit(self, values: Array, subjects: Array | None) -> None:
        person, tones = people(values, subjects), melanin_index(values)
        count = person.max() + 1
        if count < self.minimum_people:
            raise InputError(
                f"The reference has {count} people; alpha {self.alpha} needs at least {self.minimum_people}."
            )
        self.tone_range_ = np.array([tones.min(), tones.max()])

        rng = np.random.default_rng(self.random_state)
        spare = held_out(person, 0.5 if self.split else 0, rng)
        scores = np.empty(len(values))
        scores[~spare] = self._learn(values[~spare], np.unique(person[~spare], return_inverse=True)[1], rng)
        scores[spare] = self._scores(values[spare])["score"]
        if count >= self._people_for(ranks=3):  # records that would be uncovered without their person count as failures
            scores[conformal.beyond_the_others(tones, person)] = -np.inf
        ranked = spare if self.split else ~spare
        self.ranked_scores_, self.ranked_p_values_ = conformal.p_value_table(scores[ranked], person[ranked])
        self.offset_ = self.threshold(self.alpha)

    def _learn(self, values: Array, person: Array, rng: np.random.Generator) -> Array:
        """Fit everything that the score needs, and return each record's score under a density blind to its person."""
        self.gauge_ = NoiseGauge().fit(values)
        noise, tones = self.gauge_.estimate(values), melanin_index(values)
        # A reference from a noisy or blurring instrument relaxes a requirement. Were many of its records penalised,
        # the threshold would sink among them, and let through any shape that escapes the penalty.
        shortfalls = self._shortfalls(values, noise)
        self.slack_ = np.maximum(np.quantile(shortfalls, 1 - FAULTY_SHARE, axis=1, method="higher"), 0)

        folds, logs = assign_folds(person, self.n_folds, rng), np.empty(len(values))
        for fold in range(self.n_folds):
            out = folds == fold
            density = self._unfitted_density().fit(values[~out], person[~out], rng)
            logs[out] = density.log_density(values[out], noise[out]) - density.log_tone_density(values[out, RED])
        self.density_ = self._unfitted_density().fit(values, person, rng)

        self.knots_ = np.linspace(tones.min(), tones.max(), N_KNOTS)
        tails, medians = self._quantiles_by_tone(logs, tones, person)
        # log f(R680) depends on the tone alone, so it joins the table and scoring needs only log f(√R).
        tone_logs = self.density_.log_tone_density(index_bands(self.knots_, np.zeros(1))[0])
        self.centres_, self.spreads_ = medians + tone_logs, np.maximum(medians - tails, 1)
        shape = self._shape_score(logs + np.interp(tones, self.knots_, tone_logs), tones)
        return shape - self._penalties(values, noise).sum(axis=0)

    def _unfitted_density(self) -> SkinDensity:
        return SkinDensity(self.n_components)

    def _quantiles_by_tone(self, logs: Array, tones: Array, person: Array) -> Array:
        return conformal.local_quantiles(logs, tones, person, self.knots_, TAIL)

    def threshold(self, alpha: float) -> float:
        """The lowest score whose p-value exceeds `alpha`, so that one fit serves every level."""
        lowest = np.append(-np.inf, self.ranked_scores_)[np.argmax(self.ranked_p_values_ > alpha)]
        if lowest == -np.inf:
            raise InputError(f"alpha {alpha} is outside the range of p-values that this reference can give.")
        return float(lowest)

    def _shape_score(self, logs: Array, tones: Array) -> Array:
        return (logs - np.interp(tones, self.knots_, self.centres_)) / np.interp(tones, self.knots_, self.spreads_)

    def _shortfalls(self, values: Array, noise: Array) -> Array:
        """How far each spectrum misses the three requirements: an edge, some redness, and not too much noise."""
        evidence = measure_edge(values, noise).evidence
        return np.array([1 - evidence, 1 - erythema_index(values) / LEAST_ERYTHEMA, noise / MOST_NOISE - 1])

    def _penalties(self, values: Array, noise: Array) -> Array:
        return _penalty(self._shortfalls(values, noise) - self.slack_[:, None])

    def _at_covered_tone(self, values: Array, noise: Array) -> tuple[Array, Array, Array]:
        """The spectra and their noise, scaled to the nearest tone that the reference covers, and the gap to it."""
        tones = np.minimum(melanin_index(values), 1000)  # keeps the scaling finite
        gaps = tones - np.clip(tones, *self.tone_range_)
        gains = 10 ** (gaps / 100)
        return values * gains[:, None], noise * gains, gaps

    def _scores(self, values: Array) -> Scores:
        noise = self.gauge_.estimate(values)
        covered, covered_noise, gaps = self._at_covered_tone(values, noise)
        shape = self._shape_score(self.density_.log_density(covered, covered_noise), melanin_index(covered))
        score = shape - self._penalties(values, noise).sum(axis=0) - _penalty(np.abs(gaps))
        return {"score": score, "tone_gap": gaps, "noise": noise}

    def p_values(self, X: Spectra) -> Array:
        """Each spectrum's conformal p-value, or 0 if it is not physical. It is accepted if this exceeds `alpha`."""
        return self._reported(self._scores_in_blocks(as_array(X)))["p_value"]

    def _reported(self, scores: Scores) -> Scores:
        physical = scores["score"] > -np.inf
        p_values = self.ranked_p_values_[np.searchsorted(self.ranked_scores_, scores["score"], side="right")]
        return {"p_value": np.where(physical, p_values, 0)} | scores

    def _uncovered(self, scores: Scores) -> Array:
        gaps = scores["tone_gap"]
        lowest = np.minimum(-PLAUSIBLE_NATS / self.spreads_[[0, -1]], self.offset_)[(gaps > 0).astype(int)]
        return (gaps != 0) & (scores["score"] + _penalty(np.abs(gaps)) >= lowest)

    def _causes(self, values: Array, scores: Scores) -> Causes:
        noise, gaps = scores["noise"], scores["tone_gap"]
        penalties = self._penalties(values, noise)
        shape = scores["score"] + penalties.sum(axis=0) + _penalty(np.abs(gaps))
        departure = self.density_.departure(*self._at_covered_tone(values, noise)[:2])
        uncovered_gaps = np.where(self._uncovered(scores), gaps, 0)
        return find_causes(values, noise, penalties > 0, shape < self.offset_, departure, uncovered_gaps)

    def _reasons(self, values: Array, scores: Scores) -> Array:
        def causes_of(rows: Array) -> Causes:
            return self._causes(values[rows], {name: column[rows] for name, column in scores.items()})

        blocks = in_blocks(causes_of, np.arange(len(values)))
        return Causes(*map(np.concatenate, zip(*blocks, strict=True))).words(self.tone_range_)

    def expected(self, values: Array) -> Array:
        """What a reason compares each spectrum with: the same without the fault that is named, in percent."""
        covered = self._at_covered_tone(values, np.zeros(len(values)))[0]
        return self._causes(values, self._scores(values)).mended(values, covered, self.gauge_.smoothed(values))
