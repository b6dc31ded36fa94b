"""The calibrated filter: how skin-like a spectrum is for its tone, ranked among held-out people.

docs/calibrated.md states the method, its guarantees and what its constants were tuned on.
"""

from copy import copy
from dataclasses import dataclass
from math import ceil
from typing import ClassVar, Self

import numpy as np

from skinsim.core.constraints import Count, RandomState, Share
from skinsim.core.errors import InputError
from skinsim.core.indices import density_gap, greens, index_bands, melanin_index, reds
from skinsim.core.people import assign_folds, held_out, people
from skinsim.core.spectra import BANDS, MOST_MISSING, Array, Spectra, as_array
from skinsim.core.threads import in_blocks
from skinsim.filters import causes
from skinsim.filters.base import Scores, SpectrumFilter
from skinsim.models import conformal, haemoglobin
from skinsim.models.noise import NoiseGauge
from skinsim.models.skin_density import BUMPS, SkinDensity

N_KNOTS = 25
TAIL = 0.05  # the quantile that is aligned across tones, whatever alpha is
PENALTY = 10.0  # ten times the distance from a typical score to that quantile
LEAST_BLOOD = 0.02  # of the usual mark for the tone
LEAST_REDNESS = 1.2  # R680 / R560. Melanin and blood both absorb more green than red, so no skin is grey.
MOST_NOISE = 0.8  # points
FAULTY_SHARE = 0.015  # of the reference, that any one requirement may fault
CLEAR_MISS = 5.0  # in noise SDs: noise does not explain a requirement missed by more
SHAPE_ROOM = 0.25  # for each point of noise: how far below the threshold the shape of an undecided spectrum may score
# How far below a typical log density the shape of an unseen lighter or darker tone may fall. Scaling a light
# spectrum down shrinks its faults, so it gets less room.
PLAUSIBLE_NATS = np.array([20.0, 35.0])


