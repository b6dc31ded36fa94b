"""What is not skin, but may pass for it.

Each of `CURVES` takes (n, 31) spectra in percent and returns the least-squares fit of its family to each: the
closest that a curve without pigments can come to that skin.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from skinsim.core.spectra import WAVELENGTHS, Array

POSITION = (WAVELENGTHS - 550) / 150
LEVEL = np.ones(len(WAVELENGTHS))
SIGMOIDS = [
    1 / (1 + np.exp((centre - WAVELENGTHS) / width))
    for centre in range(500, 700, 10)
    for width in (6, 10, 15, 22, 35, 50, 80)
]
KINKS = [np.maximum(WAVELENGTHS - knee, 0) for knee in range(480, 660, 10)]


def best_fit(values: Array, designs: Iterable[Array]) -> Array:
    """Each spectrum's projection on whichever (31, terms) design comes closest to it."""
    bases = np.array([np.linalg.qr(design).Q for design in designs])
    coefficients = values @ bases
    best = np.square(coefficients).sum(axis=2).argmax(axis=0)
    return np.einsum("nbt,nt->nb", bases[best], coefficients[best, np.arange(len(values))])


def polynomial(values: Array, degree: int) -> Array:
    return best_fit(values, [np.vander(POSITION, degree + 1)])


def exponential(values: Array) -> Array:
    return np.exp(polynomial(np.log(values), 1))


def one_of(values: Array, shapes: list[Array], beside: tuple[Array, ...]) -> Array:
    return best_fit(values, (np.column_stack([*beside, shape]) for shape in shapes))


CURVES: dict[str, Callable[[Array], Array]] = {
    "line": partial(polynomial, degree=1),
    "parabola": partial(polynomial, degree=2),
    "exponential": exponential,
    "sigmoid": partial(one_of, shapes=SIGMOIDS, beside=(LEVEL,)),
    "polynomial of degree 8": partial(polynomial, degree=8),
    "sigmoid on a slope": partial(one_of, shapes=SIGMOIDS, beside=(LEVEL, POSITION)),
    "two lines": partial(one_of, shapes=KINKS, beside=(LEVEL, POSITION)),
}


def colour_samples() -> Array:
    """Measured paints, plastics, textiles and plants that ship with colour-science, in percent.

    They are the CIE 2017 fidelity samples less its two of real skin, the CQS samples and a ColorChecker.
    """
    from skinsim.core.colorimetry import colour  # slow to import

    fidelity = colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)).to_sds()
    samples = [
        *(sample for number, sample in enumerate(fidelity, 1) if number not in (15, 18)),
        *colour.quality.SDS_VS["NIST CQS 9.0"].values(),
        *colour.SDS_COLOURCHECKERS["BabelColor Average"].values(),
    ]
    return 100 * np.array([np.interp(WAVELENGTHS, sample.wavelengths, sample.values) for sample in samples])
