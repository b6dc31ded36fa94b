"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS
from skinsim.data.blocks import Block, Hints
from skinsim.data.cells import Row, Sheet
from skinsim.data.grid import covers
from skinsim.data.layouts.bare import without_wavelengths
from skinsim.data.layouts.columns import in_columns
from skinsim.data.layouts.headings import is_monotonic, is_sweep, series_in
from skinsim.data.layouts.long_form import in_long_form, is_long_form
from skinsim.data.layouts.places import is_beyond_doubt, named_column, unnamed_column
from skinsim.data.layouts.rows import in_rows
from skinsim.data.layouts.upright import Upright


def find_blocks(sheet: Sheet, hints: Hints) -> list[Block]:
    """The wavelengths run along a row, or down a column, or are not in the sheet at all."""
    rows = {index: row for index, row in enumerate(sheet.head) if any(row)}
    if not rows:
        raise InputError("there is no data. Export the spectra again.")
    named = named_column(rows)
    if named and is_beyond_doubt(rows, named):  # even if the spectra in its columns are numbered like wavelengths
        table = Upright(sheet, named)
        if is_sweep(table.wavelengths):
            return _down_the_sheet(table, hints)
    if (header := next((index for index, row in rows.items() if _heads_a_grid(row)), None)) is not None:
        return [in_rows(sheet, header, hints)]
    if place := named or unnamed_column(rows):
        table = Upright(sheet, place)
        if named or covers(table.wavelengths) or table.width < len(WAVELENGTHS):  # or they are ids: 101, 102
            return _down_the_sheet(table, hints)
    if partial := [index for index, row in rows.items() if _heads_part_of_a_grid(row)]:
        return [in_rows(sheet, max(partial, key=lambda index: sum(map(bool, rows[index]))), hints)]
    return [without_wavelengths(sheet, rows, hints)]


def _down_the_sheet(table: Upright, hints: Hints) -> list[Block]:
    return in_long_form(table, hints) if is_long_form(table) else in_columns(table, hints)


def _heads_a_grid(row: Row) -> bool:
    return len(row) >= 10 and any(is_sweep(values) for _, values in series_in(row).values())


def _heads_part_of_a_grid(row: Row) -> bool:
    """A grid that is too short or too coarse is still a header, so that the refusal can say so."""
    for _, values in series_in(row).values():
        steps = np.abs(np.diff(values))
        if is_monotonic(values) and (np.abs(steps - np.median(steps)) <= 0.2 * np.median(steps)).mean() > 0.8:
            return True
    return False
