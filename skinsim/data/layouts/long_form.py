"""A row for each wavelength of each spectrum."""

from itertools import groupby

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.account import Account
from skinsim.data.blocks import Block, held_block
from skinsim.data.carried import ID_NAMES, INDEX_NAMES, carried_names, id_column, plain
from skinsim.data.cells import Cells, numbers, refuse_past_held_limit, tally
from skinsim.data.grid import MAX_SHORTFALL_NM, is_usable
from skinsim.data.layouts.headings import STACKED, is_count, is_monotonic, names_wavelength
from skinsim.data.layouts.selecting import may_choose, unwanted_labels
from skinsim.data.layouts.upright import Upright
from skinsim.data.quantities import READABLE, check_settings, choose_one, kind_of


def is_long_form(table: Upright) -> bool:
    """Whether the wavelengths come round again, or a column names the spectrum that its rows belong to."""
    in_range = (table.wavelengths >= WAVELENGTHS[0]) & (table.wavelengths <= WAVELENGTHS[-1])
    if in_range.sum() > 1.4 * len(table.text(table.column).filter(in_range).unique()):
        return True
    if len(table.names) not in range(2, 100):
        return False
    restarts = not is_monotonic(table.wavelengths[in_range])
    has_one_value = sum(kind_of(name) in READABLE[:3] for name in table.names.values()) == 1

    def may_name_spectra(column: int) -> bool:
        if plain(table.names[column]) in ID_NAMES:
            return has_one_value or len(table.names) == 2 or column < table.column
        return has_one_value and not table.is_numeric(column)

    columns = [column for column in table.names if restarts or may_name_spectra(column)]
    return any(_labels_spectra(_codes(table, column), table.wavelengths) for column in columns)


def in_long_form(table: Upright, account: Account) -> list[Block]:
    """A block for each stretch of spectra that share their wavelengths."""
    codes = {column: _codes(table, column) for column in table.names}
    labels = [column for column in table.names if _is_label(table, column, codes[column])]
    if not labels and len(pd.unique(table.wavelengths)) < 0.7 * len(table.wavelengths):
        raise InputError(STACKED)
    value = _value_column(table, labels, account)
    labels = [column for column in labels if column != value]
    identifier = id_column({column: table.names[column] for column in labels})
    rows, keys = _rows_with_wavelengths(table, value), labels if identifier is None else [identifier]
    for column in (column for column in labels if column != identifier):
        if may_choose(table.names[column], (cells := table.text(column).take(rows))[:50].to_pylist()):
            unwanted = unwanted_labels(table.names[column], tally(cells), account, "rows")
            rows, keys = rows[~np.isin(cells.to_numpy(zero_copy_only=False), unwanted)], [*keys, column]

    spectrum = np.zeros_like(rows)  # the number of each row's spectrum, in order of appearance
    for key in keys:
        spectrum = pd.factorize(spectrum * len(codes[key]) + codes[key][rows])[0]
    first = rows[np.unique(spectrum, return_index=True)[1]]
    _refuse_conflicts(table, rows, spectrum, value, keys)
    constant = [at for at in table.names if at != value and (codes[at][rows] == codes[at][first][spectrum]).all()]
    account.leave_out("columns", (table.names[at] for at in labels if at not in constant))
    names = carried_names({at: table.names[at] for at in constant}, identifier)
    return _blocks(table, rows, spectrum, value, {name: table.cells[at].take(first) for at, name in names.items()})


def _codes(table: Upright, column: int) -> Array:
    return table.text(column).dictionary_encode().indices.to_numpy()


def _labels_spectra(codes: Array, wavelengths: Array) -> bool:
    """Whether nearly every row's value is found at both ends of the range, as an id's is and a reading's is not."""
    blue, red = np.zeros((2, codes.max() + 1), bool)
    blue[codes[wavelengths <= max(np.nanmin(wavelengths), WAVELENGTHS[0]) + MAX_SHORTFALL_NM]] = True
    red[codes[wavelengths >= min(np.nanmax(wavelengths), WAVELENGTHS[-1]) - MAX_SHORTFALL_NM]] = True
    return bool((blue & red)[codes][np.isfinite(wavelengths)].mean() > 0.6)


def _is_label(table: Upright, column: int, codes: Array) -> bool:
    """Whether the column says whose a row is, as an id or a parameter does, and is no reading."""
    name, nm = plain(table.names[column]), table.wavelengths
    if name in ("", *INDEX_NAMES):
        return _labels_spectra(codes, nm)
    if not table.is_numeric(column) or (name in ID_NAMES and name.endswith("id")):
        return True
    # In a large file rounded readings recur at both ends too, but only a label is as common in blue as in red.
    halves = ((nm > low) & (nm < low + 100) for low in (450, 550))
    blue, red = (np.bincount(codes[half], minlength=codes.max() + 1) / max(int(half.sum()), 1) for half in halves)
    return _labels_spectra(codes, nm) and bool(np.abs(blue - red).sum() <= 0.2)


