"""A column for each spectrum, after one column of wavelengths or each after its own."""

import re
from bisect import bisect
from itertools import groupby

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.blocks import Block, Hints, held_block
from skinsim.data.carried import ID_NAMES, carried_names, id_column, plain
from skinsim.data.cells import as_text, cell_at, number_in, numbers
from skinsim.data.grid import covers
from skinsim.data.layouts.headings import (
    Bands,
    bands_among,
    is_count,
    is_monotonic,
    is_plausible,
    is_sweep,
    names_wavelength,
    series_in,
)
from skinsim.data.layouts.upright import Upright, end_to_end
from skinsim.data.quantities import (
    CALIBRATION,
    check_stated_quantity,
    is_only_quantity,
    listed,
    reflectance_among,
    says,
    words_of,
)

LAYOUT = "spectra in columns"


def in_columns(table: Upright, hints: Hints) -> list[Block]:
    """A block for each stretch of columns that share their wavelengths."""
    grids, candidates = _grids_and_candidates(table)
    headings = _headings(table, candidates)
    names = {column: " ".join(parts) for column, parts in headings.items()}
    chosen = _spectra(table, names, hints)
    check_stated_quantity(map(" ".join, table.above), names[chosen[0]], hints.absorbance)
    grid_columns = sorted(grids)

    def grid_column(column: int) -> int:
        """The nearest column of wavelengths to the left."""
        return grid_columns[max(bisect(grid_columns, column) - 1, 0)]

    blocks = []
    for _, group in groupby(chosen, lambda column: grids[grid_column(column)].tobytes()):
        ids = {column: _id(headings[column]) for column in group}
        blocks.append(_block(table, grid_column(min(ids)), ids, hints))
    if len(chosen) == 1 and names[chosen[0]]:
        blocks[0].notes.append(f"column {names[chosen[0]]!r}")
    if left_out := sorted(names.keys() - chosen):
        blocks[0].notes.append(f"left out: {listed(names[column] for column in left_out)}")
    return blocks


def _grids_and_candidates(table: Upright) -> tuple[dict[int, Array], list[int]]:
    """The columns of wavelengths with their values, and the columns that may be spectra."""
    grids, candidates = {table.column: table.wavelengths}, []
    is_band = np.isfinite(table.wavelengths)
    matrix = numbers(end_to_end([table.cells[column] for column in table.names])).reshape(len(table.names), -1)
    for (column, name), values in zip(table.names.items(), matrix, strict=True):
        known = values[np.isfinite(values)]
        is_numbering = is_count(known) and len(known) > 10  # of pixels, or the index that pandas writes
        if is_numbering or (not len(known) and says(name, "remarks?|comments?|notes?|units?")):
            continue
        if len(known) > 2 and known.max() > 100 and _is_grid(known, name):
            grids[column] = values
        elif name or (column > table.column and np.isfinite(values[is_band]).any()):
            candidates.append(column)
    # A sample that failed has a heading and no values; it must still get its verdict.
    is_spacer = [not name or names_wavelength(name) for name in table.header]
    candidates += [at for at in range(table.column + 1, table.width) if at not in table.names and not is_spacer[at]]
    if not candidates:
        raise InputError("there are wavelengths but no reflectances. Add a column for each spectrum.")
    return grids, sorted(candidates)


def _is_grid(values: Array, name: str) -> bool:
    if is_plausible(values).mean() < 0.5:
        return False
    return names_wavelength(re.sub(r"[\W_]*\d+$", "", name)) or (is_monotonic(values) and is_sweep(values))


