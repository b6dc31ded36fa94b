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


def denoised(values: Array) -> tuple[Array, float]:
    """A set of finite spectra without its noise, and that noise's SD in points. A clean set hardly changes.

    Spectra of like lightness vary in few directions, and noise in all. So each group keeps the singular values
    above the Marchenko-Pastur edge, which noise alone would reach, shrunk as by Gavish and Donoho (2017).
    """
    if len(values) < FEWEST:
        return values, 0.0
    clean, variances = np.empty(values.shape), []
    for rows in np.array_split(np.argsort(values.mean(axis=1)), max(len(values) // GROUP, 1)):
        mean = values[rows].mean(axis=0)
        scales = _noise_by_band(values[rows] - mean)
        left, singular, right = np.linalg.svd((values[rows] - mean) / scales, full_matrices=False)
        short, long = sorted((len(rows) - 1, values.shape[1]))
        variance = np.median(singular**2) / (long - short / 3)  # the law's median, to within 3%
        kept = singular**2 > variance * (EDGE_MARGIN * (np.sqrt(long) + np.sqrt(short))) ** 2
        signal = (singular[kept] ** 2 - variance * (long + short)) ** 2 - 4 * variance**2 * long * short
        clean[rows] = mean + left[:, kept] * np.sqrt(signal) / singular[kept] @ right[kept] * scales
        variances.append(variance * np.mean(scales**2))
    return clean, float(np.sqrt(np.mean(variances)))


def _noise_by_band(centred: Array) -> Array:
    """Up to a factor: what is left of each band after a ridge regression on the others."""
    products = centred.T @ centred
    ridge = 0.1 * np.median(np.linalg.svdvals(centred)) ** 2 + 1e-6
    return np.diag(np.linalg.inv(products + ridge * np.eye(len(products)))) ** -0.5
