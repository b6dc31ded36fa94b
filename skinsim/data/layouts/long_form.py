"""A row for each wavelength of each spectrum."""

from itertools import pairwise

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.blocks import Block, held_block
from skinsim.data.cells import ID_NAMES, INDEX_NAMES, Cells, numbers, plain
from skinsim.data.grid import MAX_SHORTFALL_NM, is_usable
from skinsim.data.layouts.headings import NO_VALUES, STACKED, is_count, is_monotonic, names_wavelength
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
    has_one_value = sum(map(_names_values, table.names.values())) == 1

    def may_name_spectra(column: int) -> bool:
        if plain(table.names[column]) in ID_NAMES:
            return has_one_value or len(table.names) == 2 or column < table.column
        return has_one_value and not table.is_numeric(column)

    columns = [column for column in table.names if restarts or may_name_spectra(column)]
    return any(_labels_spectra(pd.factorize(table.text(at).to_pandas())[0], table.wavelengths) for at in columns)


def _names_values(name: str) -> bool:
    return kind_of(name) in READABLE and plain(name) not in ID_NAMES


def in_long_form(table: Upright, account: Account) -> list[Block]:
    """A block for each stretch of spectra that share their wavelengths."""
    codes = {column: pd.factorize(table.text(column).to_pandas())[0] for column in table.names}
    labels = [column for column in table.names if _is_label(table, column, codes[column])]
    if not labels and len(pd.unique(table.wavelengths)) < 0.7 * len(table.wavelengths):
        raise InputError(STACKED)
    value = _value_column(table, labels, account)
    labels = [column for column in labels if column != value]
    identifier = cells.id_column({column: table.names[column] for column in labels})
    rows, keys = np.flatnonzero(np.isfinite(table.wavelengths)), labels if identifier is None else [identifier]
    for cell in table.text(table.column).filter(np.isnan(table.wavelengths) & ~np.isnan(numbers(table.cells[value]))):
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


def _blocks(table: Upright, rows: Array, spectrum: Array, value: int, carried: dict[str, Cells]) -> list[Block]:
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
        blocks.append(held_block("long form", grids[which[start]], values, np.transpose(own_rows[start:stop]), theirs))
    return blocks
