"""Parquet, with the index that pandas may have stored."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.blocks import Reading
from skinsim.data.carried import id_column
from skinsim.data.cells import Sheet, by_position, head_of
from skinsim.data.layouts import find_blocks, header_row


def read(path: Path, account: Account) -> Reading:
    table, index = _open(path)
    names = table.head[0]
    if index and header_row({0: names}) == 0 and id_column(dict(enumerate(names))) is None:
        table = _open(path, index_as_id=True)[0]
    return Reading("Parquet", find_blocks(table, account))


def sheet(path: Path) -> Sheet:
    return _open(path)[0]


def _open(path: Path, index_as_id: bool = False) -> tuple[Sheet, str | None]:
    """The sheet, and the name of its index if it has just one."""
    from pyarrow import parquet

    schema = parquet.read_schema(path)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"the column {repeated[0]!r} occurs twice. Remove or rename one of the two.")
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    stored = [index for index in indexes if isinstance(index, str)]
    # An evenly spaced index is stored as its start and step; the default one says nothing.
    ranges = [index for index in indexes if isinstance(index, dict)]
    ranges = [index for index in ranges if (index["name"], index["start"], index["step"]) != (None, 0, 1)]
    sources = [*schema.names, *ranges]
    names = [*schema.names, *(str(index["name"] or "__index_level_0__") for index in ranges)]
    index_name = (stored or names[-1:])[0] if len(stored) + len(ranges) == 1 else None
    if index_as_id:  # as a copy, since the name may be one such as subject, which means something too
        sources, names = [*sources, sources[names.index(str(index_name))]], [*names, "id"]

    def tables(size: int, columns: list[int]) -> Iterator[pa.Table]:
        wanted = [sources[column] for column in columns]
        read_columns = list({source: None for source in wanted if isinstance(source, str)}) or schema.names[:1]
        # Small buffers and no read-ahead, because one row group may hold the whole file.
        with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            done = 0
            for batch in file.iter_batches(size, columns=read_columns, use_threads=False):
                rows = np.arange(done, done := done + len(batch))
                found = (batch[at] if isinstance(at, str) else at["start"] + at["step"] * rows for at in wanted)
                yield by_position(columns, found)

    def read_rows(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        skipped = max(start - 1, 0)  # row 0 is the header
        for table in tables(cells.CHUNK_CELLS // max(len(columns), 32) + 1, columns):
            yield table[skipped:]
            skipped = max(skipped - len(table), 0)

    first = [row.values() for table in islice(tables(20, list(range(len(names)))), 1) for row in table.to_pylist()]
    return Sheet(head_of([names, *first]), read_rows, may_hold_notes=False), index_name
