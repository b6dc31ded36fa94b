"""Transforms of a spectrum, and what they show of its shape."""

import numpy as np

from skinsim.core.spectra import BANDS, Array, Spectra, as_array
from skinsim.core.threads import one_thread


def logit(percent: Array) -> Array:
    """log(R / (100 - R))."""
    odds = 100.0 - percent
    return np.log(np.divide(percent, odds, out=odds), out=odds)


def inverse_logit(logits: Array) -> Array:
    """Reflectance in percent from its logit."""
    return 100 / (1 + np.exp(-logits))


def derivative(spectra: Spectra) -> Array:
    """First derivative in points per nm: Savitzky-Golay, five points, cubic.

    It is written out because importing scipy.signal would take `skinsim check` longer than judging does.
    """
    powers = np.vander(np.arange(5), 4, increasing=True)
    slopes = (powers[:, :3] * [1, 2, 3]) @ np.linalg.pinv(powers)[1:] / 10  # of the fitted cubic, at each point
    matrix = np.zeros((len(BANDS), len(BANDS)))
    for band, start in enumerate(np.clip(np.arange(len(BANDS)) - 2, 0, len(BANDS) - 5)):
        matrix[start : start + 5, band] = slopes[band - start]
    with one_thread():  # or the last digits, and the checkpoints that follow from them, would depend on the cores
        return as_array(spectra) @ matrix


def is_clean(spectra: Spectra, max_sd: float) -> Array:
    """Whether a record's derivative stays within `max_sd` standard deviations of the mean at every band."""
    slopes = derivative(spectra)
    return (np.abs(slopes - slopes.mean(axis=0)) <= max_sd * slopes.std(axis=0)).all(axis=1)


def largest_departure(departures: Array) -> tuple[Array, Array]:
    """For each row, the column of largest magnitude, and whether the value there is positive."""
    column = np.abs(departures).argmax(axis=1)
    return column, departures[np.arange(len(column)), column] > 0
