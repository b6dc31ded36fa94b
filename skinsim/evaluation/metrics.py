"""Errors of a model, and shares with honest intervals."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import beta
from sklearn.metrics import mean_absolute_error, r2_score

from skinsim.core.spectra import WAVELENGTHS, Array


def fit_errors(measured: Array, predicted: Array) -> dict[str, float]:
    """R² (per band, weighted by variance), and RMSE, MAE and bias over all values, in points."""
    return {
        "R²": r2_score(measured, predicted, multioutput="variance_weighted") if len(measured) > 1 else np.nan,
        "RMSE": float(np.sqrt(np.mean((predicted - measured) ** 2))),
        "MAE": mean_absolute_error(measured, predicted),
        "Bias": float(np.mean(predicted - measured)),
    }


def r2_by_band(measured: Array, predict: Callable[[Array], Array]) -> pd.Series:
    """R² at each wavelength; empty for fewer than five records."""
    if len(measured) < 5:
        return pd.Series(dtype=float)
    return pd.Series(r2_score(measured, predict(measured), multioutput="raw_values"), WAVELENGTHS)


def share_with_interval(hits: Array, person: Array) -> dict[str, float]:
    """The share of hits, with a 95% interval that treats people, not records, as independent.

    It is the Clopper-Pearson interval at the effective sample size (Korn and Graubard 1998). With no
    variation to estimate that size from, it is the number of people.
    """
    share, who = hits.mean(), pd.factorize(person)[0]
    count = who.max() + 1
    variance = (np.bincount(who, hits - share) ** 2).sum() / len(hits) ** 2 * count / max(count - 1, 1)
    size = min(share * (1 - share) / variance, len(hits)) if variance > 1e-15 else count
    low = beta.ppf(0.025, size * share, size * (1 - share) + 1) if share > 0 else 0.0
    high = beta.ppf(0.975, size * share + 1, size * (1 - share)) if share < 1 else 1.0
    return {"share": share, "low": low, "high": high, "records": len(hits), "people": count}


def shares_by(hits: Array, person: Array, groups: pd.Series | pd.Categorical) -> pd.DataFrame:
    """`share_with_interval` for each group that has records."""
    parts = pd.DataFrame({"hits": hits, "person": person, "group": pd.Categorical(groups)}).groupby("group")
    rows = {name: share_with_interval(part["hits"].to_numpy(), part["person"].to_numpy()) for name, part in parts}
    return pd.DataFrame(rows, index=["share", "low", "high", "records", "people"]).T


def roc(real: Array, fake: Array) -> pd.Series:
    """The share of real spectra accepted, against that of fakes, as the threshold falls. -inf never is."""
    thresholds = np.unique(real[np.isfinite(real)])[::-1]
    fakes, reals = (1 - np.searchsorted(np.sort(scores), thresholds) / len(scores) for scores in (fake, real))
    return pd.Series(reals, fakes)
