"""Parameters that make a simulator resemble real people, and what it still cannot do."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from skinsim.api.inputs import READING_SETTINGS, given_spectra, open_file
from skinsim.core.errors import InputError
from skinsim.core.people import people
from skinsim.core.spectra import Array, Spectra, as_array, as_table
from skinsim.data.cells import INDEX_NAMES, id_column, plain
from skinsim.data.formats import open_table
from skinsim.data.reference import Reference, load_reference
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import sites_for
from skinsim.settings import Settings
from skinsim.simulators import DEFAULT_DRAWS, TONE_MIXES
from skinsim.simulators.match import Match, match_simulator

MOST_DRAWS = MOST_ROWS = 1_000_000
log = logging.getLogger(__name__)


def match_settings(n: int, tones: str, options: Mapping[str, Any]) -> Settings:
    if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= MOST_DRAWS:
        raise InputError(f"The number of parameter sets must be a whole number from 1 to {MOST_DRAWS:,}, not {n!r}.")
    if tones not in TONE_MIXES:
        raise InputError(f"tones must be one of {', '.join(TONE_MIXES)}, not {tones!r}.")
    return Settings.checked(options).limited_to(READING_SETTINGS | {"reference", "sites", "seed"}, "match")


def whole_table(path: Path, chunks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    held, count = [], 0
    for chunk in chunks:
        held.append(chunk)
        if (count := count + len(chunk)) > MOST_ROWS:
            raise InputError(f"{path}: it has more than the limit of {MOST_ROWS:,} rows. Use a random sample of them.")
    return pd.concat(held, ignore_index=True)


def with_own_heading(table: pd.DataFrame, *sources: Path | pd.DataFrame | None) -> pd.DataFrame:
    """The reader takes a column named `sample` or the like for `id`. It may be a parameter, so give its name back."""
    rows = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            rows.append(list(map(str, source)))
        elif source:
            with suppress(InputError):  # not a plain table
                rows += open_table(source).head
    name = next((row[at] for row in rows if (at := id_column(dict(enumerate(row)))) is not None and row[at]), "id")
    is_id = plain(name).endswith("id") or plain(name) in INDEX_NAMES or name in table
    return table if is_id else table.rename(columns={"id": name})


def matched(
    name: str,
    table: pd.DataFrame,
    records: Array,
    person: Array,
    n: int,
    tones: str,
    settings: Settings,
    inputs: Sequence[str] | None,
) -> Match:
    try:
        found = match_simulator(table, records, person, n, tones, settings.seed, inputs)
    except InputError as error:
        raise InputError(f"Cannot match {name}: {error}") from None
    if found.is_rough:
        advice = "%s misses real skin by %.1f points at best, which is too much for its matched sets to be people's."
        log.warning(advice, name, found.misfit["misfit"]["all"])
    return replace(found, _offset=settings.offset)


def reference_and_match(
    name: str, table: pd.DataFrame, n: int, tones: str, settings: Settings, inputs: Sequence[str] | None
) -> tuple[Reference, Match]:
    reference = load_reference(settings.reference, sites_for(DEFAULT_METHOD, settings), settings.cleaning_sd)
    values, person = as_array(reference.records), people(reference.records)
    return reference, matched(name, table, values, person, n, tones, settings, inputs)


def match(
    spectra: Spectra | Path | str,
    n: int = DEFAULT_DRAWS,
    tones: Literal["enough", "reference", "equal"] = "enough",
    inputs: Sequence[str] | None = None,
    **options: Any,
) -> Match:
    """What `skinsim match` finds, for a file or a table of parameters and spectra in percent.

    `inputs` names the columns that the simulator takes. `parameters` may name a file of them, or be a table.
    """
    separate = options.pop("parameters") if isinstance(options.get("parameters"), pd.DataFrame) else None
    settings, path = match_settings(n, tones, options), Path(spectra) if isinstance(spectra, Path | str) else None
    if path:
        table = whole_table(path, open_file(path, settings, separate).chunks())
    else:
        given = given_spectra(spectra, settings, separate)
        table = given if isinstance(given, pd.DataFrame) and 0 not in given else as_table(as_array(given))
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]}. Rename one.")
    table = with_own_heading(table.reset_index(drop=True), path, settings.parameters, separate)
    return reference_and_match(str(path or "the table"), table, n, tones, settings, inputs)[1]
