"""Which columns are a simulator's parameters, and which of them decide acceptance."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import Array, other_columns
from skinsim.data.tables import as_numbers

CORRECTED, CORRECTION_SIZE = "corrected", "correction_size"  # the columns that label corrected spectra
# Numeric columns that describe or label a spectrum rather than produce it.
NOT_PARAMETERS = {
    "id",
    "index",
    "subject",
    "site",
    "lab",
    "melanin_index",
    "erythema_index",
    "l*",
    "a*",
    "b*",
    "ita",
    "start_nm",
    "end_nm",
    "step_nm",
    CORRECTION_SIZE,
}


def numeric_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The other columns that hold numbers and are no labels, as floats with NaN for what is not finite."""
    columns = {name: column for name, column in other_columns(table).items() if str(name).lower() not in NOT_PARAMETERS}
    numeric = {name: column if column.dtype == float else as_numbers(column) for name, column in columns.items()}
    finite = {name: column.where(np.isfinite(column)) for name, column in numeric.items() if column is not None}
    return pd.DataFrame(finite, index=table.index).dropna(axis=1, how="all")


def parameters_of(table: pd.DataFrame) -> pd.DataFrame:
    """The simulator's parameters: the other columns that are numeric and vary."""
    numeric = numeric_columns(table)
    return numeric.loc[:, numeric.nunique() > 1]


def quantile_bins(column: pd.Series, count: int) -> pd.Series:
    """Bins with about equal numbers of candidates; a parameter with few values gets one bin per value."""
    if column.nunique() <= count:
        return column.rank(method="dense") - 1
    edges = np.unique(column.quantile(np.arange(1, count) / count))
    return pd.Series(np.searchsorted(edges, column), index=column.index).where(column.notna())


def influence(parameters: pd.DataFrame, accepted: Array) -> pd.Series:
    """The share of the variance in acceptance that each parameter's deciles explain, beyond chance (ε²)."""
    hits, shares = pd.Series(accepted, index=parameters.index, dtype=float), {}
    for name, column in parameters.items():
        groups = hits.groupby(quantile_bins(column, 10))
        within = ((hits - groups.transform("mean")) ** 2).sum() / max(column.count() - groups.ngroups, 1)
        shares[name] = max(1 - within / hits.var(), 0.0) if hits.var() > 0 else 0.0
    return pd.Series(shares, dtype=float).sort_values(ascending=False, kind="stable")
