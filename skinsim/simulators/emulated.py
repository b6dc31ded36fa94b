"""A user's simulator, known only by its runs, that can be fitted to any spectrum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.fft import dct
from scipy.spatial import KDTree

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Seed
from skinsim.core.threads import one_thread
from skinsim.models.inversion import PULL, Inverter
from skinsim.models.pigment_fit import undetermined
from skinsim.simulators.conventions import denoised
from skinsim.simulators.emulator import Emulator, unwarp, warp
from skinsim.simulators.parameters import ParameterSpace, dependence, require_independence, usable_runs
from skinsim.simulators.region import Region

# Shares of a column's variance that the others explain. Sums and orderings of inputs give 0.25 to 0.7. A choice, or
# a column that has no effect, is suspect sooner.
DEPENDENT, SUSPECT = 0.7, 0.3
WORST_EMULATOR = 1.0  # points; about twice what a good simulator misses real skin by
WILD_POINTS, WILD_RATIO, MOST_WILD = 4.0, 6.0, 0.05  # a row this far off, and of so few, is a failed run
LEAST_EFFECT = 0.02  # points over a parameter's range, below which it does nothing
MOST_SEARCHED, MOST_COMBINATIONS = 200, 6  # combinations of choices: searched for a start, and fitted to a record
SLOW_COSINES = 20  # of 31; what is faster than these is taken for noise
LEAST_NOISE = 0.1  # points: no measurement determines a parameter better than this allows


def rms(differences: Array) -> Array:
    """The root mean square over the bands of each row."""
    return np.sqrt(np.mean(differences**2, axis=1))


class EmulatedSimulator:
    """An emulator of `runs_table`, which holds parameters and spectra in percent, that has passed its tests.

    `spread` is each numeric parameter's SD over the runs. `errors` are the emulator's on the `tested` spectra, unseen
    by it. `noise` is the SD of what is independent between bands, which no emulator can or should follow.
    """

    @one_thread()
    def __init__(self, runs_table: pd.DataFrame, inputs: Sequence[str] | None = None, seed: Seed = 0) -> None:
        parameters, values, self.left_out = usable_runs(runs_table, inputs, seed)
        self.space = ParameterSpace.of(parameters)
        varying = parameters[list(self.space.axes)]
        explained = dependence(varying) * (inputs is None)
        self.is_choice = np.array([axis.is_choice for axis in self.space.axes.values()])
        require_independence(explained > np.where(self.is_choice, SUSPECT, DEPENDENT))
        unit, clean = self.space.to_unit(parameters), denoised(values)[0]
        tested, emulator = _emulate(unit, clean)
        if 0 < (wild := _wild_rows(emulator, unit, values)).mean() <= MOST_WILD:
            unit, values, self.left_out = unit[~wild], values[~wild], self.left_out + int(wild.sum())
            tested, emulator = _emulate(unit, clean := denoised(values)[0])
        self.emulator, self.runs = emulator, warp(unit, emulator.bends)
        # A second emulator, on other centres, shows where the first is guessing. On a grid, so may the tuning be.
        self.twin = Emulator.of(unit[~tested][::-1], clean[~tested][::-1], None if self.space.on_grid else emulator)
        self.tested, self.errors = values[tested], emulator.predict(self.runs[tested]) - values[tested]
        self.noise = float(np.sqrt(np.mean(dct(self.errors, norm="ortho")[:, SLOW_COSINES:] ** 2)))
        require_trust(self.beyond_noise(np.sqrt(np.mean(self.errors**2))), "on rows that it has not seen")

        self.is_inert = _effects(emulator, self.runs[:500]) < max(LEAST_EFFECT, np.median(rms(self.errors)) / 4)
        if self.is_inert.all():
            raise InputError("no parameter changes the spectra. Simulate over ranges that span light and dark skin.")
        require_independence((explained > SUSPECT) & self.is_inert)
        self.region, self.spread = Region(unit, self.is_choice), varying.std(numeric_only=True)
        self.precision = np.linalg.inv(np.atleast_2d(np.cov(self.runs.T)) + 1e-6 * np.eye(unit.shape[1]))
        self.inverter = Inverter(emulator, PULL * self.precision, self.is_choice | self.is_inert)

    def convert(self, surface: float, passband: float) -> None:
        """From now on, give every spectrum this surface and passband."""
        self.emulator, self.twin = (replace(e, surface=surface, passband=passband) for e in (self.emulator, self.twin))
        self.inverter = replace(self.inverter, model=self.emulator)

    @one_thread()
    def fit(self, values: Array) -> pd.DataFrame:
        """A row for each spectrum: each parameter, `<name>_sd` for each numeric one, `misfit` and `undetermined`."""
        warped = self.confined(self.free_fits(values), values)
        misfit = rms(self.emulator.predict(warped) - values)
        step = np.sqrt(self.covariance(warped, misfit).diagonal(0, 1, 2))
        low, high = (warped - step).clip(0, 1), (warped + step).clip(0, 1)
        sds = np.abs(unwarp(high, self.emulator.bends) - unwarp(low, self.emulator.bends)) * step / (high - low)
        table = self.parameters(warped)[list(self.space.axes)]
        for (name, axis), sd in zip(self.space.axes.items(), sds.T, strict=True):
            if axis.levels.dtype == float:
                table[f"{name}_sd"] = sd * np.ptp(axis.levels)
        # In the emulator's own coordinates, since an SD in the user's units grows with a skewed parameter.
        shares = pd.DataFrame(step / self.runs.std(axis=0), columns=list(self.space.axes))
        return table.assign(misfit=misfit, undetermined=undetermined(shares))

    def parameters(self, warped: Array) -> pd.DataFrame:
        """The user's columns."""
        return self.space.from_unit(unwarp(warped, self.emulator.bends))

    def free_fits(self, targets: Array) -> Array:
        """The best warped parameters within the ranges, from the nearest run. A choice cannot slide, so try several."""
        spectra = self.emulator.predict(self.runs)
        combination = _numbered(self.runs * (self.is_choice & ~self.is_inert))
        groups = [np.flatnonzero(combination == number) for number in range(min(combination.max() + 1, MOST_SEARCHED))]
        starts = np.array([rows[KDTree(spectra[rows]).query(targets)[1]] for rows in groups])
        ranking = np.argsort([rms(spectra[rows] - targets) for rows in starts], axis=0)[:MOST_COMBINATIONS]
        starts = self.runs[np.take_along_axis(starts, ranking, axis=0)]
        if len(starts) > 1:
            misfits = [rms(self.emulator.predict(self.inverter.fit(targets, start, 3)) - targets) for start in starts]
            starts = np.take_along_axis(starts, np.argmin(misfits, axis=0)[None, :, None], axis=0)
        return self.inverter.fit(targets, starts[0])

    def confined(self, fits: Array, targets: Array) -> Array:
        """Where a fit is in a void, its constrained parameters become those of the run that costs least misfit."""
        bound = self.region.bound
        if not bound.any() or not len(rows := np.flatnonzero(~self.region.holds(unwarp(fits, self.emulator.bends)))):
            return fits
        slopes, moved, runs = self.emulator.linearise(fits[rows])[1], fits.copy(), self.runs[:4000, bound]
        stuck = np.eye(len(bound)) * (((fits[rows] <= 0) | (fits[rows] >= 1) | self.is_choice) & ~bound)[:, None]
        leeway = np.linalg.inv(slopes @ slopes.mT + self.inverter.penalty + 1e6 * stuck)[:, bound][:, :, bound]
        for row, root in zip(rows, np.linalg.cholesky(np.linalg.inv(leeway)), strict=True):
            offsets = (runs - fits[row, bound]) @ root
            moved[row, bound] = runs[np.einsum("ij,ij->i", offsets, offsets).argmin()]
        moved[rows] = replace(self.inverter, held=self.inverter.held | bound).fit(targets[rows], moved[rows])
        return moved

    def covariance(self, warped: Array, misfit: Array) -> Array:
        """Of the warped parameters given one spectrum, whose misfit and the runs' noise both count as its noise."""
        noise = np.hypot(misfit.clip(LEAST_NOISE), np.sqrt(np.mean(self.errors**2)))
        slopes = self.emulator.linearise(warped)[1] * ~self.is_inert[:, None] / noise[:, None, None]
        return np.linalg.inv(self.precision + slopes @ slopes.mT)

    def beyond_noise(self, error: float | Array) -> Array:
        return np.sqrt(np.maximum(error**2 - self.noise**2, 0))


