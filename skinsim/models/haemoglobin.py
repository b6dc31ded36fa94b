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
OXYGENATION = 0.75
MISFIT_PRICE = 0.6
SHIFTS = np.array([-40, -30, -20, -10, 10, 20, 30, 40])  # nm

# An orthonormal basis, over the window, of what no quartic can fit. The quartic takes up melanin and scattering.
DETAIL = np.linalg.qr(np.vander((WAVELENGTHS[WINDOW] - 600) / 100, 7, increasing=True), "complete").Q[:, 5:]
# Its first two are of degree five and six. Smooth curves have some of them too, so they count only under noise,
# which drowns the finer detail: by half at a noise SD of this many points.
BROAD, FINE, HALF_WEIGHT_NOISE = slice(2), slice(2, None), 0.15


def template(shift: float = 0) -> Array:
    """Blood's absorption in `DETAIL`, moved `shift` nm towards red, and scaled so that its fine part has length 1."""
    fine = np.arange(400, 701)
    oxy, deoxy = (extinction(name, fine - shift) for name in ("oxyhaemoglobin", "deoxyhaemoglobin"))
    darkening = np.cbrt(OXYGENATION * oxy + (1 - OXYGENATION) * deoxy)  # in tissue, strong bands saturate
    passbands = np.maximum(1 - np.abs(fine[:, None] - WAVELENGTHS[WINDOW]) / 10, 0)
    direction = -(darkening @ passbands / passbands.sum(axis=0)) @ DETAIL
    return direction / np.linalg.norm(direction[FINE])


TEMPLATE, SHIFTED_TEMPLATES = template(), np.array([template(shift) for shift in SHIFTS])


class Edge(NamedTuple):
    """What a spectrum's √R shows of blood, in multiples of the least that skin of its tone must show."""

    height: Array  # h: the template's coefficient
    misfit: Array  # ρ: the size of all other detail, beyond what noise explains
    error: Array  # the height's standard error from noise

    @property
    def evidence(self) -> Array:
        """At least 1 for skin, and about 0 for a smooth curve."""
        return self.height / (1 + MISFIT_PRICE * self.misfit + self.error)


def least_height(values: Array) -> Array:
    """In √points. Light crosses the melanin twice, so the mark fades fast as skin darkens."""
    return np.maximum(0.25 * (values[:, RED] / 100) ** 2, 0.005)


def _detail(values: Array) -> Array:
    """Shaped (direction, spectrum)."""
    return DETAIL.T @ np.sqrt(values[:, WINDOW]).T


def measure_edge(values: Array, noise: Array, direction: Array = TEMPLATE) -> Edge:
    """Weighted least squares of each spectrum's detail on the template, given its noise SD in points."""
    detail = _detail(values)
    broad_weight = noise**2 / (noise**2 + HALF_WEIGHT_NOISE**2)

    def weighted_sum(terms: Array) -> Array:
        return terms[FINE].sum(axis=0) + broad_weight * terms[BROAD].sum(axis=0)

    information = weighted_sum(direction**2)
    height = weighted_sum(direction[:, None] * detail) / information
    squares = weighted_sum(detail**2) - information * height**2
    root_noise = noise / (2 * np.sqrt(np.maximum(values[:, BANDS.index(str(EDGE_NM))], 1e-6)))  # d√R = dR / 2√R
    # The noise is itself an estimate, so twice as much is forgiven.
    forgiven = (weighted_sum(np.ones(len(direction))) - 1) * (2 * root_noise) ** 2
    misfit, error = np.sqrt(np.maximum(squares - forgiven, 0) / information), root_noise / np.sqrt(information)
    least = least_height(values)
    return Edge(height / least, misfit / least, error / least)


def edge_shifts(values: Array, noise: Array) -> Array:
    """Where a shifted template fits clearly, its position in `SHIFTS`; elsewhere -1."""
    best = (SHIFTED_TEMPLATES[:, FINE] @ _detail(values)[FINE]).argmax(axis=0)
    for position in np.unique(best):
        rows = np.flatnonzero(best == position)
        edge = measure_edge(values[rows], noise[rows], SHIFTED_TEMPLATES[position])
        best[rows[edge.height - edge.misfit - 3 * edge.error < 1]] = -1
    return best


def with_typical_edge(values: Array) -> Array:
    """The spectra with their detail in the window replaced by an edge of ordinary height."""
    roots = np.sqrt(values)
    detail = roots[:, WINDOW] @ DETAIL
    height = np.maximum(detail[:, FINE] @ TEMPLATE[FINE], 4 * least_height(values))
    roots[:, WINDOW] += (np.outer(height, TEMPLATE) - detail) @ DETAIL.T
    return roots**2
