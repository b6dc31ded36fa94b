"""The result of matching a simulator to real skin."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array, Spectra, as_percent, as_table
from skinsim.simulators.correction import Correction
from skinsim.simulators.emulator import Emulator, warp
from skinsim.simulators.fits import rms
from skinsim.simulators.parameters import CORRECTED, CORRECTION_SIZE, numeric_columns
from skinsim.simulators.space import ParameterSpace

PRESSED_SHARE = 0.2
UNDETERMINED = 0.5  # share of a parameter's simulated SD that a spectrum leaves open


@dataclass(frozen=True, eq=False)
class Findings:
    """What matching says of a simulator. Misfits and errors are in points of reflectance."""

    ranges: pd.DataFrame
    """By parameter: the simulated range, quantiles of the matched values, the share at each bound, uncertainty."""
    misfit: pd.DataFrame
    """By tone and for "all": the median misfit at the best parameters, beside the emulator's error."""
    by_wavelength: pd.DataFrame
    """Measured minus simulated at each band, as a mean for each tone and for "all", and its root mean square."""
    explained: pd.Series
    """The share of the squared misfit that each physical effect would take away."""
    cause: str | None
    missing_tones: list[str]
    noise: float
    """The simulator's own noise, as far as it is independent between bands."""
    left_out: int
    """Rows without a usable spectrum or with a missing parameter."""

    @property
    def pressed(self) -> dict[str, str]:
        """The parameters that many people push to a bound, and which: "lower", "upper" or "both"."""
        sides = self.ranges[["at_lower", "at_upper"]] >= PRESSED_SHARE
        words = {(True, False): "lower", (False, True): "upper", (True, True): "both"}
        return {name: words[lower, upper] for name, lower, upper in sides.itertuples() if lower or upper}

    @property
    def undetermined(self) -> list[str]:
        """The parameters that a spectrum says little about."""
        return list(self.ranges.index[self.ranges["uncertainty"] > UNDETERMINED])


@dataclass(frozen=True, eq=False)
class Match(Findings):
    """What `skinsim.match` returns: the findings, the parameters to run next, and the correction."""

    parameters: pd.DataFrame
    """Under the input's column names."""
    _space: ParameterSpace = field(repr=False)
    _emulator: Emulator = field(repr=False)
    _correction: Correction = field(repr=False)
    _offset: float = field(default=0.0, repr=False)  # added to the spectra before matching

    @property
    def emulated(self) -> pd.DataFrame:
        """The matched parameters, with the spectra that the emulator expects of them."""
        values = self._emulator.predict(self._warped(self.parameters))
        return self.parameters.join(as_table(values - self._offset))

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
            has_own = set(self._space.names) & set(getattr(spectra, "columns", ()))
            parameters = pd.DataFrame(spectra) if has_own else self.parameters
        if len(parameters) != len(values):
            raise InputError(f"There are {len(values):,} spectra but {len(parameters):,} rows of parameters.")
        corrected = self._correction.apply(self._warped(parameters), values + self._offset)
        labels = {CORRECTED: True, CORRECTION_SIZE: rms(corrected - values)}
        given = parameters.filter(self._space.columns).reset_index(drop=True)
        return pd.concat([given, pd.DataFrame(labels), as_table(corrected)], axis=1)

    def _warped(self, parameters: pd.DataFrame) -> Array:
        if missing := [name for name in self._space.names if name not in parameters]:
            raise InputError(f"The parameters lack the column {missing[0]}.")
        numeric = numeric_columns(parameters)
        unit = self._space.to_unit(numeric.join(parameters.drop(columns=numeric.columns)))
        if (outside := ~((unit > -1e-4) & (unit < 1 + 1e-4))).any():
            row, axis = np.argwhere(outside)[0]
            raise InputError(f"Row {row + 1}: {self._space.names[axis]} is outside the range that was simulated.")
        return warp(unit.clip(0, 1), self._emulator.bends_)
