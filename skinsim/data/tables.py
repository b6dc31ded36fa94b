"""The one reader of users' spectra. docs/formats.md lists what it accepts.

Its rule: every row or column of numbers is judged, or the file is refused. `quantities` lists the only exceptions.
`formats` opens the file, `layouts` finds the spectra in a table, and `grid` takes each spectrum to the bands.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, FAULT, FAULT_WORDS, Array, fault_codes
from skinsim.core.units import UnitVotes
from skinsim.data import cells
from skinsim.data.account import Account, LeftOutWarning, naming
from skinsim.data.cells import Block, Cells, Chunk, as_text, numbers
from skinsim.data.folders import read_path, stem_of
from skinsim.data.grid import Grid, grid_of, is_usable
from skinsim.data.parameters import Parameters
from skinsim.data.quantities import is_certain

HELD_CHUNKS = 10  # a file no longer than this is read once and held; a longer one is read again for each pass
LEAST_ROWS = 4096  # small blocks, such as the files of a folder, are gathered into tables of about this many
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
        blocks = [_without_blanks(block, len(blocks) == 1, account) for block in blocks]
        grids = list({block.wavelengths.tobytes(): grid_of(block.wavelengths).words for block in blocks}.values())
        if not (held := list(islice(_chunks(blocks, limit), HELD_CHUNKS + 1))):
            raise InputError("there is a header but no spectra below it. Export the spectra again.")
        held, size = ([], None) if len(held) > HELD_CHUNKS else (held, sum(chunk.size for _, chunk in held))
        source = "fixed" if fixed_units else "given" if units else "detected"
        if (scale := fixed_units or units) is None:  # from the whole file, as its start may be all dark
            votes, sample = UnitVotes(), held or _chunks(blocks, limit, probes_only=True)
            for grid, chunk in tqdm(sample, "Detecting units", unit=" chunks", delay=2, leave=False):
                votes.add(np.array([numbers(chunk.at(at)) for at in (grid.probes if held else range(4))]))
            scale, size = votes.winner(), votes.size
            account.notes += [_FALLING] * votes.suggest_absorbance
    if beside and size is not None:
        beside.check_count(size)

    def chunks() -> Iterator[pd.DataFrame]:
        frames = _as_frames(held or _chunks(blocks, limit), blocks, scale, stem_of(path) if size == 1 else "")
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
    values = pd.Series(numbers(pa.array(text)), column.index, name=column.name, copy=True)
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


def _without_blanks(block: Block, is_alone: bool, account: Account) -> Block:
    """The block without the wavelengths that are blank for every spectrum, if the rest make a grid."""
    blank = np.flatnonzero(np.isnan(block.first) & (block.wavelengths > 390) & (block.wavelengths < 710))
    is_blank, chunks = np.ones(len(blank), bool), block.read(blank, False)
    while is_blank.any() and (chunk := next(chunks, None)):
        is_gap = pc.match_substring_regex(as_text(cells.end_to_end(chunk.pieces)), rf"(?i)^({cells.GAP}|-*)$")
        is_blank &= np.reshape(is_gap, (len(blank), -1)).all(axis=1)
    nm = block.wavelengths[kept := np.delete(np.arange(len(block.first)), blank[is_blank])]
    # Among several blocks, blanks at the start of one are missing values, and no late start.
    if not is_blank.any() or not is_usable(nm) or (min(nm) >= 402 and not is_alone):
        return block
    account.notes.append(f"{is_blank.sum():,} wavelengths blank for every spectrum")
    return replace(block, wavelengths=nm, read=lambda at, carry: block.read(kept[at], carry))


def _as_frames(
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
