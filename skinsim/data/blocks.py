"""Blocks of spectra, each on one grid and still as the file has them, and their conversion to tables of bands."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.spectra import BANDS, FAULT, FAULT_WORDS, Array, fault_codes
from skinsim.data import cells
from skinsim.data.cells import Cells, as_text, end_to_end, numbers
from skinsim.data.grid import Grid, is_usable
from skinsim.data.quantities import is_certain

LEAST_ROWS = 4096  # small blocks, such as the files of a folder, are gathered into tables of about this many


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

    def without_blanks(self, may_start_later: bool) -> "Block":
        """The block without the wavelengths that are blank for every spectrum, if the rest make a grid."""
        blank = np.flatnonzero(np.isnan(self.first) & (self.wavelengths > 390) & (self.wavelengths < 710))
        is_blank, chunks = np.ones(len(blank), bool), self.read(blank, False)
        while is_blank.any() and (chunk := next(chunks, None)):
            is_gap = pc.match_substring_regex(as_text(end_to_end(chunk.pieces)), rf"(?i)^({cells.GAP}|-*)$")
            is_blank &= np.reshape(is_gap, (len(blank), -1)).all(axis=1)
        nm = self.wavelengths[kept := np.delete(np.arange(len(self.first)), blank[is_blank])]
        if not is_blank.any() or not is_usable(nm) or (min(nm) >= 402 and not may_start_later):
            return self
        return replace(self, wavelengths=nm, read=lambda at, carry: self.read(kept[at], carry))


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
        step = cells.CHUNK_CELLS // max(len(positions), 32) + 1
        for start in range(0, places.shape[1], step):
            rows = slice(start, start + step)
            wanted = places[positions, rows]
            yield Chunk(wanted.shape[1], [take(wanted)], {name: own[rows] for name, own in carried.items() if carry})

    return Block(layout, wavelengths, list(carried), read, numbers(take(places[:, 0])))


def as_frames(
    chunks: Iterable[tuple[Grid, Chunk]], blocks: list[Block], units: str, lone_id: str
) -> Iterator[pd.DataFrame]:
    """Tables of `id`, the carried columns, the bands in percent and the faults.

    Where several blocks meet, what they carry becomes text. `lone_id` is for a lone spectrum without an id.
    """
    names, done = list(dict.fromkeys(name for block in blocks for name in ("id", *block.carried))), 0
    least = 1 if len(blocks) == 1 else LEAST_ROWS
    for (count, _), group in groupby(chunks, lambda pair: (len(pair[0].centres), (done + pair[1].size) // least)):
        parts, first = [], done
        for grid, chunk in group:
            ordinals = np.arange(done, done := done + chunk.size) + 1
            carried = {name: chunk.carried.get(name, pa.nulls(chunk.size)) for name in names}
            carried["id"] = as_text(chunk.carried.get("id", pa.array(ordinals)))
            if lone_id and ("id" not in chunk.carried or is_certain(str(carried["id"][0]), "reflectance")):
                carried["id"] = pa.array([lone_id])
            if len(blocks) > 1:
                carried = {name: column.cast(pa.string()) for name, column in carried.items()}
            parts.append((pa.table(carried), *_bands_and_faults(grid, chunk, units)))
        tables, bands, faults = zip(*parts, strict=True)
        index, values = pd.RangeIndex(first, done), np.hstack(bands) if len(bands) > 1 else bands[0]
        spectra = pd.DataFrame(values.T, index, BANDS[-count:], copy=False)
        spectra[FAULT] = pa.chunked_array(faults).to_pandas().array
        yield pd.concat([cells.as_frame(pa.concat_tables(tables), index), spectra], axis=1)


def _bands_and_faults(grid: Grid, chunk: Chunk, units: str) -> tuple[Array, Cells]:
    """The (bands, n) reflectances, and the faults that cannot be seen from those alone."""
    values = np.empty((len(grid.nm), chunk.size))
    with np.errstate(over="ignore"):
        for piece, part in zip(chunk.pieces, values.reshape(len(chunk.pieces), -1), strict=True):
            part[:] = numbers(piece, 100 if units == "fraction" else 1)
        values = 100 * 10**-values if units == "absorbance" else values
    bands, spoilers = grid.bands(values)
    if chunk.faults is None and spoilers.max() < 0:
        return bands, pa.nulls(chunk.size, pa.string())
    faults = np.full(chunk.size, None)
    for pixel in np.unique(spoilers[spoilers >= 0]).tolist():
        rows, nm = np.flatnonzero(spoilers == pixel), grid.nm[pixel]
        cells_there = chunk.at(pixel).take(rows).to_pylist()
        for row, code, typed in zip(rows, fault_codes(values[pixel, rows]), cells_there, strict=True):
            faults[row] = None if nm % 10 == 0 else f"{FAULT_WORDS[code]} at {nm:g} nm"
            if np.isnan(values[pixel, row]) and isinstance(typed, str) and typed.strip().lower() not in ("", "nan"):
                faults[row] = f"non-numeric value {typed.strip()[:40]!r} at {nm:g} nm"
    if chunk.faults is not None:
        bands[:, chunk.faults != ""] = np.nan
        faults = np.where(chunk.faults != "", chunk.faults, faults)
    return bands, pa.array(faults, pa.string())
