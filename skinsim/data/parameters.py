"""A simulator's parameters from a file or table of their own, joined row for row to its spectra."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.data import cells
from skinsim.data.account import naming
from skinsim.data.cells import Sheet, as_text, by_position, cell_at, numbers_in
from skinsim.data.formats import open_table


class Parameters:
    """A table with a row for each spectrum. It is streamed, as the spectra are."""

    def __init__(self, source: Path | str | pd.DataFrame) -> None:
        self.path = "The table of parameters" if isinstance(source, pd.DataFrame) else Path(source)
        with naming(self.path):
            if isinstance(source, pd.DataFrame):
                self._sheet = Sheet([], lambda _, at, __: iter([by_position(at, (source.iloc[:, i] for i in at))]))
                self._start, self._width, self._names = 0, source.shape[1], dict(enumerate(map(str, source)))
            else:
                self._sheet = open_table(Path(source))
                self._start, self._width, self._names = _columns(self._sheet)
            self._id = -1 if (found := cells.id_column(self._names)) is None else found
            self.size = sum(map(len, self._tables(list(self._names)[:1])))

    def check_count(self, spectra: int) -> None:
        if spectra != self.size:
            raise InputError(
                f"{self.path} has {self.size:,} rows of parameters, but there are {spectra:,} spectra. "
                "Give one row for each spectrum, in the same order."
            )

    def joined(self, chunks: Iterable[pd.DataFrame], has_ids: bool) -> Iterator[pd.DataFrame]:
        """The chunks with the parameters after their `id`. Spectra without ids of their own take the table's."""
        tables, chunks = self._tables(list(self._names)), iter(chunks)
        waiting, done, heading = next(tables), 0, cells.plain(self._names.get(self._id, ""))
        # A column of ids or row numbers is not repeated, but one named `label` may say something of its own.
        is_repeat = not has_ids or heading.endswith("id") or heading in ("", *cells.INDEX_NAMES)
        kept = {at: name for at, name in self._names.items() if at != self._id or not is_repeat}
        for chunk in chunks:
            if (done := done + len(chunk)) > self.size:
                self.check_count(done + sum(map(len, chunks)))
            while len(waiting) < len(chunk):
                waiting = pa.concat_tables([waiting, next(tables)])
            table, waiting = waiting[: len(chunk)], waiting[len(chunk) :]
            if self._id >= 0:
                theirs = as_text(table[str(self._id)]).to_pandas().set_axis(chunk.index)
                chunk = chunk if has_ids else chunk.assign(id=theirs)
                differs = (ours := chunk["id"].astype(str)) != theirs
                if differs.any() and (heading.endswith("id") or theirs.isin(ours).all()):
                    raise InputError(
                        f"{self.path} has the id {theirs[differs].iloc[0]!r} where the spectra have "
                        f"{ours[differs].iloc[0]!r}. Put both in the same order, or remove the ids from the parameters."
                    )
            names = cells.carried_names(kept, None, taken=map(str, chunk.columns))
            frame = cells.as_frame(table.select(map(str, names)).rename_columns(list(names.values())), chunk.index)
            yield pd.concat([chunk[["id"]], frame, chunk.drop(columns="id")], axis=1)
        self.check_count(done)

    def _tables(self, columns: list[int]) -> Iterator[pa.Table]:
        with naming(self.path):
            for table in self._sheet.read(self._start, columns, self._width):
                if (cells.row_lengths(table, self._width) > self._width).any():
                    raise InputError(f"a row has more cells than the header's {self._width}. Remove the surplus.")
                yield table.select(range(len(columns)))


def _columns(sheet: Sheet) -> tuple[int, int, dict[int, str]]:
    """The first row of values, the table's width, and each column's name."""
    if not (rows := sheet.filled_rows):
        raise InputError("there are no parameters. Save a header and one row for each spectrum.")
    filled = {index: sum(map(bool, row)) for index, row in rows.items()}
    typical = np.median(list(filled.values())[len(rows) // 2 :])
    first = next(index for index in rows if filled[index] >= max(typical - 1, min(typical, 2)))  # titles are narrower
    below = [row for index, row in rows.items() if index > first]
    header, width = rows[first], len(rows[first])
    if width == 2 and len(rows.get(first - 1, ())) == 1 and all(cell.isdigit() for cell in header):
        raise InputError(f"{','.join(header)} could be one number or two. Use decimal points, or head both columns.")
    numbered = header == [str(position) for position in range(width)] and width > 1
    if not numbered and np.isfinite(numbers_in(header)).sum() >= filled[first] / 2:
        return first, width, {position: f"parameter_{position + 1}" for position in range(width)}
    if not below:
        raise InputError("there is a header but no parameters below it. Export them again.")
    if all(len(row) == width + 1 and row[-1] for row in below):  # R writes no heading above its row names
        header = ["", *header]
    used = (at for at, name in enumerate(header) if name or any(cell_at(row, at) for row in below))
    return first + 1, len(header), {at: f"parameter_{at + 1}" if numbered else header[at] for at in used}
