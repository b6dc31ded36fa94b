"""One number for a set of spectra: are they skin, and are they everybody's? docs/score.md has the method."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from sklearn.base import BaseEstimator

from skinsim.core.errors import InputError
from skinsim.core.indices import TONES
from skinsim.core.people import held_out, people
from skinsim.core.spectra import Array, Spectra, as_array, as_percent, as_table
from skinsim.core.threads import one_thread
from skinsim.filters.calibrated import CalibratedFilter
from skinsim.models.haemoglobin import blood_mark
from skinsim.models.noise import NoiseGauge
from skinsim.simulators.conventions import FEWEST, PASSBANDS, SURFACES, converted, denoised
from skinsim.simulators.reach import GROUPS, SHARE_OF_TONE, Neighbourhoods, chance_of_reaching
from skinsim.simulators.sample import Sample, are_copies, are_distinct, distinct_sample, tone_codes

MEASURES = ("accepted", "fidelity", "reach", "score")
ALPHAS = np.arange(0.005, 0.5, 0.01)
FEWEST_PEOPLE = 10  # a tone with fewer in the reference is too uncertain to carry an equal share of the score
FULL_TONE = 100  # spectra that give a tone its full share of the overall fidelity
LEAST_NOISE = 0.1  # points, as in measured skin. A cleaner set would gain by adding noise to hide its finest faults.
MOST_RIPPLE = 0.3  # points; a larger ripple is a fault in itself, and stays wherever it does harm
MOST_TRIED = 4000  # spectra on which the conventions are chosen
SMALL_SET = 100  # spectra, whose reach is much luck. Fidelity has as much say as the score in their conventions.
NEARLY_BEST = 0.99  # a smaller conversion is preferred if it gives this share of the best merit
REDRAWS = 6  # of the noise, for the intervals
LEVEL = 0.95


@dataclass(frozen=True)
class Scored:
    """A set's table, with a row for each tone and `all`, and deviations whose squares sum to each score's variance."""

    table: pd.DataFrame
    deviations: Array

    def minus(self, other: "Scored", comparisons: int = 1) -> pd.DataFrame:
        """This score less the other, with an interval that holds for that many `comparisons` at once."""
        change = (self.table["score"] - other.table["score"]).to_numpy()
        # Both sets lose the same people in turn, so the luck of the reference cancels.
        error = np.linalg.norm(self.deviations - other.deviations, axis=0)
        margin = stdtrit(GROUPS - 1, 1 - (1 - LEVEL) / 2 / comparisons) * error
        columns = {"difference": change, "difference_low": change - margin, "difference_high": change + margin}
        return pd.DataFrame(columns | {"differs": np.abs(change) > margin + 1e-9})


class DenoisedFilter(CalibratedFilter):
    """The default filter, except that it never asks for the faintest sign of blood, which `LEAST_NOISE` hides."""

    def _shortfalls(self, values: Array, noise: Array, mark: Array) -> Array:
        return super()._shortfalls(values, noise, blood_mark(values, np.maximum(noise, LEAST_NOISE)))


@dataclass(repr=False, eq=False)
class Scorer(BaseEstimator):
    """Scores sets of spectra, in percent, against measured ones. `alpha` sets the verdicts, and not the score."""

    alpha: float = CalibratedFilter.alpha

    @one_thread()
    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn the reference, and what half of its people score against the rest. `groups` says who is who."""
        self._learn(X, groups)
        self.real_people_, judges = np.full(len(TONES) + 1, np.nan), held_out(self.person_, 0.5, 0)
        with suppress(InputError):  # half of a small reference is too little for the filter
            half = Scorer()._learn(self.records_[judges], self.person_[judges])
            self.real_people_ = half.score(self.records_[~judges]).table["score"].to_numpy()
        return self

    def _learn(self, X: Spectra, groups: Array | None) -> Self:
        self.filter_ = DenoisedFilter(alpha=self.alpha).fit(X, groups=groups)
        self.records_, self.person_, self.real_people_ = as_array(X), people(X, groups), np.array(np.nan)
        self.balls_ = Neighbourhoods().fit(self.records_, self.person_)
        self.people_ = self.balls_.weights_.sum(axis=0).round().astype(int)
        self.counted_ = self.people_ >= min(FEWEST_PEOPLE, self.people_.max())
        self.alphas_ = ALPHAS[ALPHAS * self.person_.max() > 3]  # the filter's lowest p-values go to anything at all
        return self

    @one_thread()
    def score(self, X: Spectra | Sample) -> Scored:
        """Denoise the set, bring it to the reference's conventions, and measure it."""
        sample = X if isinstance(X, Sample) else distinct_sample([as_percent(X, fewer_bands=True)])
        records = self.records_[:, -sample.values.shape[1] :]
        balls = self.balls_ if records.shape == self.records_.shape else Neighbourhoods().fit(records, self.person_)
        quiet, noise = denoised(sample.values, LEAST_NOISE)
        smooth = self._without_ripple(quiet, gauge := NoiseGauge().fit(records))
        given = sample.values[distinct := are_distinct(smooth, noise)]
        ripple = smooth @ gauge.directions_ @ gauge.directions_.T  # one that stayed must not be blurred away
        surface, passband = self._conventions((smooth - ripple)[distinct][:MOST_TRIED], given, balls)
        values = self._without_ripple(converted(smooth - ripple, surface, passband) + ripple, gauge)  # blur leaves some

        tallies = self._tallies(values, distinct.cumsum() - 1, [distinct, sample.times])
        inside = balls.count(values[distinct])
        tally, near = tallies.sum(axis=0), inside.sum(axis=0)
        measured = partial(self._measures, failed=sample.failed)
        estimate = measured(tally, near, balls.weights_)
        others = [balls.weights_ * (balls.person_ % GROUPS != group)[:, None] for group in range(GROUPS)]
        left_out = list(map(measured, tally - tallies, near - inside, others))
        redrawn = [measured(fresh, near, balls.weights_) for fresh in self._redrawn(values[distinct], noise, gauge)]
        deviations = np.concatenate([_spread(left_out, 1 - 1 / GROUPS), _spread(redrawn, 1 / (REDRAWS - 1))])

        table = pd.DataFrame({"tone": [*TONES, "all"], "n": [*sample.tone_counts, sample.tone_counts.sum()]})
        is_clean = len(quiet) >= FEWEST and noise < LEAST_NOISE / 2  # so its fine detail is no cause for doubt
        with_noise = values[distinct] if is_clean else given + surface
        counts = self._counts(values[distinct], with_noise, are_copies(given, records))
        lows, highs = self._intervals(estimate, (deviations**2).sum(axis=0), counts)
        for name, share, low, high in zip(MEASURES, estimate, lows, highs, strict=True):
            table[[name, f"{name}_low", f"{name}_high"]] = np.transpose([share, low, high])
        by_people = np.average(np.nan_to_num(estimate[-1, :-1]), weights=self.people_ * self.counted_)
        table = table.assign(real_people=self.real_people_, by_people=[*estimate[-1, :-1], by_people]).join(counts)
        removed = {"failed": sample.failed, "noise": noise, "ripple": np.sqrt(np.mean((quiet - smooth) ** 2))}
        return Scored(table.assign(**removed, surface=surface, passband=passband), deviations[:, -1])

    def _without_ripple(self, values: Array, gauge: NoiseGauge) -> Array:
        """The filter would take a ripple that the rows share for noise, and forgive their other faults for it."""
        smooth = values - values @ gauge.directions_ @ gauge.directions_.T
        if (stays := gauge.estimate(values) > MOST_RIPPLE).any():
            stays &= self.filter_.p_values(as_table(values)) < self.filter_.p_values(as_table(smooth))
        return np.where(stays[:, None], values, smooth)

    def _conventions(self, values: Array, given: Array, balls: Neighbourhoods) -> tuple[float, float]:
        """The surface and the passband to add."""
        merits, rows = {}, np.arange(len(values))
        # Only tones that the set has at any surface have a say, so none is added just to push rows into another.
        sizes = [np.bincount(tone_codes(given + surface), minlength=len(TONES)) for surface in SURFACES]
        say = np.min(sizes, axis=0).clip(0, 10)
        for surface in SURFACES:
            near = balls.count(values + surface).sum(axis=0)  # the passband hardly moves a spectrum
            for passband in PASSBANDS:
                tally = self._tallies(converted(values, surface, passband), rows, [1]).sum(axis=0)
                _, fidelity, _, score = np.nan_to_num(self._measures(tally, near, balls.weights_)[:, :-1])
                merits[surface, passband] = say @ (score + fidelity * SMALL_SET / len(values))
        return next(pair for pair, merit in merits.items() if merit >= NEARLY_BEST * max(merits.values()))

    def _tallies(self, values: Array, places: Array, weightings: list[Array | float]) -> Array:
        """By group, weighting and tone: how many spectra there are, and how many pass at `alpha` and at `alphas_`."""
        passes = self.filter_.p_values(as_table(values))[:, None] > [-1, self.alpha, *self.alphas_]
        kinds = np.eye(GROUPS * len(TONES))[:, places % GROUPS * len(TONES) + tone_codes(values)]
        return np.stack([(kinds * weights @ passes).reshape(GROUPS, len(TONES), -1) for weights in weightings], axis=1)

    def _redrawn(self, values: Array, noise: float, gauge: NoiseGauge) -> Iterator[Array]:
        """Tallies under fresh noise. Rows that are denoised together share an error, which the jackknife misses."""
        some = values[:MOST_TRIED]
        for errors in np.random.default_rng(0).normal(0, max(noise, LEAST_NOISE / 8), (REDRAWS, *some.shape)):
            again = self._without_ripple(denoised(some + errors, LEAST_NOISE)[0], gauge)
            yield self._tallies(again, np.arange(len(some)), [len(values) / len(some)]).sum(axis=0)

    def _measures(self, tally: Array, near: Array, weights: Array, failed: float = 0) -> Array:
        """`MEASURES` for each tone and for all, from the tallies and the spectra in each ball, both by tone."""
        with np.errstate(invalid="ignore", divide="ignore"):
            size, shares, people = tally[0, :, 0], tally[..., 1:] / tally[..., :1], weights.sum(axis=0)
            # The worse of the weightings counts, so repeats of a good row gain nothing and those of a bad row cost.
            fidelity = np.minimum(shares[..., 1:] / (1 - self.alphas_), 1).mean(axis=2).min(axis=0) * (1 - failed)
            # Spectra of other tones count in a ball, but not so many that a few strays could claim a whole tone.
            own, most = (near * (weights > 0)).sum(axis=1), ((weights > 0) @ size * SHARE_OF_TONE).astype(int)
            reach = chance_of_reaching(np.minimum(near.sum(axis=1), own + most), round(size.sum())) @ weights / people
            # What a single spectrum of the tone reaches takes no variety, and earns nothing.
            reach_of_one = (near * weights).sum(axis=0) / people / size
            score = np.nan_to_num(fidelity * ((reach - reach_of_one) / (1 - reach_of_one)).round(12).clip(0, 1)) + 0.0
            by_tone = np.array([shares[0, :, 0], fidelity, reach, np.where(self.counted_, score, np.nan)])
            overall = (np.nan_to_num(by_tone) * self._tone_weights(by_tone, size)).sum(axis=1)
        return np.column_stack([by_tone, overall]).clip(0, 1)

    def _tone_weights(self, by_tone: Array, size: Array) -> Array:
        """Each tone's share in each measure's `all`: equal, except that a few strays do not decide the fidelity."""
        weights = 1.0 * np.isfinite(by_tone) * self.counted_
        weights[1] *= np.minimum(size, FULL_TONE)
        return weights / np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)[:, None]

    def _counts(self, values: Array, noisy: Array, copies: Array) -> pd.DataFrame:
        """The columns that have no interval, given the spectra as they are judged and with their noise."""
        judged, alone = (self.filter_.explain(as_table(spectra), check_units=False) for spectra in (values, noisy))
        in_doubt = judged["verdict"].eq("rejected") & alone["verdict"].eq("undecided")  # denoising can err
        judged = pd.concat([judged[~in_doubt], alone[in_doubt]]).sort_index().assign(copy=copies)
        parts = [judged[tone_codes(values) == tone] for tone in range(len(TONES))] + [judged]
        others = ("rejected", "undecided", "uncovered")
        table = pd.DataFrame({name: [part["verdict"].eq(name).mean() for part in parts] for name in others})
        table.iloc[-1] = table[:-1][self.counted_].mean()
        return table.assign(
            reasons=[_commonest(part["reason"]) for part in parts],
            distinct=[len(part) for part in parts],
            copies=[part["copy"].sum() for part in parts],
            people=[*self.people_, len(np.unique(self.balls_.person_))],
        )

    def _intervals(self, estimate: Array, variances: Array, counts: pd.DataFrame) -> tuple[Array, Array]:
        distinct, people = counts[["distinct", "people"]].to_numpy().T
        trials = np.array([distinct, distinct, people, np.where(distinct > 0, np.minimum(distinct, people), people)])
        variances[0, :-1] = 0  # a tone's acceptance is a plain count of trials
        low, high = wilson_interval(estimate, variances, trials)
        high[3] = np.minimum(high[3], np.nan_to_num(high[1], nan=1) * high[2])
        # The jackknife sees no doubt in a tone whose few spectra all fare alike, so the tones' own intervals
        # set a least width for that of their mean.
        weights = self._tone_weights(estimate[:, :-1], distinct[:-1])
        below, above = (np.sqrt(np.nansum(((end - estimate)[:, :-1] * weights) ** 2, axis=1)) for end in (low, high))
        low[:, -1] = np.minimum(low[:, -1], estimate[:, -1] - below)
        high[:, -1] = np.maximum(high[:, -1], estimate[:, -1] + above)
        return low.clip(0, estimate), high.clip(estimate, 1)


def _spread(estimates: list[Array], factor: float) -> Array:
    """Deviations whose squares sum to a variance."""
    known = np.ma.masked_invalid(estimates)
    return (known - known.mean(axis=0)).filled(0) * np.sqrt(factor)


def _commonest(reasons: pd.Series) -> str | None:
    counts = reasons[reasons != ""].value_counts()[:2]
    return "; ".join(f"{count / len(reasons):.0%} {reason}" for reason, count in counts.items()) or None


def wilson_interval(share: Array, variance: Array, most: Array) -> tuple[Array, Array]:
    """Wilson's interval for as many independent trials as give that variance; `most` where none is seen."""
    seen = (variance > 1e-20) & (share > 0) & (share < 1)
    trials = np.divide(share * (1 - share), variance, out=np.maximum(most, 1.0), where=seen)
    pull = ndtri((1 + LEVEL) / 2) ** 2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
