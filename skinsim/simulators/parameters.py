"""Which simulator parameters decide acceptance, and which ranges to sample from."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import Array, other_columns
from skinsim.data.tables import as_numbers

type Ranges = dict[str, tuple[float, float]]

TONE_SHARE = 0.02  # of the accepted spectra, that every tone class should keep
MARGIN = 1.645  # each aim must hold at one-sided 95% confidence, so that fresh candidates meet it too
CUTS = 60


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
}


def parameters_of(table: pd.DataFrame) -> pd.DataFrame:
    """The simulator's parameters: the other columns that are numeric and vary."""
    numeric = {
        name: as_numbers(column)
        for name, column in other_columns(table).items()
        if str(name).lower() not in NOT_PARAMETERS
    }
    finite = {name: column.where(np.isfinite(column)) for name, column in numeric.items() if column is not None}
    return pd.DataFrame({name: column for name, column in finite.items() if column.nunique() > 1}, index=table.index)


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


def within(parameters: pd.DataFrame, ranges: Ranges) -> Array:
    """Which candidates lie inside every range."""
    inside = np.ones(len(parameters), dtype=bool)
    for name, (low, high) in ranges.items():
        inside &= parameters[name].between(low, high).to_numpy()
    return inside


def _merit(counts: Array, totals: Array, target: float) -> Array:
    """Share of the accepted spectra kept, less a steep price for missing an aim.

    The last axis counts the rejected, then the accepted of each tone.
    """
    size, kept = np.maximum(counts.sum(axis=-1), 1), counts[..., 1:].sum(axis=-1)
    acceptance = kept / size - MARGIN * np.sqrt(target * (1 - target) / size)
    tones = counts[..., 1:][..., totals[1:] > 0]
    tone_shares = (tones - MARGIN * np.sqrt(tones)) / np.maximum(kept, 1)[..., None]
    thinness = np.maximum(1 - tone_shares / TONE_SHARE, 0).sum(axis=-1)
    return kept / max(totals[1:].sum(), 1) - 8 * np.maximum(target - acceptance, 0) - thinness


def recommend_ranges(parameters: pd.DataFrame, accepted: Array, tones: pd.Categorical, target: float) -> Ranges:
    """One range per parameter worth limiting: as wide as `target` acceptance and all tones allow.

    Steepest ascent: each step gives one parameter its best interval, with the others held.
    """
    kinds = np.eye(len(tones.categories) + 1)[np.where(accepted, tones.codes + 1, 0)]
    totals = kinds.sum(axis=0)
    ranges: Ranges = {}
    best = float(_merit(totals, totals, target))
    while True:
        moves = []
        for name, column in parameters.dropna(axis=1, how="all").items():
            others = {other: limits for other, limits in ranges.items() if other != name}
            rows = within(parameters, others) & column.notna().to_numpy()
            edges = np.unique(column.quantile(np.linspace(0, 1, CUTS + 1), interpolation="nearest"))
            values = column.to_numpy()[rows]
            below, up_to = (values < edges[:, None]) @ kinds[rows], (values <= edges[:, None]) @ kinds[rows]
            merits = _merit(np.maximum(up_to - below[:, None], 0), totals, target)
            low, high = np.unravel_index(np.argmax(np.where(np.tri(len(edges)).T, merits, -np.inf)), merits.shape)
            limited = others | {str(name): (float(edges[low]), float(edges[high]))}
            # Limiting a parameter has a small price, so that noise alone does not earn a recommendation.
            moves += [
                (merits[low, high] - 0.05 * len(limited), limited),
                (merits[0, -1] - 0.05 * len(others), others),
            ]
        merit, move = max(moves, key=lambda move: move[0], default=(best, ranges))
        if merit <= best + 1e-9:
            return ranges
        best, ranges = merit, move