@dataclass(repr=False, eq=False)
class CalibratedFilter(SpectrumFilter):
    """Accepts a spectrum whose conformal p-value, among held-out people, exceeds `alpha`.

    With ℓ = log f(√R | R680) under a `SkinDensity` of at most `n_components`, the score is (ℓ - m) / (m - q),
    where m and q are the median and 5% quantile of ℓ for held-out people of that tone. It loses 10 for each of:
    too small a `blood_mark`, greyness, too much `noise` (both in points) and a tone beyond `tone_range_`.
    `tone_gap` is that excess in units of the melanin index, positive if darker. A spectrum that may fail only
    for its noise is undecided, and `noise_needed` is the noise at which skin of its tone usually gets a verdict.

    A table may start as late as 450 nm. The density's marginal is then used, with a calibration of its own.

    By default every person is scored out of fold, and `alpha` is approximately the share of a new person's
    spectra that go unaccepted. With `split=True`, half of the people serve for calibration alone: `alpha`
    is then a finite-sample bound, but the threshold varies more with the seed.
    """

    takes_fewer_bands: ClassVar[bool] = True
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
        known, who = values[~spare], np.unique(person[~spare], return_inverse=True)[1]
        folds = assign_folds(who, self.n_folds, rng)
        # The last of these leaves nobody out.
        densities = [
            self._unfitted_density().fit(known[folds != n], who[folds != n], rng) for n in range(self.n_folds + 1)
        ]
        self.knots_ = np.linspace(tones[~spare].min(), tones[~spare].max(), N_KNOTS)
        kernels = self._tone_kernels(tones[~spare], who)
        # Records that would be uncovered without their person count as failures.
        beyond = conformal.beyond_the_others(tones, person) & (count >= self._people_for(ranks=3))
        ranked = spare if self.split else ~spare

        self.shorter_: tuple[Self, ...] = ()  # the same filter for spectra that lack one band, two bands, ...
        versions = [self, *(copy(self) for _ in range(MOST_MISSING * self.takes_fewer_bands))]
        for missing, version in enumerate(versions):
            scores = np.empty(len(values))
            scores[~spare] = version._learn(known[:, missing:], folds, densities, kernels)
            scores[spare] = version._scores(values[spare, missing:])["score"]
            scores[beyond] = -np.inf
            version.ranked_scores_, version.ranked_p_values_ = conformal.p_value_table(scores[ranked], person[ranked])
            version.offset_ = version.threshold(self.alpha)
        self.shorter_ = tuple(versions[1:])

    def _learn(self, values: Array, folds: Array, densities: list[SkinDensity], kernels: Array) -> Array:
        """Fit what the score needs on these bands, and return each record's score under the density of its fold."""
        *blind, self.density_ = (density.on_last(values.shape[1]) for density in densities)
        self.gauge_ = NoiseGauge().fit(values)
        noise, tones = self.gauge_.estimate(values), density_gap(100, reds(values))
        # A reference from a noisy or blurring instrument relaxes a requirement. Were many of its records penalised,
        # the threshold would sink among them, and let through any shape that escapes the penalty.
        shortfalls = self._shortfalls(values, noise, haemoglobin.blood_mark(values, noise))
        self.slack_ = np.maximum(np.quantile(shortfalls, 1 - FAULTY_SHARE, axis=1, method="higher"), 0)

        logs = np.empty(len(values))
        for fold, density in enumerate(blind):
            out = folds == fold
            logs[out] = density.log_density(values[out], noise[out]) - density.log_tone_density(reds(values)[out])
        tails, medians = conformal.local_quantiles(logs, kernels, TAIL)
        # log f(R680) depends on the tone alone, so it joins the table and scoring needs only log f(√R).
        tone_logs = self.density_.log_tone_density(index_bands(self.knots_, np.zeros(1))[0])
        self.centres_, self.spreads_ = medians + tone_logs, np.maximum(medians - tails, 1)
        shape = self._shape_score(logs + np.interp(tones, self.knots_, tone_logs), tones)
        return shape - PENALTY * (shortfalls > self.slack_[:, None]).sum(axis=0)

    def _unfitted_density(self) -> SkinDensity:
        return SkinDensity(self.n_components)

    def _tone_kernels(self, tones: Array, person: Array) -> Array:
        return conformal.tone_kernels(tones, person, self.knots_)

    def _on_bands(self, n_bands: int) -> Self:
        return (self, *self.shorter_)[len(BANDS) - n_bands]

    def threshold(self, alpha: float) -> float:
        """The lowest score on 31 bands whose p-value exceeds `alpha`, so that one fit serves every level."""
        lowest = np.append(-np.inf, self.ranked_scores_)[np.argmax(self.ranked_p_values_ > alpha)]
        if lowest == -np.inf:
            raise InputError(f"alpha {alpha} is outside the range of p-values that this reference can give.")
        return float(lowest)

    def p_values(self, X: Spectra) -> Array:
        """Each spectrum's conformal p-value, or 0 if it is not physical. It is accepted if this exceeds `alpha`."""
        values = as_array(X, fewer_bands=True)
        scores = self._scores_in_blocks(values)["score"]
        return self._on_bands(values.shape[1])._p_values(scores)

    def _p_values(self, scores: Array) -> Array:
        ranks = np.searchsorted(self.ranked_scores_, scores, "right")
        return np.where(scores > -np.inf, self.ranked_p_values_[ranks], 0)

    def _shape_score(self, logs: Array, tones: Array) -> Array:
        return (logs - np.interp(tones, self.knots_, self.centres_)) / np.interp(tones, self.knots_, self.spreads_)

    def _shortfalls(self, values: Array, noise: Array, mark: Array) -> Array:
        """How far each spectrum lacks blood and redness, in standard errors from its noise, and its excess of noise."""
        error = noise + 1e-9
        blood = (LEAST_BLOOD * haemoglobin.usual_mark(values) - mark) / error
        redness = (LEAST_REDNESS * greens(values) - reds(values)) / (np.hypot(1, LEAST_REDNESS) * error)
        return np.array([blood, redness, noise - MOST_NOISE])

    def _at_covered_tone(self, values: Array, noise: Array, gaps: Array) -> tuple[Array, Array]:
        """The spectra and their noise, scaled to the nearest tone that the reference covers."""
        if not gaps.any():
            return values, noise
        gains = np.exp(np.log(10) / 100 * gaps)
        return values * gains[:, None], noise * gains

    def _scores(self, values: Array) -> Scores:
        noise = self.gauge_.estimate(values)
        mark = haemoglobin.blood_mark(values, noise)
        tones = np.minimum(density_gap(100, reds(values)), 1000)  # keeps the scaling finite
        gaps = tones - np.clip(tones, *self.tone_range_)
        shape = self._shape_score(self.density_.log_density(*self._at_covered_tone(values, noise, gaps)), tones - gaps)
        blood, redness, excess = self._shortfalls(values, noise, mark) - self.slack_[:, None]
        score = shape - PENALTY * np.sum([blood > 0, redness > 0, excess > 0, gaps != 0], axis=0)
        shown = {"score": score, "tone_gap": gaps, "noise": noise, "blood_mark": mark}
        return shown | {"shape": shape, "blood": blood, "redness": redness, "excess": excess}

    def _reported(self, values: Array, scores: Scores) -> Scores:
        shown = {name: scores[name] for name in ("score", "tone_gap", "noise", "blood_mark")}
        return {"p_value": self._p_values(scores["score"])} | shown | {"noise_needed": self._noise_needed(values)}

    def _noise_needed(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.minimum(haemoglobin.usual_mark(values) / 4, MOST_NOISE / 2)

    def _withheld(self, values: Array, scores: Scores) -> dict[str, Array]:
        noise, gaps, shape = scores["noise"], scores["tone_gap"], scores["shape"]
        lowest = np.minimum(-PLAUSIBLE_NATS / self.spreads_[[0, -1]], self.offset_)[(gaps > 0).astype(int)]
        other_tone = (gaps != 0) & (shape >= lowest) & (scores["score"] > -np.inf)
        plausible = shape >= self.offset_ - SHAPE_ROOM * np.minimum(noise, MOST_NOISE)

        # Noise can cause a small miss, spoil a shape by a little, or take a dark band just below zero.
        miss = np.maximum(scores["blood"], scores["redness"])
        in_doubt = (scores["score"] < self.offset_) & (plausible | other_tone) & (miss < CLEAR_MISS)
        in_doubt &= (miss > 0) | (noise > self._noise_needed(values))
        doubted, own_noise = values[in_doubt], noise[in_doubt]
        in_range = np.abs(doubted - 50).max(axis=1) < 50 + CLEAR_MISS * own_noise
        in_doubt[in_doubt] = in_range & haemoglobin.noise_may_hide_blood(np.clip(doubted, -100, 200), own_noise)
        return {"uncovered": other_tone & (in_doubt | (miss <= 0)), "undecided": in_doubt & plausible}

    def _reasons_for(self, verdict: str, values: Array, scores: Scores) -> Array:
        if verdict == "undecided":
            return causes.noise_words(scores["noise"] / self._noise_needed(values), scores["excess"] > 0)
        if verdict == "uncovered":
            return causes.tone_words(scores["tone_gap"], self.tone_range_)
        return self._reasons(values, scores)

    def _reasons(self, values: Array, scores: Scores) -> Array:
        missed, misshapen = np.array([scores["blood"], scores["redness"]]) > 0, scores["shape"] < self.offset_

        def causes_of(rows: Array) -> Array:
            own, noise = values[rows], scores["noise"][rows]
            departure = self.density_.departure(*self._at_covered_tone(own, noise, scores["tone_gap"][rows]))
            return causes.find_causes(own, noise, missed[:, rows], misshapen[rows], departure)

        return causes.rejection_words(np.hstack(in_blocks(causes_of, np.arange(len(values)))), values.shape[1])

    def expected(self, X: Spectra) -> Array:
        """The nearest skin under the model, in percent: of an ordinary shape, and with blood. NaN if invalid.

        A wrong shape first loses the bump that its reason names. A tone beyond the reference's is kept, unless
        the verdict is uncovered.
        """
        values = as_array(X, fewer_bands=True)
        judge, inside = self._on_bands(values.shape[1]), np.clip(np.nan_to_num(values), 0.01, 99.99)
        scores = judge._scores(inside)
        covered, noise = judge._at_covered_tone(inside, scores["noise"], scores["tone_gap"])
        bump, height, _ = judge.density_.departure(covered, noise)
        fault = (height * (scores["shape"] < judge.offset_))[:, None] * BUMPS[bump, -values.shape[1] :]
        nearest = haemoglobin.with_blood(judge.density_.nearest(np.maximum(np.sqrt(covered) - fault, 0.1) ** 2))
        nearest *= np.where(judge._withheld(inside, scores)["uncovered"][:, None], 1, inside / covered)
        return np.where(np.isfinite(values).all(axis=1, keepdims=True), nearest, np.nan)
