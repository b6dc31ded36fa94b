"""Finding a column of wavelengths among a sheet's first rows."""

from itertools import product
from typing import NamedTuple

import numpy as np

from skinsim.core.spectra import Array
from skinsim.data.carried import INDEX_NAMES, plain
from skinsim.data.cells import Rows, cell_at
from skinsim.data.layouts.headings import LOWEST_NM, is_monotonic, is_plausible, label, names_wavelength

VAGUE_NAMES = ("x", "w", "band", "lambda", "lam", "λ", "wave", *INDEX_NAMES)  # as often a parameter's


class Place(NamedTuple):
    """A column of wavelengths: the row of its heading (or -1), the row of its first value, and its position."""

    header: int
    start: int
    column: int


def named_column(rows: Rows) -> Place | None:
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


def unnamed_column(rows: Rows) -> Place | None:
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


def is_beyond_doubt(rows: Rows, place: Place) -> bool:
    """Whether a named column has a name that no parameter has, and starts by rising or falling."""
    values = _values_below(rows, place.start, place.column, 4)
    return plain(rows[place.header][place.column]) not in VAGUE_NAMES and len(values) > 2 and is_monotonic(values)


def _values_below(rows: Rows, start: int, column: int, count: int) -> Array:
    below = [row for index, row in rows.items() if index >= start][:count]
    return np.array([label(cell_at(row, column))[0] for row in below])
