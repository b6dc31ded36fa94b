"""The International Skin Spectra Archive (Lu, Xiao, Pointer et al. 2025; CC BY 4.0)."""

from pathlib import Path

import pandas as pd

from skinsim.core.errors import InputError
from skinsim.core.spectra import BANDS, WAVELENGTHS

FILES = Path(__file__).parent / "files"
SHEETS = ("Coding Scheme", "ISSA")
SITES = (  # in the order of the archive's codes, from 1
    *("Back of hand", "Cheek", "Cheek bone", "Chin", "Ear lobe", "Forehead"),
    *("Inner arm", "Neck", "Nose tip", "Outer arm", "Palm", "Ring finger"),
)
FACE_SITES = ("Cheek", "Cheek bone", "Chin", "Ear lobe", "Forehead", "Nose tip")
_HEADER_ROW = 11
# Our name for a column: its letter in sheet ISSA, and its heading in sheet Coding Scheme.
_CODED = {
    "lab": ("B", "ORIGIN"),
    "ethnicity": ("D", "ETHNICITY"),
    "gender": ("E", "GENDER"),
    "age_group": ("F", "AGE GROUP"),
    "site": ("G", "BODY LOCATION"),
    "instrument": ("H", "INSTRUMENT"),
    "specular": ("I", "SPIN"),
}
_NUMERIC = {"start_nm": "J", "end_nm": "K", "step_nm": "L", "L*": "L*", "a*": "a*", "b*": "b*"}


def load_issa() -> pd.DataFrame:
    """All 15,256 records, as shipped: metadata, the archive's CIELAB and the 31 bands in percent."""
    return pd.read_parquet(FILES / "issa.parquet")


def read_issa_workbook(path: Path) -> pd.DataFrame:
    """The table of `load_issa`, from the archive's original workbook."""
    sheets = pd.read_excel(path, sheet_name=list(SHEETS), header=None, engine="calamine")
    scheme, sheet = (sheets[name] for name in SHEETS)
    try:
        records = sheet.iloc[_HEADER_ROW + 1 :].set_axis(sheet.iloc[_HEADER_ROW], axis=1)
        records = records.dropna(how="all").reset_index(drop=True)
        table = {"id": records["A"].astype(str), "subject": records["C"].astype(str)}
        for name, (letter, heading) in _CODED.items():
            column = list(scheme.iloc[2]).index(heading)
            labels = {str(code): label for code, label in scheme.iloc[3:, column : column + 2].dropna().values}
            table[name] = records[letter].astype(str).str.strip().map(labels).astype(str)
        numeric = _NUMERIC | dict(zip(BANDS, WAVELENGTHS, strict=True))
        return pd.DataFrame(table | {name: records[key].astype(float) for name, key in numeric.items()})
    except (KeyError, IndexError, ValueError) as error:
        raise InputError(f"sheet ISSA differs from the archive's ({error}). Use that, or a plain table.") from error
