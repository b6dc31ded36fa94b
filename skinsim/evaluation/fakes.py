"""Real spectra made wrong on purpose."""

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array, Seed, Spectra, as_array

SHIFT_VARIANCE, WIGGLE_VARIANCE, LENGTH_SCALE = 8.0, 4.0, 20.0


def make_fakes(
    spectra: Spectra,
    shift_variance: float = SHIFT_VARIANCE,
    wiggle_variance: float = WIGGLE_VARIANCE,
    length_scale: float = LENGTH_SCALE,
    amplitude: Array | float = 1.0,
    seed: Seed = None,
) -> Array:
    """The published recipe: max(0, R + amplitude · (ε + Z)), in percent.

    ε ~ N(0, `shift_variance`) moves the whole spectrum, and Z is a Gaussian process with a
    squared-exponential kernel of `wiggle_variance` and `length_scale` nm. `amplitude` may differ by spectrum.
    """
    values = as_array(spectra)
    gaps = WAVELENGTHS[:, None] - WAVELENGTHS
    covariance = shift_variance + wiggle_variance * np.exp(-0.5 * (gaps / length_scale) ** 2)
    # Cholesky with a jitter, because the signs of eigenvectors, and so the draws, vary between machines.
    factor = np.linalg.cholesky(covariance + 1e-10 * np.eye(len(gaps)))
    noise = np.random.default_rng(seed).standard_normal(values.shape) @ factor.T
    return np.maximum(values + np.reshape(amplitude, (-1, 1)) * noise, 0)
