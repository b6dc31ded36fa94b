"""A simulator's runs, made ready for an emulator, or refused with what to simulate instead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, as_array, other_columns
from skinsim.simulators.emulator import warp
from skinsim.simulators.parameters import CORRECTION_SIZE, NOT_PARAMETERS, numeric_columns
from skinsim.simulators.space import MOST_COLUMNS, MOST_LEVELS, ParameterSpace

FEWEST_ROWS, ROWS_PER_PARAMETER = 100, 40
MOST_ROWS = 20_000  # more would not make the emulator better
NEIGHBOURS, CLUSTERED = 5, 0.15  # failures cluster if this much more of their neighbours fail than by chance
PLAUSIBLE = (-10, 110)  # percent: a Monte Carlo simulator's noise may pass 0 or 100


@dataclass(frozen=True)
class Runs:
    """Usable rows in random order, and the parameters of those that failed, all in the unit cube."""

    space: ParameterSpace
    unit: Array
    values: Array
    failed: Array
    left_out: int

    def without(self, rows: Array) -> "Runs":
        """The same, with some rows counted as failures."""
        failed, left_out = np.vstack([self.failed, self.unit[rows]]), self.left_out + int(rows.sum())
        return Runs(self.space, self.unit[~rows], self.values[~rows], failed, left_out)

    def vouch_for(self, unit: Array, bends: Array) -> Array:
        """Whether the simulator is known to work at these parameters: within every range, and not among failures."""
        inside = self.space.was_simulated(unit)
        if not len(self.failed):
            return inside
        tree = KDTree(warp(np.vstack([self.failed, self.unit]), bends))

        def neighbour_failed(points: Array) -> Array:
            return tree.query(warp(points, bends), NEIGHBOURS)[1] < len(self.failed)

        # Failures that strike at random mark out no region to avoid.
        if neighbour_failed(self.failed[:300])[:, 1:].mean() < len(self.failed) / tree.n + CLUSTERED:
            return inside
        return inside & (neighbour_failed(unit).sum(axis=1) < 2)


def runs_of(table: pd.DataFrame, rng: np.random.Generator) -> Runs:
    if CORRECTION_SIZE in table:
        raise InputError("these spectra are corrected, and say nothing of the simulator. Match its own output.")
    parameters, values = _parameter_columns(table), as_array(table)
    known = parameters.notna().all(axis=1).to_numpy()
    usable = known & (values.min(axis=1) > PLAUSIBLE[0]) & (values.max(axis=1) < PLAUSIBLE[1]) & values.any(axis=1)
    distinct = len(parameters[usable].drop_duplicates())
    _require_rows(distinct, FEWEST_ROWS)
    space = ParameterSpace(parameters[usable])
    _require_rows(distinct, ROWS_PER_PARAMETER * len(space.axes))

    rows = rng.permutation(np.flatnonzero(usable))
    # Repeats of a run go last, so that they crowd out no other run.
    rows = rows[np.argsort(parameters.iloc[rows].duplicated().to_numpy(), kind="stable")]
    failures = rng.permutation(np.flatnonzero(known & ~usable))
    share = min(MOST_ROWS / len(rows), 1)
    rows, failures = (chosen[: round(share * len(chosen))] for chosen in (rows, failures))
    unit, failed = (space.to_unit(parameters.iloc[chosen]) for chosen in (rows, failures))
    return Runs(space, unit, values[rows], failed[((failed >= 0) & (failed <= 1)).all(axis=1)], int((~usable).sum()))


def _parameter_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers that are no mere count of the rows, and text with so few values that it may name a choice."""
    others, numeric = other_columns(table), numeric_columns(table)
    columns = {}
    for name, column in others.items():
        if name in numeric:
            steps = numeric[name].sort_values().diff().iloc[1:]
            if not (len(steps) >= FEWEST_ROWS and (steps == 1).all()):
                columns[name] = numeric[name]
        elif str(name).lower() not in NOT_PARAMETERS and _is_choice(column):
            columns[name] = column.astype(str) if column.dtype != bool else column.astype(int)
    parameters = pd.DataFrame(columns, index=table.index)
    if not (parameters.select_dtypes("number").nunique() > 1).any():
        raise InputError(
            "there are no parameters that vary. Simulate some thousands of spectra at random parameters, and save "
            "each parameter as a numeric column beside them, or in a file given with --parameters."
        )
    if parameters.shape[1] > MOST_COLUMNS:
        raise InputError(f"it has {parameters.shape[1]} columns besides its spectra. Keep only the parameters.")
    return parameters


def _is_choice(column: pd.Series) -> bool:
    text = column.astype(str)
    return bool(text.fillna("").ne("").all() and 1 < text.nunique() <= MOST_LEVELS)


def _require_rows(count: int, needed: int) -> None:
    if count < needed:
        raise InputError(
            f"only {count} distinct rows have a spectrum and all their parameters, and at least {needed} are needed. "
            "Simulate more: about 4,000 at random parameters, each over its whole plausible range."
        )
