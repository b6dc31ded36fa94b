"""Tables whose wavelengths run down a column: with a column for each spectrum, or in long form."""

import re
from bisect import bisect
from itertools import groupby, pairwise
from statistics import median_high

import numpy as np
import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.cells import ID_NAMES, INDEX_NAMES, Block, Row, cell_at, end_to_end, id_column, numbers, plain
from skinsim.data.grid import covers, is_usable
from skinsim.data.layouts import headings
from skinsim.data.layouts.headings import Bands, in_nm, is_monotonic, is_sweep, names_wavelength
from skinsim.data.layouts.selecting import by_ending, may_choose, unwanted_labels
from skinsim.data.quantities import READABLE, asked_for, check_settings, choose, choose_one, is_certain, kind_of

LAYOUT = "spectra in columns"
NO_VALUES = "there are wavelengths but no reflectances. Export the spectra again."
_REMARKS = ("remark", "remarks", "comment", "comments", "note", "notes", "unit", "units")


class Upright:
    """`cells` are the rows below the header, and `names` the headings of the other columns that have content."""

    def __init__(self, sheet: cells.Sheet, place: headings.Place) -> None:
        self.above, self.column = sheet.head[: place.header if place.header >= 0 else place.start], place.column
        header = sheet.head[place.header] if place.header >= 0 else []
        typical = median_high([len(row) for row in sheet.head[place.start :] if any(row)][:5])
        # A header typed by hand may be parted unlike its rows. A unit in brackets stays with its name.
        if len(header) != typical == len(words := re.split(r"[\s,;]+(?![\s(\[])", " ".join(header).strip())):
            header = words if place.column == 0 else header
        self.width, is_named = len(header), names_wavelength(cell_at(header, place.column))
        if not is_named or sum(map(bool, header)) == 1:
            if header and not is_named and len(header) < typical:  # R heads no row names; fewer names fit no columns
                header = ["", *header] if len(header) == typical - 1 else [""]
            self.width = max(len(header), typical)
        self.header = header + [""] * (self.width - len(header))
        self.cells, lengths = sheet.held(place.header + 1 if header else place.start, self.width)
        firsts = cells.numbers_in(sheet.head[place.start], range(self.width))
        self.indexes = [at for at, first in enumerate(firsts) if self._numbers_rows(at, first)]
        filled = (at for at, column in enumerate(self.cells.columns) if column.null_count < len(column))
        self.names = {at: self.header[at] for at in filled if at not in (place.column, *self.indexes)}

        values = numbers(self.cells[place.column]).copy()  # NaN in the rows that hold something else
        if len(rows := np.flatnonzero(np.isnan(values))):
            codes = self.text(place.column).take(rows).dictionary_encode()
            values[rows] = np.array([headings.label(cell)[0] for cell in codes.dictionary.to_pylist()])[codes.indices]
        self.wavelengths = in_nm(values, is_named)
        self.scale = 1 if self.wavelengths is values else 1000
        # A table of spectra in rows may lie above this one, or below it, where it shows as long lines of one length.
        has_rows_below = ((np.diff(lengths) == 0) & (lengths[1:] > max(self.width, 26))).any()
        if has_rows_below or any(len(row) > 26 and is_sweep(cells.numbers_in(row)) for row in self.above[:-1]):
            raise InputError(headings.STACKED)
        self._refuse_ragged_rows(np.where((self.wavelengths > 390) & (self.wavelengths < 710), lengths, self.width))

    def blocks(self, account: Account) -> list[Block]:
        if not self.names:
            raise InputError(NO_VALUES)
        account.notes += ["wavelengths in micrometres"] * (self.scale > 1)
        account.notes += [f"column {column + 1} only numbers the rows" for column in self.indexes]
        return _in_long_form(self, account) if _is_long_form(self) else _in_columns(self, account)

    def text(self, column: int) -> pa.Array:
        return cells.as_text(self.cells[column]).combine_chunks()

    def is_numeric(self, column: int) -> bool:
        return bool(np.isfinite(numbers(self.cells[column][:2000])).any())

    def _numbers_rows(self, column: int, first: float) -> bool:
        """Whether the column counts. An unnamed index of pandas or R may also have been filtered or sorted."""
        if first % 1 != 0 or column == self.column or (column > self.column and first > 1):
            return False
        known = (values := numbers(self.cells[column]))[np.isfinite(values)]
        is_index = column < self.column and plain(self.header[column]) in ("", *INDEX_NAMES) and not any(known % 1)
        return len(known) > 10 and ((np.diff(known) == 1).all() or (is_index and len(set(known)) == len(known)))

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


