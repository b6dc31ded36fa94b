"""The one reader of users' spectra. docs/formats.md lists what it accepts.

Its rule: every row or column of numbers is judged, or the file is refused. `quantities` lists the only exceptions.
`formats` opens the file, `layouts` finds the spectra in a table, and `grid` takes each spectrum to the bands.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, Array
from skinsim.core.units import UnitVotes
from skinsim.data import cells
from skinsim.data.account import Account, LeftOutWarning, naming
from skinsim.data.blocks import Block, Chunk, as_frames
from skinsim.data.folders import read_path, stem_of
from skinsim.data.grid import Grid, grid_of
from skinsim.data.parameters import Parameters

HELD_CHUNKS = 10  # a file no longer than this is read once and held; a longer one is read again for each pass
MOST_NOTES = 10
_FALLING = "the values fall towards the red: if they are log10(1 / R), give --units absorbance"


@dataclass
class SpectraFile:
    """`chunks()` yields tables of `id`, the other columns, the bands in percent and `FAULT`."""

    findings: list[str]
    account: Account
    size: int | None
    chunks: Callable[[], Iterator[pd.DataFrame]]
    settled: dict[str, str]  # the description's "wavelengths" and "units"

    @property
    def description(self) -> str:
        return "; ".join([*self.findings, *self.account.losses()])

    def whole(self) -> pd.DataFrame:
        """All the spectra as one table, which can hold only one set of bands."""
        chunks = list(self.chunks())
        starts = {next(band for band in BANDS if band in chunk): chunk["id"].iloc[0] for chunk in reversed(chunks)}
        if len(starts) > 1:
            found = ", ".join(f"{name!r} at {band} nm" for band, name in sorted(starts.items()))
            raise InputError(f"The spectra start at different wavelengths ({found}). Read each kind on its own.")
        table = pd.concat(chunks, ignore_index=True)
        if table[FAULT].isna().all():
            del table[FAULT]
        table.attrs |= {"description": self.description} | self.settled
        return table


def read_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | pd.DataFrame | None = None,
    series: str | None = None,
) -> pd.DataFrame:
    """All spectra of a file or folder: `id`, its other columns, and the bands 400, 410, ..., 700 in percent.

    `wavelengths` is "START:STOP:STEP" in nm, for a file that names none. `units` is "percent", "fraction" or
    "absorbance"; the first two are detected if not given. `parameters` is a table with a row for each spectrum,
    whose columns are added. `series` names the series, column, sheet or label to judge, or is "all".
    `.attrs["description"]` says how the file was read, and whatever is left out gives a `LeftOutWarning`.
    """
    return open_spectra(path, wavelengths, units, limit, parameters, series).whole()


def open_spectra(
    path: Path | str,
    wavelengths: str | None = None,
    units: str | None = None,
    limit: int | None = None,
    parameters: Path | str | pd.DataFrame | None = None,
    series: str | None = None,
) -> SpectraFile:
    """Like `read_spectra`, for files of any length, which are read a chunk at a time."""
    path = Path(path)
    if units not in (None, "percent", "fraction", "absorbance"):
        raise InputError(f"Units must be percent, fraction or absorbance, not {units!r}.")
    account = Account(None if wavelengths is None else _parse_wavelengths(wavelengths), units == "absorbance", series)
    beside = None if parameters is None else Parameters(parameters)
    with naming(path):
        form, blocks, fixed_units = read_path(path, account, beside.path if beside else None)
        account.refuse_idle_options()
        for at, block in enumerate(blocks):
            blocks[at] = block.without_blanks(may_start_later=len(blocks) == 1)  # or else they are missing values
            if count := len(block.wavelengths) - len(blocks[at].wavelengths):
                account.notes.append(f"{count:,} wavelengths blank for every spectrum")
        grids = list({block.wavelengths.tobytes(): grid_of(block.wavelengths).words for block in blocks}.values())
        if not (held := list(islice(_chunks(blocks, limit), HELD_CHUNKS + 1))):
            raise InputError("there is a header but no spectra below it. Export the spectra again.")
        held, size = ([], None) if len(held) > HELD_CHUNKS else (held, sum(chunk.size for _, chunk in held))
        source = "fixed" if fixed_units else "given" if units else "detected"
        if (scale := fixed_units or units) is None:  # from the whole file, as its start may be all dark
            votes, sample = UnitVotes(), held or _chunks(blocks, limit, probes_only=True)
            for grid, chunk in tqdm(sample, "Detecting units", unit=" chunks", delay=2, leave=False):
                votes.add(np.array([cells.numbers(chunk.at(at)) for at in (grid.probes if held else range(4))]))
            scale, size = votes.winner(), votes.size
            account.notes += [_FALLING] * votes.suggest_absorbance
    if beside and size is not None:
        beside.check_count(size)

    def chunks() -> Iterator[pd.DataFrame]:
        frames = as_frames(held or _chunks(blocks, limit), blocks, scale, stem_of(path) if size == 1 else "")
        with naming(path):
            yield from beside.joined(frames, any("id" in block.carried for block in blocks)) if beside else frames
        if losses := account.losses():
            warn(f"{path}: {'; '.join(losses)}", LeftOutWarning, skip_file_prefixes=(str(Path(__file__).parents[1]),))

    notes = list(dict.fromkeys(account.notes))[:MOST_NOTES]
    words = grids[0] if len(grids) == 1 else f"{len(grids):,} grids, the first of {grids[0]}"
    findings = [form, *dict.fromkeys(block.layout for block in blocks), *notes, words, f"units: {scale} ({source})"]
    findings += [f"parameters from {Path(beside.path).name}"] if beside else []
    settled = {"wavelengths": words, "units": f"{scale} ({source})"}
    return SpectraFile(findings, account, beside.size if beside else size, chunks, settled)


def as_numbers(column: pd.Series) -> pd.Series | None:
    """A carried column as floats, or None unless it has numbers and otherwise only gaps.

    >>> as_numbers(pd.Series(["0,5", "NA", "2"])).tolist()
    [0.5, nan, 2.0]
    """
    text = column.astype(str)
    values = pd.Series(cells.numbers(pa.array(text)), column.index, name=column.name, copy=True)
    gaps = text.fillna("").str.strip().str.fullmatch("(nan?|#?n/a|null)?", case=False)
    return values if values.notna().any() and (values.notna() | gaps).all() else None


def _parse_wavelengths(text: str) -> Array:
    with suppress(ValueError, ZeroDivisionError):
        start, stop, step = map(float, text.split(":"))
        steps = abs((stop - start) / step)
        if 0 < steps < cells.MAX_COLUMNS and abs(steps - round(steps)) < 0.01:
            return np.linspace(start, stop, round(steps) + 1)
    raise InputError(
        f"Wavelengths must be START:STOP:STEP in nm, such as 380:780:5, with STOP a whole number of steps "
        f"(under {cells.MAX_COLUMNS:,}) from START; got {text!r}."
    )


def _chunks(blocks: list[Block], limit: int | None, probes_only: bool = False) -> Iterator[tuple[Grid, Chunk]]:
    count = 0
    for block in blocks:
        grid = grid_of(block.wavelengths)
        for chunk in block.read(grid.used[grid.probes] if probes_only else grid.used, not probes_only):
            if limit is not None and (count := count + chunk.size) > limit:
                raise InputError(f"it has more than the limit of {limit:,} spectra. Use a sample of them.")
            yield grid, chunk
