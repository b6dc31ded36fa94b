"""How much a spectrum may change when the same skin is measured with another instrument."""

import numpy as np

from skinsim.spectra import WAVELENGTHS, Array

# Standard deviations; docs/calibrated.md argues for each.
SIZES = dict(
    gain=0.05, drift=0.03, drift_nm=150, offset=2.0, shift=1.5, bandwidth=15.0, noise=0.1, rel=0.003, blue=3.0
)


def instrument_covariance(spectrum: Array) -> Array:
    """Covariance, in points², of the first-order effects of a change of instrument on one spectrum."""
    S = SIZES
    slope = np.gradient(spectrum, WAVELENGTHS)
    curvature = np.pad(np.diff(spectrum, 2), 1) / 10**2
    effects = np.array(
        [S["gain"] * spectrum, np.full(31, S["offset"]), S["shift"] * slope, S["bandwidth"] / 2 * curvature]
    )
    smooth = np.exp(-0.5 * ((WAVELENGTHS[:, None] - WAVELENGTHS) / S["drift_nm"]) ** 2)
    noise = np.hypot(S["noise"], S["rel"] * spectrum) * (1 + S["blue"] * np.exp((400 - WAVELENGTHS) / 20))
    return effects.T @ effects + S["drift"] ** 2 * smooth * np.outer(spectrum, spectrum) + np.diag(noise**2)
