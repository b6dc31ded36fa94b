"""NumPy's .npy and .npz, and MATLAB's .mat."""

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data import cells, layouts
from skinsim.data.account import Account, listed
from skinsim.data.cells import Block, Chunk, Reading
from skinsim.data.layouts.headings import in_nm, is_count, is_monotonic, is_sweep, names_wavelength
from skinsim.data.quantities import choose_one

MAX_UNPACKED_MB = 1000
_TOO_LARGE = f"unpacked, it is past the limit of {MAX_UNPACKED_MB:,} MB. Save the spectra as .npy."
_ELEMENT = re.compile(r"\(\d+\)")
type Source = Callable[[], Array]
type Arrays = dict[str, Array]


def read_npy(path: Path, account: Account) -> Reading:
    """The file is mapped anew for each chunk, or the pages read would pile up in memory."""
    if not _holds_numbers(array := np.load(path, mmap_mode="r")):
        raise InputError(f"the array is {array.dtype} {array.shape}. Save numbers shaped (spectra, bands).")
    return Reading("NumPy array", _blocks(lambda: np.load(path, mmap_mode="r"), {}, {}, account))


def npy_sheet(path: Path) -> cells.Sheet:
    shape = np.load(path, mmap_mode="r").shape
    return _sheet(lambda: np.load(path, mmap_mode="r").reshape(-1, shape[-1] if len(shape) > 1 else 1))


def read_npz(path: Path, account: Account) -> Reading:
    arrays = {}
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_UNPACKED_MB * 1e6:
            raise InputError(_TOO_LARGE)
        for name in archive:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                account.leave_out("arrays of pickled objects", [name])
    return Reading("NumPy archive", _chosen({"": arrays}, account))


def read_mat(path: Path, account: Account) -> Reading:
    from scipy.io import loadmat

    if sum(_unpacked_sizes(path)) > MAX_UNPACKED_MB * 1e6:
        raise InputError(_TOO_LARGE)
    try:
        variables = _worker().submit(loadmat, str(path.absolute()), appendmat=False, simplify_cells=True).result()
    except Exception as error:  # it raises nearly anything
        _worker.cache_clear()
        raise ValueError("SciPy cannot read this MATLAB file") from error
    scopes: dict[str, Arrays] = defaultdict(dict)
    for name, value in _leaves(variables, ""):
        scope, _, own = name.removeprefix(".").rpartition(".")
        scopes[scope][own] = value
    return Reading("MATLAB file", _chosen(scopes, account))


@cache
def _worker() -> Any:
    """A process for SciPy's reader, which can crash on a corrupt file. Unlike Python's, it runs no script again."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=30, env={"PYTHONFAULTHANDLER": "", "PYTHONWARNINGS": "ignore"})


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """Each variable's size in bytes, which is in its tag: a type (15 if it is compressed) and a size."""
    with path.open("rb") as file:
        order = "<II" if file.read(128).endswith(b"IM") else ">II"
        while len(tag := file.read(8)) == 8:
            (kind, size), start = struct.unpack(order, tag), file.tell()
            inner = zlib.decompressobj().decompress(file.read(1024), 8) if kind == 15 else tag
            yield struct.unpack(order, inner.ljust(8, b"\0"))[1] if kind == 15 else min(size, path.stat().st_size)
            file.seek(start + size)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Array]]:
    """The arrays within structs and cell arrays, named as MATLAB would: run(2).reflectance."""
    value = vars(value) if hasattr(value, "_fieldnames") else value
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _leaves(item, f"{name}.{field}") if field[:1] != "_" else ()
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        items = value if isinstance(value, list) else list(value.ravel("F"))
        if all(isinstance(item, str | float | int) for item in items):
            yield name, np.array(items)
        else:
            for number, item in enumerate(items, 1):
                yield from _leaves(item, f"{name}({number})")
    else:
        yield name, np.asarray(value)


