"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

import numpy as np

from skinsim.core.errors import InputError
from skinsim.data.blocks import Block, Hints
from skinsim.data.carried import INDEX_NAMES, plain
from skinsim.data.cells import Row, Sheet, cell_at
from skinsim.data.grid import covers
from skinsim.data.layouts.bare import without_wavelengths
from skinsim.data.layouts.columns import in_columns
from skinsim.data.layouts.headings import is_monotonic, is_plausible, is_sweep, label, names_wavelength, series_in
from skinsim.data.layouts.long_form import in_long_form, is_long_form
from skinsim.data.layouts.rows import in_rows
from skinsim.data.layouts.upright import Place, Upright

type Rows = dict[int, Row]  # the head's rows that have content, by their number


def find_blocks(sheet: Sheet, hints: Hints) -> list[Block]:
    """The wavelengths run along a row, or down a column, or are not in the sheet at all."""
    rows = {index: row for index, row in enumerate(sheet.head) if any(row)}
    if not rows:
        raise InputError("there is no data. Export the spectra again.")
    header = next((index for index, row in rows.items() if _heads_a_grid(row)), None)
    named = _named_column(rows)

    if header is not None:
        # Spectra in columns may be numbered like wavelengths; then the corner cell and its column decide.
        if named and named.header <= header and _rises_or_falls(rows, named.start, named.column):
            table = Upright(sheet, named)
            if is_sweep(table.wavelengths):
                return _down_the_sheet(table, hints)
        return [in_rows(sheet, header, hints)]
    if place := named or _unnamed_column(rows):
        table = Upright(sheet, place)
        if named or covers(table.wavelengths) or len(table.cells) < 31:  # or else they are ids such as 101, 102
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


def _values_below(rows: Rows, start: int, column: int, count: int) -> np.ndarray:
    below = [row for index, row in rows.items() if index >= start][:count]
    return np.array([label(cell_at(row, column))[0] for row in below])


def _rises_or_falls(rows: Rows, start: int, column: int) -> bool:
    values = _values_below(rows, start, column, 4)
    return len(values) > 2 and is_monotonic(values)


def _named_column(rows: Rows) -> Place | None:
    """The first column headed like wavelengths that has some below, perhaps after rows of units or labels."""
    for index, row in rows.items():
        for column, cell in enumerate(row):
            if not (names_wavelength(cell) or plain(cell) in INDEX_NAMES):
                continue
            below = [later for later in rows if later > index][:16]
            values = _values_below(rows, index + 1, column, 16)
            is_telling = len(plain(cell)) > 1 and plain(cell) not in (*INDEX_NAMES, "band", "lambda", "wave")
            found = is_plausible(values) | (is_telling & (values > 0.1) & (values < 1))  # micrometres are refused
            if found.any() and found[found.argmax() :].mean() > 0.5:
                start = below[found.argmax()]
                nearest = max(at for at in rows if index <= at < start and (at == index or _names(rows[at], column)))
                return Place(nearest, start, column)
    return None


def _names(row: Row, column: int) -> bool:
    return names_wavelength(cell_at(row, column))


def _unnamed_column(rows: Rows) -> Place | None:
    """The first of the three leftmost columns in which plausible wavelengths rise or fall."""
    order = list(rows)
    columns = [np.array([label(cell_at(row, column))[0] for row in rows.values()]) for column in (0, 1, 2)]
    for at, index in enumerate(order[:-2]):
        for column, values in enumerate(columns):
            run = values[at : at + 5]
            if is_plausible(run).all() and is_monotonic(run) and np.ptp(np.abs(np.diff(run))) <= np.ptp(run) / 4:
                numbered = np.flatnonzero(np.isnan(values[:at]))
                first = numbered[-1] + 1 if len(numbered) else 0  # some grids start below any plausible wavelength
                if first < at and not (is_monotonic(values[first : at + 2]) and values[first] > 1):
                    first = at
                has_header = first > 0 and any(rows[order[first - 1]][column + 1 :])
                return Place(order[first - 1] if has_header else -1, order[first] if first < at else index, column)
    return None
