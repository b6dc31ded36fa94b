"""CGATS.17 and Argyll's variants of it."""

import re
from itertools import batched, pairwise
from pathlib import Path

import numpy as np

from skinsim.core.errors import InputError
from skinsim.data.account import Account
from skinsim.data.blocks import Reading
from skinsim.data.cells import Row
from skinsim.data.formats.text import text_of, whole_text
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.headings import label, series_in
from skinsim.data.quantities import check_settings


def read(path: Path, account: Account) -> Reading:
    """A file may hold further tables, such as calibration curves."""
    blocks = []
    for before, table in pairwise(whole_text(path, account).split("BEGIN_DATA_FORMAT")):
        fields, _, rest = table.partition("END_DATA_FORMAT")
        between, _, rest = rest.partition("BEGIN_DATA")
        data, end, _ = rest.partition("END_DATA")
        header = fields.replace('"', " ").split()
        if not series_in(header) and "SPECTRAL_NM" not in header:
            continue
        if not end:
            raise InputError("the CGATS table stops before END_DATA. Export it again.")
        keywords = f"{before.rpartition('END_DATA')[2]}\n{between}"
        check_settings(keywords.split("\n"), "", account)
        if sets := _tabbed_sets(data, len(header)):
            header = _exact_header(header, sets[0].split("\t"), keywords)
            blocks += find_blocks(text_of("\n".join(["\t".join(header), *sets])).sheet, account)
    if not blocks:
        raise InputError("the CGATS file has no spectra, only colours or nothing. Export it with spectral data.")
    return Reading("CGATS", blocks)


def _tabbed_sets(data: str, width: int) -> list[str]:
    """A line for each set, whose cells may be parted by any white space, even by line ends."""
    lines = [line for line in map(str.strip, data.split("\n")) if line and line[0] != "#"]
    if not lines or lines[0].count("\t") == width - 1:
        return lines
    sets = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if max(map(len, sets)) < width:
        cells = [cell for line in sets for cell in line]
        if len(cells) % width:
            raise InputError(f"the CGATS table's {len(cells):,} cells do not fill sets of {width}. Export it again.")
        return list(map("\t".join, batched(cells, width)))
    return list(map("\t".join, sets))


def _exact_header(header: Row, first_set: Row, keywords: str) -> Row:
    """The header with each band's exact wavelength, which Argyll rounds and older files keep in the data."""
    header = list(header)
    for position, name in enumerate(header[: len(first_set) - 1]):
        if name == "SPECTRAL_NM":
            header[position : position + 2] = "", first_set[position]
    stated = dict(re.findall(r'^SPECTRAL_(START_NM|END_NM|BANDS)\s+"?(\d+\.?\d*)', keywords, re.MULTILINE))
    bands = [position for position, name in enumerate(header) if re.fullmatch(r"SPEC_\d+", name)]
    if len(stated) == 3 and float(stated["BANDS"]) == len(bands):
        exact = np.linspace(float(stated["START_NM"]), float(stated["END_NM"]), len(bands))
        if np.allclose(exact, [label(header[position])[0] for position in bands], atol=0.51):
            for position, wavelength in zip(bands, exact, strict=True):
                header[position] = f"{wavelength:.3f}"
    return header
