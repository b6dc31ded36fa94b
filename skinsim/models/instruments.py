"""How much a spectrum may change when the same skin is measured with another instrument."""

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array

# Standard deviations. docs/calibrated.md gives the physical cause of each.
OFFSET = 2.0  # points
SHIFT = 3.0  # nm
BANDWIDTH = 15.0  # nm², change in the variance of the passband
GAIN = 0.3  # this and the next three are shares of the reflectance
TILT = 0.08
WAVINESS = 0.015
ROLL_OFF = 0.05
GRAIN = 0.03  # points per √point, independent between bands


def _correlation(length: float) -> Array:
    return np.exp(-0.5 * ((WAVELENGTHS[:, None] - WAVELENGTHS) / length) ** 2)


def instrument_covariance(spectrum: Array) -> Array:
    """Covariance, in points², of the first-order effect of a change of instrument on the spectrum R:

    ΔR = offset + shift · R′ + bandwidth · R″ / 2 + (gain + tilt + waviness + roll-off) · R + grain · √R.
    """
    blue, red = (np.exp(-np.abs(WAVELENGTHS - end) / 25) for end in WAVELENGTHS[[0, -1]])
    slope, curvature = np.gradient(spectrum, WAVELENGTHS), np.pad(np.diff(spectrum, 2), 1) / 10**2
    additive = np.array([np.full_like(slope, OFFSET), SHIFT * slope, BANDWIDTH * curvature / 2])
    relative = GAIN**2 + TILT**2 * _correlation(150) + WAVINESS**2 * _correlation(50)
    relative += ROLL_OFF**2 * (np.outer(blue, blue) + np.outer(red, red))
    grain = GRAIN * np.sqrt(spectrum) * (1 + 3 * blue + 1.5 * red)
    return additive.T @ additive + relative * np.outer(spectrum, spectrum) + np.diag(grain**2)
