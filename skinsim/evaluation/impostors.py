"""What is not skin, but may pass for it.

Each of the named curves takes (n, 31) spectra in percent and returns the least-squares fit of its family to each: the
closest that a curve without pigments can come to that skin.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array, Spectra, as_array


def bend(knee: float) -> Array:
    return np.maximum(WAVELENGTHS - knee, 0)


def sigmoid(centre: float, width: float) -> Array:
    return 1 / (1 + np.exp((centre - WAVELENGTHS) / width))


def fit_curves(spectra: Spectra, degree: int, choices: Iterable[Sequence[Array]] = ((),)) -> Array:
    """Each spectrum's least-squares fit by a polynomial plus the shapes of whichever of `choices` comes closest."""
    values, powers = as_array(spectra), np.vander((WAVELENGTHS - 550) / 150, degree + 1)
    bases = np.array([np.linalg.qr(np.column_stack([powers, *shapes])).Q for shapes in choices])
    coefficients = values @ bases
    best = np.square(coefficients).sum(axis=2).argmax(axis=0)
    return np.einsum("nbt,nt->nb", bases[best], coefficients[best, np.arange(len(values))])


_SIGMOIDS = [[sigmoid(centre, width)] for centre in range(500, 700, 10) for width in (6, 10, 15, 22, 35, 50, 80)]
SMOOTH_CURVES: dict[str, Callable[[Spectra], Array]] = {
    "line": partial(fit_curves, degree=1),
    "parabola": partial(fit_curves, degree=2),
    "exponential": lambda spectra: np.exp(fit_curves(np.log(as_array(spectra)), 1)),
    "sigmoid": partial(fit_curves, degree=0, choices=_SIGMOIDS),
    "polynomial of degree 8": partial(fit_curves, degree=8),
}
# These bend or step where skin has its edge.
BENT_CURVES: dict[str, Callable[[Spectra], Array]] = {
    "two lines": partial(fit_curves, degree=1, choices=[[bend(575)]]),
    "three lines": partial(fit_curves, degree=1, choices=list(combinations(map(bend, range(445, 680, 10)), 2))),
    "bent parabola": partial(fit_curves, degree=2, choices=[[bend(575)]]),
    "stepped parabola": partial(fit_curves, degree=2, choices=[[sigmoid(587, 8)]]),
    "sigmoid on a slope": partial(fit_curves, degree=1, choices=[[sigmoid(587, 11)]]),
}


def two_steps(spectra: Spectra) -> Array:
    """The best impostor that a search has found: on log R, a parabola that steps up after both of blood's bands."""
    return np.exp(fit_curves(np.log(as_array(spectra)), 2, [[sigmoid(450, 3), sigmoid(590, 10)]]))
