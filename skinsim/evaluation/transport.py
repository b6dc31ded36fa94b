"""Radiative transport by discrete ordinates: a solver that shares no approximation with the layered model."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from numpy.typing import ArrayLike
from scipy.special import roots_jacobi

from skinsim.core.spectra import Array


def transport_reflectance(
    layers: Sequence[tuple[ArrayLike, ArrayLike, ArrayLike]], anisotropy: float = 0.8, index: float = 1.4, n: int = 4
) -> Array:
    """Percent of a perpendicular beam that a stack of layers under a smooth surface returns, specular part included.

    `layers` lists (absorption per cm, reduced scattering per cm, thickness in cm) from the top, as arrays that
    broadcast. Scattering is Henyey and Greenstein's. Light travels along `n` trapped and `n` escaping directions.
    """
    cosines, weights = _directions(index, n)
    identity, orders = np.eye(2 * n), np.arange(2 * n)
    # Wiscombe's delta-M method treats the forward peak that so few directions cannot resolve as unscattered.
    peak = anisotropy ** (2 * n)
    basis = legvander(cosines, 2 * n - 1) * np.sqrt(weights / cosines)[:, None]
    moments = (2 * orders + 1) * (anisotropy**orders - peak)
    even, odd = (basis * moments * (orders % 2 == parity) @ basis.T for parity in (0, 1))

    below = 0 * identity
    for layer in reversed(layers):
        absorbs, reduced, thickness = (np.asarray(value, float)[..., None, None] for value in layer)
        scatters = reduced / (1 - anisotropy)
        lost = (absorbs + scatters * (1 - peak)) * identity / cosines
        reflects, passes = _slab(lost - scatters * even, lost - scatters * odd, thickness)
        below = reflects + passes @ np.linalg.solve(identity - below @ reflects, below @ passes)

    mirror = _fresnel(cosines, index)
    upward = np.linalg.solve(identity - below * mirror, below[..., -1:])[..., 0] * (1 - mirror[-1])
    flux = np.sqrt(weights * cosines)  # undoes the scaling that makes the matrices symmetric
    return 100 * (mirror[-1] + upward @ ((1 - mirror) * flux) / flux[-1])


def _directions(index: float, n: int) -> tuple[Array, Array]:
    """Cosines and weights: Gauss's beyond the critical angle, and Radau's, which end at the normal, within it."""
    critical = np.sqrt(1 - index**-2)
    (trapped, gauss), (free, jacobi) = leggauss(n), roots_jacobi(n - 1, 1, 0)
    cosines = np.r_[critical * (1 + trapped) / 2, critical + (1 - critical) * (1 + free) / 2, 1]
    return cosines, np.r_[critical * gauss, (1 - critical) * np.r_[jacobi / (1 - free), 2 / n**2]] / 2


def _slab(even: Array, odd: Array, thickness: Array) -> tuple[Array, Array]:
    """Reflection and transmission matrices, where (down + up)' = -odd (down - up), (down - up)' = -even (down + up)."""
    root = np.linalg.cholesky(odd)
    squares, modes = np.linalg.eigh(root.mT @ even @ root)
    rates = np.sqrt(squares)[..., None, :]
    sums, differences = root @ modes, np.linalg.solve(root.mT, modes) * rates
    down, up, decay = sums + differences, sums - differences, np.exp(-rates * thickness)
    plus, minus = (np.linalg.solve((down + way * up * decay).mT, (up + way * down * decay).mT) for way in (1, -1))
    return (plus + minus) / 2, (plus - minus) / 2


def _fresnel(cosines: Array, index: float) -> Array:
    """The share of unpolarised light that the surface reflects back inside."""
    outside = np.sqrt((1 - index**2 * (1 - cosines**2)).clip(0))
    pairs = (index * cosines, outside), (cosines, index * outside)
    return np.mean([((a - b) / (a + b)) ** 2 for a, b in pairs], axis=0)
