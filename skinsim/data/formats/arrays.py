"""NumPy's .npy and .npz, and MATLAB's .mat."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data import cells
from skinsim.data.blocks import Block, Chunk, Hints, Reading
from skinsim.data.carried import carried_names
from skinsim.data.cells import Cells, Sheet, by_position, head_of
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.bare import grid_for, grid_note, runs_down
from skinsim.data.layouts.headings import is_count, is_monotonic, is_sweep, names_wavelength, refuse_micrometres
from skinsim.data.quantities import Kind, kind_of, listed, the_reflectance

MAX_UNPACKED_MB = 1000
type Source = Callable[[], Array]


def read_npy(path: Path, hints: Hints) -> Reading:
    return Reading("NumPy array", _lone_array(_mapped(path), hints))


def npy_sheet(path: Path) -> Sheet:
    array = _mapped(path)()
    return _sheet(lambda: array.reshape(len(array), -1) if array.ndim < 3 else array.reshape(-1, array.shape[-1]))


def read_npz(path: Path, hints: Hints) -> Reading:
    with zipfile.ZipFile(path) as archive:
        _refuse_past_limit(sum(member.file_size for member in archive.infolist()))
    arrays, notes = {}, []
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                notes.append(f"{name!r} left out, as it holds pickled objects")
    return Reading("NumPy archive", _named_arrays(arrays, hints), notes)


def read_mat(path: Path, hints: Hints) -> Reading:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        with path.open("rb") as file:
            _refuse_past_limit(sum(8 * prod(shape) for _, shape, _ in whosmat(file)))
            variables = loadmat(file, simplify_cells=True)
    except (MatReadError, TypeError, IndexError, UnboundLocalError) as error:
        raise ValueError(error) from error
    return Reading("MATLAB file", _named_arrays(dict(_fields(variables)), hints))


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray):
            is_cell_of_text = value.dtype == object and all(isinstance(item, str) for item in value.flat)
            yield prefix + name, value.astype(str) if is_cell_of_text else value


def _refuse_past_limit(size: int) -> None:
    if size > MAX_UNPACKED_MB * 1e6:
        raise InputError(f"unpacked, it is past the limit of {MAX_UNPACKED_MB:,} MB. Save the spectra as .npy.")


def _mapped(path: Path) -> Source:
    """Mapped anew for each chunk, or the pages read would pile up in memory."""

    def source() -> Array:
        return np.load(path, mmap_mode="r", allow_pickle=False)

    if not _could_be_spectra(array := source()):
        raise InputError(f"the array is {array.dtype} {array.shape}. Save numbers shaped (spectra, bands).")
    return source


def _could_be_spectra(array: Array) -> bool:
    return array.dtype.kind in "fiu" and 1 <= array.ndim <= 3 and array.size > 0


def _lone_array(source: Source, hints: Hints) -> list[Block]:
    """A matrix may have its wavelengths in its first row or column, like any other table."""
    array = source()
    if array.ndim == 2:
        edges = (array[0], array[: cells.MAX_COLUMNS, 0])
        if any(is_monotonic(edge[1:]) and is_sweep(edge[1:].astype(float)) for edge in edges) or is_count(edges[0]):
            return find_blocks(_sheet(source), hints)
    block = _block(source, lambda count: grid_for(count, hints), {})
    block.notes.append(grid_note(hints))
    return [block]


def _named_arrays(arrays: dict[str, Array], hints: Hints) -> list[Block]:
    """The array of reflectances, with the vector of wavelengths and anything that has a row for each spectrum."""
    numeric = {name: array for name, array in arrays.items() if _could_be_spectra(array)}
    grids = {name: array.ravel().astype(float) for name, array in numeric.items() if _is_grid(name, array)}
    candidates = {name: array for name, array in numeric.items() if name not in grids}

    def fitting(count: int) -> Array | None:
        if not grids:
            return grid_for(count, hints)
        found = {name: grid for name, grid in grids.items() if len(grid) == count}
        found = {name: grid for name, grid in found.items() if names_wavelength(name.split(".")[-1])} or found
        if len({grid.tobytes() for grid in found.values()}) > 1:
            raise InputError(f"the arrays {listed(found)} could each be the wavelengths. Keep one of them.")
        return next(iter(found.values()), None)

    names = [name for name, array in candidates.items() if any(fitting(n) is not None for n in _ends(array))]
    names = names or [name for name, array in candidates.items() if array.ndim > 1]
    if not names:
        raise InputError(f"none of its arrays ({listed(arrays)}) holds spectra. Save reflectance and wavelengths.")
    telling = (Kind.REFLECTANCE, Kind.LIKELY)  # a vector beside a matrix is an illuminant or the like
    names = [name for name in names if candidates[name].ndim > 1 or kind_of(name) in telling] or names
    name = names[the_reflectance(names, hints.absorbance, "arrays")]
    others = {other: array for other, array in arrays.items() if other != name and other not in grids}
    is_plain = bool(grids) or any(fitting(count) is not None for count in _ends(arrays[name]))
    if is_plain:
        blocks = [_block(lambda: arrays[name], fitting, others)]
        blocks[0].notes += [] if grids else [grid_note(hints)]
    else:
        blocks = _lone_array(lambda: arrays[name], hints)
    blocks[0].notes.insert(0, f"array {name!r}")
    if unread := [other for other in names if other != name]:
        blocks[0].notes.append(f"left out: {listed(unread)}")
    return blocks


def _is_grid(name: str, array: Array) -> bool:
    if array.size != max(array.shape) or array.size < 3:
        return False
    values, is_named = array.ravel().astype(float), names_wavelength(name.split(".")[-1])
    if is_named and len(name) > 1:
        refuse_micrometres(values, f"the array {name!r}")
    if not is_monotonic(values) or is_count(values):
        return False
    return is_sweep(values) or (is_named and bool(values.max() > 100))


def _ends(array: Array) -> tuple[int, int]:
    return array.shape[0], array.shape[-1]


def _block(source: Source, grid_of: Callable[[int], Array | None], others: dict[str, Array]) -> Block:
    """The bands are on the last axis, or on the first if its length or the numbers' smoothness says so."""
    array = source()
    first, last = (grid_of(count) for count in _ends(array))
    corner = array[:400].reshape(-1, 1) if array.ndim == 1 else array[:400, ..., :400]
    is_turned = array.ndim > 1 and runs_down(
        np.asarray(corner[:, corner.shape[1] // 2] if array.ndim == 3 else corner, float)
    )
    grid = first if is_turned else last
    if grid is None:
        count = array.shape[0 if is_turned else -1]
        raise InputError(
            f"the array is {array.shape}, with {count} bands on its {'first' if is_turned else 'last'} axis and no "
            f"wavelengths for them. Give --wavelengths START:STOP:STEP for exactly {count} bands."
        )
    if array.dtype == np.uint8 and array[:400].max() > 100:
        raise InputError("the array holds bytes, on a scale of 0-255. Divide it by 255.")

    def bands_last() -> Array:
        return np.atleast_2d(np.moveaxis(source(), 0, -1) if is_turned else source())

    shape = bands_last().shape
    carried = _carried(others, shape[:-1])

    def read(positions: Array, carry: bool) -> Iterator[Chunk]:
        per_row = prod(shape[1:-1])
        step = cells.CHUNK_CELLS // (per_row * max(shape[-1], 32)) + 1
        for row in range(0, shape[0], step):
            values = bands_last()[row : row + step].reshape(-1, shape[-1]).T[positions].astype(float, order="C")
            rows = slice(row * per_row, (row + step) * per_row)
            theirs = {name: column[rows] for name, column in carried.items() if carry}
            yield Chunk(values.shape[1], [pa.array(values.ravel())], theirs)

    if len(shape) == 2 and shape[1] > 10:
        first_row = np.asarray(bands_last()[0], float)
        with suppress(FloatingPointError):
            if np.isin([0.4, 0.7], first_row.round(6)).all() and np.ptp(np.diff(first_row)) < 1e-6:
                refuse_micrometres(first_row, "the first row")
    return Block(f"shape {array.shape}, bands {'first' if is_turned else 'last'}", grid, list(carried), read)


def _carried(arrays: dict[str, Array], shape: tuple[int, ...]) -> dict[str, Cells]:
    """Vectors with a value for each spectrum, and the columns of narrow matrices with a row for each."""
    columns = {}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiubUS" or prod(shape) == 1:
            continue
        if array.shape == shape or array.shape == (prod(shape),):
            columns[name] = array.ravel()
        elif array.ndim == 2 and prod(shape) in array.shape and min(array.shape) < 31:
            matrix = array if len(array) == prod(shape) else array.T
            if matrix.shape[1] < 31:
                names = [name] if matrix.shape[1] == 1 else [f"{name}_{at + 1}" for at in range(matrix.shape[1])]
                columns |= dict(zip(names, matrix.T, strict=True))
    plural_ids = {"ids": "id", "names": "name", "labels": "label"}
    names_by_position = dict(enumerate(plural_ids.get(name, name) for name in columns))
    values = [
        pa.array(column.astype(str) if column.dtype.kind in "US" else _native(column)) for column in columns.values()
    ]
    return {name: values[position] for position, name in carried_names(names_by_position).items()}


def _native(values: Array) -> Array:
    return values.astype(values.dtype.newbyteorder("="))


def _sheet(source: Source) -> Sheet:
    def read(start: int, columns: list[int], width: int) -> Iterator[pa.Table]:
        step = cells.CHUNK_CELLS // width + 1
        for row in range(start, len(source()), step):
            yield by_position(columns, source()[row : row + step].T[columns].astype(float))

    return Sheet(head_of(source()), read, may_hold_notes=False)
