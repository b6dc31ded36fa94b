"""Tables whose cells have types: Excel workbooks, and Parquet with the index that pandas may have stored."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from skinsim.core.errors import InputError
from skinsim.data import cells, layouts
from skinsim.data.account import Account, listed, naming
from skinsim.data.grid import grid_of
from skinsim.data.layouts.headings import heads_bands, named_column
from skinsim.data.quantities import check_settings, choose_one

MAX_WORKBOOK_MB = 250
MAX_SPARSE_CELLS = 5_000_000  # in the rectangle around a sheet's cells, if most of it is empty
_FILLED_CELL = rb""" r=["']%s["'][^<>/]*>"""


def read_workbook(path: Path, account: Account) -> cells.Reading:
    """The visible sheet that holds spectra. If several do, their names or `--series` must choose."""
    sheets, hidden = open_sheets(path)
    found = [name for name, sheet in sheets.items() if len(sheets) == 1 or _holds_spectra(sheet, account)]
    found = found or [max(sheets, key=lambda name: sum(map(len, sheets[name].head)))]  # whose refusal says most
    chosen = choose_one(found, account, "sheets", allows_all=True) if len(found) > 1 or account.series else found
    blocks = []
    for name in chosen:
        with naming(f"sheet {name!r}" + f" (hidden sheets are not read: {listed(hidden)})" * bool(hidden)):
            check_settings([[name]], "", account)
            own = layouts.find_blocks(sheets[name], account)
            grid_of(own[0].wavelengths)
        blocks += [block.within(name, len(own) == 1) for block in own] if len(chosen) > 1 else own
    account.leave_out("sheets", [name for name in sheets if name not in chosen and sheets[name].head] + hidden)
    return cells.Reading(f"workbook, sheet {listed(chosen)}", blocks)


def _holds_spectra(sheet: cells.Sheet, account: Account) -> bool:
    """A sheet that names wavelengths does, even if it is faulty: no other may silently stand in for it."""
    with suppress(InputError):
        return bool(grid_of(layouts.find_blocks(sheet, Account(account.wavelengths, series="all"))[0].wavelengths))
    place = named_column(sheet.filled_rows)
    return bool(place and place.is_beyond_doubt) or any(map(heads_bands, sheet.head))


def open_sheets(path: Path) -> tuple[dict[str, cells.Sheet], list[str]]:
    """The visible worksheets, and the names of the hidden ones."""
    refuse_past_limits(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            tables = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            hidden = [sheet.name for sheet in tables if sheet.visible != SheetVisibleEnum.Visible]
            if not (names := [sheet.name for sheet in tables if sheet.name not in hidden]):
                raise InputError("it has no visible sheet. Unhide the one with the table.")
            return {name: _sheet(book.get_sheet_by_name(name).to_python()) for name in names}, hidden
    except CalamineError as error:
        raise ValueError(error) from error


def refuse_past_limits(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far cell would take more memory than there is."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_MB * 1e6:
            raise InputError(f"unzipped, it is past the limit of {MAX_WORKBOOK_MB} MB. Save it as CSV.")
        for member in (name for name in archive.namelist() if re.fullmatch(r"xl/.*sheets/[^/]*\.xml", name)):
            content = archive.read(member)
            last_row = max(map(int, set(re.findall(_FILLED_CELL % rb"[A-Z]+(\d+)", content))), default=1)
            columns = re.findall(_FILLED_CELL % rb"([A-Z]+)\d+", content)
            letters = max(set(columns), key=lambda name: (len(name), name), default=b"A")
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            if width * last_row > max(MAX_SPARSE_CELLS, 2 * len(columns)):
                raise InputError(
                    f"a sheet reaches out to cell {letters.decode()}{last_row}, but is nearly empty. "
                    "Delete the stray cells far from the table, or save the sheet as CSV."
                )


def _sheet(rows: list[list[Any]]) -> cells.Sheet:
    def read_rows(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        filled = [row for row in rows[start:] if any(str(cell).strip() for cell in row)]
        table = cells.by_position(columns, (_typed(row[column] for row in filled) for column in columns))
        return map(pa.table, table.to_batches(cells.CHUNK_CELLS // width + 1))

    head = [[re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in row] for row in cells.head_of(rows)]
    return cells.Sheet(head, read_rows)


def _typed(column: Iterable[Any]) -> pa.Array:
    """The cells with their type if they share one, and otherwise as text. Excel stores the id 7 as 7.0."""
    values = [int(cell) if type(cell) is float and cell % 1 == 0 and abs(cell) < 2**53 else cell for cell in column]
    kinds = {type(value) for value in values if value != ""}
    is_uniform = len(kinds) == 1 or kinds == {int, float}
    return pa.array([None if value == "" else value if is_uniform else str(value) for value in values])


def read_parquet(path: Path, account: Account) -> cells.Reading:
    return cells.Reading("Parquet", layouts.find_blocks(parquet_sheet(path), account))


def parquet_sheet(path: Path) -> cells.Sheet:
    schema = parquet.read_schema(path)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"the column {repeated[0]!r} occurs twice. Remove or rename one of the two.")
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    # An evenly spaced index is stored as its start and step; the default one says nothing.
    ranges = [at for at in indexes if isinstance(at, dict) and (at["name"], at["start"], at["step"]) != (None, 0, 1)]
    sources = [*schema.names, *ranges]
    names = [*schema.names, *(str(at["name"] or "__index_level_0__") for at in ranges)]
    lacks_ids = heads_bands(names) and cells.id_column(dict(enumerate(names))) is None
    if lacks_ids and len(indexes) == 1 and indexes[0] in sources:  # a copy: a name such as subject means something too
        sources, names = [*sources, *indexes], [*names, "id"]

    def read(start: int, columns: list[int], width: int, size: int = 0) -> Iterator[pa.Table]:
        wanted, size = [sources[at] for at in columns], size or cells.CHUNK_CELLS // max(len(columns), 32) + 1
        stored = list({source: None for source in wanted if isinstance(source, str)}) or schema.names[:1]
        # Small buffers and no read-ahead, because one row group may hold the whole file.
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            done = 0
            for batch in file.iter_batches(size, columns=stored, use_threads=False):
                rows = np.arange(done, done := done + len(batch))
                found = (batch[at] if isinstance(at, str) else at["start"] + at["step"] * rows for at in wanted)
                yield cells.by_position(columns, found)[np.count_nonzero(rows + 1 < start) :]  # row 0 is the header

    first = islice(read(1, list(range(len(names))), len(names), size=20), 1)
    return cells.Sheet(cells.head_of([names, *(row.values() for table in first for row in table.to_pylist())]), read)
