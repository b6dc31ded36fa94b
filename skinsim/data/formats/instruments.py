"""Instruments' text exports. Each reader cuts the plain table out of its wrapping, and heads it."""

import csv
import io
import re
from pathlib import Path

from skinsim.core.errors import InputError
from skinsim.data.account import Account
from skinsim.data.blocks import Reading
from skinsim.data.cells import Row, cell_at
from skinsim.data.formats.text import text_of, whole_text
from skinsim.data.layouts import find_blocks
from skinsim.data.quantities import check_settings

_OCEAN_COLUMNS = {"W": "nm", "D": "dark", "R": "reference", "S": "sample", "P": "processed"}


def read_ocean(path: Path, account: Account) -> Reading:
    """SpectraSuite, OceanView and Jaz. Only Jaz heads its columns, with letters."""
    preamble, data = _cut(whole_text(path, account), ">>>.*<<<.*", ">>>.*")
    title = preamble.partition("\n")[0]  # OceanView names its files after the mode
    stated = re.findall("(?i)irradiance|absorbance", title)
    check_settings([*stated, *preamble.split("\n")], "", account)
    first_line, _, rest = data.partition("\n")
    account.notes += [] if stated else ["the processed spectrum taken as reflectance"]
    if set(cells := first_line.split()) <= set(_OCEAN_COLUMNS):
        return _reading("Ocean", account, rest, [_OCEAN_COLUMNS[letter] for letter in cells])
    return _reading("Ocean", account, data)


def read_avantes(path: Path, account: Account) -> Reading:
    """AvaSoft 7 has one mode for transmittance and reflectance, and heads both Transmittance."""
    table = re.split(r"^(?=[ \t\"]*Wave *[;\t,])", whole_text(path, account), maxsplit=1, flags=re.MULTILINE)[-1]
    header, units, data = (*table.split("\n", 2), "", "")[:3]
    names, unit_names = (re.split(r" *[;\t,] *", line.strip()) for line in (header, units))
    if "Transmittance" in names and "Reflectance" not in names:
        names[names.index("Transmittance")] = "Reflectance"
        unit_names = [re.sub(" ?transmittance", "", unit) for unit in unit_names]
        account.notes.append("AvaSoft's Transmittance taken as reflectance")
    return _reading("Avantes", account, data.strip(), names, unit_names)


def read_jasco(path: Path, account: Account) -> Reading:
    preamble, data = _cut(whole_text(path, account), "XYDATA.*", r"(\[|#|[^\W\d]).*")
    settings = dict(re.findall(r"^(TITLE|YUNITS)[\t,; ]+(.*?)[\t,; ]*$", preamble, re.MULTILINE))
    return _reading("JASCO", account, data, ["", settings.get("TITLE", "")], ["nm", settings.get("YUNITS", "")])


def read_cary(path: Path, account: Account) -> Reading:
    """Each sample's name stands over its wavelengths, and a log of the method follows the table."""
    names, quantities, rest = (*whole_text(path, account).split("\n", 2), "")[:3]
    delimiter = quantities[len("Wavelength (nm)")]
    data = re.split(r"\n[\s,;]*\n(?![\s,;]*[\d.,]+[,;]\s*-?\d)", rest, maxsplit=1)[0]
    upper, lower = csv.reader([names, quantities], delimiter=delimiter)
    if upper[0] and not any(upper[1::2]) and len(set(lower[:-1:2])) == 1:
        upper = ["", *upper[:-1]]
    lower = [
        "reference" if re.fullmatch(r"Baseline (100|0)%T", cell_at(upper, at)) else name
        for at, name in enumerate(lower)
    ]
    return _reading("Cary", account, data, upper, lower)


def read_perkin_elmer(path: Path, account: Account) -> Reading:
    """The two lines after #GR hold the units of the axes."""
    preamble, data = _cut(whole_text(path, account), "#DATA.*", "#.*")
    units = re.search(r"^#GR\s*\n.*\n(.*)", preamble, re.MULTILINE)
    quantity = re.sub("^A$", "Abs", units[1].strip()) if units else ""
    return _reading("PerkinElmer", account, data, ["nm", quantity])


def read_spectra_vista(path: Path, account: Account) -> Reading:
    _, data = _cut(whole_text(path, account), "data=.*", r"[^\W\d].*")
    return _reading("Spectra Vista", account, re.sub(" +", "\t", data), ["nm", "reference", "radiance", "%R"])


def read_spectral_evolution(path: Path, account: Account) -> Reading:
    header, _, data = _cut(whole_text(path, account), r"Data:\s*?", "#.*")[1].partition("\n")
    header = re.sub(r"[^\t]*\(Target\)[^\t]*", "radiance", re.sub(r"[^\t]*\(Ref\.\)[^\t]*", "reference", header))
    return _reading("Spectral Evolution", account, data, header.split("\t"))


def _cut(text: str, opening: str, closing: str) -> tuple[str, str]:
    """What precedes the line `opening`, and what follows it up to the line `closing`."""
    preamble, *rest = re.split(rf'^[ \t"]*(?:{opening})$', text, maxsplit=1, flags=re.MULTILINE)
    if not rest or not rest[0].strip():
        raise InputError("the export has a preamble but no data. Export it again.")
    end = re.search(rf"^(?!(?i:nan|inf))(?:{closing})$", rest[0], re.MULTILINE)
    return preamble, rest[0][: end.start() if end else None].strip("\n")


def _reading(maker: str, account: Account, data: str, *headings: Row) -> Reading:
    written = io.StringIO()
    csv.writer(written, delimiter=text_of(data).separators[0], lineterminator="\n").writerows(headings)
    return Reading(f"{maker} text", find_blocks(text_of(written.getvalue() + data).sheet, account))
