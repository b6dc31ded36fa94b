"""Which headings and values are wavelengths, where they stand, and which are the bands of one series."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.account import Account, listed
from skinsim.data.cells import INDEX_NAMES, NUMBER, Rows, cell_at, plain
from skinsim.data.grid import covers
from skinsim.data.quantities import choose_one

LOWEST_NM, HIGHEST_NM = 100, 3300
VAGUE_NAMES = ("x", "w", "band", "lambda", "lam", "λ", "wave", "um", "variable", *INDEX_NAMES)  # as often a parameter's
STACKED = (
    "the wavelengths start again, as under a second header, so each occurs twice or nearly. "
    "Give each spectrum an id or each series a name, or save each export as a file of its own."
)
_WAVELENGTH = re.compile(
    r"(centre|center|band)?(wave(?!number|form)|wellenl|longueurdonde|longituddeonda|lambda|λ|波长|波長|длинаволны)"
    r"(?!\w*(range|start|end|stop|step|interval|min|max))\w*|(w|wl|wv|wvl|wln|lam|x|band)s?(nm|[uµμ]m)?"
    r"|nm|[uµμ]m|(nano|micro)met\w+|microns?"
)
_NUMBER = re.compile(NUMBER)
_LABEL = re.compile(r"(?i)(.*?)(?<![\d.,])(\d{3,4}(?:[.,]\d+)?|0[.,]\d+)(?!\d)[\s_]*([nuµ]m(?![a-z]))?(.*)")


class Bands(NamedTuple):
    """One series among a table's headings."""

    positions: Array
    wavelengths: Array
    series: str = "plain"


def names_wavelength(name: str) -> bool:
    return bool(_WAVELENGTH.fullmatch(plain(name)))


def label(cell: str) -> tuple[float, str]:
    """A heading's number, or NaN, and the series that the rest of it names.

    >>> label("400nm(SCE)"), label("nm_410.5"), label("sd 420")
    ((400.0, 'SCE'), (410.5, ''), (420.0, 'sd'))
    """
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", ".")), ""
    if len(cell) > 80 or not (match := _LABEL.fullmatch(cell)):
        return np.nan, ""
    words = re.findall(r"(?:[^\W_]|%)+", f"{match[1]} {match[4]}")
    return float(match[2].replace(",", ".")), " ".join(word for word in words if not names_wavelength(word))


def is_plausible(values: Array) -> Array:
    return (values >= LOWEST_NM) & (values <= HIGHEST_NM)


