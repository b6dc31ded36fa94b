"""A table whose wavelengths run down a column, held in memory."""

from statistics import median_high

import numpy as np
import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.blocks import refuse_past_held_limit
from skinsim.data.cells import ROW_LENGTH, Sheet, as_text, cell_at, numbers
from skinsim.data.layouts.headings import is_sweep, label, names_wavelength, refuse_micrometres
from skinsim.data.layouts.places import Place


class Upright:
    """`cells` are the rows below the header, and `names` the headings of the other columns that have content."""

    def __init__(self, sheet: Sheet, place: Place) -> None:
        self.above, self.column = sheet.head[: place.header if place.header >= 0 else place.start], place.column
        header = sheet.head[place.header] if place.header >= 0 else []
        self.width = len(header)
        if not names_wavelength(cell_at(header, place.column)):
            typical = median_high([len(row) for row in sheet.head[place.start :] if any(row)][:5])
            header = ["", *header] if header and len(header) == typical - 1 else header  # R heads no row names
            self.width = max(len(header), typical)
        self.header = header + [""] * (self.width - len(header))
        self.cells, self._lengths = held(sheet, place.header + 1 if header else place.start, self.width)
        self.names = {
            position: name
            for position, name in enumerate(self.header)
            if position != place.column and self.cells[position].null_count < len(self.cells)
        }
        self.wavelengths = self.wavelengths_in(place.column)
        refuse_micrometres(self.wavelengths, f"column {place.column + 1}")
        if not self.names:
            raise InputError("there are wavelengths but no reflectances. Add a column for each spectrum.")
        self._refuse_ragged_rows()

    def text(self, column: int) -> pa.Array:
        return as_text(self.cells[column]).fill_null("").combine_chunks()

    def wavelengths_in(self, column: int) -> Array:
        """NaN in the rows that hold something else."""
        values = numbers(self.cells[column]).copy()
        if len(rows := np.flatnonzero(np.isnan(values))):
            codes, labels = pd.factorize(self.text(column).take(rows).to_numpy(zero_copy_only=False))
            values[rows] = np.array([label(cell)[0] for cell in labels])[codes]
        return values

    def _refuse_ragged_rows(self) -> None:
        """In a row that has lost or gained a cell, nothing says whose each value is."""
        near = (self.wavelengths > 390) & (self.wavelengths < 710)
        if self._lengths is None or not near.any():
            return
        lengths = np.where(near, self._lengths, self.width)
        numeric = [column for column in self.names if np.isfinite(numbers(self.cells[column][:100])).any()]
        is_short = lengths <= max(numeric, default=0) if len(numeric) > 1 else np.zeros(len(lengths), bool)
        for length in np.unique(lengths[is_short]):  # samples on a grid of their own may end before the others
            if is_sweep(numbers(self.cells[int(length)])):
                is_short &= lengths != length
        if (wrong := (lengths > self.width) | is_short).any():
            row = int(wrong.argmax())
            raise InputError(
                f"the row at {self.wavelengths[row]:g} nm has {lengths[row]} cells, but the header has {self.width}. "
                "Correct that row."
            )


def held(sheet: Sheet, start: int, width: int) -> tuple[pa.Table, Array | None]:
    """The whole sheet from row `start` on, and each row's number of cells unless all have `width`."""
    tables, lengths, count = [], [], 0
    for table in sheet.read(start, list(range(width)), width):
        refuse_past_held_limit(count := count + len(table) * width)
        is_ragged = ROW_LENGTH in table.column_names
        lengths.append(table[ROW_LENGTH].to_numpy() if is_ragged else np.full(len(table), width))
        tables.append(table.select(range(width)))
    length = np.concatenate(lengths)
    return pa.concat_tables(tables), length if (length != width).any() else None


def end_to_end(columns: list[pa.ChunkedArray]) -> pa.Array:
    """Several columns as one array: of numbers if they all hold numbers, and otherwise of text."""
    are_numbers = all(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) for cells in columns)
    kind = pa.float64() if are_numbers else pa.string()
    return pa.concat_arrays([chunk for cells in columns for chunk in _as(kind, cells).chunks])


def _as(kind: pa.DataType, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells if cells.type == kind else cells.cast(kind, safe=False)
