"""The one reader of users' spectra. docs/formats.md lists what it accepts.

Its rule: find the readings that a file allows; go on if the file settles which is meant, and otherwise refuse,
naming the alternatives and the remedy. `formats` opens the file, `layouts` finds the spectra in a table,
`quantities` chooses among series by their names, and `grid` takes each spectrum to the 31 bands.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, Array
from skinsim.core.units import UnitVotes
from skinsim.data import cells
from skinsim.data.blocks import Block, Chunk, Hints, Reading
from skinsim.data.converting import UNITS, as_frames
from skinsim.data.failures import naming
from skinsim.data.formats import read_file
from skinsim.data.grid import Grid, grid_of
from skinsim.data.parameters import Parameters

HELD_CHUNKS = 10  # a file no longer than this is read once and held; a longer one is read again for each pass
MOST_NOTES = 8


@dataclass
class SpectraFile:
    """`chunks()` yields tables of `id`, the other columns, the bands in percent and `FAULT`."""

    description: str
    size: int | None
    chunks: Callable[[], Iterator[pd.DataFrame]]
    settled: dict[str, str] = field(default_factory=dict)  # the description's "wavelengths" and "units"

    def whole(self) -> pd.DataFrame:
        """All the spectra as one table, which can hold only one set of bands."""
        chunks = list(self.chunks())
        starts = {next(band for band in BANDS if band in chunk): chunk["id"].iloc[0] for chunk in reversed(chunks)}
        if len(starts) > 1:
            found = ", ".join(f"{name!r} at {band} nm" for band, name in sorted(starts.items()))
            raise InputError(f"The spectra start at different wavelengths ({found}). Read each kind on its own.")
        table = pd.concat(chunks, ignore_index=True)
        if FAULT in table and table[FAULT].isna().all():
            del table[FAULT]
        table.attrs |= {"description": self.description} | self.settled
        return table


def read_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | None = None,
) -> pd.DataFrame:
    """All spectra of a file or folder: `id`, its other columns, and the bands 400, 410, ..., 700 in percent.

    `wavelengths` is "START:STOP:STEP" in nm, for a file that names none. `units` is "percent", "fraction" or
    "absorbance"; the first two are detected if not given. `parameters` is a table with a row for each spectrum,
    whose columns are added. `.attrs["description"]` says how the file was read.
    """
    return open_spectra(path, wavelengths, units, limit, parameters).whole()


def open_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | None = None,
) -> SpectraFile:
    """Like `read_spectra`, for files of any length, which are read a chunk at a time."""
    path = Path(path)
    if units not in (None, *UNITS):
        raise InputError(f"Units must be percent, fraction or absorbance, not {units!r}.")
    given = None if wavelengths is None else _parse_wavelengths(wavelengths)
    beside = None if parameters is None else Parameters(parameters)
    with naming(path):
        reading = read_file(path, Hints(given, units == "absorbance", beside.path if beside else None))
        file = _open(path, reading, None if reading.units else given, units, limit)
    if beside is None:
        return file
    if file.size is not None:
        beside.check_count(file.size)
    has_ids = any("id" in block.carried for block in reading.blocks)
    description = f"{file.description}; parameters from {beside.path.name}"
    return replace(
        file, description=description, size=beside.size, chunks=lambda: beside.joined(file.chunks(), has_ids)
    )


def as_numbers(column: pd.Series) -> pd.Series | None:
    """A carried column as floats, or None unless it has numbers and otherwise only gaps.

    >>> as_numbers(pd.Series(["0,5", "NA", "2"])).tolist()
    [0.5, nan, 2.0]
    """
    text = column.astype(str)
    values = pd.Series(cells.numbers(pa.array(text)), column.index, name=column.name, copy=True)
    gaps = text.isna() | text.str.strip().str.lower().isin(["", "na", "n/a", "#n/a", "nan", "null"])
    return values if values.notna().any() and (values.notna() | gaps).all() else None


def _parse_wavelengths(text: str) -> Array:
    try:
        start, stop, step = map(float, text.split(":"))
        steps = abs((stop - start) / step)
        if 0 < steps < cells.MAX_COLUMNS and abs(steps - round(steps)) < 0.01:
            return np.linspace(start, stop, round(steps) + 1)
    except (ValueError, ZeroDivisionError):
        pass
    raise InputError(
        f"Wavelengths must be START:STOP:STEP in nm, such as 380:780:5, with STOP a whole number of steps "
        f"(under {cells.MAX_COLUMNS:,}) from START; got {text!r}."
    )


def _open(path: Path, reading: Reading, given: Array | None, units: str | None, limit: int | None) -> SpectraFile:
    grid_words = [_checked_grid(block, given).words for block in reading.blocks]

    def read(probes_only: bool = False) -> Iterator[tuple[Grid, Chunk]]:
        count = 0
        for block in reading.blocks:
            grid = grid_of(block.wavelengths)
            for chunk in block.read(grid.used[grid.probes] if probes_only else grid.used, not probes_only):
                if limit is not None and (count := count + chunk.size) > limit:
                    raise InputError(f"it has more than the limit of {limit:,} spectra. Use a sample of them.")
                yield grid, chunk

    held = list(islice(read(), HELD_CHUNKS + 1))
    if not held:
        raise InputError("there is a header but no spectra below it. Export the spectra again.")
    size: int | None = sum(chunk.size for _, chunk in held)
    if len(held) > HELD_CHUNKS:
        held, size = [], None
    source = "fixed" if reading.units else "given" if units else "detected"
    if (settled := reading.units or units) is None:  # from the whole file, as its start may be all dark
        probes = (chunk.at(grid.probes).values() for grid, chunk in held)
        votes = _votes(probes if held else (chunk.values() for _, chunk in read(probes_only=True)))
        settled, size = votes.winner(), votes.size
        if votes.suggest_absorbance:
            reading.notes.append("the values fall towards the red: if they are log10(1 / R), give --units absorbance")

    def chunks() -> Iterator[pd.DataFrame]:
        with naming(path):
            yield from as_frames(held or read(), reading.blocks, settled)

    count = len({block.wavelengths.tobytes() for block in reading.blocks})
    grids = grid_words[0] if count == 1 else f"{count:,} grids, the first of {grid_words[0]}"
    description = "; ".join([*_findings(reading), grids, f"units: {settled} ({source})"])
    return SpectraFile(description, size, chunks, {"wavelengths": grids, "units": f"{settled} ({source})"})


def _checked_grid(block: Block, given: Array | None) -> Grid:
    grid, own = grid_of(block.wavelengths), np.sort(block.wavelengths)
    if given is not None and (len(given) != len(own) or not np.allclose(np.sort(given), own, atol=0.01)):
        raise InputError(f"it names other wavelengths itself ({grid.words}). Leave out --wavelengths.")
    return grid


def _votes(probes: Iterable[Array]) -> UnitVotes:
    votes = UnitVotes()
    for values in tqdm(probes, "Detecting units", unit=" chunks", delay=2, leave=False):
        votes.add(values)
    return votes


def _findings(reading: Reading) -> list[str]:
    """The format, the layout, and what was chosen, left out or assumed."""
    layouts = dict.fromkeys(block.layout for block in reading.blocks)
    notes = list(dict.fromkeys([*reading.notes, *(note for block in reading.blocks for note in block.notes)]))
    more = [f"{len(notes) - MOST_NOTES:,} more such notes"] if len(notes) > MOST_NOTES else []
    return [reading.format, *layouts, *notes[:MOST_NOTES], *more]
