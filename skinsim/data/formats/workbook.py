"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.data import cells
from skinsim.data.account import Account, listed, naming
from skinsim.data.blocks import Reading
from skinsim.data.cells import Sheet, by_position, head_of
from skinsim.data.grid import grid_of, is_usable
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.headings import series_in
from skinsim.data.layouts.upright import named_column
from skinsim.data.quantities import check_settings, choose_one

MAX_WORKBOOK_MB = 250
MAX_SPARSE_CELLS = 5_000_000  # in the rectangle around a sheet's cells, if most of it is empty
_FILLED_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)["'][^<>/]*>""")


def read(path: Path, account: Account) -> Reading:
    """The visible sheet that holds spectra. If several do, their names or `--series` must choose."""
    refuse_past_limits(path)
    with _opened(path) as book:
        sheets, names = {name: _sheet(book, name) for name in _visible(book)}, book.sheet_names
    found = [name for name, sheet in sheets.items() if len(sheets) == 1 or _holds_spectra(sheet, account)]
    found = found or [max(sheets, key=lambda name: sum(map(len, sheets[name].head)))]  # whose refusal says most
    chosen = choose_one(found, account, "sheets", allows_all=True) if len(found) > 1 or account.series else found
    blocks = []
    for name in chosen:
        hidden = f" (hidden sheets are not read: {listed(set(names) - set(sheets))})" * (len(names) > len(sheets))
        with naming(f"sheet {name!r}{hidden}"):
            check_settings([name] * (not account.series), "", account)
            own = find_blocks(sheets[name], account)
            grid_of(own[0].wavelengths)
        blocks += [block.within(name, len(own) == 1) for block in own] if len(chosen) > 1 else own
    account.leave_out(
        "sheets", (name for name in names if name not in chosen and (name not in sheets or sheets[name].head))
    )
    return Reading(f"workbook, sheet {listed(chosen)}", blocks)


def _holds_spectra(sheet: Sheet, account: Account) -> bool:
    """A sheet that names wavelengths does, even if it is faulty: no other may silently stand in for it."""
    if any(len(nm) > 9 for row in sheet.head for _, nm, _ in series_in(row).values()) or (
        (place := named_column(sheet.filled_rows)) and place.is_beyond_doubt
    ):
        return True
    with suppress(InputError):
        return is_usable(find_blocks(sheet, Account(account.wavelengths, series="all"))[0].wavelengths)
    return False


def first_sheet(path: Path) -> Sheet:
    refuse_past_limits(path)
    with _opened(path) as book:
        return _sheet(book, _visible(book)[0])


def sheet_names(path: Path) -> list[str]:
    _refuse_past_size(path)
    with zipfile.ZipFile(path) as archive:  # calamine would first read all the workbook's text
        return re.findall(r'sheet [^<>]*?name="([^"]*)"', archive.read("xl/workbook.xml").decode(errors="replace"))


def refuse_past_limits(path: Path) -> None:
    """A sheet is held as a full rectangle, so one far cell would take more memory than there is."""
    if not zipfile.is_zipfile(path):
        return
    _refuse_past_size(path)
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if re.fullmatch(r"xl/.*sheets/[^/]*\.xml", name)):
            letters, last_row, filled = b"A", 1, 0
            with archive.open(member) as file:
                while part := file.read(2**22):
                    part += file.peek(256)[:256]  # type: ignore[attr-defined]  # a tag may straddle two parts
                    if found := _FILLED_CELL.findall(part):
                        letters = max({letters, *map(itemgetter(0), found)}, key=lambda name: (len(name), name))
                        last_row = max(last_row, *map(int, set(map(itemgetter(1), found))))
                        filled += len(found)
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            if width * last_row > max(MAX_SPARSE_CELLS, 2 * filled):
                raise InputError(
                    f"a sheet reaches out to cell {letters.decode()}{last_row}, but is nearly empty. "
                    "Delete the stray cells far from the table, or save the sheet as CSV."
                )


def _refuse_past_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_MB * 1e6:
            raise InputError(f"unzipped, it is past the limit of {MAX_WORKBOOK_MB} MB. Save it as CSV.")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise ValueError(error) from error


def _visible(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
    if names := [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == shown]:
        return names
    raise InputError("it has no visible sheet. Unhide the one with the table.")


def _sheet(book: Any, name: str) -> Sheet:
    rows = book.get_sheet_by_name(name).to_python()

    def read_rows(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        filled = [row for row in rows[start:] if any(str(cell).strip() for cell in row)]
        table = by_position(columns, (_typed(row[column] for row in filled) for column in columns))
        return map(pa.table, table.to_batches(cells.CHUNK_CELLS // width + 1))

    head = [[re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in row] for row in head_of(rows)]
    return Sheet(head, read_rows)


def _typed(column: Iterable[Any]) -> pa.Array:
    """The cells with their type if they share one, and otherwise as text. Excel stores the id 7 as 7.0."""
    values = [int(cell) if type(cell) is float and cell % 1 == 0 and abs(cell) < 2**53 else cell for cell in column]
    kinds = {type(value) for value in values if value != ""}
    is_uniform = len(kinds) == 1 or kinds == {int, float}
    return pa.array([None if value == "" else value if is_uniform else str(value) for value in values])
