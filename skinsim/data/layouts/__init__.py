"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.account import Account
from skinsim.data.cells import GAP, NUMBER, Block, Rows, Sheet, end_to_end, held_block, id_column, numbers_in
from skinsim.data.grid import covers
from skinsim.data.layouts import headings
from skinsim.data.layouts.headings import Bands, is_count, is_even, is_monotonic, is_sweep, series_in, unnamed_column
from skinsim.data.layouts.rows import in_rows, rows_block
from skinsim.data.layouts.upright import LAYOUT, Upright, chosen_columns
from skinsim.data.quantities import check_settings

KNOWN_GRIDS = {len(grid): grid for grid in (WAVELENGTHS, np.arange(380, 1000, 2), np.arange(380, 780, 2))}
FEWEST_BANDS = 26  # 450-700 nm at 10 nm
SMOOTH = 0.05  # the largest typical second difference of a spectrum, as a share of its values
_VALUE = re.compile(rf"{NUMBER} ?%?|{GAP}|[-+]?inf", re.IGNORECASE)


def find_blocks(sheet: Sheet, account: Account) -> list[Block]:
    """The wavelengths run along a row, or down a column, or are not in the sheet at all."""
    if not (rows := sheet.filled_rows):
        raise InputError("there is no data. Export the spectra again.")
    named = headings.named_column(rows)
    # This comes first because the spectra in its columns may be numbered like wavelengths.
    if named and named.is_beyond_doubt and is_sweep((table := Upright(sheet, named)).wavelengths):
        return table.blocks(account)
    series = {index: [nm for _, nm, _ in series_in(row).values()] for index, row in rows.items() if len(row) > 2}
    if whole := [index for index, grids in series.items() if any(map(is_sweep, grids))]:
        return [in_rows(sheet, whole[0], account)]
    if place := named or unnamed_column(rows):
        table = Upright(sheet, place)
        if named or covers(table.wavelengths) or table.width < len(WAVELENGTHS):  # or they are ids: 101, 102
            return table.blocks(account)
    # A grid that is too short or too coarse is still a header, so that the refusal can say so.
    if partial := [index for index, grids in series.items() if any(is_even(nm[:20]) for nm in grids)]:
        return [in_rows(sheet, max(partial, key=lambda index: sum(map(bool, rows[index]))), account)]
    place = unnamed_column(rows, scale=1000)
    if place and grid_for(len(rows[place.start]), account) is None and (table := Upright(sheet, place)).scale > 1:
        return table.blocks(account)
    return [_without_wavelengths(sheet, rows, account)]


def grid_for(count: int, account: Account) -> Array | None:
    """The wavelengths of this many bands, if they are known."""
    grid = KNOWN_GRIDS.get(count) if account.wavelengths is None else account.wavelengths
    return grid if grid is not None and len(grid) == count else None


def assumed_grid(count: int, account: Account, what: str, may_assume: bool = True) -> Array:
    """Like `grid_for`, once the axis of the bands is settled. `what` is the plural of what was counted."""
    if count < FEWEST_BANDS:
        raise InputError(f"it holds no spectra: no wavelengths are named, and {count} {what} are too few for bands.")
    if (grid := grid_for(count, account)) is None or (account.wavelengths is None and not may_assume):
        raise InputError(
            f"it has {count:,} {what} and no wavelengths for them. "
            f"Add those, or give --wavelengths START:STOP:STEP for exactly {count:,} bands."
        )
    account.used.add("--wavelengths")
    account.notes.append(f"wavelengths {'assumed from their number' if account.wavelengths is None else 'given'}")
    return grid


def runs_down(values: Array) -> bool:
    """Whether the spectra of this corner of a matrix are its columns: it is smooth down and not across."""
    with np.errstate(all="ignore"):
        shares = [np.abs(np.diff(plane, 2, axis=0) / plane[1:-1]) for plane in (values, values.T)]
    down, across = (np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else 0 for own in shares)
    if len(values) < 3 or down >= SMOOTH:
        return False
    is_too_narrow = values.shape[1] < FEWEST_BANDS
    return is_too_narrow or bool(down > 0 and across > max(SMOOTH, 3 * down))  # identical rows are smooth too


def _without_wavelengths(sheet: Sheet, rows: Rows, account: Account) -> Block:
    numeric = {index: [at for at, cell in enumerate(row) if _VALUE.fullmatch(cell)] for index, row in rows.items()}
    if not (most := max(map(len, numeric.values()))):
        raise InputError("it holds no spectra: no numbers were found.")
    data = [index for index in rows if len(numeric[index]) > most / 2]
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    filled = {at for index in data for at in numeric[index] if at < width} or {0}
    columns, header, start = list(range(min(filled), max(filled) + 1)), [""] * width, data[0]
    above = {index: row for index, row in rows.items() if index < start}  # of these, titles are narrow and have words
    wide = [at for at in above if sum(map(bool, rows[at])) > most / 2 or (len(rows[at]) == width and 0 in numeric[at])]
    if is_numbered := is_count(numbers_in(rows[start], numeric[start])):
        columns, header, start = numeric[start], rows[start], start + 1
    elif wide and numeric[wide[0]]:  # not a heading but a badly damaged spectrum
        start = wide[0]
    elif wide:
        header, start = rows[wide[-1]] + [""] * (width - len(rows[wide[-1]])), wide[-1] + 1
        columns = [at for at in columns if at != id_column(dict(enumerate(header)))]
    check_settings((row for index, row in above.items() if index < start - any(header)), "", account)
    may_assume = is_numbered or not any(header)
    corner = np.array([numbers_in(rows[index], columns) for index in data if index >= start])
    if not (corner.size and runs_down(corner)):
        grid = assumed_grid(len(columns), account, "columns of numbers", may_assume)
        return rows_block(sheet, header, start, Bands(np.array(columns), grid), account)

    if is_monotonic(first := corner[:, 0]) and (first.min() > 100 or headings.names_wavelength(header[columns[0]])):
        raise InputError(f"its first column, from {first[0]:g}, is not in nm or micrometres. Convert it to nm.")
    table, _ = sheet.held(start, width)
    grid = assumed_grid(len(table), account, "rows of numbers", may_assume)
    columns = chosen_columns([header], columns, account)
    places = np.arange(len(columns) * len(table)).reshape(len(columns), -1).T
    ids = {"id": pa.array([header[column] for column in columns])} if any(header) and len(columns) > 1 else {}
    return held_block(LAYOUT, grid, end_to_end([table[column] for column in columns]), places, ids)