def _chosen(scopes: dict[str, Arrays], account: Account) -> list[Block]:
    """A scope is the file or a struct. Its arrays use its own wavelengths, or else those of the others."""
    grids = {scope: dict(_grids(arrays)) for scope, arrays in scopes.items()}
    shared = {f"{scope}.{name}": nm for scope, own in grids.items() for name, nm in own.items()}
    series = defaultdict(list)  # the elements of a struct array or cell array make one series
    unfit = {}  # the other arrays, with their number of values for each spectrum; under ten are parameters
    for scope, arrays in scopes.items():
        others, known = {name: arrays[name] for name in arrays if name not in grids[scope]}, grids[scope] or shared
        fitting = (name for name, array in others.items() if _holds_numbers(array) and _fits(array, known, account))
        found = {name: _blocks(others[name].view, known, others, account) for name in fitting}
        sides = {side for name in found for side in others[name].shape}
        for name, array in others.items():
            whole_name = f"{scope}.{name}".lstrip(".")
            if name not in found:
                unfit[whole_name] = array.size // prod(sides & set(array.shape))
            elif not any(name in blocks[0].carried for blocks in found.values()):
                series[_ELEMENT.sub("", whole_name)].append((scope or name, found[name]))
    if not series:
        shapes = listed(f"{name} {array.shape}" for own in scopes.values() for name, array in own.items())
        raise InputError(f"none of its arrays ({shapes}) holds spectra. Save a matrix, and a vector of wavelengths.")
    short = {name.rpartition(".")[2]: members for name, members in series.items()}
    named = short if len(short) == len(series) else series
    chosen = choose_one(named, account, "arrays", allows_all=True)
    account.notes.append(f"array {listed(chosen)}")
    account.leave_out("arrays", (name for name in named if name not in chosen))
    account.leave_out("arrays", (name for name, size in unfit.items() if size >= layouts.FEWEST_BANDS))
    if odd := [name for name, size in unfit.items() if size not in range(1, 10) and _ELEMENT.sub("", name) in series]:
        raise InputError(f"no wavelengths fit {listed(odd)}, though they fit the rest. Correct or delete that element.")
    members = [member for name in chosen for member in named[name]]
    has_ids = len(members) == 1 or all("id" in own[0].carried for _, own in members)
    return [block if has_ids else block.within(source, len(own) == 1) for source, own in members for block in own]


def _holds_numbers(array: Array) -> bool:
    return array.dtype.kind in "fiu" and 1 <= array.ndim <= 3 and array.size > 0


def _grids(arrays: Arrays) -> Iterator[tuple[str, Array]]:
    for name, array in arrays.items():
        if _holds_numbers(array) and 3 <= array.size == max(array.shape):
            nm = in_nm(array.ravel().astype(float), is_named := names_wavelength(name) and len(name) > 1)
            if is_monotonic(nm) and not is_count(nm) and (is_sweep(nm) or (is_named and nm.max() > 100)):
                yield name, nm


def _grid_of_length(count: int, grids: Arrays, account: Account) -> Array | None:
    if not grids:
        return layouts.grid_for(count, account)
    found = {name: grid for name, grid in grids.items() if len(grid) == count}
    found = {name: grid for name, grid in found.items() if names_wavelength(name.rpartition(".")[2])} or found
    if len({grid.tobytes() for grid in found.values()}) > 1:
        raise InputError(f"the arrays {listed(found)} could each be the wavelengths. Keep one of them.")
    return next(iter(found.values()), None)


def _fits(array: Array, grids: Arrays, account: Account) -> bool:
    return _has_own_header(array) or any(_grid_of_length(array.shape[at], grids, account) is not None for at in (0, -1))


def _has_own_header(array: Array) -> bool:
    """Whether a matrix has wavelengths in its first row or column, or column numbers, like any other table."""
    if array.ndim != 2:
        return False
    row, column = in_nm(np.asarray(array[0], float)), np.asarray(array[: cells.MAX_COLUMNS, 0], float)
    lines = [row] if is_count(column) else [row, column if len(row) in layouts.KNOWN_GRIDS else in_nm(column)]
    return is_count(row) or any(is_monotonic(line[1:]) and is_sweep(line) for line in lines)


