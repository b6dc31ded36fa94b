"""The wavelength grid and what is read straight off a spectrum. Reflectance is in percent throughout."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[Any]
type Spectra = Array | pd.DataFrame
type Seed = int | np.random.Generator | None

WAVELENGTHS = np.arange(400, 701, 10)
BANDS = [str(wavelength) for wavelength in WAVELENGTHS]
GREEN, RED = BANDS.index("560"), BANDS.index("680")  # the two bands that define the indices
CLASS_EDGES = (25, 50, 75, 100)
EUMELANIN_CLASSES = ("EML", "EMIL", "EMI", "EMIH", "EMH")
TONES = ("MI < 25", "MI 25–50", "MI 50–75", "MI ≥ 75")  # the two darkest classes are too thin to stand alone
FAULT = "input_fault"  # optional column in which a reader says what is wrong with a row
FAULT_WORDS = ("", "reflectance of 100% or more", "reflectance of 0% or less", "infinite value", "missing value")
BLOCK = 2048  # rows whose temporaries still fit the processor's cache


class InputError(ValueError):
    """Input that cannot be used. The message is meant for the user, without a traceback."""


def as_array(spectra: Spectra) -> Array:
    """The (n, 31) reflectances of an array, or of a table with columns 400, 410, ..., 700."""
    if isinstance(spectra, pd.DataFrame):
        named = spectra.rename(columns=str)
        if set(BANDS) <= set(named.columns):
            spectra = named[BANDS]
        elif list(spectra.columns) != list(range(len(BANDS))):
            raise InputError("The table needs the columns 400, 410, ..., 700; read_spectra converts other grids.")
    try:
        values = np.asarray(spectra, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Spectra must be numbers, with NaN for a missing one ({error}).") from error
    if values.ndim != 2 or values.shape[1] != len(BANDS):
        raise InputError(f"Spectra must have shape (n, 31), for 400-700 nm at 10 nm; got {values.shape}.")
    return values


def as_percent(spectra: Spectra) -> Array:
    """Like `as_array`, for values that come from a user: fractions are refused."""
    values = as_array(spectra)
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
    """Spectra as a table with one column per band."""
    return pd.DataFrame(values, columns=BANDS)


def other_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Whatever a table of spectra holds besides its bands."""
    return table[[name for name in table.columns if str(name) not in (*BANDS, FAULT)]]


def with_offset(spectra: Spectra, points: float) -> Spectra:
    """The spectra with a flat surface reflection added."""
    if not points:
        return spectra
    if isinstance(spectra, pd.DataFrame) and set(BANDS) <= set(spectra.columns.map(str)):
        return spectra.rename(columns=str).assign(**as_table(as_array(spectra) + points).set_axis(spectra.index))
    return as_array(spectra) + points


def logit(percent: Array) -> Array:
    """log(R / (100 - R))."""
    odds = 100.0 - percent
    return np.log(np.divide(percent, odds, out=odds), out=odds)


def inverse_logit(logits: Array) -> Array:
    """Reflectance in percent from its logit."""
    return 100 / (1 + np.exp(-logits))


def melanin_index(spectra: Spectra) -> Array:
    """MI = 100 log10(1 / R680), with R as a fraction.

    >>> melanin_index(np.full((1, 31), 10.0))
    array([100.])
    """
    with np.errstate(all="ignore"):
        return 100 * np.log10(100 / as_array(spectra)[:, RED])


def erythema_index(spectra: Spectra) -> Array:
    """EI = 100 log10(R680 / R560)."""
    values = as_array(spectra)
    with np.errstate(all="ignore"):
        return 100 * np.log10(values[:, RED] / values[:, GREEN])


def indices(spectra: Spectra) -> Array:
    """The (n, 2) array of MI and EI."""
    return np.column_stack([melanin_index(spectra), erythema_index(spectra)])


def index_bands(melanin: Array, erythema: Array) -> tuple[Array, Array]:
    """R680 and R560 in percent: the inverse of `indices`."""
    red = 100 * 10 ** (-melanin / 100)
    return red, red * 10 ** (-erythema / 100)


def eumelanin_class(melanin: Array, labels: tuple[str, ...] = EUMELANIN_CLASSES) -> pd.Categorical:
    """Class of each melanin index, closed on the left. The last label takes everything darker.

    >>> list(eumelanin_class(np.array([24.9, 25, 130])))
    ['EML', 'EMIL', 'EMH']
    """
    codes = np.where(np.isnan(melanin), -1, np.digitize(melanin, CLASS_EDGES[: len(labels) - 1]))
    return pd.Categorical.from_codes(codes, list(labels), ordered=True)


def tone_class(spectra: Spectra) -> pd.Categorical:
    """The four tone classes by which results are broken down."""
    return eumelanin_class(melanin_index(spectra), TONES)


def derivative(spectra: Spectra) -> Array:
    """First derivative in points per nm: Savitzky-Golay, five points, cubic.

    It is written out because importing scipy.signal would take `skinsim check` longer than judging does.
    """
    powers = np.vander(np.arange(5), 4, increasing=True)
    slopes = (powers[:, :3] * [1, 2, 3]) @ np.linalg.pinv(powers)[1:] / 10  # of the fitted cubic, at each point
    matrix = np.zeros((len(BANDS), len(BANDS)))
    for band, start in enumerate(np.clip(np.arange(len(BANDS)) - 2, 0, len(BANDS) - 5)):
        matrix[start : start + 5, band] = slopes[band - start]
    return as_array(spectra) @ matrix


def is_clean(spectra: Spectra, max_sd: float) -> Array:
    """Whether a record's derivative stays within `max_sd` standard deviations of the mean at every band."""
    slopes = derivative(spectra)
    return (np.abs(slopes - slopes.mean(axis=0)) <= max_sd * slopes.std(axis=0)).all(axis=1)


def spectral_shape(spectra: Spectra) -> pd.Categorical:
    """Increasing, U or W: no, one or more turns from falling to rising between 500 and 600 nm."""
    slopes = derivative(spectra)[:, BANDS.index("500") : BANDS.index("600") + 1]
    turns = ((slopes[:, :-1] < 0) & (slopes[:, 1:] >= 0)).sum(axis=1)
    return pd.Categorical.from_codes(np.minimum(turns, 2), ["Increasing", "U", "W"])


def largest_departure(departures: Array) -> tuple[Array, Array]:
    """For each row, the column of largest magnitude, and whether the value there is positive."""
    column = np.abs(departures).argmax(axis=1)
    return column, departures[np.arange(len(column)), column] > 0
