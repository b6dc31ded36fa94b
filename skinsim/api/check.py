"""A verdict for each spectrum."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from skinsim.api.filters import reference_and_filter
from skinsim.api.inputs import READING_SETTINGS, given_chunks
from skinsim.core.spectra import Spectra
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import settings_behind
from skinsim.settings import Settings


def check_settings(method: str, options: Mapping[str, Any]) -> Settings:
    used = READING_SETTINGS | settings_behind(method)
    return Settings.checked(options).limited_to(used, f"check with the {method} method")


def check(spectra: Spectra | Path | str, method: str = DEFAULT_METHOD, **options: Any) -> pd.DataFrame:
    """The table that `skinsim check` writes, for a file, or for an (n, 31) array or table in percent."""
    settings = check_settings(method, options)
    chunks, detector = given_chunks(spectra, settings), reference_and_filter(method, settings)[1]
    return pd.concat(detector.explain(chunk, check_units=False) for chunk in chunks)
