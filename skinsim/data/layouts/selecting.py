"""Which rows are spectra: not notes, not repeated headers, and not those labelled as another quantity."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.cells import Row, as_text, is_text, numbers
from skinsim.data.layouts.headings import LOWEST_NM, is_monotonic, is_plausible, label
from skinsim.data.quantities import Kind, kind_of, listed, reflectance_among, says

_NOTE = r"^\s*([#>\[*]|//|(?i:end)([ _]|$))|[:=]|\S+ +\S+ +\S"
_SURE = (Kind.REFLECTANCE, Kind.ABSORBANCE, Kind.OTHER)


def names_quantities(labels: Iterable[str]) -> bool:
    """Whether a column's labels, such as SCI and SCE or mean and SD, say what each row's numbers are."""
    kinds = {}
    for text in labels:
        kinds[text] = Kind.LIKELY if says(text, "included|excluded") else kind_of(text)
        if text and kinds[text] is Kind.UNKNOWN:
            return False
    if {Kind.REFLECTANCE, Kind.LIKELY} & set(kinds.values()):
        return True
    return any(kind in _SURE and says(text, r"transmi\w*|absorbance") for text, kind in kinds.items())


def wanted_labels(labels: list[str], column: str, absorbance: bool) -> tuple[list[str], list[str]]:
    """The labels whose rows are read, and a note of the others."""
    named = [text for text in labels if text]
    chosen = {named[at] for at in reflectance_among(named, absorbance)}
    wanted = [text for text in labels if text in chosen or not text or _says_nothing(text)]
    others = [text for text in labels if text not in set(wanted)] if len(wanted) < len(labels) else []
    return wanted, [f"left out: rows whose {column or 'label'} is {listed(others)}"] if others else []


def _says_nothing(text: str) -> bool:
    return kind_of(text) is Kind.UNKNOWN and not says(text, "excluded")


@dataclass
class Interlopers:
    """Finds the rows among spectra that are something else, from their first cell and four bands, the witnesses."""

    header: Row
    first: int
    witnesses: list[int]
    ids_look_like_notes: bool

    @classmethod
    def under(cls, header: Row, bands: Array, below: list[Row]) -> "Interlopers":
        first = min((next(at for at, cell in enumerate(row) if cell) for row in below), default=0)
        witnesses = [int(bands[min(at, len(bands) - 1)]) for at in (8, 14, 20, 26)]
        ids = (row[first] for row in below if len(row) > witnesses[0] and row[witnesses[0]])
        return cls(header, first, list(dict.fromkeys(witnesses)), any(re.search(_NOTE, text) for text in ids))

    @property
    def columns(self) -> list[int]:
        return [self.first, *self.witnesses]

    def among(self, table: pa.Table) -> Array:
        """Which rows are notes or repeats of the header. The header of another grid is refused."""
        found = np.zeros(len(table), bool)
        rows = np.flatnonzero(~(numbers(table[str(self.witnesses[0])]) < LOWEST_NM))
        if not len(rows):
            return found
        odd = table.select(list(dict.fromkeys(map(str, self.columns)))).take(rows)
        cells = [odd[str(column)] for column in self.witnesses]
        is_numberless = np.isnan([numbers(column) for column in cells]).all(axis=0)
        if is_text(first := odd[str(self.first)]):
            pattern = r"^\s*(#|>>)" if self.ids_look_like_notes else _NOTE
            found[rows] = is_numberless & pc.match_substring_regex(first, pattern).fill_null(False).to_numpy()
        has_digits = [pc.match_substring_regex(as_text(column), r"\d{3}").fill_null(False) for column in cells]
        for at in np.flatnonzero(np.all([column.to_numpy() for column in has_digits], axis=0)):
            found[rows[at]] = self._repeats_header([str(column[int(at)].as_py()).strip() for column in cells])
        return found

    def _repeats_header(self, cells: Row) -> bool:
        values, series = zip(*map(label, cells), strict=True)
        if list(zip(values, series, strict=True)) == [label(self.header[column]) for column in self.witnesses]:
            return True
        steps = np.diff(values)
        is_even = len(steps) > 2 and np.ptp(steps) < 0.02 * abs(steps[0]) + 0.11
        if is_even and is_plausible(np.array(values)).all() and is_monotonic(np.array(values)):
            raise InputError(
                f"a second header, with other wavelengths ({cells[0]} under {self.header[self.witnesses[0]]}), "
                "stands among the spectra. Save each export as a file of its own; a folder of them can be read."
            )
        return False
