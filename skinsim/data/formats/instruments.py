"""Instruments' text exports. Each reader cuts the plain table out of its wrapping, and heads it."""

import csv
import io
import re
from pathlib import Path

from skinsim.core.errors import InputError
from skinsim.data.blocks import Block, Hints, Reading
from skinsim.data.cells import Row
from skinsim.data.formats.text import text_of, whole_text
from skinsim.data.layouts import find_blocks
from skinsim.data.quantities import check_stated_quantity

_OCEAN_COLUMNS = {"W": "nm", "D": "dark counts", "R": "reference counts", "S": "sample counts", "P": "processed"}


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
