"""The measured spectra that everything is judged against: which records, from which sites."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.shape import is_clean
from skinsim.core.spectra import BANDS, Array, as_array, is_physical
from skinsim.data.issa import FILES, SITES, load_issa
from skinsim.data.tables import read_spectra

MOST_RECORDS = 200_000
FACE = r"\b(?:face|cheeks?|cheek ?bone|chin|ear|ear ?lobe|forehead|nose|temple|jaw)\b"
# The usual names of the columns that skinsim understands, in lower case without separators.
_ALIASES = {
    "subject": ("subject", "subjectid", "subjectnumber", "participant", "participantid", "person", "personid"),
    "site": ("site", "bodysite", "bodylocation", "location"),
    "lab": ("lab", "laboratory", "origin"),
}


@dataclass(frozen=True)
class Reference:
    """`records` are the usable spectra from the chosen sites; `is_clean` marks those that cleaning keeps."""

    name: str
    is_issa: bool
    archive_size: int
    records: pd.DataFrame
    is_clean: Array
    unusable: int  # records of those sites that were left out
    summary: str

    def describe(self, cleaned: bool = True) -> str:
        """Which records these are, for a method that learns from the cleaned ones or from all."""
        kept = f", {self.is_clean.sum():,} after cleaning" if cleaned else ""
        left_out = f"; {self.unusable:,} more left out for missing or impossible values" if self.unusable else ""
        return self.summary + kept + left_out

    @property
    def clean_records(self) -> pd.DataFrame:
        return self.records[self.is_clean].reset_index(drop=True)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Models know nothing of files, so add the file's name to their refusals."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


def load_nist() -> pd.DataFrame:
    """The inner forearms of 100 people (Cooksey, Allen and Tsai 2017), in percent."""
    return pd.read_csv(FILES / "nist_forearms.csv")


def load_earth_materials() -> pd.DataFrame:
    """1,053 soils, roofs, roads and barks from earthlib, in percent."""
    return pd.read_csv(FILES / "earth_materials.csv")


def load_reference(
    path: Path | None, sites: tuple[str, ...] | None, cleaning_sd: float, limit: int = MOST_RECORDS
) -> Reference:
    """Read a reference (ISSA if `path` is None) and choose `sites`: by default, face sites if it has any."""
    table = load_issa() if path is None else _read(path, limit)
    is_issa = path is None or table.equals(load_issa())
    name = path.resolve().name if path and not is_issa else "ISSA"
    if BANDS[0] not in table:
        start = next(band for band in BANDS if band in table)
        raise InputError(f"{name}: a reference needs all 31 bands from 400 nm, but its spectra start at {start} nm.")
    plain = {"".join(filter(str.isalnum, column.lower())): column for column in table.columns}
    for role, aliases in _ALIASES.items():
        if found := [plain[alias] for alias in aliases if alias in plain]:
            labels = table[found[0]].astype(str).str.strip().replace("", None)
            table[role] = labels.groupby(labels.str.lower()).transform("first")  # whatever the case, the first spelling

    chosen, wording = _choose_sites(table, sites, name)
    physical = is_physical(as_array(table))
    records = table[chosen & physical].reset_index(drop=True)
    if records.empty:
        raise InputError(f"{name}: no spectrum has all its values between 0 and 100%, so it cannot be a reference.")
    kept = is_clean(records, cleaning_sd)
    description = f"{name}, {wording}: {len(records):,} records"
    if "subject" in records:
        description += f" of {records['subject'].nunique():,} subjects"
    description = ", ".join([description, *re.findall(r"; (left out [^;]*)", table.attrs.get("description", ""))])
    return Reference(name, is_issa, len(table), records, kept, int((chosen & ~physical).sum()), description)


def _read(path: Path, limit: int) -> pd.DataFrame:
    try:
        return read_spectra(path, limit=limit)
    except InputError as error:
        advice = " Such options do not apply to a reference: give it to read_spectra with them, and save the table."
        raise InputError(f"{error}{advice * (' --' in str(error))}") from error


def _choose_sites(table: pd.DataFrame, sites: tuple[str, ...] | None, name: str) -> tuple[pd.Series, str]:
    everything = pd.Series(True, index=table.index), "all sites"
    if sites == ("all",) or ("site" not in table and sites in (None, ("face",))):
        return everything
    if "site" not in table:
        raise InputError(f"{name} has no site column to choose sites by. Add one, or leave sites out.")
    labels = table["site"].fillna("").str.lower().str.replace("_", " ")
    faces = labels.str.contains(FACE)
    if sites is None:
        return (faces, "face sites") if faces.any() else everything
    codes = {str(code): site.lower() for code, site in enumerate(SITES, 1)}
    chosen = []
    for site in sites:
        chosen.append(faces if site == "face" else labels.isin([site.replace("_", " "), codes.get(site)]))
        if not chosen[-1].any():
            known = ", ".join(sorted(table["site"].dropna().unique())[:20])
            raise InputError(f"{name} has no records from site {site!r}. Choose all, or from: {known}.")
    return pd.concat(chosen, axis=1).any(axis=1), f"{', '.join(sites)} sites"