def require_trust(error: float | Array, where: str) -> None:
    if error > WORST_EMULATOR:
        raise InputError(
            f"an emulator of it errs by {error:.1f} points {where}, and the limit is {WORST_EMULATOR:g}. Check that "
            "every parameter that varies has a column, row for row with the spectra. Then simulate more rows, at "
            "random parameters rather than on a grid, over narrower ranges or with less noise."
        )


def _numbered(rows: Array) -> Array:
    """A number for each distinct row, in order of first appearance."""
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(rows), index=False))[0]


def _emulate(unit: Array, values: Array) -> tuple[Array, Emulator]:
    """Which rows are kept for a test (a tenth, with their repeats), and an emulator of the rest."""
    tested = (number := _numbered(unit)) < max(number.max() / 10, 20)
    return tested, Emulator.of(unit[~tested], values[~tested])


def _wild_rows(emulator: Emulator, unit: Array, values: Array) -> Array:
    """An emulator can pass through a wild row that it learns from, so each half of the rows first judges the other."""

    def far_from(judge: Emulator) -> Array:
        errors = rms(judge.predict(warp(unit, judge.bends)) - values)
        return errors > max(WILD_POINTS, WILD_RATIO * np.median(errors))

    if not (wild := far_from(emulator)).any():
        return wild
    odd = np.arange(len(unit)) % 2 == 1
    suspect = np.where(odd, *(far_from(Emulator.of(unit[half], values[half])) for half in (~odd, odd)))
    return far_from(Emulator.of(unit[~suspect], values[~suspect]))


def _effects(emulator: Emulator, runs: Array) -> Array:
    """How far the spectra move, in points, when one parameter takes another row's value."""
    spectra, swapped = emulator.predict(runs), np.roll(runs, 1, axis=0)
    changed = (np.where(which, swapped, runs) for which in np.eye(runs.shape[1], dtype=bool))
    return np.array([np.sqrt(np.mean((emulator.predict(rows) - spectra) ** 2)) for rows in changed])
