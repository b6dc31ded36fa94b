"""What would take away a simulator's misfit: the score's conventions, and then some piece of physics.

An effect is a few patterns that are added to every spectrum. Their sizes are fitted together with the conventions
and every record's parameters, so an effect gets no credit for what the simulator could do without it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.optimize import lsq_linear

from skinsim.core.pigments import extinction
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.models.inversion import Inverter
from skinsim.simulators.conventions import PASSBANDS, SURFACES, converted

ROUNDS, STEPS, FIRST_DAMPING = 4, 2, 1e-4
LEAST_GAIN = 0.03  # of the squared misfit, or no convention is applied
LEAST_EXPLAINED, LEAST_OF_ANY = 0.5, 0.8  # by a cause: of the squared misfit, and of what any pattern explains
LEAD, MARGIN = 1.5, 0.02  # a rival must leave this many times as much, and this share of the squared misfit besides
LEAST_MISFIT, CLEAR_OF_EMULATOR = 0.05, 2.0  # points, and multiples of the emulator's error
WIDER, ANY = "wider ranges", "any pattern"
_BANDS, _POSITION = np.eye(len(WAVELENGTHS)), (WAVELENGTHS - 550) / 150
_SLOPE = CubicSpline(WAVELENGTHS, _BANDS, bc_type="natural")(WAVELENGTHS, 1).T
_BLUR = converted(_BANDS, passband=1) - _BANDS


class Effect(NamedTuple):
    """`patterns` are by spectrum. A decoy has no `wording`, and can only keep another effect from being named."""

    patterns: Callable[[Array], list[Array]]
    wording: tuple[str, ...] = ()  # for a positive size and a negative one
    size: Callable[[Array, Array], float] = lambda sizes, change: np.nan  # `change` is in log reflectance, by band


def _pigment(name: str, *tables: str, last_nm: int = 700) -> Effect:
    """A weak absorber takes light in proportion to its extinction, and a strong one to about a root of it."""
    shapes = [extinction(table).clip(0) / extinction(table).max() * (last_nm >= WAVELENGTHS) for table in tables]
    peak = shapes[0].argmax()
    where = f"in the bands of {name}, by {{:.0f}}% of the light at {WAVELENGTHS[peak]} nm"
    return Effect(
        lambda r: [r * shape**power for shape in shapes for power in (1, 0.4)],
        (f"absorbs too little {where}", f"absorbs too much {where}"),
        lambda sizes, change: 100 * np.sign(change[peak]) * np.expm1(-abs(change[peak])),
    )


def _response(r: Array) -> list[Array]:
    return [r, r * np.log(r.clip(0.1) / 100), r**2 / 100]


EFFECTS = {
    "haemoglobin": _pigment("haemoglobin", "oxyhaemoglobin", "deoxyhaemoglobin"),
    # The parameters absorb what tells these two apart. Their tables hold only noise beyond 540 nm.
    "another pigment": _pigment("bilirubin or beta-carotene", "bilirubin", "beta_carotene", last_nm=540),
    "a wavelength shift": Effect(
        lambda r: [r @ _SLOPE],
        ("puts its features {:.1f} nm too far to the red", "puts its features {:.1f} nm too far to the blue"),
        lambda sizes, change: sizes[2],
    ),
    "the passband": Effect(
        lambda r: [r @ _BLUR],
        ("is too sharp, by a variance of {:.0f} nm squared", "is too blurred, by a variance of {:.0f} nm squared"),
        lambda sizes, change: sizes[1] + sizes[2],
    ),
    # Once the parameters adapt, a surface beyond the conventions cannot be told from the next two.
    "surface reflection": Effect(lambda r: [np.ones_like(r)], size=lambda sizes, change: sizes[0] + sizes[2]),
    "a smooth gain": Effect(lambda r: [r * _POSITION**power for power in range(4)]),
    "a nonlinear response": Effect(_response),
    "the outermost bands": Effect(lambda r: [r * band for band in _BANDS[[0, 1, 2, -2, -1]]]),
    ANY: Effect(lambda r: [*(r * band for band in _BANDS), r @ _SLOPE, r @ _BLUR, *_response(r), np.ones_like(r)]),
}


class _Attempt(NamedTuple):
    fits: Array
    remainders: Array
    sizes: Array  # of the surface, the passband, and each of an effect's patterns
    size: float = np.nan


def diagnose(inverter: Inverter, targets: Array, fits: Array, room: Array) -> tuple[tuple[float, float], pd.DataFrame]:
    """The surface and passband to add, and by effect the share of the remaining squared misfit explained, and size.

    `room` says whether each parameter's lower bound (first row) and upper bound could be moved.
    """
    weights = 1 / targets.mean(axis=1, keepdims=True)  # or light skin would decide everything

    def misfit(remainders: Array) -> float:
        return float(np.mean((weights * remainders) ** 2)) + 1e-12

    def unabsorbed(changes: Array, slopes: Array, is_free: Array) -> Array:
        """What is left of `changes`, shaped (row, change, band), once the free parameters adapt."""
        slopes = slopes * (is_free & ~inverter.held)[:, :, None]
        return changes - np.linalg.solve(slopes @ slopes.mT + inverter.penalty, slopes @ changes.mT).mT @ slopes

    def improved(effect: Effect, start: _Attempt) -> _Attempt:
        """Damped Gauss-Newton steps in the sizes, after each of which the records are refitted."""
        best, damping = start, FIRST_DAMPING
        for _ in range(ROUNDS):
            spectra, slopes = inverter.model.linearise(best.fits)
            midway = (spectra + targets - best.remainders) / 2  # which makes a finite change right to second order
            patterns = np.stack([np.ones_like(midway), midway @ _BLUR, *effect.patterns(midway)], axis=1)
            sizes = np.pad(best.sizes, (0, patterns.shape[1] - len(best.sizes)))
            changes = np.hstack([patterns, (targets - spectra - sizes @ patterns)[:, None]])
            visible = np.hstack([*unabsorbed(changes, slopes, (best.fits > 0) & (best.fits < 1)) * weights[:, None]])
            sizes = _stepped(sizes, visible, damping * ((patterns * weights[:, None]) ** 2).sum(axis=(0, 2)))
            fits = inverter.fit(targets - sizes @ patterns, best.fits, STEPS)
            remainders = targets - sizes @ patterns - inverter.model.predict(fits)
            size = effect.size(sizes, (sizes[2:] @ patterns[:, 2:] / midway).mean(axis=0))
            if misfit(remainders) < misfit(best.remainders):
                best, damping = _Attempt(fits, remainders, sizes, size), damping / 10
            else:
                damping *= 30
        return best

    as_given = _Attempt(fits, targets - inverter.model.predict(fits), np.zeros(2))
    plain = improved(Effect(lambda r: []), as_given)
    found = {name: improved(effect, plain) for name, effect in EFFECTS.items()}
    left = {name: (misfit(attempt.remainders), attempt.size) for name, attempt in found.items()}
    # The conventions get as many steps as any effect, or mere persistence would count as an explanation.
    fits, remainders, (surface, passband), _ = improved(Effect(lambda r: []), plain)
    is_free = ((fits > 0) | room[0]) & ((fits < 1) | room[1])
    left[WIDER] = misfit(unabsorbed(remainders[:, None], inverter.model.linearise(fits)[1], is_free)[:, 0]), np.nan
    table = pd.DataFrame(left, ["explained", "size"]).T.rename_axis("effect")
    table["explained"] = (1 - table["explained"] / misfit(remainders)).clip(0)
    table.loc[ANY, "explained"] = table["explained"].drop(WIDER).max()  # it holds the others, if its steps stalled
    helps = misfit(remainders) < (1 - LEAST_GAIN) * misfit(as_given.remainders)
    surface = min(SURFACES, key=lambda offered: abs(offered - helps * surface))
    passband = min(PASSBANDS, key=lambda offered: abs(offered - helps * passband))
    return (surface, passband), table.sort_values("explained", ascending=False, kind="stable")


def _stepped(sizes: Array, visible: Array, damping: Array) -> Array:
    """The sizes after a least-squares step of the last row on the others. Only the conventions are bounded."""
    root = np.linalg.cholesky(visible[:-1] @ visible[:-1].T + np.diag(damping + 1e-12))
    free = np.full(len(root) - 2, np.inf)
    bounds = np.append([0, 0], -free) - sizes, np.append([max(SURFACES), max(PASSBANDS)], free) - sizes
    return sizes + lsq_linear(root.T, np.linalg.solve(root, visible[:-1] @ visible[-1]), bounds, "bvls").x


def named_cause(explained: pd.Series, misfit: float, emulator_error: float) -> str | None:
    """The one effect that explains most of a real misfit, nearly all that any pattern can, and more than its rivals."""
    (name, share), (_, next_share), *_ = explained.drop(ANY).items()
    is_real = misfit > max(LEAST_MISFIT, CLEAR_OF_EMULATOR * emulator_error)
    is_clear = share > max(LEAST_EXPLAINED, LEAST_OF_ANY * explained[ANY])
    leads = 1 - next_share > LEAD * (1 - share) + MARGIN
    return str(name) if is_real and is_clear and leads and name != WIDER and EFFECTS[str(name)].wording else None
