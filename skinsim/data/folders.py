"""A folder with a file for each spectrum, or for each few."""

import re
from contextlib import suppress
from pathlib import Path

from skinsim.core.errors import InputError
from skinsim.data.account import Account, naming
from skinsim.data.bioskin import RUN_FILES, is_bioskin_run, read_bioskin
from skinsim.data.cells import Reading
from skinsim.data.formats import fixed_reading, open_table, reader_of
from skinsim.data.grid import grid_of
from skinsim.data.layouts.headings import is_sweep, named_column, series_in
from skinsim.data.layouts.rows import LAYOUT
from skinsim.data.layouts.selecting import by_ending
from skinsim.data.quantities import kind_of

MAX_FOLDER_MB = 500
OWN_COLUMNS = ({"id", "verdict", "reason"}, {"file", "tone", "score"})  # of check and fit, and of score
_CLUTTER = re.compile(r"(?i)(\.|~\$).*|thumbs\.db|desktop\.ini")
_NOT_DATA = re.compile(r"(?i)(readme|licen[cs]e).*|.*\.(md|pdf|docx?|html|png|jpe?g|svg|py|r|m|ipynb|log)")


def files_of(path: Path | str) -> list[Path]:
    """The file itself, or the members of a folder in the order in which they are read: 2 before 10."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    if is_bioskin_run(path):
        return [path / name for name in RUN_FILES]
    members = [member for member in _visible(path) if not member.is_dir() and not _NOT_DATA.fullmatch(member.name)]
    return sorted(members, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.name.casefold()), file.name))


def stem_of(file: Path) -> str:
    return Path((file.resolve() if file.is_dir() else file).name.removesuffix(".gz")).stem


def is_own_output(file: Path) -> bool:
    """Whether the file has the columns of one of skinsim's results, and nothing that could be reflectance."""
    with suppress(InputError, IndexError), naming(file):
        header, place = (sheet := open_table(file)).head[0], named_column(sheet.filled_rows)
        kinds = {kind_of(series) for _, nm, series in series_in(header).values() if is_sweep(nm)}
        has_reflectance = (place and place.is_beyond_doubt) or kinds & {None, "reflectance", "unspecified"}
        return any(own <= set(header) for own in OWN_COLUMNS) and not has_reflectance
    return False


def read_path(path: Path, account: Account, parameters: Path | str | None) -> Reading:
    """Every member of a folder must hold spectra, but for skinsim's own results and the file of parameters."""
    if not path.is_dir():
        return reader_of(path)(path, account)
    if is_bioskin_run(path):
        return fixed_reading("BioSkin run, at every fifth of its 2 nm steps", read_bioskin(path))
    members = [file for file in files_of(path) if not (isinstance(parameters, Path) and file.samefile(parameters))]
    if sum(file.stat().st_size for file in members) > MAX_FOLDER_MB * 1e6:
        raise InputError(f"a folder is limited to {MAX_FOLDER_MB} MB. Check its files one at a time.")
    stems = set(by_ending(list(map(stem_of, members)), account, "files"))
    readings = {file: reading for file in members if stem_of(file) in stems and (reading := _member(file, account))}
    if not readings:
        raise InputError("the folder has no files of spectra. Name the folder that holds them, or a file.")
    skipped = (file for file in _visible(path) if file not in readings and not (parameters and file == parameters))
    account.leave_out("folder's entries", sorted(file.name for file in skipped))
    firsts = {file.name: reading.blocks[0] for file, reading in readings.items()}
    tables = (name for name, block in firsts.items() if block.layout == LAYOUT and not block.is_single())
    if len({block.layout for block in firsts.values()}) > 1 and (name := next(tables, None)):
        raise InputError(f"{name} is a table of spectra, and may repeat the files beside it. Move it out, or name it.")
    blocks = [block.within(stem_of(file), len(own) == 1) for file, (_, own, _) in readings.items() for block in own]
    formats = "; ".join(dict.fromkeys(reading.format for reading in readings.values()))
    return Reading(f"folder of {len(readings):,} files ({formats[:200]})", blocks)


def _visible(folder: Path) -> list[Path]:
    return [member for member in folder.iterdir() if not _CLUTTER.fullmatch(member.name)]


def _member(file: Path, account: Account) -> Reading | None:
    try:
        with naming(file.name):
            reading = reader_of(file)(file, account)
            for block in reading.blocks:
                grid_of(block.wavelengths)
    except InputError as error:
        if is_own_output(file):
            return None
        raise InputError(f"{error} Or move it out of the folder.") from error
    return None if reading.blocks[0].layout == LAYOUT and is_own_output(file) else reading
