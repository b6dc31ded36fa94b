"""A user's simulator, known only by its runs, that can be fitted to any spectrum."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skinsim.core.spectra import Array
from skinsim.simulators.emulator import unwarp, warp
from skinsim.simulators.fits import _best_fits, _retreat, fit_records, rms
from skinsim.simulators.runs import runs_of


class EmulatedSimulator:
    """`runs_table` holds parameters and spectra in percent. `spread` is each parameter's SD over the runs."""

    def __init__(self, runs_table: pd.DataFrame, inputs: Sequence[str] | None = None) -> None:
        runs = runs_of(runs_table, np.random.default_rng(0))
        self._fits = fit_records(runs, runs.values[:50])
        self.spread = runs.space.from_unit(runs.unit)[runs.space.names].std(numeric_only=True)

    def fit(self, values: Array) -> pd.DataFrame:
        """A row for each spectrum: each parameter, `<name>_sd` for each numeric one, and `misfit`."""
        runs, emulator, inverter = self._fits.runs, self._fits.emulator, self._fits.inverter
        is_choice = np.array([axis.is_choice for axis in runs.space.axes])
        warped = _retreat(runs, emulator, *_best_fits(inverter, warp(runs.unit, emulator.bends_), is_choice, values))
        misfit = rms(emulator.predict(warped) - values)
        shares = pd.DataFrame(inverter.uncertainty(warped, misfit.clip(0.1)), columns=runs.space.names)
        table = runs.space.from_unit(unwarp(warped, emulator.bends_))[runs.space.names]
        return table.join((shares[self.spread.index] * self.spread).add_suffix("_sd")).assign(misfit=misfit)
