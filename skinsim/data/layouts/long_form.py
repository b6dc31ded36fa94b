"""A row for each wavelength of each spectrum."""

from itertools import groupby

import numpy as np
import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.blocks import Block, Hints, held_block, refuse_past_held_limit
from skinsim.data.carried import ID_NAMES, INDEX_NAMES, carried_names, id_column, plain
from skinsim.data.cells import Cells, numbers
from skinsim.data.grid import MAX_SHORTFALL_NM, grid_of
from skinsim.data.layouts.headings import STACKED, is_count, is_monotonic, names_wavelength
from skinsim.data.layouts.selecting import names_quantities, unwanted_labels
from skinsim.data.layouts.upright import Upright
from skinsim.data.quantities import Kind, check_stated_quantity, kind_of, listed, the_reflectance

LAYOUT = "long form"


def is_long_form(table: Upright) -> bool:
    """Whether the wavelengths come round again, or a column names the spectrum that its rows belong to."""
    in_range = (table.wavelengths >= WAVELENGTHS[0]) & (table.wavelengths <= WAVELENGTHS[-1])
    labels = table.text(table.column).filter(in_range)
    if len(labels) > 1.4 * len(labels.unique()):
        return True
    if len(table.names) not in range(2, 100):
        return False
    named = [name for name in table.names.values() if kind_of(name) in (Kind.REFLECTANCE, Kind.LIKELY)]
    restarts = not is_monotonic(table.wavelengths[in_range])

    def may_name_spectra(column: int) -> bool:
        if plain(table.names[column]) in ID_NAMES:
            return len(named) == 1 or len(table.names) == 2 or column < table.column
        return len(named) == 1 and not _is_numeric(table, column)

    columns = [column for column in table.names if restarts or may_name_spectra(column)]
    return any(_labels_spectra(_codes(table, column), table.wavelengths) for column in columns)


def in_long_form(table: Upright, hints: Hints) -> list[Block]:
    """A block for each stretch of spectra that share their wavelengths."""
    codes = {column: _codes(table, column) for column in table.names}
    labels = [column for column in table.names if _is_label(table, column, codes[column])]
    if not labels and len(pd.unique(table.wavelengths)) < 0.7 * len(table.wavelengths):
        raise InputError(STACKED)
    value, notes = _value_column(table, labels, hints)
    rows = _rows_with_wavelengths(table, value)
    for column in labels:
        if unwanted := _other_quantities(table, column, hints):
            rows = rows[~np.isin(table.text(column).take(rows).to_numpy(zero_copy_only=False), unwanted)]
            notes.append(f"left out: rows labelled {listed(unwanted)}")

    identifier = id_column({column: table.names[column] for column in labels})
    keys = labels if identifier is None else [identifier]
    spectrum = np.zeros_like(rows)  # the number of each row's spectrum, in order of appearance
    for key in keys:
        spectrum = pd.factorize(spectrum * len(codes[key]) + codes[key][rows])[0]
    first = np.unique(spectrum, return_index=True)[1]
    _refuse_conflicts(table, rows, spectrum, value, keys)

    def is_constant(column: int) -> bool:
        return np.array_equal(codes[column][rows], codes[column][rows[first]][spectrum])

    names = carried_names({at: name for at, name in table.names.items() if at != value and is_constant(at)}, identifier)
    carried = {name: table.cells[column].take(rows[first]) for column, name in names.items()}
    blocks = _blocks(table, rows, spectrum, value, carried)
    blocks[0].notes += notes
    return blocks


def _other_quantities(table: Upright, column: int, hints: Hints) -> list[str]:
    """The column's labels, such as SCE or SD, that mark rows as something else."""
    cells = table.text(column)
    if not names_quantities([*cells[:100].to_pylist(), *cells.unique()[:10].to_pylist()]):
        return []
    distinct = [text for text in cells.unique().to_pylist() if text != table.names[column]]
    return unwanted_labels(distinct, table.names[column], hints.absorbance)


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
    name = table.names[column]
    if plain(name) in INDEX_NAMES or not name:
        return _labels_spectra(codes, table.wavelengths)
    if not _is_numeric(table, column) or (plain(name) in ID_NAMES and plain(name).endswith("id")):
        return True
    return _labels_spectra(codes, table.wavelengths) and _is_spread_evenly(codes, table.wavelengths)


def _is_spread_evenly(codes: Array, wavelengths: Array) -> bool:
    """In a large file rounded readings recur at both ends too, but only a label is as common in blue as in red."""
    halves = ((wavelengths > low) & (wavelengths < low + 100) for low in (450, 550))
    blue, red = (np.bincount(codes[half], minlength=codes.max() + 1) / max(int(half.sum()), 1) for half in halves)
    return bool(np.abs(blue - red).sum() <= 0.2)


def _is_numeric(table: Upright, column: int) -> bool:
    return bool(np.isfinite(numbers(table.cells[column][:2000])).any())


def _value_column(table: Upright, labels: list[int], hints: Hints) -> tuple[int, list[str]]:
    numeric = [column for column in table.names if _is_numeric(table, column)]
    numeric = [column for column in numeric if not is_count(numbers(table.cells[column]))]
    if not numeric:
        raise InputError("there are wavelengths but no reflectances. Add a column named reflectance.")
    named = [column for column in numeric if kind_of(table.names[column]) in (Kind.REFLECTANCE, Kind.LIKELY)]
    columns = [column for column in numeric if column not in labels] or named or numeric[-1:]  # or all are flat
    names = [table.names[column] or f"column {column + 1}" for column in columns]
    chosen = the_reflectance(names, hints.absorbance, "columns")
    check_stated_quantity(map(" ".join, table.above), names[chosen], hints.absorbance)
    notes = [f"column {names[chosen]!r}"]
    if others := names[:chosen] + names[chosen + 1 :]:
        notes.append(f"left out: {listed(others)}")
    if columns[chosen] in labels:
        labels.remove(columns[chosen])
    return columns[chosen], notes


def _rows_with_wavelengths(table: Upright, value: int) -> Array:
    """Rows of units, repeated headers and logs are left out, but a reading must have its wavelength."""
    has_wavelength = np.isfinite(table.wavelengths)
    if (lost := ~has_wavelength & np.isfinite(numbers(table.cells[value]))).any():
        cell = table.text(table.column)[int(lost.argmax())].as_py()
        if not names_wavelength(cell):
            raise InputError(
                f"column {table.column + 1} holds {cell!r}, not a wavelength in nm. Correct or remove its row."
            )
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
    usable = np.array([_is_usable(np.frombuffer(grid)) for grid in grids])
    commonest = (np.bincount(which) + len(which) * usable).argmax()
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
        blocks.append(held_block(LAYOUT, grid, values, cells, theirs))
    return blocks


def _is_usable(wavelengths: Array) -> bool:
    try:
        grid_of(wavelengths)
    except InputError:
        return False
    return True
