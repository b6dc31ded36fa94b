"""Numbers without wavelengths: the grid is the user's, or is known from the number of bands."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.blocks import Block, Hints, held_block
from skinsim.data.carried import id_column
from skinsim.data.cells import GAP, NUMBER, Row, Rows, Sheet, cell_at, number_in, numbers
from skinsim.data.layouts.headings import Bands, is_count, refuse_micrometres
from skinsim.data.layouts.rows import rows_block
from skinsim.data.layouts.upright import end_to_end, held
from skinsim.data.quantities import check_stated_quantity

KNOWN_GRIDS = {len(grid): grid for grid in (WAVELENGTHS, np.arange(380, 1000, 2), np.arange(380, 780, 2))}
SMOOTH = 0.05  # the largest typical second difference of a spectrum, as a share of its values
_VALUE = re.compile(rf"{NUMBER} ?%?|{GAP}|[-+]?inf", re.IGNORECASE)


def grid_for(count: int, hints: Hints) -> Array | None:
    """The wavelengths of this many bands, if they are known."""
    grid = KNOWN_GRIDS.get(count) if hints.wavelengths is None else hints.wavelengths
    return grid if grid is not None and len(grid) == count else None


def grid_note(hints: Hints) -> str:
    return "wavelengths " + ("assumed from the number of bands" if hints.wavelengths is None else "given")


def runs_down(values: Array) -> bool:
    """Whether the spectra of this corner of a matrix are its columns: it is smooth down and not across."""
    down, across = _roughness(values), _roughness(values.T)
    if len(values) < 3 or down >= SMOOTH:
        return False
    is_too_narrow = values.shape[1] < len(WAVELENGTHS)
    return is_too_narrow or (down > 0 and across > max(SMOOTH, 3 * down))  # identical rows are smooth too


def without_wavelengths(sheet: Sheet, rows: Rows, hints: Hints) -> Block:
    numeric = {index: [at for at, cell in enumerate(row) if _VALUE.fullmatch(cell)] for index, row in rows.items()}
    most = max(map(len, numeric.values()))
    if not most:
        raise InputError("no numbers were found. Save a table of spectra as CSV, xlsx, Parquet or .npy.")
    data = [index for index in rows if len(numeric[index]) > most / 2]
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    filled = {at for index in data for at in numeric[index] if at < width} or {0}
    columns = list(range(min(filled), max(filled) + 1))
    first_row = np.array([number_in(rows[data[0]][at]) for at in numeric[data[0]]])
    refuse_micrometres(first_row, f"row {data[0] + 1}")

    header, start = [""] * width, data[0]
    wide = [index for index in rows if index < start and _is_wide(rows[index], numeric[index], most, width)]
    if is_count(first_row):  # column numbers
        columns, header, start = numeric[start], rows[start], start + 1
    elif wide and numeric[wide[0]]:  # not a heading but a badly damaged spectrum
        start = wide[0]
    elif wide:
        header, start = rows[wide[-1]], wide[-1] + 1
        columns = [at for at in columns if at != id_column(dict(enumerate(header)))]
        if hints.wavelengths is None:
            raise InputError(
                f"row {start} names no wavelengths. Head the columns 400, 410, ..., "
                "or give --wavelengths START:STOP:STEP."
            )
    check_stated_quantity((" ".join(row) for index, row in rows.items() if index < start), "", hints.absorbance)

    corner = np.array([[number_in(cell_at(rows[at], column)) for column in columns] for at in data if at >= start])
    if corner.size and runs_down(corner):
        return _turned(sheet, start, width, columns, header, hints)
    if (grid := grid_for(len(columns), hints)) is None:
        raise InputError(
            f"row {start + 1} has {len(columns)} columns of numbers and no wavelengths above it. "
            f"Add a header, or give --wavelengths START:STOP:STEP for exactly {len(columns)} bands."
        )
    bands = Bands(np.array(columns), grid, "", [grid_note(hints)])
    return rows_block(sheet, "spectra in rows", header, start, bands, hints)


def _is_wide(row: Row, numeric: list[int], most: int, width: int) -> bool:
    """Titles are narrow and have words."""
    return sum(map(bool, row)) > most / 2 or (len(row) == width and 0 in numeric)


def _roughness(values: Array) -> float:
    """The typical second difference down the columns, as a share of the values."""
    with np.errstate(all="ignore"):
        shares = np.abs(np.diff(values, 2, axis=0) / values[1:-1])
    shares = shares[np.isfinite(shares)]
    return float(np.median(shares)) if len(shares) else 0


def _turned(sheet: Sheet, start: int, width: int, columns: list[int], header: Row, hints: Hints) -> Block:
    table, _ = held(sheet, start, width)
    refuse_micrometres(numbers(table[columns[0]]), f"column {columns[0] + 1}")
    if (grid := grid_for(len(table), hints)) is None:
        raise InputError(
            f"it has {len(columns)} columns of {len(table):,} numbers, and no wavelengths. Put them in a first "
            "column or row, or give --wavelengths START:STOP:STEP for exactly as many bands as a spectrum has."
        )
    places = np.arange(len(columns) * len(table)).reshape(len(columns), -1).T
    ids = {"id": pa.array([header[column] for column in columns])} if any(header) else {}
    block = held_block("spectra in columns", grid, end_to_end([table[column] for column in columns]), places, ids)
    block.notes.append(grid_note(hints))
    return block
