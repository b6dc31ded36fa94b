"""A row for each spectrum. This is the layout that streams."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.account import Account
from skinsim.data.blocks import Block, Chunk
from skinsim.data.carried import ID_NAMES, carried_names, plain
from skinsim.data.cells import ROW_LENGTH, Cells, Row, Sheet, as_text, cell_at, merged, numbers, numbers_in, tally
from skinsim.data.layouts.headings import LOWEST_NM, Bands, bands_among, is_count, is_sweep, label, series_in
from skinsim.data.layouts.selecting import may_choose, unwanted_labels
from skinsim.data.quantities import check_settings, kind_of

LAYOUT = "spectra in rows"
_KEYWORD = r"^\s*([#>`\[*\x1a]|//|(?i:end)([ _]|$))|[:=]"


def in_rows(sheet: Sheet, top: int, account: Account) -> Block:
    """The spectra under the header in row `top`, which may have a second header above or below it."""
    header, start = sheet.head[top], top + 1
    above = sheet.head[top - 1] if top else []
    found = series_in(header)
    over = cell_at(above, first_band := min(bands.positions[0] for bands in found.values()))
    # A title starts in the corner, but the name of a group of bands stands over the first of them.
    if over and (kind_of(over) or (first_band > 0 and plain(above[0]) in ("", *ID_NAMES))):
        found = series_in(header, groups := merged(above, len(header))) or found
        if len(found) > 1:  # the groups that are carried are told apart by their names
            grouped = {at for bands in found.values() for at in bands.positions}
            header = [f"{groups[at]} {name}" if at in grouped else name for at, name in enumerate(header)]
        header = [name or cell_at(above, position) for position, name in enumerate(header)]
    bands = bands_among(found, account)
    for index, row in enumerate(sheet.head[:top]):
        values = numbers_in(row, bands.positions)
        if np.isfinite(values).mean() > 0.5 and len(set(values)) > 9 and not (is_count(values) or is_sweep(values)):
            raise InputError(f"row {index + 1} has numbers above the header in row {top + 1}. Move or remove it.")

    titles = [" ".join(row) for row in sheet.head[:top]]
    while start < len(sheet.head) and _is_second_header(row := sheet.head[start], header, bands.positions):
        titles.append(cell_at(row, bands.positions[0]))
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
    carried = carried_names({at: header[at] for at in others if header[at] or any(cell_at(row, at) for row in below)})
    least = _least_length(full, positions, width)
    filled = np.array([any(row[at] for row in full if at < len(row)) for at in positions])
    notes = _Notes(header, positions[filled] if filled.any() else positions, below, account)
    unwanted = {}
    for column, name in carried.items():
        if may_choose(name, (cell_at(row, column) for row in full)):  # finding every label takes a pass
            counts = sum((tally(table[0]) for table in sheet.read(start, [column], width)), Counter())
            unwanted[column] = pa.array(unwanted_labels(name, counts, account, "rows"), pa.string())

    def read(chosen: Array, carry: bool) -> Iterator[Chunk]:
        columns, wanted = positions[chosen].tolist(), carried if carry else {}
        tables = sheet.read(start, list(dict.fromkeys([*wanted, *columns, *unwanted, *notes.columns])), width)
        for table in notes.taken_from(tables) if sheet.may_hold_notes else tables:
            for column, labels in unwanted.items():
                table = table.filter(pc.invert(pc.is_in(as_text(table[str(column)]), labels)))
            if len(table):
                pieces = [table[str(column)] for column in columns]
                cells = {name: table[str(column)] for column, name in wanted.items()}
                yield Chunk(len(table), pieces, cells, _length_faults(table, least, width))

    first = numbers_in(full[0] if full else [], positions)
    return Block(LAYOUT, bands.wavelengths, list(carried.values()), read, first)


def _is_second_header(row: Row, header: Row, bands: Array) -> bool:
    """A row of units, or the row in which pandas names the index under two levels of headings."""
    cells = {cell_at(row, position) for position in bands} - {""}
    if not cells:
        return not any(row) or (len(row) > bands.min() > 0 and plain(row[0]) in ID_NAMES and not header[0])
    has_no_id = bands.min() > 0 and not re.search(r"\w", row[0])  # or dashes are a failed spectrum's
    units = r"[(\[].*|nm|percent|fraction|a\.?u\.?" + (r"|\W+" if has_no_id else "")
    return all(kind_of(cell) or re.fullmatch(units, cell, re.IGNORECASE) for cell in cells)


def _has_row_names(header: Row, full: list[Row], bands: Array) -> bool:
    """R writes no heading above its row names. Any other cell that the header lacks is refused."""
    if not full or not all(any(row[len(header) :]) for row in full):
        return False
    first, last = bands.min(), bands.max()
    corner, name, start, end, beyond = np.transpose(
        [numbers_in(row, [0, first, first + 1, last, last + 1]) for row in full]
    )
    runs_on, runs_in = (np.mean(np.abs(a - b) <= 0.25 * np.abs(b)) > 0.5 for a, b in ((beyond, end), (name, start)))
    is_name = np.isnan(name).all() or is_count(corner) or (runs_on and not runs_in)
    if is_name and all(len(row) == len(header) + 1 for row in full):
        return True
    raise InputError(
        f"the rows have {len(full[0])} cells, but the header has {len(header)}, so the bands could be the "
        "earlier cells or the later ones. Give every column a heading."
    )


def _least_length(full: list[Row], bands: Array, width: int) -> int:
    """A shorter row has lost a number, and nothing says which. Occasional remarks at its end may be left off."""
    for position in range(width - 1, bands.max(), -1):
        cells = [cell_at(row, position) for row in full]
        if cells and np.mean(list(map(bool, cells))) >= (0.5 if np.isfinite(numbers_in(cells)).any() else 0.75):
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


class _Notes:
    """Finds notes and repeats of the header among the rows, from their first cell and four bands."""

    def __init__(self, header: Row, bands: Array, below: list[Row], account: Account) -> None:
        first = min((next(at for at, cell in enumerate(row) if cell) for row in below), default=0)
        witnesses = [int(bands[min(at, len(bands) - 1)]) for at in (6, 12, 18, 24)]
        self.columns, self._account, self._counted = [first, *witnesses], account, 0
        self._headings = np.array([label(header[column])[0] for column in witnesses])
        self._ids = [row[first] for row in below if cell_at(row, witnesses[0])]

    def taken_from(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """The tables without those rows. Each note is counted once, however many passes there are."""
        notes: list[str] = []
        for table in tables:
            values = numbers(table[str(self.columns[1])])
            if len(rows := np.flatnonzero(~(values < LOWEST_NM) | (values == self._headings[0]))):
                first, *cells = (as_text(table[str(column)].take(rows)).fill_null("") for column in self.columns)
                is_note = np.isnan([numbers(column) for column in cells]).all(axis=0) & self._reads_so(
                    first, table, rows
                )
                is_header = self._is_header(cells)
                notes += first.filter(is_note & ~is_header).to_pylist()
                self._account.leave_out("lines without numbers", notes[self._counted :])
                self._counted = max(self._counted, len(notes))
                table = table.filter(~np.isin(np.arange(len(table)), rows[is_note | is_header]))
            yield table

    def _is_header(self, cells: list[Cells]) -> Array:
        """Which rows repeat the header. The header of another grid is refused."""
        codes = [column.combine_chunks().dictionary_encode() for column in cells]
        values = np.array([np.array([label(cell)[0] for cell in c.dictionary.to_pylist()])[c.indices] for c in codes])
        is_repeat = (values == self._headings[:, None]).all(axis=0)
        steps = np.abs(np.diff(values, axis=0))
        is_even = (
            (steps[0] > 0.3) & (steps[0] < 61) & (np.ptp(np.diff(values, axis=0), axis=0) < 0.02 * steps[0] + 0.11)
        )
        if (is_even & (values.min(axis=0) > LOWEST_NM) & ~is_repeat).any():
            raise InputError(
                "a second header, with other wavelengths, stands among the spectra. "
                "Save each export as a file of its own; a folder of them can be read."
            )
        return is_repeat

    def _reads_so(self, first: Cells, table: pa.Table, rows: Array) -> Array:
        """A spectrum that failed has no numbers either, but its id is like the others' and it has all its cells."""

        def matches(pattern: str, unlike_ids: bool = True) -> Array:
            is_usual = unlike_ids and any(re.search(pattern, text) for text in self._ids)
            return pc.match_substring_regex(first, pattern).to_numpy() & (not is_usual)

        is_lone_cell = table[ROW_LENGTH].to_numpy()[rows] == 1 if ROW_LENGTH in table.column_names else False
        is_trailing = rows - np.arange(len(rows)) == len(table) - len(rows)
        lone_text = is_lone_cell & matches(rf"{_KEYWORD}|\S \S", unlike_ids=False)
        return lone_text | matches(_KEYWORD) | (is_trailing & matches(r"\S+ +\S+ +\S"))
