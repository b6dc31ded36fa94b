"""A folder with a file for each spectrum, or for each few."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.blocks import Block, Chunk, Hints, Reading
from skinsim.data.cells import as_text
from skinsim.data.failures import naming
from skinsim.data.folders import files_of
from skinsim.data.grid import grid_of
from skinsim.data.quantities import is_only_quantity, listed

MAX_FOLDER_MB = 500


def read(path: Path, hints: Hints, read_file: Callable[[Path, Hints], Reading]) -> Reading:
    """Every member must hold spectra, but for skinsim's own verdicts and the file of parameters."""
    members = [file for file in files_of(path) if not (hints.parameters and file.samefile(hints.parameters))]
    if sum(file.stat().st_size for file in members) > MAX_FOLDER_MB * 1e6:
        raise InputError(f"a folder is limited to {MAX_FOLDER_MB} MB. Check its files one at a time.")
    readings, skipped = {}, []
    for file in members:
        with naming(file.name):
            try:
                readings[file] = read_file(file, hints)
                for block in readings[file].blocks:
                    grid_of(block.wavelengths)
            except InputError as error:
                if not _holds_verdicts(file):
                    raise InputError(f"{error} If it is no spectrum, move it out of the folder.") from error
                readings.pop(file, None)
                skipped.append(file.name)
    if not readings:
        raise InputError("the folder has no files of spectra. Name the folder that holds them, or a file.")
    _refuse_odd_tables(readings)

    blocks = []
    for file, reading in readings.items():
        is_alone = len(reading.blocks) == 1 and _count(reading.blocks[0]) == 1
        blocks += [_named_after(file, block, is_alone) for block in reading.blocks]
    formats = "; ".join(dict.fromkeys(reading.format for reading in readings.values()))
    notes = [note for reading in readings.values() for note in reading.notes]
    notes += [f"verdicts left out: {listed(skipped)}"] if skipped else []
    return Reading(f"folder of {len(readings):,} files ({formats[:200]})", blocks, notes)


def _holds_verdicts(file: Path) -> bool:
    from skinsim.data.formats import open_table

    try:
        return [row[:3] for row in open_table(file).head[:1]] == [["id", "verdict", "reason"]]
    except InputError:
        return False


def _count(block: Block) -> int:
    """The number of spectra, or at least that in the first chunk."""
    return next((chunk.size for chunk in block.read(np.array([0]), False)), 0)


def _refuse_odd_tables(readings: dict[Path, Reading]) -> None:
    """A table of many spectra among single ones is most likely their summary, or an output."""
    if len({reading.blocks[0].layout for reading in readings.values()}) == 1:
        return
    for file, reading in readings.items():
        if reading.blocks[0].layout == "spectra in rows" and _count(reading.blocks[0]) > 1:
            raise InputError(
                f"{file.name} is a table of spectra, unlike the files beside it, and may repeat them. "
                "Move it out of the folder, or name it alone."
            )


def _named_after(file: Path, block: Block, is_alone: bool) -> Block:
    """A spectrum's id is its file's name, followed by its own id if the file holds several."""
    stem = Path(file.name.removesuffix(".gz")).stem

    def read_named(positions: Array, carry: bool) -> Iterator[Chunk]:
        done = 0
        with naming(file.name):
            for chunk in block.read(positions, carry):
                if carry and is_alone:
                    chunk.carried["id"] = pa.array([stem])
                elif carry:
                    own = chunk.carried.get("id", pa.array(np.arange(done, done + chunk.size) + 1))
                    chunk.carried["id"] = pc.binary_join_element_wise(stem, as_text(own).fill_null(""), " ")
                done += chunk.size
                yield chunk

    notes = [note for note in block.notes if not note.startswith("column ") or is_only_quantity(note[7:])]
    return replace(block, carried=list(dict.fromkeys(["id", *block.carried])), read=read_named, notes=notes)
