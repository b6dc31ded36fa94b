"""Errors of a model, and shares with honest intervals."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv
from sklearn.metrics import mean_absolute_error, r2_score

from skinsim.core.spectra import Array
from skinsim.filters.verdicts import VERDICTS


def fit_errors(measured: Array, predicted: Array) -> dict[str, float]:
    """R² (per band, weighted by variance), and RMSE, MAE and bias over all values, in points."""
    return {
        "R²": r2_score(measured, predicted, multioutput="variance_weighted") if len(measured) > 1 else np.nan,
        "RMSE": float(np.sqrt(np.mean((predicted - measured) ** 2))),
        "MAE": mean_absolute_error(measured, predicted),
        "Bias": float(np.mean(predicted - measured)),
    }


def verdict_shares(verdicts: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    """For each group of a table with a `verdict` and a `person`: the share of each verdict, `records` and `people`.

    `low` and `high` are a 95% interval for the share accepted that treats people, not records, as independent. It is
    Clopper and Pearson's at the effective sample size (Korn and Graubard 1998). With no variation to estimate that
    size from, it is the number of people.
    """
    keys = [by] if isinstance(by, str) else by
    each = pd.DataFrame({name: verdicts["verdict"] == name for name in VERDICTS}).assign(records=1)
    by_person = each.groupby([verdicts[key] for key in (*keys, "person")]).sum()
    totals = by_person.assign(people=1).groupby(keys).sum()
    table = totals[list(VERDICTS)].div(totals["records"], axis=0)
    share, records, people = table["accepted"], totals["records"], totals["people"]

    surplus = by_person["accepted"] - by_person["records"] * share.reindex(by_person.index.droplevel(-1)).to_numpy()
    variance = (surplus**2).groupby(keys).sum() / records**2 * people / np.maximum(people - 1, 1)
    size = np.minimum(share * (1 - share) / variance, records).where(variance > 1e-15, people)
    low = np.where(share > 0, betaincinv(size * share, size * (1 - share) + 1, 0.025), 0)
    high = np.where(share < 1, betaincinv(size * share + 1, size * (1 - share), 0.975), 1)
    return table.assign(low=low, high=high, records=records, people=people)


def roc(real: Array, fake: Array) -> pd.Series:
    """The share of real spectra accepted, against that of fakes, as the threshold falls. -inf never is."""
    thresholds = np.unique(real[np.isfinite(real)])[::-1]
    fakes, reals = (1 - np.searchsorted(np.sort(scores), thresholds) / len(scores) for scores in (fake, real))
    return pd.Series(reals, fakes)
