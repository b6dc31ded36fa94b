"""A row for each spectrum. This is the layout that streams."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.blocks import Block, Chunk, Hints
from skinsim.data.carried import ID_NAMES, carried_names, plain
from skinsim.data.cells import ROW_LENGTH, Cells, Row, Sheet, as_text, cell_at, number_in
from skinsim.data.layouts.headings import Bands, bands_among, is_count, series_in
from skinsim.data.layouts.selecting import Interlopers, names_quantities, unwanted_labels
from skinsim.data.quantities import check_stated_quantity, is_only_quantity, listed

LAYOUT = "spectra in rows"


def in_rows(sheet: Sheet, top: int, hints: Hints) -> Block:
    """The spectra under the header in row `top`, which may have a second header above or below it."""
    header, start = sheet.head[top], top + 1
    above = sheet.head[top - 1] if top else []
    found = series_in(header)
    first_band = min(positions[0] for positions, _ in found.values())
    # A title starts in the corner, but the name of a group of bands stands over the first of them.
    is_grouped = bool(cell_at(above, first_band)) and (
        (first_band > 0 and (not above[0] or plain(above[0]) in ID_NAMES)) or is_only_quantity(above[first_band])
    )
    groups = _merged(above, len(header)) if is_grouped else []
    if is_grouped and (grouped := series_in(header, groups)):
        found = grouped
    bands = bands_among(found, hints.absorbance)
    titles = [" ".join(row) for row in sheet.head[:top]]
    if is_grouped:
        header = [name or cell_at(above, position) for position, name in enumerate(header)]

    while start < len(sheet.head) and _is_second_header(row := sheet.head[start], header, bands.positions):
        titles.append(cell_at(row, bands.positions[0]))
        header = [name or cell_at(row, position) for position, name in enumerate(header)]
        start += 1
    check_stated_quantity(titles, bands.series, hints.absorbance)
    if is_grouped:  # the bands of the other groups are told apart by their group's name
        others = {at for positions, _ in found.values() for at in positions} - set(bands.positions)
        header = [f"{groups[at]} {name}" if at in others else name for at, name in enumerate(header)]
    return rows_block(sheet, LAYOUT, header, start, bands, hints)


def rows_block(sheet: Sheet, layout: str, header: Row, start: int, bands: Bands, hints: Hints) -> Block:
    """The rows from `start` on, of which `bands` says where the reflectances are."""
    below = [row for row in sheet.head[start:] if any(row)]
    positions, notes = bands.positions, list(bands.notes)
    if _has_row_names(header, below, positions):
        header, positions = ["", *header], positions + 1
        notes.append("first cells taken as row names")
    is_band = set(positions.tolist())
    names = {
        position: name
        for position, name in enumerate(header)
        if position not in is_band and (name or any(cell_at(row, position) for row in below))
    }
    carried, width = carried_names(names), len(header)
    least = _least_length(below, positions, width)
    interlopers = Interlopers.under(header, positions, below) if sheet.may_hold_notes else None
    unwanted = _unwanted_rows(sheet, start, width, names, below, hints)
    notes += [f"left out: rows labelled {listed(labels)}" for labels in unwanted.values()]

    def read(chosen: Array, carry: bool) -> Iterator[Chunk]:
        columns, others = positions[chosen].tolist(), carried if carry else {}
        needed = dict.fromkeys([*others, *columns, *unwanted, *(interlopers.columns if interlopers else ())])
        for table in sheet.read(start, list(needed), width):
            if interlopers and (found := interlopers.among(table)).any():
                table = table.filter(~found)
                notes[:] = dict.fromkeys([*notes, "left out: notes or repeated headers among the rows"])
            for column, labels in unwanted.items():
                table = table.filter(pc.invert(pc.is_in(as_text(table[str(column)]), pa.array(labels))))
            if len(table):
                pieces = [table[str(column)] for column in columns]
                cells = {name: table[str(column)] for column, name in others.items()}
                yield Chunk(len(table), pieces, cells, _length_faults(table, least, width))

    return Block(layout, bands.wavelengths, list(carried.values()), read, notes)


def _merged(row: Row, width: int) -> Row:
    """A merged cell is written once, at its left."""
    filled = [""]
    for position in range(width):
        filled.append(cell_at(row, position) or filled[-1])
    return filled[1:]


def _is_second_header(row: Row, header: Row, bands: Array) -> bool:
    """A row of units, or the row in which pandas names the index under two levels of headings."""
    cells = {cell_at(row, position) for position in bands} - {""}
    if not cells:
        return not any(row) or (len(row) > bands.min() > 0 and plain(row[0]) in ID_NAMES and not header[0])
    has_no_id = bands.min() > 0 and not re.search(r"\w", row[0])  # or dashes are a failed spectrum's
    return all(is_only_quantity(cell) and (has_no_id or re.search(r"[\w%(\[]", cell)) for cell in cells)


def _has_row_names(header: Row, below: list[Row], bands: Array) -> bool:
    """R writes no heading above its row names. Any other cell that the header lacks is refused."""
    full = [row for row in below if len(row) > bands.max()]
    if not full or not all(any(row[len(header) :]) for row in full):
        return False

    def column(position: int) -> Array:
        return np.array([number_in(cell_at(row, position)) for row in full])

    def continues(end: int, neighbour: int) -> bool:
        return bool(np.mean(np.abs(column(end) - column(neighbour)) <= 0.25 * np.abs(column(neighbour))) > 0.5)

    first, last = bands.min(), bands.max()
    if all(len(row) == len(header) + 1 for row in full):
        is_name = np.isnan(column(first)).all() or is_count(column(0))
        if is_name or (continues(last + 1, last) and not continues(first, first + 1)):
            return True
    raise InputError(
        f"the rows have {len(full[0])} cells, but the header has {len(header)}, so the bands could be the "
        "earlier cells or the later ones. Give every column a heading."
    )


def _least_length(below: list[Row], bands: Array, width: int) -> int:
    """A shorter row has lost a number, and nothing says which. Occasional remarks at its end may be left off."""
    full = [row for row in below if len(row) > bands.max()]
    for position in range(width - 1, bands.max(), -1):
        cells = [cell_at(row, position) for row in full]
        is_numeric = any(np.isfinite(number_in(cell)) for cell in cells)
        if cells and np.mean([bool(cell) for cell in cells]) >= (0.5 if is_numeric else 0.75):
            return position + 1
    return int(bands.max()) + 1


def _length_faults(table: pa.Table, least: int, width: int) -> Cells | None:
    if ROW_LENGTH not in table.column_names:
        return None
    lengths = table[ROW_LENGTH].to_numpy()
    faults = np.full(len(table), None)
    faults[lengths < least] = f"fewer than the table's {width} cells"
    faults[lengths > width] = f"more than the table's {width} cells"
    return pa.array(faults, pa.string())


def _unwanted_rows(
    sheet: Sheet, start: int, width: int, names: dict[int, str], below: list[Row], hints: Hints
) -> dict[int, list[str]]:
    """For each column that labels rows as SCE, SD or the like, those labels. Finding them all takes a pass."""
    unwanted = {}
    spectra = [row for row in below if len(row) >= width / 2]
    for column, name in names.items():
        if names_quantities(cell_at(row, column) for row in spectra if cell_at(row, column) != name):
            labels: dict[str, None] = {}
            for table in sheet.read(start, [column], width):
                labels |= dict.fromkeys(as_text(table[str(column)]).fill_null("").unique().to_pylist())
            labels.pop(name, None)
            unwanted[column] = unwanted_labels(list(labels), name, hints.absorbance)
    return {column: labels for column, labels in unwanted.items() if labels}
