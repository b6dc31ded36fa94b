"""The mark of blood: what a spectrum shows of haemoglobin's bands that no curve without pigments could.

Melanin dims that mark but cannot bend it. Nothing here is learnt from a reference. Spectra are in percent, and
those with fewer than 31 columns lack their first bands.
"""

from functools import cache
from itertools import combinations, product

import numpy as np

from skinsim.core.indices import reds
from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.models.instruments import correlation

EDGE_NM = 580  # where haemoglobin's absorption ends
OXYGENATION = 0.75
SHIFTS = np.array([-40, -30, -20, -10, 10, 20, 30, 40])  # nm
BREAKS, EDGE_BREAKS = range(445, 590, 10), {565, 575, 585}  # nm; a curve that passes for skin must bend at the edge
SIGMOIDS = list(product(range(580, 605, 5), (5, 9, 13, 20)))  # centres and widths in nm
BLUE_NM = 470  # blood must also show without the bands below this
SORET_NM, SORET_NOISE = 500, 0.025  # where the Soret band ends, and the noise in points that begins to hide it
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
    """For each family of curves without pigments, the projection that removes it: (rival, band, band).

    The first is a polynomial of degree eight. The others add to a cubic two bends or steps; or a sigmoid; or any
    values from the edge on; or three more degrees and any values in the blue.
    """
    nm, any_values = WAVELENGTHS[-n_bands:], np.eye(n_bands)
    powers = np.vander((nm - 550) / 150, 9, increasing=True)
    pairs = [pair for pair in combinations(BREAKS, 2) if EDGE_BREAKS & set(pair) and pair[0] > nm[1]]
    additions = [
        powers[:, 4:],
        *(np.hstack([powers[:, :2] * (nm > at)[:, None] for at in pair]) for pair in pairs),
        *(1 / (1 + np.exp((centre - nm) / width)) for centre, width in SIGMOIDS),
        any_values[:, nm > min(EDGE_BREAKS)],
        np.hstack([powers[:, 4:7], any_values[:, nm < BLUE_NM]]),
    ]
    return np.array([_remover(np.column_stack([powers[:, :4], addition])) for addition in additions])


def _remover(design: Array) -> Array:
    directions, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = directions[:, sizes > 1e-9]
    return np.eye(len(design)) - basis @ basis.T


def _beyond_parabola(n_bands: int) -> Array:
    return _remover(np.vander(np.arange(n_bands), 3)) @ template()[-n_bands:]


@cache
def contrasts(n_bands: int) -> Array:
    """For each rival, the unit vector that is blind to it and best sees the template among noise and broad waves.

    The last row is blind to a cubic and to everything beyond the Soret band. Without that band it repeats the first.
    """
    nm, identity, removers = WAVELENGTHS[-n_bands:], np.eye(n_bands), rivals(n_bands)
    soret = _remover(np.hstack([np.vander((nm - 550) / 150, 4), identity[:, nm > SORET_NM]]))
    removers = np.array([*removers, soret if nm[0] <= 420 else removers[0]])
    covariance = identity + WAVE_SD**2 * correlation(WAVE_NM)[-n_bands:, -n_bands:]
    systems = removers @ covariance @ removers + identity - removers
    weights = np.linalg.solve(systems, removers @ template()[-n_bands:, None])[..., 0]
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def blood_mark(values: Array, noise: Array) -> Array:
    """The least that any rival leaves of the template, in points. It is at most 0 for a rival's own curves."""
    marks = contrasts(values.shape[1]) @ values.T
    marks[-1] += noise**2 / SORET_NOISE  # the faintest part, which noise hides first
    return marks.min(axis=0)


def usual_mark(values: Array) -> Array:
    """About the median mark of skin with the same R680. It fades fast as skin darkens."""
    red = reds(values) / 100
    return np.maximum(20 * red * red * red, 0.05)


def noise_may_hide_blood(values: Array, noise: Array) -> Array:
    """Not if even a parabola leaves too little of the template, nor if the "noise" is a rival's own corners."""
    broad = _beyond_parabola(values.shape[1])
    possible = values @ broad / np.linalg.norm(broad) + 2.5 * noise > 2 * usual_mark(values)
    doubted = values[possible]
    left = [np.square(doubted @ remover).sum(axis=1) / remover.trace() for remover in rivals(values.shape[1])]
    possible[possible] = np.sqrt(np.min(left, axis=0)) > noise[possible] / 3
    return possible


def detail(values: Array) -> Array:
    """What a polynomial leaves beyond the blue."""
    return values @ rivals(values.shape[1])[-1]


def edge_shifts(values: Array, noise: Array) -> Array:
    """Where a shifted template fits clearly, its position in `SHIFTS`; elsewhere -1."""
    templates = detail(np.array([template(shift)[-values.shape[1] :] for shift in (0, *SHIFTS)]))
    unshifted, *heights = (templates / np.linalg.norm(templates, axis=1, keepdims=True)) @ values.T
    floors = 0.8 * np.linalg.norm(detail(values), axis=1), usual_mark(values) / 10 + 4 * noise, 2 * unshifted
    return np.where(np.max(heights, axis=0) > np.max(floors, axis=0), np.argmax(heights, axis=0), -1)


def with_blood(values: Array) -> Array:
    """The spectra with enough of the template added to give them a fifth of the usual mark."""
    weights, bands = contrasts(values.shape[1]), _beyond_parabola(values.shape[1])
    amounts = ((usual_mark(values)[:, None] / 5 - values @ weights.T) / (weights @ bands)).max(axis=1)
    return values + np.outer(np.maximum(amounts, 0), bands)
