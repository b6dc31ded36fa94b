"""Text, plain or gzipped: delimited tables, then the instruments' readers, which cut one out of an export."""

import csv
import gzip
import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, chain, islice, pairwise
from pathlib import Path
from statistics import multimode
from typing import IO, Any

import numpy as np
import pyarrow as pa
from bs4.dammit import EncodingDetector, UnicodeDammit
from pyarrow import csv as arrow

from skinsim.core.errors import InputError
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.cells import NUMBER, NUMBER_CELL, ROW_LENGTH, Reading, Row, Sheet, by_position, head_of
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.headings import label, series_in
from skinsim.data.quantities import check_settings

CHUNK_TEXT = 2**24
MAX_LINE = 2**21  # characters; ample for the widest table allowed
TABLE_LINES = 40  # that start with a number, after which no header is to come
MAX_EXPORT_MB = 100
_STARTS_WITH_NUMBER = re.compile(r'[\s"]*\d|.{0,200}(\d[,;\t ]+[\d.]{3,}){5}')
_COMMENT_MARK = re.compile(r"^(#(?=[\w ])|% (?=\w\w)|; (?!.*;)) *")  # before NumPy's, MATLAB's and IDL's headers
_BLANK_ROW = r'[ \t",;|]+(\n|\Z)'
_SETTING = r"[\t,; ]+(.*?)[\t,; ]*$"
_TABLE = re.compile(r"(\n *\d[\d.,]*[\t;, ]+-?\d.*){26}")
_SPECTRAL_EVOLUTION_COLUMNS = {r"\(Target\)": "radiance", r"\(Ref\.\)": "reference", r"Tgt\./Ref": "%R", "-log": "Abs"}
_OCEAN_COLUMNS = {"W": "nm", "D": "dark", "R": "reference", "S": "sample", "P": "processed"}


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


def read_ocean(path: Path, account: Account) -> Reading:
    """SpectraSuite, OceanView and Jaz. Only Jaz heads its columns, with letters."""
    preamble, data = _cut(_whole_text(path, account), ">>>.*<<<.*", ">>>.*")
    title = preamble.partition("\n")[0]  # OceanView names its files after the mode
    stated = re.findall("(?i)irradiance|absorbance|transmission", title)
    check_settings(([line] for line in [*stated, *preamble.split("\n")]), "", account)
    first_line, _, rest = data.partition("\n")
    account.notes += [] if stated else ["the processed spectrum taken as reflectance"]
    header = "\t".join(_OCEAN_COLUMNS.get(cell, cell) for cell in first_line.split("\t"))
    return _reading("Ocean", account, f"{header}\n{rest}")


def read_avantes(path: Path, account: Account) -> Reading:
    """AvaSoft 7 has one mode for transmittance and reflectance, and heads both Transmittance."""
    table = re.split(r"^(?=[ \t\"]*Wave *[;\t,])", _whole_text(path, account), maxsplit=1, flags=re.MULTILINE)[-1]
    if "Transmittance" in table and "Reflectance" not in table:
        table = re.sub(" ?transmittance", "", table.replace("Transmittance", "Reflectance"))
        account.notes.append("AvaSoft's Transmittance taken as reflectance")
    return _reading("Avantes", account, table)


def read_cary(path: Path, account: Account) -> Reading:
    """Each sample's name stands over its wavelengths, and a log of the method follows the table."""
    names, quantities, rest = (*_whole_text(path, account).split("\n", 2), "")[:3]
    delimiter = quantities[len("Wavelength (nm)")]
    data = re.split(r"\n[\s,;]*\n(?![\s,;]*[\d.,]+[,;]\s*-?\d)", rest, maxsplit=1)[0]
    upper, lower = csv.reader([names, quantities], delimiter=delimiter)
    if upper[0] and not any(upper[1::2]) and len(set(lower[:-1:2])) == 1:
        upper = ["", *upper[:-1]]
    baselines = [at for at, name in enumerate(upper) if re.fullmatch(r"Baseline (100|0)%T", name)]
    lower = ["reference" if at in baselines else name for at, name in enumerate(lower)]
    return _reading("Cary", account, data, upper, lower)


def read_spectra_vista(path: Path, account: Account) -> Reading:
    _, data = _cut(_whole_text(path, account), "data=.*")
    return _reading("Spectra Vista", account, re.sub(" +", "\t", data), ["nm", "reference", "radiance", "%R"])


def read_spectral_evolution(path: Path, account: Account) -> Reading:
    header, _, data = _cut(_whole_text(path, account), r"Data:[\s,]*?", "#.*")[1].partition("\n")
    for pattern, name in _SPECTRAL_EVOLUTION_COLUMNS.items():
        header = re.sub(rf"[^\t,]*{pattern}[^\t,]*", name, header)
    return _reading("Spectral Evolution", account, f"{header}\n{data}")


