"""Files of named arrays: NumPy's .npz and MATLAB's .mat."""

import zipfile
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.blocks import Block, Hints, Reading
from skinsim.data.carried import carried_names
from skinsim.data.cells import Cells
from skinsim.data.formats.arrays import array_block, has_bands_first, has_own_header, holds_numbers, lone_array
from skinsim.data.layouts.bare import grid_for, grid_note
from skinsim.data.layouts.headings import is_count, is_monotonic, is_sweep, names_wavelength, refuse_micrometres
from skinsim.data.quantities import is_only_quantity, listed, the_reflectance

MAX_UNPACKED_MB = 1000
type Arrays = dict[str, Array]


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
                notes.append(f"left out: {name!r}, which holds pickled objects")
    return Reading("NumPy archive", _blocks(arrays, hints), notes)


def read_mat(path: Path, hints: Hints) -> Reading:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import MatReadError

    try:
        with path.open("rb") as file:
            _refuse_past_limit(sum(8 * prod(shape) for _, shape, _ in whosmat(file)))
            variables = loadmat(file, simplify_cells=True)
    except (MatReadError, TypeError, IndexError, UnboundLocalError, ZeroDivisionError) as error:
        raise ValueError(error) from error
    return Reading("MATLAB file", _blocks(dict(_fields(variables)), hints))


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            is_cell_of_text = value.dtype == object and all(isinstance(item, str) for item in value.flat)
            yield prefix + name, value.astype(str) if is_cell_of_text else value


def _refuse_past_limit(size: int) -> None:
    if size > MAX_UNPACKED_MB * 1e6:
        raise InputError(f"unpacked, it is past the limit of {MAX_UNPACKED_MB:,} MB. Save the spectra as .npy.")


def _own_name(name: str) -> str:
    return name.rpartition(".")[2]


def _blocks(arrays: Arrays, hints: Hints) -> list[Block]:
    """The array of reflectances, with the vector of wavelengths and whatever has a row for each spectrum."""
    grids = {name: array.ravel().astype(float) for name, array in arrays.items() if _is_grid(name, array)}
    others = {name: array for name, array in arrays.items() if name not in grids}
    numeric = {name: array for name, array in others.items() if holds_numbers(array)}
    placed = {name: place for name, array in numeric.items() if (place := _place(array, grids, hints))}
    names = [name for name, array in numeric.items() if name in placed or has_own_header(array)]
    names = names or [name for name, array in numeric.items() if array.ndim > 1 and not grids]
    if not names:
        shapes = listed((f"{name} {array.shape}" for name, array in arrays.items()), 8)
        raise InputError(
            f"none of its arrays holds spectra with known wavelengths: {shapes}. "
            "Save a matrix named reflectance, and a vector named wavelengths as long as one of its sides."
        )
    # A vector beside a matrix is a mean, an illuminant or the like.
    contenders = [name for name in names if arrays[name].ndim > 1 or is_only_quantity(name)] or names
    name = contenders[the_reflectance(contenders, hints.absorbance, "arrays")]
    array, notes = others.pop(name), [f"array {name!r}"]

    if name in placed and not has_own_header(array):
        grid, is_turned = placed[name]
        shape = array.shape[1:] if is_turned else array.shape[:-1]
        blocks = [array_block(lambda: array, grid, is_turned, _carried(others, shape))]
        notes += [] if grids else [grid_note(hints)]
    else:
        blocks = lone_array(lambda: array, hints)
    if unread := [other for other in names if other != name and other not in blocks[0].carried]:
        notes.append(f"left out: {listed(unread)}")
    blocks[0].notes[:0] = notes
    return blocks


def _is_grid(name: str, array: Array) -> bool:
    if not holds_numbers(array) or array.size != max(array.shape) or array.size < 3:
        return False
    values, is_named = array.ravel().astype(float), names_wavelength(_own_name(name))
    if is_named and len(name) > 1:
        refuse_micrometres(values, f"the array {name!r}")
    if not is_monotonic(values) or is_count(values):
        return False
    return is_sweep(values) or (is_named and bool(values.max() > 100))


def _place(array: Array, grids: Arrays, hints: Hints) -> tuple[Array, bool] | None:
    """The array's wavelengths, and whether they run along its first axis; None if no grid fits it."""
    first, last = (_grid_of_length(count, grids, hints) for count in (array.shape[0], array.shape[-1]))
    is_turned = (bool(grids) and last is None) or has_bands_first(array, first, last)
    grid = first if is_turned and (first is not None or not grids) else last
    return None if grid is None else (grid, grid is first and is_turned)


def _grid_of_length(count: int, grids: Arrays, hints: Hints) -> Array | None:
    if not grids:
        return grid_for(count, hints)
    found = {name: grid for name, grid in grids.items() if len(grid) == count}
    found = {name: grid for name, grid in found.items() if names_wavelength(_own_name(name))} or found
    if len({grid.tobytes() for grid in found.values()}) > 1:
        raise InputError(f"the arrays {listed(found)} could each be the wavelengths. Keep one of them.")
    return next(iter(found.values()), None)


def _carried(arrays: Arrays, shape: tuple[int, ...]) -> dict[str, Cells]:
    """Vectors with a value for each spectrum, and the columns of narrow matrices with a row for each."""
    count, columns = prod(shape), {}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiubUS" or array.dtype == np.longdouble or count == 1:
            continue
        if array.size == count and (array.shape == shape or max(array.shape) == count):
            columns[name] = array.ravel()
        elif array.ndim == 2 and count in array.shape and array.size < count * len(WAVELENGTHS):
            matrix = array if len(array) == count else array.T
            columns |= {f"{name}_{number}": column for number, column in enumerate(matrix.T, 1)}
    singular = {"ids": "id", "names": "name", "labels": "label", "id": "id", "name": "name"}
    names = carried_names({at: singular.get(_own_name(name), name) for at, name in enumerate(columns)})
    values = list(columns.values())
    return {name: _as_cells(values[at]) for at, name in names.items()}


def _as_cells(values: Array) -> Cells:
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    return pa.array(values.astype(values.dtype.newbyteorder("=")))
