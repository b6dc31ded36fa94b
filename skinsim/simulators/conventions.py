"""What differs between two exports of the same skin: noise, the passband and surface reflection."""

import numpy as np

from skinsim.core.spectra import Array

SURFACES = (0.0, 1.0, 2.0, 3.0, 4.0)  # points. Skin's surface reflects about 4% of the light that meets it.
PASSBANDS = (0.0, 17.0, 34.0)  # added variance in nm². A triangle 10 nm wide at half height has 17.
GROUP = 250  # spectra of like lightness, which are denoised together
FEWEST = 20  # in a smaller set, noise cannot be told from variety
EDGE_MARGIN = 1.25  # the edge is for white noise, and resampling leaves some correlation between bands


def converted(values: Array, surface: float = 0, passband: float = 0) -> Array:
    """Spectra in percent, through a passband wider by that variance in nm², and with `surface` points added.

    The last axis holds the bands, 10 nm apart. A wider passband adds half of its variance times the curvature.

    >>> converted(np.array([0.0, 0, 0, 10, 0, 0, 0]), surface=1, passband=20)
    array([1., 1., 2., 9., 2., 1., 1.])
    """
    blurred = values + surface
    blurred[..., 1:-1] += passband / 2 * np.diff(values, 2) / 10**2
    return blurred


def denoised(values: Array, least: float = 0) -> tuple[Array, float]:
    """A set of finite spectra without its noise, and that noise's SD in points. A clean set hardly changes.

    Spectra of like lightness vary in few directions, and noise in all. So each group keeps the singular values
    above the Marchenko-Pastur edge, which noise alone would reach, shrunk as by Gavish and Donoho (2017).
    A set is treated as if its noise were at `least` that SD.
    """
    if len(values) < FEWEST:
        return values, 0.0
    clean, noises = np.empty(values.shape), []
    groups = max(len(values) // GROUP, min(len(values) // 50, 6), 1)  # one group cannot follow every tone
    for rows in np.array_split(np.argsort(values.mean(axis=1)), groups):
        centred = values[rows] - (mean := values[rows].mean(axis=0))
        short, long = sorted((len(rows) - 1, values.shape[1]))
        noises.append(_noise_by_band(centred, long - short / 3))  # the law's median, to within 3%
        scales = np.maximum(noises[-1], max(least, 1e-9))
        left, singular, right = np.linalg.svd(centred / scales, full_matrices=False)
        kept = singular > EDGE_MARGIN * (np.sqrt(long) + np.sqrt(short))
        shrunk = np.sqrt((singular[kept] ** 2 - long - short) ** 2 - 4 * long * short) / singular[kept]
        clean[rows] = mean + left[:, kept] * shrunk @ right[kept] * scales
    return clean, float(np.sqrt(np.mean(np.square(noises))))


def _noise_by_band(centred: Array, unit_median: float) -> Array:
    """What a ridge regression on the others leaves of each band, scaled so that noise has the median it should."""
    ridge = 0.1 * np.median(np.linalg.svdvals(centred)) ** 2 + 1e-6
    relative = np.diag(np.linalg.inv(centred.T @ centred + ridge * np.eye(centred.shape[1]))) ** -0.5
    return relative * np.median(np.linalg.svdvals(centred / relative)) / np.sqrt(unit_median)