def read_by_preamble(maker: str, opening: str, patterns: list[str], path: Path, account: Account) -> Reading:
    """An export whose table has no header. Each of the `patterns` finds a row of headings in the preamble."""
    preamble, data = _cut(_whole_text(path, account), opening)
    headings = (["nm", *re.findall(pattern, preamble, re.MULTILINE)] for pattern in patterns)
    return _reading(maker, account, data, *headings)


read_jasco = partial(read_by_preamble, "JASCO", "XYDATA.*", [f"^TITLE{_SETTING}", f"^YUNITS{_SETTING}"])
read_perkin_elmer = partial(read_by_preamble, "PerkinElmer", "#DATA.*", [r"^#GR\s*\n.*\n(.*)"])  # the units of y
read_envi_plot = partial(read_by_preamble, "ENVI", r"Column .*(?!\n+Column)", [r"^Column (?!1:)\d+: *([^~\n]*)"])


def _whole_text(path: Path, account: Account) -> str:
    """An instrument's export, which is held in memory."""
    with open_text(path, account).open() as stream:
        if len(content := stream.read(MAX_EXPORT_MB * 10**6 + 1)) > MAX_EXPORT_MB * 10**6:
            raise InputError(f"an instrument's export is limited to {MAX_EXPORT_MB} MB. Save it as plain CSV.")
    return content


def _cut(text: str, opening: str, closing: str = r"(\[|#|[^\W\d]).*") -> tuple[str, str]:
    """The text up to the end of the line `opening`, and what follows it up to the line `closing`."""
    start = re.search(rf'^[ \t"]*(?:{opening})$', text, re.MULTILINE)
    if not start or not (rest := text[start.end() :]).strip():
        raise InputError("the export has a preamble but no data. Export it again.")
    end = re.search(rf"^(?!(?i:nan|inf))(?:{closing})$", rest, re.MULTILINE)
    if end and _TABLE.search(rest, end.start()):
        raise InputError("a second table follows the first. Save each export as a file of its own, in one folder.")
    return text[: start.end()], rest[: end.start() if end else None].strip("\n")


def _reading(maker: str, account: Account, data: str, *headings: Row) -> Reading:
    separator, written = Text(lambda: io.StringIO(data)).separators[0], io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator="\n").writerows(headings)
    text = Text(lambda: io.StringIO(written.getvalue() + data))
    return Reading(f"{maker} text", find_blocks(text.sheet, account))


def read_cgats(path: Path, account: Account) -> Reading:
    """A file may hold further tables, such as calibration curves."""
    blocks = []
    for before, table in pairwise(_whole_text(path, account).split("BEGIN_DATA_FORMAT")):
        fields, _, rest = table.partition("END_DATA_FORMAT")
        between, _, rest = rest.partition("BEGIN_DATA")
        data, end, _ = rest.partition("END_DATA")
        header = fields.replace('"', " ").split()
        if not series_in(header) and "SPECTRAL_NM" not in header:
            continue
        if not end:
            raise InputError("the CGATS table stops before END_DATA. Export it again.")
        keywords = f"{before.rpartition('END_DATA')[2]}\n{between}"
        check_settings(([line] for line in keywords.split("\n")), "", account)
        if sets := _tabbed_sets(data, len(header)):
            header = _exact_header(header, sets[0].split("\t"), keywords)
            blocks += _reading("CGATS", account, "\n".join(["\t".join(header), *sets])).blocks
    if not blocks:
        raise InputError("the CGATS file has no spectra, only colours or nothing. Export it with spectral data.")
    return Reading("CGATS", blocks)


def _tabbed_sets(data: str, width: int) -> list[str]:
    """A line for each set, whose cells may be parted by any white space, even by line ends."""
    lines = [line for line in map(str.strip, data.split("\n")) if line and line[0] != "#"]
    if not lines or lines[0].count("\t") == width - 1:
        return lines
    sets = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if max(map(len, sets)) < width:
        if len(flat := list(chain(*sets))) % width:
            raise InputError(f"the CGATS table's {len(flat):,} cells do not fill sets of {width}. Export it again.")
        return list(map("\t".join, batched(flat, width)))
    return list(map("\t".join, sets))


def _exact_header(header: Row, first_set: Row, keywords: str) -> Row:
    """The header with each band's exact wavelength, which Argyll rounds and older files keep in the data."""
    header = list(header)
    for position, name in enumerate(header[: len(first_set) - 1]):
        if name == "SPECTRAL_NM":
            header[position : position + 2] = "", first_set[position]
    stated = dict(re.findall(r'^SPECTRAL_(START_NM|END_NM|BANDS)\s+"?(\d+\.?\d*)', keywords, re.MULTILINE))
    bands = [position for position, name in enumerate(header) if re.fullmatch(r"SPEC_\d+", name)]
    if len(stated) == 3 and float(stated["BANDS"]) == len(bands):
        exact = np.linspace(float(stated["START_NM"]), float(stated["END_NM"]), len(bands))
        if np.allclose(exact, [label(header[position])[0] for position in bands], atol=0.51):
            for position, wavelength in zip(bands, exact, strict=True):
                header[position] = f"{wavelength:.3f}"
    return header
