"""How much a spectrum may change when the same skin is measured with another instrument."""

import numpy as np

from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array

# Standard deviations. docs/calibrated.md gives the physical cause of each.
OFFSET = 2.0  # points
SHIFT = 3.0  # nm
BANDWIDTH = 15.0  # nm², change in the variance of the passband
GAIN = 0.3  # this and the next four are shares of the reflectance
TILT = 0.08
WAVINESS = 0.01
ROLL_OFF = 0.05
OXYGEN = 0.12  # times the change in log R from half of the blood's oxygen, as by posture or pressure
GRAIN = 0.028  # points per √point, independent between bands


def correlation(length: float) -> Array:
    """The squared-exponential kernel between the bands, for a length in nm."""
    return np.exp(-0.5 * ((WAVELENGTHS[:, None] - WAVELENGTHS) / length) ** 2)


BLUE_END, RED_END = (np.exp(-np.abs(WAVELENGTHS - end) / 25) for end in WAVELENGTHS[[0, -1]])
RELATIVE = GAIN**2 + TILT**2 * correlation(150) + WAVINESS**2 * correlation(50)
RELATIVE += ROLL_OFF**2 * (np.outer(BLUE_END, BLUE_END) + np.outer(RED_END, RED_END))
_OXY, _DEOXY = extinction("oxyhaemoglobin"), extinction("deoxyhaemoglobin")
_OXYGENATED = np.log((20_000 + 0.9 * _OXY + 0.1 * _DEOXY) / (20_000 + 0.4 * _OXY + 0.6 * _DEOXY))
RELATIVE += OXYGEN**2 * np.outer(_OXYGENATED, _OXYGENATED)
# Matrices that take a spectrum to its derivatives, per nm and per nm².
SLOPE = np.array([np.gradient(band, WAVELENGTHS) for band in np.eye(len(WAVELENGTHS))]).T
CURVATURE = np.pad(np.diff(np.eye(len(WAVELENGTHS)), 2, axis=0), ((1, 1), (0, 0))) / 10**2


def instrument_covariance(spectrum: Array) -> Array:
    """Covariance, in points², of the first-order effect of a change of instrument on the spectrum R:

    ΔR = offset + shift · R′ + bandwidth · R″ / 2 + (gain + tilt + waviness + roll-off + oxygen) · R + grain · √R.
    """
    shifted, widened = SHIFT * SLOPE @ spectrum, BANDWIDTH * CURVATURE @ spectrum / 2
    additive = OFFSET**2 + np.outer(shifted, shifted) + np.outer(widened, widened)
    grain = GRAIN * np.sqrt(spectrum) * (1 + 3 * BLUE_END + 1.5 * RED_END)
    return additive + RELATIVE * np.outer(spectrum, spectrum) + np.diag(grain**2)
