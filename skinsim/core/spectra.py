"""The wavelength grid, and spectra on it as arrays and tables."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from skinsim.core.errors import InputError
from skinsim.core.units import PROBES_NM, UnitVotes

type Array = NDArray[Any]
type Spectra = Array | pd.DataFrame
type Seed = int | np.random.Generator | None
WAVELENGTHS = np.arange(400, 701, 10)
BANDS = [str(wavelength) for wavelength in WAVELENGTHS]
MOST_MISSING = 5  # of the first bands, for the jobs that can do without them
FAULT = "input_fault"  # optional column in which a reader says what is wrong with a row
FAULT_WORDS = ("", "reflectance of 100% or more", "reflectance of 0% or less", "infinite value", "missing value")
BLOCK = 2048  # rows whose temporaries still fit the processor's cache


def missing_bands(spectra: Spectra) -> int:
    """How many of the first bands a table lacks, if it has all those from 450 nm or earlier on. Otherwise 0."""
    names = set(spectra.columns.map(str)) if isinstance(spectra, pd.DataFrame) else set()
    count = len(set(BANDS) - names)
    return count if count <= MOST_MISSING and set(BANDS[count:]) <= names else 0


def as_array(spectra: Spectra, fewer_bands: bool = False) -> Array:
    """The (n, 31) reflectances of an array, or of a table with columns 400, 410, ..., 700.

    With `fewer_bands`, a table may start as late as 450 nm, and gives that many fewer columns.
    """
    bands = BANDS[missing_bands(spectra) :]
    if bands != BANDS and not fewer_bands:
        raise InputError(
            f"These spectra start at {bands[0]} nm, but this job needs all 31 bands, from 400 nm. "
            "The default filter, `calibrated`, can judge them."
        )
    if isinstance(spectra, pd.DataFrame):
        named = spectra.rename(columns=str)
        if set(bands) <= set(named.columns):
            spectra = named[bands]
        elif list(spectra.columns) != list(range(len(BANDS))):
            raise InputError("The table needs the columns 400, 410, ..., 700; read_spectra converts other grids.")
    try:
        values = _floats(spectra)
    except (TypeError, ValueError) as error:
        raise InputError(f"Spectra must be numbers, with NaN for a missing one ({error}).") from error
    if values.ndim != 2 or values.shape[1] != len(bands):
        raise InputError(f"Spectra must have shape (n, 31), for 400-700 nm at 10 nm; got {values.shape}.")
    return values


def _floats(spectra: Spectra) -> Array:
    """NaN stands for whatever marks a value as missing: a mask, `pd.NA` or None."""
    if isinstance(spectra, list | tuple) and any(map(np.ma.isMaskedArray, spectra)):
        spectra = np.ma.stack(spectra)
    if isinstance(spectra, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(spectra), np.nan, _floats(spectra.data))
    try:
        return np.asarray(spectra, dtype=float)
    except TypeError:
        cells = np.asarray(spectra, dtype=object)
        return np.where(pd.isna(cells), np.nan, cells).astype(float)


def as_percent(spectra: Spectra, fewer_bands: bool = False) -> Array:
    """Like `as_array`, for values that come from a user: fractions are refused, alone or among percent."""
    values = as_array(spectra, fewer_bands)
    votes = UnitVotes()
    votes.add(values.T[np.searchsorted(WAVELENGTHS[-values.shape[1] :], PROBES_NM)])
    votes.refuse_mixed("Multiply the fractions by 100.")
    peaks = values[:: len(values) // BLOCK + 1].max(axis=1)
    peaks = peaks[np.isfinite(peaks) & (peaks > 0)]
    if len(peaks) and np.median(peaks) <= 1:
        raise InputError("These spectra look like fractions (0-1), but percent is expected: multiply by 100.")
    return values


def is_physical(values: Array) -> Array:
    """Whether every band lies strictly between 0 and 100%, where the logit and the indices are finite."""
    return (values.min(axis=1) > 0) & (values.max(axis=1) < 100)


def fault_codes(values: Array) -> Array:
    """Each value's position in `FAULT_WORDS`: zero if it is physical, and higher for a worse fault."""
    return np.select([np.isnan(values), np.isinf(values), values <= 0, values >= 100], [4, 3, 2, 1])


def as_reference(spectra: Spectra, minimum: int) -> Array:
    """Like `as_percent`, for spectra to fit on: all must be physical, and at least `minimum` in number."""
    values = as_percent(spectra)
    if len(values) < minimum:
        raise InputError(f"The reference has {len(values)} spectra, but at least {minimum} are needed.")
    if not (values.min() > 0 and values.max() < 100):
        row = np.argmin(is_physical(values)) + 1
        raise InputError(f"Reference spectrum {row} has a value that is missing or not between 0 and 100%.")
    return values


def as_table(values: Array) -> pd.DataFrame:
    """Spectra as a table with one column per band. Fewer than 31 columns are the last bands."""
    return pd.DataFrame(values, columns=BANDS[-np.shape(values)[1] :])


def own_ids(spectra: Spectra) -> Array | None:
    """A table's `id` column, or else its index, unless that only numbers the rows."""
    if not isinstance(spectra, pd.DataFrame):
        return None
    if "id" in spectra:
        return spectra["id"].to_numpy()
    index = spectra.index
    if isinstance(index, pd.MultiIndex):
        return np.array([" ".join(map(str, levels)) for levels in index])
    return None if index.name is None and pd.api.types.is_integer_dtype(index) else index.to_numpy()


def other_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Whatever a table of spectra holds besides its bands."""
    return table[[name for name in table.columns if str(name) not in (*BANDS, FAULT)]]


def with_offset(spectra: Spectra, points: float) -> Spectra:
    """The spectra with a flat surface reflection added."""
    if not points:
        return spectra
    raised = as_array(spectra, fewer_bands=True) + points
    if isinstance(spectra, pd.DataFrame) and BANDS[-1] in spectra.columns.map(str):
        return spectra.rename(columns=str).assign(**as_table(raised).set_axis(spectra.index))
    return raised
