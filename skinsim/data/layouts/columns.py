"""A column for each spectrum, after one column of wavelengths or each after its own."""

import re
from bisect import bisect
from itertools import groupby

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.blocks import Block, held_block
from skinsim.data.cells import ID_NAMES, Row, cell_at, end_to_end, id_column, merged, numbers, plain
from skinsim.data.grid import covers
from skinsim.data.layouts import headings
from skinsim.data.layouts.headings import Bands, is_count, is_monotonic, is_plausible, names_wavelength
from skinsim.data.layouts.selecting import by_ending, unwanted_labels
from skinsim.data.layouts.upright import Upright
from skinsim.data.quantities import asked_for, check_settings, choose, is_certain, kind_of

LAYOUT = "spectra in columns"
_REMARKS = ("remark", "remarks", "comment", "comments", "note", "notes", "unit", "units")


def in_columns(table: Upright, account: Account) -> list[Block]:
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
        blocks.append(held_block(LAYOUT, bands.wavelengths, values, places, carried))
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
    matrix = numbers(end_to_end([table.cells[column] for column in table.names])).reshape(len(table.names), -1)
    are_large = (matrix * table.scale > headings.LOWEST_NM).any(axis=1)
    have_bands = np.isfinite(matrix + table.wavelengths).any(axis=1)
    for (column, name), values, is_large, has_bands in zip(
        table.names.items(), matrix, are_large, have_bands, strict=True
    ):
        known = values[np.isfinite(values)]
        if len(known) > 10 and (is_count(known) or (column < table.column and (np.diff(known) == 1).all())):
            account.notes.append(f"column {column + 1} only numbers the rows")
        elif is_large and _is_grid(nm := headings.in_nm(values) if table.scale > 1 else values, name):
            grids[column] = nm
        elif has_bands or (name and plain(name) not in _REMARKS):
            candidates.append(column)
    # A sample that failed has a heading and no values; it must still get its verdict.
    empty = ((at, table.header[at]) for at in range(table.column + 1, table.width) if at not in table.names)
    candidates += [at for at, name in empty if plain(name) not in ("", *_REMARKS) and not names_wavelength(name)]
    if not candidates:
        raise InputError(headings.NO_VALUES)
    return grids, sorted(candidates)


def _is_grid(values: Array, name: str) -> bool:
    known = values[np.isfinite(values)]
    if len(known) < 3 or is_plausible(known).mean() < 0.5:
        return False
    return names_wavelength(re.sub(r"[\W_]*\d+$", "", name)) or (is_monotonic(known) and headings.is_sweep(known))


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
        levels.insert(0, merged([""] * skipped + row[skipped:], table.width))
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
