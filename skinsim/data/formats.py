"""Text, workbooks, Parquet and .npy as sheets of cells, knowing nothing of spectra."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import FAULT

NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
CHUNK_CELLS = 2**21
CHUNK_TEXT = 2**24
MAX_COLUMNS = 20_000
MAX_WORKBOOK_MB = 250


@dataclass
class Sheet:
    """`read(start, columns, width)` yields the cells from row `start` on, in columns named by position."""

    format: str
    head: list[list[str]]  # the first rows, as text
    read: Callable[[int, list[int], int], Iterator[pa.Table]]


def open_sheets(path: Path) -> Iterable[Sheet]:
    """The file's sheets. Its first bytes tell the format, as extensions are often wrong."""
    if path.exists() and not path.is_file():
        raise InputError("a pipe or device cannot be read twice. Save the spectra to a file.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        return _workbook(path)
    if magic == b"PAR1":
        return [_parquet(path)]
    return [_array(path) if magic == b"\x93NUM" else _text(path, gzipped=magic.startswith(b"\x1f\x8b"))]


def open_table(path: Path) -> Any:
    """The file's first sheet."""
    return next(iter(open_sheets(path)))


def _head(rows: Iterable[Sequence[Any]]) -> list[list[str]]:
    """Enough rows to see past a long preamble, but few of a wide table."""
    head, filled = [], 0
    for row in islice(rows, 500):
        if len(row) > MAX_COLUMNS:
            raise InputError(f"{len(row):,} columns is past the limit of {MAX_COLUMNS:,}. Save a row per spectrum.")
        head.append(["" if cell is None else str(cell).strip() for cell in row])
        if (filled := filled + min(len(row) - head[-1].count(""), 200)) > 1400:
            break
    return head


def _table(columns: list[int], cells: Iterable[Any]) -> pa.Table:
    return pa.table(list(cells), names=[str(column) for column in columns])


def _array(path: Path) -> Sheet:
    def mapped() -> Any:  # mapped anew for each chunk, or the pages read would pile up in memory
        return np.atleast_2d(np.load(path, mmap_mode="r", allow_pickle=False))

    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        step = CHUNK_CELLS // array[0].size + 1
        for row in range(start, len(array), step):
            yield _table(columns, mapped()[row : row + step].reshape(-1, width).T[columns].astype(float))

    array = mapped()
    if array.dtype.kind not in "fiu" or array.ndim > 3 or not array.size:
        raise InputError(f"the array is {array.dtype} {array.shape}. Save numbers shaped (spectra, bands).")
    return Sheet("NumPy array", _head(array if array.ndim == 2 else array[0]), read)


def _parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    def batches(size: int, wanted: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        # Small buffers and no read-ahead, because one row group may hold the whole file.
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            yield from file.iter_batches(size, columns=wanted, use_threads=False)

    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        wanted = [names[column] for column in columns]
        for batch in batches(CHUNK_CELLS // max(len(wanted), 32), wanted):
            yield _table(columns, (batch[name] for name in wanted))

    names = parquet.read_schema(path).names
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the column {repeated[0]!r} occurs twice. Remove or rename one of the two.")
    first = [row.values() for batch in islice(batches(20), 1) for row in batch.to_pylist()]
    return Sheet("Parquet", _head([names, *first]), read)


def _workbook(path: Path) -> Iterator[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    from skinsim.data.issa import SHEETS

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_MB * 1e6:
            raise InputError(f"unzipped, it is past the limit of {MAX_WORKBOOK_MB} MB. Save it as CSV.")
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if set(SHEETS) <= set(book.sheet_names):
                raise IssaWorkbook
            for number, name in enumerate(book.sheet_names, 1):
                rows = book.get_sheet_by_name(name).to_python()
                yield _worksheet(f"workbook, sheet {name!r} ({number} of {len(book.sheet_names)})", rows)
    except CalamineError as error:
        raise ValueError(error) from error


class IssaWorkbook(Exception):
    """The file is the ISSA archive, which has its own reader."""


def _worksheet(name: str, rows: list[list[Any]]) -> Sheet:
    def typed(cells: Iterable[Any]) -> pa.Array:
        # Excel stores the id 7 as 7.0.
        values = [int(c) if type(c) is float and c % 1 == 0 and abs(c) < 2**53 else c for c in cells]
        kinds = {type(value) for value in values if value != ""}
        uniform = len(kinds) == 1 or kinds == {int, float}
        return pa.array([None if value == "" else value if uniform else str(value) for value in values])

    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        filled = [row for row in rows[start:] if any(str(cell).strip() for cell in row)]
        table = _table(columns, (typed(row[column] for row in filled) for column in columns))
        return map(pa.table, table.to_batches(CHUNK_CELLS // width))

    head = [[re.sub(r"^(\d+)\.0$", r"\1", cell) for cell in row] for row in _head(rows)]
    return Sheet(name, head, read)


def _text(path: Path, gzipped: bool) -> Sheet:
    def open_bytes() -> Any:
        return gzip.open(path) if gzipped else path.open("rb")

    def open_text() -> IO[str]:
        return io.TextIOWrapper(io.BytesIO(sample) if whole else open_bytes(), encoding)

    def split(lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        with open_text() as stream:
            line = len(list(islice(split(stream), start)))
            while text := stream.read(CHUNK_TEXT) + stream.readline():
                table = _regular_rows(text, delimiter, columns, width)
                if table is not None:
                    line += len(table)
                    yield table
                    continue
                lines = text.removesuffix("\n").split("\n")
                # The reader runs on into the stream to finish a quoted cell.
                reader, rows, done = split(chain((f"{each}\n" for each in lines), stream), strict=True), [], 0
                while done < len(lines):
                    try:
                        rows.append(next(reader))
                    except csv.Error as error:
                        raise InputError(f"line {line + done + 1}: {error}. Close the quotes there.") from error
                    done = reader.line_num
                    if len(rows) * width > CHUNK_CELLS / 4 or done >= len(lines):
                        yield _ragged_rows(rows, columns, width)
                        rows = []
                line += done

    with open_bytes() as file:
        sample = file.read(CHUNK_TEXT)
    whole = len(sample) < CHUNK_TEXT
    encoding = "utf_8" if sample.isascii() else _encoding(sample, whole)
    with open_text() as stream:
        # numpy.savetxt writes its header as a comment.
        lines = [re.sub(r"^#(?=[\w ]) *", "", line) for line in stream.readlines(2**20)[:500]]
    probe = lines[:: len(lines) // 6 + 1]
    delimiter = max("\t;,| ", key=lambda candidate: _count_numbers(probe, candidate))
    return Sheet(f"{'gzipped ' * gzipped}text separated by {delimiter!r}", _head(split(lines)), read)


def _encoding(sample: bytes, whole: bool) -> str:
    from charset_normalizer import from_bytes

    uncut = sample if whole else sample.rstrip(bytes(range(128, 256)))  # no half of a character at the end
    match = from_bytes(uncut, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    if match is None:
        raise InputError("this is not text in a known encoding. Save it as UTF-8 CSV, xlsx, Parquet or .npy.")
    return match.encoding.replace("utf_8", "utf_8_sig")


def _count_numbers(lines: list[str], delimiter: str) -> int:
    """The right separator is the one that leaves the most numbers, whatever the titles and decimal commas."""
    number = re.compile(rf'[\s"]*{NUMBER}[\s"%]*')
    return sum(bool(number.fullmatch(cell)) for line in lines for cell in line.split(delimiter))


def _regular_rows(text: str, delimiter: str, columns: list[int], width: int) -> pa.Table | None:
    """The cells as text at pyarrow's speed; None if there are blank, ragged or space-aligned rows."""
    from pyarrow import csv as arrow

    blank = r'[ \t",;|]+(\n|\Z)'
    if (
        re.match(blank, text)
        or re.search(rf"\n{blank}", text)
        or ('"' in text and (text.count('"') % 2 or f'{delimiter} "' in text))
        or (delimiter == " " and ("  " in text or "\n " in text or text[0] == " "))
    ):
        return None
    names = [str(column) for column in columns]
    try:
        return arrow.read_csv(
            pa.BufferReader(text.encode()),
            arrow.ReadOptions(column_names=[str(column) for column in range(width)], use_threads=False),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
            arrow.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None


def _ragged_rows(rows: list[list[str]], columns: list[int], width: int) -> pa.Table:
    rows = [row + [""] * (width - len(row)) for row in rows if "".join(row).strip()]
    surplus = [f"more than the table's {width} cells" if "".join(row[width:]).strip() else None for row in rows]
    table = _table(columns, (pa.array([row[column] or None for row in rows], "string") for column in columns))
    return table.append_column(FAULT, pa.array(surplus, "string"))
