"""A file's contents while they are still cells: sheets, the blocks of spectra in them, and the names of columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, Array

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
NUMBER_CELL = re.compile(rf'[\s"]*({NUMBER})[\s"%]*')
GAP = r"nan?|#?n/a|null|none"
CHUNK_CELLS = 2**21
HEAD_ROWS = 5000
MAX_COLUMNS = 20_000
MAX_HELD_CELLS = 20_000_000
ROW_LENGTH = "length"  # an extra column in chunks of text whose rows differ in their number of cells
INDEX_NAMES = ("indexlevel0", "unnamed0")  # what pandas calls an index without a name
ID_NAMES = (  # best first, without case or punctuation
    *("id", "spectrumid", "sampleid", "recordid", "measurementid", "specimenid", "identifier", "samplename"),
    *("spectrum", "sample", "name", "dataname", "record", "measurement", "specimen", "label"),
    *INDEX_NAMES,
)
type Cells = pa.Array | pa.ChunkedArray
type Row = list[str]
type Rows = dict[int, Row]  # the rows of a head that have content, by their number


@dataclass
class Sheet:
    """A table in any format, of which `head` holds the first rows as text.

    `read(start, columns, width)` yields the rows with content from `start` on, in columns named by position.
    """

    head: list[Row]
    read: Callable[[int, list[int], int], Iterator[pa.Table]]

    @property
    def filled_rows(self) -> Rows:
        return {index: row for index, row in enumerate(self.head) if any(row)}

    def held(self, start: int, width: int) -> tuple[pa.Table, Array]:
        """The whole sheet from row `start` on, and each row's number of cells."""
        tables, count = [], 0
        for table in self.read(start, list(range(width)), width):
            refuse_past_held_limit(count := count + len(table) * width)
            tables.append(table)
        lengths = np.concatenate([row_lengths(table, width) for table in tables])
        return pa.concat_tables(table.select(range(width)) for table in tables), lengths


class Chunk(NamedTuple):
    """Some spectra of a block. `pieces` holds each wavelength's cells, apart or end to end in one piece."""

    size: int
    pieces: list[Cells]
    carried: dict[str, Cells]
    faults: Array | None = None  # what is wrong with each row as a whole

    def at(self, position: int) -> Cells:
        """One wavelength's cells."""
        return self.pieces[position] if len(self.pieces) > 1 else self.pieces[0].slice(position * self.size, self.size)


@dataclass
class Block:
    """`read(positions, carry)` yields the cells at these of the `wavelengths`, and the `carried` ones if asked."""

    layout: str
    wavelengths: Array
    carried: list[str]  # the id column, if any, is named "id"
    read: Callable[[Array, bool], Iterator[Chunk]]
    first: Array  # the first spectrum's numbers

    def within(self, source: str, is_alone: bool) -> "Block":
        """The block with the name of its file or sheet before its ids, or in their place if it is a lone spectrum."""
        is_lone = is_alone and self.is_single()

        def read(positions: Array, carry: bool) -> Iterator[Chunk]:
            done = 0
            for chunk in self.read(positions, carry):
                own = chunk.carried.get("id", pa.array(np.arange(done, done := done + chunk.size) + 1))
                ids = pc.binary_join_element_wise(source, as_text(own), " ")
                yield chunk._replace(carried=chunk.carried | {"id": pa.array([source]) if is_lone else ids})

        return replace(self, carried=list(dict.fromkeys(["id", *self.carried])), read=read)

    def is_single(self) -> bool:
        return [chunk.size for chunk in islice(self.read(np.array([0]), False), 2)] == [1]


class Reading(NamedTuple):
    """A file as its format's reader found it. `units` is set where the format fixes them."""

    format: str
    blocks: list[Block]
    units: str | None = None


def held_block(layout: str, wavelengths: Array, values: pa.Array, places: Array, carried: dict[str, Cells]) -> Block:
    """Spectra in memory. `places` is (wavelengths, spectra): each cell's position in `values`, or -1 for none."""

    def take(wanted: Array) -> pa.Array:
        return values.take(pa.array(wanted.ravel(), mask=wanted.ravel() < 0))

    def read(positions: Array, carry: bool) -> Iterator[Chunk]:
        step = CHUNK_CELLS // max(len(positions), 32) + 1
        for start in range(0, places.shape[1], step):
            rows = slice(start, start + step)
            wanted = places[positions, rows]
            yield Chunk(wanted.shape[1], [take(wanted)], {name: own[rows] for name, own in carried.items() if carry})

    return Block(layout, wavelengths, list(carried), read, numbers(take(places[:, 0])))


def head_of(rows: Iterable[Sequence[Any]]) -> list[Row]:
    """Enough rows to see past a long preamble, but few of a wide table."""
    head, filled = [], 0
    for row in islice(rows, HEAD_ROWS):
        if len(row) > MAX_COLUMNS:
            raise InputError(f"{len(row):,} columns is past the limit of {MAX_COLUMNS:,}. Save a row per spectrum.")
        head.append(["" if cell is None else str(cell).strip() for cell in row])
        if (filled := filled + sum(cell[:1].isdigit() for cell in head[-1][:100])) > 1400:
            break
    return head