def _value_column(table: Upright, labels: list[int], account: Account) -> int:
    numeric = [at for at in table.names if table.is_numeric(at) and not is_count(numbers(table.cells[at]))]
    if not numeric:
        raise InputError("there are wavelengths but no reflectances. Add a column named reflectance.")
    named = [at for at in numeric if kind_of(table.names[at]) in READABLE[:3]]
    columns = [at for at in numeric if at not in labels] or named or numeric[-1:]  # or all are flat
    names = [table.names[at] or f"column {at + 1}" for at in columns]
    (name,) = choose_one(names, account, "columns")
    if names.count(name) > 1:
        raise InputError(f"two columns of numbers are named {name!r}. Rename one.")
    check_settings(map(" ".join, table.above), name, account)
    account.notes.append(f"column {name!r}")
    account.leave_out("columns", (other for other in names if other != name))
    return columns[names.index(name)]


def _rows_with_wavelengths(table: Upright, value: int) -> Array:
    """Rows of units, repeated headers and logs are left out, but a reading must have its wavelength."""
    has_wavelength = np.isfinite(table.wavelengths)
    if (lost := ~has_wavelength & np.isfinite(numbers(table.cells[value]))).any():
        cell = table.text(table.column)[int(lost.argmax())].as_py()
        if not names_wavelength(cell):
            raise InputError(f"column {table.column + 1} holds {cell!r}, not a wavelength. Correct or remove its row.")
    return np.flatnonzero(has_wavelength)


def _refuse_conflicts(table: Upright, rows: Array, spectrum: Array, value: int, keys: list[int]) -> None:
    band, grid = pd.factorize(table.wavelengths[rows])
    cell = pd.factorize(spectrum * len(grid) + band)[0]
    if cell.max() + 1 == len(rows):
        return
    values, last = numbers(table.cells[value])[rows], np.zeros(len(rows), int)
    last[cell] = np.arange(len(rows))
    if (conflict := ~np.isclose(values, values[last[cell]], equal_nan=True)).any():
        row = int(rows[conflict.argmax()])
        name = " ".join(table.text(key)[row].as_py() for key in keys)
        raise InputError(
            f"spectrum {name!r} has two different values at {table.wavelengths[row]:g} nm. "
            "Give each spectrum its own id, in a column named id."
        )


def _blocks(table: Upright, rows: Array, spectrum: Array, value: int, carried: dict[str, Cells]) -> list[Block]:
    """A spectrum whose own wavelengths cannot be used goes on the commonest grid, where it has gaps."""
    order = np.lexsort((table.wavelengths[rows], spectrum))
    rows, spectrum = rows[order], spectrum[order]
    is_new = np.concatenate([[True], (np.diff(spectrum) > 0) | (np.diff(table.wavelengths[rows]) > 0)])
    own_rows = np.split(rows[is_new], np.flatnonzero(np.diff(spectrum[is_new])) + 1)
    which, grids = pd.factorize(np.array([table.wavelengths[own].tobytes() for own in own_rows], object))
    usable = np.array([is_usable(np.frombuffer(grid)) for grid in grids])
    commonest = (np.bincount(which) + len(which) * usable).argmax()
    # One that only lacks its first rows has gaps too, and is no camera that starts late.
    usual = np.frombuffer(grids[commonest])
    usable &= [grid[0] <= max(usual[0], WAVELENGTHS[0]) or grid[0] not in usual for grid in map(np.frombuffer, grids)]
    values = table.cells[value].combine_chunks()

    def places(grid: Array, member: int) -> Array:
        own = own_rows[member]
        if usable[which[member]] or which[member] == commonest:
            return own
        found = pd.Index(table.wavelengths[own]).get_indexer(grid)
        return np.where(found < 0, -1, own[found])

    blocks, count = [], 0
    for number, group in groupby(range(len(which)), lambda at: which[at] if usable[which[at]] else commonest):
        members, grid = list(group), np.frombuffer(grids[number])
        refuse_past_held_limit(count := count + len(members) * len(grid))
        cells = np.transpose([places(grid, member) for member in members])
        theirs = {name: column[members[0] : members[-1] + 1] for name, column in carried.items()}
        blocks.append(held_block("long form", grid, values, cells, theirs))
    return blocks
