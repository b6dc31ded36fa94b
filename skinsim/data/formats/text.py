"""Delimited text, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, islice
from pathlib import Path
from statistics import multimode
from typing import IO, Any

import pyarrow as pa
from bs4.dammit import EncodingDetector, UnicodeDammit
from pyarrow import csv as arrow

from skinsim.core.errors import InputError
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.cells import NUMBER, NUMBER_CELL, ROW_LENGTH, Reading, Row, Sheet, by_position, head_of
from skinsim.data.layouts import find_blocks

CHUNK_TEXT = 2**24
MAX_LINE = 2**21  # characters; ample for the widest table allowed
TABLE_LINES = 40  # that start with a number, after which no header is to come
_STARTS_WITH_NUMBER = re.compile(r'[\s"]*\d|.{0,200}(\d[,;\t ]+[\d.]{3,}){5}')
_COMMENT_MARK = re.compile(r"^(#(?=[\w ])|% (?=\w\w)|; (?!.*;)) *")  # before NumPy's, MATLAB's and IDL's headers
_BLANK_ROW = r'[ \t",;|]+(\n|\Z)'


def read(path: Path, account: Account) -> Reading:
    text = open_text(path, account)
    name = f"text separated by {' and '.join(map(repr, text.separators))}"
    return Reading(name, find_blocks(text.sheet, account))


def start_of(path: Path) -> str:
    """Enough of any file to tell its format: a character for each byte, unless a byte-order mark says otherwise."""
    with _open_bytes(path) as file:
        start, encoding = EncodingDetector.strip_byte_order_mark(file.read(2**16))
    return re.sub(r"\r\n?", "\n", start.decode(encoding or "latin-1", "ignore"))


def open_text(path: Path, account: Account) -> "Text":
    with _open_bytes(path) as file:
        sample = file.read(CHUNK_TEXT)
    # No character may be cut in half. UTF-16, whose mark begins with one of these two bytes, ends on an even one.
    if len(sample) == CHUNK_TEXT and sample[0] < 0xFE:
        sample = sample.rstrip(bytes(range(128, 256)))
    found = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252", "latin-1"]).original_encoding or "utf-8"
    encoding = re.sub("[lb]e$", "", found).replace("utf-8", "utf-8-sig")  # these codecs take off the byte-order mark
    account.notes += [f"encoding: {encoding}"] * (found != "utf-8")
    return Text(lambda: io.TextIOWrapper(_open_bytes(path), encoding))


@dataclass
class Text:
    """Text that can be opened again for each pass."""

    open: Callable[[], IO[str]]

    @cached_property
    def _first_lines(self) -> list[str]:
        lines, size, numeric = [], 0, 0
        with self.open() as stream:
            for line in islice(_lines(stream), cells.HEAD_ROWS):
                lines.append(_COMMENT_MARK.sub("", line))
                numeric = numeric + 1 if _STARTS_WITH_NUMBER.match(line) else numeric * (not line.strip())
                if (size := size + len(line)) > MAX_LINE or numeric > TABLE_LINES:
                    break
        start = "".join(lines)[: 2**16]  # ASD pads its comments with NULs
        if start.count("\0") > len(start) / 3 or len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > len(start) / 100:
            raise InputError("this is a binary file of a kind that skinsim does not read. Export it as UTF-8 text.")
        return [line.replace("\0", "") for line in lines]

    @cached_property
    def separators(self) -> str:
        """The one that leaves the most numbers, whatever the titles and decimal commas; then any that joins others."""
        lines = [line.strip("\n") for line in self._first_lines if line.strip()]
        probe = lines[:: len(lines) // 8 + 1] + lines[-3:]

        def merit(candidate: str) -> tuple[int, bool]:  # being in every line decides for a table without numbers
            found = (NUMBER_CELL.fullmatch(cell) for line in probe for cell in line.split(candidate)[:400])
            return sum(map(bool, found)), candidate != " " and all(candidate in line for line in probe)

        tail = "\n".join(lines[-6:])
        has_decimal_commas = len(re.findall("[\t;]", tail)) >= 6 and not re.search(r"\d\.\d|\d,\d+,", tail)
        candidates = "\t;| " if has_decimal_commas else "\t;,| "
        first = max(candidates, key=merit)
        usual = multimode(line.count(first) for line in lines[-20:])[:1]
        table = [re.sub('"[^"]*"', "", line) for line in lines if [line.count(first)] == usual][-50:]

        def joins(second: str) -> bool:
            """Whether each row of the table has it, and most have it before a number within a cell."""
            before = rf"(^|[\t;,|]){NUMBER}" if second == " " else r"\S"
            joined = re.compile(rf"{before} *[{second}] *({NUMBER}(\W|$)|$)")
            texts = ([cell.strip() for cell in line.split(first) if not NUMBER_CELL.fullmatch(cell)] for line in table)
            is_everywhere = all(second in line for line in table[first == " " :])  # a header may have only spaces
            return is_everywhere and sum(any(map(joined.search, row)) for row in texts) > len(table) / 2

        return first + "".join(second for second in candidates.replace(first, "") if joins(second))

    def _with_one_separator(self, text: str) -> str:
        first, others = self.separators[0], self.separators[1:]
        text = text.replace("\t", " ") if first == " " else text  # aligned columns may be padded with both
        return re.sub(rf"(?<=[^\s{first}]) *[{others}] *(?![\n ])", first, text) if others else text

    @property
    def sheet(self) -> Sheet:
        return Sheet(head_of(self._split(self._first_lines)), self._read)

    def _split(self, lines: Iterable[str], strict: bool = False) -> Any:
        lines = map(self._with_one_separator, lines)
        return csv.reader(lines, delimiter=self.separators[0], skipinitialspace=True, strict=strict)

    def _read(self, start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        with self.open() as stream:
            lines = _lines(stream)
            done = len(list(islice(self._split(lines), start)))
            while text := self._with_one_separator(stream.read(CHUNK_TEXT) + next(lines, "")):
                if (table := _regular_rows(text, self.separators[0], columns, width)) is not None:
                    yield table
                else:
                    for rows in batched(self._rows(text, lines, done), cells.CHUNK_CELLS // 4 // width + 1):
                        yield _ragged_rows(rows, columns, width)
                done += text.count("\n")

    def _rows(self, text: str, rest: Iterator[str], done: int) -> Iterator[Row]:
        """The rows of `text`, running on into the `rest` to finish a quoted cell."""
        reader, count = self._split(chain(_lines(io.StringIO(text)), rest), strict=True), text.count("\n", 0, -1) + 1
        while (line := reader.line_num) < count:
            try:
                yield next(reader)
            except csv.Error as error:
                raise InputError(f"line {done + line + 1}: {error}. Close the quotes there.") from error


def _open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        return gzip.open(path) if file.read(2) == b"\x1f\x8b" else path.open("rb")


def _lines(stream: IO[str]) -> Iterator[str]:
    while line := stream.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(f"a line is past the limit of {MAX_LINE:,} characters. Save a row per spectrum.")
        yield line


def _regular_rows(text: str, delimiter: str, columns: list[int], width: int) -> pa.Table | None:
    """The cells as text at pyarrow's speed; None if there are blank, ragged or space-aligned rows."""
    is_quoted = '"' in text
    is_aligned = delimiter == " " and ("  " in text or "\n " in text or text[0] == " ")
    has_blank_row = re.match(_BLANK_ROW, text) or re.search(rf"\n{_BLANK_ROW}", text)
    if is_aligned or has_blank_row or (is_quoted and (text.count('"') % 2 or f'{delimiter} "' in text)):
        return None
    kinds, names = {str(column): pa.string() for column in columns}, [str(column) for column in range(width)]
    block = 2**20 * (1 + width // 256)  # each block costs something for every column
    reading = arrow.ReadOptions(column_names=names, use_threads=False, block_size=block)
    types = arrow.ConvertOptions(include_columns=kinds, column_types=kinds, null_values=[""], strings_can_be_null=True)
    types.check_utf8 = False
    try:
        parsing = arrow.ParseOptions(delimiter=delimiter, newlines_in_values=is_quoted)
        return arrow.read_csv(pa.BufferReader(text.encode()), reading, parsing, types)
    except pa.ArrowInvalid:
        return None


def _ragged_rows(rows: Iterable[Row], columns: list[int], width: int) -> pa.Table:
    rows = [row for row in rows if "".join(row).strip()]
    lengths = [len(row) if "".join(row[width:]).strip() else min(len(row), width) for row in rows]
    rows = [row + [""] * (width - len(row)) for row in rows]
    table = by_position(columns, (pa.array([row[column] or None for row in rows], "string") for column in columns))
    return table.append_column(ROW_LENGTH, pa.array(lengths, "int32"))