def is_count(values: Array) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def is_monotonic(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def is_even(values: Array) -> bool:
    """Whether these rise or fall in steps of which none is more than twice another, as rounding may make them."""
    steps = np.abs(np.diff(values))
    return is_monotonic(values) and bool(steps.max() <= 2.01 * steps.min())


def is_sweep(values: Array) -> bool:
    """Whether these, in any order, pass through the bands in steps too even for anything but wavelengths."""
    inside = np.unique(values[(values >= WAVELENGTHS[0]) & (values <= WAVELENGTHS[-1])])
    return len(inside) >= 10 and covers(values) and np.diff(inside).max() <= 4 * np.median(np.diff(inside)) + 10


def in_nm(values: Array, is_named: bool = False) -> Array:
    """The values, times 1,000 if they are micrometres. No spectrum passes as evenly through 0.45 to 0.7."""
    visible = values[(values >= 0.4) & (values <= 0.7)]
    if len(visible) < 3 or np.nanmedian(values) >= LOWEST_NM:
        return values
    is_grid = is_even(visible) and np.abs(np.diff(visible)).max() <= 0.0105 and is_sweep(1000 * values)
    return np.round(1000 * values, 6) if is_named or is_grid else values


def series_in(cells: Sequence[str], groups: Sequence[str] = ()) -> dict[str, Bands]:
    """Each series of three or more headings. `groups` is the row above."""
    members: dict[str, list[tuple[int, float]]] = {}
    for position, (value, series) in enumerate(map(label, cells)):
        if not np.isnan(value):
            series = f"{groups[position]} {series}".strip() if groups else series
            members.setdefault(series or "plain", []).append((position, value))
    found = {}
    for series, pairs in ((series, pairs) for series, pairs in members.items() if len(pairs) >= 3):
        positions, values = (np.array(column) for column in zip(*pairs, strict=True))
        plausible = is_plausible(values := in_nm(values))
        numbers_things = values[0] == LOWEST_NM or is_count(values)  # sample_1 to sample_99 have no label
        if plausible.sum() >= max(3, len(values) / 2) and not numbers_things:
            found[series] = Bands(positions[plausible], values[plausible], series)
    return found


def heads_bands(row: Sequence[str]) -> bool:
    return len(row) > 9 and any(len(bands.positions) > 9 for bands in series_in(row).values())


def bands_among(found: dict[str, Bands], account: Account) -> Bands:
    """The series that is the reflectance, without any number that merely stands beside its run of headings."""
    names = [series for series, bands in found.items() if is_sweep(bands.wavelengths)]
    names = names or [max(found, key=lambda series: len(found[series].positions))]
    positions, values, series = found[choose_one(names, account, "series")[0]]
    account.notes += [f"series {series!r}"] * (series != "plain")
    account.leave_out("series", (name for name in names if name != series))

    steps = np.diff(values) / (np.median(np.diff(values)) or 1)  # a run ends where it turns back or leaps
    run = max(np.split(np.arange(len(values)), np.flatnonzero((steps <= 0) | (steps > 5)) + 1), key=len)
    beside = np.delete(values, run)
    if is_sweep(values[run]) and is_sweep(beside):
        raise InputError(STACKED)
    inside = beside[(beside >= WAVELENGTHS[0]) & (beside <= WAVELENGTHS[-1])]
    if len(beside) and is_sweep(values[run]) and len(inside) <= 3 and not np.isin(inside, values[run]).any():
        account.notes.append(f"not taken as bands: {listed(f'{value:g}' for value in beside)}")
        return Bands(positions[run], values[run], series)
    return Bands(positions, values, series)


class Place(NamedTuple):
    """A column of wavelengths: the row of its heading (or -1), the row of its first value, and its position."""

    header: int
    start: int
    column: int
    is_beyond_doubt: bool = False  # it has a name that no parameter has, and starts by rising or falling


def named_column(rows: Rows) -> Place | None:
    """The first column headed like wavelengths that has some below, perhaps after rows of units or labels."""
    for index, row in rows.items():
        names = {at: cell for at, cell in enumerate(row) if cell and not cell[0].isdigit()}
        columns = [at for at, cell in names.items() if names_wavelength(cell) or plain(cell) in VAGUE_NAMES]
        for is_vague, column in sorted((plain(row[at]) in VAGUE_NAMES, at) for at in columns):
            below = [later for later in rows if later > index][:16]
            values = np.array([label(cell_at(rows[later], column))[0] for later in below])
            found = is_plausible(values) | (is_plausible(1000 * values) & (not is_vague))
            if found.any() and found[(first := found.argmax()) :].mean() > 0.5:
                renamed = [at for at in below[:first] if names_wavelength(cell_at(rows[at], column))]
                is_run = len(run := values[first : first + 4]) > 2 and is_monotonic(run)
                return Place(max([index, *renamed]), below[first], column, is_run and not is_vague)
    return None


def unnamed_column(rows: Rows, scale: int = 1) -> Place | None:
    """The first of the three leftmost columns in which plausible wavelengths rise or fall evenly."""
    order = list(rows)
    columns = [scale * np.array([label(cell_at(row, column))[0] for row in rows.values()]) for column in range(3)]
    highest = HIGHEST_NM * (10 if scale > 1 else 1)  # micrometres reach far into the infrared
    for first, column in product(range(len(order) - 2), range(3)):
        run = (values := columns[column])[first : first + 5]
        if not (LOWEST_NM <= run.min() <= run.max() <= highest and is_even(run)):
            continue
        while first and 1 < values[first - 1] < values[first] < LOWEST_NM + 20:  # a grid may start implausibly low
            first -= 1
        above, row = rows[order[first - 1]] if first else [], rows[order[first]]
        has_header = any(above[column + 1 :]) and not any(above[len(row) :])
        return Place(order[first - 1] if has_header else -1, order[first], column)
    return None