def _in_columns(table: Upright, account: Account) -> list[Block]:
    """A block for each stretch of columns that share their wavelengths."""
    grids, columns = _grids_and_candidates(table, account)
    levels, attributes = _headings(table, columns)
    chosen = chosen_columns(levels, columns, account)
    for name, row in attributes:
        unwanted = unwanted_labels(name, (row[at] for at in chosen), account, "columns")
        chosen = [at for at in chosen if row[at] not in unwanted]
    heading = max((level[chosen[0]] for level in levels), key=is_certain)
    log = table.text(table.column).filter(np.isnan(table.wavelengths)).to_pylist()
    check_settings([*table.above, *([line] for line in log if ":" in line)], heading, account)
    account.notes += [f"column {heading!r}"] * (len(chosen) == 1 and bool(heading))

    # A heading that only names the quantity, such as %R, is no part of an id.
    differing = [level for level in levels if len({level[at] for at in chosen}) > 1]
    naming = [row for row in levels if row in differing or (plain(row[chosen[0]]) and not kind_of(row[chosen[0]]))]
    ids = [" ".join(filter(None, (level[at] for level in naming))) for at in range(table.width)]
    names, rows = dict(enumerate(name for name, _ in attributes)), [row for _, row in attributes]
    if any(ids[at] for at in chosen) and (len({ids[at] for at in chosen}) == len(chosen) or id_column(names) is None):
        names, rows = {-1: "id"} | names, [*rows, ids]
    names, order = cells.carried_names(names, id_column(names)), sorted(grids)
    owner = {at: order[max(bisect(order, at) - 1, 0)] for at in chosen}  # the nearest wavelengths to the left
    blocks = []
    for _, group in groupby(chosen, lambda at: grids[owner[at]].tobytes()):
        members = list(group)
        bands = _bands(table, owner[members[0]], grids[owner[members[0]]], account)
        places = bands.positions[:, None] + np.arange(len(members)) * len(table.cells)
        carried = {name: pa.array([rows[row][at] for at in members]) for row, name in names.items()}
        values = end_to_end([table.cells[at] for at in members])
        blocks.append(cells.held_block(LAYOUT, bands.wavelengths, values, places, carried))
    return blocks


def chosen_columns(levels: list[Row], columns: list[int], account: Account) -> list[int]:
    """The columns to judge, by their rows of headings. If one row says "reflectance", the others name samples."""
    sure = [level for level in levels if any(is_certain(level[at], "reflectance", "diffuse") for at in columns)]
    chosen = columns
    for level in levels:
        if not sure or level is sure[-1] or asked_for(level, account):
            names = choose((level[at] for at in chosen), account, "columns", may_be_samples=True)
            kept = set(names if all(map(kind_of, names)) else by_ending(names, account, "columns"))
            account.leave_out("columns", (level[at] for at in chosen if level[at] not in kept))
            chosen = [at for at in chosen if level[at] in kept]
    return chosen


def _grids_and_candidates(table: Upright, account: Account) -> tuple[dict[int, Array], list[int]]:
    """The columns of wavelengths with their values, and the columns that may be spectra."""
    grids, candidates = {table.column: table.wavelengths}, []
    columns = sorted({*table.names, *range(table.column + 1, table.width)} - set(table.indexes))
    matrix = numbers(end_to_end([table.cells[column] for column in columns])).reshape(len(columns), -1)
    for column, values in zip(columns, matrix, strict=True):
        name, nm = table.header[column], in_nm(values) if table.scale > 1 else values
        known, is_named = nm[np.isfinite(nm)], names_wavelength(name.rstrip("0123456789"))
        is_plausible = len(known) > 2 and headings.is_plausible(known).mean() > 0.5
        if is_plausible and (is_named or (is_monotonic(known) and is_sweep(known))):
            grids[column] = nm
        # A sample that failed has a heading and no values; it must still get its verdict.
        elif np.isfinite(values).any() or (plain(name) not in ("", *_REMARKS) and not names_wavelength(name)):
            candidates.append(column)
    if not candidates:
        raise InputError(NO_VALUES)
    return grids, candidates


