"""The table of formats. A file's first bytes choose its reader, as extensions are often wrong."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, WAVELENGTHS
from skinsim.data import bioskin, issa
from skinsim.data.account import Account
from skinsim.data.blocks import Reading
from skinsim.data.cells import Sheet
from skinsim.data.formats import arrays, instruments, parquet, text, workbook

type Test = Callable[[Path, str], bool]  # of a path and the text that its file starts with
type Reader = Callable[[Path, Account], Reading]


def _starting(pattern: str) -> Test:
    return lambda path, start: bool(re.match(pattern, start, re.DOTALL))


def _with_line(pattern: str) -> Test:
    return lambda path, start: bool(re.search(rf'\n[ \t"]*{pattern}', f"\n{start}"))


def _zip_with(pattern: str) -> Test:
    def claims(path: Path, start: str) -> bool:
        if not start.startswith("PK\x03\x04"):
            return False
        with zipfile.ZipFile(path) as archive:
            return any(re.fullmatch(pattern, name) for name in archive.namelist())

    return claims


_AS_CGATS = "Export the spectra as CGATS or CSV."
_AS_TEXT = "Export the processed spectrum as text or CSV."
_AS_CUBE = "Save the image with numpy.savez, as the arrays reflectance and wavelengths."
_AS_TABLE = "Save the spectra as CSV, with a column for each wavelength."
REFUSED = (
    (_zip_with(r"ps_\d+\.xml|OOISignatures\.xml"), "Ocean's ProcSpec files", _AS_TEXT),
    (_starting(r"MATLAB 7\.3"), "MATLAB 7.3 files", "Save it again with save(..., '-v7')."),
    (_starting("# Created by Octave"), "Octave's text files", "Save it again with save -v7."),
    (_starting("\x89HDF"), "HDF5 or netCDF files", _AS_CUBE),
    (_starting("v/1\x01"), "OpenEXR images", _AS_CUBE),
    (_starting(r"ENVI\s+[\w ]+="), "ENVI images", _AS_CUBE),
    (_starting(r"\s*<.{0,2000}?<?(\w+:)?CxF\b"), "CxF files", _AS_CGATS),
    (_starting(r"\s*<(\?xml|!DOCTYPE|html)"), "XML or HTML", _AS_TABLE),
    (_starting(r'\s*(\{\s*"|\[\s*([{\[]|("[^"]*"|[-\d.eE]+)\s*,))'), "JSON", _AS_TABLE),
    (_starting(r"RD[ABX]\d\n|[XB]\n[\0-\3]{4}|A\n[23]\n\d{6}\n"), "R's .rds and .RData files", "Use write.csv."),
    (_starting("\xfd7zXZ|BZh\\d1AY"), "xz or bzip2 files, such as R's .rda", "Unpack it, or use write.csv in R."),
    (_starting(r"(as\d|ASD).{0,160}\x00"), "ASD's binary files", "Export reflectance as text with ViewSpec."),
    (_with_line(r"(InParm\s+#|RAT\s+#|1\.0\s+# file version)"), "MCML's files, which hold one wavelength", _AS_TABLE),
    (_with_line(r"\[(STANDARD|BATCH)_DATA"), "Datacolor's QTX files", _AS_CGATS),
    (_with_line(r"##(JCAMP-?DX|XYDATA|XYPOINTS) ?="), "JCAMP-DX files", _AS_TEXT),
)
FORMATS = (  # the first that claims a path reads it
    (_zip_with(r".*\.npy"), arrays.read_npz),
    (_zip_with(r"xl/.*|content\.xml"), workbook.read),
    (_starting("\xd0\xcf\x11\xe0"), workbook.read),
    (_starting("PAR1"), parquet.read),
    (_starting("\x93NUMPY"), arrays.read_npy),
    (_starting(r"MATLAB 5\.0"), arrays.read_mat),
    (_with_line("BEGIN_DATA_FORMAT"), instruments.read_cgats),
    (_with_line(">>>.*<<<"), instruments.read_ocean),
    (_with_line(r"Wave *[;\t,].*\n\[nm\]"), instruments.read_avantes),
    (_with_line("XYDATA"), instruments.read_jasco),
    (_starting(r"[^\n]+[,;]\nWavelength \(nm\)[,;][^,;\n]+[,;](\n|Wavelength)"), instruments.read_cary),
    (_starting("PE UV "), instruments.read_perkin_elmer),
    (_starting(r"/\*\*\* Spectra Vista"), instruments.read_spectra_vista),
    (_with_line(r"Data:\s+(Chan\.#\s+)?Wvl\t"), instruments.read_spectral_evolution),
    (_starting("(?!PK\x03\x04)"), text.read),
)
TABLES: dict[Reader, Callable[[Path], Sheet]] = {  # the formats that can hold parameters
    workbook.read: lambda path: next(iter(workbook.open_sheets(path)[0].values())),
    parquet.read: parquet.sheet,
    arrays.read_npy: arrays.npy_sheet,
    text.read: lambda path: text.open_text(path, Account()).sheet,
}


def read_file(path: Path, account: Account) -> Reading:
    """ISSA's workbook and BioSkin's runs have readers of their own, which give the 31 bands in percent."""
    if path.is_dir():
        name, table = "BioSkin run, at every fifth of its 2 nm steps", bioskin.read_bioskin(path)
    elif (read := _reader_of(path)) is workbook.read and set(issa.SHEETS) <= set(workbook.sheet_names(path)):
        workbook.refuse_past_limits(path)
        name, table = "ISSA workbook", issa.read_issa_workbook(path)
    else:
        return read(path, account)
    values, carried = table[BANDS].to_numpy(), {column: pa.array(table[column]) for column in table.drop(columns=BANDS)}
    return Reading(name, [arrays.array_block(values.view, WAVELENGTHS, False, carried)], "percent")


def open_table(path: Path) -> Sheet:
    """The file as a plain table, whatever its columns mean."""
    if (read := _reader_of(path)) not in TABLES:
        raise InputError("this is not a plain table. Save it as CSV, xlsx, Parquet or .npy.")
    return TABLES[read](path)


def _reader_of(path: Path) -> Reader:
    if path.exists() and not path.is_file():
        raise InputError("only a file can be read here, and no pipe, device or folder. Save it to a file.")
    start = text.start_of(path)
    for claims, name, remedy in REFUSED:
        if claims(path, start):
            raise InputError(f"skinsim does not read {name}. {remedy}")
    if read := next((read for claims, read in FORMATS if claims(path, start)), None):
        return read
    raise InputError("skinsim does not read zip archives. Unpack it, and name the file or the folder.")
