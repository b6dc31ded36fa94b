"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.account import Account
from skinsim.data.blocks import Block
from skinsim.data.cells import Rows, Sheet
from skinsim.data.grid import covers
from skinsim.data.layouts.bare import grid_for, without_wavelengths
from skinsim.data.layouts.columns import in_columns
from skinsim.data.layouts.headings import is_monotonic, is_sweep, series_in
from skinsim.data.layouts.long_form import in_long_form, is_long_form
from skinsim.data.layouts.rows import in_rows
from skinsim.data.layouts.upright import Upright, named_column, unnamed_column


def find_blocks(sheet: Sheet, account: Account) -> list[Block]:
    """The wavelengths run along a row, or down a column, or are not in the sheet at all."""
    if not (rows := sheet.filled_rows):
        raise InputError("there is no data. Export the spectra again.")
    named = named_column(rows)
    # This comes first because the spectra in its columns may be numbered like wavelengths.
    if named and named.is_beyond_doubt and is_sweep((table := Upright(sheet, named)).wavelengths):
        return _down_the_sheet(table, account)
    if (header := header_row(rows)) is not None:
        return [in_rows(sheet, header, account)]
    if place := named or unnamed_column(rows):
        table = Upright(sheet, place)
        if named or covers(table.wavelengths) or table.width < len(WAVELENGTHS):  # or they are ids: 101, 102
            return _down_the_sheet(table, account)
    # A grid that is too short or too coarse is still a header, so that the refusal can say so.
    if partial := [at for at, row in rows.items() if any(_is_even(nm) for _, nm, _ in series_in(row).values())]:
        return [in_rows(sheet, max(partial, key=lambda index: sum(map(bool, rows[index]))), account)]
    place = unnamed_column(rows, scale=1000)
    if place and grid_for(len(rows[place.start]), account) is None and (table := Upright(sheet, place)).scale > 1:
        return _down_the_sheet(table, account)
    return [without_wavelengths(sheet, rows, account)]


def header_row(rows: Rows) -> int | None:
    """The first row that heads a whole grid."""
    wide = (index for index, row in rows.items() if len(row) >= 10)
    return next((index for index in wide if any(is_sweep(nm) for _, nm, _ in series_in(rows[index]).values())), None)


def _down_the_sheet(table: Upright, account: Account) -> list[Block]:
    if not table.names:
        raise InputError("there are wavelengths but no reflectances. Add a column for each spectrum.")
    account.notes += ["wavelengths in micrometres"] * (table.scale > 1)
    return in_long_form(table, account) if is_long_form(table) else in_columns(table, account)


def _is_even(values: Array) -> bool:
    steps = np.abs(np.diff(values))
    return is_monotonic(values) and (np.abs(steps - np.median(steps)) <= 0.2 * np.median(steps)).mean() > 0.8
