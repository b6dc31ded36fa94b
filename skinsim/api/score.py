"""One number for each set of spectra, with what lies behind it."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from skinsim.api.filters import reference_and_filter, user_cache
from skinsim.api.inputs import READING_SETTINGS, given_spectra, open_file
from skinsim.core.errors import InputError
from skinsim.core.people import people
from skinsim.core.spectra import Array, Spectra, as_array
from skinsim.data.reference import Reference
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.fitting import settings_behind
from skinsim.settings import Settings
from skinsim.simulators.parameters import CORRECTION_SIZE
from skinsim.simulators.reach import DRAWS, Neighbourhoods, neighbourhoods
from skinsim.simulators.sample import Sample, distinct_sample
from skinsim.simulators.score import COPIED_SHARE, Scored, Scorer, score_table

type Source = Spectra | Path | str
log = logging.getLogger(__name__)


def score_settings(options: Mapping[str, Any]) -> Settings:
    return Settings.checked(options).limited_to(READING_SETTINGS | settings_behind(DEFAULT_METHOD), "score")


def for_reading(settings: Settings, count: int) -> Settings:
    """Parameters play no part in a score, and one table of them need not fit each of several files."""
    return settings.model_copy(update={"parameters": None}) if count > 1 else settings


def sample_of(name: str, chunks: Iterable[Spectra]) -> Sample:
    corrected = False

    def arrays() -> Iterator[Array]:
        nonlocal corrected
        for chunk in chunks:
            corrected |= CORRECTION_SIZE in getattr(chunk, "columns", ())
            yield as_array(chunk)

    sample = distinct_sample(arrays())
    if corrected:
        log.warning("%s holds corrected spectra, so its score is no evidence for their simulator.", name)
    if not len(sample.values):
        raise InputError(f"{name}: no spectrum has a number at every band. Run skinsim check on it to see why.")
    return sample


def reference_and_scorer(settings: Settings) -> tuple[Reference, Scorer]:
    reference, detector = reference_and_filter(DEFAULT_METHOD, settings)
    values = as_array(reference.records)
    balls = user_cache().call("neighbourhoods", neighbourhoods, values, people(reference.records))
    return reference, Scorer(detector, Neighbourhoods(*balls), values)


def scored(scorer: Scorer, name: str, sample: Sample) -> Scored:
    """Score a sample, and warn of whatever the number alone would hide."""
    result = scorer.score(sample)
    overall = result.table.iloc[-1]
    if sample.incomplete:
        log.warning("%s: %s rows with a missing value are left out.", name, f"{sample.incomplete:,}")
    if overall["distinct"] < DRAWS:
        advice = "%s has only %d distinct spectra. Reach is for %s, so more would probably score higher."
        log.warning(advice, name, overall["distinct"], f"{DRAWS:,}")
    if (copied := overall["copies"] / overall["distinct"]) > COPIED_SHARE:
        log.warning("%s: %.0f%% of the spectra copy the reference, so the score is no evidence.", name, 100 * copied)
    return result


def _named(sets: tuple[Any, ...]) -> list[tuple[str, Source]]:
    match sets:
        case [Mapping() as named]:
            return [(str(name), source) for name, source in named.items()]
        case [[*listed]] if all(isinstance(source, Path | str) or getattr(source, "ndim", 0) == 2 for source in listed):
            sets = tuple(listed)
    return [(str(source if isinstance(source, Path | str) else place), source) for place, source in enumerate(sets, 1)]


def _chunks(source: Source, settings: Settings) -> Iterable[Spectra]:
    if isinstance(source, Path | str):
        return open_file(Path(source), settings).chunks()
    return [given_spectra(source, settings)]


def score(*sets: Source | list[Source] | Mapping[str, Source], **options: Any) -> pd.DataFrame:
    """The table that `skinsim score` writes, for files, or for (n, 31) arrays or tables in percent.

    Give the sets one after another, as a list, or as a dictionary that names them.
    """
    settings, named = score_settings(options), _named(sets)
    if not named:
        raise InputError("Give at least one file, array or table to score.")
    reading = for_reading(settings, len(named))
    samples = [(name, sample_of(name, _chunks(source, reading))) for name, source in named]
    scorer = reference_and_scorer(settings)[1]
    return score_table([name for name, _ in named], [scored(scorer, name, sample) for name, sample in samples])
