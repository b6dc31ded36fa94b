"""Where a sheet keeps its spectra: in rows, in columns or in long form, with or without a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, WAVELENGTHS, Array
from skinsim.data.bioskin import GRID
from skinsim.data.formats import NUMBER, Sheet
from skinsim.data.values import as_text, numbers

MAX_UNSTREAMED_CELLS = 20_000_000
KNOWN_GRIDS = {len(grid): grid for grid in (WAVELENGTHS, GRID, GRID[:200])}
ID_NAMES = (  # best first, without case or punctuation; last, the index columns of pandas and R
    *("id", "spectrumid", "sampleid", "recordid", "measurementid", "specimenid", "identifier", "samplename"),
    *("spectrum", "sample", "name", "dataname", "record", "measurement", "specimen", "label"),
    *("indexlevel0", "unnamed0"),
)
_LABEL = re.compile(rf"(?:(\D*?[^\W\d])[\W_]*)?({NUMBER})[\W_]*(?:nm)?\W*", re.IGNORECASE)
_REFLECTANCE = r"r|refl\w*|values?|percent|fraction"
_WAVELENGTH = r"wave\w*|wellenl\w*|lambda\w*|λ\w*|wl(nm)?|nm|band|indexlevel0"


@dataclass
class Layout:
    """`read(columns)` yields tables with one row per spectrum, in columns named by position."""

    words: str
    wavelengths: dict[int, float]
    carried: dict[int, str]  # the id column, if any, is named "id"
    read: Callable[[list[int]], Iterator[pa.Table]]


def find_layout(sheet: Sheet, given: Array | None) -> Layout:
    """Recognise the layout from the sheet's first rows. `given` are the user's wavelengths, if any."""
    rows = {index: row for index, row in enumerate(sheet.head) if any(row)}
    if not rows:
        raise InputError("there is no data. Export the spectra again.")
    labels = {index: _wavelengths(row) for index, row in rows.items()}
    distinct = {index: set(found.values()) for index, found in labels.items()}
    most = max(map(len, distinct.values()))
    top = next(index for index in rows if len(distinct[index]) >= most / 2)
    found = distinct[top]
    covers = len(found) >= 10 and min(found) <= WAVELENGTHS[0] and max(found) >= WAVELENGTHS[-1]
    place = _wavelength_column(rows, named_only=covers or given is not None)
    # Spectra in columns may be numbered like wavelengths; then the corner cell and its column decide.
    if place and (not covers or (place[2] == 0 and re.match("wave", rows[top][0], re.IGNORECASE))):
        return _down_the_sheet(sheet, *place)
    if len(found) >= 3:
        return _in_rows(sheet, "spectra in rows", rows[top], top + 1, labels[top])
    return _without_wavelengths(sheet, rows, given)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _wavelengths(cells: list[str]) -> dict[int, float]:
    """The wavelengths that these headings name, by position. Beside R400, R410, ..., SD400 names none."""
    families: dict[str, dict[int, float]] = {"": {}}
    for position, cell in enumerate(cells):
        if match := _LABEL.fullmatch(cell):
            prefix = re.sub(f"^({_REFLECTANCE}|{_WAVELENGTH})$", "", _plain(match[1])) if match[1] else ""
            families.setdefault(prefix, {})[position] = float(match[2].replace(",", "."))
    family = families[""] if len(families[""]) >= 3 else max(families.values(), key=len)
    plausible = {position: value for position, value in family.items() if 150 <= value <= 3000}
    return {} if _is_count(list(family.values())) or len(plausible) < len(family) / 2 else plausible


def _is_count(values: list[float]) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _id_column(names: dict[int, str]) -> int | None:
    plain = {_plain(name): position for position, name in reversed(names.items())}
    unnamed_first = 0 if names.get(0) == "" else None
    return next((plain[name] for name in ID_NAMES if name in plain), unnamed_first)


def _carried(names: dict[int, str]) -> dict[int, str]:
    """Distinct names for the columns that are not reflectance."""
    identifier = _id_column(names)
    carried, taken = {} if identifier is None else {identifier: "id"}, {"id", FAULT, *BANDS}
    for position, name in names.items():
        name = name or f"column_{position + 1}"
        while name in taken:
            name = f"input_{name}"
        taken.add(carried.setdefault(position, name))
    return carried


def _in_rows(sheet: Sheet, words: str, header: list[str], start: int, grid: dict[int, float]) -> Layout:
    below = [row for row in sheet.head[start:] if any(row)]
    if below and all(len(row) == len(header) + 1 and re.fullmatch(NUMBER, row[-1]) for row in below):
        # R writes no heading above its row names.
        header, grid = ["", *header], {position + 1: value for position, value in grid.items()}
    names = {
        position: name
        for position, name in enumerate(header)
        if position not in grid and (name or any(any(row[position : position + 1]) for row in below))
    }
    return Layout(words, grid, _carried(names), lambda columns: sheet.read(start, columns, len(header)))


def _without_wavelengths(sheet: Sheet, rows: dict[int, list[str]], given: Array | None) -> Layout:
    number = re.compile(rf"{NUMBER} ?%?|nan?|#?n/a|null|[-+]?inf", re.IGNORECASE)
    numeric = {i: [j for j, cell in enumerate(row) if number.fullmatch(cell)] for i, row in rows.items()}
    most = max(map(len, numeric.values()))
    if not most:
        raise InputError("no numbers were found. Save a table of spectra as CSV, xlsx, Parquet or .npy.")
    data = [index for index in rows if len(numeric[index]) > most / 2]
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    filled = Counter(j for index in data for j in numeric[index] if j < width)
    columns = [j for j in range(min(filled), max(filled) + 1) if j in filled or j > 0]
    start, header = data[0], [""] * width
    above = [  # titles are narrow and have words
        index
        for index, row in rows.items()
        if index < start and (sum(map(bool, row)) > most / 2 or (len(row) == width and 0 in numeric[index]))
    ]
    if _is_count([float(rows[start][j]) if rows[start][j].isdecimal() else -1 for j in numeric[start]]):
        columns, header, start = numeric[start], rows[start], start + 1
    elif above and any(map(number.fullmatch, rows[above[0]])):  # not a heading but a badly damaged spectrum
        start = above[0]
    elif above:
        header, start = rows[above[-1]], above[-1] + 1
        columns = [j for j in columns if j != _id_column(dict(enumerate(header)))]
        if given is None:
            raise InputError(
                f"row {start} names no wavelengths. Head the columns 400, 410, ..., "
                "or give --wavelengths START:STOP:STEP."
            )
    first = numbers(pa.chunked_array([[rows[data[0]][j] for j in numeric[data[0]]]]))
    if len(first) > 2 and np.isin([0.4, 0.7], first).all() and np.ptp(np.diff(first)) < 1e-6:
        raise InputError(
            f"row {data[0] + 1} looks like wavelengths in micrometres. Head the columns 400, 410, ... in nm."
        )
    grid = KNOWN_GRIDS.get(len(columns)) if given is None else given
    if grid is None or len(grid) != len(columns):
        raise InputError(
            f"row {start + 1} has {len(columns)} columns of numbers and no wavelengths above it. "
            f"Add a header, or give --wavelengths START:STOP:STEP for exactly {len(columns)} bands."
        )
    words = "spectra in rows, no wavelengths in the file"
    return _in_rows(sheet, words, header, start, dict(zip(columns, grid.tolist(), strict=True)))


def _wavelength_column(rows: dict[int, list[str]], named_only: bool) -> tuple[int, int, int] | None:
    """The header row (or -1), first data row and position of a column of wavelengths."""
    order = list(rows)

    def below(at: int, column: int) -> list[float]:
        cells = ["".join(rows[index][column : column + 1]) for index in order[at : at + 3]]
        return list(_wavelengths(cells).values())

    for at, index in enumerate(order):
        for column, cell in enumerate(rows[index]):
            # Two rows down, as a row of units may come first.
            if re.fullmatch(_WAVELENGTH, _plain(cell)) and below(at + 2, column):
                return index, index + 1, column
    for (at, index), column in product(enumerate(order), () if named_only else (0, 1)):
        if len(set(below(at, column))) == 3:
            headed = at > 0 and any(rows[order[at - 1]][column + 1 :])
            return order[at - 1] if headed else -1, index, column
    return None


def _down_the_sheet(sheet: Sheet, top: int, start: int, column: int) -> Layout:
    width = max(map(len, sheet.head[top if top >= 0 else start :][:5]))
    header = ((sheet.head[top] if top >= 0 else []) + [""] * width)[:width]
    tables, cells = [], 0
    for table in sheet.read(start, list(range(width)), width):
        _refuse_past_limit(cells := cells + len(table) * width)
        if FAULT in table.column_names and (row := table[FAULT].is_valid().index(True).as_py()) >= 0:
            raise InputError(f"the row that starts {table[0][row]} has {table[FAULT][row]}. Remove one.")
        tables.append(table.select(range(width)))
    table = pa.concat_tables(tables)
    others = {j: header[j] for j in range(width) if j != column and (header[j] or table[j].null_count < len(table))}
    if not others:
        raise InputError("there are wavelengths but no reflectances. Add a column for each spectrum.")
    values = [j for j, name in others.items() if re.fullmatch(_REFLECTANCE, _plain(name))]
    repeats = len(table[column].unique()) <= len(table) / 2
    if repeats or (len(values) == 1 and any(_plain(name) in ID_NAMES for name in others.values())):
        return _long_form(table, others, column, values[0] if values else max(others))
    # Some instruments repeat the wavelengths before each spectrum, and pandas adds an index.
    spectra = {j: name for j, name in others.items() if (name or j > column) and table[j] != table[column]}
    return _in_columns(table, spectra, column)


def _refuse_past_limit(cells: int) -> None:
    if cells > MAX_UNSTREAMED_CELLS:
        raise InputError(
            f"spectra in columns or long form are limited to {MAX_UNSTREAMED_CELLS:,} cells. Save one row per spectrum."
        )


def _in_columns(table: pa.Table, spectra: dict[int, str], column: int) -> Layout:
    cells = pa.chunked_array([as_text(table[j]).combine_chunks() for j in spectra], "string").combine_chunks()
    headings = as_text(table[column]).fill_null("").to_pylist()
    grid = _wavelengths(headings)
    turned = [cells.take(np.arange(row, len(cells), len(table))) for row in range(len(table))]
    names = {len(table): "id"} if any(spectra.values()) else {}
    names |= {row: name for row, name in enumerate(headings) if row not in grid and any(turned[row].to_pylist())}
    return _in_memory("spectra in columns", [*turned, pa.array(spectra.values(), "string")], grid, names)


def _long_form(table: pa.Table, others: dict[int, str], column: int, value: int) -> Layout:
    others = {j: name for j, name in others.items() if j != value}
    codes, labels = pd.factorize(as_text(table[column]).fill_null("").to_pandas())
    named = _wavelengths(list(labels))
    if odd := [label for code, label in enumerate(labels) if code not in named]:
        raise InputError(f"column {column + 1} holds {odd[0]!r}, not a wavelength in nm. Correct or remove its row.")
    grid, band = np.unique(list(named.values()), return_inverse=True)
    band = band[codes]
    text = pd.DataFrame({j: as_text(table[j]).fill_null("").to_pandas() for j in others}, index=range(len(table)))
    identifier = _id_column(others)
    keys = list(others) if identifier is None else [identifier]
    spectrum = text.groupby(keys, sort=False).ngroup().to_numpy() if keys else np.zeros(len(table), int)
    first = np.unique(spectrum, return_index=True)[1]
    _refuse_past_limit(len(first) * len(grid))

    source = np.full((len(grid), len(first)), -1)  # which row holds each wavelength of each spectrum
    source[band, spectrum] = np.arange(len(table))
    values = numbers(table[value])
    if (conflict := ~np.isclose(values, values[source[band, spectrum]], equal_nan=True)).any():
        row = int(conflict.argmax())
        raise InputError(
            f"spectrum {' '.join(text.loc[row, keys])!r} has two different values at {grid[band[row]]:g} nm. "
            "Give each spectrum its own id, in a column named id."
        )
    # A spectrum need not have the wavelengths between our bands that finer spectra in its file have.
    if (ours := np.isin(grid, WAVELENGTHS)).sum() == len(WAVELENGTHS):
        nearest = np.abs(grid[:, None] - WAVELENGTHS).argmin(axis=1)
        source = np.where(source < 0, source[ours][nearest], source)
    cells = table[value].combine_chunks()
    constant = [j for j in others if text[j].equals(text[j].take(first[spectrum]).reset_index(drop=True))]
    columns = [table[j].take(first) for j in constant] + [cells.take(pa.array(at, mask=at < 0)) for at in source]
    names = {at: "id" if j == identifier else others[j] for at, j in enumerate(constant)}
    return _in_memory("long form", columns, dict(enumerate(grid.tolist(), len(constant))), names)


def _in_memory(words: str, columns: list[pa.Array], grid: dict[int, float], names: dict[int, str]) -> Layout:
    table = pa.table(columns, names=[str(position) for position in range(len(columns))])
    return Layout(words, grid, _carried(names), lambda wanted: map(pa.table, table.select(wanted).to_batches(2**16)))
