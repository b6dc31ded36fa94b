"""Files of named arrays: NumPy's .npz and MATLAB's .mat."""

import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.account import Account, listed
from skinsim.data.blocks import Block, Reading
from skinsim.data.carried import carried_names
from skinsim.data.cells import Cells
from skinsim.data.formats.arrays import array_block, has_bands_first, has_own_header, holds_numbers, lone_array
from skinsim.data.layouts.bare import FEWEST_BANDS, assumed_grid, grid_for
from skinsim.data.layouts.headings import in_nm, is_count, is_monotonic, is_sweep, names_wavelength
from skinsim.data.quantities import choose_one

MAX_UNPACKED_MB = 1000
type Arrays = dict[str, Array]


def read_npz(path: Path, account: Account) -> Reading:
    with zipfile.ZipFile(path) as archive:
        _refuse_past_limit(sum(member.file_size for member in archive.infolist()))
    arrays = {}
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        for name in archive:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                account.leave_out("arrays of pickled objects", [name])
    return Reading("NumPy archive", _blocks({"": arrays}, account))


def read_mat(path: Path, account: Account) -> Reading:
    """SciPy's reader can crash on a corrupt file, so it runs in a worker process, which further files reuse."""
    from joblib.externals.loky import get_reusable_executor
    from scipy.io import loadmat

    _refuse_past_limit(sum(_unpacked_sizes(path)))
    worker = get_reusable_executor(1, env={"PYTHONFAULTHANDLER": "", "PYTHONWARNINGS": "ignore"})
    try:
        variables = worker.submit(loadmat, str(path.absolute()), appendmat=False, simplify_cells=True).result()
    except Exception as error:  # it raises nearly anything
        raise ValueError("SciPy cannot read this MATLAB file") from error
    scopes: dict[str, Arrays] = defaultdict(dict)
    for name, value in _leaves({name: value for name, value in variables.items() if not name.startswith("__")}, ""):
        scope, _, own = name.removeprefix(".").rpartition(".")
        scopes[scope][own] = value
    return Reading("MATLAB file", _blocks(dict(scopes), account))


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
            yield from _leaves(item, f"{name}.{field}") if field != "_fieldnames" else ()
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        items = value if isinstance(value, list) else list(value.ravel("F"))
        if all(isinstance(item, str | float | int) for item in items):
            yield name, np.array(items)
            return
        for number, item in enumerate(items, 1):
            yield from _leaves(item, f"{name}({number})")
    else:
        yield name, np.asarray(value)


def _refuse_past_limit(size: int) -> None:
    if size > MAX_UNPACKED_MB * 1e6:
        raise InputError(f"unpacked, it is past the limit of {MAX_UNPACKED_MB:,} MB. Save the spectra as .npy.")


def _blocks(scopes: dict[str, Arrays], account: Account) -> list[Block]:
    """A scope is the file or a struct. Its arrays use its own wavelengths, or else those of the others."""
    grids = {
        scope: {name: nm for name, array in own.items() if len(nm := _as_grid(name, array))}
        for scope, own in scopes.items()
    }
    shared = {f"{scope}.{name}".lstrip("."): nm for scope, own in grids.items() for name, nm in own.items()}
    series = defaultdict(list)  # the elements of a struct array or cell array make one series
    for scope, arrays in scopes.items():
        found = {
            name: _block(array, grids[scope] or shared, arrays, account)
            for name, array in arrays.items()
            if name not in grids[scope] and holds_numbers(array) and _fits(array, grids[scope] or shared, account)
        }
        carried = {name for blocks in found.values() for name in blocks[0].carried}
        for name in (name for name in found if name not in carried):
            series[re.sub(r"\(\d+\)", "", f"{scope}.{name}".lstrip("."))].append((scope or name, found[name]))
    if not series:
        shapes = listed((f"{name} {array.shape}" for own in scopes.values() for name, array in own.items()), 8)
        raise InputError(
            f"none of its arrays holds spectra with known wavelengths: {shapes}. Save a plain matrix named "
            "reflectance, and a vector named wavelengths as long as one of its sides."
        )
    if len(short := {name.rpartition(".")[2]: members for name, members in series.items()}) == len(series):
        series = defaultdict(list, short)
    chosen = choose_one(series, account, "arrays", allows_all=True)
    account.notes.append(f"array {listed(chosen)}")
    account.leave_out("arrays", (name for name in series if name not in chosen))
    members = [member for name in chosen for member in series[name]]
    is_named = len(members) == 1 or all("id" in own[0].carried for _, own in members)
    return [block if is_named else block.within(source, len(own) == 1) for source, own in members for block in own]


def _as_grid(name: str, array: Array) -> Array:
    """The array as wavelengths in nm, or nothing."""
    if holds_numbers(array) and 3 <= array.size == max(array.shape):
        nm = in_nm(array.ravel().astype(float), is_named := names_wavelength(name) and len(name) > 1)
        if is_monotonic(nm) and not is_count(nm) and (is_sweep(nm) or (is_named and nm.max() > 100)):
            return nm
    return np.empty(0)


def _fits(array: Array, grids: Arrays, account: Account) -> bool:
    return has_own_header(array) or any(_grid_of_length(array.shape[at], grids, account) is not None for at in (0, -1))


def _block(array: Array, grids: Arrays, beside: Arrays, account: Account) -> list[Block]:
    if has_own_header(array):
        return lone_array(lambda: array, account)
    first, last = (_grid_of_length(array.shape[at], grids, account) for at in (0, -1))
    is_turned = last is None or (first is not None and has_bands_first(array, first, last))
    shape = array.shape[1:] if is_turned else array.shape[:-1]
    grid = first if is_turned else last
    grid = grid if grids and grid is not None else assumed_grid(array.shape[0 if is_turned else -1], account, "bands")
    return [array_block(lambda: array, grid, is_turned, _carried(beside, shape, grid))]


def _grid_of_length(count: int, grids: Arrays, account: Account) -> Array | None:
    if not grids:
        return grid_for(count, account)
    found = {name: grid for name, grid in grids.items() if len(grid) == count}
    found = {name: grid for name, grid in found.items() if names_wavelength(name.rpartition(".")[2])} or found
    if len({grid.tobytes() for grid in found.values()}) > 1:
        raise InputError(f"the arrays {listed(found)} could each be the wavelengths. Keep one of them.")
    return next(iter(found.values()), None)


def _carried(arrays: Arrays, shape: tuple[int, ...], grid: Array) -> dict[str, Cells]:
    """Vectors with a value for each spectrum, and the columns of narrow matrices with a row for each."""
    count, columns = prod(shape), {}
    for name, array in arrays.items():
        if array.dtype.kind not in "fiubUS" or array.dtype == np.longdouble or np.array_equal(array.ravel(), grid):
            continue
        if array.size == count and (array.shape == shape or max(array.shape, default=1) == count):
            columns[name] = array.ravel()
        elif array.ndim == 2 and count in array.shape and array.size < count * FEWEST_BANDS:
            matrix = array if len(array) == count else array.T
            columns |= {f"{name}_{number}": column for number, column in enumerate(matrix.T, 1)}
    singular = {"ids": "id", "names": "name", "labels": "label"}
    names, values = (
        carried_names({at: singular.get(name, name) for at, name in enumerate(columns)}),
        [*columns.values()],
    )
    return {name: _as_cells(values[at]) for at, name in names.items()}


def _as_cells(values: Array) -> Cells:
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    return pa.array(values.astype(values.dtype.newbyteorder("=")))
