"""Physical effects that a simulator may lack, each as a change to spectra in percent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array

_SPLINE = CubicSpline(WAVELENGTHS, np.eye(len(WAVELENGTHS)))
_SECOND_DIFFERENCES = np.pad(np.diff(np.eye(len(WAVELENGTHS)), 2), ((0, 0), (1, 1)), mode="edge")
_POSITION = (WAVELENGTHS - 550) / 150


@dataclass(frozen=True)
class Effect:
    """`apply(spectra, sizes, amounts)` changes nothing when its `count` sizes are zero."""

    cause: str | None  # None for a decoy, which can only keep a cause from being named
    count: int
    apply: Callable[[Array, Array, Array], Array]
    personal: bool = False  # whether its amount differs between people

    @property
    def freedom(self) -> tuple[bool, int]:
        """Orders effects by how much they can imitate."""
        return self.personal, self.count


def _pigment(cause: str, *names: str, last_nm: int = 700) -> Effect:
    """A weak absorber takes light in proportion to its extinction, and a strong one to about a root of it."""
    spectra = [extinction(name).clip(0) / extinction(name).max() * (last_nm >= WAVELENGTHS) for name in names]
    shapes = np.array([spectrum**power for spectrum in spectra for power in (1, 0.4)])

    def apply(values: Array, sizes: Array, amounts: Array) -> Array:
        # The last size is light that turns back before it reaches the pigment.
        passing = np.exp(np.clip(-amounts * (sizes[:-1] @ shapes), -20, 3))
        return 10 * sizes[-1] + (values - 10 * sizes[-1]) * passing

    return Effect(cause, len(shapes) + 1, apply, personal=True)


def _surface(values: Array, sizes: Array, _: Array) -> Array:
    """Saunderson's formula: some light is reflected on the way in, and some on the way out."""
    outer, inner = np.clip(sizes, [-0.2, -3], [0.2, 0.9])
    return 100 * outer + (1 - outer) * (1 - inner) * values / (1 - inner * values.clip(0, 100) / 100)


def _shift(values: Array, sizes: Array, _: Array) -> Array:
    shifted = WAVELENGTHS + 10 * sizes[0]
    inside = shifted.clip(WAVELENGTHS[0], WAVELENGTHS[-1])  # beyond the ends, a cubic would run wild
    return values @ (_SPLINE(inside) + (shifted - inside)[:, None] * _SPLINE(inside, 1) / 2).T


def _passband(values: Array, sizes: Array, _: Array) -> Array:
    for _step in range(3):  # small steps of blurring add up to a Gaussian
        values = values + sizes[0] / 3 * values @ _SECOND_DIFFERENCES
    return values


def _gain(values: Array, sizes: Array, _: Array) -> Array:
    return values * (1 + np.polyval(sizes, _POSITION))


EFFECTS = {
    "haemoglobin": _pigment("haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin"),
    # The tables of these two hold only noise beyond 540 nm.
    "bilirubin": _pigment("another pigment", "bilirubin", last_nm=540),
    "beta-carotene": _pigment("another pigment", "beta_carotene", last_nm=540),
    "melanin": _pigment("another pigment", "eumelanin"),
    "surface reflection": Effect("surface reflection", 2, _surface),
    "a wavelength shift": Effect("a wavelength shift", 1, _shift),
    "the passband": Effect("the passband", 1, _passband),
    "a smooth gain": Effect(None, 3, _gain),
}
