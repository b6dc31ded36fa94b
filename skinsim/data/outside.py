"""Measurements from outside ISSA, for evaluation. Nothing is fitted to them, but they were in view in design."""

import pandas as pd

from skinsim.data.issa import FILES


def load_nist() -> pd.DataFrame:
    """The inner forearms of 100 people (Cooksey, Allen and Tsai 2017), in percent."""
    return pd.read_csv(FILES / "nist_forearms.csv")


def load_earth_materials() -> pd.DataFrame:
    """1,053 soils, roofs, roads and barks from earthlib, in percent."""
    return pd.read_csv(FILES / "earth_materials.csv")
