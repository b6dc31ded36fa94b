"""From cells to reflectance in percent at the 31 bands: numbers, units and interpolation."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import FAULT, FAULT_WORDS, WAVELENGTHS, Array, fault_codes
from skinsim.data.formats import NUMBER

MAX_STEP_NM = 10  # a wider step blurs the haemoglobin dips at 542 and 577 nm
PROBES_NM = (450, 640, 670, 700)  # one blue band and three red ones tell the units


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any type as text, without the spaces around it."""
    return pc.utf8_trim_whitespace(cells.cast(pa.string()))


def numbers(cells: pa.ChunkedArray, scale: float = 1) -> Array:
    """Cells as floats times `scale`, NaN where there is no number. Text such as 12.5% is never scaled."""
    if not pa.types.is_boolean(cells.type):
        try:
            return cells.cast(pa.float64(), safe=False).to_numpy() * scale
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            pass
    text = pc.replace_substring(pc.replace_substring(as_text(cells), ",", "."), "−", "-")
    bare = pc.utf8_rtrim(text, "% \xa0")
    bare = pc.if_else(pc.match_substring_regex(bare, f"(?i)^({NUMBER}|[-+]?inf(inity)?)$"), bare, None)
    percent = pc.ends_with(text, "%").fill_null(False).to_numpy()
    return bare.cast(pa.float64()).to_numpy() * np.where(percent, 1, scale)


def detect_units(chunks: Iterable[Array]) -> tuple[str, int]:
    """The units, and the number of spectra, from a whole file's (4, n) values at `PROBES_NM`."""
    counts, size = np.zeros(4, int), 0
    first = np.full(4, np.inf)
    for probes in chunks:
        blue, (a, b, c) = probes[0], probes[1:]
        red = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))  # the median ignores a stray value
        # Skin reflects more red than blue. Black objects and failed readings in percent do not.
        like_fractions = (red > 0.01) & (red < 0.7) & (red / 1.2 > blue)
        kinds = np.array([(red > 1.5) & (red <= 100), like_fractions, red > 1, (red > 0) & (red < np.inf)])
        first = np.minimum(first, np.where(kinds.any(axis=1), size + kinds.argmax(axis=1) + 1, np.inf))
        counts, size = counts + kinds.sum(axis=1), size + len(red)
    percent, fraction, above_one, usable = counts
    many = max(0.05 * usable, min(3, usable / 3), 1)
    if min(percent, fraction) >= many:
        raise InputError(
            f"units are mixed: {percent:,} spectra are in percent (first: number {first[0]:.0f}) and "
            f"{fraction:,} are fractions (first: number {first[1]:.0f}). Convert one kind, or give --units."
        )
    return "percent" if percent >= many or above_one >= usable / 2 else "fraction", size


class Grid:
    """A file's wavelengths, and how to get from them to the 31 bands."""

    def __init__(self, wavelengths: dict[int, float]) -> None:
        positions = sorted(wavelengths, key=wavelengths.__getitem__)
        nm = np.round([wavelengths[position] for position in positions], 3)
        if (repeated := np.diff(nm) == 0).any():
            raise InputError(f"the wavelength {nm[repeated.argmax()]:g} nm occurs twice. Remove one of the two.")
        self.words = f"{len(nm)} bands from {nm[0]:g} to {nm[-1]:g} nm"
        if nm[0] > WAVELENGTHS[0] or nm[-1] < WAVELENGTHS[-1]:
            raise InputError(f"its {self.words} do not cover 400-700 nm. Export that whole range.")
        used = slice(np.searchsorted(nm, WAVELENGTHS[0], "right") - 1, np.searchsorted(nm, WAVELENGTHS[-1]) + 1)
        self.nm, self.columns = nm[used], positions[used]
        if np.diff(self.nm).max().round() > MAX_STEP_NM:
            gap = np.diff(self.nm).argmax()
            raise InputError(
                f"there is no band between {self.nm[gap]:g} and {self.nm[gap + 1]:g} nm, which is too coarse "
                f"to judge. Export the spectra at steps of {MAX_STEP_NM} nm or less."
            )
        self.probes = [self.columns[np.abs(self.nm - probe).argmin()] for probe in PROBES_NM]
        self.words += ", taken as they are" if np.isin(WAVELENGTHS, self.nm).all() else ", interpolated"

    def bands(self, table: pa.Table, scale: float) -> tuple[Array, pd.Series]:
        """The (n, 31) reflectances, and the faults that cannot be seen from those alone."""
        cells = [table[str(column)] for column in self.columns]
        with np.errstate(all="ignore"):
            values = np.array([numbers(column, scale) for column in cells])
            above = np.searchsorted(self.nm, WAVELENGTHS)
            bands = values[above]
            for band in np.flatnonzero(self.nm[above] != WAVELENGTHS):
                high, low = above[band], above[band] - 1
                weight = (WAVELENGTHS[band] - self.nm[low]) / (self.nm[high] - self.nm[low])
                bands[band] = (1 - weight) * values[low] + weight * values[high]

        faults = pa.nulls(len(table), pa.string())
        if len(rows := np.flatnonzero(~((values.min(axis=0) > 0) & (values.max(axis=0) < 100)))):
            codes = fault_codes(values[:, rows])
            worst, sentences = codes.argmax(axis=0), np.full(len(table), None)
            for source in np.unique(worst):
                here, nm = rows[worst == source], self.nm[source]
                # Whatever lies between the bands must still spoil the spectrum.
                bands[np.abs(WAVELENGTHS - nm).argmin(), here] = values[source, here]
                typed = as_text(cells[source].take(here)).to_pylist()
                found = zip(values[source, here], codes[source, worst == source], typed, strict=True)
                sentences[here] = [_fault(*cell, nm) for cell in found]
            faults = pa.array(sentences, pa.string())
        if FAULT in table.column_names:
            bands[:, table[FAULT].is_valid().to_numpy()] = np.nan
            faults = pc.coalesce(table[FAULT], faults)
        return bands.T, faults.to_pandas()


def _fault(value: float, code: int, typed: str | None, nm: float) -> str | None:
    if np.isnan(value) and typed and typed.lower() != "nan":
        return f"non-numeric value {typed[:40]!r} at {nm:g} nm"
    return None if nm % 10 == 0 else f"{FAULT_WORDS[code]} at {nm:g} nm"
