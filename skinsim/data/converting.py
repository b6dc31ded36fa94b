"""From a file's cells to tables of `id`, the carried columns, the 31 bands in percent and the faults."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.spectra import BANDS, FAULT, FAULT_WORDS, Array, fault_codes
from skinsim.data.blocks import Block, Chunk
from skinsim.data.carried import as_frame
from skinsim.data.cells import Cells, as_text
from skinsim.data.grid import Grid

UNITS = ("percent", "fraction", "absorbance")
LEAST_ROWS = 4096  # small blocks, such as the files of a folder, are gathered into tables of this many


class _Converted(NamedTuple):
    carried: pa.Table
    bands: Array
    faults: Cells


def as_frames(
    chunks: Iterable[tuple[Grid, Chunk]], blocks: list[Block], units: str, lone_id: str | None
) -> Iterator[pd.DataFrame]:
    """Tables with the same columns and types, but for the bands that a late-starting grid lacks.

    Where several blocks meet, what they carry becomes text. `lone_id` is for a lone spectrum without an id.
    """
    names = list(dict.fromkeys(name for block in blocks for name in ("id", *block.carried)))
    waiting: list[_Converted] = []
    first = done = 0
    for grid, chunk in chunks:
        if waiting and (len(blocks) == 1 or done - first >= LEAST_ROWS or len(waiting[0].bands) != len(grid.centres)):
            yield _frame(waiting, pd.RangeIndex(first, done))
            waiting, first = [], done
        ids = (
            chunk.carried["id"]
            if "id" in chunk.carried
            else pa.array([lone_id] if lone_id else np.arange(chunk.size) + done + 1)
        )
        carried = {name: chunk.carried.get(name, pa.nulls(chunk.size)) for name in names}
        carried["id"] = as_text(ids).fill_null("")
        if len(blocks) > 1:
            carried = {name: cells.cast(pa.string()) for name, cells in carried.items()}
        waiting.append(_Converted(pa.table(carried), *_bands_and_faults(grid, chunk, units)))
        done += chunk.size
    yield _frame(waiting, pd.RangeIndex(first, done))


def _bands_and_faults(grid: Grid, chunk: Chunk, units: str) -> tuple[Array, Cells]:
    """The (bands, n) reflectances, and the faults that cannot be seen from those alone."""
    with np.errstate(over="ignore"):
        values = chunk.values(100 if units == "fraction" else 1)
        values = 100 * 10**-values if units == "absorbance" else values
    bands, spoilers = grid.bands(values)
    faults = pa.nulls(chunk.size, pa.string())
    if len(rows := np.flatnonzero(spoilers >= 0)):
        pixels = spoilers[rows]
        found = zip(fault_codes(values[pixels, rows]), chunk.typed(pixels, rows), grid.nm[pixels], strict=True)
        sentences = np.full(chunk.size, None)
        sentences[rows] = [_fault(*cell) for cell in found]
        faults = pa.array(sentences, pa.string())
    if chunk.faults is not None:
        bands[:, chunk.faults.is_valid().to_numpy(zero_copy_only=False)] = np.nan
        faults = pc.coalesce(chunk.faults, faults)
    return bands, faults


def _fault(code: int, typed: str | None, nm: float) -> str | None:
    if FAULT_WORDS[code] == "missing value" and typed and typed.lower() != "nan":
        return f"non-numeric value {typed[:40]!r} at {nm:g} nm"
    return None if nm % 10 == 0 else f"{FAULT_WORDS[code]} at {nm:g} nm"


def _frame(parts: list[_Converted], index: pd.Index) -> pd.DataFrame:
    carried = pa.concat_tables(part.carried for part in parts)
    bands = parts[0].bands if len(parts) == 1 else np.hstack([part.bands for part in parts])
    faults = pa.chunked_array([part.faults for part in parts]).to_pandas().set_axis(index).rename(FAULT)
    others = as_frame(dict(zip(carried.column_names, carried.columns, strict=True)), index)
    return pd.concat([others, pd.DataFrame(bands.T, index, BANDS[-len(bands) :], copy=False), faults], axis=1)
