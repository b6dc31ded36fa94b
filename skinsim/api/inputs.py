"""Spectra as Python callers give them: a path, an array or a table."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import Spectra, as_array, as_percent, as_table, own_ids, with_offset
from skinsim.data.parameters import Parameters
from skinsim.data.tables import SpectraFile, open_spectra
from skinsim.settings import Settings

READING_SETTINGS = {"wavelengths", "units", "series", "offset", "parameters"}


def open_file(path: Path, settings: Settings, parameters: pd.DataFrame | None = None) -> SpectraFile:
    """The file as the settings say to read it, with the offset added. `parameters` stands in for a file of them."""
    beside = settings.parameters if parameters is None else parameters
    file = open_spectra(path, settings.wavelengths, settings.units, parameters=beside, series=settings.series)
    if not settings.offset:
        return file
    return replace(
        file,
        findings=[*file.findings, f"with {settings.offset:g} points added"],
        chunks=lambda: (with_offset(chunk, settings.offset) for chunk in file.chunks()),
    )


def given_spectra(spectra: Spectra | Path | str, settings: Settings, parameters: pd.DataFrame | None = None) -> Spectra:
    """The spectra in percent on the bands that they have, with the offset added and any parameters joined."""
    if isinstance(spectra, Path | str):
        return open_file(Path(spectra), settings, parameters).whole()
    if settings.wavelengths or settings.series or settings.units not in (None, "percent"):
        raise InputError("Arrays and tables must be in percent on the 31 bands; only files are converted.")
    values = (as_array if settings.units else as_percent)(spectra, fewer_bands=True)
    ids = own_ids(spectra)
    beside = settings.parameters if parameters is None else parameters
    if ids is None and beside is None:
        return with_offset(spectra, settings.offset)

    table = _with_named_bands(spectra, as_table(values))
    if "id" not in table:
        table.insert(0, "id", np.arange(1, len(table) + 1) if ids is None else ids)
    if beside is not None:
        (joined,) = Parameters(beside).joined([table.reset_index(drop=True)], has_ids=ids is not None)
        table = joined.set_axis(table.index)
    return with_offset(table, settings.offset)


def given_chunks(spectra: Spectra | Path | str, settings: Settings) -> Iterable[Spectra]:
    """The same a part at a time, so that a folder's files may start at different wavelengths."""
    if isinstance(spectra, Path | str):
        return open_file(Path(spectra), settings).chunks()
    return [given_spectra(spectra, settings)]


def _with_named_bands(spectra: Spectra, bands: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(spectra, pd.DataFrame):
        return bands
    named = spectra.rename(columns=str)
    return named if set(bands) <= set(named) else bands.set_axis(spectra.index)
