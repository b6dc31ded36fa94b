"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

from itertools import product

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.blocks import Block, Hints
from skinsim.data.carried import INDEX_NAMES, plain
from skinsim.data.cells import Row, Sheet, cell_at
from skinsim.data.grid import covers
from skinsim.data.layouts.bare import without_wavelengths
from skinsim.data.layouts.columns import in_columns
from skinsim.data.layouts.headings import (
    LOWEST_NM,
    is_monotonic,
    is_plausible,
    is_sweep,
    label,
    names_wavelength,
    series_in,
)
from skinsim.data.layouts.long_form import in_long_form, is_long_form
from skinsim.data.layouts.rows import in_rows
from skinsim.data.layouts.upright import Place, Upright

VAGUE_NAMES = ("x", "w", "band", "lambda", "lam", "λ", "wave", *INDEX_NAMES)  # as often a parameter's
type Rows = dict[int, Row]  # the head's rows that have content, by their number


def find_blocks(sheet: Sheet, hints: Hints) -> list[Block]:
    """The wavelengths run along a row, or down a column, or are not in the sheet at all."""
    rows = {index: row for index, row in enumerate(sheet.head) if any(row)}
    if not rows:
        raise InputError("there is no data. Export the spectra again.")
    named = _named_column(rows)
    is_clear = named is not None and plain(rows[named.header][named.column]) not in VAGUE_NAMES
    # Spectra in columns may be numbered like wavelengths, so a clearly named column that sweeps the range wins.
    if named and is_clear and _rises_or_falls(rows, named.start, named.column):
        table = Upright(sheet, named)
        if is_sweep(table.wavelengths):
            return _down_the_sheet(table, hints)
    if (header := next((index for index, row in rows.items() if _heads_a_grid(row)), None)) is not None:
        return [in_rows(sheet, header, hints)]
    if place := named or _unnamed_column(rows):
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


def _values_below(rows: Rows, start: int, column: int, count: int) -> Array:
    below = [row for index, row in rows.items() if index >= start][:count]
    return np.array([label(cell_at(row, column))[0] for row in below])


def _rises_or_falls(rows: Rows, start: int, column: int) -> bool:
    values = _values_below(rows, start, column, 4)
    return len(values) > 2 and is_monotonic(values)


def _named_column(rows: Rows) -> Place | None:
    """The first column headed like wavelengths that has some below, perhaps after rows of units or labels."""
    for index, row in rows.items():
        names = {at: cell for at, cell in enumerate(row) if not cell[:1].isdigit()}
        columns = [at for at, cell in names.items() if names_wavelength(cell) or plain(cell) in INDEX_NAMES]
        for column in sorted(columns, key=lambda at: plain(row[at]) in VAGUE_NAMES):
            values = _values_below(rows, index + 1, column, 16)
            found = is_plausible(values)
            if plain(row[column]) not in VAGUE_NAMES:  # micrometres are found, in order to be refused
                found |= (values > 0.1) & (values < 1)
            if found.any() and found[found.argmax() :].mean() > 0.5:
                start = [later for later in rows if later > index][found.argmax()]
                renamed = [at for at in rows if index < at < start and names_wavelength(cell_at(rows[at], column))]
                return Place(max([index, *renamed]), start, column)
    return None


def _unnamed_column(rows: Rows) -> Place | None:
    """The first of the three leftmost columns in which plausible wavelengths rise or fall evenly."""
    order = list(rows)
    columns = [np.array([label(cell_at(row, column))[0] for row in rows.values()]) for column in range(3)]
    for first, column in product(range(len(order) - 2), range(3)):
        values = columns[column]
        run = values[first : first + 5]
        if not (is_plausible(run).all() and is_monotonic(run) and np.ptp(np.diff(run)) <= np.ptp(run) / 4):
            continue
        while first and 1 < values[first - 1] < values[first] < LOWEST_NM + 20:  # a grid may start implausibly low
            first -= 1
        above, row = rows[order[first - 1]] if first else [], rows[order[first]]
        has_header = any(above[column + 1 :]) and not any(above[len(row) :])
        return Place(order[first - 1] if has_header else -1, order[first], column)
    return None
