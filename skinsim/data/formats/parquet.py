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
from skinsim.data.cells import Sheet, by_position, head_of, id_column
from skinsim.data.layouts import find_blocks, heads_bands


def read(path: Path, account: Account) -> Reading:
    return Reading("Parquet", find_blocks(sheet(path), account))


def sheet(path: Path) -> Sheet:
    from pyarrow import parquet

    schema = parquet.read_schema(path)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"the column {repeated[0]!r} occurs twice. Remove or rename one of the two.")
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    # An evenly spaced index is stored as its start and step; the default one says nothing.
    ranges = [at for at in indexes if isinstance(at, dict) and (at["name"], at["start"], at["step"]) != (None, 0, 1)]
    sources, names = (
        [*schema.names, *ranges],
        [*schema.names, *(str(at["name"] or "__index_level_0__") for at in ranges)],
    )
    if len(indexes) == 1 and indexes[0] in sources and heads_bands(names) and id_column(dict(enumerate(names))) is None:
        sources, names = (
            [*sources, *indexes],
            [*names, "id"],
        )  # a copy, since a name such as subject means something too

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
    return Sheet(head_of([names, *first]), read_rows)
