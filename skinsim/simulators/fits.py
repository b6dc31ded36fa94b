"""A simulator fitted to every record of a reference, through an emulator that has passed its test."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.spatial import KDTree

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.models.inversion import Inverter
from skinsim.simulators.emulator import Emulator, unwarp, warp
from skinsim.simulators.runs import Runs

TEST_SHARE, FEWEST_TESTED = 0.1, 20
WORST_EMULATOR = 1.0  # points; about twice what a good simulator misses real skin by
WILD_POINTS, WILD_RATIO, MOST_WILD = 4.0, 6.0, 0.05  # a row this far off, and of so few, is a failed run
LEAST_EFFECT = 0.02  # points over a parameter's range, below which it does nothing
MOST_SEARCHED, MOST_COMBINATIONS = 200, 6  # combinations of choices: searched for a start, and fitted to a record
TRIAL_STEPS = 3
SLOW_COSINES = 20  # of 31; what is faster than these is taken for noise


@dataclass(frozen=True)
class Fits:
    """`warped` and `emulated` are by record. `errors` are the emulator's on the `tested` spectra, unseen by it."""

    runs: Runs
    emulator: Emulator
    inverter: Inverter
    warped: Array
    emulated: Array
    is_inert: Array
    tested: Array
    errors: Array
    noise: float
    doubts: Array  # by record: how far a second emulator, learnt apart, differs at its parameters


def rms(differences: Array) -> Array:
    """The root mean square over the bands of each row."""
    return np.sqrt(np.mean(differences**2, axis=1))


def fit_records(runs: Runs, targets: Array) -> Fits:
    tested, emulator = _emulate(runs)
    if _far_from(emulator, runs).any() and 0 < (wild := _wild_rows(runs)).mean() <= MOST_WILD:
        runs = runs.without(wild)
        tested, emulator = _emulate(runs)
    simulated = warp(runs.unit, emulator.bends_)
    errors = emulator.predict(simulated[tested]) - runs.values[tested]
    noise = _noise_in(errors)
    _require_trust(beyond_noise(np.sqrt(np.mean(errors**2)), noise), "on rows that it has not seen")

    is_choice = np.array([axis.is_choice for axis in runs.space.axes])
    is_inert = _effects(emulator, simulated[:500]) < max(LEAST_EFFECT, np.median(rms(errors)) / 4)
    if is_inert.all():
        raise InputError("no parameter changes the spectra. Simulate over ranges that span light and dark skin.")
    inverter = Inverter.around(emulator, simulated, is_choice | is_inert)
    warped = _retreat(runs, emulator, *_best_fits(inverter, simulated, is_choice & ~is_inert, targets))
    emulated = emulator.predict(warped)

    # Records gather in corners and between a grid's levels, where no test row may be. A second emulator,
    # learnt from the rows in another order, shows where the first is guessing.
    order = np.random.default_rng(0).permutation(np.flatnonzero(~tested))
    twin = Emulator().fit(runs.unit[order], runs.values[order])
    doubts = twin.predict(warp(unwarp(warped, emulator.bends_), twin.bends_)) - emulated
    _require_trust(np.median(rms(doubts)), "at the parameters that suit real skin")
    return Fits(runs, emulator, inverter, warped, emulated, is_inert, runs.values[tested], errors, noise, doubts)


def _emulate(runs: Runs) -> tuple[Array, Emulator]:
    """Which rows are kept for a test, and an emulator of the rest."""
    number = _run_numbers(runs.unit)
    tested = number < max(TEST_SHARE * number.max(), FEWEST_TESTED)
    return tested, Emulator().fit(runs.unit[~tested], runs.values[~tested])


def _far_from(emulator: Emulator, runs: Runs) -> Array:
    errors = rms(emulator.predict(warp(runs.unit, emulator.bends_)) - runs.values)
    return errors > max(WILD_POINTS, WILD_RATIO * np.median(errors))


def _wild_rows(runs: Runs) -> Array:
    """The rows that are far from an emulator which no such row has bent.

    An emulator can pass through a wild row that it learns from, so each half of the rows first judges the other.
    """

    def judged_by(rows: Array) -> Array:
        return _far_from(Emulator().fit(runs.unit[rows], runs.values[rows]), runs)

    odd = np.arange(len(runs.unit)) % 2 == 1
    suspect = np.where(odd, judged_by(~odd), judged_by(odd))
    return judged_by(~suspect)


def beyond_noise(error: float | Array, noise: float) -> Array:
    """An RMS error, less the part that is the simulator's own noise."""
    return np.sqrt(np.maximum(error**2 - noise**2, 0))


def _run_numbers(unit: Array) -> Array:
    """A number for each distinct row, in order of first appearance."""
    _, first, inverse = np.unique(unit, axis=0, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


def _noise_in(errors: Array) -> float:
    """The SD of noise that is independent between bands, which no emulator can or should follow."""
    return float(np.sqrt(np.mean(dct(errors, norm="ortho")[:, SLOW_COSINES:] ** 2)))


def _require_trust(error: float | Array, where: str) -> None:
    if error > WORST_EMULATOR:
        raise InputError(
            f"an emulator of it errs by {error:.1f} points {where}, and the limit is {WORST_EMULATOR:g}. Check that "
            "every parameter that varies has a column, row for row with the spectra. Then simulate more rows, at "
            "random parameters rather than on a grid, over narrower ranges or with less noise."
        )


def _effects(emulator: Emulator, simulated: Array) -> Array:
    """How far the spectra move, in points, when one parameter takes another row's value."""
    spectra, swapped = emulator.predict(simulated), np.roll(simulated, 1, axis=0)
    changed = (np.where(which, swapped, simulated) for which in np.eye(simulated.shape[1], dtype=bool))
    return np.array([np.sqrt(np.mean((emulator.predict(rows) - spectra) ** 2)) for rows in changed])


def _best_fits(inverter: Inverter, simulated: Array, is_choice: Array, targets: Array) -> tuple[Array, Array]:
    """Each record's start, the nearest simulated row, and its fit. A choice cannot slide, so several are tried."""
    spectra = inverter.model.predict(simulated)
    combination = _run_numbers(simulated * is_choice)
    groups = [np.flatnonzero(combination == number) for number in range(min(combination.max() + 1, MOST_SEARCHED))]
    starts = np.array([rows[KDTree(spectra[rows]).query(targets)[1]] for rows in groups])
    ranking = np.argsort([rms(spectra[rows] - targets) for rows in starts], axis=0)[:MOST_COMBINATIONS]
    starts = simulated[np.take_along_axis(starts, ranking, axis=0)]
    if len(starts) == 1:
        return starts[0], inverter.fit(targets, starts[0])
    attempts = np.array([inverter.fit(targets, start, TRIAL_STEPS) for start in starts])
    misfits = [rms(inverter.model.predict(attempt) - targets) for attempt in attempts]
    best = np.argmin(misfits, axis=0), np.arange(len(targets))
    return starts[best], inverter.fit(targets, starts[best])


def _retreat(runs: Runs, emulator: Emulator, starts: Array, warped: Array) -> Array:
    """Move each fit back towards its start, a row that was simulated, until the simulator is known to work there."""
    safe, pending = starts.copy(), np.arange(len(starts))
    for share in np.linspace(0, 1, 8, endpoint=False):
        trial = warped[pending] + share * (starts - warped)[pending]
        passed = runs.vouch_for(unwarp(trial, emulator.bends_), emulator.bends_)
        safe[pending[passed]], pending = trial[passed], pending[~passed]
        if not len(pending):
            break
    return safe