def _blocks(source: Source, grids: Arrays, beside: Arrays, account: Account) -> list[Block]:
    """The bands are on the last axis, unless the wavelengths fit only the first, or the numbers show otherwise."""
    if _has_own_header(array := source()):
        return layouts.find_blocks(_sheet(source), account)
    first, last = (_grid_of_length(array.shape[at], grids, account) for at in (0, -1))
    if (grids or account.wavelengths is not None) and (first is None) != (last is None):
        is_turned = last is None
    else:
        middle = array[:, array.shape[1] // 2] if array.ndim == 3 else np.atleast_2d(array)
        plane = np.asarray(middle[:400, :400], float)
        # A sweep through a parameter is smooth both ways.
        is_turned = layouts.runs_down(plane) or (_bends_like_skin(plane, first) and not _bends_like_skin(plane.T, last))
    if (grid := first if is_turned else last) is None or not grids:
        grid = layouts.assumed_grid(array.shape[0 if is_turned else -1], account, f"bands in its shape {array.shape}")
    carried = _carried(beside, array.shape[1:] if is_turned else array.shape[:-1])
    return [array_block(source, grid, is_turned, carried)]


def _bends_like_skin(values: Array, grid: Array | None) -> bool:
    """Whether most columns climb fastest just past 570 nm, where blood stops absorbing."""
    if grid is None or max(rows := [np.abs(grid - nm).argmin() for nm in (530, 570, 610, 650)]) >= len(values):
        return False
    with np.errstate(all="ignore"):
        before, rise, after = np.diff(values[rows], axis=0)
        return bool(np.mean((rise > 1.5 * np.abs(before)) & (rise > 1.1 * after) & (after >= 0)) > 0.5)


def array_block(source: Source, grid: Array, is_turned: bool, carried: dict[str, cells.Cells]) -> Block:
    """An image is read row by row."""
    if source().dtype == np.uint8 and source()[:400].max() > 100:
        raise InputError("the array holds bytes, on a scale of 0-255. Divide it by 255.")

    def bands_last() -> Array:
        return np.atleast_2d(np.moveaxis(source(), 0, -1) if is_turned else source())

    def read(positions: Array, carry: bool) -> Iterator[Chunk]:
        step = cells.CHUNK_CELLS // (len(top) * max(len(grid), 32)) + 1
        for row in range(0, len(bands_last()), step):
            values = bands_last()[row : row + step].reshape(-1, len(grid)).T[positions].astype(float, order="C")
            theirs = {name: column[row * len(top) :][: values.shape[1]] for name, column in carried.items() if carry}
            yield Chunk(values.shape[1], [pa.array(values.ravel())], theirs)

    top = np.array(bands_last()[0], float).reshape(-1, len(grid))
    return Block(f"shape {source().shape}, bands {'first' if is_turned else 'last'}", grid, list(carried), read, top[0])


def _carried(arrays: Arrays, shape: tuple[int, ...]) -> dict[str, cells.Cells]:
    """Vectors with a value for each spectrum, and the columns of narrow matrices with a row for each."""
    count, columns = prod(shape), {}
    for name, array in ((name, array) for name, array in arrays.items() if array.dtype.char in "?bBhHiIlLqQefdUS"):
        if array.size == count and (array.shape == shape or max(array.shape, default=1) == count):
            columns[name.removesuffix("s") if name in ("ids", "names", "labels") else name] = array.ravel()
        elif array.ndim == 2 and count in array.shape and array.size < count * layouts.FEWEST_BANDS:
            matrix = array if len(array) == count else array.T
            columns |= {f"{name}_{number}": column for number, column in enumerate(matrix.T, 1)}
    names = cells.carried_names(dict(enumerate(columns)), cells.id_column(dict(enumerate(columns))))
    texts = (np.char.decode(own, errors="replace") if own.dtype.kind == "S" else own for own in columns.values())
    return {names[at]: pa.array(own.astype(own.dtype.newbyteorder("="))) for at, own in enumerate(texts)}


def _sheet(source: Source) -> cells.Sheet:
    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        step = cells.CHUNK_CELLS // width + 1
        for row in range(start, len(source()), step):
            yield cells.by_position(columns, source()[row : row + step].T[columns].astype(float))

    return cells.Sheet(cells.head_of(source()), read)
