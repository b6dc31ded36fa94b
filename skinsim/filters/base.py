"""The scikit-learn interface that every filter shares."""

from typing import ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from skinsim.core.constraints import check_parameters
from skinsim.core.indices import density_gap, greens, reds
from skinsim.core.people import subjects_of
from skinsim.core.spectra import BANDS, Array, Spectra, as_array, as_percent, as_reference, is_physical, own_ids
from skinsim.core.threads import in_blocks, one_thread
from skinsim.filters.verdicts import VERDICTS, carried_columns, unphysical_reasons, with_columns

type Scores = dict[str, Array]


class SpectrumFilter(OutlierMixin, BaseEstimator):
    """An outlier detector for (n, 31) spectra in percent. A spectrum's verdict depends on it alone.

    A subclass is a dataclass whose annotations say which values its parameters may take. It
    gives `_fit`, which sets `offset_`; `_scores`, whose entry "score" is higher for more
    skin-like spectra; and `_reasons`. They only ever see values strictly between 0 and 100.
    """

    minimum_records: ClassVar[int] = 50
    takes_fewer_bands: ClassVar[bool] = False  # tables that start after 400 nm; `_on_bands` then says who judges
    offset_: float

    def _fit(self, values: Array, subjects: Array | None) -> None:
        raise NotImplementedError

    def _scores(self, values: Array) -> Scores:
        raise NotImplementedError

    def _reasons(self, values: Array, scores: Scores) -> Array:
        """Why each of these spectra is rejected."""
        raise NotImplementedError

    def _reasons_for(self, verdict: str, values: Array, scores: Scores) -> Array:
        return self._reasons(values, scores)

    def _reported(self, values: Array, scores: Scores) -> Scores:
        """The scores that `explain` shows, with any that are not needed for a verdict."""
        return scores

    def _withheld(self, values: Array, scores: Scores) -> dict[str, Array]:
        """For each verdict that falls short of a rejection, the spectra that get it unless they are accepted."""
        return {}

    def _on_bands(self, n_bands: int) -> Self:
        """The filter that judges spectra with this many of the last bands."""
        return self

    def fit(self, X: Spectra, y: None = None, groups: Array | None = None) -> Self:
        """Learn from measured spectra. `groups`, or else a `subject` column, says whose each record is."""
        check_parameters(self)
        values = as_reference(X, self.minimum_records)
        with one_thread():
            self._fit(values, subjects_of(X, groups))
        self.n_features_in_ = len(BANDS)
        return self

    def score_samples(self, X: Spectra) -> Array:
        """Higher is more skin-like; -inf for a spectrum that is missing a value or reaches 0 or 100%."""
        return self._scores_in_blocks(as_percent(X, self.takes_fewer_bands))["score"]

    def decision_function(self, X: Spectra) -> Array:
        """The score, shifted so that zero is the lowest value accepted."""
        return self._margins(as_percent(X, self.takes_fewer_bands))

    def predict(self, X: Spectra) -> Array:
        """+1 for an accepted spectrum, -1 for any other."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    def accepts(self, values: Array) -> Array:
        """Whether each spectrum is accepted, for an array already known to be in percent."""
        return self._margins(values) >= 0

    def _margins(self, values: Array) -> Array:
        return self._scores_in_blocks(values)["score"] - self._on_bands(values.shape[1]).offset_

    def verdicts(self, X: Spectra) -> pd.Categorical:
        """The verdicts alone, for spectra already known to be in percent: faster than `explain`."""
        values = as_array(X, self.takes_fewer_bands)
        return self._on_bands(values.shape[1])._verdicts(values, self._scores_in_blocks(values))

    def _verdicts(self, values: Array, scores: Scores) -> pd.Categorical:
        cases = {"invalid": ~np.isfinite(values).all(axis=1), "accepted": scores["score"] >= self.offset_}
        cases |= self._withheld(values, scores)
        codes = np.select(list(cases.values()), list(map(VERDICTS.index, cases)), VERDICTS.index("rejected"))
        return pd.Categorical.from_codes(codes, VERDICTS)

    def explain(self, X: Spectra, check_units: bool = True) -> pd.DataFrame:
        """One row per spectrum: id, verdict, reason, indices, scores and the input's other columns.

        With `check_units=False` the values are taken as percent however small they are.
        """
        values = (as_percent if check_units else as_array)(X, self.takes_fewer_bands)
        scores, judge = self._scores_in_blocks(values), self._on_bands(values.shape[1])
        verdicts = judge._verdicts(values, scores)
        unphysical, invalid = ~is_physical(values) & (verdicts != "undecided"), verdicts == "invalid"

        reasons = np.full(len(values), "", dtype=object)
        reasons[unphysical] = unphysical_reasons(X, values, unphysical)
        for verdict in ("rejected", "undecided", "uncovered"):
            if (rows := (verdicts == verdict) & ~unphysical).any():
                own_scores = {name: column[rows] for name, column in scores.items()}
                reasons[rows] = judge._reasons_for(verdict, values[rows], own_scores)

        carried, ids = carried_columns(X), own_ids(X)
        columns = {
            "id": np.arange(1, len(values) + 1) if ids is None else ids,
            "verdict": verdicts,
            "reason": reasons,
            "melanin_index": density_gap(100, reds(values)),
            "erythema_index": density_gap(reds(values), greens(values)),
        }
        reported = judge._reported(values, scores)
        columns |= {name: np.where(invalid, np.nan, column) for name, column in reported.items()}
        return with_columns(pd.DataFrame(columns, index=carried.index), carried)

    def _scores_in_blocks(self, values: Array) -> Scores:
        check_is_fitted(self)
        blocks = in_blocks(self._on_bands(values.shape[1])._safe_scores, values)
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def _safe_scores(self, values: Array) -> Scores:
        if values.min(initial=50) > 0 and values.max(initial=50) < 100:
            return self._scores(values)
        physical = is_physical(values)
        stand_ins = np.clip(np.nan_to_num(values), 1e-6, 100 - 1e-6)
        scores = self._scores(np.where(physical[:, None], values, stand_ins))
        worst = {"score": -np.inf} | {name: np.inf for name in scores if name.endswith("distance")}
        return {name: np.where(physical, column, worst.get(name, column)) for name, column in scores.items()}