def by_position(columns: Iterable[int], cells: Iterable[Any]) -> pa.Table:
    """A chunk as `Sheet.read` yields it."""
    return pa.table(list(cells), names=[str(column) for column in columns])


def row_lengths(table: pa.Table, width: int) -> Array:
    return table[ROW_LENGTH].to_numpy() if ROW_LENGTH in table.column_names else np.full(len(table), width)


def cell_at(row: Row, position: int) -> str:
    return row[position] if position < len(row) else ""


def merged(row: Row, width: int) -> Row:
    """A merged cell is written once, at its left."""
    padded = row[:width] + [""] * (width - len(row))
    return list(accumulate(padded, lambda left, cell: str(cell or left)))


def numbers_in(row: Row, positions: Iterable[int] | None = None) -> Array:
    """The numbers in a row of the head, or in some of its cells; NaN where there is none."""
    matches = map(NUMBER_CELL.fullmatch, row if positions is None else (cell_at(row, at) for at in positions))
    return np.array([float(match[1].replace(",", ".")) if match else np.nan for match in matches])


def refuse_past_held_limit(count: int) -> None:
    if count > MAX_HELD_CELLS:
        raise InputError(f"this layout is limited to {MAX_HELD_CELLS:,} cells. Save one row per spectrum.")


def end_to_end(columns: list[Cells]) -> pa.Array:
    """Several columns as one array: of numbers if they all hold numbers, and otherwise of text."""
    are_numbers = all(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type) for cells in columns)
    kind = pa.float64() if are_numbers else pa.string()
    chunks = (chunk for cells in columns for chunk in getattr(cells, "chunks", [cells]))
    return pa.concat_arrays([chunk if chunk.type == kind else chunk.cast(kind, safe=False) for chunk in chunks])


def as_text(cells: Cells) -> Cells:
    """Cells of any type as text, without the spaces around it. An empty cell gives ""."""
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def numbers(cells: Cells, scale: float = 1) -> Array:
    """Cells as floats times `scale`, NaN where there is no number. Text such as 12.5% is never scaled."""
    if (plain := _plain_numbers(cells)) is not None:
        return plain if scale == 1 else plain * scale
    text = pc.replace_substring(pc.utf8_trim_whitespace(cells.cast(pa.string())), ",", ".")
    if (plain := _plain_numbers(text)) is not None:
        return plain * scale
    bare = pc.utf8_rtrim(pc.replace_substring(text, "−", "-"), "% \xa0\u202f")
    bare = pc.if_else(pc.match_substring_regex(bare, f"(?i)^({NUMBER}|[-+]?inf(inity)?)$"), bare, None)
    percent = pc.ends_with(text, "%").fill_null(False).to_numpy(zero_copy_only=False)
    return bare.cast(pa.float64()).to_numpy(zero_copy_only=False) * np.where(percent, 1, scale)


def _plain_numbers(cells: Cells) -> Array | None:
    if pa.types.is_boolean(cells.type):
        return None
    try:
        cells[:16].cast(pa.float64(), safe=False)  # a cast words an error for every bad cell, so try a few first
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def plain(name: str) -> str:
    """A name without case or punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def id_column(names: dict[int, str]) -> int | None:
    """The position of the best-named id column, or else of an unnamed first one."""
    positions = {plain(name): position for position, name in reversed(names.items())}
    first = min(names, default=None)
    unnamed_first = first if first is not None and first <= 1 and names[first] == "" else None
    return next((positions[name] for name in ID_NAMES if name in positions), unnamed_first)


def carried_names(names: dict[int, str], identifier: int | None, taken: Iterable[str] = ()) -> dict[int, str]:
    """A name for each column that is neither `taken` nor one of skinsim's own, and "id" for that at `identifier`."""
    distinct, used = {}, {"id", FAULT, *BANDS, *taken}
    for position, name in names.items():
        name = name or f"column_{position + 1}"
        while name in used:
            name = f"input_{name}"
        distinct[position] = "id" if position == identifier else name
        used.add(distinct[position])
    return distinct


def as_frame(table: pa.Table, index: pd.Index) -> pd.DataFrame:
    """Text is trimmed. Integers and booleans keep their type even in the chunks that have gaps."""
    kept = {kind: pd.ArrowDtype(kind) for kind in table.schema.types if pa.types.is_integer(kind) or kind == pa.bool_()}
    columns = [pc.utf8_trim_whitespace(cells) if cells.type == pa.string() else cells for cells in table]
    trimmed = pa.table(columns, table.column_names)
    return trimmed.to_pandas(types_mapper=kept.get).set_axis(index) if table.num_columns else pd.DataFrame(index=index)
