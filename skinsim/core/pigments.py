"""How the skin's pigments absorb, from the tables of Scott Prahl and Steven Jacques (see data/files/CREDITS.md)."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from skinsim.core.spectra import WAVELENGTHS, Array


@cache
def _table() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("pigments.csv"), index_col="nm")


def extinction(name: str, wavelengths: Array = WAVELENGTHS) -> Array:
    """Molar extinction in cm⁻¹ M⁻¹, held at its end values beyond 400-700 nm.

    `name` is oxyhaemoglobin, deoxyhaemoglobin, eumelanin, pheomelanin, bilirubin or beta_carotene.

    >>> extinction("oxyhaemoglobin", np.array([400]))
    array([266232.])
    """
    return np.interp(wavelengths, _table().index, _table()[name])
