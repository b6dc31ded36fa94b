"""The one reader of users' spectra. docs/formats.md lists what it accepts."""

import csv
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, Array
from skinsim.data.bioskin import read_bioskin
from skinsim.data.formats import MAX_COLUMNS, IssaWorkbook, open_sheets
from skinsim.data.issa import read_issa_workbook
from skinsim.data.layout import Layout, find_layout
from skinsim.data.parameters import Parameters
from skinsim.data.values import Grid, as_text, detect_units, numbers

SCALES = {"percent": 1, "fraction": 100}
HELD_CHUNKS = 10  # a file no longer than this is read once and held; a longer one is read again for each pass
_DAMAGE = (  # what the libraries raise on a broken file; NumPy parses its header as Python
    *(OSError, EOFError, ValueError, SyntaxError, TokenError),
    *(csv.Error, zlib.error, zipfile.BadZipFile, pa.ArrowException),
)


@dataclass
class SpectraFile:
    """`chunks()` yields tables of `id`, the other columns, the bands in percent and `FAULT`."""

    description: str
    size: int | None
    chunks: Callable[[], Iterator[pd.DataFrame]]

    def whole(self) -> pd.DataFrame:
        table = pd.concat(self.chunks(), ignore_index=True)
        if FAULT in table and table[FAULT].isna().all():
            del table[FAULT]
        table.attrs["description"] = self.description
        return table


def read_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | None = None,
) -> pd.DataFrame:
    """All spectra of a file: `id`, its other columns, and the bands 400, 410, ..., 700 in percent.

    `wavelengths` is "START:STOP:STEP" in nm, for a file that names none. `units` is "percent" or "fraction",
    and detected if not given. `.attrs["description"]` says how the file was read.
    """
    return open_spectra(path, wavelengths, units, limit, parameters).whole()


def open_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | None = None,
) -> SpectraFile:
    """Like `read_spectra`, for files of any length, which are read a chunk at a time."""
    path = Path(path)
    if parameters is not None:
        file, beside = open_spectra(path, wavelengths, units, limit), Parameters(parameters)
        words = f"{file.description}; parameters from {beside.path.name}"
        return SpectraFile(words, file.size, lambda: beside.joined(file.chunks(), has_ids=True))
    if units not in (None, *SCALES):
        raise InputError(f"Units must be percent or fraction, not {units!r}.")
    given = None if wavelengths is None else _parse_wavelengths(wavelengths)
    try:
        if not path.is_dir():
            with _naming(path):
                return _open_table(path, given, units, limit)
        name, table = "BioSkin run, fractions", read_bioskin(path)
    except IssaWorkbook:
        name, table = "ISSA workbook, percent", read_issa_workbook(path)
    with _naming(path):
        _refuse_past(limit, len(table))
    return SpectraFile(f"{name}, bands taken as they are", len(table), lambda: iter([table]))


def as_numbers(column: pd.Series) -> pd.Series | None:
    """A carried column as floats, or None unless it has numbers and otherwise only gaps.

    >>> as_numbers(pd.Series(["0,5", "NA", "2"])).tolist()
    [0.5, nan, 2.0]
    """
    text = column.astype(str)
    values = pd.Series(numbers(pa.chunked_array(pa.array(text))), column.index, name=column.name)
    gaps = text.isna() | text.str.strip().str.lower().isin(["", "na", "n/a", "#n/a", "nan", "null"])
    return values if values.notna().any() and (values.notna() | gaps).all() else None


def _parse_wavelengths(text: str) -> Array:
    try:
        start, stop, step = map(float, text.split(":"))
        steps = abs((stop - start) / step)
        if 0 < steps < MAX_COLUMNS and abs(steps - round(steps)) < 0.01:
            return np.linspace(start, stop, round(steps) + 1)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"Wavelengths must be START:STOP:STEP in nm, such as 380:780:5, with STOP a whole number of steps "
        f"(under {MAX_COLUMNS:,}) from START; got {text!r}."
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn whatever a bad file causes into one message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    except UnicodeError as error:
        raise InputError(f"{path}: the text changes encoding ({error}). Save it as UTF-8.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path}: the file is damaged or not a table ({' '.join(str(error).split()).rstrip('.')}). "
            "Export it again as CSV, xlsx, Parquet or .npy."
        ) from error


def _refuse_past(limit: int | None, count: int) -> None:
    if limit is not None and count > limit:
        raise InputError(f"it has more than the limit of {limit:,} spectra. Use a sample of them.")


def _first_layout(path: Path, given: Array | None) -> tuple[str, Layout]:
    failures: list[tuple[int, str]] = []
    for sheet in open_sheets(path):
        try:
            return sheet.format, find_layout(sheet, given)
        except InputError as error:
            failures.append((sum(map(len, sheet.head)), f"{error} (Read as {sheet.format}.)"))
    raise InputError(max(failures)[1])  # that of the largest sheet


def _open_table(path: Path, given: Array | None, units: str | None, limit: int | None) -> SpectraFile:
    file_format, layout = _first_layout(path, given)
    grid, own = Grid(layout.wavelengths), sorted(layout.wavelengths.values())
    if given is not None and (len(given) != len(own) or not np.allclose(np.sort(given), own, atol=0.01)):
        raise InputError(f"it names other wavelengths itself ({grid.words}). Leave out --wavelengths.")

    def tables(columns: list[int]) -> Iterator[tuple[int, pa.Table]]:
        done = 0
        for table in whole or filter(len, layout.read(columns)):
            _refuse_past(limit, done + len(table))
            yield done, table
            done += len(table)

    def chunks() -> Iterator[pd.DataFrame]:
        with _naming(path):
            for done, table in tables(wanted):
                yield _frame(table, done, layout.carried, *grid.bands(table, scale))

    wanted = [*layout.carried, *grid.columns]
    whole = list(islice(filter(len, layout.read(wanted)), HELD_CHUNKS + 1))
    if not whole:
        raise InputError("there is a header but no spectra below it. Export the spectra again.")
    whole, size = (whole, sum(map(len, whole))) if len(whole) <= HELD_CHUNKS else ([], None)
    source = "given" if units else "detected"
    if units is None:  # from the whole file, as its start may be all dark
        probed = (np.array([numbers(table[str(j)]) for j in grid.probes]) for _, table in tables(grid.probes))
        units, size = detect_units(tqdm(probed, "Detecting units", unit=" chunks", delay=2, leave=False))
    scale = SCALES[units]
    return SpectraFile(f"{file_format}; {layout.words}; {grid.words}; units: {units} ({source})", size, chunks)


def _frame(table: pa.Table, done: int, carried: dict[int, str], bands: Array, faults: pd.Series) -> pd.DataFrame:
    columns = {name: table[str(position)] for position, name in carried.items()}
    columns |= {name: as_text(cells) for name, cells in columns.items() if cells.type == pa.string()}
    ids = columns.pop("id") if "id" in columns else pa.array(np.arange(done, done + len(table)) + 1)
    others = pa.table({"id": as_text(ids).fill_null("")} | columns).to_pandas(types_mapper=_nullable)
    frame = pd.concat([others, pd.DataFrame(bands, columns=BANDS, copy=False), faults.rename(FAULT)], axis=1)
    return frame.set_axis(pd.RangeIndex(done, done + len(table)))


def _nullable(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Integers and booleans must not change type in the chunks that have gaps."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None
