"""Which of a table's columns are a simulator's parameters, and their map to and from the unit cube."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Seed, as_array, other_columns
from skinsim.data.tables import as_numbers

CORRECTED, CORRECTION_SIZE = "corrected", "correction_size"  # the columns that label corrected spectra
LABELS = {"id", "index", "subject", "site", "lab", "melanin_index", "erythema_index", "l*", "a*", "b*", "ita"}
LABELS |= {"start_nm", "end_nm", "step_nm", CORRECTION_SIZE}
MOST_PARAMETERS, MOST_LEVELS, MOST_GRID_LEVELS = 10, 12, 50  # levels of a choice, and of a grid's axis
FEWEST_ROWS, ROWS_PER_PARAMETER, MOST_ROWS = 100, 40, 20_000
PLAUSIBLE = (-10, 110)  # percent: a Monte Carlo simulator's noise may pass 0 or 100
NAME_INPUTS = "Name the columns that the simulator takes, with --inputs A,B,C or inputs=[...]."
MOST_REGRESSED = 2000  # rows
LEAST_EXPLAINED = 0.9  # of the spectra's variance, by the columns that made them


def candidate_columns(table: pd.DataFrame, inputs: Sequence[str] | None = None) -> pd.DataFrame:
    """The constant columns, and the `inputs`: by default all that are no labels, row numbers or free text."""
    others, columns = other_columns(table), {}
    inputs = [name.strip() for name in inputs.split(",") if name.strip()] if isinstance(inputs, str) else inputs
    inputs = None if inputs is None else list(inputs)
    if unknown := [name for name in inputs or () if name not in others]:
        raise InputError(f"it has no column {unknown[0]!r}. Its columns are {', '.join(map(str, others))}.")
    for name, given in others.items():
        is_named = name in (inputs or ())
        if str(name).lower() in LABELS and not is_named:
            continue
        if (numbers := given if given.dtype == float else as_numbers(given)) is None:
            column = given if given.dtype == bool else given.astype(str).fillna("")
            is_label = column.nunique() > MOST_LEVELS or column.eq("").all()
        else:
            column = numbers.where(np.isfinite(numbers))
            is_label = column.isna().all() or (len(column) >= 100 and (np.diff(np.sort(column)) == 1).all())
        if is_named and is_label and numbers is None:
            raise InputError(f"{name} must hold numbers, or text with at most {MOST_LEVELS} values.")
        if is_named or (not is_label and (inputs is None or column.nunique(dropna=False) == 1)):
            columns[name] = column
    return pd.DataFrame(columns, index=table.index)


def usable_runs(table: pd.DataFrame, inputs: Sequence[str] | None, seed: Seed) -> tuple[pd.DataFrame, Array, int]:
    """Parameters and spectra in random order, and how many rows have a gap or an impossible spectrum."""
    if CORRECTION_SIZE in table:
        raise InputError("these spectra are corrected, and say nothing of the simulator. Use its own output.")
    parameters, values = candidate_columns(table, inputs), as_array(table)
    numbers = parameters.select_dtypes("number")
    if not len(varying := numbers.columns[numbers.nunique() > 1]):
        raise InputError(
            "there are no parameters that vary. Simulate some thousands of spectra at random parameters, and save "
            "each parameter as a numeric column beside them, or in a file given with --parameters."
        )
    if len(varying) > MOST_PARAMETERS or (parameters.nunique() > 1).sum() > 2 * MOST_PARAMETERS:
        raise InputError(f"more than {MOST_PARAMETERS} columns vary. Hold the least important fixed. {NAME_INPUTS}")
    plausible = (values.min(axis=1) > PLAUSIBLE[0]) & (values.max(axis=1) < PLAUSIBLE[1]) & values.any(axis=1)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(parameters.notna().all(axis=1) & plausible))
    repeats = parameters.iloc[rows].duplicated().to_numpy()
    if (count := (~repeats).sum()) < (needed := max(FEWEST_ROWS, ROWS_PER_PARAMETER * len(varying))):
        raise InputError(
            f"only {count} distinct rows have a spectrum and all their parameters, and at least {needed} are needed. "
            "Simulate more: about 4,000 at random parameters, each over its whole plausible range."
        )
    kept = rows[np.argsort(repeats, kind="stable")][:MOST_ROWS]  # repeats go last, so that they crowd out no other run
    return parameters.iloc[kept], values[kept], len(table) - len(rows)


def require_independence(is_dependent: pd.Series) -> None:
    if names := ", ".join(map(str, is_dependent.index[is_dependent])):
        raise InputError(f"its columns depend on each other, so there may be an output among {names}. {NAME_INPUTS}")


def explained_share(targets: Array, columns: pd.DataFrame) -> float:
    """Adjusted R² of a regression on each number's rank, its square, cube and products, and each choice's levels."""
    targets, columns = targets[:MOST_REGRESSED].reshape(min(len(targets), MOST_REGRESSED), -1), columns[:MOST_REGRESSED]
    ranks = (columns.select_dtypes("number").rank(pct=True).fillna(0.5) - 0.5).to_numpy().T
    levels = [_as_regressand(column) for _, column in columns.select_dtypes(exclude="number").items()]
    products = [first * second for first, second in combinations(ranks[:MOST_PARAMETERS], 2)]
    terms = np.column_stack([np.ones(len(targets)), *ranks, *ranks**2, *ranks**3, *products, *levels])
    weights, _, rank, _ = np.linalg.lstsq(terms.T @ terms, terms.T @ targets, rcond=1e-10)
    if len(targets) < 2 * rank or not targets.var(axis=0).sum():
        return 0.0
    return float(1 - (targets - terms @ weights).var(axis=0, ddof=rank).sum() / targets.var(axis=0, ddof=1).sum())


def _as_regressand(column: pd.Series) -> Array:
    return (column.rank(pct=True) if column.dtype.kind in "fi" else pd.get_dummies(column)).to_numpy(float)


def dependence(columns: pd.DataFrame) -> pd.Series:
    """The share of each column's variance that the others explain."""
    some = columns[:MOST_REGRESSED]
    return pd.Series({name: explained_share(_as_regressand(some[name]), some.drop(columns=name)) for name in some})


