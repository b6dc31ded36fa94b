"""Instruments' text exports. Each reader cuts the plain table out of its wrapping, and heads it."""

import csv
import io
import re
from itertools import batched
from pathlib import Path

import numpy as np

from skinsim.core.errors import InputError
from skinsim.data.blocks import Block, Hints, Reading
from skinsim.data.cells import Row, number_in
from skinsim.data.formats.text import text_of, whole_text
from skinsim.data.layouts import find_blocks
from skinsim.data.layouts.headings import label
from skinsim.data.quantities import check_stated_quantity

_OCEAN_COLUMNS = {"W": "nm", "D": "dark counts", "R": "reference counts", "S": "sample counts", "P": "processed"}
_CGATS_TABLE = re.compile(
    r"(.*?)^\s*BEGIN_DATA_FORMAT(.*?)END_DATA_FORMAT(.*?)BEGIN_DATA\b[^\n]*(.*?)(^\s*END_DATA\b|\Z)",
    re.DOTALL | re.MULTILINE,
)


def read_ocean(path: Path, hints: Hints) -> Reading:
    """SpectraSuite, OceanView and Jaz. Only Jaz heads its columns, with letters."""
    preamble, data = _cut(whole_text(path), ">>>.*<<<.*", ">>>.*")
    title = preamble.partition("\n")[0]  # OceanView names its files after the mode
    stated = re.findall("(?i)irradiance|absorbance", title)
    check_stated_quantity([*stated, *preamble.split("\n")], "", hints.absorbance)
    first_line, _, rest = data.partition("\n")
    if set(cells := first_line.split()) <= set(_OCEAN_COLUMNS):
        data = _headed(rest, [_OCEAN_COLUMNS[letter] for letter in cells])
    notes = [] if stated else ["the processed spectrum taken as reflectance"]
    return Reading("Ocean text", _blocks(data, hints, path.stem), notes)


def read_avantes(path: Path, hints: Hints) -> Reading:
    """AvaSoft 7 has one mode for transmittance and reflectance, and heads both Transmittance."""
    table = re.split(r"^(?=[ \t\"]*Wave *[;\t,])", whole_text(path), maxsplit=1, flags=re.MULTILINE)[-1]
    header, units, data = (*table.split("\n", 2), "", "")[:3]
    names, unit_names = (re.split(r" *[;\t,] *", line.strip()) for line in (header, units))
    notes = []
    if "Transmittance" in names and "Reflectance" not in names:
        names[names.index("Transmittance")] = "Reflectance"
        unit_names = [re.sub(" ?transmittance", "", unit) for unit in unit_names]
        notes = ["AvaSoft's Transmittance taken as reflectance"]
    return Reading("Avantes text", _blocks(_headed(data.strip(), names, unit_names), hints, path.stem), notes)


def read_jasco(path: Path, hints: Hints) -> Reading:
    preamble, data = _cut(whole_text(path), "XYDATA.*", r"(\[|#|[^\W\d]).*")
    settings = dict(re.findall(r"^(TITLE|YUNITS)[\t,; ]+(.*?)[\t,; ]*$", preamble, re.MULTILINE))
    table = _headed(data, ["nm", settings.get("YUNITS", "")])
    return Reading("JASCO text", _blocks(table, hints, settings.get("TITLE") or path.stem))


def read_cary(path: Path, hints: Hints) -> Reading:
    """Each sample's name stands over its wavelengths, and a log of the method follows the table."""
    names, quantities, rest = (*whole_text(path).split("\n", 2), "")[:3]
    delimiter = quantities[len("Wavelength (nm)")]
    data = re.split(r"\n[\s,;]*\n(?![\s,;]*[\d.,]+[,;]\s*-?\d)", rest, maxsplit=1)[0]
    upper, lower = csv.reader([names, quantities], delimiter=delimiter)
    if upper[0] and not any(upper[1::2]) and len(set(lower[:-1:2])) == 1:
        upper = ["", *upper[:-1]]
    return Reading("Cary text", _blocks(_headed(data, upper, lower), hints))


