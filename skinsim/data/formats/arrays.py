"""NumPy's .npy, and any one array of spectra."""

from collections.abc import Callable, Iterator
from math import prod
from pathlib import Path

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data import cells
from skinsim.data.account import Account
from skinsim.data.blocks import Block, Chunk, Reading
from skinsim.data.cells import Cells, Sheet, by_position, head_of
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.bare import assumed_grid, grid_for, runs_down
from skinsim.data.layouts.headings import in_nm, is_count, is_monotonic, is_sweep

type Source = Callable[[], Array]


def read_npy(path: Path, account: Account) -> Reading:
    return Reading("NumPy array", lone_array(_mapped(path), account))


def npy_sheet(path: Path) -> Sheet:
    source = _mapped(path)
    return _sheet(lambda: source().reshape(-1, source().shape[-1] if source().ndim > 1 else 1))


def holds_numbers(array: Array) -> bool:
    return array.dtype.kind in "fiu" and 1 <= array.ndim <= 3 and array.size > 0


def has_own_header(array: Array) -> bool:
    """Whether a matrix has wavelengths in its first row or column, or column numbers, like any other table."""
    if array.ndim != 2:
        return False
    row, column = np.asarray(array[0], float), np.asarray(array[: cells.MAX_COLUMNS, 0], float)
    row, column = in_nm(row), column if grid_for(array.shape[1], Account()) is not None else in_nm(column)
    if is_count(row) or (is_monotonic(row[1:]) and is_sweep(row)):
        return True
    return is_monotonic(column[1:]) and is_sweep(column) and not is_count(column)


def lone_array(source: Source, account: Account) -> list[Block]:
    """An array that comes without a vector of wavelengths."""
    array = source()
    if has_own_header(array):
        return find_blocks(_sheet(source), account)
    first, last = grid_for(array.shape[0], account), grid_for(array.shape[-1], account)
    only_first_fits = account.wavelengths is not None and first is not None and last is None
    is_turned = only_first_fits or has_bands_first(array, first, last)
    grid = assumed_grid(array.shape[0 if is_turned else -1], account, f"values along an axis of {array.shape}")
    return [array_block(source, grid, is_turned, {})]


def has_bands_first(array: Array, first: Array | None, last: Array | None) -> bool:
    """The bands are last, unless the numbers show otherwise. `first` and `last` are the grids that fit the axes."""
    if array.ndim == 1:
        return False
    plane = array[:, array.shape[1] // 2] if array.ndim == 3 else array
    if runs_down(np.asarray(plane[:400, :400], float)):
        return True
    # A sweep through a parameter is smooth both ways.
    is_skin_across = last is not None and _bends_like_skin(np.asarray(plane[:400], float).T, last)
    return first is not None and not is_skin_across and _bends_like_skin(np.asarray(plane[:, :400], float), first)


def _bends_like_skin(values: Array, grid: Array) -> bool:
    """Whether most columns climb fastest just past 570 nm, where blood stops absorbing."""
    with np.errstate(all="ignore"):
        before, rise, after = np.diff(values[[np.abs(grid - nm).argmin() for nm in (530, 570, 610, 650)]], axis=0)
        return bool(np.mean((rise > 1.5 * np.abs(before)) & (rise > 1.1 * after) & (after >= 0)) > 0.5)


def array_block(source: Source, grid: Array, is_turned: bool, carried: dict[str, Cells]) -> Block:
    """An image is read row by row."""
    array = source()
    if array.dtype == np.uint8 and array[:400].max() > 100:
        raise InputError("the array holds bytes, on a scale of 0-255. Divide it by 255.")

    def bands_last() -> Array:
        return np.atleast_2d(np.moveaxis(source(), 0, -1) if is_turned else source())

    height, *middle, bands = bands_last().shape
    first = np.array(bands_last()[(0,) * (1 + len(middle))], float)

    def read(positions: Array, carry: bool) -> Iterator[Chunk]:
        per_row = prod(middle)
        step = cells.CHUNK_CELLS // (per_row * max(bands, 32)) + 1
        for row in range(0, height, step):
            values = bands_last()[row : row + step].reshape(-1, bands).T[positions].astype(float, order="C")
            rows = slice(row * per_row, (row + step) * per_row)
            theirs = {name: column[rows] for name, column in carried.items() if carry}
            yield Chunk(values.shape[1], [pa.array(values.ravel())], theirs)

    return Block(f"shape {array.shape}, bands {'first' if is_turned else 'last'}", grid, list(carried), read, first)


def _mapped(path: Path) -> Source:
    """Mapped anew for each chunk, or the pages read would pile up in memory."""

    def source() -> Array:
        return np.load(path, mmap_mode="r", allow_pickle=False)

    if not holds_numbers(array := source()):
        raise InputError(f"the array is {array.dtype} {array.shape}. Save numbers shaped (spectra, bands).")
    return source


def _sheet(source: Source) -> Sheet:
    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        step = cells.CHUNK_CELLS // width + 1
        for row in range(start, len(source()), step):
            yield by_position(columns, source()[row : row + step].T[columns].astype(float))

    return Sheet(head_of(source()), read, may_hold_notes=False)
