"""The words and columns of a table of verdicts."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from skinsim.core.spectra import BANDS, FAULT, FAULT_WORDS, Array, Spectra, fault_codes, other_columns

VERDICTS = ("accepted", "rejected", "undecided", "uncovered", "invalid")


def phrases(wording: Callable[..., str], *codes: Array) -> Array:
    """One sentence per row from its small non-negative integer codes, wording each combination only once."""
    shape = [int(code.max(initial=0)) + 1 for code in codes]
    which, distinct = pd.factorize(np.ravel_multi_index(codes, shape))
    sentences = [wording(*combination) for combination in zip(*np.unravel_index(distinct, shape), strict=True)]
    return np.array(sentences, dtype=object)[which]


def unphysical_reasons(spectra: Spectra, values: Array, rows: Array) -> Array:
    """Why these rows have a value that no reflectance can take, in the reader's words if it left any."""
    faults, bands = fault_codes(values[rows]), BANDS[-values.shape[1] :]
    reasons = phrases(lambda fault, band: f"{FAULT_WORDS[fault]} at {bands[band]} nm", faults.max(1), faults.argmax(1))
    if isinstance(spectra, pd.DataFrame) and FAULT in spectra:
        noted = spectra[FAULT][rows]
        return np.where(noted.isna(), reasons, noted)
    return reasons


def carried_columns(spectra: Spectra) -> pd.DataFrame:
    """What the input holds besides its bands and ids, under its own index."""
    if not isinstance(spectra, pd.DataFrame):
        return pd.DataFrame(index=range(len(spectra)))
    if list(spectra.columns) == list(range(len(BANDS))):  # unnamed bands, and nothing else
        return spectra[[]]
    return other_columns(spectra).drop(columns="id", errors="ignore")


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
