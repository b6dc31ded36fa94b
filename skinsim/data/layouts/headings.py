"""Which headings name wavelengths, and which of those are the bands of one series."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skinsim.core.errors import InputError
from skinsim.core.spectra import WAVELENGTHS, Array
from skinsim.data.carried import plain
from skinsim.data.cells import NUMBER
from skinsim.data.grid import covers
from skinsim.data.quantities import listed, the_reflectance

LOWEST_NM, HIGHEST_NM = 100, 3300
STACKED = (
    "the wavelengths start again, as under a second header, so each occurs twice or nearly. "
    "Give each spectrum an id or each series a name, or save each export as a file of its own."
)
_WAVELENGTH = re.compile(
    r"(centre|center|band)?(wave(?!number|form)|wellenl|longueurdonde|longituddeonda|lambda|λ|波长|波長|длинаволны)"
    r"(?!\w*(range|start|end|stop|step|interval|min|max))\w*|(w|wl|wv|wvl|wln|lam|x|band)s?(nm)?|nm|nanomet\w+"
)
_NUMBER = re.compile(NUMBER)
_LABEL = re.compile(r"(.*?)(?<![\d.,])(\d{3,4}(?:[.,]\d+)?)(?!\d)[\s_]*(nm(?![a-z]))?(.*)", re.IGNORECASE)
_FILLER = re.compile(r"r|refl\w*|values?|percent|fraction|spec(tral)?(nm)?|nm|wl|wave\w*|lambda|λ|band|x|")


@dataclass
class Bands:
    """One series among a table's headings."""

    positions: Array
    wavelengths: Array
    series: str
    notes: list[str]


def names_wavelength(name: str) -> bool:
    return bool(_WAVELENGTH.fullmatch(plain(name)))


def label(cell: str) -> tuple[float, str]:
    """A heading's number, or NaN, and the series that the rest of it names.

    >>> label("400nm(SCE)"), label("R_410.5"), label("sd 420")
    ((400.0, 'SCE'), (410.5, ''), (420.0, 'sd'))
    """
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", ".")), ""
    if len(cell) > 80 or not (match := _LABEL.fullmatch(cell)):
        return np.nan, ""
    series = " ".join(re.findall(r"(?:[^\W_]|%)+", f"{match[1]} {match[4]}"))
    return float(match[2].replace(",", ".")), "" if _FILLER.fullmatch(plain(series)) else series


def is_plausible(values: Array) -> Array:
    return (values >= LOWEST_NM) & (values <= HIGHEST_NM)


def is_count(values: Array) -> bool:
    return len(values) > 2 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def is_monotonic(values: Array) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def is_sweep(values: Array) -> bool:
    """Whether these, in any order, pass through 400-700 nm in steps too even for anything but wavelengths."""
    inside = np.unique(values[(values >= WAVELENGTHS[0]) & (values <= WAVELENGTHS[-1])])
    return len(inside) >= 10 and covers(values) and np.diff(inside).max() <= 4 * np.median(np.diff(inside)) + 10


def refuse_micrometres(values: Array, place: str) -> None:
    """No spectrum rises so evenly through 0.4 and 0.7."""
    nm = 1000 * values[np.isfinite(values)]
    if is_sweep(nm) and is_monotonic(nm) and np.abs(np.diff(nm, 2)).max() < 0.02 * np.abs(np.diff(nm)).max() + 0.11:
        raise InputError(f"{place} looks like wavelengths in micrometres. Give them in nm: 400, 410, ...")


def series_in(cells: Sequence[str], groups: Sequence[str] = ()) -> dict[str, tuple[Array, Array]]:
    """The positions and wavelengths of each series of three or more headings. `groups` is the row above."""
    members: dict[str, list[tuple[int, float]]] = {}
    for position, cell in enumerate(cells):
        value, series = label(cell)
        if not np.isnan(value):
            members.setdefault(f"{groups[position]} {series}".strip() if groups else series, []).append(
                (position, value)
            )
    found = {}
    for series, pairs in members.items():
        positions, values = (np.array(column) for column in zip(*pairs, strict=True))
        plausible = is_plausible(values)
        if plausible.sum() >= max(3, len(values) / 2) and not _numbers_things(cells, positions, values):
            found[series] = positions[plausible], values[plausible]
    return found


def bands_among(found: dict[str, tuple[Array, Array]], absorbance: bool) -> Bands:
    """The series that is the reflectance, without any number that merely stands beside its headings."""
    names = [series for series, (_, values) in found.items() if covers(values)]
    names = names or [max(found, key=lambda series: len(found[series][0]))]
    has_plain_headings = "" in names and not absorbance
    series = "" if has_plain_headings else names[the_reflectance(names, absorbance, "series")]
    positions, values = found[series]
    notes = [f"series {series!r}"] if series else []
    if others := [name or "plain wavelengths" for name in names if name != series]:
        notes.append(f"not the series {listed(others)}")
    kept = _in_sequence(values)
    if not kept.all():
        notes.append(f"not taken as bands: {listed(f'{value:g}' for value in values[~kept])}")
    return Bands(positions[kept], values[kept], series, notes)


def _numbers_things(cells: Sequence[str], positions: Array, values: Array) -> bool:
    """Whether the headings count from 0 or 1, as 1, 2, ... and sample_1, sample_2, ... do."""
    if values[0] != LOWEST_NM or positions[0] == 0:
        return is_count(values)
    return any("99" in cell for cell in cells[max(2 * positions[0] - positions[1], 0) : positions[0]])


def _in_sequence(values: Array) -> Array:
    """Which values belong to the longest rising or falling stretch; all of them, if that is not a whole grid."""
    direction = np.sign(np.diff(values))
    turns = np.concatenate([[0], np.flatnonzero(np.diff(direction)) + 1, [len(direction)]])
    longest = np.diff(turns).argmax()
    first, last = turns[longest], turns[longest + 1]
    leap = 5 * np.median(np.abs(np.diff(values[first : last + 1])))
    while covers(values[first + 1 : last + 1]) and abs(values[first + 1] - values[first]) > leap:
        first += 1
    while covers(values[first:last]) and abs(values[last] - values[last - 1]) > leap:
        last -= 1
    kept = np.zeros(len(values), bool)
    kept[first : last + 1] = True
    beside = values[~kept]
    if is_sweep(values[kept]) and is_sweep(beside):
        raise InputError(STACKED)
    inside = beside[(beside >= WAVELENGTHS[0]) & (beside <= WAVELENGTHS[-1])]
    is_settled = is_sweep(values[kept]) and len(inside) <= 3 and not np.isin(inside, values[kept]).any()
    return kept if is_settled else np.ones(len(values), bool)