def read_perkin_elmer(path: Path, hints: Hints) -> Reading:
    """The two lines after #GR hold the units of the axes."""
    preamble, data = _cut(whole_text(path), "#DATA.*", "#.*")
    units = re.search(r"^#GR\s*\n.*\n(.*)", preamble, re.MULTILINE)
    quantity = re.sub("^A$", "Abs", units[1].strip()) if units else ""
    return Reading("PerkinElmer text", _blocks(_headed(data, ["nm", quantity]), hints, path.stem))


def read_spectra_vista(path: Path, hints: Hints) -> Reading:
    _, data = _cut(whole_text(path), "data=.*", r"[^\W\d].*")
    table = _headed(re.sub(" +", "\t", data), ["nm", "reference radiance", "radiance", "%R"])
    return Reading("Spectra Vista text", _blocks(table, hints, path.stem))


def read_cgats(path: Path, hints: Hints) -> Reading:
    """CGATS.17 and Argyll's variants. A file may hold further tables, such as calibration curves."""
    blocks = []
    for before, fields, between, data, end in _CGATS_TABLE.findall(whole_text(path)):
        header, keywords = fields.replace('"', " ").split(), f"{before}\n{between}"
        if not any(re.match(r"SPEC|NM|R_?\d", name, re.IGNORECASE) or name.isdigit() for name in header):
            continue
        if not end:
            raise InputError("the CGATS table stops before END_DATA. Export it again.")
        check_stated_quantity(keywords.split("\n"), "", hints.absorbance)
        lines = [line for line in map(str.strip, data.split("\n")) if line and line[0] != "#"]
        if not lines:
            continue
        if len(_cgats_cells(lines[0])) < len(header) and "\t\t" not in lines[0]:  # sets may run over several lines
            lines = ["\t".join(row) for row in batched(_cgats_cells(" ".join(lines)), len(header))]
        header = _cgats_bands(header, _cgats_cells(lines[0]), keywords)
        if len(lines[0].split("\t")) != len(header):
            lines = ["\t".join(_cgats_cells(line)) for line in lines]
        blocks += _blocks("\n".join(["\t".join(header), *lines]), hints)
    if not blocks:
        raise InputError("the CGATS file has no spectra, only colours or nothing. Export it with spectral data.")
    return Reading("CGATS", blocks)


def _cgats_cells(line: str) -> Row:
    return re.findall(r'"[^"]*"|\S+', line)


def _cgats_bands(header: Row, first_set: Row, keywords: str) -> Row:
    """The header with each band's exact wavelength, which Argyll rounds and older files keep in the data."""
    header = list(header)
    for position, name in enumerate(header[: len(first_set) - 1]):
        if name == "SPECTRAL_NM":
            header[position : position + 2] = "", first_set[position]
    stated = dict(re.findall(r'^SPECTRAL_(START_NM|END_NM|BANDS)\s+"?([\d.]+)', keywords, re.MULTILINE))
    bands = [position for position, name in enumerate(header) if re.fullmatch(r"SPEC_\d+", name)]
    if len(stated) == 3 and number_in(stated["BANDS"]) == len(bands):
        exact = np.linspace(number_in(stated["START_NM"]), number_in(stated["END_NM"]), len(bands))
        if np.allclose(exact, [label(header[position])[0] for position in bands], atol=0.51):
            for position, wavelength in zip(bands, exact, strict=True):
                header[position] = f"{wavelength:.3f}"
    return header


def _cut(text: str, opening: str, closing: str) -> tuple[str, str]:
    """What precedes the line `opening`, and what follows it up to the line `closing`."""
    preamble, *rest = re.split(rf'^[ \t"]*(?:{opening})$', text, maxsplit=1, flags=re.MULTILINE)
    if not rest or not rest[0].strip():
        raise InputError("the export has a preamble but no data. Export it again.")
    end = re.search(rf"^(?!(?i:nan|inf))(?:{closing})$", rest[0], re.MULTILINE)
    return preamble, rest[0][: end.start() if end else None].strip("\n")


def _headed(data: str, *headings: Row) -> str:
    written = io.StringIO()
    csv.writer(written, delimiter=text_of(data).delimiter, lineterminator="\n").writerows(headings)
    return written.getvalue() + data


def _blocks(table: str, hints: Hints, name: str | None = None) -> list[Block]:
    """`name` is the id of a lone spectrum."""
    blocks = find_blocks(text_of(table).sheet, hints)
    return [blocks[0].named(name)] if name and len(blocks) == 1 else blocks
