"""The table of formats. A file's first bytes choose its reader, as extensions are often wrong."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from skinsim.core.errors import InputError
from skinsim.data import bioskin, issa
from skinsim.data.blocks import Hints, Reading
from skinsim.data.cells import Sheet
from skinsim.data.formats import archives, arrays, cgats, folder, instruments, parquet, text, workbook

type Test = Callable[[Path, str], bool]  # of a path and the text that its file starts with
type Reader = Callable[[Path, Hints], Reading]


class Format(NamedTuple):
    """`sheet` opens the file as a plain table, for formats that can hold parameters."""

    claims: Test
    read: Reader
    sheet: Callable[[Path], Sheet] | None = None


def _starting(pattern: str) -> Test:
    compiled = re.compile(pattern, re.DOTALL)
    return lambda path, start: bool(compiled.match(start))


def _with_line(pattern: str) -> Test:
    compiled = re.compile(rf'\n[ \t"]*{pattern}')
    return lambda path, start: bool(compiled.search(f"\n{start}"))


def _zip_with(pattern: str) -> Test:
    def claims(path: Path, start: str) -> bool:
        if not start.startswith("PK\x03\x04"):
            return False
        with zipfile.ZipFile(path) as archive:
            return any(re.fullmatch(pattern, name) for name in archive.namelist())

    return claims


def _refused(name: str, remedy: str) -> Reader:
    def refuse(path: Path, hints: Hints) -> Reading:
        raise InputError(f"skinsim does not read {name}. {remedy}")

    return refuse


def _is_issa(path: Path, start: str) -> bool:
    return _zip_with(r"xl/workbook\.xml")(path, start) and set(issa.SHEETS) <= set(workbook.sheet_names(path))


def _read_issa(path: Path, hints: Hints) -> Reading:
    workbook.refuse_past_limits(path)
    return Reading.of_table("ISSA workbook", issa.read_issa_workbook(path))


def _read_bioskin(path: Path, hints: Hints) -> Reading:
    return Reading.of_table("BioSkin run, at every fifth of its 2 nm steps", bioskin.read_bioskin(path))


_AS_CGATS = "Export the spectra as CGATS or CSV."
_AS_TEXT = "Export the processed spectrum as text or CSV."
_AS_CUBE = "Save the image with numpy.savez, as the arrays reflectance and wavelengths."
FORMATS = (  # the first that claims a path reads it
    Format(lambda path, start: path.is_dir() and bioskin.is_bioskin_run(path), _read_bioskin),
    Format(lambda path, start: path.is_dir(), lambda path, hints: folder.read(path, hints, read_file, open_table)),
    Format(_is_issa, _read_issa),
    Format(_zip_with(r".*\.npy"), archives.read_npz),
    Format(_zip_with(r"ps_\d+\.xml|OOISignatures\.xml"), _refused("Ocean's ProcSpec files", _AS_TEXT)),
    Format(_zip_with(r"xl/.*|content\.xml"), workbook.read, workbook.first_sheet),
    Format(_starting("PK\x03\x04"), _refused("zip archives", "Unpack it, and name the file or the folder.")),
    Format(_starting("\xd0\xcf\x11\xe0"), workbook.read, workbook.first_sheet),
    Format(_starting("PAR1"), parquet.read, parquet.sheet),
    Format(_starting("\x93NUMPY"), arrays.read_npy, arrays.npy_sheet),
    Format(_starting(r"MATLAB 7\.3"), _refused("MATLAB 7.3 files", "Save it again with save(..., '-v7').")),
    Format(_starting(r"MATLAB 5\.0"), archives.read_mat),
    Format(_starting("\x89HDF"), _refused("HDF5 or netCDF files", _AS_CUBE)),
    Format(_starting("v/1\x01"), _refused("OpenEXR images", _AS_CUBE)),
    Format(_starting(r"ENVI\s+[\w ]+="), _refused("ENVI images", _AS_CUBE)),
    Format(_starting(r"\s*<.{0,2000}?<?(\w+:)?CxF\b"), _refused("CxF files", _AS_CGATS)),
    Format(_with_line(r"\[(STANDARD|BATCH)_DATA"), _refused("Datacolor's QTX files", _AS_CGATS)),
    Format(_with_line(r"##(JCAMP-?DX|XYDATA|XYPOINTS) ?="), _refused("JCAMP-DX files", _AS_TEXT)),
    Format(_with_line("BEGIN_DATA_FORMAT"), cgats.read),
    Format(_with_line(">>>.*<<<"), instruments.read_ocean),
    Format(_with_line(r"Wave *[;\t,].*\n\[nm\]"), instruments.read_avantes),
    Format(_with_line("XYDATA"), instruments.read_jasco),
    Format(_starting(r"[^\n]+[,;]\nWavelength \(nm\)[,;][^,;\n]+[,;](\n|Wavelength)"), instruments.read_cary),
    Format(_starting("PE UV "), instruments.read_perkin_elmer),
    Format(_starting(r"/\*\*\* Spectra Vista"), instruments.read_spectra_vista),
    Format(lambda path, start: True, text.read, lambda path: text.open_text(path).sheet),
)


def read_file(path: Path, hints: Hints) -> Reading:
    return _format_of(path).read(path, hints)


def open_table(path: Path) -> Sheet:
    """The file as a plain table, whatever its columns mean."""
    if (sheet := _format_of(path).sheet) is None:
        raise InputError("this is not a plain table. Save it as CSV, xlsx, Parquet or .npy.")
    return sheet(path)


def _format_of(path: Path) -> Format:
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError("a pipe or device cannot be read twice. Save it to a file.")
    start = "" if path.is_dir() else text.start_of(path)
    return next(candidate for candidate in FORMATS if candidate.claims(path, start))
