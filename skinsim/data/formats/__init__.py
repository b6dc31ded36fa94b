"""The table of formats. A file's first bytes choose its reader, as extensions are often wrong."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, WAVELENGTHS
from skinsim.data import issa
from skinsim.data.account import Account
from skinsim.data.cells import Reading, Sheet
from skinsim.data.formats import arrays, instruments, text, typed

type Reader = Callable[[Path, Account], Reading]

# A format's mark is a pattern for the top of a file, or for the start of any line, or for what an archive lists.
_LINE, _ZIP = r'\n[ \t"]*', "PK\x03\x04"
_AS_CGATS = "Export the spectra as CGATS or CSV."
_AS_TEXT = "Export the processed spectrum as text or CSV."
_AS_CUBE = "Save the image with numpy.savez, as the arrays reflectance and wavelengths."
_AS_TABLE = "Save the spectra as CSV, with a column for each wavelength."
REFUSED = (
    (_ZIP + r".*\n(ps_\d+|OOISignatures)\.xml\n", "Ocean's ProcSpec files", _AS_TEXT),
    (r"MATLAB 7\.3", "MATLAB 7.3 files", "Save it again with save(..., '-v7')."),
    ("# Created by Octave", "Octave's text files", "Save it again with save -v7."),
    ("\x80[\2-\5]|\x93NUMPY.{4,6}{'descr': '\\|O'", "Python's pickled objects", _AS_TABLE),
    ("\x89HDF", "HDF5 or netCDF files", _AS_CUBE),
    ("v/1\x01", "OpenEXR images", _AS_CUBE),
    (r"ENVI\s*\n[\w\s]+=", "ENVI images", _AS_CUBE),
    (r"\s*<.{0,2000}?<?(\w+:)?CxF\b", "CxF files", _AS_CGATS),
    (r"\s*<(\?xml|!DOCTYPE|html)", "XML or HTML", _AS_TABLE),
    (r'\s*(\{\s*"|\[\s*([{\[]|("[^"]*"|[-\d.eE]+)\s*,))', "JSON", _AS_TABLE),
    (r"RD[ABX]\d\n|[XB]\n[\0-\3]{4}|A\n[23]\n\d{6}\n", "R's .rds and .RData files", "Use write.csv."),
    ("\xfd7zXZ|BZh\\d1AY", "xz or bzip2 files, such as R's .rda", "Unpack it, or use write.csv in R."),
    (r"(as\d|ASD).{0,160}\x00", "ASD's binary files", "Export reflectance as text with ViewSpec."),
    (_LINE + r"(InParm\s+#|RAT\s+#|1\.0\s+# file version)", "MCML's files, which hold one wavelength", _AS_TABLE),
    (_LINE + r"\[(STANDARD|BATCH)_DATA", "Datacolor's QTX files", _AS_CGATS),
    (_LINE + "##(JCAMP-?DX|XYDATA|XYPOINTS) ?=", "JCAMP-DX files", _AS_TEXT),
)
FORMATS: dict[str, Reader] = {  # the first mark that a file has chooses
    _ZIP + r".*\.npy\n": arrays.read_npz,
    _ZIP + '(?=.*name="Coding Scheme").*name="ISSA"': lambda path, account: _read_issa(path),
    _ZIP + r".*\n(xl/|content\.xml\n)|\xd0\xcf\x11\xe0": typed.read_workbook,
    "PAR1": typed.read_parquet,
    "\x93NUMPY": arrays.read_npy,
    r"MATLAB 5\.0": arrays.read_mat,
    _LINE + "BEGIN_DATA_FORMAT": instruments.read_cgats,
    _LINE + ">>>.*<<<": instruments.read_ocean,
    _LINE + r"Wave *[;\t,].*\n\[nm\]": instruments.read_avantes,
    _LINE + "XYDATA": instruments.read_jasco,
    r"[^\n]+[,;]\nWavelength \(nm\)[,;][^,;\n]+[,;](\n|Wavelength)": instruments.read_cary,
    "PE UV ": instruments.read_perkin_elmer,
    r"/\*\*\* Spectra Vista": instruments.read_spectra_vista,
    _LINE + r"Data:[\s,]+(Chan\.#[\t,])?Wvl[\t,]": instruments.read_spectral_evolution,
    r"ENVI ASCII Plot File[^\n]*\nColumn 1:": instruments.read_envi_plot,
    f"(?!{_ZIP})": text.read,
}
TABLES: dict[Reader, Callable[[Path], Sheet]] = {  # the formats that can hold parameters
    typed.read_workbook: lambda path: next(iter(typed.open_sheets(path)[0].values())),
    typed.read_parquet: typed.parquet_sheet,
    arrays.read_npy: arrays.npy_sheet,
    text.read: lambda path: text.open_text(path, Account()).sheet,
}


def fixed_reading(name: str, table: pd.DataFrame) -> Reading:
    """ISSA's workbook and BioSkin's runs have readers of their own, which give the 31 bands in percent."""
    values, carried = table[BANDS].to_numpy(), {column: pa.array(table[column]) for column in table.drop(columns=BANDS)}
    return Reading(name, [arrays.array_block(values.view, WAVELENGTHS, False, carried)], "percent")


def _read_issa(path: Path) -> Reading:
    typed.refuse_past_limits(path)
    return fixed_reading("ISSA workbook", issa.read_issa_workbook(path))


def open_table(path: Path) -> Sheet:
    """The file as a plain table, whatever its columns mean."""
    if (read := reader_of(path)) not in TABLES:
        raise InputError("this is not a plain table. Save it as CSV, xlsx, Parquet or .npy.")
    return TABLES[read](path)


def reader_of(path: Path) -> Reader:
    if path.exists() and not path.is_file():
        raise InputError("only a file can be read here, and no pipe, device or folder. Save it to a file.")
    if (start := text.start_of(path)).startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            start = "\n".join([_ZIP, *archive.namelist(), ""])
            if "\nxl/workbook.xml\n" in start:  # which names the sheets; calamine would first read all their text
                with archive.open("xl/workbook.xml") as sheets:
                    start += sheets.read(2**16).decode("latin-1")

    def has(mark: str) -> re.Match[str] | None:
        return re.search(mark, f"\n{start}") if mark.startswith(_LINE) else re.match(mark, start, re.DOTALL)

    for mark, name, remedy in REFUSED:
        if has(mark):
            raise InputError(f"skinsim does not read {name}. {remedy}")
    if found := next(filter(has, FORMATS), None):
        return FORMATS[found]
    raise InputError("skinsim does not read zip archives. Unpack it, and name the file or the folder.")
