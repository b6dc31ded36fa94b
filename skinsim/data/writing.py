"""The one writer of tables: atomic, streamed, never over an input, and with users' text kept as text."""

import gzip
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.data.cells import NUMBER
from skinsim.data.folders import files_of
from skinsim.data.writing_xlsx import require_room, write_workbook

EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".parquet", ".xlsx")
_TEXT = (pa.string(), pa.large_string())


def check_output(path: Path | str, inputs: Iterable[Path | str] = (), rows: int | None = None) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written, or cannot hold `rows`."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: the output must be a file. Name one, such as {path / 'results.csv'}.")
    if not path.name.lower().endswith(EXTENSIONS):
        raise InputError(f"{path}: unknown output format. End the name with one of {', '.join(EXTENSIONS)}.")
    if rows and path.suffix.lower() == ".xlsx":
        require_room(path, rows)
    target = path.resolve()
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: {folder} is not a folder that can be written to. Choose another.")
    for source in map(Path, inputs):
        for file in files_of(source):
            if target.exists() and file.exists() and target.samefile(file):
                raise InputError(f"{path}: the output would replace the input {file}. Choose another name.")


def write_table(
    chunks: Iterable[pd.DataFrame] | pd.DataFrame, path: Path | str, inputs: Iterable[Path | str] = ()
) -> None:
    """Write one table, whole or as chunks with the same columns, in the format that the extension names."""
    check_output(path, inputs)
    name = Path(path).name.lower()
    tables = (_as_arrow(frame, name) for frame in ([chunks] if isinstance(chunks, pd.DataFrame) else chunks))
    first = next(tables, pa.table({}))
    schema = first.schema
    uniform = (table if table.schema == schema else table.cast(schema) for table in chain([first], tables))
    try:
        with replacing(path) as temporary:
            if name.endswith(".parquet"):
                _write_parquet(uniform, schema, temporary)
            elif name.endswith(".xlsx"):
                write_workbook(uniform, temporary, path)
            else:
                _write_text(uniform, schema, temporary, "\t" if name.endswith(".tsv") else ",")
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error}). Free some space or choose another place.") from error


def _as_arrow(frame: pd.DataFrame, file_name: str) -> pa.Table:
    columns = []
    for _, column in frame.items():
        try:
            cells = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # objects of several types, or integers past 64 bits
            cells = pa.array(column.astype(str))
        if pa.types.is_dictionary(cells.type):  # chunks differ in their categories
            cells = cells.cast(cells.type.value_type)
        flat = pa.types.is_primitive(cells.type) or cells.type in _TEXT
        if cells.type == pa.null() or not (flat or file_name.endswith(".parquet")):
            cells = pa.array(column.astype(str))
        columns.append(cells)
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _write_parquet(tables: Iterable[pa.Table], schema: pa.Schema, file: Path) -> None:
    from pyarrow import parquet

    # Floats seldom repeat, and trying a dictionary on them takes most of the time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for table in tables:
            writer.write_table(table)


def _defused(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before the text that a spreadsheet would run as a formula."""
    if cells.type not in _TEXT:
        return cells
    formula = pc.match_substring_regex(cells, r"(?s)^\s*[-=+@].")
    if not pc.any(formula).as_py():
        return cells
    formula = pc.and_not(formula, pc.match_substring_regex(cells, rf"^ *{NUMBER} ?%?$"))
    return pc.if_else(formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _write_text(tables: Iterable[pa.Table], schema: pa.Schema, file: Path, delimiter: str) -> None:
    from pyarrow import csv

    gzipped = file.suffix.lower() == ".gz"
    names = _defused(pa.array(schema.names, pa.string())).to_pylist()
    with file.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) if gzipped else raw as sink:
        for number, table in enumerate(tables):
            options = csv.WriteOptions(include_header=number == 0, delimiter=delimiter)
            csv.write_csv(pa.table([_defused(cells) for cells in table.columns], names=names), sink, options)
