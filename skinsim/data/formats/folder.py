"""A folder with a file for each spectrum, or for each few."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.data.blocks import Block, Hints, Reading
from skinsim.data.cells import Sheet
from skinsim.data.failures import naming
from skinsim.data.folders import files_of
from skinsim.data.grid import grid_of
from skinsim.data.layouts.selecting import unwanted_labels
from skinsim.data.quantities import listed, says

MAX_FOLDER_MB = 500
VERDICT_COLUMNS = ["id", "verdict", "reason"]


def read(
    path: Path, hints: Hints, read_file: Callable[[Path, Hints], Reading], open_table: Callable[[Path], Sheet]
) -> Reading:
    """Every member must hold spectra, but for skinsim's own verdicts and the file of parameters."""
    members = [file for file in files_of(path) if not (hints.parameters and file.samefile(hints.parameters))]
    if sum(file.stat().st_size for file in members) > MAX_FOLDER_MB * 1e6:
        raise InputError(f"a folder is limited to {MAX_FOLDER_MB} MB. Check its files one at a time.")
    skipped = _named_as_something_else([file.name for file in members], hints)
    readings = {}
    for file in (file for file in members if file.name not in skipped):
        try:
            with naming(file.name):
                reading = read_file(file, hints)
                for block in reading.blocks:
                    grid_of(block.wavelengths)
        except InputError as error:
            if not _holds_verdicts(file, open_table):
                raise InputError(f"{error} If it is no spectrum, move it out of the folder.") from error
            skipped[file.name] = None
            continue
        if reading.blocks[0].carried[:3] == VERDICT_COLUMNS:  # with a second series that was carried through
            skipped[file.name] = None
        else:
            readings[file] = reading
    if not readings:
        raise InputError("the folder has no files of spectra. Name the folder that holds them, or a file.")
    _refuse_odd_tables(readings)

    blocks = [block for file, reading in readings.items() for block in _named_after(file, reading.blocks)]
    formats = "; ".join(dict.fromkeys(reading.format for reading in readings.values()))
    notes = [note for reading in readings.values() for note in reading.notes]
    notes += [f"files left out: {listed(skipped)}"] if skipped else []
    return Reading(f"folder of {len(readings):,} files ({formats[:200]})", blocks, notes)


def _named_as_something_else(names: list[str], hints: Hints) -> dict[str, None]:
    """Such as cheek_SCE.csv beside cheek_SCI.csv. Any other name may be a person's initials or a skin tone."""
    telling = r"transmitt\w*|absorbance|sce"
    if not any(says(name, telling) for name in names):
        return {}
    return dict.fromkeys(name for name in unwanted_labels(names, "", hints.absorbance) if says(name, telling))


def _holds_verdicts(file: Path, open_table: Callable[[Path], Sheet]) -> bool:
    try:
        with naming(file):
            return [row[:3] for row in open_table(file).head[:1]] == [VERDICT_COLUMNS]
    except InputError:
        return False


def _refuse_odd_tables(readings: dict[Path, Reading]) -> None:
    """A table of many spectra among single ones is most likely their summary, or an output."""
    if len({reading.blocks[0].layout for reading in readings.values()}) == 1:
        return
    for file, reading in readings.items():
        if reading.blocks[0].layout == "spectra in rows" and not reading.blocks[0].is_single():
            raise InputError(
                f"{file.name} is a table of spectra, unlike the files beside it, and may repeat them. "
                "Move it out of the folder, or name it alone."
            )


def _named_after(file: Path, blocks: list[Block]) -> list[Block]:
    """A spectrum's id is its file's name, followed by its own id if the file holds several."""
    stem = Path(file.name.removesuffix(".gz")).stem
    if len(blocks) == 1 and blocks[0].is_single():
        return [blocks[0].with_ids(lambda own: pa.array([stem]))]
    return [block.with_ids(lambda own: pc.binary_join_element_wise(stem, own, " ")) for block in blocks]
