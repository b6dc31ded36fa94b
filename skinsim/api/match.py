"""Parameters that make a simulator resemble real people, and what it still cannot do."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from skinsim.api.inputs import READING_SETTINGS, given_spectra, open_file
from skinsim.core.errors import InputError
from skinsim.core.people import people
from skinsim.core.spectra import Spectra, as_array, as_table, other_columns
from skinsim.data.reference import Reference, load_reference
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import sites_for
from skinsim.settings import Settings
from skinsim.simulators import DEFAULT_DRAWS, TONE_MIXES
from skinsim.simulators.match import Match
from skinsim.simulators.matching import match_simulator

MOST_DRAWS = MOST_ROWS = 1_000_000


def match_settings(n: int, tones: str, options: Mapping[str, Any]) -> Settings:
    if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= MOST_DRAWS:
        raise InputError(f"The number of parameter sets must be a whole number from 1 to {MOST_DRAWS:,}, not {n!r}.")
    if tones not in TONE_MIXES:
        raise InputError(f"tones must be {' or '.join(TONE_MIXES)}, not {tones!r}.")
    return Settings.checked(options).limited_to(READING_SETTINGS | {"reference", "sites", "seed"}, "match")


def whole_table(name: str, chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    held, count = [], 0
    for chunk in chunks:
        held.append(chunk)
        if (count := count + len(chunk)) > MOST_ROWS:
            raise InputError(f"{name}: it has more than the limit of {MOST_ROWS:,} rows. Use a random sample of them.")
    return pd.concat(held, ignore_index=True)


def reference_and_match(
    name: str, table: pd.DataFrame, n: int, tones: str, settings: Settings
) -> tuple[Reference, Match]:
    reference = load_reference(settings.reference, sites_for(DEFAULT_METHOD, settings), settings.cleaning_sd)
    values, person = as_array(reference.records), people(reference.records)
    try:
        found = match_simulator(table, values, person, n, tones == "equal", settings.seed)
    except InputError as error:
        raise InputError(f"Cannot match {name}: {error}") from None
    return reference, replace(found, _offset=settings.offset)


def match(
    spectra: Spectra | Path | str,
    n: int = DEFAULT_DRAWS,
    tones: Literal["reference", "equal"] = "reference",
    **options: Any,
) -> Match:
    """What `skinsim match` finds, for a file or a table of parameters and spectra in percent.

    `parameters` may name a file of them, or be a table, row for row with the spectra.
    """
    separate = options.pop("parameters") if isinstance(options.get("parameters"), pd.DataFrame) else None
    settings = match_settings(n, tones, options)
    if isinstance(spectra, Path | str):
        name = str(spectra)
        given: Spectra = whole_table(name, open_file(Path(spectra), settings).chunks())
    else:
        name, given = "the table", given_spectra(spectra, settings)
    return reference_and_match(name, _joined(given, separate), n, tones, settings)[1]


def _joined(spectra: Spectra, separate: pd.DataFrame | None) -> pd.DataFrame:
    parts = [as_table(as_array(spectra))]
    if isinstance(spectra, pd.DataFrame) and list(spectra.columns) != list(range(parts[0].shape[1])):
        parts.append(other_columns(spectra))
    if separate is not None:
        if len(separate) != len(spectra):
            raise InputError(f"There are {len(spectra):,} spectra but {len(separate):,} rows of parameters.")
        parts.append(other_columns(separate))
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]}. Rename one.")
    return table
