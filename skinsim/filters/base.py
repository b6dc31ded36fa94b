"""What every filter shares: input checks, the scikit-learn interface and the table of verdicts."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from skinsim.core.indices import erythema_index, melanin_index
from skinsim.core.spectra import (
    BANDS,
    BLOCK,
    FAULT,
    FAULT_WORDS,
    Array,
    Spectra,
    as_array,
    as_percent,
    as_reference,
    fault_codes,
    is_physical,
    other_columns,
)

VERDICTS = ("accepted", "rejected", "uncovered", "invalid")
type Scores = dict[str, Array]


def phrases(wording: Callable[..., str], *codes: Array) -> Array:
    """One sentence per row from its small non-negative integer codes, wording each combination only once."""
    shape = [int(code.max(initial=0)) + 1 for code in codes]
    which, distinct = pd.factorize(np.ravel_multi_index(codes, shape))
    sentences = [wording(*combination) for combination in zip(*np.unravel_index(distinct, shape), strict=True)]
    return np.array(sentences, dtype=object)[which]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def in_blocks[T](function: Callable[[Array], T], values: Array) -> list[T]:
    """The function of each block of rows, on as many threads as BLAS may use; its own gain nothing here."""
    blocks = np.split(values, range(BLOCK, len(values), BLOCK))
    if len(blocks) < 8:
        return [function(block) for block in blocks]
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, blocks))


def _unphysical_reasons(values: Array) -> Array:
    faults = fault_codes(values)
    return phrases(lambda fault, band: f"{FAULT_WORDS[fault]} at {BANDS[band]} nm", faults.max(1), faults.argmax(1))


class SpectrumFilter(OutlierMixin, BaseEstimator):
    """An outlier detector for (n, 31) spectra in percent. A spectrum's verdict depends on it alone.

    A subclass gives `_fit`, which sets `offset_`; `_scores`, whose entry "score" is higher for more
    skin-like spectra; and `_reasons`. They only ever see values strictly between 0 and 100.
    """

    minimum_records: ClassVar[int] = 50
    offset_: float

    def _fit(self, values: Array, subjects: Array | None) -> None:
        raise NotImplementedError

    def _scores(self, values: Array) -> Scores:
        raise NotImplementedError

    def _reasons(self, values: Array, scores: Scores) -> Array:
        """Why each of these spectra is not accepted."""
        raise NotImplementedError

    def _reported(self, scores: Scores) -> Scores:
        """The scores that `explain` shows, with any that are not needed for a verdict."""
        return scores

    def _uncovered(self, scores: Scores) -> Array:
        """Which of these unaccepted spectra lie where the reference has nobody to compare them with."""
        return np.zeros(len(scores["score"]), dtype=bool)

    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn from measured spectra. `groups`, or else a `subject` column, says whose each record is."""
        if groups is None and isinstance(X, pd.DataFrame):
            groups = X.get("subject")
        self._fit(as_reference(X, self.minimum_records), None if groups is None else np.asarray(groups))
        self.n_features_in_ = len(BANDS)
        return self

    def score_samples(self, X: Spectra) -> Array:
        """Higher is more skin-like; -inf for a spectrum that is missing a value or reaches 0 or 100%."""
        return self._scores_in_blocks(as_percent(X))["score"]

    def decision_function(self, X: Spectra) -> Array:
        """The score, shifted so that zero is the lowest value accepted."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Spectra) -> Array:
        """+1 for an accepted spectrum, -1 for any other."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def accepts(self, values: Array) -> Array:
        """Whether each spectrum is accepted, for an array already known to be in percent."""
        return self._scores_in_blocks(values)["score"] >= self.offset_

    def explain(self, X: Spectra, check_units: bool = True) -> pd.DataFrame:
        """One row per spectrum: id, verdict, reason, indices, scores and the input's other columns.

        With `check_units=False` the values are taken as percent however small they are.
        """
        values = as_percent(X) if check_units else as_array(X)
        scores = self._scores_in_blocks(values)
        physical, invalid = is_physical(values), ~np.isfinite(values).all(axis=1)
        verdict = np.where(invalid, VERDICTS.index("invalid"), scores["score"] < self.offset_)
        reason = np.full(len(values), "", dtype=object)
        reason[~physical] = _unphysical_reasons(values[~physical])
        if len(failed := np.flatnonzero(physical & (verdict > 0))):
            failed_scores = {name: column[failed] for name, column in scores.items()}
            reason[failed] = self._reasons(values[failed], failed_scores)
            verdict[failed[self._uncovered(failed_scores)]] = VERDICTS.index("uncovered")

        given = X if isinstance(X, pd.DataFrame) else pd.DataFrame(index=range(len(values)))
        if FAULT in given:
            reason = np.where(physical | given[FAULT].isna(), reason, given[FAULT])
        table = pd.DataFrame(
            {
                "id": given.get("id", np.arange(1, len(values) + 1)),
                "verdict": pd.Categorical.from_codes(verdict, VERDICTS),
                "reason": reason,
                "melanin_index": melanin_index(values),
                "erythema_index": erythema_index(values),
            }
            | {name: np.where(invalid, np.nan, column) for name, column in self._reported(scores).items()},
            index=given.index,
        )
        if list(given.columns) == list(range(len(BANDS))):  # unnamed bands, and nothing else
            return table
        return with_columns(table, other_columns(given).drop(columns="id", errors="ignore"))

    def _scores_in_blocks(self, values: Array) -> Scores:
        check_is_fitted(self)
        blocks = in_blocks(self._safe_scores, values)
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def _safe_scores(self, values: Array) -> Scores:
        if values.min(initial=50) > 0 and values.max(initial=50) < 100:
            return self._scores(values)
        physical = is_physical(values)
        stand_ins = np.clip(np.nan_to_num(values), 1e-6, 100 - 1e-6)
        scores = self._scores(np.where(physical[:, None], values, stand_ins))
        worst = {"score": -np.inf} | {name: np.inf for name in scores if name.endswith("distance")}
        return {name: np.where(physical, column, worst.get(name, column)) for name, column in scores.items()}


def with_columns(table: pd.DataFrame, carried: pd.DataFrame) -> pd.DataFrame:
    """Append the user's columns to a result; one whose name is taken gets the prefix `input_`."""
    taken, names = {*table.columns, *carried.columns}, []
    for name in carried.columns:
        if name in table.columns:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        names.append(name)
    return pd.concat([table, carried.set_axis(names, axis=1)], axis=1)