def parameters_of(table: pd.DataFrame) -> pd.DataFrame:
    """The numeric columns that vary, if they explain the spectra as parameters would. A measured set's `age` won't."""
    columns = candidate_columns(table)
    columns, values = columns.loc[:, columns.nunique() > 1], as_array(table)
    rows = np.random.default_rng(0).permutation(np.flatnonzero((np.abs(values) < 200).all(axis=1)))
    explains = len(rows) and explained_share(np.sqrt(values[rows].clip(0)), columns.iloc[rows]) > LEAST_EXPLAINED
    return columns.select_dtypes("number") if explains else columns[[]]


@dataclass(frozen=True)
class Axis:
    """One column. A choice, such as a switch, a model's name or a constant, takes only its simulated `levels`."""

    levels: pd.Index
    is_choice: bool
    is_whole: bool

    @classmethod
    def of(cls, column: pd.Series, on_grid: bool) -> "Axis":
        """On a grid, a few levels stand for all values between them, unless they are two or count upwards."""
        levels = pd.Index(column.unique()).sort_values()
        if levels.dtype != float:
            return cls(levels, is_choice=True, is_whole=False)
        is_whole = bool((levels % 1 == 0).all() and abs(levels).max() < 2**53)  # every larger float is whole
        is_count = is_whole and levels[-1] - levels[0] + 1 == len(levels)
        return cls(levels, len(levels) <= 2 or (len(levels) <= MOST_LEVELS and (is_count or not on_grid)), is_whole)

    def to_unit(self, column: pd.Series) -> Array:
        """NaN for a value that is of another kind, or no level of a choice."""
        if self.levels.dtype == float:
            numbers = column if column.dtype == float else as_numbers(column)
            values = np.full(len(column), np.nan) if numbers is None else numbers.to_numpy()
            if not self.is_choice:
                return (values - self.levels[0]) / np.ptp(self.levels)
            same = np.isclose(values[:, None], self.levels, rtol=1e-5, atol=0)
        else:
            same = column.astype(str).to_numpy()[:, None] == self.levels.astype(str).to_numpy()
            unknown = ~same.any(axis=1)
            same[unknown] = _bare(column[unknown])[:, None] == _bare(self.levels.to_series())
        return np.where(same.any(axis=1), same.argmax(axis=1) / (len(self.levels) - 1), np.nan)

    def from_unit(self, unit: Array) -> Array:
        if self.is_choice:
            values = self.levels.to_numpy()[np.round(unit * (len(self.levels) - 1)).astype(int)]
        else:
            values = np.clip(self.levels[0] + unit * np.ptp(self.levels), self.levels[0], self.levels[-1])
        return np.round(values).astype(int) if self.is_whole else values


def _bare(text: pd.Series) -> Array:
    """Text without what a trip through a CSV file changes: the apostrophe before a sign, TRUE's case, and blanks."""
    bare = text.astype(str).fillna("").str.removeprefix("'").str.lower()
    return bare.mask(bare.isin(["none", "na", "n/a", "nan", "null"]), "").to_numpy()


@dataclass(frozen=True)
class ParameterSpace:
    """The columns that vary, as the axes of a unit cube, and those that are constant."""

    columns: dict[Hashable, Axis]
    on_grid: bool

    @classmethod
    def of(cls, parameters: pd.DataFrame) -> "ParameterSpace":
        counts = parameters.select_dtypes("number").nunique()
        on_grid = bool((counts[counts > 2] <= MOST_GRID_LEVELS).mean() >= 0.5)
        return cls({name: Axis.of(column, on_grid) for name, column in parameters.items()}, on_grid)

    @property
    def axes(self) -> dict[Hashable, Axis]:
        return {name: axis for name, axis in self.columns.items() if len(axis.levels) > 1}

    def to_unit(self, parameters: pd.DataFrame) -> Array:
        return np.column_stack([axis.to_unit(parameters[name]) for name, axis in self.axes.items()])

    def from_unit(self, unit: Array) -> pd.DataFrame:
        places, constant = dict(zip(self.axes, unit.T, strict=True)), np.zeros(len(unit))
        return pd.DataFrame({name: axis.from_unit(places.get(name, constant)) for name, axis in self.columns.items()})
