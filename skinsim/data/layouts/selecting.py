"""Which rows are spectra: not notes, not repeated headers, and not those labelled as another quantity."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skinsim.core.errors import InputError
from skinsim.core.spectra import Array
from skinsim.data.cells import ROW_LENGTH, Cells, Row, as_text, is_text, numbers
from skinsim.data.grid import MAX_STEP_NM
from skinsim.data.layouts.headings import LOWEST_NM, is_plausible, label
from skinsim.data.quantities import SURE, Kind, kind_of, reflectance_among, says

WITNESS_SPACING = 6  # in bands
_KEYWORD = r"^\s*([#>`\[*\x1a]|//|(?i:end)([ _]|$))|[:=]"
_QUANTITY_COLUMN = r"quantity|type|mode|kind|measure\w*|series|variable|channel"


def names_quantities(labels: Iterable[str]) -> bool:
    """Whether a column's labels, such as SCI and SCE or mean and SD, may say what each row's numbers are."""
    named = [text for text in labels if text]
    kinds = Counter(map(_kind_of_label, named))
    if kinds[Kind.REFLECTANCE] or any(says(text, "sce") for text in named):
        return True
    is_mostly_known = kinds[Kind.UNKNOWN] <= kinds.total() / 4
    return is_mostly_known and bool(kinds.keys() - {Kind.UNLIKELY, Kind.UNKNOWN})


def _kind_of_label(text: str) -> Kind:
    return Kind.LIKELY if says(text, "^(included|excluded)$|specular (included|excluded)") else kind_of(text)


def unwanted_labels(labels: list[str], column: str, absorbance: bool) -> list[str]:
    """The labels of rows that surely hold something else. One such as dark, min or T may only be a group's."""
    named = [text for text in labels if _kind_of_label(text) is not Kind.UNKNOWN]
    if all(kind_of(text) is Kind.OTHER and not says(text, r"transmi\w*") for text in named):
        return []
    if all(kind_of(text) in (Kind.OTHER, Kind.ABSORBANCE) for text in named):  # then the unnamed are the spectra
        named = [text for text in labels if text]
    chosen = {named[at] for at in reflectance_among(named, absorbance)}
    has_reflectance = any(kind_of(text) is Kind.REFLECTANCE for text in chosen)

    def is_something_else(text: str) -> bool:
        if kind_of(text) in SURE or says(text, "sce|spex|excluded"):
            return True
        if says(column, _QUANTITY_COLUMN) and says(text, "^([art]|t[dt])$"):
            return True
        return has_reflectance and kind_of(text) is Kind.UNLIKELY

    return [text for text in named if text not in chosen and is_something_else(text)]


@dataclass
class Interlopers:
    """Finds the rows among spectra that are something else, from their first cell and four bands, the witnesses."""

    header: Row
    first: int
    witnesses: list[int]
    ids: Row  # the first cells of the first spectra

    @classmethod
    def under(cls, header: Row, bands: Array, below: list[Row]) -> "Interlopers":
        first = min((next(at for at, cell in enumerate(row) if cell) for row in below), default=0)
        witnesses = [int(bands[min(at, len(bands) - 1)]) for at in range(8, 27, WITNESS_SPACING)]
        ids = [row[first] for row in below if len(row) > witnesses[0] and row[witnesses[0]]]
        return cls(header, first, list(dict.fromkeys(witnesses)), ids)

    @property
    def columns(self) -> list[int]:
        return [self.first, *self.witnesses]

    def among(self, table: pa.Table) -> Array:
        """Which rows are notes or repeats of the header. The header of another grid is refused."""
        found = np.zeros(len(table), bool)
        rows = np.flatnonzero(~(numbers(table[str(self.witnesses[0])]) < LOWEST_NM))
        if not len(rows):
            return found
        cells = [table[str(column)].take(rows) for column in self.witnesses]
        values = np.array([numbers(column) for column in cells])
        is_numberless = np.isnan(values).all(axis=0)
        found[rows] = is_numberless & self._reads_like_a_note(table, rows)

        # Headings such as R400 are no numbers, but have them inside.
        may_be_headings = is_numberless & np.all([_matches(as_text(column), r"\d{3}") for column in cells], axis=0)
        for at in np.flatnonzero(may_be_headings).tolist():
            values[:, at] = [label(column[at].as_py().strip())[0] for column in cells]
        own = np.array([label(self.header[column])[0] for column in self.witnesses])
        is_repeat = (values == own[:, None]).all(axis=0)
        if (is_other := _are_wavelengths(values) & ~is_repeat).any():
            raise InputError(
                f"a second header, with other wavelengths ({values[0, is_other.argmax()]:g} under "
                f"{self.header[self.witnesses[0]] or 'no heading'}), stands among the spectra. "
                "Save each export as a file of its own; a folder of them can be read."
            )
        found[rows] |= is_repeat
        return found

    def _reads_like_a_note(self, table: pa.Table, rows: Array) -> Array:
        """A spectrum that failed has no numbers either, but its id is like the others' and it has all its cells."""
        first = table[str(self.first)].take(rows)
        if not is_text(first):
            return np.zeros(len(rows), bool)

        def unlike_ids(pattern: str) -> Array:
            return _matches(first, pattern) & (not any(re.search(pattern, text) for text in self.ids))

        is_lone_cell = table[ROW_LENGTH].to_numpy()[rows] == 1 if ROW_LENGTH in table.column_names else False
        is_trailing = rows - np.arange(len(rows)) == len(table) - len(rows)
        lone_text = is_lone_cell & _matches(first, rf"{_KEYWORD}|\S \S")
        return lone_text | unlike_ids(_KEYWORD) | (is_trailing & unlike_ids(r"\S+ +\S+ +\S"))


def _are_wavelengths(witnesses: Array) -> Array:
    """Which columns of these (4, n) values are plausible and evenly spaced."""
    if len(witnesses) < 4:
        return np.zeros(witnesses.shape[1], bool)
    with np.errstate(invalid="ignore"):
        steps = np.diff(witnesses, axis=0)
        is_even = (np.abs(steps[0]) > 0.3) & (np.ptp(steps, axis=0) < 0.02 * np.abs(steps[0]) + 0.11)
    return is_even & is_plausible(witnesses).all(axis=0) & (np.abs(steps[0]) <= WITNESS_SPACING * MAX_STEP_NM + 1)


def _matches(text: Cells, pattern: str) -> Array:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)
