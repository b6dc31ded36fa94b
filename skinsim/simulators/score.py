"""One number for a set of spectra: are they skin, and are they everybody's? docs/simulators.md has the method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from skinsim.core.indices import TONES
from skinsim.core.spectra import Array, is_physical
from skinsim.core.threads import one_thread
from skinsim.filters.base import SpectrumFilter
from skinsim.simulators.reach import Neighbourhoods, chance_of_reaching, count_inside
from skinsim.simulators.sample import Sample, are_copies, tone_codes

MEASURES = ("accepted", "reach", "score")
ROWS = (*TONES, "all")
FEWEST_PEOPLE = 10  # a tone with fewer in the reference is too uncertain to carry an equal share of the score
GROUPS = 20  # of spectra and of people, left out in turn for the intervals
LEVEL = 0.95
COPIED_SHARE = 0.2  # more near copies of the reference than chance gives


@dataclass(frozen=True)
class Scored:
    """A set's rows of the table, and the jackknife's deviations of its score, a column for each row."""

    table: pd.DataFrame
    deviations: Array


class Scorer:
    """Scores sets of spectra against one reference: its records, their neighbourhoods, and a fitted filter."""

    def __init__(self, detector: SpectrumFilter, balls: Neighbourhoods, records: Array) -> None:
        self.detector, self.balls, self.records = detector, balls, records
        self.tones = tone_codes(balls.centres)
        _, pair, repeats = np.unique(balls.person * len(TONES) + self.tones, return_inverse=True, return_counts=True)
        self.weights = np.eye(len(TONES))[self.tones] / repeats[pair, None]  # a person weighs 1 in each own tone
        self.people = self.weights.sum(axis=0).round().astype(int)
        self.counted = self.people >= min(FEWEST_PEOPLE, self.people.max())

    @one_thread()
    def score(self, sample: Sample) -> Scored:
        values, physical = sample.values, is_physical(sample.values)
        accepted = self.detector.accepts(values)
        # Each spectrum is of one kind: its group for the jackknife, and its tone.
        kind = np.arange(len(values)) % GROUPS * len(TONES) + tone_codes(values)
        kinds = np.eye(GROUPS * len(TONES), dtype=np.float32)[kind]
        sizes, passes = (kinds[rows].sum(axis=0).astype(int).reshape(GROUPS, -1) for rows in (slice(None), accepted))
        inside = count_inside(self.balls, values[physical], kinds[physical]).reshape(-1, GROUPS, len(TONES))

        size, passed, near = sizes.sum(axis=0), passes.sum(axis=0), inside.sum(axis=1)
        estimate = self._measures(size, passed, near, self.weights)
        without_spectra = [
            self._measures(size - sizes[group], passed - passes[group], near - inside[:, group], self.weights)
            for group in range(GROUPS)
        ]
        without_people = [
            self._measures(size, passed, near, self.weights * (self.balls.person % GROUPS != group)[:, None])
            for group in range(GROUPS)
        ]
        deviations = np.concatenate([_jackknife(without_spectra), _jackknife(without_people)])

        copies = np.bincount(tone_codes(values[physical]), are_copies(values[physical], self.records), len(TONES))
        distinct, people = _with_total(size), np.append(self.people, len(np.unique(self.balls.person)))
        columns = {"tone": ROWS, "n": _with_total(sample.tone_counts)}
        lows, highs = self._intervals(estimate, (deviations**2).sum(axis=0), distinct, people)
        for name, share, low, high in zip(MEASURES, estimate, lows, highs, strict=True):
            columns |= {name: share, f"{name}_low": low, f"{name}_high": high}
        columns |= {"distinct": distinct, "copies": _with_total(copies.astype(int)), "people": people}
        return Scored(pd.DataFrame(columns), deviations[:, MEASURES.index("score")])

    def _measures(self, size: Array, passed: Array, near: Array, weights: Array) -> Array:
        """`MEASURES` by `ROWS`, from counts by tone: of spectra, of those accepted, and of those in each ball."""
        with np.errstate(invalid="ignore", divide="ignore"):
            accepted, people = passed / size, weights.sum(axis=0)
            reach = chance_of_reaching(near.sum(axis=1), size.sum()) @ weights / people
            # What a single spectrum of the tone reaches takes no variety, and earns nothing.
            reach_of_one = (near * weights).sum(axis=0) / people / size
            score = np.nan_to_num(accepted * ((reach - reach_of_one) / (1 - reach_of_one)).round(12).clip(0, 1))
            by_tone = np.array([accepted, reach, np.where(self.counted, score, np.nan)])
            known = np.isfinite(by_tone) & self.counted
            return np.column_stack([by_tone, by_tone.sum(axis=1, where=known) / known.sum(axis=1)]).clip(0, 1)

    def _intervals(self, estimate: Array, variances: Array, distinct: Array, people: Array) -> tuple[Array, Array]:
        trials = np.array([distinct, people, np.where(distinct > 0, np.minimum(distinct, people), people)])
        variances[0, :-1] = 0  # a tone's acceptance is a plain count of trials
        low, high = wilson_interval(estimate, variances, trials)
        high[2] = np.minimum(high[2], np.nan_to_num(high[0], nan=1) * high[1])
        # The jackknife sees no doubt in a tone whose few spectra all fare alike, so the tones' own intervals
        # set a least width for that of their mean.
        known = np.isfinite(estimate[:, :-1]) & self.counted
        below, above = (
            np.sqrt(np.sum((end - estimate)[:, :-1] ** 2, axis=1, where=known)) / known.sum(axis=1).clip(1)
            for end in (low, high)
        )
        low[:, -1] = np.minimum(low[:, -1], estimate[:, -1] - below)
        high[:, -1] = np.maximum(high[:, -1], estimate[:, -1] + above)
        return low.clip(0, estimate), high.clip(estimate, 1)


def _with_total(counts: Array) -> Array:
    return np.append(counts, counts.sum())


def _jackknife(left_out: Sequence[Array]) -> Array:
    """Deviations whose squares sum to the variance, from the estimates without each group."""
    estimates = np.ma.masked_invalid(left_out)
    return ((estimates - estimates.mean(axis=0)) * np.sqrt(1 - 1 / GROUPS)).filled(0)


def wilson_interval(share: Array, variance: Array, most: Array) -> tuple[Array, Array]:
    """Wilson's interval for as many independent trials as give that variance; `most` where none is seen."""
    seen = (variance > 1e-20) & (share > 0) & (share < 1)
    trials = np.divide(share * (1 - share), variance, out=np.maximum(most, 1.0), where=seen)
    pull = ndtri((1 + LEVEL) / 2) ** 2 / trials
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def difference(first: Scored, second: Scored, comparisons: int = 1) -> pd.DataFrame:
    """The second score less the first, with an interval that holds for that many `comparisons` at once.

    Both sets lose the same people in turn, so the luck of the reference cancels.
    """
    change = (second.table["score"] - first.table["score"]).to_numpy()
    error = np.linalg.norm(second.deviations - first.deviations, axis=0)
    margin = stdtrit(GROUPS - 1, 1 - (1 - LEVEL) / 2 / comparisons) * error
    columns = {"difference": change, "difference_low": change - margin, "difference_high": change + margin}
    return pd.DataFrame(columns | {"differs": np.abs(change) > margin + 1e-9})


def score_table(names: Sequence[str], results: Sequence[Scored]) -> pd.DataFrame:
    """The sets' rows in order. Of several sets, each is also compared with the first."""
    tables = [result.table for result in results]
    if comparisons := len(results) - 1:
        tables = [result.table.join(difference(results[0], result, comparisons)) for result in results]
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "file", np.repeat(names, len(ROWS)))
    return table
