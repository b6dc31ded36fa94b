"""Each spectrum's pigments, or the parameters of the user's own simulator."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skinsim.api.filters import reference_and_filter
from skinsim.api.inputs import READING_SETTINGS, given_chunks, given_spectra
from skinsim.core.errors import InputError
from skinsim.core.spectra import Spectra, as_array
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.filters.verdicts import carried_columns, with_columns
from skinsim.fitting import settings_behind
from skinsim.models.pigment_fit import PigmentFit
from skinsim.settings import Settings

FIT_SETTINGS = READING_SETTINGS | settings_behind(DEFAULT_METHOD)


def fitter(
    simulator: pd.DataFrame | Path | str | None, inputs: Sequence[str] | None, settings: Settings
) -> Callable[[Spectra], pd.DataFrame]:
    """A function from spectra in percent to their rows of the result."""
    emulated = None
    if simulator is not None:
        from skinsim.simulators.emulated import EmulatedSimulator

        runs = pd.DataFrame(given_spectra(simulator, Settings()))
        try:
            emulated = EmulatedSimulator(runs, inputs)
        except InputError as error:
            raise InputError(f"Cannot use the simulator's runs: {error}") from None
    elif inputs is not None:
        raise InputError("inputs names the parameters of a simulator, so give its runs too.")
    detector = reference_and_filter(DEFAULT_METHOD, settings)[1]

    def fitted(spectra: Spectra) -> pd.DataFrame:
        values = as_array(spectra, fewer_bands=emulated is None)
        usable = (values.max(axis=1) > 0) & (np.abs(values).max(axis=1) < 100)  # noise may take a dark band below 0
        table = (emulated or PigmentFit(values.shape[1])).fit(values[usable])
        verdicts = detector.explain(spectra, check_units=False)[["id", "verdict", "reason"]]
        table = table.set_axis(np.flatnonzero(usable)).reindex(range(len(values))).set_axis(verdicts.index)
        return with_columns(with_columns(verdicts, table), carried_columns(spectra))

    return fitted


def fit(
    spectra: Spectra | Path | str,
    simulator: pd.DataFrame | Path | str | None = None,
    inputs: Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The table that `skinsim fit` writes, for a file, or for a table, an array or one spectrum in percent.

    `simulator` holds the runs of a model to fit in place of the built-in one, and `inputs` names its parameters.
    """
    settings = Settings.checked(options).limited_to(FIT_SETTINGS, "fit")
    chunks = given_chunks(pd.DataFrame([spectra]) if getattr(spectra, "ndim", 2) == 1 else spectra, settings)
    return pd.concat(map(fitter(simulator, inputs, settings), chunks))
