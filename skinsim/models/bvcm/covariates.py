"""A table's columns as columns of the design matrix."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, other_columns

type Levels = dict[str, tuple[str, ...] | None]  # each covariate's labels, baseline first; None for numbers
MOST_TERMS = 100  # from the covariates; each costs 2 MB of draws
ALWAYS_LABELS = ("subject", "site", "lab")  # even where they are coded as numbers


def as_frame(given: Any) -> pd.DataFrame:
    """A table from itself, or from a dict of columns and single values. An array has no named columns."""
    if isinstance(given, Mapping):
        if len({len(column) for column in given.values() if np.ndim(column)}) > 1:
            raise InputError("The covariates must have one value each, or the same number of values.")
        return pd.DataFrame(given, index=None if any(map(np.ndim, given.values())) else [0])
    return given if isinstance(given, pd.DataFrame) else pd.DataFrame()


def cells(table: pd.DataFrame, name: str) -> pd.Series:
    """A column as numbers or as trimmed text, with NaN for a blank."""
    if list(map(str, table.columns)).count(name) != 1:
        others = ", ".join(map(str, other_columns(table))) or "none"
        raise InputError(f"The covariate {name!r} must name exactly one column. Columns besides the bands: {others}.")
    column = table.rename(columns=str)[name]
    return column if is_any_real_numeric_dtype(column) else column.astype("str").str.strip().replace("", None)


def find_levels(table: pd.DataFrame, names: Iterable[str]) -> Levels:
    """Numbers are numeric, even as a file's text, unless they are a `pd.Categorical`. Anything else is labels."""
    levels: Levels = {}
    for name in names:
        seen, kind = cells(table, name).dropna().drop_duplicates(), table.rename(columns=str)[name].dtype
        if len(seen) < 2:
            raise InputError(f"The covariate {name!r} does not vary, so it is collinear with the intercept.")
        if isinstance(kind, pd.CategoricalDtype):
            order = kind.categories.astype("str").str.strip().unique()
            levels[name] = tuple(order[order.isin(seen)])
        else:  # a stray word or a decimal comma must be refused later, not turn every number into a level
            numeric = pd.to_numeric(seen.head(200).astype("str").str.replace(",", "."), "coerce").notna().mean() > 0.5
            levels[name] = None if numeric and name not in ALWAYS_LABELS else tuple(seen.sort_values().astype("str"))
    if (count := len(term_names(levels))) > MOST_TERMS:
        raise InputError(f"The covariates need {count:,} curves, but at most {MOST_TERMS} are fitted. Merge levels.")
    return levels


def term_names(levels: Levels) -> list[str]:
    """`age` for a number, and `site[Chin]` for each level but the baseline."""
    terms = ([f"{name}[{label}]" for label in labels[1:]] if labels else [name] for name, labels in levels.items())
    return [term for group in terms for term in group]


def encode(table: pd.DataFrame, levels: Levels) -> Array:
    """A column for each of the `term_names`."""
    from formulaic import Formula  # slow to import

    columns: dict[str, Any] = {}  # formulaic runs a formula as Python, so it sees none of the user's names or labels
    for name, labels in levels.items():
        given = cells(table, name)
        if given.isna().any():
            raise InputError(f"The covariate {name!r} is missing in {given.isna().sum():,} rows. Fill or drop them.")
        if labels:
            values = pd.Categorical.from_codes(pd.Index(labels).get_indexer(given.astype("str")), range(len(labels)))
        else:
            values = pd.to_numeric(given, "coerce").to_numpy(float)
        if (bad := ~np.isfinite(np.asarray(values, float))).any():
            expected = f"a level that was fitted ({', '.join(labels)})" if labels else "a finite number"
            raise InputError(f"The covariate {name!r} holds '{given[bad].iloc[0]}', which is not {expected}.")
        columns[f"x{len(columns)}"] = values
    return np.asarray(Formula(" + ".join(columns)).get_model_matrix(pd.DataFrame(columns), output="numpy"))[:, 1:]


def standardised(extra: Array | None, size: int) -> tuple[Array | None, Array]:
    """Encoded covariates with mean 0 and SD 1, so that no result depends on their units or origin.

    Also the matrix that takes the curves of all `size` terms, the intercept's first, back to the given units.
    """
    to_units = np.eye(size)
    if extra is None:
        return None, to_units
    own, spread = np.arange(-extra.shape[1], 0), np.where(np.ptp(extra, axis=0), extra.std(axis=0), 1)
    to_units[own, own], to_units[0, own] = 1 / spread, -extra.mean(axis=0) / spread
    return (extra - extra.mean(axis=0)) / spread, to_units


def require_full_rank(xx: Array, terms: tuple[str, ...]) -> None:
    """Refuse a design whose XᵀX is singular, naming the terms that are to blame."""
    sizes, directions = np.linalg.eigh(xx)
    if (null := sizes < 1e-13 * sizes[-1]).any():
        shares = np.abs(directions[:, null]).max(axis=1)
        names = ", ".join(np.array(terms)[shares > 1e-4 * shares.max()])
        raise InputError(f"These terms are collinear, or vary too little to fit the BVCM: {names}. Leave one out.")
