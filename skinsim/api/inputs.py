"""Spectra as Python callers give them: a path, an array or a table."""

from pathlib import Path

from skinsim.core.errors import InputError
from skinsim.core.spectra import Spectra, as_percent, with_offset
from skinsim.data.tables import SpectraFile, open_spectra
from skinsim.settings import Settings

READING_SETTINGS = {"wavelengths", "units", "offset", "parameters"}


def open_file(path: Path, settings: Settings) -> SpectraFile:
    """The file as the settings say to read it. Its chunks still lack the offset."""
    return open_spectra(path, settings.wavelengths, settings.units)


def given_spectra(spectra: Spectra | Path | str, settings: Settings) -> Spectra:
    """The spectra in percent on the 31 bands, with the offset added."""
    if isinstance(spectra, Path | str):
        spectra = open_file(Path(spectra), settings).whole()
    elif settings.wavelengths or settings.units not in (None, "percent"):
        raise InputError("Arrays and tables must be in percent on the 31 bands; only files are converted.")
    elif settings.units is None:
        as_percent(spectra)
    return with_offset(spectra, settings.offset)
