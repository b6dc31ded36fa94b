"""What every format's reader returns: blocks of spectra, each on one grid, still as the file has them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, WAVELENGTHS, Array
from skinsim.data import cells
from skinsim.data.cells import Cells, numbers


class Hints(NamedTuple):
    """What the user said of the file."""

    wavelengths: Array | None = None
    absorbance: bool = False
    parameters: Path | None = None  # a file that is no spectrum, even in a folder of them


@dataclass
class Chunk:
    """Some spectra of a block. `pieces` holds each wavelength's cells, apart or end to end in one piece."""

    size: int
    pieces: list[Cells]
    carried: dict[str, Cells]
    faults: Cells | None = None  # what is wrong with a row as a whole

    def values(self, scale: float = 1) -> Array:
        """The (wavelengths, spectra) numbers."""
        values = np.empty(sum(map(len, self.pieces)))
        for piece, part in zip(self.pieces, values.reshape(len(self.pieces), -1), strict=True):
            part[:] = numbers(piece, scale)
        return values.reshape(-1, self.size)

    def at(self, wavelengths: Array) -> "Chunk":
        """Only the cells at these positions."""
        if len(self.pieces) > 1:
            return Chunk(self.size, [self.pieces[at] for at in wavelengths], {})
        return Chunk(self.size, [self.pieces[0].slice(at * self.size, self.size) for at in wavelengths], {})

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
    notes: list[str] = field(default_factory=list)  # what was chosen, left out or assumed

    def with_ids(self, ids: Callable[[Cells], Cells]) -> "Block":
        """The block with ids made from its own, which count from 1 if it has none."""

        def read(positions: Array, carry: bool) -> Iterator[Chunk]:
            done = 0
            for chunk in self.read(positions, carry):
                own = chunk.carried.get("id", pa.array(np.arange(done, done := done + chunk.size) + 1))
                yield replace(chunk, carried=chunk.carried | {"id": ids(cells.as_text(own).fill_null(""))})

        return replace(self, carried=list(dict.fromkeys(["id", *self.carried])), read=read)

    def named(self, name: str) -> "Block":
        """The block with this id, if it has just one spectrum."""
        return self.with_ids(lambda own: pa.array([name])) if self.is_single() else self

    def is_single(self) -> bool:
        return [chunk.size for chunk in islice(self.read(np.array([0]), False), 2)] == [1]


@dataclass
class Reading:
    """A file as its format's reader found it. `units` is set where the format fixes them, and the grid."""

    format: str
    blocks: list[Block]
    notes: list[str] = field(default_factory=list)
    units: str | None = None

    @classmethod
    def of_table(cls, name: str, table: pd.DataFrame) -> Self:
        """For a format with a reader of its own, which gives the 31 bands in percent."""
        carried = {column: pa.array(table[column]) for column in table if column not in BANDS}
        values = pa.array(table[BANDS].to_numpy().T.ravel())
        places = np.arange(len(values)).reshape(len(BANDS), -1)
        return cls(name, [held_block("spectra in rows", WAVELENGTHS, values, places, carried)], units="percent")


def held_block(layout: str, wavelengths: Array, values: pa.Array, places: Array, carried: dict[str, Cells]) -> Block:
    """Spectra in memory. `places` is (wavelengths, spectra): each cell's position in `values`, or -1 for none."""

    def read(positions: Array, carry: bool) -> Iterator[Chunk]:
        step = cells.CHUNK_CELLS // max(len(positions), 32) + 1
        for start in range(0, places.shape[1], step):
            rows = slice(start, start + step)
            wanted = places[positions, rows]
            piece = values.take(pa.array(wanted.ravel(), mask=wanted.ravel() < 0))
            yield Chunk(wanted.shape[1], [piece], {name: column[rows] for name, column in carried.items() if carry})

    return Block(layout, wavelengths, list(carried), read)


def refuse_past_held_limit(count: int) -> None:
    if count > cells.MAX_HELD_CELLS:
        raise InputError(
            f"spectra in columns or long form are limited to {cells.MAX_HELD_CELLS:,} cells. Save one row per spectrum."
        )
