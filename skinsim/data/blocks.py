"""What every format's reader returns: blocks of spectra, each on one grid, still as the file has them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.spectra import Array
from skinsim.data import cells
from skinsim.data.cells import Cells, numbers
from skinsim.data.grid import is_usable


@dataclass
class Chunk:
    """Some spectra of a block. `pieces` holds each wavelength's cells, apart or end to end in one piece."""

    size: int
    pieces: list[Cells]
    carried: dict[str, Cells]
    faults: Cells | None = None  # what is wrong with a row as a whole

    def values(self, scale: float = 1, wavelengths: Array | None = None) -> Array:
        """The (wavelengths, spectra) numbers, or only those at some positions."""
        if wavelengths is not None:
            is_apart = len(self.pieces) > 1
            some = [
                self.pieces[at] if is_apart else self.pieces[0].slice(at * self.size, self.size) for at in wavelengths
            ]
            return Chunk(self.size, some, {}).values(scale)
        values = np.empty(sum(map(len, self.pieces)))
        for piece, part in zip(self.pieces, values.reshape(len(self.pieces), -1), strict=True):
            part[:] = numbers(piece, scale)
        return values.reshape(-1, self.size)

    def typed(self, wavelengths: Array, rows: Array) -> list[str | None]:
        """These cells as they were typed; None where the format holds numbers and no text."""
        text = [piece if cells.is_text(piece) else pa.nulls(len(piece)) for piece in self.pieces]
        starts = np.cumsum([0, *map(len, text)])
        wanted = wavelengths * self.size + rows
        which = np.searchsorted(starts, wanted, "right") - 1
        typed = np.full(len(wanted), None)
        for piece in np.unique(which):
            here = which == piece
            typed[here] = cells.as_text(text[piece].take(wanted[here] - starts[piece])).to_pylist()
        return list(typed)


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
                ids = pc.binary_join_element_wise(source, cells.as_text(own).fill_null(""), " ")
                yield replace(chunk, carried=chunk.carried | {"id": pa.array([source]) if is_lone else ids})

        return replace(self, carried=list(dict.fromkeys(["id", *self.carried])), read=read)

    def is_single(self) -> bool:
        return [chunk.size for chunk in islice(self.read(np.array([0]), False), 2)] == [1]

    def without_blanks(self) -> "Block":
        """The block without the wavelengths that are blank for every spectrum, if the rest make a grid."""
        blank = np.flatnonzero(np.isnan(self.first) & (self.wavelengths > 390) & (self.wavelengths < 710))
        chunks = self.read(blank, False)
        is_blank = np.ones(len(blank), bool)
        while is_blank.any() and (chunk := next(chunks, None)):
            text = cells.as_text(cells.end_to_end(chunk.pieces))
            is_gap = pc.match_substring_regex(text, rf"(?i)^({cells.GAP}|-*)$").fill_null(True)
            is_blank &= np.reshape(is_gap, (len(blank), -1)).all(axis=1)
        kept = np.delete(np.arange(len(self.first)), blank[is_blank])
        if not is_blank.any() or not is_usable(self.wavelengths[kept]):
            return self
        return replace(self, wavelengths=self.wavelengths[kept], read=lambda at, carry: self.read(kept[at], carry))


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
