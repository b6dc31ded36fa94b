"""Instruments' text exports and CGATS. Each reader cuts a plain table out of its format."""

import csv
import io
import re
from functools import partial
from itertools import batched, chain, pairwise
from pathlib import Path

import numpy as np

from skinsim.core.errors import InputError
from skinsim.data.account import Account
from skinsim.data.cells import Reading, Row
from skinsim.data.formats.text import Text, open_text
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.headings import label, series_in
from skinsim.data.quantities import check_settings

MAX_EXPORT_MB = 100
_SETTING = r"[\t,; ]+(.*?)[\t,; ]*$"
_TABLE = re.compile(r"(\n *\d[\d.,]*[\t;, ]+-?\d.*){26}")
_SPECTRAL_EVOLUTION_COLUMNS = {r"\(Target\)": "radiance", r"\(Ref\.\)": "reference", r"Tgt\./Ref": "%R", "-log": "Abs"}
_OCEAN_COLUMNS = {"W": "nm", "D": "dark", "R": "reference", "S": "sample", "P": "processed"}


def read_ocean(path: Path, account: Account) -> Reading:
    """SpectraSuite, OceanView and Jaz. Only Jaz heads its columns, with letters."""
    preamble, data = _cut(_whole_text(path, account), ">>>.*<<<.*", ">>>.*")
    title = preamble.partition("\n")[0]  # OceanView names its files after the mode
    stated = re.findall("(?i)irradiance|absorbance|transmission", title)
    check_settings(([line] for line in [*stated, *preamble.split("\n")]), "", account)
    first_line, _, rest = data.partition("\n")
    account.notes += [] if stated else ["the processed spectrum taken as reflectance"]
    header = "\t".join(_OCEAN_COLUMNS.get(cell, cell) for cell in first_line.split("\t"))
    return _reading("Ocean", account, f"{header}\n{rest}")


def read_avantes(path: Path, account: Account) -> Reading:
    """AvaSoft 7 has one mode for transmittance and reflectance, and heads both Transmittance."""
    table = re.split(r"^(?=[ \t\"]*Wave *[;\t,])", _whole_text(path, account), maxsplit=1, flags=re.MULTILINE)[-1]
    if "Transmittance" in table and "Reflectance" not in table:
        table = re.sub(" ?transmittance", "", table.replace("Transmittance", "Reflectance"))
        account.notes.append("AvaSoft's Transmittance taken as reflectance")
    return _reading("Avantes", account, table)


def read_cary(path: Path, account: Account) -> Reading:
    """Each sample's name stands over its wavelengths, and a log of the method follows the table."""
    names, quantities, rest = (*_whole_text(path, account).split("\n", 2), "")[:3]
    delimiter = quantities[len("Wavelength (nm)")]
    data = re.split(r"\n[\s,;]*\n(?![\s,;]*[\d.,]+[,;]\s*-?\d)", rest, maxsplit=1)[0]
    upper, lower = csv.reader([names, quantities], delimiter=delimiter)
    if upper[0] and not any(upper[1::2]) and len(set(lower[:-1:2])) == 1:
        upper = ["", *upper[:-1]]
    baselines = [at for at, name in enumerate(upper) if re.fullmatch(r"Baseline (100|0)%T", name)]
    lower = ["reference" if at in baselines else name for at, name in enumerate(lower)]
    return _reading("Cary", account, data, upper, lower)


def read_spectra_vista(path: Path, account: Account) -> Reading:
    _, data = _cut(_whole_text(path, account), "data=.*")
    return _reading("Spectra Vista", account, re.sub(" +", "\t", data), ["nm", "reference", "radiance", "%R"])


def read_spectral_evolution(path: Path, account: Account) -> Reading:
    header, _, data = _cut(_whole_text(path, account), r"Data:[\s,]*?", "#.*")[1].partition("\n")
    for pattern, name in _SPECTRAL_EVOLUTION_COLUMNS.items():
        header = re.sub(rf"[^\t,]*{pattern}[^\t,]*", name, header)
    return _reading("Spectral Evolution", account, f"{header}\n{data}")


def read_by_preamble(maker: str, opening: str, patterns: list[str], path: Path, account: Account) -> Reading:
    """An export whose table has no header. Each of the `patterns` finds a row of headings in the preamble."""
    preamble, data = _cut(_whole_text(path, account), opening)
    headings = (["nm", *re.findall(pattern, preamble, re.MULTILINE)] for pattern in patterns)
    return _reading(maker, account, data, *headings)


read_jasco = partial(read_by_preamble, "JASCO", "XYDATA.*", [f"^TITLE{_SETTING}", f"^YUNITS{_SETTING}"])
read_perkin_elmer = partial(read_by_preamble, "PerkinElmer", "#DATA.*", [r"^#GR\s*\n.*\n(.*)"])  # the units of y
read_envi_plot = partial(read_by_preamble, "ENVI", r"Column .*(?!\n+Column)", [r"^Column (?!1:)\d+: *([^~\n]*)"])


def _whole_text(path: Path, account: Account) -> str:
    """An instrument's export, which is held in memory."""
    with open_text(path, account).open() as stream:
        if len(content := stream.read(MAX_EXPORT_MB * 10**6 + 1)) > MAX_EXPORT_MB * 10**6:
            raise InputError(f"an instrument's export is limited to {MAX_EXPORT_MB} MB. Save it as plain CSV.")
    return content


def _cut(text: str, opening: str, closing: str = r"(\[|#|[^\W\d]).*") -> tuple[str, str]:
    """The text up to the end of the line `opening`, and what follows it up to the line `closing`."""
    start = re.search(rf'^[ \t"]*(?:{opening})$', text, re.MULTILINE)
    if not start or not (rest := text[start.end() :]).strip():
        raise InputError("the export has a preamble but no data. Export it again.")
    end = re.search(rf"^(?!(?i:nan|inf))(?:{closing})$", rest, re.MULTILINE)
    if end and _TABLE.search(rest, end.start()):
        raise InputError("a second table follows the first. Save each export as a file of its own, in one folder.")
    return text[: start.end()], rest[: end.start() if end else None].strip("\n")


def _reading(maker: str, account: Account, data: str, *headings: Row) -> Reading:
    separator, written = Text(lambda: io.StringIO(data)).separators[0], io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator="\n").writerows(headings)
    text = Text(lambda: io.StringIO(written.getvalue() + data))
    return Reading(f"{maker} text", find_blocks(text.sheet, account))


def read_cgats(path: Path, account: Account) -> Reading:
    """A file may hold further tables, such as calibration curves."""
    blocks = []
    for before, table in pairwise(_whole_text(path, account).split("BEGIN_DATA_FORMAT")):
        fields, _, rest = table.partition("END_DATA_FORMAT")
        between, _, rest = rest.partition("BEGIN_DATA")
        data, end, _ = rest.partition("END_DATA")
        header = fields.replace('"', " ").split()
        if not series_in(header) and "SPECTRAL_NM" not in header:
            continue
        if not end:
            raise InputError("the CGATS table stops before END_DATA. Export it again.")
        keywords = f"{before.rpartition('END_DATA')[2]}\n{between}"
        check_settings(([line] for line in keywords.split("\n")), "", account)
        if sets := _tabbed_sets(data, len(header)):
            header = _exact_header(header, sets[0].split("\t"), keywords)
            blocks += _reading("CGATS", account, "\n".join(["\t".join(header), *sets])).blocks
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
        if len(flat := list(chain(*sets))) % width:
            raise InputError(f"the CGATS table's {len(flat):,} cells do not fill sets of {width}. Export it again.")
        return list(map("\t".join, batched(flat, width)))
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