def _headings(table: Upright, columns: list[int]) -> tuple[list[Row], list[tuple[str, Row]]]:
    """The rows of headings from top to bottom, and the rows such as `subject` that describe each spectrum."""
    levels, attributes = [table.header], []
    for row in reversed(table.above[-2:]):
        corner = cell_at(row, table.column)
        is_unclear = len({tuple(level[at] for level in levels) for at in columns}) < len(columns)
        is_labelled = plain(corner) in ("", *ID_NAMES) or names_wavelength(corner)
        if not any(row[table.column + 1 :]) or not (is_labelled or is_unclear):
            break
        skipped = (table.column + 1) * is_labelled  # otherwise the first name stands over the wavelengths
        levels.insert(0, cells.merged([""] * skipped + row[skipped:], table.width))
    others = np.flatnonzero(np.isnan(table.wavelengths))
    for index, name in zip(others, table.text(table.column).take(others).to_pylist(), strict=True):
        is_heading = plain(name) in ("", "unit", "units") or names_wavelength(name)
        is_log = len(name) > 40 or re.search(r"[:=]\s*\S|^[#>\[]", name)
        if index == others.searchsorted(index) if is_heading else not is_log:  # headings precede the bands
            (row,) = cells.head_of([[column[int(index)].as_py() for column in table.cells.columns]])
            if any(row[at] for at in columns):
                levels.append(row) if is_heading else attributes.append((name, row))
    return levels, attributes


def _bands(table: Upright, column: int, values: Array, account: Account) -> Bands:
    rows = np.flatnonzero(np.isfinite(numbers(table.cells[column])))
    if is_monotonic(values[rows]) and covers(values[rows]):  # as `series_in` would find, but faster
        return Bands(rows, values[rows])
    if found := headings.series_in(table.text(column).to_pylist()):
        return headings.bands_among(found, account)
    raise InputError(f"column {column + 1} holds too few wavelengths in nm. Export the whole range, 400-700 nm.")


def _is_long_form(table: Upright) -> bool:
    """Whether the wavelengths come round again, or a column names the spectrum that its rows belong to."""
    in_range = (table.wavelengths >= WAVELENGTHS[0]) & (table.wavelengths <= WAVELENGTHS[-1])
    if in_range.sum() > 1.4 * len(table.text(table.column).filter(in_range).unique()):
        return True
    if len(table.names) not in range(2, 100):
        return False
    restarts = not is_monotonic(table.wavelengths[in_range])
    has_one_value = sum(map(_names_values, table.names.values())) == 1

    def may_name_spectra(column: int) -> bool:
        if plain(table.names[column]) in ID_NAMES:
            return has_one_value or len(table.names) == 2 or column < table.column
        return has_one_value and not table.is_numeric(column)

    columns = [column for column in table.names if restarts or may_name_spectra(column)]
    return any(_labels_spectra(pd.factorize(table.text(at).to_pandas())[0], table.wavelengths) for at in columns)


def _names_values(name: str) -> bool:
    return kind_of(name) in READABLE and plain(name) not in ID_NAMES


def _in_long_form(table: Upright, account: Account) -> list[Block]:
    """A block for each stretch of spectra that share their wavelengths."""
    codes, nm = {at: pd.factorize(table.text(at).to_pandas())[0] for at in table.names}, table.wavelengths
    headed = {at: plain(name) for at, name in table.names.items() if plain(name) not in ("", *INDEX_NAMES)}
    sure = [at for at, name in headed.items() if not table.is_numeric(at) or (name in ID_NAMES and name.endswith("id"))]
    labels = [at for at in codes if at in sure or _labels_spectra(codes[at], nm)]
    if not labels and len(pd.unique(nm)) < 0.7 * len(nm):
        raise InputError(headings.STACKED)
    value = _value_column(table, labels, account)
    labels = [column for column in labels if column != value]
    identifier = id_column({column: table.names[column] for column in labels})
    rows, keys = np.flatnonzero(np.isfinite(nm)), labels if identifier is None else [identifier]
    for cell in table.text(table.column).filter(np.isnan(nm) & ~np.isnan(numbers(table.cells[value]))):
        if not names_wavelength(str(cell)):  # units, repeated headers and logs have no reading
            raise InputError(f"column {table.column + 1} holds {str(cell)!r}, not a wavelength. Correct that row.")
    for column in (column for column in labels if column != identifier):
        if may_choose(table.names[column], (text := table.text(column).take(rows))[:50].to_pylist()):
            unwanted = unwanted_labels(table.names[column], text.to_pylist(), account, "rows")
            rows, keys = rows[~np.isin(text.to_numpy(zero_copy_only=False), unwanted)], [*keys, column]

    spectrum = np.zeros_like(rows)  # the number of each row's spectrum, in order of appearance
    for key in keys:
        spectrum = pd.factorize(spectrum * len(codes[key]) + codes[key][rows])[0]
    first = rows[np.unique(spectrum, return_index=True)[1]]
    constant = [at for at in table.names if at != value and (codes[at][rows] == codes[at][first][spectrum]).all()]
    account.leave_out("columns", (table.names[at] for at in labels if at not in constant))
    names = cells.carried_names({at: table.names[at] for at in constant}, identifier)
    return _blocks(table, rows, spectrum, value, {name: table.cells[at].take(first) for at, name in names.items()})