def _headings(table: Upright, columns: list[int]) -> dict[int, list[str]]:
    """Each column's heading in parts: any from the rows above, its own, and any from a row of units."""
    parts = {column: [table.header[column]] for column in columns}
    for row in reversed(table.above[-2:]):
        corner = cell_at(row, table.column)
        is_unclear = len({tuple(part) for part in parts.values()}) < len(parts)
        is_labelled = not corner or plain(corner) in ID_NAMES or names_wavelength(corner)
        if not any(row[table.column + 1 :]) or not (is_labelled or is_unclear):
            break
        merged = "" if is_labelled else corner  # the first name may stand over the wavelengths
        for position in range(table.column + 1, table.width):
            merged = cell_at(row, position) or merged  # a merged cell is written once, at its left
            if position in parts:
                parts[position].insert(0, merged)
    first_band = int(np.argmax(np.isfinite(table.wavelengths)))
    for cells in table.cells[:first_band].to_pylist():
        row = [str(cell or "").strip() for cell in cells.values()]
        if _is_second_header(row[table.column]):
            for column in columns:
                parts[column].append(row[column])
    return {column: [part for part in found if part] for column, found in parts.items()}


def _is_second_header(corner: str) -> bool:
    return not corner or names_wavelength(corner) or plain(corner) in ("unit", "units", "quantity", "type", "mode")


def _id(heading: list[str]) -> str:
    return " ".join([part for part in heading if not is_only_quantity(part)] or heading[:1])


def _spectra(table: Upright, names: dict[int, str], hints: Hints) -> list[int]:
    """The columns that hold reflectance. Dark and white may be skin tones, so their values have a say."""
    columns = list(names)
    chosen = [columns[at] for at in reflectance_among(list(names.values()), hints.absorbance)]
    suspects = [column for column in chosen if re.fullmatch(CALIBRATION, words_of(names[column]))]
    if not suspects:
        return chosen
    is_pair = len(suspects) > 1 and any(words_of(names[column]) == "dark" for column in suspects)
    probes = [np.nanargmin(np.abs(table.wavelengths - nm)) for nm in (450, 670)]

    def is_calibration(column: int) -> bool:
        blue, red = numbers(table.cells[column])[probes]
        is_like_skin = red > 1.2 * blue > 0
        return bool(red > 100 or (is_pair and column in suspects and not is_like_skin))

    return [column for column in chosen if not is_calibration(column)] or chosen


def _block(table: Upright, grid_column: int, ids: dict[int, str], hints: Hints) -> Block:
    """The spectra in the columns of `ids`. Rows that are no bands, such as `subject`, are carried."""
    bands = _bands(table, grid_column, hints)
    values = end_to_end([table.cells[column] for column in ids])
    starts = np.arange(len(ids)) * len(table.cells)

    names, cells = {}, {}
    labels = table.text(grid_column)
    for row in np.setdiff1d(np.arange(len(labels)), bands.positions, assume_unique=True).tolist():
        if _is_attribute(name := labels[row].as_py()) and any((text := as_text(values.take(starts + row))).to_pylist()):
            names[row], cells[row] = name, text
    headings = list(ids.values())
    are_distinct = len(set(headings)) == len(headings)
    if any(headings) and (are_distinct or id_column(names) is None):
        names, cells[-1] = {-1: "id"} | names, pa.array(headings)

    carried = {name: cells[row] for row, name in carried_names(names).items()}
    block = held_block(LAYOUT, bands.wavelengths, values, bands.positions[:, None] + starts, carried)
    block.notes += bands.notes
    return block


def _bands(table: Upright, column: int, hints: Hints) -> Bands:
    values = numbers(table.cells[column])
    rows = np.flatnonzero(np.isfinite(values))
    if is_monotonic(values[rows]) and covers(values[rows]):  # as `series_in` would find, but faster
        return Bands(rows, values[rows], "", [])
    if found := series_in(table.text(column).to_pylist()):
        return bands_among(found, hints.absorbance)
    raise InputError(f"column {column + 1} holds too few wavelengths in nm. Export the whole range, 400-700 nm.")


def _is_attribute(name: str) -> bool:
    """Whether a row that is no band, such as `subject`, describes each spectrum, as a line of a log does not."""
    is_log = len(name) > 40 or bool(re.search(r"[:=]\s*\S|^[#>\[]", name))
    return not (is_log or _is_second_header(name) or np.isfinite(number_in(name)))
