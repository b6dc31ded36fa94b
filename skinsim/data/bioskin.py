"""Spectra from Meta's BioSkin decoder, with the parameters that produced them."""

from pathlib import Path

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array, as_table
from skinsim.data.account import naming
from skinsim.data.issa import FILES

GRID = np.arange(380, 1000, 2)
PARAMETERS = ("melanin_fraction", "blood_fraction", "thickness_um", "blood_oxygenation", "melanin_type_ratio")
RUN_FILES = ("spectra.csv.gz", "parameters.csv", "network_inputs.csv")


def load_bioskin(swapped: bool = False) -> pd.DataFrame:
    """The 4,000 shipped spectra in percent. `swapped` gives the run with two decoder inputs exchanged."""
    return pd.read_parquet(FILES / ("bioskin_swapped.parquet" if swapped else "bioskin.parquet"))


def is_bioskin_run(folder: Path) -> bool:
    """Two of a run's three files are enough, so that the lack of the third is reported."""
    return sum((folder / name).exists() for name in RUN_FILES) >= 2


def read_bioskin(
    folder: Path | str, spectra: str = "spectra.csv.gz", network_inputs: str = "network_inputs.csv"
) -> pd.DataFrame:
    """Read and cross-check a BioSkin run: its spectra, `parameters.csv` and the decoder's inputs."""
    folder = Path(folder)
    parameters = _read_numbers(folder / "parameters.csv", header=0)
    inputs = _read_numbers(folder / network_inputs).to_numpy()
    fractions = _read_numbers(folder / spectra).to_numpy()
    if missing := [name for name in PARAMETERS if name not in parameters]:
        raise InputError(f"{folder / 'parameters.csv'}: add the missing column {missing[0]}.")
    if not len(parameters) == len(inputs) == len(fractions):
        counts = f"{len(fractions)} spectra, {len(parameters)} parameter rows and {len(inputs)} network inputs"
        raise InputError(f"{folder}: the row counts differ: {counts}. Export all three from the same run.")
    with naming(folder / network_inputs):
        _check_slots(inputs, parameters)
    with naming(folder / spectra):
        if (count := fractions.shape[1]) != len(GRID):
            raise InputError(f"{count} columns do not align with 380-998 nm at 2 nm. Export all 310, without an index.")
        if (outside := ((fractions < 0) | (fractions > 1)).any(axis=1)).any():
            raise InputError(f"row {outside.argmax() + 1}: reflectance must be a fraction from 0 to 1.")
    ids = pd.Series(np.arange(1, len(fractions) + 1), name="id").astype(str)
    bands = as_table(100 * fractions[:, np.searchsorted(GRID, WAVELENGTHS)])
    return pd.concat([ids, parameters[list(PARAMETERS)], bands], axis=1)


def _read_numbers(path: Path, header: int | None = None) -> pd.DataFrame:
    with naming(path):
        table = pd.read_csv(path, header=header, dtype=float)
        if not (finite := np.isfinite(table).all(axis=1)).all():
            raise InputError(f"row {finite.argmin() + 1}: a value is missing or not finite. Export it again.")
    return table


def _check_slots(inputs: Array, parameters: pd.DataFrame) -> None:
    slots = {
        "melanin": parameters["melanin_fraction"].abs() ** (1 / 3),
        "blood": parameters["blood_fraction"].abs() ** (1 / 4),
        "thickness": (parameters["thickness_um"] / 1e4 - 0.001) / 0.034,
        "melanin type ratio": parameters["melanin_type_ratio"],
        "blood oxygenation": parameters["blood_oxygenation"],
        "occlusion": np.ones(len(parameters)),
    }
    if inputs.shape[1] != len(slots):
        raise InputError(f"expected {len(slots)} columns ({', '.join(slots)}), not {inputs.shape[1]}.")
    for slot, (name, expected) in enumerate(slots.items()):
        matches = np.isclose(inputs, np.asarray(expected)[:, None], atol=1e-5).all(axis=0)
        if not matches.any():
            raise InputError(f"slot {slot + 1} ({name}) is not the scaled value of parameters.csv. Fix its scaling.")
        if not matches[slot]:
            pair = " and ".join(f"{at + 1} ({list(slots)[at]})" for at in (slot, matches.argmax()))
            raise InputError(f"slots {pair} are swapped. Exchange the two columns and run BioSkin again.")
