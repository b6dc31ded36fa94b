"""The mark of blood: haemoglobin's two bands, and the sharp edge near 580 nm where its absorption ends.

Melanin dims that mark but cannot bend it, and no smooth curve has it. Nothing here is learnt from a reference.
"""

from typing import NamedTuple

import numpy as np

from skinsim.core.indices import RED
from skinsim.core.pigments import extinction
from skinsim.core.spectra import BANDS, WAVELENGTHS, Array

EDGE_NM = 580
WINDOW = slice(BANDS.index("500"), None)
DEGREE = 6  # of the polynomial that takes up melanin, scattering and any other smooth trend
OXYGENATION = 0.75
MISFIT_PRICE, NOISE_PRICE = 0.6, 0.5
SHIFTS = np.array([-40, -30, -20, -10, 10, 20, 30, 40])  # nm

# An orthonormal basis, over the window, of what no such polynomial can fit.
_POWERS = np.vander((WAVELENGTHS[WINDOW] - 600) / 100, DEGREE + 1)
DETAIL = np.linalg.qr(_POWERS, "complete").Q[:, DEGREE + 1 :]


def template(shift: float = 0) -> Array:
    """The unit direction in `DETAIL` of blood's absorption, moved `shift` nm towards red."""
    fine = np.arange(400, 701)
    oxy, deoxy = (extinction(name, fine - shift) for name in ("oxyhaemoglobin", "deoxyhaemoglobin"))
    darkening = np.cbrt(OXYGENATION * oxy + (1 - OXYGENATION) * deoxy)  # in tissue, strong bands saturate
    passbands = np.maximum(1 - np.abs(fine[:, None] - WAVELENGTHS[WINDOW]) / 10, 0)
    direction = -(darkening @ passbands / passbands.sum(axis=0)) @ DETAIL
    return direction / np.linalg.norm(direction)


TEMPLATE, SHIFTED_TEMPLATES = template(), np.array([template(shift) for shift in SHIFTS])


class Edge(NamedTuple):
    """What a spectrum's √R shows of blood, in multiples of the least that skin of its tone must show."""

    height: Array  # b: the template's coefficient
    misfit: Array  # ρ: the size of all other detail, beyond what noise explains
    error: Array  # the height's standard error from noise

    @property
    def evidence(self) -> Array:
        """At least 1 for skin, and about 0 for a smooth curve."""
        return self.height / (1 + MISFIT_PRICE * self.misfit + NOISE_PRICE * self.error)


def least_height(values: Array) -> Array:
    """In √points. Light crosses the melanin twice, so the mark fades fast as skin darkens."""
    return np.maximum(0.25 * (values[:, RED] / 100) ** 2, 0.005)


def measure_edge(values: Array, noise: Array, direction: Array = TEMPLATE) -> Edge:
    """The edge of each spectrum, whose noise SD in points is given."""
    detail = DETAIL.T @ np.sqrt(values[:, WINDOW]).T
    height = direction @ detail
    error = noise / (2 * np.sqrt(np.maximum(values[:, BANDS.index(str(EDGE_NM))], 1e-6)))  # d√R = dR / 2√R
    # The noise is itself an estimate, so twice as much is forgiven.
    unexplained = np.square(detail).sum(axis=0) - height**2 - (len(direction) - 1) * (2 * error) ** 2
    least = least_height(values)
    return Edge(height / least, np.sqrt(np.maximum(unexplained, 0)) / least, error / least)


def edge_shifts(values: Array, noise: Array) -> Array:
    """Where a shifted template fits clearly, its position in `SHIFTS`; elsewhere -1."""
    best = (SHIFTED_TEMPLATES @ DETAIL.T @ np.sqrt(values[:, WINDOW]).T).argmax(axis=0)
    for position in np.unique(best):
        rows = np.flatnonzero(best == position)
        edge = measure_edge(values[rows], noise[rows], SHIFTED_TEMPLATES[position])
        best[rows[edge.height - edge.misfit - 3 * edge.error < 1]] = -1
    return best


def with_typical_edge(values: Array) -> Array:
    """The spectra with their detail in the window replaced by an edge of ordinary height."""
    roots = np.sqrt(values)
    detail = roots[:, WINDOW] @ DETAIL
    height = np.maximum(detail @ TEMPLATE, 4 * least_height(values))
    roots[:, WINDOW] += (np.outer(height, TEMPLATE) - detail) @ DETAIL.T
    return roots**2
