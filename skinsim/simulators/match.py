"""The result of matching a simulator to real skin, and the correction of its spectra."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Spectra, as_percent, as_table
from skinsim.simulators.causes import EFFECTS, named_cause
from skinsim.simulators.conventions import converted
from skinsim.simulators.emulated import rms
from skinsim.simulators.emulator import Emulator, gaussian_kernel, kernel_sums, ridge_weights, warp
from skinsim.simulators.parameters import CORRECTED, CORRECTION_SIZE, ParameterSpace

PRESSED_SHARE = 0.2
UNDETERMINED = 0.5  # share of a parameter's simulated SD that a spectrum leaves open
ROUGH_MISFIT = 1.0  # points
CORRECTION_CENTRES, CORRECTION_RIDGE = 300, 0.1


@dataclass(frozen=True)
class Correction:
    """Kernel ridge regression of √measured - √simulated on the parameters. Far from any record it is their mean."""

    mean: Array
    scales: Array
    centres: Array
    weights: Array

    @classmethod
    def of(cls, warped: Array, simulated: Array, measured: Array) -> "Correction":
        """Learn from records in random order."""
        gaps, scales = np.sqrt(measured) - np.sqrt(simulated), np.sqrt(warped.shape[1]) * warped.std(axis=0).clip(0.05)
        basis = gaussian_kernel(warped / scales, centres := warped[:CORRECTION_CENTRES] / scales)
        weights = ridge_weights(basis.T @ basis, basis.T @ (gaps - gaps.mean(axis=0)), CORRECTION_RIDGE)
        return cls(gaps.mean(axis=0), scales, centres, weights)

    def apply(self, warped: Array, simulated: Array) -> Array:
        gaps = self.mean + kernel_sums(warped / self.scales, self.centres, self.weights)
        return np.clip(np.sqrt(simulated.clip(0)) + gaps, 0.1, 9.99) ** 2  # strictly within 0-100%


@dataclass(frozen=True, eq=False)
class Match:
    """What `skinsim.match` returns. docs/simulators.md explains each attribute. Misfits and errors are in points."""

    parameters: pd.DataFrame = field(repr=False)
    ranges: pd.DataFrame
    misfit: pd.DataFrame
    by_wavelength: pd.DataFrame = field(repr=False)
    effects: pd.DataFrame
    missing_tones: list[str]
    surface: float
    passband: float
    noise: float
    left_out: int
    constrained: list[str]
    _space: ParameterSpace = field(repr=False)
    _emulator: Emulator = field(repr=False)
    _correction: Correction = field(repr=False)
    _offset: float = field(default=0.0, repr=False)  # added to the spectra before matching

    @property
    def pressed(self) -> dict[str, str]:
        """The parameters that many people push to a bound, and which: "lower", "upper" or "both"."""
        return _sides(self.ranges[["at_lower", "at_upper"]] >= PRESSED_SHARE)

    @property
    def to_widen(self) -> dict[str, str]:
        """Those of `pressed` whose bound is no physical one, such as 0 or 1 for a fraction."""
        is_physical = self.ranges[["lower_is_physical", "upper_is_physical"]].to_numpy()
        return _sides((self.ranges[["at_lower", "at_upper"]] >= PRESSED_SHARE) & ~is_physical)

    @property
    def undetermined(self) -> list[str]:
        """The parameters that a spectrum says little about."""
        return list(self.ranges.index[self.ranges["uncertainty"] > UNDETERMINED])

    @property
    def is_rough(self) -> bool:
        """Whether the misfit is too large for the matched parameters to stand for people."""
        return bool(self.misfit["misfit"]["all"] > ROUGH_MISFIT)

    @property
    def explained(self) -> pd.Series:
        return self.effects["explained"]

    @property
    def cause(self) -> str | None:
        return named_cause(self.explained, *self.misfit.loc["all", ["misfit", "emulator_error"]])

    @property
    def diagnosis(self) -> str | None:
        """The cause as a sentence, with its sign and size."""
        if not (name := self.cause):
            return None
        share, size = self.effects.loc[name]
        words = EFFECTS[name].wording[int(size < 0)].format(abs(size))
        return f"The simulator {words}. That explains {share:.0%} of the squared misfit."

    @property
    def emulated(self) -> pd.DataFrame:
        """The matched parameters, with the spectra that the simulator itself is expected to give for them."""
        values = replace(self._emulator, surface=-self._offset, passband=0).predict(self._warped(self.parameters))
        return self.parameters.join(as_table(values))

    @property
    def corrected(self) -> pd.DataFrame:
        """The table that `--corrected` writes: `correct` applied to `emulated`."""
        return self.correct(self.emulated)

    def correct(self, spectra: Spectra, parameters: pd.DataFrame | None = None) -> pd.DataFrame:
        """The simulator's real output with the misfit taken out, labelled so, and with the size of each change.

        The parameters are those given, or else the table's own columns, or else the matched ones, row for row.
        Corrected spectra are data for training. They are no evidence for the simulator.
        """
        values = as_percent(spectra)
        if parameters is None:
            has_own = set(self._space.axes) & set(getattr(spectra, "columns", ()))
            parameters = pd.DataFrame(spectra) if has_own else self.parameters
        if len(parameters) != len(values):
            raise InputError(f"There are {len(values):,} spectra but {len(parameters):,} rows of parameters.")
        conventional = converted(values, self._offset + self.surface, self.passband)
        corrected = self._correction.apply(self._warped(parameters), conventional)
        labels = {CORRECTED: True, CORRECTION_SIZE: rms(corrected - values)}
        given = parameters.filter(list(self._space.columns)).reset_index(drop=True)
        return pd.concat([given, pd.DataFrame(labels), as_table(corrected)], axis=1)

    def _warped(self, parameters: pd.DataFrame) -> Array:
        names = list(self._space.axes)
        if missing := [name for name in names if name not in parameters]:
            raise InputError(f"The parameters lack the column {missing[0]}.")
        unit = self._space.to_unit(parameters)
        if (outside := ~((unit > -1e-4) & (unit < 1 + 1e-4))).any():
            row, axis = np.argwhere(outside)[0]
            raise InputError(f"Row {row + 1}: {names[axis]} is outside the range that was simulated.")
        return warp(unit.clip(0, 1), self._emulator.bends)


def _sides(sides: pd.DataFrame) -> dict[str, str]:
    words = {(True, False): "lower", (False, True): "upper", (True, True): "both"}
    return {name: words[lower, upper] for name, lower, upper in sides.itertuples() if lower or upper}
