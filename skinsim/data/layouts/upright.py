"""Finding a column of wavelengths, and holding its table in memory."""

from itertools import product
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.cells import INDEX_NAMES, Rows, Sheet, as_text, cell_at, numbers, plain
from skinsim.data.layouts.headings import (
    LOWEST_NM,
    in_nm,
    is_monotonic,
    is_plausible,
    is_sweep,
    label,
    names_wavelength,
)

VAGUE_NAMES = ("x", "w", "band", "lambda", "lam", "λ", "wave", "um", *INDEX_NAMES)  # as often a parameter's


class Place(NamedTuple):
    """A column of wavelengths: the row of its heading (or -1), the row of its first value, and its position."""

    header: int
    start: int
    column: int
    is_beyond_doubt: bool = False  # it has a name that no parameter has, and starts by rising or falling


def named_column(rows: Rows) -> Place | None:
    """The first column headed like wavelengths that has some below, perhaps after rows of units or labels."""
    for index, row in rows.items():
        names = {at: cell for at, cell in enumerate(row) if cell and not cell[0].isdigit()}
        columns = [at for at, cell in names.items() if names_wavelength(cell) or plain(cell) in INDEX_NAMES]
        for is_vague, column in sorted((plain(row[at]) in VAGUE_NAMES, at) for at in columns):
            below = [later for later in rows if later > index][:16]
            values = np.array([label(cell_at(rows[later], column))[0] for later in below])
            found = is_plausible(values) | (is_plausible(1000 * values) & (not is_vague))
            if found.any() and found[(first := found.argmax()) :].mean() > 0.5:
                renamed = [at for at in below[:first] if names_wavelength(cell_at(rows[at], column))]
                is_run = len(run := values[first : first + 4]) > 2 and is_monotonic(run)
                return Place(max([index, *renamed]), below[first], column, is_run and not is_vague)
    return None


def unnamed_column(rows: Rows, scale: int = 1) -> Place | None:
    """The first of the three leftmost columns in which plausible wavelengths rise or fall evenly."""
    order = list(rows)
    columns = [scale * np.array([label(cell_at(row, column))[0] for row in rows.values()]) for column in range(3)]
    for first, column in product(range(len(order) - 2), range(3)):
        values = columns[column]
        run = values[first : first + 5]
        is_possible = is_plausible(run) | (
            is_plausible(run / 10) & (scale > 1)
        )  # micrometres reach far into the infrared
        if not (is_possible.all() and is_monotonic(run) and np.ptp(np.diff(run)) <= np.ptp(run) / 4):
            continue
        while first and 1 < values[first - 1] < values[first] < LOWEST_NM + 20:  # a grid may start implausibly low
            first -= 1
        above, row = rows[order[first - 1]] if first else [], rows[order[first]]
        has_header = any(above[column + 1 :]) and not any(above[len(row) :])
        return Place(order[first - 1] if has_header else -1, order[first], column)
    return None


class Upright:
    """`cells` are the rows below the header, and `names` the headings of the other columns that have content."""

    def __init__(self, sheet: Sheet, place: Place) -> None:
        self.above, self.column = sheet.head[: place.header if place.header >= 0 else place.start], place.column
        header = sheet.head[place.header] if place.header >= 0 else []
        self.width, is_named = len(header), names_wavelength(cell_at(header, place.column))
        if not is_named or sum(map(bool, header)) == 1:
            typical = median_high([len(row) for row in sheet.head[place.start :] if any(row)][:5])
            if header and not is_named and len(header) < typical:  # R heads no row names; fewer names fit no columns
                header = ["", *header] if len(header) == typical - 1 else [""]
            self.width = max(len(header), typical)
        self.header = header + [""] * (self.width - len(header))
        self.cells, lengths = sheet.held(place.header + 1 if header else place.start, self.width)
        filled = (at for at, cells in enumerate(self.cells.columns) if cells.null_count < len(cells))
        self.names = {at: self.header[at] for at in filled if at != place.column}

        values = numbers(self.cells[place.column]).copy()  # NaN in the rows that hold something else
        if len(rows := np.flatnonzero(np.isnan(values))):
            codes = self.text(place.column).take(rows).dictionary_encode()
            values[rows] = np.array([label(cell)[0] for cell in codes.dictionary.to_pylist()])[codes.indices]
        self.wavelengths = in_nm(values, is_named)
        self.scale = 1 if self.wavelengths is values else 1000
        self._refuse_ragged_rows(np.where((self.wavelengths > 390) & (self.wavelengths < 710), lengths, self.width))

    def text(self, column: int) -> pa.Array:
        return as_text(self.cells[column]).combine_chunks()

    def is_numeric(self, column: int) -> bool:
        return bool(np.isfinite(numbers(self.cells[column][:2000])).any())

    def _refuse_ragged_rows(self, lengths: Array) -> None:
        """In a row that has lost or gained a cell, nothing says whose each value is."""
        if (lengths == self.width).all():
            return
        numeric = list(filter(self.is_numeric, self.names))
        is_short = lengths <= (max(numeric) if len(numeric) > 1 else 0)
        for length in np.unique(lengths[is_short]):  # samples on a grid of their own may end before the others
            if is_sweep(self.scale * numbers(self.cells[int(length)])):
                is_short &= lengths != length
        if (wrong := (lengths > self.width) | is_short).any():
            row = int(wrong.argmax())
            raise InputError(
                f"the row at {self.wavelengths[row]:g} nm has {lengths[row]} cells, but the header has {self.width}. "
                "Give every column a heading, and every row all its cells."
            )