def _labels_spectra(codes: Array, nm: Array) -> bool:
    """Whether each value is as common in the blue as in the red, as an id or a parameter is and a reading is not."""
    halves = ((nm > low) & (nm < low + 100) for low in (450, 550))
    blue, red = (np.bincount(codes[half], minlength=codes.max() + 1) / max(int(half.sum()), 1) for half in halves)
    return bool(np.abs(blue - red).sum() <= 0.2)


def _value_column(table: Upright, labels: list[int], account: Account) -> int:
    if not (numeric := list(filter(table.is_numeric, table.names))):
        raise InputError(NO_VALUES)
    named = [at for at in numeric if _names_values(table.names[at])]
    columns = [at for at in numeric if at not in labels] or named or numeric[-1:]  # or all are flat
    names = [table.names[at] or f"column {at + 1}" for at in columns]
    (name,) = choose_one(names, account, "columns")
    if names.count(name) > 1:
        raise InputError(f"two columns of numbers are named {name!r}. Rename one.")
    check_settings(table.above, name, account)
    account.notes.append(f"column {name!r}")
    account.leave_out("columns", (other for other in names if other != name))
    return columns[names.index(name)]


def _blocks(table: Upright, rows: Array, spectrum: Array, value: int, carried: dict[str, cells.Cells]) -> list[Block]:
    """A spectrum that lacks rows of the commonest grid, or whose own cannot be used, goes on that one with gaps."""
    order = np.lexsort((table.wavelengths[rows], spectrum))
    rows, spectrum, values = rows[order], spectrum[order], table.cells[value].combine_chunks()
    again = np.flatnonzero((np.diff(spectrum) == 0) & (np.diff(table.wavelengths[rows]) == 0)) + 1
    same = np.isclose(numbers(values.take(rows[again])), numbers(values.take(rows[again - 1])), equal_nan=True)
    if not same.all():
        at = again[same.argmin()]
        name = str(carried["id"][spectrum[at]]) if "id" in carried else int(spectrum[at]) + 1
        nm = table.wavelengths[rows[at]]
        raise InputError(f"spectrum {name!r} has two different values at {nm:g} nm. Give each spectrum its own id.")
    own_rows = np.split(np.delete(rows, again), np.flatnonzero(np.diff(np.delete(spectrum, again))) + 1)
    which, packed = pd.factorize(np.array([table.wavelengths[own].tobytes() for own in own_rows], object))
    grids = [np.frombuffer(grid) for grid in packed]
    usable = np.array([is_usable(grid) for grid in grids])
    usual = (np.bincount(which) + len(which) * usable).argmax()
    usable &= [grid[0] <= max(grids[usual][0], WAVELENGTHS[0]) or grid[0] not in grids[usual] for grid in grids]
    for member in np.flatnonzero(~usable[which] & (which != usual)):
        found = pd.Index(table.wavelengths[own_rows[member]]).get_indexer(grids[usual])
        own_rows[member], which[member] = np.where(found < 0, -1, own_rows[member][found]), usual
        cells.refuse_past_held_limit(int(member + 1) * len(found))

    blocks = []
    for start, stop in pairwise(np.flatnonzero(np.diff(which, prepend=-1, append=-1))):
        theirs = {name: column[start:stop] for name, column in carried.items()}
        places = np.transpose(own_rows[start:stop])
        blocks.append(cells.held_block("long form", grids[which[start]], values, places, theirs))
    return blocks
