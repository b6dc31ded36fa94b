"""The mark of blood: what a spectrum shows of haemoglobin's bands that no curve without pigments could.

Melanin dims that mark but cannot bend it. Nothing here is learnt from a reference. Spectra are in percent, and
those with fewer than 31 columns lack their first bands.
"""

from functools import cache
from itertools import combinations

import numpy as np

from skinsim.core.indices import reds
from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.models.instruments import correlation

EDGE_NM = 580  # where haemoglobin's absorption ends
OXYGENATION = 0.75
SHIFTS = np.array([-40, -30, -20, -10, 10, 20, 30, 40])  # nm
BREAKS, EDGE_BREAKS = range(435, 680, 10), {565, 575, 585}  # nm; a curve that passes for skin must bend at the edge
WAVE_SD, WAVE_NM = 3.0, 50  # melanin and scattering leave broad waves of their own, in multiples of the noise


@cache
def template(shift: int = 0) -> Array:
    """A sketch of skin with blood, moved `shift` nm towards red. Strong bands saturate, and melanin dims the blue."""
    fine = np.arange(400, 701)
    oxy, deoxy = (extinction(name, fine - shift) for name in ("oxyhaemoglobin", "deoxyhaemoglobin"))
    sketch = (fine / 550) ** 3 / np.sqrt(1 + (OXYGENATION * oxy + (1 - OXYGENATION) * deoxy) / 50_000)
    passbands = np.maximum(1 - np.abs(fine[:, None] - WAVELENGTHS) / 15, 0)
    return sketch @ passbands / passbands.sum(axis=0)


@cache
def rivals(n_bands: int) -> Array:
    """Orthonormal bases of families of curves without pigments, shaped (rival, band, term) and padded with zeros.

    The first is a polynomial of degree eight. The others are a cubic that may bend and step at two wavelengths.
    """
    nm = WAVELENGTHS[-n_bands:]
    powers = np.vander((nm - 550) / 150, 9, increasing=True)
    pairs = [pair for pair in combinations(BREAKS, 2) if EDGE_BREAKS & set(pair) and pair[0] > nm[1]]
    broken = [
        np.column_stack([powers[:, :4], *(powers[:, :2] * (nm > at)[:, None] for at in pair), 0 * nm]) for pair in pairs
    ]
    bases, sizes, _ = np.linalg.svd(np.array([powers, *broken]), full_matrices=False)
    return bases * (sizes > 1e-9)[:, None]


@cache
def contrasts(n_bands: int) -> Array:
    """For each rival, the unit vector that is blind to it and best sees the template among noise and broad waves."""
    bases = rivals(n_bands)
    covariance = np.eye(n_bands) + WAVE_SD**2 * correlation(WAVE_NM)[-n_bands:, -n_bands:]
    spanned = bases @ bases.mT
    rest = np.eye(n_bands) - spanned
    weights = np.linalg.solve(rest @ covariance @ rest + spanned, rest @ template()[-n_bands:, None])[..., 0]
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def blood_mark(values: Array) -> Array:
    """The least that any rival leaves of the template, in points. It is at most 0 for a rival's own curves."""
    return (contrasts(values.shape[1]) @ values.T).min(axis=0)


def least_mark(values: Array) -> Array:
    """A twentieth or so of skin's usual mark, which fades fast as skin darkens."""
    red = reds(values) / 100
    return np.maximum(red * red * red, 0.002)


def rival_misfit(values: Array) -> Array:
    """The root mean square, in points, of what the closest rival leaves."""
    fitted = np.max([np.square(values @ basis).sum(axis=1) for basis in rivals(values.shape[1])], axis=0)
    return np.sqrt(np.maximum(np.square(values).sum(axis=1) - fitted, 0) / values.shape[1])


def detail(values: Array) -> Array:
    """What the polynomial leaves."""
    smooth = rivals(values.shape[1])[0]
    return values - values @ smooth @ smooth.T


def edge_shifts(values: Array, noise: Array) -> Array:
    """Where a shifted template fits clearly, its position in `SHIFTS`; elsewhere -1."""
    shifted = detail(np.array([template(shift)[-values.shape[1] :] for shift in SHIFTS]))
    heights = (shifted / np.linalg.norm(shifted, axis=1, keepdims=True)) @ values.T
    least = np.maximum(0.75 * np.linalg.norm(detail(values), axis=1), least_mark(values) + 4 * noise)
    return np.where(heights.max(axis=0) > least, heights.argmax(axis=0), -1)


def with_blood(values: Array) -> Array:
    """The spectra with enough of the template added to give them half of the usual mark."""
    weights, sketch = contrasts(values.shape[1]), template()[-values.shape[1] :]
    bands = sketch - np.polynomial.Polynomial.fit(range(len(sketch)), sketch, 3)(np.arange(len(sketch)))
    amounts = ((10 * least_mark(values)[:, None] - values @ weights.T) / (weights @ bands)).max(axis=1)
    return values + np.outer(np.maximum(amounts, 0), bands)
