"""A simulator's parameters as the unit cube that the emulator works in, and the way back to the user's columns."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array

MOST_PARAMETERS, MOST_COLUMNS = 10, 40
MOST_LEVELS, MOST_GRID_LEVELS = 12, 50  # of a choice, and of a grid's axis
EXACT = 1e-3  # of a column's SD: what rounding in a file may leave of an exact relation

type Rule = Callable[[pd.DataFrame], Array]


@dataclass(frozen=True)
class Axis:
    """One free parameter. A choice, such as a switch or a model's name, takes only its simulated `levels`."""

    name: Hashable
    levels: pd.Index
    is_choice: bool
    is_whole: bool

    @classmethod
    def of(cls, column: pd.Series, on_grid: bool = True) -> "Axis":
        """On a grid, a few levels stand for all values between them, unless they are two or count upwards."""
        levels = pd.Index(column.unique()).sort_values()
        if not pd.api.types.is_numeric_dtype(column):
            return cls(column.name, levels, is_choice=True, is_whole=False)
        is_whole = bool((levels % 1 == 0).all())
        is_count = is_whole and levels[-1] - levels[0] + 1 == len(levels)
        is_choice = len(levels) == 2 or (len(levels) <= MOST_LEVELS and (is_count or not on_grid))
        return cls(column.name, levels, is_choice, is_whole)

    def to_unit(self, column: pd.Series) -> Array:
        if self.is_choice:
            codes = self.levels.get_indexer(column)
            return np.where(codes < 0, np.nan, codes / (len(self.levels) - 1))
        return (column.to_numpy(float) - self.levels[0]) / (self.levels[-1] - self.levels[0])

    def from_unit(self, unit: Array) -> Array:
        if self.is_choice:
            values = self.levels.to_numpy()[np.round(unit * (len(self.levels) - 1)).astype(int)]
        else:
            low, high = self.levels[[0, -1]]
            values = np.clip(low + unit * (high - low), low, high)
        return np.round(values).astype(int) if self.is_whole else values


class ParameterSpace:
    """The columns that were varied freely are `axes`. The others follow from them, or are constant."""

    def __init__(self, parameters: pd.DataFrame) -> None:
        self.columns = list(parameters.columns)
        self.axes: list[Axis] = []
        self.rules: dict[Hashable, Rule] = {}
        self.limits: dict[Hashable, Axis] = {}  # of the columns that follow from others
        counts = parameters.select_dtypes("number").nunique()
        on_grid = (counts[counts > 2] <= MOST_GRID_LEVELS).mean() >= 0.5
        for name, column in parameters.items():
            if rule := _rule_for(column, parameters[[*self.names, *self.limits]].select_dtypes("number")):
                self.rules[name] = rule
                if column.nunique() > 1:
                    self.limits[name] = Axis.of(column)
            else:
                self.axes.append(Axis.of(column, on_grid))
            if len(counts.index.intersection(self.names)) > MOST_PARAMETERS:
                raise InputError(
                    f"more than {MOST_PARAMETERS} parameters vary ({', '.join(map(str, self.names))}). Drop the "
                    "columns that the simulator does not take, or hold the least important parameters fixed."
                )

    @property
    def names(self) -> list[Hashable]:
        return [axis.name for axis in self.axes]

    def to_unit(self, parameters: pd.DataFrame) -> Array:
        return np.column_stack([axis.to_unit(parameters[axis.name]) for axis in self.axes])

    def from_unit(self, unit: Array) -> pd.DataFrame:
        """All of the user's columns, within the ranges that were simulated."""
        table = self._unclipped(unit)
        for name, axis in self.limits.items():
            values = table[name].clip(*axis.levels[[0, -1]])
            table[name] = values.round().astype(int) if axis.is_whole else values
        return table

    def was_simulated(self, unit: Array) -> Array:
        """Whether the columns that follow from the axes are within their own ranges too."""
        table, inside = self._unclipped(unit), np.ones(len(unit), bool)
        for name, axis in self.limits.items():
            low, high = axis.levels[[0, -1]]
            inside &= table[name].between(low - EXACT * (high - low), high + EXACT * (high - low)).to_numpy()
        return inside

    def _unclipped(self, unit: Array) -> pd.DataFrame:
        table = pd.DataFrame({axis.name: axis.from_unit(own) for axis, own in zip(self.axes, unit.T, strict=True)})
        for name, rule in self.rules.items():
            table[name] = rule(table)
        return table[self.columns]


def _rule_for(column: pd.Series, earlier: pd.DataFrame) -> Rule | None:
    """How the column follows from earlier ones, if it is constant, or a sum, a product or a rescaling of them."""
    if column.nunique() == 1:
        return lambda free: np.full(len(free), column.iloc[0])
    if earlier.empty or not pd.api.types.is_numeric_dtype(column):
        return None
    if weighted_sum := _linear(column, earlier):
        return weighted_sum
    positive = earlier.loc[:, (earlier > 0).all()]
    if (column > 0).all() and (log_of_product := _linear(np.log(column), np.log(positive))):
        return lambda free: np.exp(log_of_product(np.log(free[positive.columns].clip(lower=1e-300))))
    return next(filter(None, (_monotone(column, other) for _, other in earlier.items())), None)


def _linear(column: pd.Series, others: pd.DataFrame) -> Rule | None:
    means, spreads = others.mean(), others.std()

    def terms(table: pd.DataFrame) -> Array:
        return np.column_stack([np.ones(len(table)), (table[others.columns] - means) / spreads])

    weights = np.linalg.lstsq(terms(others), column.to_numpy())[0]
    exact = np.std(terms(others) @ weights - column) < EXACT * column.std()
    return (lambda free: terms(free) @ weights) if exact else None


def _monotone(column: pd.Series, other: pd.Series) -> Rule | None:
    curve = column.groupby(other).mean()
    in_order = curve.is_monotonic_increasing or curve.is_monotonic_decreasing
    if in_order and np.std(column - other.map(curve)) < EXACT * column.std():
        return lambda free: np.interp(free[other.name], curve.index, curve)
    return None
