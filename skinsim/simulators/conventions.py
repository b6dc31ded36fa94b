"""What differs between two exports of the same skin: noise, the passband and surface reflection."""

import numpy as np

from skinsim.core.spectra import Array

SURFACES = (0.0, 1.0, 2.0, 3.0, 4.0)  # points. Skin's surface reflects about 4% of the light that meets it.
PASSBANDS = (0.0, 17.0, 34.0, 51.0)  # added variance in nm². A triangle 10 nm wide has 17, and one of 20 nm has 67.
WIDE, NARROW = 1000, 125  # spectra of like lightness, which are denoised together
FEWEST = 20  # in a smaller set, noise cannot be told from variety
WIDE_MARGIN, NARROW_MARGIN = 1.15, 1.6  # over the edge for white noise, since resampling correlates the bands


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

    Spectra of like lightness vary in few directions, and noise in all. A wide group shows those directions well.
    A narrow one needs only some of them. A set is treated as if its noise were at `least` that SD.
    """
    if len(values) < FEWEST:
        return values, 0.0
    clean, noises = np.empty(values.shape), []
    groups = max(len(values) // WIDE, min(len(values) // 50, 4), 1)  # one group cannot follow every tone
    for rows in np.array_split(np.argsort(values.mean(axis=1)), groups):
        centred = values[rows] - (mean := values[rows].mean(axis=0))
        noises.append(_noise_by_band(centred))
        scales = np.maximum(noises[-1], max(least, 1e-9))
        axes = _above_noise(centred / scales, WIDE_MARGIN)[2]
        parts = np.array_split(centred / scales @ axes.T, max(len(rows) // NARROW, 1))
        clean[rows] = mean + np.vstack([_shrunk(part) for part in parts]) @ axes * scales
    return clean, float(np.sqrt(np.mean(np.square(noises))))


def _above_noise(centred: Array, margin: float) -> tuple[Array, Array, Array]:
    """The part of the SVD beyond the Marchenko-Pastur edge, which noise of SD 1 alone would reach."""
    left, singular, right = np.linalg.svd(centred, full_matrices=False)
    kept = singular > margin * np.sqrt(centred.shape).sum()
    return left[:, kept], singular[kept], right[kept]


def _shrunk(values: Array) -> Array:
    """Without noise of SD 1, by the shrinkage of Gavish and Donoho (2017)."""
    left, singular, right = _above_noise(values - values.mean(axis=0), NARROW_MARGIN)
    signal = np.sqrt((singular**2 - sum(values.shape)) ** 2 - 4 * values.size) / singular
    return values.mean(axis=0) + left * signal @ right


def _noise_by_band(centred: Array) -> Array:
    """What a ridge regression on the others leaves of each band, scaled to be its noise's SD."""
    ridge = 0.1 * np.median(np.linalg.svdvals(centred)) ** 2 + 1e-6
    relative = np.diag(np.linalg.inv(centred.T @ centred + ridge * np.eye(centred.shape[1]))) ** -0.5
    short, long = sorted(centred.shape)  # the median singular value of noise is √(long - short / 3), to within 2%
    return relative * np.median(np.linalg.svdvals(centred / relative)) / np.sqrt(long - short / 3)
