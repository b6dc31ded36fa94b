"""A row for each spectrum. This is the layout that streams."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.cells import ID_NAMES, Block, Chunk, Row, Sheet, as_text, cell_at, numbers, numbers_in, plain
from skinsim.data.layouts.headings import LOWEST_NM, Bands, bands_among, is_count, is_sweep, label, series_in
from skinsim.data.layouts.selecting import may_choose, unwanted_labels
from skinsim.data.quantities import check_settings, kind_of

LAYOUT = "spectra in rows"
_KEYWORD = r"^\s*(?:[#>`\[*\x1a]|//|(?i:end)(?:[ _]|$))|[:=]"


def in_rows(sheet: Sheet, top: int, account: Account) -> Block:
    """The spectra under the header in row `top`, which may have a second header above or below it."""
    header, start = sheet.head[top], top + 1
    above = sheet.head[top - 1] if top else []
    found = series_in(header)
    over = cell_at(above, first_band := min(bands.positions[0] for bands in found.values()))
    # A title starts in the corner, but the name of a group of bands stands over the first of them.
    if over and (kind_of(over) or (first_band > 0 and plain(above[0]) in ("", *ID_NAMES))):
        grouped = series_in(header, groups := cells.merged(above, len(header)))
        inside = {at for bands in grouped.values() if is_sweep(bands.wavelengths) for at in bands.positions}
        found = grouped if first_band in inside else found
        if len(found) > 1:  # the groups that are carried are told apart by their names
            header = [f"{groups[at]} {name}" if at in inside else name for at, name in enumerate(header)]
        header = [name or cell_at(above, position) for position, name in enumerate(header)]
    bands = bands_among(found, account)
    for index, row in enumerate(sheet.head[:top]):
        values = numbers_in(row, bands.positions)
        if np.isfinite(values).mean() > 0.5 and len(set(values)) > 9 and not (is_count(values) or is_sweep(values)):
            raise InputError(f"row {index + 1} has numbers above the header in row {top + 1}. Move or remove it.")

    titles = sheet.head[:top]
    while start < len(sheet.head) and _is_second_header(row := sheet.head[start], header, bands.positions):
        titles.append([cell_at(row, bands.positions[0])])
        header = [name or cell_at(row, position) for position, name in enumerate(header)]
        start += 1
    check_settings(titles, bands.series, account)
    return rows_block(sheet, header, start, bands, account)


def rows_block(sheet: Sheet, header: Row, start: int, bands: Bands, account: Account) -> Block:
    """The rows from `start` on, of which `bands` says where the reflectances are."""
    below, positions = [row for row in sheet.head[start:] if any(row)], bands.positions
    full = [row for row in below if len(row) > positions.max()]
    if _has_row_names(header, full, positions):
        header, positions = ["", *header], positions + 1
        account.notes.append("first cells taken as row names")
    others = sorted(set(range(width := len(header))) - set(positions))
    names = {at: header[at] for at in others if header[at] or any(cell_at(row, at) for row in below)}
    carried, unwanted = cells.carried_names(names, cells.id_column(names)), {}
    for column, name in carried.items():
        if may_choose(name, (cell_at(row, column) for row in full)):  # finding every label takes a pass
            labels = (cell for table in sheet.read(start, [column], width) for cell in as_text(table[0]).to_pylist())
            unwanted[column] = pa.array(unwanted_labels(name, labels, account, "rows"), pa.string())

    # A shorter row has lost a number, and nothing says which. Occasional remarks at its end may be left off.
    usual = [at for at in others if 2 * sum(bool(cell_at(row, at)) for row in full) > len(full)]
    least = max([positions.max(), *usual]) + 1
    filled = [int(at) for at in positions if any(cell_at(row, at) for row in full)] or positions.tolist()
    corner = min((next(at for at, cell in enumerate(row) if cell) for row in below), default=0)
    witnesses = [corner, *(filled[min(at, len(filled) - 1)] for at in (6, 12, 18, 24))]
    counted: Row = []
    ids = [row[corner] for row in below if cell_at(row, witnesses[1])]

    def read(chosen: Array, carry: bool) -> Iterator[Chunk]:
        columns, wanted, notes = positions[chosen].tolist(), carried if carry else {}, []
        for table in sheet.read(start, list(dict.fromkeys([*wanted, *columns, *unwanted, *witnesses])), width):
            rows, found = _notes_among(table, witnesses, header, ids)
            table = table.take(np.delete(np.arange(len(table)), rows)) if len(rows) else table
            notes += found
            account.leave_out("lines without numbers", fresh := notes[len(counted) :])  # once, however many passes
            counted.extend(fresh)
            for column, labels in unwanted.items():
                table = table.filter(pc.invert(pc.is_in(as_text(table[str(column)]), labels)))
            lengths, faults = cells.row_lengths(table, width), None
            if (lengths != width).any():
                words = [f"{side} than the table's {width} cells" for side in ("fewer", "more")]
                faults = np.select([lengths < least, lengths > width], words, "")
            if len(table):
                theirs = {name: table[str(column)] for column, name in wanted.items()}
                yield Chunk(len(table), [table[str(column)] for column in columns], theirs, faults)

    first = numbers_in(full[0] if full else [], positions)
    return Block(LAYOUT, bands.wavelengths, list(carried.values()), read, first)


def _is_second_header(row: Row, header: Row, bands: Array) -> bool:
    """A row of units, or the row in which pandas names the index under two levels of headings."""
    if not (texts := {cell_at(row, position) for position in bands} - {""}):
        return not any(row) or (len(row) > bands.min() > 0 and plain(row[0]) in ID_NAMES and not header[0])
    has_no_id = bands.min() > 0 and not re.search(r"\w", row[0])  # or dashes are a failed spectrum's
    units = r"[(\[].*|nm|percent|fraction|a\.?u\.?" + (r"|\W+" if has_no_id else "")
    return all(kind_of(cell) or re.fullmatch(units, cell, re.IGNORECASE) for cell in texts)


def _has_row_names(header: Row, full: list[Row], bands: Array) -> bool:
    """R writes no heading above its row names. Any other cell that the header lacks is refused."""
    if not full or not all(any(row[len(header) :]) for row in full):
        return False
    places = [0, *bands[:2], bands[-1], bands[-1] + 1]
    corner, name, start, end, beyond = np.transpose([numbers_in(row, places) for row in full])
    runs_on, runs_in = (np.mean(np.abs(a - b) <= 0.25 * np.abs(b)) > 0.5 for a, b in ((beyond, end), (name, start)))
    is_name = np.isnan(name).all() or is_count(corner) or (runs_on and not runs_in)
    if is_name and all(len(row) == len(header) + 1 for row in full):
        return True
    raise InputError(f"the rows have {len(full[0])} cells, but the header has {len(header)}. Head every column.")


def _notes_among(table: pa.Table, columns: list[int], header: Row, ids: Row) -> tuple[Array, Row]:
    """The rows that are notes or repeats of the header, and the notes. `columns` are the first, then four bands.

    A spectrum that failed has no numbers either, but its id is like the other `ids` and it has all its cells.
    """
    own, values = np.array([[label(header[at])[0]] for at in columns[1:]]), numbers(table[str(columns[1])])
    if not len(rows := np.flatnonzero(~(values < LOWEST_NM) | (values == own[0]))):
        return rows, []
    first, *bands = (as_text(table[str(at)].take(rows)).to_pandas() for at in columns)
    values = np.array([band.map({cell: label(cell)[0] for cell in band.unique()}) for band in bands], float)
    is_repeat, steps = (values == own).all(axis=0), np.diff(values, axis=0)
    step = np.abs(steps[0])  # over six bands
    is_even = (step > 0.3) & (step < 61) & (np.ptp(steps, axis=0) < 0.02 * step + 0.11)
    if (is_even & (values.min(axis=0) > LOWEST_NM) & ~is_repeat).any():
        raise InputError("a second header has other wavelengths. Save each export as a file of its own, in one folder.")

    is_trailing = rows - np.arange(len(rows)) == len(table) - len(rows)
    is_note = (cells.row_lengths(table, 0)[rows] == 1) & first.str.contains(rf"{_KEYWORD}|\S \S").to_numpy()
    for pattern, may_be in ((_KEYWORD, True), (r"\S+ +\S+ +\S", is_trailing)):
        if not any(re.search(pattern, text) for text in ids):
            is_note |= may_be & first.str.contains(pattern).to_numpy()
    is_note &= np.isnan([numbers(pa.array(band)) for band in bands]).all(axis=0) & ~is_repeat
    return rows[is_note | is_repeat], first[is_note].tolist()
