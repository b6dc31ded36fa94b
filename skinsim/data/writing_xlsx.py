"""Tables as Excel workbooks, within what a worksheet and a cell can hold."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from skinsim.core.errors import InputError

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS, EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15
_OPTIONS = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}


def require_room(path: Path | str, rows: int, columns: int = 1) -> None:
    """Refuse a table that a worksheet cannot hold under its header."""
    if rows >= EXCEL_ROWS or columns > EXCEL_COLUMNS:
        raise InputError(
            f"{path}: a worksheet holds {EXCEL_ROWS - 1:,} rows of {EXCEL_COLUMNS:,} columns at most. "
            "Write .csv or .parquet instead."
        )


def write_workbook(tables: Iterable[pa.Table], file: Path, path: Path | str) -> None:
    """Write to `file`; messages call it `path`."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    held: list[pa.Table] = []  # writing is slow, so find out first whether everything fits
    for table in tables:
        held.append(table)
        require_room(path, sum(map(len, held)), table.num_columns)
    batches = (batch for table in held for batch in table.to_batches(4096))
    body = (row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(file, _OPTIONS | {"tmpdir": scratch})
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
    if isinstance(cell, str):
        if cell.startswith("<r>"):  # xlsxwriter would copy it into the file as XML
            sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
        else:
            sheet.write_string(row, column, cell)
    elif _is_beyond_excel(cell):
        sheet.write_string(row, column, str(cell))
    else:
        sheet.write(row, column, cell)


def _is_beyond_excel(number: Any) -> bool:
    """Excel has no infinity, and rounds long integers."""
    if isinstance(number, float):
        return not math.isfinite(number)
    return isinstance(number, int) and abs(number) >= 10**EXCEL_DIGITS
