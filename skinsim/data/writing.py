"""The one writer of tables: atomic, streamed, never over an input, and with users' text kept as text."""

import gzip
import math
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.data.cells import NUMBER
from skinsim.data.folders import files_of, is_own_output

EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx")
EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
_EXCEL = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
_TEXT = (pa.string(), pa.large_string())


def check_output(
    path: Path | str,
    inputs: Iterable[Path | str] = (),
    rows: int | None = None,
    extensions: tuple[str, ...] = EXTENSIONS,
) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written, or cannot hold `rows`."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: the output must be a file. Name one, such as {path / 'results'}{extensions[0]}.")
    if not path.name.lower().endswith(extensions):
        raise InputError(f"{path}: unknown output format. End the name with one of {', '.join(extensions)}.")
    if rows and path.suffix.lower() == ".xlsx":
        _require_room(path, rows)
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: {folder} is not a folder that can be written to. Choose another.")
    for source in map(Path, inputs):
        for file in filter(Path.exists, files_of(source)):
            if target.exists() and target.samefile(file) and not (source.is_dir() and is_own_output(file)):
                raise InputError(f"{path}: the output would replace the input {file}. Choose another name.")


def write_table(
    chunks: Iterable[pd.DataFrame] | pd.DataFrame, path: Path | str, inputs: Iterable[Path | str] = ()
) -> None:
    """Write one table, whole or as chunks with the same columns, in the format that the extension names."""
    check_output(path, inputs)
    name = Path(path).name.lower()
    tables = (_as_arrow(frame, name) for frame in ([chunks] if isinstance(chunks, pd.DataFrame) else chunks))
    first = next(tables, pa.table({}))
    schema = first.schema
    uniform = (table if table.schema == schema else table.cast(schema) for table in chain([first], tables))
    try:
        with replacing(path) as temporary:
            if name.endswith(".parquet"):
                _write_parquet(uniform, schema, temporary)
            elif name.endswith(".xlsx"):
                _write_workbook(uniform, temporary, path)
            else:
                _write_text(uniform, schema, temporary, "\t" if name.endswith(".tsv") else ",")
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error}). Free some space or choose another place.") from error


def _as_arrow(frame: pd.DataFrame, file_name: str) -> pa.Table:
    columns = []
    for _, column in frame.items():
        try:
            cells = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # objects of several types, or integers past 64 bits
            cells = pa.array(column.astype(str))
        if pa.types.is_dictionary(cells.type):  # chunks differ in their categories
            cells = cells.cast(cells.type.value_type)
        flat = pa.types.is_primitive(cells.type) or cells.type in _TEXT
        if cells.type == pa.null() or not (flat or file_name.endswith(".parquet")):
            cells = pa.array(column.astype(str))
        columns.append(cells)
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    # Floats seldom repeat, and trying a dictionary on them takes most of the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for table in tables:
            writer.write_table(table)


def _defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before the text that a spreadsheet would run as a formula."""
    if cells.type not in _TEXT:
        return cells
    formula = pc.match_substring_regex(cells, r"(?s)^\s*[-=+@].")
    if not pc.any(formula).as_py():
        return cells
    formula = pc.and_not(formula, pc.match_substring_regex(cells, rf"^ *{NUMBER} ?%?$"))
    return pc.if_else(formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _write_text(tables: Iterable[pa.Table], schema: pa.Schema, file: Path, delimiter: str) -> None:
    gzipped = file.suffix.lower() == ".gz"
    names = _defused(pa.array(schema.names, pa.string())).to_pylist()
    with file.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) if gzipped else raw as sink:
        for number, table in enumerate(tables):
            options = csv.WriteOptions(include_header=number == 0, delimiter=delimiter)
            csv.write_csv(pa.table([_defused(cells) for cells in table.columns], names=names), sink, options)


def _require_room(path: Path | str, rows: int, columns: int = 1) -> None:
    """Refuse a table that a worksheet cannot hold under its header."""
    if rows >= EXCEL_ROWS or columns > EXCEL_COLUMNS:
        raise InputError(
            f"{path}: a worksheet holds {EXCEL_ROWS - 1:,} rows of {EXCEL_COLUMNS:,} columns at most. "
            "Write .csv or .parquet instead."
        )


def _write_workbook(tables: Iterable[pa.Table], file: Path, path: Path | str) -> None:
    """Write to `file`; messages call it `path`."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    held: list[pa.Table] = []  # writing is slow, so find out first whether everything fits
    for table in tables:
        held.append(table)
        _require_room(path, sum(map(len, held)), table.num_columns)
    batches = (batch for table in held for batch in table.to_batches(4096))
    body = (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(file, _EXCEL | {"tmpdir": scratch})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(chain([held[0].column_names], body)):
            for column, cell in enumerate(cells):
                if isinstance(cell, str) and len(cell) > EXCEL_CHARACTERS:
                    raise InputError(f"{path}: row {row + 1} has text too long for a cell. Write .csv instead.")
                _write_cell(sheet, row, column, cell)
        try:
            book.close()  # most of the work, so a run that is stopped skips it
        except FileCreateError as error:
            raise OSError(error) from error


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    is_infinite = isinstance(cell, float) and not math.isfinite(cell)
    if isinstance(cell, str) and cell.startswith("<r>"):  # xlsxwriter would copy it into the file as XML
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
    elif isinstance(cell, str) or is_infinite or (isinstance(cell, int) and abs(cell) >= 10**EXCEL_DIGITS):
        sheet.write_string(row, column, str(cell))  # Excel has no infinity, and rounds long integers
    else:
        sheet.write(row, column, cell)
