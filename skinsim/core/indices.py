"""The melanin and erythema indices, and the classes of tone that they define."""

import numpy as np
import pandas as pd

from skinsim.core.spectra import BANDS, Array, Spectra, as_array

GREEN, RED = BANDS.index("560"), BANDS.index("680")  # the two bands that define the indices
CLASS_EDGES = (25, 50, 75, 100)
EUMELANIN_CLASSES = ("EML", "EMIL", "EMI", "EMIH", "EMH")
TONES = ("MI < 25", "MI 25–50", "MI 50–75", "MI ≥ 75")  # the two darkest classes are too thin to stand alone


def reds(values: Array) -> Array:
    """R680 of an array whose first bands may be missing."""
    return values[:, RED - len(BANDS)]


def greens(values: Array) -> Array:
    """R560 of such an array."""
    return values[:, GREEN - len(BANDS)]


def density_gap(bright: Array | float, dim: Array) -> Array:
    """100 log10(bright / dim): the form of both indices."""
    with np.errstate(all="ignore"):
        return 100 * np.log10(bright / dim)


def melanin_index(spectra: Spectra) -> Array:
    """MI = 100 log10(1 / R680), with R as a fraction.

    >>> melanin_index(np.full((1, 31), 10.0))
    array([100.])
    """
    return density_gap(100, reds(as_array(spectra, fewer_bands=True)))


def erythema_index(spectra: Spectra) -> Array:
    """EI = 100 log10(R680 / R560)."""
    values = as_array(spectra, fewer_bands=True)
    return density_gap(reds(values), greens(values))


def index_pairs(spectra: Spectra) -> Array:
    """The (n, 2) array of MI and EI."""
    return np.column_stack([melanin_index(spectra), erythema_index(spectra)])


def index_bands(melanin: Array, erythema: Array) -> tuple[Array, Array]:
    """R680 and R560 in percent: the inverse of `index_pairs`."""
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
