"""Real spectra made wrong on purpose: the published fakes, and `CORRUPTIONS` of other kinds.

Each of those takes (n, 31) spectra in percent, a `size` (0 changes nothing, 1 is clearly wrong) and a random generator.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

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


def _signs(values: Array, rng: Generator) -> Array:
    return rng.choice([-1.0, 1.0], (len(values), 1))


def bump(values: Array, size: float, rng: Generator) -> Array:
    """A Gaussian peak or dip of 15% of the reflectance, with an SD of 10 nm, centred within 430-670 nm."""
    centres = rng.uniform(430, 670, (len(values), 1))
    return values * (1 + 0.15 * size * _signs(values, rng) * np.exp(-0.5 * ((WAVELENGTHS - centres) / 10) ** 2))


def band_noise(values: Array, size: float, rng: Generator) -> Array:
    """Independent Gaussian noise in every band, with an SD of 1 point."""
    return values + size * rng.standard_normal(values.shape)


def ripple(values: Array, size: float, rng: Generator) -> Array:
    """A sine wave with an amplitude of 5% of the reflectance and a period of 40-100 nm."""
    periods, phases = rng.uniform(40, 100, (len(values), 1)), rng.random((len(values), 1))
    return values * (1 + 0.05 * size * np.sin(2 * np.pi * (WAVELENGTHS / periods + phases)))


def wavelength_shift(values: Array, size: float, rng: Generator) -> Array:
    """The spectrum moved 20 nm to either side, with its end value repeated in the gap."""
    positions = np.clip(np.arange(len(WAVELENGTHS)) + 2 * size * _signs(values, rng), 0, len(WAVELENGTHS) - 1)
    left, right = (np.take_along_axis(values, side(positions).astype(int), 1) for side in (np.floor, np.ceil))
    return left + positions % 1 * (right - left)


def lost_haemoglobin(values: Array, size: float, rng: Generator) -> Array:
    """The haemoglobin bands replaced by a straight line from 510 to 620 nm; size is the share replaced."""
    start, end = np.searchsorted(WAVELENGTHS, [510, 620])
    bridged = values.copy()
    bridged[:, start : end + 1] = np.linspace(values[:, start], values[:, end], end - start + 1, axis=1)
    return values + size * (bridged - values)


def step(values: Array, size: float, rng: Generator) -> Array:
    """A jump of 15% of the reflectance within 450-650 nm, as where two detectors' ranges are badly joined."""
    joins = rng.uniform(450, 650, (len(values), 1))
    return values * (1 + 0.15 * size * _signs(values, rng) * ((joins < WAVELENGTHS) - 0.5))


def spike(values: Array, size: float, rng: Generator) -> Array:
    """One band, anywhere, off by 20% of the reflectance."""
    struck = rng.integers(len(WAVELENGTHS), size=(len(values), 1)) == np.arange(len(WAVELENGTHS))
    return values * (1 + 0.2 * size * _signs(values, rng) * struck)


CORRUPTIONS: dict[str, Callable[[Array, float, Generator], Array]] = {
    "bump": bump,
    "band noise": band_noise,
    "ripple": ripple,
    "wavelength shift": wavelength_shift,
    "lost haemoglobin": lost_haemoglobin,
    "step": step,
    "spike": spike,
}
