"""A column for each spectrum, after one column of wavelengths or each after its own."""

import re
from bisect import bisect
from itertools import groupby

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.blocks import Block, Hints, held_block
from skinsim.data.carried import ID_NAMES, carried_names, plain
from skinsim.data.cells import Cells, Row, as_text, cell_at, number_in, numbers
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
    grids, candidates = _sorted_columns(table)
    first_band = int(np.argmax(np.isfinite(table.wavelengths)))
    leading = [[str(cell or "").strip() for cell in row.values()] for row in table.cells[:first_band].to_pylist()]
    headings = _headings(table, candidates, leading)
    names = [" ".join(parts) for parts in headings.values()]
    chosen = _spectra(table, candidates, names, hints)
    titles = [" ".join(row) for row in table.above]
    check_stated_quantity(titles, names[candidates.index(chosen[0])], hints.absorbance)
    is_chosen = set(chosen)
    left_out = [name for column, name in zip(candidates, names, strict=True) if column not in is_chosen]

    places = sorted(grids)

    def grid_column(column: int) -> int:
        """The nearest column of wavelengths to the left."""
        return places[max(bisect(places, column) - 1, 0)]

    blocks = []
    for _, group in groupby(chosen, lambda column: grids[grid_column(column)].tobytes()):
        columns = list(group)
        ids = [_id(headings[column]) for column in columns]
        blocks.append(_block(table, grid_column(columns[0]), columns, ids, hints))
    if len(chosen) == 1 and (name := names[candidates.index(chosen[0])]):
        blocks[0].notes.append(f"column {name!r}")
    if left_out:
        blocks[0].notes.append(f"left out: {listed(left_out)}")
    return blocks


def _sorted_columns(table: Upright) -> tuple[dict[int, Array], list[int]]:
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


def _headings(table: Upright, columns: list[int], leading: list[Row]) -> dict[int, list[str]]:
    """Each column's heading in parts: any from the rows above, its own, and any from a row of units."""
    parts = {column: [table.header[column]] for column in columns}
    for row in reversed(table.above[-2:]):
        corner = cell_at(row, table.column)
        is_unclear = len({tuple(part) for part in parts.values()}) < len(parts)
        is_labelled = not corner or plain(corner) in ID_NAMES or names_wavelength(corner)
        if not any(row[table.column + 1 :]) or not (is_labelled or is_unclear):
            break
        merged = corner if not is_labelled and is_unclear and not cell_at(row, columns[0]) else ""
        for position in range(table.column + 1, table.width):
            merged = cell_at(row, position) or merged  # a merged cell is written once, at its left
            if position in parts:
                parts[position].insert(0, merged)
    for row in leading:
        if _is_second_header(row[table.column]):
            for column in columns:
                parts[column].append(row[column])
    return {column: [part for part in found if part] for column, found in parts.items()}


def _is_second_header(corner: str) -> bool:
    return not corner or names_wavelength(corner) or plain(corner) in ("unit", "units", "quantity", "type", "mode")


def _id(heading: list[str]) -> str:
    return " ".join([part for part in heading if not is_only_quantity(part)] or heading[:1])


def _spectra(table: Upright, columns: list[int], names: list[str], hints: Hints) -> list[int]:
    """The columns that hold reflectance. Dark and white may be skin tones, so their values have a say."""
    chosen = [columns[at] for at in reflectance_among(names, hints.absorbance)]
    words = {column: words_of(name) for column, name in zip(columns, names, strict=True)}
    suspects = [column for column in chosen if re.fullmatch(CALIBRATION, words[column])]
    is_pair = len(suspects) > 1 and any(words[column] == "dark" for column in suspects)

    def is_calibration(column: int) -> bool:
        values = numbers(table.cells[column])
        blue, red = (values[np.nanargmin(np.abs(table.wavelengths - nm))] for nm in (450, 670))
        return bool(red > 100 or (is_pair and not red > 1.2 * blue > 0))

    calibrations = [column for column in suspects if is_calibration(column)]
    return [column for column in chosen if column not in calibrations] or chosen


def _block(table: Upright, grid_column: int, columns: list[int], ids: list[str], hints: Hints) -> Block:
    labels = table.text(grid_column)
    bands = _bands(table, grid_column, hints)
    values = end_to_end([table.cells[column] for column in columns])
    starts = np.arange(len(columns)) * len(labels)

    is_other = np.ones(len(labels), bool)
    is_other[bands.positions] = False
    rows: dict[int, Cells] = {-1: pa.array(ids, pa.string())} if any(ids) else {}
    others = np.flatnonzero(is_other).tolist()
    attributes = {row: name for row in others if _is_attribute(name := labels[row].as_py())}
    for row in attributes:
        if any((cells := as_text(values.take(starts + row))).to_pylist()):
            rows[row] = cells
    names = {row: attributes.get(row, "id") for row in rows}
    has_better_ids = len(set(ids)) < len(ids) or not any(ids)
    named_ids = [row for row, name in names.items() if row >= 0 and plain(name) in ID_NAMES and has_better_ids]
    if named_ids:
        names.pop(-1, None)
    carried = {name: rows[row] for row, name in carried_names(names).items()}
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
